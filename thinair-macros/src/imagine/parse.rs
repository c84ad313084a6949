//! `receiver.link.link(arguments, name = value, returns = Type)`

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Result, Token, Type, parenthesized, token};

use super::inline::Inline;

pub struct Site {
    pub receiver: TokenStream,
    pub links: Vec<Link>,
}

pub struct Link {
    pub name: Ident,
    /// `None` for a read.
    pub arguments: Option<Vec<Argument>>,
    pub returns: Option<Returns>,
}

pub struct Argument {
    pub name: Option<Ident>,
    pub value: Expr,
}

pub enum Returns {
    Type(Box<Type>),
    Inline(Inline),
}

const USAGE: &str = "write `imagine!(thing.attribute)` or `imagine!(thing.method(..))`";

impl Parse for Site {
    fn parse(input: ParseStream) -> Result<Self> {
        let receiver = receiver(input)?;
        let mut links: Vec<Link> = Vec::new();
        while input.parse::<Option<Token![.]>>()?.is_some() {
            if input.peek(Token![await]) {
                return Err(input.error("write `imagine_async!(..).await`"));
            }
            links.push(input.parse()?);
        }
        if input.peek(Token![?]) {
            return Err(
                input.error("put the `?` after the macro: a chain stops at its first error")
            );
        }
        input.parse::<Option<Token![,]>>()?;
        if links.is_empty() && input.is_empty() {
            return Err(Error::new_spanned(receiver, USAGE));
        }
        if !input.is_empty() {
            return Err(input.error(format!("{USAGE}; any other receiver goes in parentheses")));
        }
        Ok(Self { receiver, links })
    }
}

/// A variable, `self.field`, an index of either, or anything in parentheses.
fn receiver(input: ParseStream) -> Result<TokenStream> {
    let first: TokenTree = input.parse().map_err(|error| Error::new(error.span(), USAGE))?;
    let mut receiver = match &first {
        TokenTree::Ident(_) | TokenTree::Group(_) => first.to_token_stream(),
        _ => return Err(Error::new(first.span(), USAGE)),
    };
    if matches!(&first, TokenTree::Ident(name) if name == "self") {
        let ahead = input.fork();
        let field = ahead.parse::<Token![.]>().and_then(|_| ahead.parse::<syn::Member>());
        // With nothing after it, the name is a member of `self`, as in a trait's impl for a thing.
        if let (Ok(field), true) = (field, ahead.peek(Token![.]) || ahead.peek(token::Bracket)) {
            syn::parse::discouraged::Speculative::advance_to(input, &ahead);
            receiver.extend(quote!(.#field));
        }
    }
    while input.peek(token::Bracket) {
        input.parse::<TokenTree>()?.to_tokens(&mut receiver);
    }
    Ok(receiver)
}

impl Parse for Link {
    fn parse(input: ParseStream) -> Result<Self> {
        let name: Ident = input.parse()?;
        if input.peek(Token![::]) {
            return Err(
                input.error("give the type as `returns = T`, or as `imagine!(..).returns::<T>()`")
            );
        }
        if !input.peek(token::Paren) {
            return Ok(Self { name, arguments: None, returns: None });
        }
        let list;
        parenthesized!(list in input);
        let (mut arguments, mut returns) = (Vec::<Argument>::new(), None);
        while !list.is_empty() {
            let is_named =
                list.peek(Ident::peek_any) && list.peek2(Token![=]) && !list.peek2(Token![==]);
            let name = is_named.then(|| list.parse::<Ident>()).transpose()?;
            if let Some(name) = &name {
                list.parse::<Token![=]>()?;
                let is_taken = arguments.iter().any(|earlier| earlier.name.as_ref() == Some(name));
                if is_taken || (name == "returns" && returns.is_some()) {
                    return Err(Error::new(name.span(), format!("`{name}` is given twice")));
                }
            }
            if name.as_ref().is_some_and(|name| name == "returns") {
                returns = Some(list.parse()?);
            } else {
                arguments.push(Argument { name, value: list.parse()? });
            }
            if !list.is_empty() {
                list.parse::<Token![,]>()?;
            }
        }
        Ok(Self { name, arguments: Some(arguments), returns })
    }
}

impl Parse for Returns {
    fn parse(input: ParseStream) -> Result<Self> {
        Ok(match input.parse()? {
            Inline::Type(named) => Self::Type(named),
            inline => Self::Inline(inline),
        })
    }
}
