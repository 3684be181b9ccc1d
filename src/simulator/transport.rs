//! The [`Transport`] of an exact simulation: MPI's point-to-point calls with SMPI's timing.

use std::{
    cell::RefCell,
    task::{Poll, ready},
};

use super::{
    float::fast_max,
    ids::{Id, MessageId},
    matching::{ANY_SOURCE, Channel, Posting, Side},
    message_cost::{SendCost, TransferCost, compute_copy_time, compute_library_time, compute_reduce_time},
    network::Flow,
    paths::MAX_PATH_WIDTH,
    resources::CHECK_INTERVAL,
    state::{Completion, Event, PendingCall, Process, RankListMessage, SimulationState},
};
use crate::algorithms::{Buffer, LibraryWork, Rank, RankList, Request, SendMode, Span, Stride, Tag, Transport};

/// The request of a send that completed immediately. It refers to no message.
pub(super) const COMPLETED_REQUEST: Request = Request(u32::MAX);

/// Packs a message and a side into a request, with the side in the lowest bit.
fn encode_request(message: MessageId, side: Side) -> Request {
    Request((message.index() as u32) << 1 | side as u32)
}

/// Returns the message of a request, and its [`Side`] as an array index.
fn decode_request(request: Request) -> (MessageId, usize) {
    (MessageId::from_index(request.0 as usize >> 1), request.0 as usize & 1)
}

/// Decodes the requests that refer to a message.
fn decode_requests(requests: &[Request]) -> impl Iterator<Item = (MessageId, usize)> + '_ {
    requests.iter().copied().filter(|&request| request != COMPLETED_REQUEST).map(decode_request)
}

impl<'a> SimulationState<'a> {
    #[inline]
    fn get_current_process(&mut self) -> &mut Process<'a> {
        &mut self.processes[self.current_rank as usize]
    }

    /// Makes room for one more path. The paths of the messages in flight keep their ids.
    #[inline(always)]
    pub fn evict_paths_if_full(&mut self) {
        if self.paths.is_full() {
            let messages = self.matcher.messages.get_used_records().iter();
            let in_flight = messages.filter(|message| message.state.is_sent && !message.state.has_arrived);
            self.paths.evict_unused(in_flight.map(|message| message.path));
        }
    }

    /// Charges the send overhead, posts the send, and launches the message if its protocol allows.
    ///
    /// The message represents `weight` equal ones that are posted in a row. It is 1 except in an estimate.
    #[inline(always)]
    pub fn post_send(&mut self, channel: Channel, receiver: Rank, bytes: u64, mode: SendMode, weight: u32) -> Request {
        self.evict_paths_if_full();
        let destination = self.processes[receiver as usize].endpoint;
        let process = &mut self.processes[self.current_rank as usize];
        let cost = self.costs.get(bytes, process.overheads);
        let SendCost { protocol, overhead } = cost.get_send_cost(mode);
        process.clock += overhead;
        let width = weight.min(MAX_PATH_WIDTH);
        let path_id = match self.paths.find_wide_path(process.endpoint, destination, cost.is_delayed(), width) {
            Ok(path_id) => path_id,
            Err(error) => {
                self.route_error.get_or_insert(error);
                return COMPLETED_REQUEST;
            }
        };
        let clock = process.clock;
        let Posting { message: id, is_matched } = self.matcher.post(channel, Side::Send, clock);
        let (message, path) = (&mut self.matcher.messages[id], self.paths.get(path_id));
        (message.path, message.sender, message.receiver) = (path_id, self.current_rank, receiver);
        TransferCost { delay: message.delay, work: message.work } = cost.compute_transfer_cost(path);
        if weight > 1 {
            message.work *= f64::from(weight) / f64::from(width);
            process.clock += f64::from(weight - 1) * overhead;
        }
        (message.state.is_sent, message.state.protocol) = (true, protocol);
        message.state.has_open_request[Side::Send as usize] = protocol.blocks_sender();
        let path_length = path.count_elements();
        if !protocol.waits_for_receive() {
            // The receiver runs ahead on its own clock, so it may already have posted at a later time.
            message.time = clock;
        }
        if !protocol.waits_for_receive() || is_matched {
            self.launch_message(id, clock);
        }
        if let Some(recorder) = &mut self.recorder {
            recorder.record_send(id, bytes);
        }
        let counters = &mut self.counters;
        counters.message_count += 1;
        if path_length > counters.max_path_length || counters.message_count.is_multiple_of(CHECK_INTERVAL as u64) {
            counters.max_path_length = counters.max_path_length.max(path_length);
            self.check_resource_limits();
        }
        if protocol.blocks_sender() { encode_request(id, Side::Send) } else { COMPLETED_REQUEST }
    }

    /// Posts a receive, which takes no time, and launches the matching message if it was waiting for the receive.
    /// Completing it costs `weight` receive overheads.
    #[inline(always)]
    pub fn post_receive(&mut self, channel: Channel, sender: Rank, bytes: u64, weight: f64) -> Request {
        let Process { clock, overheads, .. } = *self.get_current_process();
        let Posting { message: id, is_matched } = self.matcher.post(channel, Side::Receive, clock);
        let message = &mut self.matcher.messages[id];
        message.receive_overhead = weight * self.costs.get(bytes, overheads).receive_overhead;
        message.state.has_open_request[Side::Receive as usize] = true;
        if !is_matched {
            (message.sender, message.receiver) = (sender, self.current_rank);
            // Ids are dense, so the table of messages cannot grow by a whole interval without a check.
            if id.index() % CHECK_INTERVAL == CHECK_INTERVAL - 1 {
                self.check_resource_limits();
            }
        } else if message.state.protocol.waits_for_receive() {
            self.launch_message(id, clock);
        }
        encode_request(id, Side::Receive)
    }

    /// Sets the departure to the later of `clock` and the first posting, and schedules the flow after the delay.
    #[inline(always)]
    fn launch_message(&mut self, id: MessageId, clock: f64) {
        let message = &mut self.matcher.messages[id];
        message.time = fast_max(message.time, clock);
        let flow = Flow { work: message.work, path: message.path, message: id };
        self.events.schedule(message.time + message.delay, Event::StartFlow(flow));
    }

    /// Marks the requests whose messages have not arrived as awaited, and returns their number.
    #[inline]
    fn mark_awaited(&mut self, requests: &[Request]) -> u32 {
        let mut awaited_count = 0;
        for (id, side) in decode_requests(requests) {
            let state = &mut self.matcher.messages[id].state;
            state.is_awaited[side] = !state.has_arrived;
            awaited_count += u32::from(!state.has_arrived);
        }
        awaited_count
    }

    /// Closes one side's request for a message that has arrived. The last open request releases the message.
    #[inline]
    fn close_request(&mut self, id: MessageId, side: usize) -> Completion {
        let message = &mut self.matcher.messages[id];
        message.state.has_open_request[side] = false;
        let overhead = message.state.protocol.get_completion_overhead(message.receive_overhead);
        let completion = Completion { time: message.time, overhead };
        if !message.state.has_open_request[1 - side] {
            self.matcher.messages.release(id);
        }
        completion
    }

    /// `MPI_Waitall`: blocks until all messages have arrived, and advances the rank's clock past their overheads.
    #[inline]
    fn wait_all(&mut self, requests: &[Request]) -> Poll<()> {
        if self.get_current_process().pending_call != PendingCall::Wait {
            let awaited_count = self.mark_awaited(requests);
            if awaited_count > 0 {
                let process = self.get_current_process();
                (process.awaited_count, process.pending_call) = (awaited_count, PendingCall::Wait);
                return Poll::Pending;
            }
        }
        let (mut clock, mut last_arrival) = (self.get_current_process().clock, 0.0);
        for (id, side) in decode_requests(requests) {
            let completion = self.close_request(id, side);
            last_arrival = fast_max(last_arrival, completion.time);
            if completion.overhead > 0.0 {
                self.completions.push(completion);
            }
        }
        // The rank pays the overheads in order of arrival, overlapped with the transfer of later messages.
        if !self.completions.is_empty() {
            self.completions.sort_unstable_by(|a, b| a.time.total_cmp(&b.time));
            for completion in &self.completions {
                clock = clock.max(completion.time) + completion.overhead;
            }
            self.completions.clear();
        }
        let process = self.get_current_process();
        (process.clock, process.pending_call) = (fast_max(clock, last_arrival), PendingCall::None);
        Poll::Ready(())
    }

    /// `MPI_Iprobe`: spends the probe time, then tests for an unmatched send that has been posted by then.
    fn probe(&mut self, channel: Channel) -> Poll<bool> {
        if self.get_current_process().pending_call != PendingCall::Probe {
            // The shared multiplier must be read at the rank's own time.
            ready!(self.wait_for_network_clock());
            self.get_current_process().clock += f64::from(self.probe_multiplier) * self.constants.probe_seconds;
            self.get_current_process().pending_call = PendingCall::Probe;
        }
        ready!(self.wait_for_network_clock());
        self.get_current_process().pending_call = PendingCall::None;
        let is_found =
            self.matcher.find_unmatched_send(channel).is_some_and(|send| send.time <= self.compute_horizon());
        self.probe_multiplier =
            if is_found { 1 } else { self.probe_multiplier + u32::from(self.constants.probes_back_off) };
        self.counters.message_count += 1;
        self.counters.probe_count += 1;
        if self.counters.message_count.is_multiple_of(CHECK_INTERVAL as u64) {
            self.check_resource_limits();
        }
        Poll::Ready(is_found)
    }

    /// Blocks the rank until the network's clock has reached the rank's clock.
    fn wait_for_network_clock(&mut self) -> Poll<()> {
        let clock = self.get_current_process().clock;
        if clock <= self.compute_horizon() {
            return Poll::Ready(());
        }
        self.events.schedule(clock, Event::WakeRank(self.current_rank));
        Poll::Pending
    }

    /// Receives a rank list from any source into `ranks`, and returns the sender.
    fn receive_rank_list(&mut self, ranks: &mut RankList) -> Poll<Rank> {
        let receiver = self.current_rank;
        let request = match self.get_current_process().pending_call {
            PendingCall::ReceiveRankList(request) => request,
            _ => self.post_receive(Channel::new(ANY_SOURCE, receiver, 0), receiver, 0, 1.0),
        };
        // The size, and with it the receive overhead, is known only once the list has been sent.
        let bytes = self.rank_lists.get(&receiver).map_or(0, |list| list.bytes);
        let overheads = self.get_current_process().overheads;
        let message = &mut self.matcher.messages[decode_request(request).0];
        message.receive_overhead = self.costs.get(bytes, overheads).receive_overhead;
        let sender = message.sender;
        if self.wait_all(&[request]).is_pending() {
            self.get_current_process().pending_call = PendingCall::ReceiveRankList(request);
            return Poll::Pending;
        }
        *ranks = self.rank_lists.remove(&receiver).expect("a rank list is stored before its message is sent").ranks;
        Poll::Ready(sender)
    }
}

impl Transport for RefCell<SimulationState<'_>> {
    fn send(&self, to: Rank, tag: Tag, data: Span, mode: SendMode) -> Request {
        let mut state = self.borrow_mut();
        let channel = Channel::new(state.current_rank, to, tag);
        state.post_send(channel, to, data.len, mode, 1)
    }

    fn receive(&self, from: Rank, tag: Tag, into: Span) -> Request {
        let mut state = self.borrow_mut();
        let channel = Channel::new(from, state.current_rank, tag);
        state.post_receive(channel, from, into.len, 1.0)
    }

    fn wait_all(&self, requests: &[Request]) -> Poll<()> {
        self.borrow_mut().wait_all(requests)
    }

    fn probe(&self, from: Rank, tag: Tag) -> Poll<bool> {
        let mut state = self.borrow_mut();
        let channel = Channel::new(from, state.current_rank, tag);
        state.probe(channel)
    }

    fn pause(&self, seconds: f64) {
        self.borrow_mut().get_current_process().clock += seconds;
    }

    fn send_rank_list(&self, to: Rank, ranks: &RankList, wire_bytes: u64) -> Request {
        let mut state = self.borrow_mut();
        state.rank_lists.insert(to, RankListMessage { bytes: wire_bytes, ranks: ranks.clone() });
        state.post_send(Channel::new(ANY_SOURCE, to, 0), to, wire_bytes, SendMode::Blocking, 1)
    }

    fn receive_rank_list(&self, ranks: &mut RankList) -> Poll<Rank> {
        self.borrow_mut().receive_rank_list(ranks)
    }

    fn allocate_scratch(&self, _: u64) -> Buffer {
        let scratch_count = &mut self.borrow_mut().counters.scratch_count;
        *scratch_count = scratch_count.wrapping_add(1);
        Buffer::Scratch(*scratch_count)
    }

    fn copy(&self, from: Span, _: Span, stride: Stride) {
        let mut state = self.borrow_mut();
        state.get_current_process().clock += compute_copy_time(state.constants, from, stride);
    }

    fn reduce(&self, left: Span, _: Span) {
        let mut state = self.borrow_mut();
        state.get_current_process().clock += compute_reduce_time(state.constants, left);
    }

    fn perform_library_work(&self, work: LibraryWork) {
        let mut state = self.borrow_mut();
        state.get_current_process().clock += compute_library_time(state.constants, work);
    }
}
