//! Changes to the size of a pool that has started.

use std::io;
use std::sync::{Arc, Mutex};

use super::{Engine, Started};
use crate::Policy;
use crate::report::{self, Resize};
use crate::sync::lock;
use crate::warn::{log_if_shown, printable};
use crate::workers::crew::{Crew, Order};

/// The resizes that the report keeps.
const HISTORY: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    Policy,
    Blocking,
    Stalled,
    Saturated,
    Trial,
    Surplus,
    Idle,
}

impl Reason {
    /// A word for a metric's label, and a phrase for people.
    pub(crate) fn text(self) -> (&'static str, &'static str) {
        match self {
            Self::Policy => ("policy", "the policy changed"),
            Self::Blocking => (
                "blocking",
                "work waits while threads block and CPU is spare",
            ),
            Self::Stalled => ("stalled", "work waits and nothing has progressed"),
            Self::Saturated => ("saturated", "more threads bought no more work"),
            Self::Trial => ("trial", "a trial of whether fewer threads do as much"),
            Self::Surplus => ("surplus", "the work needs fewer threads"),
            Self::Idle => ("idle", "the pool is idle"),
        }
    }
}

impl Engine {
    /// `kept` is the pool's own copy, which a forked child starts from.
    pub(crate) fn set_policy(&'static self, policy: Policy, kept: &Mutex<Policy>) {
        let mut setup = self.setup();
        (setup.coded, *lock(kept)) = (policy, policy);
        let Some(started) = &mut setup.started else {
            return;
        };
        let plan = self.declared.plan(policy, &started.env, started.env.cpus());
        if plan.is_auto() && plan.policy == started.plan.policy {
            return;
        }
        let (from, order) = (started.threads, Order::of(&plan, plan.threads));
        started.plan = plan.clone();
        started.edition += 1;
        let fits = (order.threads, order.width) == (from, started.crew.roster.width);
        let refusal = if fits && started.crew.roster.live() == from {
            None
        } else {
            self.replace_crew(started, order)
        };
        let to = started.threads;
        started.record(from, Reason::Policy);
        drop(setup);
        self.announce(&plan, to, refusal);
        self.publish(from, to, Reason::Policy);
    }

    /// For `auto`: sets the limit, starts the threads that it lacks, and returns the size reached.
    /// Only a `fresh` crew gives threads back. `None` if the policy is no longer that `edition`.
    pub(crate) fn steer(
        &'static self,
        edition: u64,
        size: usize,
        reason: Reason,
        fresh: bool,
    ) -> Option<usize> {
        let mut setup = self.setup();
        let started = setup
            .started
            .as_mut()
            .filter(|started| started.edition == edition)?;
        let from = started.threads;
        let refusal = if fresh {
            self.replace_crew(started, Order::of(&started.plan, size))
        } else {
            let refusal = started.crew.roster.grow(size).err();
            started.threads = size.min(started.crew.roster.live());
            self.gate.open(Arc::clone(&started.crew), started.threads);
            refusal
        };
        let to = started.threads;
        started.record(from, reason);
        drop(setup);
        if let Some(error) = refusal {
            self.warn_of_refusal(&format!("it runs on {to} of {size} threads"), &error);
        }
        self.publish(from, to, reason);
        Some(to)
    }

    /// Reads Ncpu again, for a pool that follows it.
    pub(crate) fn replan(&self) {
        let mut setup = self.setup();
        let coded = setup.coded;
        if let Some(started) = setup
            .started
            .as_mut()
            .filter(|started| started.plan.is_auto())
        {
            started.plan = self.declared.plan(coded, &started.env, started.env.cpus());
        }
    }

    fn replace_crew(&'static self, started: &mut Started, order: Order) -> Option<io::Error> {
        let (hired, refusal) = Crew::hire(self, order);
        let best = hired
            .filter(|crew| refusal.is_none() || crew.roster.live() > started.crew.roster.live());
        let crew = best.unwrap_or_else(|| Arc::clone(&started.crew));
        let threads = order.threads.min(crew.roster.live());
        self.hand_over(started, crew, threads);
        refusal
    }

    pub(super) fn hand_over(&self, started: &mut Started, crew: Arc<Crew>, threads: usize) {
        let roster = Arc::downgrade(&crew.roster);
        started
            .crews
            .retain(|(_, earlier)| earlier.strong_count() > 0 && !earlier.ptr_eq(&roster));
        started.crews.push((Arc::downgrade(&crew), roster));
        (started.crew, started.threads) = (Arc::clone(&crew), threads);
        self.gate.open(crew, threads);
    }

    fn publish(&self, from: usize, to: usize, reason: Reason) {
        if from != to {
            let (name, (_, phrase)) = (self.declared.name, reason.text());
            let line = format!("pool {}: {from} → {to} threads: {phrase}", printable(name));
            log_if_shown(log::Level::Info, &line);
            #[cfg(feature = "metrics")]
            report::metrics::resized(name, to, reason);
        }
    }
}

impl Started {
    fn record(&mut self, from: usize, reason: Reason) {
        if from != self.threads {
            if self.resizes.len() == HISTORY {
                self.resizes.pop_front();
            }
            let reason = reason.text().1.to_owned();
            self.resizes.push_back(Resize {
                at_seconds: report::uptime(),
                from,
                to: self.threads,
                reason,
            });
            self.resize_count += 1;
        }
    }
}
