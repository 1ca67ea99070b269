//! What the monitor does for one pool at each tick.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::auto::Pilot;
use crate::call::gate::Census;
use crate::engine::Engine;
use crate::os;
use crate::sync::lock;
use crate::workers::roster::Roster;

const TICK: Duration = Duration::from_millis(10);
/// Ticks lengthen with the pool, so that reading its clocks takes about 0.3% of a core.
const TICK_PER_THREAD: Duration = Duration::from_micros(200);
/// The same for the scheduler's accounts.
const STRETCH_PER_THREAD: Duration = Duration::from_millis(3);
/// Calls whose clocks are read, for each second of CPU.
const SAMPLES_PER_SECOND: f64 = 150.0;
const IDLE: Duration = Duration::from_secs(3);

pub(super) struct Watch {
    engine: &'static Engine,
    pub(super) due: Instant,
    ticked_at: Instant,
    active_at: Instant,
    /// When a worker was last seen at the gate.
    visited_at: Instant,
    census: Census,
    process_cpu: Option<f64>,
    pilot: Option<Pilot>,
}

/// What one tick saw.
pub(crate) struct Tick {
    pub(crate) seconds: f64,
    pub(crate) census: Census,
    pub(crate) finished: u64,
    /// Calls were queued throughout.
    pub(crate) has_queue: bool,
    /// The crews that had no idle worker.
    pub(crate) full: Vec<Arc<Roster>>,
    /// CPU seconds that the whole process used.
    pub(crate) process_cpu: Option<f64>,
}

impl Watch {
    pub(super) fn new(engine: &'static Engine) -> Self {
        let now = Instant::now();
        Self {
            engine,
            due: now,
            ticked_at: now,
            active_at: now,
            visited_at: now,
            census: engine.gate.survey(),
            process_cpu: os::process_cpu_time(),
            pilot: None,
        }
    }

    /// False once the pool needs no more ticks until its next call.
    pub(super) fn tick(&mut self) -> bool {
        let (engine, now) = (self.engine, Instant::now());
        let Some((plan, edition, threads)) = engine
            .setup()
            .started
            .as_ref()
            .map(|s| (s.plan.clone(), s.edition, s.threads))
        else {
            return false;
        };
        self.due = now + TICK.max(TICK_PER_THREAD * threads as u32);
        let mut tick = self.survey(now);
        let cpu_seconds = tick.seconds * plan.cpus.count;
        engine.meter.books().is_crowded =
            tick.process_cpu.is_none_or(|used| used > 0.8 * cpu_seconds);
        if tick.seconds >= TICK.as_secs_f64() / 4.0 {
            engine.meter.skip.store(
                (tick.finished as f64 / (SAMPLES_PER_SECOND * cpu_seconds).max(4.0)) as u64,
                Relaxed,
            );
        }
        let has_old_crew = self.follow_crews(&mut tick, now);
        let is_active = tick.census.running + tick.census.queued > 0
            || tick.finished > 0
            || !tick.full.is_empty();
        if is_active {
            self.active_at = now;
        }
        let is_idle = now - self.active_at > IDLE;

        self.pilot = self.pilot.take().filter(|pilot| pilot.edition == edition);
        if plan.is_auto() {
            let pilot = self
                .pilot
                .get_or_insert_with(|| Pilot::new(engine, edition, threads));
            if is_idle {
                pilot.stand_down(&plan);
            } else if is_active {
                let pause = pilot.fly(&plan, &tick);
                self.due = if super::is_on() {
                    self.due.min(now + pause)
                } else {
                    Instant::now() + pause
                };
            }
        }
        if !is_active && now - self.active_at > 10 * TICK {
            // The next call brings the tick forward.
            self.due = now + 25 * TICK;
            engine.meter.is_dormant.store(true, Relaxed);
            let census = engine.gate.census();
            if census.visits != tick.census.visits || census.queued > 0 {
                self.due = now;
                return true;
            }
        }
        let has_work_here = plan.is_auto() || super::is_on();
        // A detached job on an old crew may yet broadcast.
        has_old_crew
            || (has_work_here && !is_idle)
            || self.pilot.as_ref().is_some_and(Pilot::has_just_stood_down)
    }

    fn survey(&mut self, now: Instant) -> Tick {
        let (census, process_cpu) = (self.engine.gate.survey(), os::process_cpu_time());
        let tick = Tick {
            seconds: (now - self.ticked_at).as_secs_f64(),
            census,
            finished: census.finished - self.census.finished,
            has_queue: self.census.queued > 0 && census.queued > 0 && !census.slack,
            full: Vec::new(),
            process_cpu: process_cpu
                .zip(self.process_cpu)
                .map(|(now, before)| now - before),
        };
        if census.visits != self.census.visits {
            self.visited_at = now;
        }
        (self.ticked_at, self.census, self.process_cpu) = (now, census, process_cpu);
        tick
    }

    /// Finds the crews that are full and times their workers. True if there is more than one crew.
    fn follow_crews(&self, tick: &mut Tick, now: Instant) -> bool {
        let (engine, rosters) = (self.engine, self.engine.rosters());
        let had_slack = (tick.census.slack && !engine.forks()) || tick.census.dozing > 0;
        let has_calls = tick.census.running > 0 || tick.finished > 0;
        // Such a pool is plainly full, and its calls time themselves.
        let is_plain = tick.has_queue && tick.finished > 0 && !engine.forks();
        let full_since = |roster: &Roster| {
            roster
                .canary
                .full_since(tick.has_queue, had_slack || is_plain)
        };
        let stretches: Vec<_> = rosters
            .iter()
            .map(|(crew, roster)| crew.as_ref().and_then(|_| full_since(roster)))
            .collect();
        // An idle worker that wakes for a canary would look like progress, and hide a stall.
        let may_be_stalled = (tick.has_queue || stretches.iter().any(Option::is_some))
            && now - self.visited_at > 25 * TICK;
        for ((crew, roster), full_since) in rosters.iter().zip(stretches) {
            roster.look_for_broadcast();
            let Some(crew) = crew else { continue };
            tick.full.extend(full_since.map(|_| Arc::clone(roster)));
            let is_wanted =
                full_since.is_some() || (has_calls && !had_slack && !is_plain && !may_be_stalled);
            if is_wanted && roster.canary.send(crew, now) {
                let mut accounts = lock(&roster.accounts);
                let longest = STRETCH_PER_THREAD * accounts.len() as u32;
                let splits: Vec<_> = accounts
                    .iter_mut()
                    .flatten()
                    .filter_map(|account| account.follow(full_since, longest))
                    .collect();
                drop(accounts);
                let mut books = engine.meter.books();
                let is_crowded = books.is_crowded;
                splits
                    .into_iter()
                    .for_each(|split| books.evidence.add_full(split, is_crowded));
            }
        }
        rosters.len() > 1
    }
}
