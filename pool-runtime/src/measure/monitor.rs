//! The one thread behind measuring and `auto`. It sleeps for good while every pool is idle.

use std::collections::BTreeMap;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::watch::Watch;
use crate::engine::Engine;
use crate::report::output;
use crate::sync::{PerProcess, lock};
use crate::{os, warn, workers};

const PUBLISH: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Monitor {
    inbox: Mutex<Inbox>,
    bell: Condvar,
}

#[derive(Default)]
struct Inbox {
    engines: Vec<&'static Engine>,
    has_thread: bool,
}

/// Has the monitor look at a pool until that is idle again.
#[cold]
pub(crate) fn attend(engine: &'static Engine) {
    static MONITOR: PerProcess<Monitor> = PerProcess::new();
    let monitor = MONITOR.get_or_init(Monitor::default);
    let mut inbox = lock(&monitor.inbox);
    if !inbox.has_thread {
        if let Err(error) = workers::spawn_helper(|| monitor.run()) {
            drop(inbox);
            // The next call tries again.
            engine.meter.is_dormant.store(true, Ordering::Relaxed);
            return engine.warn_of_refusal("it is not measured and keeps its size", &error);
        }
        inbox.has_thread = true;
    }
    inbox.engines.push(engine);
    drop(inbox);
    monitor.bell.notify_one();
}

impl Monitor {
    fn run(&self) {
        os::adopt_process_cpus();
        warn::log_on_another_thread();
        let mut watches = BTreeMap::new();
        let mut publish_at = None;
        loop {
            let due = watches
                .values()
                .map(|watch: &Watch| watch.due)
                .chain(publish_at)
                .min();
            for engine in self.wait(due) {
                let watch = watches
                    .entry(engine.owner)
                    .or_insert_with(|| Watch::new(engine));
                watch.due = Instant::now();
            }
            let is_active = !watches.is_empty();
            // A metrics recorder may panic, and the pools still need their monitor.
            let _reported_by_the_hook = panic::catch_unwind(AssertUnwindSafe(|| {
                watches.retain(|_, watch| watch.due > Instant::now() || watch.tick());
                let now = Instant::now();
                if super::is_on() && publish_at.is_none_or(|due| due <= now) {
                    publish_at = (is_active || output::keeps_a_file()).then(|| now + PUBLISH);
                    output::publish();
                }
            }));
        }
    }

    fn wait(&self, until: Option<Instant>) -> Vec<&'static Engine> {
        let (inbox, is_empty) = (lock(&self.inbox), |inbox: &mut Inbox| {
            inbox.engines.is_empty()
        });
        let mut inbox = match until {
            Some(until) => {
                let time = until.saturating_duration_since(Instant::now());
                self.bell
                    .wait_timeout_while(inbox, time, is_empty)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0
            }
            None => self
                .bell
                .wait_while(inbox, is_empty)
                .unwrap_or_else(PoisonError::into_inner),
        };
        mem::take(&mut inbox.engines)
    }
}
