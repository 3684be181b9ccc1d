//! Builds identifiers for generated code, and escapes users' text for its comments.

use crate::{algorithms::Collective, rules::Quantity};

/// Entry `n - 1` has the name prefixes for `n` thresholds, in ascending order.
const SIZE_PREFIXES: [&[&str]; 7] = [
    &["SMALL"],
    &["SMALL", "LARGE"],
    &["SMALL", "MEDIUM", "LARGE"],
    &["TINY", "SMALL", "MEDIUM", "LARGE"],
    &["TINY", "SMALL", "MEDIUM", "LARGE", "HUGE"],
    &["TINY", "SMALL", "MEDIUM", "LARGE", "VERY_LARGE", "HUGE"],
    &["TINY", "VERY_SMALL", "SMALL", "MEDIUM", "LARGE", "VERY_LARGE", "HUGE"],
];

/// Returns the name of the constant for the threshold with `index` among `count` ascending thresholds of `quantity`.
/// The names follow Open MPI's `small_comm_size` and `small_block_size`.
pub fn format_threshold_name(collective: Collective, quantity: Quantity, index: usize, count: usize) -> String {
    let noun = match quantity {
        Quantity::RanksPerNode => "NODE_SIZE",
        Quantity::Ranks => "COMM_SIZE",
        Quantity::Bytes if collective.moves_blocks() => "BLOCK_SIZE",
        Quantity::Bytes => "MESSAGE_SIZE",
        Quantity::TotalBytes => "TOTAL_SIZE",
        Quantity::BytesPerRank => "SHARE_SIZE",
    };
    match SIZE_PREFIXES.get(count - 1) {
        Some(prefixes) => format!("{}_{noun}", prefixes[index]),
        None => format!("{noun}_{}", index + 1),
    }
}

/// Converts `NTSB:segment=8192` to `ntsb_segment_8192`.
pub fn to_snake_case(name: &str) -> String {
    name.to_ascii_lowercase().replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

/// Converts `scatter_LR_allgather` to `ScatterLrAllgather`. An identifier cannot start with a digit, so a leading
/// number or dimension moves to the end: `2dmesh` becomes `Mesh2d`.
pub fn to_pascal_case(name: &str) -> String {
    let name = to_snake_case(name);
    let after_digits = name.trim_start_matches(|character: char| character.is_ascii_digit());
    let stem = if after_digits.len() < name.len() { after_digits.trim_start_matches('d') } else { &name };
    let numeric_prefix = &name[..name.len() - stem.len()];
    let words = stem.split('_').chain([numeric_prefix]).filter(|word| !word.is_empty());
    words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()
}

/// Escapes `text` so that it can neither end nor continue a comment in any output format. Characters other than
/// letters, digits and a safe set of punctuation become `U+XXXX`.
pub fn escape_comment(text: &str) -> String {
    let mut escaped_text = String::new();
    for character in text.chars() {
        if character.is_alphanumeric() || " .,:;=+-_/()[]@%#&'~".contains(character) {
            escaped_text.push(character);
        } else {
            escaped_text += &format!("U+{:04X}", u32::from(character));
        }
    }
    escaped_text
}
