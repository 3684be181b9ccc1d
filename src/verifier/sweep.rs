//! The cases in which algorithms are most likely to be wrong: few elements, sizes at segment boundaries, nonzero roots
//! and irregular placements.

use itertools::{Itertools, iproduct};

use super::{
    BlockSizes, Case, NodeLayout, VerificationError,
    limits::{self, MAX_MEMORY_BYTES},
};
use crate::algorithms::{Choice, Collective};

/// The number of size breakpoints to find: the ends of the first two segments, or an algorithm's own thresholds.
const BREAKPOINT_COUNT: usize = 2;
/// The search for breakpoints ends at this many bytes per rank, four times the largest segment of the grid.
const MAX_BREAKPOINT_BYTES_PER_RANK: u64 = 4 << 20;
/// The number of segments in the longest case, which exceeds the largest window of the grid (32).
const LONG_CASE_SEGMENT_COUNT: u64 = 35;
/// The element sizes in bytes, which alternate with the number of ranks. 12 divides no segment size of the grid.
const ELEMENT_SIZES: [u32; 3] = [4, 12, 8];

/// How many combinations of root, node layout, commutativity and block sizes are verified at each size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// One combination, drawn anew for each size.
    Sampled,
    /// Every combination.
    Exhaustive,
}

/// A case for which a choice could not be proved correct.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{choice:?} on {case}: {error}")]
pub struct Counterexample {
    /// The choice that was verified.
    pub choice: Choice,
    /// The call that it ran.
    pub case: Case,
    /// What went wrong, or the limit that was exceeded.
    pub error: VerificationError,
}

/// The cases of one choice on one number of ranks.
#[derive(Clone, Copy, Debug)]
pub struct Sweep<'a> {
    /// The choice to verify.
    pub choice: Choice,
    /// The number of ranks.
    pub ranks: u32,
    /// The sizes in bytes. If it is empty, the sizes at which the choice is most likely to be wrong are used.
    pub bytes: &'a [u64],
    /// How many variants of each size are verified.
    pub coverage: Coverage,
}

impl Sweep<'_> {
    /// Verifies the cases that meet the choice's requirements, smallest first, and returns their number.
    pub fn run(&self) -> Result<u64, Box<Counterexample>> {
        self.run_within(MAX_MEMORY_BYTES)
    }

    /// [`Self::run`] under a given memory limit.
    pub(super) fn run_within(&self, memory_limit_bytes: u64) -> Result<u64, Box<Counterexample>> {
        let choice = self.choice;
        let mut base_case = Case::new(choice.collective(), self.ranks, 0);
        limits::check_rank_count(self.ranks).map_err(|limit| Counterexample {
            choice,
            case: base_case,
            error: limit.into(),
        })?;
        let runner = CaseRunner { choice, memory_limit_bytes };
        let sizes = if self.bytes.is_empty() {
            base_case.element_size = ELEMENT_SIZES[self.ranks as usize % ELEMENT_SIZES.len()];
            runner.find_critical_sizes(base_case)?
        } else {
            self.bytes.to_vec()
        };
        let variants = list_variants(base_case);
        let mut rng = fastrand::Rng::with_seed(self.ranks.into());
        let mut case_count = 0;
        for bytes in sizes {
            let is_sampled = self.coverage == Coverage::Sampled;
            let first_index = if is_sampled { rng.usize(..variants.len()) } else { 0 };
            for &variant in variants[first_index..].iter().chain(&variants[..first_index]) {
                if runner.count_messages(Case { bytes, ..variant })?.is_some() {
                    case_count += 1;
                    if is_sampled {
                        break;
                    }
                }
            }
        }
        Ok(case_count)
    }
}

/// Verifies cases of one choice.
struct CaseRunner {
    choice: Choice,
    memory_limit_bytes: u64,
}

impl CaseRunner {
    /// Verifies `case`, and returns its number of messages, or `None` if it does not meet the requirements.
    fn count_messages(&self, case: Case) -> Result<Option<u64>, Box<Counterexample>> {
        match case.verify_within(self.choice, self.memory_limit_bytes) {
            Ok(proof) => Ok(proof.map(|proof| proof.messages)),
            Err(error) => Err(Box::new(Counterexample { choice: self.choice, case, error })),
        }
    }

    /// Sizes in bytes, ascending: element counts around the number of ranks, and around the choice's breakpoints.
    fn find_critical_sizes(&self, base_case: Case) -> Result<Vec<u64>, Box<Counterexample>> {
        if base_case.collective == Collective::Barrier {
            return Ok(vec![0]);
        }
        let ranks = u64::from(base_case.ranks);
        let mut element_counts = vec![0, 1, ranks / 2, ranks - 1, ranks, ranks + 1, 3 * ranks - 1];
        let mut search_start = 3 * ranks;
        for index in 0..BREAKPOINT_COUNT {
            let Some(breakpoint) = self.find_next_breakpoint(base_case, search_start)? else { break };
            element_counts.extend([breakpoint - 1, breakpoint, breakpoint + 1]);
            if index == 0 {
                element_counts.push(breakpoint * LONG_CASE_SEGMENT_COUNT);
            }
            search_start = breakpoint + 1;
        }
        Ok(element_counts.into_iter().sorted().dedup().map(|count| count * base_case.get_unit_bytes()).collect())
    }

    /// Finds an element count above `start` whose number of messages differs from that of one element fewer, by
    /// exponential search and bisection. An algorithm therefore need not declare its segments and thresholds.
    fn find_next_breakpoint(&self, base_case: Case, start: u64) -> Result<Option<u64>, Box<Counterexample>> {
        let unit = base_case.get_unit_bytes();
        let count_messages =
            |element_count: u64| self.count_messages(Case { bytes: element_count * unit, ..base_case });
        let messages_at_start = count_messages(start)?;
        let (mut low, mut high) = (start, 2 * start);
        while count_messages(high)? == messages_at_start {
            if high * unit > MAX_BREAKPOINT_BYTES_PER_RANK * u64::from(base_case.ranks) {
                return Ok(None);
            }
            (low, high) = (high, 8 * high);
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            if count_messages(middle)? == messages_at_start { low = middle } else { high = middle }
        }
        Ok(Some(high))
    }
}

/// `base_case` with every combination of node layout, root, commutativity and block sizes that its collective has.
fn list_variants(base_case: Case) -> Vec<Case> {
    let Case { collective, ranks, .. } = base_case;
    let roots = if collective.has_root() { vec![0, ranks / 2, ranks - 1] } else { vec![0] };
    let commutativities: &[bool] = if collective.reduces() { &[true, false] } else { &[true] };
    let block_sizes: &[BlockSizes] = match collective {
        Collective::Allgatherv | Collective::Alltoallv | Collective::ReduceScatter => {
            &[BlockSizes::Equal, BlockSizes::Unequal, BlockSizes::Sparse]
        }
        _ => &[BlockSizes::Equal],
    };
    iproduct!(list_node_layouts(ranks), roots, commutativities, block_sizes)
        .map(|(layout, root, &commutative, &blocks)| Case { layout, root, commutative, blocks, ..base_case })
        .unique()
        .collect()
}

/// One rank per node; a single node; small and large equal nodes if `ranks` has a divisor; and irregular layouts.
fn list_node_layouts(ranks: u32) -> Vec<NodeLayout> {
    let divisor = (2..ranks).find(|&divisor| ranks.is_multiple_of(divisor)).unwrap_or(2).min(ranks);
    let non_divisor = (3..ranks).find(|&size| !ranks.is_multiple_of(size)).unwrap_or(ranks);
    let consecutive = [1, ranks, divisor, ranks / divisor, non_divisor].map(NodeLayout::PerNode);
    consecutive.into_iter().chain([NodeLayout::RoundRobin(divisor), NodeLayout::Scattered]).collect()
}
