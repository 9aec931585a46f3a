//! The learner, made durable. A lesson goes to disk first and into the learner second, so what
//! the server answers is always what it would answer after a restart.

mod journal;
mod seen;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use yarnwise_domain::{StageOutcome, Status, Timestamp};
use yarnwise_model::ModelFile;
use yarnwise_scheduler::{Learned, Learner, Lesson, Sizing};

use crate::ServeError;
use journal::Journal;
use seen::Seen;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Learned,
    Repeated,
    Unfinished,
    TooOld { horizon: Timestamp },
}

#[derive(Default, Serialize, Deserialize)]
struct Snapshot<L, S> {
    learned: L,
    seen: S,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    cluster: String,
    lesson: Lesson,
}

pub(crate) struct State {
    learner: Learner,
    seen: Seen,
    journal: Journal,
}

impl State {
    pub fn open(folder: &Path, sizing: Sizing, model: Option<&ModelFile>) -> Result<Self, ServeError> {
        let journal = Journal::lock(folder)?;
        let (Snapshot::<Learned, Seen> { learned, mut seen }, entries) = journal.read()?.unwrap_or_default();
        seen.reindex();
        let mut state = Self { learner: Learner::resume(sizing, learned), seen, journal };
        entries.iter().for_each(|entry| state.apply(entry));
        model.inspect(|file| state.learner.adopt(file));
        state.snapshot()?;
        Ok(state)
    }

    pub fn learn(&mut self, cluster: &str, lessons: Vec<Lesson>) -> Result<Vec<Verdict>, ServeError> {
        if self.journal.is_long()
            && let Err(failure) = self.snapshot()
        {
            eprintln!("warning: the state file goes on growing: {failure}");
        }
        let (mut entries, mut verdicts, mut in_batch) = (Vec::new(), Vec::new(), FxHashSet::default());
        for mut lesson in lessons {
            let verdict = self.screen(cluster, &mut lesson, &mut in_batch);
            if verdict == Verdict::Learned {
                entries.push(Entry { cluster: cluster.to_owned(), lesson });
            }
            verdicts.push(verdict);
        }
        if !entries.is_empty() {
            self.journal.append(&entries)?;
            entries.iter().for_each(|entry| self.apply(entry));
        }
        Ok(verdicts)
    }

    /// Blanks any stage that has been reported before.
    fn screen(&self, cluster: &str, lesson: &mut Lesson, in_batch: &mut FxHashSet<u64>) -> Verdict {
        let (time, ids) = seen::identify(cluster, lesson);
        let is_known = |id: &u64| self.seen.contains(*id) || in_batch.contains(id);
        let is_news: Vec<bool> = ids.iter().map(|ids| !ids.iter().any(is_known)).collect();
        if !is_news.contains(&true) {
            return Verdict::Repeated;
        }
        if let Lesson::Finished { outcome, .. } = lesson {
            if outcome.status == Status::Incomplete {
                return Verdict::Unfinished;
            }
            if let Some(horizon) = self.seen.forgotten(time) {
                return Verdict::TooOld { horizon };
            }
            let repeats = outcome.stages.iter_mut().zip(is_news).filter(|(_, is_news)| !is_news);
            repeats.for_each(|(stage, _)| *stage = StageOutcome::default());
        }
        in_batch.extend(ids.as_flattened());
        Verdict::Learned
    }

    fn apply(&mut self, entry: &Entry) {
        let (time, ids) = seen::identify(&entry.cluster, &entry.lesson);
        ids.into_iter().flatten().for_each(|id| self.seen.insert(time, id));
        self.learner.learn(&entry.lesson);
    }

    fn snapshot(&mut self) -> Result<(), ServeError> {
        self.journal.restart(&Snapshot { learned: self.learner.learned(), seen: &self.seen })
    }
}

/// The state as request handlers reach it. They may wait for a disk here, so they step off the
/// runtime's workers.
#[derive(Clone)]
pub(crate) struct SharedState(Arc<RwLock<State>>);

impl SharedState {
    pub fn new(state: State) -> Self {
        Self(Arc::new(RwLock::new(state)))
    }

    pub fn consult<T>(&self, question: impl FnOnce(&Learner) -> T) -> T {
        tokio::task::block_in_place(|| {
            question(&self.0.read().unwrap_or_else(PoisonError::into_inner).learner)
        })
    }

    pub fn learn(&self, cluster: &str, lessons: Vec<Lesson>) -> Result<Vec<Verdict>, ServeError> {
        let cluster = if cluster.is_empty() { crate::DEFAULT_CLUSTER } else { cluster };
        tokio::task::block_in_place(|| {
            self.0.write().unwrap_or_else(PoisonError::into_inner).learn(cluster, lessons)
        })
    }
}
