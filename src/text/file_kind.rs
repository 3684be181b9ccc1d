//! Recognizes the kinds of file that users pass in place of another, so that the error can name what the file is.
//!
//! Readers consult this module only after they have rejected a file, so a wrong guess never rejects a valid one.

/// The length of the prefix of a file that is examined. It exceeds any ordinary header comment.
const EXAMINED_BYTES: usize = 64 << 10;

/// A kind of file that coll-tune reads, or that a site keeps beside those. Displays as a noun phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum FileKind {
    #[strum(to_string = "a SimGrid platform file")]
    Platform,
    #[strum(to_string = "a SimGrid deployment file")]
    Deployment,
    #[strum(to_string = "an hwloc topology of one node")]
    HwlocTopology,
    #[strum(to_string = "an HTML page")]
    Html,
    #[strum(to_string = "a hostfile")]
    Hostfile,
    #[strum(to_string = "a Slurm topology.conf")]
    SlurmTopologyConf,
    #[strum(to_string = "a Slurm topology.yaml")]
    SlurmTopologyYaml,
    #[strum(to_string = "a Slurm configuration or node listing")]
    SlurmNodes,
    #[strum(to_string = "the output of ibnetdiscover")]
    Ibnetdiscover,
    #[strum(to_string = "a rules file")]
    Rules,
    #[strum(to_string = "a job file")]
    Job,
    #[strum(to_string = "an Open MPI rules file")]
    OpenMpiRules,
    #[strum(to_string = "a JSON file")]
    Json,
    #[strum(to_string = "the output of an MPI benchmark")]
    BenchmarkOutput,
    #[strum(to_string = "a CSV file of timings")]
    TimingsCsv,
    #[strum(to_string = "C, C++ or Rust source code")]
    SourceCode,
    #[strum(to_string = "a binary or compressed file")]
    Binary,
}

impl FileKind {
    /// Returns the kind whose characteristic syntax appears near the start of `text`.
    pub fn detect(text: &str) -> Option<Self> {
        let text = text[..text.floor_char_boundary(EXAMINED_BYTES)].trim_start().to_ascii_lowercase();
        let contains_any = |markers: &[&str]| markers.iter().any(|marker| text.contains(marker));
        let has_line_prefix = |prefixes: &[&str]| {
            text.lines().any(|line| prefixes.iter().any(|prefix| line.trim_start().starts_with(prefix)))
        };
        // A rules or job file may be written in JSON's syntax, which is a subset of YAML's.
        let has_key = |key: &str| has_line_prefix(&[&format!("{key}:")]) || text.contains(&format!("\"{key}\":"));
        let content_lines: Vec<&str> = text
            .lines()
            .map(|line| line.split('#').next().unwrap_or_default().trim())
            .filter(|line| !line.is_empty())
            .collect();
        let first_line = content_lines.first().copied()?;
        // Open MPI's classic rules file has only integers, and four of them on each line that selects an algorithm.
        let is_number = |word: &str| word.parse::<u64>().is_ok();
        Some(if text.starts_with('<') {
            return detect_markup_kind(&text);
        } else if text.contains('\0') {
            Self::Binary
        } else if has_line_prefix(&["switchname=", "blockname=", "ringname="]) {
            Self::SlurmTopologyConf
        } else if has_line_prefix(&["- topology:"]) {
            Self::SlurmTopologyYaml
        } else if has_line_prefix(&["nodename=", "partitionname=", "clustername="]) {
            Self::SlurmNodes
        } else if has_line_prefix(&["vendid=", "switchguid=", "caguid="]) {
            Self::Ibnetdiscover
        } else if has_key("tables") {
            Self::Rules
        } else if has_key("clusters") {
            Self::Job
        } else if first_line.starts_with(['{', '[']) && text.contains("\":") {
            Self::Json
        } else if contains_any(&["# osu mpi", "mpi benchmarks", "# benchmarking "]) {
            Self::BenchmarkOutput
        } else if first_line.contains([',', ';']) && first_line.contains("collective") {
            Self::TimingsCsv
        } else if has_line_prefix(&["#include ", "#ifndef ", "pub fn ", "pub const fn "]) {
            Self::SourceCode
        } else if first_line.starts_with("rule-file-version")
            || (content_lines.iter().all(|line| line.split_whitespace().all(is_number))
                && content_lines.iter().any(|line| line.split_whitespace().count() == 4))
        {
            Self::OpenMpiRules
        } else if content_lines.iter().all(|line| is_hostfile_line(line)) {
            Self::Hostfile
        } else {
            return None;
        })
    }

    /// Returns the advice on where a file of this kind belongs, if coll-tune has a use for it.
    const fn get_usage_hint(self) -> Option<&'static str> {
        Some(match self {
            Self::Platform => "pass it to --platform",
            Self::Deployment => "pass the platform file that it goes with to --platform",
            Self::Hostfile => "pass it to --hostfile",
            Self::SlurmTopologyConf
            | Self::SlurmTopologyYaml
            | Self::SlurmNodes
            | Self::Ibnetdiscover
            | Self::HwlocTopology => "describe the machine with `coll-tune platform new`",
            Self::Rules => "pass it to `coll-tune score`, `explain` or `emit`",
            Self::Job => "pass it to `coll-tune run`",
            Self::OpenMpiRules => "pass it to `coll-tune score`",
            Self::BenchmarkOutput | Self::TimingsCsv => "pass it to --measured, `coll-tune calibrate` or `validate`",
            Self::Html | Self::Json | Self::SourceCode | Self::Binary => return None,
        })
    }
}

/// Classifies lower-case XML or HTML.
fn detect_markup_kind(text: &str) -> Option<FileKind> {
    let has_element = |tags: &[&str]| tags.iter().any(|tag| text.contains(&format!("<{tag}")));
    if has_element(&["platform"]) {
        let is_deployment =
            has_element(&["actor", "process"]) && !has_element(&["host ", "cluster", "cabinet", "peer"]);
        Some(if is_deployment { FileKind::Deployment } else { FileKind::Platform })
    } else if has_element(&["topology"]) && has_element(&["object"]) {
        Some(FileKind::HwlocTopology)
    } else {
        has_element(&["html", "!doctype html"]).then_some(FileKind::Html)
    }
}

/// Whether `line` is a host name or range with only `NAME=VALUE` options after it.
///
/// To exclude ordinary words, the name must contain a digit and must not start with one.
fn is_hostfile_line(line: &str) -> bool {
    let mut words = line.split_whitespace();
    let host = words.next().unwrap_or_default();
    host.starts_with(|character: char| character.is_ascii_alphabetic())
        && host.split(':').next().is_some_and(|name| name.contains(|character: char| character.is_ascii_digit()))
        && !host.ends_with(':')
        && host.chars().all(|character| character.is_ascii_alphanumeric() || "-_.:,[]@*".contains(character))
        && words.all(|word| word.contains('='))
}

/// Returns a message that says what `text` is and where it belongs, if it is recognizably not of `expected_kind`.
pub fn describe_wrong_kind(text: &str, expected_kind: FileKind) -> Option<String> {
    let kind = FileKind::detect(text).filter(|&kind| kind != expected_kind)?;
    let hint = kind.get_usage_hint().map(|hint| format!("; {hint}")).unwrap_or_default();
    Some(format!("this is {kind}, not {expected_kind}{hint}"))
}
