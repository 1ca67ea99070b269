//! `auto`: feeds the controller from the clocks, and carries out what it decides.

mod controller;

use std::time::{Duration, Instant};

use self::controller::{Bounds, Controller, Sample};
use crate::engine::{Engine, Reason};
use crate::measure::ledger::Spent;
use crate::measure::{self, tick::Tick};
use crate::os;
use crate::sizing::plan::Plan;

/// The least time between two reads of the quota, and between two new crews.
const SECOND: Duration = Duration::from_secs(1);

/// The size when work last waited for the pool.
#[derive(Clone, Copy)]
pub(crate) struct Settled {
    pub(crate) size: usize,
    /// The work asked for more, but the CPUs were taken.
    pub(crate) is_crowded_out: bool,
}

pub(crate) struct Pilot {
    engine: &'static Engine,
    pub(crate) edition: u64,
    controller: Controller,
    spent: Spent,
    machine_idle: Option<f64>,
    planned_at: Instant,
    hired_at: Instant,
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
        }
    }

    /// Returns the time until the next tick.
    pub(crate) fn fly(&mut self, plan: &Plan, tick: &Tick) -> Duration {
        if self.planned_at.elapsed() > SECOND {
            self.planned_at = Instant::now();
            self.engine.replan();
        }
        let sample = self.sample(plan, tick);
        let bounds = Bounds::of(plan);
        if let Some((size, reason)) = self.controller.step(&sample, &bounds) {
            // A long `par_iter` may still be running on an earlier crew.
            for roster in &tick.full {
                let _steer_warns = roster.grow(size);
            }
            self.steer(size, reason, false);
        } else if tick.finished > 0 && self.has_threads_to_give_back() {
            self.steer(self.controller.size(), Reason::Surplus, true);
        }
        if sample.backlog {
            self.engine.meter.books().settled = Some(self.controller.settled(&bounds));
        }
        Duration::from_secs_f64(self.controller.pause(&sample))
    }

    /// Goes back to the first size. Only a crew that has run nothing is sure to have no detached
    /// job, and so to need no lookout; but crews that such jobs keep alive must not pile up.
    pub(crate) fn stand_down(mut self, plan: &Plan, has_old_crew: bool) {
        let fresh = self.live() > plan.threads || (plan.threads < plan.ceiling && !has_old_crew);
        self.steer(plan.threads, Reason::Idle, fresh);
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
        let tolerated = if self.engine.forks() { 1.0 } else { 1.5 };
        self.live() as f64 > tolerated * self.controller.size() as f64
            && self.controller.is_settled()
            && self.hired_at.elapsed() > SECOND
    }

    fn live(&self) -> usize {
        let setup = self.engine.setup();
        setup
            .started
            .as_ref()
            .map_or(0, |started| started.crew.roster.live())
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
        let backlog = in_full_crews > 0 || tick.has_queue;
        let forks = match in_full_crews {
            0 => !backlog && self.engine.forks(),
            _ => in_full_crews > tick.census.running || self.engine.forks(),
        };
        Sample {
            seconds: tick.seconds,
            backlog,
            forks,
            threads: if forks && backlog {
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
