//! A call's way from its caller to a worker and back.

pub(crate) mod blocking;
mod context;
mod cycles;
pub(crate) mod future;
pub(crate) mod gate;
mod lend;
mod panics;
pub(crate) mod spin;

use std::sync::Arc;
use std::time::Instant;

use crate::engine::Engine;
use crate::{measure, report};

/// A body that waits in a gate.
pub(crate) struct Call {
    body: Body,
    /// Known only while measuring.
    pub(crate) queued_at: Option<Instant>,
}

enum Body {
    Lent(lend::Loan),
    Shared(Arc<dyn future::Task>),
}

impl Call {
    fn new(body: Body) -> Self {
        // The first pool may switch measuring on as it starts, with this call in its queue.
        let queued_at = (measure::is_on() || !report::has_begun()).then(Instant::now);
        Self { body, queued_at }
    }

    /// Runs a withdrawn call on this thread, outside the limit.
    pub(crate) fn run_here(self, engine: &Engine) {
        self.run(|| engine.gate.count_bypass());
    }

    /// Runs the body, then `before_reply`, and only then lets the caller go on. It never unwinds.
    pub(crate) fn run(self, before_reply: impl FnOnce()) {
        match self.body {
            Body::Lent(mut loan) => {
                loan.run();
                before_reply();
            }
            Body::Shared(task) => {
                panics::contain(|| task.run());
                before_reply();
                panics::contain(move || task.reply());
            }
        }
    }
}
