//! The file that an annotated program keeps at `SIZED_POOL_REPORT`.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
pub struct Report {
    pub cpus: f64,
    #[serde(default)]
    pub uptime_seconds: f64,
    pub pools: Vec<Pool>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Pool {
    pub name: String,
    pub declared_at: Option<String>,
    pub variable: String,
    pub auto: bool,
    pub threads: usize,
    pub min: Option<usize>,
    pub max: Option<usize>,
    pub calls: u64,
    pub in_progress: u64,
    pub queue_seconds: Option<f64>,
    pub run_seconds: f64,
    pub cpu_seconds: f64,
    pub measured_blocking: Option<f64>,
}

impl Report {
    /// `None` if the program has written none.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => Self::parse(read)
                .map(Some)
                .context("cannot read the program's pool report"),
        }
    }

    fn parse(read: io::Result<Vec<u8>>) -> Result<Self> {
        let mut report: Self = serde_json::from_slice(&read?)?;
        ensure!(report.cpus > 0.0, "it counts no CPUs");
        // Pools that obey one variable can only be tuned as one, which the busiest stands for.
        let mut listed = std::mem::take(&mut report.pools);
        listed.sort_by(|a, b| b.work().total_cmp(&a.work()).then(b.calls.cmp(&a.calls)));
        for mut pool in listed {
            if pool.variable.is_empty() {
                pool.variable = format!("SIZED_POOL_{}_THREADS", in_variable(&pool.name));
            }
            match report
                .pools
                .iter_mut()
                .find(|known| known.variable == pool.variable)
            {
                Some(known) => known.absorb(&pool),
                None => report.pools.push(pool),
            }
        }
        report.pools.sort_by(|a, b| b.work().total_cmp(&a.work()));
        Ok(report)
    }

    pub fn pool(&self, variable: &str) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.variable == variable)
    }
}

impl Pool {
    pub fn was_called(&self) -> bool {
        self.calls > 0 || self.in_progress > 0
    }

    /// A body that forks uses more CPU time than it takes.
    pub fn work(&self) -> f64 {
        self.run_seconds.max(self.cpu_seconds)
    }

    pub fn answers_to(&self, name: &str) -> bool {
        [&self.name, &self.variable]
            .into_iter()
            .any(|own| in_variable(own) == in_variable(name))
    }

    fn absorb(&mut self, other: &Self) {
        self.calls += other.calls;
        self.in_progress += other.in_progress;
        self.queue_seconds = self
            .queue_seconds
            .zip(other.queue_seconds)
            .map(|(a, b)| a + b);
        self.run_seconds += other.run_seconds;
        self.cpu_seconds += other.cpu_seconds;
        if other.was_called() {
            self.min = self.min.max(other.min);
            self.max = self.max.into_iter().chain(other.max).min();
        }
    }
}

/// A pool's name as its variables spell it.
fn in_variable(name: &str) -> String {
    name.to_uppercase()
        .replace(|c: char| !c.is_alphanumeric(), "_")
}
