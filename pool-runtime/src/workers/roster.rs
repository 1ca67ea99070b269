//! The threads of one crew: those that run, and those that rayon expects but we hold back.
//!
//! A `broadcast` waits for every worker, held back or not. So the last worker runs as a lookout:
//! it takes no work, and when asked it checks its own queue, where only a broadcast can arrive.

use std::cell::RefCell;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, mem};

use rayon::{ThreadBuilder, Yield};

use crate::engine::Engine;
use crate::measure::ledger::Account;
use crate::measure::probes::Canary;
use crate::os::{self, ThreadClock};
use crate::sync::lock;

pub(crate) struct Roster {
    pub(super) engine: &'static Engine,
    pub(crate) width: usize,
    stem: String,
    stack: usize,
    /// By index. A thread takes its own, so that a refused spawn loses none.
    builders: Mutex<Vec<Option<ThreadBuilder>>>,
    state: Mutex<State>,
    for_lookout: Condvar,
    /// One for each thread that has begun and not ended, by index.
    pub(crate) accounts: Mutex<Vec<Option<Account>>>,
    pub(crate) canary: Canary,
}

struct State {
    handles: Vec<JoinHandle<()>>,
    /// Workers given to rayon so far: those with the lowest indices.
    started: usize,
    ended: usize,
    lookout: Lookout,
}

#[derive(Clone, Copy, PartialEq)]
enum Lookout {
    Absent,
    Resting,
    Asked,
    Looking(Instant),
    Relieved,
}

thread_local!(static WATCHED: RefCell<Option<Arc<Roster>>> = const { RefCell::new(None) });

impl Roster {
    pub(super) fn new(
        engine: &'static Engine,
        stem: String,
        stack: usize,
        builders: Vec<Option<ThreadBuilder>>,
    ) -> Self {
        Self {
            engine,
            width: builders.len(),
            stem,
            stack,
            builders: Mutex::new(builders),
            state: Mutex::new(State {
                handles: Vec::new(),
                started: 0,
                ended: 0,
                lookout: Lookout::Absent,
            }),
            for_lookout: Condvar::new(),
            accounts: Mutex::default(),
            canary: Canary::default(),
        }
    }

    /// The workers that take work.
    pub(crate) fn live(&self) -> usize {
        let state = lock(&self.state);
        state.started - state.ended
    }

    /// Starts workers until `threads` take work.
    pub(crate) fn grow(self: &Arc<Self>, threads: usize) -> io::Result<()> {
        let last = self.width - 1;
        let mut state = lock(&self.state);
        loop {
            let next = state.started;
            if state.ended > 0 {
                return Ok(());
            } else if next >= threads.min(self.width) {
                if next < self.width && state.lookout == Lookout::Absent {
                    state.handles.push(self.spawn(last, true)?);
                    state.lookout = Lookout::Resting;
                }
                return Ok(());
            } else if next == last && state.lookout != Lookout::Absent {
                state.lookout = Lookout::Relieved;
                self.for_lookout.notify_one();
            } else {
                state.handles.push(self.spawn(next, false)?);
            }
            state.started += 1;
        }
    }

    fn spawn(self: &Arc<Self>, index: usize, as_lookout: bool) -> io::Result<JoinHandle<()>> {
        let roster = Arc::clone(self);
        let thread = thread::Builder::new().name(format!("{}-{index}", self.stem));
        thread.stack_size(self.stack).spawn(move || {
            os::adopt_process_cpus();
            let builder = lock(&roster.builders)[index].take();
            if as_lookout {
                WATCHED.set(Some(Arc::clone(&roster)));
            } else {
                roster.open_account(index);
            }
            super::enlisted(roster.engine, || {
                builder.into_iter().for_each(ThreadBuilder::run)
            });
            roster.sign_off(index);
        })
    }

    fn open_account(&self, index: usize) {
        let mut accounts = lock(&self.accounts);
        let length = accounts.len().max(index + 1);
        accounts.resize_with(length, || None);
        accounts[index] = Some(Account::new(ThreadClock::current()));
    }

    /// rayon ends a worker only when no job is left, so the lookout can go too.
    fn sign_off(&self, index: usize) {
        let account = lock(&self.accounts).get_mut(index).and_then(Option::take);
        if let Some(mut account) = account {
            self.engine.meter.book(account.settle());
        }
        let mut state = lock(&self.state);
        state.ended += usize::from(index < state.started);
        state.lookout = Lookout::Relieved;
        self.for_lookout.notify_one();
    }

    pub(super) fn join(&self) -> usize {
        let handles = mem::take(&mut lock(&self.state).handles);
        handles
            .into_iter()
            .map(JoinHandle::join)
            .filter(Result::is_ok)
            .count()
    }

    /// Has the lookout check for a broadcast.
    pub(crate) fn look_for_broadcast(self: &Arc<Self>) {
        let mut state = lock(&self.state);
        match state.lookout {
            Lookout::Resting => {
                state.lookout = Lookout::Asked;
                self.for_lookout.notify_one();
            }
            // It has met a broadcast, whose jobs may be waiting for each other.
            Lookout::Looking(since) if since.elapsed() > Duration::from_millis(250) => {
                drop(state);
                self.start_all();
            }
            Lookout::Absent | Lookout::Asked | Lookout::Looking(_) | Lookout::Relieved => {}
        }
    }

    /// After a refusal the lookout stays `Looking`, so this is tried again.
    fn start_all(self: &Arc<Self>) {
        if let Err(error) = self.grow(self.width) {
            self.engine.warn_of_refusal(
                &format!("a broadcast has to wait for {} threads", self.width),
                &error,
            );
        }
    }
}

/// Returns at once on any worker but the lookout, and on that when it is to take work or to end.
pub(super) fn keep_lookout() {
    let Some(roster) = WATCHED.take() else { return };
    let mut state = lock(&roster.state);
    while state.lookout != Lookout::Relieved {
        if state.lookout != Lookout::Asked {
            state = roster
                .for_lookout
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
            continue;
        }
        state.lookout = Lookout::Looking(Instant::now());
        drop(state);
        let found = rayon::yield_local() == Some(Yield::Executed);
        if found {
            roster.start_all();
        }
        state = lock(&roster.state);
        if !found && state.lookout != Lookout::Relieved {
            state.lookout = Lookout::Resting;
        }
    }
    drop(state);
    roster.open_account(roster.width - 1);
}
