//! The `SIZED_POOL_` variables: their names, and what is wrong with them.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::ffi::OsString;
use std::fmt;

use super::cpus::{Cpus, Source};
use super::policy::Rule;
pub(crate) use super::value::Destination;
use super::value::{self, Parsed};
use crate::os;
use crate::warn::printable;

const PREFIX: &str = "SIZED_POOL_";

/// The last part of a variable's name, and how to read its value.
pub(super) struct Key<T> {
    name: &'static str,
    parse: fn(&str) -> Parsed<T>,
    forms: &'static str,
}

const fn key<T>(name: &'static str, parse: fn(&str) -> Parsed<T>, forms: &'static str) -> Key<T> {
    Key { name, parse, forms }
}

pub(super) const THREADS: Key<Rule> = key("THREADS", value::threads, "a count such as 8, or auto");
pub(super) const BLOCKING: Key<Rule> = key("BLOCKING", value::blocking, "0.9, 90% or auto");
pub(super) const UTILIZATION: Key<f64> = key("UTILIZATION", value::utilization, "0.8 or 80%");
pub(super) const MIN: Key<usize> = key("MIN", value::count, "a count such as 2");
pub(super) const MAX: Key<usize> = key("MAX", value::count, "a count such as 64");
pub(super) const STACK: Key<usize> = key("STACK", value::stack, "a size such as 16MiB");
pub(super) const CPUS: Key<f64> = key("CPUS", value::cpus, "4, 1.5 or 500m");
const REPORT: Key<Destination> = key(
    "REPORT",
    value::destination,
    "1, 0 or the path of a JSON file",
);

const FOR_ONE_POOL: [&dyn AnyKey; 6] = [&THREADS, &BLOCKING, &UTILIZATION, &MIN, &MAX, &STACK];
const FOR_EVERY_POOL: [&dyn AnyKey; 7] = [
    &THREADS,
    &BLOCKING,
    &UTILIZATION,
    &MAX,
    &STACK,
    &CPUS,
    &REPORT,
];

trait AnyKey {
    fn name(&self) -> &'static str;
    fn fault(&self, variable: &str, value: &OsString) -> Option<String>;
}

impl<T> AnyKey for Key<T> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn fault(&self, variable: &str, value: &OsString) -> Option<String> {
        let reason = self.read(value).err()?;
        let value = value.to_string_lossy();
        let mut shown: String = value.chars().take(80).collect();
        if shown.len() < value.len() {
            shown.push('…');
        }
        let stop = if reason.ends_with('?') { "" } else { "." };
        Some(format!(
            "{variable}={shown:?} is ignored: {reason}{stop} Accepted: {}",
            self.forms
        ))
    }
}

impl<T> Key<T> {
    /// `None` for an empty value, which counts as unset.
    pub(super) fn read(&self, value: &OsString) -> Parsed<Option<T>> {
        match value::bare(value.to_str().ok_or("it is not UTF-8")?)? {
            "" => Ok(None),
            text => (self.parse)(text).map(Some),
        }
    }

    pub(super) fn variable(&self, scope: &Scope) -> String {
        format!("{}{}", scope.0, self.name)
    }
}

/// The start of a variable's name: one pool's, or every pool's.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Scope(String);

impl Scope {
    pub(super) fn every_pool() -> Self {
        Self(PREFIX.to_owned())
    }

    pub(crate) fn pool(name: &str) -> Self {
        Self(format!(
            "{PREFIX}{}_",
            name.replace(|c: char| !c.is_alphanumeric(), "_")
                .to_uppercase()
        ))
    }

    pub(crate) fn threads_variable(&self) -> String {
        THREADS.variable(self)
    }

    pub(crate) fn blocking_variable(&self) -> String {
        BLOCKING.variable(self)
    }

    pub(crate) fn max_variable(&self) -> String {
        MAX.variable(self)
    }
}

/// A good value and the variable that holds it.
pub(super) struct Setting<T> {
    pub(super) variable: String,
    pub(super) value: T,
}

/// The variables that concern pools, at one moment.
#[derive(Clone, PartialEq)]
pub(crate) struct Env {
    ours: BTreeMap<String, OsString>,
    pub(super) min_stack: Option<usize>,
    pub(crate) has_rayon_num_threads: bool,
}

impl Env {
    pub(crate) fn read() -> Self {
        Self::new(
            os::HAS_ENVIRONMENT
                .then(std::env::vars_os)
                .into_iter()
                .flatten(),
        )
    }

    pub(crate) fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let mut env = Self {
            ours: BTreeMap::new(),
            min_stack: None,
            has_rayon_num_threads: false,
        };
        for (name, value) in variables {
            let name = name.to_string_lossy();
            if name == "RUST_MIN_STACK" {
                env.min_stack = value.to_str().and_then(|bytes| bytes.parse().ok());
            } else if name == "RAYON_NUM_THREADS" {
                env.has_rayon_num_threads = true;
            } else if name
                .get(..PREFIX.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(PREFIX))
            {
                // Letter case does not matter, but the upper-case spelling wins over any other.
                let upper = name.trim_end().to_uppercase();
                if upper == name || !env.ours.contains_key(&upper) {
                    env.ours.insert(upper, value);
                }
            }
        }
        env
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ours.is_empty()
    }

    /// `None` also for a bad value, which [`Env::faults`] describes.
    pub(super) fn get<T>(&self, scope: &Scope, key: &Key<T>) -> Option<Setting<T>> {
        if self.is_empty() {
            return None;
        }
        let variable = key.variable(scope);
        let value = key.read(self.ours.get(&variable)?).ok()??;
        Some(Setting { variable, value })
    }

    pub(crate) fn cpus(&self) -> Cpus {
        let set = self.get(&Scope::every_pool(), &CPUS);
        set.map_or_else(Cpus::detect, |set| Cpus {
            count: set.value,
            source: Source::Variable,
        })
    }

    pub(crate) fn destination(&self) -> Destination {
        self.get(&Scope::every_pool(), &REPORT)
            .map_or(Destination::Nowhere, |set| set.value)
    }

    /// One message for each variable with a bad value, or with a name that none of `pools` reads.
    pub(crate) fn faults(&self, pools: &BTreeSet<Scope>) -> Vec<String> {
        let fault = |(variable, value): (&String, &OsString)| match key_of(variable, pools) {
            Some(key) => key.fault(variable, value),
            None if is_from_kubernetes(variable) => None,
            None => Some(format!(
                "{} is ignored: it matches no pool or key. Did you mean {}?",
                printable(variable),
                nearest(variable, pools)
            )),
        };
        self.ours.iter().filter_map(fault).collect()
    }
}

fn key_of(variable: &str, pools: &BTreeSet<Scope>) -> Option<&'static dyn AnyKey> {
    let (scope, name) = variable.split_at(variable.rfind('_')? + 1);
    let keys: &[&dyn AnyKey] = match scope {
        PREFIX => &FOR_EVERY_POOL,
        _ => pools
            .contains(&Scope(scope.to_owned()))
            .then_some(&FOR_ONE_POOL)?,
    };
    keys.iter().copied().find(|key| key.name() == name)
}

/// Kubernetes describes a Service named `sized-pool` or `sized-pool-…` in variables with our prefix.
fn is_from_kubernetes(variable: &str) -> bool {
    let numbered_port = |(_, rest): (&str, &str)| rest.starts_with(|c: char| c.is_ascii_digit());
    variable.ends_with("_PORT")
        || variable.ends_with("_SERVICE_HOST")
        || variable.contains("_SERVICE_PORT_")
        || variable.starts_with("SIZED_POOL_SERVICE_")
            && !FOR_ONE_POOL
                .iter()
                .any(|key| variable.ends_with(key.name()))
        || variable.rsplit_once("_PORT_").is_some_and(numbered_port)
}

fn nearest(variable: &str, pools: &BTreeSet<Scope>) -> String {
    // A distance costs the product of the lengths, and a name can be very long.
    let typed: String = variable.chars().take(200).collect();
    let for_one = pools
        .iter()
        .flat_map(|scope| FOR_ONE_POOL.map(|key| format!("{}{}", scope.0, key.name())));
    let for_every = FOR_EVERY_POOL.map(|key| format!("{PREFIX}{}", key.name()));
    let distance =
        |name: &String| strsim::osa_distance(&typed[PREFIX.len()..], &name[PREFIX.len()..]);
    for_one
        .chain(for_every)
        .min_by_key(distance)
        .unwrap_or_default()
}

/// Every bad `SIZED_POOL_` variable that [`check_env`](crate::check_env) found, one on each line.
#[derive(Clone, PartialEq, Eq)]
pub struct EnvError(pub(crate) Vec<String>);

impl fmt::Display for EnvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}

/// As `Display`, because this is what `fn main() -> Result` and `unwrap` show to an operator.
impl fmt::Debug for EnvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error for EnvError {}
