use futures_lite::future::block_on;
use pool_runtime::{Pool, sized_pool};
use tracing::instrument;

use super::on_pool;

#[test]
#[allow(unsafe_code)]
fn qualifiers_are_kept() {
    #[sized_pool(threads = 3)]
    unsafe fn get(bytes: &[u8], at: usize) -> u8 {
        on_pool();
        // SAFETY: the caller keeps `at` in bounds.
        unsafe { *bytes.get_unchecked(at) }
    }
    #[sized_pool(threads = 3)]
    extern "C" fn double(n: u32) -> u32 {
        on_pool();
        n * 2
    }
    let callback: extern "C" fn(u32) -> u32 = double;
    assert_eq!(callback(2), 4);
    // SAFETY: 1 is in bounds.
    assert_eq!(unsafe { get(&[1, 2], 1) }, 2);
}

#[test]
#[expect(unused_must_use, reason = "shows that `#[must_use]` is kept")]
fn attributes_inside_and_outside_are_kept() {
    /// Outer documentation.
    #[sized_pool(threads = 3)]
    #[must_use]
    fn one(unused: u8) -> u8 {
        #![expect(unused_variables)]
        on_pool();
        1
    }
    one(0);
    assert_eq!(one(0), 1);
}

#[sized_pool(threads = 3)]
#[expect(dead_code, reason = "shows that the lint still fires")]
fn never_called() {}

#[sized_pool(threads = 3)]
#[cfg(not(test))]
static CONFIGURED: Missing;

#[cfg(test)]
#[sized_pool(threads = 3)]
pub(crate) static CONFIGURED: Pool;

#[test]
fn a_static_may_be_configured_out() {
    CONFIGURED.run(on_pool);
}

#[test]
#[should_panic(expected = "from the pool")]
#[sized_pool(threads = 3)]
fn test_attributes_may_come_first() {
    on_pool();
    panic!("from the pool");
}

#[sized_pool(threads = 3)]
#[should_panic(expected = "from the pool")]
#[test]
fn test_attributes_may_come_last() {
    on_pool();
    panic!("from the pool");
}

#[test]
fn main_may_be_sync_or_under_tokio_in_either_order() {
    mod plain {
        #[super::sized_pool(threads = 3)]
        pub fn main() -> std::process::ExitCode {
            super::on_pool();
            std::process::ExitCode::SUCCESS
        }
    }
    #[tokio::main(flavor = "current_thread")]
    #[sized_pool(threads = 3)]
    async fn tokio_first() -> u8 {
        on_pool();
        tokio::spawn(async { 1 }).await.unwrap()
    }
    #[sized_pool(threads = 3)]
    #[tokio::main(flavor = "current_thread")]
    async fn tokio_last() -> u8 {
        on_pool();
        tokio::spawn(async { 2 }).await.unwrap()
    }
    assert_eq!(plain::main(), std::process::ExitCode::SUCCESS);
    assert_eq!((tokio_first(), tokio_last()), (1, 2));
}

#[test]
fn instrument_sees_the_arguments_as_written() {
    struct Opaque(u8);
    #[instrument(skip(a))]
    #[sized_pool(threads = 3)]
    fn above(a: &Opaque, b: u8) -> u8 {
        on_pool();
        a.0 + b
    }
    #[sized_pool(threads = 3)]
    #[instrument(skip(a), fields(inner = a.0))]
    async fn below(a: Opaque, b: u8) -> u8 {
        on_pool();
        a.0 + b
    }
    #[sized_pool(threads = 3)]
    #[instrument(skip(a))]
    fn patterns(Opaque(a): Opaque, _: Opaque) -> u8 {
        on_pool();
        a
    }
    assert_eq!(above(&Opaque(1), 2), 3);
    assert_eq!(block_on(below(Opaque(1), 2)), 3);
    assert_eq!(patterns(Opaque(1), Opaque(2)), 1);
}

#[test]
fn a_body_may_start_with_items() {
    #[sized_pool(threads = 3)]
    fn outer(n: u8) -> u8 {
        const STEP: u8 = 1;
        #[sized_pool(threads = 3)]
        fn inner(n: u8) -> u8 {
            on_pool();
            n + STEP
        }
        on_pool();
        inner(n)
    }
    assert_eq!(outer(1), 2);
}
