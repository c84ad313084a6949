//! Decides whether a reply is an answer, and if not, what to tell the model.

use std::collections::BTreeMap;

use serde_json::Value;

use super::consult::{Form, Manner};
use super::{evidence, reply};
use crate::confidence::Evidence;
use crate::model::Reply;
use crate::schema::{Conformed, Decision, Node, Openings};
use crate::story::Story;

/// Ways of not answering.
const EVASIONS: [&str; 8] = [
    "unknown",
    "n/a",
    "unspecified",
    "not specified",
    "not stated",
    "not provided",
    "not mentioned",
    "i don't know",
];

pub(super) const CUT_OFF: &str = "it was cut off at the limit on its length";

pub(super) struct Accepted {
    pub(super) conformed: Conformed,
    pub(super) stated: Option<f64>,
    /// By path.
    pub(super) evidence: BTreeMap<String, Evidence>,
}

/// A reply that is sent back.
pub(super) struct Fault {
    pub(super) reply: String,
    pub(super) reason: String,
    pub(super) is_evasion: bool,
}

impl<T: Into<String>> From<T> for Fault {
    fn from(reason: T) -> Self {
        Self { reply: String::new(), reason: reason.into(), is_evasion: false }
    }
}

/// `context` is the story as the model was told it.
pub(super) fn accept(
    reply: &Reply,
    form: &Form,
    manner: Manner,
    story: &Story,
    context: &str,
) -> Result<Accepted, Fault> {
    if manner == Manner::OneWord {
        let (value, span) = reply::yes_or_no(&reply.text).ok_or("it is neither yes nor no")?;
        let words: &[&str] =
            if span.len() <= "yes".len() { &["yes", "no"] } else { &["true", "false"] };
        let mut conformed = (form.fit)(&Node::scalar(value.into(), span))?;
        conformed
            .decisions
            .iter_mut()
            .for_each(|decision| decision.openings = Openings::among(words));
        return Ok(Accepted { conformed, stated: None, evidence: BTreeMap::new() });
    }
    if reply.cut_off {
        return Err(format!("{CUT_OFF}, so it must be shorter").into());
    }
    let mut node = reply::find_json(&reply.text)?;
    let stated = match manner {
        Manner::Stated(key) => Some(take_probability(&mut node, key)?),
        _ => None,
    };
    let conformed = (form.fit)(&node)?;
    let mut evidence = BTreeMap::new();
    for Decision { path, openings, quoted, .. } in &conformed.decisions {
        if !*quoted && !openings.free.contains('"') {
            continue;
        }
        match conformed.value.pointer(path) {
            Some(value @ (Value::String(_) | Value::Number(_))) if *quoted => {
                let place = evidence::find(value, &story.documents);
                let place = place.ok_or_else(|| {
                    format!("{value} is not in the documents: copy it from there")
                })?;
                evidence.insert(path.clone(), place);
            }
            Some(Value::String(text)) if is_evasion(text, form, context) => {
                return Err(evaded(openings));
            }
            _ => {}
        }
    }
    Ok(Accepted { conformed, stated, evidence })
}

fn take_probability(node: &mut Node, key: &str) -> Result<f64, String> {
    let stated = node.remove(key).and_then(|stated| stated.to_value().as_f64());
    stated
        .filter(|p| (0.0..=1.0).contains(p))
        .ok_or_else(|| format!("\"{key}\" must be a number from 0 to 1"))
}

/// "Unknown" is an answer where the story or the question says so itself.
fn is_evasion(text: &str, form: &Form, context: &str) -> bool {
    let text = text.trim().trim_end_matches('.');
    EVASIONS.iter().find(|evasion| text.eq_ignore_ascii_case(evasion)).is_some_and(|evasion| {
        let told = [context, &form.wording.question, &form.shape.outline(), &form.shape.notes()];
        !told.iter().any(|told| told.to_lowercase().contains(evasion))
    })
}

fn evaded(openings: &Openings) -> Fault {
    // Any JSON could be null too, but there it would be one more way of not answering.
    let is_optional =
        openings.free == "\"" && openings.literals.iter().any(|literal| literal == "null");
    let absent = if is_optional { ", or give null if there is none" } else { "" };
    Fault {
        is_evasion: true,
        ..format!("Make up a concrete, likely value for what is not stated{absent}").into()
    }
}
