//! Algorithms on a logical 2D or 3D mesh of ranks, with one direct exchange per dimension.

use std::ops::Range;

use super::{Family, doubling::extract_blocks};
use crate::algorithms::{
    Collective, Comm, Operands, Rank, Span, blocks::partition::BlockPartition, sampling::LoopKind,
};

/// Mesh allgather or alltoall. A *slab* is a row of a 2D mesh, or a plane of a 3D mesh. Each slab allgathers the whole
/// inputs of its ranks, and the slabs then exchange along the last dimension.
///
/// Source: STAR-MPI's `2dmesh` and `3dmesh`. Cost: `Σ (dᵢ - 1) α` over the side lengths `dᵢ`, plus `(p - 1) bβ` for an
/// allgather, or `((m - 1) p + p - m) bβ` for an alltoall with `m` ranks per slab.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mesh {
    /// The number of ranks in a row. In a 3D mesh, a plane also has this many rows.
    row_size: u32,
    is_3d: bool,
}

/// The `size` ranks, `stride` apart, that differ from this rank in one coordinate.
struct MeshDimension {
    stride: u32,
    size: u32,
    /// Whether peers are served starting after this rank, and not in ascending order.
    starts_after_self: bool,
}

impl Mesh {
    /// The 2D mesh that is closest to a square, with the rows as its longer side. A prime `rank_count` gives one row.
    pub fn new_2d(rank_count: u32) -> Self {
        let side =
            (rank_count.isqrt().max(1)..=rank_count / 2).find(|&side| rank_count.is_multiple_of(side)).unwrap_or(1);
        Self { row_size: side.max(rank_count / side), is_3d: false }
    }

    /// The 3D mesh with the smallest square planes that are at least as large as those of a cube. If there is none,
    /// each plane has one rank.
    pub fn new_3d(rank_count: u32) -> Self {
        let cube_root = (1_u32..).take_while(|side| side.saturating_pow(3) <= rank_count).last().unwrap_or(1);
        let row_size =
            (cube_root..=rank_count.isqrt().min(rank_count / 3)).find(|side| rank_count.is_multiple_of(side * side));
        Self { row_size: row_size.unwrap_or(1), is_3d: true }
    }

    /// Allgathers `input` along all dimensions but the last. `partition` divides `output` into one block per rank of a
    /// slab.
    async fn allgather_slab(&self, comm: &Comm<'_>, input: Span, output: Span, partition: &BlockPartition<'_>) {
        let slab_size = partition.block_count();
        comm.copy(input, partition.get_block(output, comm.rank() % slab_size));
        for stride in [1, self.row_size].into_iter().filter(|&stride| stride < slab_size) {
            let dimension = MeshDimension { stride, size: self.row_size, starts_after_self: false };
            let get_held_data =
                |rank: Rank| partition.get_blocks(output, dimension.get_gathered_ranks(rank % slab_size));
            dimension.exchange_data(comm, |_| get_held_data(comm.rank()), get_held_data).await;
        }
    }
}

impl Family for Mesh {
    async fn run(&self, comm: &Comm<'_>, op: &Operands<'_>) {
        let slab_size = if self.is_3d { self.row_size * self.row_size } else { self.row_size };
        let last_dimension =
            MeshDimension { stride: slab_size, size: comm.size() / slab_size, starts_after_self: self.is_3d };
        let get_slab_output = |rank: Rank| op.partition.get_blocks(op.output, last_dimension.get_gathered_ranks(rank));
        let by_slab_member = BlockPartition::equal(slab_size, op.input.len);
        if op.collective != Collective::Alltoall {
            self.allgather_slab(comm, op.input, get_slab_output(comm.rank()), &by_slab_member).await;
            return last_dimension.exchange_data(comm, |_| get_slab_output(comm.rank()), get_slab_output).await;
        }
        let inputs = if slab_size == 1 { op.input } else { comm.scratch(by_slab_member.total_bytes()) };
        self.allgather_slab(comm, op.input, inputs, &by_slab_member).await;
        extract_blocks(comm, &op.partition, inputs, comm.rank(), get_slab_output(comm.rank()));
        let send_buffer = comm.scratch(get_slab_output(0).len);
        let pack_message = |peer| {
            extract_blocks(comm, &op.partition, inputs, peer, send_buffer);
            send_buffer
        };
        last_dimension.exchange_data(comm, pack_message, get_slab_output).await;
    }
}

impl MeshDimension {
    /// The ranks whose data `rank` has gathered in the lower dimensions.
    fn get_gathered_ranks(&self, rank: Rank) -> Range<Rank> {
        let first = rank - rank % self.stride;
        first..first + self.stride
    }

    /// Posts a receive from every peer in this dimension, and then sends to them one by one.
    async fn exchange_data(
        &self,
        comm: &Comm<'_>,
        prepare_send: impl Fn(Rank) -> Span,
        get_receive_buffer: impl Fn(Rank) -> Span,
    ) {
        let own = comm.rank() / self.stride % self.size;
        let get_peer = |coordinate: u32| comm.rank() - own * self.stride + coordinate * self.stride;
        let members = comm.describe_members(get_peer(0), get_peer(self.size - 1), self.size);
        let mut passes = comm.mark_loop_among(members, LoopKind::Ring, (self.size - 1).into());
        while let Some(steps) = passes.next_pass().await {
            let (sources, destinations) = self.list_coordinates(own, steps.count_sampled());
            let mut receives = comm.transfers();
            sources.map(get_peer).for_each(|peer| receives.receive(peer, get_receive_buffer(peer)));
            for peer in destinations.map(get_peer) {
                comm.send(peer, prepare_send(peer)).await;
            }
            receives.await;
        }
    }

    /// The sources and the destinations of the rank at coordinate `own` in the first `step_count` steps.
    fn list_coordinates(&self, own: u32, step_count: u32) -> (impl Iterator<Item = u32>, impl Iterator<Item = u32>) {
        let (lower, higher) = (0..own, own + 1..self.size);
        let (sources, destinations) = if self.starts_after_self {
            let wrapped_count = step_count.saturating_sub(own);
            ([self.size - wrapped_count..self.size, own.saturating_sub(step_count)..own], [higher, lower])
        } else {
            // Higher ranks send to this one in step `own`, and lower ranks one step earlier.
            let select_if = |ranks: &Range<u32>, is_sending: bool| if is_sending { ranks.clone() } else { 0..0 };
            ([select_if(&lower, own <= step_count), select_if(&higher, own < step_count)], [lower, higher])
        };
        (sources.into_iter().flatten(), destinations.into_iter().flatten().take(step_count as usize))
    }
}
