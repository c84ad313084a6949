//! `#[thing]` on a struct or an enum. It adds impls, and never changes the layout.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Field, Generics, Member, Visibility, parse_quote};

use super::attributes::{Options, cfgs, doc};
use super::{Mistakes, source};
use crate::names::{self, private};

struct Listed {
    field: Field,
    member: Member,
    name: String,
    /// Whether a model may see it.
    is_shown: bool,
}

pub fn expand(options: TokenStream, mut item: DeriveInput, mistakes: &mut Mistakes) -> TokenStream {
    let options =
        Options::parse(options, "a type", &["schema", "closed", "model", "check"], mistakes);
    if let (Some(check), false) = (options.get("check"), options.has("schema")) {
        mistakes.add(
            check,
            "`check` is for a type that answers have: write `#[thing(schema, check = ..)]`",
        );
    }
    let is_serialized = options.has("schema") || derives(&item, "Serialize");
    let fields = match &mut item.data {
        Data::Struct(data) => data
            .fields
            .iter_mut()
            .enumerate()
            .map(|(index, field)| list(index, field, &options, is_serialized, mistakes))
            .collect(),
        _ => Vec::new(),
    };
    let generated =
        [members(&item, &fields, &options), accessors(&item, &fields), reach(&item, &options)];
    let check = options.has("schema").then(|| add_derives(&mut item, &options));
    quote! {
        #item
        #[allow(deprecated, non_snake_case, clippy::all, clippy::pedantic)]
        const _: () = { #(#generated)* #check };
    }
}

fn list(
    index: usize,
    field: &mut Field,
    of_type: &Options,
    is_serialized: bool,
    mistakes: &mut Mistakes,
) -> Listed {
    let allowed: &[&str] = if of_type.has("schema") { &["skip", "quoted"] } else { &["skip"] };
    let options = Options::take(&mut field.attrs, "a field", allowed, mistakes);
    if options.has("quoted") {
        field.attrs.push(parse_quote!(#[schemars(extend("x-quoted" = true))]));
    }
    let is_shown = matches!(field.vis, Visibility::Public(_)) && !options.has("skip");
    let has_own_rule =
        field.attrs.iter().filter(|attribute| attribute.path().is_ident("serde")).any(
            |attribute| attribute.to_token_stream().to_string().contains("skip_serializing_if"),
        );
    // A value can also reach a model inside a type that is only `Serialize`. Anywhere else, this
    // is false and the field is written as ever.
    if is_serialized && !is_shown && !has_own_rule {
        field
            .attrs
            .push(parse_quote!(#[serde(skip_serializing_if = "::thinair::__private::is_hidden")]));
    }
    Listed {
        member: field.ident.clone().map_or_else(|| index.into(), Member::Named),
        name: field.ident.as_ref().map_or_else(|| index.to_string(), names::plain),
        is_shown,
        field: field.clone(),
    }
}

/// The generics, with a bound on each parameter that a model would see a value of.
fn shown_generics(item: &DeriveInput) -> Generics {
    let types = match &item.data {
        Data::Struct(data) => data
            .fields
            .iter()
            .filter(|field| matches!(field.vis, Visibility::Public(_)))
            .map(|field| field.ty.to_token_stream())
            .collect(),
        Data::Enum(data) => data
            .variants
            .iter()
            .flat_map(|variant| &variant.fields)
            .map(|field| field.ty.to_token_stream())
            .collect(),
        Data::Union(_) => TokenStream::new(),
    };
    let mut generics = item.generics.clone();
    let bounds = show_bounds(&item.generics, &types);
    generics.make_where_clause().predicates.extend(bounds);
    generics
}

pub fn show_bounds(generics: &Generics, types: &TokenStream) -> Vec<syn::WherePredicate> {
    let names = generics.type_params().map(|parameter| &parameter.ident);
    names
        .filter(|name| mentions(types.clone(), name))
        .map(|name| parse_quote!(#name: ::thinair::Members))
        .collect()
}

fn derives(item: &DeriveInput, name: &str) -> bool {
    let mut lists = item.attrs.iter().filter(|attribute| attribute.path().is_ident("derive"));
    lists.any(|list| mentions(list.to_token_stream(), &quote::format_ident!("{name}")))
}

fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == *name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}

/// An expression that shows what `reference` points to.
pub fn show(reference: &TokenStream, blamed: &impl Spanned) -> TokenStream {
    let private = private();
    quote_spanned!(blamed.span()=> (&&#private::Probe::of(#reference)).__showing().show(#reference))
}

fn members(item: &DeriveInput, fields: &[Listed], options: &Options) -> TokenStream {
    let private = private();
    let (ty, name, doc) = (&item.ident, names::plain(&item.ident), doc(&item.attrs));
    let generics = shown_generics(item);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let generics_text = source::text(&item.generics);
    let (shown, hidden): (Vec<_>, Vec<_>) = fields.iter().partition(|listed| listed.is_shown);
    let described = shown.iter().map(|Listed { field, name, .. }| {
        let (cfgs, doc, ty) =
            (cfgs(&field.attrs), self::doc(&field.attrs), source::text(&field.ty));
        quote!(#cfgs #private::Field { name: #name, doc: #doc, ty: #ty })
    });
    let hidden = hidden.iter().map(|Listed { field, name, .. }| {
        let cfgs = cfgs(&field.attrs);
        quote!(#cfgs #name)
    });
    let contents = match &item.data {
        Data::Enum(data) => variants(data),
        _ => {
            let visits = shown.iter().map(|Listed { field, member, name, .. }| {
                let (cfgs, shown) = (
                    cfgs(&field.attrs),
                    show(&quote_spanned!(field.ty.span()=> &self.#member), &field.ty),
                );
                quote!(#cfgs visit(#name, #shown)?;)
            });
            quote! {
                fn __show(&self) -> #private::Showing { #private::show_fields(self) }
                fn __fields(&self, visit: &mut #private::Visit<'_>) -> ::thinair::Result<()> {
                    let _ = &visit;
                    #(#visits)*
                    ::core::result::Result::Ok(())
                }
            }
        }
    };
    let closed = options.has("closed");
    let model = options.value("model").map_or(quote!(::core::option::Option::None), |function| {
        quote_spanned!(function.span()=> ::core::option::Option::Some(|| {
            static MODEL: #private::TypeModel = #private::TypeModel::new();
            MODEL.get(#function)
        }))
    });
    let marked_impl = names::marked_impl();
    quote! {
        #[allow(unused_imports)]
        use #private::probes::*;

        impl #parameters ::thinair::Members for #ty #arguments #bounds {
            #contents

            fn __table(&self) -> #private::Written<Self> {
                const STRUCT: #private::Struct = #private::Struct {
                    name: #name,
                    doc: #doc,
                    generics: #generics_text,
                    fields: &[#(#described),*],
                    hidden: &[#(#hidden),*],
                    closed: #closed,
                    model: #model,
                };
                let derefs = (&#private::Probe::of(self)).__derefs();
                #private::Written::new(&STRUCT, self.#marked_impl(), derefs)
            }
        }
    }
}

/// An enum shows its variant's name and fields, which are as public as the enum is.
fn variants(data: &syn::DataEnum) -> TokenStream {
    let private = private();
    let arms = data.variants.iter().map(|variant| {
        let (ident, name, cfgs) = (&variant.ident, names::plain(&variant.ident), cfgs(&variant.attrs));
        let members: Vec<_> = variant.fields.members().collect();
        let bindings: Vec<_> = (0..members.len()).map(|index| quote::format_ident!("field{index}")).collect();
        let labels = members.iter().map(|member| member.to_token_stream().to_string());
        let shown = bindings.iter().zip(&variant.fields).map(|(binding, field)| show(&quote!(#binding), &field.ty));
        quote!(#cfgs Self::#ident { #(#members: ref #bindings),* } => #private::show_variant(#name, [#((#labels, #shown)),*]))
    });
    quote!(fn __show(&self) -> #private::Showing { match *self { #(#arms),* } })
}

fn accessors(item: &DeriveInput, fields: &[Listed]) -> TokenStream {
    let private = private();
    let ty = &item.ident;
    let (parameters, arguments, bounds) = item.generics.split_for_impl();
    let accessors = fields.iter().filter_map(|Listed { field, .. }| {
        let Field { attrs, vis, ident, ty, .. } = field;
        let (cfgs, accessor) = (cfgs(attrs), names::field(ident.as_ref()?));
        Some(quote! {
            #cfgs
            #[doc(hidden)]
            #[allow(dead_code)]
            #vis fn #accessor(&self) -> #private::Present<&#ty> { #private::Present(&self.#ident) }
        })
    });
    quote! {
        impl #parameters #ty #arguments #bounds {
            #(#accessors)*

            /// Lets a bare value at a call site get as far as the error that says to wrap it.
            #[doc(hidden)]
            #[allow(dead_code)]
            pub fn __wrap_it_in_a_thing(&self) -> &mut Self { ::core::unreachable!() }
        }
    }
}

/// Which unwritten names a call site may use.
fn reach(item: &DeriveInput, options: &Options) -> TokenStream {
    let private = private();
    let ty = &item.ident;
    let mut generics = shown_generics(item);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let (ty, end) = (
        quote!(#ty #arguments),
        quote!(impl #parameters #private::End for #ty #arguments #bounds {}),
    );
    if !options.has("closed") {
        return quote!(#end impl #parameters ::thinair::Open for #ty #bounds {});
    }
    generics.params.push(parse_quote!(const __NAME: u64));
    generics.make_where_clause().predicates.push(parse_quote!(Self: #private::Listed<__NAME>));
    let (parameters, _, bounds) = generics.split_for_impl();
    quote!(#end #[diagnostic::do_not_recommend] impl #parameters #private::Reach<__NAME> for #ty #bounds {})
}

/// Makes the type usable as an answer, in a crate that depends on neither serde nor schemars.
fn add_derives(item: &mut DeriveInput, options: &Options) -> TokenStream {
    let private = private();
    let wanted = [
        ("Serialize", quote!(serde::Serialize)),
        ("Deserialize", quote!(serde::Deserialize)),
        ("JsonSchema", quote!(schemars::JsonSchema)),
    ];
    let missing: Vec<_> = wanted
        .into_iter()
        .filter(|(name, _)| !derives(item, name))
        .map(|(_, path)| quote!(#private::#path))
        .collect();
    // Helper attributes such as `#[serde(..)]` must come after the derive that knows them.
    item.attrs.insert(0, parse_quote!(#[derive(#(#missing),*)]));
    item.attrs.push(parse_quote!(#[serde(crate = "::thinair::__private::serde")]));
    item.attrs.push(parse_quote!(#[schemars(crate = "::thinair::__private::schemars")]));

    let Some(check) = options.value("check") else { return TokenStream::new() };
    // The derives then make inherent functions, and the impls below put the check after them.
    let (ty, name) = (&item.ident, names::plain(&item.ident));
    item.attrs.push(parse_quote!(#[serde(remote = "Self")]));
    item.attrs.push(parse_quote!(#[schemars(!remote, rename = #name)]));
    let bounded = |bound: TokenStream| {
        let mut generics = item.generics.clone();
        generics
            .type_params_mut()
            .for_each(|parameter| parameter.bounds.push(parse_quote!(#bound)));
        generics
    };
    let (writing, mut reading) =
        (bounded(quote!(serde::Serialize)), bounded(quote!(serde::Deserialize<'de>)));
    reading.params.insert(0, parse_quote!('de));
    let ((writing, arguments, bounds), reading) =
        (writing.split_for_impl(), reading.split_for_impl().0);
    let checked =
        quote_spanned!(check.span()=> #private::checked(Self::deserialize(deserializer)?, #check));
    quote! {
        use #private::serde;

        impl #writing serde::Serialize for #ty #arguments #bounds {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> ::core::result::Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }

        impl #reading serde::Deserialize<'de> for #ty #arguments #bounds {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> ::core::result::Result<Self, D::Error> {
                #checked
            }
        }
    }
}
