//! Where more threads stop adding work, and so how many are safe to try.

use super::window::Window;

/// The largest step. From threads that are all useful, it stays below three times a resource's slots.
pub(super) const LEAP: f64 = 2.5;
/// The same where only wake-ups show progress. There a short queue passes for a gain.
const FAINT_LEAP: f64 = 1.7;
/// So few threads cost nothing, and finish too few tasks to judge by.
const FEW: f64 = 8.0;
/// The size that gets the benefit of that doubt.
pub(super) const SOME: f64 = 12.0;
/// An efficiency that counts as full.
const FULL: f64 = 0.88;

#[derive(Clone, Copy, Default)]
pub(super) struct Knee {
    /// The threads that would do the present work if none of them queued for a resource.
    pub(super) useful: f64,
    /// Work during which no thread seems to have queued.
    unqueued: Window,
}

/// What a trial of more threads has shown so far.
pub(super) struct Outcome {
    /// The rate of work, as a multiple of that before.
    pub(super) gain: f64,
    /// The gain is beyond chance.
    pub(super) is_gain: bool,
    /// Most of the new threads add work.
    pub(super) is_success: bool,
    pub(super) knee: Knee,
}

impl Knee {
    pub(super) fn beyond(work: Window) -> Self {
        Self {
            useful: work.threads(),
            unqueued: work,
        }
    }

    pub(super) fn is_guess(&self) -> bool {
        is_few(&self.unqueued) && (self.unqueued.events() < FEW || self.unqueued.is_faint())
    }

    /// The most threads that are safe to try after `now`.
    pub(super) fn reach(&self, now: &Window) -> f64 {
        let reach = match self.unqueued.is_faint() {
            false => LEAP * self.useful,
            true if self.is_guess() => 0.0,
            true if self.useful < now.threads() => 1.5 * self.useful,
            true => FAINT_LEAP * self.useful,
        };
        let floor = if self.is_guess() && !is_few(now) {
            SOME
        } else {
            FEW
        };
        reach.floor().max(floor)
    }

    /// Judges `now`, which has `step` times the threads of `before`.
    pub(super) fn judge(
        mut self,
        before: &Window,
        now: &Window,
        step: f64,
        is_retry: bool,
    ) -> Outcome {
        let (gain, efficiency) = (now.gain_over(before), now.efficiency_over(before));
        let is_gain = gain > 1.0 + (2.5 * now.noise_with(before)).max(0.05);
        let (is_faint, is_guess) = (self.unqueued.is_faint(), self.is_guess());
        // Once `now` is well known, the remaining doubt is in a `before` that may have been lucky.
        let is_lenient = (is_faint || is_guess) && !is_retry && now.events() >= 100.0;
        let lasting = now.efficiency_over(&self.unqueued);
        let is_success = efficiency * step
            >= 1.0 + (step - 1.0) * if is_lenient { 0.3 } else { 0.6 }
            || (is_lenient && !is_guess && lasting > FULL);

        // A gain past the supposed knee shows that there was none.
        let is_clear = is_gain || (is_success && (efficiency > 0.95 || is_guess));
        let has_no_knee = is_clear && before.threads() > 1.25 * self.useful;
        let share = match (is_faint, has_no_knee) {
            (true, _) if !is_guess => efficiency.max(lasting),
            (true, _) | (_, true) => efficiency,
            (false, false) => lasting,
        };
        if has_no_knee || (is_faint && is_success && !is_few(before)) {
            self.unqueued = *before;
        }
        if share > FULL && !is_faint {
            self.unqueued = self.unqueued.merge(1.0, *now);
        }
        self.useful = now.threads() * if share > FULL { 1.0 } else { share };
        Outcome {
            gain,
            is_gain,
            is_success,
            knee: self,
        }
    }
}

fn is_few(work: &Window) -> bool {
    work.threads() < FEW - 0.5
}
