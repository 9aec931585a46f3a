//! Lists the properties that would change a schedule and that the simulation does not follow, and those that look
//! like a misspelling of one that it does. Any other property is passed over in silence.

use super::FileSummary;
use super::properties::Properties;

const CAPACITY: &str = "yarn.scheduler.capacity.";
const MODELLED: [&str; 9] = [
    "queues",
    "capacity",
    "maximum-capacity",
    "user-limit-factor",
    "minimum-user-limit-percent",
    "maximum-am-resource-percent",
    "max-parallel-apps",
    "ordering-policy",
    "disable_preemption",
];

/// Each entry is the end of a key, and the value with which it has no effect.
const HARMLESS_VALUES: [(&str, &str); 22] = [
    ("state", "running"),
    ("weight", "1"),
    ("maximum-allocation", ""),
    ("default-application-priority", "0"),
    ("default-application-lifetime", "-1"),
    ("maximum-application-lifetime", "-1"),
    ("workflow-priority-mappings", ""),
    ("mapping-rule-json-file", ""),
    ("reservations-continue-look-all-nodes", "true"),
    ("multi-node-placement-enabled", "false"),
    ("schedule-asynchronously.enable", "false"),
    ("lazy-preemption-enabled", "false"),
    ("underutilized-preemption.enabled", "false"),
    ("intra-queue-preemption.enabled", "false"),
    ("select_based_on_reserved_containers", "false"),
    ("preemption-to-balance-queue-after-satisfied.enabled", "false"),
    ("continuous-scheduling-enabled", "false"),
    ("am.preemption", "true"),
    ("sizebasedweight", "false"),
    ("minimum-allocation-vcores", "1"),
    ("nodemanagers.heartbeat-interval-ms", "1000"),
    ("opportunistic-container-allocation.enabled", "false"),
];
/// A cap on the applications that may be submitted matters only if it is low enough to be reached.
const FEW_APPLICATIONS: f64 = 1000.0;

pub(super) fn list(properties: &Properties, lists_queues: bool, summary: &mut FileSummary) {
    let scheduling =
        ["yarn.scheduler.", "yarn.resourcemanager."].map(|prefix| properties.unread_under(prefix));
    for property in scheduling.into_iter().flatten() {
        let ends_with = |end: &str| property.key.strip_suffix(end).is_some_and(|start| start.ends_with('.'));
        let number = property.text.parse::<f64>().ok();
        let is_harmless = |value: &str| {
            property.text.eq_ignore_ascii_case(value) || number.is_some() && number == value.parse().ok()
        };
        let last = property.key.rsplit('.').next().unwrap_or_default();
        if let Some((end, _)) =
            HARMLESS_VALUES.iter().find(|(end, value)| ends_with(end) && !is_harmless(value))
        {
            summary.note_unmodelled(if *end == "weight" { "a user's weight" } else { end });
        } else if ends_with("maximum-applications")
            && number.is_some_and(|most| (0.0..FEW_APPLICATIONS).contains(&most))
        {
            summary.note_unmodelled(last);
        } else if let Some(key) = property.key.strip_prefix(CAPACITY) {
            // A queue's setting is left unread if the queue is not listed, which is most likely a slip in its path.
            if !lists_queues && MODELLED.contains(&last) {
                summary.note_unmodelled(format!("{last}, in a file that lists no queues"));
            } else if key.starts_with("root.") && MODELLED.contains(&last) {
                summary.note_unmodelled(format!("{key}, whose queue is not listed"));
            } else if last.starts_with("maximum-allocation-") && number != Some(-1.0) {
                summary.note_unmodelled(format!("a queue's {last}"));
            }
            summary.note_if_misspelt(last, &MODELLED);
        }
    }
}
