//! Messages to the user of the job.

use std::{
    fmt::Display,
    io::{self, Write},
};

/// Prints a line to standard error in a single write, so that other ranks' output is not interleaved with it.
pub fn log_message(message: impl Display) {
    let _ = io::stderr().write_all(format!("coll-tune: {message}\n").as_bytes());
}
