//! Selects the earlier runs that are relevant to the next one, and derives lower bounds from their
//! kills, their unmeasured parts and their virtual memory.

use yarnwise_domain::Shortage;

use crate::growth::{AFTER_A_FAILURE, AFTER_A_SURVIVED_KILL, WITHOUT_ANY_SUCCESS, after_kill};
use crate::need::{Need, PEAK_MARGIN};
use crate::request::OTHER_JOBS_REQUEST;
use crate::run::{Ending, InputSize, Kill, Peaks, Run};
use crate::strain::{Fallback, takes_turns_with_a_larger_job};
use crate::{Jvm, JvmContainer, Question, SiteLimits, Unmeasured};

/// Runs with this many times the input per task are ignored, once `RUNS_OF_LIKE_INPUT` runs have
/// succeeded on an input like the present one.
const FAR_MORE_INPUT: f64 = 1.5;
const RUNS_OF_LIKE_INPUT: usize = 3;
/// Two inputs count as the same if one is less than this many times the other.
const SAME_INPUT: f64 = 1.05;
/// This many runs must measure a part before it may shrink, or before a run that did not is ignored.
const RUNS_THAT_MEASURE: usize = 3;

pub(crate) struct Evidence<'a> {
    jvm: &'a Jvm,
    /// The relevant runs, oldest first.
    pub runs: Vec<&'a Run>,
    /// The latest finished run at this request.
    pub latest: Option<&'a Run>,
    /// The latest successful run at this request.
    pub last_success: Option<&'a Run>,
    /// The input per task as a multiple of the largest that has succeeded, times the forecast's rise. It is at
    /// least 1.
    pub input_growth: f64,
    /// A job with a far larger request alternates with this one under the same name.
    takes_turns: bool,
}

impl<'a> Evidence<'a> {
    /// Takes every run of the history, except those of a far larger job of the same name or with far
    /// more input.
    pub fn gather(question: &'a Question, input: InputSize) -> Self {
        let jvm = &question.jvm;
        let all = &question.history.runs;
        let request_mb = jvm.request.memory_mb;
        let at_this_request = || all.iter().rev().filter(|run| run.request.is_like(&jvm.asked));
        let latest = at_this_request().find(|run| run.ending != Ending::Running);
        let last_success = at_this_request().find(|run| run.has_succeeded());

        let is_another_job = |run: &Run| {
            last_success.is_some() && run.request.is_far_above(&jvm.asked) && run.outgrew(request_mb)
        };
        let mut runs: Vec<&Run> = all.iter().filter(|run| !is_another_job(run)).collect();
        let has_far_more_input = |run: &Run| run.input.per_task_over(input) >= Some(FAR_MORE_INPUT);
        let has_like_input = |run: &&&Run| {
            run.has_succeeded()
                && !has_far_more_input(run)
                && run.input.per_task_over(input) >= Some(1.0 / SAME_INPUT)
        };
        if runs.iter().filter(has_like_input).count() >= RUNS_OF_LIKE_INPUT {
            runs.retain(|run| !has_far_more_input(run));
        }

        let growths =
            runs.iter().filter(|run| run.has_succeeded()).filter_map(|run| input.per_task_over(run.input));
        let rise = question.forecast.map_or(1.0, |forecast| forecast.rise.max(1.0));
        let input_growth = Some(growths.reduce(f64::min).unwrap_or(1.0).max(1.0) * rise)
            .filter(|&growth| growth > SAME_INPUT)
            .unwrap_or(1.0);
        let takes_turns = takes_turns_with_a_larger_job(all, &jvm.asked);
        Self { jvm, runs, latest, last_success, input_growth, takes_turns }
    }

    pub fn has_a_success(&self) -> bool {
        self.runs.iter().any(|run| run.has_succeeded())
    }

    /// Returns the container to keep on account of this run. That is the run's own, unless the owner
    /// has since changed the request, in which case it is the new request. A raised container is always
    /// kept.
    pub fn room_of(&self, run: &Run) -> JvmContainer {
        let is_changed = !run.request.is_like(&self.jvm.asked);
        let is_lowered =
            !run.was_raised() && (is_changed || run.container.memory_mb > self.jvm.request.memory_mb);
        if is_lowered { self.jvm.request } else { run.container }
    }

    /// Returns the most that may be given unless there is a kill, strain or more input. Returns `None`
    /// until a run has succeeded at this request.
    pub fn largest_that_worked(&self) -> Option<JvmContainer> {
        self.last_success?;
        let raised = self.runs.iter().filter(|run| run.has_succeeded() && run.was_raised());
        raised.map(|run| run.container).chain([self.jvm.request]).max_by_key(|container| container.memory_mb)
    }

    /// Returns the room that each unmeasured part had, and which measurement is missing.
    pub fn unknown_parts(&self) -> Vec<(Need, Unmeasured)> {
        let mut unknown = Vec::new();
        let mut measured_since = 0;
        for run in self.runs.iter().rev().filter(|run| run.ending != Ending::Running) {
            let lack = self.lack_of(run);
            // A far smaller job of the same name shows nothing of this one.
            if lack.is_none() && !self.jvm.asked.is_far_above(&run.request) {
                measured_since += 1;
            }
            // A run that failed at its start had no chance to show anything.
            let is_telling = run.has_succeeded() || run.peaks.container.is_some();
            if let Some(lack) = lack.filter(|_| is_telling && measured_since < RUNS_THAT_MEASURE) {
                let room = Need::from(self.room_of(run));
                let outside = Need { memory_mb: 0, heap_mb: 0, ..room };
                unknown.push((if lack.is_only_outside() { outside } else { room }, lack));
            }
        }
        if self.jvm.is_executor && measured_since < RUNS_THAT_MEASURE {
            let outside = Need { memory_mb: 0, heap_mb: 0, ..self.jvm.request.into() };
            unknown.push((outside, Unmeasured::Overhead));
        }
        unknown
    }

    fn lack_of(&self, run: &Run) -> Option<Unmeasured> {
        let peaks = run.peaks;
        match (peaks.container.or(peaks.heap), self.jvm.is_executor) {
            (None, true) if self.jvm.is_driver => Some(Unmeasured::Driver),
            (None, true) => Some(Unmeasured::Executor),
            (None, false) => Some(Unmeasured::Task),
            (Some(_), true) if peaks.outside.is_none() => Some(match (peaks.heap, self.jvm.runs_python) {
                // YARN limits only the whole, so Python may have lived in heap that the JVM never touched.
                (Some(_), Some(true)) => Unmeasured::Python,
                (Some(_), None) => Unmeasured::PerhapsPython,
                _ => Unmeasured::Overhead,
            }),
            (Some(_), false) if peaks.heap.is_some() && peaks.outside.is_none() => {
                Some(Unmeasured::OutsideHeap)
            }
            (Some(_), _) => None,
        }
    }

    /// Returns each kill, with the sizes that should prevent it from happening again.
    pub fn kills(&self, limits: &SiteLimits) -> Vec<(Need, Kill)> {
        let mut kills = Vec::new();
        for (at, run) in self.runs.iter().enumerate() {
            let Some(kill) = run.kill else { continue };
            let grown = match run.ending {
                Ending::Succeeded if self.is_signal_in_spite_of_a_raise(at, kill) => kill.container.into(),
                Ending::Succeeded => after_kill(kill, run.peaks, AFTER_A_SURVIVED_KILL, self.jvm, limits),
                Ending::Running => after_kill(kill, run.peaks, self.growth_factor(), self.jvm, limits),
                Ending::Failed => self.after_fatal_kill(kill, run.peaks, limits),
            };
            let shown = self.runs[at..].iter().find_map(|later| self.true_need(later, kill, limits));
            let need = shown.filter(|shown| shown.total_mb() < grown.total_mb()).unwrap_or(grown);
            kills.push((need, kill));
        }
        kills
    }

    fn growth_factor(&self) -> f64 {
        if self.has_a_success() { AFTER_A_FAILURE } else { WITHOUT_ANY_SUCCESS }
    }

    /// A job that has failed in less than its owner asked for gets all of that back.
    pub fn after_fatal_kill(&self, kill: Kill, peaks: Peaks, limits: &SiteLimits) -> Need {
        let grown = after_kill(kill, peaks, self.growth_factor(), self.jvm, limits);
        let request = self.jvm.request;
        if grown.total_mb() >= request.memory_mb {
            return grown;
        }
        let heap_mb = request.heap_mb.min(request.memory_mb.saturating_sub(grown.outside_mb));
        Need { memory_mb: request.memory_mb, heap_mb: heap_mb.max(grown.heap_mb), ..grown }
    }

    /// A signal only suggests a lack of memory. If more memory has not stopped it and the job still
    /// succeeds, it has another cause, and reacting to it would grow the job without end.
    fn is_signal_in_spite_of_a_raise(&self, at: usize, kill: Kill) -> bool {
        let is_signal = |kill: Kill| kill.shortage.is_some_and(Shortage::is_suspected);
        let mut earlier = self.runs[..at].iter().filter_map(|run| run.kill);
        let follows_a_raise = self.runs[at].was_raised()
            || earlier.any(|old| is_signal(old) && old.container.memory_mb < kill.container.memory_mb);
        is_signal(kill) && follows_a_raise
    }

    /// Growth after a kill is only a guess. Returns the true need if this run succeeded with a peak
    /// above the killed size.
    fn true_need(&self, run: &Run, kill: Kill, limits: &SiteLimits) -> Option<Need> {
        let granted_mb = limits.granted(kill.container.memory_mb.into()).max(kill.container.memory_mb);
        let had_room = run.kill.is_none_or(|own| own.container.memory_mb < run.container.memory_mb);
        let explains_it = run.has_succeeded() && had_room && run.peaks.container > Some(granted_mb as f32);
        let need = Need::for_peaks(run, self.jvm).filter(|_| explains_it && self.lack_of(run).is_none())?;
        // A peak says nothing of the limits within a container.
        let is_clear = match kill.shortage {
            None | Some(Shortage::Container | Shortage::Signal) => true,
            Some(Shortage::Heap | Shortage::Terminated) => need.heap_mb > kill.container.heap_mb,
            Some(_) => false,
        };
        (is_clear && need.total_mb() > granted_mb).then_some(need)
    }

    /// Returns the cuts to undo. It leaves out any that only seemed a cut because a larger job shares
    /// the name.
    pub fn fallbacks(&self) -> impl Iterator<Item = Fallback> {
        let far_more_mb = self.jvm.request.memory_mb.saturating_mul(OTHER_JOBS_REQUEST);
        let fallbacks = self.runs.iter().filter_map(|run| run.fallback);
        fallbacks.filter(move |back| !self.takes_turns || back.container.memory_mb < far_more_mb)
    }

    /// Returns the virtual memory that the JVM maps beside its heap, if the site kills for virtual
    /// memory. Without a measurement, the JVM is assumed to have used all the room that it had.
    pub fn mapped_beside_heap_mb(&self, limits: &SiteLimits) -> Option<f64> {
        let ratio = limits.virtual_ratio?;
        let allowed = |container: JvmContainer| ratio * f64::from(limits.rounded(container.memory_mb.into()));
        let room = |container: JvmContainer| allowed(container) - f64::from(container.heap_mb);
        let successes = || self.runs.iter().filter(|run| run.has_succeeded() && run.kill.is_none());
        if successes()
            .any(|run| run.peaks.mapped.is_some_and(|peak| f64::from(peak) > allowed(run.container)))
        {
            // The job has shown that nobody enforces the limit.
            return None;
        }
        let measured = successes().filter_map(|run| {
            let beside_heap = f64::from(run.peaks.mapped?) - f64::from(run.container.heap_mb);
            Some((beside_heap * PEAK_MARGIN).min(room(run.container)))
        });
        let least_room = successes().map(|run| room(run.container)).fold(room(self.jvm.request), f64::min);
        Some(measured.reduce(f64::max).unwrap_or(least_room).max(0.0))
    }
}
