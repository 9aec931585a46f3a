//! The heartbeat benchmark. It starts a server, and compares its throughput and latency with those of a
//! bare gRPC echo on the same listener.

mod blocks;
mod cluster;
mod echo;
mod jobs;
mod pump;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::service::Routes;

use crate::error::failed;
use crate::wire::pb::yarnwise_client::YarnwiseClient;
use crate::{Client, Credentials, ModelImage, ServeError, Server, Setup};
use cluster::BusyCluster;
use echo::{Echo, EchoClient, EchoPeer, EchoServer};
use pump::Pump;

/// The four measurements take turns this often, so that a noisy moment falls on all alike.
const ROUNDS: u32 = 10;
/// The warm-up in simulated seconds, which is twice a container's life.
const WARM_UP_SECONDS: u64 = 32;
/// The mean message size is measured over this many seconds at the end of the warm-up.
const SIZED_SECONDS: u64 = 8;
const JOBS_IN_A_REPORT: u64 = 2000;
const LONGEST_NANOS: u64 = 600_000_000_000;

#[derive(Debug, Clone, Copy)]
pub struct BenchLoad {
    pub nodes: u32,
    /// The number of applications that are waiting at every moment.
    pub apps: u32,
    /// The share of jobs that name the nodes and racks of their input.
    pub local_share: f64,
    /// The number of one-off jobs that the server learns from first.
    pub signatures: u64,
    pub time: Duration,
    pub during: Option<Disturbance>,
    /// Jobs have masters and run under a tree of queues with user limits. Each node reports once a second by the
    /// clock, and one batch of heartbeats is in flight at a time.
    pub is_like_plug_in: bool,
}

/// Work that the server is made to repeat while it is measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disturbance {
    Model,
    Saving,
    Outcomes,
    Questions,
}

impl Disturbance {
    pub const ALL: [Self; 4] = [Self::Model, Self::Saving, Self::Outcomes, Self::Questions];

    pub fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Saving => "saving",
            Self::Outcomes => "outcomes",
            Self::Questions => "questions",
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Figures {
    pub heartbeats: Speed,
    pub echo: Speed,
    pub placements_per_s: f64,
    /// The mean size of a request or a reply.
    pub message_bytes: usize,
    pub heartbeats_in_a_request: f64,
    /// The number of times that the disturbance was completed.
    pub disturbances: u64,
    pub signatures_kept: u64,
    pub outcomes_lost: u64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Speed {
    pub per_s: f64,
    pub p50_us: f64,
    pub p99_us: f64,
    pub p999_us: f64,
    pub max_us: f64,
}

struct Samples {
    answered: u64,
    time: Duration,
    nanos: Histogram<u64>,
}

impl Samples {
    fn new() -> Result<Self, ServeError> {
        let nanos = Histogram::new_with_max(LONGEST_NANOS, 3).map_err(failed)?;
        Ok(Self { answered: 0, time: Duration::ZERO, nanos })
    }

    fn add(&mut self, (answered, time): (u64, Duration)) {
        self.answered += answered;
        self.time += time;
    }

    fn speed(&self) -> Speed {
        let [p50_us, p99_us, p999_us, max_us] =
            [0.5, 0.99, 0.999, 1.0].map(|at| self.nanos.value_at_quantile(at) as f64 / 1e3);
        Speed { per_s: self.answered as f64 / self.time.as_secs_f64(), p50_us, p99_us, p999_us, max_us }
    }
}

/// Runs the benchmark. `state` must be an empty folder.
pub fn heartbeat(load: BenchLoad, state: &Path, model: &Path) -> Result<Figures, ServeError> {
    let echo = Routes::new(EchoServer::new(Echo));
    let server = Server::start_with(Setup::local(state), Some(ModelImage::read(model)?), echo)?;
    let client = Client::connect(server.url(), &Credentials::default()).map_err(failed)?;
    report_one_offs(&client, 0..load.signatures)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    let (mut heartbeats, mut echo) = runtime.block_on(warm_up(server.url(), load))?;
    let is_over = AtomicBool::new(false);
    let (figures, disturbances) = thread::scope(|scope| {
        let disturbing = scope.spawn(|| disturb(&server, &client, load, model, &is_over));
        let figures = if load.is_like_plug_in {
            runtime.block_on(measure_in_real_time(&mut heartbeats, &mut echo, load))
        } else {
            runtime.block_on(measure(&mut heartbeats, &mut echo, load.time))
        };
        is_over.store(true, Relaxed);
        (figures, disturbing.join().map_err(|_| failed("the disturbance has died")))
    });
    Ok(Figures {
        disturbances: disturbances??,
        signatures_kept: server.hub.status().signatures,
        outcomes_lost: server.hub.writer.lost() as u64,
        ..figures?
    })
}

async fn warm_up(url: &str, load: BenchLoad) -> Result<(Pump<BusyCluster>, Pump<EchoPeer>), ServeError> {
    let (requests, outgoing) = mpsc::unbounded_channel();
    let mut client = YarnwiseClient::connect(url.to_owned()).await.map_err(failed)?;
    let replies = client.schedule(UnboundedReceiverStream::new(outgoing)).await.map_err(failed)?.into_inner();
    let mut cluster = Pump { peer: BusyCluster::new(load), requests, replies };
    let mut sized_from = 0;
    for (until_second, counts_bytes) in [(WARM_UP_SECONDS - SIZED_SECONDS, false), (WARM_UP_SECONDS, true)] {
        sized_from = cluster.peer.heartbeats;
        cluster.peer.bytes = counts_bytes.then_some(0);
        while cluster.peer.heartbeats <= sized_from.max(until_second * u64::from(load.nodes)) {
            cluster.many_at_a_time(Duration::ZERO).await.map_err(failed)?;
        }
    }
    let messages = 2 * (cluster.peer.heartbeats - sized_from);
    let message_bytes = (cluster.peer.bytes.take().unwrap_or(0) / messages) as usize;

    let (requests, outgoing) = mpsc::unbounded_channel();
    let mut client = EchoClient::connect(url.to_owned()).await.map_err(failed)?;
    let replies = client.echo(UnboundedReceiverStream::new(outgoing)).await.map_err(failed)?.into_inner();
    Ok((cluster, Pump { peer: EchoPeer { message_bytes }, requests, replies }))
}

async fn measure(
    cluster: &mut Pump<BusyCluster>,
    echo: &mut Pump<EchoPeer>,
    time: Duration,
) -> Result<Figures, ServeError> {
    let turn = time / ROUNDS / 4;
    let mut ours = Samples::new()?;
    let mut bare = Samples::new()?;
    let mut placements = 0;
    for _ in 0..ROUNDS {
        let before = cluster.peer.placements;
        ours.add(cluster.many_at_a_time(turn).await.map_err(failed)?);
        placements += cluster.peer.placements - before;
        bare.add(echo.many_at_a_time(turn).await.map_err(failed)?);
        cluster.one_at_a_time(turn, &mut ours.nanos).await.map_err(failed)?;
        echo.one_at_a_time(turn, &mut bare.nanos).await.map_err(failed)?;
    }
    Ok(Figures {
        heartbeats: ours.speed(),
        echo: bare.speed(),
        placements_per_s: placements as f64 / ours.time.as_secs_f64(),
        message_bytes: echo.peer.message_bytes,
        heartbeats_in_a_request: 1.0,
        ..Figures::default()
    })
}

async fn measure_in_real_time(
    cluster: &mut Pump<BusyCluster>,
    echo: &mut Pump<EchoPeer>,
    load: BenchLoad,
) -> Result<Figures, ServeError> {
    let (turn, per_s) = (load.time / ROUNDS / 2, f64::from(load.nodes));
    let mut ours = Samples::new()?;
    let mut bare = Samples::new()?;
    let placements_before = cluster.peer.placements;
    let mut requests = 0;
    for _ in 0..ROUNDS {
        let started = Instant::now();
        requests += cluster.at_a_rate(per_s, turn, &mut ours.nanos).await.map_err(failed)?;
        ours.time += started.elapsed().max(turn);
        let started = Instant::now();
        echo.at_a_rate(per_s, turn, &mut bare.nanos).await.map_err(failed)?;
        bare.time += started.elapsed().max(turn);
    }
    (ours.answered, bare.answered) = (ours.nanos.len(), bare.nanos.len());
    Ok(Figures {
        heartbeats: ours.speed(),
        echo: bare.speed(),
        placements_per_s: (cluster.peer.placements - placements_before) as f64 / ours.time.as_secs_f64(),
        message_bytes: echo.peer.message_bytes,
        heartbeats_in_a_request: ours.answered as f64 / requests as f64,
        ..Figures::default()
    })
}

fn report_one_offs(client: &Client, serials: std::ops::Range<u64>) -> Result<(), ServeError> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(serials.start);
    for first in serials.clone().step_by(JOBS_IN_A_REPORT as usize) {
        let batch = first..serials.end.min(first + JOBS_IN_A_REPORT);
        let jobs: Vec<_> = batch.map(|serial| jobs::one_off(serial, &mut random)).collect();
        client.observe("history", jobs.iter()).map_err(failed)?;
    }
    Ok(())
}

fn disturb(
    server: &Server,
    client: &Client,
    load: BenchLoad,
    model: &Path,
    is_over: &AtomicBool,
) -> Result<u64, ServeError> {
    let Some(disturbance) = load.during else { return Ok(0) };
    let mut done = 0;
    while !is_over.load(Relaxed) {
        match disturbance {
            Disturbance::Model if done % 2 == 0 => drop(client.roll_back().map_err(failed)?),
            Disturbance::Model => {
                drop(client.load_model(&std::fs::read(model).map_err(failed)?).map_err(failed)?)
            }
            Disturbance::Saving => server.hub.writer.wait(|state| state.save()).map_err(failed)?,
            Disturbance::Outcomes => {
                let first = load.signatures + done * JOBS_IN_A_REPORT;
                report_one_offs(client, first..first + JOBS_IN_A_REPORT)?;
            }
            Disturbance::Questions => {
                drop(client.explain("", None).and_then(|_| client.quotas()).map_err(failed)?)
            }
        }
        done += 1;
    }
    Ok(done)
}
