//! Tells a pool that is stuck from one whose tasks are long.

use super::ROUND;
use super::window::Sample;

/// All in seconds.
pub(super) struct Stall {
    since_progress: f64,
    since_resize: f64,
    patience: f64,
}

impl Stall {
    pub(super) fn new() -> Self {
        Self {
            since_progress: 0.0,
            since_resize: 0.0,
            patience: 1.0,
        }
    }

    pub(super) fn note_resize(&mut self) {
        self.since_resize = 0.0;
    }

    /// Whether work has waited for too long with no sign of life.
    pub(super) fn holds_after(&mut self, sample: &Sample) -> bool {
        let has_just_resized = self.since_resize == 0.0;
        self.since_resize += sample.seconds;
        if !sample.backlog {
            self.since_progress = 0.0;
        } else if sample.calls + sample.wakeups == 0.0 && sample.cpu < 1e-4 * sample.seconds {
            self.since_progress += sample.seconds;
        } else if !has_just_resized {
            // A silence that ended by itself was a long task.
            if self.since_resize > 2.0 * ROUND {
                self.patience = self.patience.max(1.5 * self.since_progress).min(4.0);
            }
            self.since_progress = 0.0;
        }
        self.since_progress.min(self.since_resize) >= self.patience
    }
}
