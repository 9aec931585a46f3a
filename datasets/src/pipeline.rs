//! Reads logs on every core, and hands their jobs over in the logs' order. The channels to the consumer
//! are bounded, so memory does not grow with the history.

use std::sync::Mutex;
use std::sync::mpsc::sync_channel;

use yarnwise_domain::Job;

use crate::input::Input;
use crate::{FileReport, Sources};

const ROWS_IN_A_PIECE: usize = 10_000;
/// The number of logs, for each reader, that may wait for an earlier one.
const LOGS_AHEAD: usize = 4;

pub(crate) enum Piece {
    Jobs(Vec<Job>),
    /// A log's report, which follows the last of its jobs.
    End(FileReport),
}

/// Estimates the memory that a job takes, in units of one attempt.
pub(crate) fn rows(job: &Job) -> usize {
    let executed = job.trace.iter().flat_map(|trace| &trace.stages);
    let traced: usize = executed.map(|stage| 2 + stage.times.batches().len() / 16).sum();
    job.attempts.len() + 8 * job.submission.stages.len() + traced
}

pub(crate) fn read_in_order<E>(
    mut inputs: impl Iterator<Item = Input> + Send,
    sources: &Sources,
    mut take: impl FnMut(Piece) -> Result<(), E>,
) -> Result<(), E> {
    let mut take = |(jobs, report): JobBatch| -> Result<(), E> {
        take(Piece::Jobs(jobs))?;
        match report {
            Some(report) => take(Piece::End(report)),
            None => Ok(()),
        }
    };
    let readers = rayon::current_num_threads();
    if readers == 1 {
        return inputs.try_for_each(|input| read(input, sources, &mut take));
    }
    let (log_sender, log_receiver) = sync_channel(LOGS_AHEAD * readers);
    let inputs = Mutex::new(inputs);
    std::thread::scope(|scope| {
        for log_sender in vec![log_sender; readers] {
            let inputs = &inputs;
            let next = move || {
                let mut inputs = inputs.lock().ok()?;
                let input = inputs.next()?;
                let (batch_sender, batch_receiver) = sync_channel(2);
                log_sender.send(batch_receiver).ok()?;
                Some((input, batch_sender))
            };
            // A send fails only if the consumer has stopped, and that reports its own error.
            scope.spawn(move || {
                std::iter::from_fn(next).try_for_each(|(input, batch_sender)| {
                    read(input, sources, |batch| batch_sender.send(batch).map_err(drop))
                })
            });
        }
        log_receiver.into_iter().flatten().try_for_each(take)
    })
}

/// A log's last batch carries its report, so a small log wakes the consumer only once.
type JobBatch = (Vec<Job>, Option<FileReport>);

fn read<E>(
    input: Input,
    sources: &Sources,
    mut give: impl FnMut(JobBatch) -> Result<(), E>,
) -> Result<(), E> {
    let mut jobs = Vec::new();
    let mut held_rows = 0;
    let mut result = Ok(());
    let report = input.read(sources, &mut |job| {
        held_rows += rows(&job);
        if result.is_ok() {
            jobs.push(job);
        }
        if held_rows >= ROWS_IN_A_PIECE && result.is_ok() {
            held_rows = 0;
            result = give((std::mem::take(&mut jobs), None));
        }
    });
    result?;
    give((jobs, Some(report)))
}
