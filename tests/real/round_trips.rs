//! Every kind of type through a real model, and a prompt that does not fit it.

use std::fmt::Debug;

use thinair::model::ModelError;
use thinair::prelude::*;
use thinair::{Error, Limits, Returnable, Value};

use crate::kinds::{Visitor, each_kind};

/// The model is shown a value and asked for it. Every schema must be accepted and no number cut
/// short. A small model also copies badly, and may never get a rule right that no grammar holds.
#[test]
#[ignore = "needs a real model"]
fn every_kind_of_type_comes_back() {
    #[derive(Default)]
    struct Tally {
        asked: usize,
        same: usize,
        failures: Vec<String>,
    }

    impl Visitor for Tally {
        fn visit<T: Returnable + Debug + PartialEq>(&mut self, natural: Value, portable: Value) {
            let form = Thing::new("a form").with_document(format!("{{\"content\": {portable}}}"));
            let mut form = form.with_limits(Limits::default().with_reply_tokens(200));
            self.asked += 1;
            match imagine!(form.content).returns::<T>() {
                Ok(answer) if *answer == T::deserialize(&natural).unwrap() => self.same += 1,
                Ok(answer) if is_cut_number(&natural, &format!("{:?}", *answer)) => {
                    self.failures.push(format!("{natural} was cut to {:?}", *answer))
                }
                Ok(answer) => println!("{natural} came back as {:?}", *answer),
                Err(error @ Error::InvalidReply { .. }) => println!("{natural}: {error}"),
                Err(error) => self.failures.push(format!("{natural}: {error}")),
            }
        }
    }

    crate::common::choose_model();
    let mut tally = Tally::default();
    each_kind(&mut tally);
    println!("{} of {} came back the same", tally.same, tally.asked);
    assert_eq!(tally.failures, [""; 0]);
    assert!(tally.same * 5 >= tally.asked * 3);
}

fn is_cut_number(shown: &Value, delivered: &str) -> bool {
    shown.is_number() && delivered.len() >= 16 && shown.to_string().starts_with(delivered)
}

#[test]
#[ignore = "needs a real model with a context of at most 8,192 tokens"]
fn a_document_that_is_too_long_is_an_error() {
    crate::common::choose_model();
    let lines: String = (0..1100).map(|line| format!("Line {line} is blank.\n")).collect();
    let mut ledger = Thing::new("a ledger").with_document(lines);
    let result = imagine!(ledger.is_blank);
    assert!(
        matches!(result, Err(Error::Model { source: ModelError::TooLong(_), .. })),
        "{result:?}"
    );
}
