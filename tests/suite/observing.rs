//! Seeing what thinair does: spans, spending, recordings, streams and batches.

use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex};

use thinair::model::{Message, Record, Replay, Scripted, Source};
use thinair::prelude::*;
use thinair::{Error, Meter, Query, Result, Value, json};
use tracing_subscriber::fmt::format::FmtSpan;

use crate::fixtures::{assert_fails, last_prompt, till, words};
use crate::server::{Response, Server, completion, completion_body, error};

#[test]
fn spans_follow_the_conventions_and_hold_no_text() -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(Arc::new(file.reopen().unwrap()));
    let model =
        Scripted::new().call("refund", json!({"amount": 12.75}), 0.8).answer("a kind word", 0.9);
    // With one subscriber, tracing asks whichever thread first reaches a span if it is wanted.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    tracing::subscriber::with_default(subscriber.finish(), || {
        imagine!((till(&model)).handle("a private matter"))
    })?;
    let log = std::fs::read_to_string(file.path()).unwrap();
    for part in [
        "invoke_agent handle",
        "}:chat{",
        "gen_ai.request.model",
        "gen_ai.usage.input_tokens",
        "}:step{thinair.verb=\"call\"",
        "gen_ai.tool.name=\"refund\"",
        "thinair.confidence=0.8",
    ] {
        assert!(log.contains(part), "{part} is not in {log}");
    }
    assert!(
        ["private", "toy shop", "kind word", "amount"].iter().all(|text| !log.contains(text)),
        "{log}"
    );
    Ok(())
}

#[test]
fn spending_is_on_answers_errors_and_meters_and_stops_at_a_cap() -> Result<()> {
    let server = Server::start(|request| {
        completion(if request.prompt().contains("its size") { "no" } else { r#"{"color": "red"}"# })
    });
    let (meter, before) = (Meter::default().with_max_requests(6), Meter::process().usage());
    let car = || Thing::new("a car").with_model(server.url()).with_meter(meter.clone());
    let color = imagine!((car()).color)?;
    let usage = Answer::details(&color).usage;
    assert_eq!((usage.requests, usage.prompt_tokens, usage.completion_tokens), (1, 10, 5));
    assert_eq!(assert_fails(imagine!((car()).size), &[]).details().usage.prompt_tokens, 40);

    let results = thinair::batch(0..16, 16, |_| imagine!((car()).color).returns::<String>());
    let stopped = results
        .iter()
        .filter(|result| matches!(result, Err(Error::ContinuationLimit { limit: "spending", .. })));
    assert_eq!((stopped.count(), meter.usage().requests, server.requests().len()), (15, 6, 6));
    assert!(Meter::process().usage().requests >= before.requests + 6);

    let mut frugal = car().with_meter(Meter::default().with_max_tokens(15)).stateless();
    assert!(imagine!(frugal.color).is_ok() && imagine!(frugal.color).is_err());
    Ok(())
}

#[test]
fn a_recording_replays_and_says_what_differs() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/car.jsonl");
    let replies = [r#"{"color": 1"#, r#"{"color": "rød"}"#, "", r#"{"face": 2}"#, r#"{"face": 5}"#];
    let server = Server::start(move |request| {
        if request.number == 2 { error(400, "no") } else { completion(replies[request.number]) }
    });
    let play = |model: Arc<dyn thinair::model::Model>| {
        let (mut car, mut die) = (
            Thing::new("a car").with_model(model.clone()),
            Thing::new("a die").with_model(model).stateless(),
        );
        let answers =
            [imagine!(car.color), imagine!(car.year), imagine!(die.face), imagine!(die.face)];
        answers.map(|answer| {
            answer.ok().map(|answer: Answer| (answer.confidence, answer.into_value()))
        })
    };
    let recorded = play(Arc::new(Record::new(&path, server.url())));
    assert_eq!(
        recorded.clone().map(|answer| answer.map(|(_, value)| value)),
        [Some(json!("rød")), None, Some(json!(2)), Some(json!(5))]
    );
    assert!(play(Arc::new(Replay::open(&path)?)) == recorded && server.requests().len() == 5);

    let mut van = Thing::new("a van").with_model(Replay::open(&path)?);
    assert_fails(
        imagine!(van.color),
        &["record it again", "- Context: \"a car\"\n+ Context: \"a van\""],
    );
    let text = std::fs::read_to_string(&path).unwrap();
    for (damaged, cause) in [
        (text[..text.len() - 9].to_owned(), "EOF"),
        (text.replace("recording\":1", "recording\":2"), "upgrade"),
    ] {
        std::fs::write(&path, damaged).unwrap();
        assert!(Replay::open(&path).err().is_some_and(|error| error.to_string().contains(cause)));
    }
    Ok(())
}

/// What a listener has heard, with a bar after each piece.
fn listening(query: Query) -> (Query, Arc<Mutex<String>>) {
    let heard = Arc::new(Mutex::new(String::new()));
    let ear = Arc::clone(&heard);
    (query.with_stream(move |text| write!(ear.lock().unwrap(), "{text}|").unwrap()), heard)
}

fn stream(pieces: &'static [&str], ending: &'static str) -> Response {
    Response::Raw(Box::new(move |socket| {
        write!(socket, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: waiting\n\n")?;
        for piece in pieces {
            let choice = json!({"delta": {"content": piece}, "logprobs": completion_body(piece)["choices"][0]["logprobs"]});
            write!(socket, "data: {}\n\n", json!({"choices": [choice]}))?;
        }
        socket.write_all(ending.as_bytes())
    }))
}

#[test]
fn a_text_answer_is_streamed_without_its_thinking() -> Result<()> {
    let ending = "data: {\"choices\": [{\"finish_reason\": \"stop\"}]}\n\ndata: {\"choices\": [], \"usage\": {\"prompt_tokens\": 7}}\n\ndata: [DONE]\n\n";
    let server = Server::start(move |_| {
        stream(&["<th", "ink>Hm.</think>", "\nGood ", "morning", "!\n"], ending)
    });
    let mut ferryman = Thing::new("a ferryman").with_model(server.url());
    let (query, heard) = listening(Query::call("chat").with_argument("Hello"));
    let said: Answer<String> = Thing::imagine(&mut ferryman, query)?;
    assert_eq!((&**heard.lock().unwrap(), &**said), ("Good| morning|!|", "Good morning!"));
    let details = Answer::details(&said);
    assert!(
        details.source() == Source::Probabilities
            && said.confidence > 0.9
            && details.usage.prompt_tokens == 7
    );
    assert!(ferryman.story()[0].to_string().contains("Good morning!"));
    Ok(())
}

#[test]
fn a_stream_that_breaks_is_an_error_and_is_not_said_twice() {
    for (ending, cause) in [
        ("", "before its end"),
        ("data: {\"error\": {\"code\": 502, \"message\": \"gone\"}}\n\n", "gone"),
        ("data: {\"choices\": [{\"finish_reason\": \"length\"}]}\n\n", "cut off"),
    ] {
        let server = Server::start(move |_| stream(&["Good"], ending));
        let (mut ferryman, (query, heard)) =
            (Thing::new("a ferryman").with_model(server.url()), listening(Query::call("chat")));
        assert_fails(Thing::imagine::<String>(&mut ferryman, query), &[cause]);
        assert!(*heard.lock().unwrap() == "Good|" && ferryman.story().is_empty());
    }
}

#[test]
fn a_stream_follows_written_calls_and_is_refused_under_a_bar() -> Result<()> {
    let model =
        Scripted::new().call("refund", json!({"amount": 5}), 0.7).answer("Here you are.", 0.8);
    let mut till = till(&model);
    let (query, heard) = listening(Query::call("serve"));
    assert_fails(
        Thing::require(0.5, || Thing::imagine::<String>(&mut till, query.clone())),
        &["confidence bar"],
    );
    assert_fails(Thing::imagine::<u8>(&mut till, query.clone()), &["only text"]);
    assert_eq!(Thing::imagine::<String>(&mut till, query)?.confidence, 0.7);
    assert!(
        *heard.lock().unwrap() == "Here you are.|" && last_prompt(&model).contains("returned 5.0")
    );

    let (query, heard) = listening(Query::read("currency"));
    assert!(
        Thing::imagine::<Value>(&mut till, query)? == "EUR" && *heard.lock().unwrap() == "EUR|"
    );
    Ok(())
}

#[test]
fn a_batch_is_bounded_ordered_and_under_the_bar() -> Result<()> {
    let (running, most, four) = (AtomicUsize::new(0), AtomicUsize::new(0), Barrier::new(4));
    let results = thinair::batch(0..40_u8, 4, |number| {
        most.fetch_max(running.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        four.wait();
        running.fetch_sub(1, Ordering::SeqCst);
        let model = move |_: &[Message]| {
            if number == 7 {
                Err("down")
            } else {
                Ok(json!({"size": number, "confidence": 0.5}).to_string())
            }
        };
        imagine!((Thing::new("a box").with_model(model)).size).returns::<u8>()
    });
    let sizes: Vec<_> = results.into_iter().map(|size| size.ok().map(Answer::into_value)).collect();
    assert!(
        most.into_inner() == 4
            && sizes == (0..40).map(|number| (number != 7).then_some(number)).collect::<Vec<_>>()
    );

    let mut boxes: Vec<_> =
        (0..8).map(|_| words("a box", &Scripted::new().answer(1, 0.5))).collect();
    let sizes = Thing::require(0.9, || {
        Ok(thinair::batch(&mut boxes, 8, |each| imagine!(each.size).returns::<u8>()))
    })?;
    assert!(sizes.iter().all(|size| matches!(size, Err(Error::LowConfidence { .. }))));
    Ok(())
}
