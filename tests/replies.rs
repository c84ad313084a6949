//! Replies as models really write them, through the real reply path.

use std::sync::atomic::{AtomicUsize, Ordering};

use thinair::model::{
    BoxError, Capabilities, Message, Model, ModelError, Reply, Request, Source, Token,
};
use thinair::{Answer, Query, Thing, Value, json};

/// Gives one reply, with probabilities, and fails any request after it.
struct Once(String, AtomicUsize);

impl Model for Once {
    fn complete(&self, _: &[Message]) -> Result<String, BoxError> {
        (self.1.fetch_add(1, Ordering::Relaxed) == 0)
            .then(|| self.0.clone())
            .ok_or("sent back".into())
    }

    fn respond(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut reply = Reply::new(self.complete(&request.messages)?);
        reply.tokens =
            reply.text.as_bytes().chunks(3).map(|bytes| Token::new(bytes, 0.99)).collect();
        Ok(reply)
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.confidence = Source::Probabilities;
        capabilities
    }
}

/// The value that is taken from a reply, or `None` if it is sent back.
fn taken(schema: &Value, reply: &str) -> Option<Value> {
    let mut thing = Thing::new("a record").with_model(Once(reply.into(), 0.into()));
    let result: thinair::Result<Answer> =
        Thing::imagine(&mut thing, Query::read("content").with_schema(schema));
    match result {
        Ok(answer) => Some(answer.into_value()),
        Err(error) if error.to_string() == "sent back" => None,
        Err(error) => panic!("{reply}: {error}"),
    }
}

fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b,
    }
}

fn rows() -> Vec<Value> {
    let text =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/replies.jsonl"))
            .unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn no_reply_gives_a_wrong_value_or_a_guess() {
    let (mut values, mut at_once) = (0, 0);
    for row in rows() {
        let value = taken(&row["schema"], row["reply"].as_str().unwrap());
        let expected = row["expect"].get("value");
        assert!(
            value
                .as_ref()
                .is_none_or(|value| expected.is_some_and(|expected| is_same(value, expected))),
            "{}: {value:?}",
            row["id"]
        );
        if value.is_none() && expected.is_some() {
            println!("sent back: {}", row["id"]);
        }
        values += usize::from(expected.is_some());
        at_once += usize::from(value.is_some());
    }
    println!("{at_once} of {values} values were taken without a second request");
    assert!(values > 0 && at_once * 100 >= values * 60);
}

#[test]
fn no_part_of_a_reply_is_taken_for_the_whole() {
    let reply =
        json!({"content": {"lines": [[1, 2], [3]], "note": "a } and a \" and </think> [4]"}})
            .to_string();
    for schema in [json!({}), json!({"items": {}}), json!({"type": "integer"})] {
        for end in 0..reply.len() {
            assert_eq!(taken(&schema, &reply[..end]), None, "{}", &reply[..end]);
        }
    }
}

#[test]
fn damaged_replies_never_panic_and_what_is_taken_conforms() {
    let pieces = [
        "{", "}", "[", "]", "\"", "\\", ",", ":", "é", "<think>", "</think>", "null", "-", "1e999",
        "\\ud800", "\0", "```",
    ];
    let (rows, mut random, mut accepted) = (rows(), fastrand::Rng::with_seed(4), 0);
    for _ in 0..5000 {
        let row = &rows[random.usize(..rows.len())];
        let mut reply = row["reply"].as_str().unwrap().to_owned();
        for _ in 0..random.usize(1..4) {
            let start = reply.floor_char_boundary(random.usize(..=reply.len()));
            let end = reply.floor_char_boundary(start + random.usize(..4));
            reply.replace_range(start..end, pieces[random.usize(..pieces.len())]);
        }
        if let Some(value) = taken(&row["schema"], &reply) {
            accepted += 1;
            let required = row["schema"]["required"].as_array().into_iter().flatten();
            assert!(
                required.filter_map(Value::as_str).all(|name| !value[name].is_null()),
                "{reply}"
            );
            // A bool is asked for in one word, and anything else under its name.
            let clean = if value.is_boolean() { value.clone() } else { json!({"content": value}) };
            assert_eq!(taken(&row["schema"], &clean.to_string()), Some(value), "{reply}");
        }
    }
    assert!(accepted > 100);
}

#[test]
fn replies_past_the_limits_are_sent_back() {
    let nested = |depth| format!(r#"{{"content": {}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    assert!(taken(&json!({}), &nested(63)).is_some());
    for reply in [
        nested(64),
        "[".repeat(500_000),
        "[x] ".repeat(200_000),
        "{</think>".repeat(100_000),
        format!(r#"{{"content": "{}"}}"#, "a".repeat(1 << 20)),
    ] {
        assert_eq!(taken(&json!({}), &reply), None);
    }
}
