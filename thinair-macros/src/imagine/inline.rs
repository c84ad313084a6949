//! `returns = { title: String, tags: [String] }`, which becomes local structs.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Result, Token, Type, braced, bracketed, token};

pub enum Inline {
    Struct(Punctuated<Field, Token![,]>),
    List(Box<Inline>),
    Type(Box<Type>),
}

pub struct Field {
    attributes: Vec<Attribute>,
    name: Ident,
    shape: Inline,
}

impl Parse for Inline {
    fn parse(input: ParseStream) -> Result<Self> {
        let inner;
        if input.peek(token::Brace) {
            braced!(inner in input);
            Ok(Self::Struct(Punctuated::parse_terminated(&inner)?))
        } else if input.peek(token::Bracket) && input.fork().parse::<syn::TypeArray>().is_err() {
            bracketed!(inner in input);
            Ok(Self::List(inner.parse()?))
        } else {
            Ok(Self::Type(input.parse()?))
        }
    }
}

impl Parse for Field {
    fn parse(input: ParseStream) -> Result<Self> {
        let (attributes, name) = (Attribute::parse_outer(input)?, input.parse()?);
        input.parse::<Token![:]>()?;
        Ok(Self { attributes, name, shape: input.parse()? })
    }
}

impl Inline {
    /// The type, after adding the structs that it needs to `structs`.
    pub fn declare(&self, structs: &mut Vec<TokenStream>) -> TokenStream {
        match self {
            Self::Type(named) => quote!(#named),
            Self::List(item) => {
                let item = item.declare(structs);
                quote!(::std::vec::Vec<#item>)
            }
            Self::Struct(fields) => {
                let fields = fields.iter().map(|Field { attributes, name, shape }| {
                    let ty = shape.declare(structs);
                    quote!(#(#attributes)* pub #name: #ty)
                });
                let fields: Vec<_> = fields.collect();
                let name = format_ident!("Returned{}", structs.len(), span = Span::mixed_site());
                structs.push(quote! {
                    #[::thinair::thing(schema)]
                    #[derive(::core::fmt::Debug, ::core::clone::Clone)]
                    struct #name { #(#fields),* }
                });
                quote!(#name)
            }
        }
    }
}
