//! The simulator: its library interface, the `simulate` command, and its agreement with SimGrid.

mod command;
mod estimates;
mod properties;
mod reference;
mod resource_limits;
mod runs;
