//! The baseline schedulers, and the rules that each follows on a given cluster.

use yarnwise_cluster::QueueMapping;
use yarnwise_domain::{
    Config, QueueOrdering, QueueRule, QueueRules, QueueSettings, SchedulerKind, SchedulerRules, Share,
};

/// The shares of the cluster that application masters may hold under the tuned baselines. Among shares from
/// 0.1 to 0.3, these do best on the built-in scenarios.
const TUNED_CAPACITY_MASTER_SHARE: f64 = 0.15;
const TUNED_FAIR_MASTER_SHARE: f64 = 0.1;
/// Queues without a guarantee go last, and share evenly among themselves.
const LEAST_WEIGHT: f64 = 1e-6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BaselineKind {
    Fifo,
    /// `Capacity` and `Fair` are the site's own scheduler, if its files configure that one. Otherwise they are
    /// tuned as a good administrator would tune them: several containers a heartbeat, free borrowing, every
    /// resource counted, and the longest locality delay that each allows.
    Capacity,
    Fair,
    /// `CapacityDefault` and `FairDefault` have the settings that Hadoop ships with.
    CapacityDefault,
    FairDefault,
    /// Gangs start one at a time, in order of asking, ahead of other jobs. Those are scheduled as under
    /// `Capacity`.
    Hama,
}

impl BaselineKind {
    /// FIFO belongs to neither.
    pub(crate) fn family(self) -> Option<SchedulerKind> {
        match self {
            Self::Fifo => None,
            Self::Capacity | Self::CapacityDefault | Self::Hama => Some(SchedulerKind::Capacity),
            Self::Fair | Self::FairDefault => Some(SchedulerKind::Fair),
        }
    }

    pub fn is_as_shipped(self) -> bool {
        matches!(self, Self::CapacityDefault | Self::FairDefault)
    }

    /// Says whether this is the scheduler that the site's files configure.
    pub(super) fn is_of_site(self, config: &Config) -> bool {
        !self.is_as_shipped()
            && config.scheduler.as_ref().is_some_and(|rules| Some(rules.kind) == self.family())
    }

    /// Returns the cap that a good administrator would set, for a scheduler that has none from Hadoop's settings.
    pub(super) fn tuned_master_share(self, config: &Config) -> Option<f64> {
        let family = self.family().filter(|_| !self.is_as_shipped() && !self.is_of_site(config))?;
        Some(config.master_share.unwrap_or(match family {
            SchedulerKind::Capacity => TUNED_CAPACITY_MASTER_SHARE,
            SchedulerKind::Fair => TUNED_FAIR_MASTER_SHARE,
        }))
    }

    pub(super) fn queue_mapping(self) -> QueueMapping {
        match self {
            Self::Fifo | Self::CapacityDefault => QueueMapping::OneQueue,
            Self::Fair | Self::FairDefault => QueueMapping::ByUser,
            Self::Capacity | Self::Hama => QueueMapping::AsNamed,
        }
    }

    /// Returns the configuration as this scheduler would have it. It keeps the queues' guarantees and limits.
    pub(super) fn rules(self, config: &Config) -> Config {
        let mut own = config.clone();
        own.gang_slots_per_user = config.gang_slots_per_user.filter(|_| self == Self::Hama);
        if self.is_of_site(config) {
            return own;
        }
        let kind = self.family().unwrap_or(SchedulerKind::Capacity);
        let counts_vcores = !matches!(self, Self::Fifo | Self::CapacityDefault);
        own.scheduler = Some(SchedulerRules { counts_vcores, ..SchedulerRules::shipped(kind) });
        let usual = match self {
            Self::CapacityDefault | Self::FairDefault => QueueSettings::shipped(kind),
            Self::Fair => QueueSettings { ordering: QueueOrdering::Drf, ..QueueSettings::default() },
            _ => QueueSettings::default(),
        };
        if self == Self::Fifo {
            own.queues = QueueRules::default();
        }
        give_settings(&mut own.queues, usual, config.scheduler.is_some());
        own
    }
}

/// Gives queues that have only guarantees and limits the settings of a scheduler. For Fair, the guarantees act as
/// weights or as minimums.
pub(crate) fn give_settings(queues: &mut QueueRules, usual: QueueSettings, are_weights: bool) {
    let settings = |rule: &QueueRule| {
        let guarantee = rule.total_guarantee();
        QueueSettings {
            weight: if are_weights { guarantee.max(LEAST_WEIGHT) } else { usual.weight },
            minimum: Share::even(if are_weights { 0.0 } else { guarantee }),
            // A user's limit is a multiple of the guarantee, so without one it would let nobody in.
            user_limit: usual.user_limit.filter(|_| guarantee > 0.0),
            ..usual
        }
    };
    // Where no queue is listed, Capacity as shipped has one, which is the whole cluster.
    let has_one_queue = queues.is_empty() && usual.user_limit.is_some();
    let mut of_others = QueueRule::new(f64::from(has_one_queue), Share::ALL);
    of_others.settings = settings(&of_others);
    queues.change_settings(&of_others, &settings);
}
