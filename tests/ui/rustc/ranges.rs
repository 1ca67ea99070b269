use pool_runtime::sized_pool;

const SHARE: f64 = 0.6;

#[sized_pool(blocking = 1.0)]
fn always_blocked() {}

#[sized_pool(blocking = -0.1)]
fn negative_share() {}

#[sized_pool(max = 4, blocking = SHARE * 2.0)]
fn through_a_constant() {}

#[sized_pool(wait = "90ms", compute = "0ms")]
fn no_compute() {}

#[sized_pool(threads = 0)]
fn no_threads() {}

#[sized_pool(cpu_bound, min = 2, max = 5000)]
fn too_many_threads() {}

#[sized_pool(cpu_bound, min = 8, max = 2)]
fn crossed_bounds() {}

#[sized_pool(policy = pool_runtime::Policy::auto(), min = 8, max = 2)]
fn crossed_bounds_on_a_policy() {}

#[sized_pool(cpu_bound, utilization = 0)]
fn no_utilization() {}

#[sized_pool(threads = 8, utilization = 0.5)]
fn utilization_of_a_count() {}

#[sized_pool(cpu_bound, stack = "16")]
fn stack_without_unit() {}

fn main() {
    // A refused function still exists.
    always_blocked();
}
