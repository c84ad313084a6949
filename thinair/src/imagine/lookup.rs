//! Decides who answers a query. Call sites have found most written members before they get here.

use serde_json::{Map, Value};

use super::plan::Task;
use super::query::unusable_schema;
use super::session::Session;
use super::{Found, Host, Mind, Mode, Query, Scope, Wanted, check_bar, plan, prompt, read};
use crate::members::{Callable, Caller, Receiver, Table};
use crate::story::{Attribute, Call, Event, Name, Owner, Story};
use crate::{Error, Result};

/// `ceiling` is the confidence of the thing itself, which is below one if it is an answer.
pub(crate) async fn answer(
    host: &mut impl Host,
    query: &Query,
    wanted: Wanted,
    ceiling: f64,
    mode: Mode,
) -> Result<Found> {
    let name = &*query.name;
    query
        .fault
        .as_ref()
        .map_or_else(|| check_name(name), |fault| Err(Error::member(name, fault)))?;
    host.refresh()?;
    let scope = Scope::current().raised_to(host.mind().settings.min_confidence);
    let (call, wanted) = (query.to_call(), wanted.narrowed(query.shape.clone()));
    let ceiling = ceiling.min(call.confidence());
    check_bar(name, ceiling, scope.bar, || call.to_string().into())?;

    if query.listener.is_some() && (scope.bar > 0.0 || !wanted.shape.is_text_or_any()) {
        return Err(Error::member(
            name,
            "cannot be streamed: only text can be, and not under a confidence bar",
        ));
    }

    let place = look_up(host.mind(), query, &call, &wanted, scope.bar)?;
    let listener =
        query.listener.as_ref().filter(|_| matches!(place, Place::Settled(_) | Place::Written(_)));
    let found = match place {
        Place::Settled(found) => found,
        place => {
            let mut session = Session::open(host.mind(), name, &scope, ceiling, mode)?;
            // Boxed, to keep a remembered answer from paying for the size of a plan.
            let result = Box::pin(work_out(host, &mut session, query, call, place, wanted)).await;
            session.close(result)?
        }
    };
    if let Some(listener) = listener {
        listener.hear(found.value.as_str().unwrap_or(&found.value.to_string()));
    }
    deliver(name, found, ceiling, &scope)
}

pub(super) fn deliver(name: &str, mut found: Found, ceiling: f64, scope: &Scope) -> Result<Found> {
    found.confidence = found.confidence.min(ceiling);
    if ceiling < 1.0 {
        found.details.rating = found.details.rating.map(|confidence| confidence.min(ceiling));
    }
    check_bar(name, found.confidence, scope.bar, || found.value.clone())
        .map_err(|error| error.with_details(found.details.clone()))?;
    scope.account.iter().for_each(|outer| outer.note_answer(found.confidence));
    Ok(found)
}

pub(super) enum Place {
    Settled(Found),
    Written(Callable),
    Declared(Callable),
    Unwritten,
}

/// The order is the rule that written code wins: first what the type has, then what code gave
/// this thing, then what a model has said before, and only then the model.
pub(super) fn look_up(
    mind: &Mind,
    query: &Query,
    call: &Call,
    wanted: &Wanted,
    bar: f64,
) -> Result<Place> {
    let (name, table, story) = (&*query.name, mind.written.table(), &mind.story);
    let is_bare = call.arguments.is_empty();
    let method = table.method(name);
    let attribute = if is_bare { story.attribute(name) } else { story.attribute(&call.key()) };
    let settled = |attribute| {
        let found = recall(story, attribute);
        Ok(Place::Settled(Found {
            value: wanted.convert(name, &found.value, attribute.is_written())?,
            ..found
        }))
    };

    if let Some(attribute) = attribute.filter(|attribute| attribute.is_written())
        && (query.arguments.is_none() || method.is_none())
    {
        return settled(attribute);
    }
    if let Some(method) = method.clone().filter(|method| !method.is_declared()) {
        let marks = method.marks();
        let is_getter =
            marks.read_only || (method.receiver() == Receiver::Shared && !marks.repeatable);
        if query.arguments.is_none() && (marks.confirm || !is_getter) {
            return Err(Error::member(
                name,
                format!("is a written method that may change something: call it, as `{name}()`"),
            ));
        }
        return Ok(Place::Written(method));
    }
    if let Some(constant) = table.constant(name).filter(|_| is_bare) {
        let value = (constant.value)()
            .map_err(|fault| Error::member(name, format!("cannot be shown: {fault}")))?;
        return Ok(Place::Settled(Found::new(wanted.convert(name, &value, true)?, 1.0)));
    }
    if method.is_none() && story.definition(name).is_none_or(|definition| !definition.is_written())
    {
        check_unwritten(mind, query)?;
    }
    // An answer that leaned on a guess below the bar is asked for again without that guess, but
    // one that is itself below the bar is not given a second throw.
    let still_holds = |attribute: &&Attribute| {
        !story.stateless
            && story.is_fresh(attribute)
            && (attribute.leaned_on >= bar || attribute.shown.confidence < bar)
    };
    match attribute
        .filter(|_| query.is_question())
        .filter(still_holds)
        .map(|own| (own.owner, settled(own)))
    {
        // A plan wrote it with no type in mind, so the model is asked to put it in this one.
        Some((Owner::Plan, Err(_))) | None => {}
        Some((_, settled)) => return settled,
    }
    Ok(method.map_or(Place::Unwritten, Place::Declared))
}

fn check_unwritten(mind: &Mind, query: &Query) -> Result<()> {
    let (name, table) = (&*query.name, mind.written.table());
    let ty = table.of_struct.name;
    let reason = if table.is_hidden(name) {
        format!(
            "is written on `{ty}`, but is private, skipped or without `&self`, so it cannot be used from here"
        )
    } else if table.is_field(name) || table.constant(name).is_some() {
        format!("is a written value of `{ty}`, and takes no arguments")
    } else if table.of_struct.closed {
        format!("is not a member of `{ty}`, which is closed: write it or declare it")
    } else if mind.written.derefs {
        format!(
            "may be written on what `{ty}` derefs to: use it from there, or declare it on `{ty}` to have it imagined"
        )
    } else if let Some(meant) = table.near_miss(name).filter(|_| query.arguments.is_some()) {
        format!(
            "is one letter away from the written `{meant}`: call that, or declare or `define` this name to have it imagined"
        )
    } else {
        return Ok(());
    };
    Err(Error::member(name, reason))
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    if name.trim().is_empty() || name.contains(char::is_control) {
        return Err(Error::member(
            &Name(name).to_string(),
            "is not a name: it is blank or has a control character",
        ));
    }
    Ok(())
}

/// What a name stands for right now, without asking a model or running a method.
pub(crate) fn known(story: &Story, table: Table, name: &str) -> Option<Found> {
    let constant = || Some(Found::new((table.constant(name)?.value)().ok()?, 1.0));
    story.attribute(name).map(|attribute| recall(story, attribute)).or_else(constant)
}

fn recall(story: &Story, attribute: &Attribute) -> Found {
    let mut found = Found::new(attribute.shown.value.clone(), attribute.shown.confidence);
    match story.events().get(attribute.event) {
        Some(Event::Answered { rating, .. }) => found.details.rating = rating.clone(),
        Some(Event::Acted { source, .. }) => found.details.rating.source = *source,
        _ => {}
    }
    found
}

async fn work_out(
    host: &mut impl Host,
    session: &mut Session,
    query: &Query,
    call: Call,
    place: Place,
    wanted: Wanted,
) -> Result<Found> {
    let mut task = match place {
        Place::Written(method) => return run_written(host, session, &method, query, &wanted).await,
        Place::Declared(method) => Task::declared(&method, call, wanted, query.is_question())?,
        _ => Task::new(call, &query.doc, wanted, query.is_question()),
    };
    task.listener.clone_from(&query.listener);
    let mind = host.mind();
    session.ceiling = session.ceiling.min(task.adopt_definition(mind, session.bar));
    let has_tools = mind.written.table().methods().any(|method| method.marks().read_only);
    if task.is_question() && !has_tools && task.listener.is_none() {
        let reading =
            read::read(mind, session, &task, &prompt::arguments(&task, session.bar)).await?;
        return Ok(read::settle(mind, session, task.call, reading));
    }
    plan::act(host, session, task).await
}

/// A method that code asked for by name. The marks are for plans, and do not apply.
pub(super) async fn run_written(
    host: &mut impl Host,
    session: &Session,
    method: &Callable,
    query: &Query,
    wanted: &Wanted,
) -> Result<Found> {
    let name = &*query.name;
    if method.is_async() && session.mode == Mode::Blocking {
        return Err(Error::member(name, "is async: use `imagine_async!`"));
    }
    let parameters =
        method.parameters().map_err(|fault| Error::member(name, unusable_schema(&fault)))?;
    let mut arguments = Map::new();
    for (place, (label, shown)) in query.arguments.iter().flatten().enumerate() {
        let value =
            query.whole_arguments.get(place).and_then(Option::as_ref).unwrap_or(&shown.value);
        let label =
            label.as_ref().or(parameters.fields().get(place).map(|parameter| &parameter.name));
        if label.is_none_or(|label| arguments.insert(label.clone(), value.clone()).is_some()) {
            return Err(Error::member(name, format!("takes {}, each once", parameters.outline())));
        }
    }
    let arguments = parameters
        .conform_value(&Value::Object(arguments))
        .and_then(|fitted| method.check(&fitted).map(|()| fitted));
    let arguments = arguments
        .map_err(|fault| Error::member(name, format!("cannot take these arguments: {fault}")))?;
    let shown = session
        .run(host, method, arguments, Caller::Code)
        .await
        .map_err(|error| Error::written(name, error))?;
    Ok(Found::new(
        wanted.receive(name, shown.value)?,
        shown.confidence.min(session.account.weakest()),
    ))
}
