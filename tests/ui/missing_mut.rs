use thinair::prelude::*;

fn main() {
    let car = Thing::new("a car");
    let _ = imagine!(car.color);
}
