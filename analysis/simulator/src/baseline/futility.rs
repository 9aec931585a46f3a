//! Remembers which offers have been in vain since anything last changed. On a busy cluster nearly all heartbeats
//! are, and a replay would spend most of its time on them.

use yarnwise_cluster::Node;
use yarnwise_domain::{Resources, Timestamp};

/// Within this time every node reports, and Fair works out its shares anew.
const SETTLING_MS: i64 = 1500;

#[derive(Default)]
pub(super) struct Futility {
    has_changed: bool,
    changed_at: Timestamp,
    now: Timestamp,
    /// No application could use a node of this capacity that had this much room.
    refused: Option<(Resources, Resources)>,
}

impl Futility {
    /// Notes something that could alter the reply to a heartbeat.
    pub fn note_change(&mut self) {
        self.has_changed = true;
        self.refused = None;
    }

    pub fn note_time(&mut self, now: Timestamp) {
        self.now = now;
        if std::mem::take(&mut self.has_changed) {
            self.changed_at = now;
        }
    }

    /// Notes a node that was refused for its size alone, and not for where it is.
    pub fn note_refusal(&mut self, node: &Node) {
        self.refused = Some((node.info.capacity, node.free()));
    }

    pub fn would_be_refused(&self, node: &Node) -> bool {
        self.refused
            .is_some_and(|(capacity, room)| capacity == node.info.capacity && node.free().fits_in(room))
    }

    /// Says whether every node has been offered in vain.
    pub fn is_blocked(&self) -> bool {
        self.now - self.changed_at > SETTLING_MS
    }
}
