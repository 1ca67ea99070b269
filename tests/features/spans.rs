use std::panic;

use futures_lite::future::block_on;
use pool_runtime::{Pool, sized_pool};
use tracing::{Instrument, Span, dispatcher, info_span, subscriber};
use tracing_subscriber::Registry;

#[sized_pool(threads = 1)]
static ONE: Pool;

/// The current span's name, and whether there is a subscriber.
fn context() -> (Option<&'static str>, bool) {
    (
        Span::current().metadata().map(|span| span.name()),
        dispatcher::get_default(|current| current.is::<Registry>()),
    )
}

#[test]
fn a_body_has_its_callers_span_and_subscriber_and_leaves_neither_behind() {
    subscriber::with_default(Registry::default(), || {
        assert_eq!(
            info_span!("sync").in_scope(|| ONE.run(context)),
            (Some("sync"), true)
        );
        assert_eq!(
            block_on(ONE.run_async(context).instrument(info_span!("async"))),
            (Some("async"), true)
        );
        assert!(
            panic::catch_unwind(
                || info_span!("failing").in_scope(|| ONE.run(|| panic!("on purpose")))
            )
            .is_err()
        );
        assert_eq!(ONE.run(context), (None, true));
    });
    assert_eq!(ONE.run(context), (None, false));
}
