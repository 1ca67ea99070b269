//! The built service as a child process, and a client for it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, sync::mpsc, thread};

use prometheus_parse::{Scrape, Value};
use rusqlite::Connection;
use tempfile::TempDir;
use ureq::Agent;

const DEADLINE: Duration = Duration::from_secs(120);

pub struct Server {
    pub process: Process,
    url: String,
    client: Agent,
    directory: TempDir,
}

impl Server {
    pub fn start(variables: &[(&str, &str)]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let mut command = command(variables);
        command.arg("--database").arg(directory.path().join("db"));
        let mut process = Process(command.spawn().unwrap());

        let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(lines.next().unwrap().unwrap()));
        let line = receiver.recv_timeout(DEADLINE).unwrap();
        let client = Agent::config_builder()
            .proxy(None)
            .timeout_global(Some(DEADLINE));
        Self {
            process,
            url: line.strip_prefix("listening on ").unwrap().to_owned(),
            client: client.build().new_agent(),
            directory,
        }
    }

    pub fn get(&self, path: &str) -> String {
        let response = self.client.get(format!("{}{path}", self.url)).call();
        response.unwrap().body_mut().read_to_string().unwrap()
    }

    pub fn post(&self, path: &str, body: &str) -> String {
        let request = self.client.post(format!("{}{path}", self.url));
        let response = request.content_type("application/json").send(body);
        response.unwrap().body_mut().read_to_string().unwrap()
    }

    /// Until the result is dropped, each write holds its thread and its connection.
    pub fn lock_database(&self) -> Connection {
        let connection = Connection::open(self.directory.path().join("db")).unwrap();
        connection.execute_batch("BEGIN IMMEDIATE").unwrap();
        connection
    }

    pub fn metric(&self, pool: &str, name: &str) -> Option<f64> {
        let text = self.get("/metrics");
        let scrape = Scrape::parse(text.lines().map(|line| Ok(line.to_owned()))).unwrap();
        let name = format!("sized_pool_{name}");
        let mut samples = scrape.samples.into_iter();
        let sample = samples.find(|s| s.metric == name && s.labels.get("pool") == Some(pool))?;
        match sample.value {
            Value::Counter(value) | Value::Gauge(value) => Some(value),
            other => panic!("{name} is {other:?}"),
        }
    }

    /// The figures are published once a second, so a scrape may be behind.
    #[track_caller]
    pub fn await_metric(&self, pool: &str, name: &str, holds: impl Fn(f64) -> bool) {
        let found = poll(|| self.metric(pool, name).filter(|&value| holds(value)));
        assert!(found.is_some(), "{pool} {name}:\n{}", self.get("/metrics"));
    }
}

/// Killed when dropped, so that a failing test leaves nothing behind.
pub struct Process(pub Child);

impl Process {
    pub fn wait(&mut self) -> ExitStatus {
        poll(|| self.0.try_wait().unwrap()).expect("the service is still running")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The service on a free port, with no pool variables but the given ones.
pub fn command(variables: &[(&str, &str)]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_service"));
    for (name, _) in env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.starts_with("SIZED_POOL_") {
            command.env_remove(name);
        }
    }
    command
        .args(["--listen", "127.0.0.1:0"])
        .envs(variables.iter().copied())
        .stdout(Stdio::piped());
    command
}

fn poll<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < DEADLINE {
        if let Some(value) = attempt() {
            return Some(value);
        }
        thread::sleep(Duration::from_millis(50));
    }
    None
}
