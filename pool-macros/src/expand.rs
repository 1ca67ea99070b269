//! Writes the output. Nothing here can fail.

mod function;
mod pool;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::Error;

use crate::args::Args;
use crate::item::{Item, Kind};

/// The local that holds the pool. Every expansion has it, so it also marks an item as expanded.
pub const HANDLE: &str = "__sized_pool";

fn handle(place: Span) -> Ident {
    Ident::new(HANDLE, Span::call_site().located_at(place))
}

pub fn item(item: &Item, args: &Args, runtime: &TokenStream) -> TokenStream {
    let attrs = &item.attrs;
    let expanded = match &item.kind {
        Kind::Function(function) => function::expand(item, function, args, runtime),
        Kind::Static { .. } => {
            let (name, handle) = (&item.name, handle(item.name.span()));
            let pool = pool::value(name, args, runtime);
            // Inside the value, the registration shares the static's attributes.
            let value = quote!({
                #runtime::__private::register!(#name);
                let #handle = #pool;
                #handle
            });
            with_value(item, &value)
        }
    };
    quote!(#(#attrs)* #expanded)
}

/// The item unchanged, with this attribute moved below the others.
pub fn postponed(args: &TokenStream, item: &Item, runtime: &TokenStream) -> TokenStream {
    let Item { attrs, tokens, .. } = item;
    quote!(#(#attrs)* #[#runtime::sized_pool(#args)] #(#tokens)*)
}

/// The error, and an item that compiles, so that one mistake gives one message.
pub fn refused(error: &Error, item: &Item, runtime: &TokenStream) -> TokenStream {
    let error = error.to_compile_error();
    let attrs = item.attrs.iter().filter(|attr| !attr.is("sized_pool"));
    let rest = match item.kind {
        Kind::Static { value: None } => with_value(
            item,
            &quote!(#runtime::__private::pool("refused", "", 0, #runtime::Policy::cpu_bound())),
        ),
        _ => crate::tokens::stream(&item.tokens),
    };
    quote!(#error #(#attrs)* #rest)
}

/// `static DB: Pool;` becomes `static DB: Pool = value;`.
fn with_value(item: &Item, value: &TokenStream) -> TokenStream {
    let (declaration, semicolon) = item.tokens.split_at(item.tokens.len() - 1);
    quote!(#(#declaration)* = #value #(#semicolon)*)
}
