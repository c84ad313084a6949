//! The words of a prompt: one preamble, then the story, then the question.
//!
//! It is all one user message, because a server that is short of room may drop whole messages
//! without a word.

use std::borrow::Cow;
use std::fmt::Write;

use super::consult::Form;
use super::plan::Task;
use super::query::is_yes_or_no;
use crate::model::{Message, Role};
use crate::schema::Shape;
use crate::story::{Call, Json, Story, Telling, one_line, words};

const PREAMBLE: &str = "Where something is not stated, make your best guess.";

/// `fault` is the last reply and the reason why it was sent back.
pub(super) fn messages(
    context: &str,
    form: &Form,
    is_yes_or_no: bool,
    stated_key: Option<&str>,
    fault: Option<&(String, String)>,
) -> Vec<Message> {
    let mut content = format!("{context}\n{}", form.question);
    if is_yes_or_no {
        content += "Answer:";
    } else if !form.question.ends_with("JSON.\n") {
        let _ = write!(content, "{}Answer in JSON: {}", form.shape.notes(), form.shape.outline());
    }
    if let Some(key) = stated_key {
        let _ = write!(
            content,
            "\nEnd the JSON object with the key \"{key}\": the probability, from 0 to 1, that your answer is right."
        );
    }
    if let Some((reply, reason)) = fault {
        let _ = write!(
            content,
            "\n\nYou answered {}. That was not accepted: {}. Answer again.",
            Json(&*clipped(reply)),
            one_line(&clipped(reason))
        );
    }
    content.truncate(content.trim_end().len());
    vec![
        Message { role: Role::System, content: PREAMBLE.to_owned() },
        Message { role: Role::User, content },
    ]
}

pub(super) fn clipped(text: &str) -> Cow<'_, str> {
    match text.split_at(text.floor_char_boundary(400)) {
        (_, "") => text.into(),
        (start, _) => format!("{start}...").into(),
    }
}

/// The things among a call's arguments, which come before the question about them.
pub(super) fn arguments(task: &Task, bar: f64) -> Telling {
    let mut telling = Telling::new(bar);
    task.call.arguments.iter().for_each(|(_, shown)| telling.things_in(shown));
    telling
}

/// `has_changed` is whether anything has happened since the thing was described.
pub(super) fn question(task: &Task, has_changed: bool) -> String {
    let (name, doc) = (words(&task.call.name), one_line(&task.doc));
    let with = match task.call.arguments[..] {
        [] => String::new(),
        _ => format!(", with {}", task.call.listed_arguments()),
    };
    if let Some(asked) = doc.strip_suffix('?') {
        return format!("Question: {asked}{with}?\n");
    }
    let now = if has_changed { " now" } else { "" };
    let asked = match name.split_once(' ') {
        Some((verb, rest)) if is_yes_or_no(&task.call.name) => match verb {
            "has" => format!("does it have {rest}"),
            _ => format!("{verb} it {rest}"),
        },
        _ => format!("what is its {name}"),
    };
    format!("Question: {asked}{now}{with}?{}\n", meaning(&doc))
}

pub(super) fn action(action: &Task) -> String {
    format!("Task: {}{}\n", in_words(&action.call), meaning(&one_line(&action.doc)))
}

/// `tow kg = 900`
pub(super) fn in_words(call: &Call) -> String {
    format!("{} {}", words(&call.name), call.listed_arguments()).trim_end().to_owned()
}

fn meaning(doc: &str) -> String {
    if doc.is_empty() { String::new() } else { format!(" ({doc})") }
}

/// The question for several attributes at once.
pub(super) fn attributes(story: &Story, shape: &Shape) -> String {
    let names: Vec<_> = shape.fields().iter().map(|field| words(&field.name)).collect();
    format!("Question: what are its {}?\n{}", names.join(", "), extraction_rule(story, shape))
}

/// What is not in the documents is absent, where the type has a way to say so.
pub(super) fn extraction_rule(story: &Story, shape: &Shape) -> &'static str {
    let can_be_absent = |shape: &Shape| shape.accepts_null() && !shape.is_any();
    let applies =
        can_be_absent(shape) || shape.fields().iter().any(|field| can_be_absent(&field.shape));
    if applies && !story.documents.is_empty() {
        "Use null for what the document does not say.\n"
    } else {
        ""
    }
}
