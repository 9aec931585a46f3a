//! The server's state, with write-ahead logging. A change goes to disk first and into memory second,
//! so the server always answers as it would after a restart.

use std::path::Path;
use std::sync::Arc;

use parking_lot::{RwLock, RwLockWriteGuard};
use rustc_hash::FxHashSet;
use yarnwise_domain::{StageOutcome, Status, Zone};
use yarnwise_model::ModelFile;
use yarnwise_scheduler::{Feedback, Learner};
use yarnwise_sizing::Sizing;

use super::advice_cache::{AdviceCache, AdvisedSizes, CachedAdvice};
use super::journal::Journal;
use super::models::{ModelImage, ModelStore, Models};
use super::report::{JournalEntry, LearnResult, Report, ReportOrigin};
use super::savings::SavingsStats;
use super::seen::{self, DedupIndex};
use super::stored::{self, Snapshot};
use super::timeline::RunSummary;
use crate::error::ServeError;

/// The part of the state that request handlers read. Only [`State`] changes it, for microseconds at a time.
pub(crate) struct SharedState {
    pub learner: Learner,
    pub savings: SavingsStats,
    pub models: Models,
    pub is_sizing_off: bool,
    /// The error from the latest write to the state folder, if that write failed.
    pub disk_fault: Option<String>,
}

pub(crate) struct State {
    pub(super) shared: Arc<RwLock<SharedState>>,
    seen: DedupIndex,
    advice_cache: AdviceCache,
    journal: Journal,
    model_store: ModelStore,
    is_save_due: bool,
}

impl State {
    pub fn open(folder: &Path, sizing: Sizing, zone: Option<&Zone>) -> Result<Self, ServeError> {
        let mut journal = Journal::lock(folder)?;
        let stored = journal.read(stored::read_snapshot)?;
        let (Snapshot { learned, seen, savings, models, is_sizing_off }, entries) =
            stored.unwrap_or_default();
        let shared = SharedState {
            learner: Learner::resume(sizing, learned).in_zone(zone),
            savings,
            models,
            is_sizing_off,
            disk_fault: None,
        };
        let mut state = Self {
            shared: Arc::new(RwLock::new(shared)),
            seen,
            advice_cache: AdviceCache::default(),
            journal,
            model_store: ModelStore::new(folder),
            is_save_due: false,
        };
        for entry in entries {
            state.apply(entry)?;
        }
        // Entries of this version must never follow the header of an earlier one.
        if !state.journal.is_current() {
            state.save()?;
        }
        Ok(state)
    }

    pub fn learn(&mut self, reports: Vec<Report>) -> Result<Vec<LearnResult>, ServeError> {
        let mut entries = Vec::new();
        let mut results = Vec::new();
        let mut in_batch = FxHashSet::default();
        for mut report in reports {
            let result = self.screen(&mut report, &mut in_batch);
            if result == LearnResult::Learned {
                entries.push(JournalEntry::Report(Box::new(report)));
            }
            results.push(result);
        }
        self.write(&entries)?;
        for entry in entries {
            self.apply(entry)?;
        }
        Ok(results)
    }

    pub fn cache_advice(&mut self, job: u64, cached: CachedAdvice) {
        self.advice_cache.keep(job, cached);
    }

    pub fn load_model(&mut self, ModelImage { info, file, bytes }: ModelImage) -> Result<(), ServeError> {
        let models = self.shared.read().models.clone();
        if models.current() == Some(&info) {
            return Ok(());
        }
        self.model_store.put(&info.id, &bytes)?;
        drop(bytes);
        self.change_model(models.with(info), file)
    }

    /// Returns whether there was a model to go back to.
    pub fn roll_back(&mut self) -> Result<bool, ServeError> {
        let Some(models) = self.shared.read().models.rolled_back() else { return Ok(false) };
        let file = self.model_store.load(models.current())?;
        self.change_model(models, file)?;
        Ok(true)
    }

    pub fn switch_sizing_off(&mut self, is_off: bool) -> Result<(), ServeError> {
        // The switch takes effect even if this write fails, so the next snapshot must record it too.
        self.write_lock().is_sizing_off = is_off;
        self.is_save_due = true;
        self.write(&[JournalEntry::SizingOff(is_off)])
    }

    /// Writes a snapshot. It needs only the read lock, so requests are served meanwhile.
    pub fn save(&mut self) -> Result<(), ServeError> {
        let shared = self.shared.read();
        self.journal.restart(&Snapshot {
            learned: shared.learner.learned(),
            seen: &self.seen,
            savings: &shared.savings,
            models: shared.models.clone(),
            is_sizing_off: shared.is_sizing_off,
        })?;
        self.model_store.keep_only(&shared.models);
        Ok(())
    }

    /// Saves a last snapshot, so that a restart with other settings does not judge the latest outcomes anew.
    pub(super) fn close(mut self) {
        self.is_save_due |= self.journal.has_entries();
        self.save_if_due();
    }

    pub(super) fn save_if_due(&mut self) {
        if std::mem::take(&mut self.is_save_due) || self.journal.is_long() {
            match self.save() {
                Ok(()) => tracing::info!("saved a snapshot"),
                Err(cause) => {
                    tracing::error!(%cause, "cannot save a snapshot, so the state file goes on growing")
                }
            }
        }
    }

    /// Decides whether to learn from the report. It also blanks any stage that has been reported before.
    fn screen(&self, report: &mut Report, in_batch: &mut FxHashSet<u64>) -> LearnResult {
        let (time, ids) = seen::identify(&report.cluster, &report.feedback);
        let is_known = |id: &u64| self.seen.contains(*id) || in_batch.contains(id);
        let is_new_stage: Vec<bool> = ids.iter().map(|ids| ids.is_new_stage(is_known)).collect();
        let is_summary_of_known =
            seen::detailed_report_ids(&report.cluster, &report.feedback).iter().any(is_known);
        if !is_new_stage.contains(&true) || is_summary_of_known || self.adds_nothing(report) {
            return LearnResult::Repeated;
        }
        if let Feedback::Finished { submission, outcome } = &mut report.feedback {
            if outcome.status == Status::Incomplete {
                return LearnResult::Unfinished;
            }
            if let Some(horizon) = self.seen.forgotten(time) {
                return LearnResult::TooOld { horizon };
            }
            report.advised = self.advice_cache.complete(&report.cluster, submission, outcome);
            for (stage, is_new) in outcome.stages.iter_mut().zip(is_new_stage) {
                if !is_new {
                    *stage = StageOutcome::default();
                }
            }
        }
        in_batch.extend(ids.iter().flat_map(|ids| ids.own));
        LearnResult::Learned
    }

    /// Returns whether the model was trained on this run, or the learner has better reports of this job.
    fn adds_nothing(&self, report: &Report) -> bool {
        let Feedback::Finished { submission, .. } = &report.feedback else { return false };
        self.shared.read().learner.record_of(submission).is_some_and(|record| {
            report.source == ReportOrigin::History && record.was_trained_on(submission)
                || report.is_provisional() && record.has_shown_its_memory()
                || submission.is_whole_application() && !record.latest.is_whole_application()
        })
    }

    fn write(&mut self, entries: &[JournalEntry]) -> Result<(), ServeError> {
        if entries.is_empty() {
            return Ok(());
        }
        let written = self.journal.append(entries);
        let fault = written.as_ref().err().map(ToString::to_string);
        if self.shared.read().disk_fault != fault {
            match &fault {
                Some(cause) => tracing::error!(cause, "cannot write the state, so nothing is learned"),
                None => tracing::info!("the state can be written again"),
            }
            self.write_lock().disk_fault = fault;
        }
        written
    }

    fn change_model(&mut self, models: Models, file: ModelFile) -> Result<(), ServeError> {
        self.write(&[JournalEntry::Models(models.clone())])?;
        tracing::info!(model = models.current().map_or("none", |model| &model.id), "changing the model");
        self.adopt(models, file);
        Ok(())
    }

    fn apply(&mut self, entry: JournalEntry) -> Result<(), ServeError> {
        match entry {
            JournalEntry::Report(report) => self.apply_report(&report),
            JournalEntry::Models(models) => {
                let file = self.model_store.load(models.current())?;
                self.adopt(models, file);
            }
            JournalEntry::SizingOff(is_off) => self.write_lock().is_sizing_off = is_off,
        }
        Ok(())
    }

    fn apply_report(&mut self, report: &Report) {
        let (time, ids) = seen::identify(&report.cluster, &report.feedback);
        let summary_id = seen::summary_id(&report.cluster, &report.feedback);
        // A job counts once, even if a summary or a report without peaks came before this one.
        let is_first =
            !ids.iter().flat_map(|ids| ids.other).chain(summary_id).any(|id| self.seen.contains(id));
        for id in ids.iter().flat_map(|ids| ids.own) {
            self.seen.insert(time, id);
        }
        let (submission, outcome) = match &report.feedback {
            Feedback::Finished { submission, outcome } => (submission, outcome),
            Feedback::Killed { submission, stage, memory_mb, .. } => {
                let mut shared = self.write_lock();
                shared.learner.learn(&report.feedback);
                let job = shared.learner.identify(submission).signature;
                shared
                    .savings
                    .add_run(job, RunSummary::unfinished(submission, *stage as usize, Some(*memory_mb)));
                return;
            }
        };
        let Some(review) = self.shared.read().learner.review(submission, outcome) else { return };
        let mut shared = self.write_lock();
        shared.learner.accept(&review);
        shared.savings.jobs += u64::from(is_first);
        shared.savings.add_finished_run(&review, &report.advised);
        if !report.is_provisional() {
            let step_mb = report.advised.step_mb.max(shared.learner.sizing().limits(submission, 0).step_mb);
            shared.savings.add(&review, &AdvisedSizes { step_mb, ..report.advised.clone() });
        }
    }

    /// Switches the learner to another model in short steps, and lets waiting readers in between them.
    fn adopt(&mut self, models: Models, file: ModelFile) {
        let shared = self.shared.read();
        let mut step: Box<dyn FnMut(&mut Learner) -> bool> = if models.earlier() < shared.models.earlier() {
            Box::new(shared.learner.stepwise_rollback(file))
        } else {
            Box::new(shared.learner.stepwise_adoption(file))
        };
        drop(shared);
        let mut shared = self.write_lock();
        while step(&mut shared.learner) {
            RwLockWriteGuard::bump(&mut shared);
        }
        shared.models = models;
        drop(shared);
        self.is_save_due = true;
    }

    fn write_lock(&self) -> RwLockWriteGuard<'_, SharedState> {
        self.shared.write()
    }
}
