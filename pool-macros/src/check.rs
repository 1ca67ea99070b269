//! Refuses the items that cannot run on a pool, or would do so wrongly in silence.

use proc_macro2::{Span, TokenTree};
use syn::{Error, Result};

use crate::args::Args;
use crate::expand::HANDLE;
use crate::item::{Binding, Function, Item, Kind};
use crate::key::Key;
use crate::tokens::{self, is_punct, is_word};
use crate::{awaits, types};

const TWICE: &str = "`#[sized_pool]` is given twice: keep one, with all the keys";

pub fn placement(item: &Item, args: &Args) -> Result<()> {
    if let Some(again) = item.attr("sized_pool") {
        return Err(tokens::error(&again.tokens, TWICE));
    }
    // Under an alias the first attribute cannot see the second, but the second sees its expansion.
    if tokens::mentions(tokens::stream(&item.tokens), HANDLE) {
        return Err(Error::new(Span::call_site(), TWICE));
    }
    let Kind::Static { value } = item.kind else {
        return Ok(());
    };
    if item.name == "mut" {
        let message = "a `Pool` is used through `&`: remove `mut`";
        return Err(Error::new(item.name.span(), message));
    }
    if let Some(equals) = value {
        let name = &item.name;
        let message = format!("the attribute supplies the value: write `static {name}: Pool;`");
        let value = &item.tokens[equals..item.tokens.len() - 1];
        return Err(tokens::error(value, message));
    }
    if let Some(pool) = args.get(Key::Pool) {
        let message = "a `static` declares a new pool: size it with a key such as `blocking = 0.9`";
        return Err(Error::new(pool.ident.span(), message));
    }
    Ok(())
}

pub fn function(item: &Item, function: &Function, args: &Args) -> Result<()> {
    if let Some(constness) = item.qualifier("const") {
        let message = "a `const fn` cannot use threads: remove `const`";
        return Err(Error::new(constness.span(), message));
    }
    if let Some(attr) = item.attr("track_caller") {
        let message = "the body runs on another thread and cannot know its caller: \
            remove `#[track_caller]`, or pass `Location::caller()` as an argument";
        return Err(tokens::error(&attr.tokens, message));
    }
    if is_async_trait(function) {
        let message = "`#[async_trait]` would keep this body on the executor: \
            move the work to an `async fn` outside the trait, and put `#[sized_pool]` there";
        return Err(Error::new(item.name.span(), message));
    }
    let Some(body) = &function.body else {
        let message = "there is no body to run: put `#[sized_pool]` on each implementation";
        return Err(Error::new(item.name.span(), message));
    };
    one_pool(function, args)?;
    if item.qualifier("async").is_some() {
        owned_arguments(function)?;
        no_await(&tokens::list(body.stream()))?;
    }
    Ok(())
}

/// `#[async_trait]` expands first, and leaves a sync function with a lifetime of that name.
fn is_async_trait(function: &Function) -> bool {
    let mut pairs = function.head.windows(2);
    pairs.any(|pair| is_punct(&pair[0], '\'') && is_word(&pair[1], "async_trait"))
}

fn one_pool(function: &Function, args: &Args) -> Result<()> {
    let mut generics = function.generics.clone();
    generics.push("Self".to_owned());
    let generic = args
        .iter()
        .find_map(|arg| tokens::find_name(&tokens::list(arg.value.tokens()), &generics));
    generic.map_or(Ok(()), |name| {
        let message = format!(
            "the pool is one `static` and cannot depend on `{name}`: \
             name a concrete type or constant"
        );
        Err(Error::new(name.span(), message))
    })
}

fn owned_arguments(function: &Function) -> Result<()> {
    for param in &function.params {
        let (ty, fix) = match param.binding() {
            Binding::BorrowedSelf => (&param.pattern, "take `self: Arc<Self>` or `self`"),
            Binding::OwnedSelf(_) => (&param.ty, "take `self: Arc<Self>` or `self`"),
            Binding::Name(_) | Binding::Pattern => (
                &param.ty,
                "take an owned value, such as a `Vec`, a `String` or an `Arc`",
            ),
        };
        // An argument under `#[cfg]` may not exist, so rustc judges it.
        if param.attrs.iter().any(|attr| attr.is("cfg")) {
            continue;
        }
        if let Some(borrow) = types::find_borrow(ty, &mut Vec::new()) {
            let message =
                format!("the body can outlive a dropped future, so it cannot borrow: {fix}");
            return Err(tokens::error(&borrow, message));
        }
    }
    Ok(())
}

fn no_await(body: &[TokenTree]) -> Result<()> {
    let Some(span) = awaits::find(body) else {
        return Ok(());
    };
    // An `.await` that another macro wrote points at some other piece of source.
    Err(if span.source_text().is_some_and(|text| text != "await") {
        let message = "an attribute above this one adds an `.await`: move `#[sized_pool]` above it";
        Error::new(Span::call_site(), message)
    } else {
        let message = "the body runs on a pool thread and cannot `.await`: \
            await in the caller, and pass the result as an argument";
        Error::new(span, message)
    })
}
