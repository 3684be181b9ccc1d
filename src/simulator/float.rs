//! Minimum and maximum that compile to one instruction. `f64::min` and `f64::max` need several, to handle NaN.

/// Returns `a` if either value is NaN.
#[inline]
pub(super) fn fast_min(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}

/// Returns `a` if either value is NaN.
#[inline]
pub(super) fn fast_max(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}
