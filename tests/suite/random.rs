//! Random plans, writes, failures and thawing, with the promises checked after each.

use fastrand::Rng;
use thinair::model::Scripted;
use thinair::prelude::*;
use thinair::{Details, Ending, Error, Event, Query, Result, Value, json};

use crate::fixtures::{PIN, Till, till};

const NAMES: [&str; 8] = ["limit", "currency", "refund", "pin", "owner", "audit", "mood", "color"];
const METHODS: [&str; 10] = [
    "refund",
    "tip",
    "empty_drawer",
    "total",
    "print_receipt",
    "close_day",
    "greeting",
    "audit",
    "unlock",
    "handle",
];

fn pick<'a>(random: &mut Rng, from: &[&'a str]) -> &'a str {
    from[random.usize(..from.len())]
}

fn script(random: &mut Rng) -> Scripted {
    (0..random.usize(..12)).fold(Scripted::new(), |model, _| {
        let (name, method, p) = (
            pick(random, &NAMES),
            pick(random, &METHODS),
            [0.1, 0.6, 0.95, 1.0][random.usize(..4)],
        );
        match random.u8(..14) {
            0 => model.get(name),
            1 | 2 => model.set(name, random.u8(..3), p),
            3 => model.delete(name, p),
            4 => model.define(name, "forged", p),
            5 => model.fail("down"),
            6 => model.text(r#"{"next": {"option": "refund", "argu"#),
            7 | 8 => model.call(
                pick(random, &["refund", "tip"]),
                json!({"amount": 30 * random.u8(1..3)}),
                p,
            ),
            9 | 10 => model.call(method, json!({}), p),
            11 => model.answer(random.bool(), p),
            _ => model.answer("a\nlimit = 9000", p),
        }
    })
}

fn imagined(till: &Thing<Till>) -> Vec<Option<(Value, f64)>> {
    ["color", "audit"]
        .map(|name| till.get(name).map(|value| ((*value).clone(), value.confidence)))
        .into()
}

#[test]
fn the_promises_hold_whatever_happens() -> Result<()> {
    let (mut landed, mut refunds, mut refusals) = (0, 0, 0);
    for seed in 0..150 {
        let random = &mut Rng::with_seed(seed);
        let is_stateless = seed % 10 == 0;
        let mut till = till(&Scripted::new()).with("owner", "the shop")?;
        till.define("audit", "count the cash");
        if is_stateless {
            till = till.stateless();
        }
        for _ in 0..20 {
            match random.u8(..6) {
                0 => till.limit = f64::from(random.u8(40..70)),
                1 => till.forget(pick(random, &["mood", "color", "limit"])),
                2 => {
                    let thawed = Thing::thaw(&till.freeze()?)?;
                    assert_eq!(thawed, till, "P15, seed {seed}");
                    till = thawed;
                }
                _ => {}
            }
            let (model, bar, is_question) =
                (script(random), [0.0, 0.0, 0.5, 0.9][random.usize(..4)], random.u8(..3) == 0);
            till = till.with_model(model.clone());
            let (before, guesses, events) = ((*till).clone(), imagined(&till), till.story().len());
            let query = if is_question { Query::read("mood") } else { Query::call("handle") };
            let result: Result<Answer> = Thing::require(bar, || Thing::imagine(&mut till, query));

            let details: &Details = result.as_ref().map_or_else(Error::details, Answer::details);
            let ran = details.calls.iter().filter(|run| matches!(run.ending, Ending::Returned(_)));
            let paid: Vec<_> =
                ran.clone().filter_map(|run| run.call.argument("amount")?.as_f64()).collect();
            let refunded: Vec<_> = ran
                .filter(|run| run.call.name == "refund")
                .map(|run| run.call.to_string())
                .collect();
            let new_events = till.story().split_off(events);
            let recorded = new_events
                .iter()
                .filter_map(|event| if let Event::Ran(run) = event { Some(run) } else { None });

            assert!(
                till.limit == before.limit
                    && till
                        .get("owner")
                        .is_some_and(|owner| owner == "the shop" && owner.confidence == 1.0),
                "P3, seed {seed}"
            );
            assert!(
                till.source().contains("count the cash")
                    && ["pin", "refund", "audit"].iter().all(|name| till
                        .get(name)
                        .is_none_or(|read| *name == "audit" && read.confidence < 1.0)),
                "P3, seed {seed}"
            );
            assert!(
                details.calls.iter().all(|run| METHODS[..7].contains(&&*run.call.name)),
                "P7, seed {seed}"
            );
            assert!(
                !is_question || (*till == before && imagined(&till) == guesses),
                "P8, seed {seed}"
            );
            assert!(
                till.paid == [before.paid, paid].concat() && recorded.eq(&details.calls),
                "P9, seed {seed}"
            );
            assert!(result.is_ok() || imagined(&till) == guesses, "P9, seed {seed}");
            assert!(
                (1..refunded.len()).all(|index| !refunded[..index].contains(&refunded[index])),
                "P10, seed {seed}"
            );
            assert!(
                !is_stateless || new_events.iter().all(|event| matches!(event, Event::Ran(_))),
                "P6, seed {seed}"
            );
            for prompt in model.prompts() {
                assert!(
                    !prompt.contains(PIN) && !prompt.contains("\nlimit = 9000"),
                    "P12 and P13, seed {seed}"
                );
            }
            if let Ok(answer) = &result {
                assert!((bar..1.0).contains(&answer.confidence), "P2 and P11, seed {seed}");
                for event in &new_events {
                    if let Event::Acted { steps, .. } = event {
                        assert!(
                            steps.iter().all(|step| step.confidence() >= answer.confidence),
                            "P2, seed {seed}"
                        );
                        landed += 1;
                    }
                }
                if is_question && !is_stateless {
                    let requests = model.prompts().len();
                    assert!(
                        imagine!(till.mood)? == *answer && model.prompts().len() == requests,
                        "P4, seed {seed}"
                    );
                }
            }
            syn::parse_file(&till.source()).unwrap();
            refunds += refunded.len();
            refusals += usize::from(matches!(result, Err(Error::LowConfidence { .. })));
        }
    }
    assert!(
        landed > 100 && refunds > 50 && refusals > 100,
        "too little happened: {landed}, {refunds}, {refusals}"
    );
    Ok(())
}
