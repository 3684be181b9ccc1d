//! One module for each subcommand: its clap arguments, and a function that runs it.

pub mod calibrate;
pub mod diff;
pub mod emit;
pub mod explain;
pub mod list;
pub mod manual;
pub mod platform;
pub mod run;
pub mod score;
pub mod select;
pub mod simulate;
pub mod tune;
pub mod validate;
pub mod verify;
