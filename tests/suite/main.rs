//! The runtime, on scripted models and loopback mocks. One binary, so that it links once.

mod asynchronous;
mod confidence;
mod edges;
mod environment;
mod fixtures;
mod kinds;
mod observing;
mod promises;
mod random;
mod saved;
mod server;
mod servers;
mod sites;
mod types;
