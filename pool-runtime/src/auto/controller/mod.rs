//! From samples to a size, with no clock or thread.
//!
//! The blocked time for each second of CPU gives a target. The size climbs to it in trials, and a
//! trial fails if it lengthens the waits instead of adding work, as behind a saturated resource.

mod bounds;
mod knee;
#[cfg(test)]
mod simulation;
mod stall;
#[cfg(test)]
mod tests;
mod trials;
mod window;

use std::mem;

pub(super) use self::bounds::Bounds;
use self::knee::Knee;
use self::stall::Stall;
pub(super) use self::window::Sample;
use self::window::Window;
use super::Settled;
use crate::engine::Reason;

/// The least change that is worth making.
const NUDGE: f64 = 1.15;
/// Seconds with no backlog before threads count as surplus.
const CALM: f64 = 4.0;
/// Seconds in a window, and in a tick, once the size has settled.
const ROUND: f64 = 0.1;

pub(super) struct Controller {
    size: usize,
    phase: Phase,
    window: Window,
    /// The tick after a resize holds the cost of starting threads, and work from before it.
    discard: bool,
    limit: Option<Limit>,
    knee: Knee,
    /// Whether fewer threads are known to do less of this work.
    is_proven: bool,
    stall: Stall,
    /// Seconds with no backlog, and the most threads at work in them.
    calm: f64,
    calm_peak: usize,
}

#[derive(Clone, Copy)]
enum Phase {
    Cold,
    /// `leaning` counts the windows in a row that asked for more threads, or if negative for fewer.
    Settled {
        recent: Window,
        leaning: i32,
    },
    Up {
        from: usize,
        before: Window,
    },
    Down {
        from: usize,
        before: Window,
        is_first: bool,
    },
}

/// More threads have failed to help.
#[derive(Clone, Copy)]
struct Limit {
    failures: i32,
    /// Seconds until the next trial.
    hold: f64,
}

type Decision = Option<(f64, Reason)>;

impl Controller {
    pub(super) fn new(size: usize) -> Self {
        Self {
            size,
            phase: Phase::Cold,
            window: Window::default(),
            discard: true,
            limit: None,
            knee: Knee::default(),
            is_proven: false,
            stall: Stall::new(),
            calm: 0.0,
            calm_peak: 0,
        }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// Follows each change of threads. The system may have refused some.
    pub(super) fn reached(&mut self, size: usize) {
        (self.size, self.discard) = (size, true);
    }

    pub(super) fn is_settled(&self) -> bool {
        matches!(self.phase, Phase::Settled { .. } | Phase::Cold)
    }

    /// The size, leaving out a trial that will probably fail.
    pub(super) fn settled(&self, bounds: &Bounds) -> Settled {
        let (size, is_crowded_out) = match self.phase {
            Phase::Up { from, .. } if self.limit.is_some() => (from, false),
            Phase::Down { from, .. } => (from, false),
            Phase::Settled { recent, .. } if recent.seconds > 0.0 => {
                let is_short = bounds.target(&recent) > 2.0 * self.size as f64;
                (self.size, is_short && !bounds.has_spare(&recent))
            }
            _ => (self.size, false),
        };
        Settled {
            size,
            is_crowded_out,
        }
    }

    /// Seconds until the next sample. The cost of one grows with the threads.
    pub(super) fn pause(&self, last: &Sample) -> f64 {
        let threads = self.size.max(last.threads) as f64;
        let is_urgent = match self.phase {
            Phase::Settled { leaning, .. } => leaning > 0 && self.limit.is_none(),
            Phase::Cold | Phase::Up { .. } | Phase::Down { .. } => self.calm < ROUND,
        };
        let quick = (threads * 100e-6)
            .max(0.004)
            .max(self.window.seconds / 8.0)
            .min(ROUND);
        // A backlog that comes in bursts fills no long tick, so every other one is short.
        if is_urgent || (!last.backlog && last.seconds > ROUND / 2.0) {
            quick
        } else {
            ROUND.max(threads * 2e-3)
        }
    }

    /// A new size, if the sample calls for one.
    pub(super) fn step(&mut self, sample: &Sample, bounds: &Bounds) -> Option<(usize, Reason)> {
        let (size, reason) = if self.stall.holds_after(sample) {
            self.start_over();
            Some((2.0 * self.size.max(sample.threads) as f64, Reason::Stalled))
        } else if sample.backlog {
            self.under_load(sample, bounds)
        } else {
            self.in_calm(sample, bounds)
        }?;
        let size = (size.round() as usize).clamp(bounds.min, bounds.max);
        (self.window, self.discard) = (Window::default(), true);
        self.stall.note_resize();
        (size != mem::replace(&mut self.size, size)).then_some((size, reason))
    }

    fn in_calm(&mut self, sample: &Sample, bounds: &Bounds) -> Decision {
        self.calm += sample.seconds;
        self.calm_peak = self.calm_peak.max(sample.threads);
        if self.calm < CALM {
            return None;
        }
        self.calm = ROUND;
        self.start_over();
        let (size, peak) = (self.size as f64, mem::take(&mut self.calm_peak) as f64);
        // The peak counts calls, and not their parallel items.
        let unseen = if sample.forks { size / 2.0 } else { 0.0 };
        let needed = (1.5 * peak).max(unseen).max(bounds.start as f64);
        let size = if needed * NUDGE < size { needed } else { size };
        Some((size, Reason::Surplus))
    }

    fn start_over(&mut self) {
        (self.phase, self.limit, self.is_proven) = (Phase::Cold, None, false);
    }

    fn under_load(&mut self, sample: &Sample, bounds: &Bounds) -> Decision {
        (self.calm, self.calm_peak) = (0.0, 0);
        // After a shrink, the calls in progress still have to end.
        if mem::take(&mut self.discard) || (!sample.forks && sample.threads > self.size) {
            return None;
        }
        let rounds = if self.window.seconds > 0.0 {
            self.window.rounds()
        } else {
            0
        };
        self.window = self.window.merge(1.0, sample.into());
        let now = self.window;
        if !now.is_telling(rounds) {
            return None;
        }
        match self.phase {
            Phase::Cold => self.first_climb(now, &now, bounds),
            Phase::Settled { recent, leaning } => self.review(recent, leaning, bounds),
            Phase::Up { from, before } => self.judge_growth(from as f64, &before, bounds),
            Phase::Down {
                from,
                before,
                is_first,
            } => self.judge_cut(from as f64, &before, is_first, bounds),
        }
    }

    fn settle(&mut self, recent: Window) -> Decision {
        (self.phase, self.window) = (Phase::Settled { recent, leaning: 0 }, Window::default());
        None
    }

    /// Allows a careful trial, and soon.
    fn forget_the_knee(&mut self, now: &Window) {
        if let Some(limit) = &mut self.limit {
            *limit = Limit {
                failures: 0,
                hold: limit.hold.min(ROUND),
            };
        }
        self.is_proven = false;
        self.knee.useful = self.knee.useful.max(now.threads() / 1.5);
    }

    fn review(&mut self, earlier: Window, leaning: i32, bounds: &Bounds) -> Decision {
        let now = self.window;
        let threads = now.threads().max(self.size as f64);
        let is_confirming = leaning > 0 && self.limit.is_none();
        if now.seconds < ROUND * if is_confirming { 0.25 } else { 0.9 } {
            return None;
        }
        let has_changed = earlier.seconds > 0.0 && {
            let change = |ratio: f64| ratio.ln().abs() > (4.0 * now.noise_with(&earlier)).max(0.5);
            change(now.gain_over(&earlier)) || (now.is_blind && change(now.cpus() / earlier.cpus()))
        };
        let recent = earlier.merge(if has_changed { 0.0 } else { 0.9 }, now);
        if has_changed {
            self.forget_the_knee(&now);
        }
        if let Some(limit) = &mut self.limit {
            limit.hold -= now.seconds;
            // A trial of parallel items cannot be undone, so those get one only after a long while.
            if limit.hold < -30.0 * 4_f64.powi(limit.failures) {
                self.knee.useful = self.knee.useful.max(threads / 1.5);
            }
        }

        let (target, size) = (bounds.target(&now), self.size as f64);
        let band = if bounds.utilization < 1.0 { 1.1 } else { 1.2 };
        let leaning = match leaning {
            _ if target >= band * threads && bounds.has_spare(&now) => leaning.max(0) + 1,
            _ if target * band.powf(2.5) <= size.max(threads) && target < size => {
                leaning.min(0) - 1
            }
            _ => 0,
        };
        (self.phase, self.window) = (Phase::Settled { recent, leaning }, Window::default());
        if leaning <= -4 {
            self.limit = None;
            self.settle(Window::default());
            return Some((
                target.max(bounds.target(&recent).min(target * NUDGE)),
                Reason::Surplus,
            ));
        }
        // Without these two doubts, the target alone would have told.
        let is_in_doubt = self.limit.is_some()
            || (now.is_blind && !bounds.has_spare(&now) && self.size > bounds.start);
        let is_known = recent.events() >= 200.0 || recent.seconds >= 0.8;
        if is_in_doubt && is_known && !self.is_proven && !now.forks {
            return self.cut(recent, true, bounds);
        }
        match self.limit {
            // The window before may have straddled the change.
            None if leaning >= 2 => self.first_climb(now, &recent, bounds),
            Some(limit) if leaning >= 2 && limit.hold <= 0.0 && is_known => {
                let step = match now.forks {
                    false => 1.6,
                    true if limit.failures == 0 && limit.hold > -2.0 => 1.4,
                    true => NUDGE,
                };
                self.climb(&recent, &recent, step, bounds)
            }
            _ => None,
        }
    }
}
