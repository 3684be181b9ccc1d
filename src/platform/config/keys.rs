//! Classifies the configuration keys of all SimGrid releases as modelled, fixed or ignored.

use strum::{EnumMessage, VariantArray};

use super::{Model, SettingOrigin};
use crate::{platform::limits, text};

/// A setting that affects times and is modelled. [`Constants`](crate::platform::Constants) describes each.
///
/// Displays as its name in SimGrid 4.1. The `serialize` attributes list its names in earlier releases.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::IntoStaticStr, EnumMessage, VariantArray,
)]
pub enum SettingKey {
    #[strum(to_string = "network/latency-factor", serialize = "smpi/lat-factor")]
    LatencyFactor,
    #[strum(to_string = "network/bandwidth-factor", serialize = "smpi/bw-factor")]
    BandwidthFactor,
    #[strum(to_string = "smpi/async-small-thresh")]
    #[strum(serialize = "smpi/async-small-thres", serialize = "smpi/async-small-threshold")]
    EagerThreshold,
    #[strum(to_string = "smpi/send-is-detached-thresh", serialize = "smpi/send-is-detached-thres")]
    DetachedThreshold,
    #[strum(to_string = "smpi/os")]
    SendOverhead,
    #[strum(to_string = "smpi/ois")]
    IsendOverhead,
    #[strum(to_string = "smpi/or")]
    ReceiveOverhead,
    #[strum(to_string = "network/weight-S")]
    WeightS,
    #[strum(to_string = "network/TCP-gamma", serialize = "TCP-gamma")]
    TcpGamma,
    #[strum(to_string = "network/crosstraffic", serialize = "fullduplex")]
    CrossTraffic,
    #[strum(to_string = "network/loopback-bw")]
    LoopbackBandwidth,
    #[strum(to_string = "network/loopback-lat")]
    LoopbackLatency,
    #[strum(to_string = "smpi/iprobe")]
    ProbeTime,
    #[strum(to_string = "smpi/grow-injected-times")]
    ProbeBackoff,
    #[strum(to_string = "coll-tune/reduce-bandwidth")]
    ReduceBandwidth,
    #[strum(to_string = "coll-tune/copy-bandwidth")]
    CopyBandwidth,
    #[strum(to_string = "coll-tune/memory-bandwidth")]
    MemoryBandwidth,
    #[strum(to_string = "coll-tune/sockets")]
    Sockets,
    #[strum(to_string = "coll-tune/numa-domains")]
    NumaDomains,
    #[strum(to_string = "coll-tune/map-by")]
    MapBy,
    #[strum(to_string = "coll-tune/adapters")]
    Adapters,
    #[strum(to_string = "coll-tune/message-rate")]
    MessageRate,
    #[strum(to_string = "coll-tune/numa-bandwidth")]
    NumaBandwidth,
    #[strum(to_string = "coll-tune/numa-latency")]
    NumaLatency,
    #[strum(to_string = "coll-tune/socket-bandwidth")]
    SocketBandwidth,
    #[strum(to_string = "coll-tune/socket-latency")]
    SocketLatency,
    #[strum(to_string = "coll-tune/datatype-time")]
    DatatypeTime,
    #[strum(to_string = "coll-tune/datatype-block-time")]
    DatatypeBlockTime,
    #[strum(to_string = "coll-tune/mmap-bandwidth")]
    MappingBandwidth,
    #[strum(to_string = "coll-tune/trim-bandwidth")]
    TrimmingBandwidth,
    #[strum(to_string = "coll-tune/model-error")]
    ModelError,
}

/// Keys that select among SimGrid's models, each with the values that select the model which coll-tune implements.
const FIXED_KEYS: [(&str, &[&str]); 6] = [
    ("network/model", &["SMPI"]),
    ("network/solver", &["maxmin"]),
    ("host/model", &["default", "compound"]),
    ("workstation/model", &["default", "compound", "CLM03"]),
    ("maxmin/concurrency-limit", &["-1"]),
    ("smpi/barrier-collectives", &["no", "off", "false", "0"]),
];

/// Values of `network/model` that have no effect in a file, because `smpirun` overrides them with `SMPI`.
const OVERRIDDEN_NETWORK_MODELS: [&str; 8] = ["LV08", "CM02", "IB", "Constant", "Reno", "Reno2", "Vegas", "raw"];

/// Space-separated keys that cannot affect the time of a collective whose algorithm is given.
const IGNORED_KEYS: &str = "\
    maxmin/precision network/coordinates network/maxmin-selective-update network/optim network/sender-gap \
    smpi/IB-penalty-factors smpi/allgather smpi/allgatherv smpi/allreduce smpi/alltoall smpi/alltoallv \
    smpi/auto-shared-malloc-thresh smpi/barrier smpi/barrier-finalization smpi/bcast smpi/buffering \
    smpi/coll-selector smpi/comp-adjustment-file smpi/cpu-threshold smpi/display-allocs smpi/display-timing \
    smpi/errors-are-fatal smpi/finalization-barrier smpi/gather smpi/host-speed smpi/hostfile smpi/init \
    smpi/iprobe-cpu-usage smpi/keep-temps smpi/list-leaks smpi/map smpi/np smpi/papi-events smpi/pedantic \
    smpi/privatization smpi/privatize-global-variables smpi/privatize-lib smpi/privatize-libs smpi/reduce \
    smpi/reduce-scatter smpi/replay smpi/running-power smpi/scatter smpi/sender-gap smpi/shared-malloc \
    smpi/shared-malloc-blocksize smpi/shared-malloc-hugepage smpi/simulate-computation smpi/test smpi/tmpdir \
    smpi/trace-call-location smpi/trace-call-use-absolute-path smpi/use-shared-malloc smpi/wtime";

/// Space-separated prefixes, up to the first `/`, of further keys that cannot affect that time.
const IGNORED_PREFIXES: &str = "\
    bmf clean-atexit cmonkey contexts cpu debug disk exception gtnets host model-check msg ns3 path plugin \
    precision simix storage surf tracing triva verbose-exit viva vm vm-workstation";

impl SettingKey {
    /// Returns every key, in declaration order.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    /// Whether only coll-tune has this key. SimGrid does not model the cost, and rejects the key in `<config>`.
    fn is_extension(self) -> bool {
        has_coll_tune_prefix(self.into())
    }

    /// Whether a value for this key has an effect under `model`.
    pub fn applies_to(self, model: Model) -> bool {
        model == Model::Hardware || !self.is_extension()
    }

    /// The name that both SimGrid 3.32 and 4.1 accept.
    pub fn portable_name(self) -> &'static str {
        match self {
            Self::LatencyFactor => "smpi/lat-factor",
            Self::BandwidthFactor => "smpi/bw-factor",
            _ => self.into(),
        }
    }

    /// Returns the key that has `name` in any SimGrid release.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|key| key.get_serializations().iter().any(|known_name| is_same_name(known_name, name)))
    }
}

/// Returns the key of the setting `name`, or `None` if the setting does not affect times.
///
/// Fails if `name` is unknown, or if `value` selects a model that coll-tune does not implement.
pub fn resolve_key(name: &str, value: &str, origin: SettingOrigin) -> Result<Option<SettingKey>, String> {
    if let Some(key) = SettingKey::from_name(limits::check_name_length(name)?) {
        if key.is_extension() && origin == SettingOrigin::File {
            return Err(format!("SimGrid refuses `{key}` in <config>; make it a <prop> of a zone or cluster"));
        }
        return Ok(Some(key));
    }
    if let Some((key, supported_values)) = FIXED_KEYS.into_iter().find(|(key, _)| is_same_name(key, name)) {
        let is_among = |values: &[&str]| values.iter().any(|known_value| is_same_name(known_value, value));
        let is_overridden =
            key == "network/model" && origin == SettingOrigin::File && is_among(&OVERRIDDEN_NETWORK_MODELS);
        if is_among(supported_values) || is_overridden {
            return Ok(None);
        }
        return Err(format!("coll-tune models only `{key}:{}`, not `{value}`", supported_values[0]));
    }
    let prefix = name.split('/').next().unwrap_or_default();
    if IGNORED_KEYS.split(' ').any(|key| is_same_name(key, name))
        || IGNORED_PREFIXES.split(' ').any(|known_prefix| is_same_name(known_prefix, prefix))
    {
        return Ok(None);
    }
    let modelled_names = SettingKey::all().flat_map(|key| key.get_serializations().iter().copied());
    let known_names = modelled_names.chain(FIXED_KEYS.map(|(key, _)| key)).chain(IGNORED_KEYS.split(' '));
    Err(format!("unknown setting `{name}`{}", text::format_suggestion(name, known_names)))
}

/// Whether `name` starts with `coll-tune/`.
pub fn has_coll_tune_prefix(name: &str) -> bool {
    name.split_once('/').is_some_and(|(prefix, _)| is_same_name("coll-tune", prefix))
}

/// Compares without regard to case. Releases before SimGrid 3.13 wrote underscores in place of hyphens.
fn is_same_name(known_name: &str, name: &str) -> bool {
    known_name.len() == name.len() && known_name.eq_ignore_ascii_case(&name.replace('_', "-"))
}
