//! `SIZED_POOL_REPORT` with a path.

use std::path::Path;
use std::{env, fs, process};

use pool_runtime::sized_pool;
use serde_json::Value;

use crate::support::{in_child, wait_until};

#[sized_pool(threads = 2)]
fn ping() {}

fn calls_in(path: impl AsRef<Path>) -> Option<u64> {
    let report: Value = serde_json::from_slice(&fs::read(path).ok()?).expect("whole JSON");
    let mut pools = report["pools"].as_array()?.iter();
    pools.find(|pool| pool["name"] == "ping")?["calls"].as_u64()
}

#[test]
fn the_file_has_every_call_at_exit_and_no_draft_is_left() {
    let child = in_child(|| (0..3).for_each(|_| ping()));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("the report.json");
    assert_eq!(child.env("SIZED_POOL_REPORT", &path).passes().stderr, "");
    assert_eq!(calls_in(&path), Some(3));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_program_that_is_killed_leaves_a_recent_file() {
    let child = in_child(|| {
        for calls in 1..=2 {
            ping();
            wait_until("the file follows", || {
                calls_in(env::var("SIZED_POOL_REPORT").unwrap()) == Some(calls)
            });
        }
        process::abort();
    });
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    fs::remove_file(&file).unwrap();
    assert!(
        !child
            .env("SIZED_POOL_REPORT", &file)
            .output()
            .status
            .success()
    );
    assert_eq!(calls_in(&file), Some(2));
}

#[test]
fn an_unwritable_path_gets_one_warning() {
    let child = in_child(ping).env("SIZED_POOL_REPORT", "/no/such/folder/report.json");
    assert!(
        child
            .passes()
            .only_warning()
            .contains("/no/such/folder/report.json")
    );
}

#[test]
fn a_link_is_followed_and_a_stream_is_not_replaced() {
    let child = in_child(ping);
    let folder = tempfile::tempdir().unwrap();
    let (link, file) = (folder.path().join("link"), folder.path().join("file"));
    fs::write(&file, "").unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    child.env("SIZED_POOL_REPORT", &link).passes();
    assert!(link.is_symlink());
    assert_eq!(calls_in(&file), Some(1));

    let printed = child
        .env("SIZED_POOL_REPORT", "/dev/stdout")
        .passes()
        .stdout;
    assert!(serde_json::from_str::<Value>(&printed).unwrap()["pools"].is_array());
}

#[test]
fn the_wait_of_the_call_that_starts_the_pool_is_counted() {
    let child = in_child(|| {
        ping();
        assert!(crate::support::report_of("ping").queue_seconds > 0.0);
    });
    child.env("SIZED_POOL_REPORT", "1").passes();
}
