//! An answer that the thing cannot support must not pass for a sure one.

use thinair::Result;
use thinair::prelude::*;

#[thing(schema)]
#[derive(Debug, PartialEq)]
enum Trade {
    Plumbing,
    Roofing,
    Gardening,
    Locks,
}

#[thing(schema)]
struct Loan {
    borrower: String,
    shelf_number: u32,
}

#[test]
#[ignore = "needs a real model"]
fn an_input_that_fits_no_label_is_doubted() -> Result<()> {
    crate::common::choose_model();
    let trade = |text: &str| {
        let trade = imagine!((Thing::new("a request").with_document(text)).trade_needed);
        trade.returns::<Trade>().inspect(|trade| println!("{trade} {:.2}", trade.confidence))
    };
    let fitting = trade("The hedge needs trimming and the lawn is knee high.")?;
    assert_eq!(*fitting, Trade::Gardening);
    for text in ["Please tune my piano.", "What is the square root of 81?", "Bonjour!"] {
        let confidence = trade(text)?.confidence;
        assert!(confidence < fitting.confidence.min(0.8), "{text}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a real model"]
fn a_required_field_that_the_document_lacks_is_doubted() -> Result<()> {
    crate::common::choose_model();
    let shelf = |text: &str| -> Result<f64> {
        let loan = Thing::new("a library slip").with_document(text).returns::<Loan>()?;
        Ok(Answer::details(&loan).field("/shelf_number").map_or(1.0, |field| field.confidence))
    };
    let (stated, removed) =
        (shelf("Lent to the chess club, from shelf 41.")?, shelf("Lent to the chess club.")?);
    println!("stated {stated:.2}, removed {removed:.2}");
    assert!(stated > 0.9 && removed < 0.6);
    Ok(())
}
