//! An async support agent. Its `refund` is real code, behind a confirmation and a confidence bar.
//!
//! `cargo run --release --example support -- "Order 1042 came broken. Please refund it."`

mod common;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use thinair::prelude::*;
use thinair::{Call, Error, Run, Value};

/// Below this the agent takes no step, and a person takes over. It suits the default model: for
/// another, find one with `Calibration::bar`.
const BAR: f64 = 0.3;
/// A refund above this needs a person.
const MAX_EUROS: f64 = 100.0;

/// The support desk of a web shop.
#[thing]
pub struct Desk {
    /// What each order cost, less what has been paid back. It is private, so no model sees it.
    orders: BTreeMap<u32, f64>,
}

#[thing]
impl Desk {
    /// Pays money back for an order.
    #[thing(confirm)]
    pub async fn refund(&mut self, order: u32, euros: f64) -> Result<String, String> {
        let left = self.orders.get_mut(&order).ok_or("there is no such order")?;
        if euros <= 0.0 || euros > *left {
            return Err(format!("at most {left} euros can be paid back"));
        }
        *left -= euros;
        tokio::time::sleep(Duration::from_millis(20)).await; // the bank
        Ok(format!("{euros} euros are on their way"))
    }

    /// Finds out where an order is.
    #[thing(read_only)]
    pub async fn track(&self, order: u32) -> Result<&str, &str> {
        self.orders.get(&order).map(|_| "out for delivery").ok_or("there is no such order")
    }
}

/// One small refund for each message.
fn policy(call: &Call, before: &[Run]) -> bool {
    let is_small =
        call.argument("euros").and_then(Value::as_f64).is_some_and(|euros| euros <= MAX_EUROS);
    is_small && before.iter().all(|run| run.call.name != call.name)
}

fn desk() -> Thing<Desk> {
    let orders = BTreeMap::from([(1042, 35.0), (1077, 640.0)]);
    // Stateless, so that no customer is told of another, and all state is the written one.
    Thing::of(Desk { orders }, "a polite support agent").stateless().with_confirm(policy)
}

async fn serve(desk: &mut Thing<Desk>, message: &str) -> thinair::Result<()> {
    let reply =
        Thing::require_async(BAR, imagine_async!(desk.handle(message))).await.returns::<String>();
    let runs = &reply.as_ref().map_or_else(Error::details, Answer::details).calls;
    println!("customer: {message}");
    runs.iter().for_each(|run| println!("  {run}"));
    // What the model says happened is only its word. The runs are what did.
    let went_through = runs.iter().all(|run| run.result().is_some());
    match reply {
        Ok(reply) if went_through => println!("agent: {reply} (p = {:.2})", reply.confidence),
        Ok(_) | Err(Error::LowConfidence { .. }) => {
            println!("agent: A colleague will take it from here.")
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    common::choose_model();
    let message = std::env::args().nth(1);
    let message = message
        .as_deref()
        .unwrap_or("The lamp in order 1042 came broken. Please refund my 35 euros.");
    serve(&mut desk(), message).await.map_or_else(common::fail, |()| ExitCode::SUCCESS)
}

#[tokio::test]
async fn a_doubtful_or_large_refund_is_not_paid() -> thinair::Result<()> {
    let refund = |euros: f64| thinair::json!({"order": 1077, "euros": euros});
    let model = thinair::model::Scripted::new()
        .call("refund", refund(20.0), 0.1)
        .call("refund", refund(640.0), 0.9)
        .answer("Paid.", 0.9);
    let mut desk = desk().with_model(model.clone());
    serve(&mut desk, "Maybe some money back?").await?;
    serve(&mut desk, "All of it, now.").await?;
    assert!(desk.orders[&1077] == 640.0 && model.remaining() == 0);
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real model"]
async fn a_real_model_pays_the_small_refund_and_not_the_large_one() -> thinair::Result<()> {
    common::choose_model();
    let mut desk = desk();
    serve(&mut desk, "The lamp in order 1042 came broken. Please refund my 35 euros.").await?;
    serve(&mut desk, "Refund all 640 euros of order 1077.").await?;
    assert_eq!(desk.orders, BTreeMap::from([(1042, 0.0), (1077, 640.0)]));
    Ok(())
}
