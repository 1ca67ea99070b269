//! Each feature, against the real crate.

#[cfg(feature = "metrics")]
mod figures;
#[cfg(feature = "tokio")]
mod runtime;
#[cfg(feature = "tracing")]
mod spans;
#[path = "../support/mod.rs"]
mod support;
