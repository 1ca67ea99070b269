//! From timed stretches to a blocking share, or to the reason that there is none.

use std::time::Duration;

/// The least time that a figure rests on.
const ENOUGH: f64 = 0.1;
/// The same for each worker that the monitor timed, as each stretch is known only to a tick.
const ENOUGH_PER_THREAD: f64 = 0.01;

/// Seconds of a worker's time, without its waits for a core.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Split {
    /// It may be negative, where a wait for a core began in the stretch before.
    pub(super) blocked: f64,
    cpu: f64,
    /// Waits for a core could not be told from blocking.
    is_blind: bool,
}

impl Split {
    pub(super) fn new(wall: Duration, cpu: f64, run_queue: Option<f64>) -> Self {
        let blocked = wall.as_secs_f64() - cpu - run_queue.unwrap_or(0.0);
        Self {
            blocked,
            cpu,
            is_blind: run_queue.is_none(),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    blocked: f64,
    cpu: f64,
    /// The calls that the samples stand for.
    calls: f64,
    samples: u64,
}

impl Sum {
    fn add(&mut self, split: Split, weight: f64) {
        self.blocked += split.blocked * weight;
        self.cpu += split.cpu * weight;
        self.calls += weight;
        self.samples += 1;
    }

    fn share(&self) -> Option<f64> {
        let blocked = self.blocked.max(0.0);
        (blocked + self.cpu >= ENOUGH).then(|| blocked / (blocked + self.cpu))
    }
}

#[derive(Default)]
pub(crate) struct Evidence {
    calls: Sum,
    /// By the base 2 logarithm of the calls in progress.
    by_load: [Sum; 13],
    full: Sum,
    /// Seconds left out because the CPUs were full and the system has no run-queue clock.
    unusable: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Doubt {
    TooLittle,
    NeverFull,
    NoRunQueue,
}

impl Evidence {
    pub(super) fn add_call(&mut self, split: Split, weight: f64, running: usize, is_crowded: bool) {
        if self.admits(split, is_crowded) {
            self.calls.add(split, weight);
            self.by_load[running.clamp(1, 4096).ilog2() as usize].add(split, weight);
        }
    }

    pub(super) fn add_full(&mut self, split: Split, is_crowded: bool) {
        if self.admits(split, is_crowded) {
            self.full.add(split, 1.0);
        }
    }

    fn admits(&mut self, split: Split, is_crowded: bool) -> bool {
        let is_usable = !(split.is_blind && is_crowded);
        self.unusable += if is_usable {
            0.0
        } else {
            split.blocked + split.cpu
        };
        is_usable
    }

    /// `may_fork` is for a pool where forking could have gone unseen.
    pub(crate) fn blocking(
        &self,
        threads: usize,
        forks: bool,
        may_fork: bool,
    ) -> Result<f64, Doubt> {
        // With one thread nobody can steal, so the worker's own clocks hold.
        let forks = forks && threads > 1;
        let is_enough = |sum: &&Sum| sum.blocked + sum.cpu >= ENOUGH_PER_THREAD * threads as f64;
        let (calls, full) = (
            Some(&self.calls).filter(|_| !forks),
            Some(&self.full).filter(is_enough),
        );
        let sources = if may_fork {
            [full, calls]
        } else {
            [calls, full]
        };
        let best = sources
            .into_iter()
            .flatten()
            .find_map(|sum| Some((sum.share()?, sum.blocked + sum.cpu)));
        match best {
            // The few stretches that slipped in before the CPUs were seen to be full say nothing.
            Some((share, seconds)) if seconds > self.unusable => Ok(share),
            _ if self.unusable >= ENOUGH => Err(Doubt::NoRunQueue),
            _ if forks && self.full.share().is_none() && self.calls.share().is_some() => {
                Err(Doubt::NeverFull)
            }
            _ => Err(Doubt::TooLittle),
        }
    }

    /// Whether calls block for much longer when many are in progress than when few are.
    pub(crate) fn waits_grow(&self) -> bool {
        let mut waits = self
            .by_load
            .iter()
            .filter(|sum| sum.samples >= 2)
            .map(|sum| (sum.blocked / sum.calls, sum.cpu / sum.calls));
        let least = waits.clone().map(|(blocked, _)| blocked).reduce(f64::min);
        waits
            .next_back()
            .zip(least)
            .is_some_and(|((busiest, cpu), least)| busiest > 1.8 * least + 0.2 * cpu)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(wall_ms: u64, cpu: f64, run_queue: Option<f64>) -> Split {
        Split::new(Duration::from_millis(wall_ms), cpu, run_queue)
    }

    #[test]
    fn a_wait_for_a_core_is_not_blocking() {
        let mut evidence = Evidence::default();
        evidence.add_call(split(2000, 0.25, Some(1.0)), 1.0, 1, true);
        assert_eq!(evidence.blocking(2, false, false), Ok(0.75));
    }

    #[test]
    fn each_doubt_gives_no_number() {
        let after = |split, is_crowded, forks| {
            let mut evidence = Evidence::default();
            evidence.add_call(split, 1.0, 1, is_crowded);
            evidence.blocking(2, forks, false)
        };
        assert_eq!(
            after(split(10, 0.0, Some(0.0)), false, false),
            Err(Doubt::TooLittle)
        );
        assert_eq!(
            after(split(1000, 0.5, Some(0.0)), false, true),
            Err(Doubt::NeverFull)
        );
        assert_eq!(
            after(split(1000, 0.5, None), true, false),
            Err(Doubt::NoRunQueue)
        );
        assert_eq!(after(split(1000, 0.5, None), false, false), Ok(0.5));
    }

    #[test]
    fn waits_that_lengthen_with_the_load_are_noticed() {
        for (busy_ms, grows) in [(11, false), (40, true)] {
            let mut evidence = Evidence::default();
            for (wall_ms, running) in [(10, 2), (10, 3), (busy_ms, 16), (busy_ms, 16)] {
                evidence.add_call(split(wall_ms, 0.001, Some(0.0)), 1.0, running, false);
            }
            assert_eq!(evidence.waits_grow(), grows);
        }
    }
}
