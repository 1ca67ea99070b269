use crate::sandbox::Sandbox;

#[test]
fn a_missing_command_shows_the_usage() {
    for line in ["", "--", "--var N"] {
        Sandbox::new()
            .tune(line)
            .fails_with(&["<PROGRAM>", "Usage"]);
    }
}

#[test]
fn a_bad_option_is_named_before_anything_runs() {
    for (options, cause) in [
        ("--sizes 1,x", "\"x\" is not a whole number"),
        ("--sizes 5000", "limit of 4096"),
        ("--sizes 1 2 4", "unexpected `2` before --"),
        ("--runs 0", "above 0"),
        ("--max -1", "above 0"),
        ("--utilization 70", "0.7 or 70%"),
        ("--budget soon", "such as 90"),
        ("--timeout 0", "above zero"),
        ("--var N=4", "only the variable's name"),
        ("--var N --pool db", "cannot be used with"),
        ("--ready true", "--load"),
        ("--load 'a | b'", "sh -c"),
        ("--load \"a 'b\"", "missing closing quote"),
        ("--input missing", "cannot read --input missing"),
        (
            "--plot missing/a.svg",
            "cannot write the plot to missing/a.svg",
        ),
        ("--plot .", "it is a directory"),
        ("--plot a.png", "ends in .svg"),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .tune(&format!("{options} -- touch ran"))
            .fails_with(&[cause]);
        assert!(!sandbox.path("ran").exists(), "{options}");
    }
}

#[test]
fn a_program_that_cannot_start_is_named() {
    let sandbox = Sandbox::new();
    sandbox
        .tune("--var N -- A=1 true")
        .fails_with(&["pool-tune: cannot start", "with env"]);
    sandbox
        .tune("-- ./missing")
        .fails_with(&["cannot start the program `./missing`"]);
    sandbox
        .tune("--var N -- 'sleep 1'")
        .fails_with(&["each argument apart"]);
    sandbox.tune("-- annotated.sh").fails_with(&["needs ./"]);
}

#[test]
fn an_unknown_or_unused_pool_lists_the_real_ones() {
    let (sandbox, pools) = (
        Sandbox::new(),
        "fetch_all, hash, brief, idle (never called)",
    );
    sandbox
        .tune("--pool db -- sh annotated.sh")
        .fails_with(&["no pool named `db`", pools]);
    sandbox
        .tune("--pool idle -- sh annotated.sh")
        .fails_with(&["finished no calls", pools]);
}

#[test]
fn a_program_with_no_pools_is_pointed_to_var() {
    Sandbox::new()
        .tune("-- true")
        .fails_with(&["no pools", "--var"]);
}

#[test]
fn untidy_options_do_what_clean_ones_do() {
    let options =
        "--pool ' FETCH-ALL\r' --sizes '4, 1, 2' --runs ' 1' --budget 900 --utilization 100%";
    let outcome = Sandbox::new().tune(&format!("{options} --json -- sh annotated.sh"));
    assert_eq!(outcome.sizes_run(), [1, 2, 4]);
    assert_eq!(outcome.json()["pools"][0]["name"], "fetch_all");
}

#[test]
fn arguments_never_pass_through_a_shell() {
    let sandbox = Sandbox::new();
    sandbox
        .tune("--var N --sizes 1 --runs 1 -- touch -- '$N; a *' --json")
        .prints(&["N=1"]);
    assert!(sandbox.path("$N; a *").exists() && sandbox.path("--json").exists());
}
