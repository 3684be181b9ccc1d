//! Parses the values of settings: numbers, booleans, and tables by message size.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Model, SettingKey};
use crate::platform::{AffineCost, Constants, PredictionError, StepFunction, limits, quantity};

/// Parses `text` and stores it in the field of `constants` that `key` selects. Does nothing if `model` ignores `key`.
pub fn set_constant(constants: &mut Constants, key: SettingKey, text: &str, model: Model) -> Result<(), String> {
    let parse_overhead = || parse_table(text, model, AffineCost::default(), parse_cost);
    let Constants { node, library, .. } = constants;
    match key {
        _ if !key.applies_to(model) => {}
        // SimGrid parses the entries of this table as times, so they may have a unit.
        SettingKey::LatencyFactor => constants.latency_factor = parse_table(text, model, 1.0, quantity::parse_seconds)?,
        SettingKey::BandwidthFactor => {
            constants.bandwidth_factor =
                parse_table(text, model, 1.0, |text| parse_positive(text, "a bandwidth factor"))?
        }
        SettingKey::EagerThreshold => constants.eager_threshold = quantity::parse_number(text)? as u64,
        SettingKey::DetachedThreshold => constants.detached_threshold = quantity::parse_number(text)? as u64,
        SettingKey::SendOverhead => constants.overheads.send = parse_overhead()?,
        SettingKey::IsendOverhead => constants.overheads.isend = parse_overhead()?,
        SettingKey::ReceiveOverhead => constants.overheads.receive = parse_overhead()?,
        SettingKey::WeightS => constants.weight_s = quantity::parse_number(text)?,
        SettingKey::TcpGamma => constants.tcp_gamma = quantity::parse_number(text)?,
        SettingKey::CrossTraffic => constants.cross_traffic = parse_boolean(text)?,
        SettingKey::LoopbackBandwidth => constants.loopback.bandwidth = quantity::parse_bandwidth(text)?,
        SettingKey::LoopbackLatency => constants.loopback.latency = quantity::parse_seconds(text)?,
        SettingKey::ProbeTime => constants.probe_seconds = quantity::parse_seconds(text)?,
        SettingKey::ProbeBackoff => constants.probes_back_off = parse_boolean(text)?,
        SettingKey::ReduceBandwidth => constants.reduce_seconds_per_byte = 1.0 / quantity::parse_bandwidth(text)?,
        SettingKey::CopyBandwidth => constants.copy_seconds_per_byte = 1.0 / quantity::parse_bandwidth(text)?,
        SettingKey::MemoryBandwidth => constants.memory_bandwidth = Some(quantity::parse_bandwidth(text)?),
        SettingKey::Sockets => node.socket_count = Some(parse_part_count(text)?),
        SettingKey::NumaDomains => node.domain_count = Some(parse_part_count(text)?),
        SettingKey::MapBy => {
            node.core_order = text.trim().parse().map_err(|_| format!("expected core or socket, found `{text}`"))?
        }
        SettingKey::Adapters => node.adapter_count = parse_part_count(text)?,
        SettingKey::MessageRate => node.message_rate = parse_positive(text, "a message rate")?,
        SettingKey::NumaBandwidth => node.domain_link.bandwidth = quantity::parse_bandwidth(text)?,
        SettingKey::NumaLatency => node.domain_link.latency = quantity::parse_seconds(text)?,
        SettingKey::SocketBandwidth => node.socket_link.bandwidth = quantity::parse_bandwidth(text)?,
        SettingKey::SocketLatency => node.socket_link.latency = quantity::parse_seconds(text)?,
        SettingKey::DatatypeTime => library.datatype_seconds = quantity::parse_seconds(text)?,
        SettingKey::DatatypeBlockTime => library.datatype_block_seconds = quantity::parse_seconds(text)?,
        SettingKey::MappingBandwidth => library.mapping_seconds_per_byte = 1.0 / quantity::parse_bandwidth(text)?,
        SettingKey::TrimmingBandwidth => library.trimming_seconds_per_byte = 1.0 / quantity::parse_bandwidth(text)?,
        SettingKey::ModelError => constants.model_errors = parse_model_errors(text)?.into(),
    }
    Ok(())
}

/// Parses `GROUP:BIAS:DEVIATION;...`. The names of the groups are not checked, so that a later release may add some.
fn parse_model_errors(text: &str) -> Result<BTreeMap<String, PredictionError>, String> {
    /// The largest magnitude of a logarithm: a factor of 150.
    const MAX_LOG_ERROR: f64 = 5.0;
    let parse_entry = |entry: &str| {
        let (group, bias, deviation) = entry.split(':').map(str::trim).collect_tuple()?;
        let (bias, deviation): (f64, f64) = (bias.parse().ok()?, deviation.parse().ok()?);
        let is_in_range = bias.abs() <= MAX_LOG_ERROR && (0.0..=MAX_LOG_ERROR).contains(&deviation);
        is_in_range.then(|| (group.to_owned(), PredictionError { bias, deviation }))
    };
    let mut errors = BTreeMap::new();
    for entry in split_entries(text)? {
        errors.extend([parse_entry(entry).ok_or_else(|| {
            format!("expected group:bias:deviation with magnitudes up to {MAX_LOG_ERROR}, found `{entry}`")
        })?]);
    }
    Ok(errors)
}

/// Splits a table into its entries.
fn split_entries(text: &str) -> Result<Vec<&str>, String> {
    let entries = text.split(';').map(str::trim).filter(|entry| !entry.is_empty());
    let entries = entries.take(limits::MAX_TABLE_ENTRIES + 1).collect_vec();
    if entries.len() > limits::MAX_TABLE_ENTRIES {
        return Err(format!("the table has more than the limit of {} entries", limits::MAX_TABLE_ENTRIES));
    }
    Ok(entries)
}

fn parse_boolean(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "yes" | "on" | "true" | "1" => Ok(true),
        "no" | "off" | "false" | "0" => Ok(false),
        _ => Err(format!("expected yes or no, found `{text}`")),
    }
}

/// Parses a number above zero. `subject` names it in the error.
fn parse_positive(text: &str, subject: &str) -> Result<f64, String> {
    match quantity::parse_number(text)? {
        0.0 => Err(format!("{subject} must be above zero, not `{text}`")),
        number => Ok(number),
    }
}

/// Parses the number of sockets, NUMA domains or adapters of a node.
fn parse_part_count(text: &str) -> Result<u32, String> {
    let count = quantity::parse_count(text).ok().filter(|&count| count <= limits::MAX_NODE_PARTS);
    count.ok_or_else(|| format!("expected an integer from 1 to {}, found `{text}`", limits::MAX_NODE_PARTS))
}

/// Parses `SECONDS:SECONDS_PER_BYTE`, or `SECONDS` alone.
fn parse_cost(text: &str) -> Result<AffineCost, String> {
    let (seconds, seconds_per_byte) = text.split_once(':').unwrap_or((text, "0"));
    Ok(AffineCost {
        seconds: quantity::parse_signed_seconds(seconds)?,
        seconds_per_byte: quantity::parse_signed_seconds(seconds_per_byte)?,
    })
}

/// Parses `SIZE:VALUE;SIZE:VALUE;...`, or one value for all sizes. An entry applies to messages strictly larger than
/// its size, and `initial_value` applies below all entries.
fn parse_table<T: Copy>(
    text: &str,
    model: Model,
    initial_value: T,
    parse_value: fn(&str) -> Result<T, String>,
) -> Result<StepFunction<T>, String> {
    if !text.is_empty() && !text.contains([':', ';']) {
        return parse_value(text).map(StepFunction::constant);
    }
    let mut steps = Vec::new();
    for entry in split_entries(text)? {
        let (size, value) = entry.split_once(':').ok_or_else(|| format!("expected size:value, found `{entry}`"))?;
        steps.push((parse_min_size(size, model)?, parse_value(value)?));
    }
    Ok(StepFunction::new(initial_value, steps))
}

/// Returns the minimum message size in bytes to which a table entry with the size `threshold` applies.
fn parse_min_size(threshold: &str, model: Model) -> Result<u64, String> {
    let bytes = quantity::parse_number(threshold)? as u64;
    Ok(match model {
        Model::Smpi => {
            // Calibration scripts write sizes such as `4e+05`, of which SimGrid reads only the leading digits.
            let leading_digits = threshold.split(|character: char| !character.is_ascii_digit()).next();
            leading_digits.and_then(|digits| digits.parse().ok()).unwrap_or(bytes).saturating_add(1)
        }
        // An entry for size 0 also covers empty messages. Otherwise a barrier would have no overhead.
        Model::Hardware if bytes == 0 => 0,
        Model::Hardware => bytes.saturating_add(1),
    })
}
