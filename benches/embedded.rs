//! The default model in process: its start, its memory, and what reuse saves.

use std::time::Instant;

use thinair::model::Embedded;
use thinair::prelude::*;
use thinair::{Query, Result, Value, json};

const FACTS: [(&str, &str); 10] = [
    ("captain", "Ilse Brandt"),
    ("flag", "Norway"),
    ("home_port", "Bergen"),
    ("cargo", "timber"),
    ("hull_color", "green"),
    ("destination", "Hull"),
    ("engine_maker", "Wichmann"),
    ("owner", "Fjord Freight"),
    ("call_sign", "LAXQ"),
    ("cook", "Tomas"),
];

/// A ship's log of about this many tokens. A different `voyage` shares no prefix with it.
fn ship(voyage: usize, tokens: usize) -> Thing {
    let facts =
        FACTS.iter().map(|(name, value)| format!("The {} is {value}.\n", name.replace('_', " ")));
    let days = (0..tokens.saturating_sub(130) / 20).map(|day| {
        format!("Day {}: wind from the west, {} miles made good.\n", 100 + day, 60 + day * 7 % 40)
    });
    Thing::new(format!("{voyage}, a ship")).with_document(facts.chain(days).collect::<String>())
}

fn read(ship: &mut Thing, name: &'static str) -> Result<Answer<String>> {
    Thing::imagine(ship, Query::read(name))
}

fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kilobytes = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<f64>().ok()
    });
    kilobytes.map_or("not known".into(), |kilobytes| format!("{:.2} GB", kilobytes * 1024.0 / 1e9))
}

/// The facts are the document's first lines, so they are as far from the question as can be.
fn long_read(tokens: usize) -> Result<()> {
    let (start, mut ship) = (Instant::now(), ship(tokens, tokens));
    let first = read(&mut ship, "cook")?;
    let (tokens, took) = (Answer::details(&first).usage.prompt_tokens, start.elapsed());
    println!("{tokens} tokens of context: {took:.1?}, peak memory {}", peak_memory());
    for (name, value) in FACTS.iter().rev() {
        let answer = read(&mut ship, name)?;
        if *answer != *value {
            println!("  wrong, of ten facts: {name} is {answer}, at {:.2}", answer.confidence);
        }
        // An answer joins the story, and a full context has no room for it.
        ship.forget(name);
    }
    Ok(())
}

fn main() -> Result<()> {
    let start = Instant::now();
    Thing::defaults(Embedded::default());
    imagine!((Thing::new("a stone")).is_heavy)?;
    println!("first answer: {:.1?}", start.elapsed());
    long_read(4000)?;

    let start = Instant::now();
    read(&mut ship(1, 1000), "cook")?;
    read(&mut ship(2, 1000), "captain")?;
    let cold = start.elapsed() * 5;
    let (start, mut warm) = (Instant::now(), ship(3, 1000));
    FACTS.iter().try_for_each(|(name, _)| read(&mut warm, name).map(drop))?;
    let (one_by_one, start) = (start.elapsed(), Instant::now());
    let properties: Value =
        FACTS.iter().map(|(name, _)| (*name, json!({"type": "string"}))).collect();
    let all = Thing::returns_schema(
        &mut ship(4, 1000),
        &json!({"properties": properties, "required": FACTS.map(|(name, _)| name)}),
    )?;
    let right = FACTS.iter().filter(|(name, value)| all[name] == *value).count();
    println!(
        "ten attributes: cold {cold:.1?} (five times two reads), one by one {one_by_one:.1?}, together {:.1?} with {right} right",
        start.elapsed()
    );

    if std::env::args().any(|argument| argument == "--full-context") {
        long_read(8000)?;
    }
    Ok(())
}
