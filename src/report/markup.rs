//! Formats names, conditions and calls as inline Markdown for a [`Page`](super::Page).

use std::fmt::Display;

use itertools::Itertools;

use crate::{
    algorithms::{Call, Choice, Collective},
    emit::escape_comment,
    evaluation::RunTime,
    rules::Condition,
    units::{Bytes, Seconds},
};

/// A space at which a line must not wrap.
pub const NO_BREAK_SPACE: &str = "\u{a0}";

/// The paragraph that explains [`mark_estimate`], for a page that has an estimate.
pub const ESTIMATE_NOTE: &str = "A value with `~` is estimated, because its exact simulation is too expensive.";

/// Returns a user's `text` unchanged if Markdown renders it literally, and otherwise escaped in a code span.
pub fn escape_markdown(text: &str) -> String {
    // An underscore starts emphasis only at the edge of a word.
    let is_literal_word = |word: &str| {
        word.trim_matches('_') == word && word.chars().all(|character| character.is_alphanumeric() || character == '_')
    };
    let is_literal = !text.starts_with([' ', '-']) && text.split([' ', '.', '/', '-']).all(is_literal_word);
    if is_literal { text.to_owned() } else { quote_user_text(text) }
}

/// Puts text that coll-tune generated, such as a condition, in a code span.
pub fn format_code(text: impl Display) -> String {
    format!("`{text}`")
}

/// Puts a user's text in a code span, with every character escaped that could end the span or a table's cell.
pub fn quote_user_text(text: &str) -> String {
    format_code(escape_comment(text))
}

pub fn format_condition(condition: Condition) -> String {
    if condition.is_always() { "any".into() } else { format_code(condition) }
}

/// Formats a rule's choices, of which the first valid one runs.
pub fn format_choices(choices: &[Choice]) -> String {
    choices.iter().map(format_code).join(", else ")
}

/// Formats a call as in `64 ranks (8 per node), 4 KiB`.
pub fn format_call(collective: Collective, call: &Call) -> String {
    let mut text = format_count(call.ranks as usize, "rank");
    if call.ranks_per_node > 1 {
        text += &format!(" ({} per node)", call.ranks_per_node);
    }
    if collective != Collective::Barrier {
        text += &format!(", {}", Bytes(call.bytes).format_rounded());
    }
    if !call.commutative {
        text += ", not commutative";
    }
    text
}

/// Puts `~` before `value` unless it `is_exact`.
pub fn mark_estimate(value: impl Display, is_exact: bool) -> String {
    format!("{}{value}", if is_exact { "" } else { "~" })
}

/// Formats a time as in `12.3 us`, or `~12.3 us` if it is an estimate.
pub fn format_time(time: RunTime) -> String {
    mark_estimate(Seconds(time.seconds), time.is_exact)
}

/// Formats a count with the singular or plural of `noun`.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
