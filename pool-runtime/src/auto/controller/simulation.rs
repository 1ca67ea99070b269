//! A seeded model of a machine, a workload and a service.

use super::{Bounds, Controller, Sample};

#[derive(Clone, Copy, Debug)]
pub(super) struct Work {
    /// Seconds of CPU and of waiting in one task.
    pub(super) compute: f64,
    pub(super) wait: f64,
    /// How many tasks may wait at once. The others queue.
    pub(super) slots: f64,
}

pub(super) fn work(task: f64, blocking: f64) -> Work {
    Work {
        compute: task * (1.0 - blocking),
        wait: task * blocking,
        slots: f64::INFINITY,
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    pub(super) cpus: f64,
    pub(super) has_clock: bool,
    pub(super) forks: bool,
    /// Tasks end at random times, as with exponential waits.
    pub(super) is_random: bool,
    pub(super) seed: u64,
}

pub(super) struct Simulation {
    setting: Setting,
    pub(super) bounds: Bounds,
    controller: Controller,
    rng: fastrand::Rng,
    /// CPUs that other processes take.
    pub(super) taken: f64,
    now: f64,
    pause: f64,
    /// When each working thread began. It adds nothing for a tenth of a task.
    pub(super) threads: Vec<f64>,
    /// The work, in tasks, until the next one ends.
    due: f64,
    /// Each size so far, with the millisecond that it began.
    history: Vec<(u32, usize)>,
}

impl Simulation {
    pub(super) fn new(setting: Setting, utilization: f64) -> Self {
        let start = crate::Policy::auto()
            .utilization(utilization)
            .threads_for(setting.cpus);
        Self {
            setting,
            bounds: Bounds {
                cpus: setting.cpus,
                utilization,
                min: 1,
                start,
                max: 4096,
            },
            controller: Controller::new(start),
            rng: fastrand::Rng::with_seed(setting.seed),
            taken: 0.0,
            now: 0.0,
            pause: 0.004,
            threads: vec![0.0; start],
            due: 1.0,
            history: vec![(0, start)],
        }
    }

    /// Tasks a second: the least of three limits, with the corner at the CPUs rounded.
    fn rate(&self, work: Work, threads: usize) -> f64 {
        let by_threads = threads as f64 / (work.compute + work.wait);
        let by_cpus = (self.bounds.cpus - self.taken) / work.compute;
        let (low, high) = (by_threads.min(by_cpus), by_threads.max(by_cpus));
        let corner =
            (1.0 + (low / high).powi(8)).powf(-work.wait / (work.compute + work.wait) / 8.0);
        (low * corner).min(work.slots / work.wait)
    }

    pub(super) fn share_of_best(&self, work: Work) -> f64 {
        self.rate(work, self.threads.len()) / self.rate(work, 1 << 20)
    }

    pub(super) fn peak(&self) -> usize {
        self.history.iter().map(|(_, size)| *size).max().unwrap()
    }

    pub(super) fn changes_in_100_rounds(&mut self, work: Work) -> usize {
        let before = self.history.len();
        self.run(work, 10.0);
        self.history.len() - before
    }

    #[track_caller]
    pub(super) fn expect(&self, holds: bool, work: Work) {
        let Self {
            setting, history, ..
        } = self;
        assert!(holds, "{work:?} on {setting:?} gave {history:?}");
    }

    fn noisy(&mut self, figure: f64) -> f64 {
        figure * (0.9 + 0.2 * self.rng.f64())
    }

    /// The whole tasks that end while `tasks` are expected to.
    fn count(&mut self, tasks: f64) -> f64 {
        self.due -= tasks;
        let mut done = 0.0;
        while self.due <= 0.0 {
            let (tasks, gap) = match self.setting.is_random {
                true => (1.0, -(1.0 - self.rng.f64()).ln()),
                false => (self.due.abs().floor() + 1.0, 1.0),
            };
            done += tasks;
            self.due += tasks * gap;
        }
        done
    }

    pub(super) fn run(&mut self, work: Work, seconds: f64) {
        let end = self.now + seconds;
        while self.now < end {
            let sample = self.tick(work);
            self.apply(&sample);
        }
    }

    fn tick(&mut self, work: Work) -> Sample {
        let (seconds, threads) = (self.pause, self.threads.len());
        self.now += seconds;
        let warm = self
            .threads
            .partition_point(|began| self.now - began >= (work.compute + work.wait) / 10.0);
        let tasks = self.noisy(self.rate(work, warm) * seconds);
        let done = self.count(tasks);

        let rate = self.rate(work, threads);
        let free = self.bounds.cpus - self.taken;
        let cpu = if work.compute < seconds {
            done * work.compute
        } else {
            self.noisy(rate * work.compute * seconds)
        };
        let cpu = cpu.min(free * seconds);
        let is_queueing = rate >= work.slots / work.wait;
        let run_queue = if is_queueing {
            0.0
        } else {
            threads as f64 - rate * (work.compute + work.wait)
        };
        Sample {
            seconds,
            backlog: true,
            forks: self.setting.forks,
            threads,
            calls: if self.setting.forks { 0.0 } else { done },
            wakeups: if is_queueing { 2.0 * done } else { done },
            cpu,
            run_queue: self.setting.has_clock.then_some(run_queue * seconds),
            unspent: self.bounds.cpus * seconds - cpu,
            machine_idle: (free - rate * work.compute) * seconds,
        }
    }

    pub(super) fn apply(&mut self, sample: &Sample) {
        if let Some((size, _)) = self.controller.step(sample, &self.bounds) {
            let working = if self.setting.forks {
                size.max(self.threads.len())
            } else {
                size
            };
            self.threads.resize(working, self.now);
            self.history.push(((self.now * 1e3) as u32, size));
        }
        self.pause = self.controller.pause(sample);
    }
}
