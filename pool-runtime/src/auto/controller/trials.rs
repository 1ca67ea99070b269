//! A change of size is a trial, which stands only if the work bears it out.

use super::knee::{Knee, LEAP, Outcome, SOME};
use super::window::Window;
use super::{Bounds, Controller, Decision, Limit, NUDGE, Phase, ROUND};
use crate::engine::Reason;

/// Seconds after which a trial is judged on what it has.
const LONGEST: f64 = 4.0;

impl Controller {
    pub(super) fn first_climb(&mut self, now: Window, work: &Window, bounds: &Bounds) -> Decision {
        self.knee = Knee::beyond(now);
        self.climb(&now, work, f64::INFINITY, bounds)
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
        let reach = (step * threads)
            .max(threads + 1.0)
            .min(self.knee.reach(now));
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
        let enough = if is_retry { 24.0 } else { 10.0 } / (step - 1.0).powi(2);
        if !has_seen(enough) {
            return None;
        }
        let outcome = self.knee.judge(before, &now, step, is_retry);
        let is_sure = has_seen(if self.knee.is_guess() { 48.0 } else { 24.0 });
        let has_room = !is_retry && is_sure && outcome.knee.reach(&now) >= 1.35 * now.threads();
        if outcome.is_success || has_room {
            self.knee = outcome.knee;
            self.is_proven |= outcome.is_success || outcome.gain > NUDGE;
            // After a failure, bolder steps have to be earned.
            let next = if is_retry { step * step } else { LEAP };
            self.limit = self.limit.filter(|_| next < LEAP);
            return self
                .climb(&now, &before.merge(1.0, now), next, bounds)
                .or_else(|| self.settle(now));
        }
        // Waiting costs only threads, and a wrong verdict costs work.
        if !has_seen(3.0 * enough.max(now.threads()).max(34.0)) || now.seconds < ROUND {
            return None;
        }
        self.give_up(from, &outcome, bounds)
    }

    fn give_up(&mut self, from: f64, outcome: &Outcome, bounds: &Bounds) -> Decision {
        let (now, &Outcome { gain, is_gain, .. }) = (self.window, outcome);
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
        let useful = self.knee.useful.max(outcome.knee.useful);
        self.knee = outcome.knee;
        self.knee.useful = useful;
        self.is_proven |= gain > NUDGE;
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
        if size >= self.size || (!before.is_blind && self.size as f64 <= SOME) {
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
        let gain = now.gain_over(before);
        let is_sure = now.events() >= if gain < 0.7 { 32.0 } else { 200.0 } || now.seconds >= 1.0;
        if !is_sure || now.seconds < ROUND {
            return None;
        }
        if gain > 0.9 {
            self.knee.useful = self.knee.useful.min(now.threads());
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
