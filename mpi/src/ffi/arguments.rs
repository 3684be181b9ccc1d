//! Validates and describes the datatypes and operations of a call, without invoking any of the application's error
//! handlers. `shim/arguments.c` explains how.

use std::{
    cell::Cell,
    ffi::c_int,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::{
    error::{MpiError, call_with_output, check_status},
    handle::{Datatype, Op},
    memory::Region,
};

unsafe extern "C" {
    safe fn ct_create_validation_comm() -> c_int;
    safe fn ct_free_validation_comm() -> c_int;
    safe fn ct_rejects_aliased_buffers(collective: AliasCheck, count: c_int) -> bool;
    safe fn ct_describe_datatype(datatype: Datatype) -> DatatypeInfo;
    safe fn ct_is_predefined_op(op: Op) -> bool;
    safe fn ct_describe_op(op: Op, datatype: Datatype, is_commutative: &mut c_int) -> c_int;
    fn ct_reduce_local(left: *const u8, right: *mut u8, count: c_int, datatype: Datatype, op: Op) -> c_int;
}

/// Creates the one-rank communicator on which this module tries arguments out.
pub fn create_validation_comm() -> Result<(), MpiError> {
    check_status(ct_create_validation_comm())
}

pub fn free_validation_comm() -> Result<(), MpiError> {
    check_status(ct_free_validation_comm())
}

/// Serialises collectives on the validation communicator, which all threads share.
fn lock_validation_comm() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The collectives for which a library may check that the send and receive buffers differ.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum AliasCheck {
    Allgather,
    Allreduce,
    Alltoall,
    Gather,
    Reduce,
    ReduceScatter,
    Scatter,
}

impl AliasCheck {
    /// Returns whether the library reports an error if both buffers are the same `element_count` elements.
    pub fn is_enforced(self, element_count: u64) -> bool {
        let _guard = lock_validation_comm();
        ct_rejects_aliased_buffers(self, element_count.min(2) as c_int)
    }
}

/// A datatype and its layout.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct DatatypeInfo {
    pub handle: Datatype,
    /// Bytes of data in one element.
    pub size: u64,
    /// Bytes from the start of one element to the start of the next.
    pub extent: i64,
    /// Whether the handle names a committed datatype. If not, the other fields are zero.
    pub is_valid: bool,
    /// Whether it is one of the standard's named types, such as `MPI_INT`.
    pub is_named: bool,
    /// Whether an array of elements is laid out in memory exactly as in a message.
    pub is_contiguous: bool,
    /// Whether the true lower bound is 0, so that the type cannot hold addresses relative to `MPI_BOTTOM`.
    pub starts_at_zero: bool,
}

impl Datatype {
    pub fn describe(self) -> DatatypeInfo {
        thread_local! {
            /// Only named types are cached, because the handle of a freed type can be reused.
            static LAST_NAMED_TYPE: Cell<Option<DatatypeInfo>> = const { Cell::new(None) };
        }
        if let Some(info) = LAST_NAMED_TYPE.get().filter(|info| info.handle == self) {
            return info;
        }
        let info = ct_describe_datatype(self);
        if info.is_named {
            LAST_NAMED_TYPE.set(Some(info));
        }
        info
    }
}

impl Op {
    /// Returns whether the operation is commutative. Fails if it is invalid, or not defined on the named `datatype`.
    pub fn query_commutativity(self, datatype: Datatype) -> Result<bool, MpiError> {
        thread_local! {
            /// The last valid combination with a predefined operation, all of which are commutative.
            static LAST_PREDEFINED_OP: Cell<Option<(Op, Datatype)>> = const { Cell::new(None) };
        }
        if LAST_PREDEFINED_OP.get() == Some((self, datatype)) {
            return Ok(true);
        }
        let _guard = lock_validation_comm();
        let is_commutative = call_with_output(0, |is_commutative| ct_describe_op(self, datatype, is_commutative))? != 0;
        if ct_is_predefined_op(self) {
            LAST_PREDEFINED_OP.set(Some((self, datatype)));
        }
        Ok(is_commutative)
    }

    /// Replaces `right` by `left ⊕ right`. The datatype must be contiguous.
    pub fn reduce(self, datatype: DatatypeInfo, left: Region, right: Region) -> Result<(), MpiError> {
        // `MPI_Reduce_local` counts elements in an int.
        let max_chunk_bytes = c_int::MAX as u64 * datatype.size;
        let total_bytes = right.len() as u64;
        for offset in (0..total_bytes).step_by(max_chunk_bytes as usize) {
            let bytes = max_chunk_bytes.min(total_bytes - offset);
            let (left, right) = (left.slice(offset, bytes), right.slice(offset, bytes));
            let count = (bytes / datatype.size) as c_int;
            // SAFETY: both regions hold `count` elements.
            check_status(unsafe { ct_reduce_local(left.start(), right.start(), count, datatype.handle, self) })?;
        }
        Ok(())
    }
}
