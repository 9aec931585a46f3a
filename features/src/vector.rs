//! The feature vectors. A model file names the features that its trees split on, so a name must
//! keep its meaning, while the order may change.

use std::ops::Range;

use yarnwise_domain::{MAX_OWN_FEATURES, Unfinished, digest};

use crate::recent::{LAG_FEATURES, LagFeatures};
use crate::{CalendarField, NormalisedJob, OwnColumns, Recent, Target};

const WORD_BUCKETS: usize = 32;
const CALENDAR_FEATURES: Range<usize> = 17..22;
const JOB_SCALARS: usize = 13 + MAX_OWN_FEATURES;
const STAGE_SCALARS: usize = 28 + MAX_OWN_FEATURES;
/// The place of the recent median among a window's lag features.
const MEDIAN: usize = 2;
/// The place of the value that a relative regressor starts from.
pub const FIRST_GUESS: usize = STAGE_FEATURES.len() - 1;

/// A model says which of the user's features each of these stands for.
pub const OWN_FEATURES: [&str; MAX_OWN_FEATURES] =
    ["own 1", "own 2", "own 3", "own 4", "own 5", "own 6", "own 7", "own 8"];

/// The last name stands for all the buckets that the words of the job's name fall into.
pub const JOB_FEATURES: [&str; JOB_SCALARS + 1] = [
    "input size",
    "input per task",
    "first stage's tasks",
    "last stage's share of tasks",
    "stages",
    "requested memory",
    "last stage's requested memory",
    "requested vcores",
    "requested time",
    "user",
    "queue",
    "name",
    "name's first word",
    OWN_FEATURES[0],
    OWN_FEATURES[1],
    OWN_FEATURES[2],
    OWN_FEATURES[3],
    OWN_FEATURES[4],
    OWN_FEATURES[5],
    OWN_FEATURES[6],
    OWN_FEATURES[7],
    "words of the name",
];

pub const STAGE_FEATURES: [&str; STAGE_SCALARS + 3 * LAG_FEATURES + 1] = [
    "input size",
    "input per task",
    "tasks",
    "first stage's tasks",
    "stage's position",
    "stages",
    "requested memory",
    "requested vcores",
    "requested time",
    "user",
    "queue",
    "name",
    "name's first word",
    "stages before it",
    "stages after it",
    "parents",
    "parents' tasks",
    "hour",
    "weekday",
    "day of the month",
    "days to the month's end",
    "days to the quarter's end",
    "unfinished jobs of a like request",
    "age of the oldest of a like request",
    "age of the newest of a like request",
    "user's unfinished jobs",
    "age of the user's oldest",
    "age of the user's newest",
    OWN_FEATURES[0],
    OWN_FEATURES[1],
    OWN_FEATURES[2],
    OWN_FEATURES[3],
    OWN_FEATURES[4],
    OWN_FEATURES[5],
    OWN_FEATURES[6],
    OWN_FEATURES[7],
    "job's last run",
    "job's last run but one",
    "job's recent median",
    "job's recent maximum",
    "job's recent minimum",
    "job's recent use of its request",
    "time since job's last run",
    "age of job's newest finished run",
    "job's newest finished run's use of its request",
    "like request's last run",
    "like request's last run but one",
    "like request's recent median",
    "like request's recent maximum",
    "like request's recent minimum",
    "like request's recent use of its request",
    "time since like request's last run",
    "age of like request's newest finished run",
    "like request's newest finished run's use of its request",
    "user's last run",
    "user's last run but one",
    "user's recent median",
    "user's recent maximum",
    "user's recent minimum",
    "user's recent use of requests",
    "time since user's last run",
    "age of user's newest finished run",
    "user's newest finished run's use of its request",
    "first guess",
];

/// Returns the name of each column of a [`JobVector`].
pub fn job_columns() -> Vec<String> {
    let buckets =
        (0..WORD_BUCKETS).map(|bucket| format!("{} {bucket}/{WORD_BUCKETS}", JOB_FEATURES[JOB_SCALARS]));
    JOB_FEATURES[..JOB_SCALARS].iter().map(|name| name.to_string()).chain(buckets).collect()
}

pub type JobVector = [f32; JOB_SCALARS + WORD_BUCKETS];
pub type StageVector = [f32; STAGE_FEATURES.len()];

/// The parts from which a stage's vector for each target is made.
pub struct StageFeatures<'a> {
    own: [f32; STAGE_SCALARS],
    requested_seconds: Option<f32>,
    lags: LagFeatures<'a>,
}

impl StageFeatures<'_> {
    pub fn vector(&self, target: Target) -> StageVector {
        let mut vector = [0.0; _];
        vector[..STAGE_SCALARS].copy_from_slice(&self.own);
        let lags = self.lags.features(target);
        vector[STAGE_SCALARS..FIRST_GUESS].copy_from_slice(lags.as_flattened());
        // The hour and the day single out one burst of jobs, whose lengths the trees would learn by heart.
        if target == Target::Seconds {
            vector[CALENDAR_FEATURES].fill(f32::NAN);
        }
        // Trees cannot follow a level that they have not seen, so they start from halfway between the time
        // limit and the nearest runs.
        if let Some(limit) = self.requested_seconds.filter(|_| target == Target::Seconds).map(f32::ln) {
            let usual = lags.iter().map(|window| window[MEDIAN]).find(|median| !median.is_nan());
            vector[FIRST_GUESS] = usual.unwrap_or(limit).midpoint(limit);
        }
        vector
    }
}

impl NormalisedJob<'_> {
    /// Returns the features for the job-type classifier.
    pub fn job_vector(&self, own: &OwnColumns) -> JobVector {
        let stages = &self.submission.stages;
        let (first, last) = (&stages[0], &stages[stages.len() - 1]);
        let all_tasks: f32 = stages.iter().map(|stage| stage.tasks as f32).sum();
        let [input, input_per_task] = self.input(0);
        let [user, queue, name, first_word] = self.names();
        let mut vector = [0.0; _];
        let (given, own_values) = vector[..JOB_SCALARS].split_at_mut(JOB_SCALARS - MAX_OWN_FEATURES);
        own_values.copy_from_slice(&own.encode(&self.submission.own_features));
        given.copy_from_slice(&[
            input,
            input_per_task,
            first.tasks as f32,
            last.tasks as f32 / all_tasks.max(1.0),
            stages.len() as f32,
            or_nan(Target::MemoryMb.requested(first)),
            or_nan(Target::MemoryMb.requested(last)),
            or_nan(Target::Cores.requested(first)),
            or_nan(Target::Seconds.requested(first)),
            user,
            queue,
            name,
            first_word,
        ]);
        for word in self.words() {
            let bucket = digest([word.to_lowercase()]) as usize % WORD_BUCKETS;
            vector[JOB_SCALARS + bucket] = 1.0;
        }
        vector
    }

    /// Returns the features for the regressors.
    pub fn stage_features<'a>(
        &self,
        stage: usize,
        recent: &'a Recent,
        own_columns: &OwnColumns,
    ) -> StageFeatures<'a> {
        let stages = &self.submission.stages;
        let [input, input_per_task] = self.input(stage);
        let [memory, cores, seconds] = Target::ALL.map(|target| or_nan(target.requested(&stages[stage])));
        let [user, queue, name, first_word] = self.names();
        let [before, after, parents, parents_tasks] = self.graph_place(stage);
        let given = [
            input,
            input_per_task,
            stages[stage].tasks as f32,
            stages[0].tasks as f32,
            stage as f32,
            stages.len() as f32,
            memory,
            cores,
            seconds,
            user,
            queue,
            name,
            first_word,
            before,
            after,
            parents,
            parents_tasks,
        ];
        let values = given.into_iter().chain(self.calendar_features()).chain(self.unfinished_features());
        let mut own = [0.0; _];
        for (slot, value) in
            own.iter_mut().zip(values.chain(own_columns.encode(&self.submission.own_features)))
        {
            *slot = value;
        }
        StageFeatures {
            own,
            requested_seconds: Target::Seconds.requested(&stages[stage]),
            lags: recent.lags(self, stage),
        }
    }

    fn calendar_features(&self) -> [f32; 5] {
        use CalendarField::*;
        let calendar = self.local_hour.map(|hour| hour.calendar());
        [Hour, Weekday, DayOfMonth, DaysToMonthEnd, DaysToQuarterEnd]
            .map(|field| or_nan(calendar.map(|calendar| calendar.level(field).into())))
    }

    fn unfinished_features(&self) -> impl Iterator<Item = f32> {
        let of_group = |Unfinished { jobs, oldest_seconds, newest_seconds }| match jobs {
            0 => [0.0, f32::NAN, f32::NAN],
            _ => [jobs as f32, oldest_seconds, newest_seconds],
        };
        self.submission
            .unfinished
            .map_or([[f32::NAN; 3]; 2], |groups| groups.map(of_group))
            .into_iter()
            .flatten()
    }

    /// Returns digests of what could make this job resemble another: its user, each word of its name,
    /// and the orders of magnitude of its input and its requests.
    pub fn clues(&self) -> impl Iterator<Item = u32> {
        let first = &self.submission.stages[0];
        let amounts = [
            first.input_bytes.map(|bytes| bytes as f32),
            Target::MemoryMb.requested(first),
            Target::Seconds.requested(first),
        ];
        let magnitudes = (0..)
            .zip(amounts)
            .filter_map(|(kind, amount)| Some(digest([[kind, amount?.max(1.0).log10() as u8]])));
        let user =
            Some(&self.submission.user).filter(|user| !user.is_empty()).map(|user| digest(["user", user]));
        magnitudes
            .chain(user)
            .chain(self.words().map(|word| digest([word.to_lowercase()])))
            .map(|clue| clue as u32)
    }

    fn input(&self, stage: usize) -> [f32; 2] {
        let bytes = or_nan(self.input_bytes(stage).map(|bytes| bytes as f32));
        [bytes, bytes / self.submission.stages[stage].tasks.max(1) as f32]
    }

    /// Hashes the user, the queue, the name and its first word to numbers, which two splits of a tree
    /// can single out.
    fn names(&self) -> [f32; 4] {
        let texts = [&self.submission.user, &self.submission.queue, &self.template].map(String::as_str);
        [texts[0], texts[1], texts[2], self.words().next().unwrap_or_default()]
            .map(|text| or_nan((!text.is_empty()).then(|| (digest([text]) >> 44) as f32)))
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.template.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
    }
}

fn or_nan(value: Option<f32>) -> f32 {
    value.unwrap_or(f32::NAN)
}

#[cfg(test)]
mod tests {
    use yarnwise_domain::ContainerGroup;
    use yarnwise_domain::{Outcome, StageOutcome, StageRequest, Submission};

    use super::*;

    #[test]
    fn each_feature_is_where_its_name_says() {
        let request = StageRequest {
            input_bytes: Some(600),
            containers: ContainerGroup { memory_mb: Some(4000), ..ContainerGroup::default() },
            ..StageRequest::named("map", 3)
        };
        let submission = Submission { name: "load".into(), stages: vec![request], ..Submission::default() };
        let job = NormalisedJob::new(&submission);
        let mut recent = Recent::default();
        for peak in [500.0, 2000.0, 1000.0] {
            let stages = vec![StageOutcome { peak_memory_mb: Some(peak), ..StageOutcome::default() }];
            recent.record(&job, &Outcome { stages, ..Outcome::default() });
        }

        let [memory, _, seconds] =
            Target::ALL.map(|target| job.stage_features(0, &recent, &OwnColumns::default()).vector(target));

        let at = |name| STAGE_FEATURES.iter().position(|known| *known == name).unwrap();
        assert_eq!(memory[at("input per task")], 200.0);
        assert_eq!(memory[at("requested memory")], 4000.0);
        assert_eq!(memory[at("job's last run")], 1000_f32.ln());
        assert_eq!(memory[at("like request's recent maximum")], 2000_f32.ln());
        assert_eq!(memory[at("user's recent use of requests")], 0.25_f32.ln());
        assert!(seconds[at("job's last run")].is_nan());
        assert_eq!(CALENDAR_FEATURES, at("hour")..at("days to the quarter's end") + 1);
    }
}
