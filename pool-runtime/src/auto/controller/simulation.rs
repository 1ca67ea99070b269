//! The controller against a seeded model of a machine, a workload and a service.

use super::{Bounds, Controller, Sample};

#[derive(Clone, Copy, Debug)]
struct Work {
    /// Seconds of CPU and of waiting in one task.
    compute: f64,
    wait: f64,
    /// How many tasks may wait at once. The others queue.
    slots: f64,
}

fn work(task: f64, blocking: f64) -> Work {
    Work {
        compute: task * (1.0 - blocking),
        wait: task * blocking,
        slots: f64::INFINITY,
    }
}

#[derive(Clone, Copy, Debug)]
struct Setting {
    cpus: f64,
    has_clock: bool,
    forks: bool,
    seed: u64,
}

struct Simulation {
    setting: Setting,
    bounds: Bounds,
    controller: Controller,
    rng: fastrand::Rng,
    /// CPUs that other processes take.
    taken: f64,
    now: f64,
    pause: f64,
    /// When each working thread began. It adds nothing for a tenth of a task.
    threads: Vec<f64>,
    /// The part of a task that is done but not yet counted.
    carried: f64,
    /// Each size so far, with the millisecond that it began.
    history: Vec<(u32, usize)>,
}

impl Simulation {
    fn new(setting: Setting, utilization: f64) -> Self {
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
            carried: 0.0,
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

    fn share_of_best(&self, work: Work) -> f64 {
        self.rate(work, self.threads.len()) / self.rate(work, 1 << 20)
    }

    fn peak(&self) -> usize {
        self.history.iter().map(|(_, size)| *size).max().unwrap()
    }

    fn changes_in_100_rounds(&mut self, work: Work) -> usize {
        let before = self.history.len();
        self.run(work, 10.0);
        self.history.len() - before
    }

    #[track_caller]
    fn expect(&self, holds: bool, work: Work) {
        let Self {
            setting, history, ..
        } = self;
        assert!(holds, "{work:?} on {setting:?} gave {history:?}");
    }

    fn noisy(&mut self, figure: f64) -> f64 {
        figure * (0.9 + 0.2 * self.rng.f64())
    }

    fn run(&mut self, work: Work, seconds: f64) {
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
        self.carried += tasks;
        let done = self.carried.floor();
        self.carried -= done;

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

    fn apply(&mut self, sample: &Sample) {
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

fn settings(cpus: &[f64]) -> impl Iterator<Item = Setting> {
    let variants = |&cpus| {
        (0..12).map(move |seed| Setting {
            cpus,
            has_clock: seed & 1 == 0,
            forks: seed & 2 == 0,
            seed,
        })
    };
    cpus.iter().flat_map(variants)
}

const MACHINES: [f64; 4] = [1.0, 2.0, 16.0, 128.0];

#[test]
fn it_fills_the_cpus_on_at_most_twice_the_formula_and_then_holds_still() {
    for setting in settings(&MACHINES) {
        for (task, blocking) in [
            (50e-6, 0.5),
            (1e-3, 0.0),
            (2e-3, 0.5),
            (0.01, 0.9),
            (0.05, 0.96),
            (2.0, 0.9),
        ] {
            let (work, mut pool) = (work(task, blocking), Simulation::new(setting, 1.0));
            pool.run(work, 20.0 + 40.0 * task);
            let (size, formula) = (pool.threads.len(), setting.cpus / (1.0 - blocking));
            pool.expect(pool.share_of_best(work) > 0.95, work);
            pool.expect(size as f64 <= 2.0 * formula + 0.01, work);
            let changes = pool.changes_in_100_rounds(work);
            pool.expect(changes <= 3, work);
        }
    }
}

#[test]
fn it_needs_a_fraction_of_a_second_from_cold_and_one_after_a_change() {
    for setting in settings(&[1.0, 2.0, 16.0]) {
        let mut pool = Simulation::new(setting, 1.0);
        for (work, seconds) in [(work(0.01, 0.8), 0.3), (work(0.05, 0.98), 1.0)] {
            pool.run(work, seconds);
            pool.expect(pool.share_of_best(work) > 0.88, work);
            pool.run(work, 3.0);
        }
    }
}

#[test]
fn it_does_not_run_away_behind_a_saturated_service() {
    for setting in settings(&[1.0, 2.0]) {
        for (slots, wait) in [4.0, 8.0, 32.0]
            .into_iter()
            .flat_map(|slots| [(slots, 0.02), (slots, 0.1)])
        {
            let (work, mut pool) = (
                Work {
                    compute: 200e-6,
                    wait,
                    slots,
                },
                Simulation::new(setting, 1.0),
            );
            pool.run(work, 15.0);
            pool.expect(pool.share_of_best(work) > 0.95, work);
            pool.expect(pool.peak() as f64 <= 3.0 * slots, work);
            let changes = pool.changes_in_100_rounds(work);
            pool.expect(changes <= 3, work);
        }
    }
}

#[test]
fn it_gives_threads_back_when_a_service_has_fewer_slots_than_the_machine_has_cpus() {
    for setting in settings(&[128.0]).filter(|setting| !setting.forks) {
        let (work, mut pool) = (
            Work {
                compute: 200e-6,
                wait: 0.01,
                slots: 8.0,
            },
            Simulation::new(setting, 1.0),
        );
        pool.run(work, 30.0);
        let size = pool.threads.len();
        pool.expect(pool.share_of_best(work) > 0.95 && size <= 24, work);
    }
}

#[test]
fn it_follows_work_that_stops_blocking_and_a_quota_that_changes() {
    for setting in settings(&[2.0, 16.0]).filter(|setting| !setting.forks) {
        let mut pool = Simulation::new(setting, 1.0);
        for (blocking, cpus) in [(0.95, 1.0), (0.0, 1.0), (0.9, 1.0), (0.9, 4.0), (0.9, 0.5)] {
            let (work, cpus) = (work(0.01, blocking), cpus * setting.cpus);
            (pool.bounds.cpus, pool.bounds.start) = (cpus, cpus as usize + 1);
            pool.run(work, 12.0);
            let size = pool.threads.len();
            let fits =
                pool.share_of_best(work) > 0.95 && size as f64 <= 2.01 * cpus / (1.0 - blocking);
            pool.expect(fits, work);
        }
    }
}

#[test]
fn it_does_not_grow_on_cpus_that_others_fill() {
    for setting in settings(&MACHINES) {
        let mut pool = Simulation::new(setting, 1.0);
        pool.taken = 0.99 * setting.cpus;
        pool.run(work(0.01, 0.9), 10.0);
        assert_eq!(pool.peak(), pool.bounds.start, "{setting:?}");
    }
}

#[test]
fn it_holds_a_utilization_target() {
    for setting in settings(&[2.0, 16.0, 128.0]) {
        for work in [work(2e-3, 0.5), work(0.01, 0.9)] {
            let mut pool = Simulation::new(setting, 0.5);
            pool.run(work, 5.0);
            pool.expect((0.4..=0.6).contains(&pool.share_of_best(work)), work);
        }
    }
}

#[test]
fn it_doubles_each_second_of_a_stall_up_to_the_max_and_halves_with_no_backlog() {
    let mut pool = Simulation::new(
        settings(&[2.0]).find(|setting| !setting.forks).unwrap(),
        1.0,
    );
    pool.bounds.max = 40;
    let mut sizes_while = |backlog| {
        let mut sizes: Vec<_> = (0..200)
            .map(|_| {
                let threads = if backlog { pool.threads.len() } else { 1 };
                pool.apply(&Sample {
                    seconds: 0.1,
                    backlog,
                    forks: !backlog,
                    threads,
                    ..Sample::default()
                });
                pool.threads.len()
            })
            .collect();
        assert_eq!(sizes[8], sizes[0]);
        sizes.dedup();
        sizes
    };
    assert_eq!(sizes_while(true), [3, 6, 12, 24, 40]);
    assert_eq!(sizes_while(false), [40, 20, 10, 5, 3]);
}
