//! Finds the rules that Open MPI loads without a message and that then break legal calls.

use std::{fmt, ops::RangeInclusive};

use itertools::Itertools;

use super::{
    Finding, OpenMpi,
    file::{Block, RuleFile, Section},
};
use crate::{
    algorithms::{
        Choice, Collective, Parameter, Requirement,
        libraries::{OpenMpiBinding, OpenMpiRestriction},
    },
    targets::Assumption,
};

/// From this size on, a count of bytes no longer fits in an `int`.
const MIN_HUGE_BYTES: u64 = 1 << 31;

/// A class of legal calls that a rule breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    NonCommutative,
    MixedTypes,
    IgnoredArguments,
    NotTwoRanks,
    HugeCounts,
}

impl Hazard {
    /// The assumption under which no such call occurs.
    const fn waived_by(self) -> Option<Assumption> {
        match self {
            Self::NonCommutative => Some(Assumption::Commutative),
            Self::MixedTypes => Some(Assumption::MatchingTypes),
            Self::IgnoredArguments => Some(Assumption::SendArguments),
            Self::NotTwoRanks | Self::HugeCounts => None,
        }
    }
}

/// Completes a sentence whose subject is a rule.
impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NonCommutative => "gives wrong results for a non-commutative operation",
            Self::MixedTypes => "fails when the ranks describe the same data by different datatypes",
            Self::IgnoredArguments => "can crash or hang when a send type or count that MPI ignores is left at 0",
            Self::NotTwoRanks => "aborts unless there are exactly 2 ranks",
            Self::HugeCounts => "overflows when all blocks together have 2^31 elements",
        })?;
        self.waived_by().map_or(Ok(()), |assumption| write!(f, " (safe with --assume {assumption})"))
    }
}

/// Tells whether the library computes the size of a call from its send count and type even where MPI ignores them:
/// with `MPI_IN_PLACE`, and on the non-root ranks of a scatter. It does so as soon as the collective has any block in
/// the file, even one of algorithm 0 (`coll_tuned_decision_dynamic.c`).
const fn reads_ignored_send_arguments(collective: Collective) -> bool {
    use Collective::*;
    match collective {
        Allgather | Allgatherv | Alltoall | Gather | Scatter => true,
        Allreduce | Alltoallv | Barrier | Bcast | Reduce | ReduceScatter => false,
    }
}

impl OpenMpi {
    fn is_waived(&self, hazard: Hazard) -> bool {
        hazard.waived_by().is_some_and(|assumption| self.assumed.contains(&assumption))
    }

    /// Tells whether the file may have a section for `collective` at all.
    pub(super) fn can_have_rules(&self, collective: Collective) -> bool {
        !reads_ignored_send_arguments(collective) || self.is_waived(Hazard::IgnoredArguments)
    }

    /// Tells whether all ranks of a call compute the same size. That of an allgatherv is the receive counts times the
    /// size of the send type, so it differs between ranks whose datatypes differ.
    pub(super) fn can_select_by_size(&self, collective: Collective) -> bool {
        self.can_have_rules(collective) && (collective != Collective::Allgatherv || self.is_waived(Hazard::MixedTypes))
    }

    /// Lists the hazards of `choice` that no assumption waives, for a rule that covers the rank counts `ranks`.
    pub(super) fn list_hazards(
        &self,
        choice: Choice,
        binding: OpenMpiBinding,
        ranks: &RangeInclusive<u64>,
        includes_huge_calls: bool,
    ) -> Vec<Hazard> {
        use OpenMpiRestriction::*;
        let get_hazard = |restriction: &OpenMpiRestriction| match *restriction {
            MatchingTypes => Some(Hazard::MixedTypes),
            MatchingTypesIfSegmented => choice.get(Parameter::Segment).map(|_| Hazard::MixedTypes),
            MatchingTypesBefore(fixed_version) => (self.version < fixed_version).then_some(Hazard::MixedTypes),
            TwoRanks => (*ranks != (2..=2)).then_some(Hazard::NotTwoRanks),
            TotalCountFitsInt => includes_huge_calls.then_some(Hazard::HugeCounts),
            // `find_binding` checks the release, and a fallback gives correct results.
            Since(_) | FallsBackIfNonCommutative | FallsBackBelow(_) => None,
        };
        let non_commutative =
            choice.requirements().contains(&Requirement::Commutative).then_some(Hazard::NonCommutative);
        let hazards = non_commutative.into_iter().chain(binding.restrictions.iter().filter_map(get_hazard));
        hazards.filter(|&hazard| !self.is_waived(hazard)).collect()
    }

    /// Lists the unsafe rules of `file`, each with the calls that it breaks.
    pub(super) fn audit_file(&self, file: &RuleFile) -> Vec<Finding> {
        let mut findings = Vec::new();
        for section in &file.sections {
            if !self.can_have_rules(section.collective) {
                let message = format!("any {} rule {}", section.collective, Hazard::IgnoredArguments);
                findings.push(Finding { line: section.line, message });
            }
            for (ranks, block) in section.list_reachable_blocks() {
                findings.extend(self.audit_block(section, block, &ranks));
            }
        }
        findings
    }

    fn audit_block(&self, section: &Section, block: &Block, ranks: &RangeInclusive<u64>) -> Vec<Finding> {
        let collective = section.collective;
        let mut findings = Vec::new();
        for (sizes, row) in section.list_reachable_rows(block) {
            let mut report = |message| findings.push(Finding { line: row.line, message });
            let choice = row.to_choice(collective);
            let Some((choice, binding)) = choice.and_then(|choice| Some((choice, self.find_binding(choice)?))) else {
                let (id, version) = (row.algorithm_id, self.version);
                report(format!("{collective} algorithm {id} aborts: Open MPI {version} does not have it"));
                continue;
            };
            for hazard in self.list_hazards(choice, binding, ranks, *sizes.end() >= MIN_HUGE_BYTES) {
                report(format!("{collective} `{choice}` {hazard}"));
            }
        }
        if self.can_have_rules(collective) && !self.can_select_by_size(collective) {
            let mut row_pairs = section.list_reachable_rows(block).map(|(_, row)| row).tuple_windows();
            if let Some((_, row)) =
                row_pairs.find(|(first, second)| first.to_choice(collective) != second.to_choice(collective))
            {
                findings.push(Finding {
                    line: row.line,
                    message: format!("choosing {collective} by size {}", Hazard::MixedTypes),
                });
            }
        }
        findings
    }
}
