//! Tests on a real model: the one that the environment names, or else the default one in process.
//!
//! `cargo test --release --test real -- --ignored --nocapture`

#[path = "../../examples/common/mod.rs"]
#[expect(dead_code, reason = "only the choice of model is needed")]
mod common;
mod doubt;
#[path = "../suite/kinds.rs"]
mod kinds;
mod round_trips;
mod scenes;
