//! Measuring, the report's output, and `auto` on real threads.
#![cfg(target_os = "linux")]

mod auto;
mod blocking;
mod output;
#[path = "../support/mod.rs"]
mod support;
