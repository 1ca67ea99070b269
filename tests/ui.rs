//! What `#[sized_pool]` refuses, and the exact message for each mistake.
//!
//! `TRYBUILD=overwrite` rewrites the `.stderr` files.

use std::{fs, path::Path, process::Command};

#[test]
fn each_mistake_gives_one_error_that_names_the_fix() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/ui/*.rs");
    // These errors are in rustc's words, which change from release to release.
    let version = Command::new(env!("CARGO")).arg("-V").output().unwrap();
    if version.stdout.starts_with(b"cargo 1.95.") {
        cases.compile_fail("tests/ui/rustc/*.rs");
    }
}

/// The full errors quote the runtime and the standard library, so only their places are pinned.
#[test]
fn a_value_that_is_not_send_gives_one_error_in_the_signature() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("not_send");
    let manifest = format!(
        "package = {{ name = 'not_send', edition = '2024' }}\n\
         dependencies.pool-runtime.path = {:?}\n\
         [workspace]",
        root.join("pool-runtime"),
    );
    fs::create_dir_all(project.join("src")).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::copy(root.join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    fs::write(
        project.join("src/main.rs"),
        include_str!("ui/not_send/main.rs"),
    )
    .unwrap();

    let output = Command::new(env!("CARGO"))
        .args([
            "check",
            "--offline",
            "--message-format=short",
            "--color=never",
        ])
        .args(["--target-dir", "target"])
        .current_dir(project)
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    let mut places: Vec<_> = stderr
        .lines()
        .filter(|line| line.contains("cannot be sent between threads"))
        .filter_map(|line| Some(line.split_once("main.rs:")?.1.split_once(": ")?.0))
        .collect();
    places.sort_unstable();
    assert_eq!(places, ["11:16", "16:24", "21:28", "6:12"], "{stderr}");
}
