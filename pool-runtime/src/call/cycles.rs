//! Finds the calls between pools that would wait for ever. `gate/design.md` gives the rule.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::Call;
use super::gate::{Census, Receipt, Ticket};
use crate::engine::Engine;
use crate::sync::{PerProcess, lock};
use crate::workers::{self, Role};

/// A pool with room that starts no call for this long has all its workers in parallel items.
const CLOGGED: Duration = Duration::from_millis(2);
/// A pool in a cycle that starts no call for this long may be held by a lock that we cannot see.
const STALLED: Duration = Duration::from_secs(1);

/// An engine's `owner`.
type Id = usize;

#[derive(Default)]
struct Table {
    /// By the pool that was called, and the call's ticket there.
    waits: BTreeMap<(Id, Ticket), Waiter>,
    /// The number of waits from one pool to another.
    edges: BTreeMap<(Id, Id), usize>,
    engines: BTreeMap<Id, &'static Engine>,
    /// A gate's count of visits, and when a queued call first saw that count.
    still: BTreeMap<Id, (u64, Instant)>,
}

#[derive(Clone, Copy)]
struct Waiter {
    pool: Id,
    /// The call that the waiting worker serves. A worker that stole a parallel item serves none.
    serving: Option<Ticket>,
}

fn table() -> MutexGuard<'static, Table> {
    static TABLE: PerProcess<Mutex<Table>> = PerProcess::new();
    lock(TABLE.get_or_init(Mutex::default))
}

/// A worker's call into another pool, on record until it is dropped.
pub(super) struct Wait {
    from: Id,
    to: &'static Engine,
    ticket: Ticket,
}

/// Queues the call, and records it if the calling thread is a worker.
pub(super) fn submit(to: &'static Engine, call: Call) -> (Receipt, Option<Wait>) {
    let Some((from, role)) = workers::current() else {
        return (to.gate.submit(call), None);
    };
    let serving = match role {
        Role::Serving(ticket) => Some(ticket),
        Role::Free | Role::Helping => None,
    };
    if serving.is_none() {
        from.note_fork();
    }
    // Locked first, so that the body's own calls find this one on record.
    let mut table = table();
    let receipt = to.gate.submit(call);
    let (from, ticket) = (from.owner, receipt.ticket);
    table.waits.insert(
        (to.owner, ticket),
        Waiter {
            pool: from,
            serving,
        },
    );
    *table.edges.entry((from, to.owner)).or_default() += 1;
    table.engines.insert(to.owner, to);
    (receipt, Some(Wait { from, to, ticket }))
}

impl Wait {
    /// How often a caller that is still waiting looks again.
    pub(super) const RECHECK: Duration = Duration::from_millis(250);

    /// Sleeps while the call is queued in a cycle of pools. Gives it back if the caller has to run it.
    pub(super) fn while_in_cycle(&self, sleep: impl Fn(Duration)) -> Option<Call> {
        let mut nap = Duration::from_micros(100);
        loop {
            let mut table = table();
            if !table.leads(self.to.owner, self.from) {
                return None;
            }
            let census = self.to.gate.census();
            if census.head > self.ticket {
                return None;
            }
            let still = table.still_for(self.to.owner, census.visits);
            if self.is_stuck(&table, census, still) {
                let call = self.to.gate.withdraw(self.ticket)?;
                // Still locked, so that no other call breaks the same cycle.
                table.waits.remove(&(self.to.owner, self.ticket));
                return Some(call);
            }
            drop(table);
            sleep(nap);
            nap = (2 * nap).min(Self::RECHECK);
        }
    }

    fn is_stuck(&self, table: &Table, census: Census, still: Duration) -> bool {
        let has_room = census.running < census.limit;
        if census.limit == 0 || (has_room && still < CLOGGED) {
            return false;
        }
        still >= STALLED || table.knot().contains(&(self.to.owner, self.ticket))
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        let mut table = table();
        table.waits.remove(&(self.to.owner, self.ticket));
        let edge = (self.from, self.to.owner);
        if let Some(count @ 2..) = table.edges.remove(&edge) {
            table.edges.insert(edge, count - 1);
        }
    }
}

impl Table {
    fn still_for(&mut self, pool: Id, visits: u64) -> Duration {
        let fresh = (visits, Instant::now());
        let seen = self.still.entry(pool).or_insert(fresh);
        if seen.0 != visits {
            *seen = fresh;
        }
        fresh.1 - seen.1
    }

    /// Whether workers of `start` wait on `goal`, directly or through other pools.
    fn leads(&self, start: Id, goal: Id) -> bool {
        let targets = |pool| {
            self.edges
                .range((pool, 0)..=(pool, Id::MAX))
                .map(|(edge, _)| edge.1)
        };
        let mut open: Vec<Id> = targets(start).collect();
        let mut seen = BTreeSet::new();
        while let Some(pool) = open.pop() {
            if seen.insert(pool) {
                open.extend(targets(pool));
            }
        }
        seen.contains(&goal)
    }

    /// The waits that only the end of another of them could end.
    fn knot(&self) -> BTreeSet<(Id, Ticket)> {
        let pools: BTreeMap<_, _> = self
            .engines
            .iter()
            .map(|(&id, engine)| (id, (engine.gate.census(), engine.forks())))
            .collect();
        let mut knot: BTreeSet<_> = self.waits.keys().copied().collect();
        loop {
            let mut held = BTreeMap::<Id, BTreeSet<Option<Ticket>>>::new();
            for waiter in knot.iter().map(|wait| self.waits[wait]) {
                held.entry(waiter.pool).or_default().insert(waiter.serving);
            }
            let before = knot.len();
            knot.retain(|&(pool, ticket)| match (held.get(&pool), pools[&pool]) {
                (None, _) => false,
                // Any of its calls may be waiting for the parallel item that is held up.
                (Some(_), (_, true)) => true,
                (Some(calls), (census, _)) if ticket >= census.head => calls.len() >= census.limit,
                (Some(calls), _) => calls.contains(&Some(ticket)),
            });
            if knot.len() == before {
                return knot;
            }
        }
    }
}
