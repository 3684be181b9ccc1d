//! Removes the sizes of a point-to-point benchmark whose times contradict those of the neighbouring sizes.

use super::curve::{MAX_SEGMENTED_POINTS, MIN_BULK_BYTES, SizeTime, interpolate_seconds};

/// A time that is off by more than this factor from what its neighbours allow was disturbed. A protocol switch can
/// raise the time of all larger sizes by as much, but not that of a single size.
const OUTLIER_RATIO: f64 = 1.4;

/// Decides from the smaller and the larger sizes whether a point is an outlier.
type OutlierTest = fn(&[SizeTime], SizeTime, &[SizeTime]) -> bool;

/// Returns `points`, which are sorted by size, without their outliers. At least one point remains.
pub fn remove_outliers(points: &[SizeTime]) -> Vec<SizeTime> {
    let tests: [OutlierTest; 3] = [is_faster_than_smaller_sizes, is_slower_than_larger_size, is_above_trend];
    let mut points = points.to_vec();
    for is_outlier in tests {
        let is_inlier = |&index: &usize| !is_outlier(&points[..index], points[index], &points[index + 1..]);
        points = (0..points.len()).filter(is_inlier).map(|index| points[index]).collect();
    }
    points
}

fn is_faster_than_smaller_sizes(smaller: &[SizeTime], point: SizeTime, _larger: &[SizeTime]) -> bool {
    let is_much_slower = |other: &SizeTime| other.seconds > OUTLIER_RATIO * point.seconds;
    smaller.last_chunk::<3>().is_some_and(|previous| previous.iter().all(is_much_slower))
}

fn is_slower_than_larger_size(_smaller: &[SizeTime], point: SizeTime, larger: &[SizeTime]) -> bool {
    larger.iter().take(MAX_SEGMENTED_POINTS).any(|other| point.seconds > OUTLIER_RATIO * other.seconds)
}

/// Returns whether `point` is far above the line between its neighbours, and is not the start of a new protocol. Such
/// a start lies on the line through the next two points. Among bulk sizes no new protocol is expected.
fn is_above_trend(smaller: &[SizeTime], point: SizeTime, larger: &[SizeTime]) -> bool {
    let is_above_line = |lower, upper, ratio| point.seconds > ratio * interpolate_seconds(lower, upper, point.bytes);
    let Some(&previous) = smaller.last() else { return false };
    let is_bulk = previous.bytes >= MIN_BULK_BYTES;
    match *larger {
        [next, second_next, ..] => {
            is_above_line(previous, next, OUTLIER_RATIO) && is_above_line(next, second_next, OUTLIER_RATIO.sqrt())
        }
        [next] => is_bulk && is_above_line(previous, next, OUTLIER_RATIO),
        [] => is_bulk && is_above_line(SizeTime { bytes: 0, seconds: 0.0 }, previous, OUTLIER_RATIO),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_remaining_sizes(times: [f64; 6]) -> Vec<u64> {
        let points = Vec::from_iter((1..).zip(times).map(|(bytes, seconds)| SizeTime { bytes, seconds }));
        remove_outliers(&points).iter().map(|point| point.bytes).collect()
    }

    #[test]
    fn spike_and_dip_are_removed_but_step_is_kept() {
        assert_eq!(find_remaining_sizes([1.0, 1.0, 5.0, 1.0, 1.0, 1.0]), [1, 2, 4, 5, 6]);
        assert_eq!(find_remaining_sizes([1.0, 1.0, 1.0, 0.2, 1.0, 1.0]), [1, 2, 3, 5, 6]);
        assert_eq!(find_remaining_sizes([1.0, 1.0, 1.0, 5.0, 5.0, 5.0]), [1, 2, 3, 4, 5, 6]);
    }
}
