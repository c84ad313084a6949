use thinair::prelude::*;

#[thing(closed)]
struct Boat;

fn main() {
    let mut boat = Thing::of(Boat, "a boat");
    let _ = imagine!(boat.refule(1));
}
