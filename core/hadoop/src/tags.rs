//! The application tags by which `submit` tells the ResourceManager, and later the job's history,
//! what it did. YARN allows 100 ASCII characters in one, and makes them lower case.

use yarnwise_domain::{FeatureValue, Job, OwnFeatures, StageRequest};

const NAME: &str = "yarnwise.name=";
const LIVE: &str = "yarnwise.sized.";
const WITHHELD: &str = "yarnwise.advised.";
const INPUT: &str = "yarnwise.input=";
const TASK: &str = "yarnwise.task=";
const FEATURES: &str = "yarnwise.features=";
const MAX_TAG_CHARS: usize = 100;

/// Returns a tag with the percent-encoded name, or `None` if that is too long.
pub fn name_tag(name: &str) -> Option<String> {
    within_limit(format!("{NAME}{}", encode(name)))
}

pub fn task_tag(workflow_task: &str) -> Option<String> {
    within_limit(format!("{TASK}{}", encode(workflow_task)))
}

/// Packs the features into as few tags as hold them, such as `yarnwise.features=days:7;mode:full`. Returns `None`
/// if one is too long for a tag.
pub fn feature_tags(features: &OwnFeatures) -> Option<Vec<String>> {
    let mut tags: Vec<String> = Vec::new();
    for (name, value) in features.iter() {
        let pair = format!("{}:{}", encode(name), encode(&value.to_string()));
        match tags.last_mut().filter(|tag| tag.len() + pair.len() < MAX_TAG_CHARS) {
            Some(tag) => tag.extend([";", &pair]),
            None => tags.push(within_limit(format!("{FEATURES}{pair}"))?),
        }
    }
    Some(tags)
}

fn within_limit(tag: String) -> Option<String> {
    (tag.len() <= MAX_TAG_CHARS).then_some(tag)
}

fn encode(text: &str) -> String {
    let encoded = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    text.bytes().map(encoded).collect()
}

/// Returns a tag such as `yarnwise.sized.map=1536:2048::1`: the advice, and then the owner's memory,
/// heap and vcores.
pub fn advice_tag(request: &StageRequest, advised_mb: u32, is_live: bool) -> String {
    let asked = [request.containers.memory_mb, request.containers.heap_mb, request.containers.vcores];
    let asked = asked.map(|amount| amount.map(|amount| amount.to_string()).unwrap_or_default());
    format!("{}{}={advised_mb}:{}", if is_live { LIVE } else { WITHHELD }, request.name, asked.join(":"))
}

/// Returns a tag with the input's size, for a job whose log does not give it.
pub fn input_tag(bytes: u64) -> String {
    format!("{INPUT}{bytes}")
}

pub fn is_ours(tag: &str) -> bool {
    [NAME, LIVE, WITHHELD, INPUT, TASK, FEATURES].iter().any(|start| tag.starts_with(start))
}

/// HiveServer2 runs queries as itself, and names the person in a tag.
pub fn user(tags: &str) -> Option<&str> {
    tags.split(',').find_map(|tag| tag.trim().strip_prefix("userid="))
}

/// Gives a job the name and the features that it was advised under, and its owner's requests in place of our sizes.
pub fn restore(job: &mut Job, tags: &str) {
    for tag in tags.split(',').map(str::trim) {
        if let Some(name) = tag.strip_prefix(NAME).and_then(decode) {
            job.submission.name = name;
        }
        if let Some(task) = tag.strip_prefix(TASK).and_then(decode) {
            job.submission.workflow_task = task;
        }
        for pair in tag
            .strip_prefix(FEATURES)
            .filter(|_| tag.len() <= MAX_TAG_CHARS)
            .into_iter()
            .flat_map(|pairs| pairs.split(';'))
        {
            let texts = pair.split_once(':').and_then(|(name, value)| decode(name).zip(decode(value)));
            if let Some((name, value)) = texts.filter(|(name, _)| !name.is_empty())
                && let Some(value) = FeatureValue::parse(&value)
            {
                job.submission.own_features.add(&name, value);
            }
        }
        let input_bytes = tag.strip_prefix(INPUT).and_then(|bytes| bytes.parse().ok());
        if let Some(first) = job.submission.stages.first_mut() {
            first.input_bytes = first.input_bytes.or(input_bytes.filter(|&bytes| bytes < 1 << 60));
        }
        let Some((stage, amounts)) = tag.strip_prefix(LIVE).and_then(|rest| rest.split_once('=')) else {
            continue;
        };
        let amounts: Vec<Option<u32>> = amounts.split(':').map(|amount| amount.parse().ok()).collect();
        let [advised_mb @ Some(1..), memory_mb, heap_mb, vcores] = amounts[..] else { continue };
        let driver = job.submission.driver.as_deref_mut().zip(job.outcome.driver.as_deref_mut());
        let mut stages = job.submission.stages.iter_mut().zip(&mut job.outcome.stages).chain(driver);
        // The program itself may have set another size.
        if let Some((request, result)) =
            stages.find(|(request, _)| request.name == stage && request.containers.memory_mb == advised_mb)
        {
            let containers = &mut request.containers;
            result.advised_mb = advised_mb;
            result.advised_heap_mb = containers.heap_mb;
            let extras_mb =
                containers.python_mb.unwrap_or(0).saturating_add(containers.off_heap_mb.unwrap_or(0));
            let outside = memory_mb.zip(heap_mb).map(|(all, heap)| all.saturating_sub(heap));
            containers.overhead_mb =
                containers.overhead_mb.and(outside).map(|outside| outside.saturating_sub(extras_mb));
            containers.memory_mb = memory_mb;
            containers.heap_mb = heap_mb;
            containers.vcores = vcores.or(containers.vcores);
        }
    }
}

/// Unlike `percent_decode_str`, this refuses a broken escape, so that a damaged tag renames no job.
fn decode(text: &str) -> Option<String> {
    let mut parts = text.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok()
}

#[cfg(test)]
mod tests {
    use yarnwise_domain::ContainerGroup;
    use yarnwise_domain::StageOutcome;

    use super::*;

    #[test]
    fn features_come_back_from_as_many_tags_as_they_need() {
        let value = |text: &str| FeatureValue::parse(text).unwrap();
        let features: OwnFeatures =
            [("Days", value("-7.5")), ("mode", value("a;b:C")), ("region", value(&"x".repeat(70)))]
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value))
                .collect();
        let tags = feature_tags(&features).unwrap();
        let mut job = Job::default();
        restore(&mut job, &tags.join(",").to_lowercase());
        assert_eq!((tags.len(), job.submission.own_features), (2, features));
    }

    #[test]
    fn history_gets_back_the_name_and_the_request_only_where_our_size_ran() {
        let sized = |name, memory_mb| StageRequest {
            containers: ContainerGroup {
                memory_mb: Some(memory_mb),
                vcores: Some(1),
                ..ContainerGroup::default()
            },
            ..StageRequest::named(name, 1)
        };
        let mut job = Job::default();
        job.submission.stages = vec![sized("map", 1536), sized("reduce", 4000)];
        job.outcome.stages = vec![StageOutcome::default(); 2];
        let name = name_tag("Daily, é 100%").unwrap();
        let [map, reduce] = ["map", "reduce"].map(|stage| advice_tag(&sized(stage, 2048), 1536, true));

        restore(
            &mut job,
            &format!(
                "theirs,{name},yarnwise.input=7,{map},{reduce},yarnwise.name=%é,yarnwise.name=%ff,yarnwise.sized.map=0"
            ),
        );

        assert!(name.is_ascii() && name == name.to_lowercase() && !name.contains(','));
        assert_eq!(job.submission.name, "Daily, é 100%");
        assert_eq!(job.submission.stages[0].input_bytes.take(), Some(7));
        assert_eq!(job.submission.stages, [sized("map", 2048), sized("reduce", 4000)]);
        assert_eq!(
            job.outcome.stages.iter().map(|stage| stage.advised_mb).collect::<Vec<_>>(),
            [Some(1536), None]
        );
    }
}
