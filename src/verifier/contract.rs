//! The preconditions and postconditions of each MPI collective. They deliberately share no code with the algorithms.

use std::{ops::Range, rc::Rc};

use rustc_hash::FxHashSet;

use super::{
    buffer::SymbolicBuffer,
    content::{Content, Fragment},
    error::VerificationError,
    expression::{ExpressionId, ExpressionTable, describe_data},
    process::Process,
    rank_set::RankSet,
};
use crate::algorithms::{Buffer, Collective, Job, Rank, Span};

/// What MPI specifies for one call.
pub struct Contract<'a> {
    pub collective: Collective,
    pub job: &'a Job<'a>,
}

/// What a range of an output must hold after the call.
#[derive(Clone, Copy)]
enum Expected {
    /// Exactly this content.
    Content(Content),
    /// Any valid reduction of all ranks' inputs from byte `offset` on.
    Reduction { offset: u64 },
}

/// A range of one rank's output, and what it must hold.
struct OutputBlock {
    bytes: Range<u64>,
    expected: Expected,
}

impl Contract<'_> {
    /// The state of `rank` on entering the call. A buffer that MPI ignores on that rank has length 0.
    pub fn create_process(&self, rank: Rank) -> Process {
        let is_bcast_root = self.collective == Collective::Bcast && rank == self.job.root;
        let output_len = self.list_output_blocks(rank).iter().map(|block| block.bytes.end).max().unwrap_or(0);
        let output_content = if is_bcast_root { Content::from_input(rank, 0) } else { Content::Unmodified };
        let input = SymbolicBuffer::new(self.get_input_len(rank), Content::from_input(rank, 0));
        let entered_ranks = (self.collective == Collective::Barrier).then(|| Rc::new(RankSet::from_rank(rank)));
        Process::new(rank, input, SymbolicBuffer::new(output_len, output_content), entered_ranks)
    }

    /// Checks all ranks after they have returned from the call.
    pub fn check_postconditions(
        &self,
        processes: &[Process],
        expressions: &ExpressionTable,
    ) -> Result<(), VerificationError> {
        let mut checker = OutputChecker {
            expressions,
            all_ranks: RankSet::from_range(self.list_ranks()),
            commutative: self.job.commutative,
            valid_reductions: FxHashSet::default(),
        };
        for (rank, process) in (0..).zip(processes) {
            if let Some(entered_ranks) = &process.entered_ranks
                && let Some(late_rank) = self.list_ranks().find(|&other| !entered_ranks.contains(other))
            {
                return Err(VerificationError::EarlyBarrierExit { rank, late_rank });
            }
            checker.check_output(rank, process, self.list_output_blocks(rank))?;
        }
        if self.collective == Collective::Allreduce {
            check_identical_expressions(processes, Span::whole(Buffer::Output, self.get_call_bytes()), expressions)?;
        }
        Ok(())
    }

    fn get_input_len(&self, rank: Rank) -> u64 {
        use Collective::*;
        match self.collective {
            Barrier | Bcast => 0,
            Scatter if rank != self.job.root => 0,
            Reduce | Allreduce => self.get_call_bytes(),
            Gather | Allgather | Allgatherv => self.get_block(rank).end - self.get_block(rank).start,
            Scatter | ReduceScatter | Alltoall | Alltoallv => {
                self.list_ranks().map(|to| self.get_send_block(rank, to).end).max().unwrap_or(0)
            }
        }
    }

    /// The ranges of the output of `rank` that the call writes, in no particular order.
    fn list_output_blocks(&self, rank: Rank) -> Vec<OutputBlock> {
        use Collective::*;
        let (root, own_block, vector) = (self.job.root, self.get_block(rank), 0..self.get_call_bytes());
        let copied =
            |bytes, from, offset| OutputBlock { bytes, expected: Expected::Content(Content::from_input(from, offset)) };
        let reduced = |bytes, offset| OutputBlock { bytes, expected: Expected::Reduction { offset } };
        match self.collective {
            Barrier => vec![],
            Gather | Reduce if rank != root => vec![],
            Bcast => vec![copied(vector, root, 0)],
            Reduce | Allreduce => vec![reduced(vector, 0)],
            Scatter => vec![copied(vector, root, own_block.start)],
            ReduceScatter => vec![reduced(0..own_block.end - own_block.start, own_block.start)],
            Gather | Allgather | Allgatherv => {
                self.list_ranks().map(|from| copied(self.get_block(from), from, 0)).collect()
            }
            Alltoall | Alltoallv => self
                .list_ranks()
                .map(|from| copied(self.get_receive_block(rank, from), from, self.get_send_block(from, rank).start))
                .collect(),
        }
    }

    fn list_ranks(&self) -> Range<Rank> {
        0..self.job.nodes.ranks()
    }

    /// The job's bytes, rounded down to whole elements in a reduction.
    fn get_call_bytes(&self) -> u64 {
        let unit = if self.collective.reduces() { self.job.element_size.into() } else { 1 };
        self.job.bytes / unit * unit
    }

    /// The block of `rank` in the buffer that holds one block per rank.
    fn get_block(&self, rank: Rank) -> Range<u64> {
        match (self.collective, self.job.bounds) {
            (Collective::Allgatherv | Collective::ReduceScatter, Some(bounds)) => {
                bounds[rank as usize]..bounds[rank as usize + 1]
            }
            _ => u64::from(rank) * self.get_call_bytes()..u64::from(rank + 1) * self.get_call_bytes(),
        }
    }

    /// The range of the input of `rank` that is destined for `to`.
    fn get_send_block(&self, rank: Rank, to: Rank) -> Range<u64> {
        match (self.collective, self.job.exchange) {
            (Collective::Alltoallv, Some(exchange)) => exchange.get_send_range(rank, to),
            _ => self.get_block(to),
        }
    }

    /// The range of the output of `rank` that comes from `from`.
    fn get_receive_block(&self, rank: Rank, from: Rank) -> Range<u64> {
        match (self.collective, self.job.exchange) {
            (Collective::Alltoallv, Some(exchange)) => exchange.get_receive_range(rank, from),
            _ => self.get_block(from),
        }
    }
}

/// Compares outputs with their expected contents.
struct OutputChecker<'a> {
    expressions: &'a ExpressionTable,
    all_ranks: RankSet,
    commutative: bool,
    /// The expressions that are already known to be valid reductions of all ranks.
    valid_reductions: FxHashSet<ExpressionId>,
}

impl OutputChecker<'_> {
    /// Checks the `blocks` of one rank's output, and that the gaps between them are unmodified.
    fn check_output(
        &mut self,
        rank: Rank,
        process: &Process,
        mut blocks: Vec<OutputBlock>,
    ) -> Result<(), VerificationError> {
        blocks.retain(|block| !block.bytes.is_empty());
        blocks.sort_by_key(|block| block.bytes.start);
        let mut previous_end = 0;
        for block in blocks {
            let gap = OutputBlock {
                bytes: previous_end..block.bytes.start,
                expected: Expected::Content(Content::Unmodified),
            };
            self.check_block(rank, process, &gap)?;
            self.check_block(rank, process, &block)?;
            previous_end = block.bytes.end;
        }
        Ok(())
    }

    fn check_block(&mut self, rank: Rank, process: &Process, block: &OutputBlock) -> Result<(), VerificationError> {
        let span = Span::whole(Buffer::Output, block.bytes.end).slice(block.bytes.clone());
        let mut checked_bytes = 0;
        for Fragment { len, content: found } in process.read(span) {
            let mismatch = match block.expected {
                Expected::Content(content) => {
                    let expected = content.skip_bytes(checked_bytes);
                    (found != expected).then(|| self.expressions.describe_content(expected, self.commutative))
                }
                Expected::Reduction { offset } => {
                    let offset = offset + checked_bytes;
                    (!self.is_valid_reduction(found, offset)).then(|| describe_data(&self.all_ranks, offset))
                }
            };
            if let Some(expected) = mismatch {
                let found = self.expressions.describe_content(found, self.commutative);
                return Err(VerificationError::WrongData {
                    rank,
                    span: span.subspan(checked_bytes, len),
                    expected,
                    found,
                });
            }
            checked_bytes += len;
        }
        Ok(())
    }

    /// Whether `content` reduces every rank's input at `expected_offset` exactly once, in an order that MPI allows.
    fn is_valid_reduction(&mut self, content: Content, expected_offset: u64) -> bool {
        let Content::Data { expression, offset } = content else { return false };
        if !self.valid_reductions.contains(&expression) {
            if !self.expressions.collect_ranks(expression, self.commutative).is_ok_and(|ranks| ranks == self.all_ranks)
            {
                return false;
            }
            self.valid_reductions.insert(expression);
        }
        offset == expected_offset
    }
}

/// Checks that every rank holds the same expression as rank 0 in each byte of `output`, whose contents are known to be
/// valid reductions.
fn check_identical_expressions(
    processes: &[Process],
    output: Span,
    expressions: &ExpressionTable,
) -> Result<(), VerificationError> {
    for (rank, process) in (0..).zip(processes).skip(1) {
        let mut offset = 0;
        for reference in processes[0].read(output) {
            for fragment in process.read(output.subspan(offset, reference.len)) {
                if let (Content::Data { expression: expected, .. }, Content::Data { expression: found, .. }) =
                    (reference.content, fragment.content)
                    && found != expected
                {
                    let [expected, found] = expressions.describe_difference(expected, found);
                    let span = output.subspan(offset, fragment.len);
                    return Err(VerificationError::DifferentExpressions { rank, span, expected, found });
                }
                offset += fragment.len;
            }
        }
    }
    Ok(())
}
