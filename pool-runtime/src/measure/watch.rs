//! When the monitor looks at a pool, and when it stops.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::tick::{LULL, Observer};
use crate::auto::Pilot;
use crate::engine::Engine;

const TICK: Duration = Duration::from_millis(10);
/// Ticks lengthen with the pool, as their cost does.
const TICK_PER_THREAD: Duration = Duration::from_micros(200);
/// Calls whose clocks are read, for each second of CPU.
const SAMPLES_PER_SECOND: f64 = 150.0;
const IDLE: Duration = Duration::from_secs(3);

pub(super) struct Watch {
    engine: &'static Engine,
    pub(super) due: Instant,
    worked_at: Instant,
    observer: Observer,
    /// Present from an `auto` pool's first work until it stands down.
    pilot: Option<Pilot>,
}

impl Watch {
    pub(super) fn new(engine: &'static Engine) -> Self {
        let now = Instant::now();
        Self {
            engine,
            due: now,
            worked_at: now,
            observer: Observer::new(engine, now),
            pilot: None,
        }
    }

    /// False once the pool needs no more ticks until its next call.
    pub(super) fn tick(&mut self) -> bool {
        let (engine, now) = (self.engine, Instant::now());
        let setup = engine.setup();
        let Some(started) = &setup.started else {
            return false;
        };
        let (plan, edition, threads) = (started.plan.clone(), started.edition, started.threads);
        drop(setup);

        let tick = self.observer.look(now, plan.cpus.count);
        let samples = (SAMPLES_PER_SECOND * plan.cpus.count * tick.seconds).max(4.0);
        engine
            .meter
            .skip
            .store((tick.finished as f64 / samples) as u64, Relaxed);
        if tick.has_work() {
            self.worked_at = now;
        }
        let still = now - self.worked_at;
        // The workers of a full crew are timed to within a tick.
        let haste = if tick.full.is_empty() || !super::is_on() {
            1
        } else {
            2
        };
        let mut pause = TICK.max(TICK_PER_THREAD * threads as u32 / haste);

        self.pilot = self.pilot.take().filter(|pilot| pilot.edition == edition);
        if plan.is_auto() && still < IDLE {
            let pilot = self
                .pilot
                .get_or_insert_with(|| Pilot::new(engine, edition, threads));
            let asked = pilot.fly(&plan, &tick);
            pause = if super::is_on() || !tick.has_work() {
                pause.min(asked)
            } else {
                asked
            };
        } else if let Some(pilot) = self.pilot.take() {
            pilot.stand_down(&plan, tick.has_old_crew);
            self.due = now + LULL;
            return true;
        }
        self.due = Instant::now() + pause;
        if !plan.is_auto() && !super::is_on() {
            return tick.has_old_crew;
        } else if still < 10 * TICK {
            return true;
        }

        // The next call wakes the monitor, unless it has come already.
        engine.meter.is_dormant.store(true, Relaxed);
        let has_call = engine.gate.census().visits != tick.census.visits;
        self.due = if has_call { now } else { now + LULL };
        // A detached job on an old crew may yet broadcast.
        has_call || still < IDLE || tick.has_old_crew
    }
}
