//! Summary statistics of times and ratios.
//!
//! Logarithms come from `libm`, and sums run in the order of the input, so each result has the same bits on every
//! machine. Tuning decisions depend on that.

/// Returns the arithmetic mean of `values`, or `None` if there are none.
pub fn compute_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    compute_weighted_mean(values.into_iter().map(|value| (value, 1.0)))
}

/// Returns the arithmetic mean of `(value, weight)` pairs, or `None` if the weights sum to zero.
pub fn compute_weighted_mean(weighted_values: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
    let (mut weighted_sum, mut total_weight) = (0.0, 0.0);
    for (value, weight) in weighted_values {
        weighted_sum += weight * value;
        total_weight += weight;
    }
    (total_weight > 0.0).then(|| weighted_sum / total_weight)
}

/// Returns the geometric mean of positive `values`, or `None` if there are none.
pub fn compute_geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    compute_weighted_geometric_mean(values.into_iter().map(|value| (value, 1.0)))
}

/// Returns the geometric mean of `(value, weight)` pairs with positive values, or `None` if the weights sum to zero.
pub fn compute_weighted_geometric_mean(weighted_values: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
    compute_weighted_mean_log(weighted_values).map(libm::exp)
}

/// Returns the natural logarithm of [`compute_weighted_geometric_mean`].
///
/// Apply `libm::expm1` to turn a mean of time ratios into a loss without cancellation near a ratio of 1.
pub fn compute_weighted_mean_log(weighted_values: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
    compute_weighted_mean(weighted_values.into_iter().map(|(value, weight)| (libm::log(value), weight)))
}

/// Returns the median of non-negative times or ratios, or `None` if there are none.
///
/// For an even count it is the geometric mean of the two middle values, so that the median of the reciprocals is the
/// reciprocal of the median.
pub fn compute_median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let (lower, upper) = (values[values.len().checked_sub(1)? / 2], values[values.len() / 2]);
    Some(if lower == upper { lower } else { (lower * upper).sqrt() })
}

/// Returns `numerator_seconds / denominator_seconds`, and 1 if both are 0, as they are on a platform without costs.
pub fn compute_time_ratio(numerator_seconds: f64, denominator_seconds: f64) -> f64 {
    if numerator_seconds == denominator_seconds { 1.0 } else { numerator_seconds / denominator_seconds }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(actual: Option<f64>, expected: f64) {
        assert!(actual.is_some_and(|actual| (actual - expected).abs() < 1e-12), "{actual:?} is not {expected}");
    }

    #[test]
    fn means_match_hand_derived_values() {
        assert_close(compute_mean([1.0, 2.0, 6.0]), 3.0);
        // (1 * 3 * 9)^(1/3) = 3
        assert_close(compute_geometric_mean([1.0, 3.0, 9.0]), 3.0);
        // (1^3 * 16^1)^(1/4) = 2
        assert_close(compute_weighted_geometric_mean([(1.0, 3.0), (16.0, 1.0)]), 2.0);
    }

    #[test]
    fn median_of_even_count_is_geometric_mean_of_middle_values() {
        assert_eq!(compute_median([9.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(compute_median([100.0, 8.0, 1.0, 2.0]), Some(4.0));
    }

    #[test]
    fn empty_input_has_no_statistics() {
        assert_eq!([compute_mean([]), compute_geometric_mean([]), compute_median([])], [None; 3]);
    }

    #[test]
    fn ratio_of_two_zero_times_is_one() {
        assert_eq!([compute_time_ratio(0.0, 0.0), compute_time_ratio(3.0, 2.0)], [1.0, 1.5]);
    }
}
