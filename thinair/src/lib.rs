#![doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
#![deny(missing_docs)]

mod confidence;
mod details;
mod error;
mod imagine;
mod members;
pub mod model;
mod schema;
mod story;
mod thing;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

pub use serde_json::{Value, json};
/// Uses a member of a thing, written or not, and gives a `Result<Answer<T>>`.
///
/// | Site | Meaning |
/// |---|---|
/// | `imagine!(car.color)` | a read |
/// | `imagine!(car.tow(&boat, kg = 900))` | a call, with positional and named arguments |
/// | `imagine!(bot.check_posts().summarize())` | a chain, no surer than its least sure link |
/// | `imagine!(mail.extract()).returns::<Invoice>()` | the type of the answer |
/// | `imagine!(mail.extract(returns = Invoice))` | the same, which also serves inside a chain |
/// | `imagine!(vet.picks(returns = { car: String, why: [String] }))` | a type made on the spot |
///
/// A written member wins, asks no model and has confidence 1. Otherwise the type comes from how the
/// answer is used, and failing that it is a JSON [`Value`]. The receiver is a variable,
/// `self.field`, an index of either, or any expression in parentheses.
pub use thinair_macros::imagine;
/// [`imagine!`] as a future, for any executor.
///
/// Requests to the model do not block the executor, and plans may call `async` written methods.
/// Dropping the future stops a plan: the written calls that started are in the story, and none of
/// its imagined writes are.
pub use thinair_macros::imagine_async;
/// Lists a type's `pub` members for the model. It goes on the struct or enum, and on one impl.
///
/// The type stays plain Rust. A method with no body is imagined, with its doc, parameters and
/// result type. A method that takes `this: &mut Thing<Self>` can use [`imagine!`] itself.
///
/// | On | Option | Meaning |
/// |---|---|---|
/// | type | `schema` | it can be an answer or a plan's argument: derives serde and a JSON Schema |
/// | type | `check = path` | with `schema`, a `fn(&Self) -> Result<(), impl Display>` that answers must pass |
/// | type | `closed` | only written and declared members exist |
/// | type | `model = path` | a function that gives the type's model |
/// | member | `skip` | the model never sees it |
/// | field | `quoted` | with `schema`, the value must be found in the thing's documents |
/// | method | `read_only` | it changes nothing: questions may use it, and plans may repeat it |
/// | method | `repeatable` | a plan may call it again with the same arguments |
/// | method | `confirm` | a plan runs it only if [`Thing::with_confirm`]'s hook agrees |
pub use thinair_macros::thing;

pub use crate::confidence::{Calibration, CalibrationError, Evidence, Field};
pub use crate::details::Details;
pub use crate::error::{Error, Result};
pub use crate::imagine::{Limits, Meter, Query, batch};
pub use crate::members::Method;
pub use crate::story::{Call, Ending, Event, Run, Shown, Step};
pub use crate::thing::{Answer, Blank, Members, Open, Returnable, Returns, Thing};

/// What nearly every program needs.
pub mod prelude {
    pub use crate::{Answer, Returns, Thing, imagine, imagine_async, thing};
}
