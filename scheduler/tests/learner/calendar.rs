//! Jobs whose need follows the calendar. The kinds of pattern have tests beside the model.

use yarnwise_domain::{Framework, Timestamp};
use yarnwise_scheduler::Controls;

use crate::harness::{Harness, says, used};

/// This is 23:00 UTC on Sunday 31 December 2023, which is New Year's morning in Tokyo.
const START: Timestamp = Timestamp(1_704_063_600_000);
const MONTH_ENDS: [u32; 7] = [30, 59, 90, 120, 151, 181, 212];

/// Runs a daily job in Tokyo that needs four times as much on the month's last day, and returns its kills.
fn run_days(harness: &mut Harness, days: std::ops::Range<u32>) -> usize {
    let killed = |day: &u32| {
        harness.job.submit_time = START.plus_seconds(86_400.0 * f64::from(*day));
        let peak_mb = if MONTH_ENDS.contains(day) { 6000.0 } else { 1500.0 } * harness.noise(0.005);
        harness.run(used(peak_mb))
    };
    days.filter(killed).count()
}

#[test]
fn a_months_end_gets_more_than_other_days_by_the_sites_own_clock() {
    for framework in [Framework::Other, Framework::MapReduce] {
        let mut harness = Harness::new();
        harness.learner = harness.learner.in_zone(Some(&"+09:00".parse().unwrap()));
        harness.job.framework = framework;
        run_days(&mut harness, 0..100);

        assert_eq!(run_days(&mut harness, 100..214), 0, "{framework:?}");

        let advice = harness.advice();
        assert!(advice.memory_mb <= 2048 && says(&advice, "calendar"), "{advice:?}");
    }
}

#[test]
fn a_jvms_size_for_no_particular_day_covers_the_months_end() {
    let mut harness = Harness::new();
    harness.job.framework = Framework::MapReduce;
    run_days(&mut harness, 0..200);
    let signature = harness.learner.signatures()[0];
    assert!(harness.learner.quotas_of(signature, &Controls::default())[0].memory_mb > Some(6000));
    harness.job.submit_time = Timestamp::default();
    assert!(harness.advice().memory_mb > 6000);
}
