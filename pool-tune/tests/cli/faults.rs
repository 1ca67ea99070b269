use crate::sandbox::{Sandbox, assert_has};

const FAILS_AT_4: &str = r#"--var N --sizes 1,2,4 -- sh -c 'test "$N" != 4'"#;

#[test]
fn a_failing_run_shows_the_end_of_its_stderr_as_plain_text() {
    let script = r#"seq 1000 >&2; printf "\033[2Jboom\377\n" >&2; exit 3"#;
    let outcome = Sandbox::new().tune(&format!("--var N -- sh -c '{script}'"));
    outcome.fails_with(&["with N=", "exit status: 3", "1000\n", r"\u{1b}[2Jboom"]);
    assert!(!outcome.stderr.contains("900\n") && !outcome.stderr.contains('\x1b'));
}

#[test]
fn a_crash_names_its_signal() {
    Sandbox::new()
        .tune("-- sh -c 'kill -9 $$'")
        .fails_with(&["SIGKILL"]);
}

#[test]
fn a_failure_keeps_the_results_so_far_and_an_earlier_plot() {
    let sandbox = Sandbox::new();
    sandbox.write("old.svg", "precious");
    let outcome = sandbox.tune(&format!("--plot old.svg {FAILS_AT_4}"));
    assert_has(
        &outcome.fails_with(&["with N=4"]).stdout,
        &["results so far"],
    );
    assert_eq!(sandbox.read("old.svg"), "precious");

    let outcome = sandbox.tune(&format!("--plot new.svg --json {FAILS_AT_4}"));
    assert_eq!(outcome.sizes_run(), [1, 2]);
    assert_has(outcome.json()["error"].as_str().unwrap(), &["with N=4"]);
    assert!(!sandbox.path("new.svg").exists());
}

#[test]
fn a_hung_run_times_out() {
    let outcome = Sandbox::new().tune("--var N --timeout 200ms -- sleep 600");
    outcome.fails_with(&["did not finish within 200ms", "--timeout"]);
}

#[test]
fn a_budget_too_small_for_one_run_is_an_error() {
    Sandbox::new()
        .tune("--budget 0.2 -- sleep 600")
        .fails_with(&["--budget ran out"]);
}

#[test]
fn a_damaged_report_is_named() {
    let outcome = Sandbox::new().tune("-- sh -c 'echo { > $SIZED_POOL_REPORT'");
    outcome.fails_with(&["cannot read the program's pool report"]);
}

#[test]
fn a_size_that_did_not_take_effect_is_not_reported_as_measured() {
    let pinned = "--pool hash --sizes 1,2 -- env SIZED_POOL_HASH_THREADS=5 sh annotated.sh";
    Sandbox::new()
        .tune(pinned)
        .fails_with(&["SIZED_POOL_HASH_THREADS=1", "ran with 5 threads"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_flood_of_output_does_not_grow_the_tuner() {
    let sandbox = Sandbox::new();
    let flood = "head -c 200000000 /dev/zero >&2; grep VmHWM /proc/$PPID/status > peak; exit 1";
    sandbox
        .tune(&format!("-- sh -c '{flood}'"))
        .fails_with(&["exit status: 1"]);
    let peak = sandbox.read("peak");
    let kib: u64 = peak.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(kib < 50_000, "{peak}");
}

#[test]
fn a_first_run_that_outlasts_the_budget_may_be_a_server() {
    let outcome = Sandbox::new().tune("--budget 200ms -- sleep 600");
    outcome.fails_with(&["--budget ran out", "--load"]);
}
