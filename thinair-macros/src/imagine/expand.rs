//! What a call site becomes.
//!
//! Each link is an ordinary method call on the wrapped value, with a local trait behind it. Where
//! the member is written, the language's own lookup finds it. Where it is not, the trait's method
//! hands the arguments back, and the site passes them to the runtime.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

use super::Mode;
use super::parse::{Argument, Link, Returns, Site};
use crate::names::{self, private};

/// A variable that the user's expressions cannot see.
fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

pub fn site(site: &Site, mode: Mode) -> TokenStream {
    let private = private();
    let [answer, error, subject, packed] = ["answer", "error", "subject", "packed"].map(local);
    let mut expansion =
        Expansion { mode, receiver: &site.receiver, structs: Vec::new(), early: Vec::new() };
    let links: Vec<_> = site.links.iter().map(|link| expansion.link(link)).collect();
    let chain = links.into_iter().rev().reduce(|rest, link| {
        let next = subject_of(&answer.to_token_stream());
        quote! {
            match #link {
                ::core::result::Result::Ok(mut #answer) => {
                    #private::Earlier::of(&#answer).before(match #next { mut #subject => #rest })
                }
                ::core::result::Result::Err(#error) => ::core::result::Result::Err(#error),
            }
        }
    });
    let structs = expansion.structs;
    let (names, values): (Vec<_>, Vec<_>) = expansion.early.into_iter().unzip();
    let result = quote!(#private::or_json(0, {
        // The braces move the whole tuple, also into an async block.
        let (#(#names,)* mut #subject,) = { #packed };
        #[allow(unused_imports)]
        use #private::probes::*;
        #(#structs)*
        #chain
    }));
    let result =
        if mode == Mode::Async { quote!(#private::in_scope(async { #result })) } else { result };
    let first = subject_of(&site.receiver);
    // A `match` keeps temporaries, such as a mutex's guard, to the end of the user's statement.
    quote!(match (#(#values,)* #first,) { #packed => #result })
}

fn subject_of(receiver: &TokenStream) -> TokenStream {
    let private = private();
    // Only the type matters here: an answer that has none yet becomes JSON.
    let pinned = quote!(if false {
        #[allow(unused_imports)]
        use #private::probes::*;
        (&&#private::Probe::of(&#receiver)).__pinning();
        ::core::unreachable!()
    });
    quote_spanned!(receiver.span()=> #private::Subject::of(#pinned, #receiver.__wrap_it_in_a_thing()))
}

struct Expansion<'a> {
    mode: Mode,
    receiver: &'a TokenStream,
    /// For inline schemas.
    structs: Vec<TokenStream>,
    /// Arguments that are evaluated before the receiver is borrowed, each with its variable.
    early: Vec<(Ident, TokenStream)>,
}

impl Expansion<'_> {
    /// An argument is left in place, where it keeps its inference. It must come first if it
    /// mentions the receiver or holds another site, or if a future is to own it.
    fn argument(&mut self, argument: &Argument) -> TokenStream {
        let value = argument.value.to_token_stream();
        let mut watched = identifiers(self.receiver.clone());
        watched.extend(["imagine", "imagine_async"].map(String::from));
        let is_owned = self.mode == Mode::Async && !matches!(argument.value, Expr::Closure(_));
        if !is_owned && !identifiers(value.clone()).iter().any(|name| watched.contains(name)) {
            return value;
        }
        let name = Ident::new(
            &format!("early{}", self.early.len()),
            Span::mixed_site().located_at(value.span()),
        );
        self.early.push((name.clone(), value));
        name.to_token_stream()
    }

    fn link(&mut self, link: &Link) -> TokenStream {
        let values: Vec<_> =
            link.arguments.iter().flatten().map(|argument| self.argument(argument)).collect();
        self::link(link, &values, self.mode, &mut self.structs)
    }
}

fn link(
    link: &Link,
    values: &[TokenStream],
    mode: Mode,
    structs: &mut Vec<TokenStream>,
) -> TokenStream {
    let private = private();
    let [subject, origin, out, ask, value, error] =
        ["subject", "origin", "out", "ask", "value", "error"].map(local);
    let Link { name, returns, .. } = link;
    let (text, id, in_trait, marked_impl) =
        (names::plain(name), names::id(name), names::in_trait(name), names::marked_impl());
    let arguments = link.arguments.as_deref().unwrap_or_default();
    let held: Vec<_> =
        (0..arguments.len()).map(|index| local(&format!("argument{index}"))).collect();

    let target = quote_spanned!(name.span()=> (*#subject.value()));
    let Lookup { items, found } = match &link.arguments {
        Some(arguments) => call(name, arguments, values, &target),
        None => read(name, &quote!(#subject.peek())),
    };
    let (awaited, run) = match mode {
        Mode::Blocking => (quote!(), quote!(run(#subject))),
        Mode::Async => (
            quote!(let #out = (&&#private::Probe::of(&#out)).__timing().finish(#out).await;),
            quote!(run_async(#subject).await),
        ),
    };
    let blanks = held.iter().map(|_| quote!(()));
    let shown = arguments.iter().zip(&held).map(|(argument, held)| {
        let name = argument.name.as_ref().map(names::plain).unwrap_or_default();
        let shown = quote_spanned!(argument.value.span()=> (&&#private::Probe::of(&#held)).__showing().show(&#held));
        quote!(.argument(#name, #shown, (&&&#private::Probe::of(&#held)).__passing().show(&#held)))
    });
    let is_call = link.arguments.is_some();
    let begun = quote_spanned!(name.span()=> #ask.begin::<#id, _>(&#subject, #text, #is_call));
    let mut asking = quote!(#begun.seen(#subject.peek().#in_trait(), #subject.peek().#marked_impl().0) #(#shown)*);
    let (mut written, mut pinned, mut typed) = (quote!(answer(#text, #value)), quote!(), quote!());
    match returns {
        Some(Returns::Type(ty)) => typed = quote_spanned!(ty.span()=> ::<#ty>),
        Some(Returns::Inline(inline)) => {
            let ty = inline.declare(structs);
            written = quote!(convert::<#ty>(#text, (&&#private::Probe::of(&#value)).__showing().show(&#value)));
            asking = quote!(#private::Retype::<#ty>::retype(#asking));
            pinned = quote!((&&#private::Probe::of(&#out)).__pinning(););
        }
        None => {}
    }
    let sorted = quote_spanned!(name.span()=> (&&&&#private::Probe::of(&#out)).__sorting().sort(#out, (#(#blanks,)*)));
    quote! {
            match #subject.origin(#text) {
                ::core::result::Result::Err(#error) => ::core::result::Result::Err(#error),
                ::core::result::Result::Ok(#origin) => {
                    #items
                    #[allow(dead_code, non_snake_case)]
                    trait NotInATrait {
                        fn #in_trait(&self) -> &'static str { "" }
                    }
                    impl<T: ?::core::marker::Sized> NotInATrait for T {}
                    let #out = #found;
                    #pinned
                    #awaited
                    let #out = #sorted;
                    #private::typed #typed(match #out {
                        #private::Sorted::Written(#value) => #origin.#written,
                        #private::Sorted::Failed(#error) => {
                            #origin.fail(#text, (&&&#private::Probe::of(&#error)).__failing().boxed(#error))
                        }
                        #private::Sorted::Unwritten(#ask, (#(#held,)*)) => #asking.#run,
                    })
                }
            }
    }
}

/// The items that give a member its fallback, and the expression that finds one or the other.
struct Lookup {
    items: TokenStream,
    found: TokenStream,
}

fn read(name: &Ident, target: &TokenStream) -> Lookup {
    let private = private();
    let (field, constant) = (names::field(name), names::constant(name));
    Lookup {
        items: quote! {
            #[allow(dead_code, non_snake_case)]
            trait Unwritten {
                fn #field(&self) -> #private::Absent { #private::Absent }
                fn #constant(&self) -> #private::Absent { #private::Absent }
            }
            impl<T: ?::core::marker::Sized> Unwritten for T {}
        },
        found: quote!(#target.#field().or(#target.#constant()).or_ask()),
    }
}

fn call(
    name: &Ident,
    arguments: &[Argument],
    values: &[TokenStream],
    target: &TokenStream,
) -> Lookup {
    let private = private();
    let types: Vec<_> = (0..arguments.len()).map(|index| format_ident!("A{index}")).collect();
    let parameters: Vec<_> = (0..arguments.len()).map(|index| format_ident!("a{index}")).collect();
    let mut fallback = name.clone();
    fallback.set_span(Span::call_site());
    // With `&self`, or for every type, the fallback would be found before some written methods.
    let mut items = quote! {
        #[allow(dead_code, non_snake_case, clippy::all)]
        trait Unwritten {
            fn #fallback<R, #(#types),*>(&mut self, #(#parameters: #types),*) -> #private::Unwritten<R, (#(#types,)*)> {
                #private::Unwritten::new((#(#parameters,)*))
            }
        }
        impl<T: #private::End + ?::core::marker::Sized> Unwritten for T {}
    };
    let named = arguments
        .iter()
        .enumerate()
        .filter_map(|(index, argument)| Some((index, argument.name.as_ref()?)));
    let (indices, labels): (Vec<_>, Vec<_>) = named.unzip();
    if !labels.is_empty() {
        let positions = names::positions(name);
        let checks = indices.iter().zip(&labels).map(|(index, label)| {
            quote_spanned!(label.span()=> let _: #private::Position<#index> = #target.#positions().#label;)
        });
        items.extend(quote! {
            #[derive(::core::default::Default)]
            #[allow(dead_code, non_snake_case)]
            struct Positions { #(#labels: #private::Position<#indices>),* }
            #[allow(dead_code, non_snake_case)]
            trait AnyNames {
                fn #positions(&self) -> Positions { ::core::default::Default::default() }
            }
            impl<T: ?::core::marker::Sized> AnyNames for T {}
            #(#checks)*
        });
    }
    Lookup { items, found: quote!(#target.#name(#(#values),*)) }
}

fn identifiers(tokens: TokenStream) -> Vec<String> {
    let of = |token| match token {
        TokenTree::Ident(name) => vec![name.to_string()],
        TokenTree::Group(group) => identifiers(group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(of).collect()
}
