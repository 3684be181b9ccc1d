//! The state of all ranks in one run, and the matching of their messages.

use std::{
    collections::{VecDeque, hash_map::Entry},
    task::Poll,
};

use rustc_hash::FxHashMap;

use super::{
    content::Fragment,
    error::{Access, BlockedRank, PostedTransfer, VerificationError, WaitReason},
    expression::ExpressionTable,
    limits::{ExceededLimit, ResourceUsage},
    process::{EnteredRanks, Fragments, Process},
    scheduler::Scheduler,
};
use crate::algorithms::{Buffer, Rank, RankList, Request, SendMode, Span, Tag};

/// A program is in a livelock after `IDLE_PROBE_BASE + IDLE_PROBES_PER_RANK * ranks` probes during which no rank posts
/// a transfer. That is far more than the three sweeps over all ranks that the built-in polling loops need.
const IDLE_PROBE_BASE: usize = 1000;
const IDLE_PROBES_PER_RANK: usize = 32;

/// The key by which a send matches a receive.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Channel {
    sender: Rank,
    receiver: Rank,
    tag: Tag,
}

/// A FIFO queue for each channel. No queue is empty.
struct ChannelQueues<T>(FxHashMap<Channel, VecDeque<T>>);

impl<T> ChannelQueues<T> {
    /// The memory of an element in the worst case, in which it is alone in its queue.
    const ELEMENT_BYTES: usize = size_of::<(Channel, VecDeque<T>, T)>();

    fn push(&mut self, channel: Channel, element: T, usage: &mut ResourceUsage) -> Result<(), ExceededLimit> {
        self.0.entry(channel).or_insert_with(|| VecDeque::with_capacity(1)).push_back(element);
        usage.add_memory(Self::ELEMENT_BYTES)
    }

    fn pop(&mut self, channel: Channel, usage: &mut ResourceUsage) -> Option<T> {
        let Entry::Occupied(mut queue) = self.0.entry(channel) else { return None };
        usage.release_memory(Self::ELEMENT_BYTES);
        if queue.get().len() == 1 { queue.remove().pop_front() } else { queue.get_mut().pop_front() }
    }
}

/// A message that has been sent and not yet delivered.
struct Message {
    send: PostedTransfer,
    /// The request that completes on delivery; `None` if the send was buffered and has already completed.
    unbuffered_request: Option<Request>,
    fragments: Fragments,
    entered_ranks: EnteredRanks,
}

/// A rank list that has been sent and not yet received.
struct RankListMessage {
    sender: Rank,
    unbuffered_request: Option<Request>,
    ranks: RankList,
}

#[derive(Clone, Copy, PartialEq)]
enum RankState {
    Runnable,
    /// Runnable, after yielding in a probe.
    Probing {
        from: Rank,
        tag: Tag,
    },
    WaitingForRequest(Request),
    WaitingForRankList,
    Finished,
}

/// All ranks of one run. The transport operations act on behalf of the running rank.
pub struct World {
    pub processes: Vec<Process>,
    pub expressions: ExpressionTable,
    pub usage: ResourceUsage,
    /// Whether a program has made a call whose result depends on the interleaving.
    pub depends_on_timing: bool,
    running_rank: Rank,
    states: Vec<RankState>,
    scheduler: Scheduler,
    unmatched_sends: ChannelQueues<Message>,
    unmatched_receives: ChannelQueues<Request>,
    rank_lists_by_receiver: FxHashMap<Rank, RankListMessage>,
    /// The number of probes that yielded since any rank last posted a transfer.
    idle_probe_count: usize,
}

impl World {
    pub fn new(processes: Vec<Process>, scheduler: Scheduler, usage: ResourceUsage) -> Self {
        Self {
            states: vec![RankState::Runnable; processes.len()],
            expressions: ExpressionTable::new(processes.len() as u32),
            processes,
            usage,
            scheduler,
            depends_on_timing: false,
            running_rank: 0,
            unmatched_sends: ChannelQueues(FxHashMap::default()),
            unmatched_receives: ChannelQueues(FxHashMap::default()),
            rank_lists_by_receiver: FxHashMap::default(),
            idle_probe_count: 0,
        }
    }

    /// Makes the scheduler's next rank the running one, or returns `None` if no rank is runnable.
    pub fn switch_rank(&mut self) -> Option<Rank> {
        self.running_rank = self.scheduler.pop_runnable()?;
        Some(self.running_rank)
    }

    fn get_running_process(&self) -> &Process {
        &self.processes[self.running_rank as usize]
    }

    pub fn allocate_scratch(&mut self, bytes: u64) -> Result<Buffer, VerificationError> {
        Ok(self.processes[self.running_rank as usize].allocate_scratch(bytes, &mut self.usage)?)
    }

    pub fn copy(&mut self, from: Span, to: Span) -> Result<(), VerificationError> {
        self.processes[self.running_rank as usize].combine_spans(from, to, &mut self.usage, |new, _, _| Ok(new))
    }

    /// Replaces `right` by `left ⊕ right`. Both must consist of whole elements of `element_size` bytes.
    pub fn reduce(&mut self, left: Span, right: Span, element_size: u64) -> Result<(), VerificationError> {
        let rank = self.running_rank;
        let process = &mut self.processes[rank as usize];
        for span in [left, right] {
            if span.len > 0 && !(span.offset.is_multiple_of(element_size) && span.len.is_multiple_of(element_size)) {
                return Err(
                    process.report_misuse(format!("reduces {span}, which splits an element of {element_size} bytes"))
                );
            }
        }
        process.combine_spans(left, right, &mut self.usage, |left, right, usage| {
            self.expressions.reduce(left, right, rank, usage)
        })
    }

    pub fn send(&mut self, to: Rank, tag: Tag, span: Span, mode: SendMode) -> Result<Request, VerificationError> {
        let send = PostedTransfer { access: Access::Read, peer: to, tag, span };
        let request = self.post_send(send)?;
        let process = &mut self.processes[self.running_rank as usize];
        process.blocking_send = (mode == SendMode::Blocking).then_some(request);
        let message = Message {
            send,
            unbuffered_request: (!process.is_complete(request)).then_some(request),
            fragments: process.read(span).collect(),
            entered_ranks: process.entered_ranks.clone(),
        };
        self.usage.add_memory(message.fragments.len() * size_of::<Fragment>())?;
        let channel = Channel { sender: self.running_rank, receiver: to, tag };
        match self.unmatched_receives.pop(channel, &mut self.usage) {
            Some(receive_request) => self.deliver_message(self.running_rank, message, receive_request)?,
            None => self.unmatched_sends.push(channel, message, &mut self.usage)?,
        }
        Ok(request)
    }

    pub fn receive(&mut self, from: Rank, tag: Tag, span: Span) -> Result<Request, VerificationError> {
        let request = self.post_transfer(PostedTransfer { access: Access::Write, peer: from, tag, span })?;
        let channel = Channel { sender: from, receiver: self.running_rank, tag };
        match self.unmatched_sends.pop(channel, &mut self.usage) {
            Some(message) => self.deliver_message(from, message, request)?,
            None => self.unmatched_receives.push(channel, request, &mut self.usage)?,
        }
        Ok(request)
    }

    pub fn wait_all(&mut self, requests: &[Request]) -> Result<Poll<()>, VerificationError> {
        let process = &mut self.processes[self.running_rank as usize];
        // The request posted last tends to complete last, so waiting for it avoids most wake-ups.
        if let Some(&request) = requests.iter().rfind(|&&request| !process.is_complete(request)) {
            process.get_transfer(request)?;
            return Ok(self.suspend_rank(RankState::WaitingForRequest(request)));
        }
        for &request in requests {
            process.release_request(request, &mut self.usage)?;
        }
        Ok(Poll::Ready(()))
    }

    pub fn probe(&mut self, from: Rank, tag: Tag) -> Result<Poll<bool>, VerificationError> {
        self.check_peer(from)?;
        self.depends_on_timing = true;
        let has_yielded = self.states[self.running_rank as usize] == RankState::Probing { from, tag };
        if !has_yielded && self.scheduler.should_yield() {
            self.idle_probe_count += 1;
            self.scheduler.push_runnable(self.running_rank);
            let pending = self.suspend_rank(RankState::Probing { from, tag });
            let is_livelock = self.idle_probe_count > IDLE_PROBE_BASE + IDLE_PROBES_PER_RANK * self.processes.len();
            return if is_livelock { Err(self.report_deadlock()) } else { Ok(pending) };
        }
        self.states[self.running_rank as usize] = RankState::Runnable;
        let is_sent = self.unmatched_sends.0.contains_key(&Channel { sender: from, receiver: self.running_rank, tag });
        Ok(Poll::Ready(is_sent && !self.scheduler.should_delay_message()))
    }

    pub fn send_rank_list(&mut self, to: Rank, ranks: &RankList) -> Result<Request, VerificationError> {
        let request = self.post_send(PostedTransfer { access: Access::Read, peer: to, tag: 0, span: Span::EMPTY })?;
        self.depends_on_timing = true;
        let unbuffered_request = (!self.get_running_process().is_complete(request)).then_some(request);
        let message = RankListMessage { sender: self.running_rank, unbuffered_request, ranks: ranks.clone() };
        if self.rank_lists_by_receiver.insert(to, message).is_some() {
            let description = format!("sends a rank list to rank {to}, which has not yet received the previous one");
            return Err(self.get_running_process().report_misuse(description));
        }
        if self.states[to as usize] == RankState::WaitingForRankList {
            self.wake_rank(to);
        }
        Ok(request)
    }

    pub fn receive_rank_list(&mut self, ranks: &mut RankList) -> Poll<Rank> {
        let Some(message) = self.rank_lists_by_receiver.remove(&self.running_rank) else {
            return self.suspend_rank(RankState::WaitingForRankList);
        };
        if let Some(request) = message.unbuffered_request {
            self.complete_request(message.sender, request, None);
        }
        *ranks = message.ranks;
        Poll::Ready(message.sender)
    }

    /// Records that the running rank returns from the collective, and checks that it has no pending request.
    pub fn finish_rank(&mut self) -> Result<(), VerificationError> {
        let rank = self.running_rank;
        self.states[rank as usize] = RankState::Finished;
        match self.get_running_process().list_pending_transfers().next() {
            Some(transfer) => Err(VerificationError::LeakedRequest { rank, transfer }),
            None => Ok(()),
        }
    }

    /// Checks, once no rank is runnable, that all ranks have finished and that every message has been received.
    pub fn check_termination(&self) -> Result<(), VerificationError> {
        if self.states.iter().any(|&state| state != RankState::Finished) {
            return Err(self.report_deadlock());
        }
        if let Some((channel, queue)) = self.unmatched_sends.0.iter().min_by_key(|&(channel, _)| channel) {
            return Err(VerificationError::UnmatchedSend { rank: channel.sender, send: queue[0].send });
        }
        match self.rank_lists_by_receiver.keys().min() {
            Some(&rank) => Err(self.processes[rank as usize].report_misuse("never receives the rank list sent to it")),
            None => Ok(()),
        }
    }

    fn check_peer(&self, peer: Rank) -> Result<(), VerificationError> {
        if peer as usize >= self.processes.len() {
            return Err(self
                .get_running_process()
                .report_misuse(format!("addresses rank {peer}, which does not exist")));
        }
        Ok(())
    }

    fn post_transfer(&mut self, transfer: PostedTransfer) -> Result<Request, VerificationError> {
        self.check_peer(transfer.peer)?;
        self.idle_probe_count = 0;
        self.processes[self.running_rank as usize].post_transfer(transfer, &mut self.usage)
    }

    /// Posts a send, and completes it at once if the scheduler buffers it.
    fn post_send(&mut self, send: PostedTransfer) -> Result<Request, VerificationError> {
        let request = self.post_transfer(send)?;
        self.usage.add_message()?;
        if self.scheduler.should_buffer_send() {
            self.complete_request(self.running_rank, request, None);
        }
        Ok(request)
    }

    /// Stores `message` in the span of the matching receive, and completes the requests of both sides.
    fn deliver_message(
        &mut self,
        sender: Rank,
        message: Message,
        receive_request: Request,
    ) -> Result<(), VerificationError> {
        let Message { send, unbuffered_request, fragments, entered_ranks } = message;
        let receiver = &mut self.processes[send.peer as usize];
        let receive = receiver.get_transfer(receive_request)?;
        if send.span.len != receive.span.len {
            return Err(VerificationError::LengthMismatch { rank: sender, send, receive });
        }
        receiver.store_message(receive.span, &fragments, &mut self.usage)?;
        self.usage.release_memory(fragments.len() * size_of::<Fragment>());
        self.complete_request(send.peer, receive_request, entered_ranks);
        if let Some(send_request) = unbuffered_request {
            self.complete_request(sender, send_request, None);
        }
        Ok(())
    }

    fn complete_request(&mut self, rank: Rank, request: Request, entered_ranks: EnteredRanks) {
        self.processes[rank as usize].complete_request(request, entered_ranks);
        if self.states[rank as usize] == RankState::WaitingForRequest(request) {
            self.wake_rank(rank);
        }
    }

    fn suspend_rank<T>(&mut self, state: RankState) -> Poll<T> {
        self.states[self.running_rank as usize] = state;
        Poll::Pending
    }

    fn wake_rank(&mut self, rank: Rank) {
        self.states[rank as usize] = RankState::Runnable;
        self.scheduler.push_runnable(rank);
    }

    fn report_deadlock(&self) -> VerificationError {
        let ranks = 0..self.states.len() as Rank;
        let blocked_ranks = ranks.filter_map(|rank| Some(BlockedRank { rank, reason: self.get_wait_reason(rank)? }));
        VerificationError::Deadlock(blocked_ranks.collect())
    }

    fn get_wait_reason(&self, rank: Rank) -> Option<WaitReason> {
        match self.states[rank as usize] {
            RankState::Runnable | RankState::Finished => None,
            RankState::Probing { from, tag } => Some(WaitReason::Probe { from, tag }),
            RankState::WaitingForRankList => Some(WaitReason::RankListReceive),
            RankState::WaitingForRequest(request) => {
                let transfer = self.processes[rank as usize].get_transfer(request).ok()?;
                let rank_list = self.rank_lists_by_receiver.get(&transfer.peer);
                let is_rank_list =
                    rank_list.is_some_and(|list| list.sender == rank && list.unbuffered_request == Some(request));
                Some(if is_rank_list {
                    WaitReason::RankListSend(transfer.peer)
                } else {
                    WaitReason::Transfer(transfer)
                })
            }
        }
    }
}
