use pool_runtime::sized_pool;

#[sized_pool(cpu_bound)]
fn length(text: &str) -> usize {
    text.
}

fn main() {
    length("");
}
