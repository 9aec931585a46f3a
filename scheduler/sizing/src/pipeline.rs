//! The sizing pipeline: from a stage's history to its next container. It starts from the forecast,
//! raises that to a series of lower bounds, rounds it, and limits how far it may fall in one run.
//! [`plan`] lists the steps, and each step records its reason.

use yarnwise_domain::{Shortage, Submission};

use crate::draft::Draft;
use crate::evidence::Evidence;
use crate::run::InputSize;
use crate::steps::{cover, gradual_cut, kills, no_cut, no_raise, site, unknown_parts, virtual_memory};
use crate::{History, Jvm, JvmContainer, SiteLimits, SizingReason};

/// Everything that the pipeline needs to size one stage.
pub struct Question<'a> {
    /// If the job gives no input size, its input may be any that it has had before.
    pub job: &'a Submission,
    pub stage: usize,
    pub jvm: Jvm,
    pub history: &'a History,
    pub forecast: Option<PeakForecast>,
    pub limits: SiteLimits,
    /// The share, from 0 to 1, by which the size may fall below the last one that succeeded.
    pub max_cut: f64,
    pub rerun: Option<Rerun>,
}

/// A forecast of a container's peak memory.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PeakForecast {
    pub median_mb: f64,
    /// The run exceeds this only at the stated risk.
    pub within_risk_mb: f64,
    /// The calendar and the job's features call for this many times the memory of its latest run.
    pub rise: f64,
}

/// The kill after which a job is to run again. The history does not contain it yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rerun {
    pub killed_at_mb: u32,
    pub shortage: Option<Shortage>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SizingPlan {
    /// The container for the next run. If it equals the request, the request stands, unrounded.
    pub next: JvmContainer,
    /// The container that gradual cuts will reach over several runs.
    pub target: JvmContainer,
    /// The size before any cap. It exceeds that of `next` when the maximum is too low.
    pub needed_mb: u32,
    /// Each step that moved or held the size, with the size after it.
    pub steps: Vec<(u32, SizingReason)>,
}

pub fn plan(question: &Question) -> SizingPlan {
    let evidence = Evidence::gather(question, InputSize::of(question.job, question.stage));
    let mut draft = Draft::new(question, evidence);
    cover::cover_peaks(&mut draft);
    unknown_parts::keep_the_room_of_unknown_parts(&mut draft);
    no_raise::raise_nothing_without_harm(&mut draft);
    no_cut::cut_nothing_under_strain(&mut draft);
    kills::outgrow_kills(&mut draft);
    virtual_memory::allow_for_virtual_memory(&mut draft);
    let target = site::fit_the_site(&mut draft);
    let next = gradual_cut::step_towards(&mut draft, target);
    SizingPlan { next, target, needed_mb: draft.capped_from_mb.unwrap_or(next.memory_mb), steps: draft.steps }
}
