//! Makes a list for each team: the flags that choose jobs by user and queue, rank them, and put them in groups.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Add;

use clap::{ArgGroup, Args, ValueEnum};
use yarnwise_analysis::{Diagnosis, JobSaving};
use yarnwise_domain::{Job, QueuePaths, Submission, queue_name};

const HEADING: &str = "A team's list";

#[derive(Args)]
#[command(group = ArgGroup::new("prices").args(["memory_price", "vcore_price"]).multiple(true))]
pub struct TeamFlags {
    /// Only this user's jobs. Repeat it for each
    #[arg(long, help_heading = HEADING)]
    pub user: Vec<String>,
    /// Only the jobs in this queue and those under it. Repeat it for each
    #[arg(long, help_heading = HEADING)]
    pub queue: Vec<String>,
    /// Give totals and a list for each user, or for each queue
    #[arg(long, value_enum, value_name = "WHAT", help_heading = HEADING)]
    pub by: Option<GroupBy>,
    /// Put first the jobs that have the most of this to gain, or that failed most
    #[arg(long, value_enum, value_name = "WHAT", default_value = "memory", requires_if("money", "prices"), help_heading = HEADING)]
    pub rank_by: RankBy,
    /// What a GiB of memory costs for an hour
    #[arg(long, value_name = "AMOUNT", value_parser = price, help_heading = HEADING)]
    memory_price: Option<f64>,
    /// What a vcore costs for an hour
    #[arg(long, value_name = "AMOUNT", value_parser = price, help_heading = HEADING)]
    vcore_price: Option<f64>,
    /// The currency of those prices
    #[arg(long, value_name = "NAME", default_value = "USD", requires = "prices", help_heading = HEADING)]
    pub currency: String,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum GroupBy {
    User,
    Queue,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum RankBy {
    Memory,
    Vcores,
    Failures,
    Money,
}

/// What there is to gain by mending one job, or all of a team's.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Gain {
    pub gb_hours: f64,
    pub vcore_hours: f64,
    /// The number of runs that failed.
    pub failures: usize,
    /// The number of runs in which something was killed for memory.
    pub kills: usize,
}

/// A job that can be put on a team's list.
pub trait Listed {
    fn user(&self) -> &str;
    fn queue(&self) -> &str;
    fn gain(&self) -> Gain;
}

pub struct Team<'a, T> {
    /// The name is empty where the jobs are not grouped, or where the logs name no user.
    pub name: String,
    /// Each job comes with its rank among all jobs, from 1.
    pub jobs: Vec<(usize, &'a T)>,
    pub gain: Gain,
}

impl<'a, T> Team<'a, T> {
    pub fn top(&self, most: usize) -> &[(usize, &'a T)] {
        &self.jobs[..most.min(self.jobs.len())]
    }
}

impl TeamFlags {
    /// Returns the test for whether a job is chosen. It refuses a choice that none of `jobs` meets, and names some
    /// users and queues that are there, since that is often a slip in spelling.
    pub fn chooser<'a>(
        &'a self,
        jobs: &'a [Job],
    ) -> anyhow::Result<impl Fn(&Submission) -> bool + Sync + 'a> {
        let jobs = jobs.iter().map(|job| &job.submission);
        let paths = QueuePaths::among(jobs.clone().map(|job| job.queue.as_str()));
        let is_chosen = move |job: &Submission| {
            let is_in = |wanted: &String| paths.matches(&job.queue, wanted);
            (self.user.is_empty() || self.user.contains(&job.user))
                && (self.queue.is_empty() || self.queue.iter().any(is_in))
        };
        let some = |part: fn(&Submission) -> &str| {
            let all: BTreeSet<&str> = jobs.clone().map(part).collect();
            let named: Vec<String> = all.iter().take(10).map(|name| format!("{name:?}")).collect();
            named.join(", ") + if all.len() > named.len() { " and more" } else { "" }
        };
        anyhow::ensure!(
            jobs.clone().any(&is_chosen),
            "no job has that user or queue. The logs have the users {}, and the queues {}",
            some(|job| &job.user),
            some(|job| queue_name(&job.queue))
        );
        Ok(is_chosen)
    }

    pub fn chooses_all(&self) -> bool {
        self.user.is_empty() && self.queue.is_empty()
    }

    pub fn has_prices(&self) -> bool {
        self.memory_price.or(self.vcore_price).is_some()
    }

    /// Returns `None` if no price was given.
    pub fn money(&self, gain: Gain) -> Option<f64> {
        let [memory, vcore] = [self.memory_price, self.vcore_price].map(|price| price.unwrap_or(0.0));
        self.has_prices().then_some(gain.gb_hours * memory + gain.vcore_hours * vcore)
    }

    /// The greater weight ranks first.
    pub fn weight(&self, gain: Gain) -> f64 {
        match self.rank_by {
            RankBy::Memory => gain.gb_hours,
            RankBy::Vcores => gain.vcore_hours,
            // Kills add less than one failure, so they only break ties.
            RankBy::Failures => gain.failures as f64 + gain.kills as f64 / (gain.kills + 1) as f64,
            RankBy::Money => self.money(gain).unwrap_or(0.0),
        }
    }

    /// Puts ranked jobs into teams, and ranks those too. Without `--by`, all jobs are one team.
    pub fn teams<'a, T: Listed>(&self, ranked: &'a [T]) -> Vec<Team<'a, T>> {
        let paths = QueuePaths::among(ranked.iter().map(T::queue));
        let mut by_name = BTreeMap::<&str, Vec<(usize, &T)>>::new();
        for (rank, job) in (1..).zip(ranked) {
            let name = match self.by {
                None => "",
                Some(GroupBy::User) => job.user(),
                Some(GroupBy::Queue) => paths.of(job.queue()),
            };
            by_name.entry(name).or_default().push((rank, job));
        }
        let team = |(name, jobs): (&str, Vec<(usize, &'a T)>)| Team {
            name: name.to_owned(),
            gain: total(jobs.iter().map(|&(_, job)| job)),
            jobs,
        };
        let mut teams: Vec<Team<T>> = by_name.into_iter().map(team).collect();
        teams.sort_by(|a, b| self.weight(b.gain).total_cmp(&self.weight(a.gain)));
        teams
    }
}

/// A GiB-hour can cost far less than any other amount that the flags take.
fn price(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|price| (0.0..=1e9).contains(price)).ok_or("give a number from 0 to 1000000000")
}

/// Jobs that need more memory count as nothing, so that they do not hide what the others could save.
pub fn total<'a, T: Listed + 'a>(jobs: impl IntoIterator<Item = &'a T>) -> Gain {
    let gains = jobs.into_iter().map(T::gain);
    gains.map(|gain| Gain { gb_hours: gain.gb_hours.max(0.0), ..gain }).fold(Gain::default(), Gain::add)
}

impl GroupBy {
    /// Returns the key and the heading of the column that names a team.
    pub fn column(self) -> (&'static str, &'static str) {
        match self {
            Self::User => ("user", "User"),
            Self::Queue => ("queue", "Queue"),
        }
    }

    pub fn title<T>(self, team: &Team<T>) -> String {
        match team.name.as_str() {
            "" => "Jobs with no known user".into(),
            name => format!("{} {name}", self.column().1),
        }
    }
}

impl Add for Gain {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            gb_hours: self.gb_hours + other.gb_hours,
            vcore_hours: self.vcore_hours + other.vcore_hours,
            failures: self.failures + other.failures,
            kills: self.kills + other.kills,
        }
    }
}

impl Listed for JobSaving {
    fn user(&self) -> &str {
        &self.user
    }

    fn queue(&self) -> &str {
        &self.queue
    }

    fn gain(&self) -> Gain {
        Gain {
            gb_hours: self.saved_gb_hours,
            vcore_hours: self.saved_vcore_hours,
            failures: self.failures,
            kills: self.kills,
        }
    }
}

impl Listed for Diagnosis<'_> {
    fn user(&self) -> &str {
        &self.job.submission.user
    }

    fn queue(&self) -> &str {
        &self.job.submission.queue
    }

    fn gain(&self) -> Gain {
        Gain {
            gb_hours: self.worst_gb_hours(),
            vcore_hours: self.worst_vcore_hours(),
            failures: self.job.outcome.status.is_failure().into(),
            kills: self.job.has_a_kill().into(),
        }
    }
}
