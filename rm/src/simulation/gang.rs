//! A BSP job: its tasks all run at once, and wait for the slowest at the end of each superstep.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use yarnwise_domain::{AppId, ContainerId, Exit, Locality, Role, Timestamp};

use super::Simulation;
use crate::AttemptOutcome;

/// A member's time for a superstep varies by this much either way.
const JITTER: f64 = 0.15;
/// For exchanging messages: within one rack, and across several.
const BARRIER_SECONDS: [f64; 2] = [0.1, 0.4];

#[derive(Default)]
pub(super) struct Gang {
    asked_at: Timestamp,
    /// Supersteps finished in earlier runs, and when each of this run's ends.
    checkpoint: u32,
    barriers: Vec<Timestamp>,
    is_breaking: bool,
}

impl Gang {
    pub fn asking_since(now: Timestamp) -> Self {
        Self { asked_at: now, ..Self::default() }
    }
}

impl Simulation<'_> {
    pub(super) fn join_gang(&mut self, id: AppId, index: usize, container: ContainerId) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let stage = &mut app.stages[index];
        if stage.members.len() as u32 >= stage.backlog.len() {
            return drop(self.release(container, Exit::Released));
        }
        stage.members.push(container);
        if app.stages[app.phase.clone()].iter().all(|stage| stage.members.len() as u32 == stage.released) {
            self.run_gang(id);
        }
    }

    fn run_gang(&mut self, id: AppId) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let (mut members, mut racks, mut granted_at) = (Vec::new(), Vec::new(), Vec::new());
        for index in app.phase.clone() {
            let (stage, plan) = (&mut app.stages[index], &app.plan.stages[index]);
            for container in std::mem::take(&mut stage.members) {
                let Some(granted) = self.containers.get(container) else { continue };
                let node = granted.placement.node;
                members.extend(
                    stage
                        .backlog
                        .take(node, Locality::OffSwitch, plan, self.cluster)
                        .map(|task| (container, task)),
                );
                racks.push(self.cluster.rack(node));
                granted_at.push(granted.since);
            }
        }
        let whole_at = granted_at.iter().copied().max().unwrap_or(self.now);
        self.replay.usage.partial_gang_seconds +=
            granted_at.iter().map(|&at| whole_at.seconds_since(at)).sum::<f64>();
        self.replay.jobs[app.job as usize]
            .gang_wait_seconds
            .get_or_insert(self.now.seconds_since(app.gang.asked_at));

        let begin =
            |&(container, (task, locality))| Some((container, self.begin(container, task, locality)?));
        let runs: Vec<_> = members.iter().filter_map(begin).collect();
        let killed =
            runs.iter().filter(|(_, run)| run.is_killed).min_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds));
        if let Some(&(container, run)) = killed {
            return self.end_at(container, self.now.plus_seconds(run.seconds));
        }
        let seconds: Vec<f64> = runs.iter().map(|(_, run)| run.seconds).collect();
        let end = self.plan_supersteps(id, &seconds, racks.iter().any(|&rack| rack != racks[0]));
        runs.into_iter().for_each(|(container, _)| self.end_at(container, end));
    }

    /// `seconds` is what each member would take for the whole job on its own. Returns when they finish.
    fn plan_supersteps(&mut self, id: AppId, seconds: &[f64], spans_racks: bool) -> Timestamp {
        let Some(app) = self.apps.get_mut(&id) else { return self.now };
        let steps = app.plan.rhythm.supersteps;
        if steps == 0 {
            return self.now.plus_seconds(seconds.iter().copied().fold(0.0, f64::max));
        }
        let mut end = self.now;
        for step in app.gang.checkpoint..steps {
            // The same under every policy.
            let mut random = Xoshiro256PlusPlus::seed_from_u64(u64::from(app.job) << 32 | u64::from(step));
            let each = seconds.iter().map(|whole| whole * random.gen_range(1.0 - JITTER..1.0 + JITTER));
            end = end.plus_seconds(
                each.fold(0.0, f64::max) / f64::from(steps) + BARRIER_SECONDS[usize::from(spans_racks)],
            );
            app.gang.barriers.push(end);
        }
        end
    }

    /// It has lost a member, so the rest stop too.
    pub(super) fn break_gang(&mut self, id: AppId, cause: AttemptOutcome) {
        let Some(app) = self.apps.get_mut(&id).filter(|app| !app.gang.is_breaking) else { return };
        app.gang.checkpoint +=
            app.gang.barriers.drain(..).filter(|&barrier| barrier <= self.now).count() as u32;
        app.gang.is_breaking = true;
        let outcome = if cause == AttemptOutcome::Preempted { cause } else { AttemptOutcome::Lost };
        for member in self.containers_where(|placement| placement.app == id && placement.role != Role::Master)
        {
            self.take_away(member, outcome);
        }
        self.apps.entry(id).and_modify(|app| app.gang.is_breaking = false);
    }
}
