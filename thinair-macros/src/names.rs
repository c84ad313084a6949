//! The hidden names by which a call site finds what `#[thing]` generated.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;

/// A member's name as the model and the story have it.
pub fn plain(member: &Ident) -> String {
    member.unraw().to_string()
}

fn hidden(kind: &str, member: &Ident) -> Ident {
    format_ident!("__{kind}_{}", plain(member), span = member.span())
}

pub fn field(member: &Ident) -> Ident {
    hidden("field", member)
}

/// `WHEELS` is read as `wheels`.
pub fn constant(member: &Ident) -> Ident {
    format_ident!("__const_{}", plain(member).to_lowercase(), span = member.span())
}

/// Gives a struct with the position of each of a method's parameters.
pub fn positions(member: &Ident) -> Ident {
    hidden("parameters_of", member)
}

/// Gives the name of the trait that a method is written in.
pub fn in_trait(member: &Ident) -> Ident {
    hidden("trait_of", member)
}

/// Gives the marked impl. A second one is a duplicate of it, so the name says what to do.
pub fn marked_impl() -> Ident {
    format_ident!("__merge_the_thing_impls_into_one")
}

/// A name as a const generic argument (FNV-1a).
pub fn id(member: &Ident) -> Literal {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    Literal::u64_suffixed(plain(member).to_lowercase().bytes().fold(0xcbf2_9ce4_8422_2325, mix))
}

pub fn private() -> TokenStream {
    quote!(::thinair::__private)
}
