//! The answers for a system that offers nothing better.

use super::{Scheduling, Switches};

/// Where `proc/self/cgroup` and the mounts that it refers to are found.
pub(crate) const CGROUP_ROOT: Option<&str> = None;

/// The CPUs that the process may run on.
pub(crate) fn cpu_count() -> usize {
    num_cpus::get()
}

/// Lets the calling thread run on all the CPUs of the process, whatever its parent was pinned to.
pub(crate) fn adopt_process_cpus() {}

/// Seconds that the CPUs of the process have been idle, summed.
pub(crate) fn idle_time() -> Option<f64> {
    None
}

/// CPU seconds used by the whole process.
pub(crate) fn process_cpu_time() -> Option<f64> {
    None
}

pub(crate) fn own_switches() -> Option<Switches> {
    None
}

/// A number that is higher in the child of a `fork()`, once `watch_forks` has been called.
#[inline]
pub(crate) fn fork_count() -> usize {
    0
}

pub(crate) fn watch_forks() {}

pub(crate) fn at_exit(_: extern "C" fn()) {}

/// One thread's clocks, which any thread may read. They give `None` once it has ended.
pub(crate) struct ThreadClock;

impl ThreadClock {
    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn cpu_time(&self) -> Option<f64> {
        None
    }

    pub(crate) fn scheduling(&self) -> Option<Scheduling> {
        None
    }
}
