//! What a model may see of a value, for the types that `#[thing]` does not mark.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Answer, Thing};
use crate::members::{Caller, Impl, Invocation, Struct};
use crate::story::{Shown, capture, note_confidence, note_thing};

/// The public part of a value, or why it has none.
pub type Showing = Result<Value, String>;
/// Is given each field with its name.
pub type Visit<'a> = dyn FnMut(&str, Result<Shown, String>) -> crate::Result<()> + 'a;
/// Calls a written method by name.
pub type Invoke<T> = for<'a> fn(&'a mut Thing<T>, &str, Value, Caller) -> Invocation<'a>;

/// A type whose public part a model can be shown.
///
/// [`#[thing]`](crate::thing) implements it, with the type's `pub` members. It is also implemented
/// for things, answers, primitives, text, JSON values, and the usual containers of all those.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no public view for a model",
    label = "not a `#[thing]` type",
    note = "mark the type `#[thing]`; to pass any `Serialize` value, wrap it in `json!(..)`"
)]
pub trait Members {
    #[doc(hidden)]
    fn __show(&self) -> Showing;

    /// Visits what counts as written state when the value is a thing's.
    #[doc(hidden)]
    fn __fields(&self, visit: &mut Visit<'_>) -> crate::Result<()> {
        match capture(|| self.__show()) {
            Ok(Shown { value: Value::Object(entries), confidence, things })
                if things.is_empty() =>
            {
                entries
                    .into_iter()
                    .try_for_each(|(name, value)| visit(&name, Ok(Shown::guess(value, confidence))))
            }
            whole => visit("value", whole),
        }
    }

    #[doc(hidden)]
    fn __table(&self) -> Written<Self>
    where
        Self: Sized,
    {
        Written::new(&Struct::NONE, (&Impl::NONE, crate::__private::no_such_method), false)
    }
}

/// A [`Members`] type that is not `closed`. Use it as the bound on a generic receiver.
pub trait Open: Members + End {}

/// The end of a chain of derefs, where a call site puts its fallback.
pub trait End {}

/// Whether a call site may use the name with this hash without its being written.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is closed, and has no member of this name",
    label = "not written or declared",
    note = "check the spelling, or declare it in the `#[thing]` impl: `pub fn name(&self) -> Type;`"
)]
pub trait Reach<const NAME: u64> {}

#[diagnostic::do_not_recommend]
impl<T: Open + ?Sized, const NAME: u64> Reach<NAME> for T {}

/// What `#[thing]` generated for a type.
pub struct Written<T> {
    pub(super) of_struct: &'static Struct,
    pub(super) of_impl: &'static Impl,
    pub(super) invoke: Invoke<T>,
    pub(super) derefs: bool,
}

impl<T> Written<T> {
    /// Joins the struct's part to the marked impl's.
    pub fn new(
        of_struct: &'static Struct,
        (of_impl, invoke): (&'static Impl, Invoke<T>),
        derefs: bool,
    ) -> Self {
        Self { of_struct, of_impl, invoke, derefs }
    }
}

/// The written part of a thing that is made of words alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blank;

impl Members for Blank {
    fn __show(&self) -> Showing {
        Ok(Value::Null)
    }

    fn __fields(&self, _: &mut Visit<'_>) -> crate::Result<()> {
        Ok(())
    }
}

impl End for Blank {}
impl Open for Blank {}

impl<T: Members> Members for Thing<T> {
    fn __show(&self) -> Showing {
        let story = self.story_after(self.assignments().map_err(|error| error.to_string())?);
        Ok(note_thing(story.portrait(self.table())))
    }
}

impl<T: Members> Members for Answer<T> {
    fn __show(&self) -> Showing {
        note_confidence(self.confidence);
        (**self).__show()
    }
}

pub(crate) fn serialized(value: &(impl Serialize + ?Sized)) -> Showing {
    serde_json::to_value(value).map_err(|error| error.to_string())
}

/// `end` types have their fallback, `through` types deref to one that does.
macro_rules! members {
    ($($place:ident [$($generics:tt)*] $ty:ty => |$this:ident| $show:expr;)*) => {$(
        impl<$($generics)*> Members for $ty {
            fn __show(&self) -> Showing {
                let $this = self;
                $show
            }
        }
        members!(@$place [$($generics)*] $ty);
    )*};
    (@end [$($generics:tt)*] $ty:ty) => {
        impl<$($generics)*> End for $ty {}
        impl<$($generics)*> Open for $ty {}
    };
    (@through [$($generics:tt)*] $ty:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)* const NAME: u64> Reach<NAME> for $ty {}
    };
    (@pointer [$($generics:tt)*] $ty:ty) => {};
}

macro_rules! plain {
    ($($ty:ty),*) => { members!($(end [] $ty => |this| serialized(this);)*); };
}

plain!(
    (),
    bool,
    char,
    str,
    Path,
    Value,
    u8,
    u16,
    u32,
    u64,
    u128,
    usize,
    i8,
    i16,
    i32,
    i64,
    i128,
    isize
);

members! {
    // JSON has no NaN, and through text an `f32` keeps its few digits.
    end [] f32 => |this| this.to_string().parse::<f64>().unwrap_or(f64::NAN).__show();
    end [] f64 => |this| Ok(if this.is_finite() { Value::from(*this) } else { this.to_string().into() });
    through [] String => |this| serialized(this);
    through [] PathBuf => |this| serialized(this);

    end [T: Members,] Option<T> => |this| this.as_ref().map_or(Ok(Value::Null), T::__show);
    end [T: Members,] [T] => |this| list(this);
    through [T: Members, const N: usize,] [T; N] => |this| list(this);
    through [T: Members,] Vec<T> => |this| list(this);
    end [T: Members,] VecDeque<T> => |this| list(this);
    end [T: Members,] BTreeSet<T> => |this| list(this);
    end [T: Members, S,] HashSet<T, S> => |this| list(this).map(sorted);
    end [K: Serialize, V: Members,] BTreeMap<K, V> => |this| map(this);
    end [K: Serialize, V: Members, S,] HashMap<K, V, S> => |this| map(this).map(sorted);
    end [A: Members, B: Members,] (A, B) => |this| list([&this.0 as &dyn Members, &this.1]);
    end [A: Members, B: Members, C: Members,] (A, B, C) => |this| list([&this.0 as &dyn Members, &this.1, &this.2]);

    pointer [T: Members + ?Sized,] &T => |this| T::__show(this);
    pointer [T: Members + ?Sized,] &mut T => |this| T::__show(this);
    pointer [T: Members + ?Sized,] Box<T> => |this| T::__show(this);
    pointer [T: Members + ?Sized,] Rc<T> => |this| T::__show(this);
    pointer [T: Members + ?Sized,] Arc<T> => |this| T::__show(this);
    pointer [T: Members + ToOwned + ?Sized,] Cow<'_, T> => |this| T::__show(this);
    pointer [T: Members + Copy,] Cell<T> => |this| this.get().__show();
    pointer [T: Members,] RefCell<T> => |this| this.try_borrow().map_err(|error| error.to_string())?.__show();
    pointer [T: Members,] Mutex<T> => |this| this.lock().unwrap_or_else(PoisonError::into_inner).__show();
    pointer [T: Members,] RwLock<T> => |this| this.read().unwrap_or_else(PoisonError::into_inner).__show();
}

/// Equal hash collections iterate in different orders, which must not look like a change.
fn sorted(mut collection: Value) -> Value {
    match &mut collection {
        Value::Array(items) => items.sort_by_cached_key(Value::to_string),
        Value::Object(entries) => entries.sort_keys(),
        _ => {}
    }
    collection
}

fn list<'a, T: Members + ?Sized + 'a>(items: impl IntoIterator<Item = &'a T>) -> Showing {
    items.into_iter().map(T::__show).collect()
}

fn map<'a, K: Serialize + 'a, V: Members + 'a>(
    entries: impl IntoIterator<Item = (&'a K, &'a V)>,
) -> Showing {
    let entry = |(key, value): (&K, &V)| {
        let key = serialized(key)?;
        Ok((key.as_str().map_or_else(|| key.to_string(), String::from), value.__show()?))
    };
    entries.into_iter().map(entry).collect()
}
