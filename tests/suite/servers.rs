//! Mock servers that differ as real ones do, and that fail as real ones do.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use thinair::model::{Http, ModelError, Source};
use thinair::prelude::*;
use thinair::{Error, Method, Result, Value, json};

use crate::fixtures::assert_fails;
use crate::server::{Received, Response, Server, completion, completion_body, error, status};

const RED: &str = r#"{"color": "red"}"#;

/// Answers as it is asked to, with or without a stated confidence.
fn red_body(request: &Received) -> Value {
    completion_body(if request.prompt().contains("probability") {
        r#"{"color": "red", "confidence": 0.6}"#
    } else {
        RED
    })
}

fn red(request: &Received) -> Response {
    status(200, red_body(request))
}

fn color(model: &Http) -> Result<Answer<String>> {
    imagine!((Thing::new("a car").with_model(model.clone())).color)
}

#[test]
fn the_only_model_is_used_and_the_connection_kept() -> Result<()> {
    let server = Server::start(red);
    let model = Http::new(&server.url())
        .with_api_key("sk-1")
        .with_header("x-team", "blue")
        .with_field("top_p", 0.5)
        .with_field("temperature", Value::Null);
    assert!(color(&model)? == "red" && color(&model)? == "red" && server.connections() == 1);
    let Received { body, headers, path, .. } = &server.requests()[0];
    assert!(
        path == "/v1/chat/completions"
            && body["model"] == "only"
            && body["top_p"] == 0.5
            && body.get("temperature").is_none()
    );
    assert!(headers.contains("authorization: bearer sk-1") && headers.contains("x-team: blue"));

    let server = Server::listing(&["small", "large"], red);
    assert_fails(color(&Http::new(&server.url())), &["small", "large", "THINAIR_MODEL"]);
    Ok(())
}

#[test]
fn an_api_at_a_path_without_a_version_is_found() -> Result<()> {
    let server = Server::start(|request| {
        if request.path == "/gateway/chat/completions" {
            red(request)
        } else {
            error(404, "no route")
        }
    });
    let model = Http::new(&format!("{}/gateway/", server.url())).with_model("any");
    assert!(color(&model)? == "red" && color(&model)? == "red" && server.requests().len() == 3);
    Ok(())
}

#[test]
fn a_number_that_a_grammar_may_have_cut_is_asked_for_without_one() -> Result<()> {
    for (cut, whole) in [
        ("1844674407370955", "18446744073709551615"),
        ("-9223372036854775", "-9223372036854775808"),
        ("0.0000000000000000", "0.000000000000000025"),
        ("4111111111111111", "4111111111111111"),
    ] {
        let server = Server::start(move |request| {
            let number = if request.body.get("response_format").is_some() { cut } else { whole };
            completion(&format!(r#"{{"reading": ["say \"", {number}]}}"#))
        });
        let model = Http::new(&server.url());
        for _ in 0..2 {
            let answer: Answer =
                imagine!((Thing::new("a meter").with_model(model.clone())).reading)?;
            assert_eq!(answer[1], whole.parse::<Value>().unwrap());
            assert_eq!(Answer::details(&answer).usage.requests, 2);
        }
    }
    let server = Server::start(|_| completion(r#"{"color": "no. 4111111111111111"}"#));
    assert_eq!(Answer::details(&color(&Http::new(&server.url()))?).usage.requests, 1);
    Ok(())
}

#[test]
fn an_unreachable_server_gives_both_ways_out() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    assert_fails(
        color(&Http::new(&closed.to_string())),
        &["THINAIR_BASE_URL", "Embedded::default()", &closed.to_string()],
    );
}

#[test]
fn what_a_server_refuses_is_learnt_once() -> Result<()> {
    type Objection = (fn(&Value) -> bool, u16, &'static str);

    let max_tokens: Objection = (
        |body| body.get("max_tokens").is_some(),
        400,
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    );
    let temperature: Objection = (
        |body| body.get("temperature").is_some(),
        400,
        "Unsupported value: 'temperature' does not support 0 with this model.",
    );
    let logprobs: Objection = (
        |body| body.get("logprobs").is_some(),
        403,
        "You are not allowed to request logprobs from this model",
    );
    let many_logprobs: Objection = (
        |body| body["top_logprobs"].as_u64() > Some(5),
        400,
        "Invalid value for 'top_logprobs': must be less than or equal to 5.",
    );
    let schema: Objection = (
        |body| body["response_format"]["type"] == "json_schema",
        400,
        "This response_format type is unavailable now",
    );
    let any_format: Objection = (
        |body| body.get("response_format").is_some(),
        422,
        "property 'response_format' is unsupported",
    );

    for (objections, source) in [
        (vec![max_tokens, temperature, logprobs], Source::Agreement),
        (vec![many_logprobs], Source::Probabilities),
        (vec![schema], Source::Probabilities),
        (vec![any_format, logprobs], Source::Agreement),
    ] {
        let refusal = move |request: &Received| {
            objections
                .iter()
                .find(|(objects, ..)| objects(&request.body))
                .map(|(_, code, message)| error(*code, message))
        };
        let is_refused = refusal.clone();
        let server = Server::start(move |request| {
            let mut body = red_body(request);
            if request.body.get("logprobs").is_none() {
                body["choices"][0]["logprobs"].take();
            }
            refusal(request).unwrap_or(status(200, body))
        });
        let model = Http::new(&server.url());
        assert_eq!(color(&model)?, "red");
        let learning = server.requests().len();
        let answer = color(&model)?;
        assert_eq!(Answer::details(&answer).source(), source);
        let later = server.requests().split_off(learning);
        assert!(
            later.len() <= 3
                && later
                    .iter()
                    .all(|request| is_refused(request).is_none()
                        && request.prompt().contains("JSON"))
        );
    }
    Ok(())
}

#[test]
fn one_refused_schema_does_not_cost_the_next_its_grammar() -> Result<()> {
    let server = Server::start(|request| {
        if request.number == 0 {
            error(400, "Invalid schema for response_format 'reply'")
        } else {
            red(request)
        }
    });
    let model = Http::new(&server.url());
    assert!(color(&model)? == "red" && color(&model)? == "red");
    assert_eq!(server.requests()[2].body["response_format"]["type"], "json_schema");
    Ok(())
}

#[test]
fn reasoning_models_work_wherever_they_think() -> Result<()> {
    const THOUGHT: &str = r#"Yes, {"color": "blue"} or [perhaps"#;
    let places: [fn(&str) -> Value; 5] = [
        |answer| json!({"content": format!("<think>{THOUGHT}</think>\n\n{answer}")}),
        |answer| json!({"content": format!("<|channel|>analysis<|message|>{THOUGHT}<|channel|>final<|message|>{answer}")}),
        |answer| json!({"content": answer, "reasoning_content": THOUGHT}),
        |answer| json!({"content": answer, "reasoning": THOUGHT}),
        |answer| json!({"content": answer}),
    ];
    for place in places {
        let server = Server::start(move |request| {
            let is_starved = request.body["max_tokens"].as_u64() < Some(3000);
            let mut message = place(if is_starved {
                ""
            } else if request.prompt().ends_with("Answer:") {
                "No."
            } else {
                RED
            });
            if is_starved {
                message["content"] = message["content"]
                    .as_str()
                    .map(|text| text.chars().take(30).collect::<String>())
                    .into();
            }
            let mut body =
                completion_body(&format!("{THOUGHT}{}", message["content"].as_str().unwrap()));
            (body["choices"][0]["message"], body["choices"][0]["finish_reason"]) =
                (message, json!(if is_starved { "length" } else { "stop" }));
            status(200, body)
        });
        let mut car = Thing::new("a car").with_model(server.url());
        assert_eq!(imagine!(car.can_fly())?, false);
        let learning = server.requests().len();
        assert!(imagine!(car.color)? == "red" && server.requests().len() == learning + 1);
    }
    Ok(())
}

#[test]
fn probabilities_that_are_made_up_are_not_believed() -> Result<()> {
    let damages: [fn(&mut Value); 5] = [
        |tokens| *tokens = Value::Null,
        |tokens| {
            tokens.as_array_mut().unwrap().iter_mut().for_each(|token| *token = json!({"token": token["token"], "logprob": 0.0, "top_logprobs": [{"token": token["token"], "logprob": 0.0}, {"token": "x", "logprob": -9999.0}]}))
        },
        |tokens| {
            tokens.as_array_mut().unwrap().iter_mut().skip(1).for_each(|token| {
                *token = json!({"token": token["token"], "logprob": 0.0, "top_logprobs": []})
            })
        },
        |tokens| {
            tokens[12]["top_logprobs"] =
                json!([{"token": "x", "logprob": 0.0}, {"token": "y", "logprob": 0.0}])
        },
        |tokens| drop(tokens.as_array_mut().unwrap().remove(12)),
    ];
    for damage in damages {
        let server = Server::start(move |request| {
            let mut body = red_body(request);
            damage(&mut body["choices"][0]["logprobs"]["content"]);
            status(200, body)
        });
        let answer = color(&Http::new(&server.url()))?;
        assert!(
            answer == "red"
                && answer.confidence == 0.6
                && Answer::details(&answer).source() == Source::Agreement
        );
    }
    Ok(())
}

fn raw(head: &'static str) -> Response {
    Response::Raw(Box::new(move |stream| stream.write_all(head.as_bytes())))
}

fn passing_fault(kind: usize) -> Response {
    match kind % 6 {
        0 => error(429, "slow down").with_header("retry-after-ms", "1"),
        1 => status(502, "<html>Bad Gateway</html>").with_header("retry-after", "0"),
        2 => error(503, "loading").with_header("retry-after", "0.001"),
        3 => status(200, json!({"error": {"code": 502, "message": "provider down"}}))
            .with_header("retry-after", "0"),
        4 => raw(""),
        _ => raw("HTTP/1.1 200 OK\r\ncontent-length: 500\r\n\r\n{\"choices\": ["),
    }
}

#[test]
fn passing_faults_end_in_the_right_value() -> Result<()> {
    let mut null_content = completion_body("");
    null_content["choices"][0]["message"]["content"].take();
    let mut cut_off = completion_body(r#"{"color": "re"}"#);
    cut_off["choices"][0]["finish_reason"] = json!("length");
    for kind in 0..8 {
        let odd = [null_content.clone(), cut_off.clone()];
        let server = Server::start(move |request| match (request.number, kind) {
            (0, 0..6) => passing_fault(kind),
            (0, _) => status(200, &odd[kind - 6]),
            _ => red(request),
        });
        assert!(
            color(&Http::new(&server.url()))? == "red" && server.requests().len() == 2,
            "fault {kind}"
        );
    }
    Ok(())
}

#[test]
fn retry_after_is_obeyed() -> Result<()> {
    let server = Server::start(|request| {
        if request.number == 0 {
            error(429, "wait").with_header("retry-after", "0.4")
        } else {
            red(request)
        }
    });
    let start = Instant::now();
    color(&Http::new(&server.url()))?;
    assert!(start.elapsed() >= Duration::from_millis(400));
    Ok(())
}

#[test]
fn lasting_faults_end_in_a_clear_error_and_the_thing_stays_usable() -> Result<()> {
    fn endless(piece: &'static [u8], pause: u64) -> Response {
        Response::Raw(Box::new(move |stream| {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            (0..2000).try_for_each(|_| {
                stream.write_all(piece).map(|()| std::thread::sleep(Duration::from_millis(pause)))
            })
        }))
    }

    type Fault = fn() -> Response;
    let faults: [(Fault, &str); 12] = [
        (
            || {
                status(
                    429,
                    json!({"error": {"message": "Check your plan.", "code": "insufficient_quota"}}),
                )
            },
            "429: Check your plan.",
        ),
        (|| error(429, "Come back tomorrow.").with_header("retry-after", "86400"), "tomorrow"),
        (
            || error(401, "Incorrect API key provided: sk-very-secret"),
            "401: Incorrect API key provided: [secret]",
        ),
        (|| status(400, json!([{"error": {"message": "Unknown model."}}])), "Unknown model."),
        (|| status(200, json!({"error": "Unexpected endpoint."})), "Unexpected endpoint."),
        (|| status(200, "<html>Sign in to the hotel's network</html>"), "Sign in"),
        (|| status(200, json!({"choices": []})), "not a chat completion"),
        (
            || {
                status(
                    200,
                    json!({"choices": [{"message": {"content": null, "refusal": "I cannot."}}]}),
                )
            },
            "refused: I cannot.",
        ),
        (|| error(400, "This model's maximum context length is 8 tokens."), "does not fit"),
        (|| status(200, "[".repeat(100_000)), "200"),
        (|| endless(&[b' '; 65_536], 0), "limit of 16 MiB"),
        (|| endless(b" ", 20), "timed out"),
    ];
    for (fault, message) in faults {
        let server =
            Server::start(move |request| if request.number == 0 { fault() } else { red(request) });
        let timeout = Duration::from_secs(if message == "timed out" { 1 } else { 60 });
        let mut car = Thing::new("a car").with_model(
            Http::new(&server.url()).with_api_key("sk-very-secret").with_timeout(timeout),
        );
        let error = assert_fails(imagine!(car.color), &[message]);
        assert!(!format!("{error:?}").contains("sk-very") && server.requests().len() == 1);
        assert_eq!(imagine!(car.color)?, "red");
    }

    let server = Server::start(|_| error(500, "out of memory").with_header("retry-after", "0"));
    assert_fails(color(&Http::new(&server.url()).with_retries(2)), &["500: out of memory"]);
    assert_eq!(server.requests().len(), 3);
    Ok(())
}

#[test]
fn a_key_does_not_follow_a_redirect() {
    let elsewhere = Server::start(red);
    let target = format!("{}/v1/chat/completions", elsewhere.url());
    let server = Server::start(move |_| status(302, "").with_header("location", &target));
    assert_fails(
        color(&Http::new(&server.url()).with_header("api-key", "sk-very-secret")),
        &["redirect"],
    );
    assert_eq!(elsewhere.connections(), 0);
    assert_fails(color(&Http::new(&server.url()).with_api_key("sk-a\nx-evil: 1")), &["not valid"]);
}

#[test]
fn a_server_that_cuts_the_prompt_in_silence_is_found_out() -> Result<()> {
    // It keeps the whole context, or half of it, whatever the size is.
    for (context, kept) in [(4096, 4096), (4096, 2050), (3000, 3000), (600, 302)] {
        let server = Server::start(move |request| {
            if request.path == "/api/ps" {
                return status(
                    200,
                    json!({"models": [{"name": "only:latest", "context_length": context}]}),
                );
            }
            let (mut body, words) = (red_body(request), request.prompt().split(' ').count());
            body["usage"]["prompt_tokens"] = json!(if words > context { kept } else { words });
            body["system_fingerprint"] = json!("fp_ollama");
            status(200, body)
        });
        let model = Http::new(&server.url());
        let read = |words: usize| {
            imagine!(
                (Thing::new("a car").with_document("car ".repeat(words)).with_model(model.clone()))
                    .color
            )
        };
        assert_eq!(read(context - 200)?, "red");
        assert!(matches!(
            read(context + 1),
            Err(Error::Model { source: ModelError::TooLong(_), .. })
        ));
    }
    Ok(())
}

#[test]
fn ten_thousand_questions_survive_a_fifth_of_requests_failing() {
    const THREADS: usize = 32;
    const QUESTIONS: usize = 10_000;
    static RUNS: [AtomicUsize; QUESTIONS] = [const { AtomicUsize::new(0) }; QUESTIONS];

    let server = Server::start(|request| {
        // Every question fails by its own dice, so that the run is the same whatever the timing.
        static ATTEMPTS: [AtomicUsize; QUESTIONS] = [const { AtomicUsize::new(0) }; QUESTIONS];
        let number: usize = request.prompt().split('#').nth(1).unwrap().parse().unwrap();
        let mut dice = fastrand::Rng::with_seed(
            (number * 100 + ATTEMPTS[number].fetch_add(1, Ordering::Relaxed)) as u64,
        );
        match (dice.usize(..30), request.prompt()) {
            (kind @ 0..6, _) => passing_fault(kind),
            (_, prompt) if prompt.contains("Question:") => {
                completion(&json!({"number": number}).to_string())
            }
            (_, prompt) if prompt.contains("Done so far") => completion(
                &json!({"next": {"option": "done", "result": number, "changes": []}}).to_string(),
            ),
            _ => completion(r#"{"next": {"option": "stamp", "arguments": {}}}"#),
        }
    });
    let model = Http::new(&server.url());
    let ask = |number: usize| {
        let stamp = Method::new("stamp", json!({}), move |_| {
            Ok(json!(RUNS[number].fetch_add(1, Ordering::Relaxed)))
        });
        let mut ticket =
            Thing::new(format!("ticket #{number}#")).with_method(stamp).with_model(model.clone());
        let is_plan = number.is_multiple_of(10);
        let answer: Answer<usize> =
            if is_plan { imagine!(ticket.check_in()) } else { imagine!(ticket.number) }.unwrap();
        assert_eq!((*answer, RUNS[number].load(Ordering::Relaxed)), (number, usize::from(is_plan)));
    };
    std::thread::scope(|scope| {
        for first in 0..THREADS {
            scope.spawn(move || (first..QUESTIONS).step_by(THREADS).for_each(ask));
        }
    });
    assert!(server.requests().len() > 13_000);
}
