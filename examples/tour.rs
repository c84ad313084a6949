//! A tour of thinair on a real model: `cargo run --release --example tour`

mod common;

use std::fmt::Display;
use std::process::ExitCode;

use thinair::Result;
use thinair::prelude::*;

/// A motor vehicle.
#[thing]
pub struct Car;

#[thing]
impl Car {
    pub const WHEELS: u32 = 4;

    /// Sounds the horn.
    pub fn honk(&self) -> &str {
        "beep"
    }
}

#[thing]
pub struct Boat {
    pub fuel_litres: f64,
}

#[thing]
impl Boat {
    /// Adds fuel to the tank.
    pub fn refuel(&mut self, litres: f64) -> f64 {
        self.fuel_litres += litres;
        self.fuel_litres
    }
}

#[thing(schema)]
#[derive(Debug)]
pub struct Invoice {
    pub supplier: String,
    pub total_eur: f64,
    pub due_date: String,
    /// The goods that were bought, a few words each.
    pub items: Vec<String>,
}

const MAIL: &str = "\
From: accounts@norrby-rope.example
Subject: Re: Re: Fwd: ur order

hiya, sorry this is late!! was off sick. so for the mooring line and the two
fenders it comes to 86.40 EUR all in (NOT the 95 i said on the phone).
pls pay by 2027-03-01 if poss

cheers
Norrby Rope
-- sent from my phone";

fn main() -> ExitCode {
    common::choose_model();
    let tour = || {
        guesses()?;
        repair()?;
        written()?;
        trip()?;
        choice()?;
        invoice().map(drop)
    };
    tour().map_or_else(common::fail, |()| ExitCode::SUCCESS)
}

fn show<T>(site: &str, answer: &Answer<T>)
where
    Answer<T>: Display,
{
    println!("  {site:<28} {answer}  (p = {:.2})", answer.confidence);
}

fn broken_car() -> Thing {
    Thing::new("a 1985 Volvo estate whose engine has seized")
}

fn guesses() -> Result<(Answer, Answer<u16>)> {
    println!("A thing made of words: a 1985 Volvo estate whose engine has seized");
    let mut car = broken_car();
    let color = imagine!(car.color)?;
    show("car.color", &color);
    let year: Answer<u16> = imagine!(car.year)?;
    show("car.year", &year);
    Ok((color, year))
}

fn repair() -> Result<[bool; 2]> {
    println!("\nA method that nobody wrote changes it");
    let mut car = broken_car();
    let before = imagine!(car.can_drive())?;
    show("car.can_drive()", &before);
    show("car.repair_engine()", &imagine!(car.repair_engine())?);
    let after = imagine!(car.can_drive())?;
    show("car.can_drive()", &after);
    Ok([*before, *after])
}

fn written() -> Result<u64> {
    println!("\nWritten code wins");
    let meter = thinair::Meter::default();
    let mut truck = Thing::of(Car, "a dented farm pickup").with_meter(meter.clone());
    show("truck.wheels", &imagine!(truck.wheels)?);
    show("truck.honk()", &imagine!(truck.honk())?);
    println!("  requests: {}", meter.usage().requests);
    Ok(meter.usage().requests)
}

fn trip() -> Result<f64> {
    println!("\nAn imagined method runs a written one");
    let mut boat = Thing::of(Boat { fuel_litres: 0.0 }, "a skiff that has run out of fuel");
    let prepared = imagine!(boat.prepare_for_trip())?;
    show("boat.prepare_for_trip()", &prepared);
    for run in &Answer::details(&prepared).calls {
        println!("    really ran: {run}");
    }
    println!("  boat.fuel_litres is now {}", boat.fuel_litres);
    Ok(boat.fuel_litres)
}

fn choice() -> Result<String> {
    println!("\nThings as arguments: a hill farmer who needs four-wheel drive");
    let saloon = Thing::of(Car, "a frugal saloon with a small boot");
    let suv = Thing::of(Car, "a big four-wheel drive with a tow bar");
    let roadster = Thing::of(Car, "a low two-seat roadster");
    let mut customer = Thing::new("a hill farmer who needs four-wheel drive");
    let pick = imagine!(customer.prefers(&saloon, &suv, &roadster, returns = { choice: String, why: String }))?;
    show("customer.prefers(..)", &pick);
    Ok(pick.into_value().choice)
}

fn invoice() -> Result<Invoice> {
    println!("\nA messy mail becomes an Invoice");
    let mut mail = Thing::new("an invoice").with_document(MAIL);
    let invoice = imagine!(mail.extract()).returns::<Invoice>()?;
    show("mail.extract()", &invoice);
    for field in Answer::details(&invoice).fields() {
        println!("    {:<26} p = {:.2}", field.path, field.confidence);
    }
    Ok(invoice.into_value())
}

#[test]
#[ignore = "needs a real model"]
fn the_tour_comes_out_right() -> Result<()> {
    common::choose_model();
    let (color, year) = guesses()?;
    assert!(color.confidence < 0.5 && color.is_string());
    assert!(year == 1985 && year.confidence > color.confidence);
    assert_eq!(repair()?, [false, true]);
    assert_eq!(written()?, 0);
    assert!(trip()? > 0.0);
    assert!(choice()?.contains("four-wheel drive"));
    let invoice = invoice()?;
    assert_eq!(invoice.total_eur, 86.4);
    assert_eq!(invoice.due_date, "2027-03-01");
    assert!(invoice.supplier.to_lowercase().contains("norrby"));
    assert_eq!(invoice.items.len(), 2);
    Ok(())
}
