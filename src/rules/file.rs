//! Parses `rules.yaml`. The `emit` module writes it.

use std::{collections::BTreeMap, fmt::Display, path::Path};

use serde::Deserialize;

use super::{Condition, Provenance, Rule, Rules, Table};
use crate::{
    algorithms::{Choice, Collective},
    text::FileKind,
    yaml::{Error, PathSegment, Source},
};

/// The version of the file format that this release writes, and the newest that it reads.
pub const FORMAT: u64 = 1;

/// A rules file as deserialised, before its conditions and algorithm names are parsed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RulesDocument {
    /// The YAML loader has already checked the version.
    #[serde(rename = "format")]
    _format: u64,
    #[serde(default)]
    tuned_for: Provenance,
    tables: BTreeMap<Collective, Vec<RuleEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a rule such as `{ when: ranks < 8, use: NAME }`")]
struct RuleEntry {
    /// Not an `Option`, because an empty `when:` must be an error instead of matching every call.
    #[serde(default = "format_default_condition")]
    when: String,
    #[serde(rename = "use")]
    choice_names: ChoiceNames,
}

fn format_default_condition() -> String {
    Condition::default().to_string()
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`use` takes an algorithm's name, or a list of names")]
enum ChoiceNames {
    Single(String),
    List(Vec<String>),
}

impl ChoiceNames {
    fn as_slice(&self) -> &[String] {
        match self {
            Self::Single(name) => std::slice::from_ref(name),
            Self::List(names) => names,
        }
    }
}

impl Rules {
    /// Reads and validates a rules file.
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::from_source(&Source::read(path)?)
    }

    /// Parses and validates the text of a rules file. `file_name` is used only in error messages.
    pub fn parse(text: &str, file_name: &str) -> Result<Self, Error> {
        Self::from_source(&Source::new(text, file_name))
    }

    fn from_source(source: &Source) -> Result<Self, Error> {
        let document: RulesDocument = source.parse_document(FileKind::Rules, FORMAT)?;
        let mut tables = BTreeMap::new();
        for (&collective, entries) in &document.tables {
            tables.insert(collective, parse_table(source, collective, entries)?);
        }
        Ok(Self { provenance: document.tuned_for, tables })
    }
}

/// Converts the entries of one table. `source` supplies the line numbers for errors.
fn parse_table(source: &Source, collective: Collective, entries: &[RuleEntry]) -> Result<Table, Error> {
    let locate_error = |rule_index: usize, key: &str, error: &dyn Display| {
        let path = [
            PathSegment::Key("tables"),
            PathSegment::Key(collective.name()),
            PathSegment::Index(rule_index),
            PathSegment::Key(key),
        ];
        source.build_error_at(&path, format_args!("{collective}: {error}"))
    };
    let mut rules = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let when = entry.when.parse::<Condition>().map_err(|error| locate_error(index, "when", &error))?;
        let choices = entry.choice_names.as_slice().iter().map(|name| Choice::parse(collective, name));
        let choices = choices.collect::<Result<_, _>>().map_err(|error| locate_error(index, "use", &error))?;
        rules.push(Rule { when, choices });
    }
    Table::new(collective, rules).map_err(|error| locate_error(error.rule_index, "use", &error))
}
