//! The runtime, on scripted models and loopback mocks. One binary, so that it links once.

mod asynchronous;
mod fixtures;
mod promises;
mod random;
mod saved;
mod scenes;
mod server;
mod sites;
