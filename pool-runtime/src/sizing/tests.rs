//! Tests of sizing, with no threads or clocks.
