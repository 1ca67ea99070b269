//! The two reasons to stop early that are not faults: a signal, and the end of the budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{error, fmt, io};

use crate::os;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halt {
    Signal(u8),
    OutOfTime,
}

impl Halt {
    pub fn cause_of(error: &anyhow::Error) -> Option<Self> {
        error.downcast_ref().copied()
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Signal(_) => "interrupted",
            Self::OutOfTime => "the --budget ran out before any size was measured: raise it",
        })
    }
}

impl error::Error for Halt {}

/// Asked during every wait.
#[derive(Clone)]
pub struct Watch {
    /// The signal that has arrived, or 0.
    signal: Arc<AtomicUsize>,
    deadline: Option<Instant>,
}

impl Watch {
    pub fn start(budget: Option<Duration>) -> io::Result<Self> {
        let signal = Arc::new(AtomicUsize::new(0));
        for number in os::stop_signals() {
            signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
        }
        let deadline = budget.and_then(|budget| Instant::now().checked_add(budget));
        Ok(Self { signal, deadline })
    }

    /// A watch with one of `parts` equal shares of the time left.
    pub fn share(&self, parts: usize) -> Self {
        let deadline = self
            .time_left()
            .map(|left| Instant::now() + left / parts as u32);
        Self {
            deadline,
            ..self.clone()
        }
    }

    pub fn time_left(&self) -> Option<Duration> {
        Some(self.deadline?.saturating_duration_since(Instant::now()))
    }

    pub fn check(&self) -> Result<(), Halt> {
        match self.signal.load(Ordering::Relaxed) {
            0 if self.time_left() == Some(Duration::ZERO) => Err(Halt::OutOfTime),
            0 => Ok(()),
            number => Err(Halt::Signal(number as u8)),
        }
    }
}
