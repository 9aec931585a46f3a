//! The test harness: a server on loopback, a mock ResourceManager, and builders for messages.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
pub use tonic::{Code, Request, Status, Streaming};

pub(super) use crate::wire::pb::{self, event::Kind, yarnwise_client::YarnwiseClient};
use crate::{Client, Credentials, Server, Setup};

pub const NOW: i64 = 1_700_000_000_000;
/// Only a test that has already failed waits so long.
const TIMEOUT: Duration = Duration::from_secs(60);

const TOKEN: &str = "0123456789abcdef";

type Transport = InterceptedService<Channel, fn(Request<()>) -> Result<Request<()>, Status>>;

pub fn token_client(rights: &str) -> String {
    format!("[[clients]]\nname = 'test'\ntoken_file = 'token'\nrights = {rights}")
}

pub struct Harness {
    pub runtime: Runtime,
    pub server: Server,
    folder: tempfile::TempDir,
}

impl Harness {
    pub fn new(config: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("server.toml");
        std::fs::write(&file, config).unwrap();
        std::fs::write(folder.path().join("token"), TOKEN).unwrap();
        let setup = Setup { file: Some(file), ..Setup::local(&folder.path().join("state")) };
        Self { runtime: Runtime::new().unwrap(), server: Server::start(setup, None).unwrap(), folder }
    }

    pub fn with_token(rights: &str) -> Self {
        Self::new(&token_client(rights))
    }

    pub fn reconfigure(&self, config: &str) {
        std::fs::write(self.folder.path().join("server.toml"), config).unwrap();
        self.client().reload().unwrap();
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, work).await }).unwrap()
    }

    pub fn channel(&self) -> Channel {
        self.wait(Endpoint::from_shared(self.server.url().to_owned()).unwrap().connect()).unwrap()
    }

    pub fn transport(&self) -> Transport {
        InterceptedService::new(self.channel(), |mut request| {
            request.metadata_mut().insert("authorization", format!("Bearer {TOKEN}").parse().unwrap());
            Ok(request)
        })
    }

    pub fn grpc(&self) -> YarnwiseClient<Transport> {
        YarnwiseClient::new(self.transport())
    }

    pub fn client(&self) -> Client {
        let token_file = Some(self.folder.path().join("token"));
        Client::connect(self.server.url(), &Credentials { token_file, ..Credentials::default() }).unwrap()
    }

    pub fn observe(&self, reports: Vec<pb::Report>) -> Result<pb::ObserveReply, Status> {
        let request = pb::ObserveRequest { reports, ..Default::default() };
        self.wait(self.grpc().observe(request)).map(|reply| reply.into_inner())
    }

    /// Returns the number of jobs learned, after waiting for all that the streams have queued.
    pub fn jobs_learned(&self) -> u64 {
        self.server.hub.writer.wait(|_| Ok(())).unwrap();
        self.client().status().unwrap().jobs_learned
    }

    /// Opens a stream, whose hello goes with its first request.
    pub fn stream(&self, cluster: &str, epoch: u64) -> Rm<'_> {
        let (requests, outgoing) = mpsc::channel(16);
        let replies = self.wait(self.grpc().schedule(ReceiverStream::new(outgoing))).unwrap().into_inner();
        let hello = Some(pb::Hello { cluster: cluster.into(), epoch, ..Default::default() });
        Rm { harness: self, hello, sequence: 0, requests, replies }
    }

    pub fn socket(&self) -> TcpStream {
        let socket = TcpStream::connect(self.server.url().trim_start_matches("http://")).unwrap();
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        socket
    }

    /// Sends an HTTP/1.1 request, and returns the whole response.
    pub fn http(&self, request_line: &str, host: &str) -> String {
        let mut socket = self.socket();
        let mut response = String::new();
        write!(socket, "{request_line} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        socket.read_to_string(&mut response).unwrap();
        response
    }

    /// Asks for advice over HTTP, and returns the status and the body.
    pub fn post(&self, body: &str, has_token: bool) -> (u16, String) {
        let mut socket = self.socket();
        let token = if has_token { format!("Authorization: Bearer {TOKEN}\r\n") } else { String::new() };
        let head = format!("POST /v1/advise HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{token}");
        socket.write_all(format!("{head}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    pub fn get(&self, path: &str) -> String {
        self.http(&format!("GET {path}"), "localhost")
    }
}

pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < TIMEOUT, "it never came to hold");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub struct Rm<'a> {
    harness: &'a Harness,
    pub hello: Option<pb::Hello>,
    pub sequence: u64,
    pub requests: mpsc::Sender<pb::ScheduleRequest>,
    replies: Streaming<pb::ScheduleReply>,
}

impl Rm<'_> {
    pub fn request(&mut self, events: Vec<Kind>) -> pb::ScheduleRequest {
        self.sequence += 1;
        let events = events.into_iter().map(|kind| pb::Event { kind: Some(kind) }).collect();
        pb::ScheduleRequest { sequence: self.sequence, time_ms: Some(NOW), hello: self.hello.take(), events }
    }

    pub fn send(&mut self, request: pb::ScheduleRequest) -> Result<pb::ScheduleReply, Status> {
        drop(self.harness.wait(self.requests.send(request)));
        self.hear()
    }

    pub fn hear(&mut self) -> Result<pb::ScheduleReply, Status> {
        self.harness.wait(self.replies.message()).map(Option::unwrap)
    }

    pub fn tell(&mut self, events: Vec<Kind>) -> Result<pb::ScheduleReply, Status> {
        let request = self.request(events);
        self.send(request)
    }
}

pub fn placements(reply: &pb::ScheduleReply) -> Vec<pb::Placement> {
    let proposals = reply.decisions.iter().filter_map(|decision| match &decision.kind {
        Some(pb::decision::Kind::Place(proposal)) => Some(proposal.placements.clone()),
        _ => None,
    });
    proposals.flatten().collect()
}

pub fn size(memory_mb: u64, vcores: u64) -> Option<pb::Resources> {
    Some(pb::Resources { memory_mb, vcores, fpgas: 0 })
}

/// Returns the event that adds a node with room for two of a job's tasks.
pub fn node(id: u32) -> Kind {
    Kind::NodeAdded(pb::Node { id, capacity: size(8192, 2), ..Default::default() })
}

pub fn submission(serial: u64) -> pb::Submission {
    pb::Submission {
        job_id: format!("run-{serial}"),
        name: "nightly".into(),
        user: "etl".into(),
        submit_time_ms: Some(NOW + serial as i64),
        stages: vec![pb::StageRequest { tasks: Some(3), memory_mb: Some(4096), ..Default::default() }],
        ..Default::default()
    }
}

pub fn outcome(peak_mb: f64) -> pb::Outcome {
    let stage =
        pb::StageOutcome { peak_memory_mb: Some(peak_mb), task_seconds: Some(60.0), ..Default::default() };
    pb::Outcome { status: pb::JobStatus::Succeeded.into(), stages: vec![stage], ..Default::default() }
}

pub fn report(serial: u64, peak_mb: f64) -> pb::Report {
    pb::Report { submission: Some(submission(serial)), outcome: Some(outcome(peak_mb)) }
}

pub fn submitted(app: u64) -> Kind {
    Kind::Submitted(Box::new(pb::Submitted { app, submission: Some(submission(app)), resumed: None }))
}

pub fn ask(app: u64, containers: u32) -> pb::Ask {
    let counts = vec![pb::Count { location: None, containers }];
    pb::Ask { app, priority: 20, stage: Some(0), size: size(4096, 1), counts, ..Default::default() }
}

/// Returns the events for one node, a job that wants three containers, and a heartbeat.
pub fn opening() -> Vec<Kind> {
    vec![node(0), submitted(1), Kind::Asked(ask(1, 3)), Kind::Heartbeat(0)]
}

pub fn finished(app: u64, peak_mb: f64) -> Kind {
    Kind::Finished(pb::Finished { app, outcome: Some(outcome(peak_mb)) })
}

pub fn running(container: u64, node: u32) -> Kind {
    let placement = pb::Placement {
        app: 1,
        priority: 20,
        stage: Some(0),
        node,
        size: size(4096, 1),
        ..Default::default()
    };
    Kind::Running(pb::Running { container, placement: Some(placement), start_time_ms: None })
}

pub fn sizes(reply: &pb::ScheduleReply) -> Vec<u64> {
    let sized = reply.decisions.iter().filter_map(|decision| match &decision.kind {
        Some(pb::decision::Kind::Size(sized)) => Some(sized.size?.memory_mb),
        _ => None,
    });
    sized.collect()
}
