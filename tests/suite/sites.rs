//! What can be written at a call site, and what `#[thing]` can be put on.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Mutex;

use thinair::model::Scripted;
use thinair::prelude::*;
use thinair::{Error, Method, Query, Result, json};

use crate::fixtures::{Till, assert_fails, last_prompt, till, words};

#[test]
fn the_type_comes_from_how_the_answer_is_used() -> Result<()> {
    let model = Scripted::new()
        .answer("red", 0.3)
        .answer(1985, 0.8)
        .answer(true, 0.7)
        .answer(["a", "b"], 0.6);
    let mut car = words("a car", &model);
    assert_eq!(format!("{}", imagine!(car.color)?), "red");
    let year: Answer<u16> = imagine!(car.year)?;
    assert!(last_prompt(&model).contains(r#"{"year": integer}"#));
    if *imagine!(car.rusty)? {
        assert!(last_prompt(&model).contains(r#"{"rusty": boolean}"#));
    }
    assert_eq!(imagine!(car.owners).returns::<Vec<String>>()?, ["a", "b"]);
    assert_eq!((year + 1, model.remaining()), (1986, 0));
    Ok(())
}

#[test]
fn arguments_can_be_named_and_types_made_on_the_spot() -> Result<()> {
    let posts = json!({"posts": [{"title": "a", "url": "b"}], "mood": "calm"});
    let model = Scripted::new().answer(posts, 0.6).answer(3, 0.5);
    let mut bot = words("a bot", &model);
    let found = imagine!(bot.check("boards", limit = 2, returns = { posts: [{ title: String, url: String }], mood: String }))?;
    assert_eq!((&*found.posts[0].url, &*found.mood), ("b", "calm"));
    assert!(last_prompt(&model).contains(r#""boards", limit = 2"#));
    assert_eq!(*imagine!(bot.count(returns = u8))?, 3);
    Ok(())
}

#[test]
fn a_values_own_methods_win_on_an_answer() -> Result<()> {
    let model = Scripted::new().answer(["b", "a"], 0.6).answer(true, 0.9);
    let mut buyer = words("a buyer", &model);
    let mut brands = imagine!(buyer.brands).returns::<Vec<String>>()?;
    imagine!(brands.sort())?;
    assert_eq!(imagine!(brands.len())?, 2);
    assert_eq!(imagine!(brands.contains(&"a".to_owned()))?, true);
    assert_eq!(*imagine!(brands.first())?, Some("a".to_owned()));
    assert_eq!(imagine!(brands.join("+").to_uppercase())?.confidence, 0.6);
    assert_eq!(model.prompts().len(), 1);
    assert_eq!(imagine!(brands.overlaps(["a", "c"]))?.confidence, 0.6);
    assert!(last_prompt(&model).contains(r#"value = ["a", "b"]"#));
    Ok(())
}

#[test]
fn an_untyped_answer_can_be_a_receiver() -> Result<()> {
    let model = Scripted::new().answer(json!({"city": "Oslo"}), 0.7).answer("Norway", 0.9);
    let mut person = words("a person", &model);
    let mut address = imagine!(person.address)?;
    let city = imagine!(address.city)?;
    assert!(city == "Oslo" && city.confidence == 0.7);
    assert_eq!(imagine!(address.country)?.confidence, 0.7);
    Ok(())
}

#[test]
fn receivers_can_be_fields_indices_and_expressions() -> Result<()> {
    struct Garage {
        cars: Vec<Thing>,
    }

    impl Garage {
        fn color(&mut self, index: usize) -> Result<Answer<String>> {
            imagine!(self.cars[index].color)
        }
    }

    let model =
        Scripted::new().answer("red", 0.3).answer("blue", 0.3).answer(1, 0.5).answer(2, 0.5);
    let mut garage = Garage { cars: vec![words("a car", &model)] };
    assert_eq!(garage.color(0)?, "red");
    let shared = Mutex::new(words("a van", &model));
    assert_eq!(imagine!((shared.lock().unwrap()).color)?, "blue");
    let mut sum = words("a sum", &model);
    assert_eq!(imagine!(sum.add(imagine!(sum.add(0))?))?, 2);
    Ok(())
}

#[test]
fn a_call_site_survives_promotion() -> Result<()> {
    #[thing]
    struct Unmentioned;
    #[thing]
    struct Declared;
    #[thing]
    struct Written;

    #[thing]
    impl Declared {
        /// Whether it holds this much.
        pub fn can_hold(&self, litres: u32) -> bool;
        pub fn label(&self) -> String;
    }

    #[thing]
    impl Written {
        pub fn can_hold(&self, litres: u32) -> bool {
            litres < 9
        }

        pub fn label(&self) -> &str {
            "jar"
        }
    }

    macro_rules! requests_of {
        ($value:expr) => {{
            let model = Scripted::new().answer(true, 0.8).answer("jar", 0.8);
            let mut jar = Thing::of($value, "a jar").with_model(model.clone());
            assert_eq!(imagine!(jar.can_hold(litres = 2))?, true);
            assert_eq!(imagine!(jar.label())?, "jar");
            model.prompts()
        }};
    }
    assert_eq!(requests_of!(Unmentioned).len(), 2);
    assert!(requests_of!(Declared)[0].contains("Whether it holds this much."));
    assert_eq!(requests_of!(Written).len(), 0);
    Ok(())
}

#[test]
fn written_members_are_found_however_they_are_used() -> Result<()> {
    let model = Scripted::new();
    let mut till = till(&model);
    assert_eq!(imagine!(till.limit)?, 50.0);
    assert_eq!(imagine!(till.limit())?, 50.0);
    assert_eq!(imagine!(till.currency)?, "EUR");
    assert_eq!(imagine!(till.print_receipt)?, "receipt");
    assert_eq!(imagine!(till.refund(till.limit / 2.0))?, 25.0);
    assert!(matches!(
        assert_fails(imagine!(till.refund(amount = 99.0)), &["over the limit"]),
        Error::Written { .. }
    ));
    assert_fails(imagine!(till.empty_drawer), &["call it"]);
    assert!(model.prompts().is_empty());
    Ok(())
}

#[test]
fn a_written_member_that_is_out_of_reach_is_never_imagined() {
    mod parts {
        pub trait Horn {
            fn honk(&self) -> u8;
        }

        #[thinair::thing]
        pub struct Van;

        #[thinair::thing]
        impl Horn for Van {
            fn honk(&self) -> u8 {
                1
            }
        }
    }

    #[thing]
    struct Name(String);

    impl std::ops::Deref for Name {
        type Target = str;

        fn deref(&self) -> &str {
            &self.0
        }
    }

    #[thing]
    struct Shelf<T>(Vec<T>);

    #[thing]
    impl<T: Ord> Shelf<T> {
        pub fn tidy(&mut self) {
            self.0.sort();
        }
    }

    let model = Scripted::new();
    let mut till = till(&model);
    assert_fails(imagine!(till.pin), &["`pin`", "private"]);
    assert_fails(imagine!(till.unlock()), &["`unlock`", "private"]);
    assert_fails(imagine!(till.refudn(5)), &["`refudn`", "`refund`"]);
    let mut van = Thing::of(parts::Van, "a van").with_model(model.clone());
    assert_eq!(parts::Horn::honk(&*van), 1);
    assert_fails(imagine!(van.honk()), &["trait `Horn`"]);
    let mut name = Thing::of(Name("Ada".into()), "a name").with_model(model.clone());
    assert_fails(imagine!(name.len()), &["derefs"]);
    let mut shelf = Thing::of(Shelf(vec![2, 1]), "a shelf").with_model(model.clone());
    assert_fails(imagine!(shelf.spring_clean()), &["impl<T: Ord> Shelf<T>", "same bounds"]);
    assert!(model.prompts().is_empty());
}

#[test]
fn a_near_miss_that_was_defined_is_imagined() -> Result<()> {
    let mut till = till(&Scripted::new().answer("ok", 0.5));
    till.define("refunds", "list the refunds");
    assert_eq!(imagine!(till.refunds())?, "ok");
    Ok(())
}

#[test]
fn generic_and_borrowing_types_work() -> Result<()> {
    #[thing]
    struct Shelf<'a, T: Returnable + Clone, Secret> {
        pub label: &'a str,
        pub items: Vec<T>,
        secret: Secret,
    }

    #[thing]
    impl<T: Returnable + Clone, Secret> Shelf<'_, T, Secret> {
        pub fn put(
            &mut self,
            items: &[T],
            notes: Option<&str>,
            _places: &HashMap<String, u8>,
        ) -> Option<&T> {
            self.items.extend_from_slice(items);
            self.items.first().filter(|_| notes.is_none())
        }
    }

    fn restock<T: thinair::Open>(thing: &mut Thing<T>) -> Result<Answer> {
        imagine!(thing.restock())
    }

    use thinair::Returnable;
    let model = Scripted::new()
        .call("put", json!({"items": [4], "places": {"top": 1}}), 0.9)
        .answer("ok", 0.9);
    let label = String::from("tins");
    let mut shelf =
        Thing::of(Shelf { label: &label, items: vec![1_u8], secret: Rc::new(()) }, "a shelf")
            .with_model(model.clone());
    restock(&mut shelf)?;
    assert_eq!(shelf.items, [1, 4]);
    assert!(last_prompt(&model).contains("returned 1"));
    Ok(())
}

#[test]
fn a_closed_type_has_what_is_written_and_declared() -> Result<()> {
    #[thing(closed)]
    struct Safe {
        pub digits: u8,
    }

    #[thing]
    impl Safe {
        pub fn is_heavy(&self) -> bool;

        pub fn report(this: &mut Thing<Self>) -> Result<String> {
            Ok(format!("{} {}", imagine!(this.digits)?, imagine!(this.is_heavy)?))
        }
    }

    let mut safe =
        Thing::of(Safe { digits: 4 }, "a safe").with_model(Scripted::new().answer(true, 0.8));
    assert_eq!(imagine!(safe.report())?, "4 true");
    assert_fails(Thing::imagine::<u8>(&mut safe, Query::read("weight")), &["closed"]);
    Ok(())
}

#[test]
fn awkward_names_and_cfgs_expand() -> Result<()> {
    #[thing]
    struct Odd {
        pub r#type: u8,
        pub limit: u8,
        #[cfg(any())]
        pub absent: NoSuchType,
    }

    #[thing]
    impl Odd {
        pub const LIMIT: u8 = 9;

        pub fn limit(&self) -> u8 {
            7
        }

        pub fn r#match(&self, this: u8, arguments: u8, (a, b): (u8, u8)) -> u8 {
            this + arguments + a + b
        }

        pub fn freeze(&self) -> u8 {
            0
        }

        #[thing(skip)]
        pub fn apply(&self, function: impl Fn(u8) -> u8) -> u8 {
            function(self.r#type)
        }

        #[cfg(any())]
        pub fn absent(&self) -> NoSuchType {}
    }

    let model = Scripted::new()
        .call("match", json!({"this": 1, "arguments": 2, "argument2": [3, 4]}), 0.9)
        .answer(0, 0.9);
    let mut odd = Thing::of(Odd { r#type: 1, limit: 2 }, "an oddity").with_model(model.clone());
    assert_eq!((*imagine!(odd.r#type)?, *imagine!(odd.limit)?, *imagine!(odd.limit())?), (1, 2, 7));
    assert_eq!((*imagine!(odd.freeze())?, *imagine!(odd.apply(|n| n.pow(2) + 1))?), (0, 2));
    imagine!(odd.r#loop())?;
    assert!(last_prompt(&model).contains("returned 10"));
    Ok(())
}

#[test]
fn everything_works_by_run_time_name() -> Result<()> {
    let model = Scripted::new().call("double", json!({"n": 4}), 0.8).answer(11, 0.9).answer(8, 0.9);
    let parameters = json!({"properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let double = Method::new("double", parameters, |arguments| {
        Ok(json!(arguments["n"].as_i64().map(|n| n * 2)))
    });
    let mut till: Thing<Till> = till(&model).with_method(double);

    let paid: Answer<f64> = Thing::imagine(&mut till, Query::call("refund").with_argument(20))?;
    assert!(paid == 20.0 && paid.confidence == 1.0);
    assert_fails(
        Thing::imagine::<f64>(&mut till, Query::call("refund").with_named_argument("sum", 1)),
        &["amount"],
    );
    assert_eq!(imagine!(till.double(n = 3))?, 6);

    let query = Query::call("work_out")
        .with_argument("twice four")
        .with_schema(&json!({"type": "integer", "maximum": 10}));
    let answer: Answer = Thing::imagine(&mut till, query)?;
    assert!(answer == 8 && last_prompt(&model).contains("at most 10"));
    assert_fails(
        Thing::imagine::<u8>(&mut till, Query::read("x").with_schema(&json!({"not": {}}))),
        &["`not`"],
    );
    Ok(())
}

#[test]
fn a_thing_as_a_type_asks_once_for_what_is_open() -> Result<()> {
    #[thing(schema)]
    struct Summary {
        limit: f64,
        mood: String,
        color: String,
        age: Option<u8>,
    }

    let model =
        Scripted::new().answer("calm", 0.7).answer(json!({"color": "red", "age": null}), 0.4);
    let mut till = till(&model).with_document("It is red.");
    let _: Answer<String> = imagine!(till.mood)?;
    let summary = till.returns::<Summary>()?;
    assert_eq!(
        (summary.limit, &*summary.mood, &*summary.color, summary.age),
        (50.0, "calm", "red", None)
    );
    let confidences: Vec<_> =
        Answer::details(&summary).fields().iter().map(|field| field.confidence).collect();
    assert_eq!((summary.confidence, confidences), (0.4, vec![1.0, 0.7, 0.4, 0.4]));
    assert!(imagine!(till.color)? == "red" && model.prompts().len() == 2);
    Ok(())
}

#[test]
fn a_field_named_confidence_is_not_the_answers_own() -> Result<()> {
    let model = Scripted::new().answer(json!({"confidence": 0.95}), 0.2).answer(0.9, 0.3);
    let mut pundit = words("a pundit", &model);
    let forecast = imagine!(pundit.forecast(returns = { confidence: f64 }))?;
    assert_eq!((forecast.confidence, (*forecast).confidence), (0.2, 0.95));
    let own: Answer<f64> = imagine!(pundit.confidence)?;
    assert_eq!((own.confidence, *own), (0.3, 0.9));
    Ok(())
}

#[test]
fn answers_act_as_their_values() -> Result<()> {
    let model = Scripted::new().answer(2.5, 0.5).answer([1, 2], 0.5).answer("ab", 0.5);
    let mut thing = words("a thing", &model);
    let weight: Answer<f32> = imagine!(thing.weight)?;
    assert!(weight > 2.0 && &weight * 2.0 == 5.0 && 1.0 + weight.clone() == 3.5);
    assert_eq!(format!("{weight:.2} {}", -weight.clone()), "2.50 -2.5");
    let sizes: Answer<Vec<u8>> = imagine!(thing.sizes)?;
    assert_eq!((&sizes).into_iter().sum::<u8>(), sizes.into_iter().sum::<u8>());
    assert_eq!(format!("[{:>3}]", imagine!(thing.name)?), "[ ab]");
    Ok(())
}
