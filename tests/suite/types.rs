//! Every kind of type goes out in a form that strict servers accept, and is checked on its return.

use std::fmt::Debug;

use thinair::model::Scripted;
use thinair::prelude::*;
use thinair::{Method, Query, Result, Returnable, Value, json};

use crate::fixtures::{assert_fails, last_prompt, till, words};
use crate::kinds::{self, Code, Crate, Internal, Size, Stars, Tree, Visitor};
use crate::server::{Server, completion};

/// OpenAI's rules for `strict: true`, as its guide to structured outputs gives them.
#[track_caller]
fn assert_strict(root: &Value) {
    const KEYWORDS: [&str; 16] = [
        "type",
        "properties",
        "required",
        "additionalProperties",
        "items",
        "enum",
        "anyOf",
        "$ref",
        "$defs",
        "pattern",
        "minItems",
        "maxItems",
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
    ];

    fn check(schema: &Value, root: &Value, depth: usize) {
        let keywords = schema.as_object().unwrap_or_else(|| panic!("{schema} is not an object"));
        assert!(
            depth <= 10 && keywords.keys().all(|keyword| KEYWORDS.contains(&&**keyword)),
            "{schema}"
        );
        if let Some(reference) = schema["$ref"].as_str() {
            assert!(keywords.len() == 1 && root.pointer(&reference[1..]).is_some(), "{schema}");
        } else if let Some(variants) = schema["anyOf"].as_array() {
            assert_eq!(keywords.len(), 1, "{schema}");
            variants.iter().for_each(|variant| check(variant, root, depth));
        } else if schema["type"] == "object" {
            let properties = schema["properties"].as_object().unwrap();
            assert!(
                schema["additionalProperties"] == false
                    && schema["required"] == json!(properties.keys().collect::<Vec<_>>()),
                "{schema}"
            );
            properties.values().for_each(|property| check(property, root, depth + 1));
        } else if schema["type"] == "array" {
            check(&schema["items"], root, depth + 1);
        } else {
            assert!(schema["type"].is_string(), "{schema}");
        }
    }

    assert_eq!(root["type"], "object");
    check(root, root, 0);
    root["$defs"]
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(_, definition)| check(definition, root, 1));
}

fn schema_sent(server: &Server) -> Value {
    server.requests()[0].body["response_format"]["json_schema"]["schema"].clone()
}

#[test]
fn every_kind_is_sent_strictly_and_comes_back_from_either_form() {
    struct RoundTrip;

    impl Visitor for RoundTrip {
        fn visit<T: Returnable + Debug + PartialEq>(&mut self, natural: Value, portable: Value) {
            for written in [portable, natural.clone()] {
                let server =
                    Server::start(move |_| completion(&json!({"content": written}).to_string()));
                let mut thing = Thing::new("a box").with_model(server.url());
                let answer = imagine!(thing.content)
                    .returns::<T>()
                    .unwrap_or_else(|error| panic!("{natural}: {error}"));
                assert_eq!(
                    (answer.into_value(), server.requests().len()),
                    (T::deserialize(&natural).unwrap(), 1)
                );
                assert_strict(&schema_sent(&server));
            }
        }
    }

    kinds::each_kind(&mut RoundTrip);
}

#[test]
fn a_plans_steps_are_sent_strictly() -> Result<()> {
    let server = Server::start(|_| {
        completion(r#"{"next": {"option": "other", "result": 1, "changes": []}}"#)
    });
    let plant = Method::new("plant", schemars::schema_for!(Tree).to_value(), Ok);
    let mut till = till(&Scripted::new()).with_method(plant).with_model(server.url());
    imagine!(till.handle())?;
    assert_strict(&schema_sent(&server));
    Ok(())
}

#[test]
fn fields_keep_their_order_and_docs_reach_the_model() -> Result<()> {
    let server = Server::start(|_| completion(r#"{"load": {"weightKg": 1, "größe": "Small"}}"#));
    let mut van = Thing::new("a van").with_model(server.url());
    imagine!(van.load).returns::<Crate>()?;
    assert_eq!(
        schema_sent(&server)["properties"]["load"]["required"],
        json!(["weightKg", "label", "fragile", "größe"])
    );
    let request = &server.requests()[0];
    assert!(
        request.prompt().contains("weightKg: Its weight, without the lid.")
            && request.prompt().contains("Fits in a hand.")
    );
    Ok(())
}

#[test]
fn a_grammar_is_given_stated_bounds_and_not_the_types_range() -> Result<()> {
    let server = Server::start(|_| completion(r#"{"marks": [200, 4]}"#));
    imagine!((Thing::new("a test").with_model(server.url())).marks).returns::<(u8, Stars)>()?;
    let sent = &schema_sent(&server)["properties"]["marks"]["properties"];
    assert!(sent["0"].get("maximum").is_none() && sent["1"]["maximum"] == 5, "{sent}");
    Ok(())
}

#[track_caller]
fn assert_sent_back<T: Returnable + Debug>(value: Value, reason: &str) {
    let model = Scripted::new().text(json!({"content": value, "confidence": 0.9}).to_string());
    assert_fails(
        imagine!((words("a box", &model)).content).returns::<T>(),
        &["no reply for request 2"],
    );
    assert!(last_prompt(&model).contains(reason), "{}", last_prompt(&model));
}

#[test]
fn every_rule_is_checked_on_return() {
    use std::collections::{BTreeMap, BTreeSet};

    assert_sent_back::<Stars>(json!(6), "at most 5");
    assert_sent_back::<Code>(json!({"code": "ab-123"}), "must match");
    assert_sent_back::<u64>(json!(1.8446744073709552e19), "whole number");
    assert_sent_back::<i64>(json!(u64::MAX), "at most");
    assert_sent_back::<f32>(json!(1e300), "at most");
    assert_sent_back::<char>(json!("xy"), "exactly 1 characters");
    assert_sent_back::<chrono::NaiveDate>(json!("01/02/2023"), "YYYY-MM-DD");
    assert_sent_back::<chrono::NaiveDate>(json!("2023-02-30"), "out of range");
    assert_sent_back::<BTreeSet<Size>>(json!(["Small", "small"]), "twice");
    assert_sent_back::<BTreeMap<String, u8>>(
        json!([{"key": "a", "value": 1}, {"key": "a", "value": 2}]),
        "twice",
    );
    assert_sent_back::<(u8, u8)>(json!([1, 2, 3]), "must be");
    assert_sent_back::<Internal>(json!({"kind": "Card", "digits": 999}), "at least 1000");
    assert_sent_back::<u16>(json!(-1), "at least 0");
    assert_sent_back::<Option<u8>>(json!(300), "at most 255");
}

#[test]
fn a_sample_that_does_not_fit_is_drawn_again_before_it_is_corrected() -> Result<()> {
    let faces = [300, 400, 500, 6];
    let server = Server::start(move |request| {
        completion(&json!({"face": faces[request.number]}).to_string())
    });
    let mut die = Thing::new("a die").with_model(server.url()).stateless();
    assert_eq!(imagine!(die.face).returns::<u8>()?, 6);
    let is_corrected = server.requests().into_iter().map(|each| each.prompt().contains("255"));
    assert_eq!(is_corrected.collect::<Vec<_>>(), [false, false, false, true]);
    Ok(())
}

#[test]
fn a_types_own_check_drives_the_correction() -> Result<()> {
    #[thing(schema, check = Bill::adds_up)]
    #[derive(Debug)]
    struct Bill {
        lines: Vec<u32>,
        total: u32,
    }

    impl Bill {
        fn adds_up(&self) -> Result<(), String> {
            let sum: u32 = self.lines.iter().sum();
            (sum == self.total).then_some(()).ok_or(format!("the lines add up to {sum}"))
        }
    }

    assert_sent_back::<Vec<Bill>>(json!([{"lines": [1, 2], "total": 4}]), "the lines add up to 3");
    let model = Scripted::new()
        .answer(json!({"lines": [1], "total": 2}), 0.9)
        .answer(json!({"lines": [2], "total": 2}), 0.9);
    let bill = words("a bill", &model).returns::<Bill>()?;
    assert_eq!(bill.to_string(), r#"{"lines":[2],"total":2}"#);
    Ok(())
}

#[test]
fn a_schema_that_cannot_be_enforced_is_refused_before_any_request() {
    let mut doubling = json!({"$ref": "#/$defs/0", "$defs": {"25": {}}});
    for level in 0..25 {
        let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
        doubling["$defs"][level.to_string()] = json!({"prefixItems": [next, next]});
    }
    for (schema, cause) in [
        (json!({"$ref": "#"}), "defined as itself"),
        (json!({"$ref": "https://example.org/schema"}), "leads nowhere"),
        (json!({"type": "text"}), "not a JSON Schema type"),
        (json!({"enum": []}), "no value"),
        (json!({"pattern": "(?=a)"}), "pattern"),
        (json!(7), "not a schema"),
        (doubling, "parts"),
    ] {
        let mut thing = words("a box", &Scripted::new());
        assert_fails(
            Thing::imagine::<Value>(&mut thing, Query::read("content").with_schema(&schema)),
            &[cause],
        );
    }
}
