//! What Linux can say about this process, and do to it.

use std::fs;
use std::path::PathBuf;

use rustix::process::{Pid, getpid};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// The `/proc` directory of each thread.
pub fn threads() -> Vec<PathBuf> {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    tasks.map(|task| task.unwrap().path()).collect()
}

/// The names, as `top` shows them, of the threads whose names start with `prefix`.
pub fn threads_named(prefix: &str) -> Vec<String> {
    let name = |task: PathBuf| {
        Some(
            fs::read_to_string(task.join("comm"))
                .ok()?
                .trim()
                .to_owned(),
        )
    };
    let names = threads().into_iter().filter_map(name);
    names.filter(|name| name.starts_with(prefix)).collect()
}

/// A memory figure of `/proc/self/status`, such as `VmRSS:`.
pub fn memory_kib(field: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let mut words = status.split_whitespace().skip_while(|word| *word != field);
    words.nth(1).unwrap().parse().unwrap()
}

/// The CPUs that the calling thread may use.
pub fn allowed_cpus() -> Vec<usize> {
    let mask = sched_getaffinity(None).unwrap();
    (0..CpuSet::MAX_CPU)
        .filter(|&cpu| mask.is_set(cpu))
        .collect()
}

pub fn pin_this_thread() {
    pin(None);
}

/// As `taskset` would have: the main thread, this thread, and all that they start.
pub fn pin_process() {
    pin(Some(getpid()));
    pin(None);
}

fn pin(thread: Option<Pid>) {
    let mut mask = CpuSet::new();
    mask.set(allowed_cpus()[0]);
    sched_setaffinity(thread, &mask).unwrap();
}
