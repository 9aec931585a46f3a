//! Tests that speak raw gRPC and HTTP to a server, so that they can send what our own client would not.

mod calls;
mod harness;
mod http_advice;
mod sizing;
mod streams;
mod web;
