//! Precedence: which of the code and the variables decides a pool's size.

use super::cpus::Cpus;
use super::env::{BLOCKING, Env, Key, MAX, MIN, STACK, Scope, Setting, THREADS, UTILIZATION};
use super::policy::{Policy, Rule};
use crate::warn::printable;

/// As a main thread has, so that moving a body to a worker does not overflow its stack.
const DEFAULT_STACK: usize = if usize::BITS >= 64 { 8 << 20 } else { 2 << 20 };

/// What a pool starts with, and why.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// The coded policy with the environment applied.
    pub(crate) policy: Policy,
    pub(crate) cpus: Cpus,
    pub(crate) threads: usize,
    /// The most threads that the bounds allow.
    pub(crate) ceiling: usize,
    /// The variable that would raise the ceiling, and the one that sets the size, if any does.
    pub(crate) ceiling_variable: String,
    pub(crate) size_variable: Option<String>,
    pub(crate) stack: usize,
    /// Each override and bound that applied.
    pub(crate) notes: Vec<String>,
    /// A `MIN` variable that cannot be met.
    pub(crate) conflict: Option<String>,
    /// A cut that whoever asked for the size would not expect.
    pub(crate) surprise: Option<String>,
}

impl Plan {
    pub(crate) fn new(
        name: &str,
        coded: Policy,
        stack: Option<usize>,
        env: &Env,
        cpus: Cpus,
    ) -> Self {
        let (own, every) = (Scope::pool(name), Scope::every_pool());
        let mut notes = Vec::new();
        let mut policy = coded;

        let rule_in = |scope| {
            env.get(scope, &THREADS)
                .or_else(|| env.get(scope, &BLOCKING))
        };
        let rule = match (rule_in(&own), rule_in(&every), coded.rule) {
            (None, Some(set), Rule::Threads(_)) => {
                notes.push(format!(
                    "{} leaves a coded thread count alone",
                    set.variable
                ));
                None
            }
            (own, every, _) => own.or(every),
        };
        let count_was_asked = rule.as_ref().is_some_and(|set| {
            matches!(set.value, Rule::Threads(_)) && set.variable == own.threads_variable()
        });
        let size_variable = rule.as_ref().map(|set| set.variable.clone());
        policy.rule = note(rule, "size", &mut notes).unwrap_or(coded.rule);
        if !matches!(policy.rule, Rule::Threads(_)) {
            let set = either(env, &own, &UTILIZATION);
            policy.utilization = note(set, "utilization", &mut notes).unwrap_or(coded.utilization);
        }
        let stack = note(either(env, &own, &STACK), "stack", &mut notes).or(stack);

        let min = note(env.get(&own, &MIN), "min", &mut notes);
        policy.max = note(env.get(&own, &MAX), "max", &mut notes).or(coded.max);
        let conflict = min.zip(policy.max).filter(|(min, max)| min > max).map(|(min, max)| {
            let (variable, lift) = (MIN.variable(&own), own.max_variable());
            format!("{variable}={min} is above the pool's max of {max}, which holds. Raise {lift} too")
        });
        // A `max` usually guards a resource, so it wins.
        policy.min = min
            .or(coded.min)
            .map(|min| policy.max.map_or(min, |max| min.min(max)));

        let wanted = policy.unbounded(cpus.count);
        let bounded = policy.clamp(wanted);
        let cap = env.get(&every, &MAX).map_or(usize::MAX, |set| set.value);
        let mut surprise = None;
        if bounded != wanted {
            let (bound, lift) = match policy.max {
                _ if bounded > wanted => ("min raises", MIN.variable(&own)),
                Some(_) => ("max cuts", own.max_variable()),
                None => ("the default max cuts", own.max_variable()),
            };
            let cut = format!("{bound} {wanted} threads to {bounded}; {lift} changes that");
            if count_was_asked || (policy.max.is_none() && bounded < wanted && bounded < cap) {
                surprise = Some(format!("pool {}: {cut}", printable(name)));
            }
            notes.push(cut);
        }
        let ceiling = policy.clamp(usize::MAX);
        let largest = if policy.rule == Rule::Auto {
            ceiling
        } else {
            bounded
        };
        if cap < largest {
            notes.push(format!(
                "{} caps {largest} threads at {cap}",
                MAX.variable(&every)
            ));
        }

        Self {
            policy,
            cpus,
            threads: bounded.min(cap),
            ceiling: ceiling.min(cap),
            ceiling_variable: MAX.variable(if cap < ceiling { &every } else { &own }),
            size_variable,
            stack: stack.unwrap_or(DEFAULT_STACK.max(env.min_stack.unwrap_or(0))),
            notes,
            conflict,
            surprise,
        }
    }

    pub(crate) fn is_auto(&self) -> bool {
        self.policy.rule == Rule::Auto
    }

    /// The sum behind the size, before any bound.
    pub(crate) fn arithmetic(&self) -> String {
        let size = self.policy.unbounded(self.cpus.count);
        let busy = match self.policy.utilization {
            1.0 => self.cpus.to_string(),
            share => format!("{} × {share}", self.cpus),
        };
        match self.policy.rule {
            Rule::Blocking(share) => format!("{busy} / (1 − {share}) = {size}"),
            Rule::WaitCompute(wait, compute) => {
                format!("{busy} × (1 + {wait:?} / {compute:?}) = {size}")
            }
            Rule::CpuBound => format!("{busy} + 1 = {size}"),
            Rule::Threads(_) => format!("threads = {size}"),
            Rule::Auto => format!(
                "auto on {busy}, from {} up to {}",
                self.threads, self.ceiling
            ),
        }
    }
}

fn either<T>(env: &Env, own: &Scope, key: &Key<T>) -> Option<Setting<T>> {
    env.get(own, key)
        .or_else(|| env.get(&Scope::every_pool(), key))
}

fn note<T>(setting: Option<Setting<T>>, what: &str, notes: &mut Vec<String>) -> Option<T> {
    let Setting { variable, value } = setting?;
    notes.push(format!("{variable} sets the {what}"));
    Some(value)
}
