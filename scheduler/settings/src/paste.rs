//! Formats advice as settings to paste into a Spark, MapReduce, Tez or Hive job. So that they are safe to paste,
//! they hold only known keys, numbers and harmless JVM options, and never a user's text.

use yarnwise_domain::{Explanation, Framework, StageRequest};
use yarnwise_hadoop::java_options;
use yarnwise_scheduler::Advice;
use yarnwise_sizing::properties::{self, Property, Sizes};
use yarnwise_text::without_hive_stage;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PasteSettings {
    /// The text is empty if the requests need no change, if no allowed size would do, or if the framework's
    /// settings are unknown.
    pub text: String,
    /// The same settings, as keys and values.
    pub properties: Vec<Property>,
    /// The settings replace the job's JVM options, and leave out some that are not known to be harmless.
    pub drops_options: bool,
}

/// Each setting uses the flag or key that takes precedence over the job's own.
pub fn paste_settings<'a>(
    framework: Framework,
    stages: impl IntoIterator<Item = (&'a StageRequest, Sizes)>,
) -> PasteSettings {
    let mut stages: Vec<(&StageRequest, Sizes)> = stages.into_iter().collect();
    if stages.iter().any(|(_, sizes)| sizes.jvm.heap_mb.is_none()) {
        return PasteSettings::default();
    }
    if framework == Framework::Spark || framework.is_tez() {
        // The same containers run every stage, so the largest stage decides their size.
        let is_driver =
            |request: &StageRequest| framework == Framework::Spark && request.name == StageRequest::DRIVER;
        let (drivers, others): (Vec<_>, Vec<_>) =
            stages.into_iter().partition(|(request, _)| is_driver(request));
        stages =
            others.into_iter().max_by_key(|(_, sizes)| sizes.memory_mb).into_iter().chain(drivers).collect();
    }
    let mut all = Vec::new();
    let mut drops_options = false;
    for (request, sizes) in stages {
        let (options, has_others) = java_options::printable(&request.containers.java_options);
        for property in properties::of_stage(framework, request, &sizes, &options) {
            drops_options |= has_others && properties::sets_java_options(&property);
            all.push(property);
        }
    }
    let words: Vec<String> = all.iter().map(|property| format_property(framework, property)).collect();
    PasteSettings { text: words.join(" "), properties: all, drops_options }
}

/// Returns the settings for the next run of the job that has this name.
pub fn advice_settings(name: &str, advice: &Advice<Explanation>) -> PasteSettings {
    if is_part_of_a_query(advice.framework, name) {
        return PasteSettings::default();
    }
    let driver = advice.driver.iter().filter(|driver| driver.jvm.heap_mb.is_some());
    let stages = advice.stages.iter().chain(driver);
    paste_settings(advice.framework, stages.map(|stage| (&stage.request, stage.pasted_sizes())))
}

/// Hive's settings apply to every job of a query, so the advice for one of those jobs cannot give them.
pub fn is_part_of_a_query(framework: Framework, name: &str) -> bool {
    framework.is_hive() && without_hive_stage(name) != name.trim_end()
}

/// Writes a property as the framework's users would.
pub fn format_property(framework: Framework, (key, value): &Property) -> String {
    let quote = if value.contains(' ') { "'" } else { "" };
    match framework {
        Framework::Hive | Framework::HiveOnTez => format!("SET {key}={value};"),
        Framework::Spark => match properties::spark_flag(key) {
            Some(flag) => format!("{flag} {value}"),
            None => format!("--conf {quote}{key}={value}{quote}"),
        },
        _ => format!("{quote}-D{key}={value}{quote}"),
    }
}

#[cfg(test)]
mod tests {
    use yarnwise_domain::ContainerGroup;
    use yarnwise_sizing::JvmSizes;

    use super::*;

    const SIZES: Sizes = Sizes {
        memory_mb: 2048,
        jvm: JvmSizes {
            heap_mb: Some(1600),
            young_mb: None,
            overhead_mb: Some(448),
            python_mb: None,
            off_heap_mb: None,
            direct_mb: None,
        },
        vcores: 1,
        executors: None,
    };

    fn request(stage: &str, java_options: &str) -> StageRequest {
        StageRequest {
            containers: ContainerGroup {
                memory_mb: Some(4096),
                java_options: java_options.into(),
                ..ContainerGroup::default()
            },
            ..StageRequest::named(stage, 1)
        }
    }

    #[test]
    fn each_framework_gets_its_own_syntax_and_no_stage_name_gets_in() {
        let requests = [request("map", ""), request("$(reboot)", "")];
        let text =
            |framework| paste_settings(framework, requests.iter().map(|request| (request, SIZES))).text;
        assert_eq!(
            text(Framework::MapReduce),
            "-Dmapreduce.map.memory.mb=2048 -Dmapreduce.map.java.opts=-Xmx1600m"
        );
        assert_eq!(
            text(Framework::Hive),
            "SET mapreduce.map.memory.mb=2048; SET mapreduce.map.java.opts=-Xmx1600m;"
        );
        assert_eq!(
            text(Framework::Spark),
            "--executor-memory 1600m --conf spark.executor.memoryOverhead=448m"
        );
        assert_eq!(text(Framework::Other), "");
    }

    #[test]
    fn a_job_keeps_its_harmless_options_and_gets_the_key_that_outranks_its_own() {
        let own = StageRequest {
            containers: ContainerGroup {
                uses_resource_keys: true,
                ..request("map", "-Xms3g -XX:+UseG1GC $(reboot)").containers
            },
            ..request("map", "-Xms3g -XX:+UseG1GC $(reboot)")
        };
        let PasteSettings { text, drops_options, .. } = paste_settings(Framework::MapReduce, [(&own, SIZES)]);
        let expected = "-Dmapreduce.map.resource.memory-mb=2048 '-Dmapreduce.map.java.opts=-Xms1600m -XX:+UseG1GC -Xmx1600m'";
        assert!(text.ends_with(expected) && drops_options, "{text}");
        let executor = paste_settings(Framework::Spark, [(&request("executor", "-Xms3g -server"), SIZES)]);
        assert!(
            executor.text.ends_with("'spark.executor.extraJavaOptions=-Xms1600m -server'")
                && !executor.drops_options
        );
    }

    #[test]
    fn a_request_that_stands_has_no_settings() {
        let own = StageRequest {
            containers: ContainerGroup {
                memory_mb: Some(2048),
                heap_mb: Some(1600),
                ..request("map", "").containers
            },
            ..request("map", "")
        };
        for framework in [Framework::MapReduce, Framework::Spark] {
            assert_eq!(paste_settings(framework, [(&own, SIZES)]), PasteSettings::default());
        }
    }
}
