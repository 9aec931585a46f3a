//! A container group: what the ResourceManager sees of a stage, and what is sized.

use crate::Resources;
use crate::bounds::{self, Invalid};

/// The containers that run a stage's tasks. All have one size, and `None` means unknown.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ContainerGroup {
    pub memory_mb: Option<u32>,
    pub vcores: Option<u32>,
    /// The JVM's explicit `-Xmx`.
    pub heap_mb: Option<u32>,
    /// Spark's `memoryOverhead`.
    pub overhead_mb: Option<u32>,
    /// A Spark executor may start Python or R workers, which live outside its JVM.
    pub runs_python: Option<bool>,
    /// Spark's `spark.executor.pyspark.memory`.
    pub python_mb: Option<u32>,
    /// Spark's `spark.memory.offHeap.size`.
    pub off_heap_mb: Option<u32>,
    /// The JVM's options beside `-Xmx`, with `#` for each that might hold a secret.
    pub java_options: String,
    /// A MapReduce job gives its size as `resource.memory-mb` or `resource.vcores`, which outrank the usual keys.
    pub uses_resource_keys: bool,
    /// MapReduce's `io.sort.mb`, which the heap must hold.
    pub sort_buffer_mb: Option<u32>,
    /// The FPGAs of each container. Naming a bitstream implies one.
    pub fpgas: Option<u32>,
    pub bitstream: String,
    /// The containers start all at once or not at all.
    pub is_gang: bool,
    /// Either bound makes the group a pool.
    pub min_containers: Option<u32>,
    pub max_containers: Option<u32>,
    /// Spark's dynamic allocation is on, and keeps the number of executors within these bounds.
    pub is_dynamic: bool,
    pub min_executors: Option<u32>,
    pub max_executors: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GroupKind {
    /// Each task gets a container of its own, as in MapReduce.
    PerTask,
    /// Each task gets a container of its own, and all start together.
    Gang,
    /// Long-lived containers run task after task, and their number follows the load.
    Pool,
}

impl ContainerGroup {
    /// Hadoop gives this much to a task that asks for nothing.
    pub const DEFAULT_MEMORY_MB: u32 = 1024;

    pub fn kind(&self) -> GroupKind {
        if self.is_elastic() {
            GroupKind::Pool
        } else if self.is_gang {
            GroupKind::Gang
        } else {
            GroupKind::PerTask
        }
    }

    pub fn is_elastic(&self) -> bool {
        self.min_containers.is_some() || self.max_containers.is_some()
    }

    /// Returns the container that the job's owner asks for.
    #[inline]
    pub fn size(&self) -> Resources {
        let memory_mb = self.memory_mb.unwrap_or(Self::DEFAULT_MEMORY_MB);
        let vcores = self.vcores.unwrap_or(1);
        let fpgas = self.fpgas.unwrap_or((!self.bitstream.is_empty()).into());
        Resources::new(memory_mb.into(), vcores.into()).with_fpgas(fpgas.into())
    }

    pub fn outside_heap_mb(&self) -> Option<u32> {
        Some(self.memory_mb?.saturating_sub(self.heap_mb?))
    }

    pub fn most_containers(&self) -> u32 {
        self.max_containers.unwrap_or(bounds::MAX_MEMBERS as u32)
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        bounds::memory("requested_memory_mb", self.memory_mb)?;
        bounds::number("requested_vcores", self.vcores, bounds::MAX_VCORES)?;
        bounds::memory("heap_mb", self.heap_mb)?;
        bounds::memory("overhead_mb", self.overhead_mb)?;
        bounds::memory("python_mb", self.python_mb)?;
        bounds::memory("off_heap_mb", self.off_heap_mb)?;
        bounds::text("java_options", &self.java_options)?;
        bounds::memory("sort_buffer_mb", self.sort_buffer_mb)?;
        bounds::number("fpgas", self.fpgas, bounds::MAX_FPGAS.into())?;
        bounds::text("bitstream", &self.bitstream)?;
        bounds::number("min_executors", self.min_executors, bounds::MAX_TASKS)?;
        bounds::number("max_executors", self.max_executors, bounds::MAX_TASKS)?;
        bounds::number("min_containers", self.min_containers, bounds::MAX_MEMBERS)?;
        bounds::number("max_containers", self.max_containers, bounds::MAX_MEMBERS)
    }
}
