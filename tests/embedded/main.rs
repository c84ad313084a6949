//! The embedded engine, on tiny models with random weights.

#![cfg(feature = "embedded")]

#[path = "../suite/kinds.rs"]
mod kinds;
#[path = "../suite/server.rs"]
mod server;
mod tiny;

use std::fs;
use std::io::Write;
use std::process::Command;

use thinair::model::{Embedded, Format, Message, Model, ModelError, Reply, Request, Role};
use thinair::prelude::*;
use thinair::{Error, Limits, json};

use self::server::{Response, Server, status};
use self::tiny::{CONTEXT, END, FAMILIES, START, Tiny};

fn write(
    model: &Embedded,
    text: &str,
    format: Format,
    max_tokens: usize,
) -> Result<Reply, ModelError> {
    let mut request = Request::new([Message { role: Role::User, content: text.into() }]);
    (request.format, request.max_tokens) = (format, max_tokens);
    model.respond(&request)
}

/// The largest gap between our log-probabilities and candle's, over a reply of several tokens.
fn gap(tiny: &Tiny, model: &Embedded, text: &str) -> f64 {
    let mut tokens: Vec<u32> = [START]
        .into_iter()
        .chain(format!("USER\n{text}").bytes().map(u32::from))
        .chain([END, START])
        .collect();
    let letters = Format::Json(json!({"type": "string", "pattern": "^[ab]{10}[a-z]$"}).into());
    let (mut gap, mut compared) = (0.0_f64, 0);
    for token in write(model, text, letters, 20).unwrap().tokens {
        if !token.alternatives.is_empty() {
            let logits = tiny.reference(&tokens).unwrap();
            let total = f64::from(logits.iter().map(|logit| logit.exp()).sum::<f32>().ln());
            let own = (token.bytes.clone(), token.probability);
            // A control token has no bytes to tell it by.
            let each = token.alternatives.iter().filter(|(bytes, _)| bytes.len() == 1);
            for (bytes, probability) in each.chain([&own]) {
                let theirs = f64::from(logits[usize::from(bytes[0])]) - total;
                gap = gap.max((probability.ln() - theirs).abs());
                compared += 1;
            }
        }
        tokens.push(token.bytes[0].into());
    }
    assert!(compared > 30);
    gap
}

#[test]
fn logits_match_candles_with_and_without_prefix_reuse() {
    let story = "abab the tide came in, abba. ".repeat(6);
    // The second shares a start with the first, the third nothing, and the last goes back.
    let prompts = [
        format!("{story}Why?"),
        format!("{story}And <|end|> then?"),
        "Other.".into(),
        format!("{story}Why?"),
    ];
    for (index, family) in FAMILIES.into_iter().chain(["llama"]).enumerate() {
        let tiny = Tiny::new(family, 48, index as u64);
        let model = tiny.model();
        for prompt in &prompts {
            let gap = gap(&tiny, &model, prompt);
            assert!(gap < 0.05, "{family}: {gap}");
        }
    }
}

#[test]
fn quantised_weights_and_gguf_files_stay_close() {
    for family in FAMILIES {
        let (exact, narrow, wide) =
            (Tiny::new(family, 48, 0), Tiny::new(family, 64, 0), Tiny::new(family, 256, 0));
        let gaps = [
            gap(&exact, &exact.gguf(), "Hi <|end|>"),
            gap(&narrow, &narrow.model(), "Hi"),
            gap(&wide, &wide.model(), "Hi"),
        ];
        assert!(gaps[0] < 0.05 && gaps[1] < 0.15 && gaps[2] < 0.75, "{family}: {gaps:?}");
    }
}

#[test]
fn whatever_the_weights_a_delivered_value_conforms() {
    #[thing(schema)]
    struct Ticket {
        stars: kinds::Stars,
        voucher: kinds::Code,
        paid: kinds::Adjacent,
        size: Option<kinds::Size>,
        is_urgent: bool,
    }

    for (seed, family) in FAMILIES.into_iter().cycle().take(6).enumerate() {
        let tiny = Tiny::new(family, 64, seed as u64);
        let thing = Thing::new("a ticket")
            .with_model(tiny.model())
            .with_limits(Limits::default().with_reply_tokens(200));
        let mut thing = if seed % 2 == 0 { thing } else { thing.stateless() };
        let ticket = imagine!(thing.content).returns::<Ticket>().unwrap();
        let (letters, digits) = ticket.voucher.code.split_once('-').unwrap();
        assert!(
            (1..=5).contains(&ticket.stars.0)
                && letters.len() == 2
                && digits.parse::<u16>().is_ok()
        );
        // One reply and, unless it is a sample, a second look at the three options of `size`.
        let most_requests = if seed % 2 == 0 { 4 } else { 1 };
        assert!(
            ticket.confidence < 0.01 && Answer::details(&ticket).usage.requests <= most_requests
        );
        assert!(imagine!(thing.is_open()).is_ok());
    }
}

#[test]
fn a_reply_that_does_not_end_is_not_a_value() {
    let tiny = Tiny::new("llama", 64, 0);
    let mut thing = Thing::new("a list")
        .with_model(tiny.model())
        .with_limits(Limits::default().with_reply_tokens(14));
    assert!(
        matches!(imagine!(thing.items).returns::<[u8; 9]>(), Err(Error::InvalidReply { reason, .. }) if reason.contains("cut off"))
    );
}

#[test]
fn the_whole_context_is_usable_and_no_more() {
    let tiny = Tiny::new("qwen3", 48, 0);
    assert!(write(&tiny.model(), &"a".repeat(CONTEXT - 20), Format::YesOrNo, 1).is_ok());
    for bytes in [CONTEXT, 50_000_000] {
        assert!(matches!(
            write(&tiny.model(), &"a".repeat(bytes), Format::Text, 1),
            Err(ModelError::TooLong(_))
        ));
    }
}

#[test]
fn what_cannot_run_is_a_clear_error() {
    let failure = |model: Embedded| model.load().unwrap_err().to_string();
    let mut tiny = Tiny::new("llama", 48, 0);
    let weights = tiny.root.path().join("model.safetensors");
    assert!(failure(tiny.model_at(&weights)).contains("not a whole GGUF file"));
    assert!(failure(tiny.model_at(&weights.with_extension("gguf"))).contains("model.gguf"));
    assert!(failure(Embedded::new("hf:../elsewhere")).contains("hf:OWNER/NAME"));
    fs::File::options().write(true).open(&weights).unwrap().set_len(9000).unwrap();
    assert!(failure(tiny.model()).contains("model.safetensors: the file is cut short"));
    tiny.config["model_type"] = json!("gemma3");
    tiny.save();
    assert!(
        failure(tiny.model())
            .contains("its family is `gemma3`, and thinair runs only llama, qwen2, qwen3")
    );
}

#[test]
fn an_interrupted_conversion_does_not_break_the_next_run() {
    let tiny = Tiny::new("llama", 64, 0);
    let reply = |run: usize| {
        write(&tiny.model().with_prefix_cache_bytes(run), "Hi", Format::Text, 3).unwrap()
    };
    let first = reply(0);
    let files = fs::read_dir(tiny.root.path().join("cache/assets/thinair"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let quantised = files
        .into_iter()
        .find(|path| path.extension().is_some_and(|extension| extension == "gguf"))
        .unwrap();
    let made = quantised.metadata().unwrap().modified().unwrap();
    assert!(reply(1) == first && quantised.metadata().unwrap().modified().unwrap() == made);

    fs::write(quantised.with_added_extension("part"), vec![1; 1 << 20]).unwrap();
    fs::remove_file(&quantised).unwrap();
    assert_eq!(reply(2), first);
    fs::File::options().write(true).open(&quantised).unwrap().set_len(20_000).unwrap();
    assert_eq!(reply(3), first);
}

#[test]
#[ignore = "the next test runs it"]
fn probe() {
    println!(
        "{:?}",
        imagine!((Thing::new("a car")).is_red)
            .map(|_| "it answered")
            .map_err(|error| error.to_string())
    );
}

#[test]
fn an_interrupted_download_resumes_into_the_standard_cache() {
    let tiny = Tiny::new("qwen2", 64, 0);
    let folder = tiny.root.path().to_owned();
    let hub = Server::start(move |request| {
        let name = request.path.rsplit('/').next().unwrap();
        let Ok(body) = fs::read(folder.join(name)) else { return status(404, "") };
        let from = request.headers.lines().find_map(|line| {
            line.strip_prefix("range: bytes=")?.trim_end_matches('-').parse().ok()
        });
        if (&*request.method, name, from) == ("GET", "model.safetensors", None) {
            let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len());
            return Response::Raw(Box::new(move |stream| {
                stream.write_all(&[head.as_bytes(), &body[..5000]].concat())
            }));
        }
        let whole = Response::Whole {
            status: from.map_or(200, |_| 206),
            headers: String::new(),
            body: body[from.unwrap_or(0)..].to_vec(),
        };
        whole.with_header("x-repo-commit", "c0ffee").with_header("etag", &format!("\"of-{name}\""))
    });
    let home = tiny.root.path().join("home");
    let run = || {
        let mut probe = Command::new(std::env::current_exe().unwrap());
        probe.args(["probe", "--exact", "--ignored", "--nocapture"]).env_clear();
        let output = probe
            .env("HF_HOME", &home)
            .env("HF_ENDPOINT", hub.url())
            .env("THINAIR_MODEL", "hf:some/tiny")
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let first = run();
    assert!(
        first.contains("fetching some/tiny (")
            && first.contains("kB)")
            && first.contains("stopped at 5000"),
        "{first}"
    );
    assert!(run().contains("it answered"));
    assert!(home.join("hub/models--some--tiny/snapshots/c0ffee/model.safetensors").exists());
    let requests = hub.requests().len();
    assert!(run().contains("it answered") && hub.requests().len() == requests);
}
