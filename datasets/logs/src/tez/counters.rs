//! The Tez counters that measure resource use. Tez leaves out any counter that is zero.

use serde::Deserialize;

const BYTES_PER_MB: f64 = (1 << 20) as f64;
const KINDS: usize = Counter::Other as usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(field_identifier, rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Counter {
    CpuMilliseconds,
    GcTimeMillis,
    PhysicalMemoryBytes,
    VirtualMemoryBytes,
    CommittedHeapBytes,
    InputSplitLengthBytes,
    #[serde(
        rename = "HDFS_BYTES_READ",
        alias = "VIEWFS_BYTES_READ",
        alias = "S3_BYTES_READ",
        alias = "S3A_BYTES_READ",
        alias = "GS_BYTES_READ",
        alias = "ABFS_BYTES_READ",
        alias = "ABFSS_BYTES_READ",
        alias = "WASB_BYTES_READ",
        alias = "OFS_BYTES_READ"
    )]
    SharedStorageBytesRead,
    ShuffleBytes,
    ShuffleBytesToDisk,
    OutputBytes,
    OutputBytesPhysical,
    AdditionalSpillCount,
    AdditionalSpillsBytesWritten,
    #[serde(other)]
    Other,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(from = "Groups")]
pub(super) struct Counters([u64; KINDS]);

impl Counters {
    pub fn get(&self, counter: Counter) -> u64 {
        self.0[counter as usize]
    }

    pub fn measured(&self, counter: Counter) -> Option<u64> {
        Some(self.get(counter)).filter(|&value| value > 0)
    }

    pub fn seconds(&self, counter: Counter) -> Option<f64> {
        self.measured(counter).map(|millis| millis as f64 / 1e3)
    }

    pub fn megabytes(&self, counter: Counter) -> Option<f64> {
        self.measured(counter).map(|bytes| bytes as f64 / BYTES_PER_MB)
    }

    pub fn add(&mut self, other: &Self) {
        for (own, more) in self.0.iter_mut().zip(other.0) {
            *own = (*own + more).min(MOST);
        }
    }

    /// The splits' length is what a client could know, so it outranks the bytes that were read of them.
    pub fn input_bytes(&self) -> Option<u64> {
        self.measured(Counter::InputSplitLengthBytes).or(self.measured(Counter::SharedStorageBytesRead))
    }

    /// Returns the bytes that one task wrote to disk for lack of memory. Every reducer's last merge counts
    /// as an additional spill too, so those bytes count only where the task's sorter overflowed.
    pub fn spilled_bytes(&self) -> u64 {
        let has_overflowed = self.get(Counter::AdditionalSpillCount) > 0;
        let by_sorter = if has_overflowed { self.get(Counter::AdditionalSpillsBytesWritten) } else { 0 };
        by_sorter + self.get(Counter::ShuffleBytesToDisk)
    }

    /// Returns the resident memory, if it was measured. By default Tez gives its heap's size under that name.
    pub fn resident_mb(&self) -> Option<f64> {
        let is_only_the_heap =
            self.get(Counter::PhysicalMemoryBytes) == self.get(Counter::CommittedHeapBytes);
        self.megabytes(Counter::PhysicalMemoryBytes).filter(|_| !is_only_the_heap)
    }
}

/// Counters are capped at this, so that sums of them cannot overflow.
const MOST: u64 = 1 << 58;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Groups {
    counter_groups: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Group {
    counter_group_name: GroupName,
    counters: Vec<Count>,
}

/// Other groups repeat these counters for each input and output, or are the job's own.
#[derive(Default, PartialEq, Deserialize)]
#[serde(field_identifier)]
enum GroupName {
    #[serde(
        rename = "org.apache.tez.common.counters.TaskCounter",
        alias = "org.apache.tez.common.counters.FileSystemCounter"
    )]
    Tez,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Count {
    counter_name: Counter,
    counter_value: i64,
}

impl From<Groups> for Counters {
    fn from(Groups { counter_groups }: Groups) -> Self {
        let mut values = [0; KINDS];
        let groups = counter_groups.into_iter().filter(|group| group.counter_group_name == GroupName::Tez);
        for count in groups.flat_map(|group| group.counters) {
            if let Some(value) = values.get_mut(count.counter_name as usize) {
                *value = (*value + (count.counter_value.max(0) as u64).min(MOST)).min(MOST);
            }
        }
        Self(values)
    }
}
