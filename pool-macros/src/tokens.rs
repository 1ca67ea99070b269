//! Small questions about raw tokens.

use proc_macro2::{Delimiter, Group, Ident, Spacing, TokenStream, TokenTree};
use syn::Error;

pub fn list(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

pub fn stream(tokens: &[TokenTree]) -> TokenStream {
    tokens.iter().cloned().collect()
}

pub fn error(tokens: &[TokenTree], message: impl std::fmt::Display) -> Error {
    Error::new_spanned(stream(tokens), message)
}

pub fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

pub fn is_any_word(token: &TokenTree, words: &[&str]) -> bool {
    words.iter().any(|word| is_word(token, word))
}

pub fn is_punct(token: &TokenTree, symbol: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == symbol)
}

pub fn group(token: &TokenTree, delimiter: Delimiter) -> Option<&Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

/// Whether `tokens` starts with a two-character operator such as `::` or `->`.
pub fn starts_with(tokens: &[TokenTree], [first, second]: [char; 2]) -> bool {
    matches!(tokens, [TokenTree::Punct(punct), next, ..]
        if punct.as_char() == first && punct.spacing() == Spacing::Joint && is_punct(next, second))
}

fn ends_with(tokens: &[TokenTree], operator: [char; 2]) -> bool {
    starts_with(&tokens[tokens.len().saturating_sub(2)..], operator)
}

/// Opens the invisible groups in which `macro_rules!` wraps its fragments.
pub fn flatten(tokens: &[TokenTree]) -> Vec<TokenTree> {
    let open = |token: &TokenTree| match group(token, Delimiter::None) {
        Some(fragment) => flatten(&list(fragment.stream())),
        None => vec![token.clone()],
    };
    tokens.iter().flat_map(open).collect()
}

/// A `{ … }`, also when it came as a `$body:block`.
pub fn block(token: &TokenTree) -> Option<Group> {
    match flatten(std::slice::from_ref(token)).as_slice() {
        [only] => group(only, Delimiter::Brace).cloned(),
        _ => None,
    }
}

/// Whether `word` appears at any depth.
pub fn mentions(stream: TokenStream, word: &str) -> bool {
    stream.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), word),
        other => is_word(&other, word),
    })
}

/// The first of `names` that is not a field, a method or the tail of a path.
pub fn find_name(tokens: &[TokenTree], names: &[String]) -> Option<Ident> {
    tokens.iter().enumerate().find_map(|(at, token)| {
        let before = &tokens[..at];
        let qualified =
            ends_with(before, [':', ':']) || before.last().is_some_and(|t| is_punct(t, '.'));
        match token {
            TokenTree::Group(group) => find_name(&list(group.stream()), names),
            TokenTree::Ident(ident) if !qualified && names.contains(&ident.to_string()) => {
                Some(ident.clone())
            }
            _ => None,
        }
    })
}

/// The length of the type or pattern at the front: up to a `,`, a `;`, a `where`, or a `>`
/// that it did not open.
pub fn type_len(tokens: &[TokenTree]) -> usize {
    let mut depth = 0_usize;
    for (at, token) in tokens.iter().enumerate() {
        let closes = is_punct(token, '>') && !ends_with(&tokens[..=at], ['-', '>']);
        let ends = [',', ';'].iter().any(|&end| is_punct(token, end)) || is_word(token, "where");
        if depth == 0 && (closes || ends) {
            return at;
        } else if closes {
            depth -= 1;
        } else if is_punct(token, '<') {
            depth += 1;
        }
    }
    tokens.len()
}

/// The length of the `<…>` at the front, or 0 if there is none.
pub fn angles_len(tokens: &[TokenTree]) -> usize {
    if !tokens.first().is_some_and(|first| is_punct(first, '<')) {
        return 0;
    }
    let mut at = 0;
    while tokens.get(at).is_some_and(|token| !is_punct(token, '>')) {
        at += 1 + type_len(&tokens[at + 1..]);
    }
    tokens.len().min(at + 1)
}

/// The length of the expression at the front: up to a `,` or a `;` outside generic arguments.
pub fn expr_len(tokens: &[TokenTree]) -> usize {
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        if is_punct(token, ',') || is_punct(token, ';') {
            break;
        }
        // After an operand, `<` compares and `<<` shifts.
        let generic = tokens[..at].last().is_none_or(|before| {
            matches!(before, TokenTree::Punct(punct) if !matches!(punct.as_char(), '<' | '?'))
        });
        at += if generic {
            angles_len(&tokens[at..]).max(1)
        } else {
            1
        };
    }
    at
}

/// Splits a list into pieces of the length that `len` gives, dropping the separators.
pub fn split(mut tokens: &[TokenTree], len: fn(&[TokenTree]) -> usize) -> Vec<&[TokenTree]> {
    let mut pieces = Vec::new();
    while !tokens.is_empty() {
        let (piece, rest) = tokens.split_at(len(tokens));
        pieces.push(piece);
        tokens = rest.get(1..).unwrap_or_default();
    }
    pieces
}

/// The position of the `:` between a pattern and its type.
pub fn colon(tokens: &[TokenTree]) -> Option<usize> {
    let mut at = 0;
    while starts_with(&tokens[at..], [':', ':']) || !is_punct(tokens.get(at)?, ':') {
        at += if is_punct(&tokens[at], ':') { 2 } else { 1 };
    }
    Some(at)
}
