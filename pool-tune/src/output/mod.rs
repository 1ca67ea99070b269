//! The results, for a terminal, a script and a browser.

pub mod json;
mod progress;
pub mod svg;
pub mod terminal;

pub use progress::Progress;
