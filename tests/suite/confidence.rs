//! How token probabilities, agreement and calibration become a confidence.

use std::sync::atomic::{AtomicUsize, Ordering};

use thinair::model::{Message, Model, Scripted, Source};
use thinair::prelude::*;
use thinair::{Calibration, Limits, Query, Result, Value, json};

use crate::fixtures::{assert_fails, last_prompt, words};
use crate::server::{Server, completion_body, status};

/// Each token is the list that a server would give for it, the one that was written first.
fn reply(tokens: &[&[(&str, f64)]]) -> Value {
    let entry = |&(token, p): &(&str, f64)| json!({"token": token, "logprob": p.ln()});
    let listed = |top: &&[(&str, f64)]| json!({"token": top[0].0, "logprob": top[0].1.ln(), "top_logprobs": top.iter().map(entry).collect::<Value>()});
    let mut body = completion_body(&tokens.iter().map(|top| top[0].0).collect::<String>());
    body["choices"][0]["logprobs"]["content"] = tokens.iter().map(listed).collect();
    body
}

fn read_x(thing: Thing, server: &Server, schema: Value) -> Answer {
    let query = Query::read("x").with_schema(&schema);
    Thing::imagine(&mut thing.with_model(server.url()), query).unwrap()
}

fn ask(schema: Value, tokens: &[&[(&str, f64)]]) -> Answer {
    let body = reply(tokens);
    read_x(Thing::new("a thing"), &Server::start(move |_| status(200, &body)), schema)
}

/// Makes the `first` choice among the options, and says yes to each with its probability.
fn judge(first: &[(&str, f64)], yeses: &'static [(&str, f64)]) -> Server {
    let choice = reply(&[OPEN, first, CLOSE]);
    Server::start(move |request| {
        let is_asked =
            |(word, _): &&(&str, f64)| request.prompt().contains(&format!("\"{word}\"?"));
        match yeses.iter().find(is_asked) {
            Some(&(_, yes)) => status(200, reply(&[&[("No", 1.0 - yes), ("Yes", yes)]])),
            None => status(200, &choice),
        }
    })
}

const OPEN: &[(&str, f64)] = &[("{\"x\":", 0.01), ("Sure", 0.9)];
const CLOSE: &[(&str, f64)] = &[("}", 1.0)];

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 0.011, "{actual} is not {expected}");
}

#[test]
fn a_bool_is_one_token_renormalised_over_yes_and_no() {
    let answer = ask(
        json!({"type": "boolean"}),
        &[&[("Yes", 0.4), ("The", 0.2), (" yes", 0.2), ("No", 0.15), ("Not", 0.05)]],
    );
    assert_near(answer.confidence, 0.8);
    let [(other, p)] = &Answer::details(&answer).fields()[0].runners_up[..] else {
        panic!("one runner-up")
    };
    assert!(answer == true && *other == false);
    assert_near(*p, 0.2);
}

#[test]
fn options_that_start_alike_are_told_apart_where_they_differ() {
    let tokens: [&[_]; 5] = [
        OPEN,
        &[(" \"dark", 0.6), (" \"light", 0.2), (" \"pink", 0.2)],
        &[("_red", 0.75), ("_blue", 0.25)],
        &[("\"", 1.0)],
        CLOSE,
    ];
    let answer = ask(json!({"enum": ["dark_red", "dark_blue", "light"]}), &tokens);
    assert_near(answer.confidence, 0.75 * 0.75);
    let runners_up: Vec<_> =
        Answer::details(&answer).fields()[0].runners_up.iter().map(|(value, _)| value).collect();
    assert_eq!(runners_up, ["light", "dark_blue"]);
}

#[test]
fn little_mass_on_the_options_lowers_the_confidence() {
    let with_mass = |mass: f64| {
        let tokens: [&[_]; 3] = [
            OPEN,
            &[(" \"cat\"", 0.95 * mass), (" \"dog\"", 0.05 * mass), (" \"teapot\"", 1.0 - mass)],
            CLOSE,
        ];
        ask(json!({"enum": ["cat", "dog"]}), &tokens).confidence
    };
    assert_near(with_mass(0.9), 0.95);
    assert!(with_mass(0.02) < 0.3);
}

#[test]
fn a_number_that_the_model_would_not_have_given_is_doubted() {
    let after = |first: &[(&str, f64)], end: &[(&str, f64)]| {
        ask(json!({"type": "integer"}), &[OPEN, first, end]).confidence
    };
    assert_near(after(&[(" 3", 0.99)], CLOSE), 0.99);
    assert!(after(&[(" 3", 0.02), (" null", 0.98)], CLOSE) < 0.3);
    assert!(after(&[(" 3", 0.99)], &[("}", 0.02), (".", 0.98)]) < 0.1);
}

const PETS: &[(&str, f64)] = &[(" \"cat\"", 0.6), (" \"dog\"", 0.395), (" \"eel\"", 0.005)];

#[test]
fn an_unsure_choice_is_put_to_the_model_option_by_option() {
    let pets = || json!({"enum": ["cat", "dog", "eel"]});
    let server = judge(PETS, &[("cat", 0.2), ("dog", 0.5), ("eel", 0.9)]);
    let answer = read_x(Thing::new("a pet"), &server, pets());
    let details = Answer::details(&answer);
    assert!(answer == "dog" && details.usage.requests == 3);
    assert_near(answer.confidence, 0.8);
    assert_eq!(details.fields()[0].runners_up[0].0, "cat");

    let backed = read_x(Thing::new("a pet"), &judge(PETS, &[("cat", 0.5), ("dog", 0.2)]), pets());
    assert_near(backed.confidence, 0.6 / (0.6 + 0.395 * 0.25));

    let frugal = Thing::new("a pet").with_limits(Limits::default().with_requests(2));
    for thing in [frugal, Thing::new("a pet").stateless()] {
        let first = read_x(thing, &server, pets());
        assert!(first == "cat" && first.confidence < 0.61);
    }
    let sure = judge(&[(" \"cat\"", 0.995), (" \"dog\"", 0.005)], &[("cat", 0.2), ("dog", 0.5)]);
    assert!(read_x(Thing::new("a pet"), &sure, pets()) == "cat" && sure.requests().len() == 1);
}

#[test]
fn an_option_that_the_documents_do_not_name_must_beat_null() {
    let pet_in = |text: &str| {
        let server = judge(&[(" \"cat\"", 0.999)], &[("cat", 0.2), ("not stated", 0.5)]);
        let note = Thing::new("a note").with_document(text);
        read_x(note, &server, json!({"enum": ["cat", "dog", null]})).into_value()
    };
    assert_eq!([pet_in("Feed the Cat."), pet_in("Water the plants.")], [json!("cat"), json!(null)]);
}

#[test]
fn a_second_look_keeps_to_the_types_own_check() -> Result<()> {
    #[thing(schema, check = Pet::is_allowed)]
    #[derive(Debug, PartialEq)]
    #[serde(rename_all = "lowercase")]
    enum Pet {
        Cat,
        Dog,
    }

    impl Pet {
        fn is_allowed(&self) -> Result<(), String> {
            (*self != Self::Dog).then_some(()).ok_or("no dogs".into())
        }
    }

    let server = judge(PETS, &[("cat", 0.2), ("dog", 0.5)]);
    let mut flat = Thing::new("a flat").with_model(server.url());
    assert_eq!(*imagine!(flat.x).returns::<Pet>()?, Pet::Cat);
    Ok(())
}

#[test]
fn each_field_is_rated_by_its_own_tokens() {
    let schema =
        json!({"properties": {"å": {"type": "integer"}, "tags": {"items": {"type": "string"}}}});
    let tokens: [&[_]; 8] = [
        OPEN,
        &[(" {\"å\": ", 0.1), (" {\n", 0.9)],
        &[("4", 0.9), ("5", 0.1)],
        &[(",", 0.3), (" ,", 0.2), ("2", 0.5)],
        &[(" \"tags\": [", 1.0)],
        &[("\"a", 0.8), ("\"b", 0.2)],
        &[("\"]", 0.6), ("\",", 0.4)],
        &[("}}", 1.0)],
    ];
    let answer = ask(schema, &tokens);
    let details = Answer::details(&answer);
    for (path, expected) in [("/å", 0.45), ("/tags/0", 0.8), ("/tags", 0.6)] {
        assert_near(details.field(path).unwrap().confidence, expected);
    }
    assert_near(answer.confidence, 0.45 * 0.8 * 0.6);
    assert_eq!(
        details.fields_below(0.7).map(|field| &*field.path).collect::<Vec<_>>(),
        ["/å", "/tags"]
    );
}

#[test]
fn prose_is_not_marked_down_for_its_length() {
    let of_words = |count: usize| {
        let word: &[_] = &[(" word", 0.6), (" other", 0.4)];
        let tokens = [
            &[OPEN, &[(" \"A", 0.6), (" \"B", 0.4)]][..],
            &vec![word; count],
            &[&[("\"}", 0.6), (" more", 0.4)]],
        ]
        .concat();
        ask(json!({"type": "string"}), &tokens).confidence
    };
    assert_near(of_words(5), 0.6);
    assert_near(of_words(200), 0.6);
    assert_near(of_words(1), 0.6 * 0.6 * 0.6);
}

#[test]
fn without_probabilities_disagreement_lowers_what_is_stated() -> Result<()> {
    let asked = AtomicUsize::new(0);
    let model = move |_: &[Message]| {
        let year = [1985, 1985, 1990][asked.fetch_add(1, Ordering::Relaxed)];
        json!({"model": {"make": "Volvo", "year": year}, "confidence": 0.9}).to_string()
    };
    let mut car = Thing::new("a car").with_model(model);
    let answer = imagine!(car.model)?;
    let details = Answer::details(&answer);
    assert_eq!(
        (details.source(), details.usage.requests, details.field("/make").unwrap().confidence),
        (Source::Agreement, 3, 0.9)
    );
    assert_near(answer.confidence, 0.6);
    Ok(())
}

#[test]
fn a_stated_chance_of_yes_is_not_taken_for_doubt_about_a_no() -> Result<()> {
    for (value, expected) in [(false, 0.5), (true, 0.1)] {
        let model = move |_: &[Message]| json!({"is_wet": value, "confidence": 0.1}).to_string();
        assert_near(
            imagine!((Thing::new("a towel").with_model(model)).is_wet)?.confidence,
            expected,
        );
    }
    Ok(())
}

#[test]
fn a_quoted_field_must_be_in_the_documents() -> Result<()> {
    #[thing(schema)]
    struct Bill {
        #[thing(quoted)]
        payee: String,
        #[thing(quoted)]
        total: f64,
        #[thing(quoted)]
        reference: Option<String>,
    }

    let text = "Zahlung an MÜLLER  &\r\nSöhne, 2 Stück, 1.250,50 EUR";
    let bill = |payee: &str, total: f64| json!({"payee": payee, "total": total, "reference": null});
    let model = Scripted::new()
        .answer(bill("Müll", 1250.5), 0.9)
        .answer(bill("Müller & Söhne", 250.5), 0.9)
        .answer(bill("Müller & Söhne", 1250.5), 0.9);
    let mut mail = words("a bill", &model).with_document("Hello.").with_document(text);
    let answer = imagine!(mail.extract()).returns::<Bill>()?;
    assert!(
        model.prompts()[1].contains("\"Müll\" is not in the documents")
            && last_prompt(&model).contains("250.5 is not in")
    );
    let evidence = |path| {
        Answer::details(&answer)
            .field(path)?
            .evidence
            .as_ref()
            .map(|found| (found.document, &text[found.span.clone()]))
    };
    assert_eq!(
        [evidence("/payee"), evidence("/total"), evidence("/reference")],
        [Some((1, "MÜLLER  &\r\nSöhne")), Some((1, "1.250,50")), None]
    );
    Ok(())
}

/// Answers from a model that is right with the square of its confidence.
fn examples(seed: u64, count: usize) -> Vec<(f64, bool)> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count)
        .map(|_| (random.f64().powf(0.3), random.f64()))
        .map(|(p, luck)| (p, luck < p * p))
        .collect()
}

#[test]
fn a_calibration_corrects_overconfidence_for_its_own_model() -> Result<()> {
    let model = Scripted::new().answer("red", 0.7);
    let calibration = Calibration::fit(model.name(), examples(0, 3000)).unwrap();
    let mut car = words("a car", &model).with_calibration(calibration.clone());
    assert!((imagine!(car.color)?.confidence - 0.49).abs() < 0.06);
    let mut car = car.with_model(|_: &[Message]| "never asked");
    assert_fails(imagine!(car.year), &["was fitted to", "Scripted"]);

    let newer = calibration.to_json().replace("calibration\":1", "calibration\":2");
    assert!(
        Calibration::from_json(&newer).is_err_and(|error| error.to_string().contains("upgrade"))
    );
    assert!(
        Calibration::fit("m", [(f64::NAN, true); 50]).is_err()
            && Calibration::fit("m", []).is_err()
    );
    Ok(())
}

#[test]
fn a_bar_keeps_its_guarantee_or_is_not_given() {
    let (fresh, mut given, mut broken) = (examples(1000, 20_000), 0, 0);
    for seed in 0..40 {
        let calibration = Calibration::fit("m", examples(seed, 500)).unwrap();
        let Ok(bar) = calibration.bar(0.25) else { continue };
        let passing: Vec<_> = fresh.iter().filter(|(p, _)| calibration.apply(*p) >= bar).collect();
        given += 1;
        broken +=
            usize::from(passing.iter().filter(|(_, right)| !right).count() * 4 > passing.len());
    }
    assert!(given >= 36 && broken <= 2, "{given} given, {broken} broken");
    let too_few = Calibration::fit("m", [(0.9, true); 40]).unwrap().bar(0.01).unwrap_err();
    assert!(too_few.to_string().contains("at least 528 right answers"));
}
