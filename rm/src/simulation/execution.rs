//! What happens to a task in a container.

use yarnwise_domain::{Locality, Resources};

use crate::cluster::Machine;
use crate::workload::TaskSpec;

/// The NodeManager looks at memory this often.
const MEMORY_POLL_SECONDS: f64 = 3.0;
/// A read from another rack gets this part of the node's network rate.
const CROSS_RACK_RATE: f64 = 0.25;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Run {
    pub seconds: f64,
    pub is_killed: bool,
}

pub(super) fn run(
    task: &TaskSpec,
    request: Resources,
    size: Resources,
    machine: &Machine,
    locality: Option<Locality>,
) -> Run {
    let requested_cores = request.vcores().max(1) as f64;
    let cores =
        task.cpu_seconds.filter(|_| task.seconds > 0.0).map_or(requested_cores, |cpu| cpu / task.seconds);
    let computing = cores.min(1.0);
    let crowding = (cores.min(requested_cores) / size.vcores().max(1) as f64).max(1.0);
    let fetching = match locality {
        None | Some(Locality::Node) => 0.0,
        Some(Locality::Rack) => 1.0,
        Some(Locality::OffSwitch) => 1.0 / CROSS_RACK_RATE,
    } * (task.input_bytes as f64 / f64::from(1 << 20) / machine.network_mb_per_s);
    let seconds = task.seconds * (1.0 + computing * (crowding / machine.speed - 1.0)) + fetching;

    match task.peak_memory_mb.filter(|&peak| peak > size.memory_mb() as f64) {
        // Memory is taken to grow evenly to its peak.
        Some(peak) => {
            let overflows_at = seconds * size.memory_mb() as f64 / peak;
            let noticed_at = (overflows_at / MEMORY_POLL_SECONDS).ceil() * MEMORY_POLL_SECONDS;
            Run { seconds: noticed_at.min(seconds), is_killed: true }
        }
        None => Run { seconds, is_killed: false },
    }
}

#[cfg(test)]
mod tests {
    use yarnwise_domain::{NodeId, NodeInfo, RackId};

    use super::*;

    const REQUEST: Resources = Resources::new(2048, 4);

    fn run_on(speed: f64, cpu_seconds: f64, size: Resources, locality: Option<Locality>) -> Run {
        let (cpu_seconds, peak_memory_mb) = (Some(cpu_seconds), Some(2000.0));
        let task = TaskSpec {
            seconds: 100.0,
            cpu_seconds,
            peak_memory_mb,
            input_bytes: 200 << 20,
            ..TaskSpec::default()
        };
        let info = NodeInfo { id: NodeId(0), rack: RackId(0), capacity: REQUEST };
        run(&task, REQUEST, size, &Machine { info, speed, network_mb_per_s: 100.0 }, locality)
    }

    #[test]
    fn speed_shortens_only_the_computing() {
        assert_eq!(run_on(1.0, 50.0, REQUEST, None).seconds, 100.0);
        assert_eq!(run_on(2.0, 50.0, REQUEST, None).seconds, 75.0);
    }

    #[test]
    fn fewer_vcores_slow_only_a_task_that_used_them() {
        assert_eq!(run_on(1.0, 90.0, Resources::new(2048, 1), None).seconds, 100.0);
        assert_eq!(run_on(1.0, 300.0, Resources::new(2048, 1), None).seconds, 300.0);
        assert_eq!(run_on(1.0, 900.0, REQUEST, None).seconds, 100.0);
    }

    #[test]
    fn remote_blocks_take_time_to_fetch() {
        let seconds = |locality| run_on(1.0, 50.0, REQUEST, Some(locality)).seconds;
        assert_eq!([Locality::Node, Locality::Rack, Locality::OffSwitch].map(seconds), [100.0, 102.0, 108.0]);
    }

    #[test]
    fn a_small_container_is_killed_at_the_next_poll() {
        assert_eq!(run_on(1.0, 50.0, Resources::new(1000, 4), None), Run { seconds: 51.0, is_killed: true });
    }
}
