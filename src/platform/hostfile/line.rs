//! The syntax of hostfile lines. Open MPI's part follows PRRTE's `src/util/hostfile/hostfile_lex.l`.

use std::iter;

use itertools::Itertools;

use super::{HostfileDialect, host_list::HostPattern};
use crate::{
    platform::{
        Error, Platform,
        error::{Source, Span},
        limits,
    },
    text,
};

/// Option names, with `_` for `-`, that give a host's slot count.
const SLOT_OPTIONS: [&str; 3] = ["slots", "count", "cpu"];
/// Option names that give the maximum slot count, which is also the slot count if the line has no other.
const MAX_SLOT_OPTIONS: [&str; 6] = ["max_slots", "slots_max", "max_count", "count_max", "max_cpu", "cpu_max"];
/// Option names that say how to connect to a host or bind its ranks, and do not affect the placement.
const IGNORED_OPTIONS: [&str; 7] = ["port", "user", "username", "user_name", "ifhn", "binding", "prefix"];
/// The maximum length of a line's options. Real ones have tens of bytes, or a few thousand with a binding list.
const MAX_OPTIONS_BYTES: usize = 64 << 10;

/// A line without its comment.
pub enum Line<'a> {
    /// Comma-separated [`HostItem`]s, followed by options.
    Hosts { list: &'a str, slot_count: Option<u32> },
    /// Open MPI's `+nN`: the host with this index in the allocation.
    RelativeHost { index: u32, slot_count: Option<u32> },
    /// Open MPI's `+e:N` and `+e`: `host_count` hosts, or all, that no other line names.
    UnusedHosts { host_count: Option<u32>, slot_count: Option<u32> },
    /// `rank N=host slot=...` of an Open MPI rankfile.
    Rank { rank: u32, host: &'a str },
}

/// One item of a host list: `[^]pattern[:count]`, or Slurm's `pattern*count`.
pub struct HostItem<'a> {
    pub pattern: HostPattern<'a>,
    pub slot_count: Option<u32>,
    /// Whether the item starts with `^`, which removes its hosts from the whole file.
    pub is_excluded: bool,
}

/// Returns the trimmed, non-empty text between line ends and comments (`#`, `//` and `/* */`).
pub fn find_content_spans(source: &Source) -> impl Iterator<Item = Result<Span, Error>> {
    let text = &*source.text;
    let mut offset = 0;
    iter::from_fn(move || {
        while offset < text.len() {
            let (start, rest) = (offset, &text[offset..]);
            let starts_delimiter =
                |&index: &usize| ["\n", "#", "//", "/*"].iter().any(|delimiter| rest[index..].starts_with(delimiter));
            let candidates = rest.match_indices(['\n', '#', '/']);
            let length = candidates.map(|(index, _)| index).find(starts_delimiter).unwrap_or(rest.len());
            let (content, remainder) = rest.split_at(length);
            let skipped_length = match remainder.strip_prefix("/*").map(|comment| comment.find("*/")) {
                Some(Some(comment_length)) => comment_length + "/**/".len(),
                Some(None) => {
                    offset = text.len();
                    let span = start + length..start + length + "/*".len();
                    return Some(Err(source.build_error(span, "this comment has no closing `*/`")));
                }
                None => remainder.find('\n').map_or(remainder.len(), |index| index + 1),
            };
            offset += length + skipped_length;
            if !content.trim().is_empty() {
                return Some(Ok(start + length - content.trim_start().len()..start + content.trim_end().len()));
            }
        }
        None
    })
}

/// Parses one of the spans of [`find_content_spans`].
pub fn parse_line<'a>(text: &'a str, platform: &Platform, dialect: HostfileDialect) -> Result<Line<'a>, String> {
    let (list, options) = split_options(text, platform);
    if platform.find_host(list).is_none() {
        if list == "rank" {
            return parse_rank_assignment(options);
        }
        if let Some(index) = parse_relative_index(list) {
            return Ok(Line::RelativeHost { index, slot_count: parse_slot_count(options, dialect)? });
        }
        if let Some(suffix) = list.strip_prefix("+e").or(list.strip_prefix("+E")) {
            let host_count = (!suffix.is_empty()).then(|| parse_integer("+e", suffix.trim_start_matches(':')));
            let slot_count = parse_slot_count(options, dialect)?;
            return Ok(Line::UnusedHosts { host_count: host_count.transpose()?, slot_count });
        }
    }
    Ok(Line::Hosts { list, slot_count: parse_slot_count(options, dialect)? })
}

/// Returns N for `+nN`.
pub fn parse_relative_index(text: &str) -> Option<u32> {
    text.strip_prefix("+n")?.parse().ok()
}

/// Splits a line into its host list and its options.
fn split_options<'a>(text: &'a str, platform: &Platform) -> (&'a str, &'a str) {
    // A SimGrid host name may contain spaces and colons, so the longest prefix that names a host takes precedence.
    let separators = text.match_indices(|character: char| character == ':' || character.is_whitespace());
    let prefix_lengths = separators.map(|(index, _)| index).chain([text.len()]);
    let name_length = prefix_lengths
        .take_while(|&length| length <= limits::MAX_NAME_BYTES)
        .filter(|&length| platform.find_host(&text[..length]).is_some())
        .last();
    // The list ends at the first space that is not next to a comma.
    let is_list_end = |&index: &usize| {
        let previous = text[..index].chars().next_back();
        previous.is_some_and(|previous| previous != ',' && !previous.is_whitespace())
            && !text[index..].trim_start().starts_with(',')
    };
    let mut spaces = text.match_indices(char::is_whitespace).map(|(index, _)| index);
    let list_length = spaces.find(is_list_end).unwrap_or(text.len());
    match name_length {
        Some(length) if length >= list_length || !text[length..list_length].contains(',') => text.split_at(length),
        _ => text.split_at(list_length),
    }
}

/// Splits the `list` of [`Line::Hosts`] at the commas outside brackets.
pub fn split_host_items<'a>(list: &'a str, platform: &Platform) -> impl Iterator<Item = Result<HostItem<'a>, String>> {
    let is_host_name = platform.find_host(list).is_some();
    let mut is_in_brackets = false;
    let is_separator = move |character| {
        is_in_brackets = character == '[' || (is_in_brackets && character != ']');
        character == ',' && !is_in_brackets && !is_host_name
    };
    let items = list.split(is_separator).map(str::trim).filter(|item| !item.is_empty());
    items.map(|item| parse_host_item(item, platform))
}

fn parse_host_item<'a>(text: &'a str, platform: &Platform) -> Result<HostItem<'a>, String> {
    if platform.find_host(text).is_some() {
        return Ok(HostItem { pattern: HostPattern::from_name(text), slot_count: None, is_excluded: false });
    }
    let (text, is_excluded) = text.strip_prefix('^').map_or((text, false), |rest| (rest, true));
    let (pattern, slot_count) = match text.rsplit_once([':', '*']) {
        Some((pattern, count)) if !count.contains(']') => (pattern, Some(parse_integer("the slot count", count)?)),
        _ => (text, None),
    };
    Ok(HostItem { pattern: HostPattern::parse(pattern)?, slot_count, is_excluded })
}

/// Parses the ` N=host slot=...` that follows the word `rank`. The slot list binds the rank to cores and is ignored.
fn parse_rank_assignment(text: &str) -> Result<Line<'_>, String> {
    const SYNTAX: &str = "a rankfile line has the form `rank N=HOST slot=CORES`";
    let (rank, rest) = text.split_once('=').ok_or(SYNTAX)?;
    let host = rest.split_whitespace().next().ok_or(SYNTAX)?;
    Ok(Line::Rank { rank: parse_integer("the rank", rank.trim())?, host })
}

/// Returns the slot count in `options`, such as `:4`, `slots=4 port=22` or `max_slots = 4`.
fn parse_slot_count(options: &str, dialect: HostfileDialect) -> Result<Option<u32>, String> {
    if options.len() > MAX_OPTIONS_BYTES {
        return Err(format!("the options of this line are longer than the limit of {MAX_OPTIONS_BYTES} bytes"));
    }
    let options = match options.trim_start().strip_prefix(':') {
        Some(rest) => format!("slots={rest}"),
        None => options.to_owned(),
    };
    let (mut slot_count, mut max_slot_count) = (None, None);
    for option in options.split('=').map(str::trim).join("=").split_whitespace() {
        let (name, value) = match option.split_once('=') {
            Some(name_and_value) => name_and_value,
            None if option.parse::<u32>().is_err() => {
                return Err(format!(
                    "unexpected word `{option}`; separate hosts by commas, and write options as NAME=VALUE"
                ));
            }
            None if dialect == HostfileDialect::OpenMpi => {
                return Err(format!("Open MPI ignores the number `{option}` after a host; write `slots={option}`"));
            }
            None => ("slots", option),
        };
        match name.to_ascii_lowercase().replace('-', "_").as_str() {
            key if SLOT_OPTIONS.contains(&key) => {
                if let Some(previous) = slot_count.replace(parse_integer("the slot count", value)?) {
                    return Err(format!("the slot count is given twice, as {previous} and {value}; remove one"));
                }
            }
            key if MAX_SLOT_OPTIONS.contains(&key) => max_slot_count = Some(parse_integer(name, value)?),
            key if IGNORED_OPTIONS.contains(&key) => {}
            key => {
                let known_names = SLOT_OPTIONS.into_iter().chain(MAX_SLOT_OPTIONS).chain(IGNORED_OPTIONS);
                return Err(format!("unknown option `{name}`{}", text::format_suggestion(key, known_names)));
            }
        }
    }
    Ok(slot_count.or(max_slot_count))
}

fn parse_integer(parameter: &str, text: &str) -> Result<u32, String> {
    text.parse().map_err(|_| format!("{parameter} must be an integer from 0 to {}, found `{text}`", u32::MAX))
}
