//! The Open MPI target: the dynamic rules file of the coll/tuned component, for 4.1 and 5.x.

mod counts;
mod file;
mod han;
mod hazards;
mod parser;

use std::{collections::BTreeSet, path::Path};

use file::RuleFile;
pub(super) use han::is_han_rules_file;
use itertools::Itertools;
pub(super) use parser::VERSION_HEADER;

use super::{
    Assumption, CollectiveConstraints, Error, Library, RelaxedTarget, Reservation, SiteRules, Target, TargetLibrary,
    TuningConstraints, Version,
    candidates::{SEGMENT_SIZES, expand_parameters},
    installation::OPENMPI_VERSION_TOOL,
    settings::Settings,
    site_file,
    template::render_template,
};
use crate::{
    algorithms::{
        Algorithm, Choice, Collective, MAX_ELEMENT_SIZE, Parameter,
        libraries::{LibraryBinding, MinElements, OpenMpiBinding, OpenMpiRestriction},
        list_openmpi_algorithms,
    },
    fit::{OccupancyTest, RuleCapabilities},
    platform::Cluster,
    rules::{Condition, Predicate, Quantity, Rule, Rules, Table},
};

/// A release of Open MPI, and what the user assumes of the programs that run under the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenMpi {
    pub(super) version: Version,
    pub(super) assumed: BTreeSet<Assumption>,
}

impl TargetLibrary for OpenMpi {
    fn build_constraints(&self, cluster: &Cluster) -> TuningConstraints {
        TuningConstraints::with_builtin_rules(build_openmpi_builtin_rules(), false, |collective| {
            self.constrain_collective(collective, cluster)
        })
    }

    fn list_relaxed_targets(&self) -> Vec<RelaxedTarget> {
        let relax = |&assumption: &Assumption| {
            let assumed = self.assumed.iter().copied().chain([assumption]).collect();
            RelaxedTarget { assumption, target: Target::OpenMpi(Self { assumed, ..*self }) }
        };
        Assumption::ALL.iter().filter(|assumption| !self.assumed.contains(assumption)).map(relax).collect()
    }

    fn render(&self, rules: &Rules) -> Result<String, Error> {
        let file = RuleFile::from_rules(rules, self)?;
        let hazards = self.audit_file(&file).into_iter().map(|finding| finding.message).unique().collect_vec();
        if !hazards.is_empty() {
            return Err(Error::UnsafeRules(hazards));
        }
        let context = tera::Context::from_serialize(&file).map_err(crate::emit::Error::from)?;
        render_template(include_str!("../../../templates/openmpi.conf.tera"), rules, context)
    }

    /// The priority of coll/tuned stays as it is, so that no other component is displaced.
    fn render_settings(&self, file: &Path, collectives: &[Collective]) -> Result<Option<String>, Error> {
        let mut assignments = vec!["OMPI_MCA_coll_tuned_use_dynamic_rules=1".to_owned()];
        // A forced algorithm overrides the file. Only an explicit 0 cancels one that `mca-params.conf` sets.
        for collective in collectives.iter().filter(|&&collective| self.can_have_rules(collective)) {
            assignments.push(format!("OMPI_MCA_coll_tuned_{collective}_algorithm=0"));
        }
        // Only alltoall rules can have a request limit. Its header makes earlier patch releases misread the file.
        let may_have_header = self.reads_request_limits()
            && collectives.contains(&Collective::Alltoall)
            && self.can_have_rules(Collective::Alltoall);
        let series = Version(self.version.0, self.version.1, 0);
        let settings = Settings {
            library: Library::OpenMpi,
            version_tool: OPENMPI_VERSION_TOOL,
            min_version: if may_have_header { series.max(self.get_first_version_with_header()) } else { series },
            file_variable: "OMPI_MCA_coll_tuned_dynamic_rules_filename",
            assignments,
        };
        settings.render(file).map(Some)
    }

    fn read_site_file(&self, text: &str, file_name: &str, cluster: &Cluster) -> Result<SiteRules, Error> {
        site_file::validate_size(text, file_name)?;
        let parsed = parser::parse_file(text, self).map_err(|error| Error::InvalidSiteFile {
            location: format!("{file_name}:{}", error.line),
            problem: error.message,
        })?;
        let format_finding = |finding: Finding| format!("{file_name}:{}: {}", finding.line, finding.message);
        let mut site =
            SiteRules { warnings: parsed.warnings.into_iter().map(format_finding).collect(), ..SiteRules::default() };
        for section in &parsed.file.sections {
            let table =
                section.to_table().map_err(|error| Error::from_table_error(file_name, section.collective, &error))?;
            site.rules.tables.insert(section.collective, table);
        }
        site.hazards = self.audit_file(&parsed.file).into_iter().map(format_finding).collect();
        let is_taken_by_han =
            |&&collective: &&Collective| !han::list_reservations(self.version, collective, cluster).is_empty();
        let han_collectives = site.rules.tables.keys().filter(is_taken_by_han).join(", ");
        if !han_collectives.is_empty() {
            site.warnings.push(format!(
                "{file_name}: by default coll/han, not this file, decides {han_collectives} across multi-core nodes; \
                 the figures for such calls hold only where coll/han is disabled"
            ));
        }
        Ok(site)
    }
}

/// A message about one line of a rules file.
#[derive(Debug)]
struct Finding {
    /// Counted from 1; 0 for a file that was generated rather than read.
    line: usize,
    message: String,
}

impl OpenMpi {
    /// Returns the first release of this major version that reads format 2, in which a rule has a request limit.
    const fn get_first_version_with_header(&self) -> Version {
        if self.version.0 == 4 { Version(4, 1, 8) } else { Version(5, 0, 7) }
    }

    fn reads_request_limits(&self) -> bool {
        self.version >= self.get_first_version_with_header()
    }

    /// Returns the binding of `choice`, if this release has the algorithm and a rule has fields for its parameters.
    fn find_binding(&self, choice: Choice) -> Option<OpenMpiBinding> {
        let binding = get_binding(choice.algorithm())?;
        let is_too_new = |restriction: &OpenMpiRestriction| matches!(*restriction, OpenMpiRestriction::Since(first) if self.version < first);
        let has_field = |(parameter, _)| match parameter {
            Parameter::Fanout | Parameter::Segment => true,
            Parameter::Window => self.reads_request_limits(),
            _ => false,
        };
        (!binding.restrictions.iter().any(is_too_new) && choice.parameters().all(has_field)).then_some(binding)
    }

    fn constrain_collective(&self, collective: Collective, cluster: &Cluster) -> CollectiveConstraints {
        let candidates = self.list_candidates(collective);
        let mut constraints =
            CollectiveConstraints::for_any_element_size(collective, candidates, self.get_capabilities(collective));
        constraints.includes_non_commutative = collective.reduces() && !self.assumed.contains(&Assumption::Commutative);
        constraints.reservations = if self.can_have_rules(collective) {
            han::list_reservations(self.version, collective, cluster)
        } else {
            let reason = "all calls, because under any rule Open MPI reads a send datatype that a legal call may leave \
                          null (see --assume send-arguments)";
            vec![Reservation { region: Condition::default(), reason }]
        };
        for algorithm in list_openmpi_algorithms(collective) {
            let regions = list_fallback_regions(algorithm, cluster.max_ranks());
            if !regions.is_empty() {
                constraints.fallback_regions.insert(algorithm, regions);
            }
        }
        constraints
    }

    /// Lists the choices that serve every legal call, given the assumptions.
    fn list_candidates(&self, collective: Collective) -> Vec<Choice> {
        if !self.can_have_rules(collective) {
            return vec![get_builtin_choice(collective)];
        }
        let get_values = |parameter| match parameter {
            Parameter::Segment => SEGMENT_SIZES,
            Parameter::Fanout => &[2, 3, 4, 8],
            Parameter::Window => &[2, 4, 8, 16, 32],
            _ => &[],
        };
        // Without a size condition, a rule also receives the calls whose counts overflow.
        let includes_huge_calls = self.get_capabilities(collective).sizes.is_empty();
        let is_candidate = |&choice: &Choice| {
            self.find_binding(choice).is_some_and(|binding| {
                let may_run_linear = binding.restrictions.contains(&OpenMpiRestriction::FallsBackIfNonCommutative)
                    && !self.assumed.contains(&Assumption::Commutative);
                !may_run_linear && self.list_hazards(choice, binding, &(2..=u64::MAX), includes_huge_calls).is_empty()
            })
        };
        let choices =
            list_openmpi_algorithms(collective).iter().flat_map(|algorithm| expand_parameters(algorithm, get_values));
        choices.filter(is_candidate).collect()
    }

    /// Returns the conditions that a rule can express. It cannot test for a power of two, but each power of two can
    /// have a block of its own. A choice that requires commutativity is a candidate only if that is assumed.
    fn get_capabilities(&self, collective: Collective) -> RuleCapabilities {
        RuleCapabilities {
            sizes: get_size_measure(collective).into_iter().filter(|_| self.can_select_by_size(collective)).collect(),
            bands_of_bytes: false,
            ranks_per_node: OccupancyTest::Unsupported,
            commutative: false,
            ..RuleCapabilities::full(collective)
        }
    }
}

const fn get_binding(algorithm: &Algorithm) -> Option<OpenMpiBinding> {
    match algorithm.binding {
        Some(LibraryBinding::OpenMpi(binding)) => Some(binding),
        _ => None,
    }
}

/// Lists conditions that cover the calls on up to `max_ranks` ranks for which the library replaces `algorithm` by
/// another if elements have [`MAX_ELEMENT_SIZE`] bytes. There is one condition for each power of two of ranks.
fn list_fallback_regions(algorithm: &Algorithm, max_ranks: u32) -> Vec<Condition> {
    let mut regions = Vec::new();
    for restriction in get_binding(algorithm).map_or(&[][..], |binding| binding.restrictions) {
        let OpenMpiRestriction::FallsBackBelow(min_elements) = restriction else { continue };
        for min_ranks in (1..=max_ranks.max(2).ilog2()).map(|exponent| 1_u64 << exponent) {
            let element_count = match min_elements {
                MinElements::Two => 2,
                MinElements::PowerOfTwoOfRanks => min_ranks,
                MinElements::Ranks => 2 * min_ranks,
            };
            let is_short = (Predicate::Below(Quantity::Bytes, element_count * u64::from(MAX_ELEMENT_SIZE)), true);
            let has_enough_ranks = (min_ranks > 2).then_some((Predicate::Below(Quantity::Ranks, min_ranks), false));
            regions.extend(Condition::from_predicates([is_short].into_iter().chain(has_enough_ranks)));
        }
    }
    regions
}

/// Returns the number that identifies a collective in a rules file (`COLLTYPE_T` in `coll_base_functions.h`).
const fn get_collective_id(collective: Collective) -> u64 {
    match collective {
        Collective::Allgather => 0,
        Collective::Allgatherv => 1,
        Collective::Allreduce => 2,
        Collective::Alltoall => 3,
        Collective::Alltoallv => 4,
        Collective::Barrier => 6,
        Collective::Bcast => 7,
        Collective::Gather => 9,
        Collective::Reduce => 11,
        Collective::ReduceScatter => 12,
        Collective::Scatter => 15,
    }
}

/// Returns the quantity that a rule's size is compared with. Without one, the size of every call is 0.
const fn get_size_measure(collective: Collective) -> Option<Quantity> {
    use Collective::*;
    match collective {
        Alltoallv | Barrier => None,
        Allgatherv | Allreduce | Bcast | Reduce => Some(Quantity::Bytes),
        Allgather | Alltoall | Gather | ReduceScatter | Scatter => Some(Quantity::TotalBytes),
    }
}

/// Returns algorithm 0, which leaves a call to the library's fixed decision.
fn get_builtin_choice(collective: Collective) -> Choice {
    Choice::new(&list_openmpi_algorithms(collective)[0])
}

/// Builds the rules that leave every call to the library's fixed decision.
pub fn build_openmpi_builtin_rules() -> Rules {
    let build_table = |collective| {
        let rules = vec![Rule { when: Condition::default(), choices: vec![get_builtin_choice(collective)] }];
        Table::new(collective, rules).expect("the built-in choice has no requirements")
    };
    Rules { tables: Collective::ALL.map(|collective| (collective, build_table(collective))).into(), ..Rules::default() }
}
