//! One exchange with a model: ask, check the reply, send it back if need be, and rate it.

use std::sync::Arc;

use serde_json::Value;

use super::Mind;
use super::accept::{Accepted, CUT_OFF, Fault, accept};
use super::prompt::{self, Wording};
use super::session::Session;
use crate::confidence::{self, Field, Rating};
use crate::model::{Format, Reply, Request, Source};
use crate::schema::{Conformed, Kind, Node, NumberRules, Shape};
use crate::{Error, Result};

/// How often a reply is sent back before the model is given up on.
const CORRECTIONS: usize = 3;
/// How often a sample that does not fit is first drawn again. A correction would bias it.
const REDRAWS: usize = 2;
/// Further samples, for a model that gives no probabilities.
const SAMPLES: usize = 2;

/// What a reply has to be.
pub(super) struct Form<'a> {
    /// The member that it is about.
    pub(super) name: &'a str,
    pub(super) wording: Wording,
    /// The record that the model is asked for.
    pub(super) shape: Shape,
    /// Checks a reply, which may also be written in other ways than the one asked for.
    pub(super) fit: &'a (dyn Fn(&Node) -> Result<Conformed, String> + Sync),
    /// Whether the record's one field is a bool, which is better asked as a plain question.
    pub(super) is_yes_or_no: bool,
    /// Whether the reply may call a method that has effects, which must not be left to chance.
    pub(super) may_act: bool,
}

/// How a form is asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    OneWord,
    Json,
    /// With the model's own confidence under this key.
    Stated(&'static str),
}

/// A reply that was accepted.
pub(super) struct Rated {
    pub(super) value: Value,
    pub(super) rating: Rating,
}

pub(super) async fn consult(
    mind: &mut Mind,
    session: &mut Session,
    form: &Form<'_>,
) -> Result<Rated> {
    let source = session.model().capabilities().confidence;
    let stated = Manner::Stated(form.stated_key());
    let mut manner = match source {
        Source::Probabilities if form.is_yes_or_no => Manner::OneWord,
        Source::Probabilities => Manner::Json,
        _ => stated,
    };
    let is_sample = mind.story.stateless && !form.may_act;
    let mut redraws = if is_sample { REDRAWS } else { 0 };
    let mut faults: Vec<Fault> = Vec::new();
    loop {
        // A model that goes in circles will not get out of them by its likeliest words.
        let is_stuck =
            faults.len() > 1 || faults.iter().any(|fault| fault.reason.starts_with(CUT_OFF));
        let temperature = match (is_sample, is_stuck) {
            (true, _) => 1.0,
            (false, true) => 0.7,
            (false, false) => 0.0,
        };
        let reply = session
            .ask(mind, |context| form.request(context, manner, faults.last(), temperature))
            .await?;
        let fault = match accept(&reply, form, manner, &mind.story, session.context()) {
            Ok(accepted) => match (
                confidence::from_tokens(&reply, &accepted.conformed.decisions),
                accepted.stated,
            ) {
                (Some(fields), _) => return Ok(accepted.rated(Source::Probabilities, fields)),
                (None, Some(p)) if source == Source::Stated => {
                    return Ok(accepted.by_agreement(source, p, &[]));
                }
                (None, Some(p)) => {
                    // Beside a no, models often state the chance of a yes. Which was meant is a toss.
                    let is_no = form.is_yes_or_no && accepted.conformed.value[form.name] == false;
                    let p = if is_no { p.max(0.5) } else { p };
                    let samples = sample(mind, session, form, faults.last()).await?;
                    return Ok(accepted.by_agreement(Source::Agreement, p, &samples));
                }
                (None, None) => {
                    manner = stated;
                    continue;
                }
            },
            Err(fault) => fault,
        };
        session.trace.correction(&fault.reason);
        if manner == Manner::OneWord {
            manner = Manner::Json;
        } else if redraws > 0 {
            redraws -= 1;
        } else if faults.len() < CORRECTIONS {
            faults.push(Fault { reply: reply.text, ..fault });
        } else {
            return Err(invalid(form.name, reply, fault.reason));
        }
    }
}

/// One request, with no correction. `None` if the model says something else than yes or no, or
/// gives no probabilities for it.
pub(super) async fn chance_of_yes(
    mind: &mut Mind,
    session: &mut Session,
    name: &str,
    wording: Wording,
) -> Result<Option<f64>> {
    let (shape, manner) = (Shape::from(Kind::Bool), Manner::OneWord);
    let fit = |node: &Node| shape.conform(node);
    let form =
        Form { name, wording, shape: shape.clone(), fit: &fit, is_yes_or_no: true, may_act: false };
    let reply = session.ask(mind, |context| form.request(context, manner, None, 0.0)).await?;
    let accepted = accept(&reply, &form, manner, &mind.story, session.context()).ok();
    Ok(accepted.and_then(|Accepted { conformed, .. }| {
        let share = confidence::from_tokens(&reply, &conformed.decisions)?.first()?.share();
        Some(if conformed.value == true { share } else { 1.0 - share })
    }))
}

pub(super) fn invalid(name: &str, reply: Reply, reason: String) -> Error {
    Error::InvalidReply {
        name: name.to_owned(),
        reply: reply.text,
        reason,
        details: Box::default(),
    }
}

async fn sample(
    mind: &mut Mind,
    session: &mut Session,
    form: &Form<'_>,
    fault: Option<&Fault>,
) -> Result<Vec<Option<Value>>> {
    let (manner, mut samples) = (Manner::Stated(form.stated_key()), Vec::new());
    for _ in 0..SAMPLES {
        let reply = session.ask(mind, |context| form.request(context, manner, fault, 1.0)).await?;
        let sample = accept(&reply, form, manner, &mind.story, session.context());
        samples.push(sample.ok().map(|sample| sample.conformed.value));
    }
    Ok(samples)
}

impl Form<'_> {
    fn request(
        &self,
        context: &str,
        manner: Manner,
        fault: Option<&Fault>,
        temperature: f64,
    ) -> Request {
        let (format, max_tokens) = match manner {
            Manner::OneWord => (Format::YesOrNo, 1),
            Manner::Json => (Format::Json(Arc::new(self.shape.portable())), usize::MAX),
            Manner::Stated(key) => {
                (Format::Json(Arc::new(self.with_confidence(key).portable())), usize::MAX)
            }
        };
        Request {
            format,
            max_tokens,
            temperature,
            ..Request::new(prompt::messages(context, &self.wording, manner, fault))
        }
    }

    /// A key for the model's own confidence that none of the fields asked for has.
    fn stated_key(&self) -> &'static str {
        let is_free = |key: &&str| self.shape.fields().iter().all(|field| field.name != *key);
        ["confidence", "answer_confidence"]
            .into_iter()
            .find(is_free)
            .unwrap_or("confidence in this answer")
    }

    fn with_confidence(&self, key: &str) -> Shape {
        let bounds = vec![("minimum", 0.into()), ("maximum", 1.into())];
        let probability = Kind::Number(NumberRules { bounds, ..NumberRules::default() });
        let fields = self.shape.fields().iter().map(|field| (&*field.name, field.shape.clone()));
        Shape::record(fields.chain([(key, probability.into())]))
    }
}

impl Accepted {
    fn by_agreement(self, source: Source, stated: f64, samples: &[Option<Value>]) -> Rated {
        let Conformed { value, decisions } = &self.conformed;
        let paths = decisions
            .iter()
            .map(|decision| &*decision.path)
            .chain(decisions.is_empty().then_some(""));
        let fields = confidence::agreement(paths, value, stated, samples);
        self.rated(source, fields)
    }

    fn rated(mut self, source: Source, mut fields: Vec<Field>) -> Rated {
        fields.iter_mut().for_each(|field| field.evidence = self.evidence.remove(&field.path));
        Rated { value: self.conformed.value, rating: Rating { source, fields: fields.into() } }
    }
}
