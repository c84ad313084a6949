//! The options inside `#[thing(..)]`, and the other attributes that matter to us.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::{Attribute, Expr, Meta, Path};

use super::Mistakes;

/// The options that were given, out of those allowed in one place.
#[derive(Default)]
pub struct Options(Vec<(Path, Option<Expr>)>);

/// The options that take a function.
const WITH_VALUE: [&str; 2] = ["model", "check"];

impl Options {
    pub fn parse(
        tokens: TokenStream,
        place: &str,
        allowed: &[&str],
        mistakes: &mut Mistakes,
    ) -> Self {
        let mut options = Vec::new();
        let parser = syn::meta::parser(|meta| {
            let Some(name) = allowed.iter().find(|name| meta.path.is_ident(name)) else {
                return Err(meta.error(match allowed {
                    [] => format!("`#[thing]` on {place} takes no options"),
                    _ => format!("the options on {place} are `{}`", allowed.join("`, `")),
                }));
            };
            let value = match (WITH_VALUE.contains(name), meta.value()) {
                (true, Ok(value)) => Some(
                    value
                        .parse::<syn::ExprPath>()
                        .map(Expr::Path)
                        .map_err(|_| meta.error(format!("write `{name} = path::to_function`")))?,
                ),
                (false, Err(_)) => None,
                (true, Err(_)) => {
                    return Err(meta.error(format!("write `{name} = path::to_function`")));
                }
                (false, Ok(_)) => {
                    return Err(meta.error(format!("write `{name}` alone, with no value")));
                }
            };
            options.push((meta.path, value));
            Ok(())
        });
        mistakes.keep(parser.parse2(tokens));
        Self(options)
    }

    /// Takes a member's own `#[thing(..)]` attributes off it.
    pub fn take(
        attributes: &mut Vec<Attribute>,
        place: &str,
        allowed: &[&str],
        mistakes: &mut Mistakes,
    ) -> Self {
        let mut options = Self::default();
        for attribute in attributes.extract_if(.., |attribute| attribute.path().is_ident("thing")) {
            match attribute.meta {
                Meta::List(list) => {
                    options.0.extend(Self::parse(list.tokens, place, allowed, mistakes).0)
                }
                other => mistakes
                    .add(other, format!("on {place}, write `#[thing({})]` or nothing", allowed[0])),
            }
        }
        options
    }

    pub fn get(&self, name: &str) -> Option<&Path> {
        self.0.iter().map(|(path, _)| path).find(|path| path.is_ident(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn value(&self, name: &str) -> Option<&Expr> {
        self.0.iter().find(|(path, _)| path.is_ident(name))?.1.as_ref()
    }
}

/// An expression for the text of a doc comment.
pub fn doc(attributes: &[Attribute]) -> TokenStream {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(&doc.value),
        _ => None,
    });
    quote!(::core::concat!(#(#lines, "\n"),*))
}

/// An attribute macro sees `cfg` unevaluated, so what is generated for a member carries a copy.
pub fn cfgs(attributes: &[Attribute]) -> TokenStream {
    let cfgs = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    cfgs.map(ToTokens::to_token_stream).collect()
}
