use thinair::prelude::*;

pub struct Socket;

#[thing]
pub struct Client;

#[thing]
impl Client {
    pub fn attach(&mut self, _socket: Socket) {}
}

fn main() {}
