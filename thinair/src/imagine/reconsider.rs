//! A second look at the choices in a reply that the model was unsure of.
//!
//! A small model picks from a list poorly, and judges one option at a time well. So each option
//! that is still in the running is put to it as a yes-or-no question.

use std::sync::Arc;

use serde_json::Value;

use super::consult::{Form, Rated, chance_of_yes};
use super::session::Session;
use super::{Mind, evidence, prompt};
use crate::confidence::{self, Field, Verdict};
use crate::model::Source;
use crate::schema::{self, Node, Shape, pointer};
use crate::{Error, Result};

/// An option that was less likely than this is out of the running.
const LONG_SHOT: f64 = 0.01;
const MOST_OPTIONS: usize = 8;
/// For one reply, however many choices it holds.
const MOST_QUESTIONS: usize = 16;

/// An option, and its probability when all were offered together.
type Contender = (Value, f64);

/// The part of a reply whose keys are attributes of the thing.
pub(super) struct Attributes<'a> {
    pub(super) path: &'a str,
    pub(super) record: &'a Shape,
    /// What is told between the story and the question.
    pub(super) before: &'a str,
}

pub(super) async fn reconsider(
    mind: &mut Mind,
    session: &mut Session,
    form: &Form<'_>,
    attributes: Attributes<'_>,
    rated: &mut Rated,
) -> Result<()> {
    // A stateless thing's answer is a sample, and is meant to be unsure.
    if mind.story.stateless || rated.rating.source != Source::Probabilities {
        return Ok(());
    }
    let mut questions_left = MOST_QUESTIONS;
    for (path, choice) in choices(attributes.record, attributes.path) {
        let place = rated.rating.fields.iter().position(|field| field.path == path);
        let Some((place, chosen)) = place.zip(rated.value.pointer(&path)) else { continue };
        let first = &rated.rating.fields[place];
        let mut contenders = match &mind.story.documents[..] {
            documents @ [_, ..] if choice.shape.accepts_null() => stated(first, chosen, documents),
            _ => likely(first, chosen),
        };
        // An option must also pass the type's own check, beside the other fields.
        let with = |option: &Value| {
            let mut reply = rated.value.clone();
            *reply.pointer_mut(&path)? = option.clone();
            (form.fit)(&Node::from(&reply)).ok().map(|conformed| conformed.value)
        };
        contenders.truncate(MOST_OPTIONS);
        contenders.retain(|(option, _)| option == chosen || with(option).is_some());
        if !(2..=questions_left).contains(&contenders.len()) {
            continue;
        }
        questions_left -= contenders.len();

        let mut verdicts = Vec::new();
        for (option, offered) in contenders {
            let question = prompt::is_it(&mind.story, attributes.before, choice, &option);
            match chance_of_yes(mind, session, form.name, question).await {
                Ok(Some(yes)) => verdicts.push(Verdict { option, offered, yes }),
                // There is an answer already, with a confidence of its own.
                Ok(None) | Err(Error::ContinuationLimit { .. }) => return Ok(()),
                Err(error) => return Err(error),
            }
        }
        if let Some((winner, field)) = confidence::from_verdicts(first, verdicts)
            && let Some(reply) = with(&winner)
        {
            rated.value = reply;
            Arc::make_mut(&mut rated.rating.fields)[place] = field;
        }
    }
    Ok(())
}

/// The fields, at any depth of structs, that are one of a few words, with their paths.
fn choices<'a>(record: &'a Shape, path: &str) -> Vec<(String, &'a schema::Field)> {
    let each = |field: &'a schema::Field| match format!("{path}{}", pointer(&field.name)) {
        path if field.shape.is_choice() => vec![(path, field)],
        path => choices(&field.shape, &path),
    };
    record.fields().iter().filter(|field| !field.quoted).flat_map(each).collect()
}

/// A model that is sure has only the option that it chose.
fn likely(first: &Field, chosen: &Value) -> Vec<Contender> {
    let is_running = |(_, offered): &&Contender| *offered >= LONG_SHOT;
    let rivals = first.runners_up.iter().filter(is_running).cloned();
    [(chosen.clone(), first.share())].into_iter().chain(rivals).collect()
}

/// For a choice that the documents may leave blank. A small model fills a blank in, and is sure
/// of it, so an option that they do not name must always beat null.
fn stated(first: &Field, chosen: &Value, documents: &[String]) -> Vec<Contender> {
    let is_named = |option: &Value| evidence::find(option, documents).is_some();
    let is_made_up = !chosen.is_null() && !is_named(chosen);
    let is_running =
        |(option, offered): &&Contender| (is_made_up || *offered >= LONG_SHOT) && is_named(option);
    let own = [chosen.clone()].into_iter().chain(is_made_up.then_some(Value::Null));
    own.map(|option| (option, first.share()))
        .chain(first.runners_up.iter().filter(is_running).cloned())
        .collect()
}
