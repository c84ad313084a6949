use thinair::prelude::*;

#[thing]
pub struct Boat;

#[thing]
impl Boat {
    pub fn row(&self) {}
}

#[thing]
impl Boat {
    pub fn sail(&self) {}
}

fn main() {}
