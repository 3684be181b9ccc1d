//! Maps the algorithm names in measurements to choices of the registry.

use super::AlgorithmTime;
use crate::{
    algorithms::{Call, Choice, Collective, Parameter, Selector, list_mpich_algorithms, list_openmpi_algorithms},
    platform::Cluster,
    rules::Rules,
    targets::{self, Library, Target},
    text,
};

/// The default of `coll_tuned_*_algorithm_chain_fanout`, which applies when an MCA parameter forces Open MPI's chain
/// algorithm, as benchmarks do. Under a rules file the default is a single chain.
const FORCED_CHAIN_FANOUT: u32 = 4;

/// Resolves algorithm names for the MPI library that was measured.
#[derive(Clone, Debug)]
pub struct AlgorithmResolver {
    /// The library whose names and numbers apply, or `None` for the registry's names.
    library: Option<Library>,
    /// The rules by which the library selects an algorithm when none is forced.
    pub(super) default_rules: Rules,
}

impl AlgorithmResolver {
    /// Creates a resolver for the library of `target`.
    ///
    /// If `target` is no real MPI library, names are the registry's, and a time without an algorithm name is
    /// attributed to Open MPI's built-in selection.
    pub fn new(target: Option<&Target>, cluster: &Cluster) -> Self {
        let builtin_rules = target.and_then(|target| target.build_builtin_rules(cluster));
        let library = target.filter(|_| builtin_rules.is_some()).map(Target::library);
        Self { library, default_rules: builtin_rules.unwrap_or_else(targets::build_openmpi_builtin_rules) }
    }

    /// Returns the choice that ran when `time` was measured, or the reason why it cannot be simulated.
    pub(super) fn resolve_choice(
        &self,
        collective: Collective,
        time: &AlgorithmTime,
        call: &Call,
    ) -> Result<Choice, String> {
        let select_default = || self.default_rules.select(collective, call);
        let choice = match self.library {
            Some(_) if time.is_default() => select_default(),
            Some(library) => parse_library_algorithm(library, collective, &time.algorithm)?,
            // The registry has entries named `default`, which take precedence over the library's selection.
            None => match Choice::parse(collective, &time.algorithm) {
                Ok(choice) => choice,
                Err(_) if time.is_default() => select_default(),
                Err(error) => return Err(format!("{error} (an MPI library's own names need --target)")),
            },
        };
        match choice.check(call) {
            Ok(()) => Ok(choice),
            Err(requirement) => Err(format!(
                "{collective} `{choice}` was measured on a call that it cannot run: it needs {requirement}"
            )),
        }
    }
}

/// Parses the library's name for an algorithm, Open MPI's number for it, or its name in the registry.
///
/// Parameters may follow, as in `chain:segment=8192`.
fn parse_library_algorithm(library: Library, collective: Collective, text: &str) -> Result<Choice, String> {
    let is_open_mpi = library == Library::OpenMpi;
    let (prefix, algorithms) = if is_open_mpi {
        ("openmpi_", list_openmpi_algorithms(collective))
    } else {
        ("mpir_", list_mpich_algorithms(collective))
    };
    let known_names = || algorithms.iter().map(|algorithm| algorithm.name.trim_start_matches(prefix));
    let (name, parameters) = text.split_at(text.find(':').unwrap_or(text.len()));
    let name = name.trim().to_lowercase().replace('-', "_");
    let known_name = match name.parse() {
        Ok(id) if is_open_mpi => known_names().nth(id),
        _ => known_names().find(|&known| known == name.trim_start_matches(prefix)),
    };
    let Some(known_name) = known_name else {
        let suggestion = text::format_suggestion(&name, known_names());
        return Err(format!("no model of {}'s {collective} `{name}`{suggestion}", library.title()));
    };
    let choice =
        Choice::parse(collective, &format!("{prefix}{known_name}{parameters}")).map_err(|error| error.to_string())?;
    if is_open_mpi && choice.get(Parameter::Fanout).is_none() {
        // `with` fails for the algorithms that have no fanout, which need no change.
        return Ok(choice.with(Parameter::Fanout, FORCED_CHAIN_FANOUT).unwrap_or(choice));
    }
    Ok(choice)
}
