//! The application's communicators: queries, attributes, and the library's own collectives.

use std::{
    ffi::{c_int, c_void},
    marker::PhantomData,
    ptr,
};

use coll_tune::algorithms::Rank;

use super::{
    error::{MpiError, call_with_output, check_status},
    handle::Comm,
};

type Destructor = unsafe extern "C" fn(*mut c_void);

unsafe extern "C" {
    safe fn ct_get_world() -> Comm;
    safe fn ct_get_rank(comm: Comm, rank: &mut Rank) -> c_int;
    safe fn ct_get_size(comm: Comm, size: &mut u32) -> c_int;
    safe fn ct_is_null_comm(comm: Comm) -> bool;
    safe fn ct_is_subset_of_world(comm: Comm) -> bool;
    safe fn ct_call_error_handler(comm: Comm, code: c_int) -> c_int;
    safe fn ct_find_node_leader(leader: &mut Rank) -> c_int;
    safe fn ct_get_max_tag() -> c_int;
    safe fn ct_register_finalize_callback(callback: extern "C" fn(*mut c_void)) -> c_int;
    safe fn ct_create_attribute_key(destroy: Destructor, key: &mut c_int) -> c_int;
    safe fn ct_get_attribute(comm: Comm, key: c_int, value: &mut *mut c_void) -> c_int;
    fn ct_set_attribute(comm: Comm, key: c_int, value: *mut c_void) -> c_int;
    fn ct_delete_attribute(comm: Comm, key: c_int) -> c_int;
    fn ct_allgather(comm: Comm, value: u64, values: *mut u64) -> c_int;
    fn ct_gather(comm: Comm, block: *const u8, block_bytes: c_int, blocks: *mut u8) -> c_int;
}

/// Returns the lowest rank of `MPI_COMM_WORLD` that shares memory with this one. Collective over `MPI_COMM_WORLD`.
pub fn find_node_leader() -> Result<Rank, MpiError> {
    call_with_output(0, |leader| ct_find_node_leader(leader))
}

/// Returns `MPI_TAG_UB`.
pub fn get_max_tag() -> c_int {
    ct_get_max_tag()
}

/// Has `MPI_Finalize` call `callback`, with a null argument, while MPI is still usable.
pub fn register_finalize_callback(callback: extern "C" fn(*mut c_void)) -> Result<(), MpiError> {
    check_status(ct_register_finalize_callback(callback))
}

impl Comm {
    pub fn world() -> Self {
        ct_get_world()
    }

    pub fn rank(self) -> Rank {
        call_with_output(0, |rank| ct_get_rank(self, rank)).unwrap_or(0)
    }

    pub fn size(self) -> u32 {
        call_with_output(0, |size| ct_get_size(self, size)).unwrap_or(0)
    }

    pub fn is_null(self) -> bool {
        ct_is_null_comm(self)
    }

    /// Returns whether this is an intracommunicator whose processes all belong to `MPI_COMM_WORLD`.
    pub fn is_subset_of_world(self) -> bool {
        ct_is_subset_of_world(self)
    }

    /// Invokes the communicator's error handler, and returns the error code if the handler returns.
    pub fn raise_error(self, error: MpiError) -> c_int {
        ct_call_error_handler(self, error.0);
        error.0
    }

    /// Returns every rank's `value`, in rank order. Collective.
    pub fn allgather(self, value: u64) -> Result<Vec<u64>, MpiError> {
        // SAFETY: the vector has one element per rank.
        call_with_output(vec![0; self.size() as usize], |values| unsafe {
            ct_allgather(self, value, values.as_mut_ptr())
        })
    }

    /// Returns to rank 0 the concatenation of all ranks' blocks, each padded to the longest. Collective.
    pub fn gather_padded(self, mut block: Vec<u8>, padding: u8) -> Result<Vec<u8>, MpiError> {
        // A block is never empty, because the address of an empty vector is Open MPI's value of `MPI_IN_PLACE`.
        let block_bytes = self.allgather(block.len() as u64)?.into_iter().fold(1, u64::max) as usize;
        block.resize(block_bytes, padding);
        let blocks = vec![0; if self.rank() == 0 { block_bytes * self.size() as usize } else { 0 }];
        // SAFETY: all ranks send `block_bytes`, and the root's vector holds one block per rank.
        call_with_output(blocks, |blocks| unsafe {
            ct_gather(self, block.as_ptr(), block_bytes as c_int, blocks.as_mut_ptr())
        })
    }
}

/// The key of a communicator attribute that owns a `T`, which is dropped when the communicator is freed.
///
/// `T` need not be `Sync`: it is accessed only during collectives, and MPI forbids concurrent collectives on one
/// communicator.
pub struct AttributeKey<T> {
    key: c_int,
    value_type: PhantomData<fn() -> T>,
}

impl<T> AttributeKey<T> {
    pub fn new() -> Result<Self, MpiError> {
        unsafe extern "C" fn drop_value<T>(value: *mut c_void) {
            // SAFETY: only `get_or_insert_with` sets the attribute, to a `Box<T>`.
            drop(unsafe { Box::from_raw(value.cast::<T>()) });
        }
        let key = call_with_output(0, |key| ct_create_attribute_key(drop_value::<T>, key))?;
        Ok(Self { key, value_type: PhantomData })
    }

    /// Returns the attribute of `comm`, which `create` makes on first use. On failure, the library has already invoked
    /// an error handler.
    pub fn get_or_insert_with<'a>(&self, comm: &'a Comm, create: impl FnOnce() -> T) -> Result<&'a T, MpiError> {
        let mut value = self.get_pointer(*comm)?;
        if value.is_null() {
            value = Box::into_raw(Box::new(create())).cast();
            // SAFETY: the value is the `Box<T>` that the key's destructor expects.
            check_status(unsafe { ct_set_attribute(*comm, self.key, value) })?;
        }
        // SAFETY: the attribute is a `Box<T>`, and a communicator is not freed during one of its collectives.
        Ok(unsafe { &*value.cast::<T>() })
    }

    /// Drops the attribute of `MPI_COMM_WORLD`, which the application never frees. For use during `MPI_Finalize`.
    pub fn remove_from_world(&self) -> Result<(), MpiError> {
        if self.get_pointer(Comm::world())?.is_null() {
            return Ok(());
        }
        // SAFETY: no collective is running during `MPI_Finalize`, so the value is not borrowed.
        check_status(unsafe { ct_delete_attribute(Comm::world(), self.key) })
    }

    fn get_pointer(&self, comm: Comm) -> Result<*mut c_void, MpiError> {
        call_with_output(ptr::null_mut(), |value| ct_get_attribute(comm, self.key, value))
    }
}
