//! The CPU quota of a process's control groups.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
enum Version {
    V1,
    V2,
}

/// The tightest quota, in CPUs, on this process's groups and their visible parents.
/// `root` is `/` outside tests. A missing or malformed file sets no limit.
pub(super) fn quota(root: &Path) -> Option<f64> {
    let groups = read(&root.join("proc/self/cgroup"))?;
    let groups: Vec<_> = groups.lines().filter_map(group).collect();
    // A controller belongs to one hierarchy, so where v1 has `cpu`, v2 does not.
    let &(version, group) = groups
        .iter()
        .min_by_key(|(version, _)| *version == Version::V2)?;
    let mounts = read(&root.join("proc/self/mountinfo"))?;
    mounts
        .lines()
        .filter_map(|line| mount(line, version))
        .filter_map(|(subtree, point)| {
            let below = group.strip_prefix(subtree).ok()?;
            // `..` means that the group lies outside this cgroup namespace.
            if below.components().any(|part| part == Component::ParentDir) {
                return None;
            }
            let point = root.join(point.strip_prefix("/").ok()?);
            below
                .ancestors()
                .filter_map(|group| limit(&point.join(group), version))
                .reduce(f64::min)
        })
        .reduce(f64::min)
}

fn read(path: &Path) -> Option<String> {
    // These files claim a size of zero, so `fs::read` would fetch 32 bytes at first.
    let mut bytes = Vec::with_capacity(4096);
    File::open(path).ok()?.read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn lists_cpu(controllers: &str) -> bool {
    controllers.split(',').any(|controller| controller == "cpu")
}

/// Parses `id:controllers:path`. The path may hold colons of its own.
fn group(line: &str) -> Option<(Version, &Path)> {
    let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
    let version = match controllers {
        "" => Version::V2,
        _ => lists_cpu(controllers).then_some(Version::V1)?,
    };
    Some((version, Path::new(path)))
}

/// Parses `id parent device subtree point options... - type source controllers`.
fn mount(line: &str, version: Version) -> Option<(PathBuf, PathBuf)> {
    let (place, system) = line.split_once(" - ")?;
    let mut system = system.split(' ');
    let wanted = match version {
        Version::V1 => system.next()? == "cgroup" && lists_cpu(system.nth(1)?),
        Version::V2 => system.next()? == "cgroup2",
    };
    let mut paths = wanted.then_some(place)?.split(' ').skip(3).map(unescape);
    Some((paths.next()?, paths.next()?))
}

/// Undoes the four escapes that the kernel applies to paths in `mountinfo`.
fn unescape(path: &str) -> PathBuf {
    let escapes = [
        ("\\040", " "),
        ("\\011", "\t"),
        ("\\012", "\n"),
        ("\\134", "\\"),
    ];
    escapes
        .iter()
        .fold(path.to_owned(), |path, (code, text)| {
            path.replace(code, text)
        })
        .into()
}

/// One group's own quota. "No limit" is `max` in v2 and `-1` in v1; neither parses.
fn limit(group: &Path, version: Version) -> Option<f64> {
    let micros = |text: &str| text.trim().parse::<u64>().ok().filter(|&micros| micros > 0);
    let (quota, period) = match version {
        Version::V1 => (
            micros(&read(&group.join("cpu.cfs_quota_us"))?)?,
            micros(&read(&group.join("cpu.cfs_period_us"))?)?,
        ),
        Version::V2 => {
            let text = read(&group.join("cpu.max"))?;
            let (quota, period) = text.split_once(' ')?;
            (micros(quota)?, micros(period)?)
        }
    };
    Some(quota as f64 / period as f64)
}
