//! Where the time of a pool's workers goes: to the CPU, to waiting for one, or to blocking.
//!
//! A body that does not fork is timed by its own worker. One that forks cannot be: its worker
//! sleeps while others finish its items. There the monitor reads all workers' clocks, and keeps
//! the stretches in which none of them was idle.

pub(crate) mod estimate;
pub(crate) mod ledger;
pub(crate) mod monitor;
pub(crate) mod probes;
mod stopwatch;
pub(crate) mod tick;
mod watch;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use self::estimate::Evidence;
use self::ledger::Spent;
use self::probes::ForkProbe;
use self::stopwatch::Stopwatch;
use crate::auto::Settled;
use crate::call::gate::Ticket;
use crate::engine::Engine;
use crate::registry;
use crate::sync::lock;
use crate::workers::crew::Crew;

static IS_ON: AtomicBool = AtomicBool::new(false);

/// Switches measuring on for every pool, as `SIZED_POOL_REPORT` does, but prints nothing.
///
/// From then on [`report`](crate::report()) has times, the measured blocking share and advice.
/// It costs one thread, which starts with the first pool and sleeps while all pools are idle.
pub fn measure() {
    time_calls();
    let engines = registry::pools().filter_map(|pool| pool.engine.get());
    engines
        .filter(|engine| engine.setup().started.is_some())
        .for_each(monitor::attend);
}

pub(crate) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Switches on the timing of calls, ahead of the rest of [`measure`].
pub(crate) fn time_calls() {
    IS_ON.store(true, Relaxed);
}

/// One pool's measurements.
#[derive(Default)]
pub(crate) struct Meter {
    /// The monitor has stopped looking, and the next call has to wake it.
    is_dormant: AtomicBool,
    /// The clocks are read for one call in this many plus one.
    skip: AtomicU64,
    /// Sums of seconds, as the bits of an `f64`: with a long queue, nanoseconds would wrap in days.
    queue_seconds: AtomicU64,
    run_seconds: AtomicU64,
    fork_probe: ForkProbe,
    books: Mutex<Books>,
}

#[derive(Default)]
pub(crate) struct Books {
    pub(crate) spent: Spent,
    pub(crate) evidence: Evidence,
    pub(crate) settled: Option<Settled>,
    /// Whether the CPUs were full at the monitor's last look.
    is_crowded: bool,
}

pub(crate) struct Timer {
    started_at: Instant,
    sample: Option<Sample>,
}

struct Sample {
    stopwatch: Stopwatch,
    /// The calls that this one stands for.
    weight: f64,
    running: usize,
}

impl Meter {
    #[inline]
    pub(crate) fn begin(
        &self,
        crew: &Crew,
        ticket: Ticket,
        queued_at: Option<Instant>,
    ) -> Option<Timer> {
        if self.is_dormant.load(Relaxed) && self.is_dormant.swap(false, Relaxed) {
            monitor::attend(crew.engine());
        }
        is_on().then(|| self.start_timer(crew, ticket, queued_at))
    }

    fn start_timer(&self, crew: &Crew, ticket: Ticket, queued_at: Option<Instant>) -> Timer {
        let started_at = Instant::now();
        add(
            &self.queue_seconds,
            started_at - queued_at.unwrap_or(started_at),
        );
        // Scrambled, so that a workload with a period of its own is sampled fairly.
        let (scrambled, stride) = (
            ticket.wrapping_mul(0x9E37_79B9_7F4A_7C15),
            self.skip.load(Relaxed) + 1,
        );
        let sample = (scrambled <= u64::MAX / stride).then(|| {
            self.fork_probe.send_if_due(crew, started_at);
            let running = crew.engine().gate.census().running;
            Some(Sample {
                stopwatch: Stopwatch::start()?,
                weight: stride as f64,
                running,
            })
        });
        Timer {
            started_at,
            sample: sample.flatten(),
        }
    }

    #[inline]
    pub(crate) fn end(&self, timer: Option<Timer>) {
        let Some(Timer { started_at, sample }) = timer else {
            return;
        };
        add(&self.run_seconds, started_at.elapsed());
        if let Some(Sample {
            stopwatch,
            weight,
            running,
        }) = sample
        {
            if let Some(split) = stopwatch.stop() {
                let mut books = self.books();
                let is_crowded = books.is_crowded;
                books.evidence.add_call(split, weight, running, is_crowded);
            }
        }
    }

    pub(crate) fn books(&self) -> MutexGuard<'_, Books> {
        lock(&self.books)
    }

    pub(crate) fn book(&self, spent: Spent) {
        self.books().spent += spent;
    }

    /// The seconds that calls have spent in the queue, and running.
    pub(crate) fn call_seconds(&self) -> (f64, f64) {
        let seconds = |sum: &AtomicU64| f64::from_bits(sum.load(Relaxed));
        (seconds(&self.queue_seconds), seconds(&self.run_seconds))
    }
}

/// Brings the pool's books up to date with its workers' clocks.
pub(crate) fn settle(engine: &Engine) -> Spent {
    for (_, roster) in engine.rosters() {
        let mut spent = Spent::default();
        lock(&roster.accounts)
            .iter_mut()
            .flatten()
            .for_each(|account| spent += account.settle());
        engine.meter.book(spent);
    }
    engine.meter.books().spent
}

fn add(sum: &AtomicU64, time: Duration) {
    let add = |bits| Some((f64::from_bits(bits) + time.as_secs_f64()).to_bits());
    let _always_ok = sum.fetch_update(Relaxed, Relaxed, add);
}
