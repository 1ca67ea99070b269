//! The sizes that a pool may have, and the one that its work asks for.

use super::NUDGE;
use super::window::Window;
use crate::sizing::plan::Plan;

/// Tasks are uneven, so the formula's own size leaves the CPUs idle now and then.
const HEADROOM: f64 = 1.4;

pub(crate) struct Bounds {
    pub(super) cpus: f64,
    pub(super) utilization: f64,
    pub(super) min: usize,
    /// The size for work that does not block.
    pub(super) start: usize,
    pub(super) max: usize,
}

impl Bounds {
    pub(crate) fn of(plan: &Plan) -> Self {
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
    pub(super) fn target(&self, work: &Window) -> f64 {
        let waits = work.blocked() / work.cpus();
        let size = if self.utilization < 1.0 {
            let share = self.cpus * self.utilization;
            if work.cpus() > share * NUDGE {
                share * (1.0 + waits)
            } else {
                share * work.threads() / work.cpus()
            }
        } else {
            // The number of blocked threads swings by about its square root.
            let blocked = self.cpus * waits;
            (self.cpus + 1.0 + HEADROOM * (blocked + blocked.sqrt()))
                .min(1.85 * (self.cpus + blocked))
        };
        size.round().clamp(self.start as f64, self.max as f64)
    }

    pub(super) fn has_spare(&self, work: &Window) -> bool {
        work.spare() > self.cpus * if work.is_blind { 0.05 } else { 0.03 }
    }
}
