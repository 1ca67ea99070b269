//! What the owner of a pool should change.

use super::PoolReport;
use crate::measure::estimate::Doubt;
use crate::sizing::env::Scope;
use crate::sizing::plan::Plan;
use crate::sizing::policy::{Policy, Rule};

pub(super) fn advise(
    pool: &PoolReport,
    plan: &Plan,
    blocking: Result<f64, Doubt>,
    waits_grow: bool,
) -> String {
    if pool.auto {
        return settled(pool, blocking);
    }
    let measured = match blocking {
        Ok(share) => rounded(share),
        Err(doubt) => return format!("Not measured: {}.", explain(doubt)),
    };
    let scope = Scope::pool(&pool.name);
    let utilization = plan.policy.utilization;
    let wanted = Policy::blocking(measured)
        .utilization(utilization)
        .unbounded(plan.cpus.count);
    let declared = pool
        .declared_blocking
        .map_or("Measured".to_owned(), |share| {
            format!("Declared {}, measured", shown(share))
        });
    let goal = if utilization < 1.0 {
        format!("use {:.0}% of", 100.0 * utilization)
    } else {
        "fill".to_owned()
    };
    let (share, has) = (shown(measured), pool.threads);
    let facts = format!(
        "{declared} {share}. {} would {goal} the CPUs; it has {has}.",
        super::table::count(wanted, "thread")
    );

    let change = format!(
        "`blocking = {share}`, or set {}={share}",
        scope.blocking_variable()
    );
    let verdict = if wanted <= has + has / 10 && has <= 2 * wanted + 1 {
        "The size fits.".to_owned()
    } else if wanted < has {
        format!("To save threads, write {change}.")
    } else if waits_grow {
        "But its waits grow with the calls in progress, so more threads may not help: run pool-tune.".to_owned()
    } else if has >= plan.ceiling {
        format!(
            "A max holds it there: if what it waits on can take more, raise {}.",
            scope.max_variable()
        )
    } else {
        // An override of the count would go on winning over either change.
        let is_overridden = matches!(plan.policy.rule, Rule::Threads(_))
            && plan
                .notes
                .iter()
                .any(|note| note.starts_with(&pool.variable));
        let first = if is_overridden {
            format!("Unset {}. ", pool.variable)
        } else {
            String::new()
        };
        format!(
            "{first}Write {change}. If waits grow with the pool's size, more threads may not help: pool-tune tells."
        )
    };
    format!("{facts} {verdict}")
}

/// The size that an `auto` pool last had under load.
fn settled(pool: &PoolReport, blocking: Result<f64, Doubt>) -> String {
    let idle = crate::engine::Reason::Idle.text().1;
    let size = pool
        .resizes
        .last()
        .filter(|resize| resize.reason == idle)
        .map_or(pool.threads, |resize| resize.from);
    let measured = blocking.map_or(String::new(), |share| {
        format!("Measured {}. ", shown(rounded(share)))
    });
    format!(
        "{measured}Settled on {size}: to fix that size, write `threads = {size}`, or set {}={size}.",
        pool.variable
    )
}

fn explain(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::TooLittle => "too little work so far",
        Doubt::NeverFull => {
            "its calls fork but never keep all its threads busy, and an idle worker looks like a blocked one. Measure it at a smaller size"
        }
        Doubt::NoRunQueue => {
            "the CPUs were full, and this system has no run-queue clock to tell waiting for a core from blocking. Measure it at a smaller size"
        }
    }
}

/// Near 1 the size turns on the third decimal.
fn rounded(share: f64) -> f64 {
    let scale = if share < 0.95 { 100.0 } else { 1000.0 };
    ((share * scale).round() / scale).min(0.999)
}

pub(super) fn shown(share: f64) -> String {
    let text = format!("{:.3}", rounded(share));
    text.strip_suffix('0').unwrap_or(&text).to_owned()
}
