use thinair::prelude::*;

pub struct Socket;

#[thing]
pub struct Client {
    pub socket: Socket,
}

fn main() {}
