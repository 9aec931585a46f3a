//! The benchmark's baseline: a gRPC service that sends each message back, and a peer that calls it.

pub(super) use pb::{Payload, echo_client::EchoClient, echo_server::EchoServer};
use tonic::{Request, Response, Status, Streaming};

use super::pump::Peer;

mod pb {
    tonic::include_proto!("yarnwise.bench");
}

/// The size of a payload's protobuf tag and length.
const FRAMING_BYTES: usize = 2;

pub(super) struct Echo;

#[tonic::async_trait]
impl pb::echo_server::Echo for Echo {
    type EchoStream = Streaming<Payload>;

    async fn echo(&self, request: Request<Streaming<Payload>>) -> Result<Response<Self::EchoStream>, Status> {
        Ok(Response::new(request.into_inner()))
    }
}

pub(super) struct EchoPeer {
    pub message_bytes: usize,
}

impl Peer for EchoPeer {
    type Request = Payload;
    type Reply = Payload;

    fn next_request(&mut self, heartbeats: u64) -> Payload {
        Payload { bytes: vec![0; (heartbeats as usize * self.message_bytes).saturating_sub(FRAMING_BYTES)] }
    }

    fn handle_reply(&mut self, _: Payload) {}
}
