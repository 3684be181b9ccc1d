//! Reads a CSV of times, as a script writes it or a spreadsheet saves it.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use csv::StringRecord;
use itertools::Itertools;

use super::{
    ParseError,
    collector::Collector,
    csv_columns::{self, CsvColumns, NamedColumn},
    number_format::NumberFormat,
    parse_setup_comment,
};
use crate::{
    algorithms::Collective,
    measurements::{Pattern, Setup, Timing},
};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The number of records that are searched for the header, which may follow titles and empty rows.
const MAX_RECORDS_BEFORE_HEADER: usize = 50;
/// The maximum number of named columns, which bounds the memory per row. Published tables have about a dozen.
const MAX_COLUMNS: usize = 100;
/// The keys of a [`Setup`] whose values are integers, which a spreadsheet may have formatted.
const INTEGER_KEYS: [&str; 3] = ["ranks", "nodes", "ranks_per_node"];
/// The values of a `status` column that mean success, in lower case.
const SUCCESS_STATUSES: [&str; 10] =
    ["", "0", "ok", "true", "pass", "passed", "success", "done", "finished", "completed"];

/// How R, pandas and spreadsheets write a missing number, in lower case.
const MISSING_NUMBERS: [&str; 7] = ["", "-", "na", "n/a", "#n/a", "nan", "null"];

/// The header of a CSV.
pub struct CsvHeader {
    delimiter: u8,
    /// The number of records before the header.
    record_index: usize,
    record: StringRecord,
}

/// Finds the header of `text`, and the delimiter that splits it into columns.
pub fn find_header(text: &str) -> Option<CsvHeader> {
    DELIMITERS.into_iter().find_map(|delimiter| {
        let mut records = parse_records(text, delimiter).take(MAX_RECORDS_BEFORE_HEADER);
        let (record_index, record) = records.find_position(csv_columns::is_header)?;
        Some(CsvHeader { delimiter, record_index, record })
    })
}

/// Passes the rows below `header` to `collector`.
pub fn read_rows(
    text: &str,
    header: &CsvHeader,
    file_setup: &Setup,
    collector: &mut Collector,
) -> Result<(), ParseError> {
    let header_line = get_line_number(text, &header.record);
    let columns = parse_columns(header).map_err(|cause| ParseError { line: header_line, cause })?;
    let ignored_names = columns.ignored.iter().map(|&index| &header.record[index]).filter(|name| !name.is_empty());
    if ignored_names.clone().next().is_some() {
        let message = format!("ignored the column(s) `{}`, which coll-tune does not use", ignored_names.format("`, `"));
        collector.add_warning(header_line, message);
    }

    // Concatenated files repeat the header.
    let parse_rows =
        || parse_records(text, header.delimiter).skip(header.record_index + 1).filter(|row| *row != header.record);
    let numbers = parse_rows().flat_map(|row| extract_numbers(&row, &columns));
    let mut reader = RowReader {
        header: &header.record,
        number_format: NumberFormat::detect(numbers, header.delimiter),
        columns,
        setup: file_setup.clone(),
        first_repetitions: HashMap::new(),
        collector,
    };
    let unterminated_line = text.matches('\n').count() + 1;
    let mut comments = (1..).zip(text.lines()).filter(|(_, line)| line.starts_with('#')).peekable();
    for row in parse_rows() {
        let line = get_line_number(text, &row);
        while let Some((line, comment)) = comments.next_if(|&(comment_line, _)| comment_line < line) {
            if let Some(setup) = parse_setup_comment(comment, file_setup).map_err(|cause| ParseError { line, cause })? {
                reader.setup = setup;
            }
        }
        reader.read_row(&row, line, line != unterminated_line).map_err(|cause| ParseError { line, cause })?;
    }
    Ok(())
}

fn parse_columns(header: &CsvHeader) -> Result<CsvColumns, String> {
    let named_count = header.record.iter().filter(|name| !name.is_empty()).count();
    if named_count > MAX_COLUMNS {
        return Err(format!("the header has {named_count} columns, which exceeds the limit of {MAX_COLUMNS}"));
    }
    CsvColumns::from_header(&header.record)
}

fn parse_records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All).comment(Some(b'#'));
    let records = builder.from_reader(text.as_bytes()).into_records();
    records.map(|record| record.expect("a flexible reader accepts any valid UTF-8"))
}

/// Returns the line on which `record` starts. Its position includes the empty lines and comments before it.
fn get_line_number(text: &str, record: &StringRecord) -> usize {
    let position = record.position().expect("the record was parsed from `text`");
    let lines = text[position.byte() as usize..].lines();
    position.line() as usize + lines.take_while(|line| line.is_empty() || line.starts_with('#')).count()
}

/// Returns the time and size fields of `row` that are plain numbers, from which the number format is detected.
fn extract_numbers(row: &StringRecord, columns: &CsvColumns) -> Vec<String> {
    let fields = [columns.time, columns.bytes].into_iter().filter_map(|index| row.get(index));
    fields.filter(|field| field.ends_with(|last: char| last.is_ascii_digit())).map(str::to_owned).collect()
}

/// Returns the field at `index`, which is empty if the row is shorter.
fn get_field(row: &StringRecord, index: usize) -> &str {
    row.get(index).unwrap_or_default()
}

fn is_missing_number(field: &str) -> bool {
    MISSING_NUMBERS.iter().any(|missing| missing.eq_ignore_ascii_case(field))
}

fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The first of the rows that measure one algorithm in one cell.
struct FirstRepetition {
    line: usize,
    /// The hash of each field in [`CsvColumns::unknown`], or `None` for a measured value.
    settings: Vec<Option<u64>>,
}

struct RowReader<'a> {
    header: &'a StringRecord,
    columns: CsvColumns,
    number_format: NumberFormat,
    /// The setup of the fields that a row leaves empty.
    setup: Setup,
    /// By the hash of a row's pattern, size and setup.
    first_repetitions: HashMap<u64, FirstRepetition>,
    collector: &'a mut Collector,
}

impl RowReader<'_> {
    /// Reads the row on `line`. `is_terminated` says whether a newline follows it.
    fn read_row(&mut self, row: &StringRecord, line: usize, is_terminated: bool) -> Result<(), String> {
        if row.iter().all(str::is_empty) {
            return Ok(());
        }
        if row.iter().skip(self.columns.count).any(|field| !field.is_empty()) {
            return Err("the row has more fields than the header; quote numbers with a decimal comma".into());
        }
        if let Some(reason) = self.find_skip_reason(row, is_terminated) {
            self.collector.skip_row(line, &reason);
            return Ok(());
        }
        let timing = self.parse_timing(row)?;
        self.validate_repetition(row, line, &timing)?;
        self.collector.add_timing(line, timing)
    }

    /// Returns why `row` is not the time of an ordinary, completed call, if it is not.
    fn find_skip_reason(&self, row: &StringRecord, is_terminated: bool) -> Option<String> {
        let get_optional_field = |index: Option<usize>| index.map_or("", |index| get_field(row, index)).to_lowercase();
        let status = get_optional_field(self.columns.status);
        if !SUCCESS_STATUSES.contains(&status.as_str()) {
            Some(format!("its `status` is `{status}`, not `ok`"))
        } else if is_missing_number(get_field(row, self.columns.time)) {
            Some("it has no time".into())
        } else if row.iter().filter(|field| !field.is_empty()).count() == 1 {
            Some("it has only one field".into())
        } else if !is_terminated && row.len() < self.columns.count {
            Some("it is truncated: the file ends before the row's last field".into())
        } else if ["false", "0", "no"].contains(&get_optional_field(self.columns.commutative).as_str()) {
            Some("its `commutative` is false, and measurements apply to commutative operations only".into())
        } else if !get_optional_field(self.columns.stress).is_empty() {
            Some("its `stress` column marks a simulation under perturbed conditions".into())
        } else {
            None
        }
    }

    fn parse_timing(&self, row: &StringRecord) -> Result<Timing, String> {
        let setup = self.parse_setup(row)?;
        let describe_missing =
            |key| format!("the row has no {key}; add that column, or write `,{key}=...` after the file's name");
        let pattern = setup.pattern.ok_or_else(|| describe_missing("collective"))?;
        if !pattern.is_point_to_point() && setup.ranks.is_none() {
            return Err(describe_missing("ranks"));
        }
        let time_header = &self.header[self.columns.time];
        let unit = self.columns.time_unit.or(setup.unit).ok_or_else(|| {
            format!(
                "the column `{time_header}` has no unit; name it `{time_header}_us` or the like, fill a column \
                 `unit`, or write `,unit=us` after the file's name"
            )
        })?;
        let seconds = unit.convert_to_seconds(self.number_format.parse_number(get_field(row, self.columns.time))?);
        let bytes = match pattern {
            Pattern::Collective(Collective::Barrier) => 0,
            _ => self.number_format.parse_bytes(get_field(row, self.columns.bytes))?,
        };
        Ok(Timing { pattern, bytes, seconds, setup })
    }

    /// Returns the setup of `row`, with its parameter columns appended to the algorithm as in `NTSB:segment=8192`.
    fn parse_setup(&self, row: &StringRecord) -> Result<Setup, String> {
        let mut setup = self.setup.clone();
        for &NamedColumn { name, index } in &self.columns.setup_keys {
            match get_field(row, index) {
                "" => continue,
                count if INTEGER_KEYS.contains(&name) => {
                    let count = self.number_format.parse_count(count).map_err(|cause| format!("{name}: {cause}"))?;
                    setup.set_value(name, &count.to_string())?;
                }
                value => setup.set_value(name, value)?,
            }
            if name == "unit" && self.columns.time_unit.is_some_and(|unit| Some(unit) != setup.unit) {
                let (unit, time_header) = (&row[index], &self.header[self.columns.time]);
                return Err(format!(
                    "`unit` is `{unit}`, which contradicts the header `{time_header}`; name it `time`"
                ));
            }
        }
        for &NamedColumn { name, index } in &self.columns.parameters {
            let field = get_field(row, index);
            let value = self.number_format.parse_count(field).map_or(field.to_owned(), |count| count.to_string());
            // 0 stands for the algorithm's own value, in coll-tune as in Open MPI.
            if value != "0" && !is_missing_number(field) {
                setup.algorithm += &format!(":{name}={value}");
            }
        }
        Ok(setup)
    }

    /// Fails if `row` would count as a repetition of an earlier row although an unknown column distinguishes them.
    ///
    /// A number with a fractional part is taken for a measured value, which differs between repetitions anyway.
    fn validate_repetition(&mut self, row: &StringRecord, line: usize, timing: &Timing) -> Result<(), String> {
        if self.columns.unknown.is_empty() {
            return Ok(());
        }
        let hash_setting = |&index: &usize| {
            let field = get_field(row, index);
            let is_measured_value = self.number_format.parse_number(field).is_ok_and(|number| number.fract() != 0.0);
            (!is_measured_value).then(|| compute_hash(field))
        };
        let settings = self.columns.unknown.iter().map(hash_setting).collect_vec();
        let key = compute_hash((timing.pattern, timing.bytes, Setup { unit: None, ..timing.setup.clone() }));
        let first =
            self.first_repetitions.entry(key).or_insert_with(|| FirstRepetition { line, settings: settings.clone() });
        match first.settings.iter().zip(&settings).position(|pair| matches!(pair, (Some(a), Some(b)) if a != b)) {
            None => Ok(()),
            Some(position) => Err(format!(
                "the unknown column `{}` distinguishes this row from line {}, which has the same call and algorithm; \
                 name the column `run` to keep such rows apart, or `note` if they are repetitions",
                &self.header[self.columns.unknown[position]], first.line
            )),
        }
    }
}
