use super::{env, faults, only_fault};
use crate::sizing::env::{Env, MAX, Scope};

fn db_max(env: &Env) -> Option<usize> {
    env.get(&Scope::pool("db"), &MAX).map(|set| set.value)
}

#[test]
fn a_pool_name_becomes_upper_case_with_underscores() {
    for (name, variable) in [
        ("fetch_all", "SIZED_POOL_FETCH_ALL_THREADS"),
        ("s3-upload.v2", "SIZED_POOL_S3_UPLOAD_V2_THREADS"),
        ("a b=c\n", "SIZED_POOL_A_B_C__THREADS"),
        ("café", "SIZED_POOL_CAFÉ_THREADS"),
    ] {
        assert_eq!(Scope::pool(name).threads_variable(), variable);
    }
}

#[test]
fn every_documented_variable_is_known() {
    let shared = [
        ("THREADS", "8"),
        ("BLOCKING", "0.9"),
        ("UTILIZATION", "0.8"),
        ("MAX", "64"),
        ("STACK", "16MiB"),
    ];
    for (key, value) in shared {
        let own = format!("FETCH_ALL_{key}");
        assert_eq!(faults(&env(&[(key, value), (&own, value)])), [""; 0]);
    }
    let rest = env(&[("DB_MIN", "2"), ("CPUS", "4"), ("REPORT", "1")]);
    assert_eq!(faults(&rest), [""; 0]);
}

#[test]
fn an_unknown_name_gets_the_nearest_real_one() {
    for (typed, meant) in [
        ("THREAD", "THREADS"),
        ("CPU", "CPUS"),
        ("UTILISATION", "UTILIZATION"),
        ("DB_THRAEDS", "DB_THREADS"),
        ("FETCHALL_THREADS", "FETCH_ALL_THREADS"),
        ("FETCH-ALL_BLOCKING", "FETCH_ALL_BLOCKING"),
        ("FETCH_AL_MAX", "FETCH_ALL_MAX"),
    ] {
        let fault = only_fault(&env(&[(typed, "1")]));
        assert!(
            fault.starts_with(&format!("SIZED_POOL_{typed} ")),
            "{fault}"
        );
        assert!(fault.ends_with(&format!(" SIZED_POOL_{meant}?")), "{fault}");
    }
}

#[test]
fn a_key_in_the_wrong_scope_or_an_odd_name_gets_a_warning() {
    let long = "é".repeat(50_000);
    for name in [
        "MIN",
        "DB_CPUS",
        "DB_REPORT",
        "DB",
        "DB_",
        "",
        "_",
        "A\n\u{1b}[2J",
        &long,
    ] {
        let fault = only_fault(&env(&[(name, "1")]));
        assert!(fault.contains("matches no pool or key"), "{fault}");
    }
}

#[test]
fn the_variables_of_a_kubernetes_service_get_no_warning() {
    for service in ["", "DB_", "WEB_API_"] {
        for name in [
            "PORT",
            "PORT_8080_TCP",
            "PORT_8080_TCP_ADDR",
            "PORT_8080_TCP_PORT",
            "PORT_53_UDP_PROTO",
            "SERVICE_HOST",
            "SERVICE_PORT",
            "SERVICE_PORT_HTTP_METRICS",
        ] {
            let env = env(&[(&format!("{service}{name}"), "tcp://service:8080")]);
            assert_eq!(faults(&env), [""; 0]);
        }
    }
}

#[test]
fn a_name_that_only_resembles_kubernetes_gets_a_warning() {
    for name in [
        "PORTAL_THREADS",
        "PORT_SCAN_THREADS",
        "SERVICE_THREADS",
        "EXPORT",
    ] {
        assert!(only_fault(&env(&[(name, "1")])).contains(name));
    }
}

#[test]
fn a_pool_named_like_a_kubernetes_variable_is_still_checked() {
    let faults = env(&[("PORT_80_THREADS", "x")]).faults(&[Scope::pool("port_80")].into());
    assert!(faults[0].contains("not a number"), "{faults:?}");
}

#[test]
fn letter_case_does_not_matter_but_upper_case_wins() {
    assert_eq!(db_max(&env(&[("db_max", "3")])), Some(3));
    assert_eq!(db_max(&env(&[("db_max", "3"), ("DB_MAX", "4")])), Some(4));
    assert_eq!(db_max(&env(&[("DB_MAX", "4"), ("db_max", "3")])), Some(4));
}

#[test]
fn other_programs_variables_are_left_alone() {
    let names = [
        "PATH",
        "SIZED_POOL",
        "SIZED_POOLS_MAX",
        "MY_SIZED_POOL_MAX",
        "SIZED_POOLé",
    ];
    let env = Env::new(names.map(|name| (name.into(), "x".into())));
    assert_eq!(faults(&env), [""; 0]);
}

#[cfg(unix)]
#[test]
fn bytes_that_are_not_utf8_get_a_warning_only_in_our_variables() {
    use std::{ffi::OsString, os::unix::ffi::OsStringExt};

    let raw = |name: &[u8], value: &[u8]| {
        let [name, value] = [name, value].map(|bytes| OsString::from_vec(bytes.into()));
        Env::new([(name, value)])
    };
    let bad_value = raw(b"SIZED_POOL_DB_MAX", b"8\xff");
    assert_eq!(db_max(&bad_value), None);
    assert!(only_fault(&bad_value).contains("not UTF-8"));
    assert!(only_fault(&raw(b"SIZED_POOL_D\xff_MAX", b"8")).ends_with("SIZED_POOL_DB_MAX?"));
    for name in [&b"\xff"[..], b"SIZED_POOL\xff", b"LANG", b"RUST_MIN_STACK"] {
        assert_eq!(faults(&raw(name, b"\xc3")), [""; 0]);
    }
}
