//! Maps each `--out` to a format by its extension, and renders rules and timings in that format.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use coll_tune::{
    analysis::DecisionMaps,
    emit::{self, Language, MARKER},
    platform::Cluster,
    report,
    rules::Rules,
    search::{Options, Tuning},
    targets::Target,
};
use itertools::Itertools;
use polars::prelude::{Column, CsvWriter, DataFrame, KeyValueMetadata, ParquetWriter, SerWriter};

use crate::cli::{
    checksum,
    file_writer::{FileWriter, OutputFile, WriteArgs},
    files,
};

/// The CSV column and the Parquet metadata key that hold the marker and the checksum of a file of timings.
const GENERATOR_FIELD: &str = "generator";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OutputFormat {
    Rust,
    C,
    CHeader,
    Rules,
    Markdown,
    Html,
    Csv,
    Parquet,
    /// The file that the MPI library of `--target` loads.
    Library,
}

impl OutputFormat {
    const BY_EXTENSION: [(&str, Self); 9] = [
        ("rs", Self::Rust),
        ("c", Self::C),
        ("h", Self::CHeader),
        ("yaml", Self::Rules),
        ("yml", Self::Rules),
        ("md", Self::Markdown),
        ("html", Self::Html),
        ("csv", Self::Csv),
        ("parquet", Self::Parquet),
    ];

    /// With a target, every unknown extension selects the library's file.
    fn from_path(path: &Path, has_target: bool) -> Result<Self> {
        let extension = path.extension().unwrap_or_default();
        match Self::BY_EXTENSION.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known)) {
            Some(&(_, format)) => Ok(format),
            None if has_target => Ok(Self::Library),
            None => bail!(
                "cannot infer the format of --out {}: without --target it must end in one of {}",
                path.display(),
                Self::BY_EXTENSION.iter().map(|(known, _)| format!(".{known}")).join(", ")
            ),
        }
    }
}

/// A tuning run and its inputs, for the formats that show more than the rules.
#[derive(Clone, Copy)]
pub struct TuningRun<'a> {
    pub tuning: &'a Tuning,
    pub cluster: &'a Cluster,
    pub options: &'a Options,
}

struct RequestedFile {
    path: PathBuf,
    format: OutputFormat,
}

/// The files that the `--out` flags of a tuning run or of `emit` request.
pub struct Outputs {
    files: Vec<RequestedFile>,
    target: Option<Target>,
}

impl Outputs {
    /// Infers the format of each path. A C source file also requests the header beside it, unless `paths` has one.
    pub fn from_paths(paths: &[PathBuf], target: Option<Target>) -> Result<Self> {
        let mut outputs = Self { files: Vec::new(), target };
        for path in paths.iter().unique() {
            let format = OutputFormat::from_path(path, outputs.target.is_some())?;
            outputs.files.push(RequestedFile { path: path.clone(), format });
        }
        if let (Some(source), None) = (outputs.find_path(OutputFormat::C), outputs.find_path(OutputFormat::CHeader)) {
            outputs.files.push(RequestedFile { path: source.with_extension("h"), format: OutputFormat::CHeader });
        }
        Ok(outputs)
    }

    /// Reserves these files and the `--settings` script before a tuning run; see [`FileWriter::reserve`].
    ///
    /// The `--keep` file counts as an input unless it is a rules output, which is the documented way to update rules.
    pub fn reserve(
        &self,
        args: WriteArgs,
        inputs: &[&Path],
        keep: Option<&Path>,
        settings: Option<&Path>,
    ) -> Result<FileWriter> {
        let inputs = inputs.iter().copied().chain(keep.filter(|path| !self.is_rules_output(path))).collect_vec();
        FileWriter::reserve(args, &inputs, &self.paths().chain(settings).collect_vec())
    }

    /// The paths of all requested files.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }

    /// Loads the rules that the rules output holds now. `None` if there is no such output or it cannot be loaded.
    pub fn load_previous_rules(&self) -> Option<Rules> {
        Rules::load(self.find_path(OutputFormat::Rules)?).ok()
    }

    /// The MPI library that the files are for.
    pub fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    /// The path of the file that the target library loads.
    pub fn find_library_path(&self) -> Option<&Path> {
        self.find_path(OutputFormat::Library)
    }

    /// Renders every requested file. `run` is the run that produced the rules, if any.
    pub fn render(&self, rules: &Rules, run: Option<TuningRun>) -> Result<Vec<OutputFile>> {
        let mut rendered = Vec::new();
        for RequestedFile { path, format } in &self.files {
            let content = self.render_format(*format, rules, run);
            let content = content.with_context(|| format!("cannot generate {}", path.display()))?;
            rendered.push(OutputFile { path: path.clone(), content });
        }
        Ok(rendered)
    }

    fn render_format(&self, format: OutputFormat, rules: &Rules, run: Option<TuningRun>) -> Result<Vec<u8>> {
        let require_tuning = || run.context("this format needs timings, which only a tuning run has");
        Ok(match format {
            OutputFormat::Rust => emit::render(rules, Language::Rust)?.into(),
            OutputFormat::C => {
                let header = self.find_path(OutputFormat::CHeader).and_then(Path::file_name).unwrap_or_default();
                emit::render(rules, Language::C { header: &header.to_string_lossy() })?.into()
            }
            OutputFormat::CHeader => emit::render(rules, Language::CHeader)?.into(),
            OutputFormat::Rules => emit::render(rules, Language::Yaml)?.into(),
            OutputFormat::Markdown => {
                report::render_tables(rules, run.map(|run| &run.tuning.summaries)).to_markdown().into()
            }
            OutputFormat::Html => {
                let TuningRun { tuning, cluster, options } = require_tuning()?;
                report::render_html(tuning, &DecisionMaps::compute(tuning, cluster, options)?)?.into()
            }
            OutputFormat::Library => self.target().context("this format needs --target")?.render(rules)?.into(),
            OutputFormat::Csv => render_csv(require_tuning()?.tuning.timings.to_frame()?)?,
            OutputFormat::Parquet => render_parquet(require_tuning()?.tuning.timings.to_frame()?)?,
        })
    }

    fn find_path(&self, format: OutputFormat) -> Option<&Path> {
        self.files.iter().find(|file| file.format == format).map(|file| file.path.as_path())
    }

    fn is_rules_output(&self, path: &Path) -> bool {
        let resolved = files::resolve_path(path);
        self.files.iter().any(|file| file.format == OutputFormat::Rules && files::resolve_path(&file.path) == resolved)
    }
}

/// CSV has no comments, so the marker goes into the first row of an additional last column.
fn render_csv(mut timings: DataFrame) -> Result<Vec<u8>> {
    let values = (0..timings.height()).map(|row| (row == 0).then_some(MARKER)).collect_vec();
    timings.with_column(Column::new(GENERATOR_FIELD.into(), values))?;
    let mut content = Vec::new();
    CsvWriter::new(&mut content).finish(&mut timings)?;
    Ok(content)
}

/// The marker goes into the key-value metadata in the file's footer.
fn render_parquet(mut timings: DataFrame) -> Result<Vec<u8>> {
    let metadata = KeyValueMetadata::from_static(vec![(GENERATOR_FIELD.into(), checksum::format_placeholder())]);
    let mut content = Vec::new();
    ParquetWriter::new(&mut content).with_key_value_metadata(Some(metadata)).finish(&mut timings)?;
    Ok(content)
}
