//! The thirteen scenes that thinair inherits from the Python library.

#[path = "suite/fixtures.rs"]
mod fixtures;
#[path = "suite/server.rs"]
mod server;

use thinair::model::{BoxError, Message, Model, Scripted};
use thinair::prelude::*;
use thinair::{Error, Event, Result, Step, json};

use crate::fixtures::{Boat, assert_fails, last_prompt, words};
use crate::server::{Server, completion};

fn boat(model: &Scripted) -> Thing<Boat> {
    Thing::of(Boat { fuel_litres: 0.0 }, "a skiff").with_model(model.clone())
}

#[test]
fn invention() -> Result<()> {
    let model = Scripted::new().answer("red", 0.3).answer(4, 0.8).answer("blue", 0.2);
    let mut car = words("an old car", &model)
        .with_document("One owner.")
        .with_document("No rust.")
        .with("year", 1985)?;
    let color = imagine!(car.color)?;
    assert!(
        color == "red"
            && color.confidence == 0.3
            && imagine!(car.doors)? == 4
            && imagine!(car.color)? == color
    );
    assert!(
        ["an old car", "> One owner.", "> No rust."]
            .iter()
            .all(|told| last_prompt(&model).contains(told))
    );
    assert_eq!(imagine!(car.year)?.confidence, 1.0);
    car.forget("color");
    assert_eq!(imagine!(car.color)?, "blue");
    Ok(())
}

#[test]
fn mixing() -> Result<()> {
    let model = Scripted::new().answer("green", 0.2);
    let mut boat = boat(&model);
    assert_eq!((Boat::OARS, boat.refuel(2.0), model.prompts().len()), (2, 2.0, 0));
    assert_eq!(imagine!(boat.hull_color)?, "green");
    Ok(())
}

#[test]
fn assignment() -> Result<()> {
    #[thing]
    struct Car {
        pub engine_ok: bool,
    }

    let obedient = |messages: &[Message]| {
        json!({"can_drive": !messages[1].content.contains("engine_ok = false"), "confidence": 0.9})
            .to_string()
    };
    let mut car = Thing::of(Car { engine_ok: true }, "a car").with_model(obedient);
    assert_eq!(imagine!(car.can_drive())?, true);
    car.engine_ok = false;
    assert_eq!(car.story().last().map(Event::to_string).as_deref(), Some("engine_ok = false"));
    assert_eq!(imagine!(car.can_drive())?, false);
    Ok(())
}

#[test]
fn action() -> Result<()> {
    let model = Scripted::new()
        .answer(false, 0.9)
        .set("engine", "working", 0.8)
        .answer("It runs again.", 0.9)
        .answer(true, 0.9);
    let mut car = words("a car whose engine has seized", &model);
    assert_eq!(imagine!(car.can_drive())?, false);
    imagine!(car.repair_engine())?;
    assert_eq!(imagine!(car.can_drive())?, true);
    assert!(
        last_prompt(&model)
            .contains("Then \"repair engine\" was done: \"It runs again.\"\nengine = \"working\"")
    );
    Ok(())
}

#[test]
fn real_code() -> Result<()> {
    let model = Scripted::new()
        .get("fuel_litres")
        .call("refuel", json!({"litres": 20}), 0.7)
        .set("safety_checked", true, 0.8)
        .answer(true, 0.9);
    let mut boat = boat(&model);
    assert_eq!(imagine!(boat.prepare_for_trip())?.confidence, 0.7);
    assert!(
        boat.fuel_litres == 20.0
            && boat.get("safety_checked").is_some_and(|checked| checked == true)
    );
    let story: Vec<_> = boat.story().iter().map(Event::to_string).collect();
    assert_eq!(
        story.join("\n"),
        "\
fuel_litres = 0.0
refuel(litres = 20) returned 20.0
fuel_litres = 20.0
prepare_for_trip() was acted out (p = 0.70)
    get fuel_litres = 0.0 (p = 1.00)
    call refuel(litres = 20) (p = 0.70)
    set safety_checked = true (p = 0.80)
    return true (p = 0.80)"
    );
    assert_eq!(
        boat.source(),
        "\
/// A small boat.
/// a skiff
pub struct Boat {
    pub fuel_litres: f64, // = 20.0, written
    pub safety_checked: bool, // = true, imagined, p = 0.80
}

impl Boat {
    pub const OARS: u8 = 2;

    /// Adds fuel.
    pub fn refuel(&mut self, litres: f64) -> f64 {
        // The tank has no lid.
        self.fuel_litres += litres;
        self.fuel_litres
    }
}
"
    );
    Ok(())
}

#[test]
fn six_verbs() -> Result<()> {
    let model = Scripted::new()
        .text(r#"{"next": {"exec": "rm -r"}, "confidence": 0.9}"#)
        .get("leak")
        .answer("small", 0.6);
    let model = model
        .call("winterize", json!({}), 0.9)
        .call("refuel", json!({"litres": 1}), 0.9)
        .set("covered", true, 0.9)
        .answer("ok", 0.9);
    let model = model
        .delete("leak", 0.9)
        .define("launch", "push it in", 0.9)
        .answer("ok", 0.9)
        .answer(true, 0.9)
        .answer("afloat", 0.99);
    let mut boat = boat(&model);
    boat.define("winterize", "top up and cover");
    imagine!(boat.end_season())?;
    let Some(Event::Acted { steps, .. }) = boat.story().pop() else {
        panic!("the plan did not land")
    };
    use Step::*;
    assert!(matches!(
        steps[..],
        [
            Get { .. },
            Call { .. },
            Call { .. },
            Set { .. },
            Return { .. },
            Delete { .. },
            Define { .. },
            Return { .. }
        ]
    ));
    assert!(
        model.prompts()[4].contains("Task: winterize (top up and cover)")
            && boat.get("leak").is_none()
    );

    assert_eq!(imagine!(boat.is_ready_for_winter())?, true);
    assert!(last_prompt(&model).contains("covered = true"));
    assert_eq!(imagine!(boat.launch())?.confidence, 0.6);
    assert!(last_prompt(&model).contains("Task: launch (push it in)"));
    Ok(())
}

#[test]
fn guards() -> Result<()> {
    let mut car = words("a car", &Scripted::new().answer(4, 0.97).answer("YV1", 0.02));
    assert_eq!(Thing::require(0.9, || imagine!(car.wheels))?, 4);
    assert!(matches!(Thing::require(0.9, || imagine!(car.vin)), Err(Error::LowConfidence { .. })));
    Ok(())
}

#[test]
fn runaway() {
    let model = (0..100).fold(Scripted::new(), |model, _| model.get("fuel_litres"));
    assert!(matches!(imagine!((boat(&model)).dither()), Err(Error::ContinuationLimit { .. })));
}

#[test]
fn stateless() -> Result<()> {
    let throws = || Scripted::new().answer(2, 0.2).answer(6, 0.2);
    let (mut rolling, mut resting) =
        (words("a die", &throws()).stateless(), words("a die", &throws()));
    assert!(imagine!(rolling.face)? == 2 && imagine!(rolling.face)? == 6);
    assert!(imagine!(resting.face)? == 2 && imagine!(resting.face)? == 2);
    Ok(())
}

/// The only test that sets the process's model. Names and model files are in `environment` and `embedded`.
#[test]
fn models() -> Result<()> {
    struct Provider(&'static str);

    impl Model for Provider {
        fn complete(&self, _: &[Message]) -> Result<String, BoxError> {
            Ok(json!({"voice": self.0, "confidence": 0.5}).to_string())
        }
    }

    fn of_type() -> Provider {
        Provider("type")
    }

    #[thing(model = of_type)]
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Radio;

    Thing::defaults(Provider("process"));
    assert_eq!(imagine!((Thing::new("a radio")).voice)?, "process");
    let frozen = Thing::of(Radio, "a radio").freeze()?;
    assert_eq!(imagine!((Thing::<Radio>::thaw(&frozen)?).voice.voice)?, "type");

    let closure = |_: &[Message]| r#"{"voice": "closure", "confidence": 0.5}"#;
    let radio = Thing::of(Radio, "a radio").with_model(closure);
    assert_eq!(imagine!((radio.clone()).voice)?, "closure");
    let server = Server::start(|_| completion(r#"{"voice": "url"}"#));
    assert_eq!(imagine!((radio.with_model(server.url())).voice)?, "url");
    Ok(())
}

#[test]
fn documents() -> Result<()> {
    let model =
        Scripted::new().set("hull", "patched", 0.8).answer("Patched.", 0.8).answer("green", 0.2);
    let mut boat = boat(&model);
    imagine!(boat.patch_hull())?;
    imagine!(boat.color)?;
    let by_serde: Thing<Boat> = serde_json::from_value(json!(boat)).unwrap();
    for later in [Thing::<Boat>::thaw(&boat.freeze()?)?, by_serde] {
        let mut later = later.with_model(Scripted::new());
        assert!(
            imagine!(later.color)? == "green"
                && imagine!(later.hull)? == "patched"
                && later.refuel(1.0) == 1.0
        );
    }
    Ok(())
}

#[test]
fn results() -> Result<()> {
    let model =
        Scripted::new().answer("many", 0.9).answer(["a", "b"], 0.7).answer("two letters", 0.9);
    let mut bot = words("a bot", &model);
    let mut posts = imagine!(bot.check_posts()).returns::<Vec<String>>()?;
    assert!(last_prompt(&model).contains("must be [string, ...]"));
    assert!(posts == ["a", "b"] && imagine!(posts.len())? == 2);
    assert_eq!(imagine!(posts.summarize())?.confidence, 0.7);
    assert_fails(imagine!(posts.translate()), &["no reply"]);
    Ok(())
}

#[test]
fn fixed_point() {
    let mut plain = Boat { fuel_litres: 1.0 };
    let Boat { fuel_litres } = plain.clone();
    assert_eq!((plain.refuel(fuel_litres), size_of::<Boat>()), (2.0, 8));
    assert_eq!(
        (json!(plain), format!("{plain:?}")),
        (json!({"fuel_litres": 2.0}), "Boat { fuel_litres: 2.0 }".into())
    );
}
