//! The exact expression that a reduction has evaluated: which inputs, in which operand order, with which parentheses.
//!
//! Floating-point addition is not associative, and with NaN operands not even `a + b` and `b + a` or `max(a, b)` and
//! `max(b, a)` have the same bits. Two ranks are therefore certain to hold the same bits only if they evaluated the
//! same expression tree. Trees are hash-consed, so two trees are identical exactly if their ids are equal.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{
    content::Content,
    limits::{ExceededLimit, ResourceUsage},
    rank_set::RankSet,
};
use crate::algorithms::Rank;

/// The depth below which an error message abbreviates subexpressions.
const MAX_FORMAT_DEPTH: u32 = 4;

/// An expression in an [`ExpressionTable`]. An id below the number of ranks is the input of that rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExpressionId(u32);

impl ExpressionId {
    pub fn from_input(rank: Rank) -> Self {
        Self(rank)
    }
}

/// An index into the invalid reductions of an [`ExpressionTable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidReductionId(u32);

/// The operands of `left ⊕ right`, and the first rank that computed it.
#[derive(Clone, Copy)]
struct Reduction<Operand> {
    left: Operand,
    right: Operand,
    rank: Rank,
}

/// A reduction of corresponding elements that MPI does not allow.
pub struct OperandError {
    reduction: Reduction<ExpressionId>,
    /// A rank that contributes to both operands. If there is none, the operands are out of rank order.
    duplicate_rank: Option<Rank>,
}

/// All expressions of one run.
pub struct ExpressionTable {
    rank_count: u32,
    /// Element `i` has the id `rank_count + i`.
    reductions: Vec<Reduction<ExpressionId>>,
    ids_by_operands: FxHashMap<[ExpressionId; 2], ExpressionId>,
    /// Reductions with an undefined operand, or of elements at different offsets.
    invalid_reductions: Vec<Reduction<Content>>,
}

impl ExpressionTable {
    pub fn new(rank_count: u32) -> Self {
        Self {
            rank_count,
            reductions: Vec::new(),
            ids_by_operands: FxHashMap::default(),
            invalid_reductions: Vec::new(),
        }
    }

    /// Records that `rank` computes `left ⊕ right`, and returns the result.
    pub fn reduce(
        &mut self,
        left: Content,
        right: Content,
        rank: Rank,
        usage: &mut ResourceUsage,
    ) -> Result<Content, ExceededLimit> {
        match (left, right) {
            (invalid @ Content::Invalid(_), _) | (_, invalid @ Content::Invalid(_)) => Ok(invalid),
            (Content::Data { expression: left, offset }, Content::Data { expression: right, offset: right_offset })
                if offset == right_offset =>
            {
                Ok(Content::Data { expression: self.intern(Reduction { left, right, rank }, usage)?, offset })
            }
            _ => {
                usage.add_memory(size_of::<Reduction<Content>>())?;
                self.invalid_reductions.push(Reduction { left, right, rank });
                Ok(Content::Invalid(InvalidReductionId(self.invalid_reductions.len() as u32 - 1)))
            }
        }
    }

    fn intern(
        &mut self,
        reduction: Reduction<ExpressionId>,
        usage: &mut ResourceUsage,
    ) -> Result<ExpressionId, ExceededLimit> {
        match self.ids_by_operands.entry([reduction.left, reduction.right]) {
            Entry::Occupied(entry) => Ok(*entry.get()),
            Entry::Vacant(entry) => {
                // The entry of the hash table is as large as that of the vector.
                usage.add_memory(2 * size_of_val(&reduction))?;
                let id = ExpressionId(self.rank_count + self.reductions.len() as u32);
                self.reductions.push(reduction);
                Ok(*entry.insert(id))
            }
        }
    }

    /// The operands of `expression`, or `None` if it is the input of a rank.
    fn get_reduction(&self, expression: ExpressionId) -> Option<Reduction<ExpressionId>> {
        expression.0.checked_sub(self.rank_count).map(|index| self.reductions[index as usize])
    }

    /// The ranks that contribute to `expression`, or its first subexpression that counts a rank twice or, unless the
    /// operation is `commutative`, is out of rank order.
    pub fn collect_ranks(&self, expression: ExpressionId, commutative: bool) -> Result<RankSet, OperandError> {
        enum Task {
            Visit(ExpressionId),
            Combine(Reduction<ExpressionId>),
        }
        // A post-order traversal with an explicit stack: the expression of a chain is as deep as there are ranks.
        let mut tasks = vec![Task::Visit(expression)];
        let mut operands = Vec::new();
        while let Some(task) = tasks.pop() {
            match task {
                Task::Visit(id) => match self.get_reduction(id) {
                    Some(reduction) => {
                        tasks.extend([
                            Task::Combine(reduction),
                            Task::Visit(reduction.right),
                            Task::Visit(reduction.left),
                        ]);
                    }
                    None => operands.push(RankSet::from_rank(id.0)),
                },
                Task::Combine(reduction) => {
                    let right = operands.pop().expect("the right operand was visited");
                    let left = operands.pop().expect("the left operand was visited");
                    let union = left.union(&right);
                    if union.count() < left.count() + right.count() {
                        let duplicate_rank = left.iter().find(|&rank| right.contains(rank));
                        return Err(OperandError { reduction, duplicate_rank });
                    }
                    if !commutative && !left.directly_precedes(&right) {
                        return Err(OperandError { reduction, duplicate_rank: None });
                    }
                    operands.push(union);
                }
            }
        }
        Ok(operands.pop().expect("the traversal leaves one result"))
    }

    /// Describes `content` for an error message: its contributing ranks, or the first reduction in it that is wrong.
    pub fn describe_content(&self, content: Content, commutative: bool) -> String {
        let describe_reduction = |Reduction { left, right, rank }, problem: &str| {
            let [left, right] = [left, right].map(|operand| self.describe_content(operand, commutative));
            format!("({left}) ⊕ ({right}) as reduced by rank {rank}, which {problem}")
        };
        match content {
            Content::Uninitialized => "uninitialized scratch memory".to_owned(),
            Content::Unmodified => "the output's initial bytes".to_owned(),
            Content::Data { expression, offset } => match self.collect_ranks(expression, commutative) {
                Ok(ranks) => describe_data(&ranks, offset),
                Err(OperandError { reduction, duplicate_rank }) => {
                    let [left, right] =
                        [reduction.left, reduction.right].map(|expression| Content::Data { expression, offset });
                    let problem = duplicate_rank
                        .map_or("is out of rank order".to_owned(), |rank| format!("counts rank {rank} twice"));
                    describe_reduction(Reduction { left, right, rank: reduction.rank }, &problem)
                }
            },
            Content::Invalid(InvalidReductionId(index)) => match self.invalid_reductions[index as usize] {
                reduction @ Reduction { left: Content::Data { .. }, right: Content::Data { .. }, .. } => {
                    describe_reduction(reduction, "mixes different elements")
                }
                reduction => describe_reduction(reduction, "has an undefined operand"),
            },
        }
    }

    /// Formats the smallest pair of subexpressions that contains all differences between two distinct expressions.
    pub fn describe_difference(&self, mut first: ExpressionId, mut second: ExpressionId) -> [String; 2] {
        while let (Some(a), Some(b)) = (self.get_reduction(first), self.get_reduction(second)) {
            (first, second) = match (a.left == b.left, a.right == b.right) {
                (true, false) => (a.right, b.right),
                (false, true) => (a.left, b.left),
                _ => break,
            };
        }
        [first, second].map(|expression| self.format_expression(expression, 0))
    }

    /// Formats an expression as in `(x0 ⊕ x1) ⊕ x2`, where `xN` is the input of rank N.
    fn format_expression(&self, expression: ExpressionId, depth: u32) -> String {
        match self.get_reduction(expression) {
            None => format!("x{}", expression.0),
            Some(_) if depth == MAX_FORMAT_DEPTH => "(...)".to_owned(),
            Some(Reduction { left, right, .. }) => {
                let [left, right] = [left, right].map(|operand| self.format_expression(operand, depth + 1));
                if depth == 0 { format!("{left} ⊕ {right}") } else { format!("({left} ⊕ {right})") }
            }
        }
    }
}

/// Describes the reduction of the inputs of `ranks` from byte `offset` on.
pub fn describe_data(ranks: &RankSet, offset: u64) -> String {
    format!("bytes {offset}.. of {ranks}")
}
