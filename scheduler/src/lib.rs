//! The learned scheduler. It has no I/O, clock, lock or randomness: callers feed it events and the
//! time, and carry out what it returns.
//!
//! It has two halves. The [`Learner`] takes outcomes and gives sizes and queue shares: it is the
//! quota table. The [`Scheduler`] is a `Policy` that places containers, and consults an [`Advisor`]
//! only when a job is submitted, killed or finished. A `Learner` is an `Advisor`, and the server
//! wraps one to make it durable.

mod advice;
mod advisor;
mod controls;
mod learner;
mod placer;
mod reason;

pub use advice::{Advice, Range, StageAdvice, Step, is_short_of_memory};
pub use advisor::Advisor;
pub use controls::{Controls, OptIn, Pin};
pub use learner::{
    AdviceOptions, Feedback, Learned, LearnedV1, Learner, Precedent, Quota, QuotaKind, Review, SimilarJob,
};
pub use placer::{ClusterCounts, Scheduler, Standing, System, Systems};
pub use reason::Reason;
