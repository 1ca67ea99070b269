//! How a pool starts, and what its workers are like.

use std::collections::HashSet;
use std::hint::black_box;
use std::thread;

use futures_lite::future::block_on;
use pool_runtime::{rayon, sized_pool};

use crate::support::{in_child, isolated};
use crate::{FOUR, on_threads};

#[test]
fn racing_first_calls_start_one_pool() {
    let child = in_child(|| {
        let workers = || rayon::broadcast(|_| thread::current().id());
        let seen = on_threads(16, |caller| match caller % 2 {
            0 => FOUR.run(workers),
            _ => block_on(FOUR.run_async(workers)),
        });
        assert_eq!(HashSet::<_>::from_iter(seen.concat()).len(), 4);
        // A thread that a worker starts has the worker's name until it sets its own.
        #[cfg(target_os = "linux")]
        crate::support::wait_until("four workers", || {
            crate::support::linux::threads_named("FOUR-").len() == 4
        });
    });
    for _ in 0..20 {
        child.passes();
    }
}

#[test]
fn worker_names_keep_their_index_within_15_bytes() {
    fn names() -> Vec<String> {
        rayon::broadcast(|_| thread::current().name().unwrap().to_owned())
    }
    #[sized_pool(threads = 101)]
    fn download_every_page_of_the_site() -> Vec<String> {
        names()
    }
    #[sized_pool(threads = 11, name = "загрузка_страниц")]
    fn not_ascii() -> Vec<String> {
        names()
    }
    isolated(|| {
        assert_eq!(FOUR.run(names), ["FOUR-0", "FOUR-1", "FOUR-2", "FOUR-3"]);
        for (names, start) in [
            (download_every_page_of_the_site(), "down"),
            (not_ascii(), "за"),
        ] {
            for (index, name) in names.iter().enumerate() {
                assert!(name.len() <= 15 && name.starts_with(start), "{name}");
                assert!(name.ends_with(&format!("-{index}")), "{name}");
            }
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_first_call_from_a_pinned_thread_neither_shrinks_nor_pins_the_pool() {
    use crate::support::linux::{allowed_cpus, pin_this_thread};
    #[sized_pool(blocking = 0.5)]
    fn masks() -> Vec<Vec<usize>> {
        rayon::broadcast(|_| allowed_cpus())
    }
    isolated(|| {
        let unpinned = vec![allowed_cpus(); crate::support::report_of("masks").threads];
        pin_this_thread();
        assert_eq!(masks(), unpinned);
        assert_eq!(allowed_cpus().len(), 1);
    });
}

fn use_stack(mib: usize) {
    fn descend(frames: usize) {
        let frame = [0_u8; 64 << 10];
        if frames > 1 {
            descend(frames - 1);
        }
        black_box(&frame);
    }
    descend(mib * 16);
}

#[cfg(target_pointer_width = "64")]
#[test]
fn a_body_has_as_much_stack_as_a_main_thread() {
    isolated(|| FOUR.run(|| use_stack(7)));
}

#[test]
fn the_stack_key_gives_more() {
    #[sized_pool(threads = 1, stack = "32MiB")]
    fn deep() {
        use_stack(28);
    }
    isolated(deep);
}

#[test]
fn a_variable_gives_more_stack() {
    let child = in_child(|| FOUR.run(|| use_stack(28)));
    child.env("SIZED_POOL_FOUR_STACK", "32MiB").passes();
    child.env("SIZED_POOL_STACK", "32MiB").passes();
    child.env("RUST_MIN_STACK", "33554432").passes();
}
