//! A thing's story: what it is, what has happened to it, and what follows from that.
//!
//! The events are the record. Attributes and definitions are what replaying them gives.

mod event;
mod shown;
mod telling;
mod text;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

pub use event::{Call, Ending, Event, Run, Step};
pub(crate) use shown::{
    Portrait, capture, capture_whole, is_capturing, note_confidence, note_thing,
};
pub use shown::{Shown, is_hidden};
pub(crate) use telling::{Telling, Transcript, words};
pub(crate) use text::{Json, Name, one_line};

#[derive(Clone, Debug, Default)]
pub(crate) struct Story {
    pub(crate) description: Arc<str>,
    /// For an answer, the member that it is the answer to. The description is then its parent's.
    pub(crate) answer_to: Option<Cow<'static, str>>,
    pub(crate) documents: Vec<String>,
    pub(crate) stateless: bool,
    events: Vec<Event>,
    /// By [`Call::key`].
    attributes: BTreeMap<String, Attribute>,
    definitions: BTreeMap<String, Definition>,
    /// How many events there had been when the thing last changed.
    changed_at: usize,
    has_acted: bool,
    /// How many attributes are fields.
    fields: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Attribute {
    pub(crate) shown: Shown,
    pub(crate) owner: Owner,
    /// The weakest guess that the model could see when it produced this.
    pub(crate) leaned_on: f64,
    /// The index of the event that it came from.
    pub(crate) event: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Owner {
    Field,
    /// Given to `set`.
    Code,
    Plan,
    /// The answer to a question.
    Question,
}

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub(crate) meaning: String,
    /// One if the programmer gave it.
    pub(crate) confidence: f64,
    event: usize,
}

impl Attribute {
    pub(crate) fn is_written(&self) -> bool {
        matches!(self.owner, Owner::Field | Owner::Code)
    }

    /// The highest bar under which a model may see it.
    pub(crate) fn standing(&self) -> f64 {
        self.shown.confidence.min(self.leaned_on)
    }
}

impl Definition {
    pub(crate) fn is_written(&self) -> bool {
        self.confidence == 1.0
    }
}

impl Story {
    #[inline]
    pub(crate) fn new(description: Arc<str>, answer_to: Option<Cow<'static, str>>) -> Self {
        let (documents, events) = (Vec::new(), Vec::new());
        let (attributes, definitions) = (BTreeMap::new(), BTreeMap::new());
        Self {
            description,
            answer_to,
            documents,
            stateless: false,
            events,
            attributes,
            definitions,
            changed_at: 0,
            has_acted: false,
            fields: 0,
        }
    }

    pub(crate) fn events(&self) -> &[Event] {
        &self.events
    }

    pub(crate) fn attribute(&self, key: &str) -> Option<&Attribute> {
        self.attributes.get(key)
    }

    /// The attributes proper, without the answers to questions that took arguments.
    pub(crate) fn attributes(&self) -> impl Iterator<Item = (&str, &Attribute)> {
        let all = self.attributes.iter().map(|(key, attribute)| (key.as_str(), attribute));
        all.filter(|(key, _)| !key.contains(Call::KEY_SEPARATOR))
    }

    pub(crate) fn field_count(&self) -> usize {
        self.fields
    }

    pub(crate) fn definition(&self, name: &str) -> Option<&Definition> {
        self.definitions.get(name)
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = (&str, &Definition)> {
        self.definitions.iter().map(|(name, definition)| (name.as_str(), definition))
    }

    /// Whether the thing is as it was when this attribute was settled.
    pub(crate) fn is_fresh(&self, attribute: &Attribute) -> bool {
        match attribute.owner {
            Owner::Field | Owner::Code => true,
            Owner::Plan => attribute.event + 1 >= self.changed_at,
            // What a plan read on its way is from before the change that the plan made.
            Owner::Question => attribute.event >= self.changed_at,
        }
    }

    /// Whether a plan has acted on the thing since it was described.
    pub(crate) fn has_changed(&self) -> bool {
        self.has_acted
    }

    /// The events since the thing last changed.
    pub(crate) fn since_change(&self) -> &[Event] {
        &self.events[self.changed_at..]
    }

    pub(crate) fn add_document(&mut self, text: String) {
        self.documents.push(text);
        self.events.push(Event::Document { index: self.documents.len() - 1 });
        self.changed_at = self.events.len();
    }

    pub(crate) fn record(&mut self, event: Event) {
        let index = self.events.len();
        let mut changes = true;
        match &event {
            Event::Field { name, value } => self.settle(name, value.clone(), Owner::Field, 1.0),
            Event::Set { name, value } => self.settle(name, value.clone(), Owner::Code, 1.0),
            Event::Answered { question, value, confidence, leaned_on, .. } => {
                self.settle(
                    &question.key(),
                    Shown::guess(value.clone(), *confidence),
                    Owner::Question,
                    *leaned_on,
                );
                changes = false;
            }
            Event::Forgot { name } => {
                // Forgetting a guess reopens that guess. Forgetting a fact may change any answer.
                changes = self.attribute(name).is_some_and(|gone| gone.owner != Owner::Question);
                changes |= self.definitions.remove(name).is_some();
                self.erase(name);
            }
            Event::Defined { name, meaning } => self.define(name, meaning, 1.0),
            Event::Ran(run) => changes = !run.read_only && run.ending != Ending::Declined,
            Event::Acted { steps, leaned_on, .. } => {
                steps.iter().for_each(|step| self.apply(step, *leaned_on))
            }
            Event::Refused { .. } => changes = false,
            Event::Document { .. } => {}
        }
        self.has_acted |= matches!(event, Event::Acted { .. });
        self.events.push(event);
        if changes {
            self.changed_at = index + 1;
        }
    }

    /// Says how the written call that was recorded at `index` ended.
    pub(crate) fn end_run(&mut self, index: usize, ending: Ending) {
        if let Some(Event::Ran(run)) = self.events.get_mut(index) {
            run.ending = ending;
        }
    }

    /// Lets go of what was said about members that have been written since.
    pub(crate) fn retire(&mut self, is_written: impl Fn(&str) -> bool) {
        let attributes =
            self.attributes.iter().filter(|(_, attribute)| attribute.owner != Owner::Field);
        let keys = attributes.map(|(key, _)| key).chain(self.definitions.keys());
        let names = keys.filter_map(|key| key.split(Call::KEY_SEPARATOR).next());
        let mut names: Vec<_> = names.filter(|name| is_written(name)).map(String::from).collect();
        names.dedup();
        for name in names {
            self.record(Event::Forgot { name });
        }
    }

    fn apply(&mut self, step: &Step, leaned_on: f64) {
        match step {
            Step::Set { name, value, confidence } => {
                self.settle(name, Shown::guess(value.clone(), *confidence), Owner::Plan, leaned_on)
            }
            Step::Get { name, value, confidence }
                if self.attribute(name).is_none() && *confidence < 1.0 =>
            {
                self.settle(
                    name,
                    Shown::guess(value.clone(), *confidence),
                    Owner::Question,
                    leaned_on,
                );
            }
            Step::Delete { name, .. } => self.erase(name),
            Step::Define { name, meaning, confidence } => {
                self.define(name, meaning, confidence.min(leaned_on))
            }
            Step::Get { .. } | Step::Call { .. } | Step::Return { .. } => {}
        }
    }

    fn settle(&mut self, key: &str, shown: Shown, owner: Owner, leaned_on: f64) {
        let attribute = Attribute { shown, owner, leaned_on, event: self.events.len() };
        let old = self.attributes.insert(key.to_owned(), attribute);
        self.fields += usize::from(owner == Owner::Field);
        self.fields -= usize::from(old.is_some_and(|old| old.owner == Owner::Field));
    }

    fn define(&mut self, name: &str, meaning: &str, confidence: f64) {
        let definition =
            Definition { meaning: meaning.to_owned(), confidence, event: self.events.len() };
        self.definitions.insert(name.to_owned(), definition);
    }

    fn erase(&mut self, name: &str) {
        let old = self.attributes.remove(name);
        self.fields -= usize::from(old.is_some_and(|old| old.owner == Owner::Field));
        let with_arguments = format!("{name}{}", Call::KEY_SEPARATOR);
        let keys = self.attributes.range(with_arguments.clone()..).map(|(key, _)| key);
        let keys: Vec<_> =
            keys.take_while(|key| key.starts_with(&with_arguments)).cloned().collect();
        for key in keys {
            self.attributes.remove(&key);
        }
    }
}

impl PartialEq for Story {
    fn eq(&self, other: &Self) -> bool {
        fn record(story: &Story) -> impl PartialEq {
            (&story.description, &story.answer_to, &story.documents, story.stateless, &story.events)
        }
        record(self) == record(other)
    }
}
