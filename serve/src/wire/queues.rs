//! Converts the tree of queues and the rules of a site's scheduler to and from protobuf.

use yarnwise_domain::{
    Invalid, Preemption, QueueOrdering, QueueRule, QueueRules, QueueSettings, SchedulerKind, SchedulerRules,
    Share, Starvation, UserLimit,
};

use super::pb;

const ORDERINGS: [(QueueOrdering, pb::QueueOrdering); 4] = [
    (QueueOrdering::Fifo, pb::QueueOrdering::Fifo),
    (QueueOrdering::Fair, pb::QueueOrdering::Fair),
    (QueueOrdering::SizeBasedFair, pb::QueueOrdering::SizeBasedFair),
    (QueueOrdering::Drf, pb::QueueOrdering::Drf),
];

pub(super) fn queue(name: &str, rule: &QueueRule) -> pb::Queue {
    pb::Queue {
        name: name.to_owned(),
        guarantee: rule.total_guarantee().min(rule.limit.memory),
        limit: Some(rule.limit.memory),
        vcore_limit: Some(rule.limit.vcores),
        settings: (rule.settings != QueueSettings::default()).then(|| rule.settings.into()),
        children: rule.children.iter().map(|(name, child)| queue(name, child)).collect(),
        on_demand: rule.on_demand.as_ref().map(|rule| Box::new(queue("", rule))),
    }
}

pub(super) fn add_queue(path: &str, queue: &pb::Queue, rules: &mut QueueRules) -> Result<(), Invalid> {
    let mut own = rule(queue)?;
    own.on_demand = queue.on_demand.as_deref().map(rule).transpose()?.map(Box::new);
    rules.add(path, own)?;
    for child in &queue.children {
        add_queue(&format!("{path}.{}", child.name), child, rules)?;
    }
    Ok(())
}

fn rule(queue: &pb::Queue) -> Result<QueueRule, Invalid> {
    let memory = queue.limit.unwrap_or(1.0);
    let mut rule =
        QueueRule::new(queue.guarantee, Share { memory, vcores: queue.vcore_limit.unwrap_or(memory) });
    rule.settings = queue.settings.map(TryInto::try_into).transpose()?.unwrap_or_default();
    Ok(rule)
}

impl From<QueueSettings> for pb::QueueSettings {
    fn from(settings: QueueSettings) -> Self {
        let ordering = ORDERINGS.iter().find(|(own, _)| *own == settings.ordering);
        Self {
            weight: Some(settings.weight),
            minimum_memory: settings.minimum.memory,
            minimum_vcores: settings.minimum.vcores,
            priority: settings.priority,
            ordering: ordering.map_or(0, |&(_, ordering)| ordering.into()),
            user_limit: settings
                .user_limit
                .map(|limit| pb::UserLimit { factor: limit.factor, least_share: Some(limit.least_share) }),
            master_share: settings.master_share,
            max_running_apps: settings.max_running_apps,
            disable_preemption: !settings.is_preemptable,
            below_minimum_seconds: settings.starvation.below_minimum_seconds,
            below_fair_share_seconds: settings.starvation.below_fair_share_seconds,
            fair_share_threshold: Some(settings.starvation.threshold),
        }
    }
}

impl TryFrom<pb::QueueSettings> for QueueSettings {
    type Error = Invalid;

    fn try_from(settings: pb::QueueSettings) -> Result<Self, Invalid> {
        let usual = Self::default();
        let ordering = ORDERINGS.iter().find(|&&(_, ordering)| i32::from(ordering) == settings.ordering);
        Ok(Self {
            weight: settings.weight.unwrap_or(usual.weight),
            minimum: Share { memory: settings.minimum_memory, vcores: settings.minimum_vcores },
            priority: settings.priority,
            ordering: ordering.ok_or_else(|| Invalid::new("a queue's ordering", "is unknown"))?.0,
            user_limit: settings.user_limit.map(|limit| UserLimit {
                factor: limit.factor,
                least_share: limit.least_share.unwrap_or(1.0),
            }),
            master_share: settings.master_share,
            max_running_apps: settings.max_running_apps,
            is_preemptable: !settings.disable_preemption,
            starvation: Starvation {
                below_minimum_seconds: settings.below_minimum_seconds,
                below_fair_share_seconds: settings.below_fair_share_seconds,
                threshold: settings.fair_share_threshold.unwrap_or(usual.starvation.threshold),
            },
        })
    }
}

impl From<&SchedulerRules> for pb::SchedulerRules {
    fn from(rules: &SchedulerRules) -> Self {
        Self {
            fair: rules.kind == SchedulerKind::Fair,
            counts_only_memory: !rules.counts_vcores,
            apps_per_user: rules.apps_per_user,
            apps_by_user: rules.apps_by_user.clone().into_iter().collect(),
            preemption: rules.preemption.map(|preemption| pb::Preemption {
                interval_seconds: Some(preemption.interval_seconds),
                grace_seconds: Some(preemption.grace_seconds),
                most_per_round: Some(preemption.most_per_round),
                ignored_excess: Some(preemption.ignored_excess),
                pace: Some(preemption.pace),
                least_utilisation: Some(preemption.least_utilisation),
            }),
        }
    }
}

impl From<pb::SchedulerRules> for SchedulerRules {
    fn from(rules: pb::SchedulerRules) -> Self {
        let kind = if rules.fair { SchedulerKind::Fair } else { SchedulerKind::Capacity };
        let usual = Preemption::shipped(kind);
        Self {
            kind,
            counts_vcores: !rules.counts_only_memory,
            apps_per_user: rules.apps_per_user,
            apps_by_user: rules.apps_by_user.into_iter().collect(),
            preemption: rules.preemption.map(|preemption| Preemption {
                interval_seconds: preemption.interval_seconds.unwrap_or(usual.interval_seconds),
                grace_seconds: preemption.grace_seconds.unwrap_or(usual.grace_seconds),
                most_per_round: preemption.most_per_round.unwrap_or(usual.most_per_round),
                ignored_excess: preemption.ignored_excess.unwrap_or(usual.ignored_excess),
                pace: preemption.pace.unwrap_or(usual.pace),
                least_utilisation: preemption.least_utilisation.unwrap_or(usual.least_utilisation),
            }),
        }
    }
}
