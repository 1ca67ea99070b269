//! The binary, run against shell scripts that stand in for real programs.
//!
//! Where a test needs a certain curve, a mock prints the rate, so that no answer rests on a clock.

#![cfg(unix)]

mod bad_input;
mod faults;
mod processes;
mod results;
mod sandbox;
mod servers;
