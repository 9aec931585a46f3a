//! The client's side of the `Schedule` stream, which presents a server's scheduler as a local `Policy`.

use prost::Message;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;
use yarnwise_domain::{BlockRequest, Decision, Event, NodeId, Policy, PolicyError, Replicas, Timestamp};

use super::{Client, ClientError};
use crate::MAX_REQUEST_BYTES;
use crate::wire::pb;

/// An allowance for a field's tag and length, and for the request's other fields.
const FRAMING_BYTES: usize = 32;

/// The opening message of a stream. `Hello` in `yarnwise.proto` describes its fields.
#[derive(Debug, Clone, Default)]
pub struct Hello {
    pub cluster: String,
    pub epoch: u64,
    pub is_shadow: bool,
    pub is_simulated: bool,
}

/// A server's scheduler, driven as if it were in this process.
pub struct RemotePolicy {
    cluster: String,
    sequence: u64,
    is_shadow: bool,
    requests: mpsc::UnboundedSender<pb::ScheduleRequest>,
    replies: Streaming<pb::ScheduleReply>,
    client: Client,
}

impl Client {
    pub fn into_policy(self, hello: &Hello) -> Result<RemotePolicy, ClientError> {
        let (requests, outgoing) = mpsc::unbounded_channel();
        let replies = self.call(self.grpc().schedule(UnboundedReceiverStream::new(outgoing)))?;
        let Hello { cluster, epoch, is_shadow, is_simulated } = hello.clone();
        let hello = pb::Hello {
            cluster: cluster.clone(),
            epoch,
            shadow: is_shadow,
            simulated: is_simulated,
            ..pb::Hello::default()
        };
        let mut policy = RemotePolicy { cluster, sequence: 0, is_shadow, requests, replies, client: self };
        let reply = policy.exchange(pb::ScheduleRequest { hello: Some(hello), ..Default::default() })?;
        policy.is_shadow = reply.shadow;
        Ok(policy)
    }
}

impl From<ClientError> for PolicyError {
    fn from(error: ClientError) -> Self {
        if error.is_passing {
            Self::Unavailable(error.to_string())
        } else {
            Self::Contradiction(error.to_string())
        }
    }
}

impl RemotePolicy {
    /// Returns whether the server is in shadow mode, and so only listens.
    pub fn is_shadow(&self) -> bool {
        self.is_shadow
    }

    fn exchange(&mut self, request: pb::ScheduleRequest) -> Result<pb::ScheduleReply, ClientError> {
        self.sequence += 1;
        // If the stream has closed, the reply says why.
        drop(self.requests.send(pb::ScheduleRequest { sequence: self.sequence, ..request }));
        let reply = self.client.wait(self.replies.message())?.filter(|reply| reply.sequence == self.sequence);
        reply.ok_or_else(|| self.client.error("it left a request unanswered", true))
    }
}

impl Policy for RemotePolicy {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        let mut unsent = events.iter().map(pb::Event::from).peekable();
        loop {
            let mut events = Vec::new();
            let mut bytes = FRAMING_BYTES;
            while let Some(event) = unsent.peek() {
                bytes += event.encoded_len() + FRAMING_BYTES;
                if !events.is_empty() && bytes > MAX_REQUEST_BYTES {
                    break;
                }
                events.extend(unsent.next());
            }
            let reply =
                self.exchange(pb::ScheduleRequest { time_ms: Some(now.0), events, ..Default::default() })?;
            // A kind that this build does not know comes from a newer server, and may be passed over.
            for kind in reply.decisions.into_iter().filter_map(|decision| decision.kind) {
                decisions.push(kind.try_into().map_err(|fault| self.client.error(fault, false))?);
            }
            if unsent.peek().is_none() {
                return Ok(());
            }
        }
    }

    fn place_blocks(&mut self, request: &BlockRequest) -> Result<Vec<Replicas>, PolicyError> {
        let BlockRequest { bitstream, blocks, replicas } = request.clone();
        let request = pb::PlaceBlocksRequest {
            cluster: self.cluster.clone(),
            bitstream,
            blocks,
            replicas: Some(replicas),
        };
        // Any error is treated as passing, because the stream's next reply will report a lasting one.
        let reply = self.client.call(self.client.grpc().place_blocks(request));
        let blocks = reply.map_err(|error| PolicyError::Unavailable(error.to_string()))?.blocks;
        Ok(blocks.into_iter().map(|block| block.nodes.into_iter().map(NodeId).collect()).collect())
    }
}
