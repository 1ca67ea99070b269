//! What the controller knows: samples, and sums of them that are long enough to judge by.

/// What a pool did in one tick. Times are in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sample {
    pub(crate) seconds: f64,
    /// Throughout, more threads would have found work.
    pub(crate) backlog: bool,
    /// The work is parallel items: they cannot be counted, and a lower size does not hold them back.
    pub(crate) forks: bool,
    /// The threads at work.
    pub(crate) threads: usize,
    pub(crate) calls: f64,
    pub(crate) wakeups: f64,
    pub(crate) cpu: f64,
    pub(crate) run_queue: Option<f64>,
    /// What the whole process left of its CPU budget.
    pub(crate) unspent: f64,
    pub(crate) machine_idle: f64,
}

/// A sum of samples with a backlog.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Window {
    pub(super) seconds: f64,
    thread_seconds: f64,
    calls: f64,
    wakeups: f64,
    cpu: f64,
    run_queue: f64,
    unspent: f64,
    machine_idle: f64,
    pub(super) forks: bool,
    /// There is no run-queue clock, so waiting for a core looks like blocking.
    pub(super) is_blind: bool,
}

impl From<&Sample> for Window {
    fn from(sample: &Sample) -> Self {
        Self {
            seconds: sample.seconds,
            thread_seconds: sample.seconds * sample.threads.max(1) as f64,
            calls: sample.calls,
            wakeups: sample.wakeups,
            cpu: sample.cpu,
            run_queue: sample.run_queue.unwrap_or(0.0),
            unspent: sample.unspent,
            machine_idle: sample.machine_idle,
            forks: sample.forks,
            is_blind: sample.run_queue.is_none(),
        }
    }
}

impl Window {
    /// This window, counted `weight` times, and then `later`.
    pub(super) fn merge(self, weight: f64, later: Self) -> Self {
        let sum = |field: fn(&Self) -> f64| weight * field(&self) + field(&later);
        Self {
            seconds: sum(|window| window.seconds),
            thread_seconds: sum(|window| window.thread_seconds),
            calls: sum(|window| window.calls),
            wakeups: sum(|window| window.wakeups),
            cpu: sum(|window| window.cpu),
            run_queue: sum(|window| window.run_queue),
            unspent: sum(|window| window.unspent),
            machine_idle: sum(|window| window.machine_idle),
            ..later
        }
    }

    pub(super) fn threads(&self) -> f64 {
        self.thread_seconds / self.seconds
    }

    /// The CPUs that the pool kept busy.
    pub(super) fn cpus(&self) -> f64 {
        (self.cpu / self.seconds).max(1e-9)
    }

    /// The mean number of threads that were blocked.
    pub(super) fn blocked(&self) -> f64 {
        ((self.thread_seconds - self.cpu - self.run_queue) / self.seconds).max(1e-9)
    }

    /// The CPUs that the pool could have had as well.
    pub(super) fn spare(&self) -> f64 {
        self.unspent.min(self.machine_idle) / self.seconds
    }

    /// About the number of tasks done. One call may wake its thread several times.
    pub(super) fn events(&self) -> f64 {
        if self.forks {
            self.wakeups
        } else {
            self.calls.max(self.wakeups / 8.0)
        }
    }

    /// How often every thread has finished a task.
    pub(super) fn rounds(&self) -> u64 {
        ((self.events() + 0.5) / self.threads()) as u64
    }

    /// It takes a round to show what new threads add. Short tasks can afford more than that, and for
    /// long ones it is too late to hurry. Even tasks end together, so a window ends with a round.
    pub(super) fn is_telling(&self, rounds_before: u64) -> bool {
        let has_ended_round = self.rounds() > rounds_before;
        let mostly_computes = self.blocked() < self.threads() / 2.0;
        match self.seconds {
            ..0.03 => false,
            ..0.075 => has_ended_round,
            ..1.0 => has_ended_round && self.rounds() >= 2,
            _ => has_ended_round || mostly_computes,
        }
    }

    fn counts_calls(&self) -> bool {
        !self.forks && self.calls >= self.events()
    }

    /// Progress shows only as the cost of waking, and a queue at a resource adds wake-ups too.
    pub(super) fn is_faint(&self) -> bool {
        !self.counts_calls() && self.cpu < 100e-6 * self.wakeups
    }

    /// The rate of work in this window, as a multiple of that in `earlier`.
    pub(super) fn gain_over(&self, earlier: &Self) -> f64 {
        let ratio = |field: fn(&Self) -> f64| {
            (field(self) / self.seconds).max(1e-9) / (field(earlier) / earlier.seconds).max(1e-9)
        };
        if self.counts_calls() && earlier.counts_calls() {
            ratio(|window| window.calls)
        } else if earlier.is_faint() && !self.is_blind {
            ratio(|window| window.wakeups)
        } else {
            ratio(|window| window.cpu).min(ratio(|window| window.wakeups))
        }
    }

    /// 1 if a task waits as long as in `earlier`, and 1/2 if it waits twice as long.
    pub(super) fn efficiency_over(&self, earlier: &Self) -> f64 {
        self.gain_over(earlier) * earlier.blocked() / self.blocked()
    }

    /// The standard error of `gain_over`, were tasks to end at random times.
    pub(super) fn noise_with(&self, earlier: &Self) -> f64 {
        (1.0 / self.events().max(1.0) + 1.0 / earlier.events().max(1.0)).sqrt()
    }
}
