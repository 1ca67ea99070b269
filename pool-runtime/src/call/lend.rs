//! Lends a closure that borrows from its caller's stack to another thread.
#![allow(unsafe_code)]

use std::mem;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::sync::lock;

type Work<'a> = dyn FnMut() + Send + 'a;

/// Passes `work` to `lender` as a [`Loan`], and returns or unwinds only once that is dropped.
pub(super) fn lend(work: &mut Work<'_>, lender: impl FnOnce(Loan, &Claim)) {
    let claim = Claim(Arc::default());
    // SAFETY: only the lifetime changes. The pointer is used through `loan` alone, and dropping
    // `claim` keeps this frame, and so the borrow of `work`, alive until `loan` is gone.
    let work = unsafe { mem::transmute::<NonNull<Work<'_>>, NonNull<Work<'static>>>(work.into()) };
    let loan = Loan {
        work,
        signal: Arc::clone(&claim.0),
    };
    lender(loan, &claim);
}

pub(super) struct Loan {
    work: NonNull<Work<'static>>,
    /// Shared, because the lender's frame may be gone while the borrower is still notifying.
    signal: Arc<Signal>,
}

// SAFETY: a loan stands for a `&mut` to a closure that is `Send`.
unsafe impl Send for Loan {}

impl Loan {
    pub(super) fn run(&mut self) {
        // SAFETY: the lender is still inside `lend`, where it cannot touch the closure. It leaves
        // after an acquiring read of what `drop` releases, so it sees all that the closure wrote.
        unsafe { self.work.as_mut()() }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.signal.state.swap(RETURNED, Ordering::Release) == AWAITED {
            // The lender holds the lock from setting `AWAITED` until it sleeps.
            drop(lock(&self.signal.lock));
            self.signal.returned.notify_one();
        }
    }
}

const OUT: u8 = 0;
const AWAITED: u8 = 1;
const RETURNED: u8 = 2;

/// Not `thread::park`, whose one token belongs to the caller's own code.
#[derive(Default)]
struct Signal {
    state: AtomicU8,
    lock: Mutex<()>,
    returned: Condvar,
}

/// The lender's side of a loan.
pub(super) struct Claim(Arc<Signal>);

impl Claim {
    pub(super) fn is_returned(&self) -> bool {
        self.0.state.load(Ordering::Acquire) == RETURNED
    }

    /// Sleeps until the loan is returned, or for `time` if given. It may wake early.
    pub(super) fn wait(&self, time: Option<Duration>) {
        let Signal {
            state, returned, ..
        } = &*self.0;
        let guard = lock(&self.0.lock);
        if state.compare_exchange(OUT, AWAITED, Ordering::Relaxed, Ordering::Relaxed)
            != Err(RETURNED)
        {
            match time {
                Some(time) => drop(returned.wait_timeout(guard, time)),
                None => drop(returned.wait(guard).unwrap_or_else(PoisonError::into_inner)),
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        while !self.is_returned() {
            self.wait(None);
        }
    }
}
