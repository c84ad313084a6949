//! Settings from the environment. Each case runs in a child process, where they can be set.

use std::process::Command;

use thinair::prelude::*;

use crate::server::{Server, completion};

/// Asks one question of the model named in `PROBE_MODEL`, and prints what came of it.
#[test]
#[ignore = "the other tests run it"]
fn probe() {
    let car = Thing::new("a secret car");
    let mut car = std::env::var("PROBE_MODEL").into_iter().fold(car, Thing::with_model);
    match imagine!(car.color) {
        Ok(color) => println!("answer: {color}"),
        Err(error) => println!("error: {error}"),
    }
}

fn run(settings: &[(&str, &str)]) -> String {
    let mut probe = Command::new(std::env::current_exe().unwrap());
    probe
        .args(["environment::probe", "--exact", "--ignored", "--nocapture"])
        .env_clear()
        .envs(settings.iter().copied());
    let output = probe.output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn server() -> Server {
    Server::start(|_| completion(r#"{"color": "red"}"#))
}

#[test]
fn the_environment_names_a_server_and_its_key_goes_nowhere_else() {
    let (own, other) = (server(), server());
    let url = format!(" {}/v1/ ", own.url());
    let settings =
        [("THINAIR_BASE_URL", &*url), ("THINAIR_API_KEY", "sk-own"), ("THINAIR_MODEL", "usual")];
    for chosen in [
        &[][..],
        &[("PROBE_MODEL", "larger")],
        &[("PROBE_MODEL", &own.url())],
        &[("PROBE_MODEL", &other.url())],
    ] {
        assert!(run(&[&settings, chosen].concat()).contains("answer: red"));
    }
    let seen = |server: &Server| {
        server
            .requests()
            .iter()
            .map(|request| {
                format!("{} {}", request.body["model"], request.headers.contains("sk-own"))
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(seen(&own), [r#""usual" true"#, r#""larger" true"#, r#""usual" true"#]);
    assert_eq!(seen(&other), [r#""only" false"#]);
}

#[test]
fn loopback_is_not_sent_through_a_proxy() {
    let (own, proxy) = (server(), server());
    assert!(
        run(&[("THINAIR_BASE_URL", &own.url()), ("ALL_PROXY", &proxy.url())])
            .contains("answer: red")
    );
    assert_eq!(proxy.connections(), 0);
}

#[test]
fn offline_refuses_every_request() {
    let own = server();
    assert!(
        run(&[("THINAIR_BASE_URL", &own.url()), ("THINAIR_OFFLINE", "1")])
            .contains("THINAIR_OFFLINE forbids")
    );
    assert!(run(&[("THINAIR_OFFLINE", "1")]).contains("http://127.0.0.1:8000/v1"));
    let cache = tempfile::tempdir().unwrap();
    let hub = [
        ("THINAIR_MODEL", "hf:some/model"),
        ("HF_ENDPOINT", &own.url()),
        ("HF_HOME", cache.path().to_str().unwrap()),
        ("THINAIR_OFFLINE", "1"),
    ];
    assert!(run(&hub).contains(if cfg!(feature = "embedded") {
        "THINAIR_OFFLINE forbids"
    } else {
        "`embedded` feature"
    }));
    assert_eq!(own.connections(), 0);
}

#[test]
fn debug_prints_a_tree_and_only_when_asked() {
    let url = server().url();
    let tree = run(&[("THINAIR_BASE_URL", &url), ("THINAIR_DEBUG", "1")]);
    assert!(
        [
            "┌ color",
            "│   Context: \"a secret car\"",
            "│   {\"color\": \"red\"}",
            "└ \"red\" (p = 0.99)"
        ]
        .iter()
        .all(|line| tree.contains(line)),
        "{tree}"
    );
    assert!(!run(&[("THINAIR_BASE_URL", &url), ("THINAIR_DEBUG", "0")]).contains("secret"));
}
