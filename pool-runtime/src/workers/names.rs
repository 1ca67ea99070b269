//! Thread names that survive Linux's cut to 15 bytes.

use std::collections::BTreeSet;

const LIMIT: usize = 15;

/// What precedes `-<index>` in the names of `width` workers. Where the cut would make it the same
/// as that of another of `pools`, it ends in `~<rank>`.
pub(super) fn stem<'a>(name: &str, width: usize, pools: impl Iterator<Item = &'a str>) -> String {
    let room = LIMIT - format!("-{}", width - 1).len();
    if name.len() <= room {
        return cut(name, room);
    }
    // Five bytes are the least that a stem keeps, whatever the other pool's width.
    let alike: BTreeSet<_> = pools
        .filter(|other| other.bytes().take(5).eq(name.bytes().take(5)))
        .collect();
    let start = cut(name, LIMIT - "-4095".len());
    let clashes = alike
        .iter()
        .any(|other| *other != name && cut(other, start.len()) == start);
    match alike.iter().position(|other| *other == name) {
        Some(rank) if clashes => {
            let mark = format!("~{rank}");
            cut(name, room.saturating_sub(mark.len())) + &mark
        }
        _ => cut(name, room),
    }
}

fn cut(name: &str, bytes: usize) -> String {
    let fitting = name
        .char_indices()
        .take_while(|(start, c)| start + c.len_utf8() <= bytes);
    fitting
        .map(|(_, c)| if c.is_control() { '_' } else { c })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::stem;

    #[test]
    fn a_stem_leaves_room_for_the_highest_index() {
        let alone = |name, width| stem(name, width, [name].into_iter());
        assert_eq!(alone("db", 4), "db");
        assert_eq!(alone("download_all_pages", 10), "download_all_");
        assert_eq!(alone("download_all_pages", 4096), "download_a");
        assert_eq!(alone("ééééééééé", 4), "éééééé");
        assert_eq!(alone("a\0b\n", 4), "a_b_");
    }

    #[test]
    fn names_that_differ_past_the_cut_stay_distinct() {
        let pools = ["download_all_pages", "download_all_images", "db"];
        let stems = pools.map(|name| stem(name, 20, pools.into_iter()));
        assert_eq!(stems, ["download_a~1", "download_a~0", "db"]);
    }
}
