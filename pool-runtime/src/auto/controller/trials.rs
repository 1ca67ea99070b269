//! A change of size is a trial, which stands only if the work bears it out.

use super::window::Window;
use super::{Bounds, Controller, Decision, Limit, NUDGE, Phase, ROUND};
use crate::engine::Reason;

/// The largest step. From a size that is all useful, it stays below three times a resource's slots.
const LEAP: f64 = 2.5;
/// Seconds after which a trial is judged on what it has.
const LONGEST: f64 = 4.0;

impl Controller {
    pub(super) fn first_climb(&mut self, now: Window, bounds: &Bounds) -> Decision {
        self.useful = now.threads();
        self.climb(&now, &now, LEAP, bounds)
            .or_else(|| self.settle(now))
    }

    /// Begins a trial of up to `step` times the threads, if `work` asks for more than there are.
    pub(super) fn climb(
        &mut self,
        now: &Window,
        work: &Window,
        step: f64,
        bounds: &Bounds,
    ) -> Decision {
        let threads = now.threads().max(self.size as f64);
        let (mut target, mut least) = (bounds.target(work), 1.13);
        if bounds.utilization < 1.0 {
            // Parallel items cannot be slowed down again, so approach from below.
            target *= if target > 1.5 * threads { 0.8 } else { 1.0 };
            least = 1.08;
        }
        let leap = if now.is_faint() { 1.8 } else { LEAP };
        let reach = (step * threads)
            .max(threads + 1.0)
            .min(leap * self.useful - 0.3);
        let size = target.min(reach).round();
        (size >= least * threads && bounds.has_spare(now)).then(|| {
            let (from, before) = (self.size, *now);
            self.phase = Phase::Up { from, before };
            (size, Reason::Blocking)
        })
    }

    pub(super) fn judge_growth(&mut self, from: f64, before: &Window, bounds: &Bounds) -> Decision {
        let (now, is_retry) = (self.window, self.limit.is_some());
        let has_seen = |events| now.events() >= events || now.seconds >= LONGEST;
        let step = (now.threads() / before.threads()).max(1.05);
        // A small gain takes longer to show, and a second try has to be surer.
        let enough = if is_retry { 24.0 } else { 6.0 } / (step - 1.0).powi(2);
        if !has_seen(enough) {
            return None;
        }
        let gain = now.gain_over(before);
        let is_gain = gain > 1.0 + (2.5 * now.noise_with(before)).max(0.05);
        // A gain past the supposed knee shows that there was none.
        let had_no_knee = is_gain && before.threads() > 1.25 * self.useful;
        let base = if had_no_knee {
            before.threads()
        } else {
            self.useful
        };
        // 1 if a task waits as long as before, and 1/step if the new threads only queue.
        let efficiency = gain * before.blocked() / now.blocked();
        let useful = match efficiency {
            0.95.. => now.threads(),
            _ => (base * gain.max(1.0)).min(now.threads()),
        };
        if efficiency * step >= 1.0 + 0.6 * (step - 1.0) {
            (self.useful, self.is_proven) = (useful, true);
            let next = if is_retry { step * step } else { LEAP };
            self.limit = self.limit.filter(|_| next < LEAP);
            return self
                .climb(&now, &before.merge(1.0, now), next, bounds)
                .or_else(|| self.settle(now));
        }
        // Waiting costs only threads, and a wrong verdict costs work.
        if !has_seen(3.0 * enough.max(now.threads()).max(16.0)) || now.seconds < ROUND {
            return None;
        }

        self.settle(Window::default());
        if bounds.target(&now) < NUDGE * now.threads() || !bounds.has_spare(&now) {
            self.is_proven |= is_gain;
            return None;
        }
        let earlier = self.limit.filter(|_| !is_gain);
        let failures = earlier.map_or(0, |limit| limit.failures + 1);
        let hold = if is_gain {
            ROUND
        } else {
            8_f64.powi(failures.min(2))
        };
        self.limit = Some(Limit { failures, hold });
        if failures > 0 {
            return Some((from, Reason::Saturated));
        }
        (self.useful, self.is_proven) = (useful, self.is_proven || gain > NUDGE);
        // Queueing alone loses no work, so here the work changed during the trial.
        if gain < 0.7 {
            self.forget_the_knee(&now);
        }
        let kept = (1.4 * useful).ceil().max(from).min(self.size as f64);
        Some((kept, Reason::Saturated))
    }

    /// Begins a trial of fewer threads.
    pub(super) fn cut(&mut self, before: Window, is_first: bool, bounds: &Bounds) -> Decision {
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

    pub(super) fn judge_cut(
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
