//! Rayon thread pools sized by how much their tasks block.
#![allow(dead_code)]
mod policy;
pub use policy::Policy;
pub use rayon;
