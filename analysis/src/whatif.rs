//! One workload under several policies.

use rayon::prelude::*;
use yarnwise_domain::{Policy, PolicyError};
use yarnwise_model::ModelFile;
use yarnwise_rm::{Cluster, Replay, ReplayOptions, Stock, StockKind, Workload, replay};
use yarnwise_scheduler::{Learner, Scheduler, Sizing};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PolicyName {
    Fifo,
    Capacity,
    Fair,
    Learned,
}

impl PolicyName {
    pub const ALL: [Self; 4] = [Self::Fifo, Self::Capacity, Self::Fair, Self::Learned];

    pub fn name(self) -> &'static str {
        match self {
            Self::Fifo => "fifo",
            Self::Capacity => "capacity",
            Self::Fair => "fair",
            Self::Learned => "learned",
        }
    }
}

pub struct WhatIf<'a> {
    pub workload: &'a Workload,
    pub cluster: &'a Cluster,
    /// Without one, `learned` starts cold.
    pub model: Option<&'a ModelFile>,
    pub sizing: Sizing,
    pub options: ReplayOptions,
}

impl WhatIf<'_> {
    pub fn run(&self, policies: &[PolicyName]) -> Result<Vec<Replay>, PolicyError> {
        policies
            .par_iter()
            .map(|&name| replay(self.workload, self.cluster, &mut *self.policy(name), self.options))
            .collect()
    }

    fn policy(&self, name: PolicyName) -> Box<dyn Policy> {
        match name {
            PolicyName::Fifo => Box::new(Stock::new(StockKind::Fifo)),
            PolicyName::Capacity => Box::new(Stock::new(StockKind::Capacity)),
            PolicyName::Fair => Box::new(Stock::new(StockKind::Fair)),
            PolicyName::Learned => {
                let mut learner = Learner::new(self.sizing);
                self.model.inspect(|file| learner.adopt(file));
                Box::new(Scheduler::new(learner))
            }
        }
    }
}
