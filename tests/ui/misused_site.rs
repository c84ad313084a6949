use thinair::prelude::*;

fn main() {
    let _ = imagine!(car);
    let _ = imagine!(car.color.await);
    let _ = imagine!(car.owner()?.name);
    let _ = imagine!(car.year.returns::<u16>());
    let _ = imagine!(car.tow(kg = 1, kg = 2));
}
