//! `yarnwise submit` runs a Hadoop or Spark command with a server's advice applied. With `--repeatable`, it
//! runs the command again with more memory after a kill.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use yarnwise_domain::Framework;
use yarnwise_hadoop::{tags, workflow};
use yarnwise_scheduler::AdviceOptions;
use yarnwise_settings::StageSizing;
use yarnwise_sizing::{Jvm, Rerun};
use yarnwise_text::without_secrets;

use crate::clock;
use crate::flags::{ServerFlags, own_features, percentage, seconds};
use crate::output::note;
use crate::submit::{CommandExit, Launch, RecognisedJob};

/// Run `hadoop jar`, `spark-submit`, `spark-sql` or `pyspark` with the advised memory, heap and
/// vcores. If there is no advice, the command runs unchanged. The exit status is the command's
#[derive(clap::Args)]
#[command(after_help = "Examples:
  yarnwise submit --server http://127.0.0.1:9470 -- hadoop jar examples.jar wordcount in out
  yarnwise submit --server http://127.0.0.1:9470 --repeatable -- spark-submit --name report report.py")]
pub struct Submit {
    /// The name to learn it under, such as the one in its history [default: from the command]
    #[arg(long)]
    name: Option<String>,
    /// As YARN will know them [default: HADOOP_USER_NAME, or the login name]
    #[arg(long)]
    user: Option<String>,
    /// The job's input [default: any that it has lately had]
    #[arg(long, value_name = "BYTES")]
    input_bytes: Option<u64>,
    /// This run's value of a feature of your own, such as days=7. Repeat it for each. The job's tags will show it
    #[arg(long = "feature", value_name = "NAME=VALUE")]
    features: Vec<String>,
    /// The workflow's task that launches it, where several share its name [default: Airflow's DAG and task]
    #[arg(long)]
    task: Option<String>,
    /// How far a size may fall below that of the last successful run [default: the server's, which is 25]
    #[arg(long, value_name = "PERCENT", value_parser = percentage())]
    max_cut: Option<f64>,
    /// Also lower a Spark job's number of executors, or dynamic allocation's maximum, where more have bought
    /// under 5% of its time
    #[arg(long)]
    cut_executors: bool,
    /// The whole command is safe to run again, so after a memory kill do that, with a larger size
    #[arg(long)]
    repeatable: bool,
    /// At most so many times
    #[arg(long, value_name = "N", default_value_t = 2, requires = "repeatable")]
    reruns: u8,
    /// Give the server up after this long
    #[arg(long, value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    timeout: Duration,
    #[command(flatten)]
    server: ServerFlags,
    /// The command, after `--`
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

struct SizedLaunch {
    launch: Launch,
    /// The container size of each stage that runs with our advice.
    sizes_mb: BTreeMap<String, u32>,
}

impl Submit {
    pub fn run(self) -> ! {
        std::process::exit(self.run_and_rerun().into())
    }

    fn run_and_rerun(&self) -> u8 {
        let mut plan = self.plan(&BTreeMap::new()).unwrap_or_else(|cause| {
            note(format_args!("yarnwise: running it unchanged: {cause:#}"));
            SizedLaunch { launch: Launch::unchanged(&self.command), sizes_mb: BTreeMap::new() }
        });
        let mut kills = BTreeMap::new();
        let mut reruns = if self.repeatable { self.reruns } else { 0 };
        loop {
            let may_rerun = reruns > 0 && !plan.sizes_mb.is_empty();
            let CommandExit { code, killed_stages } = match plan.launch.run(may_rerun) {
                Ok(ended) => ended,
                Err(cause) => {
                    note(format_args!("error: cannot run {}: {cause}", self.command[0].display()));
                    // A shell gives 127 for a command that is missing, and 126 for one that cannot be run.
                    return if cause.kind() == ErrorKind::NotFound { 127 } else { 126 };
                }
            };
            if code == 0 || killed_stages.is_empty() {
                return code;
            }
            for (stage, shortage) in killed_stages {
                let Some(&killed_at_mb) = plan.sizes_mb.get(stage) else { return code };
                kills.insert(stage.to_owned(), Rerun { killed_at_mb, shortage });
            }
            note("yarnwise: it ran out of memory.");
            reruns -= 1;
            plan = match self.plan(&kills) {
                Ok(plan) => plan,
                Err(cause) => {
                    note(format_args!("yarnwise: not running it again: {cause:#}"));
                    return code;
                }
            };
        }
    }

    fn plan(&self, kills: &BTreeMap<String, Rerun>) -> Result<SizedLaunch> {
        let job = self.recognise()?;
        let options = AdviceOptions {
            max_cut: self.max_cut,
            reruns: kills.clone().into_iter().collect(),
            ..AdviceOptions::default()
        };
        let advice = self.server.connect_within(self.timeout)?.advise(&job.sketch, &options)?;
        // A job that has just run out of memory keeps its executors.
        let cuts_executors = self.cut_executors && kills.is_empty();
        let sizes =
            StageSizing::of_job(&job.sketch, &advice, cuts_executors).map_err(|cause| anyhow!(cause))?;
        let notes: Vec<String> = sizes.iter().map(|size| describe(advice.framework, size)).collect();
        let live = sizes.iter().filter(|size| size.is_live);
        let sizes_mb: BTreeMap<String, u32> =
            live.map(|size| (size.request.name.clone(), size.sizes.memory_mb)).collect();
        ensure!(
            kills.iter().all(|(stage, kill)| sizes_mb.get(stage) > Some(&kill.killed_at_mb)),
            "there is no larger size to give it"
        );
        let launch = job.launch(&sizes).map_err(|cause| anyhow!(cause))?;
        let name = without_secrets(&job.sketch.name);
        match advice.withheld {
            Some(reason) => note(format_args!("yarnwise: {name:?} keeps its own sizes: {}", reason.text)),
            None => note(format_args!("yarnwise: {name:?}: {}", notes.join("; "))),
        }
        Ok(SizedLaunch { launch, sizes_mb })
    }

    fn recognise(&self) -> Result<RecognisedJob> {
        let mut job = RecognisedJob::recognise(&self.command).map_err(|cause| anyhow!(cause))?;
        let login = || ["HADOOP_USER_NAME", "USER", "LOGNAME"].iter().find_map(|key| std::env::var(key).ok());
        job.sketch.name = self.name.clone().unwrap_or(job.sketch.name);
        job.sketch.user = self.user.clone().or_else(login).unwrap_or_default();
        job.sketch.submit_time = clock::now();
        job.sketch.stages[0].input_bytes = self.input_bytes;
        job.sketch.own_features = own_features(&self.features)?;
        // The job's history will know only of a task that fits in a tag.
        let task = self.task.clone().or_else(airflow_task).filter(|task| tags::task_tag(task).is_some());
        job.sketch.workflow_task = task.unwrap_or_default();
        Ok(job)
    }
}

/// Airflow gives these variables to every command that a task runs.
fn airflow_task() -> Option<String> {
    let [dag, task] = ["AIRFLOW_CTX_DAG_ID", "AIRFLOW_CTX_TASK_ID"].map(|key| std::env::var(key).ok());
    Some(workflow::airflow_task(&dag?, &task?))
}

fn describe(framework: Framework, size: &StageSizing) -> String {
    let StageSizing { request, sizes, is_live, cause } = size;
    let stage = &request.name;
    let asked = Jvm::new(framework, request).request;
    let heap_mb = sizes.jvm.heap_mb.unwrap_or(0);
    let is_unchanged = (sizes.memory_mb, heap_mb, Some(sizes.vcores))
        == (asked.memory_mb, asked.heap_mb, request.containers.vcores);
    let given = format!("{stage} gets {} MiB, heap {heap_mb} MiB, vcores {}", sizes.memory_mb, sizes.vcores);
    match (is_live, sizes.executors) {
        (false, _) => format!(
            "{stage} keeps its own sizes, since its latest runs differ from this command in memory, cores or use of Python"
        ),
        (true, Some(executors)) => format!("{given}, and their number is at most {executors}"),
        (true, None) if is_unchanged => {
            format!("{stage} keeps its {} MiB: {}", asked.memory_mb, cause.text)
        }
        (true, None) => given,
    }
}
