//! Runs one rank's part of an algorithm: in the application's buffers where their layout allows it, and otherwise in
//! packed copies.

use std::{
    ops::Range,
    task::{Context, Waker},
};

use coll_tune::algorithms::{AlltoallvLayout, Choice, Collective, Job, Nodes, Rank, Selector, build_program};

use crate::{
    ffi::{MpiError, PackDirection, Region},
    operand::{BlockLayout, Operand},
    operation::{Operation, Output},
    transport::MpiTransport,
};

/// Runs `choice` to completion. `selector` chooses the algorithms of the collectives that it calls.
pub fn execute_algorithm(
    operation: &Operation,
    choice: Choice,
    selector: &dyn Selector,
    nodes: &Nodes,
    rank: Rank,
    transport: &mut MpiTransport,
) -> Result<(), MpiError> {
    let is_alltoallv = choice.collective() == Collective::Alltoallv;
    let layout = if is_alltoallv { BlockLayout::Arbitrary } else { BlockLayout::Consecutive };
    let output = prepare_output(&operation.output, layout, transport)?;
    let input = match &operation.input {
        Some(operand) => {
            // Algorithms read their input after writing output, so an in-place call needs a copy.
            let direct = operand.get_direct_region(layout).filter(|region| !region.overlaps(output.region()));
            prepare_for_reading(operand, direct, transport)?
        }
        None => BufferLocation::Direct(Region::EMPTY),
    };
    transport.set_buffers(input.region(), output.region());

    let alltoallv_blocks = match (&operation.input, &operation.output) {
        (Some(sent), Output::Written(received)) if is_alltoallv => {
            Some(AlltoallvBlocks { sent: input.list_block_ranges(sent), received: output.list_block_ranges(received) })
        }
        _ => None,
    };
    let job = Job {
        bounds: operation.block_bounds.as_deref(),
        exchange: alltoallv_blocks.as_ref().map(|blocks| blocks as &dyn AlltoallvLayout),
        ..Job::new(nodes, &operation.to_call(nodes), operation.root, selector)
    };
    // Waits block inside MPI, so one poll suffices. The program is pending only after an error of the transport.
    let _ = build_program(&job, choice, rank, transport).as_mut().poll(&mut Context::from_waker(Waker::noop()));
    transport.check_error()?;

    if let (Output::Written(operand), BufferLocation::Packed(packed)) = (&operation.output, output) {
        transport.pack_or_unpack(PackDirection::Unpack, operand, packed)?;
    }
    Ok(())
}

fn prepare_output(output: &Output, layout: BlockLayout, transport: &MpiTransport) -> Result<BufferLocation, MpiError> {
    match output {
        Output::None => Ok(BufferLocation::Direct(Region::EMPTY)),
        Output::Discarded(bytes) => transport.allocate(*bytes).map(BufferLocation::Packed),
        Output::ReadOnly(operand) => prepare_for_reading(operand, operand.get_direct_region(layout), transport),
        Output::Written(operand) => match operand.get_direct_region(layout) {
            Some(region) => Ok(BufferLocation::Direct(region)),
            None => transport.allocate(operand.len()).map(BufferLocation::Packed),
        },
    }
}

/// Returns `direct` if it is usable, and otherwise packs `operand` into a temporary buffer.
fn prepare_for_reading(
    operand: &Operand,
    direct: Option<Region>,
    transport: &MpiTransport,
) -> Result<BufferLocation, MpiError> {
    if let Some(region) = direct {
        return Ok(BufferLocation::Direct(region));
    }
    let packed = transport.allocate(operand.len())?;
    transport.pack_or_unpack(PackDirection::Pack, operand, packed)?;
    Ok(BufferLocation::Packed(packed))
}

/// The memory behind one of the algorithm's buffers.
#[derive(Clone, Copy)]
enum BufferLocation {
    /// The application's buffer.
    Direct(Region),
    /// A temporary buffer with the blocks in rank order, without gaps.
    Packed(Region),
}

impl BufferLocation {
    fn region(self) -> Region {
        let (Self::Direct(region) | Self::Packed(region)) = self;
        region
    }

    /// Returns the byte range of each block of `operand` within this buffer.
    fn list_block_ranges(self, operand: &Operand) -> Vec<Range<u64>> {
        match self {
            Self::Direct(_) => operand.iter_direct_ranges().collect(),
            Self::Packed(_) => operand.iter_packed_ranges().collect(),
        }
    }
}

/// The byte ranges of this rank's blocks in an alltoallv, indexed by peer.
struct AlltoallvBlocks {
    sent: Vec<Range<u64>>,
    received: Vec<Range<u64>>,
}

impl AlltoallvLayout for AlltoallvBlocks {
    fn get_send_range(&self, _: Rank, destination: Rank) -> Range<u64> {
        self.sent[destination as usize].clone()
    }

    fn get_receive_range(&self, _: Rank, source: Rank) -> Range<u64> {
        self.received[source as usize].clone()
    }
}
