//! The static data that `#[thing]` generates.

#![allow(missing_docs, reason = "only the macros name these")]

use std::sync::Arc;

use serde_json::Value;

use crate::model::Model;

pub struct Struct {
    pub name: &'static str,
    pub doc: &'static str,
    pub generics: &'static str,
    pub fields: &'static [Field],
    pub hidden: &'static [&'static str],
    pub closed: bool,
    pub model: Option<fn() -> Arc<dyn Model>>,
}

pub struct Field {
    pub name: &'static str,
    pub doc: &'static str,
    pub ty: &'static str,
}

pub struct Impl {
    /// Empty for a type with no marked impl.
    pub header: &'static str,
    pub constants: &'static [Constant],
    pub methods: &'static [Signature],
    pub hidden: &'static [&'static str],
}

pub struct Constant {
    pub name: &'static str,
    pub doc: &'static str,
    pub source: &'static str,
    pub value: fn() -> Result<Value, String>,
}

pub struct Signature {
    pub name: &'static str,
    pub doc: &'static str,
    pub source: &'static str,
    pub receiver: Receiver,
    pub parameters: &'static [Parameter],
    /// The schema of the result of a method with no body. `None` for a written one.
    pub declared: Option<fn() -> Value>,
    pub is_async: bool,
    /// A declared method that is not `pub` is listed too, for its doc, but no plan is offered it.
    pub is_public: bool,
    pub marks: Marks,
}

pub struct Parameter {
    pub name: &'static str,
    pub schema: fn() -> Value,
    pub check: fn(&Value) -> Result<(), String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Receiver {
    /// `&self`
    Shared,
    /// `&mut self`
    Exclusive,
    /// `this: &mut Thing<Self>`
    This,
}

#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub read_only: bool,
    pub repeatable: bool,
    pub confirm: bool,
}

impl Struct {
    pub const NONE: Self = Self {
        name: "",
        doc: "",
        generics: "",
        fields: &[],
        hidden: &[],
        closed: false,
        model: None,
    };
}

impl Impl {
    pub const NONE: Self = Self { header: "", constants: &[], methods: &[], hidden: &[] };
}
