//! What the OS says about the process: threads, memory, and the controller's CPU.

use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::thread;
use std::time::Duration;

use procfs::process::{Process, Task};

use super::{CONTROLLER, MEMORY, THREADS};
use crate::harness::Figures;
use crate::work::{self, MILLISECOND};

fn threads() -> impl Iterator<Item = Task> {
    // A thread may end while the list is read.
    Process::myself().unwrap().tasks().unwrap().flatten()
}

fn cpu(thread: Task) -> f64 {
    thread
        .schedstat()
        .map_or(0.0, |stat| stat.sum_exec_runtime as f64 / 1e9)
}

fn threads_and_kib() -> [u64; 2] {
    let status = Process::myself().unwrap().status().unwrap();
    [status.threads, status.rssanon.unwrap()]
}

pub fn during(job: impl FnOnce()) -> Figures {
    let (ready, started) = mpsc::channel();
    let (done, ended) = mpsc::channel::<()>();
    let sampler = thread::spawn(move || {
        let before = threads_and_kib();
        ready.send(()).unwrap();
        let mut peak = [0; 2];
        while ended.recv_timeout(25 * MILLISECOND) == Err(Timeout) {
            let now = threads_and_kib();
            peak = [0, 1].map(|i| peak[i].max(now[i].saturating_sub(before[i])));
        }
        peak
    });
    started.recv().unwrap();
    let time = work::time_of(job);
    drop(done);
    let [count, kib] = sampler.join().unwrap();
    let controller =
        threads().filter(|thread| thread.stat().is_ok_and(|stat| stat.comm == "sized-pool"));
    vec![
        (THREADS.measure, count as f64),
        (MEMORY.measure, kib as f64),
        (
            CONTROLLER.measure,
            100.0 * controller.map(cpu).reduce(|a, b| a + b).unwrap_or(f64::NAN) / time,
        ),
    ]
}

/// The CPU that every other thread uses in a second, after the pool has had time to shrink.
pub fn cpu_once_idle() -> f64 {
    let others = || {
        threads()
            .filter(|thread| thread.tid != thread.pid)
            .map(cpu)
            .sum::<f64>()
    };
    thread::sleep(Duration::from_secs(5));
    let before = others();
    thread::sleep(Duration::from_secs(1));
    (others() - before).abs()
}
