//! What a Spark log shows of the driver's memory in cluster mode.

use yarnwise_domain::{StageOutcome, StageRequest};
use yarnwise_hadoop::{Death, Utilisation};

use super::executor::Executor;

/// The driver is sampled only at its heartbeats, every 10 s by default. Fewer samples than this show little.
const LEAST_HEARTBEATS: u32 = 3;
/// Samples may miss a `collect`, whose results the driver holds as they came and then as objects. So its heap
/// must hold this many times the largest stage's results.
const HEAP_PER_RESULT_BYTE: f64 = 5.0;

pub(super) fn outcome(
    request: &StageRequest,
    process: Option<&Executor>,
    heartbeats: u32,
    largest_result_bytes: u64,
) -> StageOutcome {
    let Some(process) = process.filter(|_| heartbeats >= LEAST_HEARTBEATS) else {
        return StageOutcome::default();
    };
    let peaks = process.peaks(request);
    let for_results_mb = HEAP_PER_RESULT_BYTE * largest_result_bytes as f64 / f64::from(1 << 20);
    let own_heap_mb = f64::from(request.containers.heap_mb.unwrap_or(0));
    StageOutcome {
        peak_memory_mb: peaks.container,
        peak_heap_mb: peaks.heap,
        peak_overhead_mb: peaks.overhead,
        peak_direct_mb: peaks.direct,
        peak_virtual_mb: peaks.virtual_memory,
        spill_free_heap_mb: peaks.heap.map(|heap_mb| (heap_mb + for_results_mb).min(own_heap_mb)),
        ..StageOutcome::default()
    }
}

/// Judges an application that YARN had to start again. A dying driver logs nothing, so this is the only sign
/// of its death. It counts as one for memory if the driver ran in less than its owner asked for, or if this
/// attempt nearly filled its heap too.
pub(super) fn judge_restart(request: &StageRequest, result: &mut StageOutcome) {
    let own_mb = request.containers.memory_mb;
    let was_cut = result.advised_mb.is_some() && result.advised_mb < own_mb;
    let heap_mb = result.advised_heap_mb.or(request.containers.heap_mb).map(|mb| f64::from(mb.max(1)));
    let heap_share = result.peak_heap_mb.zip(heap_mb).map_or(0.0, |(peak, heap)| peak / heap);
    let usage = Utilisation { is_executor: true, heap_share: Some(heap_share), ..Utilisation::default() };
    result.killed_for = Death::Terminated.shortage(usage);
    if was_cut || result.killed_for.is_some() {
        result.killed_at_mb = result.advised_mb.or(own_mb);
    }
}
