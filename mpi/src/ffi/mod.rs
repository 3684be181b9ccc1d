//! Safe wrappers around the C shim in `shim/`, raw memory, and the allocator. Knows nothing of collective algorithms.
//!
//! An [`Address`] or a handle only ever comes from the application's MPI call. It is trusted as far as the MPI library
//! would trust it: to be what the standard requires of that argument, until the call returns.
//!
//! Except for those in [`library`], these functions may be called only after
//! [`library::check_compatibility`] has succeeded.

#![allow(unsafe_code)]

#[cfg(feature = "recycle")]
mod allocator;
mod arguments;
mod comm;
mod error;
mod handle;
pub mod library;
mod memory;
mod private_comm;
mod scratch;

pub use arguments::{AliasCheck, DatatypeInfo, create_validation_comm, free_validation_comm};
pub use comm::{AttributeKey, find_node_leader, get_max_tag, register_finalize_callback};
pub use error::{MpiError, SUCCESS};
pub use handle::{Comm, Datatype, MpiRequest, Op, RawHandle};
pub use memory::{Address, IntegerArray, Region};
pub use private_comm::{PackDirection, PrivateComm};
pub use scratch::Scratch;
