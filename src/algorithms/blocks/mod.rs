//! The building blocks that algorithm families share: communication patterns, and ways to divide a buffer.

pub mod butterfly;
pub mod cyclic;
pub mod partial;
pub mod partition;
pub mod pipeline;
pub mod regrouping;
pub mod rounds;
pub mod tree;
