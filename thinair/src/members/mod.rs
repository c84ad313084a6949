//! The written members of a type, as `#[thing]` lists them or as code adds them at run time.

mod method;
mod table;

use std::future::Future;
use std::pin::Pin;

pub use method::Method;
pub use table::{Constant, Field, Impl, Marks, Parameter, Receiver, Signature, Struct};

pub(crate) use self::method::Callable;
use crate::model::BoxError;
use crate::story::Shown;

/// What a written method gave.
pub type Outcome = Result<Shown, BoxError>;

/// Who a written method's result is for. A model is shown only its public part.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// Code, which asked for it by name.
    Code,
    /// A plan.
    Model,
}

/// A written method that has been called.
pub enum Invocation<'a> {
    /// It was sync, and has run.
    Done(Outcome),
    /// It is async, and runs when polled.
    Pending(Pin<Box<dyn Future<Output = Outcome> + Send + 'a>>),
}

/// Everything that is written on one thing.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    pub(crate) of_struct: &'static Struct,
    pub(crate) of_impl: &'static Impl,
    pub(crate) added: &'a [Method],
}

impl Table<'_> {
    pub(crate) fn is_field(&self, name: &str) -> bool {
        self.of_struct.fields.iter().any(|field| field.name == name)
    }

    pub(crate) fn constant(&self, name: &str) -> Option<&'static Constant> {
        self.of_impl.constants.iter().find(|constant| constant.name.eq_ignore_ascii_case(name))
    }

    /// Code on the type wins over code added to one thing.
    pub(crate) fn method(&self, name: &str) -> Option<Callable> {
        let own = self.of_impl.methods.iter().find(|method| method.name == name);
        own.map(Callable::Own).or_else(|| {
            self.added.iter().find(|method| method.name() == name).cloned().map(Callable::Added)
        })
    }

    /// The methods that a model may know of.
    pub(crate) fn methods(&self) -> impl Iterator<Item = Callable> {
        let own = self.of_impl.methods.iter().filter(|method| method.is_public);
        let added = self
            .added
            .iter()
            .filter(|added| self.of_impl.methods.iter().all(|own| own.name != added.name()));
        own.map(Callable::Own).chain(added.cloned().map(Callable::Added))
    }

    /// Whether a member of this name is written but out of reach: private, skipped, or not a method.
    pub(crate) fn is_hidden(&self, name: &str) -> bool {
        self.of_struct.hidden.contains(&name) || self.of_impl.hidden.contains(&name)
    }

    /// Every name that code has taken.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let fields = self.of_struct.fields.iter().map(|field| field.name);
        let constants = self.of_impl.constants.iter().map(|constant| constant.name);
        let methods = self.of_impl.methods.iter().map(|method| method.name);
        let hidden = self.of_struct.hidden.iter().chain(self.of_impl.hidden).copied();
        let own = fields.chain(constants).chain(methods).chain(hidden).map(|name| name as &str);
        own.chain(self.added.iter().map(Method::name))
    }

    /// The written method that `name` is one slip of the finger away from.
    pub(crate) fn near_miss(&self, name: &str) -> Option<&str> {
        let own = self
            .of_impl
            .methods
            .iter()
            .map(|method| method.name)
            .chain(self.of_impl.hidden.iter().copied());
        let mut methods = own.map(|name| name as &str).chain(self.added.iter().map(Method::name));
        // Short names are one letter apart by chance: `lock` and `look`.
        let is_long = name.chars().count() >= 6;
        methods.find(|method| {
            is_long
                && method.len().abs_diff(name.len()) <= 4
                && strsim::osa_distance(method, name) == 1
        })
    }
}
