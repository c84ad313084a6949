use thinair::prelude::*;

#[thing(close)]
pub struct Shelf<T>(T);

#[thing]
impl Shelf<u8> {
    #[thing(readonly)]
    pub fn count(&self) {}

    pub fn put(&mut self, _item: impl Into<u8>) {}

    #[thing(confirm)]
    pub fn is_full(&self) -> bool;

    pub fn newest() -> u8;
}

#[thing]
fn free() {}

fn main() {
    free();
}
