//! States the fit as a [`PartitionProblem`], and converts its partitions to rules.

use itertools::Itertools;

use super::{
    capabilities::RuleCapabilities,
    cost_matrix::GuardedCandidate,
    partition::{PartitionProblem, Segment, SplitStrategy},
    samples::Samples,
    shortlist::Shortlist,
    thresholds::BinnedAxis,
};
use crate::rules::{Condition, Predicate, Property, Quantity, Rule};

/// One shape of table: the quantity that forms its bands, and the ways in which a band can be split.
pub struct TableShape<'a> {
    samples: &'a Samples,
    band_axis: BinnedAxis<'a>,
    /// Indexed like [`PartitionProblem::strategies`].
    splits: Vec<SplitConditions<'a>>,
}

/// The conditions that divide a band under one [`SplitStrategy`].
struct SplitConditions<'a> {
    /// The quantity that is compared with thresholds, if any.
    axis: Option<BinnedAxis<'a>>,
    /// Calls with this property get separate rules, which precede the others.
    property: Option<Property>,
}

/// The optimal table of one shape and length.
pub struct FittedTable {
    pub rules: Vec<Rule>,
    /// The sum of the cells' costs. See [`cost_matrix`](super::cost_matrix).
    pub cost: f32,
    /// Per cell, the index of the selected choice.
    pub choice_indices: Vec<usize>,
}

impl<'a> TableShape<'a> {
    /// Lists the shapes that `capabilities` can express. Bands of rank counts come first, so that they win ties.
    pub fn list_supported(samples: &'a Samples, capabilities: &RuleCapabilities) -> Vec<Self> {
        let mut properties = vec![None];
        for property in capabilities.list_properties() {
            if !samples.cells.iter().map(|cell| property.evaluate(&cell.call)).all_equal() {
                properties.push(Some(property));
            }
        }
        let sizes = capabilities.sizes.iter().copied().map(Some).collect_vec();
        let mut shapes =
            vec![Self::new(samples, Quantity::Ranks, if sizes.is_empty() { &[None] } else { &sizes }, &properties)];
        if capabilities.bands_of_bytes {
            let mut quantities = vec![Some(Quantity::Ranks)];
            quantities.extend(sizes.into_iter().filter(|&size| size != Some(Quantity::Bytes)));
            shapes.push(Self::new(samples, Quantity::Bytes, &quantities, &properties));
        }
        shapes
    }

    /// Creates a shape with one split for each pair of a property and a quantity.
    fn new(
        samples: &'a Samples,
        band_quantity: Quantity,
        quantities: &[Option<Quantity>],
        properties: &[Option<Property>],
    ) -> Self {
        let mut splits = Vec::new();
        for (&property, quantity) in properties.iter().cartesian_product(quantities) {
            splits
                .push(SplitConditions { axis: quantity.map(|quantity| BinnedAxis::new(quantity, samples)), property });
        }
        Self { samples, band_axis: BinnedAxis::new(band_quantity, samples), splits }
    }

    /// Returns the distinct optimal tables of 1 to `max_rules` rules.
    pub fn fit_tables(&self, shortlist: &Shortlist, max_rules: usize) -> Vec<FittedTable> {
        let cells = &self.samples.cells;
        let mut bands = vec![Vec::new(); self.band_axis.count_bins()];
        for (index, cell) in cells.iter().enumerate() {
            bands[self.band_axis.find_bin(cell)].push(index);
        }
        let strategies = self.splits.iter().map(|split| SplitStrategy {
            bins: cells.iter().map(|cell| split.axis.as_ref().map_or(0, |axis| axis.find_bin(cell))).collect(),
            has_property: split
                .property
                .map(|property| cells.iter().map(|cell| property.evaluate(&cell.call)).collect()),
        });
        let problem = PartitionProblem { costs: &shortlist.costs, bands, strategies: strategies.collect() };
        let partitions = problem.solve(max_rules).into_iter().dedup();
        partitions
            .map(|partition| self.build_table(&partition, &problem.assign_options(&partition), shortlist))
            .collect()
    }

    /// Converts a partition, which gives cell `i` the option `options[i]`, to one rule per segment.
    fn build_table(&self, partition: &[Segment], options: &[usize], shortlist: &Shortlist) -> FittedTable {
        let rules = partition.iter().map(|segment| Rule {
            when: self.build_condition(segment),
            choices: shortlist.candidates[segment.option].to_choices(self.samples),
        });
        let choice_indices = self.samples.cells.iter().zip(options).map(|(cell, &option)| {
            let GuardedCandidate { primary, fallback } = shortlist.candidates[option];
            if self.samples.choices[primary].check(&cell.call).is_ok() { primary } else { fallback }
        });
        FittedTable {
            rules: rules.collect(),
            cost: shortlist.costs.iter().zip(options).map(|(costs, &option)| costs[option]).sum(),
            choice_indices: choice_indices.collect(),
        }
    }

    /// Returns the condition of a segment. It has no lower bounds, since earlier rules match the smaller values.
    fn build_condition(&self, segment: &Segment) -> Condition {
        let split = &self.splits[segment.strategy];
        let mut predicates = Vec::new();
        let next_band = segment.bands.end;
        if next_band < self.band_axis.count_bins() {
            predicates.push(Predicate::Below(
                self.band_axis.quantity,
                self.band_axis.choose_threshold(next_band - 1, next_band),
            ));
        }
        if let Some(property) = split.property.filter(|_| segment.has_property) {
            predicates.push(Predicate::Is(property));
        }
        if let (Some(axis), Some(gap)) = (&split.axis, &segment.gap) {
            predicates.push(Predicate::Below(axis.quantity, axis.choose_threshold(gap.start, gap.end)));
        }
        let condition = predicates
            .into_iter()
            .try_fold(Condition::default(), |condition, predicate| condition.and(predicate, true));
        condition.expect("a segment contains a cell, so its condition is satisfiable")
    }
}
