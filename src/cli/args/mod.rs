//! Groups of command-line arguments that several commands share.

pub mod call;
pub mod cluster;
pub mod machine;
pub mod measured;
pub mod search;
pub mod target;
