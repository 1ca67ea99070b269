//! The queue of calls, and who is woken to look at it. `design.md` gives the reasons.

#[cfg(all(test, sized_pool_loom))]
mod model;

use std::collections::BTreeMap;
use std::mem;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, Ordering};
#[cfg(not(all(test, sized_pool_loom)))]
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

#[cfg(all(test, sized_pool_loom))]
use loom::sync::{Condvar, Mutex, MutexGuard};

use crate::sync::Apart;

/// A call's place in the order of arrival.
pub(crate) type Ticket = u64;

/// The workers behind a gate.
pub(crate) trait Staff: Clone + PartialEq {
    /// Makes one of the workers call [`Gate::land`], sooner or later.
    fn send_scout(self);
}

pub(crate) struct Gate<C, S> {
    state: Mutex<State<C, S>>,
    alarm: Condvar,
    moved: Condvar,
    /// A copy of `State::is_ready`, for spinning without the lock.
    ready: Apart<AtomicBool>,
}

/// Whenever the lock is free and a call could start, a worker is watching or a scout is out.
struct State<C, S> {
    queue: BTreeMap<Ticket, C>,
    next_ticket: Ticket,
    finished: u64,
    /// Rises whenever a worker comes to the gate.
    visits: u64,
    limit: usize,
    /// Calls in progress, on this staff and on earlier ones.
    running: usize,
    /// Threads in `hold`.
    holding: usize,
    /// Whether a worker has finished a call with none waiting, since the last `survey`.
    slack: bool,
    /// The most calls in progress since the last `survey`.
    peak: usize,
    staff: Option<S>,
    shift: Shift,
}

/// What the workers of the present staff are doing.
#[derive(Default)]
struct Shift {
    /// Workers that will call `take` or `rest` without being woken, or have been woken.
    watching: usize,
    /// Workers in `rest` that nobody has woken.
    dozing: usize,
    /// Wake-ups that no worker in `rest` has claimed yet.
    roused: usize,
    /// Workers that have stepped aside, each of which keeps a place.
    aside: usize,
    scouted: bool,
}

pub(crate) struct Receipt {
    pub(crate) ticket: Ticket,
    pub(crate) staffed: bool,
    /// The call is the only one, and a worker is awake for it.
    pub(crate) prompt: bool,
}

#[derive(PartialEq)]
pub(crate) enum Landing {
    /// The worker is watching now.
    Watch,
    /// The scout is still needed, on another worker.
    Bounce,
    Dismissed,
}

pub(crate) enum Taken<C> {
    Call(Ticket, C),
    Nothing,
    /// Another staff has taken over.
    Retired,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Census {
    pub(crate) queued: usize,
    /// Every call with a lower ticket has left the queue.
    pub(crate) head: Ticket,
    pub(crate) running: usize,
    pub(crate) finished: u64,
    pub(crate) visits: u64,
    pub(crate) limit: usize,
    pub(crate) dozing: usize,
    pub(crate) slack: bool,
    pub(crate) peak: usize,
}

type Locked<'a, C, S> = MutexGuard<'a, State<C, S>>;

impl<C, S: Staff> State<C, S> {
    fn is_ready(&self) -> bool {
        !self.queue.is_empty() && self.running + self.shift.aside < self.limit
    }

    fn shift_of(&mut self, staff: &S) -> Option<&mut Shift> {
        (self.staff.as_ref() == Some(staff)).then_some(&mut self.shift)
    }

    fn census(&self) -> Census {
        Census {
            queued: self.queue.len(),
            head: *self.queue.keys().next().unwrap_or(&self.next_ticket),
            running: self.running,
            finished: self.finished,
            visits: self.visits,
            limit: self.limit,
            dozing: self.shift.dozing,
            slack: self.slack,
            peak: self.peak,
        }
    }
}

impl<C, S: Staff> Gate<C, S> {
    pub(crate) fn new() -> Self {
        let state = State {
            queue: BTreeMap::new(),
            next_ticket: 0,
            finished: 0,
            visits: 0,
            limit: 0,
            running: 0,
            holding: 0,
            slack: false,
            peak: 0,
            staff: None,
            shift: Shift::default(),
        };
        Self {
            state: Mutex::new(state),
            alarm: Condvar::new(),
            moved: Condvar::new(),
            ready: Apart(AtomicBool::new(false)),
        }
    }

    fn lock(&self) -> Locked<'_, C, S> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Unlocks, having restored the invariant. Every change of state ends here.
    fn summon(&self, mut state: Locked<'_, C, S>) {
        let ready = state.is_ready();
        if self.looks_ready() != ready {
            self.ready.0.store(ready, Ordering::Relaxed);
        }
        let shift = &mut state.shift;
        if !ready || shift.watching > 0 {
            return;
        }
        if shift.dozing > 0 {
            shift.dozing -= 1;
            shift.roused += 1;
            shift.watching += 1;
            drop(state);
            self.alarm.notify_one();
        } else if !mem::replace(&mut shift.scouted, true) {
            let staff = state.staff.clone();
            drop(state);
            staff.into_iter().for_each(S::send_scout);
        }
    }

    pub(crate) fn submit(&self, call: C) -> Receipt {
        let mut state = self.lock();
        let receipt = Receipt {
            ticket: state.next_ticket,
            staffed: state.staff.is_some(),
            prompt: state.queue.is_empty()
                && state.running == 0
                && state.shift.watching > state.shift.roused,
        };
        state.next_ticket += 1;
        state.queue.insert(receipt.ticket, call);
        self.summon(state);
        receipt
    }

    /// Gives a call back, unless a worker has it.
    pub(crate) fn withdraw(&self, ticket: Ticket) -> Option<C> {
        let mut state = self.lock();
        let call = state.queue.remove(&ticket);
        self.summon(state);
        call
    }

    /// Gives the first call back, unless the gate has workers.
    pub(crate) fn withdraw_unstaffed(&self) -> Option<C> {
        let mut state = self.lock();
        state
            .staff
            .is_none()
            .then(|| state.queue.pop_first())?
            .map(|(_, call)| call)
    }

    /// Sets the limit. A new staff takes all later calls, and those in progress count against it.
    pub(crate) fn open(&self, staff: S, limit: usize) {
        let mut state = self.lock();
        state.limit = limit;
        if state.shift_of(&staff).is_none() {
            state.shift = Shift::default();
            self.alarm.notify_all();
        }
        let earlier = state.staff.replace(staff);
        self.summon(state);
        drop(earlier);
    }

    /// A scout has reached a worker. The worker is `free` if it has no other work on its stack.
    pub(crate) fn land(&self, staff: &S, free: bool) -> Landing {
        let mut state = self.lock();
        let wanted = state.is_ready();
        let Some(shift) = state.shift_of(staff) else {
            return Landing::Dismissed;
        };
        if !free && wanted && shift.watching == 0 {
            return Landing::Bounce;
        }
        shift.scouted = false;
        shift.watching += usize::from(free);
        state.visits += 1;
        self.release_holders(&state);
        if free {
            Landing::Watch
        } else {
            Landing::Dismissed
        }
    }

    /// Keeps a worker that bounced the scout from picking it up again. False if the time ran out.
    pub(crate) fn hold(&self, time: Duration) -> bool {
        let mut state = self.lock();
        if !state.shift.scouted || !state.is_ready() {
            return true;
        }
        state.holding += 1;
        let (mut state, wait) = self
            .moved
            .wait_timeout(state, time)
            .unwrap_or_else(PoisonError::into_inner);
        state.holding -= 1;
        !wait.timed_out()
    }

    fn release_holders(&self, state: &State<C, S>) {
        if state.holding > 0 {
            self.moved.notify_all();
        }
    }

    pub(crate) fn looks_ready(&self) -> bool {
        self.ready.0.load(Ordering::Relaxed)
    }

    /// For a watching worker. With a call it stops watching, until `finish`.
    pub(crate) fn take(&self, staff: &S) -> Taken<C> {
        let mut state = self.lock();
        if state.shift_of(staff).is_none() {
            return Taken::Retired;
        }
        let Some((ticket, call)) = state.is_ready().then(|| state.queue.pop_first()).flatten()
        else {
            return Taken::Nothing;
        };
        state.shift.watching -= 1;
        state.running += 1;
        state.visits += 1;
        state.peak = state.peak.max(state.running);
        self.release_holders(&state);
        self.summon(state);
        Taken::Call(ticket, call)
    }

    pub(crate) fn finish(&self, staff: &S) {
        let mut state = self.lock();
        state.running -= 1;
        state.slack |= state.queue.is_empty();
        state.finished += 1;
        state.visits += 1;
        if let Some(shift) = state.shift_of(staff) {
            shift.watching += 1;
        }
        self.summon(state);
    }

    /// Counts a call that ran on its caller's thread.
    pub(crate) fn count_bypass(&self) {
        self.lock().finished += 1;
    }

    /// Lets a watching worker do `other_work`, which may take long, and keeps a place for it.
    pub(crate) fn step_aside(&self, staff: &S, other_work: impl FnOnce()) {
        let mut state = self.lock();
        let Some(shift) = state.shift_of(staff) else {
            return;
        };
        shift.watching -= 1;
        shift.aside += 1;
        self.summon(state);
        other_work();
        let mut state = self.lock();
        if let Some(shift) = state.shift_of(staff) {
            shift.aside -= 1;
            shift.watching += 1;
        }
        self.summon(state);
    }

    /// For a watching worker with nothing to do: sleeps for as long as `time` says, given whether
    /// it is the last worker of an idle pool. True if it is to watch again, false if it has left.
    pub(crate) fn rest(&self, staff: &S, time: impl FnOnce(bool) -> Duration) -> bool {
        let mut state = self.lock();
        let (ready, idle) = (state.is_ready(), state.running == 0);
        let Some(shift) = state.shift_of(staff) else {
            return false;
        };
        if ready {
            return true;
        }
        shift.watching -= 1;
        let time = time(idle && shift.watching + shift.dozing == 0);
        if time.is_zero() {
            return false;
        }
        shift.dozing += 1;
        state = self
            .alarm
            .wait_timeout(state, time)
            .unwrap_or_else(PoisonError::into_inner)
            .0;
        let Some(shift) = state.shift_of(staff) else {
            return false;
        };
        // Any sleeper may claim any wake-up, so one that came with a timeout is not lost.
        let roused = shift.roused > 0;
        shift.roused -= usize::from(roused);
        shift.dozing -= usize::from(!roused);
        roused
    }

    pub(crate) fn census(&self) -> Census {
        self.lock().census()
    }

    /// A census that also starts `slack` and `peak` afresh.
    pub(crate) fn survey(&self) -> Census {
        let mut state = self.lock();
        let census = state.census();
        (state.slack, state.peak) = (false, state.running);
        census
    }
}
