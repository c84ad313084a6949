use thinair::prelude::*;

#[thing]
struct Boat;

#[thing]
impl Boat {
    fn refuel(&mut self) {}
}

fn main() {
    Boat.refuel();
}
