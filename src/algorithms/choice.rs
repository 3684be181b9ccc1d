//! An algorithm with values for its parameters: the output of a selector.

use std::fmt;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{
    Algorithm, Call, Collective, LibraryWork, Parameter, Requirement, Selector,
    algorithm::Body,
    catalogue::{self, Setup},
    families::{Plan, SingleRank, UserDefined},
    libraries::{LibraryBinding, describe_openmpi_work},
    list_known,
    transfers::MAX_SPLIT_PIECES,
};
use crate::text;

/// An algorithm and its parameters, written as in `NTSB:segment=16384` or `knomial:radix=4:segment=8KiB`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Choice {
    algorithm: &'static Algorithm,
    /// Indexed by [`Parameter`]; 0 means the algorithm's default.
    values: [u32; Parameter::ALL.len()],
}

/// The normal form of a choice in one call. Choices with equal schedules send the same messages, so one simulation
/// serves them all. Aliases, fallbacks, a segment longer than the message and a radix above the number of ranks all
/// normalize.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    pub(super) plan: Plan,
    /// The value of [`Parameter::Split`], or 0 if it affects no message.
    pub(super) split_bytes: u32,
    /// What the entry's library does in addition to the plan.
    pub(super) library_work: LibraryWork,
}

/// Why a text or a parameter value does not give a [`Choice`].
#[derive(Debug, thiserror::Error)]
pub enum ChoiceError {
    #[error("unknown {collective} algorithm `{name}`{hint}")]
    UnknownAlgorithm { collective: Collective, name: String, hint: String },
    #[error("`{algorithm}` has no parameter `{name}`; it takes {known}")]
    UnknownParameter { algorithm: &'static str, name: String, known: String },
    #[error("invalid value `{value}` for parameter `{parameter}`; expected {}", parameter.describe_valid_values())]
    InvalidValue { parameter: Parameter, value: String },
    #[error("parameter `{0}` is given twice")]
    DuplicateParameter(Parameter),
}

impl Choice {
    /// The algorithm with its default parameter values.
    pub const fn new(algorithm: &'static Algorithm) -> Self {
        Self { algorithm, values: [0; Parameter::ALL.len()] }
    }

    /// The algorithm named `default`, which is valid for every call.
    pub fn default_for(collective: Collective) -> Self {
        Self::new(&catalogue::get_tables(collective)[0][0])
    }

    /// Parses `NAME[:PARAMETER=VALUE]...`. Case and spaces around the words are ignored.
    pub fn parse(collective: Collective, text: &str) -> Result<Self, ChoiceError> {
        let mut words = text.split(':').map(str::trim);
        let default_choice = Self::new(find_algorithm(collective, words.next().unwrap_or_default())?);
        words.try_fold(default_choice, Self::with_setting)
    }

    /// Applies one `PARAMETER=VALUE`.
    fn with_setting(self, setting: &str) -> Result<Self, ChoiceError> {
        let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
        let (name, value) = (name.trim(), value.trim());
        let parameter = self.algorithm.parameters().find(|parameter| parameter.name().eq_ignore_ascii_case(name));
        let parameter = parameter.ok_or_else(|| self.report_unknown_parameter(name))?;
        if self.get(parameter).is_some() {
            return Err(ChoiceError::DuplicateParameter(parameter));
        }
        let parsed_value =
            parameter.parse_value(value).ok_or_else(|| ChoiceError::InvalidValue { parameter, value: value.into() })?;
        self.with(parameter, parsed_value)
    }

    /// Sets a parameter that the algorithm accepts. A `value` of 0 restores the default.
    pub fn with(self, parameter: Parameter, value: u32) -> Result<Self, ChoiceError> {
        if !self.algorithm.parameters().contains(&parameter) {
            return Err(self.report_unknown_parameter(parameter.name()));
        }
        if value != 0 && !parameter.range().contains(&value) {
            return Err(ChoiceError::InvalidValue { parameter, value: value.to_string() });
        }
        Ok(self.with_unchecked(parameter, value))
    }

    /// [`Self::with`] without the checks. An algorithm that does not accept `parameter` ignores it.
    pub(super) const fn with_unchecked(mut self, parameter: Parameter, value: u32) -> Self {
        self.values[parameter as usize] = value;
        self
    }

    fn report_unknown_parameter(&self, name: &str) -> ChoiceError {
        let known = if self.algorithm.axes.is_empty() { "none".into() } else { self.algorithm.parameters().join(", ") };
        ChoiceError::UnknownParameter { algorithm: self.algorithm.name, name: name.into(), known }
    }

    pub const fn algorithm(&self) -> &'static Algorithm {
        self.algorithm
    }

    pub const fn collective(&self) -> Collective {
        self.algorithm.collective
    }

    /// The value of `parameter`, or `None` if it has the algorithm's default.
    pub fn get(&self, parameter: Parameter) -> Option<u32> {
        Some(self.values[parameter as usize]).filter(|&value| value != 0)
    }

    /// The parameters that are set, with their values.
    pub fn parameters(&self) -> impl Iterator<Item = (Parameter, u32)> + use<> {
        Parameter::ALL.into_iter().zip(self.values).filter(|&(_, value)| value != 0)
    }

    pub const fn requirements(&self) -> &'static [Requirement] {
        self.algorithm.requirements
    }

    /// Returns the first requirement that `call` does not meet as an error.
    pub fn check(&self, call: &Call) -> Result<(), Requirement> {
        self.requirements().iter().find(|requirement| !requirement.is_met_by(call)).map_or(Ok(()), |&unmet| Err(unmet))
    }

    /// The collectives that the algorithm may call through the selector.
    pub const fn nested(&self) -> &'static [Collective] {
        self.algorithm.nested
    }

    /// Normalizes the choice for `call`, which must meet its requirements.
    pub fn resolve_schedule(&self, call: &Call) -> Schedule {
        let plan = self.build_plan(self.collective(), call);
        let split_bytes = self.get(Parameter::Split).filter(|&bytes| self.may_split(&plan, call, bytes.into()));
        let library_work = match self.algorithm.binding {
            Some(LibraryBinding::OpenMpi(_)) => describe_openmpi_work(self.collective(), &plan, call),
            _ => LibraryWork::default(),
        };
        Schedule { plan, split_bytes: split_bytes.unwrap_or(0), library_work }
    }

    /// Maps `call` to a family and its settings. `collective` is a parameter because an entry that is only used as a
    /// stage of others is in no table, so its own `collective` field is not set.
    pub(super) fn build_plan(&self, collective: Collective, call: &Call) -> Plan {
        match self.algorithm.body {
            _ if call.ranks == 1 => SingleRank.into(),
            Body::Planned(planner) => planner(&Setup::new(self, collective, call)),
            Body::Custom(_) => UserDefined(*self).into(),
        }
    }

    /// Whether any message of `call` can be longer than `split_bytes` and still short enough to be split.
    fn may_split(&self, plan: &Plan, call: &Call, split_bytes: u64) -> bool {
        let ranks = u64::from(call.ranks);
        let (min_message_bytes, max_message_bytes) = match self.collective() {
            collective if !collective.selects_by_bytes() => return true,
            _ if plan.sends_single_blocks() => (call.bytes, call.bytes),
            collective if collective.moves_blocks() => (call.bytes, call.bytes.saturating_mul(ranks)),
            _ => (call.bytes / ranks.max(1), call.bytes),
        };
        max_message_bytes > split_bytes && min_message_bytes <= split_bytes * MAX_SPLIT_PIECES
    }
}

/// For each of `choices`, the index of the first choice that has the same [`Schedule`] in `call`.
///
/// A choice whose entry is its own index has to be simulated; every other choice takes the time of its representative.
/// All choices must meet their requirements in `call` and use the same selector for nested collectives.
///
/// ```
/// use coll_tune::algorithms::{Call, Choice, Collective, find_schedule_representatives};
///
/// let names = ["flattree", "binomial_tree", "knomial:radix=8"];
/// let choices = names.map(|name| Choice::parse(Collective::Bcast, name).unwrap());
/// assert_eq!(find_schedule_representatives(choices, &Call::new(7, 4096)), [0, 1, 0]);
/// ```
pub fn find_schedule_representatives(choices: impl IntoIterator<Item = Choice>, call: &Call) -> Vec<usize> {
    let mut first_indices = FxHashMap::default();
    let indexed_choices = choices.into_iter().enumerate();
    indexed_choices
        .map(|(index, choice)| *first_indices.entry(choice.resolve_schedule(call)).or_insert(index))
        .collect()
}

fn find_algorithm(collective: Collective, name: &str) -> Result<&'static Algorithm, ChoiceError> {
    let algorithms = list_known(collective);
    algorithms.iter().copied().find(|algorithm| algorithm.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let hint = text::format_suggestion(name, algorithms.iter().map(|algorithm| algorithm.name));
        ChoiceError::UnknownAlgorithm { collective, name: name.into(), hint }
    })
}

/// A choice selects itself for its own collective wherever it is valid, and `default` otherwise.
impl Selector for Choice {
    fn select(&self, collective: Collective, call: &Call) -> Choice {
        if collective == self.collective() && self.check(call).is_ok() { *self } else { Self::default_for(collective) }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = self.parameters().map(|(parameter, value)| format!(":{parameter}={}", parameter.format(value)));
        f.pad(&format!("{}{}", self.algorithm.name, settings.format("")))
    }
}

impl fmt::Debug for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {self}", self.collective())
    }
}
