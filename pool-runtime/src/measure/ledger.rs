//! One worker's clocks, as another thread reads them.

use std::ops::{AddAssign, Sub};
use std::time::{Duration, Instant};

use super::estimate::Split;
use crate::os::{Scheduling, ThreadClock};

/// A reading is left out if the one before it is older than this, or in a wide pool, than
/// about four ticks.
const LONGEST_GAP: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Default)]
pub(crate) struct Spent {
    pub(crate) cpu: f64,
    pub(crate) run_queue: f64,
    /// Zero on a system with no run-queue clock.
    pub(crate) switches: u64,
    /// Readings at which a worker had run since the last one.
    pub(crate) stirs: u64,
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.cpu += other.cpu;
        self.run_queue += other.run_queue;
        self.switches += other.switches;
        self.stirs += other.stirs;
    }
}

impl Sub for Spent {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            cpu: self.cpu - earlier.cpu,
            run_queue: self.run_queue - earlier.run_queue,
            switches: self.switches - earlier.switches,
            stirs: self.stirs - earlier.stirs,
        }
    }
}

pub(crate) struct Account {
    clock: ThreadClock,
    latest: Reading,
    settled: Reading,
    /// The last `follow`, and the CPU clock then.
    followed: Option<(Instant, f64)>,
    /// Where the stretch that `follow` is timing began.
    mark: Option<(Instant, Reading)>,
}

#[derive(Clone, Copy, Default)]
struct Reading {
    cpu: f64,
    scheduling: Option<Scheduling>,
}

impl Account {
    pub(crate) fn new(clock: ThreadClock) -> Self {
        Self {
            clock,
            latest: Reading::default(),
            settled: Reading::default(),
            followed: None,
            mark: None,
        }
    }

    /// The scheduler's account is dear to read, and stands still while the thread does.
    fn read(&mut self, cpu: f64) -> Reading {
        if cpu != self.latest.cpu {
            self.latest = Reading {
                cpu,
                scheduling: self.clock.scheduling(),
            };
        }
        self.latest
    }

    /// What the thread has spent since the last time.
    pub(crate) fn settle(&mut self) -> Spent {
        let now = self.read(self.clock.cpu_time().unwrap_or(self.settled.cpu));
        let before = self.settled.scheduling.unwrap_or_default();
        // A read fails while the process is out of file descriptors.
        let after = now.scheduling.unwrap_or(before);
        let cpu = now.cpu - self.settled.cpu;
        self.settled = Reading {
            cpu: now.cpu,
            scheduling: Some(after),
        };
        Spent {
            cpu,
            run_queue: after.run_queue - before.run_queue,
            switches: after.switches.saturating_sub(before.switches),
            stirs: u64::from(cpu > 0.0),
        }
    }

    /// Called at each tick, with when the pool's present stretch with no idle worker began.
    ///
    /// The kernel books a wait for a core only when it ends. So a stretch begins and ends only at a
    /// tick in which the thread has run, where at most that tick's wait is missing.
    pub(super) fn follow(
        &mut self,
        full_since: Option<Instant>,
        longest: Duration,
    ) -> Option<Split> {
        let mark = self
            .mark
            .zip(full_since)
            .filter(|((at, _), since)| at >= since);
        if mark.is_some_and(|((at, _), since)| at.elapsed() < longest.min((at - since) / 2)) {
            self.followed = None;
            return None;
        }
        let (cpu, read_at) = (self.clock.cpu_time()?, Instant::now());
        let (followed_at, cpu_then) = self.followed.replace((read_at, cpu))?;
        let gap = read_at - followed_at;
        full_since.filter(|_| cpu != cpu_then && gap < LONGEST_GAP.max(longest / 8))?;
        let end = self.read(cpu);
        // The monitor may have waited for a core too, between the two reads.
        if read_at.elapsed() > Duration::from_millis(1) {
            return None;
        }
        let now = read_at - gap / 2;
        self.mark = Some((now, end));
        let ((at, start), _) = mark?;
        let run_queue = end
            .scheduling
            .zip(start.scheduling)
            .map(|(end, start)| end.run_queue - start.run_queue);
        Some(Split::new(now - at, end.cpu - start.cpu, run_queue))
    }
}
