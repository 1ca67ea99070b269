//! Warnings, and the text of users inside them.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Mutex;

use crate::sync::{PerProcess, lock};

pub(crate) const LOG_TARGET: &str = "sized_pool";

/// Call this with no lock held: a logger may itself call a pool.
pub(crate) fn warn(message: &str) {
    if log::log_enabled!(target: LOG_TARGET, log::Level::Warn) {
        log::warn!(target: LOG_TARGET, "{message}");
    } else {
        // Not `eprintln!`, which panics when stderr is closed.
        let _ = io::stderr().write_all(format!("sized_pool: warning: {message}\n").as_bytes());
    }
}

/// Warns unless this process already has, in the same words.
pub(crate) fn warn_once(message: &str) {
    static GIVEN: PerProcess<Mutex<BTreeSet<String>>> = PerProcess::new();
    let is_new = lock(GIVEN.get_or_init(Mutex::default)).insert(message.to_owned());
    if is_new {
        warn(message);
    }
}

/// Text that stays on one line and cannot steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\\' | '\'' | '"' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}
