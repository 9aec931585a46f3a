//! Sizes a job at submission. [`RecognisedJob::recognise`] reads what a Hadoop or Spark command asks for,
//! [`RecognisedJob::launch`] gives that command with advice applied, and [`Launch::run`] runs it.

mod hadoop;
mod kills;
mod launch;
mod overlay;
mod site;
mod spark;

use std::ffi::OsString;
use std::path::Path;

use yarnwise_domain::Submission;
use yarnwise_hadoop::tags;
use yarnwise_settings::{StageSizing, run_tags};
use yarnwise_text::without_secrets;

pub use launch::{CommandExit, Launch};

/// A name of this length fits in a YARN tag even if every byte has to be escaped.
const MADE_UP_NAME_BYTES: usize = 28;

pub struct RecognisedJob {
    /// The submission, as far as the command and its configuration describe it.
    pub sketch: Submission,
    submitter: Box<dyn Submitter>,
}

/// A framework's way of putting sizes and tags into its command.
trait Submitter {
    /// Returns the tags that the job's owner set, separated by commas.
    fn tags(&self) -> &str;

    /// Returns the command with these sizes and tags. With no sizes, it only sets the tags.
    fn launch(&self, sizes: &[StageSizing], tags: &str) -> Result<Launch, String>;
}

impl RecognisedJob {
    /// The error says why the command cannot be sized.
    pub fn recognise(command: &[OsString]) -> Result<Self, String> {
        let program = command.first().map(Path::new).and_then(Path::file_name).unwrap_or_default();
        let name = program.to_string_lossy();
        match (name.as_ref(), spark::Launcher::named(&name)) {
            ("hadoop" | "yarn" | "mapred", _) => hadoop::recognise(command),
            (_, Some(launcher)) => spark::recognise(launcher, command),
            _ => Err("it is not `hadoop jar`, `spark-submit`, `spark-sql` or `pyspark`".into()),
        }
    }

    /// Returns the command with the live advice applied. Other advice is only recorded in the job's tags.
    pub fn launch(&self, sizes: &[StageSizing]) -> Result<Launch, String> {
        let tags = run_tags(&self.sketch, self.submitter.tags(), sizes)?;
        let live: Vec<StageSizing> = sizes.iter().filter(|size| size.is_live).cloned().collect();
        self.submitter.launch(&live, &tags)
    }
}

/// Makes up a name from the file's, without its version, for a job whose real name only its program knows.
fn made_up_name(file: &str, detail: &str) -> String {
    let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    let unversioned = stem.split('-').take_while(|part| !part.starts_with(|c: char| c.is_ascii_digit()));
    let unversioned = unversioned.collect::<Vec<_>>().join("-");
    let stem = if unversioned.is_empty() { stem.into_owned() } else { unversioned };
    let name = without_secrets(format!("{stem} {detail}").trim());
    if tags::name_tag(&name).is_some() {
        return name;
    }
    let start = name.ceil_char_boundary(name.len().saturating_sub(MADE_UP_NAME_BYTES));
    name[start..].to_owned()
}

fn words(command: &[OsString]) -> Vec<String> {
    command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}
