//! The set of calls that a rule applies to, and set operations on it.
//!
//! The attributes of a call are not independent: `total_bytes` follows from `ranks` and `bytes`, and `ranks = 3` is not
//! `even`. The operations account for the simple dependencies only, and otherwise err on the safe side: they may fail
//! to prove that a set is empty or that a predicate is constant on it, but never claim so wrongly.

use super::{Interval, Predicate, Property, Quantity};
use crate::algorithms::{Call, Choice, Requirement};

/// A conjunction of one interval per [`Quantity`] and one optional value per [`Property`]. The default matches every
/// call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Condition {
    pub commutative: Option<bool>,
    pub uniform_nodes: Option<bool>,
    pub ranks_per_node: Interval,
    pub ranks: Interval,
    /// Whether the rank count is a power of two.
    pub power_of_two: Option<bool>,
    /// Whether the rank count is even.
    pub even: Option<bool>,
    pub bytes: Interval,
    pub total_bytes: Interval,
    pub bytes_per_rank: Interval,
}

impl Condition {
    /// Returns the conjunction of (predicate, expected result) pairs, or `None` if they contradict each other.
    pub fn from_predicates(predicates: impl IntoIterator<Item = (Predicate, bool)>) -> Option<Self> {
        let mut condition = Self::default();
        for (predicate, expected) in predicates {
            condition = condition.and(predicate, expected)?;
        }
        Some(condition)
    }

    pub fn matches(&self, call: &Call) -> bool {
        Quantity::ALL.iter().all(|&quantity| self.get_interval(quantity).contains(quantity.evaluate(call)))
            && Property::ALL.iter().all(|&property| self.get_property(property) != Some(!property.evaluate(call)))
    }

    /// Returns whether the condition matches every call.
    pub fn is_always(&self) -> bool {
        self.predicates().next().is_none()
    }

    /// Returns the field for `quantity`.
    pub const fn get_interval(&self, quantity: Quantity) -> Interval {
        match quantity {
            Quantity::RanksPerNode => self.ranks_per_node,
            Quantity::Ranks => self.ranks,
            Quantity::Bytes => self.bytes,
            Quantity::TotalBytes => self.total_bytes,
            Quantity::BytesPerRank => self.bytes_per_rank,
        }
    }

    /// Returns the field for `property`, which is `None` if the condition does not test it.
    pub const fn get_property(&self, property: Property) -> Option<bool> {
        match property {
            Property::Commutative => self.commutative,
            Property::UniformNodes => self.uniform_nodes,
            Property::PowerOfTwo => self.power_of_two,
            Property::Even => self.even,
        }
    }

    /// Returns the interval for `quantity`, clamped to the quantity's domain.
    pub fn get_clamped_interval(&self, quantity: Quantity) -> Interval {
        self.get_interval(quantity).intersection(quantity.domain())
    }

    /// Returns the (predicate, expected result) pairs whose conjunction is this condition.
    pub fn predicates(&self) -> impl Iterator<Item = (Predicate, bool)> + use<> {
        let condition = *self;
        let properties = Property::ALL
            .into_iter()
            .filter_map(move |property| Some((Predicate::Is(property), condition.get_property(property)?)));
        let bounds = Quantity::ALL.into_iter().flat_map(move |quantity| {
            let (Interval { min, max }, domain) = (condition.get_interval(quantity), quantity.domain());
            let lower_bound = (min > domain.min).then_some((Predicate::Below(quantity, min), false));
            let upper_bound = (max < domain.max).then(|| (Predicate::Below(quantity, max + 1), true));
            lower_bound.into_iter().chain(upper_bound)
        });
        properties.chain(bounds)
    }

    /// Returns the result of `predicate` if it is the same for all matching calls.
    pub fn get_implied_result(&self, predicate: Predicate) -> Option<bool> {
        match predicate {
            Predicate::Below(quantity, threshold) => {
                let Interval { min, max } = self.compute_feasible_range(quantity);
                (max < threshold || threshold <= min).then_some(max < threshold)
            }
            Predicate::Is(property) => self.get_property(property).or_else(|| self.infer_from_ranks(property)),
        }
    }

    /// Returns the values of `quantity` in matching calls. A derived size is also bounded by `ranks` and `bytes`.
    fn compute_feasible_range(&self, quantity: Quantity) -> Interval {
        let (ranks, bytes) = (self.get_clamped_interval(Quantity::Ranks), self.bytes);
        let evaluate = |ranks: u64, bytes| quantity.evaluate(&Call::new(ranks as u32, bytes));
        let derived_range = match quantity {
            Quantity::TotalBytes => Interval::new(evaluate(ranks.min, bytes.min)..=evaluate(ranks.max, bytes.max)),
            Quantity::BytesPerRank => Interval::new(evaluate(ranks.max, bytes.min)..=evaluate(ranks.min, bytes.max)),
            _ => Interval::ALL,
        };
        self.get_clamped_interval(quantity).intersection(derived_range)
    }

    /// Returns the values of `bytes` that satisfy all three size intervals on a communicator of `ranks` ranks.
    pub fn compute_byte_range(&self, ranks: u32) -> Interval {
        let (ranks, total, per_rank) = (u64::from(ranks.max(1)), self.total_bytes, self.bytes_per_rank);
        // `total_bytes` saturates, so an upper bound of `u64::MAX` excludes nothing.
        let max_by_total = if total.max == u64::MAX { u64::MAX } else { total.max / ranks };
        let max_by_per_rank = per_rank.max.saturating_mul(ranks).saturating_add(ranks - 1);
        self.bytes
            .intersection(Interval::new(total.min.div_ceil(ranks)..=max_by_total))
            .intersection(Interval::new(per_rank.min.saturating_mul(ranks)..=max_by_per_rank))
    }

    /// Returns the value of a property of the rank count, if at most two rank counts match and they agree on it.
    fn infer_from_ranks(&self, property: Property) -> Option<bool> {
        let Interval { min, max } = self.get_clamped_interval(Quantity::Ranks);
        let [at_min, at_max] = [min, max].map(|ranks| property.evaluate(&Call::new(ranks as u32, 0)));
        let depends_on_ranks = matches!(property, Property::PowerOfTwo | Property::Even);
        (depends_on_ranks && min.abs_diff(max) < 2 && at_min == at_max).then_some(at_min)
    }

    /// Restricts the condition to calls for which `predicate` gives `expected`. Returns `None` if there are none.
    pub fn and(mut self, predicate: Predicate, expected: bool) -> Option<Self> {
        if self.get_implied_result(predicate) == Some(!expected) {
            return None;
        }
        match predicate {
            Predicate::Is(Property::Commutative) => self.commutative = Some(expected),
            Predicate::Is(Property::UniformNodes) => self.uniform_nodes = Some(expected),
            Predicate::Is(Property::PowerOfTwo) => self.power_of_two = Some(expected),
            Predicate::Is(Property::Even) => self.even = Some(expected),
            Predicate::Below(quantity, threshold) => {
                let interval = match quantity {
                    Quantity::RanksPerNode => &mut self.ranks_per_node,
                    Quantity::Ranks => &mut self.ranks,
                    Quantity::Bytes => &mut self.bytes,
                    Quantity::TotalBytes => &mut self.total_bytes,
                    Quantity::BytesPerRank => &mut self.bytes_per_rank,
                };
                let half_line = if expected { Interval::new(..threshold) } else { Interval::new(threshold..) };
                *interval = interval.intersection(half_line);
            }
        }
        (!self.is_contradictory()).then_some(self)
    }

    fn is_contradictory(&self) -> bool {
        let conflicts_with_ranks = |property| match (self.get_property(property), self.infer_from_ranks(property)) {
            (Some(required), Some(inferred)) => required != inferred,
            _ => false,
        };
        Property::ALL.into_iter().any(conflicts_with_ranks)
            || Quantity::ALL.into_iter().any(|quantity| self.compute_feasible_range(quantity).is_empty())
    }

    /// Returns the calls that match both conditions, or `None` if there are none.
    pub fn intersection(self, other: &Self) -> Option<Self> {
        Self::from_predicates(self.predicates().chain(other.predicates()))
    }

    /// Returns the narrowest condition that both conditions imply.
    pub fn hull(self, other: &Self) -> Self {
        let is_implied_by_both = |&(predicate, expected): &(Predicate, bool)| {
            self.get_implied_result(predicate) == Some(expected)
                && other.get_implied_result(predicate) == Some(expected)
        };
        Self::from_predicates(self.predicates().chain(other.predicates()).filter(is_implied_by_both)).unwrap_or(self)
    }

    /// Returns the calls that match either condition, provided that a single predicate splits them into the two.
    pub fn union(self, other: &Self) -> Option<Self> {
        let (splitter, expected) =
            self.predicates().find(|&(predicate, expected)| other.get_implied_result(predicate) == Some(!expected))?;
        let hull = self.hull(other);
        (hull.and(splitter, expected)?.implies(&self) && hull.and(splitter, !expected)?.implies(other)).then_some(hull)
    }

    /// Returns an equivalent condition without the predicates that the remaining ones imply.
    pub fn simplify(self) -> Self {
        let mut simplified = self;
        for (predicate, expected) in self.predicates() {
            if let Some(remainder) =
                Self::from_predicates(simplified.predicates().filter(|&(other, _)| other != predicate))
                && remainder.get_implied_result(predicate) == Some(expected)
            {
                simplified = remainder;
            }
        }
        simplified
    }

    /// Splits the condition into (the part that does not test sizes, the part that tests only sizes).
    pub fn split_sizes(self) -> (Self, Self) {
        let Self { bytes, total_bytes, bytes_per_rank, .. } = self;
        (
            Self { bytes: Interval::ALL, total_bytes: Interval::ALL, bytes_per_rank: Interval::ALL, ..self },
            Self { bytes, total_bytes, bytes_per_rank, ..Self::default() },
        )
    }

    /// Returns the predicates of `other`, with their expected results, that this condition does not imply.
    pub fn list_unimplied_predicates(self, other: &Self) -> impl Iterator<Item = (Predicate, bool)> + use<> {
        other.predicates().filter(move |&(predicate, expected)| self.get_implied_result(predicate) != Some(expected))
    }

    /// Returns whether every call that matches this condition also matches `other`.
    pub fn implies(self, other: &Self) -> bool {
        self.list_unimplied_predicates(other).next().is_none()
    }

    /// Returns the requirements of `choice` that this condition does not imply, and that a selector must check.
    pub fn list_required_guards(self, choice: Choice) -> impl Iterator<Item = Requirement> {
        let largest_call = Call::new(self.get_clamped_interval(Quantity::Ranks).max as u32, self.bytes.max);
        choice.requirements().iter().copied().filter(move |&requirement| {
            match Property::from_requirement(requirement) {
                Some(property) => self.get_implied_result(Predicate::Is(property)) != Some(true),
                // These are upper limits, so they hold for all matching calls if they hold for the largest.
                None if matches!(requirement, Requirement::MaxRanks(_) | Requirement::Scratch { .. }) => {
                    !requirement.is_met_by(&largest_call)
                }
                None => true,
            }
        })
    }
}
