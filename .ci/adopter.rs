//! The program that `.ci/install` builds outside the checkout.

use pool_runtime::rayon::{self, prelude::*};
use pool_runtime::sized_pool;
use std::{thread, time::Duration};

#[sized_pool(blocking = 0.5)]
fn work() -> usize {
    let wait = |_| thread::sleep(Duration::from_millis(10));
    (0..40).into_par_iter().with_max_len(1).for_each(wait);
    rayon::current_num_threads()
}

fn main() {
    println!("{} threads", work());
}
