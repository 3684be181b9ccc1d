//! Formats sizes, times, rates and ratios for display, and parses sizes.

use std::{fmt, str::FromStr};

const BINARY_UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/// A size in bytes. Displays exactly, in the largest binary unit that divides it: `64 KiB`, `1500 B`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub u64);

impl Bytes {
    /// Returns the largest `power` for which the size is a multiple of `1024^power`, or 0 for size 0.
    pub fn find_unit_power(self) -> u32 {
        if self.0 == 0 { 0 } else { self.0.trailing_zeros() / 10 }
    }

    /// Formats the size with three significant digits, such as `1.46 KiB`, for text that is not parsed again.
    pub fn format_rounded(self) -> String {
        let power = self.0.checked_ilog(1024).unwrap_or(0);
        if power <= self.find_unit_power() {
            return self.to_string();
        }
        format!(
            "{} {}",
            format_three_digits(self.0 as f64 / (1u64 << (10 * power)) as f64),
            BINARY_UNITS[power as usize]
        )
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = self.find_unit_power();
        formatter.pad(&format!("{} {}", self.0 >> (10 * power), BINARY_UNITS[power as usize]))
    }
}

/// Text that [`parse_bytes`] rejects.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a size below 16 EiB; write it like 4096, 64KiB or 1.5MiB")]
pub struct InvalidSize(String);

impl FromStr for Bytes {
    type Err = InvalidSize;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_bytes(text).map(Self)
    }
}

/// Parses a size into bytes. `64K`, `64KB` and `64KiB` all mean 65536, as they do to MPI libraries and benchmarks.
pub fn parse_bytes(text: &str) -> Result<u64, InvalidSize> {
    parse_size::Config::new().with_binary().parse_size(text).map_err(|_| InvalidSize(text.to_owned()))
}

/// A time in seconds. Displays with three significant digits: `12.3 us`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Seconds(pub f64);

impl fmt::Display for Seconds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0.0 {
            return formatter.pad("0 s");
        }
        let scales = [(1e9, "ns"), (1e6, "us"), (1e3, "ms")];
        let (scale, unit) = scales.into_iter().find(|(scale, _)| self.0.abs() * scale < 999.5).unwrap_or((1.0, "s"));
        formatter.pad(&format!("{} {unit}", format_three_digits(self.0 * scale)))
    }
}

/// A rate in bytes per second. Displays with three significant digits and a decimal prefix: `12.5 GB/s`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Rate(pub f64);

impl Rate {
    /// Formats the rate in bits per second, as link speeds are specified: `100 Gb/s`.
    pub fn format_in_bits(self) -> String {
        format!("{}b/s", format_with_decimal_prefix(self.0 * 8.0))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{}B/s", format_with_decimal_prefix(self.0)))
    }
}

/// Returns the scaled value, a space and the prefix, such as `12.5 G`.
fn format_with_decimal_prefix(value: f64) -> String {
    let scales = [(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G")];
    let (scale, prefix) = scales.into_iter().find(|(scale, _)| value / scale < 999.5).unwrap_or((1e12, "T"));
    format!("{} {prefix}", format_three_digits(value / scale))
}

/// A fraction. 0.004 displays as `0.4%`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Percent(pub f64);

impl fmt::Display for Percent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{:.1}%", self.0 * 100.0))
    }
}

/// A ratio of two times. Displays with three significant digits: `2.31x`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Factor(pub f64);

impl fmt::Display for Factor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{}x", format_three_digits(self.0)))
    }
}

/// Formats with 2 decimals below 10, 1 below 100, and none from 100, where the bounds apply after rounding.
fn format_three_digits(value: f64) -> String {
    let decimals = usize::from(value.abs() < 99.95) + usize::from(value.abs() < 9.995);
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_round_trip_through_text() {
        for (bytes, text) in
            [(0, "0 B"), (1500, "1500 B"), (65536, "64 KiB"), (3 << 19, "1536 KiB"), (1 << 63, "8 EiB")]
        {
            assert_eq!(Bytes(bytes).to_string(), text);
            assert_eq!(parse_bytes(text).unwrap(), bytes);
        }
        assert_eq!(parse_bytes(&Bytes(u64::MAX).to_string()).unwrap(), u64::MAX);
        assert_eq!(parse_bytes("64k").unwrap(), 65536);
        assert!(["", "-1", "16EiB", "12 parsecs"].iter().all(|text| parse_bytes(text).is_err()));
    }

    #[test]
    fn quantities_display_with_3_significant_digits() {
        assert_eq!(
            [0, 1000, 1500, 1 << 20].map(|bytes| Bytes(bytes).format_rounded()),
            ["0 B", "1000 B", "1.46 KiB", "1 MiB"]
        );
        let times = [0.0, 12.34e-6, 999.7e-6, 1234.0].map(|time| Seconds(time).to_string());
        assert_eq!(times, ["0 s", "12.3 us", "1.00 ms", "1234 s"]);
        assert_eq!([Rate(12.5e9).to_string(), Rate(12.5e9).format_in_bits()], ["12.5 GB/s", "100 Gb/s"]);
    }
}
