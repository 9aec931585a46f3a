//! The binary, as its users run it.

mod advising;
mod analysing;
mod deciding;
mod diagnosing;
mod durability;
mod failover;
mod formats;
mod history;
mod ingesting;
mod learning;
mod live;
mod operating;
mod own_features;
mod sandbox;
mod scheduling;
mod security;
mod serving;
mod spark_run;
mod submitting;
mod teams;
mod wording;
