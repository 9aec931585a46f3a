//! A blocking client, for the command line and the RM stub.

use std::error::Error;
use std::time::Duration;

use prost::Message;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::{Channel, Endpoint};
use tonic::{Status, Streaming};
use yarnwise_domain::{
    BlockRequest, Decision, Event, Explanation, Job, NodeId, Policy, PolicyError, Replicas, Submission,
    Timestamp,
};
use yarnwise_scheduler::{Advice, Quota, Standing};

use crate::MAX_MESSAGE_BYTES;
use crate::wire::pb::{self, yarnwise_client::YarnwiseClient};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// The server's learner is locked for one batch, so batches are short.
const BATCH_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
#[error("the server at {url}: {cause}")]
pub struct ClientError {
    url: String,
    cause: String,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Observed {
    pub learned: usize,
    pub repeated: usize,
    /// Job ids, each with the reason.
    pub refused: Vec<(String, String)>,
}

pub struct Client {
    url: String,
    grpc: YarnwiseClient<Channel>,
    runtime: Runtime,
}

impl Client {
    /// `http://` may be left out.
    pub fn connect(url: &str) -> Result<Self, ClientError> {
        let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        let failed = |what: &str, error: &dyn Error| {
            let root = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
            ClientError { url: url.clone(), cause: format!("{what}: {root}") }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| failed("cannot start a client", &error))?;
        let endpoint = Endpoint::from_shared(url.clone()).map_err(|error| failed("not a URL", &error))?;
        let channel = runtime.block_on(endpoint.connect_timeout(CONNECT_TIMEOUT).connect());
        let channel = channel.map_err(|error| failed("cannot connect", &error))?;
        Ok(Self {
            url,
            grpc: YarnwiseClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES),
            runtime,
        })
    }

    pub fn advise(&self, submission: &Submission) -> Result<Advice<Explanation>, ClientError> {
        let request = pb::AdviseRequest { submission: Some(submission.into()) };
        Ok(self.wait(self.grpc.clone().advise(request))?.into_inner().into())
    }

    /// Reports the jobs in the order given.
    pub fn observe<'a>(
        &self,
        cluster: &str,
        jobs: impl Iterator<Item = &'a Job>,
    ) -> Result<Observed, ClientError> {
        let report = |job: &Job| pb::Report {
            submission: Some((&job.submission).into()),
            outcome: Some((&job.outcome).into()),
        };
        let (mut unsent, mut observed) = (jobs.map(report).peekable(), Observed::default());
        while unsent.peek().is_some() {
            let (mut reports, mut bytes) = (Vec::new(), 0);
            while let Some(report) = unsent.next_if(|_| bytes < BATCH_BYTES) {
                bytes += report.encoded_len();
                reports.push(report);
            }
            let request = pb::ObserveRequest { cluster: cluster.to_owned(), reports };
            let reply = self.wait(self.grpc.clone().observe(request))?.into_inner();
            observed.learned += reply.learned as usize;
            observed.repeated += reply.repeated as usize;
            let refused = reply
                .refused
                .into_iter()
                .map(|refusal| (refusal.job_id, refusal.reason.unwrap_or_default().text));
            observed.refused.extend(refused);
        }
        Ok(observed)
    }

    pub fn quotas(&self) -> Result<Vec<Quota>, ClientError> {
        let mut pages = self.wait(self.grpc.clone().list_quotas(pb::ListQuotasRequest {}))?.into_inner();
        let mut quotas = Vec::new();
        while let Some(page) = self.wait(pages.message())? {
            quotas.extend(page.quotas.into_iter().map(Quota::from));
        }
        Ok(quotas)
    }

    /// For one job, or for those that have waited longest. `cluster` may be empty.
    pub fn explain(&self, cluster: &str, job_id: Option<&str>) -> Result<Vec<Standing>, ClientError> {
        let request =
            pb::ExplainRequest { cluster: cluster.to_owned(), job_id: job_id.unwrap_or_default().to_owned() };
        Ok(self
            .wait(self.grpc.clone().explain(request))?
            .into_inner()
            .jobs
            .into_iter()
            .map(Into::into)
            .collect())
    }

    /// Opens the stream of a ResourceManager.
    pub fn into_policy(self, cluster: &str) -> Result<RemotePolicy, ClientError> {
        let (requests, outgoing) = mpsc::unbounded_channel();
        let replies =
            self.wait(self.grpc.clone().schedule(UnboundedReceiverStream::new(outgoing)))?.into_inner();
        Ok(RemotePolicy { cluster: cluster.to_owned(), sequence: 0, requests, replies, client: self })
    }

    fn wait<T>(&self, reply: impl Future<Output = Result<T, Status>>) -> Result<T, ClientError> {
        match self.runtime.block_on(async { tokio::time::timeout(REPLY_TIMEOUT, reply).await }) {
            Ok(reply) => {
                reply.map_err(|status| self.error(format!("{} ({:?})", status.message(), status.code())))
            }
            Err(_) => Err(self.error(format!("no answer in {} s", REPLY_TIMEOUT.as_secs()))),
        }
    }

    fn error(&self, cause: impl ToString) -> ClientError {
        ClientError { url: self.url.clone(), cause: cause.to_string() }
    }
}

/// A server's scheduler, driven as if it were in this process.
pub struct RemotePolicy {
    cluster: String,
    sequence: u64,
    requests: mpsc::UnboundedSender<pb::ScheduleRequest>,
    replies: Streaming<pb::ScheduleReply>,
    client: Client,
}

impl RemotePolicy {
    fn exchange(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), ClientError> {
        self.sequence += 1;
        let request = pb::ScheduleRequest {
            sequence: self.sequence,
            time_ms: now.0,
            cluster: if self.sequence == 1 { self.cluster.clone() } else { String::new() },
            events: events.iter().map(Into::into).collect(),
        };
        // If the stream has closed, the reply says why.
        drop(self.requests.send(request));
        let reply = self.client.wait(self.replies.message())?.filter(|reply| reply.sequence == self.sequence);
        let reply = reply.ok_or_else(|| self.client.error("it left a request unanswered"))?;
        // A kind that this build does not know comes from a newer server, and may be passed over.
        for kind in reply.decisions.into_iter().filter_map(|decision| decision.kind) {
            decisions.push(kind.try_into().map_err(|fault| self.client.error(fault))?);
        }
        Ok(())
    }
}

impl Policy for RemotePolicy {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        self.exchange(now, events, decisions).map_err(|error| PolicyError::Unavailable(error.to_string()))
    }

    fn place_blocks(&mut self, request: &BlockRequest) -> Result<Vec<Replicas>, PolicyError> {
        let BlockRequest { bitstream, blocks, replicas } = request.clone();
        let request = pb::PlaceBlocksRequest {
            cluster: self.cluster.clone(),
            bitstream,
            blocks,
            replicas: Some(replicas),
        };
        let reply = self.client.wait(self.client.grpc.clone().place_blocks(request));
        let blocks = reply.map_err(|error| PolicyError::Unavailable(error.to_string()))?.into_inner().blocks;
        Ok(blocks.into_iter().map(|block| block.nodes.into_iter().map(NodeId).collect()).collect())
    }
}
