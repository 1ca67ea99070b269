//! Text for people.

/// Escapes whatever a terminal would obey, or XML refuse, rather than show.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders || matches!(c, '\u{fffe}' | '\u{ffff}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

pub fn threads(count: usize) -> String {
    format!("{count} thread{}", if count == 1 { "" } else { "s" })
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// At least three significant digits.
pub fn number(value: f64) -> String {
    let decimals = if value > 0.0 {
        (2.0 - value.log10().floor()).max(0.0)
    } else {
        0.0
    };
    format!("{value:.*}", decimals as usize)
}

pub fn seconds(seconds: f64) -> String {
    if seconds < 1.0 {
        format!("{} ms", number(seconds * 1e3))
    } else {
        format!("{} s", number(seconds))
    }
}
