//! Things that several tests share.

#![allow(dead_code, reason = "several test binaries share it")]

use serde::{Deserialize, Serialize};
use thinair::model::Scripted;
use thinair::prelude::*;

/// A shop's till.
#[thing]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Till {
    /// The most that one refund may be.
    pub limit: f64,
    #[thing(skip)]
    pub paid: Vec<f64>,
    pin: String,
}

#[thing]
impl Till {
    pub const CURRENCY: &str = "EUR";

    /// Pays money back.
    pub fn refund(&mut self, amount: f64) -> Result<f64, String> {
        if amount > self.limit {
            return Err(format!("{amount} is over the limit"));
        }
        self.paid.push(amount);
        Ok(amount)
    }

    #[thing(repeatable)]
    pub fn tip(&mut self, amount: f64) {
        self.paid.push(amount);
    }

    #[thing(confirm)]
    pub fn empty_drawer(&mut self) {
        self.paid.push(1000.0);
    }

    #[thing(read_only)]
    pub fn total(&self) -> f64 {
        self.paid.iter().sum()
    }

    /// Takes `&self`, and is not marked as changing nothing.
    pub fn print_receipt(&self) -> &str {
        "receipt"
    }

    pub fn raise_limit(&mut self, by: f64) {
        self.limit += by;
    }

    /// Counts the day's takings.
    pub fn close_day(&mut self) -> String;

    /// Describes the day.
    pub fn review_day(&self) -> String;

    pub fn greeting(this: &mut Thing<Self>) -> thinair::Result<String> {
        Ok(format!("a {} day", imagine!(this.mood)?))
    }

    fn unlock(&mut self) {
        self.pin.clear();
    }
}

pub const PIN: &str = "pin-4711";

pub fn till(model: &Scripted) -> Thing<Till> {
    Thing::of(Till { limit: 50.0, paid: Vec::new(), pin: PIN.into() }, "the till of a toy shop")
        .with_model(model.clone())
}

pub fn words(description: &str, model: &Scripted) -> Thing {
    Thing::new(description).with_model(model.clone())
}

pub fn last_prompt(model: &Scripted) -> String {
    model.prompts().pop().expect("a request was made")
}

/// Asserts that a result is an error whose message holds each of the texts.
#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(
    result: thinair::Result<T>,
    texts: &[&str],
) -> thinair::Error {
    let error = result.expect_err("it should fail");
    for text in texts {
        assert!(error.to_string().contains(text), "{text:?} is not in: {error}");
    }
    error
}

/// A small boat.
#[thing]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Boat {
    pub fuel_litres: f64,
}

#[thing]
impl Boat {
    pub const OARS: u8 = 2;

    /// Adds fuel.
    pub fn refuel(&mut self, litres: f64) -> f64 {
        // The tank has no lid.
        self.fuel_litres += litres;
        self.fuel_litres
    }
}
