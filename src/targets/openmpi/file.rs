//! The structure of an Open MPI rules file, and its conversion from and to [`Rules`].

use std::{collections::BTreeSet, ops::RangeInclusive};

use itertools::Itertools;
use serde::Serialize;

use super::{OpenMpi, get_builtin_choice, get_collective_id, get_size_measure};
use crate::{
    algorithms::{Call, Choice, Collective, Parameter, list_openmpi_algorithms},
    rules::{Condition, Predicate, Property, Quantity, Rule, Rules, Table, TableError},
    targets::{Error, Library},
};

/// The parameters that a rule has fields for, in the order of the file.
const FIELD_PARAMETERS: [Parameter; 3] = [Parameter::Fanout, Parameter::Segment, Parameter::Window];

/// The library applies no rules to a communicator of one rank.
const MIN_RANKS: u64 = 2;

/// A whole file, as `openmpi.conf.tera` sees it.
#[derive(Debug, Serialize)]
pub struct RuleFile {
    /// Whether the file is in format 2, in which a rule has a fifth number.
    pub has_request_limits: bool,
    pub sections: Vec<Section>,
}

/// The rules of one collective.
#[derive(Debug, Serialize)]
pub struct Section {
    pub collective: Collective,
    id: u64,
    /// The name of the quantity that the sizes refer to.
    size_measure: Option<&'static str>,
    blocks: Vec<Block>,
    /// The line of the collective's id, or 0 if the section was not read from a file.
    pub line: usize,
}

/// The rules for communicators from `min_ranks` ranks up to the next block's `min_ranks`.
#[derive(Debug, Serialize)]
pub struct Block {
    pub min_ranks: u64,
    pub rows: Vec<Row>,
}

/// The rule for calls from `min_size` bytes up to the next row's `min_size`. A field that is 0 is unset.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Row {
    pub min_size: u64,
    pub algorithm_id: u64,
    pub fanout: u64,
    pub segment_bytes: u64,
    pub max_requests: u64,
    /// For the comment in a generated file.
    pub algorithm_name: &'static str,
    /// The line of the rule, or 0 if it was not read from a file.
    pub line: usize,
}

impl RuleFile {
    /// Converts `rules`. A collective that they leave entirely to the library gets no section.
    pub fn from_rules(rules: &Rules, library: &OpenMpi) -> Result<Self, Error> {
        let convert_table = |(&collective, table)| Section::from_table(collective, table, library);
        let mut sections: Vec<_> = rules.tables.iter().map(convert_table).try_collect()?;
        sections.retain(|section| section.list_rows().any(|row| row.algorithm_id != 0));
        let has_request_limits = sections.iter().flat_map(Section::list_rows).any(|row| row.max_requests != 0);
        Ok(Self { has_request_limits, sections })
    }
}

impl Section {
    pub fn new(collective: Collective, blocks: Vec<Block>, line: usize) -> Self {
        let size_measure = get_size_measure(collective).map(Quantity::name);
        Self { collective, id: get_collective_id(collective), size_measure, blocks, line }
    }

    /// Evaluates `table` at every pair of its rank and size thresholds, and merges equal neighbours.
    fn from_table(collective: Collective, table: &Table, library: &OpenMpi) -> Result<Self, Error> {
        let reject = |name: &str| {
            Err(Error::CannotTest { library: Library::OpenMpi, collective, predicate: format!("`{name}`") })
        };
        let (mut rank_thresholds, mut size_thresholds) = (BTreeSet::from([MIN_RANKS]), BTreeSet::from([0]));
        for (predicate, _) in table.rules().iter().flat_map(|rule| rule.when.predicates()) {
            match predicate {
                Predicate::Below(Quantity::Ranks, ranks) => rank_thresholds.extend([ranks.max(MIN_RANKS)]),
                Predicate::Below(quantity, size) if Some(quantity) == get_size_measure(collective) => {
                    size_thresholds.extend([size])
                }
                Predicate::Is(Property::PowerOfTwo) => {
                    rank_thresholds.extend((1..31).flat_map(|exponent| [1 << exponent, (1 << exponent) + 1]));
                }
                Predicate::Below(quantity, _) => return reject(quantity.name()),
                Predicate::Is(property) => return reject(property.name()),
            }
        }
        let mut blocks = Vec::new();
        for min_ranks in rank_thresholds {
            let choices = size_thresholds.iter().map(|&size| (size, select_preferred_choice(table, min_ranks, size)));
            let changes = choices.dedup_by(|(_, first), (_, second)| first == second);
            let rows = changes.map(|(min_size, choice)| Row::from_choice(min_size, choice, library)).try_collect()?;
            blocks.push(Block { min_ranks, rows });
        }
        blocks.dedup_by(|next, block| next.rows == block.rows);
        Ok(Self::new(collective, blocks, 0))
    }

    fn list_rows(&self) -> impl Iterator<Item = &Row> {
        self.blocks.iter().flat_map(|block| &block.rows)
    }

    /// Iterates over the blocks that the library selects for some communicator, with their rank counts.
    pub fn list_reachable_blocks(&self) -> impl Iterator<Item = (RangeInclusive<u64>, &Block)> {
        assign_ranges(&self.blocks, MIN_RANKS, |block| block.min_ranks)
    }

    /// Iterates over the rows of `block` that the library selects for some call, with their sizes in bytes.
    pub fn list_reachable_rows<'a>(&self, block: &'a Block) -> impl Iterator<Item = (RangeInclusive<u64>, &'a Row)> {
        let max_row_count = if self.size_measure.is_some() { usize::MAX } else { 1 };
        assign_ranges(&block.rows, 0, |row| row.min_size).take(max_row_count)
    }

    /// Converts the section to a table. The built-in choice takes the calls that a rule would abort or get wrong.
    pub fn to_table(&self) -> Result<Table, TableError> {
        let (collective, builtin) = (self.collective, get_builtin_choice(self.collective));
        let bound_above = |quantity, values: &RangeInclusive<u64>| {
            Some((Predicate::Below(quantity, values.end().checked_add(1)?), true))
        };
        let mut rules = Vec::new();
        for (ranks, block) in self.list_reachable_blocks() {
            for (sizes, row) in self.list_reachable_rows(block) {
                let size_bound = get_size_measure(collective).and_then(|measure| bound_above(measure, &sizes));
                let predicates = bound_above(Quantity::Ranks, &ranks).into_iter().chain(size_bound);
                let choice = row.to_choice(collective).unwrap_or(builtin);
                let choices = if choice.requirements().is_empty() { vec![choice] } else { vec![choice, builtin] };
                rules.extend(Condition::from_predicates(predicates).map(|when| Rule { when, choices }));
            }
        }
        Table::new(collective, rules)
    }
}

/// Returns the first choice of the rule that `table` applies to a commutative call. `size` is in the collective's size
/// measure, which is the only size quantity that `table` tests.
fn select_preferred_choice(table: &Table, ranks: u64, size: u64) -> Choice {
    let call = Call::new(ranks.try_into().unwrap_or(u32::MAX), size);
    let is_satisfied = |(predicate, expected)| match predicate {
        Predicate::Below(Quantity::Ranks, threshold) => (ranks < threshold) == expected,
        Predicate::Below(_, threshold) => (size < threshold) == expected,
        Predicate::Is(property) => property.evaluate(&call) == expected,
    };
    let rule = table.rules().iter().find(|rule| rule.when.predicates().all(is_satisfied)).expect("a table is total");
    rule.choices[0]
}

/// Pairs each item with the values from `min_value` up for which the library selects it, and skips those that it never
/// selects. The library scans in file order, stops before the first item that starts above the value, and takes the
/// first item for all smaller values.
fn assign_ranges<T>(
    items: &[T],
    min_value: u64,
    get_start: impl Fn(&T) -> u64,
) -> impl Iterator<Item = (RangeInclusive<u64>, &T)> {
    let mut first = min_value;
    items.iter().enumerate().filter_map(move |(index, item)| {
        let next_start = items.get(index + 1).map(|next| get_start(next).max(get_start(item)));
        let last = next_start.map_or(Some(u64::MAX), |start| start.checked_sub(1)).filter(|&last| last >= first)?;
        Some((std::mem::replace(&mut first, last.saturating_add(1))..=last, item))
    })
}

impl Row {
    fn from_choice(min_size: u64, choice: Choice, library: &OpenMpi) -> Result<Self, Error> {
        let Some(binding) = library.find_binding(choice) else {
            return Err(Error::CannotRun { library: format!("Open MPI {}", library.version), choice });
        };
        let [fanout, segment_bytes, max_requests] =
            FIELD_PARAMETERS.map(|parameter| choice.get(parameter).unwrap_or(0).into());
        let algorithm_name = choice.algorithm().name.trim_start_matches("openmpi_");
        Ok(Self {
            min_size,
            algorithm_id: binding.id as u64,
            fanout,
            segment_bytes,
            max_requests,
            algorithm_name,
            line: 0,
        })
    }

    /// Returns the model of the rule, or `None` if no release has its algorithm id. The fields that the algorithm
    /// does not use are dropped.
    pub fn to_choice(&self, collective: Collective) -> Option<Choice> {
        let mut choice =
            Choice::new(list_openmpi_algorithms(collective).get(usize::try_from(self.algorithm_id).ok()?)?);
        for (parameter, value) in FIELD_PARAMETERS.into_iter().zip([self.fanout, self.segment_bytes, self.max_requests])
        {
            let clamped_value = value.min((*parameter.range().end()).into()) as u32;
            choice = choice.with(parameter, clamped_value).unwrap_or(choice);
        }
        Some(choice)
    }
}
