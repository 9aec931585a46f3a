use yarnwise_domain::StageRequest;
use yarnwise_scheduler::{Advice, Controls, OptIn, Pin, Reason};

use crate::harness::{Harness, says};

fn controlled(harness: &Harness, controls: &Controls) -> Advice {
    let mut advice = harness.learner.advise(&harness.job);
    controls.apply(&harness.job, &mut advice);
    advice
}

#[test]
fn a_queue_opts_in_with_those_under_it_and_not_those_that_share_its_letters() {
    let mut harness = Harness::new();
    for (opted_in, queue, is_live) in [
        ("etl", "root.etl", true),
        ("root.etl", "etl.daily", true),
        ("root", "anything", true),
        ("default", "", true),
        ("etl", "etl2", false),
        ("etl.daily", "etl", false),
    ] {
        harness.job.queue = queue.into();
        let opt_in = Some(OptIn { queues: vec![opted_in.into()], ..OptIn::default() });
        let advice = controlled(&harness, &Controls { opt_in, ..Controls::default() });
        assert_eq!(advice.withheld.is_none(), is_live, "{opted_in} and {queue}");
    }
}

#[test]
fn a_pin_sizes_its_own_stage_alone_and_yields_to_the_off_switch() {
    let mut harness = Harness::new();
    harness.run_many(30, 500.0, 0.01);
    harness.job.stages.push(StageRequest::named("reduce", 1));
    let pin = Pin { stage: Some("reduce".into()), memory_mb: 3000, vcores: Some(2) };
    let pins = [(harness.learner.advise(&harness.job).signature.unwrap(), vec![pin])].into_iter().collect();
    let controls = Controls { veto: None, opt_in: Some(OptIn::default()), pins };

    let advice = controlled(&harness, &controls);

    let sizes: Vec<_> = advice.stages.iter().map(|stage| (stage.memory_mb, stage.vcores)).collect();
    assert_eq!(sizes, [(8192, 4), (3000, 2)], "the map stage has not opted in");
    assert!(advice.withheld.is_none() && says(&advice.stages[1], "pinned"));
    let off = Controls { veto: Some(Reason::SizingOff), ..controls };
    assert_eq!(controlled(&harness, &off).withheld, off.veto);
}
