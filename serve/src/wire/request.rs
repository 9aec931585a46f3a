//! One request of a `Schedule` stream, with its events checked and converted.

use tonic::Status;
use yarnwise_domain::{Event, Timestamp};

use super::{invalid, pb, required};
use crate::clusters::HostChanges;

pub(crate) struct ScheduleRequest {
    pub now: Timestamp,
    pub hello: Option<pb::Hello>,
    pub events: Vec<Event>,
    pub host_changes: HostChanges,
}

impl ScheduleRequest {
    /// `sequence` is the number that the request must have.
    pub fn checked(request: pb::ScheduleRequest, sequence: u64) -> Result<Self, Status> {
        if request.sequence != sequence {
            let cause = format!("expected request {sequence}, and got {}", request.sequence);
            return Err(Status::failed_precondition(cause));
        }
        let is_bare_hello = request.hello.is_some() && request.events.is_empty();
        let time_ms = request.time_ms.or(is_bare_hello.then_some(0));
        let now = Timestamp(required("time_ms", time_ms).map_err(invalid)?);
        now.check("time_ms").map_err(invalid)?;
        let mut events = Vec::with_capacity(request.events.len());
        let mut host_changes = HostChanges::default();
        for (index, mut event) in request.events.into_iter().enumerate() {
            let refused = |fault| invalid(format_args!("events[{index}]: {fault}"));
            host_changes.record(&mut event).map_err(refused)?;
            events.push(event.try_into().map_err(refused)?);
        }
        Ok(Self { now, hello: request.hello, events, host_changes })
    }
}
