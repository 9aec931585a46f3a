//! What outcomes have taught, for each recurring job, each job type and the cluster.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use yarnwise_domain::{Outcome, StageOutcome, Status, Submission, Timestamp, digest};
use yarnwise_features::{Bounded, Described, Recent, Target};

use crate::estimators::Load;
use crate::job_types::Evidence;
use crate::series::{Series, Situation};
use crate::{Forecast, Model, Source, TypeBasis, TypeGuess, UNKNOWN_TYPE};

const MAX_SIGNATURES: usize = 50_000;
const MAX_POOLS: usize = 2_000;
const MAX_STAGES_OF_A_SIGNATURE: usize = 256;
const RUNS_THAT_VOTE_ON_TYPE: usize = 5;
/// Other jobs' runs must be this many before they may overrule a new job's memory request.
const POOLED_RUNS_FOR_SIZING: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Experience {
    recent: Recent,
    recurring: Bounded<Recurring, MAX_SIGNATURES>,
    /// Only first runs go here, so that the errors are those of predicting a stranger.
    pools: Bounded<Pool, MAX_POOLS>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Recurring {
    /// The latest submission, with its name masked.
    pub latest: Submission,
    pub runs: u64,
    last_job: u64,
    last_finish: Timestamp,
    evidence: VecDeque<Evidence>,
    stages: Vec<RecurringStage>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct RecurringStage {
    name: String,
    series: [Series; 3],
    kill: Option<Kill>,
}

/// The largest size at which a stage has lately been killed for memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kill {
    pub memory_mb: u32,
    pub healthy_runs_since: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Pool {
    last_finish: Timestamp,
    series: [Series; 3],
}

impl Experience {
    pub fn recurring(&self, job: &Described) -> Option<&Recurring> {
        self.recurring.get(job.signature?.0)
    }

    pub fn all_recurring(&self) -> impl Iterator<Item = &Recurring> {
        self.recurring.by_age().map(|(_, recurring)| recurring)
    }

    pub fn kill(&self, job: &Described, stage: usize) -> Option<Kill> {
        self.stage(job, stage)?.kill
    }

    /// A recurring job is what it has lately been, and a new one what the classifier says.
    pub fn job_type(&self, model: &Model, job: &Described) -> TypeGuess {
        let evidence = self.recurring(job).into_iter().flat_map(|recurring| &recurring.evidence);
        let votes: Vec<String> = evidence.filter_map(|evidence| model.types.of_evidence(evidence)).collect();
        let count = |name: &&String| votes.iter().filter(|vote| vote == name).count();
        match votes.iter().rev().max_by_key(count) {
            Some(name) => TypeGuess {
                name: name.clone(),
                confidence: count(&name) as f32 / votes.len() as f32,
                basis: TypeBasis::EarlierRuns { runs: votes.len() },
            },
            None => model.classify(job).unwrap_or_else(TypeGuess::unknown),
        }
    }

    /// For each target, from the most specific source that knows enough.
    pub fn forecast(
        &self,
        model: &Model,
        job: &Described,
        job_type: &str,
        stage: usize,
    ) -> [Option<Forecast>; 3] {
        let situations = self.situations(model, job, stage);
        let own = self.stage(job, stage).map(|stage| (Source::Signature, &stage.series));
        let pooled = pool_keys(job, job_type, stage)
            .map(|(source, key)| Some((source, &self.pools.get(key?)?.series)));
        Target::ALL.map(|target| {
            [own, pooled[0], pooled[1]].into_iter().flatten().find_map(|(source, series)| {
                let series = &series[target as usize];
                let enough = match (source, target) {
                    (Source::Signature, _) | (Source::Cluster, Target::Seconds) => 1,
                    _ => POOLED_RUNS_FOR_SIZING,
                };
                if series.len() < enough {
                    return None;
                }
                let (estimator, predicted, errors) = series.best(situations[target as usize])?;
                Some(Forecast::new(
                    source,
                    estimator,
                    series.len(),
                    predicted,
                    errors.iter().copied().collect(),
                ))
            })
        })
    }

    /// `job_type` is the one that the job was given, so that its pool's errors include wrong guesses.
    pub fn record(&mut self, model: &Model, job: &Described, job_type: &str, outcome: &Outcome) {
        let finish = outcome.known_at(job.submission);
        for (stage, result) in outcome.stages.iter().enumerate() {
            if let Some(memory_mb) = outcome.killed_at_mb(job.submission, stage) {
                self.record_kill(job, stage, memory_mb);
            }
            // A job that stopped early shows neither its peak nor its length.
            if outcome.status == Status::Succeeded {
                self.record_stage(model, job, job_type, stage, result, finish);
            }
        }
        self.recent.record(job, outcome);
        if let Some(recurring) = self.recurring_mut(job) {
            // A job's stages may be reported one at a time.
            let is_new_run = recurring.last_job != job.submission.key().0;
            recurring.last_job = job.submission.key().0;
            recurring.runs += u64::from(is_new_run);
            recurring.last_finish = finish.max(recurring.last_finish);
            if !is_new_run {
                let stages = &mut recurring.latest.stages;
                let more =
                    job.submission.stages.iter().filter(|new| stages.iter().all(|old| old.name != new.name));
                stages.extend(more.cloned().collect::<Vec<_>>());
            } else if outcome.status == Status::Succeeded {
                recurring.latest = masked(job);
            }
            if let Some(evidence) = Evidence::of(job.submission, outcome) {
                recurring.evidence.truncate(RUNS_THAT_VOTE_ON_TYPE - 1);
                recurring.evidence.push_front(evidence);
            }
        }
    }

    /// Any number of kills at one size are one lesson.
    pub fn record_kill(&mut self, job: &Described, stage: usize, memory_mb: u32) {
        let Some(stage) = self.stage_mut(job, stage) else { return };
        let fresh = stage.kill.filter(|kill| kill.healthy_runs_since == 0);
        let memory_mb = fresh.map_or(memory_mb, |kill| kill.memory_mb.max(memory_mb));
        stage.kill = Some(Kill { memory_mb, healthy_runs_since: 0 });
    }

    /// Takes over whatever the other has seen more lately.
    pub fn absorb(&mut self, other: &Self) {
        self.recent.absorb(&other.recent);
        for (key, recurring) in other.recurring.by_age() {
            if self.recurring.get(key).is_none_or(|own| own.last_finish < recurring.last_finish) {
                self.recurring.change(key).clone_from(recurring);
            }
        }
        for (key, pool) in other.pools.by_age() {
            if self.pools.get(key).is_none_or(|own| own.last_finish < pool.last_finish) {
                self.pools.change(key).clone_from(pool);
            }
        }
    }

    fn record_stage(
        &mut self,
        model: &Model,
        job: &Described,
        job_type: &str,
        stage: usize,
        result: &StageOutcome,
        finish: Timestamp,
    ) {
        let situations = self.situations(model, job, stage);
        for target in Target::ALL {
            let Some(value) = target.observed(result) else { continue };
            let (slot, situation) = (target as usize, situations[target as usize]);
            let mut is_first_run = true;
            if let Some(own) = self.stage_mut(job, stage) {
                is_first_run = own.series[slot].len() == 0;
                own.series[slot].record(situation, value);
                if let (Some(kill), Target::MemoryMb, None) = (&mut own.kill, target, result.killed_at_mb) {
                    kill.healthy_runs_since = kill.healthy_runs_since.saturating_add(1);
                }
            }
            for key in pool_keys(job, job_type, stage)
                .into_iter()
                .filter_map(|(_, key)| key.filter(|_| is_first_run))
            {
                let pool = self.pools.change(key);
                pool.last_finish = finish.max(pool.last_finish);
                pool.series[slot].record(situation, value);
            }
        }
    }

    fn situations(&self, model: &Model, job: &Described, stage: usize) -> [Situation; 3] {
        let request = &job.submission.stages[stage];
        let load = Load::new(job.input_bytes(stage), request.tasks);
        let vectors = job.stage_vectors(stage, &self.recent);
        Target::ALL.map(|target| Situation {
            load,
            requested: target.requested(request),
            trees: model.regressors[target as usize]
                .as_ref()
                .map(|trees| trees.predict(&vectors[target as usize]).exp()),
        })
    }

    fn stage(&self, job: &Described, stage: usize) -> Option<&RecurringStage> {
        self.recurring(job)?.stages.iter().find(|known| known.name == job.submission.stages[stage].name)
    }

    fn recurring_mut(&mut self, job: &Described) -> Option<&mut Recurring> {
        let recurring = self.recurring.change(job.signature?.0);
        if recurring.latest.stages.is_empty() {
            recurring.latest = masked(job);
        }
        Some(recurring)
    }

    fn stage_mut(&mut self, job: &Described, stage: usize) -> Option<&mut RecurringStage> {
        let (stages, name) = (&mut self.recurring_mut(job)?.stages, &job.submission.stages[stage].name);
        let at = stages.iter().position(|known| known.name == *name).unwrap_or(stages.len());
        if at == stages.len() && at < MAX_STAGES_OF_A_SIGNATURE {
            stages.push(RecurringStage { name: name.clone(), ..RecurringStage::default() });
        }
        stages.get_mut(at)
    }
}

fn pool_keys(job: &Described, job_type: &str, stage: usize) -> [(Source, Option<u64>); 2] {
    let stage = job.submission.stages[stage].name.as_str();
    [
        (Source::JobType, (job_type != UNKNOWN_TYPE).then(|| digest([stage, job_type]))),
        (Source::Cluster, Some(digest([stage]))),
    ]
}

fn masked(job: &Described) -> Submission {
    Submission {
        job_id: String::new(),
        name: job.template.clone(),
        query: String::new(),
        ..job.submission.clone()
    }
}
