//! `imagine!` and `imagine_async!`.

mod expand;
mod inline;
mod parse;

use proc_macro2::TokenStream;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Blocking,
    Async,
}

pub fn expand(site: TokenStream, mode: Mode) -> TokenStream {
    match syn::parse2(site) {
        Ok(site) => expand::site(&site, mode),
        Err(error) => {
            let error = error.into_compile_error();
            quote::quote!({ #error })
        }
    }
}
