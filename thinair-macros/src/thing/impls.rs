//! `#[thing]` on an impl: the table that plans use, and the hooks that call sites use.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{GenericArgument, ImplItem, ImplItemConst, ItemImpl, PathArguments, Type, Visibility};

use super::attributes::{Options, cfgs, doc};
use super::data::{show, show_bounds};
use super::method::Method;
use super::{Mistakes, source};
use crate::names::{self, private};

/// The pieces of the expansion, gathered member by member.
#[derive(Default)]
pub struct Table {
    pub constants: Vec<TokenStream>,
    pub signatures: Vec<TokenStream>,
    pub hidden: Vec<TokenStream>,
    /// The arms of the `match` that calls a method by name.
    pub arms: Vec<TokenStream>,
    /// The types that a model is shown values of.
    pub results: TokenStream,
    /// Hidden methods on the type.
    pub hooks: Vec<TokenStream>,
    /// Items that the hooks need.
    pub items: Vec<TokenStream>,
    /// The names that a call site may use even if the type is closed, each with its `cfg`.
    pub listed: Vec<(TokenStream, syn::Ident)>,
}

pub fn expand(options: TokenStream, mut item: ItemImpl, mistakes: &mut Mistakes) -> TokenStream {
    Options::parse(options, "an impl", &[], mistakes);
    if item.trait_.is_some() {
        return trait_impl(item, mistakes);
    }
    check_self_type(&item, mistakes);
    let mut table = Table::default();
    let mut has_public = false;
    for member in &mut item.items {
        if let ImplItem::Const(constant) = member {
            has_public |= is_public(&constant.vis);
            add_constant(constant, &mut table, mistakes);
        } else if let Some(method) = Method::parse(member, mistakes) {
            has_public |= is_public(&method.vis) || method.body.is_none();
            *member = method.expand(&mut table, mistakes);
        }
    }
    if !has_public {
        mistakes.add(&item.self_ty, "a plan sees only `pub` members, and this impl has none: make one `pub`, or remove `#[thing]`");
    }

    let private = private();
    let Table { constants, signatures, hidden, arms, results, hooks, items, listed } = table;
    let (ty, marked_impl, cfgs) = (&item.self_ty, names::marked_impl(), cfgs(&item.attrs));
    let (parameters, _, bounds) = item.generics.split_for_impl();
    let header = source::text(quote!(impl #parameters #ty #bounds));
    let shown = show_bounds(&item.generics, &results);
    let listed = listed.iter().map(|(cfgs, name)| {
        let id = names::id(name);
        quote!(#cfgs impl #parameters #private::Listed<#id> for #ty #bounds {})
    });
    quote! {
        #item
        #cfgs
        #[allow(deprecated, non_snake_case, non_camel_case_types, dead_code, unused, clippy::all, clippy::pedantic)]
        const _: () = {
            use #private::probes::*;
            #(#items)*
            #(#listed)*
            impl #parameters #ty #bounds {
                #(#hooks)*

                #[doc(hidden)]
                pub fn #marked_impl(&self) -> (&'static #private::Impl, #private::Invoke<Self>) where #(#shown),* {
                    let table = const { &#private::Impl {
                        header: #header,
                        constants: &[#(#constants),*],
                        methods: &[#(#signatures),*],
                        hidden: &[#(#hidden),*],
                    } };
                    (table, |this, name, arguments, caller| match name {
                        #(#arms)*
                        _ => #private::no_such_method(this, name, arguments, caller),
                    })
                }
            }
        };
    }
}

pub fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

/// `impl Shelf<u8>` would be found by call sites and missed by plans.
fn check_self_type(item: &ItemImpl, mistakes: &mut Mistakes) {
    let Type::Path(path) = &*item.self_ty else { return };
    let Some(PathArguments::AngleBracketed(arguments)) =
        path.path.segments.last().map(|last| &last.arguments)
    else {
        return;
    };
    let is_parameter = |argument: &GenericArgument| {
        let written = argument.to_token_stream().to_string();
        let types = item.generics.type_params().map(|parameter| parameter.ident.to_string());
        let constants = item.generics.const_params().map(|parameter| parameter.ident.to_string());
        matches!(argument, GenericArgument::Lifetime(lifetime) if lifetime.ident != "static")
            || types.chain(constants).any(|name| name == written)
    };
    if let Some(narrower) = arguments.args.iter().find(|argument| !is_parameter(argument)) {
        mistakes.add(narrower, "a `#[thing]` impl covers the whole type: make this a parameter, as in `impl<T> Shelf<T>`");
    }
}

fn add_constant(constant: &mut ImplItemConst, table: &mut Table, mistakes: &mut Mistakes) {
    let private = private();
    let options = Options::take(&mut constant.attrs, "a const", &["skip"], mistakes);
    let ImplItemConst { attrs, vis, ident, ty, expr, .. } = &*constant;
    let (cfgs, doc, name, accessor) =
        (cfgs(attrs), doc(attrs), names::plain(ident), names::constant(ident));
    table.hooks.push(quote! {
        #cfgs
        #[doc(hidden)]
        #vis fn #accessor(&self) -> #private::Present<#ty> { #private::Present(Self::#ident) }
    });
    if is_public(vis) && !options.has("skip") {
        let (source, shown) = (
            source::text(quote!(#vis const #ident: #ty = #expr;)),
            show(&quote!(&Self::#ident), ty),
        );
        table.results.extend(quote!(#ty));
        table.constants.push(quote!(#cfgs #private::Constant { name: #name, doc: #doc, source: #source, value: || #private::plain(#shown) }));
    } else {
        let name = name.to_lowercase();
        table.hidden.push(quote!(#cfgs #name));
    }
}

/// Plans do not see a trait's methods, but a call site without the trait in scope must not imagine them.
fn trait_impl(mut item: ItemImpl, mistakes: &mut Mistakes) -> TokenStream {
    let name = item.trait_.as_ref().map(|(path, _)| source::text(path));
    let methods = item.items.iter_mut().filter_map(|member| match member {
        ImplItem::Fn(method) => Some(method),
        _ => None,
    });
    let hooks: Vec<_> = methods.filter_map(|method| {
        if let Some(option) = method.attrs.extract_if(.., |attribute| attribute.path().is_ident("thing")).last() {
            mistakes.add(option, "plans do not call a trait's methods: call it from a `pub fn` in the type's own impl, and mark that");
        }
        let (cfgs, hook) = (cfgs(&method.attrs), names::in_trait(&method.sig.ident));
        method.sig.receiver().map(|_| quote!(#cfgs #[doc(hidden)] #[allow(dead_code)] pub fn #hook(&self) -> &'static str { #name }))
    }).collect();
    let (ty, cfgs) = (&item.self_ty, cfgs(&item.attrs));
    let (parameters, _, bounds) = item.generics.split_for_impl();
    quote!(#item #cfgs impl #parameters #ty #bounds { #(#hooks)* })
}
