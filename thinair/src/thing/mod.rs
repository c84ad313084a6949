//! What users hold: [`Thing`] and [`Answer`].

mod answer;
mod asking;
mod frozen;
mod members;
mod operators;
mod python;
mod source;

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde_json::Value;

pub(crate) use self::answer::Origin;
pub use self::answer::{Answer, Returns};
pub use self::asking::Returnable;
pub(crate) use self::members::serialized;
pub use self::members::{Blank, End, Invoke, Members, Open, Reach, Showing, Visit, Written};
use crate::confidence::Calibration;
use crate::imagine::{self, Host, Limits, Meter, Mind, Settings, check_name};
use crate::members::{Caller, Invocation, Method, Table};
use crate::model::{self, IntoModel};
use crate::story::{Call, Event, Owner, Run, Story, capture};
use crate::{Error, Result};

/// A value with a story, whose unwritten members a model imagines.
///
/// It derefs to the value, so fields and written methods are used as ever. Anything that could
/// clash with one of those is an associated function, as on `Rc`. Where a name does clash,
/// `(*thing).name()` reaches the value's.
///
/// ```
/// use thinair::{Thing, imagine, model::Scripted};
///
/// # let model = Scripted::new().answer("grey", 0.2);
/// let mut ferry = Thing::new("a car ferry").with("lanes", 4)?.with_model(model);
/// assert_eq!(imagine!(ferry.lanes)?.confidence, 1.0);
/// assert!(imagine!(ferry.hull_color)?.confidence < 1.0);
/// # Ok::<(), thinair::Error>(())
/// ```
#[derive(Clone)]
pub struct Thing<T = Blank> {
    pub(crate) value: T,
    pub(crate) mind: Mind,
}

impl Thing {
    /// A thing made of words alone.
    pub fn new(description: impl Into<String>) -> Self {
        Self::of(Blank, description)
    }

    /// Sets the model of every thing that has none of its own and whose type has none.
    pub fn defaults(model: impl IntoModel) {
        model::set_process_default(model.into_model());
    }
}

impl<T: Members> Thing<T> {
    /// A thing with a written part.
    pub fn of(value: T, description: impl Into<String>) -> Self {
        let mut thing = Self::assemble(value, Story::new(description.into().into(), None));
        // A field that cannot be shown fails the first question too, which can say so.
        let _ = thing.refresh();
        thing
    }

    fn assemble(value: T, story: Story) -> Self {
        let model = value.__table().of_struct.model.map(|model| model());
        Self { value, mind: Mind::new(story, Arc::new(Settings { model, ..Settings::default() })) }
    }

    /// [`set`](Self::set), as a builder.
    pub fn with(mut self, name: &str, value: impl Members) -> Result<Self> {
        self.set(name, value).map(|()| self)
    }

    /// Gives the thing an attribute that no plan can change.
    ///
    /// It is certain, unless it is or holds an [`Answer`], which keeps its confidence. To vouch for
    /// one, pass `*answer`. For a type that is only `Serialize`, pass `json!(value)`.
    pub fn set(&mut self, name: &str, value: impl Members) -> Result<()> {
        check_name(name)?;
        self.refresh()?;
        let table = self.mind.written.table();
        let is_declared = table.method(name).is_some_and(|method| method.is_declared());
        if (table.names().any(|own| own == name) || table.constant(name).is_some()) && !is_declared
        {
            return Err(Error::member(
                name,
                format!("is written on `{}`: change it there", table.of_struct.name),
            ));
        }
        let value = capture(|| value.__show()).map_err(|fault| cannot_show(name, &fault))?;
        if self
            .mind
            .story
            .attribute(name)
            .is_none_or(|old| old.owner != Owner::Code || old.shown != value)
        {
            self.mind.story.record(Event::Set { name: name.to_owned(), value });
        }
        Ok(())
    }

    /// Takes back an attribute, the answers to a question, or a definition. The next use asks afresh.
    pub fn forget(&mut self, name: &str) {
        let _ = self.refresh();
        if !self.mind.written.table().is_field(name) {
            self.mind.story.record(Event::Forgot { name: name.to_owned() });
        }
    }

    /// Says in words what a method does. That guides calls of it, and lets plans call it.
    pub fn define(&mut self, name: &str, meaning: impl Into<String>) {
        let _ = self.refresh();
        self.mind.story.record(Event::Defined { name: name.to_owned(), meaning: meaning.into() });
    }

    /// An attribute as it stands, with its confidence. It asks no model, and no bar applies.
    pub fn get(&self, name: &str) -> Option<Answer> {
        let story = self.current_story();
        let found = imagine::known(&story, self.table(), name)?;
        Some(self.origin().answer(
            name.to_owned(),
            found.value,
            found.confidence,
            Some(found.details),
        ))
    }

    /// Everything that has happened to the thing, oldest first.
    pub fn story(&self) -> Vec<Event> {
        self.current_story().events().to_vec()
    }

    /// Adds a text that the model reads with every question. It can be as long as the context allows.
    #[must_use]
    pub fn with_document(mut self, text: impl Into<String>) -> Self {
        self.mind.story.add_document(text.into());
        self
    }

    /// Makes the thing record nothing imagined, so that each read is an independent sample.
    #[must_use]
    pub fn stateless(mut self) -> Self {
        self.mind.story.stateless = true;
        self
    }

    /// Adds a written method to this thing alone.
    #[must_use]
    pub fn with_method(mut self, method: Method) -> Self {
        self.mind.written.added.retain(|known| known.name() != method.name());
        self.mind.story.retire(|name| name == method.name());
        self.mind.written.added.push(method);
        self
    }

    /// The model for this thing, its clones and its answers.
    #[must_use]
    pub fn with_model(self, model: impl IntoModel) -> Self {
        self.with_settings(|settings| settings.model = Some(model.into_model()))
    }

    /// Puts everything asked of this thing under a bar, as [`Thing::require`] does.
    #[must_use]
    pub fn with_min_confidence(self, bar: f64) -> Self {
        self.with_settings(|settings| {
            settings.min_confidence = if bar.is_nan() { 1.0 } else { bar.clamp(0.0, 1.0) }
        })
    }

    /// The budget of each call on this thing.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        self.with_settings(|settings| settings.limits = limits)
    }

    /// Counts what this thing spends on a meter, and stops at the meter's cap.
    #[must_use]
    pub fn with_meter(self, meter: Meter) -> Self {
        self.with_settings(|settings| settings.meter = Some(meter))
    }

    /// Decides whether a plan may run a `#[thing(confirm)]` method. The hook is shown the call and
    /// the written calls before it. Without a hook, no such method runs.
    #[must_use]
    pub fn with_confirm(
        self,
        hook: impl Fn(&Call, &[Run]) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.with_settings(|settings| settings.confirm = Some(Arc::new(hook)))
    }

    /// Passes every new confidence through a calibration.
    #[must_use]
    pub fn with_calibration(self, calibration: impl Into<Arc<Calibration>>) -> Self {
        self.with_settings(|settings| settings.calibration = Some(calibration.into()))
    }

    fn with_settings(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.mind.settings));
        self
    }

    /// The written value, without its story.
    pub fn into_inner(this: Self) -> T {
        this.value
    }

    pub(crate) fn has_marked_impl(&self) -> bool {
        !self.table().of_impl.header.is_empty()
    }

    fn table(&self) -> Table<'_> {
        let Written { of_struct, of_impl, .. } = self.value.__table();
        Table { of_struct, of_impl, added: &self.mind.written.added }
    }

    /// An event for each field that code has changed since the story last looked.
    fn assignments(&self) -> Result<Vec<Event>> {
        let story = &self.mind.story;
        let (mut events, mut names, mut known) = (Vec::new(), String::new(), 0);
        self.value.__fields(&mut |name, shown| {
            let value = shown.map_err(|fault| cannot_show(name, &fault))?;
            let old = story.attribute(name).filter(|old| old.owner == Owner::Field);
            known += usize::from(old.is_some());
            names.extend([name, "\0"]);
            if old.is_none_or(|old| old.shown != value) {
                events.push(Event::Field { name: name.to_owned(), value });
            }
            Ok(())
        })?;
        // A map has lost a key, an enum has changed its variant, or a field is no longer `pub`.
        if known < story.field_count() {
            let present: HashSet<_> = names.split('\0').collect();
            let gone = story
                .attributes()
                .filter(|(name, old)| old.owner == Owner::Field && !present.contains(name));
            events.extend(gone.map(|(name, _)| Event::Forgot { name: name.to_owned() }));
        }
        Ok(events)
    }

    /// The story as the next question will find it.
    fn current_story(&self) -> Cow<'_, Story> {
        self.story_after(self.assignments().unwrap_or_default())
    }

    fn story_after(&self, events: Vec<Event>) -> Cow<'_, Story> {
        let mut story = Cow::Borrowed(&self.mind.story);
        events.into_iter().for_each(|event| story.to_mut().record(event));
        story
    }
}

fn cannot_show(name: &str, fault: &str) -> Error {
    Error::member(name, format!("cannot be shown to a model: {fault}"))
}

impl<T: Members> Host for Thing<T> {
    fn mind(&mut self) -> &mut Mind {
        &mut self.mind
    }

    fn refresh(&mut self) -> Result<()> {
        let (table, written) = (self.value.__table(), &mut self.mind.written);
        (written.of_struct, written.of_impl, written.derefs) =
            (table.of_struct, table.of_impl, table.derefs);
        self.assignments()?.into_iter().for_each(|event| self.mind.story.record(event));
        Ok(())
    }

    fn invoke(&mut self, method: &str, arguments: Value, caller: Caller) -> Invocation<'_> {
        (self.value.__table().invoke)(self, method, arguments, caller)
    }
}

impl<T> Deref for Thing<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Thing<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// Things are equal when their values and their stories are.
impl<T: Members + PartialEq> PartialEq for Thing<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value && self.current_story() == other.current_story()
    }
}

impl<T: fmt::Debug> fmt::Debug for Thing<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Thing")
            .field("description", &self.mind.story.description)
            .field("value", &self.value)
            .field("events", &self.mind.story.events().len())
            .finish_non_exhaustive()
    }
}
