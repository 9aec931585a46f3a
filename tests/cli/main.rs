//! The binary, as its users run it.

mod formats;
mod history;
mod learning;
mod sandbox;
mod scheduling;
mod serving;
