//! Moves a function's body into a closure that the pool runs.
//!
//! ```text
//! fn job(mut a: A, (b, _): B) -> R { body }
//!
//! fn job(a: A, __arg1: B) -> R {
//!     let __sized_pool = { static SIZED_POOL: Pool = …; &SIZED_POOL };
//!     __sized_pool.run(move || -> R {
//!         let mut a = a;
//!         let __arg1 = __arg1;
//!         let (b, _) = __arg1;
//!         '_body: { body }
//!     })
//! }
//! ```
//!
//! The `let`s move every argument whole, mentioned or not, and drop them as a plain call would.
//! `self` cannot be rebound, but as a capture it drops after them, which is its place.
//!
//! The closure's block has this crate's edition, so the temporaries of a 2021 body's last
//! expression drop before the arguments that they borrow.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};

use super::{handle, pool};
use crate::args::Args;
use crate::item::{Attr, Binding, Function, Item, Param};
use crate::tokens::{self, is_word};
use crate::types;

pub fn expand(item: &Item, function: &Function, args: &Args, runtime: &TokenStream) -> TokenStream {
    let Function { head, tail, .. } = function;
    let (params, bindings): (Vec<_>, Vec<_>) =
        function.params.iter().enumerate().map(split).unzip();
    let params = quote_spanned!(function.parens=> (#(#params),*));
    let Some(written) = &function.body else {
        return tokens::stream(&item.tokens);
    };
    let (inner_attrs, body) = hoist_attrs(written);
    // The label keeps `unused_braces` quiet, and its span decides the block's edition.
    let body = quote_spanned!(written.span()=> '_body: #body);

    // rustc reports an argument that is not `Send` at the closure, and a result at the call.
    let at = |place| Span::call_site().located_at(place);
    let (output, at_result) = match function.output() {
        [] => (quote!(()), item.name.span()),
        ty => (types::infer_impls(ty), ty[0].span()),
    };
    let closure = quote_spanned!(at(function.parens)=> move || -> #output { #(#bindings)* #body });
    let handle = handle(at_result);
    let call = match item.qualifier("async") {
        Some(_) => quote_spanned!(at(at_result)=> #handle.run_async(#closure).await),
        None => quote_spanned!(at(at_result)=> #handle.run(#closure)),
    };

    let pool = pool::reference(&item.name, args, runtime);
    let statements = quote!(#(#inner_attrs)* let #handle: &#runtime::Pool = #pool; #call);
    let block = quote_spanned!(written.span()=> { #statements });
    quote!(#(#head)* #params #(#tail)* #block)
}

/// A parameter's part in the signature, and its part in the closure.
fn split((index, param): (usize, &Param)) -> (TokenStream, TokenStream) {
    let Param { attrs, pattern, ty } = param;
    let outer = attrs.iter().filter(|attr| !expects_of_binding(attr));
    let inner = attrs.iter().filter(|attr| applies_to_binding(attr));
    let cfgs = attrs.iter().filter(|attr| is_cfg(attr));
    let unchanged = || quote!(#(#attrs)* #(#pattern)* #(#ty)*);
    match param.binding() {
        Binding::BorrowedSelf => (unchanged(), TokenStream::new()),
        Binding::OwnedSelf(this) => (unchanged(), quote!(#(#cfgs)* let _ = &#this;)),
        // Clippy objects both to using the user's `_guard` and to a plain `let` of it.
        Binding::Name(mut name) if name.to_string().starts_with('_') => {
            name.set_span(Span::mixed_site().located_at(name.span()));
            (
                quote!(#(#outer)* #name #(#ty)*),
                quote!(#(#inner)* let (#(#pattern)*,) = (#name,);),
            )
        }
        Binding::Name(name) => (
            quote!(#(#outer)* #name #(#ty)*),
            quote!(#(#inner)* let #(#pattern)* = #name;),
        ),
        Binding::Pattern => {
            let whole = format_ident!("__arg{index}", span = Span::mixed_site());
            // The `mut` is for a `ref mut` in the pattern.
            let mut bindings = quote!(#(#cfgs)* let mut #whole = #whole;);
            if !matches!(tokens::flatten(pattern).as_slice(), [only] if is_word(only, "_")) {
                bindings.extend(quote!(#(#inner)* let #(#pattern)* = #whole;));
            }
            (quote!(#(#outer)* #whole #(#ty)*), bindings)
        }
    }
}

fn is_cfg(attr: &Attr) -> bool {
    attr.is("cfg") || attr.is("cfg_attr")
}

fn applies_to_binding(attr: &Attr) -> bool {
    let sets_level = ["allow", "warn", "deny", "forbid"]
        .iter()
        .any(|l| attr.is(l));
    is_cfg(attr) || sets_level || expects_of_binding(attr)
}

/// An `#[expect]` is met in one place only: clippy looks at the signature, rustc at the binding.
fn expects_of_binding(attr: &Attr) -> bool {
    attr.is("expect") && !tokens::mentions(attr.to_token_stream(), "clippy")
}

/// Splits off the body's `#![…]`, which apply to the whole function.
fn hoist_attrs(body: &Group) -> (Vec<Attr>, Group) {
    let written = tokens::list(body.stream());
    let (attrs, rest) = Attr::parse_all(&written, &['#', '!']);
    // In a rebuilt block, `$sum * 2` would lose the invisible group around `$sum`.
    let is_fragment = |token: &TokenTree| tokens::group(token, Delimiter::None).is_some();
    if attrs.is_empty() || rest.iter().any(is_fragment) {
        return (Vec::new(), body.clone());
    }
    let mut stripped = Group::new(Delimiter::Brace, tokens::stream(rest));
    stripped.set_span(body.span());
    (attrs, stripped)
}
