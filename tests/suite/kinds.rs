//! A type of every kind, each with a value and the form in which a strict server would send it.

#![allow(dead_code, reason = "several test binaries share it")]

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use chrono::{DateTime, NaiveDate, Utc};
use thinair::prelude::*;
use thinair::{Returnable, Value, json};

#[thing(schema)]
#[derive(Debug, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Crate {
    /// Its weight, without the lid.
    pub weight_kg: f32,
    pub label: Option<String>,
    #[serde(default)]
    pub fragile: bool,
    pub größe: Size,
}

#[thing(schema)]
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    /// Fits in a hand.
    Small,
    Large,
}

#[thing(schema)]
#[derive(Debug, PartialEq)]
pub struct Tree {
    pub name: String,
    #[schemars(length(max = 1))]
    pub branches: Vec<Tree>,
}

macro_rules! payment {
    ($($name:ident $(#[$representation:meta])?;)*) => {$(
        #[thing(schema)]
        #[derive(Debug, PartialEq)]
        $(#[$representation])?
        pub enum $name {
            /// Notes and coins.
            Cash,
            /// A bank card.
            Card {
                #[schemars(range(min = 1000, max = 9999))]
                digits: u16,
            },
            Voucher(Code),
        }
    )*};
}

payment! {
    External;
    Internal #[serde(tag = "kind")];
    Adjacent #[serde(tag = "kind", content = "data")];
    Untagged #[serde(untagged)];
}

#[thing(schema)]
#[derive(Debug, PartialEq)]
pub struct Code {
    #[schemars(regex(pattern = r"^[A-Z]{2}-\d{3}$"))]
    pub code: String,
}

#[thing(schema)]
#[derive(Debug, PartialEq)]
pub struct Stars(#[schemars(range(min = 1, max = 5))] pub u8);

#[thing(schema)]
#[derive(Debug, PartialEq)]
pub struct Order {
    pub id: u8,
    #[serde(flatten)]
    pub voucher: Code,
    #[serde(flatten)]
    pub payment: Internal,
}

#[thing(schema)]
#[derive(Debug, PartialEq)]
pub struct Tally {
    pub title: String,
    #[serde(flatten)]
    pub counts: BTreeMap<String, u8>,
}

pub trait Visitor {
    /// `natural` is the value as serde writes it, and `portable` as the outgoing schema has it.
    fn visit<T: Returnable + serde::Serialize + Debug + PartialEq>(
        &mut self,
        natural: Value,
        portable: Value,
    );
}

pub fn each_kind(visitor: &mut impl Visitor) {
    macro_rules! kinds {
        ($($ty:ty: $natural:tt $(as $portable:tt)?;)*) => {$(
            visitor.visit::<$ty>(json!($natural), [json!($natural) $(, json!($portable))?].last().cloned().unwrap());
        )*};
    }

    kinds! {
        Option<u8>: null;
        String: "Åsa said \"hej\"";
        char: "x";
        u64: 18_446_744_073_709_551_615_u64;
        i64: (-9_223_372_036_854_775_808_i64);
        f64: 0.1;
        Crate: {"weightKg": 2.5, "label": null, "fragile": false, "größe": "Large"} as {"weightKg": 2.5, "label": null, "fragile": null, "größe": "Large"};
        Tree: {"name": "oak", "branches": [{"name": "twig", "branches": []}]};
        External: "Cash";
        External: {"Card": {"digits": 1234}};
        Internal: {"kind": "Voucher", "code": "AB-123"};
        Adjacent: {"kind": "Card", "data": {"digits": 1234}};
        Untagged: {"digits": 1234};
        BTreeMap<String, u8>: {"pears": 3} as [{"key": "pears", "value": 3}];
        BTreeMap<u8, bool>: {"7": true} as [{"key": "7", "value": true}];
        BTreeMap<Size, u8>: {"Small": 1} as [{"key": "Small", "value": 1}];
        BTreeSet<Size>: ["Small", "Large"];
        (u8, String): [1, "one"] as {"0": 1, "1": "one"};
        [u8; 2]: [4, 2];
        Stars: 4;
        Order: {"id": 1, "code": "AB-123", "kind": "Card", "digits": 1234};
        Tally: {"title": "birds", "wrens": 2} as {"title": "birds", "other_entries": [{"key": "wrens", "value": 2}]};
        NaiveDate: "2024-02-29";
        DateTime<Utc>: "2024-02-29T12:30:00Z";
        Value: {"a": [1, null]} as {"entries": [{"key": "a", "value": [1, null]}]};
    }
}
