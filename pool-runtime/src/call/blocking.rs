//! A call whose caller blocks. It steals nothing meanwhile, even if it is a worker of another pool.

use super::cycles::{self, Wait};
use super::lend::lend;
use super::{Body, Call, context, panics};
use crate::Pool;
use crate::engine::Engine;

#[inline(never)]
pub(crate) fn call<R: Send>(pool: &Pool, body: impl FnOnce() -> R + Send) -> R {
    let mut body = Some(context::carry(body));
    let mut outcome = None;
    send(pool.engine(), &mut || {
        outcome = body.take().map(panics::catch)
    });
    match outcome.expect("a queued call is run before it is dropped") {
        Ok(result) => result,
        Err(payload) => panics::resume(pool.declared.name, payload),
    }
}

fn send(engine: &'static Engine, work: &mut (dyn FnMut() + Send)) {
    lend(work, |loan, claim| {
        let (receipt, wait) = cycles::submit(engine, Call::new(Body::Lent(loan)));
        let mut bypass = if receipt.staffed || engine.start() {
            None
        } else {
            engine.gate.withdraw(receipt.ticket)
        };
        let break_cycle = || wait.as_ref()?.while_in_cycle(|time| claim.wait(Some(time)));
        bypass = bypass.or_else(break_cycle);
        if bypass.is_none() {
            let [yields, pauses] = &engine.caller_patience;
            yields.yield_until(pauses, || claim.is_returned());
        }
        while bypass.is_none() && !claim.is_returned() {
            claim.wait(wait.as_ref().map(|_| Wait::RECHECK));
            bypass = if claim.is_returned() {
                None
            } else {
                break_cycle()
            };
        }
        drop(wait);
        if let Some(call) = bypass {
            call.run_here(engine);
        }
    });
}
