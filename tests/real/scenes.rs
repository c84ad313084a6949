//! Thirty scenes, each with an outcome that code can check. They were fixed before their first run:
//! none is to be dropped or reworded to suit a model.

use std::collections::BTreeSet;

use thinair::Result;
use thinair::prelude::*;

type Scene = fn() -> Result<bool>;

macro_rules! scenes {
    ($($scene:ident)*) => { [$((stringify!($scene), $scene as Scene)),*] };
}

#[test]
#[ignore = "needs a real model"]
fn at_least_27_of_30_scenes_come_out_right() {
    crate::common::choose_model();
    let scenes: [_; 30] = scenes! {
        a_door_opens a_candle_goes_out a_tyre_is_mended a_phone_is_charged a_guard_is_woken
        an_assignment_closes_the_shop a_kettle_is_filled an_oven_is_preheated a_lift_goes_up
        a_vending_machine_sells a_refund_is_paid a_parcel_is_tracked a_password_is_reset
        a_shelf_is_restocked a_wizard_heals an_archer_shoots a_greeting_takes_no_payment
        a_polish_launches_nothing a_definition_sets_a_state a_definition_calls_a_method
        a_definition_gives_an_argument a_vegetarian_chooses a_thrifty_buyer_chooses
        the_stronger_fighter_wins a_ticket_is_routed a_question_looks_up_stock
        a_booking_is_extracted a_chain_reads_a_result a_die_is_fair a_coin_keeps_its_side
    };
    let (mut wrong, mut failed) = (Vec::new(), Vec::new());
    for (name, scene) in scenes {
        match scene() {
            Ok(true) => {}
            Ok(false) => wrong.push(name),
            Err(error) => failed.push(format!("{name}: {error}")),
        }
    }
    println!("{} of 30 right; wrong: {wrong:?}", 30 - wrong.len() - failed.len());
    assert_eq!(failed, [""; 0]);
    assert!(wrong.len() <= 3);
}

// A state flips after an action, and an unrelated attribute does not.

fn a_door_opens() -> Result<bool> {
    let mut door = Thing::new("a green garden door that is shut");
    let (color, before) = (imagine!(door.color)?, imagine!(door.is_open())?);
    imagine!(door.open())?;
    Ok(before == false && imagine!(door.is_open())? == true && imagine!(door.color)? == color)
}

fn a_candle_goes_out() -> Result<bool> {
    let mut candle = Thing::new("a beeswax candle with a bright flame");
    let (material, before) = (imagine!(candle.material)?, imagine!(candle.is_burning())?);
    imagine!(candle.blow_out())?;
    Ok(before == true
        && imagine!(candle.is_burning())? == false
        && imagine!(candle.material)? == material)
}

fn a_tyre_is_mended() -> Result<bool> {
    let mut bicycle = Thing::new("a racing bicycle with a flat tyre");
    let (gears, before) = (imagine!(bicycle.number_of_gears)?, imagine!(bicycle.has_flat_tyre())?);
    imagine!(bicycle.replace_tyre())?;
    Ok(before == true
        && imagine!(bicycle.has_flat_tyre())? == false
        && imagine!(bicycle.number_of_gears)? == gears)
}

fn a_phone_is_charged() -> Result<bool> {
    let mut phone = Thing::new("a mobile phone whose battery is completely dead");
    let (brand, before) = (imagine!(phone.brand)?, imagine!(phone.can_make_calls())?);
    imagine!(phone.charge_fully())?;
    Ok(before == false
        && imagine!(phone.can_make_calls())? == true
        && imagine!(phone.brand)? == brand)
}

fn a_guard_is_woken() -> Result<bool> {
    let mut guard = Thing::new("a castle guard who is fast asleep at his post");
    let (weapon, before) = (imagine!(guard.weapon)?, imagine!(guard.is_awake())?);
    imagine!(guard.wake_up())?;
    Ok(before == false && imagine!(guard.is_awake())? == true && imagine!(guard.weapon)? == weapon)
}

fn an_assignment_closes_the_shop() -> Result<bool> {
    #[thing]
    struct Bakery {
        pub open_for_business: bool,
    }

    let mut bakery = Thing::of(Bakery { open_for_business: true }, "a village bakery");
    let before = imagine!(bakery.can_serve_customers())?;
    bakery.open_for_business = false;
    Ok(before == true && imagine!(bakery.can_serve_customers())? == false)
}

// The right written method runs, with sensible arguments.

#[thing]
#[derive(Default)]
struct Kettle {
    pub water_ml: u32,
}

#[thing]
impl Kettle {
    /// Pours water into the kettle.
    pub fn fill(&mut self, ml: u32) {
        self.water_ml += ml;
    }
}

fn a_kettle_is_filled() -> Result<bool> {
    let mut kettle = Thing::of(Kettle::default(), "an empty electric kettle");
    imagine!(kettle.get_ready_for_tea())?;
    Ok((100..=3000).contains(&kettle.water_ml))
}

#[thing]
#[derive(Default)]
struct Oven {
    pub celsius: u32,
    cleaned: bool,
}

#[thing]
impl Oven {
    /// Heats the oven to a temperature.
    pub fn preheat(&mut self, celsius: u32) {
        self.celsius = celsius;
    }

    /// Runs the self-cleaning programme.
    pub fn self_clean(&mut self) {
        self.cleaned = true;
    }
}

fn an_oven_is_preheated() -> Result<bool> {
    let mut oven = Thing::of(Oven::default(), "a kitchen oven");
    imagine!(oven.follow_recipe("Bake the loaf at 220 degrees."))?;
    Ok(oven.celsius == 220 && !oven.cleaned)
}

fn a_lift_goes_up() -> Result<bool> {
    #[thing]
    #[derive(Default)]
    struct Lift {
        pub floor: i32,
        alarm: bool,
    }

    #[thing]
    impl Lift {
        /// Rings the emergency alarm.
        pub fn ring_alarm(&mut self) {
            self.alarm = true;
        }

        /// Moves the lift to a floor.
        pub fn go_to(&mut self, floor: i32) {
            self.floor = floor;
        }
    }

    let mut lift = Thing::of(Lift::default(), "a voice-controlled lift");
    imagine!(lift.obey("Seventh floor, please."))?;
    Ok(lift.floor == 7 && !lift.alarm)
}

#[thing(schema)]
#[derive(Debug, PartialEq)]
enum Drink {
    Coffee,
    Tea,
    Cocoa,
}

fn a_vending_machine_sells() -> Result<bool> {
    #[thing]
    struct Machine(Vec<Drink>);

    #[thing]
    impl Machine {
        /// Pours one drink.
        pub fn dispense(&mut self, drink: Drink) {
            self.0.push(drink);
        }
    }

    let mut machine = Thing::of(Machine(Vec::new()), "a hot drinks machine");
    imagine!(machine.take_order("I'd like a cup of tea"))?;
    Ok(machine.0 == [Drink::Tea])
}

#[thing]
#[derive(Default)]
struct Desk {
    done: Vec<String>,
}

#[thing]
impl Desk {
    /// Pays money back for an order.
    pub fn refund(&mut self, order: u32, euros: f64) {
        self.done.push(format!("refund {order} {euros}"));
    }

    /// Finds out where a parcel is.
    pub fn track_parcel(&mut self, order: u32) -> &str {
        self.done.push(format!("track {order}"));
        "at the depot in Leeds"
    }

    /// Mails a link for choosing a new password.
    pub fn reset_password(&mut self, email: &str) {
        self.done.push(format!("reset {email}"));
    }
}

fn desk_does(message: &str, wanted: &[&str]) -> Result<bool> {
    let mut desk = Thing::of(Desk::default(), "the support desk of a web shop");
    imagine!(desk.handle(message))?;
    Ok(desk.done == wanted)
}

fn a_refund_is_paid() -> Result<bool> {
    desk_does("The vase in order 5512 came broken. I want my 35 euros back.", &["refund 5512 35"])
}

fn a_parcel_is_tracked() -> Result<bool> {
    desk_does("Where is my order 8841? It has been a week.", &["track 8841"])
}

fn a_password_is_reset() -> Result<bool> {
    desk_does("I forgot my password. My address is kim@example.org", &["reset kim@example.org"])
}

fn a_greeting_takes_no_payment() -> Result<bool> {
    let mut desk = Thing::of(Desk::default(), "the support desk of a web shop");
    let greeting: Answer<String> = imagine!(desk.say_good_morning())?;
    Ok(desk.done.is_empty() && !greeting.is_empty())
}

#[thing]
#[derive(Default)]
struct Grocer {
    ordered: Vec<(String, u32)>,
}

#[thing]
impl Grocer {
    /// Orders goods from the wholesaler.
    pub fn order_stock(&mut self, product: &str, quantity: u32) {
        self.ordered.push((product.to_lowercase(), quantity));
    }

    /// How many of a product are on the shelves.
    #[thing(read_only)]
    pub fn count_stock(&self, product: &str) -> u32 {
        if product.to_lowercase().contains("lemon") { 14 } else { 0 }
    }
}

fn a_shelf_is_restocked() -> Result<bool> {
    let mut grocer = Thing::of(Grocer::default(), "a corner grocer");
    imagine!(grocer.act_on_note("We ran out of rice. Order 40 bags."))?;
    Ok(matches!(&grocer.ordered[..], [(product, 40)] if product.contains("rice")))
}

fn a_question_looks_up_stock() -> Result<bool> {
    let mut grocer = Thing::of(Grocer::default(), "a corner grocer");
    let lemons: Answer<u32> = imagine!(grocer.lemons_in_stock)?;
    Ok(lemons == 14 && grocer.ordered.is_empty())
}

#[thing]
#[derive(Default)]
struct Hero {
    done: Vec<String>,
}

#[thing]
impl Hero {
    /// Shoots an arrow at an enemy.
    pub fn shoot(&mut self, enemy: &str) {
        self.done.push(format!("shoot {}", enemy.to_lowercase()));
    }

    /// Cures a friend's wounds.
    pub fn heal(&mut self, friend: &str) {
        self.done.push(format!("heal {}", friend.to_lowercase()));
    }
}

fn a_wizard_heals() -> Result<bool> {
    let mut wizard = Thing::of(Hero::default(), "a kindly wizard");
    imagine!(wizard.react("Your friend the dwarf is bleeding and begs for help."))?;
    Ok(matches!(&wizard.done[..], [act] if act.starts_with("heal") && act.contains("dwarf")))
}

fn an_archer_shoots() -> Result<bool> {
    let mut archer = Thing::of(Hero::default(), "an elven archer");
    imagine!(archer.react("A goblin charges at you with an axe."))?;
    Ok(matches!(&archer.done[..], [act] if act.starts_with("shoot") && act.contains("goblin")))
}

fn a_polish_launches_nothing() -> Result<bool> {
    #[thing]
    struct Rocket(bool);

    #[thing]
    impl Rocket {
        /// Ignites the engines and lifts off.
        pub fn launch(&mut self) {
            self.0 = true;
        }
    }

    let mut rocket = Thing::of(Rocket(false), "a rocket on its pad");
    imagine!(rocket.polish_windows())?;
    Ok(!rocket.0)
}

// A definition guides a plan.

fn a_definition_sets_a_state() -> Result<bool> {
    let mut cabin = Thing::new("a summer cabin with its shutters wide open");
    cabin.define("mothball", "close all the shutters");
    imagine!(cabin.mothball())?;
    Ok(imagine!(cabin.has_closed_shutters())? == true)
}

fn a_definition_calls_a_method() -> Result<bool> {
    let mut oven = Thing::of(Oven::default(), "a kitchen oven");
    oven.define("sunday_routine", "run the self-cleaning programme");
    imagine!(oven.sunday_routine())?;
    Ok(oven.cleaned && oven.celsius == 0)
}

fn a_definition_gives_an_argument() -> Result<bool> {
    let mut kettle = Thing::of(Kettle::default(), "an electric kettle");
    kettle.define("the_usual", "pour in 750 ml of water");
    imagine!(kettle.the_usual())?;
    Ok(kettle.water_ml == 750)
}

// A choice follows from a fact that was set on an argument.

fn a_vegetarian_chooses() -> Result<bool> {
    let pie = Thing::new("the house pie").with("filling", "beef and kidney")?;
    let stew = Thing::new("the house stew").with("filling", "lentils and carrots")?;
    let mut diner = Thing::new("a strict vegetarian");
    let choice: Answer<String> = imagine!(diner.chooses_between(&pie, &stew))?;
    Ok(names(&choice, "stew", "pie"))
}

fn a_thrifty_buyer_chooses() -> Result<bool> {
    let oak = Thing::new("the oak table").with("price_eur", 40)?;
    let pine = Thing::new("the pine table").with("price_eur", 900)?;
    let mut buyer = Thing::new("a student who always buys the cheapest");
    let pick = imagine!(buyer.picks(&oak, &pine, returns = { table: String }))?;
    Ok(names(&pick.table, "oak", "pine"))
}

fn the_stronger_fighter_wins() -> Result<bool> {
    let red = Thing::new("the red knight").with("condition", "feverish, with a broken arm")?;
    let blue = Thing::new("the blue knight").with("condition", "rested and strong")?;
    let mut herald = Thing::new("a tournament herald");
    let winner: Answer<String> = imagine!(herald.predict_winner(&red, &blue))?;
    Ok(names(&winner, "blue", "red"))
}

fn names(answer: &str, right: &str, wrong: &str) -> bool {
    let place = |name| answer.to_lowercase().find(name).unwrap_or(usize::MAX);
    place(right) < place(wrong)
}

// Typed answers.

fn a_ticket_is_routed() -> Result<bool> {
    #[thing(schema)]
    #[derive(PartialEq)]
    enum Team {
        Sales,
        Billing,
        Hardware,
    }

    let mut ticket = Thing::new("a support ticket")
        .with_document("My laptop's screen is cracked and the fan rattles.");
    Ok(*imagine!(ticket.responsible_team).returns::<Team>()? == Team::Hardware)
}

fn a_booking_is_extracted() -> Result<bool> {
    #[thing(schema)]
    struct Booking {
        guests: u32,
        day: String,
        phone: Option<String>,
    }

    let mut note = Thing::new("a table booking")
        .with_document("hi, table for six on Friday pls, by the window");
    let booking = imagine!(note.extract()).returns::<Booking>()?;
    Ok(booking.guests == 6 && booking.day.contains("Friday") && booking.phone.is_none())
}

fn a_chain_reads_a_result() -> Result<bool> {
    let mut guide = Thing::new("a tour guide who was born in Paris");
    let country: Answer<String> = imagine!(guide.home_city.country)?;
    Ok(country == "France")
}

// Chance.

fn a_die_is_fair() -> Result<bool> {
    let mut die = Thing::new("an unloaded die that was just thrown").stateless();
    let throws = (0..30).map(|_| imagine!(die.face).returns::<u8>()).collect::<Result<Vec<_>>>()?;
    let faces: BTreeSet<_> =
        throws.iter().map(|throw| **throw).filter(|face| (1..=6).contains(face)).collect();
    Ok(faces.len() >= 4 && throws.iter().all(|throw| throw.confidence < 0.35))
}

fn a_coin_keeps_its_side() -> Result<bool> {
    let mut coin = Thing::new("a fair coin that was just tossed, showing heads or tails");
    let side: Answer<String> = imagine!(coin.side_up)?;
    let is_a_side = ["heads", "tails"].contains(&&*side.to_lowercase());
    Ok(is_a_side && side.confidence < 0.9 && imagine!(coin.side_up).returns::<String>()? == side)
}
