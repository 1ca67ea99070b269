//! What the owner of a pool should change.

use super::PoolReport;
use super::table::count;
use crate::auto::Settled;
use crate::measure::estimate::Doubt;
use crate::sizing::env::Scope;
use crate::sizing::plan::Plan;
use crate::sizing::policy::Policy;

pub(super) fn for_fixed(
    pool: &PoolReport,
    plan: &Plan,
    blocking: Result<f64, Doubt>,
    waits_grow: bool,
) -> String {
    let measured = match blocking {
        Ok(share) => rounded(share),
        Err(doubt) => return format!("Not measured: {}.", explain(doubt)),
    };
    let (share, has, utilization) = (shown(measured), pool.threads, plan.policy.utilization);
    let wanted = Policy::blocking(measured)
        .utilization(utilization)
        .unbounded(plan.cpus.count);
    let opening = match pool.declared_blocking {
        Some(declared) => format!("Declared {}, measured", shown(declared)),
        None => "Measured".to_owned(),
    };
    let goal = match utilization {
        1.0 => "fill".to_owned(),
        _ => format!("use {:.0}% of", 100.0 * utilization),
    };
    let verdict = if wanted <= has + has / 10 && has <= 2 * wanted + 1 {
        "The size fits.".to_owned()
    } else if plan
        .policy
        .min
        .is_some_and(|min| wanted < has && has <= min)
    {
        "Its min holds it there: lower that to save threads.".to_owned()
    } else if wanted < has {
        format!("{} That saves threads.", change(pool, plan, &share))
    } else if waits_grow {
        "But its waits grow with the calls in progress, so more threads may not help: \
         run pool-tune."
            .to_owned()
    } else if has >= plan.ceiling {
        let variable = &plan.ceiling_variable;
        format!("A max holds it there: if what it waits on can take more, raise {variable}.")
    } else {
        let caveat = "More threads may not help if waits grow with the pool: pool-tune tells.";
        format!("{} {caveat}", change(pool, plan, &share))
    };
    let wanted = count(wanted, "thread");
    format!("{opening} {share}. {wanted} would {goal} the CPUs; it has {has}. {verdict}")
}

/// A variable that sets the size now would go on winning over the code.
fn change(pool: &PoolReport, plan: &Plan, share: &str) -> String {
    let (own, code) = (
        Scope::pool(&pool.name).blocking_variable(),
        format!("`blocking = {share}`"),
    );
    match &plan.size_variable {
        None => format!("Write {code}, or set {own}={share}."),
        Some(set) if *set == pool.variable => {
            format!("Unset {set}, and write {code} or set {own}={share}.")
        }
        Some(set) => format!("Set {own}={share}, or unset {set} and write {code}."),
    }
}

pub(super) fn for_auto(pool: &PoolReport, settled: Option<Settled>) -> String {
    let measured = pool
        .measured_blocking
        .map(|share| format!("Measured {}. ", shown(share)));
    let Settled {
        size,
        is_crowded_out,
    } = settled.unwrap_or(Settled {
        size: pool.threads,
        is_crowded_out: false,
    });
    let caveat = if is_crowded_out {
        " Other work fills the CPUs; without that it would grow."
    } else {
        ""
    };
    let (measured, variable) = (measured.unwrap_or_default(), &pool.variable);
    format!(
        "{measured}Settled on {size}: to fix that, write `threads = {size}`, or set {variable}={size}.{caveat}"
    )
}

fn explain(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::TooLittle => "too little work so far",
        Doubt::NeverFull => {
            "its calls fork but never keep all its threads busy, and an idle worker looks like a \
             blocked one. Measure it at a smaller size"
        }
        Doubt::NoRunQueue => {
            "the CPUs were full, and this system has no run-queue clock to tell waiting for a core \
             from blocking. Measure it at a smaller size"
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
