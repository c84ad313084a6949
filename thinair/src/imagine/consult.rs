//! One exchange with a model: ask, check the reply, send it back if need be, and rate it.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use tracing::Instrument;

use super::account::Account;
use super::offload::offload;
use super::prompt::Wording;
use super::trace::Trace;
use super::{Found, Host, Mind, Mode, Scope, Settings, evidence, prompt, reply};
use crate::confidence::{self, Evidence, MOST_CONFIDENT, Rating};
use crate::details::Details;
use crate::members::{Callable, Invocation, Outcome};
use crate::model::{self, Format, Model, ModelError, Reply, Request, Source, Usage};
use crate::schema::{Conformed, Decision, Kind, Node, NumberRules, Openings, Shape};
use crate::story::Telling;
use crate::{Error, Result};

/// How often a reply is sent back before the model is given up on.
const CORRECTIONS: usize = 3;
/// Further samples, for a model that gives no probabilities.
const SAMPLES: usize = 2;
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

/// One call from code, with all that it needs until it returns.
pub(super) struct Session {
    pub(super) account: Arc<Account>,
    pub(super) bar: f64,
    pub(super) ceiling: f64,
    pub(super) mode: Mode,
    pub(super) trace: Trace,
    settings: Arc<Settings>,
    /// The story as it stood at the first request. A plan's later prompts extend it.
    context: Option<Telling>,
}

/// What a reply has to be.
pub(super) struct Form<'a> {
    /// The member that it is about.
    pub(super) name: &'a str,
    pub(super) wording: Wording,
    /// The record that the model is asked for.
    pub(super) shape: Shape,
    /// How to put a reply in that shape, where it could have been written in another way.
    pub(super) fit: &'a (dyn Fn(&Node) -> Result<Conformed, String> + Sync),
    /// Whether the record's one field is a bool, which is better asked as a plain question.
    pub(super) is_yes_or_no: bool,
}

/// A reply that was accepted.
pub(super) struct Rated {
    pub(super) value: Value,
    pub(super) rating: Rating,
}

/// A reply that was sent back.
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

struct Accepted {
    conformed: Conformed,
    stated: Option<f64>,
    evidence: Vec<(String, Evidence)>,
}

impl Session {
    pub(super) fn open(
        mind: &Mind,
        name: &str,
        scope: &Scope,
        ceiling: f64,
        mode: Mode,
    ) -> Result<Self> {
        let settings = Arc::clone(&mind.settings);
        let account =
            Account::open(name, settings.limits, settings.meter.clone(), scope.account.clone())?;
        Ok(Self {
            trace: Trace::open(name, account.depth()),
            account,
            bar: scope.bar,
            ceiling,
            mode,
            settings,
            context: None,
        })
    }

    pub(super) fn close(&self, result: Result<Found>) -> Result<Found> {
        let details = self.account.details();
        self.trace.close(&result, details.usage);
        match result {
            Ok(found) => {
                Ok(Found { details: Details { rating: found.details.rating, ..details }, ..found })
            }
            Err(error) => Err(error.with_details(details)),
        }
    }

    /// The weakest guess that the model has been shown.
    pub(super) fn leans_on(&self) -> f64 {
        self.context.as_ref().map_or(1.0, |context| context.leans_on)
    }

    pub(super) fn lean_on(&mut self, standing: f64) {
        self.context
            .iter_mut()
            .for_each(|context| context.leans_on = context.leans_on.min(standing));
    }

    /// The confidence of a part of a reply, and its rating field by field.
    pub(super) fn confidence_of(&self, rated: &Rated, path: &str) -> (f64, Rating) {
        let rating = rated.rating.within(path);
        let adjust = |raw: f64| {
            let raw = raw.min(MOST_CONFIDENT);
            self.settings
                .calibration
                .as_ref()
                .map_or(raw, |calibration| calibration.apply(raw))
                .min(self.ceiling)
        };
        // Where there was nothing to choose, the reply as a whole is all that there is to go by.
        let whole = if rating.fields.is_empty() && rating.source != Source::Probabilities {
            rated.rating.whole()
        } else {
            rating.whole()
        };
        (adjust(whole), rating.map(adjust))
    }

    /// Runs a written method, so that whatever it asks is under this bar and on this account.
    pub(super) async fn run(
        &self,
        host: &mut impl Host,
        method: &Callable,
        arguments: Value,
    ) -> Outcome {
        let scope = Scope { bar: self.bar, account: Some(Arc::clone(&self.account)) };
        let span = self.trace.tool(method.name());
        let invocation = span.in_scope(|| {
            scope.enter(|| match method {
                Callable::Own(own) => host.invoke(own.name, arguments),
                Callable::Added(added) => Invocation::Done(added.run(arguments)),
            })
        });
        match invocation {
            Invocation::Done(outcome) => outcome,
            Invocation::Pending(future) => scope.around(future).instrument(span).await,
        }
    }

    pub(super) async fn consult(&mut self, mind: &mut Mind, form: &Form<'_>) -> Result<Rated> {
        let model = self.settings.model.clone().unwrap_or_else(model::process_default);
        let capabilities = model.capabilities();
        let (mut source, mut is_yes_or_no) = (capabilities.confidence, form.is_yes_or_no);
        // About half of the context, at three bytes a token.
        let mut budget = capabilities.context_tokens.saturating_mul(3) / 2;
        let mut faults: Vec<Fault> = Vec::new();
        loop {
            is_yes_or_no &= source == Source::Probabilities;
            let request = self.request(mind, form, budget, source, is_yes_or_no, &faults);
            let reply = match self.send(&model, request.clone()).await {
                Err(Error::Model { source: ModelError::TooLong(_), .. })
                    if mind.foldable_bytes() > 0 =>
                {
                    budget =
                        Some(mind.foldable_bytes() / 2).filter(|&half| half > 500).unwrap_or(0);
                    self.context = None;
                    continue;
                }
                reply => reply?,
            };
            let accepted = match is_yes_or_no {
                true => accept_word(form, &reply),
                false => self.accept(mind, form, &reply, source),
            };
            match accepted.inspect_err(|fault| self.trace.correction(&fault.reason)) {
                Ok(accepted) => {
                    let tokens = confidence::from_tokens(&reply, &accepted.conformed.decisions);
                    if let Some(rated) =
                        self.rate(mind, form, &model, request, accepted, tokens, source).await?
                    {
                        return Ok(rated);
                    }
                    source = Source::Agreement;
                }
                Err(_) if is_yes_or_no => is_yes_or_no = false,
                Err(fault) if faults.len() < CORRECTIONS => {
                    faults.push(Fault { reply: reply.text, ..fault })
                }
                Err(Fault { reason, .. }) => {
                    return Err(Error::InvalidReply {
                        name: form.name.to_owned(),
                        reply: reply.text,
                        reason,
                        details: Box::default(),
                    });
                }
            }
        }
    }

    fn request(
        &mut self,
        mind: &mut Mind,
        form: &Form,
        budget: usize,
        source: Source,
        is_yes_or_no: bool,
        faults: &[Fault],
    ) -> Request {
        let Mind { story, written, transcript, .. } = mind;
        let context = self.context.get_or_insert_with(|| {
            transcript
                .get_or_insert_default()
                .tell(story, written.table(), self.bar, budget)
                .clone()
        });
        let stated = (source != Source::Probabilities).then(|| stated_key(&form.shape));
        let mut request = Request::new(prompt::messages(
            &context.text,
            form,
            is_yes_or_no,
            stated,
            faults.last(),
        ));
        (request.format, request.max_tokens) = match (is_yes_or_no, stated) {
            (true, _) => (Format::YesOrNo, 1),
            (false, None) => {
                (Format::Json(Arc::new(form.shape.portable())), self.settings.limits.reply_tokens)
            }
            (false, Some(key)) => (
                Format::Json(Arc::new(with_confidence(&form.shape, key).portable())),
                self.settings.limits.reply_tokens,
            ),
        };
        // A model that has made the same mistake twice will not get out of it by its likeliest words.
        if story.stateless || faults.len() > 1 {
            request.temperature = 1.0;
        }
        request
    }

    async fn send(&self, model: &Arc<dyn Model>, request: Request) -> Result<Reply> {
        self.account.charge_request()?;
        let (own, account, trace) =
            (Arc::clone(model), Arc::clone(&self.account), self.trace.clone());
        // A model may itself use things, so the scope goes with it to its thread.
        let scope = Scope::current().raised_to(self.bar);
        let work = move || {
            let start = Instant::now();
            own.load()?;
            account.excuse(start.elapsed());
            let request = Request { deadline: account.deadline(), ..request };
            let reply =
                trace.request(&|| own.name(), &request, || scope.enter(|| own.respond(&request)));
            account.spend(reply.as_ref().map_or(Usage::request(0, 0), |reply| reply.usage));
            reply
        };
        let reply = match self.mode {
            Mode::Blocking => work(),
            Mode::Async => {
                offload(work).await.map_err(|error| ModelError::Provider(error.into()))?
            }
        };
        let reply = reply.or_else(|error| self.account.check_time().and(Err(error.into())))?;
        match &self.settings.calibration {
            Some(calibration) if calibration.model() != model.name() => {
                let (fitted, used) = (calibration.model(), model.name());
                Err(ModelError::Setup(format!(
                    "the calibration was fitted to `{fitted}`, and the model is `{used}`"
                ))
                .into())
            }
            _ => Ok(reply),
        }
    }

    fn accept(
        &self,
        mind: &Mind,
        form: &Form,
        reply: &Reply,
        source: Source,
    ) -> Result<Accepted, Fault> {
        if reply.cut_off {
            return Err("it was cut off at the limit on its length, so it must be shorter".into());
        }
        let mut node = reply::find_json(&reply.text)?;
        let key = stated_key(&form.shape);
        // Unasked, a field of this name is part of the value.
        let stated = match source {
            Source::Probabilities => None,
            _ => {
                let stated = node
                    .remove(key)
                    .and_then(|stated| stated.to_value().as_f64())
                    .filter(|p| (0.0..=1.0).contains(p));
                Some(stated.ok_or_else(|| format!("\"{key}\" must be a number from 0 to 1"))?)
            }
        };
        let conformed = (form.fit)(&node)?;
        let mut found = Vec::new();
        for Decision { path, openings, quoted, .. } in &conformed.decisions {
            let Some(value @ (Value::String(_) | Value::Number(_))) = conformed.value.pointer(path)
            else {
                continue;
            };
            if *quoted {
                let place = evidence::find(value, &mind.story.documents);
                found.push((
                    path.clone(),
                    place.ok_or_else(|| {
                        format!("{value} is not in the documents: copy it from there")
                    })?,
                ));
            } else if openings.free.contains('"')
                && value.as_str().is_some_and(|text| self.is_evasion(text, form))
            {
                let absent = if openings.literals.iter().any(|literal| literal == "null") {
                    ", or null if there is none"
                } else {
                    ""
                };
                let reason =
                    format!("Make up a concrete, likely value for what is not stated{absent}");
                return Err(Fault { is_evasion: true, ..reason.into() });
            }
        }
        Ok(Accepted { conformed, stated, evidence: found })
    }

    /// "Unknown" is an answer where the story itself says so.
    fn is_evasion(&self, text: &str, form: &Form) -> bool {
        let Some(evasion) = EVASIONS
            .iter()
            .find(|evasion| text.trim().trim_end_matches('.').eq_ignore_ascii_case(evasion))
        else {
            return false;
        };
        let context = self.context.as_ref().map_or("", |context| &context.text);
        ![context, &form.wording.question, &form.shape.outline()]
            .iter()
            .any(|told| told.to_lowercase().contains(evasion))
    }

    /// `None` if the model gave neither probabilities nor a confidence.
    #[expect(clippy::too_many_arguments, reason = "it is the last part of `consult`")]
    async fn rate(
        &self,
        mind: &Mind,
        form: &Form<'_>,
        model: &Arc<dyn Model>,
        request: Request,
        accepted: Accepted,
        tokens: Option<Vec<confidence::Field>>,
        source: Source,
    ) -> Result<Option<Rated>> {
        let Accepted { conformed: Conformed { value, decisions }, stated, evidence } = accepted;
        let (source, mut fields) = match (tokens, stated) {
            (Some(fields), _) => (Source::Probabilities, fields),
            (None, None) => return Ok(None),
            (None, Some(stated)) => {
                let mut samples = Vec::new();
                while source == Source::Agreement && samples.len() < SAMPLES {
                    let reply =
                        self.send(model, Request { temperature: 1.0, ..request.clone() }).await?;
                    samples.push(
                        self.accept(mind, form, &reply, source)
                            .ok()
                            .map(|sample| sample.conformed.value),
                    );
                }
                let paths = decisions.iter().map(|decision| decision.path.as_str());
                (
                    source,
                    confidence::agreement(
                        paths.chain(decisions.is_empty().then_some("")),
                        &value,
                        stated,
                        &samples,
                    ),
                )
            }
        };
        for (path, place) in evidence {
            fields
                .iter_mut()
                .filter(|field| field.path == path)
                .for_each(|field| field.evidence = Some(place.clone()));
        }
        Ok(Some(Rated { value, rating: Rating { source, fields: fields.into() } }))
    }
}

impl Mind {
    fn foldable_bytes(&self) -> usize {
        self.transcript.as_ref().map_or(0, |transcript| transcript.foldable_bytes())
    }
}

fn accept_word(form: &Form, reply: &Reply) -> Result<Accepted, Fault> {
    let (value, span) = reply::yes_or_no(&reply.text).ok_or("it is neither yes nor no")?;
    let mut conformed = (form.fit)(&Node::scalar(value.into(), span))?;
    conformed
        .decisions
        .iter_mut()
        .for_each(|decision| decision.openings = Openings::among(&["yes", "no"]));
    Ok(Accepted { conformed, stated: None, evidence: Vec::new() })
}

/// A key for the model's own confidence that none of the fields asked for has.
fn stated_key(shape: &Shape) -> &'static str {
    let mut keys = ["confidence", "answer_confidence"].into_iter();
    keys.find(|key| shape.fields().iter().all(|field| field.name != *key))
        .unwrap_or("confidence in this answer")
}

fn with_confidence(shape: &Shape, key: &str) -> Shape {
    let bounds = vec![("minimum", 0.into()), ("maximum", 1.into())];
    let probability = Kind::Number(NumberRules { bounds, ..NumberRules::default() });
    let fields = shape.fields().iter().map(|field| {
        (
            field.name.as_str(),
            if field.required { field.shape.clone() } else { field.shape.or_null() },
        )
    });
    Shape::record(fields.chain([(key, probability.into())]))
}
