//! One `const Policy`, and one `Pool` that limits all of a program's disk work.
//!
//! ```text
//! cargo run --example shared_pool -- src docs
//! SIZED_POOL_DISK_THREADS=2 cargo run --example shared_pool
//! ```

use std::path::{Path, PathBuf};
use std::{env, fs, io, process::ExitCode};

use pool_runtime::{Policy, Pool, rayon::prelude::*, sized_pool};

const IO: Policy = Policy::blocking(0.75).min_threads(2).max_threads(32);

// The compiler does the same arithmetic as the running program.
const _: () = assert!(IO.threads_for(4.0) == 16);

#[sized_pool(policy = IO)]
static DISK: Pool;

/// The recursive calls come from the pool's own workers, so they run inline.
#[sized_pool(pool = DISK)]
fn bytes_under(path: &Path) -> io::Result<u64> {
    let metadata = fs::symlink_metadata(path)?;
    if !metadata.is_dir() {
        return Ok(metadata.len());
    }
    let entries: Vec<_> = fs::read_dir(path)?.collect();
    let entries = entries.into_par_iter().with_max_len(1);
    entries.map(|entry| bytes_under(&entry?.path())).sum()
}

fn main() -> ExitCode {
    let mut paths: Vec<_> = env::args_os().skip(1).map(PathBuf::from).collect();
    if paths.is_empty() {
        paths.push(".".into());
    }
    for path in &paths {
        // `run` puts part of a function on the same pool, and may borrow.
        let resolved = DISK.run(|| path.canonicalize());
        match resolved.and_then(|resolved| bytes_under(&resolved)) {
            Ok(bytes) => println!("{bytes:>14} bytes in {path:?}"),
            Err(error) => {
                eprintln!("{path:?}: {error}");
                return ExitCode::FAILURE;
            }
        }
    }
    println!("\n{}", pool_runtime::report());
    ExitCode::SUCCESS
}
