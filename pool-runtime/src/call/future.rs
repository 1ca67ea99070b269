//! A call whose caller is a task.

use std::cell::Cell;
use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::{mem, thread};

use super::cycles::{self, Wait};
use super::gate::Ticket;
use super::{Body, Call, context, panics};
use crate::engine::Engine;
use crate::sync::lock;
use crate::{os, workers};

pub(crate) async fn call<R: Send + 'static>(
    engine: &'static Engine,
    body: impl FnOnce() -> R + Send + 'static,
) -> R {
    if !os::HAS_THREADS || workers::is_worker_of(engine.owner) {
        return body();
    }
    let task = Arc::new(Shared {
        stage: Mutex::new((Stage::Queued(context::carry(body)), None)),
        replied: AtomicBool::new(false),
    });
    let mut pending = Pending {
        engine,
        task,
        ticket: None,
        wait: None,
    };
    match poll_fn(|cx| pending.poll(cx)).await {
        Ok(result) => result,
        Err(payload) => panics::resume(engine.declared.name, payload),
    }
}

/// The worker's side of a call.
pub(super) trait Task: Send + Sync {
    fn run(&self);
    fn reply(&self);
    fn has_replied(&self) -> bool;
}

struct Shared<F, R> {
    stage: Mutex<(Stage<F, R>, Option<Waker>)>,
    replied: AtomicBool,
}

enum Stage<F, R> {
    Queued(F),
    Running,
    Done(thread::Result<R>),
    /// The future has completed or was dropped.
    Closed,
}

impl<F: FnOnce() -> R + Send, R: Send> Task for Shared<F, R> {
    fn run(&self) {
        let Stage::Queued(body) = mem::replace(&mut lock(&self.stage).0, Stage::Running) else {
            return;
        };
        let outcome = panics::catch(body);
        // An unwanted result drops here, unlocked, while the call still counts as in progress.
        let mut stage = lock(&self.stage);
        if let Stage::Running = stage.0 {
            stage.0 = Stage::Done(outcome);
        }
    }

    fn reply(&self) {
        let mut stage = lock(&self.stage);
        let waker = stage.1.take();
        self.replied.store(true, Ordering::Relaxed);
        drop(stage);
        waker.into_iter().for_each(Waker::wake);
    }

    fn has_replied(&self) -> bool {
        self.replied.load(Ordering::Relaxed)
    }
}

/// The future's side of a call.
struct Pending<F, R> {
    engine: &'static Engine,
    task: Arc<Shared<F, R>>,
    ticket: Option<Ticket>,
    wait: Option<Wait>,
}

impl<F: FnOnce() -> R + Send + 'static, R: Send + 'static> Pending<F, R> {
    fn poll(&mut self, cx: &Context<'_>) -> Poll<thread::Result<R>> {
        if self.ticket.is_none() {
            let ticket;
            (ticket, self.wait) = send(self.engine, Arc::clone(&self.task) as _, &*self.task);
            self.ticket = Some(ticket);
            if self.task.has_replied() && is_time_to_yield() {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
        let mut stage = lock(&self.task.stage);
        if !self.task.has_replied() {
            let earlier = stage.1.replace(cx.waker().clone());
            drop((stage, earlier));
            return Poll::Pending;
        }
        self.ticket = None;
        self.engine.futures.0.fetch_sub(1, Ordering::Relaxed);
        match mem::replace(&mut stage.0, Stage::Closed) {
            Stage::Done(outcome) => Poll::Ready(outcome),
            _ => unreachable!("a reply follows the outcome"),
        }
    }
}

impl<F, R> Drop for Pending<F, R> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.engine.futures.0.fetch_sub(1, Ordering::Relaxed);
            let unwanted = mem::replace(&mut *lock(&self.task.stage), (Stage::Closed, None));
            drop((self.engine.gate.withdraw(ticket), unwanted));
        }
    }
}

fn send(engine: &'static Engine, owned: Arc<dyn Task>, task: &dyn Task) -> (Ticket, Option<Wait>) {
    let is_alone = engine.futures.0.fetch_add(1, Ordering::Relaxed) == 0;
    let (receipt, mut wait) = cycles::submit(engine, Call::new(Body::Shared(owned)));
    if !receipt.staffed {
        engine.start_in_background();
    }
    // Only a worker that blocks on a future gets here, and no timer would poll that again.
    if let Some(call) = wait
        .as_ref()
        .and_then(|wait| wait.while_in_cycle(thread::sleep))
    {
        wait = None;
        call.run_here(engine);
    } else if receipt.prompt && is_alone {
        // With other calls in flight, the executor has better things to do.
        engine.poll_patience.pause_until(|| task.has_replied());
    }
    (receipt.ticket, wait)
}

/// A loop of calls that are all ready at their first poll would keep the executor for ever.
fn is_time_to_yield() -> bool {
    thread_local!(static STREAK: Cell<u8> = const { Cell::new(0) });
    STREAK.set((STREAK.get() + 1) % 4);
    STREAK.get() == 0
}
