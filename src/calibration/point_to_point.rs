//! Simulates the two point-to-point benchmarks: the ping-pong, and the stream of one or more pairs of ranks.

use itertools::{Itertools, chain};

use super::curve::{Curve, Piece};
use crate::{
    algorithms::{Algorithm, Choice, Collective, Comm, Operands, Program, Span},
    measurements::{Pattern, STREAM_WINDOW},
    platform::{AffineCost, Cluster, HostId, Placement},
    simulator::{Error, Run, Simulator},
};

/// The approximate sizes in bytes at which real network adapters stop inlining data, and start pipelining it.
const TYPICAL_BREAKPOINTS: [u64; 2] = [256, 256 << 10];

static ONE_WAY: Algorithm = Algorithm::new(Collective::Bcast, "one_way", "Half a ping-pong", run_one_way);
static STREAM: Algorithm =
    Algorithm::new(Collective::Bcast, "stream", "A window of messages, acknowledged", run_stream);

/// Sends one message from rank 0 to rank 1.
fn run_one_way<'a>(comm: Comm<'a>, Operands { output: data, .. }: Operands<'a>, _: Choice) -> Program<'a> {
    Box::pin(async move { if comm.rank() == 0 { comm.send(1, data).await } else { comm.receive(0, data).await } })
}

/// Sends a window of concurrent messages from each rank of the lower half to its peer in the upper half, which
/// acknowledges them, as `osu_bw` and `osu_mbw_mr` do.
fn run_stream<'a>(comm: Comm<'a>, Operands { output: data, .. }: Operands<'a>, _: Choice) -> Program<'a> {
    Box::pin(async move {
        let (mut window, acknowledgement, pair_count) = (comm.transfers(), Span::EMPTY, comm.size() / 2);
        let peer = (comm.rank() + pair_count) % comm.size();
        if comm.rank() < pair_count {
            (0..STREAM_WINDOW).for_each(|_| window.send(peer, data));
            window.await;
            comm.receive(peer, acknowledgement).await;
        } else {
            (0..STREAM_WINDOW).for_each(|_| window.receive(peer, data));
            window.await;
            comm.send(peer, acknowledgement).await;
        }
    })
}

/// A cluster whose ranks form pairs across two hosts.
pub struct RankPairs {
    cluster: Cluster,
    pair_count: u32,
}

impl RankPairs {
    /// Places `pair_count` ranks on each of `hosts`, which may be equal. A ping-pong has one pair.
    pub fn new(cluster: &Cluster, hosts: [HostId; 2], pair_count: u32) -> Self {
        let placement = Placement::from_slots(hosts.into_iter().map(|host| (host, pair_count)));
        Self { cluster: cluster.with_placement(placement.expect("the reader limits the pair count")), pair_count }
    }

    /// Returns the simulated seconds per message of all streams together, or for any other `pattern` of a ping-pong.
    pub fn simulate_message(&self, pattern: Pattern, bytes: u64) -> Result<f64, Error> {
        let (algorithm, message_count) =
            if pattern == Pattern::Stream { (&STREAM, STREAM_WINDOW * self.pair_count) } else { (&ONE_WAY, 1) };
        let (choice, mut simulator) = (Choice::new(algorithm), Simulator::new(&self.cluster));
        let call = simulator.call(2 * self.pair_count, bytes);
        Ok(simulator.time(&Run::new(choice, call, &choice))? / f64::from(message_count))
    }

    /// Returns the simulated ping-pong as a curve, with the model's breakpoints and [`TYPICAL_BREAKPOINTS`].
    pub fn simulate_curve(&self) -> Result<Curve, Error> {
        let breakpoints = chain!([0], self.cluster.constants().list_size_breakpoints(), TYPICAL_BREAKPOINTS).sorted();
        // Nearby sizes are the same threshold, counted with and without the envelope.
        let mut breakpoints = breakpoints.dedup_by(|&lower, &upper| upper - lower <= lower / 8 + 16).collect_vec();
        // The last piece is unbounded, so its line is sampled up to four times its start.
        breakpoints.push(breakpoints[breakpoints.len() - 1].saturating_mul(4));

        let mut pieces = Vec::new();
        for (min_bytes, end_bytes) in breakpoints.into_iter().tuple_windows() {
            // Both samples lie in the upper half of the piece, away from any threshold that was merged with its start.
            let (lower_bytes, upper_bytes) = (min_bytes + (end_bytes - min_bytes) / 2, end_bytes - 1);
            let lower_seconds = self.simulate_message(Pattern::PingPong, lower_bytes)?;
            let upper_seconds = self.simulate_message(Pattern::PingPong, upper_bytes)?;
            // The fit scales both coefficients, so they must be positive.
            let slope = (upper_seconds - lower_seconds) / (upper_bytes - lower_bytes) as f64;
            let seconds_per_byte = slope.max(f64::EPSILON);
            let seconds = (lower_seconds - seconds_per_byte * lower_bytes as f64).max(1e-9);
            pieces.push(Piece { min_bytes, line: AffineCost { seconds, seconds_per_byte } });
        }
        Ok(Curve { pieces })
    }
}
