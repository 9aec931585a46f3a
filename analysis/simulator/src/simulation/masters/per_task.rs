//! A stage that asks for a container for each task, and ends with the last of them. A table's stages, and a
//! job with only maps, run this way.

use yarnwise_domain::Exit;

use super::machine::{ApplicationMaster, MasterEvent, MasterStatus};
use crate::simulation::job::RunningJob;
use crate::simulation::yarn::Yarn;

pub(super) struct PerTask {
    pub stage: usize,
}

impl ApplicationMaster for PerTask {
    fn handle(&mut self, event: MasterEvent, job: &mut RunningJob, yarn: &mut Yarn) -> MasterStatus {
        match event {
            MasterEvent::Started => job.release_all_tasks(yarn, self.stage),
            MasterEvent::TaskFinished { container, .. } => {
                job.release(yarn, container, Exit::Finished);
                if job.stages[self.stage].has_caught_up() {
                    return MasterStatus::Finished;
                }
            }
            _ => {}
        }
        MasterStatus::Running
    }
}
