use std::{error::Error, rc::Rc};

use pool_runtime::sized_pool;

#[sized_pool(cpu_bound)]
fn argument(shared: Rc<u8>) -> u8 {
    *shared
}

#[sized_pool(cpu_bound)]
fn result() -> Result<(), Box<dyn Error>> {
    Ok(())
}

#[sized_pool(cpu_bound)]
async fn async_argument(shared: Rc<u8>) -> u8 {
    *shared
}

#[sized_pool(cpu_bound)]
async fn async_result() -> Result<(), Box<dyn Error>> {
    Ok(())
}

fn main() {}
