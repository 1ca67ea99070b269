//! Sends the report where `SIZED_POOL_REPORT` says.

use std::io::{self, Write};
use std::path::{self, Path};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, panic, process};

use super::{Report, report};
use crate::sizing::env::{Destination, Env};
use crate::sync::{PerProcess, lock};
use crate::warn::{print_line, warn, warn_on_stderr};
use crate::{measure, os};

struct Output {
    destination: Destination,
    /// Held while writing. True after the last report, which no earlier one may replace.
    is_closed: Mutex<bool>,
    has_warned: AtomicBool,
}

static OUTPUT: PerProcess<Output> = PerProcess::new();

/// Called as each pool starts. True if that has switched measuring on.
pub(crate) fn arm(env: &Env) -> bool {
    static HAS_HANDLER: AtomicBool = AtomicBool::new(false);
    super::start_clock();
    let destination = match env.destination() {
        _ if OUTPUT.get().is_some() => return false,
        Destination::Nowhere => return false,
        // The program may change its directory later.
        Destination::File(path) => Destination::File(path::absolute(&path).unwrap_or(path)),
        Destination::Stderr => Destination::Stderr,
    };
    OUTPUT.get_or_init(|| Output {
        destination: destination.clone(),
        is_closed: Mutex::new(false),
        has_warned: AtomicBool::new(false),
    });
    if !HAS_HANDLER.swap(true, Ordering::Relaxed) {
        os::at_exit(at_exit);
    }
    measure::time_calls();
    true
}

fn file() -> Option<(&'static Output, &'static Path)> {
    let output = OUTPUT.get()?;
    match &output.destination {
        Destination::File(path) => Some((output, path)),
        Destination::Stderr | Destination::Nowhere => None,
    }
}

pub(crate) fn keeps_a_file() -> bool {
    file().is_some()
}

/// The monitor calls this about once a second.
pub(crate) fn publish() {
    if !keeps_a_file() && !cfg!(feature = "metrics") {
        return;
    }
    let report = report();
    #[cfg(feature = "metrics")]
    super::metrics::publish(&report);
    // A pipe or a terminal cannot be replaced, so it gets the last report only.
    if let Some((output, path)) = file().filter(|(_, path)| !is_stream(path)) {
        if let Some(message) = output.write(path, &report, false) {
            warn(&message);
        }
    }
}

extern "C" fn at_exit() {
    let _reported_by_the_hook = panic::catch_unwind(|| {
        // Thread-locals are gone by now, and a logger may need them.
        if let Some((output, path)) = file() {
            if let Some(message) = output.write(path, &report(), true) {
                warn_on_stderr(&message);
            }
        } else if OUTPUT.get().is_some() {
            print_line(&report().to_string());
        }
    });
}

impl Output {
    /// Returns a warning for the first failure.
    fn write(&self, path: &Path, report: &Report, is_last: bool) -> Option<String> {
        let mut is_closed = lock(&self.is_closed);
        if *is_closed {
            return None;
        }
        *is_closed = is_last;
        let error = replace(path, &(report.to_json() + "\n")).err()?;
        let is_first = !self.has_warned.swap(true, Ordering::Relaxed);
        is_first.then(|| format!("SIZED_POOL_REPORT: cannot write {path:?}: {error}"))
    }
}

fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev/fd")
        || path.parent() == Some(Path::new("/dev"))
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// A reader sees the old text or the new, even if the process is killed.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    if is_stream(path) {
        return fs::OpenOptions::new()
            .append(true)
            .open(path)?
            .write_all(text.as_bytes());
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut draft = path.clone().into_os_string();
    draft.push(format!(".{}.tmp", process::id()));
    // `create_new` follows no link that someone else has left under this name.
    let _usually_absent = fs::remove_file(&draft);
    let written = fs::File::create_new(&draft).and_then(|mut file| file.write_all(text.as_bytes()));
    written
        .and_then(|()| fs::rename(&draft, &path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}
