//! Ncpu: how much CPU the process may use, and what says so.

use std::fmt;
use std::path::Path;

use super::cgroup;
use crate::os;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cpus {
    pub(crate) count: f64,
    pub(crate) source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Machine,
    Quota,
    Variable,
}

impl Cpus {
    /// Never cached: a quota or an affinity mask can change while the program runs.
    pub(crate) fn detect() -> Self {
        Self::tighter(
            os::cpu_count(),
            os::CGROUP_ROOT.and_then(|root| cgroup::quota(Path::new(root))),
        )
    }

    pub(super) fn tighter(usable: usize, quota: Option<f64>) -> Self {
        match quota {
            Some(count) if count < usable as f64 => Self {
                count,
                source: Source::Quota,
            },
            _ => Self {
                count: usable as f64,
                source: Source::Machine,
            },
        }
    }
}

impl Source {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Machine => "available",
            Self::Quota => "cgroup quota",
            Self::Variable => "SIZED_POOL_CPUS",
        }
    }
}

impl fmt::Display for Cpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&describe(self.count, self.source.label()))
    }
}

pub(crate) fn describe(count: f64, source: &str) -> String {
    let unit = if count == 1.0 { "CPU" } else { "CPUs" };
    format!("{} {unit} ({source})", (count * 1e6).round() / 1e6)
}
