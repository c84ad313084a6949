//! The words of a prompt: one preamble, then the story, then the question.
//!
//! Story and question are one message, because a server that is short of room may drop whole
//! messages without a word.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::Value;

use super::accept::Fault;
use super::consult::Manner;
use super::demonstration;
use super::menu::{Menu, Tool};
use super::plan::Task;
use super::query::is_yes_or_no;
use crate::model::{Message, Role};
use crate::schema::{Field, Shape};
use crate::story::{Json, Name, Story, Telling, one_line, words};

const PREAMBLE: &str = "Read the context carefully, then answer.";

/// The words that follow the story.
#[derive(Default)]
pub(super) struct Wording {
    pub(super) question: String,
    /// Says how to answer, unless the answer is to be one word.
    format: String,
    /// Worked turns to come first.
    shown: &'static [Message],
}

pub(super) fn messages(
    context: &str,
    wording: &Wording,
    manner: Manner,
    fault: Option<&Fault>,
) -> Vec<Message> {
    let Wording { question, format, shown } = wording;
    let mut content =
        [context, "\n", question, if manner == Manner::OneWord { "Answer:" } else { format }]
            .concat();
    if let Manner::Stated(key) = manner {
        let _ = write!(
            content,
            "\nEnd the JSON object with the key \"{key}\": the probability, from 0 to 1, that your answer is right."
        );
    }
    let _ = match fault {
        None => Ok(()),
        // Shown its evasion, a model repeats it.
        Some(Fault { reason, is_evasion: true, .. }) => write!(content, "\n{reason}."),
        Some(Fault { reply, reason, .. }) => {
            let (reply, reason) = (clipped(reply), one_line(&clipped(reason)));
            write!(
                content,
                "\n\nYou answered {}. That was not accepted: {reason}. Answer again, in JSON.",
                Json(&*reply)
            )
        }
    };
    let preamble = Message { role: Role::System, content: PREAMBLE.to_owned() };
    [preamble]
        .into_iter()
        .chain(shown.iter().cloned())
        .chain([Message { role: Role::User, content }])
        .collect()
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

/// `reply` is the record with the one field that is asked for.
pub(super) fn read(story: &Story, before: &str, task: &Task, reply: &Shape) -> Wording {
    let Field { name, shape, .. } = &reply.fields()[0];
    let options = shape.options();
    // Told to keep to the context, a model judges better. Told to invent, it does not say "unknown".
    let (lead, licence) = match (shape.is_bool(), &options, &story.documents[..]) {
        (true, ..) if story.has_changed() => ("after that, ", ""),
        (true, ..) => ("based on the context, ", ""),
        (_, None, []) if story.stateless => ("", " Make up a random one."),
        (_, None, []) => ("", " Make up a likely one if need be."),
        _ => ("", ""),
    };
    let question = format!("{before}Question: {lead}{}{licence}\n", question(story, task));
    let format = match options {
        Some(options) => format!(
            "{}Classify its {} as one of: {options}. Answer in JSON, with the key {}.",
            shape.notes(),
            words(name),
            Json(&**name)
        ),
        None => in_json(absence(story, shape), reply),
    };
    Wording { question, format, ..Wording::default() }
}

/// Whether an attribute has this one of its options.
pub(super) fn is_it(story: &Story, before: &str, attribute: &Field, option: &Value) -> Wording {
    let Field { name, shape, .. } = attribute;
    let word = match option.as_str() {
        Some(word) => words(word),
        None if story.documents.is_empty() => "none".to_owned(),
        None => "not stated".to_owned(),
    };
    let [of_name, of_option] = [shape.doc.as_deref(), shape.doc_of(option)]
        .map(|doc| meaning(&one_line(doc.unwrap_or_default())));
    let (name, now) = (words(name), if story.has_changed() { " now" } else { "" });
    let question =
        format!("{before}Question: is its {name}{of_name}{now} {}{of_option}?\n", Json(&*word));
    Wording { question, ..Wording::default() }
}

/// Several attributes at once.
pub(super) fn attributes(story: &Story, reply: &Shape) -> Wording {
    let names: Vec<_> = reply.fields().iter().map(|field| words(&field.name)).collect();
    let question = format!("Question: what are its {}?\n", names.join(", "));
    Wording { question, format: in_json(absence(story, reply), reply), ..Wording::default() }
}

fn in_json(rule: &str, reply: &Shape) -> String {
    format!("{rule}{}Answer in JSON: {}", reply.notes(), reply.outline())
}

fn question(story: &Story, task: &Task) -> String {
    let (name, doc) = (words(&task.call.name), one_line(&task.doc));
    let with = match task.call.arguments[..] {
        [] => String::new(),
        _ => format!(", with {}", task.call.listed_arguments()),
    };
    if let Some(asked) = doc.strip_suffix('?') {
        return format!("{asked}{with}?");
    }
    let asked = match name.split_once(' ').filter(|_| is_yes_or_no(&task.call.name)) {
        Some(("has", rest)) => format!("does it have {rest}"),
        Some((verb, rest)) => format!("{verb} it {rest}"),
        None if task.wanted.shape.is_bool() => format!("is it {}", Json(&*name)),
        None => format!("what is its {name}"),
    };
    format!("{asked}{}{with}?{}", if story.has_changed() { " now" } else { "" }, meaning(&doc))
}

fn meaning(doc: &str) -> String {
    if doc.is_empty() { String::new() } else { format!(" ({doc})") }
}

/// What is not in the documents is absent, where the type has a way to say so.
fn absence(story: &Story, shape: &Shape) -> &'static str {
    let can_be_absent = |shape: &Shape| shape.accepts_null() && !shape.is_any();
    let applies =
        can_be_absent(shape) || shape.fields().iter().any(|field| can_be_absent(&field.shape));
    if applies && !story.documents.is_empty() {
        "Use null for what the document does not say.\n"
    } else {
        ""
    }
}

/// The next step of a plan. `before` is what led up to the task, and `done` its own progress.
pub(super) fn step(story: &Story, before: &str, task: &Task, done: &str, menu: &Menu) -> Wording {
    let goal = goal(story, task);
    let result = menu.result();
    let is_open = task.wanted.shape.is_null() || result.is_any();
    let rules = format!("{}{}", absence(story, result), result.notes());
    if menu.has_options() {
        let typed = if is_open {
            String::new()
        } else {
            format!("{rules}The result will be {}.\n", result.outline())
        };
        let options: String = menu.tools().iter().map(option).collect();
        let question = format!("{before}{}", choice(&goal, &typed, &options, menu.finish(), done));
        return Wording {
            question,
            format: String::new(),
            shown: demonstration::choices(
                task.is_question(),
                result.outline().contains(['[', '{']),
            ),
        };
    }
    let changes = if menu.can_write() { r#", "changes": []"# } else { "" };
    let things: usize = task.call.arguments.iter().map(|(_, shown)| shown.things.len()).sum();
    if things > 1 && done.is_empty() {
        let given = task.call.arguments.iter().map(|(name, shown)| match name {
            Some(name) => format!("{} = {}", Name(name), Json(&shown.value)),
            None => Json(&shown.value).to_string(),
        });
        let verb = words(&task.call.name) + &meaning(&one_line(&task.doc));
        let question =
            format!("{before}{}", comparison(given, &clipped(&story.description), &verb));
        let format =
            format!(r#"{rules}Answer in JSON: {{"result": {}{changes}}}"#, result.outline());
        let shown = demonstration::comparisons(!result.fields().is_empty());
        return Wording { question, format, shown };
    }
    let examples = if is_open && menu.can_write() { demonstration::ENDINGS } else { "" };
    let question = format!("{before}{examples}Task: {goal}\n{}", progress(done));
    let format = match examples {
        "" => format!(
            r#"{rules}{}Answer in JSON: {{"result": {}{changes}}}"#,
            role(story),
            result.outline()
        ),
        _ => "Do the task for the thing in the context. Answer in JSON.".to_owned(),
    };
    Wording { question, format, ..Wording::default() }
}

/// A call with several things as arguments. Listed right after the verb, the first would be copied.
pub(super) fn comparison(given: impl Iterator<Item = String>, subject: &str, verb: &str) -> String {
    let given: String = given.map(|each| format!("- {each}\n")).collect();
    let (subject, verb) = (Json(subject), Json(verb));
    format!(
        "Given:\n{given}\nQuestion: given these, what would best suit {subject} for the task {verb}?\n"
    )
}

/// An answer in plain text.
pub(super) fn speech(story: &Story, before: &str, task: &Task, done: &str) -> Wording {
    let question = format!("{before}Task: {}\n{}", goal(story, task), progress(done));
    Wording {
        question,
        format: demonstration::IN_PLAIN_TEXT.to_owned(),
        shown: demonstration::speech(),
    }
}

fn goal(story: &Story, task: &Task) -> String {
    if task.is_question() {
        return question(story, task);
    }
    let call = format!("{} {}", words(&task.call.name), task.call.listed_arguments());
    call.trim_end().to_owned() + &meaning(&one_line(&task.doc))
}

/// A small model forgets whose task it is, so a short description is said again.
fn role(story: &Story) -> String {
    let is_someone = story.documents.is_empty()
        && story.answer_to.is_none()
        && (1..200).contains(&story.description.len());
    if is_someone {
        format!("Do the task as {} would. ", Json(&*story.description))
    } else {
        String::new()
    }
}

/// Put as a choice among options, one of which is to call nothing, this is a question that a
/// small model can answer. Asked for the next step, it calls whatever it is shown.
pub(super) fn choice(goal: &str, rules: &str, options: &str, finish: &str, done: &str) -> String {
    let (meaning, question) = match (done, clipped(goal)) {
        ("", goal) => ("Something else.", format!("Which option fits \"{goal}\" best?")),
        (_, goal) => {
            ("The task is done.", format!("Is \"{goal}\" done, or is another option needed?"))
        }
    };
    format!(
        "Task: {goal}\n{rules}Options:\n{options}- {finish}: {meaning}\n{}{question}",
        progress(done)
    )
}

fn progress(done: &str) -> String {
    if done.is_empty() { String::new() } else { format!("Done so far:\n{done}") }
}

fn option(tool: &Tool) -> String {
    let parameter = |field: &Field| {
        format!(
            "{}{}: {}",
            Name(&field.name),
            if field.required { "" } else { "?" },
            field.shape.outline()
        )
    };
    let parameters: Vec<_> = tool.parameters.fields().iter().map(parameter).collect();
    let colon = if tool.doc.is_empty() { "" } else { ": " };
    let heading = format!("- {}({}){colon}{}\n", Name(&tool.name), parameters.join(", "), tool.doc);
    tool.parameters.notes().lines().fold(heading, |text, note| text + "  " + note + "\n")
}
