//! One call from code, with all that it needs until it returns.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use tracing::Instrument;

use super::account::Account;
use super::offload::offload;
use super::trace::Trace;
use super::{Found, Host, Mind, Mode, Scope, Settings};
use crate::confidence::{MOST_CONFIDENT, Rating};
use crate::details::Details;
use crate::members::{Callable, Caller, Invocation, Outcome};
use crate::model::{self, Model, ModelError, Reply, Request, Source, Usage};
use crate::story::Telling;
use crate::{Error, Result};

pub(super) struct Session {
    pub(super) account: Arc<Account>,
    pub(super) bar: f64,
    /// Nothing that comes of the call is surer than this.
    pub(super) ceiling: f64,
    pub(super) mode: Mode,
    pub(super) trace: Trace,
    settings: Arc<Settings>,
    /// The story as it stood at the first request. A plan's later prompts extend it.
    context: Option<Telling>,
    /// The weakest guess that the model has been shown.
    pub(super) leans_on: f64,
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
        let trace = Trace::open(name, account.depth());
        Ok(Self {
            account,
            bar: scope.bar,
            ceiling,
            mode,
            trace,
            settings,
            context: None,
            leans_on: 1.0,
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

    pub(super) fn model(&self) -> Arc<dyn Model> {
        self.settings.model.clone().unwrap_or_else(model::process_default)
    }

    pub(super) fn lean_on(&mut self, standing: f64) {
        self.leans_on = self.leans_on.min(standing);
    }

    /// The story as the model has been told it.
    pub(super) fn context(&self) -> &str {
        self.context.as_ref().map_or("", |context| &context.text)
    }

    /// The confidence of the part of a reply at `path`, and its rating field by field.
    pub(super) fn confidence_of(&self, of_reply: &Rating, path: &str) -> (f64, Rating) {
        let rating = of_reply.within(path);
        let adjust = |raw: f64| {
            let (raw, calibration) = (raw.min(MOST_CONFIDENT), self.settings.calibration.as_ref());
            calibration.map_or(raw, |calibration| calibration.apply(raw)).min(self.ceiling)
        };
        // A stated confidence is about the whole reply, even a part with nothing to choose in it.
        let is_unrated = rating.fields.is_empty() && rating.source != Source::Probabilities;
        (adjust(if is_unrated { of_reply.whole() } else { rating.whole() }), rating.map(adjust))
    }

    /// Runs a written method, so that whatever it asks is under this bar and on this account.
    pub(super) async fn run(
        &self,
        host: &mut impl Host,
        method: &Callable,
        arguments: Value,
        caller: Caller,
    ) -> Outcome {
        let scope = Scope { bar: self.bar, account: Some(Arc::clone(&self.account)) };
        let span = self.trace.tool(method.name());
        let invoke = || match method {
            Callable::Own(own) => host.invoke(own.name, arguments, caller),
            Callable::Added(added) => Invocation::Done(added.run(arguments)),
        };
        match span.in_scope(|| scope.enter(invoke)) {
            Invocation::Done(outcome) => outcome,
            Invocation::Pending(future) => scope.around(future).instrument(span).await,
        }
    }

    /// Sends the request that `build` makes of the story, folding that further until it fits.
    pub(super) async fn ask(
        &mut self,
        mind: &mut Mind,
        build: impl Fn(&str) -> Request,
    ) -> Result<Reply> {
        let model = self.model();
        let Mind { story, written, transcript, .. } = mind;
        let transcript = transcript.get_or_insert_default();
        // Prose has about four bytes a token, so this leaves over a third of the context free.
        let mut budget = model.capabilities().context_tokens.saturating_mul(5) / 2;
        loop {
            let tell = || transcript.tell(story, written.table(), self.bar, budget).clone();
            let context = self.context.get_or_insert_with(tell);
            let mut request = build(&context.text);
            self.leans_on = self.leans_on.min(context.leans_on);
            request.max_tokens = request.max_tokens.min(self.settings.limits.reply_tokens);
            let listener = request.listener.clone();
            match self.send(Arc::clone(&model), request).await {
                Err(Error::Model { source: ModelError::TooLong(_), .. })
                    if transcript.foldable_bytes() > 0
                        && !listener.as_ref().is_some_and(|own| own.has_heard()) =>
                {
                    budget = Some(transcript.foldable_bytes() / 2)
                        .filter(|&half| half > 500)
                        .unwrap_or(0);
                    self.context = None;
                }
                reply => return reply,
            }
        }
    }

    async fn send(&self, model: Arc<dyn Model>, request: Request) -> Result<Reply> {
        self.account.charge_request()?;
        let (account, trace) = (Arc::clone(&self.account), self.trace.clone());
        let calibration = self.settings.calibration.clone();
        // A model may itself use things, so the scope goes with it to its thread.
        let scope = Scope::current().raised_to(self.bar);
        let work = move || {
            let start = Instant::now();
            model.load()?;
            account.excuse(start.elapsed());
            if let Some(fitted) =
                calibration.as_ref().map(|own| own.model()).filter(|&fitted| fitted != model.name())
            {
                let used = model.name();
                return Err(ModelError::Setup(format!(
                    "the calibration was fitted to `{fitted}`, and the model is `{used}`"
                )));
            }
            let request = Request { deadline: account.deadline(), ..request };
            let reply =
                trace.request(&*model, &request, || scope.enter(|| model.respond(&request)));
            account.spend(reply.as_ref().map_or(Usage::request(0, 0), |reply| reply.usage));
            reply
        };
        let reply = match self.mode {
            Mode::Blocking => work(),
            Mode::Async => {
                offload(work).await.unwrap_or_else(|error| Err(ModelError::Provider(error.into())))
            }
        };
        reply.or_else(|error| self.account.check_time().and(Err(error.into())))
    }
}
