//! The story as a model reads it: one line for each thing that still holds, in the order it happened.
//!
//! New events are appended, so that a prompt extends the one before it. When they outgrow their
//! budget the older two thirds are folded: only the attributes and definitions that came of it stay.

use std::fmt::Write;

use serde_json::Value;

use super::text::LINE_BREAKS;
use super::{
    Attribute, Call, Ending, Event, Json, Name, Owner, Portrait, Shown, Step, Story, one_line,
};
use crate::members::Table;

/// What an event costs even when it has nothing to say, so that silent ones are folded too.
const EVENT_BYTES: usize = 16;
/// A history this short is told afresh each time, since a value that has been replaced misleads
/// a small model and there is little to gain from keeping it.
const SHORT_HISTORY_BYTES: usize = 600;
/// The budget of a thing that is shown inside another's prompt.
const PORTRAIT_BYTES: usize = 3000;

/// A line, and the highest bar under which it may be told.
type Line = (String, f64);

/// Text for a prompt, with the guesses below a bar left out.
#[derive(Clone, Debug)]
pub(crate) struct Telling {
    pub(crate) text: String,
    bar: f64,
    /// The weakest guess that is in the text.
    pub(crate) leans_on: f64,
}

impl Telling {
    pub(crate) fn new(bar: f64) -> Self {
        Self { text: String::new(), bar, leans_on: 1.0 }
    }

    pub(crate) fn line(&mut self, text: &str, standing: f64) {
        if standing >= self.bar || standing == 1.0 {
            self.text.extend([text, "\n"]);
            self.leans_on = self.leans_on.min(standing);
        }
    }

    fn lines(&mut self, lines: impl IntoIterator<Item = Line>) {
        lines.into_iter().for_each(|(text, standing)| self.line(&text, standing));
    }

    /// Tells of the things that are in a value.
    pub(crate) fn things_in(&mut self, shown: &Shown) {
        self.lines(portraits(shown, 1.0));
    }

    /// Tells what has happened since there were `start` events.
    pub(crate) fn since(&mut self, story: &Story, start: usize) {
        self.lines(
            (start..story.events.len())
                .flat_map(|index| story.event_lines(index, "Now ", self.bar))
                .collect::<Vec<_>>(),
        );
    }
}

/// A telling of a whole story that is kept from one question to the next.
#[derive(Clone, Debug)]
pub(crate) struct Transcript {
    telling: Telling,
    /// The part that events do not change, and how many documents there were when it was written.
    opening: Option<(String, usize)>,
    /// The events before this one are folded.
    fold: usize,
    /// The events before this one are in the text, unless it has to be told afresh.
    told: Option<usize>,
    history_bytes: usize,
    /// The first event in the text that is a yes or a no, which goes when the thing changes.
    verdict: Option<usize>,
}

impl Default for Transcript {
    fn default() -> Self {
        Self {
            telling: Telling::new(0.0),
            opening: None,
            fold: 0,
            told: None,
            history_bytes: 0,
            verdict: None,
        }
    }
}

impl Transcript {
    /// `budget` is in bytes, for the events that are not folded.
    pub(crate) fn tell(
        &mut self,
        story: &Story,
        table: Table,
        bar: f64,
        budget: usize,
    ) -> &Telling {
        let can_append = |&told: &usize| {
            let is_current = told == story.events.len();
            self.telling.bar == bar
                && (is_current
                    || self.history_bytes > SHORT_HISTORY_BYTES
                        && !story.events[told..].iter().any(takes_back)
                        && self.verdict.is_none_or(|event| event >= story.changed_at))
        };
        let appended = self.told.filter(can_append).is_some_and(|told| {
            let before = self.telling.text.len();
            self.telling.since(story, told);
            self.history_bytes +=
                self.telling.text.len() - before + EVENT_BYTES * (story.events.len() - told);
            self.history_bytes <= budget
        });
        if !appended {
            self.retell(story, table, bar, budget);
        }
        let is_verdict =
            |event: &Event| matches!(event, Event::Answered { value: Value::Bool(_), .. });
        let unseen = self.told.filter(|_| appended).unwrap_or(self.fold).max(story.changed_at);
        let first = story.events[unseen..].iter().position(is_verdict).map(|place| unseen + place);
        self.verdict = self.verdict.filter(|_| appended).or(first);
        // A call that is still running will have another ending.
        let is_running =
            |event: &Event| matches!(event, Event::Ran(run) if run.ending == Ending::Unfinished);
        let is_settled = !story.events[self.told.filter(|_| appended).unwrap_or(self.fold)..]
            .iter()
            .any(is_running);
        self.told = is_settled.then_some(story.events.len());
        &self.telling
    }

    /// The bytes that folding could still save.
    pub(crate) fn foldable_bytes(&self) -> usize {
        self.history_bytes
    }

    fn retell(&mut self, story: &Story, table: Table, bar: f64, budget: usize) {
        self.opening.take_if(|(_, documents)| *documents != story.documents.len());
        let lines = || story.opening_lines(table).into_iter().map(|line| line + "\n").collect();
        let (opening, _) = self.opening.get_or_insert_with(|| (lines(), story.documents.len()));
        // A small model believes a description over what has happened since. With documents,
        // saying otherwise is not worth having them read again.
        let when =
            if story.has_changed() && story.documents.is_empty() { "at first, " } else { "" };
        let text = format!("Context: {when}{}\n{opening}", story.subject());
        self.telling = Telling { text, ..Telling::new(bar) };
        let (lines, bytes) = story.history_lines(&mut self.fold, bar, budget);
        self.telling.lines(lines);
        self.history_bytes = bytes;
    }
}

/// Whether lines that were told before this event must now go.
fn takes_back(event: &Event) -> bool {
    match event {
        Event::Forgot { .. } | Event::Document { .. } => true,
        Event::Acted { steps, .. } => steps.iter().any(|step| matches!(step, Step::Delete { .. })),
        _ => false,
    }
}

impl Story {
    /// How the thing appears inside another thing's prompt.
    pub(crate) fn portrait(&self, table: Table) -> Portrait {
        let opening = self.opening_lines(table).into_iter().map(|line| (line, 1.0));
        let (history, _) = self.history_lines(&mut 0, 0.0, PORTRAIT_BYTES);
        let label =
            if self.description.is_empty() { table.of_struct.name } else { &self.description };
        Portrait { label: label.to_owned(), lines: opening.chain(history).collect() }
    }

    fn subject(&self) -> String {
        match &self.answer_to {
            Some(member) => {
                format!("the result of {} of {}", Json(&*words(member)), Json(&*self.description))
            }
            None => Json(&*self.description).to_string(),
        }
    }

    fn opening_lines(&self, table: Table) -> Vec<String> {
        let explained = |line: String, doc: &str| {
            if doc.trim().is_empty() { line } else { format!("{line} ({})", one_line(doc)) }
        };
        let mut lines = Vec::new();
        if !table.of_struct.name.is_empty() && self.answer_to.is_none() {
            lines.push(explained(format!("Type: {}", table.of_struct.name), table.of_struct.doc));
        }
        let documented = table.of_struct.fields.iter().filter(|field| !field.doc.trim().is_empty());
        lines.extend(documented.map(|field| format!("{}: {}", field.name, one_line(field.doc))));
        for constant in table.of_impl.constants {
            // One that cannot be shown is an error when it is asked for.
            let shown = (constant.value)()
                .map(|value| format!("{} = {}", constant.name.to_lowercase(), Json(&value)));
            lines.extend(shown.map(|line| explained(line, constant.doc)));
        }
        for document in &self.documents {
            lines.push("Document:".to_owned());
            let text = document.trim_start_matches('\u{feff}').trim_end().replace("\r\n", "\n");
            lines.extend(text.split(LINE_BREAKS).map(|line| format!("> {line}")));
        }
        lines
    }

    /// What stays of the folded events, then the others. Moves the fold if those do not fit.
    fn history_lines(&self, fold: &mut usize, bar: f64, budget: usize) -> (Vec<Line>, usize) {
        let mut recent = Vec::new();
        let mut bytes = 0;
        for index in (*fold..self.events.len()).rev() {
            let lines = self.event_lines(index, "", bar);
            bytes += EVENT_BYTES + lines.iter().map(|(text, _)| text.len()).sum::<usize>();
            recent.push((lines, bytes));
            if bytes > budget {
                recent.retain(|(_, bytes)| *bytes <= budget / 3);
                *fold = self.events.len() - recent.len();
                break;
            }
        }
        let mut lines = Vec::new();
        if *fold > 0 {
            lines.push((
                format!("({fold} earlier events are left out, but for what still holds)"),
                1.0,
            ));
            let definitions = self.definitions().filter(|(_, definition)| definition.event < *fold);
            lines.extend(
                definitions
                    .filter_map(|(name, definition)| self.definition_line(name, definition.event)),
            );
            let attributes = self.attributes().filter(|(_, attribute)| attribute.event < *fold);
            lines.extend(
                attributes
                    .flat_map(|(name, attribute)| attribute_lines("", &Name(name), attribute)),
            );
        }
        let bytes = recent.last().map_or(0, |(_, bytes)| *bytes);
        lines.extend(recent.into_iter().rev().flat_map(|(lines, _)| lines));
        (lines, bytes)
    }

    /// What an event has to say, leaving out what has been replaced since.
    fn event_lines(&self, index: usize, now: &str, bar: f64) -> Vec<Line> {
        // A yes or a no from before a change is a verdict on how things were, and would be copied.
        let is_outdated = |own: &Attribute| {
            own.owner == Owner::Question && own.shown.value.is_boolean() && !self.is_fresh(own)
        };
        let current =
            |key: &str| self.attribute(key).filter(|own| own.event == index && !is_outdated(own));
        let attribute = |name: &str| {
            current(name)
                .map_or_else(Vec::new, |attribute| attribute_lines(now, &Name(name), attribute))
        };
        match &self.events[index] {
            Event::Field { name, .. } | Event::Set { name, .. } => attribute(name),
            Event::Answered { question, .. } if question.arguments.is_empty() => {
                attribute(&question.name)
            }
            Event::Answered { question, .. } => {
                let answer = current(&question.key());
                answer.map_or_else(Vec::new, |answer| attribute_lines("", question, answer))
            }
            Event::Defined { name, .. } => self.definition_line(name, index).into_iter().collect(),
            Event::Ran(run) => match &run.ending {
                Ending::Returned(result) if result.confidence < bar => {
                    vec![(format!("{} ran", run.call), 1.0)]
                }
                Ending::Returned(result) => [(run.to_string(), result.confidence)]
                    .into_iter()
                    .chain(portraits(result, 1.0))
                    .collect(),
                _ => vec![(run.to_string(), 1.0)],
            },
            Event::Acted { call, steps, confidence, leaned_on, .. } => {
                let standing = confidence.min(*leaned_on);
                let done = format!("Then {} was done", task(call));
                // That the call was made is certain, whatever is thought of its result.
                let mut lines = vec![match steps.last() {
                    Some(Step::Return { value, .. }) if standing >= bar && !value.is_null() => {
                        (format!("{done}: {}", Json(value)), standing)
                    }
                    _ => (done, call.confidence()),
                }];
                for step in steps {
                    match step {
                        Step::Set { name, .. } | Step::Get { name, .. } => {
                            lines.extend(attribute(name))
                        }
                        Step::Define { name, .. } => {
                            lines.extend(self.definition_line(name, index))
                        }
                        Step::Delete { .. } | Step::Call { .. } | Step::Return { .. } => {}
                    }
                }
                lines.dedup();
                lines
            }
            Event::Document { .. } | Event::Forgot { .. } | Event::Refused { .. } => Vec::new(),
        }
    }

    fn definition_line(&self, name: &str, event: usize) -> Option<Line> {
        let definition = self.definition(name).filter(|definition| definition.event == event)?;
        let mark = if definition.is_written() { "" } else { " (imagined)" };
        Some((
            format!("{} means {}{mark}", Json(&*words(name)), Json(&*definition.meaning)),
            definition.confidence,
        ))
    }
}

fn attribute_lines(now: &str, name: &dyn std::fmt::Display, attribute: &Attribute) -> Vec<Line> {
    let (now, mark) = match attribute.owner {
        Owner::Field | Owner::Code if attribute.shown.confidence == 1.0 => (now, ""),
        Owner::Question => ("", " (imagined)"),
        _ => (now, " (imagined)"),
    };
    let line =
        (format!("{now}{name} = {}{mark}", Json(&attribute.shown.value)), attribute.standing());
    [line].into_iter().chain(portraits(&attribute.shown, attribute.standing())).collect()
}

fn portraits(shown: &Shown, standing: f64) -> impl Iterator<Item = Line> {
    shown.things.iter().filter(|thing| !thing.lines.is_empty()).flat_map(move |thing| {
        let heading = (format!("About {}:", Json(&*thing.label)), standing);
        // A frozen document could hold any text here.
        let lines = thing.lines.iter().map(move |(text, own)| {
            (format!("  {}", text.replace(LINE_BREAKS, " ")), own.min(standing))
        });
        [heading].into_iter().chain(lines)
    })
}

/// A member's name as words.
pub(crate) fn words(name: &str) -> String {
    name.replace(|c: char| c == '_' || c.is_control() || LINE_BREAKS.contains(&c), " ")
        .trim()
        .to_owned()
}

/// A call as words: `"tow" with kg = 900`.
fn task(call: &Call) -> String {
    let mut task = Json(&*words(&call.name)).to_string();
    if !call.arguments.is_empty() {
        let _ = write!(task, " with {}", call.listed_arguments());
    }
    task
}
