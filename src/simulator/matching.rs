//! MPI message matching: pairs the sends and receives of each channel in the order posted, in constant time.

use super::{
    ids::{Id, MessageId, PathId, define_id},
    message_cost::Protocol,
    slab::{Slab, hash_to_bucket},
};
use crate::algorithms::{Rank, Tag};

/// The source of a rank list, which is received from any rank. It is the largest rank that a [`Channel`] can hold.
pub(super) const ANY_SOURCE: Rank = (1 << 28) - 1;

/// The hash table starts with this many buckets per rank, and grows by this factor, so that chains stay short.
const BUCKET_FACTOR: usize = 8;

/// The envelope on which messages match: source (28 bits), tag (8 bits) and destination (28 bits).
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Channel(u64);

impl Channel {
    #[inline]
    pub fn new(source: Rank, destination: Rank, tag: Tag) -> Self {
        Self(u64::from(source) << 36 | u64::from(tag) << 28 | u64::from(destination))
    }
}

/// One side of a message. Cast to `usize`, it indexes the arrays of [`MessageState`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Side {
    #[default]
    Send,
    Receive,
}

/// One point-to-point message. The side that is posted first creates the record, and the other side completes it.
#[derive(Clone, Copy, Default)]
pub(super) struct Message {
    /// The time of the latest transition, in seconds: first the posting, then the departure, then the arrival.
    pub time: f64,
    /// Seconds from the departure until the flow starts to use bandwidth.
    pub delay: f64,
    /// The initial [`Flow::work`](super::network::Flow::work).
    pub work: f64,
    /// The receiver's overhead in seconds, if the protocol charges one.
    pub receive_overhead: f64,
    pub path: PathId,
    pub sender: Rank,
    pub receiver: Rank,
    /// The next message in the queue of unmatched messages.
    next: MessageId,
    pub state: MessageState,
}

/// The flags of a message. The alignment lets one store reset them all.
#[derive(Clone, Copy, Default)]
#[repr(align(8))]
pub(super) struct MessageState {
    pub is_sent: bool,
    /// Valid once the message is sent.
    pub protocol: Protocol,
    pub has_arrived: bool,
    /// Per side: whether the rank holds a request that it has not finished waiting for.
    pub has_open_request: [bool; 2],
    /// Per side: whether the rank is blocked on the message.
    pub is_awaited: [bool; 2],
}

/// The result of [`MessageMatcher::post`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Posting {
    pub message: MessageId,
    /// Whether the other side had already been posted.
    pub is_matched: bool,
}

define_id!(QueueId);

/// The unmatched messages of a channel, oldest first. They are all of one side, since opposite sides would match.
#[derive(Clone, Copy, Default)]
struct Queue {
    channel: Channel,
    side: Side,
    first: MessageId,
    last: MessageId,
    next_in_bucket: QueueId,
}

/// The messages of a run, and a hash table from channel to queue.
///
/// Most queues are removed after one message, so the table uses separate chaining, where removal is cheapest.
#[derive(Default)]
pub(super) struct MessageMatcher {
    pub messages: Slab<MessageId, Message>,
    queues: Slab<QueueId, Queue>,
    /// The first queue of each chain.
    buckets: Vec<QueueId>,
}

impl MessageMatcher {
    /// Removes all messages, and sizes the hash table for `rank_count` ranks.
    pub fn reset(&mut self, rank_count: u32) {
        self.messages.clear();
        self.queues.clear();
        self.buckets.clear();
        self.buckets.resize((BUCKET_FACTOR * rank_count as usize).next_power_of_two(), QueueId::NONE);
    }

    /// Posts one side of a message. It matches the channel's oldest message of the opposite side if there is one,
    /// and otherwise creates a message with the posting time `time`.
    #[inline(always)]
    pub fn post(&mut self, channel: Channel, side: Side, time: f64) -> Posting {
        let bucket = hash_to_bucket(channel.0, self.buckets.len());
        let (previous, queue) = self.find_queue(bucket, channel);
        if queue != QueueId::NONE && self.queues[queue].side != side {
            let Queue { first, last, next_in_bucket, .. } = self.queues[queue];
            if first == last {
                if previous == QueueId::NONE {
                    self.buckets[bucket] = next_in_bucket;
                } else {
                    self.queues[previous].next_in_bucket = next_in_bucket;
                }
                self.queues.release(queue);
            } else {
                self.queues[queue].first = self.messages[first].next;
            }
            return Posting { message: first, is_matched: true };
        }
        let message = self.messages.allocate();
        (self.messages[message].time, self.messages[message].state) = (time, MessageState::default());
        if queue == QueueId::NONE {
            let next_in_bucket = self.buckets[bucket];
            self.buckets[bucket] =
                self.queues.insert(Queue { channel, side, first: message, last: message, next_in_bucket });
            if 2 * self.queues.get_peak_count() > self.buckets.len() {
                self.rehash();
            }
        } else {
            let old_last = std::mem::replace(&mut self.queues[queue].last, message);
            self.messages[old_last].next = message;
        }
        Posting { message, is_matched: false }
    }

    /// Returns the message that the next receive on `channel` would match.
    pub fn find_unmatched_send(&self, channel: Channel) -> Option<&Message> {
        let (_, queue) = self.find_queue(hash_to_bucket(channel.0, self.buckets.len()), channel);
        (queue != QueueId::NONE && self.queues[queue].side == Side::Send)
            .then(|| &self.messages[self.queues[queue].first])
    }

    pub fn get_peak_queue_count(&self) -> usize {
        self.queues.get_peak_count()
    }

    /// Returns the predecessor of the channel's queue in its chain, and that queue. Either may be `NONE`.
    #[inline(always)]
    fn find_queue(&self, bucket: usize, channel: Channel) -> (QueueId, QueueId) {
        let (mut previous, mut queue) = (QueueId::NONE, self.buckets[bucket]);
        while queue != QueueId::NONE && self.queues[queue].channel != channel {
            (previous, queue) = (queue, self.queues[queue].next_in_bucket);
        }
        (previous, queue)
    }

    /// Moves all queues to a larger hash table.
    #[cold]
    fn rehash(&mut self) {
        let bucket_count = BUCKET_FACTOR * self.buckets.len();
        for mut id in std::mem::replace(&mut self.buckets, vec![QueueId::NONE; bucket_count]) {
            while id != QueueId::NONE {
                let queue = &mut self.queues[id];
                let old_head = std::mem::replace(&mut self.buckets[hash_to_bucket(queue.channel.0, bucket_count)], id);
                id = std::mem::replace(&mut queue.next_in_bucket, old_head);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_matcher() -> MessageMatcher {
        let mut matcher = MessageMatcher::default();
        matcher.reset(2);
        matcher
    }

    /// Posts at time 0, and returns the message's index and whether it matched. Unmatched postings count up from 0.
    fn post(matcher: &mut MessageMatcher, channel: Channel, side: Side) -> (usize, bool) {
        let posting = matcher.post(channel, side, 0.0);
        (posting.message.index(), posting.is_matched)
    }

    /// Two sends create messages 0 and 1, which the first two receives take in that order. The third receive finds
    /// the queue empty and creates message 2, which the third send matches.
    #[test]
    fn messages_of_one_channel_match_in_posting_order() {
        use Side::*;
        let (mut matcher, channel) = (create_matcher(), Channel::new(0, 1, 0));
        let postings = [Send, Send, Receive, Receive, Receive, Send].map(|side| post(&mut matcher, channel, side));
        assert_eq!(postings, [(0, false), (1, false), (0, true), (1, true), (2, false), (2, true)]);
    }

    /// The first four receives differ from the send in source, destination, tag and direction. Only the fifth matches.
    #[test]
    fn source_destination_and_tag_must_all_agree() {
        let mut matcher = create_matcher();
        post(&mut matcher, Channel::new(0, 1, 7), Side::Send);
        let postings = [(2, 1, 7), (0, 2, 7), (0, 1, 8), (1, 0, 7), (0, 1, 7)].map(|(source, destination, tag)| {
            post(&mut matcher, Channel::new(source, destination, tag), Side::Receive)
        });
        assert_eq!(postings, [(1, false), (2, false), (3, false), (4, false), (0, true)]);
    }

    /// Of sends at 1 s and 2 s, a probe sees the first, after one receive the second, and then none. It never sees
    /// the third receive, which stays unmatched.
    #[test]
    fn probe_sees_only_the_oldest_unmatched_send() {
        let (mut matcher, channel) = (create_matcher(), Channel::new(0, 1, 0));
        matcher.post(channel, Side::Send, 1.0);
        matcher.post(channel, Side::Send, 2.0);
        for expected_time in [Some(1.0), Some(2.0), None, None] {
            assert_eq!(matcher.find_unmatched_send(channel).map(|message| message.time), expected_time);
            matcher.post(channel, Side::Receive, 3.0);
        }
    }

    /// Two ranks start with 16 buckets, so 100 channels rehash twice: at the 9th queue and at the 65th.
    #[test]
    fn queues_survive_rehashing() {
        let mut matcher = create_matcher();
        for source in 0..100 {
            post(&mut matcher, Channel::new(source, 0, 0), Side::Send);
        }
        assert_eq!(matcher.buckets.len(), 1024);
        for source in (0..100).rev() {
            assert_eq!(post(&mut matcher, Channel::new(source, 0, 0), Side::Receive), (source as usize, true));
        }
    }
}
