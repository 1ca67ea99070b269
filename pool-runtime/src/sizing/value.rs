//! The values of the environment variables, as people type them.

use std::path::PathBuf;

use super::policy::{Rule, check};

/// The error says what is wrong; the key adds the accepted forms.
pub(super) type Parsed<T> = Result<T, String>;

/// Where `SIZED_POOL_REPORT` sends the report.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Destination {
    Nowhere,
    Stderr,
    File(PathBuf),
}

/// Drops the white space, byte-order mark and quotes that files and shells leave around a value.
pub(super) fn bare(text: &str) -> Parsed<&str> {
    const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let quoted = QUOTES
        .iter()
        .find_map(|&(open, close)| text.strip_prefix(open)?.strip_suffix(close));
    let text = quoted.map_or(text, str::trim);
    if QUOTES
        .iter()
        .any(|&(open, close)| text.starts_with(open) != text.ends_with(close))
    {
        Err("it has an unmatched quote".into())
    } else if text.starts_with('$') {
        Err("it refers to a variable that was not expanded".into())
    } else {
        Ok(text)
    }
}

fn number(text: &str) -> Parsed<f64> {
    let parse = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
    // Adding zero turns -0 into 0.
    parse(text)
        .map(|number| number + 0.0)
        .ok_or_else(|| match text.split_once(' ') {
            Some((first, _)) if parse(first).is_some() => {
                "there is trailing text after the number".into()
            }
            _ => "it is not a number".into(),
        })
}

fn millicpus(text: &str) -> Option<f64> {
    Some(number(text.strip_suffix(['m', 'M'])?.trim_end()).ok()? / 1000.0)
}

pub(super) fn count(text: &str) -> Parsed<usize> {
    if millicpus(text).is_some() {
        return Err("it is a CPU quantity, which belongs in SIZED_POOL_CPUS".into());
    }
    if text.contains(',') {
        return Err("a comma in a count is ambiguous".into());
    }
    let count = number(text)?;
    if count < 0.0 {
        return Err("it is negative, so not a count".into());
    }
    if count.fract() != 0.0 {
        return Err("it is not a whole number".into());
    }
    if text.ends_with(".000") {
        return Err("the point is ambiguous: it may separate thousands".into());
    }
    check::count(count as usize)?;
    Ok(count as usize)
}

/// A fraction or a percentage, with a decimal point or a decimal comma.
fn share(text: &str, check: fn(f64) -> check::Checked) -> Parsed<f64> {
    let text = text.replacen(',', ".", 1);
    // Moving the point in the text keeps 99.9% equal to 0.999.
    let hundredth = |percent: f64| number(&format!("{percent}e-2"));
    let percent = text.strip_suffix('%').map(str::trim_end);
    let share = match percent {
        Some(percent) => hundredth(number(percent)?)?,
        None => number(&text)?,
    };
    check(share).map_err(|reason| match hundredth(share) {
        Ok(meant) if percent.is_none() && share >= 2.0 && check(meant).is_ok() => {
            format!("{reason}. Did you mean {share}% or {meant}?")
        }
        _ => reason.to_owned(),
    })?;
    Ok(share)
}

fn or_auto(text: &str, parse: impl Fn() -> Parsed<Rule>) -> Parsed<Rule> {
    if text.eq_ignore_ascii_case("auto") {
        Ok(Rule::Auto)
    } else {
        parse()
    }
}

pub(super) fn threads(text: &str) -> Parsed<Rule> {
    or_auto(text, || count(text).map(Rule::Threads))
}

pub(super) fn blocking(text: &str) -> Parsed<Rule> {
    or_auto(text, || share(text, check::blocking).map(Rule::Blocking))
}

pub(super) fn utilization(text: &str) -> Parsed<f64> {
    share(text, check::utilization)
}

pub(super) fn cpus(text: &str) -> Parsed<f64> {
    let cpus = match millicpus(text).or_else(|| number(text).ok()) {
        Some(cpus) => cpus,
        None if text.contains('-') => return Err("it looks like a CPU list, not a count".into()),
        None if text.contains(',') => {
            return Err("it is ambiguous: a CPU list or a decimal comma".into());
        }
        None => return Err("it is not a CPU quantity".into()),
    };
    check::cpus(cpus)?;
    Ok(cpus)
}

pub(super) fn stack(text: &str) -> Parsed<usize> {
    let bytes = parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map_err(|_| "it is not a size")?;
    check::stack(bytes).map_err(|reason| match bytes {
        1..1024 => format!("{bytes} bytes is too small for a stack. Did you mean {bytes}MiB?"),
        _ => reason.to_owned(),
    })?;
    Ok(bytes as usize)
}

pub(super) fn destination(text: &str) -> Parsed<Destination> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" | "stderr" => Ok(Destination::Stderr),
        "0" | "false" | "no" | "off" => Ok(Destination::Nowhere),
        _ if number(text).is_ok() => Err("it is neither a switch nor a path".into()),
        _ => Ok(Destination::File(text.into())),
    }
}
