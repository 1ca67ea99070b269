//! Helpers for shared state.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::os;

/// Locks without regard to poison: no lock in this crate is held across a body.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Apart<T>(pub(crate) T);

/// A lazy static that the child of a `fork()` makes afresh, because the threads that used the
/// parent's value, and may have held its locks, do not exist there.
pub(crate) struct PerProcess<T: 'static>(OnceLock<&'static Link<T>>);

struct Link<T: 'static> {
    fork_count: usize,
    value: T,
    in_child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(crate) fn get(&self) -> Option<&'static T> {
        let link = self.0.get()?;
        if link.fork_count == os::fork_count() {
            Some(&link.value)
        } else {
            link.in_child.get()
        }
    }

    pub(crate) fn get_or_init(&self, init: impl Fn() -> T) -> &'static T {
        let link = self.0.get_or_init(|| {
            os::watch_forks();
            Box::leak(Box::new(Link {
                fork_count: os::fork_count(),
                value: init(),
                in_child: Self::new(),
            }))
        });
        if link.fork_count == os::fork_count() {
            &link.value
        } else {
            link.in_child.get_or_init(init)
        }
    }
}
