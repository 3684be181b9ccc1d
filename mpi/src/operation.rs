//! Converts the arguments of each collective to one representation. This module holds MPI's rules on arguments: which
//! ones a rank ignores, and what `MPI_IN_PLACE` stands for.
//!
//! A constructor fails only if the call is erroneous, or for a reason that holds on all ranks. None communicates, so
//! that an erroneous call on a single rank returns the library's error instead of waiting for the others.

#![allow(clippy::too_many_arguments, reason = "the constructors mirror MPI's signatures")]

use std::{cmp::Ordering, ffi::c_int};

use coll_tune::algorithms::{Call, Nodes, Rank};

use crate::{
    fallback::FallbackReason::{self, InvalidArguments, UnsupportedDatatype},
    ffi::{Address, AliasCheck, Datatype, DatatypeInfo, IntegerArray, Op},
    operand::Operand,
};

type Result<T> = std::result::Result<T, FallbackReason>;

/// The calling process's rank in a communicator, and the communicator's size.
#[derive(Clone, Copy)]
pub struct CommInfo {
    pub rank: Rank,
    pub size: u32,
}

impl CommInfo {
    fn validate_root(self, root: c_int) -> Result<Rank> {
        Rank::try_from(root).ok().filter(|&root| root < self.size).ok_or(InvalidArguments)
    }
}

/// One rank's arguments of one collective call.
#[derive(Default, PartialEq)]
pub struct Operation {
    /// [`Call::bytes`]. All ranks have the same value, even if they describe the data with different datatypes.
    pub bytes: u64,
    pub root: Rank,
    pub input: Option<Operand>,
    pub output: Output,
    pub reduction: Option<Reduction>,
    /// The byte offsets of unequal blocks in an allgatherv or reduce_scatter, followed by their total length.
    pub block_bounds: Option<Vec<u64>>,
    pub count_mismatch: Option<CountMismatch>,
}

/// What the algorithm's output buffer is on this rank.
#[derive(Default, PartialEq)]
pub enum Output {
    #[default]
    None,
    Written(Operand),
    /// The buffer of a broadcast's root, which is only read.
    ReadOnly(Operand),
    /// A temporary buffer of this many bytes, such as the root's own block in an in-place scatter.
    Discarded(u64),
}

/// An error that only the root of a gather or scatter can detect: its send and receive counts differ.
///
/// The root cannot leave such a call to the library, because the other ranks would not follow and would hang. It
/// assumes that they passed the same count as it did for its own block.
#[derive(Clone, Copy, PartialEq)]
pub enum CountMismatch {
    /// More is sent than received. The algorithm runs, and the root then reports `MPI_ERR_TRUNCATE`.
    Truncation,
    /// The ranks of a scatter expect more than is sent. Padding the blocks could overrun their buffers, so the root
    /// reports `MPI_ERR_COUNT` without running the algorithm.
    ShortScatter,
}

/// The operation and the element type of a reduction.
#[derive(Clone, Copy, PartialEq)]
pub struct Reduction {
    pub op: Op,
    pub datatype: DatatypeInfo,
    is_commutative: bool,
}

impl Reduction {
    /// Accepts only named types: all ranks pass the same one, whereas a derived type's layout may differ among ranks.
    fn new(op: Op, datatype: Datatype) -> Result<Self> {
        let datatype = datatype.describe();
        if !(datatype.is_named && datatype.is_contiguous && datatype.size > 0) {
            return Err(if datatype.is_valid { UnsupportedDatatype } else { InvalidArguments });
        }
        let is_commutative = op.query_commutativity(datatype.handle).map_err(|_| InvalidArguments)?;
        Ok(Self { op, datatype, is_commutative })
    }
}

impl Operation {
    /// Returns the call that a selector sees.
    pub fn to_call(&self, nodes: &Nodes) -> Call {
        let call = nodes.call(self.bytes);
        match self.reduction {
            Some(Reduction { datatype, is_commutative, .. }) => {
                Call { element_size: datatype.size as u32, commutative: is_commutative, ..call }
            }
            None => call,
        }
    }

    /// Returns the bytes of heap memory that this value owns.
    pub fn heap_bytes(&self) -> usize {
        let output_bytes = match &self.output {
            Output::Written(operand) | Output::ReadOnly(operand) => operand.heap_bytes(),
            Output::None | Output::Discarded(_) => 0,
        };
        let bounds_bytes = self.block_bounds.as_ref().map_or(0, |bounds| bounds.capacity() * size_of::<u64>());
        self.input.as_ref().map_or(0, Operand::heap_bytes) + output_bytes + bounds_bytes
    }

    pub fn barrier(_: CommInfo) -> Result<Self> {
        Ok(Self::default())
    }

    pub fn bcast(comm: CommInfo, buffer: Address, count: i64, datatype: Datatype, root: c_int) -> Result<Self> {
        let root = comm.validate_root(root)?;
        let data = Operand::new(buffer, count, datatype)?;
        let bytes = data.len();
        let output = if comm.rank == root { Output::ReadOnly(data) } else { Output::Written(data) };
        Ok(Self { bytes, root, output, ..Self::default() })
    }

    pub fn allreduce(
        _: CommInfo,
        send: Address,
        recv: Address,
        count: i64,
        datatype: Datatype,
        op: Op,
    ) -> Result<Self> {
        Self::from_vectors(AliasCheck::Allreduce, send, recv, count, datatype, op)
    }

    pub fn reduce(
        comm: CommInfo,
        send: Address,
        recv: Address,
        count: i64,
        datatype: Datatype,
        op: Op,
        root: c_int,
    ) -> Result<Self> {
        let root = comm.validate_root(root)?;
        if comm.rank == root {
            return Ok(Self { root, ..Self::from_vectors(AliasCheck::Reduce, send, recv, count, datatype, op)? });
        }
        let reduction = Some(Reduction::new(op, datatype)?);
        Ok(Self { reduction, ..Self::from_input(root, Operand::new(send, count, datatype)?) })
    }

    pub fn reduce_scatter<T: Copy + Into<i64>>(
        comm: CommInfo,
        send: Address,
        recv: Address,
        counts: IntegerArray<T>,
        datatype: Datatype,
        op: Op,
    ) -> Result<Self> {
        let reduction = Reduction::new(op, datatype)?;
        let mut counts = counts.read(comm.size).ok_or(InvalidArguments)?;
        let blocks = counts.clone().scan(0, |end: &mut i64, count| {
            let displacement = *end;
            *end = end.saturating_add(count);
            Some((displacement, count))
        });
        let input = Operand::from_blocks(if send.is_in_place() { recv } else { send }, reduction.datatype, blocks)?;
        let output = Operand::new(recv, counts.nth(comm.rank as usize).ok_or(InvalidArguments)?, datatype)?;
        if !send.is_in_place() {
            check_aliasing(AliasCheck::ReduceScatter, &input, &output)?;
        }
        let bytes = input.len() / u64::from(comm.size);
        let block_bounds = Some(input.compute_packed_bounds());
        Ok(Self { reduction: Some(reduction), block_bounds, ..Self::from_operands(input, output, bytes) })
    }

    pub fn allgather(
        comm: CommInfo,
        send: Address,
        send_count: i64,
        send_type: Datatype,
        recv: Address,
        recv_count: i64,
        recv_type: Datatype,
    ) -> Result<Self> {
        let output = Operand::with_equal_blocks(comm.size, recv, recv_count, recv_type)?;
        Self::from_gathered_blocks(comm, send, send_count, send_type, output)
    }

    pub fn allgatherv<T: Copy + Into<i64>>(
        comm: CommInfo,
        send: Address,
        send_count: i64,
        send_type: Datatype,
        recv: Address,
        recv_counts: IntegerArray<T>,
        displacements: IntegerArray<T>,
        recv_type: Datatype,
    ) -> Result<Self> {
        let output = Operand::with_varying_blocks(comm.size, recv, recv_counts, displacements, recv_type)?;
        let block_bounds = Some(output.compute_packed_bounds());
        Ok(Self { block_bounds, ..Self::from_gathered_blocks(comm, send, send_count, send_type, output)? })
    }

    pub fn gather(
        comm: CommInfo,
        send: Address,
        send_count: i64,
        send_type: Datatype,
        recv: Address,
        recv_count: i64,
        recv_type: Datatype,
        root: c_int,
    ) -> Result<Self> {
        let root = comm.validate_root(root)?;
        if comm.rank != root {
            return Ok(Self::from_input(root, Operand::new(send, send_count, send_type)?));
        }
        let output = Operand::with_equal_blocks(comm.size, recv, recv_count, recv_type)?;
        let own_block = output.get_block(root, comm.size);
        let input = describe_own_block(AliasCheck::Gather, send, send_count, send_type, &own_block)?;
        let bytes = input.len();
        let (output, count_mismatch) = match bytes.cmp(&own_block.len()) {
            Ordering::Equal => (Output::Written(output), None),
            Ordering::Less => (Output::Written(output.truncate_blocks(comm.size, bytes)?), None),
            Ordering::Greater => (Output::Discarded(bytes * u64::from(comm.size)), Some(CountMismatch::Truncation)),
        };
        Ok(Self { output, count_mismatch, ..Self::from_input(root, input) })
    }

    pub fn scatter(
        comm: CommInfo,
        send: Address,
        send_count: i64,
        send_type: Datatype,
        recv: Address,
        recv_count: i64,
        recv_type: Datatype,
        root: c_int,
    ) -> Result<Self> {
        let root = comm.validate_root(root)?;
        if comm.rank != root {
            let output = Operand::new(recv, recv_count, recv_type)?;
            return Ok(Self { bytes: output.len(), root, output: Output::Written(output), ..Self::default() });
        }
        let input = Operand::with_equal_blocks(comm.size, send, send_count, send_type)?;
        let own_block = input.get_block(root, comm.size);
        let output = describe_own_block(AliasCheck::Scatter, recv, recv_count, recv_type, &own_block)?;
        let bytes = output.len();
        let (input, count_mismatch) = match bytes.cmp(&own_block.len()) {
            Ordering::Equal => (input, None),
            Ordering::Less => (input.truncate_blocks(comm.size, bytes)?, Some(CountMismatch::Truncation)),
            Ordering::Greater => (input, Some(CountMismatch::ShortScatter)),
        };
        let output = if recv.is_in_place() { Output::Discarded(bytes) } else { Output::Written(output) };
        Ok(Self { bytes, root, input: Some(input), output, count_mismatch, ..Self::default() })
    }

    pub fn alltoall(
        comm: CommInfo,
        send: Address,
        send_count: i64,
        send_type: Datatype,
        recv: Address,
        recv_count: i64,
        recv_type: Datatype,
    ) -> Result<Self> {
        let output = Operand::with_equal_blocks(comm.size, recv, recv_count, recv_type)?;
        let bytes = output.len() / u64::from(comm.size);
        if send.is_in_place() {
            return Ok(Self::from_operands(output.clone(), output, bytes));
        }
        let input = Operand::with_equal_blocks(comm.size, send, send_count, send_type)?;
        check_aliasing(AliasCheck::Alltoall, &input, &output)?;
        if input.len() == output.len() { Ok(Self::from_operands(input, output, bytes)) } else { Err(InvalidArguments) }
    }

    /// The call's size is 0 bytes, because no rank knows how much the others exchange.
    pub fn alltoallv<T: Copy + Into<i64>>(
        comm: CommInfo,
        send: Address,
        send_counts: IntegerArray<T>,
        send_displacements: IntegerArray<T>,
        send_type: Datatype,
        recv: Address,
        recv_counts: IntegerArray<T>,
        recv_displacements: IntegerArray<T>,
        recv_type: Datatype,
    ) -> Result<Self> {
        let output = Operand::with_varying_blocks(comm.size, recv, recv_counts, recv_displacements, recv_type)?;
        let input = if send.is_in_place() {
            output.clone()
        } else {
            Operand::with_varying_blocks(comm.size, send, send_counts, send_displacements, send_type)?
        };
        Ok(Self::from_operands(input, output, 0))
    }

    fn from_operands(input: Operand, output: Operand, bytes: u64) -> Self {
        Self { bytes, input: Some(input), output: Output::Written(output), ..Self::default() }
    }

    /// Describes a rank that only sends, to `root`.
    fn from_input(root: Rank, input: Operand) -> Self {
        Self { bytes: input.len(), root, input: Some(input), ..Self::default() }
    }

    /// Describes a rank that contributes a vector to a reduction and receives the whole result.
    fn from_vectors(
        alias_check: AliasCheck,
        send: Address,
        recv: Address,
        count: i64,
        datatype: Datatype,
        op: Op,
    ) -> Result<Self> {
        let reduction = Some(Reduction::new(op, datatype)?);
        let output = Operand::new(recv, count, datatype)?;
        let input = describe_own_block(alias_check, send, count, datatype, &output)?;
        let bytes = input.len();
        Ok(Self { reduction, ..Self::from_operands(input, output, bytes) })
    }

    /// Describes a rank of an allgather or allgatherv.
    fn from_gathered_blocks(
        comm: CommInfo,
        send: Address,
        count: i64,
        datatype: Datatype,
        output: Operand,
    ) -> Result<Self> {
        let own_block = output.get_block(comm.rank, comm.size);
        let input = describe_own_block(AliasCheck::Allgather, send, count, datatype, &own_block)?;
        let bytes = output.len() / u64::from(comm.size);
        if input.len() == own_block.len() {
            Ok(Self::from_operands(input, output, bytes))
        } else {
            Err(InvalidArguments)
        }
    }
}

/// Describes a buffer argument that may be `MPI_IN_PLACE`, in which case it stands for `in_place_block`.
fn describe_own_block(
    alias_check: AliasCheck,
    address: Address,
    count: i64,
    datatype: Datatype,
    in_place_block: &Operand,
) -> Result<Operand> {
    if address.is_in_place() {
        return Ok(in_place_block.clone());
    }
    let operand = Operand::new(address, count, datatype)?;
    check_aliasing(alias_check, &operand, in_place_block)?;
    Ok(operand)
}

/// Fails if both operands are the same memory and the library rejects that. Where the library tolerates it, so must
/// the runtime, because the buffers of the other ranks may be distinct.
fn check_aliasing(alias_check: AliasCheck, first: &Operand, second: &Operand) -> Result<()> {
    let is_rejected = first.aliases(second) && alias_check.is_enforced(first.len() / first.datatype.size);
    if is_rejected { Err(InvalidArguments) } else { Ok(()) }
}
