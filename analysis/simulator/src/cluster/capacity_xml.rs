//! Reads `capacity-scheduler.xml`: the tree of queues, their settings, and the scheduler's own.

use serde_json::Value;
use yarnwise_domain::{QueueOrdering, QueueSettings, SchedulerKind, UserLimit};

use super::declared_queue::{DeclaredAmount, DeclaredQueue, DeclaredShare, Shares, megabytes, number};
use super::placement::{PlacementRule, PlacementRules};
use super::properties::{Properties, Property};
use super::site::Site;
use super::{ClusterError, FileSummary};
use crate::BaselineKind;
use crate::baseline::DelayRule;

const PREFIX: &str = "yarn.scheduler.capacity.";
const DEEPEST_QUEUE: usize = 50;
const MOST_APPS: f64 = u32::MAX as f64;

struct Reader<'r, 'a, 'x> {
    properties: &'r mut Properties<'a, 'x>,
    summary: &'r mut FileSummary,
    counts_vcores: bool,
}

/// Does nothing unless the properties list queues.
pub(super) fn apply(
    site: &mut Site,
    properties: &mut Properties,
    summary: &mut FileSummary,
) -> Result<(), ClusterError> {
    if !properties.has(&format!("{PREFIX}root.queues")) {
        return Ok(());
    }
    site.start_over(SchedulerKind::Capacity);
    summary.scheduler = Some(BaselineKind::Capacity);
    let calculator = properties.take(&format!("{PREFIX}resource-calculator"));
    site.capacity_counts_vcores =
        calculator.is_some_and(|class| class.text.ends_with("DominantResourceCalculator"));
    let mut reader = Reader { properties, summary, counts_vcores: site.capacity_counts_vcores };
    let usual = reader.settings("", QueueSettings::shipped(SchedulerKind::Capacity))?;
    site.queues = Some(reader.queue("root", usual, true)?);
    site.placement = reader.placement()?;
    reader.offers(site)?;
    reader.user_caps(site)
}

impl<'a, 'x> Reader<'_, 'a, 'x> {
    fn take(&mut self, key: &str) -> Option<Property<'a, 'x>> {
        self.properties.take(&format!("{PREFIX}{key}"))
    }

    fn number(&mut self, key: &str, least: f64, most: f64) -> Result<Option<f64>, ClusterError> {
        self.properties.number(&format!("{PREFIX}{key}"), least..=most)
    }

    fn flag(&mut self, key: &str) -> Option<bool> {
        self.properties.flag(&format!("{PREFIX}{key}"))
    }

    fn offers(&mut self, site: &mut Site) -> Result<(), ClusterError> {
        let count = |given: f64| (given >= 0.0).then_some(given as u64);
        let rules = &mut site.capacity_offers;
        if let Some(most) = self.number("per-node-heartbeat.maximum-container-assignments", -1.0, 1e10)? {
            rules.most_containers = count(most).map(|most| most.max(1));
        }
        if self.flag("per-node-heartbeat.multiple-assignments-enabled") == Some(false) {
            rules.most_containers = Some(1);
        }
        if let Some(most) = self.number("per-node-heartbeat.maximum-offswitch-assignments", -1.0, 1e10)? {
            rules.most_off_switch = Some(most.max(1.0) as u64);
        }
        if let DelayRule::Capacity { for_node, for_rack } = &mut rules.delay {
            *for_node =
                self.number("node-locality-delay", -1.0, 1e10)?.map_or(*for_node, |offers| offers as u64);
            *for_rack = self.number("rack-locality-additional-delay", -1.0, 1e10)?.and_then(count);
        }
        Ok(())
    }

    fn user_caps(&mut self, site: &mut Site) -> Result<(), ClusterError> {
        site.apps_per_user = self.number("user.max-parallel-apps", 0.0, MOST_APPS)?.map(|most| most as u32);
        let prefix = format!("{PREFIX}user.");
        for property in self.properties.unread_under(&prefix) {
            if let Some(user) = property.key[prefix.len()..].strip_suffix(".max-parallel-apps") {
                site.apps_by_user.insert(user.to_owned(), property.number(0.0..=MOST_APPS)? as u32);
            }
        }
        Ok(())
    }

    fn placement(&mut self) -> Result<Option<PlacementRules>, ClusterError> {
        let is_json =
            self.take("mapping-rule-format").is_some_and(|format| format.text.eq_ignore_ascii_case("json"));
        let mut rules = Vec::new();
        if let Some(property) = self.take("mapping-rule-json").filter(|_| is_json) {
            let json: Value = serde_json::from_str(property.text).unwrap_or_default();
            let parsed = json["rules"]
                .as_array()
                .and_then(|rules| rules.iter().map(PlacementRule::from_json).collect());
            rules =
                parsed.ok_or_else(|| property.refusal("JSON with a list of rules, each with a policy"))?;
        }
        let lists = [
            ("queue-mappings", PlacementRule::parse_mapping as fn(&str) -> _),
            ("queue-placement-rules.app-name", PlacementRule::parse_name_mapping),
        ];
        for (key, parse) in lists {
            let Some(property) = self.take(key).filter(|_| !is_json) else { continue };
            for text in property.text.split(',').map(str::trim).filter(|text| !text.is_empty()) {
                rules.push(
                    parse(text).ok_or_else(|| property.refusal("a list of mappings, such as u:ann:etl"))?,
                );
            }
        }
        if rules.iter().any(PlacementRule::needs_groups) {
            self.summary.note_unmodelled("mappings by group, whose jobs keep their logged queues");
        }
        let overrides = self.flag("queue-mappings-override.enable") == Some(true);
        Ok((!rules.is_empty()).then_some(PlacementRules { rules, overrides }))
    }

    /// Reads the settings whose keys start with `prefix`, over those that hold without them.
    fn settings(&mut self, prefix: &str, mut settings: QueueSettings) -> Result<QueueSettings, ClusterError> {
        let mut number = |key: &str, least, most| self.number(&format!("{prefix}{key}"), least, most);
        let usual = settings.user_limit.unwrap_or(UserLimit { factor: None, least_share: 1.0 });
        settings.user_limit = Some(UserLimit {
            factor: number("user-limit-factor", -1.0, 1e9)?
                .map_or(usual.factor, |factor| (factor >= 0.0).then_some(factor)),
            least_share: number("minimum-user-limit-percent", 0.0, 100.0)?
                .map_or(usual.least_share, |percent| percent / 100.0),
        });
        let master_share = number("maximum-am-resource-percent", -1.0, 100.0)?;
        settings.master_share = master_share.map(|share| share.clamp(0.0, 1.0)).or(settings.master_share);
        let most_apps = number("max-parallel-apps", 0.0, MOST_APPS)?;
        settings.max_running_apps = most_apps.map(|most| most as u32).or(settings.max_running_apps);
        if prefix.is_empty() {
            return Ok(settings);
        }
        settings.priority =
            number("priority", -1e9, 1e9)?.map_or(settings.priority, |priority| priority as u32);
        let is_size_based =
            self.flag(&format!("{prefix}ordering-policy.fair.enable-size-based-weight")) == Some(true);
        let policy = self.take(&format!("{prefix}ordering-policy"));
        if policy.is_some_and(|policy| policy.text == "fair" || policy.text.ends_with(".FairOrderingPolicy"))
        {
            settings.ordering =
                if is_size_based { QueueOrdering::SizeBasedFair } else { QueueOrdering::Fair };
        }
        if let Some(is_disabled) = self.flag(&format!("{prefix}disable_preemption")) {
            settings.is_preemptable = !is_disabled;
        }
        Ok(settings)
    }

    fn amount(&mut self, key: &str) -> Result<DeclaredAmount, ClusterError> {
        let Some(property) = self.take(key).filter(|property| property.text.parse() != Ok(-1.0)) else {
            return Ok(DeclaredAmount::default());
        };
        let relative = |text, ending| {
            let percent = number(text, ending).filter(|&percent| percent <= 100.0);
            percent
                .map(|percent| DeclaredShare::OfParent(percent / 100.0))
                .or(number(text, "w").map(DeclaredShare::Weight))
        };
        let amount = match property.text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            None => relative(property.text, "")
                .map(|share| DeclaredAmount { memory: Some(share), vcores: Some(share) }),
            Some(vector) => {
                let of = |name: &str| {
                    let (_, size) = vector
                        .split(',')
                        .filter_map(|pair| pair.split_once('='))
                        .find(|pair| pair.0.trim().starts_with(name))?;
                    megabytes(size).map(DeclaredShare::Absolute).or(relative(size, "%"))
                };
                of("memory").map(|memory| DeclaredAmount {
                    memory: Some(memory),
                    vcores: of("vcores").filter(|_| self.counts_vcores),
                })
            }
        };
        let forms = "a percentage from 0 to 100, a weight such as 2w, or [memory=10240,vcores=12]";
        amount.ok_or_else(|| {
            ClusterError::of(property.element, format!("{key} is {:?}; give {forms}", property.text))
        })
    }

    fn shares(&mut self, prefix: &str, usual: DeclaredShare) -> Result<Shares, ClusterError> {
        let capacity = self.amount(&format!("{prefix}capacity"))?;
        if matches!(capacity.vcores, Some(DeclaredShare::Absolute(_))) {
            self.summary.note_unmodelled("vcores in a capacity, which follows the share of memory");
        }
        let share = capacity.memory.unwrap_or(usual);
        let maximum = self.amount(&format!("{prefix}maximum-capacity"))?;
        if let (DeclaredShare::OfParent(share), Some(DeclaredShare::OfParent(maximum))) =
            (share, maximum.memory)
            && share > maximum
        {
            self.summary.note_unmodelled("a capacity above its maximum-capacity, which is lowered to that");
        }
        Ok(Shares { share, maximum, ..Shares::default() })
    }

    /// `usual` has the settings of the whole scheduler, and `is_preemptable` is the parent's.
    fn queue(
        &mut self,
        path: &str,
        usual: QueueSettings,
        is_preemptable: bool,
    ) -> Result<DeclaredQueue, ClusterError> {
        let prefix = format!("{path}.");
        let mut queue = DeclaredQueue {
            shares: self.shares(&prefix, DeclaredShare::OfParent(0.0))?,
            ..DeclaredQueue::default()
        };
        let has_priorities = self
            .properties
            .unread_under(&format!("{PREFIX}{prefix}ordering-policy"))
            .any(|policy| policy.text == "priority-utilization");
        queue.settings = self.settings(&prefix, QueueSettings { is_preemptable, ..usual })?;
        self.labels(&prefix, &mut queue)?;
        queue.on_demand =
            self.template(&prefix, QueueSettings { is_preemptable: queue.settings.is_preemptable, ..usual })?;
        let Some(list) = self.take(&format!("{path}.queues")) else { return Ok(queue) };
        for name in list.text.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            if name.contains('.')
                || path.matches('.').count() > DEEPEST_QUEUE
                || queue.children.contains_key(name)
            {
                let cause = format!(
                    "the queue {name:?} has a dot in its name, comes twice, or lies over {DEEPEST_QUEUE} levels deep"
                );
                return Err(ClusterError::of(list.element, cause));
            }
            let mut child = self.queue(&format!("{path}.{name}"), usual, queue.settings.is_preemptable)?;
            child.settings.priority *= u32::from(has_priorities);
            queue.children.insert(name.to_owned(), child);
        }
        self.check_percentages(path, &queue, list)?;
        Ok(queue)
    }

    fn labels(&mut self, prefix: &str, queue: &mut DeclaredQueue) -> Result<(), ClusterError> {
        queue.label =
            self.take(&format!("{prefix}default-node-label-expression")).map(|label| label.text.to_owned());
        let start = format!("{PREFIX}{prefix}accessible-node-labels.");
        let keys = self
            .properties
            .unread_under(&start)
            .filter_map(|property| property.key[start.len()..].strip_suffix(".capacity"));
        for label in keys.collect::<Vec<&str>>() {
            let shares = self
                .shares(&format!("{prefix}accessible-node-labels.{label}."), DeclaredShare::OfParent(0.0))?;
            queue.by_label.insert(label.to_owned(), shares);
        }
        Ok(())
    }

    /// Returns the queue that this parent makes on demand, if it makes any.
    fn template(
        &mut self,
        prefix: &str,
        usual: QueueSettings,
    ) -> Result<Option<Box<DeclaredQueue>>, ClusterError> {
        let mut queue = DeclaredQueue::default();
        let mut paths = vec![prefix.to_owned()];
        let templates: &[&str] =
            if self.flag(&format!("{prefix}auto-queue-creation-v2.enabled")) == Some(true) {
                let user_limit = usual.user_limit.map(|limit| UserLimit { factor: None, ..limit });
                queue.settings = QueueSettings { user_limit, master_share: Some(1.0), ..usual };
                queue.shares.share = DeclaredShare::Weight(1.0);
                paths.splice(..0, wildcards_of(prefix));
                &["auto-queue-creation-v2.template.", "auto-queue-creation-v2.leaf-template."]
            } else if self.flag(&format!("{prefix}auto-create-child-queue.enabled")) == Some(true) {
                queue.settings = usual;
                queue.shares.share = DeclaredShare::OfParent(0.0);
                &["leaf-queue-template."]
            } else {
                return Ok(None);
            };
        for prefix in
            templates.iter().flat_map(|template| paths.iter().map(move |path| format!("{path}{template}")))
        {
            let shares = self.shares(&prefix, queue.shares.share)?;
            let maximum = if shares.maximum.memory.is_some() { shares.maximum } else { queue.shares.maximum };
            queue.shares = Shares { maximum, ..shares };
            queue.settings = self.settings(&prefix, queue.settings)?;
        }
        Ok(Some(Box::new(queue)))
    }

    fn check_percentages(
        &self,
        path: &str,
        queue: &DeclaredQueue,
        list: Property,
    ) -> Result<(), ClusterError> {
        let percents = queue.children.values().map(|child| match child.shares.share {
            DeclaredShare::OfParent(part) => Some(100.0 * part),
            _ => None,
        });
        let Some(total) =
            percents.sum::<Option<f64>>().filter(|&total| total > 0.0 && (total - 100.0).abs() > 0.05)
        else {
            return Ok(());
        };
        let prefix = format!("{PREFIX}{path}.");
        let is_slip =
            |key: &&str| key.rsplit('.').next().is_some_and(|last| yarnwise_text::is_slip(last, "capacity"));
        let misspelt_key = self.properties.unread_under(&prefix).map(|property| property.key).find(is_slip);
        let hint = misspelt_key.map(|key| format!("; did you mean capacity in {key}?")).unwrap_or_default();
        Err(ClusterError::of(
            list.element,
            format!("the capacities below {path} add up to {total:.1}, and must to 100{hint}"),
        ))
    }
}

/// A template may have `*` for the last one or two queues of a path, but not for the root. The widest comes first.
fn wildcards_of(prefix: &str) -> Vec<String> {
    let steps: Vec<&str> = prefix.split_terminator('.').collect();
    let with_wildcards =
        |count: usize| format!("{}.{}", steps[..steps.len() - count].join("."), "*.".repeat(count));
    (1..steps.len().min(3)).rev().map(with_wildcards).collect()
}
