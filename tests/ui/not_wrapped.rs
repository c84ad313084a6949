use thinair::prelude::*;

#[thing]
struct Car;

fn main() {
    let car = Car;
    let _ = imagine!(car.color);
}
