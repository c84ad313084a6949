//! Documents that were saved earlier, by the Python library and by each format of ours.

use thinair::model::{Format, Message, Model, Replay, Reply, Request, Role, Scripted};
use thinair::prelude::*;
use thinair::{Calibration, Result, json};

use crate::fixtures::{Boat, Till, last_prompt};

#[test]
fn a_python_thing_opens_with_its_bare_state_written() -> Result<()> {
    let model =
        Scripted::new().set("safety_checked", false, 0.9).answer("ok", 0.9).answer("ok", 0.9);
    let mut boat =
        Thing::<Boat>::thaw(include_str!("../data/python/boat.json"))?.with_model(model.clone());
    assert!(boat.fuel_litres == 20.0 && boat.get("seats").is_none());
    assert_eq!(
        boat.get("hull_color").map(|color| (color.confidence, color.into_value())),
        Some((0.2, json!("green")))
    );
    imagine!(boat.moor())?;
    assert!(last_prompt(&model).contains("tie up at the nearest jetty"));
    let checked = imagine!(boat.safety_checked)?;
    assert!(checked == true && checked.confidence == 1.0);
    assert_eq!(Thing::<Boat>::thaw(&boat.freeze()?)?, boat);

    let as_words: Thing = Thing::thaw(include_str!("../data/python/boat.json"))?;
    assert!(as_words.get("fuel_litres").is_some_and(|fuel| fuel == 20.0));
    Ok(())
}

#[test]
fn a_python_document_does_not_choose_the_model() -> Result<()> {
    let die: Thing = Thing::thaw(include_str!("../data/python/stateless.json"))?;
    assert!(!die.freeze()?.contains("127.0.0.1"));
    let mut die = die.with_model(Scripted::new().answer(1, 0.2).answer(2, 0.2));
    assert!(imagine!(die.face)? == 1 && imagine!(die.face)? == 2);
    Ok(())
}

#[test]
fn a_python_answer_keeps_its_confidence() -> Result<()> {
    let text = include_str!("../data/python/answer.json");
    let answer: Answer = serde_json::from_str(text).unwrap();
    assert!(answer.confidence == 0.9 && answer["total_eur"] == 86.4);
    let as_thing: Thing = Thing::thaw(text)?;
    assert_eq!(as_thing.get("supplier").map(|supplier| supplier.confidence), Some(0.9));
    Ok(())
}

/// These files are never regenerated: a later format adds files of its own.
#[test]
fn format_1_opens_whole() -> Result<()> {
    let text = include_str!("../data/format-1/thing.json");
    let as_saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let till = Thing::<Till>::thaw(&as_saved_on_windows)?;
    let story: Vec<_> = till.story().iter().map(ToString::to_string).collect();
    assert_eq!(story.join("\n"), include_str!("../data/format-1/thing.txt").trim_end());
    assert_eq!(till.paid, [20.0]);

    let answer: Answer<Vec<u8>> =
        serde_json::from_str(include_str!("../data/format-1/answer.json")).unwrap();
    assert!(
        answer == [1, 2]
            && answer.confidence == 0.6
            && Answer::details(&answer).usage.requests == 1
    );
    let calibration =
        Calibration::from_json(include_str!("../data/format-1/calibration.json")).unwrap();
    assert!(calibration.model() == "a model" && calibration.apply(0.9) > calibration.apply(0.1));
    Ok(())
}

#[test]
fn a_recording_of_format_1_opens_whole() -> Result<()> {
    let replay = Replay::open("tests/data/format-1/recording.jsonl")?;
    let mut request = Request::new([Message { role: Role::User, content: "Is it wet?".into() }]);
    request.format = Format::YesOrNo;
    let Reply { text, tokens, usage, .. } = replay.respond(&request)?;
    assert!(replay.name() == "a model" && text == "Yes" && usage.prompt_tokens == 12);
    assert_eq!(tokens[0].probability, 0.75);
    assert_eq!(tokens[0].alternatives, [(b"No".to_vec(), 0.125), (vec![0xc3], 0.0625)]);
    Ok(())
}

#[test]
fn source_parses_whatever_text_the_thing_holds() -> Result<()> {
    let pieces = [
        "*/", "/*", "\"", "\\", "\r", "\n", "//!", "/", "fn", "self", "r#", "9", "é", "\u{2028}",
        "\u{202e}", " ", "}", "\0",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = || {
        (0..random.usize(1..4)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>()
    };
    for _ in 0..300 {
        let method = thinair::Method::new(&text(), json!({}), Ok).with_doc(&text());
        let mut till = Thing::of(Till::default(), text()).with_document(text()).with_method(method);
        till.set(&text(), json!({text(): text()})).ok();
        till.define(&text(), text());
        syn::parse_file(&till.source())
            .unwrap_or_else(|error| panic!("{error}\n{}", till.source()));
    }
    Ok(())
}
