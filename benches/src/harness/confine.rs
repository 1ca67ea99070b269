//! Holds a child process to one CPU, or to a quota of half a CPU.

use std::path::{Path, PathBuf};
use std::{env, fs, process};

use anyhow::{Context, Result};
use procfs::process::Process;
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

const GROUP: &str = "BENCH_CGROUP";

#[derive(Clone, Copy, PartialEq)]
pub enum Cpus {
    All,
    One,
    Half,
}

impl Cpus {
    pub fn label(self) -> &'static str {
        match self {
            Self::All => "all CPUs",
            Self::One => "one CPU",
            Self::Half => "quota of 0.5 CPU",
        }
    }

    /// Call it before the process has a second thread.
    pub(super) fn confine(self) -> Result<()> {
        match self {
            Self::All => {}
            Self::One => {
                let mut only = CpuSet::new();
                only.set(sched_getcpu());
                sched_setaffinity(None, &only)?;
            }
            Self::Half => {
                let members = Path::new(&env::var(GROUP)?).join("cgroup.procs");
                fs::write(members, process::id().to_string())?;
            }
        }
        Ok(())
    }
}

/// A new cgroup below this process's own, so that every limit above still applies.
/// Only benchmark children join it, one at a time.
pub(super) struct Quota(PathBuf);

impl Quota {
    pub(super) fn create() -> Result<Self> {
        let groups = Process::myself()?.cgroups()?.0;
        let v1 = groups
            .iter()
            .find(|group| group.controllers.iter().any(|name| name == "cpu"));
        let (mount, own, file, half) = match v1 {
            Some(own) => ("/sys/fs/cgroup/cpu", own, "cpu.cfs_quota_us", "50000"),
            None => {
                let own = groups.iter().find(|group| group.hierarchy == 0);
                (
                    "/sys/fs/cgroup",
                    own.context("no cgroup")?,
                    "cpu.max",
                    "50000 100000",
                )
            }
        };
        let path = format!("{mount}{}/pool-benches-{}", own.pathname, process::id());
        fs::create_dir(&path).context("cannot create a cgroup")?;
        let quota = Self(path.into());
        fs::write(quota.0.join(file), half).context("cannot set a CPU quota")?;
        Ok(quota)
    }

    pub(super) fn variable(&self) -> (&'static str, &Path) {
        (GROUP, &self.0)
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir(&self.0) {
            eprintln!("cannot remove {}: {error}", self.0.display());
        }
    }
}
