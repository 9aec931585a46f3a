//! The rivals of elasticity: Capacity, with streams that scale themselves by one of Spark's two rules, under
//! their default settings. Each pool of workers is scaled as an application of its own would be.

use std::collections::BTreeMap;

use yarnwise_domain::{AppId, Config, Decision, Event, Load, Policy, PolicyError, Timestamp};
use yarnwise_simulator::BaselineScheduler;

/// The scenario's streams get a batch this often. It is also Spark's idle time-out, and the interval at which
/// Spark Streaming scales.
const BATCH_SECONDS: f64 = 60.0;
const MOST_WORKERS: f64 = 48.0;
const BUSY_TO_GROW: f64 = 0.9;
const BUSY_TO_SHRINK: f64 = 0.3;

#[derive(Clone, Copy)]
pub enum Rule {
    /// `spark.dynamicAllocation` wants a worker for each task of a batch, and gives back one that no batch uses.
    Backlog,
    /// `spark.streaming.dynamicAllocation` goes by the share of the interval that a batch takes.
    BatchTime,
}

pub struct DynamicAllocation {
    stock: BaselineScheduler,
    rule: Rule,
    scaled_at: BTreeMap<(AppId, u32), Timestamp>,
}

impl DynamicAllocation {
    pub fn new(stock: BaselineScheduler, rule: Rule) -> Self {
        Self { stock, rule, scaled_at: BTreeMap::new() }
    }

    fn workers_wanted(&self, load: &Load) -> Option<u32> {
        let workers = load.workers.len() as f64;
        let wanted = match self.rule {
            Rule::Backlog => load.arrivals_per_s? * BATCH_SECONDS + f64::from(load.backlog),
            Rule::BatchTime => match load.arrivals_per_s? * load.task_seconds? / workers.max(1.0) {
                busy if busy >= BUSY_TO_GROW => workers + busy.round().max(1.0),
                busy if busy <= BUSY_TO_SHRINK => workers - 1.0,
                _ => workers,
            },
        };
        Some(wanted.clamp(1.0, MOST_WORKERS) as u32)
    }
}

impl Policy for DynamicAllocation {
    fn decide(
        &mut self,
        now: Timestamp,
        events: &[Event],
        decisions: &mut Vec<Decision>,
    ) -> Result<(), PolicyError> {
        for event in events {
            let Event::Loaded(load) = event else { continue };
            let scaled_at = self.scaled_at.get(&(load.app, load.stage));
            let is_due = scaled_at.is_none_or(|&last| now.seconds_since(last) >= BATCH_SECONDS);
            let Some(containers) = self.workers_wanted(load).filter(|_| is_due) else { continue };
            self.scaled_at.insert((load.app, load.stage), now);
            let surplus = load.workers.iter().skip(containers as usize);
            decisions.extend(surplus.map(|worker| Decision::Release(worker.container)));
            decisions.push(Decision::Scale { app: load.app, stage: load.stage, containers });
        }
        self.stock.decide(now, events, decisions)
    }

    fn skip_heartbeats(&mut self, count: u64) {
        self.stock.skip_heartbeats(count);
    }

    fn counts_vcores(&self, config: &Config) -> bool {
        self.stock.counts_vcores(config)
    }
}
