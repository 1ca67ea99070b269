//! From samples to a size, with no clock or thread.
//!
//! The blocked time for each second of CPU gives a target. The size climbs to it in trials, and a
//! trial fails if it lengthens the waits instead of adding work, as behind a saturated resource.

use std::mem;

use super::window::{Sample, Window};
use crate::engine::Reason;
use crate::sizing::plan::Plan;

/// Tasks are uneven, so the formula's own size leaves the CPUs idle now and then.
const HEADROOM: f64 = 1.55;
/// The largest step. From a size that is all useful, it stays below three times a resource's slots.
const LEAP: f64 = 2.5;
/// The least change that is worth making.
const NUDGE: f64 = 1.15;
/// Seconds with no backlog before threads count as surplus.
const SLACK: f64 = 3.0;
/// Seconds in a window, and in a tick, once the size has settled.
const ROUND: f64 = 0.1;

pub(super) struct Bounds {
    pub(super) cpus: f64,
    pub(super) utilization: f64,
    pub(super) min: usize,
    /// The size for work that does not block.
    pub(super) start: usize,
    pub(super) max: usize,
}

impl Bounds {
    pub(super) fn of(plan: &Plan) -> Self {
        let (policy, max) = (plan.policy, plan.ceiling);
        Self {
            cpus: plan.cpus.count,
            utilization: policy.utilization,
            min: policy.clamp(1).min(max),
            start: plan.threads,
            max,
        }
    }

    /// The size at which work like this fills its share of the CPUs.
    fn target(&self, work: &Window) -> f64 {
        let waits = work.blocked() / work.cpus();
        let size = if self.utilization < 1.0 {
            let share = self.cpus * self.utilization;
            if work.cpus() > share * NUDGE {
                share * (1.0 + waits)
            } else {
                share * work.threads() / work.cpus()
            }
        } else {
            (self.cpus * (1.0 + HEADROOM * waits) + 1.0).min(2.0 * self.cpus * (1.0 + waits))
        };
        size.round().clamp(self.start as f64, self.max as f64)
    }

    fn has_spare(&self, work: &Window) -> bool {
        work.spare() > self.cpus * if work.is_blind { 0.05 } else { 0.03 }
    }
}

pub(super) struct Controller {
    size: usize,
    phase: Phase,
    window: Window,
    /// The tick after a resize holds the cost of starting threads, and work from before it.
    discard: bool,
    limit: Option<Limit>,
    /// The threads that would do the present work if none of them queued for a resource.
    useful: f64,
    /// Whether fewer threads are known to do less of this work.
    is_proven: bool,
    stall: Stall,
    /// Seconds since the last backlog, and the most threads at work in them.
    slack: (f64, usize),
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

struct Stall {
    /// Seconds since the last progress, and since the last resize.
    quiet: f64,
    unchanged: f64,
    patience: f64,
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
            useful: size as f64,
            is_proven: false,
            stall: Stall {
                quiet: 0.0,
                unchanged: 0.0,
                patience: 1.0,
            },
            slack: (0.0, 0),
        }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// The system may have refused some of the threads.
    pub(super) fn reached(&mut self, size: usize) {
        self.size = size;
    }

    pub(super) fn is_settled(&self) -> bool {
        matches!(self.phase, Phase::Settled { .. } | Phase::Cold)
    }

    /// Seconds until the next sample. The cost of one grows with the threads.
    pub(super) fn pause(&self, last: &Sample) -> f64 {
        let threads = self.size.max(last.threads) as f64;
        let is_urgent = match self.phase {
            Phase::Settled { leaning, .. } => leaning > 0 && self.limit.is_none(),
            Phase::Cold | Phase::Up { .. } | Phase::Down { .. } => self.slack.0 < ROUND,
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
        let (size, reason) = if sample.backlog {
            self.under_load(sample, bounds)
        } else {
            self.with_slack(sample, bounds)
        }?;
        let size = (size.round() as usize).clamp(bounds.min, bounds.max);
        (self.window, self.discard, self.stall.unchanged) = (Window::default(), true, 0.0);
        (size != mem::replace(&mut self.size, size)).then_some((size, reason))
    }

    fn with_slack(&mut self, sample: &Sample, bounds: &Bounds) -> Decision {
        (self.stall.quiet, self.stall.unchanged) = (0.0, 0.0);
        self.slack = (
            self.slack.0 + sample.seconds,
            self.slack.1.max(sample.threads),
        );
        if self.slack.0 < SLACK {
            return None;
        }
        let (size, peak) = (self.size as f64, mem::take(&mut self.slack).1 as f64);
        self.start_over();
        self.slack.0 = ROUND;
        let needed = (size / 2.0).max(1.5 * peak).max(bounds.start as f64);
        Some((
            if needed * NUDGE < size { needed } else { size },
            Reason::Surplus,
        ))
    }

    fn start_over(&mut self) {
        (self.phase, self.limit, self.is_proven) = (Phase::Cold, None, false);
    }

    fn under_load(&mut self, sample: &Sample, bounds: &Bounds) -> Decision {
        self.slack = (0.0, 0);
        if self.is_stalled(sample) {
            self.start_over();
            return Some((2.0 * self.size.max(sample.threads) as f64, Reason::Stalled));
        }
        // After a shrink, the calls in progress still have to end.
        if mem::take(&mut self.discard) || (!sample.forks && sample.threads > self.size) {
            return None;
        }
        self.window = self.window.merge(1.0, sample.into());
        if !self.window.is_telling() {
            return None;
        }
        match self.phase {
            Phase::Cold => self.first_climb(self.window, bounds),
            Phase::Settled { recent, leaning } => self.review(recent, leaning, bounds),
            Phase::Up { from, before } => self.judge_growth(from as f64, &before, bounds),
            Phase::Down {
                from,
                before,
                is_first,
            } => self.judge_cut(from as f64, &before, is_first, bounds),
        }
    }

    fn is_stalled(&mut self, sample: &Sample) -> bool {
        let stall = &mut self.stall;
        stall.unchanged += sample.seconds;
        if sample.calls + sample.wakeups == 0.0 && sample.cpu < 1e-4 * sample.seconds {
            stall.quiet += sample.seconds;
        } else if !self.discard {
            // A silence that ended by itself was a long task.
            if stall.unchanged > 2.0 * ROUND {
                stall.patience = stall.patience.max(1.5 * stall.quiet).min(4.0);
            }
            stall.quiet = 0.0;
        }
        stall.quiet.min(stall.unchanged) >= stall.patience
    }

    /// Begins a trial of up to `step` times the threads, if `work` asks for more than there are.
    fn climb(&mut self, now: &Window, work: &Window, step: f64, bounds: &Bounds) -> Decision {
        let threads = now.threads().max(self.size as f64);
        let (mut target, mut least) = (bounds.target(work), NUDGE - 0.02);
        if bounds.utilization < 1.0 {
            // Parallel items cannot be slowed down again, so approach from below.
            target *= if target > 1.5 * threads { 0.8 } else { 1.0 };
            least = 1.08;
        }
        let leap = if now.is_faint() { 1.8 } else { LEAP };
        let size = target
            .min((step * threads).max(threads + 1.0))
            .min((leap * self.useful - 0.3).max(2.0))
            .round();
        (size >= least * threads && bounds.has_spare(now)).then(|| {
            self.phase = Phase::Up {
                from: self.size,
                before: *now,
            };
            (size, Reason::Blocking)
        })
    }

    fn first_climb(&mut self, now: Window, bounds: &Bounds) -> Decision {
        self.useful = now.threads();
        self.climb(&now, &now, LEAP, bounds)
            .or_else(|| self.settle(now))
    }

    fn settle(&mut self, recent: Window) -> Decision {
        (self.phase, self.window) = (Phase::Settled { recent, leaning: 0 }, Window::default());
        None
    }

    fn judge_growth(&mut self, from: f64, before: &Window, bounds: &Bounds) -> Decision {
        let now = self.window;
        let step = (now.threads() / before.threads()).max(1.05);
        // A small gain takes longer to show, and a second try has to be surer.
        let events = if self.limit.is_some() { 24.0 } else { 6.0 } / (step - 1.0).powi(2);
        if now.events() < events && now.seconds < 4.0 {
            return None;
        }
        let gain = now.gain_over(before);
        // 1 if a task waits as long as before, and 1/step if the new threads only queue.
        let efficiency = gain * before.blocked() / now.blocked();
        let is_gain = gain > 1.0 + (2.5 * now.noise_with(before)).max(0.05);
        // A gain past the supposed knee shows that there was none.
        let base = if is_gain && before.threads() > 1.25 * self.useful {
            before.threads()
        } else {
            self.useful
        };
        let useful = (base * gain.max(1.0)).min(now.threads());
        if efficiency * step >= 1.0 + 0.6 * (step - 1.0) {
            self.is_proven = true;
            self.useful = if efficiency > 0.95 {
                now.threads()
            } else {
                useful
            };
            let next = if self.limit.is_some() {
                step * step
            } else {
                LEAP
            };
            self.limit = self.limit.filter(|_| next < LEAP);
            return self
                .climb(&now, &before.merge(1.0, now), next, bounds)
                .or_else(|| self.settle(now));
        }
        if now.events() < 3.0 * events.max(now.threads()).max(16.0) && now.seconds < 4.0
            || now.seconds < ROUND
        {
            return None;
        }

        self.settle(Window::default());
        if bounds.target(&now) < NUDGE * now.threads() || !bounds.has_spare(&now) {
            self.is_proven |= is_gain;
            return None;
        }
        let failures = self
            .limit
            .filter(|_| !is_gain)
            .map_or(0, |limit| limit.failures + 1);
        self.limit = Some(Limit {
            failures,
            hold: if is_gain {
                ROUND
            } else {
                8_f64.powi(failures.min(2))
            },
        });
        if failures > 0 {
            return Some((from, Reason::Saturated));
        }
        self.is_proven |= gain > NUDGE;
        self.useful = useful;
        if gain < 0.7 {
            // Queueing alone loses no work, so the work changed during the trial.
            self.forget_the_knee();
        }
        Some((
            (1.4 * useful).ceil().clamp(from, self.size as f64),
            Reason::Saturated,
        ))
    }

    /// Allows a careful trial, and soon.
    fn forget_the_knee(&mut self) {
        if let Some(limit) = &mut self.limit {
            *limit = Limit {
                failures: 0,
                hold: limit.hold.min(ROUND),
            };
        }
        self.is_proven = false;
        self.useful = self.useful.max(self.window.threads() / 1.5);
    }

    fn review(&mut self, earlier: Window, leaning: i32, bounds: &Bounds) -> Decision {
        let now = self.window;
        let threads = now.threads().max(self.size as f64);
        if now.seconds
            < if leaning > 0 && self.limit.is_none() {
                ROUND / 4.0
            } else {
                0.9 * ROUND
            }
        {
            return None;
        }
        let has_changed = earlier.seconds > 0.0 && {
            let change = |ratio: f64| ratio.ln().abs() > (4.0 * now.noise_with(&earlier)).max(0.5);
            change(now.gain_over(&earlier)) || change(now.cpus() / earlier.cpus())
        };
        let recent = earlier.merge(if has_changed { 0.0 } else { 0.9 }, now);
        if has_changed {
            self.forget_the_knee();
        }
        if let Some(limit) = &mut self.limit {
            limit.hold -= now.seconds;
            // A trial of parallel items cannot be undone, so those get one only after a long while.
            if limit.hold < -30.0 * 4_f64.powi(limit.failures) {
                self.useful = self.useful.max(threads / 1.5);
            }
        }

        let (target, size) = (bounds.target(&now), self.size as f64);
        let band = if bounds.utilization < 1.0 { 1.1 } else { 1.25 };
        let leaning = match leaning {
            _ if target >= band * threads && bounds.has_spare(&now) => leaning.max(0) + 1,
            _ if target * band.powi(2) <= size.max(threads) && target < size => leaning.min(0) - 1,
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
            None if leaning >= 2 => self.first_climb(now, bounds),
            Some(limit) if leaning >= 2 && limit.hold <= 0.0 && is_known => self.climb(
                &recent,
                &recent,
                if now.forks { NUDGE } else { 1.6 },
                bounds,
            ),
            _ => None,
        }
    }

    /// Begins a trial of fewer threads.
    fn cut(&mut self, before: Window, is_first: bool, bounds: &Bounds) -> Decision {
        let floor = if bounds.has_spare(&before) {
            bounds.min
        } else {
            bounds.start
        };
        let size = (self.size * 3).div_ceil(5).max(floor);
        if size >= self.size {
            self.is_proven = true;
            return self.settle(before);
        }
        self.phase = Phase::Down {
            from: self.size,
            before,
            is_first,
        };
        Some((size as f64, Reason::Trial))
    }

    fn judge_cut(
        &mut self,
        from: f64,
        before: &Window,
        is_first: bool,
        bounds: &Bounds,
    ) -> Decision {
        let now = self.window;
        if (now.events() < 200.0 && now.seconds < 1.0) || now.seconds < ROUND {
            return None;
        }
        if now.gain_over(before) > 0.9 {
            self.useful = self.useful.min(now.threads());
            return self.cut(before.merge(1.0, now), false, bounds);
        }
        self.is_proven = true;
        self.settle(Window::default());
        // The cut before this one may have cost a little too.
        Some((
            if is_first { from } else { (1.2 * from).ceil() },
            Reason::Blocking,
        ))
    }
}
