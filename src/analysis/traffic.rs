//! A summary of the messages that one algorithm sends in one call.

use crate::{
    algorithms::Choice,
    evaluation::{RunTime, run_or_estimate},
    platform::Cluster,
    simulator::{Error, Run, Simulator},
};

/// The effort up to which a run is traced. A report traces only two runs, and one of this effort takes about ten
/// seconds.
const MAX_TRACED_EFFORT: u64 = 20_000_000;

/// The time and the network traffic of one run.
#[derive(Clone, Debug)]
pub struct TrafficProfile {
    pub choice: Choice,
    pub time: RunTime,
    /// `None` if the run is too large to trace. An estimate skips most messages, so it has no trace.
    pub traffic: Option<Traffic>,
}

/// The statistics of a trace.
#[derive(Clone, Debug)]
pub struct Traffic {
    /// The length of the longest chain of messages in which each waits for the previous one.
    pub round_count: u32,
    pub message_count: usize,
    /// The payload of all messages.
    pub bytes: u64,
    /// The shared link that needs the most time for its payload. `None` if no message crosses a shared link.
    pub busiest_link: Option<LinkLoad>,
}

/// The payload that crosses one link during a run.
#[derive(Clone, Debug)]
pub struct LinkLoad {
    /// The link's name in the platform file.
    pub name: String,
    pub bytes: u64,
}

impl TrafficProfile {
    /// Times `run`, and traces it if the time is exact. Returns `None` if even an estimate exceeds a resource limit.
    pub fn compute(cluster: &Cluster, run: &Run) -> Result<Option<Self>, Error> {
        let estimate = run_or_estimate(&mut Simulator::new(cluster), run, f64::INFINITY, MAX_TRACED_EFFORT)?;
        let Some(time) = RunTime::from_estimate(&estimate) else { return Ok(None) };
        let traffic = if time.is_exact { Traffic::trace(cluster, run)? } else { None };
        Ok(Some(Self { choice: run.choice, time, traffic }))
    }
}

impl Traffic {
    /// Returns `None` if the trace exceeds the memory limit, although the run alone does not.
    fn trace(cluster: &Cluster, run: &Run) -> Result<Option<Self>, Error> {
        let trace = match Simulator::new(cluster).record_trace(run) {
            Err(Error::TooLarge(_)) => return Ok(None),
            result => result?,
        };
        let busiest_link = trace.find_busiest_link(cluster).map_err(Box::new)?;
        Ok(Some(Self {
            round_count: trace.count_rounds(),
            message_count: trace.transfers.len(),
            bytes: trace.count_bytes(),
            busiest_link: busiest_link.map(|(link, bytes)| LinkLoad { name: cluster.format_link_name(link), bytes }),
        }))
    }
}
