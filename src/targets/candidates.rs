//! Expands a library's algorithms into the candidates that the search tries.

use itertools::Itertools;

use crate::algorithms::{Algorithm, Choice, Parameter};

/// The segment sizes in bytes that are tried: the powers of two from 1 KiB to 1 MiB.
pub const SEGMENT_SIZES: &[u32] =
    &[1 << 10, 1 << 11, 1 << 12, 1 << 13, 1 << 14, 1 << 15, 1 << 16, 1 << 17, 1 << 18, 1 << 19, 1 << 20];

/// Lists `algorithm` at every combination of parameter values, where each parameter is either unset or one of
/// `get_values(parameter)`.
pub fn expand_parameters(
    algorithm: &'static Algorithm,
    get_values: impl Fn(Parameter) -> &'static [u32],
) -> Vec<Choice> {
    const UNSET: u32 = 0;
    let mut choices = vec![Choice::new(algorithm)];
    for parameter in algorithm.parameters() {
        let combinations = choices.iter().cartesian_product([UNSET].iter().chain(get_values(parameter)));
        choices = combinations.filter_map(|(choice, &value)| choice.with(parameter, value).ok()).collect();
    }
    choices
}
