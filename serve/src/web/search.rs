//! The status page's search and filters, which come in its URL.

use serde::{Deserialize, Serialize};
use tonic::Status;
use yarnwise_domain::QueuePaths;

use crate::wire::invalid;

/// The rest is ignored, so that a long search cannot hold the state for long.
const MOST_WORDS: usize = 8;
pub(super) const LONGEST_FIELD: usize = 256;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Search {
    #[serde(rename = "q")]
    pub text: String,
    pub queue: String,
    pub user: String,
    /// The number of matching jobs to pass over.
    pub skip: usize,
    #[serde(skip)]
    pub paths: QueuePaths,
}

impl Search {
    pub fn parse(query: Option<&str>) -> Result<Self, Status> {
        let mut search: Self = serde_urlencoded::from_str(query.unwrap_or_default()).map_err(invalid)?;
        for field in [&mut search.text, &mut search.queue, &mut search.user] {
            *field = field.trim().chars().take(LONGEST_FIELD).collect();
        }
        Ok(search)
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.queue.is_empty() && self.user.is_empty()
    }

    pub fn matches_queue(&self, queue: &str) -> bool {
        self.queue.is_empty() || self.paths.matches(queue, &self.queue)
    }

    /// Each word of the text must be in the user, the queue or one of the `other` fields, in any case.
    pub fn matches(&self, user: &str, queue: &str, other: &[&str]) -> bool {
        let has_words = || {
            let all = format!("{user} {queue} {}", other.join(" ")).to_lowercase();
            self.text.split_whitespace().take(MOST_WORDS).all(|word| all.contains(&word.to_lowercase()))
        };
        (self.user.is_empty() || self.user == user)
            && self.matches_queue(queue)
            && (self.text.is_empty() || has_words())
    }

    /// Returns the link to the same search, from another job on.
    pub fn link(&self, skip: usize) -> String {
        format!("?{}", serde_urlencoded::to_string(Self { skip, ..self.clone() }).unwrap_or_default())
    }
}
