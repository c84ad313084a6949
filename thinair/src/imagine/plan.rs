//! Acts out a call, one step for each reply.
//!
//! ```text
//!        ┌──────────────◀── get: read it ◀───────────────┐
//! menu ─▶ consult ─▶ bar ┼─ call: run it, or open its task ┘
//!                        └─ return, with its writes ─▶ close the task ─▶ land
//! ```
//!
//! A written call joins the story as it starts. Imagined writes wait in `steps`, and land as one
//! event at the very end, so an error or a dropped future leaves none of them behind.

use serde_json::Value;

use super::consult::{Form, Rated, consult};
use super::lookup::{Place, look_up};
use super::menu::{Menu, Move, Restrictions, Tool};
use super::query::unusable_schema;
use super::read::{Reading, read, settle};
use super::reconsider::{Attributes, reconsider};
use super::session::Session;
use super::speak::speak;
use super::{Found, Host, Mind, Query, Wanted, check_bar, prompt};
use crate::confidence::Rating;
use crate::members::{Callable, Caller, Receiver};
use crate::model::Listener;
use crate::schema::{Node, is_same};
use crate::story::{Call, Ending, Event, Json, Name, Run, Shown, Step, Telling};
use crate::{Error, Result};

/// A member to be imagined.
pub(super) struct Task {
    pub(super) call: Call,
    pub(super) doc: String,
    pub(super) wanted: Wanted,
    pub(super) reach: Reach,
    /// Who is told the result as it is written.
    pub(super) listener: Option<Listener>,
}

/// What a task may do to its thing.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Reach {
    /// Call `read_only` methods.
    Question,
    /// Call `&self` methods.
    Shared,
    /// Call any method, and write imagined attributes.
    Full,
}

impl Task {
    pub(super) fn new(call: Call, doc: &str, wanted: Wanted, is_question: bool) -> Self {
        Self {
            call,
            doc: doc.to_owned(),
            wanted,
            reach: if is_question { Reach::Question } else { Reach::Full },
            listener: None,
        }
    }

    pub(super) fn declared(
        method: &Callable,
        call: Call,
        wanted: Wanted,
        is_question: bool,
    ) -> Result<Self> {
        let result = method.declared_result().filter(|_| wanted.shape.is_any()).transpose();
        let result = result.map_err(|fault| Error::member(&call.name, unusable_schema(&fault)))?;
        let mut task = Self::new(call, method.doc(), wanted.narrowed(result), is_question);
        if !is_question && method.receiver() == Receiver::Shared {
            task.reach = Reach::Shared;
        }
        Ok(task)
    }

    pub(super) fn is_question(&self) -> bool {
        self.reach == Reach::Question
    }

    /// Takes on what the member was defined to mean, and says how sure that definition is.
    pub(super) fn adopt_definition(&mut self, mind: &Mind, bar: f64) -> f64 {
        let definition = mind
            .story
            .definition(&self.call.name)
            .filter(|definition| definition.confidence >= bar);
        definition.map_or(1.0, |definition| {
            self.doc = [&*self.doc, &definition.meaning].join(" ");
            definition.confidence
        })
    }
}

struct Plan<'a, H> {
    host: &'a mut H,
    session: &'a mut Session,
    /// The call from code, and then the imagined methods that are open within it.
    tasks: Vec<Task>,
    /// For each task, where its own part of `progress` starts, and what it has ruled out.
    frames: Vec<(usize, Restrictions)>,
    steps: Vec<Step>,
    /// What has happened so far, for the prompt.
    progress: Telling,
}

pub(super) async fn act(host: &mut impl Host, session: &mut Session, task: Task) -> Result<Found> {
    let call = task.call.clone();
    let is_forgotten =
        |event: &&Event| matches!(event, Event::Forgot { name } if *name == call.name);
    for event in
        host.mind().story.since_change().iter().rev().take_while(|event| !is_forgotten(event))
    {
        if let Event::Refused { call: refused, step, confidence } = event
            && *refused == call
        {
            check_bar(&call.name, *confidence, session.bar, || step.clone())?;
        }
    }
    let progress = prompt::arguments(&task, session.bar);
    let frames = vec![(progress.text.len(), Restrictions::default())];
    let mut plan = Plan { host, session, tasks: vec![task], frames, steps: Vec::new(), progress };
    let result = plan.run().await;
    let story = &mut plan.host.mind().story;
    if let (Err(Error::LowConfidence { value, confidence, .. }), false) = (&result, story.stateless)
    {
        story.record(Event::Refused { call, step: Value::clone(value), confidence: *confidence });
    }
    result
}

impl<H: Host> Plan<'_, H> {
    async fn run(&mut self) -> Result<Found> {
        loop {
            self.session.account.charge_step()?;
            let result = self.turn().await?;
            self.session.lean_on(self.progress.leans_on);
            if let Some(found) = result.map(|result| self.close_task(result)).transpose()?.flatten()
            {
                return Ok(found);
            }
        }
    }

    /// Asks for the next step and takes it. Gives the innermost task's result, once there is one.
    async fn turn(&mut self) -> Result<Option<Reading>> {
        let (task, (start, restrictions)) =
            (&self.tasks[self.tasks.len() - 1], &self.frames[self.frames.len() - 1]);
        let (before, done) = self.progress.text.split_at(*start);
        let mind = self.host.mind();
        let menu = Menu::new(mind, &self.tasks, restrictions, self.session.mode, !done.is_empty())?;
        if let Some(listener) = task.listener.as_ref().filter(|_| !menu.has_options()) {
            return speak(mind, self.session, task, listener, before, done).await.map(Some);
        }
        let (wording, fit) =
            (prompt::step(&mind.story, before, task, done, &menu), |node: &Node| {
                menu.fit(task, node)
            });
        let form = Form {
            name: &self.tasks[0].call.name,
            wording,
            shape: menu.shape(),
            fit: &fit,
            is_yes_or_no: false,
            may_act: menu.has_options() && !task.is_question(),
        };
        let mut rated = consult(mind, self.session, &form).await?;
        // A struct that is made of a thing's documents, and of nothing else, describes the thing.
        if !mind.story.documents.is_empty() && task.call.arguments.is_empty() && done.is_empty() {
            let attributes = Attributes { path: menu.result_path(), record: menu.result(), before };
            reconsider(mind, self.session, &form, attributes, &mut rated).await?;
        }
        let Rated { value: reply, rating } = rated;
        match (menu.next(&reply), &task.listener) {
            (Move::Get(name), _) => self.get(name).await.map(|()| None),
            (Move::Call(tool, arguments), _) => {
                let (confidence, _) = self.session.confidence_of(&rating, "");
                self.call(tool, arguments, confidence).await.map(|()| None)
            }
            (Move::Finish(..), Some(listener)) => {
                speak(mind, self.session, task, listener, before, done).await.map(Some)
            }
            (Move::Finish(ending, path), None) => {
                let (confidence, of_result) =
                    self.session.confidence_of(&rating, &format!("{path}/result"));
                let result =
                    Reading { value: ending["result"].clone(), confidence, rating: of_result };
                Ok(self.write(&ending["changes"], &rating.within(path))?.then_some(result))
            }
        }
    }

    /// Takes a step, if it clears the bar.
    fn take(&mut self, step: Step) -> Result<()> {
        let rejected = || match &step {
            Step::Return { value, .. } => value.clone(),
            other => serde_json::json!(other),
        };
        self.session.trace.step(&step);
        check_bar(&self.tasks[0].call.name, step.confidence(), self.session.bar, rejected)?;
        self.steps.push(step);
        Ok(())
    }

    fn restrictions(&mut self) -> &mut Restrictions {
        let innermost = self.frames.len() - 1;
        &mut self.frames[innermost].1
    }

    async fn get(&mut self, name: &str) -> Result<()> {
        let (query, wanted) = (Query::read(name.to_owned()), Wanted::anything());
        let mut since_a_call =
            self.steps.iter().rev().take_while(|step| !matches!(step, Step::Call { .. }));
        let own = since_a_call.find_map(|step| match step {
            Step::Set { name: own, value, confidence }
            | Step::Get { name: own, value, confidence }
                if own == name && *confidence < 1.0 =>
            {
                Some(Found::new(value.clone(), *confidence))
            }
            _ => None,
        });
        let place = own.map_or_else(
            || look_up(self.host.mind(), &query, &query.to_call(), &wanted, self.session.bar),
            |own| Ok(Place::Settled(own)),
        );
        let Found { value, confidence, .. } = match place {
            Ok(Place::Settled(found)) => found,
            Ok(Place::Unwritten) => {
                let task = Task::new(query.to_call(), "", wanted, true);
                let reading = read(self.host.mind(), self.session, &task, &self.progress).await?;
                Found::new(reading.value, reading.confidence)
            }
            // A method is only ever run by `call`, and a private member is nobody's business.
            _ => {
                self.progress.line(&format!("{} cannot be read", Name(name)), 1.0);
                return Ok(());
            }
        };
        self.progress.line(&format!("{} = {}", Name(name), Json(&value)), confidence);
        self.take(Step::Get { name: name.to_owned(), value, confidence })
    }

    async fn call(&mut self, tool: &Tool, arguments: &Value, confidence: f64) -> Result<()> {
        let listed =
            arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let call = Call {
            arguments: listed
                .map(|(name, value)| (Some(name.clone()), Shown::certain(value.clone())))
                .collect(),
            ..Call::new(&tool.name)
        };
        match (tool.imagined(call.clone()), &tool.method) {
            (None, Some(method)) => {
                self.call_written(tool, method, call, arguments, confidence).await
            }
            (task, _) => {
                self.take(Step::Call { call, confidence })?;
                self.session.account.check_depth(self.tasks.len() + 1)?;
                self.restrictions().tools.extend(tool.takes_nothing().then(|| tool.name.clone()));
                if let Some(mut task) = task.transpose()? {
                    let outer = self.tasks[self.tasks.len() - 1].reach;
                    task.reach = if outer < task.reach { outer } else { task.reach };
                    self.tasks.push(task);
                    self.frames.push((self.progress.text.len(), Restrictions::default()));
                }
                Ok(())
            }
        }
    }

    async fn call_written(
        &mut self,
        tool: &Tool,
        method: &Callable,
        call: Call,
        arguments: &Value,
        confidence: f64,
    ) -> Result<()> {
        let (marks, account) = (method.marks(), std::sync::Arc::clone(&self.session.account));
        let thing = self.host.mind().identity.get();
        let may_repeat = marks.read_only || marks.repeatable;
        let is_repeat = |run: &Run| {
            run.call.name == call.name
                && is_same(Some(&tool.parameters), &run.call.to_object(), arguments)
        };
        if !may_repeat && account.runs(Some(thing)).iter().any(is_repeat) {
            self.progress.line(&format!("{call} is not done a second time"), 1.0);
            self.restrictions().tools.push(call.name);
            return Ok(());
        }
        self.take(Step::Call { call: call.clone(), confidence })?;
        let hook = self.host.mind().settings.confirm.clone();
        let is_allowed =
            !marks.confirm || hook.is_some_and(|hook| hook(&call, &account.runs(None)));
        if !is_allowed || (tool.takes_nothing() && !may_repeat) {
            self.restrictions().tools.push(call.name.clone());
        }
        account.check_time()?;

        let run = Run {
            call: call.clone(),
            ending: if is_allowed { Ending::Unfinished } else { Ending::Declined },
            read_only: marks.read_only,
        };
        let index = self.host.mind().story.events().len();
        account.start_run(thing, &run);
        self.host.mind().story.record(Event::Ran(run));
        if is_allowed {
            let mut outcome =
                self.session.run(self.host, method, arguments.clone(), Caller::Model).await;
            // The result may be made of guesses that the method asked for.
            outcome
                .iter_mut()
                .for_each(|result| result.confidence = result.confidence.min(account.weakest()));
            let ending = outcome.as_ref().map_or_else(
                |error| Ending::Failed(error.to_string()),
                |result| Ending::Returned(result.clone()),
            );
            account.end_run(thing, &call, &ending);
            self.session.trace.ran(&Run {
                call: call.clone(),
                ending: ending.clone(),
                read_only: marks.read_only,
            });
            self.host.mind().story.end_run(index, ending);
            self.host.refresh()?;
            match outcome.map_err(|error| Error::written(&call.name, error)) {
                // The bar and the budget are not the model's to work around.
                Err(stop @ (Error::LowConfidence { .. } | Error::ContinuationLimit { .. })) => {
                    return Err(stop);
                }
                Ok(result) => {
                    check_bar(&call.name, result.confidence, self.session.bar, || result.value)?;
                    account.note_answer(result.confidence);
                }
                Err(_) => {}
            }
        }
        self.progress.since(&self.host.mind().story, index);
        Ok(())
    }

    /// Takes all of a reply's writes, or, if code owns one of them, none. Says which.
    fn write(&mut self, changes: &Value, rating: &Rating) -> Result<bool> {
        let changes = changes.as_array().into_iter().flatten().enumerate();
        let changes = changes.map(|(index, change)| {
            to_step(change, self.session.confidence_of(rating, &format!("/changes/{index}")).0)
        });
        let mind = self.host.mind();
        let (refused, allowed): (Vec<_>, Vec<_>) = changes
            .filter(|change| !says_what_is_so(mind, change))
            .partition(|change| target(change).is_some_and(|name| is_written(mind, name)));
        if !refused.is_empty() {
            for name in refused.iter().filter_map(target).map(Name) {
                self.progress.line(
                    &format!("{name} is fixed by code, and only a method can change it"),
                    1.0,
                );
            }
            self.restrictions().writable =
                Some(allowed.iter().filter_map(target).map(String::from).collect());
            return Ok(false);
        }
        for change in allowed {
            self.progress.line(&change.to_string(), change.confidence());
            self.take(change)?;
        }
        Ok(true)
    }

    /// Closes the innermost task, and lands the plan if that was the last.
    fn close_task(
        &mut self,
        Reading { value, confidence, rating }: Reading,
    ) -> Result<Option<Found>> {
        if self.tasks.len() == 1 && self.tasks[0].is_question() {
            let reading = Reading { value, confidence: confidence.min(self.weakest()), rating };
            return Ok(Some(settle(
                self.host.mind(),
                self.session,
                self.tasks[0].call.clone(),
                reading,
            )));
        }
        self.take(Step::Return { value: value.clone(), confidence })?;
        self.frames.pop();
        let Some(task) = self.tasks.pop() else { return Ok(None) };
        if !self.tasks.is_empty() {
            self.progress.line(&format!("{} returned {}", task.call, Json(&value)), confidence);
            return Ok(None);
        }

        let mut found = Found::new(
            if task.wanted.shape.is_null() { Value::Null } else { value },
            self.weakest(),
        );
        let leading_up = self
            .steps
            .iter()
            .filter(|step| matches!(step, Step::Call { .. } | Step::Get { .. }))
            .map(Step::confidence)
            .fold(1.0, f64::min);
        found.details.rating = rating.map(|own| own.min(leading_up));
        // A written method may have taken a name since the plan wrote it.
        let mind = self.host.mind();
        self.steps.retain(|step| target(step).is_none_or(|name| !is_written(mind, name)));
        let story = &mut mind.story;
        if !story.stateless {
            let mut call = task.call;
            // The stories of the arguments were for this call, and are theirs to keep.
            call.arguments.iter_mut().for_each(|(_, shown)| shown.things.clear());
            let steps = std::mem::take(&mut self.steps);
            story.record(Event::Acted {
                call,
                steps,
                confidence: found.confidence,
                leaned_on: self.session.leans_on,
                source: rating.source,
            });
        }
        Ok(Some(found))
    }

    fn weakest(&self) -> f64 {
        self.steps.iter().map(Step::confidence).fold(self.session.account.weakest(), f64::min)
    }
}

fn to_step(change: &Value, confidence: f64) -> Step {
    let text = |key: &str| change[key].as_str().map(String::from);
    match (text("set"), text("define")) {
        (Some(name), _) => Step::Set { name, value: change["to"].clone(), confidence },
        (_, Some(name)) => {
            Step::Define { name, meaning: text("as").unwrap_or_default(), confidence }
        }
        _ => Step::Delete { name: text("delete").unwrap_or_default(), confidence },
    }
}

/// The name that a step writes.
fn target(step: &Step) -> Option<&str> {
    match step {
        Step::Set { name, .. } | Step::Delete { name, .. } | Step::Define { name, .. } => {
            Some(name)
        }
        Step::Get { .. } | Step::Call { .. } | Step::Return { .. } => None,
    }
}

/// Models often report what a written method has just done as a change of their own.
fn says_what_is_so(mind: &Mind, change: &Step) -> bool {
    let Step::Set { name, value, .. } = change else { return false };
    mind.story
        .attribute(name)
        .is_some_and(|written| written.is_written() && is_same(None, &written.shown.value, value))
}

/// Whether code owns this name, in any spelling that a reader could take for it.
fn is_written(mind: &Mind, name: &str) -> bool {
    let letters = |name: &str| {
        name.chars()
            .filter(|c| c.is_alphanumeric())
            .flat_map(char::to_lowercase)
            .collect::<String>()
    };
    let set = mind
        .story
        .attributes()
        .filter(|(_, attribute)| attribute.is_written())
        .map(|(name, _)| name);
    let defined = mind
        .story
        .definitions()
        .filter(|(_, definition)| definition.is_written())
        .map(|(name, _)| name);
    let (table, wanted) = (mind.written.table(), letters(name));
    table.names().chain(set).chain(defined).any(|own| letters(own) == wanted)
}
