//! Parses numbers as spreadsheets write them in any locale: `1,234.5`, `1.234,5` or `1 234,5`.

use crate::units;

/// Characters that are thousands separators in every locale that uses them.
const GROUP_SEPARATORS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\'', '’', '_'];
/// Characters that are the decimal separator in some locales and the thousands separator in others.
const AMBIGUOUS_SEPARATORS: [char; 2] = ['.', ','];

/// The number format of one file.
#[derive(Clone, Copy)]
pub struct NumberFormat {
    /// `None` if nothing in the file determines it.
    decimal_separator: Option<char>,
}

impl NumberFormat {
    /// Takes the format of the first unambiguous number. Without one, a comma as `delimiter` implies decimal points.
    pub fn detect(numbers: impl IntoIterator<Item = String>, delimiter: u8) -> Self {
        let from_numbers = numbers.into_iter().find_map(|number| infer_decimal_separator(&number));
        Self { decimal_separator: from_numbers.or((delimiter == b',').then_some('.')) }
    }

    /// Parses a finite number. Fails if `text` is ambiguous or contradicts the file's format.
    pub fn parse_number(self, text: &str) -> Result<f64, String> {
        let ungrouped = text.replace(GROUP_SEPARATORS, "");
        let decimal_separator = match (self.decimal_separator, infer_decimal_separator(&ungrouped)) {
            (Some(expected), Some(actual)) if expected != actual => {
                return Err(format!(
                    "`{text}` has the decimal separator `{actual}`, but other numbers have `{expected}`"
                ));
            }
            (Some(separator), _) => separator,
            (None, _) if ungrouped.contains(AMBIGUOUS_SEPARATORS) => {
                return Err(format!(
                    "`{text}` may have a decimal or a thousands separator, and no other number decides; save the \
                     file without digit grouping and with other than three decimals"
                ));
            }
            (None, _) => '.',
        };
        let normalized = ungrouped.replace(get_other_separator(decimal_separator), "").replace(decimal_separator, ".");
        normalized.parse().ok().filter(|number: &f64| number.is_finite()).ok_or(format!("`{text}` is not a number"))
    }

    /// Parses a non-negative integer. Scientific notation must state every digit, because spreadsheets round it.
    pub fn parse_count(self, text: &str) -> Result<u64, String> {
        let number = self.parse_number(text)?;
        if number < 0.0 || number.fract() != 0.0 {
            return Err(format!("`{text}` is not a non-negative integer"));
        }
        let count = number as u64;
        if let Some((mantissa, _)) = text.split_once(['e', 'E'])
            && mantissa.bytes().filter(u8::is_ascii_digit).count() < count.to_string().len()
        {
            return Err(format!("`{text}` may have been rounded; save integers with all their digits"));
        }
        Ok(count)
    }

    /// Parses a number of bytes, or a size with a unit such as `64KiB`.
    pub fn parse_bytes(self, text: &str) -> Result<u64, String> {
        let (amount, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
        if unit.is_empty() || amount.is_empty() {
            return self.parse_count(text);
        }
        units::parse_bytes(&format!("{}{unit}", self.parse_number(amount)?)).map_err(|error| error.to_string())
    }
}

fn get_other_separator(separator: char) -> char {
    if separator == '.' { ',' } else { '.' }
}

/// Returns the decimal separator that `number` implies. `12` and the ambiguous `1,234` imply none.
fn infer_decimal_separator(number: &str) -> Option<char> {
    let index = number.rfind(AMBIGUOUS_SEPARATORS)?;
    let (prefix, last_separator, suffix) =
        (&number[..index], char::from(number.as_bytes()[index]), &number[index + 1..]);
    if prefix.contains(last_separator) {
        // A repeated separator groups thousands.
        return Some(get_other_separator(last_separator));
    }
    let is_leading_group =
        (1..=3).contains(&prefix.len()) && !prefix.starts_with('0') && !prefix.contains(AMBIGUOUS_SEPARATORS);
    let is_trailing_group = suffix.len() == 3 && suffix.bytes().all(|byte| byte.is_ascii_digit());
    (!(is_leading_group && is_trailing_group)).then_some(last_separator)
}
