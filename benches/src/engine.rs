//! Our pool and its peers behind one interface. A process uses one of them.

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use futures_lite::future::block_on;
use pool_runtime::rayon::{ThreadPool, ThreadPoolBuilder};
use pool_runtime::{Policy, Pool, PoolReport, sized_pool};
use tokio::runtime::{Builder, Runtime};
use tokio_rayon::AsyncThreadPool;

use crate::harness::OURS;
use crate::work::{self, PerCall, Window};

pub const INSTALL: &str = Engine::Install.name();
pub const TOKIO_RAYON: &str = Engine::TokioRayon.name();
pub const SPAWN_BLOCKING: &str = Engine::SpawnBlocking.name();

#[sized_pool(cpu_bound)]
pub static POOL: Pool;

static SIZE: OnceLock<usize> = OnceLock::new();

/// Built at the first call, like ours.
static RAYON: LazyLock<ThreadPool> = LazyLock::new(|| {
    ThreadPoolBuilder::new()
        .num_threads(*SIZE.get().unwrap())
        .build()
        .unwrap()
});

/// The executor of every async row: what `#[tokio::main]` builds.
pub static TOKIO: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    if let Some(&size) = SIZE.get() {
        builder.max_blocking_threads(size);
    }
    builder.build().unwrap()
});

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Ours,
    Install,
    TokioRayon,
    SpawnBlocking,
    Unblock,
}

impl Engine {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Ours => OURS,
            Self::Install => "install",
            Self::TokioRayon => "tokio-rayon",
            Self::SpawnBlocking => "spawn_blocking",
            Self::Unblock => "blocking",
        }
    }

    /// Sets the number of threads, and starts none.
    pub fn sized(self, size: usize) -> Self {
        SIZE.set(size).unwrap();
        match self {
            Self::Ours => POOL.set_policy(Policy::threads(size)),
            Self::Unblock => blocking::set_max_blocking_threads(size.try_into().unwrap()),
            _ => {}
        }
        self
    }

    /// Makes the first call, and waits until the new threads have gone to sleep.
    pub fn started(self) -> Self {
        self.run(|| ());
        work::settle();
        self
    }

    #[inline]
    pub fn run<R: Send + 'static>(self, body: impl FnOnce() -> R + Send + 'static) -> R {
        match self {
            Self::Ours => POOL.run(body),
            Self::Install | Self::TokioRayon => RAYON.install(body),
            Self::SpawnBlocking | Self::Unblock => block_on(self.run_async(body)),
        }
    }

    pub async fn run_async<R: Send + 'static>(
        self,
        body: impl FnOnce() -> R + Send + 'static,
    ) -> R {
        match self {
            Self::Ours => POOL.run_async(body).await,
            Self::Install | Self::TokioRayon => RAYON.spawn_async(body).await,
            Self::SpawnBlocking => TOKIO.spawn_blocking(body).await.unwrap(),
            Self::Unblock => blocking::unblock(body).await,
        }
    }
}

/// Runs `count` tokio tasks at once, and returns their results.
pub fn tasks<F>(count: usize, task: impl Fn() -> F) -> Vec<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let handles: Vec<_> = (0..count).map(|_| TOKIO.spawn(task())).collect();
    handles
        .into_iter()
        .map(|handle| block_on(handle).unwrap())
        .collect()
}

/// Like [`work::repeat`], in `count` tokio tasks.
pub fn repeat_async<F: Future + Send>(
    count: usize,
    length: Duration,
    call: impl Fn() -> F + Copy + Send + 'static,
) -> PerCall {
    work::per_call(length, |end| {
        let task = || async move {
            let mut window = Window::until(end);
            while window.admits_another() {
                std::hint::black_box(call().await);
            }
            window.calls
        };
        tasks(count, task).into_iter().sum()
    })
}

pub fn pool_report() -> PoolReport {
    let mut pools = pool_runtime::report().pools.into_iter();
    pools.find(|pool| pool.name == "POOL").unwrap()
}
