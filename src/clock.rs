//! The wall clock.

use std::time::{SystemTime, UNIX_EPOCH};

use yarnwise_domain::Timestamp;

pub fn now() -> Timestamp {
    Timestamp(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
}
