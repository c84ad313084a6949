//! What a call looks like from outside: `tracing` spans, and the tree that `THINAIR_DEBUG` prints.
//!
//! The spans follow OpenTelemetry's GenAI conventions. They hold no text of a prompt, a reply or an
//! argument unless `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT` is `true`.

use std::fmt::{Display, Write};
use std::sync::LazyLock;

use serde_json::json;
use tracing::field::Empty;
use tracing::{Span, info_span};

use super::Found;
use crate::Result;
use crate::model::{Message, Model, ModelError, Reply, Request, Usage, is_on};
use crate::story::{Json, Run, Step};

static PRINTS: LazyLock<bool> = LazyLock::new(|| is_on("THINAIR_DEBUG"));
static KEEPS_TEXT: LazyLock<bool> =
    LazyLock::new(|| is_on("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"));

/// The trace of one call from code.
#[derive(Clone)]
pub(super) struct Trace {
    span: Span,
    depth: usize,
}

impl Trace {
    /// `depth` is the number of calls around this one.
    pub(super) fn open(name: &str, depth: usize) -> Self {
        let span = info_span!(
            target: "thinair",
            "invoke_agent",
            otel.name = format!("invoke_agent {name}"),
            gen_ai.operation.name = "invoke_agent",
            gen_ai.agent.name = name,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            thinair.confidence = Empty,
            error.type = Empty,
        );
        let trace = Self { span, depth };
        trace.print("┌", name, "");
        trace
    }

    pub(super) fn close(&self, result: &Result<Found>, usage: Usage) {
        record_usage(&self.span, usage);
        match result {
            Ok(found) => {
                self.span.record("thinair.confidence", found.confidence);
                self.print(
                    "└",
                    format_args!("{} (p = {:.2})", Json(&found.value), found.confidence),
                    "",
                );
            }
            Err(error) => {
                self.span.record("error.type", error.kind());
                self.print("└", error, "");
            }
        }
    }

    pub(super) fn request(
        &self,
        model: &dyn Model,
        request: &Request,
        send: impl FnOnce() -> Result<Reply, ModelError>,
    ) -> Result<Reply, ModelError> {
        let span = info_span!(
            target: "thinair",
            parent: &self.span,
            "chat",
            otel.name = format!("chat {}", model.name()),
            otel.kind = "client",
            gen_ai.operation.name = "chat",
            gen_ai.request.model = model.name(),
            gen_ai.request.temperature = request.temperature,
            gen_ai.request.max_tokens = request.max_tokens,
            gen_ai.input.messages = KEEPS_TEXT.then(|| json!(request.messages.iter().map(parts).collect::<Vec<_>>()).to_string()),
            gen_ai.output.messages = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            error.type = Empty,
        );
        self.print("├", "prompt", request.messages.last().map_or("", |message| &message.content));
        let reply = span.in_scope(send);
        match &reply {
            Ok(Reply { text, usage, .. }) => {
                record_usage(&span, *usage);
                let message = || {
                    parts(&Message { role: crate::model::Role::Assistant, content: text.clone() })
                };
                span.record(
                    "gen_ai.output.messages",
                    KEEPS_TEXT.then(|| json!([message()]).to_string()),
                );
                self.print(
                    "├",
                    format_args!(
                        "reply ({} tokens in, {} out)",
                        usage.prompt_tokens, usage.completion_tokens
                    ),
                    text,
                );
            }
            Err(_) => drop(span.record("error.type", "model")),
        }
        reply
    }

    pub(super) fn correction(&self, reason: &str) {
        self.print("├", format_args!("sent back: {reason}"), "");
    }

    pub(super) fn step(&self, step: &Step) {
        let _span = info_span!(target: "thinair", parent: &self.span, "step", thinair.verb = step.verb(), thinair.confidence = step.confidence());
        self.print("├", step, "");
    }

    /// The span in which a written method runs.
    pub(super) fn tool(&self, name: &str) -> Span {
        info_span!(
            target: "thinair",
            parent: &self.span,
            "execute_tool",
            otel.name = format!("execute_tool {name}"),
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = name,
        )
    }

    pub(super) fn ran(&self, run: &Run) {
        self.print("├", run, "");
    }

    fn print(&self, corner: &str, heading: impl Display, body: &str) {
        if *PRINTS {
            let margin = "│ ".repeat(self.depth);
            let mut text = format!("{margin}{corner} {heading}\n");
            // A document could hold a terminal's control codes.
            let _ = body.lines().try_for_each(|line| {
                writeln!(text, "{margin}│   {}", line.replace(char::is_control, " "))
            });
            eprint!("{text}");
        }
    }
}

fn record_usage(span: &Span, usage: Usage) {
    span.record("gen_ai.usage.input_tokens", usage.prompt_tokens);
    span.record("gen_ai.usage.output_tokens", usage.completion_tokens);
}

fn parts(message: &Message) -> serde_json::Value {
    json!({"role": message.role, "parts": [{"type": "text", "content": message.content}]})
}
