//! The one job that rayon gets from the gate, and the loop of the worker that it lands on.
//! `call/gate/design.md` gives the reasons.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::Yield;

use super::crew::Crew;
use super::{RAN_ERRAND, ROLE, Role, begin_errand};
use crate::call::gate::{Landing, Staff, Taken};
use crate::engine::Engine;
use crate::os;

/// How long a worker waits at the gate before it goes back to rayon.
const DOZE: Duration = Duration::from_millis(10);
/// How long a worker that bounced the scout first waits for another to take it.
const HOLD: Duration = Duration::from_micros(200);
/// Between calls that end further apart than this, spinning saves too little to be worth a core.
const BRISK: Duration = Duration::from_micros(500);
/// Less than any nested job adds to the stack.
const DEPTH_SLACK: usize = 32;

thread_local!(static ANCHOR: Cell<usize> = const { Cell::new(0) });

/// Marks the bottom of a new worker's stack.
pub(super) fn drop_anchor() {
    ANCHOR.set(os::stack_pointer());
}

pub(super) struct Scouting {
    /// The least depth that a scout has run at. The first scout has nothing beneath it.
    shallowest: AtomicUsize,
    /// Holds that ran out since a scout last landed.
    misses: AtomicU32,
    /// The last hold ran out, so the scout is probably in the holder's own queue.
    overdue: AtomicBool,
}

impl Default for Scouting {
    fn default() -> Self {
        Self {
            shallowest: AtomicUsize::new(usize::MAX),
            misses: AtomicU32::new(0),
            overdue: AtomicBool::new(false),
        }
    }
}

impl Staff for Arc<Crew> {
    /// Never inlined: one copy of the job has one frame size.
    #[inline(never)]
    fn send_scout(self) {
        let crew = Arc::clone(&self);
        self.rayon.spawn(move || scout(&crew));
    }
}

#[inline(never)]
fn scout(crew: &Arc<Crew>) {
    let (engine, scouting) = (crew.engine(), &crew.scouting);
    let depth = ANCHOR.get().abs_diff(os::stack_pointer());
    let shallowest = scouting.shallowest.fetch_min(depth, Relaxed).min(depth);
    let role = begin_errand(engine);
    // Should the depth ever mislead, a pool with no call in progress still admits one.
    let is_starved = || scouting.misses.load(Relaxed) > 300 && engine.gate.census().running == 0;
    let free = role == Role::Free && (depth <= shallowest + DEPTH_SLACK || is_starved());
    let landing = engine.gate.land(crew, free);
    if landing != Landing::Bounce {
        scouting.misses.store(0, Relaxed);
        scouting.overdue.store(false, Relaxed);
    }
    match landing {
        Landing::Watch => serve(crew),
        Landing::Bounce if role == Role::Helping => {
            ROLE.set(Role::Free);
            Arc::clone(crew).send_scout();
        }
        Landing::Bounce => bounce(crew),
        Landing::Dismissed => {}
    }
}

/// A worker's own `spawn` goes to its own queue, where it would pop the scout before all other
/// work. So it waits for a thief, and failing one has another thread put the scout at the back.
fn bounce(crew: &Arc<Crew>) {
    let (engine, scouting) = (crew.engine(), &crew.scouting);
    engine.note_fork();
    if scouting.overdue.swap(false, Relaxed) {
        let relayed = Arc::clone(crew);
        if super::spawn_helper(move || relayed.send_scout()).is_ok() {
            return;
        }
    }
    Arc::clone(crew).send_scout();
    if !engine
        .gate
        .hold(HOLD * (1 << scouting.misses.load(Relaxed).min(4)))
    {
        scouting.misses.fetch_add(1, Relaxed);
        scouting.overdue.store(true, Relaxed);
    }
}

#[inline(never)]
fn serve(crew: &Arc<Crew>) {
    let engine = crew.engine();
    let (gate, [yields, pauses]) = (&engine.gate, &engine.worker_patience);
    let mut finished_at = Instant::now();
    let (mut helped_at, mut is_brisk) = (finished_at, false);
    loop {
        // Locking in vain would only hold up the caller's next call.
        let taken = if gate.looks_ready() {
            gate.take(crew)
        } else {
            Taken::Nothing
        };
        match taken {
            Taken::Call(ticket, call) => {
                let timer = engine.meter.begin(crew, ticket, call.queued_at);
                ROLE.set(Role::Serving(ticket));
                call.run(|| {
                    ROLE.set(Role::Free);
                    engine.meter.end(timer);
                    gate.finish(crew);
                });
                let now = Instant::now();
                is_brisk = now - mem::replace(&mut finished_at, now) < BRISK;
                // The next call may wait for what this one spawned. And an unbroken run of calls
                // must not starve the jobs of others.
                let interval = if engine.forks() { DOZE } else { 10 * DOZE };
                if has_own_jobs(crew) || now - helped_at > interval {
                    gate.step_aside(crew, || help(engine));
                    helped_at = Instant::now();
                }
            }
            Taken::Nothing if is_brisk && yields.yield_until(pauses, || gate.looks_ready()) => {}
            Taken::Nothing if gate.rest(crew, |is_last| doze(crew, is_last)) => {}
            Taken::Nothing if !engine.forks() => return help(engine),
            Taken::Nothing | Taken::Retired => return,
        }
    }
}

/// Waking a worker here is far cheaper than through rayon, but it steals no parallel work meanwhile.
fn doze(crew: &Crew, is_last: bool) -> Duration {
    if !has_own_jobs(crew) && (is_last || !crew.engine().forks()) {
        DOZE
    } else {
        Duration::ZERO
    }
}

fn has_own_jobs(crew: &Crew) -> bool {
    crew.rayon.current_thread_has_pending_tasks() == Some(true)
}

/// Runs rayon's jobs until there are none, or one is a scout that needs a free worker.
fn help(engine: &Engine) {
    ROLE.set(Role::Helping);
    while ROLE.get() == Role::Helping {
        RAN_ERRAND.set(false);
        if rayon::yield_now() != Some(Yield::Executed) {
            break;
        }
        if !RAN_ERRAND.get() {
            engine.note_fork();
        }
    }
    ROLE.set(Role::Free);
}
