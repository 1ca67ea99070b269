//! What a body inherits from its caller, by feature.

/// Reads the caller's context now. The closure enters it around `body`, and leaves it even in a panic.
pub(super) fn carry<R>(body: impl FnOnce() -> R) -> impl FnOnce() -> R {
    #[cfg(feature = "tokio")]
    let body = in_runtime(body);
    #[cfg(feature = "tracing")]
    let body = in_span(body);
    body
}

#[cfg(feature = "tokio")]
fn in_runtime<R>(body: impl FnOnce() -> R) -> impl FnOnce() -> R {
    let runtime = tokio::runtime::Handle::try_current().ok();
    move || {
        let _entered = runtime.as_ref().map(tokio::runtime::Handle::enter);
        body()
    }
}

#[cfg(feature = "tracing")]
fn in_span<R>(body: impl FnOnce() -> R) -> impl FnOnce() -> R {
    use tracing::{Dispatch, Span, dispatcher, subscriber::NoSubscriber};

    let (subscriber, span) = (dispatcher::get_default(Dispatch::clone), Span::current());
    move || {
        // Setting any subscriber at all would switch off the `log` output of tracing.
        let is_none = Dispatch::is::<NoSubscriber>;
        let is_unused = is_none(&subscriber) && dispatcher::get_default(is_none);
        let _subscribed = (!is_unused).then(|| dispatcher::set_default(&subscriber));
        let _entered = span.entered();
        body()
    }
}
