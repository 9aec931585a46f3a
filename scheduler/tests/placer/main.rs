//! Placement, as a ResourceManager sees it.

mod any_order;
mod elastic;
mod executors;
mod fpga;
mod gangs;
mod graphs;
mod harness;
mod limits;
mod locality;
mod order;
mod reservations;
