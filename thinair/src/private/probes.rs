//! Choices that depend on a type which only the call site knows.
//!
//! Each is made by method lookup on a [`Probe`] behind some references: the trait whose impl has
//! the most of them is tried first. It gives a tag, and the tag's own method does the work.

use std::fmt::{Debug, Display};
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::site::{Declared, Nobody, Sorted, Unasked, Unwritten};
use super::{Impl, Invoke, no_such_method};
use crate::model::BoxError;
use crate::story::{Shown, capture, capture_whole};
use crate::{Answer, Members, Thing};

pub struct Probe<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: ?Sized> Probe<T> {
    pub const NEW: Self = Self(PhantomData);

    pub fn of(_: &T) -> Self {
        Self::NEW
    }
}

/// One trait for each rank, since a type that is not known yet would fit several in a rank.
macro_rules! probe {
    ($method:ident: $($Trait:ident { $([$($generics:tt)*] $probe:ty => $Tag:ident;)* })*) => {$(
        pub trait $Trait {
            type Tag;

            fn $method(&self) -> Self::Tag;
        }

        $(impl<$($generics)*> $Trait for $probe {
            type Tag = tags::$Tag;

            #[inline]
            fn $method(&self) -> Self::Tag {
                tags::$Tag
            }
        })*
    )*};
}

// How a value is shown to a model.
probe! { __showing:
    __ShowsMembers { [T: Members + ?Sized] &Probe<T> => Public; }
    __ShowsSerialized { [T: ?Sized] Probe<T> => Serialized; }
}

// How a value is passed to code.
probe! { __passing:
    __PassesSerialized { [T: Serialize + ?Sized] &&Probe<T> => Whole; }
    __PassesMembers { [T: Members + ?Sized] &Probe<T> => Public; }
    __PassesNothing { [T: ?Sized] Probe<T> => Opaque; }
}

// What using a member gave.
probe! { __sorting:
    __SortsSpecial {
        [R, A] &&&Probe<Unwritten<R, A>> => NotWritten;
        [R] &&&Probe<Declared<R>> => Bodiless;
        [T: ToOwned + ?Sized] &&&Probe<&T> => Borrowed;
        [T: ToOwned + ?Sized] &&&Probe<Option<&T>> => MaybeBorrowed;
        [T: ToOwned + ?Sized, E] &&&Probe<Result<&T, E>> => FallibleBorrowed;
    }
    __SortsFallible { [T, E] &&Probe<Result<T, E>> => Fallible; }
    __SortsFuture { [F: Future] &Probe<F> => Unawaited; }
    __SortsPlain { [T] Probe<T> => Plain; }
}

probe! { __fallibility:
    __IsFallible { [T, E] &Probe<Result<T, E>> => Fallible; }
    __IsInfallible { [T] Probe<T> => Plain; }
}

probe! { __timing:
    __IsFuture { [F: Future] &Probe<F> => Unawaited; }
    __IsReady { [T] Probe<T> => Plain; }
}

// How a written method's error is kept.
probe! { __failing:
    __FailsWithError { [E: Into<BoxError>] &&Probe<E> => AsError; }
    __FailsWithDisplay { [E: Display] &Probe<E> => AsDisplay; }
    __FailsWithDebug { [E] Probe<E> => AsDebug; }
}

// A result that nothing has given a type is JSON, where one is needed on the spot.
probe! { __pinning:
    __PinsJson {
        [] &Probe<Answer<Value>> => Plain;
        [A] &Probe<Unwritten<Value, A>> => Plain;
    }
    __PinsNothing { [T: ?Sized] Probe<T> => Plain; }
}

pub trait __HasSchema {
    fn __schema(&self) -> Value;
}

impl<T: JsonSchema + ?Sized> __HasSchema for Probe<T> {
    fn __schema(&self) -> Value {
        crate::schema::json_schema::<T>()
    }
}

pub trait __HasNoSchema {
    fn __schema(&self) -> Value {
        Value::Bool(true)
    }
}

impl<T: ?Sized> __HasNoSchema for &Probe<T> {}

pub trait __Derefs {
    fn __derefs(&self) -> bool {
        true
    }
}

impl<T: Deref + ?Sized> __Derefs for Probe<T> {}

pub trait __DoesNotDeref {
    fn __derefs(&self) -> bool {
        false
    }
}

impl<T: ?Sized> __DoesNotDeref for &Probe<T> {}

/// A marked impl has an inherent method of this name, which is found first.
pub trait __HasNoMarkedImpl: Sized {
    fn __merge_the_thing_impls_into_one(&self) -> (&'static Impl, Invoke<Self>) {
        (&Impl::NONE, no_such_method)
    }
}

impl<T> __HasNoMarkedImpl for T {}

impl<T> Thing<T> {
    #[doc(hidden)]
    #[inline]
    pub fn __wrap_it_in_a_thing(&mut self) -> &mut Self {
        self
    }
}

impl<T> Answer<T> {
    #[doc(hidden)]
    #[inline]
    pub fn __wrap_it_in_a_thing(&mut self) -> &mut Self {
        self
    }
}

/// What `#[thing]` can show of a type that it does not know.
#[diagnostic::on_unimplemented(
    message = "a model cannot be shown a `{Self}`",
    label = "neither `#[thing]` nor `Serialize`",
    note = "mark the type `#[thing]` or derive `Serialize` for it; a member can be kept from the model with `#[thing(skip)]`"
)]
pub trait __Showable: Serialize {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + ?Sized> __Showable for T {}

#[diagnostic::on_unimplemented(
    message = "this method is async",
    label = "write `imagine_async!(..).await`"
)]
pub trait __NotAsync {}

mod tags {
    use std::convert::Infallible;

    use super::*;

    pub struct Public;
    pub struct Serialized;
    pub struct Whole;
    pub struct Opaque;
    pub struct NotWritten;
    pub struct Bodiless;
    pub struct Borrowed;
    pub struct MaybeBorrowed;
    pub struct FallibleBorrowed;
    pub struct Unawaited;
    pub struct Fallible;
    pub struct Plain;
    pub struct AsError;
    pub struct AsDisplay;
    pub struct AsDebug;

    type Written<T, E, A> = Sorted<T, E, Nobody, A>;

    impl Public {
        pub fn show<T: Members + ?Sized>(self, value: &T) -> Result<Shown, String> {
            capture(|| value.__show())
        }
    }

    impl Serialized {
        pub fn show<T: __Showable + ?Sized>(self, value: &T) -> Result<Shown, String> {
            capture(|| crate::thing::serialized(value))
        }
    }

    impl Whole {
        pub fn show<T: Serialize + ?Sized>(self, value: &T) -> Result<Shown, String> {
            capture_whole(|| crate::thing::serialized(value))
        }
    }

    impl Opaque {
        /// The compiler has already complained that it cannot be shown.
        pub fn show<T: ?Sized>(self, _: &T) -> Result<Shown, String> {
            Err("it is not `Serialize`".into())
        }
    }

    impl NotWritten {
        pub fn sort<R, A, B>(
            self,
            out: Unwritten<R, A>,
            _: B,
        ) -> Sorted<R, Infallible, Unasked<R>, A> {
            Sorted::Unwritten(Unasked::new(None), out.arguments)
        }
    }

    impl Bodiless {
        pub fn sort<R, B>(
            self,
            out: Declared<R>,
            blanks: B,
        ) -> Sorted<R, Infallible, Unasked<R>, B> {
            Sorted::Unwritten(Unasked::new(Some(out)), blanks)
        }
    }

    impl Borrowed {
        #[inline]
        pub fn sort<T: ToOwned + ?Sized, B>(
            self,
            out: &T,
            _: B,
        ) -> Written<T::Owned, Infallible, B> {
            Sorted::Written(out.to_owned())
        }
    }

    impl MaybeBorrowed {
        pub fn sort<T: ToOwned + ?Sized, B>(
            self,
            out: Option<&T>,
            _: B,
        ) -> Written<Option<T::Owned>, Infallible, B> {
            Sorted::Written(out.map(T::to_owned))
        }
    }

    impl FallibleBorrowed {
        pub fn sort<T: ToOwned + ?Sized, E, B>(
            self,
            out: Result<&T, E>,
            blanks: B,
        ) -> Written<T::Owned, E, B> {
            Fallible.sort(out.map(T::to_owned), blanks)
        }
    }

    impl Unawaited {
        pub fn sort<F: Future + __NotAsync, B>(
            self,
            _: F,
            blanks: B,
        ) -> Written<F::Output, Infallible, B> {
            Sorted::Unwritten(Nobody, blanks)
        }

        pub fn finish<F: Future>(self, future: F) -> F {
            future
        }
    }

    impl Fallible {
        #[inline]
        pub fn sort<T, E, B>(self, out: Result<T, E>, _: B) -> Written<T, E, B> {
            out.map_or_else(Sorted::Failed, Sorted::Written)
        }

        pub fn split<T, E>(self, out: Result<T, E>) -> Result<T, E> {
            out
        }
    }

    impl Plain {
        #[inline]
        pub fn sort<T, B>(self, out: T, _: B) -> Written<T, Infallible, B> {
            Sorted::Written(out)
        }

        pub fn split<T>(self, out: T) -> Result<T, Infallible> {
            Ok(out)
        }

        pub fn finish<T>(self, out: T) -> std::future::Ready<T> {
            std::future::ready(out)
        }
    }

    impl AsError {
        pub fn boxed(self, error: impl Into<BoxError>) -> BoxError {
            error.into()
        }
    }

    impl AsDisplay {
        pub fn boxed(self, error: impl Display) -> BoxError {
            error.to_string().into()
        }
    }

    impl AsDebug {
        pub fn boxed(self, error: impl Debug) -> BoxError {
            format!("{error:?}").into()
        }
    }
}
