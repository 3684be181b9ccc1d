//! Determines the role of each column of a CSV from its header.

use csv::StringRecord;
use itertools::Itertools;

use crate::{
    algorithms::Parameter,
    measurements::{Setup, TimeUnit},
};

/// Alternative headers, after [`normalize_header`], with the canonical header that they stand for.
const SYNONYMS: [(&[&str], &str); 10] = [
    (&["size", "size_bytes", "message_size", "msg_size"], "bytes"),
    (&["operation"], "collective"),
    (&["processes", "procs", "nprocs", "np", "cores", "nranks", "num_ranks", "ntasks"], "ranks"),
    (&["nnodes", "num_nodes"], "nodes"),
    (&["ppn", "tasks_per_node", "ntasks_per_node"], "ranks_per_node"),
    (&["mapping"], "map"),
    (&["alg", "algo"], "algorithm"),
    (&["units", "time_unit"], "unit"),
    (&["segsize", "segmentsize", "seg_size", "segment_size", "segment_bytes"], "segment"),
    (&["faninout"], "fanout"),
];

/// Headers of the time column without their unit, by preference: the typical time of the slowest rank comes first.
/// The empty one matches a header that is only a unit, such as `seconds`.
const TIME_HEADERS: [&str; 9] = ["", "time", "max", "t_max", "max_latency", "median", "latency", "avg_latency", "mean"];

/// The words of headers whose columns count or describe repetitions, and so do not change what a row measures.
const ANNOTATION_WORDS: &str = "min max avg mean median std stddev stdev sd variance spread error t time latency \
    bandwidth bw iteration iterations iter iters rep reps repeat repeats repetition repetitions round trial sample \
    samples date timestamp job jobid id index row unnamed note notes comment comments messages effort generator";

/// The role of each column, by index.
pub struct CsvColumns {
    /// The number of columns in the header.
    pub count: usize,
    pub bytes: usize,
    pub time: usize,
    /// The unit that the header of the time column states.
    pub time_unit: Option<TimeUnit>,
    /// The columns that set one of [`Setup::KEYS`].
    pub setup_keys: Vec<NamedColumn>,
    /// The columns that set a parameter of the algorithm.
    pub parameters: Vec<NamedColumn>,
    /// Whether the run succeeded.
    pub status: Option<usize>,
    /// Whether the reduction was commutative. coll-tune's own CSV of timings has this column.
    pub commutative: Option<usize>,
    /// The perturbation under which a time was simulated. coll-tune's own CSV of timings has this column.
    pub stress: Option<usize>,
    /// All columns that have no role.
    pub ignored: Vec<usize>,
    /// The ignored columns that are no known annotation, and so may change what a row measures.
    pub unknown: Vec<usize>,
}

/// A column with its canonical header.
#[derive(Clone, Copy)]
pub struct NamedColumn {
    pub name: &'static str,
    pub index: usize,
}

/// Returns whether `record` is a header, which is recognised by its size column.
pub fn is_header(record: &StringRecord) -> bool {
    record.len() > 1 && record.iter().any(|field| normalize_header(field) == "bytes")
}

/// Converts a header to snake case, as `Max latency (us)` to `max_latency_us`, and resolves synonyms.
fn normalize_header(header: &str) -> String {
    let lowercase = header.to_lowercase();
    let words = lowercase.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.format("_").to_string();
    let synonym = SYNONYMS.iter().find(|(alternatives, _)| alternatives.contains(&name.as_str()));
    synonym.map_or(name, |&(_, canonical)| canonical.to_owned())
}

impl CsvColumns {
    /// Assigns the roles. `header` must satisfy [`is_header`].
    pub fn from_header(header: &StringRecord) -> Result<Self, String> {
        let names = header.iter().map(normalize_header).collect_vec();
        let (time, time_unit) = find_time_column(&names)?;
        let mut is_used = vec![false; names.len()];
        is_used[time] = true;
        let mut claim_column = |name: &'static str| {
            let index = names.iter().positions(|candidate| candidate == name).at_most_one().map_err(|indices| {
                let headers = indices.map(|index| &header[index]).join("`, `");
                format!("the columns `{headers}` all state the {name}; keep one")
            })?;
            index.inspect(|&index| is_used[index] = true);
            Ok::<_, String>(index)
        };
        let mut claim_columns = |names: &[&'static str]| {
            let mut columns = Vec::new();
            for &name in names {
                columns.extend(claim_column(name)?.map(|index| NamedColumn { name, index }));
            }
            Ok::<_, String>(columns)
        };
        let setup_keys = claim_columns(&Setup::KEYS)?;
        let parameters = claim_columns(&Parameter::ALL.map(Parameter::name))?;
        let bytes = claim_column("bytes")?.expect("the header was recognised by this column");
        let (status, commutative, stress) =
            (claim_column("status")?, claim_column("commutative")?, claim_column("stress")?);

        let ignored = is_used.iter().positions(|&is_used| !is_used).collect_vec();
        if let Some(&index) = ignored.iter().find(|&&index| names[index].split('_').contains("unit")) {
            return Err(format!(
                "the column `{}` is not supported; state the time's unit in a column `unit`, and a size's unit in \
                 its field, as in `64KiB`",
                &header[index]
            ));
        }
        let unknown = ignored.iter().copied().filter(|&index| !is_annotation(&names[index])).collect();
        Ok(Self {
            count: names.len(),
            bytes,
            time,
            time_unit,
            setup_keys,
            parameters,
            status,
            commutative,
            stress,
            ignored,
            unknown,
        })
    }
}

/// Returns whether the normalized header `name` consists of annotation words, time units and percentiles (`p90`).
fn is_annotation(name: &str) -> bool {
    name.split('_').all(|word| {
        ANNOTATION_WORDS.split(' ').contains(word)
            || TimeUnit::parse(word).is_some()
            || word.trim_start_matches('p').bytes().all(|byte| byte.is_ascii_digit())
    })
}

/// Returns the index of the most preferred time column, and the unit that its header states.
fn find_time_column(names: &[String]) -> Result<(usize, Option<TimeUnit>), String> {
    struct TimeColumn {
        preference: usize,
        index: usize,
        unit: Option<TimeUnit>,
    }
    let mut candidates = Vec::new();
    for (index, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        let (prefix, last_word) = name.rsplit_once('_').unwrap_or(("", name));
        let unit = TimeUnit::parse(last_word);
        let stem = if unit.is_some() { prefix } else { name };
        if let Some(preference) = TIME_HEADERS.iter().position(|&known| known == stem) {
            candidates.push(TimeColumn { preference, index, unit });
        }
    }
    match &candidates.into_iter().min_set_by_key(|column| column.preference)[..] {
        [column] => Ok((column.index, column.unit)),
        [] => Err("the header has no time column; name one `seconds` or `time_us`".into()),
        columns => {
            let headers = columns.iter().map(|column| &names[column.index]).join("`, `");
            Err(format!("the columns `{headers}` all state the time; keep one"))
        }
    }
}
