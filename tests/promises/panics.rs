//! Panics reach the caller, and the pool goes on.

use std::panic::{self, AssertUnwindSafe, panic_any};
use std::sync::mpsc;

use futures_lite::future::block_on;
use pool_runtime::rayon::{self, prelude::*};

use crate::support::{in_child, isolated, report_of, with_deadline};
use crate::{FOUR, ONE, TWO, fill};

#[derive(Debug, PartialEq)]
struct Payload(u32);

fn fail() {
    panic_any(Payload(7));
}

#[track_caller]
fn assert_fails(call: impl FnOnce()) {
    let payload = panic::catch_unwind(AssertUnwindSafe(call)).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&Payload(7)));
}

#[test]
fn the_payload_reaches_the_caller_and_the_pool_keeps_every_place() {
    isolated(|| {
        for _ in 0..5 {
            assert_fails(|| FOUR.run(fail));
            assert_fails(|| block_on(FOUR.run_async(fail)));
            assert_fails(|| FOUR.run(|| (0..4).into_par_iter().for_each(|_| fail())));
        }
        assert_eq!(report_of("FOUR").in_progress, 0);
        fill(&FOUR, 4);
    });
}

#[test]
fn the_payload_crosses_nested_inline_and_cyclic_calls() {
    isolated(|| {
        assert_fails(|| ONE.run(|| TWO.run(fail)));
        assert_fails(|| ONE.run(|| ONE.run(fail)));
        assert_fails(|| ONE.run(|| TWO.run(|| ONE.run(fail))));
        fill(&ONE, 1);
        fill(&TWO, 2);
    });
}

#[test]
fn tokio_sees_the_panic_as_the_tasks_own() {
    isolated(|| {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let error = runtime.block_on(runtime.spawn(ONE.run_async(fail)));
        assert_fails(|| panic::resume_unwind(error.unwrap_err().into_panic()));
    });
}

#[test]
fn a_panic_in_a_detached_job_is_reported_and_does_not_abort() {
    let output = isolated(|| {
        let (alive, unwound) = mpsc::channel::<()>();
        ONE.run(|| {
            rayon::spawn(move || {
                let _alive = alive;
                panic!("the job broke");
            });
        });
        unwound.recv().unwrap_err();
        assert_eq!(ONE.run(|| 7), 7);
    });
    assert!(output.only_warning().contains("ONE"));
    assert!(output.stderr.contains("the job broke"), "{output:?}");
}

/// Also the test whose output capture the worker keeps in the two below.
#[test]
fn a_body_that_does_not_panic_gives_its_result() {
    assert_eq!(with_deadline(|| ONE.run(|| 7)), 7);
}

#[track_caller]
fn assert_message_shows(call: fn(fn())) {
    let child = in_child(|| call(|| panic!("the disk is {}", "full".to_uppercase())));
    let starter = "panics::a_body_that_does_not_panic_gives_its_result";
    let output = child.after(starter).captured().output();
    let (_, failure) = output
        .stdout
        .split_once(" stdout ----")
        .expect(&output.stdout);
    assert!(failure.contains("1 passed; 1 failed"), "{failure}");
    assert!(failure.contains("the disk is FULL"), "{failure}");
}

#[test]
fn the_message_of_a_sync_call_shows_in_the_failing_tests_output() {
    assert_message_shows(|body| ONE.run(body));
}

#[test]
fn the_message_of_an_async_call_shows_in_the_failing_tests_output() {
    assert_message_shows(|body| block_on(ONE.run_async(body)));
}
