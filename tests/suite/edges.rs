//! Where two features meet, and a promise could slip between them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::mpsc::{Sender, channel};

use serde::{Deserialize, Serialize};
use thinair::model::{
    BoxError, Capabilities, Message, Model, ModelError, Reply, Request, Scripted,
};
use thinair::prelude::*;
use thinair::{Result, json};

use crate::fixtures::{assert_fails, last_prompt, till, words};

#[test]
fn what_a_plan_read_before_it_acted_is_asked_again() -> Result<()> {
    let model =
        Scripted::new().get("state").answer("open", 0.9).call("raise_limit", json!({"by": 1}), 0.9);
    let model = model.get("state").answer("busy", 0.9).answer("ok", 0.9).answer("shut", 0.9);
    let mut till = till(&model);
    imagine!(till.work())?;
    assert!(model.prompts()[4].contains("raise_limit(by = 1) ran"));
    assert_eq!(imagine!(till.state)?, "shut");
    Ok(())
}

#[test]
fn a_chain_lists_the_calls_of_every_link() {
    let model =
        Scripted::new().call("refund", json!({"amount": 5}), 0.9).answer("paid", 0.9).fail("down");
    let error = assert_fails(
        imagine!((till(&model)).handle().summarize()),
        &["down", "refund(amount = 5)"],
    );
    assert_eq!(error.details().usage.requests, 3);
}

#[thing(schema)]
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[serde(rename_all = "camelCase")]
pub struct Quote {
    pub due_date: Option<String>,
    margin: Option<u8>,
}

#[thing]
#[derive(Default, Serialize, Deserialize, Debug, PartialEq)]
struct Office {
    pub tags: HashSet<String>,
    sent: u8,
}

#[thing]
impl Office {
    pub fn echo(this: &mut Thing<Self>, quote: Quote) -> Quote {
        this.sent += 1;
        quote
    }

    #[thing(confirm)]
    pub fn pay(&self) -> bool {
        true
    }

    pub fn reject(this: &mut Thing<Self>) -> Result<()> {
        this.set("approved", false)
    }

    pub fn cancel(&mut self, _orders: BTreeSet<u8>) {
        self.sent += 1;
    }

    pub fn review(&mut self);
}

fn office(model: &Scripted) -> Thing<Office> {
    Thing::of(Office::default(), "an office").with_model(model.clone())
}

#[test]
fn values_pass_whole_between_code_and_in_part_to_a_model() -> Result<()> {
    #[derive(Serialize)]
    struct Folder(chrono::NaiveDate, Quote);

    let (quote, model) =
        (Quote { due_date: Some("May".into()), margin: Some(77) }, Scripted::new().answer(1, 0.9));
    let mut office = office(&model);
    assert_eq!(*imagine!(office.echo(&quote)).returns::<Quote>()?, quote);
    imagine!(
        office.file(
            Folder(chrono::NaiveDate::MIN, quote.clone()),
            HashMap::from([(quote.clone(), 1)])
        )
    )?;
    assert!(last_prompt(&model).matches("May").count() >= 2 && !last_prompt(&model).contains("77"));
    assert_eq!(json!(quote), json!({"dueDate": "May", "margin": 77}));
    Ok(())
}

#[test]
fn a_read_runs_no_method_that_may_have_an_effect() {
    #[thing(schema)]
    #[derive(Debug)]
    struct Summary {
        print_receipt: String,
    }

    let mut office = office(&Scripted::new());
    assert_fails(imagine!(office.pay), &["call it"]);
    assert_fails(imagine!(office.reject), &["call it"]);
    assert_fails(till(&Scripted::new()).returns::<Summary>(), &["read_only"]);
}

#[test]
fn state_that_was_removed_is_gone() -> Result<()> {
    let model = Scripted::new().answer(0, 0.6);
    let mut stock = Thing::of(HashMap::from([("apples", 3)]), "stock").with_model(model.clone());
    stock.remove("apples");
    assert!(imagine!(stock.apples)? == 0 && !last_prompt(&model).contains('3'));
    Ok(())
}

#[test]
fn a_guess_does_not_pass_the_bar_inside_a_written_result() -> Result<()> {
    let model = Scripted::new()
        .call("greeting", json!({}), 0.95)
        .answer("grumpy", 0.05)
        .answer("ok", 0.95)
        .answer(true, 0.95);
    let mut till = till(&model);
    imagine!(till.open_up())?;
    Thing::require(0.9, || imagine!(till.is_cross))?;
    assert!(
        last_prompt(&model).contains("greeting() ran") && !last_prompt(&model).contains("grumpy")
    );
    Ok(())
}

#[test]
fn code_that_runs_after_a_plans_write_still_wins() -> Result<()> {
    let model =
        Scripted::new().call("review", json!({}), 0.9).set("approved", true, 0.9).answer("ok", 0.9);
    let mut office = office(&model.call("reject", json!({}), 0.9).answer("ok", 0.9));
    imagine!(office.decide())?;
    assert_eq!(imagine!(office.approved)?, false);
    Ok(())
}

#[test]
fn the_order_of_a_set_means_nothing() -> Result<()> {
    let model = Scripted::new().call("cancel", json!({"orders": [1, 2]}), 0.9).call(
        "cancel",
        json!({"orders": [2, 1]}),
        0.9,
    );
    let mut office = office(&model.answer("ok", 0.9));
    office.tags = ('a'..='z').map(String::from).collect();
    imagine!(office.tidy())?;
    assert!(office.sent == 1 && Thing::thaw(&office.freeze()?)? == office);
    Ok(())
}

#[test]
fn the_same_call_on_another_thing_is_no_repeat() -> Result<()> {
    let inner = Scripted::new();
    let (model, script) = (
        Scripted::new()
            .call("notify", json!({}), 0.9)
            .call("notify", json!({}), 0.9)
            .answer("ok", 0.9),
        inner.clone(),
    );
    let notify = thinair::Method::new("notify", json!({}), move |_| {
        let mut till =
            till(&script.clone().call("refund", json!({"amount": 1}), 0.9).answer("ok", 0.9));
        Ok(json!(imagine!(till.handle()).returns::<String>().map(|_| till.total())?))
    });
    let answer = imagine!((words("a clerk", &model).with_method(notify.repeatable())).work())?;
    assert_eq!(
        Answer::details(&answer).calls.iter().filter(|run| run.call.name == "refund").count(),
        2
    );
    Ok(())
}

#[test]
fn an_outdated_yes_leaves_a_long_story_too() -> Result<()> {
    let model = Scripted::new().answer(true, 0.9).answer("red", 0.2).answer(false, 0.9);
    let mut car = (0..60)
        .try_fold(words("a car", &model), |car, part| car.with(&format!("part_{part}"), part))?;
    let _ = (imagine!(car.is_drivable)?, imagine!(car.color)?);
    assert!(last_prompt(&model).contains("is_drivable = true"));
    car.set("engine_ok", false)?;
    assert!(
        imagine!(car.is_drivable)? == false && !last_prompt(&model).contains("is_drivable = true")
    );
    Ok(())
}

#[test]
fn deep_and_circular_things_end_quickly() -> Result<()> {
    use std::{cell::RefCell, rc::Rc};

    #[thing]
    #[derive(Default)]
    struct Node {
        pub left: Option<Rc<RefCell<Thing<Node>>>>,
        pub right: Option<Rc<RefCell<Thing<Node>>>>,
    }

    let node = |left| Rc::new(RefCell::new(Thing::of(Node { left, right: None }, "a node")));
    let chain = (0..28).fold(node(None), |next, _| node(Some(next)));
    let mut reader = words("a reader", &Scripted::new().answer(1, 0.9));
    imagine!(reader.walk(&chain))?;
    let knot = node(None);
    **knot.borrow_mut() = Node { left: Some(Rc::clone(&knot)), right: Some(Rc::clone(&knot)) };
    assert_fails(imagine!(reader.walk(&knot)), &["nested more than 32 deep"]);
    Ok(())
}

#[test]
fn forgetting_and_going_stateless_reopen_things() -> Result<()> {
    let mut die =
        words("a die", &Scripted::new().answer(1, 0.2).answer("no", 0.1).answer("yes", 0.95));
    imagine!(die.face)?;
    assert!(Thing::require(0.9, || imagine!(die.roll())).is_err());
    die.forget("roll");
    assert_eq!(Thing::require(0.9, || imagine!(die.roll()))?, "yes");
    let mut die = words("a die", &Scripted::new().answer(1, 0.2).answer(2, 0.2));
    imagine!(die.face)?;
    assert_eq!(imagine!((die.stateless()).face)?, 2);
    Ok(())
}

#[test]
fn a_plans_write_takes_the_type_that_is_asked_for() -> Result<()> {
    let model = Scripted::new()
        .set("is_open", "true", 0.9)
        .set("width", "wide", 0.9)
        .answer("ok", 0.9)
        .answer(90, 0.4);
    let mut door = words("a door", &model);
    imagine!(door.open())?;
    assert!(imagine!(door.is_open)? == true && imagine!(door.width).returns::<u8>()? == 90);
    Ok(())
}

#[test]
fn a_stateless_thing_leaves_no_call_to_chance() -> Result<()> {
    struct Watched(Scripted, Sender<f64>);
    impl Model for Watched {
        fn complete(&self, messages: &[Message]) -> Result<String, BoxError> {
            self.0.complete(messages)
        }
        fn respond(&self, request: &Request) -> Result<Reply, ModelError> {
            self.1.send(request.temperature).unwrap();
            self.0.respond(request)
        }
        fn capabilities(&self) -> Capabilities {
            self.0.capabilities()
        }
    }
    let model = Scripted::new().answer("red", 0.5).answer("ok", 0.9);
    let (sender, temperatures) = channel();
    let mut till = till(&model).stateless().with_model(Watched(model, sender));
    imagine!(till.color)?;
    imagine!(till.work())?;
    assert_eq!(temperatures.try_iter().collect::<Vec<_>>(), [1.0, 0.0]);
    Ok(())
}
