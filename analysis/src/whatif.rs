//! What-if replays: one workload runs on one simulated cluster, under a policy chosen by name.

use yarnwise_domain::{Policy, PolicyError, SchedulerKind, Zone};
use yarnwise_model::ModelFile;
use yarnwise_scheduler::{Learner, Scheduler, System, Systems};
use yarnwise_simulator::{
    BaselineKind, BaselineScheduler, Cluster, Disclosure, Replay, ReplayOptions, Workload, replay,
};
use yarnwise_sizing::Sizing;

use crate::oracle::Oracle;
use crate::resizing::Resizing;
use crate::vpa::Vpa;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PolicyName {
    BaselineScheduler(BaselineKind),
    /// Capacity, with each job sized by the rule of the Kubernetes Vertical Pod Autoscaler.
    CapacityVpa,
    Learned,
    Oracle,
}

/// The parts of yarnwise that `learned` stands for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Deployment {
    /// The plug-in places containers, and `submit` sizes them in steps.
    #[default]
    Full,
    PlugIn,
    /// The site's own scheduler places them.
    Sizing,
    /// As `Full`, but told all that the stub knows at a submission, and cutting sizes at once.
    Ideal,
}

impl Deployment {
    pub const ALL: [Self; 4] = [Self::Full, Self::PlugIn, Self::Sizing, Self::Ideal];

    pub fn name(self) -> &'static str {
        ["full", "plugin", "sizing", "ideal"][self as usize]
    }
}

impl PolicyName {
    pub const FIFO: Self = Self::BaselineScheduler(BaselineKind::Fifo);
    pub const CAPACITY: Self = Self::BaselineScheduler(BaselineKind::Capacity);
    pub const FAIR: Self = Self::BaselineScheduler(BaselineKind::Fair);
    pub const CAPACITY_DEFAULT: Self = Self::BaselineScheduler(BaselineKind::CapacityDefault);
    pub const HAMA: Self = Self::BaselineScheduler(BaselineKind::Hama);
    pub const ALL: [Self; 9] = [
        Self::FIFO,
        Self::CAPACITY,
        Self::FAIR,
        Self::CAPACITY_DEFAULT,
        Self::BaselineScheduler(BaselineKind::FairDefault),
        Self::HAMA,
        Self::CapacityVpa,
        Self::Learned,
        Self::Oracle,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::BaselineScheduler(BaselineKind::Fifo) => "fifo",
            Self::BaselineScheduler(BaselineKind::Capacity) => "capacity",
            Self::BaselineScheduler(BaselineKind::Fair) => "fair",
            Self::BaselineScheduler(BaselineKind::CapacityDefault) => "capacity-default",
            Self::BaselineScheduler(BaselineKind::FairDefault) => "fair-default",
            Self::BaselineScheduler(BaselineKind::Hama) => "hama",
            Self::CapacityVpa => "capacity-vpa",
            Self::Learned => "learned",
            Self::Oracle => "oracle",
        }
    }
}

#[derive(Clone, Copy)]
pub struct WhatIf<'a> {
    pub workload: &'a Workload,
    pub cluster: &'a Cluster,
    /// Without a model, the `learned` policy starts cold.
    pub model: Option<&'a ModelFile>,
    pub sizing: Sizing,
    pub zone: Option<&'a Zone>,
    pub systems: Systems,
    pub deployment: Deployment,
    /// The stock scheduler that the site is taken to run, and that yarnwise is therefore deployed on.
    pub baseline: Option<PolicyName>,
    pub options: ReplayOptions,
}

impl<'a> WhatIf<'a> {
    /// Sets up a replay that starts cold, with every system on.
    pub fn new(workload: &'a Workload, cluster: &'a Cluster, options: ReplayOptions) -> Self {
        Self {
            workload,
            cluster,
            model: None,
            zone: None,
            sizing: Sizing::default(),
            systems: Systems::default(),
            deployment: Deployment::default(),
            baseline: None,
            options,
        }
    }

    pub fn run(&self, name: PolicyName) -> Result<Replay, PolicyError> {
        let stock = |kind| BaselineScheduler::on(self.cluster, kind);
        match name {
            PolicyName::BaselineScheduler(kind) => self.replay(&mut stock(kind)),
            PolicyName::CapacityVpa => self.replay(&mut Resizing::new(
                stock(BaselineKind::Capacity),
                Vpa::new(self.sizing),
                Systems::default(),
            )),
            PolicyName::Learned if self.deployment == Deployment::Sizing => {
                self.replay(&mut Resizing::new(stock(self.own_scheduler()), self.learner(), self.systems))
            }
            PolicyName::Learned => self.replay_plug_in(&mut self.scheduler()),
            PolicyName::Oracle => {
                let oracle = Oracle::new(self.learner(), self.workload, self.sizing.maximum_mb);
                Self { deployment: Deployment::Ideal, ..*self }
                    .replay_plug_in(&mut Scheduler::new(oracle, self.systems))
            }
        }
    }

    /// Returns the scheduler that places containers where yarnwise only sizes them. Hadoop's files outrank a tuned
    /// baseline, since a change may bring another scheduler's.
    fn own_scheduler(&self) -> BaselineKind {
        let configured = self.cluster.config().scheduler.as_ref().map(|rules| rules.kind);
        match (self.baseline, configured) {
            (Some(PolicyName::BaselineScheduler(kind)), _)
                if kind.is_as_shipped() || configured.is_none() =>
            {
                kind
            }
            (_, Some(SchedulerKind::Fair)) => BaselineKind::Fair,
            _ => BaselineKind::Capacity,
        }
    }

    pub(crate) fn replay_plug_in(&self, policy: &mut dyn Policy) -> Result<Replay, PolicyError> {
        let is_on_shipped_capacity = self.baseline == Some(PolicyName::CAPACITY_DEFAULT);
        let own = is_on_shipped_capacity.then(|| self.cluster.under_shipped_capacity());
        WhatIf { cluster: own.as_ref().unwrap_or(self.cluster), ..*self }.replay(policy)
    }

    fn replay(&self, policy: &mut dyn Policy) -> Result<Replay, PolicyError> {
        let disclosure = if self.deployment == Deployment::Ideal {
            Disclosure::Everything
        } else {
            self.options.disclosure
        };
        replay(self.workload, self.cluster, policy, ReplayOptions { disclosure, ..self.options })
    }

    pub(crate) fn scheduler(&self) -> Scheduler<Learner> {
        let is_sizing_off = self.deployment == Deployment::PlugIn;
        Scheduler::new(
            self.learner(),
            if is_sizing_off { self.systems.and_without(System::Sizing) } else { self.systems },
        )
    }

    fn learner(&self) -> Learner {
        let max_cut = self.sizing.max_cut.or((self.deployment == Deployment::Ideal).then_some(1.0));
        let mut learner = Learner::new(Sizing { max_cut, ..self.sizing }).in_zone(self.zone);
        if let Some(file) = self.model {
            learner.adopt(file);
        }
        learner
    }
}
