use std::collections::BTreeMap;

use pool_runtime::{rayon::prelude::*, sized_pool};

use super::{on_pool, thread_name};

#[test]
fn patterns_bind_as_written() {
    struct Job {
        id: u32,
        _rest: String,
    }
    #[sized_pool(threads = 3)]
    fn sum(mut v: Vec<u32>, (w, ref h): (u32, u32), Job { id, .. }: Job, r#type: u32) -> u32 {
        on_pool();
        v.extend([w, *h, id, r#type]);
        v.par_iter().sum()
    }
    let job = Job {
        id: 8,
        _rest: String::new(),
    };
    assert_eq!(sum(vec![1], (2, 4), job, 16), 31);
}

#[test]
fn paths_and_generics_do_not_confuse_the_argument_list() {
    struct Unit;
    struct Two<A, B>(A, B);
    #[sized_pool(threads = 3)]
    fn sum(
        Unit: Unit,
        Two::<u8, u8>(a, b): Two<u8, u8>,
        whole @ [first, _]: [u8; 2],
        table: BTreeMap<u8, fn(u8, u8) -> u8>,
        (Ok(c) | Err(c)): Result<u8, u8>,
    ) -> u8 {
        on_pool();
        table[&first](a, b) + whole[1] + c
    }
    let table = BTreeMap::from([(0, u8::max as fn(u8, u8) -> u8)]);
    assert_eq!(sum(Unit, Two(1, 2), [0, 4], table, Err(8)), 14);
}

#[test]
fn an_argument_may_be_configured_out() {
    #[sized_pool(threads = 3)]
    fn mode(#[cfg(test)] mode: u32, #[cfg(not(test))] mode: Missing) -> u32 {
        on_pool();
        mode
    }
    assert_eq!(mode(7), 7);
}

#[test]
fn lint_levels_on_an_argument_still_apply() {
    #[sized_pool(threads = 3)]
    fn third(
        #[allow(unused_variables)] a: u8,
        #[expect(unused_variables)] b: u8,
        #[expect(unused_mut)] mut c: u8,
    ) -> u8 {
        on_pool();
        c
    }
    assert_eq!(third(1, 2, 3), 3);
}

#[test]
fn unused_arguments_add_no_warning() {
    #[sized_pool(threads = 3)]
    fn last(_copied: u8, _borrowed: &str, _: (), (_inner, n): (u8, u8)) -> u8 {
        on_pool();
        n
    }
    assert_eq!(last(1, "", (), (3, 4)), 4);
}

#[test]
fn generics_pass_through() {
    #[sized_pool(threads = 3)]
    fn pick<'a, T, F: Fn(&T) -> bool + Send, const N: usize>(
        items: &'a [T; N],
        other: &'a T,
        wanted: F,
        next: impl Fn(usize) -> usize + Send,
    ) -> &'a T
    where
        T: Sync,
    {
        on_pool();
        let at = items.iter().position(wanted);
        at.map_or(other, |at| &items[next(at) % N])
    }
    assert_eq!(pick(&[1, 2, 3], &0, |&n| n == 3, |at| at + 1), &1);
}

#[test]
fn all_instantiations_share_one_pool() {
    #[sized_pool(threads = 1)]
    fn worker<T: Send>(_: T) -> std::thread::ThreadId {
        std::thread::current().id()
    }
    assert_eq!(worker(1), worker("one"));
    assert_ne!(worker(1), std::thread::current().id());
}

#[test]
fn a_function_may_call_itself() {
    #[sized_pool(threads = 1)]
    fn down(depth: u8) -> String {
        depth.checked_sub(1).map_or_else(thread_name, down)
    }
    assert_eq!(down(5), "down-0");
}
