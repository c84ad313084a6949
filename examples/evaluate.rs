//! Answers the first rows of a labelled data file, and prints one result for each, as JSON Lines.
//!
//! `cargo run --release --example evaluate -- FILE ROWS [SKIP] [--no-logprobs]`
//!
//! docs/confidence.md describes the files. A row's `id` and `expect` never reach the model.

mod common;

use std::error::Error;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use thinair::model::{BoxError, Message, Model, ModelError, Reply, Request};
use thinair::prelude::*;
use thinair::{Details, Method, Query, Value, json};

fn main() -> ExitCode {
    common::choose_model();
    evaluate().map_or_else(common::fail, |()| ExitCode::SUCCESS)
}

fn evaluate() -> Result<(), Box<dyn Error>> {
    let mut arguments: Vec<_> = std::env::args().skip(1).collect();
    if arguments.pop_if(|last| last == "--no-logprobs").is_some() {
        Thing::defaults(WithoutProbabilities(common::model()));
    }
    let (path, rows, skip) = match &arguments[..] {
        [path, rows] => (path, rows.parse()?, 0),
        [path, rows, skip] => (path, rows.parse()?, skip.parse()?),
        _ => return Err("usage: evaluate FILE ROWS [SKIP] [--no-logprobs]".into()),
    };
    let text = std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
    // Loading the model is not any one row's cost, as starting a server is not.
    imagine!((Thing::new("a stone")).is_heavy)?;
    let all = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'))
        .into_iter::<Value>();
    for row in all.skip(skip).take(rows) {
        println!("{}", result(&row.map_err(|error| format!("{path}: {error}"))?));
    }
    Ok(())
}

/// The same model as it would be behind a server that gives no token probabilities.
struct WithoutProbabilities(Arc<dyn Model>);

impl Model for WithoutProbabilities {
    fn complete(&self, messages: &[Message]) -> Result<String, BoxError> {
        self.0.complete(messages)
    }

    fn respond(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut reply = self.0.respond(request)?;
        reply.tokens.clear();
        Ok(reply)
    }
}

fn result(row: &Value) -> Value {
    let start = Instant::now();
    let first_call = Arc::new(OnceLock::new());
    let answer = answer(row, &first_call);
    let details: &Details = answer.as_ref().map_or_else(thinair::Error::details, Answer::details);
    let mut result = json!({
        "id": row["id"],
        "seconds": start.elapsed().as_secs_f64(),
        "requests": details.usage.requests,
        "prompt_tokens": details.usage.prompt_tokens,
        "completion_tokens": details.usage.completion_tokens,
    });
    match &answer {
        Ok(answer) => {
            (result["value"], result["confidence"]) = (json!(**answer), json!(answer.confidence))
        }
        Err(error) => result["error"] = json!(error.to_string()),
    }
    let fields = details
        .fields()
        .iter()
        .filter_map(|field| Some((field.path.strip_prefix('/')?, field.confidence)));
    result["fields"] = fields.collect();
    if let Some(&at) = first_call.get() {
        result["seconds_to_call"] = json!((at - start).as_secs_f64());
    }
    if row.get("methods").is_some() {
        let call =
            |run: &thinair::Run| json!({"method": run.call.name, "args": run.call.to_object()});
        result["value"] = details.calls.iter().map(call).collect();
    }
    result
}

fn answer(row: &Value, first_call: &Arc<OnceLock<Instant>>) -> thinair::Result<Answer> {
    let text = |key: &str| row[key].as_str().unwrap_or_default().to_owned();
    if let Some(methods) = row["methods"].as_array() {
        let written = methods.iter().map(|method| {
            let first_call = Arc::clone(first_call);
            let body = move |_| {
                first_call.get_or_init(Instant::now);
                Ok(Value::Null)
            };
            let [name, doc] = ["name", "doc"].map(|key| method[key].as_str().unwrap_or_default());
            Method::new(name, method["parameters"].clone(), body).with_doc(doc)
        });
        let mut assistant = written.fold(Thing::new("an assistant"), Thing::with_method);
        imagine!(assistant.call_the_right_function(text("request")))
    } else if row.get("thing").is_some() {
        let query = Query::read(text("attribute")).with_schema(&json!({"type": row["type"]}));
        Thing::imagine(&mut Thing::new(text("thing")), query)
    } else if let Some(labels) = row.get("labels") {
        let mut message = Thing::new(format!("Customer message: {}", text("text")));
        Thing::imagine(&mut message, Query::read("intent").with_schema(&json!({"enum": labels})))
    } else if row.get("question").is_some() {
        let query = Query::read(text("attribute"))
            .with_doc(text("question"))
            .with_schema(&json!({"type": "boolean"}));
        Thing::imagine(&mut Thing::new(text("text")), query)
    } else if row["expect"].get("total").is_some() {
        let receipt =
            Thing::new("a Malaysian receipt; its dates are day first; give the date as YYYY-MM-DD");
        Thing::returns_schema(&mut receipt.with_document(text("text")), &receipt_schema())
    } else {
        Thing::returns_schema(
            &mut Thing::new("a description").with_document(text("text")),
            &venue_schema(),
        )
    }
}

fn receipt_schema() -> Value {
    let properties = json!({
        "company": {"type": "string"},
        "date": {"type": "string", "format": "date"},
        "address": {"type": "string"},
        "total": {"type": "number"},
    });
    json!({"properties": properties, "required": ["company", "date", "address", "total"]})
}

fn venue_schema() -> Value {
    let properties = json!({
        "name": {"type": "string"},
        "eat_type": {"enum": ["coffee shop", "pub", "restaurant", null]},
        "food": {"enum": ["Chinese", "English", "Fast food", "French", "Indian", "Italian", "Japanese", null]},
        "area": {"enum": ["city centre", "riverside", null]},
        "family_friendly": {"type": ["boolean", "null"]},
        "near": {"type": ["string", "null"]},
    });
    json!({"properties": properties, "required": ["name"]})
}
