//! `auto`: feeds the controller from the clocks, and carries out what it decides.

mod controller;

use std::time::{Duration, Instant};

use self::controller::{Bounds, Controller, Sample};
use crate::engine::{Engine, Reason};
use crate::measure::ledger::Spent;
use crate::measure::{self, watch::Tick};
use crate::os;
use crate::sizing::plan::Plan;

/// The least time between two reads of the quota, and between two new crews.
const SECOND: Duration = Duration::from_secs(1);

pub(crate) struct Pilot {
    engine: &'static Engine,
    pub(crate) edition: u64,
    controller: Controller,
    spent: Spent,
    machine_idle: Option<f64>,
    planned_at: Instant,
    hired_at: Instant,
    /// Ticks since the last one with work.
    idle_ticks: u32,
}

impl Pilot {
    pub(crate) fn new(engine: &'static Engine, edition: u64, threads: usize) -> Self {
        Self {
            engine,
            edition,
            controller: Controller::new(threads),
            spent: measure::settle(engine),
            machine_idle: os::idle_time(),
            planned_at: Instant::now(),
            hired_at: Instant::now(),
            idle_ticks: 0,
        }
    }

    /// Returns the time until the next tick.
    pub(crate) fn fly(&mut self, plan: &Plan, tick: &Tick) -> Duration {
        self.idle_ticks = 0;
        if self.planned_at.elapsed() > SECOND {
            self.planned_at = Instant::now();
            self.engine.replan();
        }
        let sample = self.sample(plan, tick);
        if let Some((size, reason)) = self.controller.step(&sample, &Bounds::of(plan)) {
            // A long `par_iter` may still be running on an earlier crew.
            for roster in &tick.full {
                let _steer_warns = roster.grow(size);
            }
            self.steer(size, reason, false);
        } else if tick.finished > 0 && self.has_threads_to_give_back() {
            self.steer(self.controller.size(), Reason::Surplus, true);
        }
        Duration::from_secs_f64(self.controller.pause(&sample))
    }

    /// Goes back to the first size, on a crew that has run nothing and so needs no watching.
    pub(crate) fn stand_down(&mut self, plan: &Plan) {
        if self.idle_ticks == 0 {
            self.controller = Controller::new(plan.threads);
            self.steer(plan.threads, Reason::Idle, true);
        }
        self.idle_ticks = self.idle_ticks.saturating_add(1);
    }

    pub(crate) fn has_just_stood_down(&self) -> bool {
        self.idle_ticks == 1
    }

    fn steer(&mut self, size: usize, reason: Reason, fresh: bool) {
        if fresh {
            self.hired_at = Instant::now();
        }
        if let Some(reached) = self.engine.steer(self.edition, size, reason, fresh) {
            self.controller.reached(reached);
        }
    }

    /// A lower limit holds calls back, but only a new crew ends threads or holds parallel items back.
    fn has_threads_to_give_back(&self) -> bool {
        let live = self
            .engine
            .setup()
            .started
            .as_ref()
            .map_or(0, |started| started.crew.roster.live());
        let tolerated = if self.engine.forks() { 1.0 } else { 1.5 };
        live as f64 > tolerated * self.controller.size() as f64
            && self.controller.is_settled()
            && self.hired_at.elapsed() > SECOND
    }

    fn sample(&mut self, plan: &Plan, tick: &Tick) -> Sample {
        let (total, machine_idle) = (measure::settle(self.engine), os::idle_time());
        let spent = total - self.spent;
        let idle = machine_idle
            .zip(self.machine_idle)
            .map(|(now, before)| now - before)
            .filter(|idle| *idle >= 0.0);
        (self.spent, self.machine_idle) = (total, machine_idle);

        let budget = plan.cpus.count * tick.seconds;
        let has_clock = total.switches > 0;
        let in_full_crews: usize = tick.full.iter().map(|roster| roster.live()).sum();
        let forks =
            in_full_crews > tick.census.running || (in_full_crews > 0 && self.engine.forks());
        Sample {
            seconds: tick.seconds,
            backlog: in_full_crews > 0 || tick.has_queue,
            forks,
            threads: if forks {
                in_full_crews
            } else {
                tick.census.peak
            },
            calls: tick.finished as f64,
            wakeups: if has_clock {
                spent.switches
            } else {
                spent.stirs
            } as f64,
            cpu: spent.cpu,
            run_queue: has_clock.then_some(spent.run_queue),
            unspent: budget - tick.process_cpu.unwrap_or(spent.cpu),
            machine_idle: idle.unwrap_or(budget),
        }
    }
}
