use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;
use yarnwise_datasets::Writer;
use yarnwise_domain::Job;
use yarnwise_simulator::generated_history;

const BINARY: &str = env!("CARGO_BIN_EXE_yarnwise");
/// It stands for a space within an argument.
pub const SPACE: char = '␣';
/// Only a test that has already failed waits so long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A folder to run the binary in.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With the dataset `history`.
    pub fn with_history(jobs: usize) -> Self {
        let sandbox = Self::new();
        sandbox.store("history", generated_history(1, jobs));
        sandbox
    }

    pub fn store(&self, name: &str, jobs: Vec<Job>) {
        let mut writer = Writer::open(&self.path(name)).unwrap();
        writer.add(jobs).unwrap();
        writer.commit().unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        self.command_of(Command::new(BINARY), line)
    }

    fn command_of(&self, mut command: Command, line: &str) -> Command {
        // A developer's own server, credentials or installations must play no part.
        let own = std::env::vars_os().filter(|(key, _)| {
            ["YARNWISE_", "SPARK_", "HADOOP_", "AIRFLOW_"]
                .iter()
                .any(|start| key.to_string_lossy().starts_with(start))
        });
        own.for_each(|(key, _)| _ = command.env_remove(key));
        // Spark's stand-ins have their configuration here, if a test has written one.
        command.envs(self.path("spark/conf").exists().then(|| ("SPARK_HOME", self.path("spark"))));
        command.current_dir(self.0.path()).args(line.split_whitespace().map(|word| word.replace(SPACE, " ")));
        command
    }

    /// Standard output and standard error.
    pub fn exits(&self, code: i32, line: &str) -> (String, String) {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let (stdout, stderr) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
        assert_eq!(status.code(), Some(code), "yarnwise {line}: {stderr}");
        (stdout, stderr)
    }

    pub fn run(&self, line: &str) -> String {
        self.exits(0, line).0
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --format json"))).unwrap()
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(self.command(line))
    }

    pub fn serve(&self, flags: &str) -> Running {
        self.serve_at("127.0.0.1:0", flags)
    }

    pub fn serve_at(&self, url: &str, flags: &str) -> Running {
        self.start(&format!("serve --listen {} {flags}", url.trim_start_matches("http://"))).listening()
    }

    /// Its writes fail once a file would outgrow the limit, as on a disk that fills.
    pub fn serve_with_file_limit(&self, kilobytes: u32, flags: &str) -> Running {
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("trap '' XFSZ; ulimit -f {kilobytes}; exec \"$0\" \"$@\""), BINARY]);
        Running::start(self.command_of(shell, &format!("serve --listen 127.0.0.1:0 {flags}"))).listening()
    }
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never came to hold");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Dropping it ends the process as a crash would.
pub struct Running {
    /// Of a server.
    pub url: String,
    child: Child,
    stderr: NamedTempFile,
}

impl Running {
    fn start(mut command: Command) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        let child = command.stdout(Stdio::piped()).stderr(File::create(&stderr).unwrap()).spawn().unwrap();
        Self { url: String::new(), child, stderr }
    }

    fn listening(mut self) -> Self {
        let mut line = String::new();
        BufReader::new(self.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("listening on ").unwrap_or_else(|| panic!("{}", self.stderr()));
        self.url = url.to_owned();
        self
    }

    pub fn stderr(&self) -> String {
        std::fs::read_to_string(&self.stderr).unwrap()
    }

    #[track_caller]
    pub fn wait_to_say(&self, text: &str) {
        eventually(|| self.stderr().contains(text));
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("bash").args(["-c", &kill]).status().unwrap().success());
    }

    #[track_caller]
    pub fn exits(&mut self, code: i32) {
        eventually(|| self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.stderr());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
