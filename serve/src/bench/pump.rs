//! The load generator. It drives a stream and times it, in the same way for heartbeats and for the echo.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use tokio::sync::mpsc::UnboundedSender;
use tonic::{Status, Streaming};

const IN_FLIGHT: u64 = 256;
/// A request stays well within the limit on a message, however far behind the server is.
const LARGEST_BATCH: u64 = 2000;

pub(super) trait Peer {
    type Request;
    type Reply;

    fn next_request(&mut self, heartbeats: u64) -> Self::Request;
    fn handle_reply(&mut self, reply: Self::Reply);
}

pub(super) struct Pump<T: Peer> {
    pub peer: T,
    pub requests: UnboundedSender<T::Request>,
    pub replies: Streaming<T::Reply>,
}

impl<T: Peer> Pump<T> {
    fn send(&mut self, request: T::Request) {
        // If the stream has closed, the reply says why.
        drop(self.requests.send(request));
    }

    async fn receive(&mut self) -> Result<T::Reply, Status> {
        self.replies.message().await?.ok_or_else(|| Status::unavailable("the stream has ended"))
    }

    /// Returns how long the reply took.
    async fn exchange(&mut self) -> Result<Duration, Status> {
        let request = self.peer.next_request(1);
        let started = Instant::now();
        self.send(request);
        let reply = self.receive().await?;
        let took = started.elapsed();
        self.peer.handle_reply(reply);
        Ok(took)
    }

    /// Sends one request at a time, and records each round trip in nanoseconds.
    pub async fn one_at_a_time(&mut self, time: Duration, nanos: &mut Histogram<u64>) -> Result<(), Status> {
        let started = Instant::now();
        loop {
            nanos.saturating_record(self.exchange().await?.as_nanos() as u64);
            if started.elapsed() >= time {
                return Ok(());
            }
        }
    }

    /// Has heartbeats arrive at a fixed rate, and sends all that have arrived whenever no request is in flight. It
    /// records the nanoseconds from each one's arrival to its reply, so a pause counts for all that it delays. Returns
    /// the number of requests.
    pub async fn at_a_rate(
        &mut self,
        per_s: f64,
        time: Duration,
        nanos: &mut Histogram<u64>,
    ) -> Result<u64, Status> {
        let started = Instant::now();
        let heartbeats = (per_s * time.as_secs_f64()).ceil() as u64;
        let mut answered = 0;
        let mut requests = 0;
        while answered < heartbeats {
            let arrived = heartbeats.min(1 + (per_s * started.elapsed().as_secs_f64()) as u64);
            if arrived == answered {
                // A timer would wake a millisecond late, which is more than is being measured.
                std::thread::yield_now();
                continue;
            }
            let batch = answered..arrived.min(answered + LARGEST_BATCH);
            let request = self.peer.next_request(batch.end - batch.start);
            self.send(request);
            let reply = self.receive().await?;
            let now = started.elapsed().as_secs_f64();
            self.peer.handle_reply(reply);
            answered = batch.end;
            requests += 1;
            for heartbeat in batch {
                nanos.saturating_record((1e9 * (now - heartbeat as f64 / per_s)) as u64);
            }
        }
        Ok(requests)
    }

    /// Keeps many requests in flight. Returns how many were answered, and in what time.
    pub async fn many_at_a_time(&mut self, time: Duration) -> Result<(u64, Duration), Status> {
        let started = Instant::now();
        let mut sent = 0;
        let mut answered = 0;
        let mut is_over = false;
        while !is_over || answered < sent {
            while !is_over && sent - answered < IN_FLIGHT {
                let request = self.peer.next_request(1);
                self.send(request);
                sent += 1;
            }
            let reply = self.receive().await?;
            self.peer.handle_reply(reply);
            answered += 1;
            is_over = is_over || answered % IN_FLIGHT == 0 && started.elapsed() >= time;
        }
        Ok((answered, started.elapsed()))
    }
}
