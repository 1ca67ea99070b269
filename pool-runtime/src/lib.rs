//! Rayon thread pools sized by how much their tasks block.
#![allow(dead_code)]
mod os;
mod sizing;
mod sync;
mod warn;
pub use rayon;
pub use sizing::policy::Policy;
