//! Asking by run-time name, and the bar. The macros are sugar over this.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Answer, Members, Thing};
use crate::imagine::{self, Found, Mode, Query, Scope, Wanted};
use crate::story::capture;
use crate::{Error, Result};

/// A type that an answer can have: anything that is `Deserialize` and `JsonSchema`.
#[diagnostic::on_unimplemented(
    message = "a model cannot be asked for `{Self}`, which has no schema",
    label = "no schema",
    note = "mark the type `#[thing(schema)]`, or derive `Deserialize` and `JsonSchema` for it"
)]
pub trait Returnable: DeserializeOwned + JsonSchema + 'static {
    #[doc(hidden)]
    fn schema() -> Value {
        crate::schema::json_schema::<Self>()
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + 'static> Returnable for T {}

impl Thing {
    /// Runs `work` under a bar: whatever it imagines that is less sure is [`Error::LowConfidence`].
    ///
    /// A plan is checked step by step, before a written method runs and before writes land. Guesses
    /// below the bar are kept from the model, so nothing passes by leaning on one. The bar cannot
    /// be lowered from inside. A thread that you start does not inherit it: for that, use
    /// [`with_min_confidence`](Thing::with_min_confidence).
    ///
    /// ```
    /// use thinair::{Error, Thing, imagine, model::Scripted};
    ///
    /// # let model = Scripted::new().answer("YV1AX8", 0.01);
    /// let mut car = Thing::new("an old estate car").with_model(model);
    /// let vin = Thing::require(0.9, || imagine!(car.vin_number));
    /// assert!(matches!(vin, Err(Error::LowConfidence { .. })));
    /// ```
    pub fn require<R>(bar: f64, work: impl FnOnce() -> Result<R>) -> Result<R> {
        Scope::current().raised_to(bar).enter(work)
    }

    /// [`require`](Self::require) for a future, on whatever thread polls it.
    pub fn require_async<R>(
        bar: f64,
        work: impl Future<Output = Result<R>>,
    ) -> impl Future<Output = Result<R>> {
        Scope::current().raised_to(bar).around(work)
    }
}

impl<T: Members> Thing<T> {
    /// Reads or calls a member by a name that is only known at run time. Written code wins here too.
    pub fn imagine<R: Returnable>(this: &mut Self, query: Query) -> Result<Answer<R>> {
        imagine::now(this.ask(query, 1.0, Mode::Blocking))
    }

    /// [`imagine`](Self::imagine) as a future, for any executor.
    pub fn imagine_async<R: Returnable>(
        this: &mut Self,
        query: Query,
    ) -> impl Future<Output = Result<Answer<R>>> {
        Scope::current().around(this.ask(query, 1.0, Mode::Async))
    }

    /// The thing itself as an `R`.
    ///
    /// Each field of a struct is the attribute of that name. Those that are not written or settled
    /// are asked for together, and each is remembered with its own confidence.
    ///
    /// ```
    /// use thinair::{Thing, json, model::Scripted, thing};
    ///
    /// #[thing(schema)]
    /// struct Country { capital: String, is_landlocked: bool }
    ///
    /// # let model = Scripted::new().answer(json!({"capital": "Bern", "is_landlocked": true}), 0.9);
    /// let mut swiss = Thing::new("Switzerland").with_model(model);
    /// assert_eq!(swiss.returns::<Country>()?.capital, "Bern");
    /// # Ok::<(), thinair::Error>(())
    /// ```
    pub fn returns<R: Returnable>(&mut self) -> Result<Answer<R>> {
        imagine::now(self.gather(None, Mode::Blocking))
    }

    /// [`returns`](Self::returns) as a future.
    pub fn returns_async<R: Returnable>(
        this: &mut Self,
    ) -> impl Future<Output = Result<Answer<R>>> {
        Scope::current().around(this.gather(None, Mode::Async))
    }

    /// [`returns`](Self::returns) with a JSON Schema that is only known at run time.
    pub fn returns_schema(this: &mut Self, schema: &Value) -> Result<Answer> {
        imagine::now(this.gather(Some(schema), Mode::Blocking))
    }

    pub(crate) async fn ask<R: Returnable>(
        &mut self,
        query: Query,
        ceiling: f64,
        mode: Mode,
    ) -> Result<Answer<R>> {
        let found =
            imagine::answer(self, &query, Wanted::of::<R>(&query.name)?, ceiling, mode).await?;
        self.typed(query.name, found)
    }

    async fn gather<R: Returnable>(
        &mut self,
        schema: Option<&Value>,
        mode: Mode,
    ) -> Result<Answer<R>> {
        let query = schema
            .into_iter()
            .fold(Query::read(format!("value as {}", R::schema_name())), Query::with_schema);
        let found = imagine::gather(self, &query, Wanted::of::<R>(&query.name)?, mode).await?;
        self.typed(query.name, found)
    }

    fn typed<R: Returnable>(&self, name: Cow<'static, str>, found: Found) -> Result<Answer<R>> {
        let value =
            R::deserialize(found.value).map_err(|error| Error::member(&name, error.to_string()))?;
        Ok(self.origin().answer(name, value, found.confidence, Some(found.details)))
    }
}

impl Query {
    /// Adds a positional argument. For a type that is only `Serialize`, pass `json!(value)`.
    pub fn with_argument(self, value: impl Members) -> Self {
        self.with_named_argument("", value)
    }

    /// Adds a named argument.
    pub fn with_named_argument(self, name: &str, value: impl Members) -> Self {
        self.with_shown(name, capture(|| value.__show()))
    }
}
