//! A stage: some tasks, the stages that they wait for, and the containers that run them.

use crate::bounds::{self, Invalid};
use crate::{ContainerGroup, GroupKind};

/// What a client knows of one stage when it submits the job.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct StageRequest {
    pub name: String,
    pub tasks: u32,
    /// The input of all its tasks together.
    pub input_bytes: Option<u64>,
    /// The owner's limit on one task's time.
    pub seconds: Option<f64>,
    /// The names of the stages that must end first. Without a list, that is the stage before.
    pub parents: Option<Vec<String>>,
    /// The stage runs beside the one before, as part of the same gang or elastic application.
    pub is_with_previous: bool,
    pub containers: ContainerGroup,
}

impl StageRequest {
    pub const DEFAULT_NAME: &str = "main";
    /// This names the one stage of a job that is known only from its ResourceManager.
    pub const WHOLE_APPLICATION: &str = "application";
    pub const DRIVER: &str = "driver";

    pub fn named(name: &str, tasks: u32) -> Self {
        Self { name: name.to_owned(), tasks, ..Self::default() }
    }

    /// Returns how many containers the stage needs at once. A pool's gang is its minimum.
    pub fn least_containers(&self) -> u32 {
        match self.containers.kind() {
            GroupKind::Pool => self.containers.min_containers.unwrap_or(1).max(1),
            GroupKind::Gang => self.tasks,
            GroupKind::PerTask => 1,
        }
    }

    /// Returns the bytes of its texts, for caches that are bounded in size.
    pub fn text_bytes(&self) -> usize {
        let parents = self.parents.iter().flatten().map(|parent| size_of::<String>() + parent.len());
        let own = self.name.len() + self.containers.bitstream.len() + self.containers.java_options.len();
        own + parents.sum::<usize>()
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        bounds::text("stage", &self.name)?;
        bounds::number("tasks", Some(self.tasks), bounds::MAX_TASKS)?;
        bounds::bytes("input_bytes", self.input_bytes)?;
        bounds::number("requested_seconds", self.seconds, bounds::MAX_SECONDS)?;
        bounds::names("parents", self.parents.as_deref().unwrap_or_default())?;
        self.containers.validate()?;
        bounds::number("a gang's tasks", Some(self.least_containers()), bounds::MAX_MEMBERS)?;
        if self.containers.max_containers.is_some_and(|most| most < self.least_containers()) {
            return Err(Invalid::new("max_containers", "must be at least 1, and at least min_containers"));
        }
        Ok(())
    }
}
