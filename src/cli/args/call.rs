//! Arguments that describe a collective call: its size and its reduction operation.

use anyhow::{Result, ensure};
use coll_tune::{
    algorithms::Call,
    units::{Bytes, parse_bytes},
};

/// Limit on a simulated size, which keeps the offsets of all ranks' blocks far inside 64 bits.
const MAX_SIMULATED_BYTES: u64 = 16 << 30;

/// Parses a size such as `64KiB`, and rejects one above [`MAX_SIMULATED_BYTES`].
pub fn parse_simulated_size(text: &str) -> Result<u64> {
    let bytes = parse_bytes(text)?;
    ensure!(bytes <= MAX_SIMULATED_BYTES, "simulated sizes are limited to {}", Bytes(MAX_SIMULATED_BYTES));
    Ok(bytes)
}

// The flags of a reduction. A doc comment here would replace the description of each command that flattens them.
#[derive(clap::Args)]
pub struct OperationArgs {
    /// Bytes in one element of a reduction
    #[arg(long, value_name = "BYTES", default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    element_size: u32,
    /// The reduction's operation does not commute
    #[arg(long)]
    non_commutative: bool,
}

impl OperationArgs {
    /// Returns `call` with the element size and commutativity of these arguments.
    pub fn apply_to_call(&self, call: Call) -> Call {
        Call { element_size: self.element_size, commutative: !self.non_commutative, ..call }
    }
}
