//! Each function is compiled with and without the attribute, and the two logs must agree.

use futures_lite::future::block_on;
use pool_runtime::sized_pool;

use super::{Guard, Log};

macro_rules! same_drops {
    ($test:ident, { $($function:tt)* }, |$log:ident| $call:expr) => {
        #[test]
        fn $test() {
            let (plain, pooled) = (Log::default(), Log::default());
            {
                #[allow(clippy::pedantic, reason = "only the annotated twin is under test")]
                $($function)*
                let $log = &plain;
                $call;
            }
            {
                #[sized_pool(threads = 3)]
                $($function)*
                let $log = &pooled;
                $call;
            }
            assert!(plain.labels().len() > 1);
            assert_eq!(pooled.labels(), plain.labels());
            assert!(pooled.all_on_pool());
        }
    };
}

struct Pair {
    left: Guard,
    right: Guard,
}

fn pair(log: &Log) -> Pair {
    let (left, right) = (log.guard("left"), log.guard("right"));
    Pair { left, right }
}

same_drops!(
    unmentioned_arguments_drop_last_to_first,
    {
        fn job(a: Guard, _: Guard, _c: Guard) {
            let _local = a.another("local");
        }
    },
    |log| job(log.guard("a"), log.guard("b"), log.guard("c"))
);

same_drops!(
    a_pattern_drops_its_bindings_before_the_rest,
    {
        fn job((_, _b): (Guard, Guard), Pair { right: _r, .. }: Pair, [_x, ..]: [Guard; 2]) {}
    },
    |log| job(
        (log.guard("a"), log.guard("b")),
        pair(log),
        [log.guard("x"), log.guard("y")]
    )
);

same_drops!(
    ref_patterns_leave_the_value_in_the_argument,
    {
        fn job((ref a, _b, ref mut c): (Guard, Guard, Guard), _d: Guard) {
            *c = a.another("new");
        }
    },
    |log| job(
        (log.guard("a"), log.guard("b"), log.guard("c")),
        log.guard("d")
    )
);

same_drops!(
    using_one_field_moves_the_whole_argument,
    {
        fn job(pair: Pair, _last: Guard) {
            drop(pair.right);
            let _local = pair.left.another("local");
        }
    },
    |log| job(pair(log), log.guard("last"))
);

same_drops!(
    tail_temporaries_follow_the_callers_edition,
    {
        fn job(a: Guard) -> usize {
            let local = a.another("local");
            local.another("temporary").label().len()
        }
    },
    |log| job(log.guard("a"))
);

same_drops!(
    configured_arguments_drop_only_if_they_exist,
    {
        fn job(#[cfg(test)] _: Guard, #[cfg(not(test))] _: Guard, #[cfg(test)] _c: Guard) {}
    },
    |log| job(log.guard("a"), log.guard("c"))
);

same_drops!(
    unwinding_drops_in_the_same_order,
    {
        fn job(a: Guard, _: Guard) {
            let _local = a.another("local");
            std::panic::resume_unwind(Box::new(()));
        }
    },
    |log| std::panic::catch_unwind(|| job(log.guard("a"), log.guard("b"))).unwrap_err()
);

same_drops!(
    async_arguments_drop_in_the_same_order,
    {
        async fn job(a: Guard, _: Guard, Pair { right: _r, .. }: Pair) {
            let _local = a.another("local");
        }
    },
    |log| block_on(job(log.guard("a"), log.guard("b"), pair(log)))
);

impl Pair {
    #[sized_pool(threads = 3)]
    fn ignore(self, _other: Guard) {}

    #[sized_pool(threads = 3)]
    fn take_right(self, _other: Guard) {
        drop(self.right);
    }
}

#[test]
fn self_drops_after_the_other_arguments() {
    let log = Log::default();
    pair(&log).ignore(log.guard("other"));
    assert_eq!(log.labels(), ["other", "left", "right"]);
    assert!(log.all_on_pool());
}

#[test]
fn using_one_field_moves_the_whole_of_self() {
    let log = Log::default();
    pair(&log).take_right(log.guard("other"));
    assert_eq!(log.labels(), ["right", "other", "left"]);
    assert!(log.all_on_pool());
}
