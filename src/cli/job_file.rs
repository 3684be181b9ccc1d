//! The job file of `coll-tune run`, which lists clusters in YAML.
//!
//! Its keys are the flags of the tuning command. Each cluster is converted to command-line arguments and parsed by
//! clap, so the two interfaces cannot diverge.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Result, ensure};
use clap::{
    Args as _, FromArgMatches,
    error::{ContextKind, ErrorKind},
};
use coll_tune::{
    text::{self, FileKind},
    yaml::{PathSegment, Source},
};
use itertools::Itertools;
use serde::Deserialize;
use serde_yaml::Value;

use crate::cli::commands::tune::JobArgs;

/// The newest version of the job file format.
const FORMAT_VERSION: u64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "format")]
    _format: u64,
    #[serde(default)]
    defaults: BTreeMap<String, Value>,
    clusters: Vec<BTreeMap<String, Value>>,
}

/// A job file whose structure is valid.
pub struct JobFile {
    source: Source,
    document: Document,
}

/// One element of `clusters`, merged with `defaults`.
pub struct ClusterEntry {
    /// The name for `--only`: that of the platform file, without the extension.
    pub name: String,
    pub args: JobArgs,
    /// The index in `clusters`.
    index: usize,
}

impl JobFile {
    pub fn read(path: &Path) -> Result<Self> {
        let source = Source::read(path)?;
        Ok(Self { document: source.parse_document(FileKind::Job, FORMAT_VERSION)?, source })
    }

    /// Parses the keys of every cluster.
    pub fn parse_entries(&self) -> Result<Vec<ClusterEntry>> {
        let cluster_count = self.document.clusters.len();
        ensure!(cluster_count > 0, self.source.build_error_at(&[PathSegment::Key("clusters")], "`clusters` is empty"));
        (0..cluster_count).map(|index| self.parse_entry(index)).collect()
    }

    /// Prefixes `error` with the file name and the line number of `entry`.
    pub fn locate_error(&self, entry: &ClusterEntry, error: &anyhow::Error) -> anyhow::Error {
        self.create_error(entry.index, "", format!("{error:#}"))
    }

    fn parse_entry(&self, index: usize) -> Result<ClusterEntry> {
        let command = JobArgs::augment_args(clap::Command::new("job").no_binary_name(true).disable_help_flag(true));
        let flags_by_key: BTreeMap<String, &clap::Arg> =
            command.get_arguments().filter_map(|flag| Some((flag.get_long()?.replace('-', "_"), flag))).collect();
        let mut cli_args = Vec::new();
        for (key, value) in BTreeMap::from_iter(self.document.defaults.iter().chain(&self.document.clusters[index])) {
            let Some(flag) = flags_by_key.get(key) else {
                let suggestion = text::format_suggestion(key, flags_by_key.keys().map(String::as_str));
                return Err(self.create_error(index, key, format!("unknown key `{key}`{suggestion}")));
            };
            let create_type_error = || self.create_error(index, key, format!("`{key}` takes a value or a list"));
            cli_args.extend(self.to_cli_args(flag, value, &self.locate_key(index, key)).ok_or_else(create_type_error)?);
        }
        let matches = command.try_get_matches_from(cli_args).map_err(|error| self.convert_clap_error(index, &error))?;
        let args = JobArgs::from_arg_matches(&matches)?;
        let name = args.machine.get_primary_path().file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(ClusterEntry { name, args, index })
    }

    /// Rewords an error of the command-line parser so that it names the key instead of the flag.
    fn convert_clap_error(&self, index: usize, error: &clap::Error) -> anyhow::Error {
        let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        let key = flag.split(' ').next().unwrap_or_default().trim_start_matches('-').replace('-', "_");
        if error.kind() == ErrorKind::MissingRequiredArgument {
            return self.create_error(index, "", format!("the key `{key}` is missing"));
        }
        let rendered = error.to_string();
        let first_paragraph = rendered.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
        self.create_error(index, &key, first_paragraph.map(str::trim).join(" ").replace(&flag, &key))
    }

    /// Converts the value at `path` to arguments; `None` for a mapping.
    ///
    /// `null` and `false` give no argument, which removes a default.
    fn to_cli_args(&self, flag: &clap::Arg, value: &Value, path: &[PathSegment]) -> Option<Vec<String>> {
        let name = flag.get_long()?;
        let takes_integer = flag.get_value_names().is_some_and(|names| names[0] == "N" || names[0] == "SIZE");
        let text = match value {
            Value::Null | Value::Bool(false) => return Some(Vec::new()),
            Value::Bool(true) if !flag.get_action().takes_values() => return Some(vec![format!("--{name}")]),
            // All of YAML's notations for an integer are valid here, such as `seed: 0xC0FFEE`.
            Value::Number(number) if takes_integer && number.is_u64() => number.to_string(),
            // Other scalars keep their spelling, so that the version `5.10` does not become `5.1`.
            Value::Number(_) | Value::Bool(true) => self.source.get_scalar_text(path)?,
            Value::String(text) => text.clone(),
            Value::Sequence(elements) => {
                let mut cli_args = Vec::new();
                for (index, element) in elements.iter().enumerate() {
                    cli_args.extend(self.to_cli_args(flag, element, &[path, &[PathSegment::Index(index)]].concat())?);
                }
                return Some(cli_args);
            }
            Value::Mapping(_) | Value::Tagged(_) => return None,
        };
        Some(vec![format!("--{name}={text}")])
    }

    /// Creates an error at the line of `key`, or at the line of cluster `index` if the key is absent.
    fn create_error(&self, index: usize, key: &str, message: String) -> anyhow::Error {
        self.source.build_error_at(&self.locate_key(index, key), message).into()
    }

    /// Returns the path of the value that `key` has for cluster `index`: in that cluster, or in `defaults`.
    fn locate_key<'a>(&self, index: usize, key: &'a str) -> Vec<PathSegment<'a>> {
        if !self.document.clusters[index].contains_key(key) && self.document.defaults.contains_key(key) {
            vec![PathSegment::Key("defaults"), PathSegment::Key(key)]
        } else {
            vec![PathSegment::Key("clusters"), PathSegment::Index(index), PathSegment::Key(key)]
        }
    }
}
