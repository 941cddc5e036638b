//! The pipeline's and the flows' decisions, tested on a made-up language whose files say how their tests behave.

pub(crate) mod fakes;
mod generate;
mod language;
mod verify;
