//! The `#[sized_pool]` attribute.
