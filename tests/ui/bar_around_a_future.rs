use thinair::prelude::*;

fn main() {
    let mut car = Thing::new("a car");
    let _ = Thing::require(0.9, || imagine_async!(car.color));
}
