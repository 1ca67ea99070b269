//! Every interleaving of callers and workers at a gate, under loom:
//!
//! `RUSTFLAGS="--cfg sized_pool_loom" cargo test -p pool-runtime --release --lib model`
//!
//! loom has no timeouts, so a lost wake-up leaves a call unrun or shows as a deadlock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use loom::thread::{self, JoinHandle};

use super::{Gate, Landing, Staff, Taken, Ticket};

/// The bookkeeping is not loom's, so that it adds no ordering of its own.
struct World {
    gate: Gate<(), Team>,
    limit: usize,
    doze: Duration,
    /// Scouts that will first reach a worker with other work on its stack.
    nested: AtomicUsize,
    /// Workers that will step aside after a call.
    helpers: AtomicUsize,
    /// A body ends only once this many have started.
    meeting: AtomicUsize,
    in_progress: AtomicUsize,
    started: Mutex<Vec<Ticket>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

#[derive(Clone)]
struct Team(Arc<World>, u8);

impl PartialEq for Team {
    fn eq(&self, other: &Self) -> bool {
        self.1 == other.1
    }
}

impl Staff for Team {
    fn send_scout(self) {
        let world = Arc::clone(&self.0);
        world.spawn(move || self.scout());
    }
}

fn use_one(budget: &AtomicUsize) -> bool {
    budget
        .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
        .is_ok()
}

impl Team {
    fn scout(&self) {
        let (world, gate) = (&self.0, &self.0.gate);
        loop {
            match gate.land(self, !use_one(&world.nested)) {
                Landing::Watch => break,
                Landing::Bounce => {}
                Landing::Dismissed => return,
            }
        }
        loop {
            match gate.take(self) {
                Taken::Call(ticket, ()) => {
                    world.started.lock().unwrap().push(ticket);
                    assert!(world.in_progress.fetch_add(1, Relaxed) < world.limit);
                    // A point at which loom may switch threads in the middle of the body.
                    gate.census();
                    while world.started().len() < world.meeting.load(Relaxed) {
                        thread::yield_now();
                    }
                    world.in_progress.fetch_sub(1, Relaxed);
                    gate.finish(self);
                    if use_one(&world.helpers) {
                        gate.step_aside(self, || {});
                    }
                }
                Taken::Nothing if gate.rest(self, |_| world.doze) => {}
                Taken::Nothing | Taken::Retired => return,
            }
        }
    }
}

impl World {
    fn spawn(&self, work: impl FnOnce() + 'static) {
        let thread = thread::spawn(work);
        self.threads.lock().unwrap().push(thread);
    }

    fn open(self: &Arc<Self>, team: u8) {
        self.gate.open(Team(Arc::clone(self), team), self.limit);
    }

    fn join(&self) {
        let next = || self.threads.lock().unwrap().pop();
        while let Some(thread) = next() {
            thread.join().unwrap();
        }
    }

    fn started(&self) -> Vec<Ticket> {
        self.started.lock().unwrap().clone()
    }
}

fn model(limit: usize, doze: Duration, scenario: fn(&Arc<World>)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(4);
    builder.check(move || {
        let world = Arc::new(World {
            gate: Gate::new(),
            limit,
            doze,
            nested: AtomicUsize::new(0),
            helpers: AtomicUsize::new(0),
            meeting: AtomicUsize::new(0),
            in_progress: AtomicUsize::new(0),
            started: Mutex::default(),
            threads: Mutex::default(),
        });
        scenario(&world);
        let census = world.gate.census();
        assert_eq!((census.queued, census.running), (0, 0));
        // The staff holds the world, which holds the staff.
        world.gate.lock().staff = None;
    });
}

#[test]
fn calls_start_once_and_in_order_while_workers_come_and_go() {
    model(1, Duration::ZERO, |world| {
        world.open(0);
        for _ in 0..3 {
            world.gate.submit(());
        }
        world.join();
        assert_eq!(world.started(), [0, 1, 2]);
    });
}

#[test]
fn a_call_that_races_with_the_start_of_the_pool_runs() {
    model(2, Duration::ZERO, |world| {
        let caller = Arc::clone(world);
        world.spawn(move || assert!(caller.gate.submit(()).ticket < 2));
        world.gate.submit(());
        world.open(0);
        world.join();
        assert_eq!(world.started().len(), 2);
    });
}

#[test]
fn a_bounced_scout_and_a_worker_that_steps_aside_lose_no_call() {
    model(2, Duration::ZERO, |world| {
        world.nested.store(2, Relaxed);
        world.helpers.store(1, Relaxed);
        world.open(0);
        world.gate.submit(());
        world.gate.submit(());
        world.join();
        assert_eq!(world.started().len(), 2);
    });
}

#[test]
fn a_call_is_either_withdrawn_or_run() {
    model(1, Duration::ZERO, |world| {
        world.open(0);
        let first = world.gate.submit(()).ticket;
        world.gate.submit(());
        let withdrawn = world.gate.withdraw(first).is_some();
        world.join();
        assert_eq!(world.started(), [0, 1][usize::from(withdrawn)..]);
    });
}

#[test]
fn an_old_and_a_new_staff_share_one_limit() {
    model(1, Duration::ZERO, |world| {
        world.open(0);
        world.gate.submit(());
        world.gate.submit(());
        world.open(1);
        world.join();
        assert_eq!(world.started(), [0, 1]);
    });
}

#[test]
fn a_dozing_worker_wakes_for_a_call_and_leaves_for_a_new_staff() {
    model(2, Duration::MAX, |world| {
        world.open(0);
        for calls in 1..=2 {
            world.gate.submit(());
            while world.gate.census().finished < calls {
                thread::yield_now();
            }
        }
        world.open(1);
        world.join();
        assert_eq!(world.started(), [0, 1]);
    });
}

#[test]
fn a_call_starts_while_there_is_room_even_if_the_one_before_it_blocks() {
    model(2, Duration::ZERO, |world| {
        world.meeting.store(2, Relaxed);
        world.open(0);
        world.gate.submit(());
        world.gate.submit(());
        world.join();
        assert_eq!(world.started().len(), 2);
    });
}
