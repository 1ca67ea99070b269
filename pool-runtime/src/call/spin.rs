//! Waiting without sleeping, for as long as that has lately paid.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{hint, thread};

/// About what a sleep and a wake-up cost.
const BUDGET: Duration = Duration::from_micros(50);
/// On a busy core the time of a yield goes to other threads, so it is not wasted.
const FEWEST_YIELDS: u32 = 8;
/// Enough for a worker on another core to answer an empty call.
const PAUSE: Duration = Duration::from_micros(3);
/// A yield this long gave the core to a busy thread, which a wake-up would have preempted.
const LOST_SLICE: Duration = Duration::from_millis(1);

/// Each miss doubles the number of waits that go straight to sleep. A race only blurs that count.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Patience {
    skips: AtomicU32,
    penalty: AtomicU32,
}

impl Patience {
    /// Keeps the core for a few microseconds at most, so an executor's thread may call it.
    pub(crate) fn pause_until(&self, done: impl Fn() -> bool) -> bool {
        self.is_willing() && self.learn(pause(&done, Instant::now(), PAUSE), 1)
    }

    /// Offers the core between looks, as the thread that it waits for may need this very one.
    pub(crate) fn yield_until(&self, pauses: &Self, done: impl Fn() -> bool) -> bool {
        if !self.is_willing() {
            return false;
        }
        let start = Instant::now();
        if pauses.is_willing() && pauses.learn(pause(&done, start, PAUSE), 1) {
            return self.learn(true, 1);
        }
        let mut yields = 0;
        loop {
            thread::yield_now();
            yields += 1;
            let (done, waited) = (done(), start.elapsed());
            if waited > LOST_SLICE {
                self.learn(false, 64);
                return done;
            }
            if done || (waited > BUDGET && yields >= FEWEST_YIELDS) {
                return self.learn(done, 1);
            }
        }
    }

    fn is_willing(&self) -> bool {
        let skips = self.skips.load(Relaxed);
        if skips > 0 {
            self.skips.store(skips - 1, Relaxed);
        }
        skips == 0
    }

    fn learn(&self, hit: bool, weight: u32) -> bool {
        let penalty = self.penalty.load(Relaxed);
        if !hit {
            self.skips.store(penalty + weight - 1, Relaxed);
            self.penalty
                .store((2 * penalty + weight).min(64 * weight), Relaxed);
        } else if penalty > 0 {
            self.penalty.store(penalty / 2, Relaxed);
        }
        hit
    }
}

fn pause(done: &impl Fn() -> bool, start: Instant, time: Duration) -> bool {
    loop {
        for _ in 0..8 {
            if done() {
                return true;
            }
            hint::spin_loop();
        }
        if start.elapsed() > time {
            return false;
        }
    }
}
