//! A protobuf codec that works on plain slices. tonic's own goes through its shared buffer for every field, which
//! doubles the cost of a heartbeat's small messages.

use std::marker::PhantomData;

use prost::Message;
use prost::bytes::{Buf, BufMut};
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

/// A stream keeps a buffer of up to this size between messages.
const KEPT_BYTES: usize = 1 << 16;

pub(crate) struct SliceCodec<Sent, Received> {
    scratch: Vec<u8>,
    messages: PhantomData<(Sent, Received)>,
}

impl<Sent, Received> Default for SliceCodec<Sent, Received> {
    fn default() -> Self {
        Self { scratch: Vec::new(), messages: PhantomData }
    }
}

impl<Sent: Message + 'static, Received: Message + Default + 'static> Codec for SliceCodec<Sent, Received> {
    type Encode = Sent;
    type Decode = Received;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self::default()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Sent: Message, Received> Encoder for SliceCodec<Sent, Received> {
    type Item = Sent;
    type Error = Status;

    fn encode(&mut self, message: Sent, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        message.encode_raw(&mut self.scratch);
        out.put_slice(&self.scratch);
        self.scratch.clear();
        self.scratch.shrink_to(KEPT_BYTES);
        Ok(())
    }
}

impl<Sent, Received: Message + Default> Decoder for SliceCodec<Sent, Received> {
    type Item = Received;
    type Error = Status;

    fn decode(&mut self, frame: &mut DecodeBuf<'_>) -> Result<Option<Received>, Status> {
        // tonic gathers a whole message into one chunk before it calls this.
        let message = Received::decode(frame.chunk());
        frame.advance(frame.remaining());
        message.map(Some).map_err(|cause| Status::internal(cause.to_string()))
    }
}
