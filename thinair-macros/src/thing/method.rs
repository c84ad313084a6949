//! One method of a marked impl, with or without a body.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{
    Attribute, Block, FnArg, GenericArgument, ImplItem, Pat, PathArguments, ReceiverKind,
    ReturnType, Signature, Token, Type, Visibility, parse_quote,
};

use super::attributes::{Options, cfgs, doc};
use super::data::show;
use super::impls::{Table, is_public};
use super::{Mistakes, source};
use crate::names::{self, private};

pub struct Method {
    attributes: Vec<Attribute>,
    options: Options,
    pub vis: Visibility,
    signature: Signature,
    pub body: Option<Block>,
}

#[derive(Clone, Copy, PartialEq)]
enum Receiver {
    Shared,
    Exclusive,
    This,
}

struct Parameter<'a> {
    name: Ident,
    ty: &'a Type,
}

const MARKS: [&str; 3] = ["read_only", "repeatable", "confirm"];

impl Method {
    pub fn parse(member: &ImplItem, mistakes: &mut Mistakes) -> Option<Self> {
        let bodiless = |input: ParseStream| {
            let method = (Attribute::parse_outer(input)?, input.parse()?, input.parse()?, None);
            input.parse::<Token![;]>().map(|_| method)
        };
        let (mut attributes, vis, signature, body) = match member.clone() {
            ImplItem::Fn(method) => (method.attrs, method.vis, method.sig, Some(method.block)),
            ImplItem::Verbatim(tokens) => bodiless.parse2(tokens).ok()?,
            _ => return None,
        };
        let options = Options::take(
            &mut attributes,
            "a method",
            &["skip", MARKS[0], MARKS[1], MARKS[2]],
            mistakes,
        );
        Some(Self { attributes, options, vis, signature, body })
    }

    /// Adds the method to the table, and gives the item that stays in the impl.
    pub fn expand(&self, table: &mut Table, mistakes: &mut Mistakes) -> ImplItem {
        let is_offered = is_public(&self.vis) && !self.options.has("skip");
        let receiver = self.receiver().filter(|_| is_offered || self.body.is_none());
        let is_listed = receiver.is_some() && self.check_listable(mistakes);
        let (cfgs, name) = (cfgs(&self.attributes), names::plain(&self.signature.ident));
        match receiver.filter(|_| is_listed) {
            Some(receiver) => self.list(receiver, is_offered, table),
            None => table.hidden.push(quote!(#cfgs #name)),
        }
        if let Some(mark) = MARKS.iter().find_map(|mark| self.options.get(mark)) {
            if self.body.is_none() {
                mistakes.add(
                    mark,
                    "this marks what written code does: give the method a body, or remove the mark",
                );
            } else if receiver.is_none() {
                mistakes.add(mark, "no plan can call this method: make it `pub`, with `&self`, `&mut self` or `this: &mut Thing<Self>`, or remove the mark");
            }
        }
        if self.receiver().is_some() {
            self.add_positions(table);
        }
        let Self { attributes, vis, signature, .. } = self;
        match &self.body {
            Some(body) => ImplItem::Verbatim(quote!(#(#attributes)* #vis #signature #body)),
            None => self.stub(mistakes),
        }
    }

    fn receiver(&self) -> Option<Receiver> {
        let of_reference =
            |is_mutable| if is_mutable { Receiver::Exclusive } else { Receiver::Shared };
        match self.signature.inputs.first()? {
            FnArg::Receiver(receiver) => match &receiver.kind {
                ReceiverKind::Reference(_, _, mutability) => {
                    Some(of_reference(mutability.is_some()))
                }
                ReceiverKind::Typed(_, ty) => {
                    referent(ty).map(|(_, is_mutable)| of_reference(is_mutable))
                }
                _ => None,
            },
            FnArg::Typed(first) => {
                let is_this = matches!(&*first.pat, Pat::Ident(pattern) if pattern.ident == "this");
                let (referent, _) = referent(&first.ty)?;
                (is_this && first_argument_of("Thing", referent).is_some())
                    .then_some(Receiver::This)
            }
        }
    }

    fn parameters(&self) -> Vec<Parameter<'_>> {
        let typed = self.signature.inputs.iter().skip(1).filter_map(|input| match input {
            FnArg::Typed(typed) => Some(typed),
            FnArg::Receiver(_) => None,
        });
        let named = typed.enumerate().map(|(index, typed)| Parameter {
            name: match &*typed.pat {
                Pat::Ident(pattern) => pattern.ident.clone(),
                _ => format_ident!("argument{index}"),
            },
            ty: &typed.ty,
        });
        named.collect()
    }

    fn check_listable(&self, mistakes: &mut Mistakes) -> bool {
        let generics = &self.signature.generics;
        let generic = generics
            .type_params()
            .map(Spanned::span)
            .chain(generics.const_params().map(Spanned::span));
        let parameters = self.parameters();
        let anonymous = parameters.iter().filter(|parameter| {
            matches!(referent(parameter.ty).map_or(parameter.ty, |(ty, _)| ty), Type::ImplTrait(_))
        });
        let Some(span) = generic.chain(anonymous.map(|parameter| parameter.ty.span())).next()
        else {
            return true;
        };
        let advice = if self.body.is_some() { ", or mark the method `#[thing(skip)]`" } else { "" };
        mistakes.0.push(syn::Error::new(
            span,
            format!("a plan cannot choose a type: name a concrete one{advice}"),
        ));
        false
    }

    fn list(&self, receiver: Receiver, is_offered: bool, table: &mut Table) {
        let private = private();
        let Self { attributes, options, vis, signature, body } = self;
        let (cfgs, doc, name) = (cfgs(attributes), doc(attributes), names::plain(&signature.ident));
        let end = body.as_ref().map_or(quote!(;), |body| quote!(#body));
        let source = source::text(quote!(#vis #signature #end));
        let parameters = self.parameters().into_iter().map(|parameter| {
            let (name, ty) = (parameter.label(), parameter.owned());
            if body.is_some() {
                quote_spanned!(parameter.ty.span()=> #private::Parameter { name: #name, schema: <#ty as #private::Argument>::schema, check: |value| <#ty as #private::Argument>::read(value).map(::core::mem::drop) })
            } else {
                // A declared method may take things, which only code can pass.
                quote!(#private::Parameter { name: #name, schema: || (&#private::Probe::<#ty>::NEW).__schema(), check: |_| ::core::result::Result::Ok(()) })
            }
        });
        let declared = match body {
            Some(_) => quote!(::core::option::Option::None),
            None => {
                let result = self.declared_result();
                quote_spanned!(signature.output.span()=> ::core::option::Option::Some(<#result as #private::Returnable>::schema))
            }
        };
        let [read_only, repeatable, confirm] = MARKS.map(|mark| options.has(mark));
        let is_async = signature.asyncness.is_some() && body.is_some();
        let receiver_name = match receiver {
            Receiver::Shared => quote!(Shared),
            Receiver::Exclusive => quote!(Exclusive),
            Receiver::This => quote!(This),
        };
        table.signatures.push(quote! {
            #cfgs
            #private::Signature {
                name: #name,
                doc: #doc,
                source: #source,
                receiver: #private::Receiver::#receiver_name,
                parameters: &[#(#parameters),*],
                declared: #declared,
                is_async: #is_async,
                is_public: #is_offered,
                marks: #private::Marks { read_only: #read_only, repeatable: #repeatable, confirm: #confirm },
            }
        });
        table.listed.push((cfgs.clone(), signature.ident.clone()));
        if body.is_some() {
            let (output, invocation) = (&signature.output, self.invocation(receiver));
            table.results.extend(quote!(#output));
            table.arms.push(quote!(#cfgs #name => #invocation,));
        }
    }

    /// Calls the method on `this` with the JSON object `arguments`.
    fn invocation(&self, receiver: Receiver) -> TokenStream {
        let private = private();
        let Signature { ident, asyncness, output, .. } = &self.signature;
        let values = self.parameters().into_iter().map(|parameter| {
            let (name, ty) = (parameter.label(), parameter.owned());
            let borrow = parameter.borrowed().map(|_| quote!(&mut));
            let arguments = quote!(arguments);
            quote_spanned!(parameter.ty.span()=> #borrow <#ty as #private::Argument>::read(&#arguments[#name])?)
        });
        let this = if receiver == Receiver::This { quote!(this) } else { quote!(&mut **this) };
        let awaited = asyncness.map(|_| quote!(.await));
        let blamed = match output {
            ReturnType::Type(_, ty) => ty.span(),
            ReturnType::Default => ident.span(),
        };
        let shown = show(&quote!(&value), &blamed);
        let outcome = quote! {
            match Self::#ident(#this, #(#values),*) #awaited {
                out => match (&&#private::Probe::of(&out)).__fallibility().split(out) {
                    ::core::result::Result::Ok(value) => #private::outcome(match caller {
                        #private::Caller::Code => (&&&#private::Probe::of(&value)).__passing().show(&value),
                        #private::Caller::Model => #shown,
                    }),
                    ::core::result::Result::Err(error) => ::core::result::Result::Err((&&&#private::Probe::of(&error)).__failing().boxed(error)),
                },
            }
        };
        match asyncness {
            Some(_) => {
                quote!(#private::Invocation::Pending(::std::boxed::Box::pin(async move { #outcome })))
            }
            None => quote!(#private::Invocation::Done((|| -> #private::Outcome { #outcome })())),
        }
    }

    fn add_positions(&self, table: &mut Table) {
        let private = private();
        let Self { attributes, vis, signature, .. } = self;
        let (cfgs, hook) = (cfgs(attributes), names::positions(&signature.ident));
        let positions = format_ident!("parameters_of_{}", names::plain(&signature.ident));
        let fields =
            self.parameters().into_iter().enumerate().map(|(index, Parameter { mut name, .. })| {
                name.set_span(Span::call_site());
                quote!(pub #name: #private::Position<#index>)
            });
        table.items.push(quote!(#cfgs #[doc(hidden)] #[derive(::core::default::Default)] pub struct #positions { #(#fields),* }));
        table.hooks.push(quote!(#cfgs #[doc(hidden)] #vis fn #hook(&self) -> #positions { ::core::default::Default::default() }));
    }

    /// What `imagine!` gives, which is also what it will give once the method has a body.
    fn declared_result(&self) -> Type {
        let ReturnType::Type(_, ty) = &self.signature.output else { return parse_quote!(()) };
        let ty = first_argument_of("Result", ty).unwrap_or(ty);
        referent(ty).map_or_else(
            || ty.clone(),
            |(ty, _)| parse_quote!(<#ty as ::std::borrow::ToOwned>::Owned),
        )
    }

    /// The body of a declared method, which hands its arguments to the call site.
    fn stub(&self, mistakes: &mut Mistakes) -> ImplItem {
        let private = private();
        let Self { attributes, vis, signature, .. } = self;
        if !matches!(self.receiver(), Some(Receiver::Shared | Receiver::Exclusive)) {
            mistakes.add(
                &signature.ident,
                "a method with no body is imagined from its thing: take `&self` or `&mut self`",
            );
        }
        let shown = self.parameters().into_iter().map(|parameter| {
            let (label, name) = (parameter.label(), &parameter.name);
            let shown = show(&quote!(&#name), parameter.ty);
            quote!((#label, #shown))
        });
        let result = self.declared_result();
        let signature = Signature {
            asyncness: None,
            output: parse_quote!(-> #private::Declared<#result>),
            ..signature.clone()
        };
        ImplItem::Verbatim(quote! {
            #(#attributes)*
            #[allow(clippy::all, clippy::pedantic)]
            #vis #signature {
                #[allow(unused_imports)]
                use #private::probes::*;
                #private::Declared::new([#(#shown),*])
            }
        })
    }
}

impl Parameter<'_> {
    /// Its name for the model, without the underscore that marks it as unused.
    fn label(&self) -> String {
        let name = names::plain(&self.name);
        name.strip_prefix('_')
            .filter(|rest| rest.starts_with(char::is_alphabetic))
            .unwrap_or(&name)
            .to_owned()
    }

    /// What it refers to, if a plan has to make that and lend it.
    fn borrowed(&self) -> Option<&Type> {
        let is_text = |ty: &Type| matches!(ty, Type::Path(path) if path.path.is_ident("str") || path.path.segments.last().is_some_and(|last| last.ident == "Path"));
        referent(self.ty).map(|(ty, _)| ty).filter(|ty| !is_text(ty))
    }

    /// The type that is read from JSON. `&str` borrows from the JSON itself.
    fn owned(&self) -> Type {
        struct Elide;
        impl VisitMut for Elide {
            fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
                *lifetime = syn::Lifetime::new("'_", lifetime.span());
            }
        }

        let mut ty = match self.borrowed() {
            Some(Type::Slice(slice)) => {
                let item = &slice.elem;
                parse_quote!(::std::vec::Vec<#item>)
            }
            other => other.unwrap_or(self.ty).clone(),
        };
        Elide.visit_type_mut(&mut ty);
        ty
    }
}

/// What a reference refers to, and whether it is mutable.
fn referent(ty: &Type) -> Option<(&Type, bool)> {
    match ty {
        Type::Reference(reference) => Some((&reference.elem, reference.mutability.is_some())),
        Type::Group(group) => referent(&group.elem),
        _ => None,
    }
}

fn first_argument_of<'a>(name: &str, ty: &'a Type) -> Option<&'a Type> {
    let Type::Path(path) = ty else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == name)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    }
}
