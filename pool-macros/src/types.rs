//! What the macro needs to know about a type: where it says `impl`, and whether it borrows.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use crate::tokens::{self, is_any_word, is_punct, is_word};

/// Makes a return type legal on a closure: `Result<impl Read, E>` becomes `Result<_, E>`.
pub fn infer_impls(mut ty: &[TokenTree]) -> TokenStream {
    let mut output = TokenStream::new();
    while let [token, rest @ ..] = ty {
        ty = rest;
        match token {
            _ if is_word(token, "impl") => {
                ty = &rest[tokens::type_len(rest)..];
                output.extend(quote!(_));
            }
            // The new group is the macro's, so `&(impl A + B)` does not trip `unused_parens`.
            TokenTree::Group(group)
                if group.delimiter() != Delimiter::Brace
                    && tokens::mentions(group.stream(), "impl") =>
            {
                let inner = infer_impls(&tokens::list(group.stream()));
                let mut inferred = Group::new(group.delimiter(), inner);
                inferred.set_span(Span::call_site().located_at(group.span()));
                inferred.to_tokens(&mut output);
            }
            _ => token.to_tokens(&mut output),
        }
    }
    output
}

/// The first reference or lifetime that keeps `ty` from being `'static`.
///
/// `bound` holds the lifetimes that an enclosing `for<…>` declares.
pub fn find_borrow(ty: &[TokenTree], bound: &mut Vec<String>) -> Option<Vec<TokenTree>> {
    let ty = tokens::flatten(ty);
    let mut rest = ty.as_slice();
    while let [token, after @ ..] = rest {
        let skipped = match (token, after) {
            (_, [name, ..]) if is_punct(token, '\'') => {
                if !is_word(name, "static") && !bound.contains(&name.to_string()) {
                    return Some(rest[..2].to_vec());
                }
                1
            }
            (_, [next, ..]) if is_punct(token, '&') && !is_punct(next, '\'') => {
                return Some(rest[..tokens::type_len(rest)].to_vec());
            }
            _ if is_word(token, "for") => {
                let binder = &after[..tokens::angles_len(after)];
                bound.extend(binder.iter().map(ToString::to_string));
                binder.len()
            }
            (_, [TokenTree::Group(_), ..]) if is_any_word(token, CALLABLES) => call_len(after),
            // Only the macro knows what its arguments mean.
            (_, [TokenTree::Group(_), ..]) if is_punct(token, '!') => 1,
            // After a `;` comes an array's length, which is an expression.
            _ if is_punct(token, ';') => after.len(),
            (TokenTree::Group(group), _) if group.delimiter() != Delimiter::Brace => {
                if let Some(borrow) = find_borrow(&tokens::list(group.stream()), bound) {
                    return Some(borrow);
                }
                0
            }
            _ => 0,
        };
        rest = &after[skipped..];
    }
    None
}

/// A reference in the signature of one of these is borrowed for a call, not held.
const CALLABLES: &[&str] = &[
    "fn",
    "Fn",
    "FnMut",
    "FnOnce",
    "AsyncFn",
    "AsyncFnMut",
    "AsyncFnOnce",
];

/// The length of the `(A, B) -> C` at the front.
fn call_len(tokens: &[TokenTree]) -> usize {
    if tokens::starts_with(&tokens[1..], ['-', '>']) {
        tokens::type_len(tokens)
    } else {
        1
    }
}
