//! The functions that `#[sized_pool]` accepts. `tests/consumer` runs them again on edition 2021.

#![deny(warnings, clippy::pedantic, unused_qualifications)]

#[path = "shapes/all.rs"]
mod shapes;
