//! What the monitor sees of one pool between two looks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::call::gate::Census;
use crate::engine::Engine;
use crate::os;
use crate::sync::lock;
use crate::workers::roster::Roster;

/// Reading the scheduler's accounts this seldom takes about 0.3% of a core.
const STRETCH_PER_THREAD: Duration = Duration::from_millis(3);
/// How long a pool has to be still before the canaries thin out.
pub(super) const LULL: Duration = Duration::from_millis(250);

pub(crate) struct Tick {
    pub(crate) seconds: f64,
    pub(crate) census: Census,
    pub(crate) finished: u64,
    /// Calls were queued throughout.
    pub(crate) has_queue: bool,
    /// The crews that had no idle worker.
    pub(crate) full: Vec<Arc<Roster>>,
    pub(crate) has_old_crew: bool,
    /// CPU seconds that the whole process used.
    pub(crate) process_cpu: Option<f64>,
}

impl Tick {
    fn has_calls(&self) -> bool {
        self.census.running + self.census.queued > 0 || self.finished > 0
    }

    pub(super) fn has_work(&self) -> bool {
        self.has_calls() || !self.full.is_empty()
    }
}

pub(super) struct Observer {
    engine: &'static Engine,
    looked_at: Instant,
    /// When a worker was last seen at the gate.
    visited_at: Instant,
    /// When a canary last went out with no call about.
    checked_at: Instant,
    census: Census,
    process_cpu: Option<f64>,
}

impl Observer {
    pub(super) fn new(engine: &'static Engine, now: Instant) -> Self {
        Self {
            engine,
            looked_at: now,
            visited_at: now,
            checked_at: now,
            census: engine.gate.survey(),
            process_cpu: os::process_cpu_time(),
        }
    }

    pub(super) fn look(&mut self, now: Instant, cpus: f64) -> Tick {
        let (census, process_cpu) = (self.engine.gate.survey(), os::process_cpu_time());
        let mut tick = Tick {
            seconds: (now - self.looked_at).as_secs_f64(),
            census,
            finished: census.finished - self.census.finished,
            has_queue: self.census.queued > 0 && census.queued > 0 && !census.slack,
            full: Vec::new(),
            has_old_crew: false,
            process_cpu: process_cpu
                .zip(self.process_cpu)
                .map(|(now, before)| now - before),
        };
        if census.visits != self.census.visits {
            self.visited_at = now;
        }
        (self.looked_at, self.census, self.process_cpu) = (now, census, process_cpu);
        self.engine.meter.books().is_crowded = tick
            .process_cpu
            .is_none_or(|used| used > 0.8 * cpus * tick.seconds);
        self.follow_crews(&mut tick, now);
        tick
    }

    /// Finds the crews that are full, and times their workers.
    fn follow_crews(&mut self, tick: &mut Tick, now: Instant) {
        let (forks, rosters) = (self.engine.forks(), self.engine.rosters());
        tick.has_old_crew = rosters.len() > 1;
        // Where calls come and go without forking, the gate tells whether the pool is full.
        let gate_tells = tick.census.dozing > 0
            || (!forks && (tick.census.slack || (tick.has_queue && tick.finished > 0)));
        let mut crews = Vec::new();
        for (crew, roster) in rosters {
            roster.look_for_broadcast();
            let Some(crew) = crew else { continue };
            let full_since = roster.canary.full_since(tick.has_queue, gate_tells);
            tick.full.extend(full_since.map(|_| roster));
            crews.push((crew, full_since));
        }
        let is_wanted = !gate_tells && self.wants_canary(tick, now);
        // Calls that fork wake the workers anyway.
        let is_free = forks && tick.finished > 0;
        for (crew, full_since) in crews {
            if (is_wanted || full_since.is_some()) && crew.roster.canary.send(&crew, now, is_free) {
                self.time_workers(&crew.roster, full_since);
            }
        }
    }

    fn wants_canary(&mut self, tick: &Tick, now: Instant) -> bool {
        if tick.has_queue || !tick.full.is_empty() {
            // An idle worker that wakes for a canary would look like progress, and hide a stall.
            return now - self.visited_at < LULL;
        }
        if tick.has_calls() {
            return true;
        }
        // A call may have left detached jobs behind.
        let is_due = self.checked_at <= self.visited_at || now - self.checked_at >= LULL;
        self.checked_at = if is_due { now } else { self.checked_at };
        is_due
    }

    fn time_workers(&self, roster: &Roster, full_since: Option<Instant>) {
        let mut accounts = lock(&roster.accounts);
        let longest = STRETCH_PER_THREAD * accounts.len() as u32;
        for split in accounts
            .iter_mut()
            .flatten()
            .filter_map(|account| account.follow(full_since, longest))
        {
            let mut books = self.engine.meter.books();
            let is_crowded = books.is_crowded;
            books.evidence.add_full(split, is_crowded);
        }
    }
}
