//! The learner, made durable. A change goes to disk first and into memory second, so what the
//! server answers is always what it would answer after a restart.

mod journal;
mod keeper;
mod models;
mod seen;
mod tally;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use parking_lot::{RwLock, RwLockWriteGuard};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use yarnwise_domain::{StageOutcome, Status, Timestamp};
use yarnwise_model::ModelFile;
use yarnwise_scheduler::{Learned, Learner, Lesson, Sizing};

use crate::ServeError;
use journal::Journal;
pub(crate) use keeper::Keeper;
pub use models::{ModelImage, ModelInfo};
use models::{Models, Shelf};
use seen::Seen;
pub(crate) use tally::{Fading, Tally};
pub use tally::{Grouping, Saving};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Learned,
    Repeated,
    Unfinished,
    TooOld { horizon: Timestamp },
}

#[derive(Default, Serialize, Deserialize)]
struct Snapshot<L, S, T> {
    learned: L,
    seen: S,
    tally: T,
    models: Models,
    is_sizing_off: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Report(Box<Report>),
    Models(Models),
    SizingOff(bool),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub cluster: String,
    pub lesson: Lesson,
    /// For each stage, where a stream saw the job's submission.
    pub advised_mb: Vec<u32>,
}

/// What request handlers read. Only the [`State`] changes it, for microseconds at a time.
pub(crate) struct Known {
    pub learner: Learner,
    pub tally: Tally,
    pub models: Models,
    pub is_sizing_off: bool,
    /// Why the latest write failed, if it did.
    pub disk_fault: Option<String>,
}

pub(crate) struct State {
    known: Arc<RwLock<Known>>,
    seen: Seen,
    journal: Journal,
    shelf: Shelf,
    is_save_due: bool,
}

impl State {
    pub fn open(folder: &Path, sizing: Sizing) -> Result<Self, ServeError> {
        let mut journal = Journal::lock(folder)?;
        let stored = journal.read::<Snapshot<Learned, Seen, Tally>, Entry>()?;
        let is_new = stored.is_none();
        let (Snapshot { learned, mut seen, tally, models, is_sizing_off }, entries) =
            stored.unwrap_or_default();
        seen.reindex();
        let known = Known {
            learner: Learner::resume(sizing, learned),
            tally,
            models,
            is_sizing_off,
            disk_fault: None,
        };
        let (known, shelf) = (Arc::new(RwLock::new(known)), Shelf::new(folder));
        let mut state = Self { known, seen, journal, shelf, is_save_due: false };
        entries.into_iter().try_for_each(|entry| state.apply(entry))?;
        if is_new {
            state.save()?;
        }
        Ok(state)
    }

    pub fn learn(&mut self, reports: Vec<Report>) -> Result<Vec<Verdict>, ServeError> {
        let (mut entries, mut verdicts, mut in_batch) = (Vec::new(), Vec::new(), FxHashSet::default());
        for mut report in reports {
            let verdict = self.screen(&mut report, &mut in_batch);
            entries.extend((verdict == Verdict::Learned).then(|| Entry::Report(Box::new(report))));
            verdicts.push(verdict);
        }
        self.write(&entries)?;
        entries.into_iter().try_for_each(|entry| self.apply(entry)).map(|()| verdicts)
    }

    pub fn load_model(&mut self, ModelImage { info, file, bytes }: ModelImage) -> Result<(), ServeError> {
        let models = self.known.read().models.clone();
        if models.current() == Some(&info) {
            return Ok(());
        }
        self.shelf.put(&info.id, &bytes)?;
        drop(bytes);
        self.change_model(models.with(info), file)
    }

    /// Returns whether there was a model to go back to.
    pub fn roll_back(&mut self) -> Result<bool, ServeError> {
        let Some(models) = self.known.read().models.rolled_back() else { return Ok(false) };
        let file = self.shelf.take(models.current())?;
        self.change_model(models, file).map(|()| true)
    }

    pub fn switch_sizing_off(&mut self, is_off: bool) -> Result<(), ServeError> {
        // In force whether or not this write succeeds, so a later snapshot must have it too.
        self.change().is_sizing_off = is_off;
        self.write(&[Entry::SizingOff(is_off)])
    }

    /// Readers go on meanwhile, since the only writer is busy here.
    pub fn save(&mut self) -> Result<(), ServeError> {
        let known = self.known.read();
        self.journal.restart(&Snapshot {
            learned: known.learner.learned(),
            seen: &self.seen,
            tally: &known.tally,
            models: known.models.clone(),
            is_sizing_off: known.is_sizing_off,
        })?;
        self.shelf.keep_only(&known.models);
        Ok(())
    }

    fn save_if_due(&mut self) {
        if std::mem::take(&mut self.is_save_due) || self.journal.is_long() {
            match self.save() {
                Ok(()) => tracing::info!("saved a snapshot"),
                Err(cause) => {
                    tracing::error!(%cause, "cannot save a snapshot, so the state file goes on growing")
                }
            }
        }
    }

    /// Blanks any stage that has been reported before.
    fn screen(&self, report: &mut Report, in_batch: &mut FxHashSet<u64>) -> Verdict {
        let (time, ids) = seen::identify(&report.cluster, &report.lesson);
        let is_known = |id: &u64| self.seen.contains(*id) || in_batch.contains(id);
        let is_news: Vec<bool> = ids.iter().map(|ids| !ids.iter().any(is_known)).collect();
        if !is_news.contains(&true) {
            return Verdict::Repeated;
        }
        if let Lesson::Finished { outcome, .. } = &mut report.lesson {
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

    fn write(&mut self, entries: &[Entry]) -> Result<(), ServeError> {
        if entries.is_empty() {
            return Ok(());
        }
        let written = self.journal.append(entries);
        let fault = written.as_ref().err().map(ToString::to_string);
        if self.known.read().disk_fault != fault {
            match &fault {
                Some(cause) => tracing::error!(cause, "cannot write the state, so nothing is learned"),
                None => tracing::info!("the state can be written again"),
            }
            self.change().disk_fault = fault;
        }
        written
    }

    fn change_model(&mut self, models: Models, file: ModelFile) -> Result<(), ServeError> {
        self.write(&[Entry::Models(models.clone())])?;
        tracing::info!(model = models.current().map_or("none", |model| &model.id), "changing the model");
        self.adopt(models, file);
        Ok(())
    }

    fn apply(&mut self, entry: Entry) -> Result<(), ServeError> {
        match entry {
            Entry::Report(report) => self.take_in(&report),
            Entry::Models(models) => self.adopt(models.clone(), self.shelf.take(models.current())?),
            Entry::SizingOff(is_off) => self.change().is_sizing_off = is_off,
        }
        Ok(())
    }

    fn take_in(&mut self, report: &Report) {
        let (time, ids) = seen::identify(&report.cluster, &report.lesson);
        ids.into_iter().flatten().for_each(|id| self.seen.insert(time, id));
        let Lesson::Finished { submission, outcome } = &report.lesson else {
            return self.change().learner.learn(&report.lesson);
        };
        let Some(review) = self.known.read().learner.review(submission, outcome) else { return };
        let mut known = self.change();
        known.learner.accept(&review);
        known.tally.add(&review, &report.advised_mb);
    }

    fn adopt(&mut self, models: Models, file: ModelFile) {
        let mut step = self.known.read().learner.adoption(file);
        let mut known = self.change();
        while step(&mut known.learner) {
            RwLockWriteGuard::bump(&mut known);
        }
        known.models = models;
        drop(known);
        self.is_save_due = true;
    }

    fn change(&self) -> RwLockWriteGuard<'_, Known> {
        self.known.write()
    }
}
