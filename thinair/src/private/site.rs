//! The run-time half of a call site.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Impl, Reach, Returnable};
use crate::imagine::{self, Mode, Query, Scope, check_bar};
use crate::model::BoxError;
use crate::story::Shown;
use crate::{Answer, Details, Error, Members, Result, Thing};

/// The receiver of a link: a thing, and how sure it is of itself.
pub struct Subject<'a, T> {
    thing: &'a mut Thing<T>,
    ceiling: f64,
}

#[diagnostic::on_unimplemented(
    message = "`imagine!` needs a `Thing` or an `Answer`, and this is a `{Self}`",
    label = "has no story",
    note = "wrap it first: `let mut thing = Thing::of(value, \"what it is\");`"
)]
pub trait HasStory {
    type Value;

    fn subject(&mut self) -> Subject<'_, Self::Value>;
}

impl<T> HasStory for Thing<T> {
    type Value = T;

    #[inline]
    fn subject(&mut self) -> Subject<'_, T> {
        Subject { thing: self, ceiling: 1.0 }
    }
}

impl<T> HasStory for Answer<T> {
    type Value = T;

    #[inline]
    fn subject(&mut self) -> Subject<'_, T> {
        Subject {
            ceiling: if self.confidence.is_nan() { 0.0 } else { self.confidence.min(1.0) },
            thing: &mut self.thing,
        }
    }
}

impl<'a, T> Subject<'a, T> {
    #[inline]
    pub fn of<S: HasStory<Value = T>>((): (), receiver: &'a mut S) -> Self {
        receiver.subject()
    }

    #[inline]
    pub fn value(&mut self) -> &mut T {
        &mut self.thing.value
    }

    #[inline]
    pub fn peek(&self) -> &T {
        &self.thing.value
    }

    /// Taken before the member is used, since its result may borrow the thing.
    #[inline]
    pub fn origin(&self, name: &str) -> Result<Origin> {
        if self.ceiling < 1.0 {
            let bar = Scope::current().raised_to(self.thing.mind.settings.min_confidence).bar();
            check_bar(name, self.ceiling, bar, || Value::Null)?;
        }
        Ok(Origin { parent: self.thing.origin(), confidence: self.ceiling })
    }
}

/// Makes the answer of a written member.
pub struct Origin {
    parent: crate::thing::Origin,
    confidence: f64,
}

impl Origin {
    #[inline]
    pub fn answer<R>(self, name: &'static str, value: R) -> Result<Answer<R>> {
        Ok(self.parent.answer(name, value, self.confidence, None))
    }

    /// For a site with an inline schema, whose type the written member cannot name.
    pub fn convert<R: DeserializeOwned>(
        self,
        name: &'static str,
        shown: Result<Shown, String>,
    ) -> Result<Answer<R>> {
        let value =
            shown.and_then(|shown| R::deserialize(shown.value).map_err(|error| error.to_string()));
        self.answer(
            name,
            value.map_err(|fault| {
                Error::member(
                    name,
                    format!("is written with another type than this site asks for: {fault}"),
                )
            })?,
        )
    }

    pub fn fail<R>(self, name: &str, error: BoxError) -> Result<Answer<R>> {
        Err(Error::written(name, error))
    }
}

/// What the earlier links of a chain ran and spent.
pub struct Earlier(Option<Box<Details>>);

impl Earlier {
    #[inline]
    pub fn of<T>(answer: &Answer<T>) -> Self {
        Self(answer.details.clone())
    }

    #[inline]
    pub fn before<R>(self, mut result: Result<Answer<R>>) -> Result<Answer<R>> {
        if let Some(earlier) = self.0 {
            let details = match &mut result {
                Ok(answer) => &mut **answer.details.get_or_insert_default(),
                Err(error) => error.details_mut(),
            };
            details.calls.splice(..0, earlier.calls);
            details.usage += earlier.usage;
        }
        result
    }
}

/// What using a member came to. `M` is what asks the model, and `A` the arguments for it.
pub enum Sorted<T, E, M, A> {
    Written(T),
    Failed(E),
    Unwritten(M, A),
}

/// What a site's fallback gives: its arguments, and the type that the site is to infer.
pub struct Unwritten<R, A> {
    pub(super) arguments: A,
    result: PhantomData<fn() -> R>,
}

impl<R, A> Unwritten<R, A> {
    pub fn new(arguments: A) -> Self {
        Self { arguments, result: PhantomData }
    }
}

type Arguments = Vec<(&'static str, Result<Shown, String>)>;

/// What a method with no body gives.
#[must_use = "a method with no body does nothing by itself: call it through `imagine!`"]
pub struct Declared<R> {
    arguments: Arguments,
    result: PhantomData<fn() -> R>,
}

impl<R> Declared<R> {
    pub fn new<const N: usize>(arguments: [(&'static str, Result<Shown, String>); N]) -> Self {
        Self { arguments: arguments.into(), result: PhantomData }
    }
}

/// A field or a const that is written.
pub struct Present<T>(pub T);

pub struct Absent;

impl<T> Present<T> {
    #[inline]
    pub fn or<U>(self, _: U) -> Self {
        self
    }

    #[inline]
    pub fn or_ask(self) -> T {
        self.0
    }
}

impl Absent {
    #[inline]
    pub fn or<U>(self, other: U) -> U {
        other
    }

    pub fn or_ask<R>(self) -> Unwritten<R, ()> {
        Unwritten::new(())
    }
}

/// A member for the runtime, before the site has said which.
pub struct Unasked<R> {
    /// The arguments of a declared method, which has named them itself.
    declared: Option<Arguments>,
    result: PhantomData<fn() -> R>,
}

pub struct Asking<R> {
    query: Query,
    has_arguments: bool,
    is_listed: bool,
    result: PhantomData<fn() -> R>,
}

impl<R> Unasked<R> {
    pub(super) fn new(declared: Option<Declared<R>>) -> Self {
        Self { declared: declared.map(|declared| declared.arguments), result: PhantomData }
    }

    pub fn begin<const NAME: u64, T: Reach<NAME> + Members>(
        self,
        subject: &Subject<T>,
        name: &'static str,
        is_call: bool,
    ) -> Asking<R> {
        let has_arguments = self.declared.is_some();
        let query = if is_call { Query::call(name) } else { Query::read(name) };
        let query = self
            .declared
            .into_iter()
            .flatten()
            .fold(query, |query, (name, shown)| query.with_shown(name, shown));
        Asking {
            query,
            has_arguments,
            is_listed: subject.thing.has_marked_impl(),
            result: PhantomData,
        }
    }
}

impl<R> Asking<R> {
    /// Refuses a member that the site can tell is written, or that plans would be blind to.
    pub fn seen(mut self, in_trait: &str, marked_impl: &Impl) -> Self {
        if !in_trait.is_empty() {
            self.query.fault = Some(format!(
                "is written in the trait `{in_trait}`: bring that into scope, and call it as a method"
            ));
        } else if !self.is_listed && !marked_impl.header.is_empty() {
            let header = marked_impl.header;
            self.query.fault = Some(format!(
                "cannot be imagined, because plans cannot see `{header}`: give the struct the same bounds"
            ));
        }
        self
    }

    /// `whole` is for a method that turns out to be written, in the table.
    pub fn argument(
        mut self,
        name: &str,
        shown: Result<Shown, String>,
        whole: Result<Shown, String>,
    ) -> Self {
        if !self.has_arguments {
            self.query = self.query.with_shown(name, shown);
            self.query.whole_arguments.push(whole.ok().map(|whole| whole.value));
        }
        self
    }

    pub fn run<T: Members>(self, subject: Subject<T>) -> Result<Answer<R>>
    where
        R: Returnable,
    {
        imagine::now(subject.thing.ask(self.query, subject.ceiling, Mode::Blocking))
    }

    pub async fn run_async<T: Members>(self, subject: Subject<'_, T>) -> Result<Answer<R>>
    where
        R: Returnable,
    {
        subject.thing.ask(self.query, subject.ceiling, Mode::Async).await
    }
}

/// Stands where [`Unasked`] would at a site whose member is written, in code that never runs.
pub struct Nobody;

impl Nobody {
    pub fn begin<const NAME: u64, T>(self, _: &Subject<T>, _: &str, _: bool) -> Self {
        self
    }

    pub fn seen(self, _: &str, _: &Impl) -> Self {
        self
    }

    pub fn argument(self, _: &str, _: Result<Shown, String>, _: Result<Shown, String>) -> Self {
        self
    }

    pub fn run<T, R>(self, _: Subject<T>) -> Result<Answer<R>> {
        unreachable!("a written member is never asked for")
    }

    pub async fn run_async<T, R>(self, subject: Subject<'_, T>) -> Result<Answer<R>> {
        self.run(subject)
    }
}

/// Lets an inline schema decide the type, whatever the member was written or declared to give.
pub trait Retype<R> {
    type Asking;

    fn retype(self) -> Self::Asking;
}

impl<R, Old> Retype<R> for Asking<Old> {
    type Asking = Asking<R>;

    fn retype(self) -> Asking<R> {
        Asking {
            query: self.query,
            has_arguments: self.has_arguments,
            is_listed: self.is_listed,
            result: PhantomData,
        }
    }
}

impl<R> Retype<R> for Nobody {
    type Asking = Self;

    fn retype(self) -> Self {
        self
    }
}

#[inline]
pub fn typed<R>(result: Result<Answer<R>>) -> Result<Answer<R>> {
    result
}

/// Makes JSON the type of an answer that nothing else gives one.
///
/// The site passes a literal `0`. If `R` is known, only the `u8` impl fits. If it is not, the
/// literal falls back to `i32`, whose impl settles `R`.
#[inline]
pub fn or_json<R, I: OrJson<R>>(_: I, result: Result<Answer<R>>) -> Result<Answer<R>> {
    result
}

pub trait OrJson<R> {}

impl<R> OrJson<R> for u8 {}

impl OrJson<Value> for i32 {}

/// A future that is made under a bar stays under it, wherever it is awaited.
pub fn in_scope<F: Future>(future: F) -> impl Future<Output = F::Output> {
    Scope::current().around(future)
}
