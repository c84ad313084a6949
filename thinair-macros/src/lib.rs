//! The macros of [thinair](https://docs.rs/thinair), which documents and re-exports them.
//!
//! They parse, check and expand. What the expansions call is in thinair's `__private` module.

mod imagine;
mod names;
mod thing;

use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn thing(options: TokenStream, item: TokenStream) -> TokenStream {
    thing::expand(options.into(), item.into()).into()
}

#[proc_macro]
pub fn imagine(site: TokenStream) -> TokenStream {
    imagine::expand(site.into(), imagine::Mode::Blocking).into()
}

#[proc_macro]
pub fn imagine_async(site: TokenStream) -> TokenStream {
    imagine::expand(site.into(), imagine::Mode::Async).into()
}
