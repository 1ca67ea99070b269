use std::fmt::{Debug, Display};
use std::sync::Mutex;
use std::{io, num::ParseIntError, panic};

use pool_runtime::sized_pool;

use super::on_pool;

#[test]
fn impl_trait_may_appear_anywhere_in_the_type() {
    #[sized_pool(threads = 3)]
    fn nested(text: &str) -> io::Result<(usize, impl Iterator<Item = u32>)> {
        on_pool();
        Ok((text.len(), 0..text.parse().map_err(io::Error::other)?))
    }
    #[sized_pool(threads = 3)]
    fn adder<T>(step: T) -> Option<impl Fn(u8) -> u8 + use<T>>
    where
        T: Into<u8> + Send,
    {
        on_pool();
        let step = step.into();
        step.checked_sub(1).map(|_| move |n| n + step)
    }
    #[sized_pool(threads = 3)]
    fn shown(n: &u64) -> (&(impl Display + Debug), [impl Debug; 1]) {
        on_pool();
        (n, [n.count_ones()])
    }
    let (len, items) = nested("3").unwrap();
    assert_eq!((len, items.sum()), (1, 3));
    assert_eq!(adder(2).unwrap()(1), 3);
    assert_eq!(format!("{:?}", shown(&7)), "(7, [3])");
}

#[test]
fn a_function_may_never_return() {
    #[sized_pool(threads = 3)]
    fn fail(code: u8) -> ! {
        on_pool();
        panic::resume_unwind(Box::new(code))
    }
    let payload = panic::catch_unwind(|| fail(7)).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&7_u8));
}

#[test]
fn inference_sees_the_declared_type() {
    #[sized_pool(threads = 3)]
    fn repeat(text: &str) -> Result<Vec<u8>, ParseIntError> {
        on_pool();
        if text.is_empty() {
            return Ok(Vec::new());
        }
        (0..text.parse()?).map(|_: u8| text.parse()).collect()
    }
    assert_eq!(repeat(""), Ok(vec![]));
    assert_eq!(repeat("2"), Ok(vec![2, 2]));
    assert!(repeat("x").is_err());
}

#[test]
fn results_coerce_to_the_declared_type() {
    #[sized_pool(threads = 3)]
    fn either(number: bool) -> Box<dyn Debug + Send> {
        on_pool();
        if number { Box::new(1) } else { Box::new("one") }
    }
    #[sized_pool(threads = 3)]
    fn first(rows: &[Vec<u8>]) -> &[u8] {
        on_pool();
        &rows[0]
    }
    assert_eq!(
        format!("{:?}", [either(true), either(false)]),
        "[1, \"one\"]"
    );
    assert_eq!(first(&[vec![1, 2]]), [1, 2]);
}

#[test]
fn a_mutable_borrow_may_be_returned() {
    #[sized_pool(threads = 3)]
    fn head(v: &mut [u8]) -> &mut u8 {
        on_pool();
        &mut v[0]
    }
    let mut bytes = [1, 2];
    *head(&mut bytes) = 9;
    assert_eq!(bytes, [9, 2]);
}

#[test]
fn a_tail_temporary_may_borrow_an_argument() {
    #[sized_pool(threads = 3)]
    fn read(m: Mutex<u8>) -> u8 {
        on_pool();
        *m.lock().unwrap()
    }
    assert_eq!(read(Mutex::new(4)), 4);
}

#[test]
fn a_body_on_one_line_is_not_linted_for_its_braces() {
    #[rustfmt::skip]
    #[sized_pool(threads = 3)]
    fn size() -> usize { pool_runtime::rayon::current_num_threads() }
    assert_eq!(size(), 3);
}
