//! Items as text, for `Thing::source`.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::ToTokens;

/// The tokens as they were written: what is in brackets verbatim, and the rest spaced as usual.
pub fn text(tokens: impl ToTokens) -> String {
    let mut text = String::new();
    let mut is_attached = true;
    let mut is_after_name = false;
    for token in tokens.into_token_stream() {
        let (piece, joins_left, joins_right) = match &token {
            TokenTree::Group(group) => {
                let is_block = group.delimiter() == Delimiter::Brace;
                (verbatim(group), is_after_name && !is_block, false)
            }
            TokenTree::Punct(mark) => {
                let c = mark.as_char();
                let is_arrow = c == '>' && text.ends_with('-');
                let ends_path = c == ':' && text.ends_with(':');
                let joins_right = mark.spacing() == Spacing::Joint && c != '>'
                    || ends_path
                    || matches!(c, '<' | '&' | '.' | '!' | '?');
                (
                    c.to_string(),
                    is_arrow || matches!(c, ',' | ';' | ':' | '<' | '>' | '.' | '!'),
                    joins_right,
                )
            }
            other => (other.to_string(), false, false),
        };
        if !is_attached && !joins_left {
            text.push(' ');
        }
        is_after_name = matches!(&token, TokenTree::Ident(name) if name != "mut")
            || piece == ">" && !text.ends_with('-');
        is_attached = joins_right;
        text += &piece;
    }
    text
}

/// Inside `macro_rules!` the text at a span is the template, with `$name` in it.
fn verbatim(group: &proc_macro2::Group) -> String {
    let squeezed = |tokens: &TokenStream| tokens.to_string().split_whitespace().collect::<String>();
    let is_same = |written: &String| {
        written.parse().is_ok_and(|parsed| squeezed(&parsed) == squeezed(&group.to_token_stream()))
    };
    group.span().source_text().filter(is_same).unwrap_or_else(|| group.to_string())
}
