use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use yarnwise_datasets::{Dataset, sample};

/// A folder to run the binary in.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With the dataset `history`.
    pub fn with_history(jobs: usize) -> Self {
        let sandbox = Self::new();
        Dataset::ingest(&sandbox.path("history"), &sample::jobs(1, jobs)).unwrap();
        sandbox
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

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_yarnwise"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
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

    pub fn serve(&self, flags: &str) -> Served {
        let mut child = self
            .command(&format!("serve --listen 127.0.0.1:0 {flags}"))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        Served { url: line.trim().trim_start_matches("listening on ").to_owned(), child }
    }
}

/// Dropping it ends the server as a crash would.
pub struct Served {
    pub url: String,
    child: Child,
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
