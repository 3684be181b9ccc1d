//! The search space: what rules may choose and test, and what they are compared with.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    algorithms::{self, Call, Choice, Collective, Selector},
    fit::RuleCapabilities,
    measurements::ModelError,
    platform::Cluster,
    rules::{Baseline, Rules},
    targets::{BuiltinRules, CandidateFilter, Target, TuningConstraints},
};

/// Rules whose choice for a call stays unless another choice is faster by more than a margin.
#[derive(Clone, Debug)]
pub struct Incumbent {
    /// The rules to prefer.
    pub rules: Rules,
    /// The required speedup minus 1, such as 0.05.
    pub margin: f64,
}

/// What rules may choose and test, and what they are compared with.
#[derive(Clone)]
pub struct Space {
    /// The collectives to tune or score, each with its candidates.
    pub collectives: BTreeMap<Collective, Candidates>,
    /// Is applied to sampled calls only, so it shapes the regions of a table but cannot guard a single call.
    pub candidate_filter: Arc<CandidateFilter>,
    /// The tables that nested calls obey for the collectives that are not tuned, or not yet.
    pub untuned_rules: Rules,
    /// The selectors that speedups are measured against, each with its name.
    pub baselines: Vec<(String, Rules)>,
    /// A target library's built-in choices, which stay wherever the predicted speedup is within the margin.
    pub incumbent: Option<Incumbent>,
    /// The errors of the model, which determine the margin over the incumbent for each choice and call. With `None`,
    /// the incumbent's constant margin applies.
    pub model_error: Option<ModelError>,
    /// The MPI library that the rules are for, or `None` for coll-tune's own formats.
    pub target: Option<SpaceTarget>,
}

/// An MPI library, and its constraints on one cluster.
#[derive(Clone)]
pub struct SpaceTarget {
    /// The library, its version and the user's assumptions.
    pub target: Target,
    /// What its file may choose and test.
    pub constraints: TuningConstraints,
}

/// What the table of one collective may choose and test.
#[derive(Clone, Debug)]
pub struct Candidates {
    /// The algorithms with their parameter values. Of several equally fast choices, the first is chosen.
    pub choices: Vec<Choice>,
    /// The choices that [`Space::exclude`] removed. No rule names them, but the held-out loss of a tuning counts them.
    pub excluded: Vec<Choice>,
    /// Whether a size parameter, such as a segment, may take values between those in `choices`.
    pub refine_parameters: bool,
    /// The conditions that the output format can express.
    pub capabilities: RuleCapabilities,
}

impl Space {
    /// Returns the space of coll-tune's own formats for `collectives`: the whole grid, and every kind of condition.
    pub fn new(collectives: impl IntoIterator<Item = Collective>) -> Self {
        let list_candidates = |collective| {
            let (choices, grammar) = (algorithms::grid(collective), RuleCapabilities::full(collective));
            (collective, Candidates { choices, excluded: Vec::new(), refine_parameters: true, capabilities: grammar })
        };
        let baselines = [Baseline::Default, Baseline::Ompi, Baseline::Mpich];
        Self {
            collectives: collectives.into_iter().map(list_candidates).collect(),
            candidate_filter: Arc::new(|_, _| true),
            untuned_rules: Rules::default(),
            baselines: baselines.map(|baseline| (baseline.to_string(), baseline.rules().clone())).into(),
            incumbent: None,
            model_error: None,
            target: None,
        }
    }

    /// Returns the space of `target` on `cluster`: the algorithms that the library can run safely, and the conditions
    /// that its file can express. If the library has built-in rules, they are the incumbent and the only baseline.
    pub fn for_target(target: &Target, cluster: &Cluster, collectives: impl IntoIterator<Item = Collective>) -> Self {
        let constraints = target.build_constraints(cluster);
        let mut space = Self::new(collectives);
        for (collective, candidates) in &mut space.collectives {
            candidates.choices.clone_from(&constraints.collectives[collective].candidates);
            candidates.capabilities.clone_from(&constraints.collectives[collective].capabilities);
            candidates.refine_parameters = false;
        }
        if let Some(BuiltinRules { rules, margin }) = constraints.builtin.clone() {
            space.baselines = vec![(BuiltinRules::BASELINE_NAME.to_owned(), rules.clone())];
            space.incumbent = Some(Incumbent { rules: rules.clone(), margin });
            space.model_error = ModelError::for_cluster(cluster);
            space.untuned_rules = rules;
        }
        let filter_constraints = constraints.clone();
        space.candidate_filter = Arc::new(move |choice, call| {
            (filter_constraints.candidate_filter)(choice, call)
                && !depends_on_commutativity(choice, call, &filter_constraints)
        });
        space.target = Some(SpaceTarget { target: target.clone(), constraints });
        space
    }

    /// Removes the candidates for which `is_excluded` is true.
    pub fn exclude(&mut self, is_excluded: impl Fn(&Choice) -> bool) {
        for candidates in self.collectives.values_mut() {
            candidates.excluded.extend(candidates.choices.extract_if(.., |choice| is_excluded(choice)));
        }
    }

    /// Returns whether `call` meets the requirements of `choice`, and the candidate filter accepts the pair.
    pub(crate) fn is_candidate(&self, choice: Choice, call: &Call) -> bool {
        choice.check(call).is_ok() && (self.candidate_filter)(choice, call)
    }

    /// Returns whether the rules override the built-in choices of an MPI library.
    pub(crate) fn has_builtin_rules(&self) -> bool {
        self.incumbent.is_some()
    }

    /// Returns the tables of `tuned`, and the untuned tables for all other collectives. A job runs under these.
    pub(crate) fn complete_rules(&self, tuned: &Rules) -> Rules {
        let tables = self.untuned_rules.tables.iter().chain(&tuned.tables);
        Rules { tables: tables.map(|(&collective, table)| (collective, table.clone())).collect(), ..Rules::default() }
    }
}

/// Returns whether a rule with `choice` would also receive non-commutative operations, and run another schedule for
/// them. The search times only commutative operations for such a rule, so only the library's own choice may do that.
fn depends_on_commutativity(choice: Choice, call: &Call, constraints: &TuningConstraints) -> bool {
    let collective = choice.collective();
    let non_commutative_call = Call { commutative: false, ..*call };
    collective.reduces()
        && constraints.collectives[&collective].includes_non_commutative
        && (choice.check(&non_commutative_call).is_err()
            || choice.resolve_schedule(&non_commutative_call) != choice.resolve_schedule(call))
        && constraints.builtin.as_ref().is_none_or(|builtin| builtin.rules.select(collective, call) != choice)
}
