//! Takes the annotated item apart. rustc has parsed it already, so its syntax is valid.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Error, Result};

use crate::tokens::{self, is_any_word, is_punct, is_word};

pub struct Item {
    pub attrs: Vec<Attr>,
    /// Everything after the attributes, as written.
    pub tokens: Vec<TokenTree>,
    /// The position of `fn` or `static` in `tokens`.
    keyword: usize,
    pub name: Ident,
    pub kind: Kind,
}

pub enum Kind {
    Function(Function),
    /// `value` is the position of the `=`, if there is one.
    Static {
        value: Option<usize>,
    },
}

pub struct Function {
    /// From the visibility to the generics.
    pub head: Vec<TokenTree>,
    /// The names of the type and const parameters.
    pub generics: Vec<String>,
    pub parens: Span,
    pub params: Vec<Param>,
    /// From the `->` to the end of the `where` clause.
    pub tail: Vec<TokenTree>,
    pub body: Option<Group>,
}

pub struct Param {
    pub attrs: Vec<Attr>,
    pub pattern: Vec<TokenTree>,
    /// The `:` and the type. It is empty for `self` and `&self`.
    pub ty: Vec<TokenTree>,
}

pub enum Binding {
    /// `&self` or `&mut self`.
    BorrowedSelf,
    /// `self`, `mut self` or `self: Type`.
    OwnedSelf(Ident),
    /// `name` or `mut name`.
    Name(Ident),
    Pattern,
}

pub struct Attr {
    pub tokens: Vec<TokenTree>,
    pub path: Vec<String>,
}

impl Item {
    pub fn parse(input: TokenStream) -> Result<Self> {
        let mut input = tokens::list(input);
        if input.len() == 1 {
            input = tokens::flatten(&input);
        }
        let (attrs, tokens) = Attr::parse_all(&input, &['#']);
        let misplaced = || {
            let message = "`#[sized_pool]` goes on a function, or on a `static NAME: Pool;`";
            Error::new(Span::call_site(), message)
        };
        let keyword = tokens
            .iter()
            .position(|token| !is_qualifier(token))
            .ok_or_else(misplaced)?;
        let (name, kind) = match &tokens[keyword..] {
            [word, TokenTree::Ident(name), ..] if is_word(word, "fn") => {
                let function = Function::parse(tokens, keyword + 2).ok_or_else(misplaced)?;
                (name, Kind::Function(function))
            }
            [word, TokenTree::Ident(name), ..] if is_word(word, "static") => {
                let value = tokens.iter().position(|token| is_punct(token, '='));
                (name, Kind::Static { value })
            }
            _ => return Err(misplaced()),
        };
        Ok(Self {
            attrs,
            tokens: tokens.to_vec(),
            keyword,
            name: name.clone(),
            kind,
        })
    }

    pub fn function(&self) -> Option<&Function> {
        match &self.kind {
            Kind::Function(function) => Some(function),
            Kind::Static { .. } => None,
        }
    }

    /// The `const` or `async` before `fn`.
    pub fn qualifier(&self, word: &str) -> Option<&TokenTree> {
        self.tokens[..self.keyword]
            .iter()
            .find(|token| is_word(token, word))
    }

    pub fn attr(&self, name: &str) -> Option<&Attr> {
        self.attrs.iter().find(|attr| attr.is(name))
    }

    /// Whether an attribute below has to see the function as it was written.
    pub fn expands_last(&self) -> bool {
        if self.qualifier("async").is_some() {
            // `#[tokio::main]` and its like make the function sync, and its `.await`s legal.
            let is_entry =
                |attr: &Attr| attr.path.len() > 1 && (attr.is("main") || attr.is("test"));
            return self.attrs.iter().any(is_entry);
        }
        // `#[instrument]` records the names in patterns, which the expansion moves into the body.
        let mut params = self.function().into_iter().flat_map(|f| &f.params);
        self.attr("instrument").is_some() && params.any(|p| matches!(p.binding(), Binding::Pattern))
    }
}

/// The groups and literals are those of `pub(crate)`, `$vis` and `extern "C"`.
fn is_qualifier(token: &TokenTree) -> bool {
    let words = [
        "pub", "default", "const", "async", "safe", "unsafe", "extern",
    ];
    is_any_word(token, &words) || matches!(token, TokenTree::Group(_) | TokenTree::Literal(_))
}

impl Function {
    fn parse(tokens: &[TokenTree], after_name: usize) -> Option<Self> {
        let (head, rest) = tokens.split_at(after_name + tokens::angles_len(&tokens[after_name..]));
        let [parens, tail @ .., body] = rest else {
            return None;
        };
        let parens = tokens::group(parens, Delimiter::Parenthesis)?;
        let params = tokens::list(parens.stream());
        let generics = head.get(after_name + 1..).unwrap_or_default();
        Some(Self {
            head: head.to_vec(),
            generics: tokens::split(generics, tokens::type_len)
                .into_iter()
                .filter_map(generic_name)
                .collect(),
            parens: parens.span(),
            params: tokens::split(&params, tokens::type_len)
                .into_iter()
                .map(Param::parse)
                .collect(),
            tail: tail.to_vec(),
            body: tokens::block(body),
        })
    }

    /// The return type, which is empty if none is written.
    pub fn output(&self) -> &[TokenTree] {
        if !tokens::starts_with(&self.tail, ['-', '>']) {
            return &[];
        }
        let ty = &self.tail[2..];
        &ty[..tokens::type_len(ty)]
    }
}

fn generic_name(param: &[TokenTree]) -> Option<String> {
    match param.iter().find(|token| !is_word(token, "const"))? {
        TokenTree::Ident(name) => Some(name.to_string()),
        _ => None,
    }
}

impl Param {
    fn parse(tokens: &[TokenTree]) -> Self {
        let (attrs, rest) = Attr::parse_all(tokens, &['#']);
        let (pattern, ty) = rest.split_at(tokens::colon(rest).unwrap_or(rest.len()));
        Self {
            attrs,
            pattern: pattern.to_vec(),
            ty: ty.to_vec(),
        }
    }

    pub fn binding(&self) -> Binding {
        let pattern = tokens::flatten(&self.pattern);
        let name = match pattern.as_slice() {
            [TokenTree::Ident(name)] => name,
            [first, TokenTree::Ident(name)] if is_word(first, "mut") => name,
            [.., last] if is_word(last, "self") => return Binding::BorrowedSelf,
            _ => return Binding::Pattern,
        };
        if name == "self" {
            Binding::OwnedSelf(name.clone())
        } else if name == "_" || name.to_string().starts_with(char::is_uppercase) {
            // A capital may be a unit struct, which binds nothing.
            Binding::Pattern
        } else {
            Binding::Name(name.clone())
        }
    }
}

impl Attr {
    /// Splits off the attributes at the front that start with `opening`: `#`, or `#` and `!`.
    pub fn parse_all<'a>(
        mut tokens: &'a [TokenTree],
        opening: &[char],
    ) -> (Vec<Self>, &'a [TokenTree]) {
        let mut attrs = Vec::new();
        while let Some((attr, rest)) = tokens.split_at_checked(opening.len() + 1) {
            let opens = attr.iter().zip(opening).all(|(t, &c)| is_punct(t, c));
            match tokens::group(&attr[opening.len()], Delimiter::Bracket) {
                Some(meta) if opens => attrs.push(Self {
                    tokens: attr.to_vec(),
                    path: path_of(meta),
                }),
                _ => break,
            }
            tokens = rest;
        }
        (attrs, tokens)
    }

    pub fn is(&self, name: &str) -> bool {
        self.path.last().is_some_and(|last| last == name)
    }
}

fn path_of(meta: &Group) -> Vec<String> {
    tokens::flatten(&tokens::list(meta.stream()))
        .iter()
        .filter(|token| !is_punct(token, ':'))
        .take_while(|token| matches!(token, TokenTree::Ident(_)))
        .map(ToString::to_string)
        .collect()
}

impl ToTokens for Attr {
    fn to_tokens(&self, output: &mut TokenStream) {
        output.extend(self.tokens.iter().cloned());
    }
}
