//! What an operator sees: each test starts a process with the variables that it is about.

#[path = "../support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
mod cgroup;
mod report;
mod sizes;
mod warnings;

use pool_runtime::{Pool, rayon, sized_pool};

#[sized_pool(blocking = 0.5)]
fn fetch_all() -> usize {
    rayon::current_num_threads()
}

#[sized_pool(threads = 3, max = 8, name = "db")]
static DATABASE: Pool;

#[sized_pool(blocking = 0.9)]
#[allow(dead_code, reason = "reports must know a pool that nothing calls")]
fn never_called() {}

fn print_sizes() {
    print!(
        "{} {}",
        fetch_all(),
        DATABASE.run(rayon::current_num_threads)
    );
}
