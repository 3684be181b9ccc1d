//! The runtime's own communicators, which carry the algorithms' point-to-point messages.

use std::ffi::c_int;

use coll_tune::algorithms::Rank;

use super::{
    arguments::DatatypeInfo,
    error::{MpiError, call_with_output, check_status},
    handle::{Comm, Datatype, MpiRequest},
    memory::{Address, Region},
};

unsafe extern "C" {
    safe fn ct_duplicate_comm(comm: Comm, duplicate: &mut Comm) -> c_int;
    safe fn ct_free_comm(comm: &mut Comm) -> c_int;
    fn ct_send(
        comm: Comm,
        destination: Rank,
        tag: c_int,
        data: *const u8,
        bytes: usize,
        is_blocking: bool,
        request: &mut MpiRequest,
    ) -> c_int;
    fn ct_receive(comm: Comm, source: Rank, tag: c_int, data: *mut u8, bytes: usize, request: &mut MpiRequest)
    -> c_int;
    fn ct_receive_from_any(
        comm: Comm,
        tag: c_int,
        data: *mut Rank,
        capacity_bytes: u32,
        source: &mut Rank,
        bytes: &mut u32,
    ) -> c_int;
    safe fn ct_wait(request: &mut MpiRequest) -> c_int;
    safe fn ct_probe(comm: Comm, source: Rank, tag: c_int, is_found: &mut c_int) -> c_int;
    fn ct_pack_or_unpack(
        comm: Comm,
        tag: c_int,
        is_packing: bool,
        elements: Address,
        count: u64,
        datatype: Datatype,
        packed: *mut u8,
        packed_bytes: usize,
    ) -> c_int;
}

/// The direction of a copy between the application's elements and a packed buffer.
#[derive(Clone, Copy, PartialEq)]
pub enum PackDirection {
    Pack,
    Unpack,
}

/// A duplicate of an application's communicator, with `MPI_ERRORS_RETURN`. It is freed on drop.
///
/// The caller of a send or a receive must keep its region valid until the request has been waited for.
pub struct PrivateComm(Comm);

impl PrivateComm {
    /// Collective over `comm`. A failure does not invoke the error handler of `comm`.
    pub fn new(comm: Comm) -> Result<Self, MpiError> {
        call_with_output(comm, |duplicate| ct_duplicate_comm(comm, duplicate)).map(Self)
    }

    pub fn send(&self, destination: Rank, tag: c_int, data: Region, is_blocking: bool) -> Result<MpiRequest, MpiError> {
        // SAFETY: a region is valid for its length.
        call_with_output(MpiRequest::default(), |request| unsafe {
            ct_send(self.0, destination, tag, data.start(), data.len(), is_blocking, request)
        })
    }

    pub fn receive(&self, source: Rank, tag: c_int, data: Region) -> Result<MpiRequest, MpiError> {
        // SAFETY: a region is valid for its length.
        call_with_output(MpiRequest::default(), |request| unsafe {
            ct_receive(self.0, source, tag, data.start(), data.len(), request)
        })
    }

    /// Returns whether an unmatched message from `source` has arrived. Does not block.
    pub fn probe(&self, source: Rank, tag: c_int) -> Result<bool, MpiError> {
        Ok(call_with_output(0, |is_found| ct_probe(self.0, source, tag, is_found))? != 0)
    }

    /// Sends a list of ranks, and blocks until the slice can be reused.
    pub fn send_rank_list(&self, destination: Rank, tag: c_int, ranks: &[Rank]) -> Result<MpiRequest, MpiError> {
        // SAFETY: the send blocks, so the slice outlives it.
        call_with_output(MpiRequest::default(), |request| unsafe {
            ct_send(self.0, destination, tag, ranks.as_ptr().cast(), size_of_val(ranks), true, request)
        })
    }

    /// Receives a list of ranks, no longer than the communicator, from any rank. Returns the sender.
    pub fn receive_rank_list(&self, tag: c_int, ranks: &mut Vec<Rank>) -> Result<Rank, MpiError> {
        ranks.resize(self.0.size() as usize, 0);
        let capacity_bytes = size_of_val(&ranks[..]) as u32;
        let mut received_bytes = 0;
        // SAFETY: the vector holds `capacity_bytes`.
        let source = call_with_output(0, |source| unsafe {
            ct_receive_from_any(self.0, tag, ranks.as_mut_ptr(), capacity_bytes, source, &mut received_bytes)
        });
        ranks.truncate(received_bytes as usize / size_of::<Rank>());
        source
    }

    /// Packs or unpacks as many of the application's elements as fill `packed`.
    pub fn pack_or_unpack(
        &self,
        tag: c_int,
        direction: PackDirection,
        elements: Address,
        datatype: DatatypeInfo,
        packed: Region,
    ) -> Result<(), MpiError> {
        let count = packed.len() as u64 / datatype.size;
        let is_packing = direction == PackDirection::Pack;
        // SAFETY: the elements are the application's, and a region is valid for its length.
        check_status(unsafe {
            ct_pack_or_unpack(self.0, tag, is_packing, elements, count, datatype.handle, packed.start(), packed.len())
        })
    }
}

impl Drop for PrivateComm {
    fn drop(&mut self) {
        ct_free_comm(&mut self.0);
    }
}

impl MpiRequest {
    pub fn wait(mut self) -> Result<(), MpiError> {
        check_status(ct_wait(&mut self))
    }
}
