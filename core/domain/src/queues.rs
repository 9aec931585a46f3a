//! The administrator's tree of queues, and how queues are named.

use std::collections::BTreeMap;

use crate::{Invalid, QueueSettings, Share, bounds};

const ROOT: &str = "root";
/// The tree may have so many queues, parents included.
const MAX_QUEUES: usize = 20_000;
/// In a deeper path, the rest counts as one name.
const MAX_DEPTH: usize = 64;
const MAX_PATH_BYTES: usize = 4096;

/// A queue that is not listed has no guarantee and no limit of its own.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct QueueRules {
    root: QueueRule,
    count: usize,
}

/// Shares are of the whole cluster, from 0 to 1.
#[derive(Debug, Clone, PartialEq)]
pub struct QueueRule {
    pub guarantee: f64,
    /// The limit binds the queue and all that is under it, together.
    pub limit: Share,
    pub settings: QueueSettings,
    pub children: BTreeMap<String, QueueRule>,
    /// A child that is not listed is made on demand, from this rule, and so is anything under it.
    pub on_demand: Option<Box<QueueRule>>,
    /// It is false for a parent that only its children's paths imply.
    is_listed: bool,
}

impl Default for QueueRule {
    fn default() -> Self {
        Self {
            guarantee: 0.0,
            limit: Share::ALL,
            settings: QueueSettings::default(),
            children: BTreeMap::new(),
            on_demand: None,
            is_listed: false,
        }
    }
}

/// Returns the one spelling of a queue's path, which leaves out `root.`.
pub fn queue_name(given: &str) -> &str {
    match given.strip_prefix("root.").unwrap_or(given) {
        "" => "default",
        name => name,
    }
}

/// Capacity lets a job name its queue by the leaf alone. Returns `path` if `given` is its leaf.
pub fn full_queue<'a>(given: &'a str, path: &'a str) -> &'a str {
    if path.rsplit_once('.').is_some_and(|(_, leaf)| leaf == given) { path } else { given }
}

/// Returns whether `queue` is `parent`, or lies under it.
pub fn is_under_queue(queue: &str, parent: &str) -> bool {
    let rest = queue_name(queue).strip_prefix(queue_name(parent));
    parent == ROOT || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Returns the names on the way from the root down to a queue.
pub fn queue_steps(path: &str) -> impl Iterator<Item = &str> {
    queue_name(path).splitn(MAX_DEPTH, '.').filter(move |_| path != ROOT)
}

impl QueueRules {
    /// Each queue comes with its path, its guarantee and its limit.
    pub fn of<'a>(queues: impl IntoIterator<Item = (&'a str, f64, f64)>) -> Result<Self, Invalid> {
        let mut rules = Self::default();
        for (path, guarantee, limit) in queues {
            rules.add(path, QueueRule::new(guarantee, Share::even(limit)))?;
        }
        Ok(rules)
    }

    /// Lists a queue, and adds any parents that its path implies. Its children are added apart.
    pub fn add(&mut self, path: &str, listed: QueueRule) -> Result<(), Invalid> {
        if path.len() > MAX_PATH_BYTES {
            return Err(Invalid::new("a queue's name", format!("is longer than {MAX_PATH_BYTES} bytes")));
        }
        listed.validate()?;
        let mut rule = &mut self.root;
        for name in queue_steps(path) {
            self.count += usize::from(!rule.children.contains_key(name));
            rule = rule.children.entry(name.to_owned()).or_default();
        }
        if rule.is_listed {
            return Err(Invalid::new("queue", format!("{:?} appears twice", queue_name(path))));
        }
        *rule = QueueRule { children: std::mem::take(&mut rule.children), is_listed: true, ..listed };
        bounds::number("the number of queues", Some(self.count as f64), MAX_QUEUES as f64)
    }

    pub fn root(&self) -> &QueueRule {
        &self.root
    }

    pub fn is_empty(&self) -> bool {
        self.root.children.is_empty() && !self.root.is_listed
    }

    pub fn find(&self, path: &str) -> Option<&QueueRule> {
        queue_steps(path).try_fold(&self.root, |rule, name| rule.children.get(name))
    }

    /// Returns the rule of each queue on the way from the root down to this one. A queue that is neither listed
    /// nor made on demand has none.
    pub fn along<'a>(&'a self, path: &'a str) -> impl Iterator<Item = (&'a str, Option<&'a QueueRule>)> {
        let mut parent = ParentRule::Listed(&self.root);
        queue_steps(path).map(move |name| {
            parent = parent.child(name);
            (name, parent.rule())
        })
    }

    /// Says whether the queue is listed, or would be made on demand.
    pub fn allows(&self, path: &str) -> bool {
        self.along(path).all(|(_, rule)| rule.is_some())
    }

    /// Changes the settings of every queue, given its rule. Any other queue follows `of_others`.
    pub fn change_settings(&mut self, of_others: &QueueRule, change: &impl Fn(&QueueRule) -> QueueSettings) {
        self.root.change_settings(of_others, change);
    }

    /// Returns each queue that has no children, with its path from `root`.
    pub fn leaves(&self) -> Vec<(String, &QueueRule)> {
        let mut leaves = Vec::new();
        let mut unvisited = vec![(ROOT.to_owned(), &self.root)];
        while let Some((path, rule)) = unvisited.pop() {
            for (name, child) in rule.children.iter().rev() {
                unvisited.push((format!("{path}.{name}"), child));
            }
            if rule.children.is_empty() && rule.is_listed {
                leaves.push((path, rule));
            }
        }
        leaves
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        match self.root.leaves_guarantee() {
            total if total > 1.001 => {
                Err(Invalid::new("the queues' guarantees", format!("add up to {total:.3}, which is over 1")))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
enum ParentRule<'a> {
    Listed(&'a QueueRule),
    OnDemand(&'a QueueRule),
    Unlisted,
}

impl<'a> ParentRule<'a> {
    fn child(self, name: &str) -> Self {
        let Self::Listed(parent) = self else { return self };
        let on_demand = || parent.on_demand.as_deref().map_or(Self::Unlisted, Self::OnDemand);
        parent.children.get(name).map_or_else(on_demand, Self::Listed)
    }

    fn rule(self) -> Option<&'a QueueRule> {
        match self {
            Self::Listed(rule) | Self::OnDemand(rule) => Some(rule),
            Self::Unlisted => None,
        }
    }
}

impl QueueRule {
    pub fn new(guarantee: f64, limit: Share) -> Self {
        Self { guarantee, limit, ..Self::default() }
    }

    /// A parent that is only implied is guaranteed what its children are.
    pub fn total_guarantee(&self) -> f64 {
        if self.is_listed || self.children.is_empty() {
            return self.guarantee;
        }
        self.children.values().map(Self::total_guarantee).sum()
    }

    fn leaves_guarantee(&self) -> f64 {
        if self.children.is_empty() {
            return self.guarantee;
        }
        self.children.values().map(Self::leaves_guarantee).sum()
    }

    fn change_settings(&mut self, of_others: &Self, change: &impl Fn(&Self) -> QueueSettings) {
        self.settings = change(self);
        match &mut self.on_demand {
            Some(rule) => rule.settings = change(rule),
            None => self.on_demand = Some(Box::new(of_others.clone())),
        }
        for child in self.children.values_mut() {
            child.change_settings(of_others, change);
        }
    }

    fn validate(&self) -> Result<(), Invalid> {
        bounds::number("a queue's limit", Some(self.limit.memory), 1.0)?;
        bounds::number("a queue's limit of vcores", Some(self.limit.vcores), 1.0)?;
        bounds::number("a queue's guarantee", Some(self.guarantee), self.limit.memory)?;
        self.settings.validate()?;
        self.on_demand.as_deref().map_or(Ok(()), Self::validate)
    }
}
