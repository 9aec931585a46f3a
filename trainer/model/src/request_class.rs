//! Tells apart jobs that share a launcher's name, by the size of their requests.

use crate::estimators::Observation;
use crate::quantiles::within_sample;

/// The logarithms of the ratios by which both the requests and the use must differ: nearly 2, and 1.5.
const FAR_REQUEST: f32 = 0.69;
const FAR_USE: f32 = 0.4;

pub(crate) fn is_far(run: &Observation, requested: Option<f32>) -> bool {
    run.situation.requested.zip(requested).is_some_and(|(then, now)| (then - now).abs() >= FAR_REQUEST)
}

/// Returns the runs of a like request, if there are any and the others look like another job's. Runs that asked
/// for far more or less but used the same are this job's own.
pub(crate) fn like_runs(runs: &[Observation], requested: Option<f32>) -> Option<Vec<Observation>> {
    let is_far = |run: &&Observation| is_far(run, requested);
    if runs.iter().all(|run| is_far(&run)) || !runs.iter().any(|run| is_far(&run)) {
        return None;
    }
    let mut values = Vec::with_capacity(runs.len());
    let mut median = |is_counted: &dyn Fn(&&Observation) -> bool| {
        values.clear();
        values.extend(runs.iter().filter(is_counted).map(|run| run.value));
        (!values.is_empty()).then(|| within_sample(&mut values, 0.5))
    };
    let usual = median(&|run| !is_far(run))?;
    let above = median(&|run| is_far(run) && run.situation.requested > requested);
    let below = median(&|run| is_far(run) && run.situation.requested < requested);
    let is_another_job =
        above > Some(usual + FAR_USE) || below.is_some_and(|theirs| theirs < usual - FAR_USE);
    is_another_job.then(|| runs.iter().filter(|run| !is_far(run)).copied().collect())
}
