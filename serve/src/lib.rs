//! yarnwise over gRPC. A [`Server`] keeps a learner durable in a state folder, and runs a scheduler
//! for each ResourceManager that connects. A [`Client`] makes the unary calls, and opens a
//! [`RemotePolicy`], which is that scheduler as a `Policy`.
//!
//! The generated protobuf types stay inside this crate.

mod client;
mod server;
mod service;
mod session;
mod state;
mod wire;

pub use client::{Client, ClientError, Observed, RemotePolicy};
pub use server::{ServeError, Server, ServerOptions};

pub const DEFAULT_CLUSTER: &str = "default";
/// The largest message that either side accepts.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
