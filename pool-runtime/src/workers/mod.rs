//! The threads of a pool: a rayon pool, and the job that fetches calls for it.

pub(crate) mod crew;
mod names;
pub(crate) mod roster;
mod scout;

use std::cell::Cell;
use std::{io, thread};

use crate::call::gate::Ticket;
use crate::engine::Engine;

/// What lies at the bottom of a worker's stack.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// Nothing, or a job that rayon gave it.
    Free,
    Serving(Ticket),
    /// A job that it picked up between two calls.
    Helping,
}

thread_local! {
    /// `ENGINE`'s owner, apart so that a call from inside the pool costs one comparison.
    static OWNER: Cell<usize> = const { Cell::new(0) };
    static ENGINE: Cell<Option<&'static Engine>> = const { Cell::new(None) };
    static ROLE: Cell<Role> = const { Cell::new(Role::Free) };
    /// Set by each job of this crate's own, to tell it from a body's parallel work.
    static RAN_ERRAND: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub(crate) fn is_worker_of(owner: usize) -> bool {
    OWNER.get() == owner
}

/// The pool that the calling thread works for.
pub(crate) fn current() -> Option<(&'static Engine, Role)> {
    Some((ENGINE.get()?, ROLE.get()))
}

/// Starts each job of this crate's own. A body lets such a job run only by waiting in rayon.
pub(crate) fn begin_errand(engine: &Engine) -> Role {
    RAN_ERRAND.set(true);
    let role = ROLE.get();
    if let Role::Serving(_) = role {
        engine.note_fork();
    }
    role
}

/// Runs `work` with the calling thread known as a worker of `engine`.
fn enlisted(engine: &'static Engine, work: impl FnOnce()) {
    OWNER.set(engine.owner);
    ENGINE.set(Some(engine));
    work();
    // Destructors of thread-locals may still call the pool, and rayon has let this thread go.
    OWNER.set(0);
    ENGINE.set(None);
}

/// Starts a thread for the crate's own chores.
pub(crate) fn spawn_helper(chore: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new()
        .name("sized-pool".into())
        .spawn(chore)
        .map(drop)
}
