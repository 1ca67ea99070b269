//! The shapes of the root package, on edition 2021.

#![deny(warnings, clippy::pedantic, unused_qualifications)]

// The shared files use the default path. `renamed.rs` does without it.
extern crate pools as pool_runtime;

#[path = "../../shapes/all.rs"]
mod shapes;
