//! The report's figures through the `metrics` facade, named as OpenTelemetry's conventions have it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use metrics::{Unit, counter, describe_counter, describe_gauge, gauge};

use super::{PoolReport, Report};
use crate::engine::Reason;
use crate::sync::{PerProcess, lock};
use crate::warn::printable;

const THREADS: &str = "sized_pool.thread.count";
const RESIZES: &str = "sized_pool.resizes";
const UTILIZATION: &str = "sized_pool.cpu.utilization";
const BLOCKING: &str = "sized_pool.blocking.ratio";

type Figure<T> = (&'static str, Unit, &'static str, fn(&PoolReport) -> T);

/// The sums of seconds are gauges, because the facade's counters are whole numbers.
const GAUGES: [Figure<f64>; 6] = [
    (THREADS, Unit::Count, "The size of the pool", |pool| {
        pool.threads as f64
    }),
    (
        "sized_pool.call.active",
        Unit::Count,
        "Calls in progress",
        |pool| pool.in_progress as f64,
    ),
    (
        "sized_pool.call.queued",
        Unit::Count,
        "Calls that wait for a thread",
        |pool| pool.queued as f64,
    ),
    (
        "sized_pool.queue.time",
        Unit::Seconds,
        "Total time that calls waited for a thread",
        |pool| pool.queue_seconds,
    ),
    (
        "sized_pool.run.time",
        Unit::Seconds,
        "Total time that finished calls ran",
        |pool| pool.run_seconds,
    ),
    (
        "sized_pool.cpu.time",
        Unit::Seconds,
        "Total CPU time of the workers",
        |pool| pool.cpu_seconds,
    ),
];

const COUNTERS: [Figure<u64>; 2] = [
    (
        "sized_pool.calls",
        Unit::Count,
        "Calls that have finished",
        |pool| pool.calls,
    ),
    (
        "sized_pool.context_switches",
        Unit::Count,
        "Times that a worker was put on a core",
        |pool| pool.context_switches,
    ),
];

pub(super) fn publish(report: &Report) {
    // The recorder may have been installed since the last time.
    GAUGES
        .iter()
        .for_each(|&(name, unit, help, _)| describe_gauge!(name, unit, help));
    COUNTERS
        .iter()
        .for_each(|&(name, unit, help, _)| describe_counter!(name, unit, help));
    describe_gauge!(
        UTILIZATION,
        "The share of the CPU budget that the workers used lately"
    );
    describe_gauge!(
        BLOCKING,
        "The measured share of their time that tasks block"
    );

    // Pools of one name have one label, so their figures are summed.
    for namesakes in report.pools.chunk_by(|a, b| a.name == b.name) {
        let pools = namesakes.iter().filter(|pool| pool.started);
        let Some(busiest) = pools
            .clone()
            .max_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds))
        else {
            continue;
        };
        let labels = [("pool", printable(&busiest.name))];
        for (name, _, _, figure) in GAUGES {
            gauge!(name, &labels).set(pools.clone().map(figure).sum::<f64>());
        }
        for (name, _, _, figure) in COUNTERS {
            counter!(name, &labels).absolute(pools.clone().map(figure).sum());
        }
        let cpus = recent_cpus(
            &busiest.name,
            pools.map(|pool| pool.cpu_seconds).sum(),
            report.uptime_seconds,
        );
        gauge!(UTILIZATION, &labels).set((cpus / report.cpus).min(1.0));
        if let Some(share) = busiest.measured_blocking {
            gauge!(BLOCKING, &labels).set(share);
        }
    }
}

/// The CPUs kept busy since the last call for this name.
fn recent_cpus(name: &str, cpu: f64, uptime: f64) -> f64 {
    static LAST: PerProcess<Mutex<BTreeMap<String, (f64, f64)>>> = PerProcess::new();
    let last = lock(LAST.get_or_init(Mutex::default)).insert(name.to_owned(), (cpu, uptime));
    let (cpu_before, then) = last.unwrap_or_default();
    (cpu - cpu_before) / (uptime - then).max(0.1)
}

pub(crate) fn resized(name: &str, threads: usize, reason: Reason) {
    describe_counter!(RESIZES, Unit::Count, "Changes of size, by reason");
    counter!(RESIZES, "pool" => printable(name), "reason" => reason.text().0).increment(1);
    gauge!(THREADS, "pool" => printable(name)).set(threads as f64);
}
