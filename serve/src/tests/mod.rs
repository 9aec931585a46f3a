//! A server, spoken to in raw gRPC and HTTP, so that a test can send what our own client would not.

mod calls;
mod harness;
mod sizing;
mod streams;
mod web;
