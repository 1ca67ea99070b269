//! Option values, in the forms that people type.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

/// The runtime refuses any larger count.
pub const THREAD_LIMIT: usize = 4096;

/// In rising order, distinct, and never empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Sizes(pub Vec<usize>);

/// A program and its arguments. Never empty.
#[derive(Clone, Debug, PartialEq)]
pub struct CommandLine(pub Vec<String>);

/// Drops the spaces, line ends and quotes that scripts and CI files leave around a value.
fn bare(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | '\''))
}

pub fn name(text: &str) -> Result<String> {
    ensure!(!bare(text).is_empty(), "the name is empty");
    Ok(bare(text).to_owned())
}

pub fn variable(text: &str) -> Result<String> {
    let name = name(bare(text).trim_start_matches('$'))?;
    ensure!(
        name.chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-')),
        "give only the variable's name, such as RAYON_NUM_THREADS"
    );
    Ok(name)
}

pub fn count(text: &str) -> Result<usize> {
    let count = bare(text).parse().ok().filter(|&count| count > 0);
    count.with_context(|| format!("{:?} is not a whole number above 0", bare(text)))
}

pub fn size(text: &str) -> Result<usize> {
    let size = count(text)?;
    ensure!(
        size <= THREAD_LIMIT,
        "{size} is above the limit of {THREAD_LIMIT} threads"
    );
    Ok(size)
}

pub fn sizes(text: &str) -> Result<Sizes> {
    let list = bare(text).trim_matches(['[', ']']);
    let items = list.split(|c: char| c == ',' || c.is_whitespace());
    let mut sizes = Vec::new();
    for item in items.filter(|item| !item.is_empty()) {
        let range = ["..=", "..", "-"]
            .into_iter()
            .find_map(|mark| item.split_once(mark));
        let (low, high) = range
            .filter(|(low, _)| !low.is_empty())
            .unwrap_or((item, item));
        let (low, high) = (size(low)?, size(high)?);
        ensure!(low <= high, "the range runs backwards: write {high}-{low}");
        sizes.extend(low..=high);
    }
    ensure!(!sizes.is_empty(), "give a list of sizes, such as 1,2,4");
    sizes.sort_unstable();
    sizes.dedup();
    Ok(Sizes(sizes))
}

pub fn share(text: &str) -> Result<f64> {
    let share: Result<f64, _> = match bare(text).strip_suffix('%') {
        // Dividing would turn 70.7% into 0.7070000000000001.
        Some(percent) => format!("{}e-2", percent.trim_end()).parse(),
        None => bare(text).parse(),
    };
    let share = share.ok().filter(|&share| share > 0.0 && share <= 1.0);
    share.context("give a share of the CPUs above 0 and at most 1, such as 0.7 or 70%")
}

pub fn duration(text: &str) -> Result<Duration> {
    // In lower case, `5M` is five minutes and not five months.
    let text = bare(text).to_lowercase();
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(&text).ok(),
    };
    let duration = duration.filter(|duration| !duration.is_zero());
    duration.context("give a time above zero, such as 90 (seconds), 500ms or 5m")
}

pub fn command(text: &str) -> Result<CommandLine> {
    let line = text.replace("\r\n", "\n");
    let words = shell_words::split(line.trim())?;
    ensure!(!words.is_empty(), "the command is empty");
    let is_operator = |word: &&String| {
        let operator = matches!(word.as_str(), "|" | "||" | "&" | "&&" | ";")
            || word
                .trim_start_matches(['1', '2', '&'])
                .starts_with(['<', '>']);
        // One that was quoted is a plain argument.
        operator && line.split_whitespace().any(|raw| raw == *word)
    };
    if let Some(operator) = words.iter().find(is_operator) {
        bail!("{operator:?} needs a shell: write the command as sh -c '...'");
    }
    Ok(CommandLine(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untidy_values_mean_the_same_as_clean_ones() {
        for text in [
            "1,2,4",
            "1, 2, 4",
            " 4 2 1\r\n",
            "'1,2,4,'",
            "[1, 2, 4]",
            "1-2,4,4",
            "1..2,4",
        ] {
            assert_eq!(sizes(text).unwrap(), Sizes(vec![1, 2, 4]), "{text:?}");
        }
        for text in ["0.7", ".7", "70%", " 70 % ", "\"0.7\"\r"] {
            assert_eq!(share(text).unwrap(), 0.7, "{text:?}");
        }
        for text in [
            "90",
            "90s",
            "90 S",
            "1.5m",
            "1M 30s",
            "'90.0'\r",
            "90 seconds",
        ] {
            assert_eq!(duration(text).unwrap(), Duration::from_secs(90), "{text:?}");
        }
        assert_eq!(variable(" $THREADS\r").unwrap(), "THREADS");
    }

    #[test]
    fn values_out_of_range_are_refused() {
        for text in [
            "",
            ",",
            "0",
            "-1",
            "1.5",
            "4-2",
            "1-",
            "4097",
            "1-99999999999",
            "two",
        ] {
            assert!(sizes(text).is_err(), "{text:?}");
        }
        for text in ["", "0", "70", "101%", "-0.5", "NaN", "0,7"] {
            assert!(share(text).is_err(), "{text:?}");
        }
        for text in ["", "0", "0s", "-1", "inf", "NaN", "1e99", "soon"] {
            assert!(duration(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn a_command_is_split_as_a_shell_would_but_has_no_operators() {
        let words = command("wrk -H 'A: b c' \\\r\n '|' url\r\n").map(|line| line.0);
        assert!(words.is_ok_and(|words| words == ["wrk", "-H", "A: b c", "|", "url"]));
        assert!(command("sh -c 'a | b > c'").is_ok());
        for text in ["", "a | b", "a && b", "a >/dev/null", "a 2>&1", "a 'b"] {
            assert!(command(text).is_err(), "{text:?}");
        }
    }
}
