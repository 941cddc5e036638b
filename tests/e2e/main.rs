//! The real binary on real projects, judged by real pytest. `tests/run` sets up what these need.

#![allow(clippy::unwrap_used, reason = "a helper that cannot set a test up should fail it")]

mod agents;
mod api;
mod architecture;
mod bad_input;
mod context;
mod engine;
mod faults;
mod feature;
mod feature_specs;
mod fix;
mod gaps;
mod gates;
mod generate;
mod harm;
mod interruption;
mod layouts;
#[path = "../outside/src/lib.rs"]
mod library;
mod manual;
mod manual_fix;
mod map;
mod mcp;
mod models;
mod polyglot;
mod postgres;
mod project;
mod providers;
mod qa;
mod review;
mod sandbox;
mod server;
mod services;
mod unittest;
mod verdicts;
mod verify;
mod writes;
