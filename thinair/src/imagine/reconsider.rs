//! A second look at the choices in a reply that the model was unsure of.
//!
//! A small model picks from a list poorly, and judges one option at a time well. So each option
//! that is still in the running is put to it as a yes-or-no question.

use std::sync::Arc;

use serde_json::Value;

use super::consult::{Form, Rated, chance_of_yes, consult};
use super::menu::{Menu, OPTION_PATH, Tool};
use super::prompt::{self, Wording};
use super::session::Session;
use super::{Mind, evidence};
use crate::confidence::{self, Field, Verdict};
use crate::model::Source;
use crate::schema::{self, Node, Shape, pointer};
use crate::story::Story;
use crate::{Error, Result};

const SURE: f64 = 0.9;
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

/// Reconsiders each attribute that is one of a few words.
pub(super) async fn attributes(
    mind: &mut Mind,
    session: &mut Session,
    form: &Form<'_>,
    attributes: Attributes<'_>,
    rated: &mut Rated,
) -> Result<()> {
    let mut questions = 0;
    for (path, choice) in choices(attributes.record, attributes.path) {
        let Some((first, chosen)) = rated.choice(&path, &mind.story) else { continue };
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
        contenders.truncate(MOST_OPTIONS.min(MOST_QUESTIONS - questions));
        contenders.retain(|(option, _)| option == chosen || with(option).is_some());
        questions += if contenders.len() > 1 { contenders.len() } else { 0 };
        let ask = |story: &Story, option: &Value| {
            prompt::is_it(story, attributes.before, choice, option)
        };
        if let Some((winner, field)) = judge(mind, session, form, first, contenders, ask).await?
            && let Some(reply) = with(&winner)
        {
            rated.value = reply;
            rated.rate(field);
        }
    }
    Ok(())
}

/// Reconsiders which method a step calls. `ask` words the question about one.
pub(super) async fn call(
    mind: &mut Mind,
    session: &mut Session,
    form: Form<'_>,
    menu: &Menu,
    ask: impl Fn(&Story, &Tool) -> Wording,
    rated: &mut Rated,
) -> Result<()> {
    let choice = rated.choice(OPTION_PATH, &mind.story);
    let Some((first, chosen)) = choice.filter(|(_, chosen)| menu.tool(chosen).is_some()) else {
        return Ok(());
    };
    let (mut methods, finish): (Vec<_>, Vec<_>) =
        likely(first, chosen).into_iter().partition(|(option, _)| menu.tool(option).is_some());
    methods.truncate(MOST_OPTIONS);
    let ask = |story: &Story, option: &Value| {
        menu.tool(option).map(|tool| ask(story, tool)).unwrap_or_default()
    };
    let Some((winner, mut field)) = judge(mind, session, &form, first, methods, ask).await? else {
        return Ok(());
    };
    // Whether to call anything was not asked again, so that doubt stays.
    field.confidence *= 1.0 - finish.iter().map(|(_, p)| p).sum::<f64>();
    if let Some(tool) = menu.tool(&winner).filter(|_| winner != *chosen) {
        *rated = consult(mind, session, &Form { shape: Menu::only(tool), ..form }).await?;
    }
    // A server without grammars may not have kept to the winner.
    if rated.value.pointer(OPTION_PATH) == Some(&winner) {
        rated.rate(field);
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
    let is_running = |(_, offered): &&Contender| first.confidence < SURE && *offered >= LONG_SHOT;
    let rivals = first.runners_up.iter().filter(is_running).cloned();
    [(chosen.clone(), first.share())].into_iter().chain(rivals).collect()
}

/// For a choice that the documents may leave blank. A small model fills a blank in, and is sure
/// of it, so an option that they do not name must always beat null.
fn stated(first: &Field, chosen: &Value, documents: &[String]) -> Vec<Contender> {
    let is_named = |option: &Value| evidence::find(option, documents).is_some();
    let is_made_up = !chosen.is_null() && !is_named(chosen);
    let is_running =
        |(option, _): &&Contender| (is_made_up || first.confidence < SURE) && is_named(option);
    let own = [chosen.clone()].into_iter().chain(is_made_up.then_some(Value::Null));
    own.map(|option| (option, first.share()))
        .chain(first.runners_up.iter().filter(is_running).cloned())
        .collect()
}

/// The contender that gets the clearest yes, and its rating. `None` leaves the first choice.
async fn judge(
    mind: &mut Mind,
    session: &mut Session,
    form: &Form<'_>,
    first: &Field,
    contenders: Vec<Contender>,
    ask: impl Fn(&Story, &Value) -> Wording,
) -> Result<Option<(Value, Field)>> {
    if contenders.len() < 2 {
        return Ok(None);
    }
    let mut verdicts = Vec::new();
    for (option, offered) in contenders {
        let question = ask(&mind.story, &option);
        match chance_of_yes(mind, session, form.name, question).await {
            Ok(Some(yes)) => verdicts.push(Verdict { option, offered, yes }),
            // There is an answer already, with a confidence of its own.
            Ok(None) | Err(Error::ContinuationLimit { .. }) => return Ok(None),
            Err(error) => return Err(error),
        }
    }
    Ok(confidence::from_verdicts(first, verdicts))
}

impl Rated {
    /// What was chosen at `path`. A stateless thing's answer is a sample, and meant to be unsure.
    fn choice(&self, path: &str, story: &Story) -> Option<(&Field, &Value)> {
        let field = self.rating.fields.iter().find(|field| field.path == path)?;
        let is_open = self.rating.source == Source::Probabilities && !story.stateless;
        Some((field, self.value.pointer(path).filter(|_| is_open)?))
    }

    fn rate(&mut self, new: Field) {
        let mut fields = Arc::make_mut(&mut self.rating.fields).iter_mut();
        if let Some(field) = fields.find(|field| field.path == new.path) {
            *field = new;
        }
    }
}
