//! Empty jobs that tell what rayon has no query for. Each wakes workers, so each has a budget.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::sync::lock;
use crate::workers::crew::Crew;
use crate::workers::{Role, begin_errand};

/// A woken worker searches every other worker's queue 33 times. This is 200 times that, per queue.
const PAUSE_PER_QUEUE: Duration = Duration::from_micros(100);

/// Finds out whether bodies fork: a broadcast reaches a worker inside a call only if that waits in rayon.
#[derive(Default)]
pub(super) struct ForkProbe {
    due: Mutex<Option<Instant>>,
    /// Cloned into each probe, to count those that a worker has yet to answer.
    out: Arc<()>,
}

impl ForkProbe {
    pub(super) fn send_if_due(&self, crew: &Crew, now: Instant) {
        let (engine, width) = (crew.engine(), crew.roster.width);
        let Ok(mut due) = self.due.try_lock() else {
            return;
        };
        if engine.forks()
            || width == 1
            || due.is_some_and(|due| now < due)
            || Arc::strong_count(&self.out) > 16
        {
            return;
        }
        *due = Some(now + PAUSE_PER_QUEUE * (width * (width + 64)) as u32);
        // A broadcast would wait for the workers that are held back.
        if crew.roster.live() == width {
            let out = Arc::clone(&self.out);
            crew.rayon.spawn_broadcast(move |_| {
                let _counted = &out;
                begin_errand(engine);
            });
        }
    }
}

/// Finds out whether a crew is full: a job from outside waits only while no worker is idle.
#[derive(Default)]
pub(crate) struct Canary {
    state: Arc<AtomicU8>,
    times: Mutex<Times>,
}

#[derive(Default)]
struct Times {
    full_since: Option<Instant>,
    /// How far ahead the budget is spent.
    spent_until: Option<Instant>,
}

const HOME: u8 = 0;
const OUT: u8 = 1;
/// Run by a worker between two calls, which says nothing of the others.
const PASSED: u8 = 2;

impl Canary {
    /// Since when no worker has been idle. An idle worker at the gate does not answer it.
    pub(super) fn full_since(&self, has_queue: bool, is_moot: bool) -> Option<Instant> {
        let is_full = match self.state.load(Relaxed) {
            OUT => !is_moot,
            PASSED => has_queue,
            _ => false,
        };
        let mut times = lock(&self.times);
        times.full_since = times.full_since.filter(|_| is_full);
        if times.full_since.is_some() {
            times.spent_until = None;
        }
        times.full_since
    }

    /// True if one is out now.
    pub(super) fn send(&self, crew: &Crew, now: Instant, is_free: bool) -> bool {
        let mut times = lock(&self.times);
        if self.state.load(Relaxed) != OUT {
            if times.full_since.is_none() && !is_free {
                // It wakes three workers. Sixteen may go in a row, to catch the start of a job.
                let pause = 3 * PAUSE_PER_QUEUE * (crew.roster.width as u32 + 32);
                let spent_until = times.spent_until.map_or(now, |until| until.max(now));
                if spent_until > now + 16 * pause {
                    return false;
                }
                times.spent_until = Some(spent_until + pause);
            }
            self.state.store(OUT, Relaxed);
            let (engine, state) = (crew.engine(), Arc::clone(&self.state));
            crew.rayon.spawn(move || {
                state.store(
                    if begin_errand(engine) == Role::Helping {
                        PASSED
                    } else {
                        HOME
                    },
                    Relaxed,
                );
            });
        }
        times.full_since.get_or_insert(now);
        true
    }
}
