//! Reads the cluster's limits and the paths of its queues from a client's Hadoop XML files.

use std::path::Path;

use yarnwise_domain::Site;
use yarnwise_hadoop::Properties;

pub(super) const MAPRED_SITE: &str = "mapred-site.xml";
pub(super) const YARN_SITE: &str = "yarn-site.xml";

pub(super) fn limits(folder: &Path) -> Result<Site, String> {
    let file = Some(folder.join(YARN_SITE)).filter(|path| path.exists());
    Properties::site_in(file.as_slice())
}

/// Expands a leaf queue's name to its path, if only one queue has that name. Capacity lets a job name the
/// leaf alone, while a queue opts in to sizing by its path.
pub(super) fn queue_path(folder: &Path, queue: &str) -> String {
    // The file is the ResourceManager's, so a client that cannot read it does without.
    let properties = Properties::in_folder(folder, &["capacity-scheduler.xml"]).unwrap_or_default();
    let parents = properties.iter().filter_map(|(key, children)| {
        let parent = key.strip_prefix("yarn.scheduler.capacity.")?.strip_suffix(".queues")?;
        children.split(',').any(|child| child.trim() == queue).then_some(parent)
    });
    match parents.collect::<Vec<_>>()[..] {
        [parent] => format!("{parent}.{queue}"),
        _ => queue.to_owned(),
    }
}
