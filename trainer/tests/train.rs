use std::collections::BTreeSet;

use yarnwise_datasets::sample;
use yarnwise_domain::Status;
use yarnwise_trainer::{TrainError, train};

#[test]
fn each_program_becomes_a_type_that_is_recognised_without_its_name() {
    let mut jobs = sample::jobs(1, 300);
    let programs: Vec<char> =
        jobs.iter_mut().map(|job| std::mem::take(&mut job.submission.name).remove(0)).collect();

    let file = train(&jobs, 1).unwrap();

    let types = jobs.iter().map(|job| file.model.types.of_finished(&job.submission, &job.outcome).unwrap());
    let pairs: BTreeSet<_> = programs.into_iter().zip(types).collect();
    assert_eq!((pairs.len(), file.model.types.types.len()), (3, 3), "{pairs:?}");
    let accuracy = &file.summary.accuracy;
    assert!(accuracy.classifier > Some(0.95), "{accuracy:?}");
    assert!(accuracy.targets.iter().all(|target| target.error.unwrap() < 0.2), "{accuracy:?}");
}

#[test]
fn users_labels_replace_the_clusters() {
    let mut jobs = sample::jobs(1, 60);
    jobs.iter_mut().for_each(|job| job.outcome.label = job.submission.user.clone());
    let names: BTreeSet<String> =
        train(&jobs, 1).unwrap().model.types.types.into_iter().map(|kind| kind.name).collect();
    assert_eq!(names, jobs.into_iter().map(|job| job.submission.user).collect());
}

#[test]
fn the_model_is_the_same_on_any_number_of_threads() {
    let jobs = sample::jobs(1, 150);
    let on = |threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| train(&jobs, 1).unwrap())
    };
    assert_eq!(on(1), on(3));
}

#[test]
fn identical_jobs_train_and_unfinished_ones_do_not() {
    let mut jobs = vec![sample::jobs(1, 1).remove(0); 40];
    assert_eq!(train(&jobs, 1).unwrap().model.types.types.len(), 1);
    jobs.iter_mut().for_each(|job| job.outcome.status = Status::Incomplete);
    assert!(matches!(train(&jobs, 1), Err(TrainError::NoHistory)));
}
