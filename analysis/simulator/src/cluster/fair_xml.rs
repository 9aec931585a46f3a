//! Reads `fair-scheduler.xml`: the queues, their settings, the caps on users and the placement rules. A queue's
//! guarantee is its fair share when every listed queue is busy.

use roxmltree::Node;
use yarnwise_domain::{QueueOrdering, QueueSettings, SchedulerKind};

use super::declared_queue::{DeclaredAmount, DeclaredQueue, DeclaredShare, megabytes, number};
use super::placement::{PlacementRule, PlacementRules, REJECT};
use super::properties::text_of;
use super::site::Site;
use super::{ClusterError, FileSummary};
use crate::BaselineKind;

const MODELLED: [&str; 7] =
    ["queue", "weight", "minResources", "maxResources", "maxRunningApps", "maxAMShare", "schedulingPolicy"];

pub(super) fn apply(
    site: &mut Site,
    allocations: Node,
    summary: &mut FileSummary,
) -> Result<(), ClusterError> {
    site.start_over(SchedulerKind::Fair);
    summary.scheduler = Some(BaselineKind::Fair);
    let mut usual = usual_queue();
    for element in elements(allocations) {
        match element.tag_name().name() {
            "userMaxAppsDefault" => site.apps_per_user = Some(count(element)?),
            "user" => {
                for cap in elements(element).filter(|cap| cap.has_tag_name("maxRunningApps")) {
                    site.apps_by_user
                        .insert(element.attribute("name").unwrap_or_default().to_owned(), count(cap)?);
                }
            }
            "queuePlacementPolicy" => site.placement = Some(placement(element, summary)?),
            "queueMaxAppsDefault" => read_setting("maxRunningApps", element, &mut usual, summary)?,
            "queueMaxResourcesDefault" => read_setting("maxResources", element, &mut usual, summary)?,
            "queueMaxAMShareDefault" => read_setting("maxAMShare", element, &mut usual, summary)?,
            "defaultQueueSchedulingPolicy" | "defaultQueueSchedulingMode" => {
                read_setting("schedulingPolicy", element, &mut usual, summary)?
            }
            "defaultMinSharePreemptionTimeout" => {
                read_setting("minSharePreemptionTimeout", element, &mut usual, summary)?
            }
            "defaultFairSharePreemptionTimeout" | "fairSharePreemptionTimeout" => {
                read_setting("fairSharePreemptionTimeout", element, &mut usual, summary)?
            }
            "defaultFairSharePreemptionThreshold" => {
                read_setting("fairSharePreemptionThreshold", element, &mut usual, summary)?
            }
            other => summary.note_if_misspelt(other, &MODELLED),
        }
    }
    // The defaults for the most resources and applications do not bind the root.
    let mut root = DeclaredQueue {
        settings: QueueSettings { max_running_apps: None, ..usual.settings },
        ..usual_queue()
    };
    let listed_root = elements(allocations)
        .find(|queue| is_queue(*queue) && queue.attribute("name").map(str::trim) == Some("root"));
    read_queue(&mut root, listed_root.unwrap_or(allocations), &usual, summary)?;
    add_default_queue(&mut root);
    site.queues = Some(root);
    Ok(())
}

/// Returns the queues that Fair has without a file.
pub(super) fn queues_without_file() -> DeclaredQueue {
    let mut root = DeclaredQueue { on_demand: Some(Box::new(usual_queue())), ..usual_queue() };
    add_default_queue(&mut root);
    root
}

fn usual_queue() -> DeclaredQueue {
    DeclaredQueue { settings: QueueSettings::shipped(SchedulerKind::Fair), ..DeclaredQueue::default() }
}

fn add_default_queue(root: &mut DeclaredQueue) {
    if let Some(usual) = &root.on_demand {
        root.children.entry("default".into()).or_insert_with(|| (**usual).clone());
    }
}

fn elements<'a, 'x>(parent: Node<'a, 'x>) -> impl Iterator<Item = Node<'a, 'x>> {
    parent.children().filter(Node::is_element)
}

fn is_queue(element: Node) -> bool {
    element.has_tag_name("queue") || element.has_tag_name("pool")
}

fn text<'a>(element: Node<'a, '_>) -> &'a str {
    text_of(element).unwrap_or_default()
}

fn refusal(element: Node, forms: &str) -> ClusterError {
    ClusterError::of(element, format!("{} is {:?}; give {forms}", element.tag_name().name(), text(element)))
}

fn count(element: Node) -> Result<u32, ClusterError> {
    text(element).parse().map_err(|_| refusal(element, "a whole number that is not negative"))
}

/// A child inherits its parent's rules for preemption, and takes its other settings from `usual`.
fn read_queue(
    queue: &mut DeclaredQueue,
    own: Node,
    usual: &DeclaredQueue,
    summary: &mut FileSummary,
) -> Result<(), ClusterError> {
    let is_listed = is_queue(own);
    for element in elements(own).filter(|&element| is_listed && !is_queue(element)) {
        read_setting(element.tag_name().name(), element, queue, summary)?;
    }
    let QueueSettings { is_preemptable, starvation, .. } = queue.settings;
    let inherited = DeclaredQueue {
        settings: QueueSettings { is_preemptable, starvation, ..usual.settings },
        ..usual.clone()
    };
    for element in elements(own).filter(|&element| is_queue(element)) {
        let name = element
            .attribute("name")
            .map(str::trim)
            .filter(|name| !name.is_empty() && !queue.children.contains_key(*name));
        let name = name.ok_or_else(|| ClusterError::of(element, "a queue needs a name of its own"))?;
        let mut child = inherited.clone();
        read_queue(&mut child, element, usual, summary)?;
        queue.children.insert(name.to_owned(), child);
    }
    if !is_listed
        || !queue.children.is_empty()
        || own.attribute("type") == Some("parent")
        || own.attribute("name") == Some("root")
    {
        let mut on_demand = inherited;
        for element in elements(own).filter(|element| element.has_tag_name("maxChildResources")) {
            read_setting("maxResources", element, &mut on_demand, summary)?;
        }
        queue.on_demand = Some(Box::new(on_demand));
    }
    Ok(())
}

fn read_setting(
    tag: &str,
    element: Node,
    queue: &mut DeclaredQueue,
    summary: &mut FileSummary,
) -> Result<(), ClusterError> {
    let value = text(element);
    let number = || number(value, "").ok_or_else(|| refusal(element, "a number that is not negative"));
    let amount = || {
        resources(value).ok_or_else(|| refusal(element, "an amount such as \"4096 mb, 2 vcores\" or \"50%\""))
    };
    let settings = &mut queue.settings;
    match tag {
        "weight" => {
            settings.weight = number()?;
            queue.shares.share = DeclaredShare::Weight(settings.weight);
        }
        "minResources" => queue.shares.minimum = amount()?,
        "maxResources" => queue.shares.maximum = amount()?,
        "maxRunningApps" => settings.max_running_apps = Some(count(element)?),
        "maxAMShare" if value.trim_end_matches('f').parse() == Ok(-1.0) => settings.master_share = None,
        "maxAMShare" => settings.master_share = Some(number()?.min(1.0)),
        "schedulingPolicy" | "schedulingMode" => {
            settings.ordering = match value.to_lowercase().as_str() {
                "fair" => QueueOrdering::Fair,
                "drf" => QueueOrdering::Drf,
                "fifo" => QueueOrdering::Fifo,
                _ => {
                    summary.note_unmodelled("a schedulingPolicy of the site's own");
                    settings.ordering
                }
            }
        }
        "allowPreemptionFrom" => settings.is_preemptable &= value.eq_ignore_ascii_case("true"),
        "minSharePreemptionTimeout" => settings.starvation.below_minimum_seconds = Some(number()?),
        "fairSharePreemptionTimeout" => settings.starvation.below_fair_share_seconds = Some(number()?),
        "fairSharePreemptionThreshold" => settings.starvation.threshold = number()?.min(1.0),
        "maxContainerAllocation" => summary.note_unmodelled(tag),
        other => summary.note_if_misspelt(other, &MODELLED),
    }
    Ok(())
}

/// Parses `4096 mb, 2 vcores`, `4096 mb 2 vcores`, `memory-mb=4096, vcores=2`, `50% memory, 50% cpu` or `50%`.
fn resources(text: &str) -> Option<DeclaredAmount> {
    let percent = |text: &str| number(text, "%").map(|percent| DeclaredShare::OfCluster(percent / 100.0));
    if let Some(share) = percent(text) {
        return Some(DeclaredAmount { memory: Some(share), vcores: Some(share) });
    }
    let mut amount = DeclaredAmount::default();
    if text.contains('=') {
        for (name, size) in text.split(',').map(|pair| pair.split_once('=')).collect::<Option<Vec<_>>>()? {
            let share = Some(percent(size).or(megabytes(size).map(DeclaredShare::Absolute))?);
            match name.trim() {
                "memory-mb" => amount.memory = share,
                "vcores" => amount.vcores = share,
                _ => {}
            }
        }
        return Some(amount);
    }
    // Each number is followed by its resource's name, with or without a space, and a comma may come after that.
    let lower_case = text.to_lowercase().replace(',', " ");
    let mut rest = lower_case.trim();
    while !rest.is_empty() {
        let (size, named) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (name, later) =
            named.split_at(named.find(|letter: char| !letter.is_alphabetic()).unwrap_or(named.len()));
        let share = Some(percent(size).or(number(size, "").map(DeclaredShare::Absolute))?);
        match name {
            "mb" | "memory" => amount.memory = share,
            "vcores" | "cpu" => amount.vcores = share,
            _ => return None,
        }
        rest = later.trim();
    }
    amount.memory.or(amount.vcores).map(|_| amount)
}

fn placement(policy: Node, summary: &mut FileSummary) -> Result<PlacementRules, ClusterError> {
    let rules = elements(policy).map(|rule| {
        let creates = rule.attribute("create").is_none_or(|creates| creates.eq_ignore_ascii_case("true"));
        Ok(PlacementRule::to(&target(rule)?, creates))
    });
    let rules = rules.collect::<Result<Vec<PlacementRule>, ClusterError>>()?;
    if rules.iter().any(PlacementRule::needs_groups) {
        summary.note_unmodelled("placement by group, whose jobs keep their logged queues");
    }
    Ok(PlacementRules { rules, overrides: true })
}

/// A rule within another gives the parent of that one's queue.
fn target(rule: Node) -> Result<String, ClusterError> {
    let own = match rule.attribute("name").unwrap_or_default() {
        "specified" => "%specified",
        "user" | "nestedUserQueue" => "%user",
        "primaryGroup" | "secondaryGroupExistingQueue" => "%primary_group",
        "default" => rule.attribute("queue").unwrap_or("default"),
        "reject" => REJECT,
        other => return Err(ClusterError::of(rule, format!("Fair has no placement rule {other:?}"))),
    };
    let parent = elements(rule).last().map(target).transpose()?;
    Ok(parent.map_or(own.to_owned(), |parent| format!("{parent}.{own}")))
}
