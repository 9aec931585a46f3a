//! A Spark application whose tasks are not known. It asks for each executor when it got one in its log, and
//! keeps it for as long.
//!
//! Running -> Closing (the last executor has ended) -> finished.

use yarnwise_domain::Exit;

use super::machine::{ApplicationMaster, MasterEvent, MasterStatus};
use crate::simulation::job::RunningJob;
use crate::simulation::yarn::Yarn;

pub(super) struct ExecutorLives {
    stage: usize,
    state: DriverState,
}

#[derive(Clone, Copy)]
enum DriverState {
    Running,
    Closing,
}

impl ApplicationMaster for ExecutorLives {
    fn handle(&mut self, event: MasterEvent, job: &mut RunningJob, yarn: &mut Yarn) -> MasterStatus {
        match (self.state, event) {
            (DriverState::Running, MasterEvent::Started | MasterEvent::Timer) => {
                self.request_executors(job, yarn)
            }
            (DriverState::Running, MasterEvent::TaskFinished { container, .. }) => {
                job.release(yarn, container, Exit::Finished);
                if job.stages[self.stage].finished == job.plan.stages[self.stage].tasks {
                    self.state = DriverState::Closing;
                    job.work_until(
                        yarn,
                        self.stage,
                        yarn.clock.now.plus_seconds(job.plan.timing.closing_seconds),
                    );
                }
            }
            (DriverState::Closing, MasterEvent::Timer) => return MasterStatus::Finished,
            _ => {}
        }
        MasterStatus::Running
    }
}

impl ExecutorLives {
    pub fn new(stage: usize) -> Self {
        Self { stage, state: DriverState::Running }
    }

    /// Asks for the executors that are due, and waits for the next.
    fn request_executors(&self, job: &mut RunningJob, yarn: &mut Yarn) {
        let began = *job.started.get_or_insert(yarn.clock.now);
        let released = job.stages[self.stage].released;
        let to_come = &job.plan.stages[self.stage].arrivals[released as usize..];
        let due =
            to_come.iter().take_while(|&&seconds| began.plus_seconds(seconds) <= yarn.clock.now).count();
        job.release_tasks(yarn, self.stage, released + due as u32);
        if let Some(&seconds) = to_come.get(due) {
            job.work_until(yarn, self.stage, began.plus_seconds(seconds));
        }
        job.ask_soon(yarn);
    }
}
