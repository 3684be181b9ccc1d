//! Reads text files, recognizes files of the wrong kind, and builds the messages for misspelled names.

mod file_kind;

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use itertools::Itertools;

pub use self::file_kind::{FileKind, describe_wrong_kind};

/// The size limit of [`read`]. It is well above a platform file that lists every host of the largest machines.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

/// Reads a text file of at most [`MAX_FILE_BYTES`]. See [`read_with_limit`].
pub fn read(path: &Path) -> io::Result<String> {
    read_with_limit(path, MAX_FILE_BYTES)
}

/// Reads a text file as UTF-8, or as UTF-16 if it starts with that byte-order mark. Invalid bytes become U+FFFD.
///
/// Fails with [`io::ErrorKind::FileTooLarge`] if the file or its decoded text has more than `max_bytes` bytes.
pub fn read_with_limit(path: &Path, max_bytes: u64) -> io::Result<String> {
    let bytes = read_bytes_with_limit(path, max_bytes)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    check_file_size(text.len() as u64, max_bytes)?;
    Ok(text.into_owned())
}

/// Reads a file of at most `max_bytes` bytes. Reading stops at the limit, so the file may be an endless stream.
pub fn read_bytes_with_limit(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    check_file_size(file.metadata()?.len(), max_bytes)?;
    let mut bytes = Vec::new();
    file.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
    check_file_size(bytes.len() as u64, max_bytes)?;
    Ok(bytes)
}

/// Fails with [`io::ErrorKind::FileTooLarge`] and a message that names the limit if `byte_count` exceeds `max_bytes`.
pub(crate) fn check_file_size(byte_count: u64, max_bytes: u64) -> io::Result<()> {
    if byte_count > max_bytes {
        let message = format!("the file is larger than the limit of {} MiB", max_bytes as f64 / f64::from(1 << 20));
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(())
}

/// Returns the item of `known_names` that is most similar to `name`, if any is similar enough to be a misspelling.
fn find_similar_name<'a>(name: &str, known_names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// The minimum Jaro-Winkler similarity, from 0 to 1. clap uses the same threshold for its suggestions.
    const MIN_SIMILARITY: f64 = 0.7;
    /// No valid name is longer. The cost of a comparison is the product of the two lengths.
    const MAX_NAME_BYTES: usize = 255;
    if name.len() > MAX_NAME_BYTES {
        return None;
    }
    let name = name.to_lowercase();
    let mut best_match = None;
    for known_name in known_names {
        let similarity = strsim::jaro_winkler(&name, &known_name.to_lowercase());
        if similarity >= MIN_SIMILARITY && best_match.is_none_or(|(_, best_similarity)| similarity > best_similarity) {
            best_match = Some((known_name, similarity));
        }
    }
    best_match.map(|(known_name, _)| known_name)
}

/// Returns the suffix ``"; did you mean `x`?"`` for a message about the unknown `name`, or an empty string if none of
/// `known_names` is similar.
pub fn format_suggestion<'a>(name: &str, known_names: impl IntoIterator<Item = &'a str>) -> String {
    find_similar_name(name, known_names).map(|known_name| format!("; did you mean `{known_name}`?")).unwrap_or_default()
}

/// Returns the message for a `name` that is not among the few `known_names`. `category` says what the names denote.
///
/// With strum, pass `VariantNames::VARIANTS`, and call this from the function named in `#[strum(parse_err_fn = ...)]`.
///
/// ```
/// let message = coll_tune::text::format_unknown_name("model", "smip", &["smpi", "hardware"]);
/// assert_eq!(message, "unknown model `smip`; expected one of smpi, hardware; did you mean `smpi`?");
/// ```
pub fn format_unknown_name(category: &str, name: &str, known_names: &[&str]) -> String {
    let hint = format_suggestion(name, known_names.iter().copied());
    format!("unknown {category} `{name}`; expected one of {}{hint}", known_names.iter().format(", "))
}

/// Shortens an error message that quotes a very long value from a file.
pub(crate) fn truncate_message(mut message: String) -> String {
    const MAX_MESSAGE_BYTES: usize = 1000;
    if message.len() > MAX_MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message.push_str("...");
    }
    message
}
