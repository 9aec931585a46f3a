//! The gRPC methods.

use std::pin::Pin;

use tokio_stream::{Stream, StreamExt};
use tonic::{Request, Response, Status, Streaming};
use yarnwise_domain::Invalid;
use yarnwise_scheduler::Lesson;

use crate::session::Session;
use crate::state::{SharedState, Verdict};
use crate::wire::{self, pb, required};

const QUOTAS_IN_A_PAGE: usize = 500;

type Replies<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

pub(crate) struct Service(pub SharedState);

pub(crate) fn invalid(fault: Invalid) -> Status {
    Status::invalid_argument(fault.to_string())
}

#[tonic::async_trait]
impl pb::yarnwise_server::Yarnwise for Service {
    type ListQuotasStream = Replies<pb::QuotaPage>;
    type ScheduleStream = Replies<pb::ScheduleReply>;

    async fn advise(&self, request: Request<pb::AdviseRequest>) -> Result<Response<pb::Advice>, Status> {
        let submission = required("submission", request.into_inner().submission).map_err(invalid)?;
        let advice = self.0.consult(|learner| learner.advise_sketch(wire::sketch(submission)));
        Ok(Response::new(advice.map_err(invalid)?.explained().into()))
    }

    async fn observe(
        &self,
        request: Request<pb::ObserveRequest>,
    ) -> Result<Response<pb::ObserveReply>, Status> {
        let pb::ObserveRequest { cluster, reports } = request.into_inner();
        let (mut job_ids, mut lessons) = (Vec::new(), Vec::new());
        for (index, report) in reports.into_iter().enumerate() {
            let (submission, outcome) = wire::report(report)
                .map_err(|fault| Status::invalid_argument(format!("reports[{index}]: {fault}")))?;
            job_ids.push(submission.job_id.clone());
            lessons.push(Lesson::Finished { submission, outcome });
        }
        let verdicts =
            self.0.learn(&cluster, lessons).map_err(|cause| Status::unavailable(cause.to_string()))?;
        let mut reply = pb::ObserveReply::default();
        for (job_id, verdict) in job_ids.into_iter().zip(verdicts) {
            let refusal = |code: &str, text| pb::Refusal {
                job_id,
                reason: Some(pb::Reason { code: code.into(), text }),
            };
            match verdict {
                Verdict::Learned => reply.learned += 1,
                Verdict::Repeated => reply.repeated += 1,
                Verdict::Unfinished => {
                    reply.refused.push(refusal("unfinished", "it has not finished".into()))
                }
                Verdict::TooOld { horizon } => reply.refused.push(refusal(
                    "too_old",
                    format!("the server can no longer tell whether it has seen jobs that ended by {horizon}"),
                )),
            }
        }
        Ok(Response::new(reply))
    }

    async fn list_quotas(
        &self,
        _: Request<pb::ListQuotasRequest>,
    ) -> Result<Response<Self::ListQuotasStream>, Status> {
        let mut quotas = self.0.consult(|learner| learner.quotas()).into_iter().map(pb::Quota::from);
        let pages = std::iter::from_fn(move || {
            let quotas: Vec<_> = quotas.by_ref().take(QUOTAS_IN_A_PAGE).collect();
            (!quotas.is_empty()).then_some(Ok(pb::QuotaPage { quotas }))
        });
        Ok(Response::new(Box::pin(tokio_stream::iter(pages))))
    }

    async fn schedule(
        &self,
        requests: Request<Streaming<pb::ScheduleRequest>>,
    ) -> Result<Response<Self::ScheduleStream>, Status> {
        let mut session = Session::new(self.0.clone());
        Ok(Response::new(Box::pin(requests.into_inner().map(move |request| session.answer(request?)))))
    }
}
