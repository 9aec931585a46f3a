use yarnwise_domain::StageOutcome;
use yarnwise_sizing::ExecutorCount;

use crate::harness::{Job, used};

#[test]
fn more_executors_than_the_owner_has_ever_asked_for_run_once_although_a_cut_is_in_use() {
    for is_dynamic in [false, true] {
        let mut job = Job::spark(4096, 512);
        let allow = |job: &mut Job, executors: u32| {
            let request = job.request();
            request.containers.is_dynamic = is_dynamic;
            request.containers.max_executors = is_dynamic.then_some(executors);
            request.tasks = if is_dynamic { 1 } else { executors };
            request.clone()
        };
        let result = StageOutcome { useful_executors: Some(5), ..used(1000.0, 200.0) };
        allow(&mut job, 50);
        job.run(3, &result);
        let latest = allow(&mut job, 5);
        job.run(3, &result);

        let cuts = [50, 200].map(|executors| {
            allow(&mut job, executors);
            ExecutorCount::advised(&job.submission, 0, &job.history, Some(&latest)).unwrap().next
        });
        assert_eq!(cuts, [Some(5), None], "dynamic: {is_dynamic}");
    }
}
