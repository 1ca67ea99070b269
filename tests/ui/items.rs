use pool_runtime::{sized_pool, sized_pool as pooled};

#[sized_pool(cpu_bound)]
struct NotAFunction;

#[sized_pool(cpu_bound)]
const fn constant() {}

#[sized_pool(cpu_bound)]
#[track_caller]
fn tracked() {}

#[sized_pool(cpu_bound)]
#[cfg_attr(all(), track_caller)]
fn tracked_by_configuration() {}

#[sized_pool(cpu_bound)]
#[pool_runtime::sized_pool(threads = 2)]
fn twice() {}

#[pooled(cpu_bound)]
#[pooled(threads = 2)]
fn twice_under_an_alias() {}

#[sized_pool(threads = N)]
fn generic_size<const N: usize>() {}

trait Work {
    const THREADS: usize;

    #[sized_pool(cpu_bound)]
    fn no_body(&self);

    #[sized_pool(threads = Self::THREADS)]
    fn size_from_self() {}
}

fn main() {
    // Refused items still exist.
    let _ = NotAFunction;
    constant();
    twice();
}
