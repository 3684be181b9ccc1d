//! Moves a vector down or up any tree, segment by segment.

use std::future::poll_fn;

use smallvec::SmallVec;

use super::tree::TreeNode;
use crate::algorithms::{
    Comm, Rank, Request, SendMode, Span, Transfers,
    sampling::{LoopKind, Passes, Sample},
};

/// The limit on the scratch memory of a reduction's posted receives. A rank that would need more posts fewer at a time.
/// It leaves a flat reduce of 16 MiB on 256 ranks unchanged.
const MAX_POSTED_BYTES: u64 = 4 << 30;

/// The limit on a pipeline's outstanding receives, and on its outstanding sends, on one rank. Without it a tiny segment
/// size makes a rank hold millions of requests. It equals 512 MiB in SimGrid's 8 KiB segments.
const MAX_OUTSTANDING_REQUESTS: usize = 1 << 16;

/// The largest window of the parameter grid, which the request limit never reduces.
const MIN_WINDOW_LIMIT: usize = 32;

/// The maximum number of segments in flight between a rank and each of its `peer_count` peers.
pub fn get_window_limit(peer_count: usize) -> usize {
    (MAX_OUTSTANDING_REQUESTS / peer_count.max(1)).max(MIN_WINDOW_LIMIT)
}

/// How a vector is segmented, and which point-to-point calls move the segments along the edges of a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SegmentFlow {
    /// The segment size in bytes, or 0 for a single message. The last segment may be shorter.
    pub segment: u64,
    pub receiving: ReceivePolicy,
    pub sending: SendPolicy,
}

/// How many receives a rank keeps posted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReceivePolicy {
    /// This number of receives in total, which are waited for in order.
    Ahead(u32),
    /// This number of receives per source, which are waited for in order.
    Segments(u32),
    /// One receive per source, which are waited for together. The vector must be unsegmented.
    Together,
}

/// When a rank waits for its sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SendPolicy {
    /// Each send is an `MPI_Send`.
    Blocking,
    /// After this number of segments have been sent to all peers.
    Segments(u32),
    /// After each level of a k-nomial tree of this radix.
    Levels(u32),
}

impl SendPolicy {
    /// Sends are waited for only at the end, or at the request limit.
    pub const DEFERRED: Self = Self::Segments(u32::MAX);
}

impl ReceivePolicy {
    /// All receives are posted at the start, up to the request limit.
    pub const ALL: Self = Self::Ahead(u32::MAX);

    fn get_max_posted(self, source_count: usize) -> usize {
        let requested = match self {
            Self::Ahead(receive_count) => receive_count as usize,
            Self::Segments(window) => (window as usize).saturating_mul(source_count),
            Self::Together => source_count,
        };
        if requested <= MAX_OUTSTANDING_REQUESTS {
            requested
        } else {
            requested.min(get_window_limit(source_count) * source_count)
        }
    }
}

impl SegmentFlow {
    /// One message on each edge, with blocking calls.
    pub const BLOCKING: Self = Self { segment: 0, receiving: ReceivePolicy::Ahead(1), sending: SendPolicy::Blocking };
    /// One message on each edge, with all children in parallel.
    pub const CONCURRENT: Self = Self::with_window(0, 1);

    /// Up to `window` segments of `segment` bytes in flight on each edge.
    pub const fn with_window(segment: u64, window: u32) -> Self {
        let window = if segment == 0 { 1 } else { window };
        Self { segment, receiving: ReceivePolicy::Segments(window), sending: SendPolicy::Segments(window) }
    }

    /// Splits `data` into its whole segments and the remainder.
    pub fn split_tail(&self, data: Span) -> (Span, Span) {
        data.split_at(data.len - data.len.checked_rem(self.segment).unwrap_or(0))
    }

    /// Marks the pipeline of `data`, in which all ranks of `comm` take part.
    #[inline]
    pub(in crate::algorithms) fn mark_pipeline<'a>(&self, comm: &Comm<'a>, data: Span) -> Passes<'a> {
        let window = if let ReceivePolicy::Segments(window) = self.receiving { window } else { 1 };
        comm.mark_loop(LoopKind::Pipeline { window }, Segments::new(data, self.segment).count)
    }

    /// Returns this flow with the window in which the segments of `sample` move.
    #[inline]
    pub fn scale_window(&self, sample: &Sample) -> Self {
        match self.receiving {
            ReceivePolicy::Segments(window) if sample.get_round_weight() > 1 => {
                Self::with_window(self.segment, sample.scale_window(window))
            }
            _ => *self,
        }
    }

    /// Shortens `data` by the segments that `sample` leaves out.
    #[inline]
    pub fn shorten_vector(&self, data: Span, sample: &Sample) -> Span {
        data.subspan(0, data.len - sample.count_skipped() * self.segment)
    }
}

/// A vector divided into segments. An empty vector has one empty segment.
#[derive(Clone, Copy)]
pub struct Segments {
    data: Span,
    segment_bytes: u64,
    pub count: u64,
}

impl Segments {
    /// A `segment_bytes` of 0 makes one segment.
    pub fn new(data: Span, segment_bytes: u64) -> Self {
        let segment_bytes = if segment_bytes == 0 { data.len } else { segment_bytes };
        Self {
            data,
            segment_bytes,
            count: if segment_bytes >= data.len { 1 } else { data.len.div_ceil(segment_bytes) },
        }
    }

    pub fn get(&self, index: u64) -> Span {
        self.get_in(self.data, index)
    }

    /// Segment `index` of another `vector` of the same length.
    pub fn get_in(&self, vector: Span, index: u64) -> Span {
        let offset = index * self.segment_bytes;
        vector.subspan(offset, self.segment_bytes.min(self.data.len - offset))
    }
}

/// A FIFO queue of posted receives, which needs no allocation while it is short.
#[derive(Default)]
struct RequestQueue {
    requests: SmallVec<Request, 8>,
    /// The index of the oldest request that is still in the queue.
    head: usize,
}

impl RequestQueue {
    fn len(&self) -> usize {
        self.requests.len() - self.head
    }

    fn pop_oldest(&mut self) -> Request {
        let oldest = self.requests[self.head];
        self.head += 1;
        // Compacting once half of the vector is unused takes constant amortized time.
        if self.head >= self.len() {
            self.requests.copy_within(self.head.., 0);
            self.requests.truncate(self.len());
            self.head = 0;
        }
        oldest
    }
}

/// Posts the sends of a pipeline, and applies its [`SendPolicy`].
struct SegmentSender<'c> {
    transfers: Transfers<'c>,
    policy: SendPolicy,
    /// The number of segments sent to all peers since the last wait.
    pending_segment_count: u32,
}

impl<'c> SegmentSender<'c> {
    fn new(comm: &'c Comm, policy: SendPolicy, peer_count: usize) -> Self {
        let policy = match policy {
            SendPolicy::Segments(window) => SendPolicy::Segments(window.min(get_window_limit(peer_count) as u32)),
            other => other,
        };
        Self { transfers: comm.transfers(), policy, pending_segment_count: 0 }
    }

    /// Sends `segment`, which `remaining_peer_count` further peers still need. Returns whether the caller must now
    /// await `self.transfers`.
    #[inline]
    fn send_segment(&mut self, to: Rank, segment: Span, remaining_peer_count: usize) -> bool {
        let mode = if self.policy == SendPolicy::Blocking { SendMode::Blocking } else { SendMode::Immediate };
        self.transfers.send_unsplit(to, segment, mode);
        match self.policy {
            SendPolicy::Blocking => true,
            SendPolicy::Levels(radix) => (remaining_peer_count as u32).is_multiple_of(radix - 1),
            SendPolicy::Segments(window) => {
                self.pending_segment_count += u32::from(remaining_peer_count == 0);
                let is_window_full = self.pending_segment_count == window;
                if is_window_full {
                    self.pending_segment_count = 0;
                }
                is_window_full
            }
        }
    }
}

/// Receives each segment of `data` from the parent and forwards it to the children.
pub async fn broadcast_down(comm: &Comm<'_>, node: &TreeNode, flow: &SegmentFlow, data: Span) {
    let segments = Segments::new(data, flow.segment);
    let max_posted = flow.receiving.get_max_posted(1);
    let (mut posted, mut next_to_post) = (RequestQueue::default(), 0);
    let mut sender = SegmentSender::new(comm, flow.sending, node.children.len());
    for index in 0..segments.count {
        if let Some(parent) = node.parent {
            while next_to_post < segments.count && posted.len() < max_posted {
                posted.requests.push(comm.post_receive(parent, segments.get(next_to_post)));
                next_to_post += 1;
            }
            comm.wait(posted.pop_oldest()).await;
        }
        for (child_index, &child) in node.children.iter().enumerate() {
            if sender.send_segment(child, segments.get(index), node.children.len() - 1 - child_index) {
                (&mut sender.transfers).await;
            }
        }
    }
    (&mut sender.transfers).await;
}

/// The order in which a rank combines its own vector with those of its children.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OperandOrder {
    /// `((own ⊕ child 0) ⊕ child 1) ⊕ ...`. It needs no copy, so it is also used for every commutative operation.
    Ascending,
    /// The children are listed from the highest rank down, and `higher_child_count` of them are above this rank. Each
    /// vector becomes the left operand of the result so far.
    Descending { higher_child_count: usize },
}

/// Reduces each segment of `input` with those of the children and sends the result to the parent. The root leaves the
/// result in `output`, which the other ranks do not touch.
pub async fn reduce_up(
    comm: &Comm<'_>,
    node: &TreeNode,
    flow: &SegmentFlow,
    order: OperandOrder,
    input: Span,
    output: Span,
) {
    let segments = Segments::new(input, flow.segment);
    let result = match node.parent {
        None => output,
        Some(_) if node.children.is_empty() => input,
        Some(_) => comm.scratch(input.len),
    };
    let mut receiver = SegmentReceiver::new(comm, &node.children, flow.receiving, order, segments, result);
    let mut sender = SegmentSender::new(comm, flow.sending, 1);
    for index in 0..segments.count {
        let (own_segment, result_segment) = (segments.get(index), segments.get_in(result, index));
        let mut partial = own_segment;
        if order == (OperandOrder::Descending { higher_child_count: 0 }) {
            comm.copy(own_segment, result_segment);
        }
        for child_index in 0..node.children.len() {
            let received = receiver.receive_next().await;
            match order {
                OperandOrder::Ascending => {
                    comm.reduce(partial, received);
                    partial = received;
                }
                OperandOrder::Descending { higher_child_count } => {
                    if received != result_segment {
                        comm.reduce(received, result_segment);
                    }
                    if child_index + 1 == higher_child_count {
                        comm.reduce(own_segment, result_segment);
                    }
                }
            }
        }
        if node.parent.is_some_and(|parent| sender.send_segment(parent, result_segment, 0)) {
            (&mut sender.transfers).await;
        }
    }
    (&mut sender.transfers).await;
}

/// A position in the sequence of a reduction's receives, which is ordered by segment and then by child.
#[derive(Clone, Copy, Default)]
struct ReceiveCursor {
    segment_index: u64,
    child_index: usize,
    /// The byte offset of the next free slot.
    slot_offset: u64,
}

/// Receives the children's segments of a reduction. Those of one child go directly to the result buffer, and the others
/// to a ring buffer of segment-sized slots.
struct SegmentReceiver<'c> {
    comm: &'c Comm<'c>,
    children: &'c [Rank],
    policy: ReceivePolicy,
    segments: Segments,
    result: Span,
    /// The index of the child whose vector is the rightmost operand, and so is overwritten by the result.
    direct_child_index: Option<usize>,
    slots: Span,
    posted: RequestQueue,
    next_to_post: ReceiveCursor,
    next_to_complete: ReceiveCursor,
}

impl<'c> SegmentReceiver<'c> {
    fn new(
        comm: &'c Comm,
        children: &'c [Rank],
        policy: ReceivePolicy,
        order: OperandOrder,
        segments: Segments,
        result: Span,
    ) -> Self {
        let direct_child_index = match order {
            OperandOrder::Ascending => children.len().checked_sub(1),
            OperandOrder::Descending { higher_child_count } => (higher_child_count > 0).then_some(0),
        };
        let slot_receive_count = segments.count * (children.len() - usize::from(direct_child_index.is_some())) as u64;
        // One slot beyond those of the posted receives holds the partial result.
        let count_slot_bytes = |policy: ReceivePolicy| {
            slot_receive_count.min(policy.get_max_posted(children.len()) as u64 + 1) * segments.segment_bytes
        };
        let policy = match count_slot_bytes(policy) {
            ..=MAX_POSTED_BYTES => policy,
            _ => ReceivePolicy::Ahead((MAX_POSTED_BYTES / segments.segment_bytes).max(1) as u32),
        };
        Self {
            comm,
            children,
            policy,
            segments,
            result,
            direct_child_index,
            slots: comm.scratch(count_slot_bytes(policy)),
            posted: RequestQueue::default(),
            next_to_post: ReceiveCursor::default(),
            next_to_complete: ReceiveCursor::default(),
        }
    }

    /// Returns the buffer of the receive at `cursor`, and the cursor of the following receive.
    #[inline]
    fn advance_cursor(&self, mut cursor: ReceiveCursor) -> (Span, ReceiveCursor) {
        let mut buffer = self.segments.get_in(self.result, cursor.segment_index);
        if self.direct_child_index != Some(cursor.child_index) {
            buffer = self.slots.subspan(cursor.slot_offset, buffer.len);
            let next_offset = cursor.slot_offset + self.segments.segment_bytes;
            cursor.slot_offset = if next_offset < self.slots.len { next_offset } else { 0 };
        }
        cursor.child_index += 1;
        if cursor.child_index == self.children.len() {
            (cursor.segment_index, cursor.child_index) = (cursor.segment_index + 1, 0);
        }
        (buffer, cursor)
    }

    /// Posts as many receives as the policy allows, waits for the oldest, and returns its buffer.
    async fn receive_next(&mut self) -> Span {
        let max_posted = self.policy.get_max_posted(self.children.len());
        while self.next_to_post.segment_index < self.segments.count && self.posted.len() < max_posted {
            let (buffer, next_cursor) = self.advance_cursor(self.next_to_post);
            self.posted.requests.push(self.comm.post_receive(self.children[self.next_to_post.child_index], buffer));
            self.next_to_post = next_cursor;
        }
        let (transport, requests) = (self.comm.transport, &mut self.posted.requests);
        match self.policy {
            ReceivePolicy::Ahead(_) | ReceivePolicy::Segments(_) => self.comm.wait(self.posted.pop_oldest()).await,
            ReceivePolicy::Together if requests.is_empty() => {}
            ReceivePolicy::Together => {
                poll_fn(|_| transport.wait_all(requests)).await;
                requests.clear();
            }
        }
        let buffer;
        (buffer, self.next_to_complete) = self.advance_cursor(self.next_to_complete);
        buffer
    }
}
