//! One target's runs, and an ensemble that forecasts from them by exponential weights.
//!
//! Each estimator is scored by its pinball loss on every new run, and weighted by its decayed total loss.

use yarnwise_cache::vector_bytes;
use yarnwise_features::Target;

use crate::cautions::{extrapolate, raise_for_larger_request, tail_weight};
use crate::effects::{Circumstances, Effects};
use crate::estimators::{Covariates, Estimator, Neighbours, Observation};
use crate::online_stats::PredictionUse;
use crate::quantiles::{self, RISKS};
use crate::request_class::{is_far, like_runs};
use crate::streak::{Residual, Streak};
use crate::{Caution, Forecast, ForecastBasis};

/// Each run keeps this share of the earlier loss, so an estimator is judged on some fifty runs.
const LOSS_RETAINED: f32 = 0.98;
const SHORT_RECORD: usize = 20;
/// An estimator's weight falls exponentially with its loss, at this rate.
const SHARPNESS: f32 = 0.5;
/// An estimator with less than this share of the leader's weight is left out.
const LEAST_WEIGHT: f32 = 0.1;
/// A forecast's tail allows for an effect that is off by so many standard errors.
const STANDARD_ERRORS: f32 = 2.5;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Series {
    /// The oldest run comes first. The effects have been taken out of each.
    pub(crate) runs: Vec<Observation>,
    pub(crate) losses: [f32; Estimator::ALL.len()],
    pub(crate) streak: Streak,
    pub(crate) effects: Effects,
}

struct Hyperparameters {
    estimators: &'static [Estimator],
    kept_runs: usize,
    /// The blend is limited, because each estimator in it costs a sort.
    most_blended: usize,
    /// Estimators are judged on the quantile that decisions rest on.
    judged_risk: f32,
    /// The tails of the logarithm are assumed to have this scale before there is any evidence.
    prior_scale: f32,
}

fn hyperparameters(target: Target, source: ForecastBasis) -> Hyperparameters {
    use Estimator::*;
    // A job's own runs predict its memory and cores better than trees do, or than its request, which
    // may be our own advice. A curve through unrelated jobs predicts little.
    // Two hundred runs show a one-in-a-hundred peak twice.
    let (estimators, kept_runs): (&[Estimator], _) = match (source, target) {
        (ForecastBasis::Signature, Target::MemoryMb) => (&[Nearest, LocalCurve, Curve, Recent, All], 200),
        (ForecastBasis::Signature, Target::Cores) => (&[Nearest, Recent], 40),
        (ForecastBasis::Signature, Target::Seconds) => (&[Nearest, LocalCurve, Recent, Request, Trees], 60),
        (_, Target::Cores) => (&[Recent, Request, Trees], 100),
        _ => (&[Nearest, Recent, Request, Trees], 200),
    };
    let (most_blended, judged_risk, prior_scale) = match target {
        Target::MemoryMb => (4, 0.1, 0.01),
        Target::Cores => (1, 0.5, 0.03),
        Target::Seconds => (2, 0.5, 0.03),
    };
    Hyperparameters { estimators, kept_runs, most_blended, judged_risk, prior_scale }
}

impl Series {
    pub fn len(&self) -> usize {
        self.runs.len()
    }

    pub fn heap_bytes(&self) -> usize {
        vector_bytes(&self.runs) + self.effects.heap_bytes()
    }

    pub fn keep_latest(&mut self, count: usize) {
        let mut runs = self.runs.split_off(self.len().saturating_sub(count));
        let mut effects = std::mem::take(&mut self.effects);
        effects.start_anew(&mut runs);
        *self = Self { runs, effects, ..Self::default() };
    }

    /// Learns from all the runs of another series of the same job.
    pub fn absorb(&mut self, target: Target, other: &Self) {
        for (back, mut run) in other.runs.iter().copied().rev().enumerate().rev() {
            let (measured, then) =
                other.effects.recall(back).unwrap_or((run.value, Circumstances::default()));
            run.shift(measured - run.value);
            self.record_own(target, run, &then);
        }
    }

    /// Returns whether a job's own series would use the regressor's prediction.
    pub fn wants_trees(&self, target: Target, used_for: PredictionUse) -> bool {
        let parameters = hyperparameters(target, ForecastBasis::Signature);
        let is_settled = used_for == PredictionUse::Advice && self.len() >= SHORT_RECORD;
        let contenders = if is_settled { parameters.most_blended } else { usize::MAX };
        self.runs.is_empty()
            || ranking(&parameters, self.losses).take(contenders).any(|one| one == Estimator::Trees)
    }

    /// Returns the jump that the latest run made, and the length of its streak.
    pub fn jump(&self) -> Option<(Residual, usize)> {
        self.streak.jump()
    }

    /// Records a new job's first run among those of others. Unrelated jobs differ anyway, so neither streaks nor
    /// effects mean anything here.
    pub fn record_pooled(&mut self, target: Target, source: ForecastBasis, run: Observation) {
        let parameters = hyperparameters(target, source);
        if !follows_trees(target, run.situation, false) {
            update_losses(
                &mut self.losses,
                &parameters,
                &Neighbours::new(&self.runs, run.situation),
                run.value,
            );
        }
        let surplus = (self.runs.len() + 1).saturating_sub(parameters.kept_runs);
        self.runs.drain(..surplus);
        self.runs.push(run);
    }

    pub fn record_own(&mut self, target: Target, mut run: Observation, now: &Circumstances) {
        let parameters = hyperparameters(target, ForecastBasis::Signature);
        let (measured, requested) = (run.value, run.situation.requested);
        run.shift(-self.effects.shift(now));
        let like = like_runs(&self.runs, requested);
        let earlier = like.as_deref().unwrap_or(&self.runs);
        let neighbours = Neighbours::new(earlier, run.situation);
        // The first run at a very different request may be another job's, so it starts no streak.
        let is_stranger = earlier.iter().all(|other| is_far(other, requested));
        if !is_stranger {
            self.streak.observe(earlier, &neighbours, ranking(&parameters, self.losses), run);
        }
        update_losses(&mut self.losses, &parameters, &neighbours, run.value);
        while self.runs.len() >= parameters.kept_runs {
            self.effects.retire_oldest(&self.runs);
            self.runs.remove(0);
        }
        self.runs.push(run);
        if target != Target::Cores {
            self.effects.record(measured, now);
            // Only a surprise in memory can kill the next such run.
            let is_urgent = target == Target::MemoryMb && self.jump().is_some();
            if (is_urgent || self.effects.is_refit_due()) && self.effects.refit(&mut self.runs) {
                self.streak = Streak::default();
            }
        }
        self.streak.follow_level(&mut self.runs, |other| like.is_none() || !is_far(other, requested));
    }

    pub fn forecast(
        &self,
        target: Target,
        source: ForecastBasis,
        mut situation: Covariates,
        now: &Circumstances,
    ) -> Option<Forecast> {
        if source != ForecastBasis::Signature {
            let neighbours = Neighbours::new(&self.runs, situation);
            let by_trees = follows_trees(target, situation, now.is_in_burst)
                .then(|| self.by_trees(source, &neighbours, situation));
            return by_trees.flatten().or_else(|| self.blend(target, source, &self.runs, &neighbours));
        }
        let nearest = self.effects.nearest_seen(now);
        let effects = self.effects.of(&nearest);
        let shift: f32 = effects.iter().map(|effect| effect.shift).sum();
        situation.trees = situation.trees.map(|trees| trees - shift);
        let mixed = self.effects.with_unknown_effects(&self.runs, &nearest);
        let runs = mixed.as_deref().unwrap_or(&self.runs);
        let like = like_runs(runs, situation.requested);
        let runs = like.as_deref().unwrap_or(runs);
        let neighbours = Neighbours::new(runs, situation);
        let mut forecast = self.blend(target, source, runs, &neighbours)?;
        if target != Target::Cores {
            extrapolate(&mut forecast, &neighbours);
        }
        if target == Target::MemoryMb {
            raise_for_larger_request(&mut forecast, runs, situation);
            if let Some((jump, _)) = self.jump() {
                let rise = jump.over_median.min((forecast.highest / forecast.median()).ln() as f32).max(0.0);
                forecast.raise(Caution::LatestRunJumped(jump.over_median.exp()), |_| rise);
            }
        }
        for effect in effects {
            let margin = STANDARD_ERRORS * effect.standard_error;
            let caution = Caution::Effect(effect.cause, effect.shift.exp());
            forecast.raise(caution, |risk| effect.shift + margin * tail_weight(risk));
        }
        if let Some(unseen) = self.effects.unseen_number(now) {
            let caution = Caution::UnseenNumber(unseen.feature);
            forecast.raise(caution, |risk| unseen.shift + unseen.margin * tail_weight(risk));
        }
        forecast.highest *= f64::from(shift).exp();
        Some(forecast)
    }

    /// Takes the regressor's prediction as the median, and its errors on other jobs as the spread around that.
    fn by_trees(&self, source: ForecastBasis, neighbours: &Neighbours, now: Covariates) -> Option<Forecast> {
        let mut sample = Vec::with_capacity(self.runs.len());
        neighbours.sample(Estimator::Trees, &mut sample);
        let median = now.trees.filter(|_| !sample.is_empty())?;
        let spread = quantiles::of_sample(&mut sample, hyperparameters(Target::Seconds, source).prior_scale);
        let bias = spread[RISKS.partition_point(|&risk| risk > 0.5)] - median;
        let highest = self.runs.iter().map(|run| run.value).reduce(f32::max)?;
        Some(Forecast::new(source, Estimator::Trees, self.len(), highest, spread.map(|value| value - bias)))
    }

    /// Averages the estimators' quantiles, with weights from their losses.
    fn blend(
        &self,
        target: Target,
        source: ForecastBasis,
        runs: &[Observation],
        neighbours: &Neighbours,
    ) -> Option<Forecast> {
        let mut sample = Vec::with_capacity(self.runs.len());
        let parameters = hyperparameters(target, source);
        let mut weighted_sums = [0.0; RISKS.len()];
        let mut total_weight = 0.0;
        let mut leader = None;
        let mut blended = 0;
        let mut losses = self.losses;
        if runs.len() < SHORT_RECORD {
            // A few runs tell estimators apart poorly, so the spread of each one's sample counts too.
            for &estimator in parameters.estimators {
                neighbours.sample(estimator, &mut sample);
                losses[estimator as usize] += (scatter(&sample) / parameters.prior_scale).ln_1p();
            }
        }
        for estimator in ranking(&parameters, losses) {
            let loss = losses[estimator as usize];
            let weight = leader.map_or(1.0, |(_, best): (_, f32)| (SHARPNESS * (best - loss)).exp());
            if weight < LEAST_WEIGHT || blended == parameters.most_blended {
                break;
            }
            neighbours.sample(estimator, &mut sample);
            if !sample.is_empty() {
                leader.get_or_insert((estimator, loss));
                let quantiles = quantiles::of_sample(&mut sample, parameters.prior_scale);
                for (sum, quantile) in weighted_sums.iter_mut().zip(quantiles) {
                    *sum += weight * quantile;
                }
                total_weight += weight;
                blended += 1;
            }
        }
        let highest = runs.iter().map(|run| run.value).reduce(f32::max)?;
        Some(Forecast::new(
            source,
            leader?.0,
            runs.len(),
            highest,
            weighted_sums.map(|sum| sum / total_weight),
        ))
    }
}

/// Says whether a new job's length is the regressor's alone to predict. Other jobs' latest runs add nothing unless
/// inputs tell them apart, and in a burst they mislead, since only its short jobs have ended.
fn follows_trees(target: Target, situation: Covariates, is_in_burst: bool) -> bool {
    target == Target::Seconds && situation.trees.is_some() && (is_in_burst || !situation.load.has_input())
}

/// Scores each estimator on a run that it has not seen. One without a sample scores as the worst.
fn update_losses(
    totals: &mut [f32; Estimator::ALL.len()],
    parameters: &Hyperparameters,
    neighbours: &Neighbours,
    value: f32,
) {
    let mut losses = [None; Estimator::ALL.len()];
    let mut sample = Vec::with_capacity(parameters.kept_runs);
    for &estimator in parameters.estimators {
        neighbours.sample(estimator, &mut sample);
        if !sample.is_empty() {
            let error =
                value - quantiles::one_of_sample(&mut sample, parameters.prior_scale, parameters.judged_risk);
            let pinball = (error * (1.0 - parameters.judged_risk)).max(-error * parameters.judged_risk);
            // The logarithm keeps one outlier from settling the choice for the next fifty runs.
            losses[estimator as usize] = Some((pinball / parameters.prior_scale).ln_1p());
        }
    }
    let Some(worst) = losses.iter().flatten().copied().reduce(f32::max) else { return };
    for (total, loss) in totals.iter_mut().zip(losses) {
        *total = *total * LOSS_RETAINED + loss.unwrap_or(worst);
    }
}

fn ranking(
    parameters: &Hyperparameters,
    losses: [f32; Estimator::ALL.len()],
) -> impl Iterator<Item = Estimator> {
    let mut ranking = Estimator::ALL;
    ranking.sort_by(|&a, &b| losses[a as usize].total_cmp(&losses[b as usize]));
    ranking.into_iter().filter(|estimator| parameters.estimators.contains(estimator))
}

/// Returns the mean absolute deviation.
fn scatter(sample: &[f32]) -> f32 {
    let count = sample.len().max(1) as f32;
    let mean = sample.iter().sum::<f32>() / count;
    sample.iter().map(|value| (value - mean).abs()).sum::<f32>() / count
}
