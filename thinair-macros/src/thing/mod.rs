//! `#[thing]`, on a struct, an enum or an impl.
//!
//! The user's item always comes back, even after a mistake, so that one mistake is one message.

mod attributes;
mod data;
mod impls;
mod method;
mod source;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Item};

/// Every mistake in an item, to be reported together.
#[derive(Default)]
struct Mistakes(Vec<Error>);

impl Mistakes {
    fn add(&mut self, at: impl quote::ToTokens, message: impl std::fmt::Display) {
        self.0.push(Error::new_spanned(at, message));
    }

    fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(error)).ok()
    }
}

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut mistakes = Mistakes::default();
    let expanded = match mistakes.keep(syn::parse2(item.clone())) {
        Some(Item::Struct(item)) => data::expand(options, item.into(), &mut mistakes),
        Some(Item::Enum(item)) => data::expand(options, item.into(), &mut mistakes),
        Some(Item::Impl(item)) => impls::expand(options, item, &mut mistakes),
        Some(_) => {
            mistakes.0.push(Error::new(
                proc_macro2::Span::call_site(),
                "`#[thing]` goes on a struct, an enum or an impl",
            ));
            item
        }
        None => item,
    };
    let errors = mistakes.0.into_iter().map(Error::into_compile_error);
    quote!(#(#errors)* #expanded)
}
