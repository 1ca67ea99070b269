//! A directory to run the tuner in, and a deadline on everything.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{self, Signal};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

/// A server and a load whose rate rises with `N` up to 12, and is level after that.
pub const KNEE_AT_12: &str = r#"--var N --ready 'test -s size' --load "sh -c '
    read n < size; rm size; echo Requests/sec: \$((n < 12 ? n * 100 : 1200))'
    " -- sh -c 'echo ${N:-3} > size; exec sleep 600'"#;

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        sandbox.write("annotated.sh", include_str!("annotated.sh"));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `line` is the tuner's arguments, quoted as for a shell.
    pub fn start(&self, line: &str) -> Tuner<'_> {
        self.start_with(line, &[])
    }

    pub fn start_with(&self, line: &str, variables: &[(&str, &str)]) -> Tuner<'_> {
        let child = Command::new(env!("CARGO_BIN_EXE_pool-tune"))
            .args(shell_words::split(line).unwrap())
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("TMPDIR", self.0.path())
            .envs(variables.iter().copied())
            .current_dir(self.0.path())
            .stdin(Stdio::null())
            .stdout(File::create(self.path("stdout")).unwrap())
            .stderr(File::create(self.path("stderr")).unwrap())
            .spawn();
        Tuner {
            child: child.unwrap(),
            sandbox: self,
        }
    }

    pub fn tune(&self, line: &str) -> Outcome {
        self.start(line).finish()
    }
}

pub struct Tuner<'a> {
    child: Child,
    sandbox: &'a Sandbox,
}

impl Tuner<'_> {
    pub fn signal(&self, signal: Signal) {
        signal::kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    pub fn finish(mut self) -> Outcome {
        wait_until("the tuner exits", || {
            self.child.try_wait().unwrap().is_some()
        });
        Outcome {
            code: self.child.wait().unwrap().code(),
            stdout: self.sandbox.read("stdout"),
            stderr: self.sandbox.read("stderr"),
        }
    }
}

impl Drop for Tuner<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn prints(&self, parts: &[&str]) -> &Self {
        assert_eq!(self.code, Some(0), "{self:#?}");
        assert_has(&self.stdout, parts);
        self
    }

    #[track_caller]
    pub fn fails_with(&self, parts: &[&str]) -> &Self {
        assert!(matches!(self.code, Some(1 | 2)), "{self:#?}");
        assert_has(&self.stderr, parts);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect("stdout is one JSON value")
    }

    /// The size of each run of the first pool, in order.
    #[track_caller]
    pub fn sizes_run(&self) -> Vec<u64> {
        let json = self.json();
        let runs = json["pools"][0]["runs"].as_array().expect(&self.stderr);
        runs.iter()
            .filter_map(|run| run["threads"].as_u64())
            .collect()
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}
