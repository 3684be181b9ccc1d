//! Reads the YAML files that users edit: rules files and job files.
//!
//! Each file states the version of its format, and each error names a line. Tags, unused anchors on scalars and
//! duplicate keys are errors, because YAML would otherwise change or drop a value without a message.

mod events;
mod validation;

use std::{cell::RefCell, fmt, io, path::Path};

use serde::de::{self, Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess};
use serde_yaml::Value;

use crate::text::{self, FileKind};

/// The size limit of a YAML file. Tuned rules for all collectives take under 100 KiB.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// A YAML file that cannot be read or is invalid.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {file}")]
    Read { file: String, source: io::Error },
    #[error("{file}:{line}: {message}")]
    Invalid { file: String, line: usize, message: String },
}

/// One component of the path from the root of a document to a value.
#[derive(Clone, Copy)]
pub enum PathSegment<'a> {
    Key(&'a str),
    Index(usize),
}

/// The text of a YAML file, kept so that errors found after parsing can name a line.
pub struct Source {
    text: String,
    file_name: String,
}

impl Source {
    /// Wraps `text`. `file_name` appears in error messages.
    pub fn new(text: &str, file_name: &str) -> Self {
        Self { text: text.to_owned(), file_name: file_name.to_owned() }
    }

    /// Reads a file of at most [`MAX_FILE_BYTES`].
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file_name = path.display().to_string();
        match text::read_with_limit(path, MAX_FILE_BYTES) {
            Ok(text) => Ok(Self { text, file_name }),
            Err(source) => Err(Error::Read { file: file_name, source }),
        }
    }

    /// Deserializes a file of the given `kind`, whose `format` key must be 1 to `max_format`.
    pub fn parse_document<T: DeserializeOwned>(&self, kind: FileKind, max_format: u64) -> Result<T, Error> {
        text::check_file_size(self.text.len() as u64, MAX_FILE_BYTES)
            .map_err(|source| Error::Read { file: self.file_name.clone(), source })?;
        // The format is checked first, because a newer one may differ in any other key.
        self.check_format(kind, max_format).and_then(|()| self.deserialize()).map_err(|error| {
            text::describe_wrong_kind(&self.text, kind).map_or(error, |message| self.build_error(1, message))
        })
    }

    /// Returns an error at the line of the value at `path`, or of its closest ancestor that exists.
    pub fn build_error_at(&self, path: &[PathSegment], message: impl fmt::Display) -> Error {
        let seeker = ValueSeeker { path, scalar_text: None };
        let error = seeker.deserialize(serde_yaml::Deserializer::from_str(&self.text)).err();
        self.build_error(error.as_ref().map_or(1, get_line), message)
    }

    /// Returns the scalar at `path` as it is written, such as `5.10` where YAML's value is the number 5.1.
    ///
    /// Each call parses the text again. Call it only after [`parse_document`](Self::parse_document) has succeeded.
    pub fn get_scalar_text(&self, path: &[PathSegment]) -> Option<String> {
        let scalar_text = RefCell::new(None);
        let seeker = ValueSeeker { path, scalar_text: Some(&scalar_text) };
        // The seeker always fails, which ends the traversal.
        let _ = seeker.deserialize(serde_yaml::Deserializer::from_str(&self.text));
        scalar_text.into_inner()
    }

    fn check_format(&self, kind: FileKind, max_format: u64) -> Result<(), Error> {
        validation::validate_text(&self.text)
            .map_err(|violation| self.build_error(violation.line, violation.message))?;
        // Deserializing into `Value` also rejects duplicate keys, which a `BTreeMap` would overwrite.
        let message = match self.deserialize::<Value>()?.get("format").map(Value::as_u64) {
            Some(Some(format)) if (1..=max_format).contains(&format) => return Ok(()),
            Some(Some(format @ 1..)) => {
                format!("format {format} needs a newer coll-tune; this one reads up to {max_format}")
            }
            Some(_) => format!("`format` must be a positive integer, as in `format: {max_format}`"),
            None => format!("not {kind}: it lacks the line `format: {max_format}`"),
        };
        Err(self.build_error_at(&[PathSegment::Key("format")], message))
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_yaml::from_str(&self.text).map_err(|error| self.build_error(get_line(&error), &error))
    }

    fn build_error(&self, line: usize, message: impl fmt::Display) -> Error {
        Error::Invalid { file: self.file_name.clone(), line, message: text::truncate_message(message.to_string()) }
    }
}

fn get_line(error: &serde_yaml::Error) -> usize {
    error.location().map_or(1, |location| location.line())
}

/// Descends along `path` and fails at its end. `serde_yaml` reports positions only in errors, so the error carries
/// the line of that value.
#[derive(Clone, Copy)]
struct ValueSeeker<'a> {
    path: &'a [PathSegment<'a>],
    /// If present, receives the text of the scalar at the end of `path`.
    scalar_text: Option<&'a RefCell<Option<String>>>,
}

impl<'de> DeserializeSeed<'de> for ValueSeeker<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if let (Some(scalar_text), []) = (self.scalar_text, self.path) {
            scalar_text.replace(Some(String::deserialize(deserializer)?));
            return Err(de::Error::custom("end of path"));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for ValueSeeker<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a map or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        if let [PathSegment::Key(requested_key), path @ ..] = self.path {
            while let Some(key) = map.next_key::<String>()? {
                if key == *requested_key {
                    return map.next_value_seed(Self { path, ..self });
                }
                map.next_value::<IgnoredAny>()?;
            }
        }
        Err(de::Error::custom("end of path"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<(), A::Error> {
        if let [PathSegment::Index(index), path @ ..] = self.path {
            for _ in 0..*index {
                sequence.next_element::<IgnoredAny>()?;
            }
            sequence.next_element_seed(Self { path, ..self })?;
        }
        Err(de::Error::custom("end of path"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parses `body` as the lines after `format: 1`.
    fn parse_body(body: &str) -> Result<Value, String> {
        let source = Source::new(&format!("format: 1\n{body}"), "file.yaml");
        source.parse_document(FileKind::Rules, 1).map_err(|error| error.to_string())
    }

    #[track_caller]
    fn assert_rejected(body: &str, expected_line: usize, expected_error: &str) {
        let error = parse_body(body).unwrap_err();
        assert!(
            error.starts_with(&format!("file.yaml:{expected_line}: ")) && error.contains(expected_error),
            "{error}"
        );
    }

    #[test]
    fn syntax_that_would_drop_part_of_a_value_is_rejected() {
        assert_rejected("a: ! even", 2, "`!` as a tag");
        assert_rejected("a: 1\nb: !even", 3, "`!even` as a tag");
        assert_rejected("a: !!even", 2, "`!!even` as a tag");
        assert_rejected("a: ! [b]", 2, "as a tag");
        assert_rejected("a: { ! b: c }", 2, "as a tag");
        assert_rejected("a: &even power_of_two", 2, "`&even` as an anchor");
        assert_rejected("a: *yaml", 2, "`*yaml` as an alias");
        assert_rejected("a: &x [1]\nb: &x [2]", 3, "already defined on line 2");
        assert_rejected("a: 1\na: 2", 1, "duplicate entry");
        assert_rejected("---\na: 1", 1, "more than one document");
    }

    #[test]
    fn aliases_and_quoted_indicators_are_accepted() {
        let value = parse_body("a: &x ranks < 8\nb: *x\nc: '! &d' # ! [[\ne: &unused [1]").unwrap();
        assert_eq!([value["b"].as_str(), value["c"].as_str()], [Some("ranks < 8"), Some("! &d")]);
    }

    #[test]
    fn nesting_and_alias_expansion_are_limited() {
        for opening in ["[", "{", "[\"]\", ", "- "] {
            assert_rejected(&format!("a:\n {}", opening.repeat(200_000)), 3, "limit of 32 levels");
        }
        let level = |index: usize| format!("a{index}: &a{index} [{}]\n", format!("*a{}, ", index - 1).repeat(10));
        let levels: String = (1..10).map(level).collect();
        assert_rejected(&format!("a0: &a0 x\n{levels}"), 8, "limit of 1000000 values");
        assert_rejected(&format!("a: &a {}\nb: [{}]", "x".repeat(20_000), "*a, ".repeat(1000)), 3, "limit of 16 MiB");
        assert_rejected("a: &a [*a]", 2, "inside its own anchor");
    }

    #[test]
    fn scalar_text_keeps_the_spelling_of_numbers() {
        let source = Source::new("format: 1\na: &v 5.10\nb: [0x10, *v]", "file.yaml");
        let get_item = |index| source.get_scalar_text(&[PathSegment::Key("b"), PathSegment::Index(index)]);
        assert_eq!([0, 1, 2].map(get_item), [Some("0x10".to_owned()), Some("5.10".to_owned()), None]);
        assert_eq!(source.get_scalar_text(&[PathSegment::Key("b")]), None);
    }
}
