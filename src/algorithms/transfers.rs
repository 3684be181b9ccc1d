//! Point-to-point communication, as futures.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll},
};

use smallvec::SmallVec;

use super::{Comm, Rank, Request, SendMode, Span, Transport, sampling::Operation};

/// The maximum number of pieces into which [`Parameter::Split`](super::Parameter::Split) divides a message. A longer
/// message is sent whole, because the overhead of its requests would outweigh the gain.
pub(super) const MAX_SPLIT_PIECES: u64 = 32;

/// A set of pending sends and receives. Awaiting it is `MPI_Waitall`, after which it is empty and can be reused.
#[must_use = "transfers must be waited for"]
pub struct Transfers<'c> {
    comm: &'c Comm<'c>,
    requests: SmallVec<Request, 8>,
}

impl Transfers<'_> {
    /// `MPI_Isend`.
    #[inline]
    pub fn send(&mut self, to: Rank, data: Span) {
        self.send_with_mode(to, data, SendMode::Immediate);
    }

    #[inline]
    fn send_with_mode(&mut self, to: Rank, data: Span, mode: SendMode) {
        if self.should_split(data) {
            self.post_pieces(data, &|comm, piece| comm.post_send(to, piece, SendMode::Immediate));
        } else {
            self.send_unsplit(to, data, mode);
        }
    }

    /// Sends one message regardless of the split size. See [`Comm::post_send`].
    #[inline]
    pub(super) fn send_unsplit(&mut self, to: Rank, data: Span, mode: SendMode) {
        self.requests.push(self.comm.post_send(to, data, mode));
    }

    /// `MPI_Irecv` of a message that is exactly as long as `into`.
    #[inline]
    pub fn receive(&mut self, from: Rank, into: Span) {
        if self.should_split(into) {
            self.post_pieces(into, &|comm, piece| comm.post_receive(from, piece));
        } else {
            self.requests.push(self.comm.post_receive(from, into));
        }
    }

    fn should_split(&self, message: Span) -> bool {
        let split_bytes = u64::from(self.comm.split_bytes);
        message.len <= split_bytes * MAX_SPLIT_PIECES && message.len > split_bytes
    }

    /// Posts `message` in pieces of nearly equal length. A short last piece would get the low bandwidth of short
    /// messages.
    #[inline(never)]
    fn post_pieces(&mut self, message: Span, post: &dyn Fn(&Comm, Span) -> Request) {
        let piece_bytes = message.len.div_ceil(message.len.div_ceil(self.comm.split_bytes.into()));
        self.comm.for_each_alike(Operation::Message, message.len.div_ceil(piece_bytes) as u32, |index| {
            let offset = u64::from(index) * piece_bytes;
            self.requests.push(post(self.comm, message.subspan(offset, piece_bytes.min(message.len - offset))));
        });
    }
}

impl Future for Transfers<'_> {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        if !self.requests.is_empty() {
            std::task::ready!(self.comm.transport.wait_all(&self.requests));
            self.requests.clear();
        }
        Poll::Ready(())
    }
}

impl<'a> Comm<'a> {
    /// Returns an empty set of transfers.
    #[inline]
    pub fn transfers(&self) -> Transfers<'_> {
        Transfers { comm: self, requests: SmallVec::new() }
    }

    /// `MPI_Send`. The result must be awaited before any other transfer is posted.
    #[inline]
    pub fn send(&self, to: Rank, data: Span) -> Transfers<'_> {
        let mut transfers = self.transfers();
        transfers.send_with_mode(to, data, SendMode::Blocking);
        transfers
    }

    /// `MPI_Irecv`, or `MPI_Recv` if the result is awaited at once.
    #[inline]
    pub fn receive(&self, from: Rank, into: Span) -> Transfers<'_> {
        let mut transfers = self.transfers();
        transfers.receive(from, into);
        transfers
    }

    /// `MPI_Sendrecv`.
    #[inline]
    pub fn send_receive(&self, to: Rank, data: Span, from: Rank, into: Span) -> Transfers<'_> {
        let mut transfers = self.transfers();
        transfers.send(to, data);
        transfers.receive(from, into);
        transfers
    }

    /// `MPI_Sendrecv` with `peer` as both destination and source.
    #[inline]
    pub fn swap(&self, peer: Rank, data: Span, into: Span) -> Transfers<'_> {
        self.send_receive(peer, data, peer, into)
    }

    /// `MPI_Sendrecv` with any number of peers. It posts the first send, then all receives, and then the other sends.
    #[inline]
    pub fn post_round(
        &self,
        mut sends: impl Iterator<Item = (Rank, Span)>,
        receives: impl Iterator<Item = (Rank, Span)>,
    ) -> Transfers<'_> {
        let mut transfers = self.transfers();
        if let Some((to, data)) = sends.next() {
            transfers.send(to, data);
        }
        receives.for_each(|(from, into)| transfers.receive(from, into));
        sends.for_each(|(to, data)| transfers.send(to, data));
        transfers
    }

    /// Sends `data` on rank `from` to `into` on rank `to`. It does nothing on other ranks, or if `from` equals `to`.
    pub(super) fn transfer_between(&self, from: Rank, data: Span, to: Rank, into: Span) -> Transfers<'_> {
        match self.rank() {
            rank if rank == from && from != to => self.send(to, data),
            rank if rank == to && from != to => self.receive(from, into),
            _ => self.transfers(),
        }
    }

    /// `MPI_Iprobe`: whether `from` has sent a message that no receive has matched yet.
    pub async fn probe(&self, from: Rank) -> bool {
        poll_fn(|_| self.transport.probe(self.get_world_rank(from), self.tag)).await
    }

    /// Posts one send regardless of the split size, so the peer must receive it with [`Self::post_receive`].
    #[inline]
    pub(super) fn post_send(&self, to: Rank, data: Span, mode: SendMode) -> Request {
        self.transport.send(self.get_world_rank(to), self.tag, data, mode)
    }

    /// Posts one receive regardless of the split size.
    #[inline]
    pub(super) fn post_receive(&self, from: Rank, into: Span) -> Request {
        self.transport.receive(self.get_world_rank(from), self.tag, into)
    }

    /// `MPI_Wait`.
    #[inline]
    pub(super) fn wait(&self, request: Request) -> impl Future<Output = ()> + use<'a> {
        let transport: &dyn Transport = self.transport;
        poll_fn(move |_| transport.wait_all(&[request]))
    }
}
