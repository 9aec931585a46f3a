//! Advises on a sketch: a partial submission from a person who may know little more than the job's
//! name. The gaps are filled from the job's latest run.

use std::collections::BTreeSet;

use yarnwise_domain::{ContainerGroup, Framework, Invalid, StageRequest, Submission, full_queue};
use yarnwise_text::likeness;

use super::question::AdviceContext;
use super::{AdviceOptions, Learner, SimilarJob};
use crate::{Advice, Controls};

const MOST_SUGGESTIONS: usize = 3;
/// Only the start of a name is compared, because a name may be a long SQL query and there may be many
/// jobs.
const COMPARED_BYTES: usize = 80;

impl Learner {
    /// Completes the submission from the job's latest run. A lone stage with no name describes the
    /// first of the usual stages, and 0 tasks means unknown.
    pub fn advise_sketch(
        &self,
        mut sketch: Submission,
        controls: &Controls,
        options: &AdviceOptions,
    ) -> Result<Advice, Invalid> {
        options.validate()?;
        let has_input = sketch.stages.iter().any(|stage| stage.input_bytes.is_some());
        let usual = self.latest_run(&sketch);
        let usual_stages = usual.map_or(&[][..], |usual| &usual.stages);
        if let Some(usual) = usual {
            sketch.user.clone_from(&usual.user);
            let queue =
                if sketch.queue.is_empty() { &usual.queue } else { full_queue(&sketch.queue, &usual.queue) };
            sketch.queue = queue.to_owned();
            sketch.site = sketch.site.or(usual.site);
            sketch.is_open_ended |= usual.is_open_ended;
            if sketch.framework == Framework::Other {
                sketch.framework = usual.framework;
            }
        }
        let asked: Vec<String> =
            sketch.stages.iter().map(|stage| stage.name.clone()).filter(|name| !name.is_empty()).collect();
        if asked.is_empty() && sketch.stages.len() <= 1 {
            sketch.driver = sketch.driver.or(usual.and_then(|usual| usual.driver.clone()));
            let name =
                usual_stages.first().map_or(StageRequest::DEFAULT_NAME, |stage| &stage.name).to_owned();
            sketch.stages = vec![StageRequest { name, ..sketch.stages.pop().unwrap_or_default() }];
        }
        // A stage's prediction depends on the other stages, so a partial list of them is completed.
        if sketch.stages.iter().all(|given| usual_stages.iter().any(|stage| stage.name == given.name)) {
            let merged = |usual: &StageRequest| {
                sketch.stages.iter().find(|given| given.name == usual.name).map_or(usual.clone(), |given| {
                    let parents = given.parents.clone().or_else(|| usual.parents.clone());
                    StageRequest { parents, ..merge(given, usual) }
                })
            };
            sketch.stages = usual_stages.iter().map(merged).collect();
        } else {
            for given in &mut sketch.stages {
                if let Some(usual) = usual_stages.iter().find(|usual| usual.name == given.name) {
                    *given = merge(given, usual);
                }
            }
        }
        for stage in &mut sketch.stages {
            stage.tasks = stage.tasks.max(1);
        }
        sketch.validate()?;
        let context = AdviceContext {
            max_cut: options.max_cut,
            reruns: &options.reruns,
            is_input_assumed: !has_input,
            ..AdviceContext::default()
        };
        let job = self.identify(&sketch);
        let mut advice = self.advise_with(&job, context);
        let unpinned = advice.stages.clone();
        controls.apply(&sketch, &mut advice);
        // A rerun after a kill ignores a pin that is smaller than the advice, or it would be killed
        // again.
        for (stage, unpinned) in advice.stages.iter_mut().zip(unpinned) {
            let is_rerun = options.reruns.iter().any(|(name, _)| *name == stage.request.name);
            if is_rerun && unpinned.memory_mb > stage.memory_mb {
                *stage = unpinned;
            }
        }
        if options.explains_trees {
            self.explain_trees(&job, &mut advice.stages);
        }
        advice.stages.retain(|stage| asked.is_empty() || asked.contains(&stage.request.name));
        if options.suggests_names && usual.is_none() {
            advice.similar_jobs = self.similar_jobs(&job.template);
        }
        Ok(advice)
    }

    /// Returns the known jobs with the most similar names, best first. They include other users' jobs
    /// of the same name.
    fn similar_jobs(&self, name: &str) -> Vec<SimilarJob> {
        let start = |name: &str| name[..name.floor_char_boundary(COMPARED_BYTES)].to_owned();
        let known = self.learned.online_stats.all_recurring().map(|(_, known)| &known.latest);
        let mut scored: Vec<(f64, &Submission)> =
            known.filter_map(|job| Some((likeness(&start(name), &start(&job.name))?, job))).collect();
        scored.sort_by(|a, b| {
            b.0.total_cmp(&a.0).then_with(|| (&a.1.name, &a.1.user).cmp(&(&b.1.name, &b.1.user)))
        });
        let nearest = scored.into_iter().take(MOST_SUGGESTIONS);
        nearest.map(|(_, job)| SimilarJob { user: job.user.clone(), name: job.name.clone() }).collect()
    }

    /// Returns the job's latest submission. If the sketch names no user, only one known job may have
    /// its name.
    fn latest_run(&self, sketch: &Submission) -> Option<&Submission> {
        let by_name = || {
            let all = self.learned.online_stats.all_recurring();
            let users: BTreeSet<&String> = all.map(|(_, known)| &known.latest.user).collect();
            let mut guess = sketch.clone();
            let mut namesakes = users.into_iter().filter_map(|user| {
                guess.user.clone_from(user);
                self.record_of(&guess)
            });
            let first = namesakes.next()?;
            namesakes.next().is_none().then_some(first)
        };
        self.record_of(sketch)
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
        seconds: given.seconds.or(usual.seconds),
        containers: merge_containers(&given.containers, &usual.containers),
        ..given.clone()
    }
}

fn merge_containers(given: &ContainerGroup, usual: &ContainerGroup) -> ContainerGroup {
    // The parts of a request belong together, so the last run's parts are used only with its container
    // size.
    let has_usual_size = given.memory_mb.is_none_or(|memory_mb| Some(memory_mb) == usual.memory_mb);
    let part = |given: Option<u32>, usual: Option<u32>| given.or(usual.filter(|_| has_usual_size));
    // A request that gives its own size describes its allocation too.
    let allocation = if given.memory_mb.is_some() && given.heap_mb.is_some() { given } else { usual };
    ContainerGroup {
        is_dynamic: allocation.is_dynamic,
        min_executors: allocation.min_executors,
        max_executors: allocation.max_executors,
        memory_mb: given.memory_mb.or(usual.memory_mb),
        vcores: given.vcores.or(usual.vcores),
        heap_mb: part(given.heap_mb, usual.heap_mb),
        overhead_mb: part(given.overhead_mb, usual.overhead_mb.filter(|_| given.heap_mb.is_none())),
        python_mb: part(given.python_mb, usual.python_mb),
        off_heap_mb: part(given.off_heap_mb, usual.off_heap_mb),
        runs_python: given.runs_python.max(usual.runs_python),
        sort_buffer_mb: given.sort_buffer_mb.or(usual.sort_buffer_mb),
        java_options: if given.java_options.is_empty() { usual } else { given }.java_options.clone(),
        uses_resource_keys: given.uses_resource_keys || usual.uses_resource_keys,
        ..given.clone()
    }
}
