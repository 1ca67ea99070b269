//! One rayon pool. A pool that changes size may have several crews in turn.

use std::sync::Arc;
use std::{io, ptr};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::roster::{self, Roster};
use super::{names, scout};
use crate::engine::Engine;
use crate::registry;
use crate::sizing::plan::Plan;
use crate::warn::{printable, warn};

/// Its threads end once it is dropped and rayon has no job left for them.
pub(crate) struct Crew {
    pub(crate) rayon: ThreadPool,
    pub(crate) roster: Arc<Roster>,
    pub(super) scouting: scout::Scouting,
}

impl PartialEq for Crew {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

/// The shape of a crew. `width` is above `threads` where it has to be able to grow.
#[derive(Clone, Copy)]
pub(crate) struct Order {
    pub(crate) threads: usize,
    pub(crate) width: usize,
    stack: usize,
}

impl Order {
    pub(crate) fn of(plan: &Plan, threads: usize) -> Self {
        let width = if plan.is_auto() {
            plan.ceiling
        } else {
            threads
        }
        .min(rayon::max_num_threads());
        Self {
            threads: threads.min(width),
            width,
            stack: plan.stack,
        }
    }
}

impl Crew {
    /// Starts the threads, or as many as is wise if the system refuses one, and then tells why.
    pub(crate) fn hire(
        engine: &'static Engine,
        mut order: Order,
    ) -> (Option<Arc<Self>>, Option<io::Error>) {
        let mut refusal = None;
        while order.threads > 0 {
            let (started, error) = match Self::new(engine, order) {
                Ok(crew) => match crew.roster.grow(order.threads) {
                    Ok(()) => return (Some(Arc::new(crew)), refusal),
                    Err(error) => (crew.dismiss(), error),
                },
                Err(error) => (0, error),
            };
            refusal.get_or_insert(error);
            // Half, so that the rest of the program can still start a thread.
            let half = started.div_ceil(2);
            (order.threads, order.width) = (half, half);
        }
        (None, refusal)
    }

    fn new(engine: &'static Engine, order: Order) -> io::Result<Self> {
        let name = engine.declared.name;
        let mut builders = Vec::new();
        let rayon = ThreadPoolBuilder::new()
            .num_threads(order.width)
            .spawn_handler(|builder| {
                builders.push(Some(builder));
                Ok(())
            })
            .start_handler(|_| {
                scout::drop_anchor();
                roster::keep_lookout();
            })
            .panic_handler(move |_| {
                warn(&format!(
                    "pool {}: a job from rayon::spawn panicked",
                    printable(name)
                ))
            })
            .build()
            .map_err(io::Error::other)?;
        let stem = names::stem(
            name,
            order.width,
            registry::pools().map(|pool| pool.declared.name),
        );
        let roster = Arc::new(Roster::new(engine, stem, order.stack, builders));
        Ok(Self {
            rayon,
            roster,
            scouting: scout::Scouting::default(),
        })
    }

    /// Waits for the threads to end, and counts them.
    fn dismiss(self) -> usize {
        let Self { rayon, roster, .. } = self;
        drop(rayon);
        roster.join()
    }

    pub(crate) fn engine(&self) -> &'static Engine {
        self.roster.engine
    }
}
