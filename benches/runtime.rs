//! What thinair itself costs, with models that take no time or a known time.

#[path = "../tests/suite/server.rs"]
mod server;

use std::hint::black_box;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use thinair::model::{
    BoxError, Capabilities, Http, Message, Model, ModelError, Reply, Request, Source, Token,
};
use thinair::prelude::*;
use thinair::{Query, Result};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<std::alloc::System> = &INSTRUMENTED_SYSTEM;

#[thing]
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Gauge {
    pub level: u64,
    pub ratio: f64,
    pub is_on: bool,
    pub offset: i32,
    pub shared: Mutex<u32>,
}

#[thing]
impl Gauge {
    pub fn doubled(&self) -> u64 {
        self.level * 2
    }
}

/// Gives the same reply at once, with probabilities, and keeps the prompts if it is asked to.
struct Echo(&'static [&'static str], Option<Arc<Mutex<Vec<String>>>>);

impl Model for Echo {
    fn complete(&self, _: &[Message]) -> Result<String, BoxError> {
        Ok(self.0.concat())
    }

    fn respond(&self, request: &Request) -> Result<Reply, ModelError> {
        if let Some(log) = &self.1 {
            log.lock()
                .unwrap()
                .push(request.messages.iter().map(|message| &*message.content).collect());
        }
        let mut reply = Reply::new(self.0.concat());
        reply.tokens = self.0.iter().map(|&token| Token::new(token, 0.9)).collect();
        Ok(reply)
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.confidence = Source::Probabilities;
        capabilities
    }
}

const SEVEN: &[&str] = &["{\"", "size", "\":", " ", "7", "}"];

/// The median of five timings, each the mean of `count` runs.
fn time<T>(count: u32, mut work: impl FnMut() -> T) -> Duration {
    let mut timings = [(); 5].map(|()| {
        let start = Instant::now();
        (0..count).for_each(|_| drop(black_box(work())));
        start.elapsed() / count
    });
    timings.sort();
    timings[2]
}

fn with_events(count: u64) -> Result<Thing> {
    let mut thing = Thing::new("a logbook").with_model(Echo(SEVEN, None));
    (0..count).try_for_each(|event| thing.set(&format!("entry_{}", event % 50), event))?;
    Ok(thing)
}

fn main() -> Result<()> {
    written_and_remembered()?;
    imagined()?;
    conversation()?;
    documents()?;
    many_things();
    Ok(())
}

fn written_and_remembered() -> Result<()> {
    let mut gauge = Thing::of(Gauge::default(), "a gauge").with_model(Echo(SEVEN, None));
    let region = Region::new(ALLOCATOR);
    let method = time(1_000_000, || imagine!((black_box(&mut gauge)).doubled()));
    let field = time(1_000_000, || imagine!((black_box(&mut gauge)).level));
    let allocations = region.change().allocations;
    println!("written method: {method:?}, field: {field:?}, allocations: {allocations}");
    let by_name = time(100_000, || Thing::imagine::<u64>(&mut gauge, Query::call("doubled")));
    println!("written method by run-time name: {by_name:?}");

    println!("remembered answer: {:?}", time(100_000, || imagine!(gauge.size).returns::<u8>()));
    *gauge.shared.lock().unwrap() = 1;
    let again: Answer<u8> = imagine!(gauge.size)?;
    println!("requests after a change through a Mutex: {}", Answer::details(&again).usage.requests);

    for writes in [1, 1_000_000] {
        let (events, region) = (gauge.story().len(), Region::new(ALLOCATOR));
        (0..writes).for_each(|_| black_box(&mut gauge).level += 1);
        let (allocations, start) = (region.change().allocations, Instant::now());
        imagine!(gauge.size).returns::<u8>()?;
        let (took, added) = (start.elapsed(), gauge.story().len() - events);
        println!(
            "{writes} writes: {allocations} allocations, then a question of {took:?} and {added} events"
        );
    }
    Ok(())
}

fn imagined() -> Result<()> {
    let executor = tokio::runtime::Builder::new_current_thread().build().expect("an executor");
    for events in [10, 1_000, 100_000] {
        // A stateless thing asks every time, and its story stays at this length.
        let mut thing = with_events(events)?.stateless();
        let by_macro = time(2_000, || imagine!(thing.size).returns::<u8>());
        let by_name = time(2_000, || Thing::imagine::<u8>(&mut thing, Query::read("size")));
        let in_async =
            time(2_000, || executor.block_on(imagine_async!(thing.size)).returns::<u8>());

        let (mut thing, mut turn) = (with_events(events)?, 0);
        let after_change = time(if events == 10 { 2 } else { 200 }, || {
            turn += 1;
            thing.set("turn", turn).and_then(|()| imagine!(thing.size).returns::<u8>())
        });
        println!(
            "imagined read at {events} events: {by_macro:?}, by name: {by_name:?}, async: {in_async:?}, after a change: {after_change:?}"
        );
    }
    let server = server::Server::start(|_| server::completion(r#"{"size": 7}"#));
    let mut thing = with_events(10)?.stateless().with_model(server.url());
    println!(
        "imagined read over loopback HTTP, with the mock's own time: {:?}",
        time(500, || imagine!(thing.size).returns::<u8>())
    );
    Ok(())
}

fn conversation() -> Result<()> {
    let log = Arc::new(Mutex::new(Vec::new()));
    let reply =
        &[r#"{"result": "Aye, the river is high today, and it will be higher by nightfall."}"#];
    let mut ferryman = Thing::new("a ferryman").with_model(Echo(reply, Some(Arc::clone(&log))));
    for turn in 0..1000 {
        ferryman.set(if turn == 3 { "afraid_of_fog" } else { "coins" }, turn)?;
        imagine!(ferryman.chat(format!("And how is the water on day {turn}?")))
            .returns::<String>()?;
    }
    let prompts = log.lock().unwrap();
    let shared = |pair: &[String]| {
        pair[0].bytes().zip(pair[1].bytes()).take_while(|(a, b)| a == b).count() as f64
            / pair[1].len() as f64
    };
    println!(
        "1,000 turns: longest prompt {} bytes, {:.1}% of a prompt is a prefix of the one before, turn 3 is kept: {}",
        prompts.iter().map(String::len).max().unwrap_or(0),
        prompts.windows(2).map(shared).sum::<f64>() / 9.99,
        prompts[999].contains("afraid_of_fog = 3"),
    );
    Ok(())
}

fn documents() -> Result<()> {
    for events in [1_000, 10_000, 100_000] {
        let mut thing = Thing::new("a logbook");
        (0..events).try_for_each(|event| thing.set(&format!("entry_{event}"), event))?;
        let frozen = thing.freeze()?;
        let [freeze, thaw, source] = [
            time(1, || thing.freeze()),
            time(1, || <Thing>::thaw(&frozen)),
            time(1, || thing.source()),
        ]
        .map(|took| took / events);
        println!(
            "for each of {events} events: freeze {freeze:?}, thaw {thaw:?}, source {source:?}"
        );
    }
    Ok(())
}

fn many_things() {
    const LATENCY: Duration = Duration::from_millis(50);

    let server = server::Server::start(|_| {
        std::thread::sleep(LATENCY);
        server::completion(r#"{"size": 7}"#)
    });
    let (model, start) = (Http::new(&server.url()), Instant::now());
    let sizes = thinair::batch(0..1000, 32, |number| {
        imagine!((Thing::new(format!("box {number}")).with_model(model.clone())).size)
            .returns::<u8>()
    });
    let (took, ideal) = (start.elapsed(), LATENCY * 1000_u32.div_ceil(32));
    println!(
        "1,000 things, 32 at a time: {took:?} against an ideal {ideal:?}, {} answered",
        sizes.iter().flatten().count()
    );
}
