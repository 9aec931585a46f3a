//! Advice for a person, who knows a job's name and perhaps little else.

use yarnwise_domain::{Framework, Invalid, StageRequest, Submission};
use yarnwise_features::Described;

use super::{Learner, Restraint};
use crate::{Advice, Controls};

impl Learner {
    /// Completes the submission from the job's latest run. A lone stage with no name describes the
    /// first of the usual stages, and 0 tasks means unknown.
    pub fn advise_sketch(
        &self,
        mut sketch: Submission,
        controls: &Controls,
        restraint: &Restraint,
    ) -> Result<Advice, Invalid> {
        restraint.validate()?;
        let usual = self.latest_run(&sketch);
        let usual_stages = usual.map_or(&[][..], |usual| &usual.stages);
        if let Some(usual) = usual {
            sketch.user.clone_from(&usual.user);
            if sketch.queue.is_empty() {
                sketch.queue.clone_from(&usual.queue);
            }
            sketch.is_open_ended |= usual.is_open_ended;
            if sketch.framework == Framework::Other {
                sketch.framework = usual.framework;
            }
        }
        let asked: Vec<String> =
            sketch.stages.iter().map(|stage| stage.name.clone()).filter(|name| !name.is_empty()).collect();
        if asked.is_empty() && sketch.stages.len() <= 1 {
            let name =
                usual_stages.first().map_or(StageRequest::DEFAULT_NAME, |stage| &stage.name).to_owned();
            sketch.stages = vec![StageRequest { name, ..sketch.stages.pop().unwrap_or_default() }];
        }
        // A stage is predicted with its siblings in view, so a partial list is filled out.
        if sketch.stages.iter().all(|given| usual_stages.iter().any(|stage| stage.name == given.name)) {
            let merged = |usual: &StageRequest| {
                sketch
                    .stages
                    .iter()
                    .find(|given| given.name == usual.name)
                    .map_or(usual.clone(), |given| merge(given, usual))
            };
            sketch.stages = usual_stages.iter().map(merged).collect();
        } else {
            for given in &mut sketch.stages {
                usual_stages
                    .iter()
                    .find(|usual| usual.name == given.name)
                    .inspect(|usual| *given = merge(given, usual));
            }
        }
        sketch.stages.iter_mut().for_each(|stage| stage.tasks = stage.tasks.max(1));
        sketch.validate()?;
        let mut advice = self.advise(&sketch);
        restraint.max_cut.inspect(|&cut| self.limit_cuts(&sketch, cut, &mut advice));
        controls.apply(&sketch, &mut advice);
        self.outgrow_kills(&sketch, &restraint.killed_at_mb, &mut advice);
        advice.stages.retain(|stage| asked.is_empty() || asked.contains(&stage.stage));
        Ok(advice)
    }

    /// Without a user, the name must be one user's alone.
    fn latest_run(&self, sketch: &Submission) -> Option<&Submission> {
        let (job, experience) = (Described::new(sketch), &self.learned.experience);
        let by_name = || {
            let mut namesakes = experience
                .all_recurring()
                .map(|(_, known)| known)
                .filter(|known| known.latest.name == job.template);
            namesakes.next().filter(|_| namesakes.next().is_none())
        };
        experience
            .recurring(&job)
            .or_else(|| sketch.user.is_empty().then(by_name).flatten())
            .map(|known| &known.latest)
    }
}

fn merge(given: &StageRequest, usual: &StageRequest) -> StageRequest {
    // MapReduce makes a task for each block, so more input means more tasks where there were several.
    let growth = given
        .input_bytes
        .zip(usual.input_bytes)
        .filter(|&(_, usual_bytes)| usual_bytes > 0 && usual.name == "map" && usual.tasks > 1);
    let usual_tasks = growth.map_or(usual.tasks, |(bytes, usual_bytes)| {
        (f64::from(usual.tasks) * bytes as f64 / usual_bytes as f64).ceil().min(1e6) as u32
    });
    StageRequest {
        name: usual.name.clone(),
        tasks: if given.tasks > 0 { given.tasks } else { usual_tasks },
        input_bytes: given.input_bytes.or(usual.input_bytes),
        memory_mb: given.memory_mb.or(usual.memory_mb),
        vcores: given.vcores.or(usual.vcores),
        seconds: given.seconds.or(usual.seconds),
        heap_mb: given.heap_mb.or(usual.heap_mb),
        sort_buffer_mb: given.sort_buffer_mb.or(usual.sort_buffer_mb),
        ..given.clone()
    }
}
