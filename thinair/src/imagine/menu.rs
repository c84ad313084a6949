//! The steps that a plan may take next. The grammar offers these and no others.
//!
//! ```text
//! {"next": {"option": "refuel", "arguments": {"litres": 10}}}                   call
//! {"next": {"get": "crew"}}                                                     get
//! {"next": {"option": "other", "result": true, "changes": [                     return
//!     {"set": "moored", "to": true},                                            set
//!     {"delete": "leak"},                                                       delete
//!     {"define": "cast_off", "as": "untie the lines"}]}}                        define
//! ```
//!
//! With nothing to call, the reply is just `{"result": .., "changes": [..]}`.

use std::sync::LazyLock;

use serde_json::Value;

use super::plan::{Reach, Task};
use super::query::{is_yes_or_no, unusable_schema};
use super::read::enveloped;
use super::{Mind, Mode};
use crate::members::{Callable, Receiver};
use crate::schema::{Conformed, Field, Kind, List, Node, Record, Shape, TextRules};
use crate::story::{Json, one_line};
use crate::{Error, Result};

/// The most imagined writes in one reply, so that a small model does not go on for ever.
const MAX_CHANGES: u64 = 6;

pub(super) struct Menu {
    tools: Vec<Tool>,
    /// The name of the option that ends the plan.
    finish: String,
    /// `{"result": .., "changes": [..]}`
    ending: Shape,
    /// `{"next": ..}`
    step: Shape,
}

pub(super) struct Tool {
    pub(super) name: String,
    pub(super) doc: String,
    pub(super) parameters: Shape,
    /// `None` for one that the programmer defined in words.
    pub(super) method: Option<Callable>,
}

pub(super) enum Move<'a> {
    Get(&'a str),
    Call(&'a Tool, &'a Value),
    /// Holds the result and the changes, at this JSON pointer in the reply.
    Finish(&'a Value, &'static str),
}

/// What a task has ruled out so far.
#[derive(Default)]
pub(super) struct Restrictions {
    pub(super) tools: Vec<String>,
    /// After a refused write, the names that the same reply could have written.
    pub(super) writable: Option<Vec<String>>,
}

impl Menu {
    /// `tasks` are the open calls, outermost first.
    pub(super) fn new(
        mind: &Mind,
        tasks: &[Task],
        restrictions: &Restrictions,
        mode: Mode,
        has_begun: bool,
    ) -> Result<Self> {
        let task = &tasks[tasks.len() - 1];
        let is_allowed = |method: &Callable| match task.reach {
            _ if method.is_async() && mode == Mode::Blocking => false,
            Reach::Question => method.marks().read_only,
            Reach::Shared => method.receiver() == Receiver::Shared || method.marks().read_only,
            Reach::Full => true,
        };
        let table = mind.written.table();
        let methods = table.methods().filter(is_allowed).map(|method| {
            let parameters = method
                .parameters()
                .map_err(|fault| Error::member(method.name(), unusable_schema(&fault)))?;
            Ok(Tool {
                name: method.name().to_owned(),
                doc: one_line(method.doc()),
                parameters,
                method: Some(method),
            })
        });
        let defined = mind.story.definitions().filter(|(name, definition)| {
            definition.is_written() && table.method(name).is_none() && task.reach == Reach::Full
        });
        let defined = defined.map(|(name, definition)| {
            Ok(Tool {
                name: name.to_owned(),
                doc: one_line(&definition.meaning),
                parameters: Shape::record([]),
                method: None,
            })
        });
        let mut tools = methods.chain(defined).collect::<Result<Vec<_>>>()?;
        tools.retain(|tool| {
            !restrictions.tools.contains(&tool.name)
                && tasks.iter().all(|open| open.call.name != tool.name)
        });

        let mut finish = if has_begun { "done" } else { "other" }.to_owned();
        while tools.iter().any(|tool| tool.name == finish) {
            finish.push('_');
        }
        let result = task.wanted.asked_of(&task.call.name);
        // With no result to give, a sentence says what came of the call.
        let result = if result.is_null() { Shape::text() } else { result };
        let changes = (task.reach == Reach::Full && !mind.story.stateless)
            .then(|| changes(restrictions.writable.as_deref()));
        let ending = Shape::record(
            [("result", result)].into_iter().chain(changes.map(|changes| ("changes", changes))),
        );
        // A result that is streamed comes afterwards, as plain text.
        let last_words = if task.listener.is_some() { &[] } else { ending.fields() };

        let call = |tool: &Tool| {
            Shape::record([
                ("option", Shape::constant(&*tool.name)),
                ("arguments", tool.parameters.clone()),
            ])
        };
        let named = Field {
            name: "option".into(),
            shape: Shape::constant(&*finish),
            required: true,
            quoted: false,
        };
        let finishing =
            Kind::Record(Record { fields: [&[named], last_words].concat(), ..Record::default() })
                .into();
        let steps =
            tools.iter().map(call).chain([Shape::record([("get", attribute_name())]), finishing]);
        Ok(Self { step: Shape::record([("next", Shape::union(steps))]), tools, finish, ending })
    }

    pub(super) fn shape(&self) -> Shape {
        if self.tools.is_empty() { self.ending.clone() } else { self.step.clone() }
    }

    pub(super) fn tools(&self) -> &[Tool] {
        &self.tools
    }

    pub(super) fn has_options(&self) -> bool {
        !self.tools.is_empty()
    }

    pub(super) fn finish(&self) -> &str {
        &self.finish
    }

    pub(super) fn result(&self) -> &Shape {
        &self.ending.fields()[0].shape
    }

    /// Where the result is in a reply that ends the plan.
    pub(super) fn result_path(&self) -> &'static str {
        if self.tools.is_empty() { "/result" } else { "/next/result" }
    }

    pub(super) fn can_write(&self) -> bool {
        self.ending.fields().len() > 1
    }

    pub(super) fn fit(&self, task: &Task, node: &Node) -> Result<Conformed, String> {
        let conformed = match node.get("next").filter(|next| {
            !self.tools.is_empty() || next.get("option").or(next.get("get")).is_some()
        }) {
            None if self.tools.is_empty() => self.lone_ending(node),
            next => self.step.conform(node).map_err(|fault| {
                match next.and_then(|next| next.get("option")).map(Node::to_value) {
                    Some(Value::String(name))
                        if name != self.finish
                            && self.tools.iter().all(|tool| tool.name != name) =>
                    {
                        format!("{} is not one of the options", Json(&*name))
                    }
                    _ => fault,
                }
            }),
        }?;
        match self.next(&conformed.value) {
            Move::Call(Tool { method: Some(method), .. }, arguments) => method.check(arguments),
            Move::Finish(ending, _) if !task.wanted.shape.is_null() && task.listener.is_none() => {
                (task.wanted.check)(&ending["result"])
            }
            _ => Ok(()),
        }?;
        Ok(conformed)
    }

    /// A reply with no changes may leave them out, or be the bare result.
    fn lone_ending(&self, node: &Node) -> Result<Conformed, String> {
        let fields = self
            .ending
            .fields()
            .iter()
            .map(|field| Field { required: field.name == "result", ..field.clone() });
        enveloped(
            &Kind::Record(Record { fields: fields.collect(), ..Record::default() }).into(),
            "result",
            node,
        )
    }

    /// What a reply that has been through [`fit`](Self::fit) asks for.
    pub(super) fn next<'a>(&'a self, reply: &'a Value) -> Move<'a> {
        let Some(next) = reply.get("next") else { return Move::Finish(reply, "") };
        match (next["get"].as_str(), self.tools.iter().find(|tool| next["option"] == *tool.name)) {
            (Some(name), _) => Move::Get(name),
            (_, Some(tool)) => Move::Call(tool, &next["arguments"]),
            _ => Move::Finish(next, "/next"),
        }
    }
}

impl Tool {
    /// Whether one call of it is all the calls that there can be.
    pub(super) fn takes_nothing(&self) -> bool {
        self.parameters.fields().is_empty()
    }

    /// The task of a tool that has no body. `None` for a written one.
    pub(super) fn imagined(&self, call: crate::story::Call) -> Option<Result<Task>> {
        let (wanted, is_question) = (super::Wanted::anything(), is_yes_or_no(&self.name));
        match &self.method {
            None => Some(Ok(Task::new(call, &self.doc, wanted, is_question))),
            Some(method) => {
                method.is_declared().then(|| Task::declared(method, call, wanted, is_question))
            }
        }
    }
}

fn attribute_name() -> Shape {
    static NAME: LazyLock<Shape> = LazyLock::new(|| {
        let pattern = regex_lite::Regex::new("^[a-z][a-z0-9_]{0,39}$").ok();
        Kind::Text(TextRules {
            pattern,
            format: Some("a name in snake_case".into()),
            ..TextRules::default()
        })
        .into()
    });
    NAME.clone()
}

fn changes(writable: Option<&[String]>) -> Shape {
    let (name, most) = match writable {
        None => (attribute_name(), MAX_CHANGES),
        Some([]) => (attribute_name(), 0),
        Some(names) => {
            (Shape::union(names.iter().map(|name| Shape::constant(&**name))), names.len() as u64)
        }
    };
    let set = Shape::record([
        ("set", name.clone()),
        ("to", Kind::Any { depth: 1, nullable: true }.into()),
    ]);
    let change = Shape::union([
        set,
        Shape::record([("delete", name.clone())]),
        Shape::record([("define", name), ("as", Shape::text())]),
    ]);
    List::of(change, 0, Some(most))
}
