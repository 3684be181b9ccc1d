//! The symbols that the runtime exports to the application, and the minimal Rust interface to MPI.

#![allow(unsafe_code)]

mod collectives;
mod forward;
mod init;
mod selector;
mod world;

pub use world::World;
