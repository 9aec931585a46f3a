//! MapReduce's master, with slow start: reduces start while maps still run, copy what there is, and wait.
//!
//! Mapping <-> MapsStarved (it is giving up its reduces' containers); either -> Reducing -> finished.

use yarnwise_domain::{ContainerId, Exit, Locality, Resources, Share};

use super::machine::{ApplicationMaster, MasterEvent, MasterStatus, release_unless_wider};
use crate::AttemptOutcome;
use crate::simulation::heartbeats::HEARTBEAT_MS;
use crate::simulation::job::RunningJob;
use crate::simulation::yarn::Yarn;

const MAPS: usize = 0;
const REDUCES: usize = 1;
/// This is `mapreduce.job.reduce.slowstart.completedmaps`.
const MAPS_BEFORE_REDUCES: f64 = 0.05;
/// While any map waits, reduces may have this share of the job's room.
const MOST_FOR_REDUCES: f64 = 0.5;
/// The master gives up at most this share of the job's room at a heartbeat.
const MOST_PREEMPTED: f64 = 0.5;
/// Once its maps have waited this long, the master gives up reduces for them whatever the headroom says.
const LONGEST_WAIT_MS: i64 = 300_000;

#[derive(Default)]
pub(super) struct MapReduce {
    state: MapReduceState,
    /// These reduces have started, and wait for the maps.
    waiting_reduces: Vec<ContainerId>,
    is_watching_maps: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum MapReduceState {
    #[default]
    Mapping,
    /// It asks for no reduce until a map runs.
    MapsStarved,
    Reducing,
}

impl ApplicationMaster for MapReduce {
    fn handle(&mut self, event: MasterEvent, job: &mut RunningJob, yarn: &mut Yarn) -> MasterStatus {
        use MapReduceState::{Mapping, MapsStarved, Reducing};
        match (self.state, event) {
            (_, MasterEvent::Started) => job.release_all_tasks(yarn, MAPS),
            (Mapping | MapsStarved, MasterEvent::TaskFinished { container, .. }) => {
                job.release(yarn, container, Exit::Finished);
                if job.stages[MAPS].has_caught_up() {
                    self.state = Reducing;
                    self.resume_reduces(job, yarn);
                } else {
                    self.state = Mapping;
                    self.ramp_up_reduces(job, yarn);
                }
            }
            (Mapping | MapsStarved, MasterEvent::ContainerLost { container, .. }) => {
                self.waiting_reduces.retain(|&other| other != container);
            }
            (Mapping | MapsStarved, MasterEvent::Asked) => self.watch_maps(job, yarn),
            (Mapping | MapsStarved, MasterEvent::Timer) => {
                self.is_watching_maps = false;
                if are_maps_starving(job) && must_make_room(job, yarn) {
                    self.state = MapsStarved;
                    self.preempt_reduces(job, yarn);
                }
                self.watch_maps(job, yarn);
            }
            (Reducing, MasterEvent::TaskFinished { container, .. }) => {
                job.release(yarn, container, Exit::Finished);
                if job.stages[REDUCES].has_caught_up() {
                    return MasterStatus::Finished;
                }
            }
            _ => {}
        }
        MasterStatus::Running
    }

    fn containers_wanted(&self, stage: usize, size: Resources, job: &RunningJob, yarn: &Yarn) -> Option<u32> {
        let (maps, reduces) = (&job.stages[MAPS], &job.stages[REDUCES]);
        match (self.state, stage) {
            (MapReduceState::Reducing, MAPS) => None,
            (_, MAPS) => Some(maps.backlog.len()),
            _ if maps.backlog.len() == 0 => Some(reduces.backlog.len()),
            (MapReduceState::MapsStarved, _) if maps.running == 0 => Some(0),
            _ => {
                let room = room_of(job, size, yarn);
                let part = (f64::from(maps.finished) / f64::from(maps.released)).min(MOST_FOR_REDUCES);
                let for_maps = maps.asked.size.times((maps.running + maps.backlog.len()).into());
                let allowed = size.count_in(Share::even(part).of(room)).max(size.count_in(room - for_maps));
                Some(allowed.saturating_sub(reduces.running.into()).min(reduces.backlog.len().into()) as u32)
            }
        }
    }

    fn assign(
        &mut self,
        container: ContainerId,
        widest: Locality,
        job: &mut RunningJob,
        yarn: &mut Yarn,
    ) -> bool {
        let is_early =
            self.state != MapReduceState::Reducing && yarn.containers[container].stage() == REDUCES;
        if is_early && job.begin_task(yarn, container, widest).is_some() {
            self.waiting_reduces.push(container);
            return true;
        }
        !is_early && job.launch_task(yarn, container, widest)
            || release_unless_wider(container, widest, job, yarn)
    }
}

impl MapReduce {
    fn ramp_up_reduces(&mut self, job: &mut RunningJob, yarn: &mut Yarn) {
        let maps = &job.stages[MAPS];
        if f64::from(maps.finished) < (MAPS_BEFORE_REDUCES * f64::from(maps.released)).ceil() {
            self.watch_maps(job, yarn);
            return;
        }
        let has_waiting_maps = maps.backlog.len() > 0;
        if job.stages[REDUCES].released == 0 {
            job.release_all_tasks(yarn, REDUCES);
        }
        let reduces = &job.stages[REDUCES];
        if has_waiting_maps || reduces.backlog.len() > reduces.asked.count {
            job.ask_soon(yarn);
        }
    }

    /// The maps have finished, so the reduces that were waiting do what is left.
    fn resume_reduces(&mut self, job: &mut RunningJob, yarn: &mut Yarn) {
        job.release_all_tasks(yarn, REDUCES);
        let (copying, now) = (job.plan.stages[REDUCES].copying, yarn.clock.now);
        for container in std::mem::take(&mut self.waiting_reduces) {
            let reduce = yarn.containers[container].tasks[0];
            let copied = now.seconds_since(reduce.since).min(copying * reduce.execution.seconds);
            yarn.end_task_at(container, now.plus_seconds(reduce.execution.seconds - copied));
        }
        job.ask_soon(yarn);
    }

    fn watch_maps(&mut self, job: &RunningJob, yarn: &mut Yarn) {
        if !self.is_watching_maps && are_maps_starving(job) {
            self.is_watching_maps = true;
            job.set_timer(yarn, MAPS, yarn.clock.now + HEARTBEAT_MS);
        }
    }

    /// The reduces that started last go first.
    fn preempt_reduces(&mut self, job: &mut RunningJob, yarn: &mut Yarn) {
        let (maps, reduce) = (&job.stages[MAPS], job.stages[REDUCES].asked.size);
        let most = Share::even(MOST_PREEMPTED).of(room_of(job, reduce, yarn)).each_max(maps.asked.size);
        let wanted = most.each_min(maps.asked.size.times(maps.backlog.len().into()));
        let count = wanted.dominant_share(reduce).ceil() as usize;
        for container in self.waiting_reduces.split_off(self.waiting_reduces.len().saturating_sub(count)) {
            job.evict(yarn, container, AttemptOutcome::Preempted);
        }
        job.ask_soon(yarn);
    }
}

/// Returns what the job's tasks hold, and its headroom.
fn room_of(job: &RunningJob, reduce: Resources, yarn: &Yarn) -> Resources {
    let (maps, reduces) = (&job.stages[MAPS], &job.stages[REDUCES]);
    let held = maps.asked.size.times(maps.running.into()) + reduce.times(reduces.running.into());
    held + yarn.headroom.of(job.id, &yarn.nodes)
}

fn must_make_room(job: &RunningJob, yarn: &Yarn) -> bool {
    let reduces = job.stages[REDUCES].asked;
    let for_maps = yarn.headroom.of(job.id, &yarn.nodes) - reduces.size.times(reduces.count.into());
    job.stages[MAPS].asked.size.with_fpgas(0).count_in(for_maps) == 0
        || job.started.is_some_and(|started| yarn.clock.now - started > LONGEST_WAIT_MS)
}

fn are_maps_starving(job: &RunningJob) -> bool {
    let (maps, reduces) = (&job.stages[MAPS], &job.stages[REDUCES]);
    maps.running == 0 && maps.backlog.len() > 0 && reduces.running + reduces.asked.count > 0
}
