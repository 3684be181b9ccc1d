//! Parses numbers with SimGrid's units into seconds and bytes per second.

use crate::text;

/// Each time unit with its length in seconds.
const TIME_UNITS: [(&str, f64); 9] = [
    ("s", 1.0),
    ("ms", 1e-3),
    ("us", 1e-6),
    ("ns", 1e-9),
    ("ps", 1e-12),
    ("m", 60.0),
    ("h", 3600.0),
    ("d", 86400.0),
    ("w", 604_800.0),
];
const DECIMAL_PREFIXES: [&str; 9] = ["", "k", "M", "G", "T", "P", "E", "Z", "Y"];
const BINARY_PREFIXES: [&str; 9] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "Zi", "Yi"];
/// The prefixes of `flops`, as SimGrid spells them.
const LONG_DECIMAL_PREFIXES: [&str; 9] = ["", "kilo", "mega", "giga", "tera", "peta", "exa", "zeta", "yotta"];

/// The maximum magnitude of a quantity, and the inverse of the minimum, so that sums and quotients stay finite.
const MAX_MAGNITUDE: f64 = 1e60;

/// Parses a time of either sign, such as `1.5us`, into seconds.
pub(super) fn parse_signed_seconds(text: &str) -> Result<f64, String> {
    let find_scale = |unit: &str| TIME_UNITS.iter().find(|(name, _)| *name == unit).map(|&(_, seconds)| seconds);
    parse_with_unit(text, find_scale, |unit| {
        let hint = text::format_suggestion(&unit.replace(['µ', 'μ'], "u"), TIME_UNITS.map(|(name, _)| name));
        format!("a time is in s, ms, us, ns or ps{hint}")
    })
}

/// Parses a non-negative time, such as `1.5us`, into seconds.
pub fn parse_seconds(text: &str) -> Result<f64, String> {
    check_non_negative(parse_signed_seconds(text)?, text)
}

/// Parses a positive bandwidth, such as `12.5GBps` or `100Gbps`, into bytes per second.
pub fn parse_bandwidth(text: &str) -> Result<f64, String> {
    match parse_bandwidth_or_zero(text)? {
        0.0 => Err(format!("a bandwidth must be above zero, not `{text}`")),
        bytes_per_second => Ok(bytes_per_second),
    }
}

/// Parses a bandwidth that may be 0, which in a `<cluster>` means that the link does not exist.
pub(super) fn parse_bandwidth_or_zero(text: &str) -> Result<f64, String> {
    let find_scale = |unit: &str| {
        let (prefix, bytes_per_unit) = match unit.strip_suffix("Bps") {
            Some(prefix) => (prefix, 1.0),
            None => (unit.strip_suffix("bps")?, 0.125),
        };
        let decimal_scale = find_prefix_scale(prefix, DECIMAL_PREFIXES, 1000.0);
        Some(bytes_per_unit * decimal_scale.or(find_prefix_scale(prefix, BINARY_PREFIXES, 1024.0))?)
    };
    let hint = "a bandwidth is in bytes (kBps, MBps, GBps, GiBps) or bits (kbps, Mbps, Gbps) per second";
    check_non_negative(parse_with_unit(text, find_scale, |_| hint.to_owned())?, text)
}

/// Validates a list of processor speeds, such as `2Gf,1Gf`. Their values do not affect the time of a collective.
pub(super) fn validate_speeds(text: &str) -> Result<(), String> {
    let find_scale = |unit: &str| match unit.strip_suffix("flops") {
        Some(prefix) => find_prefix_scale(prefix, LONG_DECIMAL_PREFIXES, 1000.0),
        None => find_prefix_scale(unit.strip_suffix('f')?, DECIMAL_PREFIXES, 1000.0),
    };
    for speed in text.split(',') {
        parse_with_unit(speed, find_scale, |_| "a speed is in f, kf, Mf, Gf or Tf".into())?;
    }
    Ok(())
}

/// Parses a non-negative number without a unit.
pub(super) fn parse_number(text: &str) -> Result<f64, String> {
    check_non_negative(parse_with_unit(text, |_| None, |_| "this value takes no unit".into())?, text)
}

/// Parses a positive integer.
pub(super) fn parse_count(text: &str) -> Result<u32, String> {
    let text = text.trim();
    let count = text.parse().ok().filter(|&count| count > 0);
    count.ok_or_else(|| format!("expected an integer from 1 to {}, found `{text}`", u32::MAX))
}

/// Returns `base` to the power of the index of `prefix` in `prefixes`.
fn find_prefix_scale(prefix: &str, prefixes: [&str; 9], base: f64) -> Option<f64> {
    let exponent = prefixes.iter().position(|known_prefix| *known_prefix == prefix)?;
    Some(std::iter::repeat_n(base, exponent).product())
}

fn check_non_negative(value: f64, text: &str) -> Result<f64, String> {
    if value < 0.0 { Err(format!("`{text}` must not be negative")) } else { Ok(value) }
}

/// Parses a number and an optional unit, and returns their product. `find_scale` gives the value of a unit, and
/// `describe_units` the advice for an unknown one.
fn parse_with_unit(
    text: &str,
    find_scale: impl Fn(&str) -> Option<f64>,
    describe_units: impl Fn(&str) -> String,
) -> Result<f64, String> {
    let text = text.trim();
    let last_digit_index = text.rfind(|character: char| character.is_ascii_digit() || character == '.');
    let (digits, unit) = text.split_at(last_digit_index.map_or(0, |index| index + 1));
    let Ok(number) = digits.parse::<f64>() else {
        let hint = if digits.contains(',') { "; write decimals with a point, and no thousands separator" } else { "" };
        return Err(format!("expected a number, found `{text}`{hint}"));
    };
    let value = match unit.trim_start() {
        "" => number,
        unit => number * find_scale(unit).ok_or_else(|| format!("unknown unit `{unit}`: {}", describe_units(unit)))?,
    };
    if value != 0.0 && !(1.0 / MAX_MAGNITUDE..=MAX_MAGNITUDE).contains(&value.abs()) {
        return Err(format!(
            "`{text}` is out of range; the magnitude must be {:.0e} to {MAX_MAGNITUDE:e}",
            1.0 / MAX_MAGNITUDE
        ));
    }
    Ok(value)
}
