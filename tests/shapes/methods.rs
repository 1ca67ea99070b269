use std::{pin::Pin, sync::Arc};

use futures_lite::future::block_on;
use pool_runtime::sized_pool;

use super::on_pool;

#[derive(Debug, PartialEq)]
struct Counter(u32);

impl Counter {
    const STEP: u32 = 2;

    #[sized_pool(threads = 3)]
    fn new() -> Self {
        on_pool();
        Self(Self::STEP)
    }

    #[sized_pool(threads = 3)]
    fn get(&self) -> &u32 {
        on_pool();
        &self.0
    }

    #[sized_pool(threads = 3)]
    fn get_mut(&mut self) -> &mut u32 {
        on_pool();
        &mut self.0
    }

    #[sized_pool(threads = 3)]
    fn stepped(mut self) -> Self {
        on_pool();
        self.0 += Self::STEP;
        self
    }

    #[sized_pool(threads = 3)]
    fn reset(mut self: Pin<&mut Self>) {
        on_pool();
        self.0 = 0;
    }

    #[sized_pool(threads = 3)]
    pub(crate) async fn shared(self: Arc<Self>) -> u32 {
        on_pool();
        self.0
    }
}

trait Measure: Sync {
    fn size(&self) -> u32;

    #[sized_pool(threads = 3)]
    fn doubled(&self) -> u32 {
        on_pool();
        self.size() * 2
    }

    async fn into_size(self) -> u32;
}

impl Measure for Counter {
    #[sized_pool(threads = 3)]
    fn size(&self) -> u32 {
        on_pool();
        self.0
    }

    #[sized_pool(threads = 3)]
    async fn into_size(self) -> u32 {
        on_pool();
        self.0
    }
}

#[test]
fn every_receiver_works_in_an_inherent_impl() {
    let mut counter = Counter::new().stepped();
    *counter.get_mut() += 1;
    assert_eq!(counter.get(), &5);
    Pin::new(&mut counter).reset();
    assert_eq!(counter, Counter(0));
    assert_eq!(block_on(Arc::new(Counter(7)).shared()), 7);
}

#[test]
fn trait_impls_and_default_methods_work() {
    assert_eq!(Counter(4).size(), 4);
    assert_eq!(Counter(4).doubled(), 8);
    assert_eq!(block_on(Counter(4).into_size()), 4);
}
