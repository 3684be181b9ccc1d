//! The text form of a condition, such as `8 <= ranks < 64 and bytes < 64 KiB and not power_of_two`.
//!
//! ```text
//! condition = term { "and" term }
//! term      = "always" | [ "not" ] property | [ value operator ] quantity [ operator value ]
//! operator  = "<" | "<=" | "=" | "==" | ">=" | ">"
//! ```

use std::{fmt, str::FromStr};

use itertools::Itertools;

use super::{Condition, Interval, Predicate, Property, Quantity};
use crate::{
    text,
    units::{Bytes, InvalidSize, parse_bytes},
};

const ALWAYS: &str = "always";
const OPERATOR_CHARACTERS: [char; 3] = ['<', '>', '='];

/// The text of a condition cannot be parsed.
#[derive(Debug, thiserror::Error)]
pub enum InvalidCondition {
    #[error("a rule cannot test `{0}`{hint}", hint = text::format_suggestion(.0, list_attribute_names()))]
    UnknownName(String),
    #[error("cannot parse `{0}`; write tests like `8 <= ranks < 64` or `not power_of_two`, joined by `and`")]
    MalformedTerm(String),
    #[error("`{0}` is not a number of ranks; write an integer without a unit")]
    RankCount(String),
    #[error("`{0}` is not a whole number of bytes; write it without separators, or with a unit as in 1.5 KiB")]
    FractionalBytes(String),
    #[error(transparent)]
    Size(#[from] InvalidSize),
    #[error("no call matches `{0}`; correct the condition or delete the rule")]
    Unsatisfiable(String),
}

fn list_attribute_names() -> impl Iterator<Item = &'static str> {
    Quantity::ALL.map(Quantity::name).into_iter().chain(Property::ALL.map(Property::name))
}

/// Returns whether `x < threshold` is printed as `x <= threshold - 1`, which shows the even and thus rounder number.
pub fn is_printed_inclusive(threshold: u64) -> bool {
    threshold > 1 && threshold % 2 == 1
}

impl Quantity {
    /// Formats a value of this quantity, with a unit if it is a size.
    pub fn format_value(self, value: u64) -> String {
        if self.is_size() { Bytes(value).to_string() } else { value.to_string() }
    }

    /// Formats an interval as comparisons with `label`, as in `8 <= label < 64`. Returns `None` if it is unbounded.
    pub fn format_interval(self, Interval { min, max }: Interval, label: &str) -> Option<String> {
        if min == max {
            return Some(format!("{label} = {}", self.format_value(min)));
        }
        // A bound is printed with its threshold and the first operator, or with `threshold - 1` and the second.
        let format_bound = |threshold: u64, operators: [&'static str; 2]| {
            let is_inclusive = is_printed_inclusive(threshold);
            (operators[usize::from(is_inclusive)], self.format_value(threshold - u64::from(is_inclusive)))
        };
        match (min > self.domain().min, max < self.domain().max) {
            (false, false) => None,
            (false, true) => {
                let (operator, value) = format_bound(max + 1, ["<", "<="]);
                Some(format!("{label} {operator} {value}"))
            }
            (true, false) => {
                let (operator, value) = format_bound(min, [">=", ">"]);
                Some(format!("{label} {operator} {value}"))
            }
            (true, true) => {
                let (lower_operator, lower_value) = format_bound(min, ["<=", "<"]);
                let (upper_operator, upper_value) = format_bound(max + 1, ["<", "<="]);
                Some(format!("{lower_value} {lower_operator} {label} {upper_operator} {upper_value}"))
            }
        }
    }

    fn parse_value(self, text: &str) -> Result<u64, InvalidCondition> {
        if !self.is_size() {
            return text.parse::<u32>().map(u64::from).map_err(|_| InvalidCondition::RankCount(text.to_owned()));
        }
        // `65.536` has a thousands separator, and must not be rounded to 66 bytes.
        if text.trim_end_matches(['B', 'b', ' ']).parse::<f64>().is_ok_and(|bytes| bytes.fract() > 0.0) {
            return Err(InvalidCondition::FractionalBytes(text.to_owned()));
        }
        Ok(parse_bytes(text)?)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_property = |property: Property| {
            self.get_property(property)
                .map(|expected| format!("{}{}", if expected { "" } else { "not " }, property.name()))
        };
        let format_quantity =
            |quantity: Quantity| quantity.format_interval(self.get_interval(quantity), quantity.name());
        let terms = [
            format_property(Property::Commutative),
            format_property(Property::UniformNodes),
            format_quantity(Quantity::RanksPerNode),
            format_quantity(Quantity::Ranks),
            format_property(Property::PowerOfTwo),
            format_property(Property::Even),
            format_quantity(Quantity::Bytes),
            format_quantity(Quantity::TotalBytes),
            format_quantity(Quantity::BytesPerRank),
        ];
        let text = terms.into_iter().flatten().join(" and ");
        formatter.pad(if text.is_empty() { ALWAYS } else { &text })
    }
}

impl FromStr for Condition {
    type Err = InvalidCondition;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.split_whitespace().join(" ");
        let mut predicates = Vec::new();
        for term in text.split(" and ").filter(|&term| term != ALWAYS) {
            predicates.extend(parse_term(term)?);
        }
        Self::from_predicates(predicates).ok_or(InvalidCondition::Unsatisfiable(text))
    }
}

/// Parses one term into (predicate, expected result) pairs.
fn parse_term(term: &str) -> Result<Vec<(Predicate, bool)>, InvalidCondition> {
    let malformed = || InvalidCondition::MalformedTerm(term.to_owned());
    let tokens = split_at_operators(term);
    // Each comparison is an (operator, value) pair with the quantity on its left.
    let (name, comparisons) = match tokens.iter().map(|token| token.trim()).collect_vec()[..] {
        [_] => return Ok(vec![parse_property(term)?]),
        [value, operator, name] if value.starts_with(char::is_numeric) => {
            (name, vec![(mirror_operator(operator), value)])
        }
        [name, operator, value] => (name, vec![(operator, value)]),
        [left, left_operator, name, right_operator, right] => {
            (name, vec![(mirror_operator(left_operator), left), (right_operator, right)])
        }
        _ => return Err(malformed()),
    };
    let quantity: Quantity = name.parse().map_err(|_| diagnose_name(name, term))?;
    let mut predicates = Vec::new();
    for (operator, value) in comparisons {
        let value = quantity.parse_value(value)?;
        let less = (Predicate::Below(quantity, value), true);
        // `x <= u64::MAX` has no threshold above it. It is always true, like `not x < 0`.
        let less_or_equal = match value.checked_add(1) {
            Some(threshold) => (Predicate::Below(quantity, threshold), true),
            None => (Predicate::Below(quantity, 0), false),
        };
        let negate = |(predicate, expected): (Predicate, bool)| (predicate, !expected);
        match operator {
            "<" => predicates.push(less),
            "<=" => predicates.push(less_or_equal),
            ">=" => predicates.push(negate(less)),
            ">" => predicates.push(negate(less_or_equal)),
            "=" | "==" => predicates.extend([negate(less), less_or_equal]),
            _ => return Err(malformed()),
        }
    }
    Ok(predicates)
}

/// Splits a term into alternating runs of operator characters and of other characters.
fn split_at_operators(term: &str) -> Vec<String> {
    let runs = term.chars().chunk_by(|character| OPERATOR_CHARACTERS.contains(character));
    runs.into_iter().map(|(_, run)| run.collect()).collect()
}

fn parse_property(term: &str) -> Result<(Predicate, bool), InvalidCondition> {
    let (name, expected) = term.strip_prefix("not ").map_or((term, true), |name| (name, false));
    Ok((Predicate::Is(name.parse().map_err(|_| diagnose_name(name, term))?), expected))
}

/// Returns the error for a `name` that is not valid at its position in `term`. Only an identifier gets a spelling
/// suggestion: proposing `even` for `!even` would invert the rule.
fn diagnose_name(name: &str, term: &str) -> InvalidCondition {
    let is_identifier = name.chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '-'));
    if is_identifier && list_attribute_names().all(|known_name| known_name != name) {
        InvalidCondition::UnknownName(name.to_owned())
    } else {
        InvalidCondition::MalformedTerm(term.to_owned())
    }
}

/// Returns the operator that gives the same result with its operands swapped.
fn mirror_operator(operator: &str) -> &str {
    match operator {
        "<" => ">",
        "<=" => ">=",
        ">" => "<",
        ">=" => "<=",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn canonical_text_round_trips() {
        for text in [
            "always",
            "ranks = 2",
            "ranks > 10 and bytes < 300 B",
            "not commutative and 8 <= ranks < 64 and power_of_two and bytes >= 64 KiB",
            "ranks_per_node <= 4 and 2 KiB < total_bytes <= 80 KiB",
        ] {
            assert_eq!(text.parse::<Condition>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn whitespace_term_order_and_operand_order_are_ignored() {
        let condition: Condition = "64k>bytes  and\tranks>=8 and bytes <= 18446744073709551615".parse().unwrap();
        let expected = Condition { ranks: Interval::new(8..), bytes: Interval::new(..65536), ..Condition::default() };
        assert_eq!(condition, expected);
    }

    #[test]
    fn invalid_conditions_are_rejected_with_their_cause() {
        for (text, expected_error) in [
            ("rank < 8", "did you mean `ranks`?"),
            ("ranks < 8 or bytes < 4", "cannot parse"),
            ("ranks =< 8", "cannot parse"),
            ("ranks!=8", "cannot parse"),
            ("!even", "cannot parse"),
            ("ranks", "cannot parse"),
            ("", "cannot parse"),
            ("ranks < 1KiB", "not a number of ranks"),
            ("bytes < lots", "`lots`"),
            ("bytes < 65.536", "not a whole number of bytes"),
            ("ranks < 4 and ranks > 8", "no call matches"),
            ("even and ranks = 3", "no call matches"),
            ("total_bytes < 1KiB and ranks > 8 and bytes > 128", "no call matches"),
            ("bytes < 0", "no call matches"),
        ] {
            let error = text.parse::<Condition>().unwrap_err().to_string();
            assert!(error.contains(expected_error), "{text}: {error}");
        }
    }
}
