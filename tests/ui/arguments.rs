use thinair::prelude::*;

#[thing]
struct Boat;

#[thing]
impl Boat {
    pub fn refuel(&mut self, litres: f64, _premium: bool) -> f64 {
        litres
    }

    pub async fn radio(&self) {}
}

fn main() {
    let mut boat = Thing::of(Boat, "a boat");
    let _ = imagine!(boat.refuel("ten", true));
    let _ = imagine!(boat.refuel(liters = 1.0, true));
    let _ = imagine!(boat.refuel(1.0, true)).returns::<String>();
    let _ = imagine!(boat.radio());
}
