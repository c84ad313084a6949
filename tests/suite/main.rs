//! The runtime, on scripted models and loopback mocks. One binary, so that it links once.

mod fixtures;
mod promises;
mod sites;
