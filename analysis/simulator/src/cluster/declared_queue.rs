//! Queues as Hadoop's files declare them, and the shares of the cluster that follow.

use std::collections::BTreeMap;

use yarnwise_cluster::{Claim, water_level};
use yarnwise_domain::{Invalid, QueueRule, QueueRules, QueueSettings, Resources, Share, queue_steps};

/// A queue's guarantee or limit, in one of the forms that Hadoop's files allow.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum DeclaredShare {
    OfParent(f64),
    OfCluster(f64),
    /// So many MiB or vcores.
    Absolute(f64),
    /// Weighted queues divide what their siblings' other shares leave.
    Weight(f64),
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct DeclaredAmount {
    pub memory: Option<DeclaredShare>,
    pub vcores: Option<DeclaredShare>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Shares {
    pub share: DeclaredShare,
    /// Fair's `minResources`.
    pub minimum: DeclaredAmount,
    pub maximum: DeclaredAmount,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct DeclaredQueue {
    pub shares: Shares,
    /// Its shares of the nodes that have each label, and the label that its jobs run on.
    pub by_label: BTreeMap<String, Shares>,
    pub label: Option<String>,
    pub settings: QueueSettings,
    pub children: BTreeMap<String, DeclaredQueue>,
    pub on_demand: Option<Box<DeclaredQueue>>,
}

/// Parses a finite number that is not negative and is followed by `ending`.
pub(super) fn number(text: &str, ending: &str) -> Option<f64> {
    text.trim().strip_suffix(ending)?.trim_end().parse().ok().filter(|number| (0.0..1e15).contains(number))
}

/// Parses a size in YARN's notation, such as `4096`, `4Gi` or `4G`, into MiB.
pub(super) fn megabytes(text: &str) -> Option<f64> {
    let mega = f64::from(1 << 20);
    let decimal = [("M", 1e6), ("G", 1e9), ("T", 1e12)];
    let binary = [("", mega), ("Mi", mega), ("Gi", mega * 1024.0), ("Ti", mega * mega)];
    binary.into_iter().chain(decimal).find_map(|(unit, bytes)| Some(number(text, unit)? * bytes / mega))
}

/// The nodes that are shared out: those with one label, or those without any.
#[derive(Clone, Copy)]
pub(super) struct Partition<'a> {
    pub label: Option<&'a str>,
    pub capacity: Resources,
}

impl Default for Shares {
    fn default() -> Self {
        Self {
            share: DeclaredShare::Weight(1.0),
            minimum: DeclaredAmount::default(),
            maximum: DeclaredAmount::default(),
        }
    }
}

impl DeclaredShare {
    fn share(self, parent: f64, whole: u64) -> f64 {
        match self {
            Self::OfParent(part) => part * parent,
            Self::OfCluster(share) => share,
            Self::Absolute(amount) => amount / whole.max(1) as f64,
            Self::Weight(_) => parent,
        }
    }
}

impl DeclaredAmount {
    /// A resource that is not named gets `absent`, and none gets more than its parent.
    fn share(self, absent: Share, parent: Share, whole: Resources) -> Share {
        let memory = self.memory.map_or(absent.memory, |own| own.share(parent.memory, whole.memory_mb()));
        let vcores = self.vcores.map_or(absent.vcores, |own| own.share(parent.vcores, whole.vcores()));
        Share { memory, vcores }.each_min(parent)
    }
}

impl DeclaredQueue {
    /// Works out the rules of this root and of every queue under it.
    pub fn rules(&self, partition: Partition) -> Result<QueueRules, Invalid> {
        let mut rules = QueueRules::default();
        self.resolve("root", self.rule(1.0, Share::ALL, partition), partition, &mut rules)?;
        Ok(rules)
    }

    /// Returns the label of the nodes that this root's queue runs its jobs on, which it may inherit.
    pub fn label_of(&self, path: &str) -> Option<&str> {
        let queues = queue_steps(path)
            .scan(self, |queue, name| queue.children.get(name).inspect(|child| *queue = child));
        queues.filter_map(|queue| queue.label.as_deref()).last().or(self.label.as_deref())
    }

    fn shares(&self, partition: Partition) -> Shares {
        let none = Shares { share: DeclaredShare::OfParent(0.0), ..Shares::default() };
        partition.label.map_or(self.shares, |label| self.by_label.get(label).copied().unwrap_or(none))
    }

    fn rule(&self, guarantee: f64, parent_limit: Share, partition: Partition) -> QueueRule {
        let shares = self.shares(partition);
        let limit = shares.maximum.share(parent_limit, parent_limit, partition.capacity);
        let mut rule = QueueRule::new(guarantee.min(limit.memory), limit);
        let minimum = shares.minimum.share(Share::default(), Share::ALL, partition.capacity);
        rule.settings = QueueSettings { minimum, ..self.settings };
        rule
    }

    /// Absolute amounts come first, then percentages of the rest, then weights.
    fn resolve(
        &self,
        path: &str,
        mut own: QueueRule,
        partition: Partition,
        rules: &mut QueueRules,
    ) -> Result<(), Invalid> {
        let (guarantee, limit, memory_mb) = (own.guarantee, own.limit, partition.capacity.memory_mb());
        let absolute = |child: &Self| match child.shares(partition).share {
            share @ DeclaredShare::Absolute(_) => share.share(0.0, memory_mb),
            _ => 0.0,
        };
        let rest = (guarantee - self.children.values().map(absolute).sum::<f64>()).max(0.0);
        let claim = |child: &Self| {
            let rule = child.rule(0.0, limit, partition);
            match child.shares(partition).share {
                DeclaredShare::Weight(weight) => {
                    Claim { weight, least: rule.settings.minimum.memory, most: rule.limit.memory }
                }
                fixed => Claim { weight: 0.0, least: fixed.share(rest, memory_mb), most: 1.0 },
            }
        };
        let claims: Vec<Claim> = self.children.values().map(claim).collect();
        // A queue that Capacity makes on demand gets what it would as the only one.
        own.on_demand = self.on_demand.as_deref().map(|child| {
            let own = claim(child);
            let level = water_level(guarantee, &[&claims[..], &[own]].concat());
            let has_guarantee = child.settings.user_limit.is_some();
            Box::new(child.rule(
                if has_guarantee { own.at(level).min(guarantee) } else { 0.0 },
                limit,
                partition,
            ))
        });
        rules.add(path, own)?;
        let level = water_level(guarantee, &claims);
        // As in Hadoop, guarantees that add up to more than the parent's are scaled down in proportion.
        let scale = (guarantee / claims.iter().map(|claim| claim.at(level)).sum::<f64>()).min(1.0);
        for ((name, child), claim) in self.children.iter().zip(claims) {
            let rule = child.rule(scale * claim.at(level), limit, partition);
            child.resolve(&format!("{path}.{name}"), rule, partition, rules)?;
        }
        Ok(())
    }
}
