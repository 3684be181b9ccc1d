//! The variables of templates. The field names are a public interface, which `docs/outputs.md` describes.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::{
    Error, MARKER, format_provenance_lines, names,
    statements::{FunctionBody, Statement},
    tree::DecisionNode,
};
use crate::{
    algorithms::{Choice, Collective, Parameter},
    rules::{FORMAT, Property, Quantity, Rule, Rules, Table},
};

/// The top-level variables.
#[derive(Serialize)]
pub struct TemplateContext {
    marker: &'static str,
    format: u64,
    tuned_for: Vec<String>,
    tuned_for_yaml: Option<String>,
    tuned_range: String,
    /// The names of the values 0, 1, ... of `intra` and `inter`. Empty if no table sets either parameter.
    stages: Vec<Name>,
    /// The helper functions that the statements of any table call.
    helpers: BTreeSet<&'static str>,
    tables: Vec<TableView>,
}

/// A name as coll-tune prints it, and as identifiers.
#[derive(Serialize)]
struct Name {
    text: String,
    snake: String,
    pascal: String,
}

#[derive(Serialize)]
struct TableView {
    collective: Name,
    rules: Vec<RuleView>,
    /// The choices at the leaves of the decision tree, sorted by algorithm.
    choices: Vec<ChoiceView>,
    algorithms: Vec<AlgorithmView>,
    /// The parameters that any of the choices sets.
    parameters: Vec<ParameterView>,
    statements: Vec<Statement>,
    #[serde(skip)]
    helpers: BTreeSet<&'static str>,
}

#[derive(Serialize)]
struct RuleView {
    when: Option<String>,
    bounds: BTreeMap<&'static str, Bounds>,
    properties: BTreeMap<&'static str, Option<bool>>,
    choices: Vec<ChoiceView>,
}

/// An inclusive range of a quantity.
#[derive(Serialize)]
struct Bounds {
    min: u64,
    max: u64,
}

#[derive(Serialize)]
pub struct ChoiceView {
    name: Name,
    algorithm: Name,
    /// The value of every parameter. 0 selects the algorithm's default.
    values: BTreeMap<&'static str, u32>,
    requirements: Vec<String>,
}

#[derive(Serialize)]
struct AlgorithmView {
    name: Name,
    summary: &'static str,
    parameters: Vec<ParameterView>,
}

#[derive(Serialize)]
struct ParameterView {
    name: &'static str,
    summary: &'static str,
    is_stage: bool,
}

impl TemplateContext {
    pub fn new(rules: &Rules) -> Result<Self, Error> {
        let tables: Vec<_> =
            rules.tables.iter().map(|(&collective, table)| TableView::new(collective, table)).try_collect()?;
        let sets_stage = tables.iter().flat_map(|table| &table.parameters).any(|parameter| parameter.is_stage);
        let stages = ["own"].iter().chain(Parameter::Intra.value_names()).filter(|_| sets_stage);
        let tuned_for = format_provenance_lines(rules);
        let format_yaml = || serde_yaml::to_string(&rules.provenance).expect("a map of strings is valid YAML");
        Ok(Self {
            marker: MARKER,
            format: FORMAT,
            tuned_for_yaml: (!tuned_for.is_empty()).then(format_yaml),
            tuned_for,
            tuned_range: rules.provenance.tuned_range().to_string(),
            stages: stages.map(Name::new).collect(),
            helpers: tables.iter().flat_map(|table| &table.helpers).copied().collect(),
            tables,
        })
    }
}

impl Name {
    fn new(name: impl ToString) -> Self {
        let text = name.to_string();
        Self { snake: names::to_snake_case(&text), pascal: names::to_pascal_case(&text), text }
    }
}

impl TableView {
    fn new(collective: Collective, table: &Table) -> Result<Self, Error> {
        let tree = DecisionNode::from_table(table).ok_or(Error::TooManyRegions(collective))?;
        let FunctionBody { statements, helpers, .. } = FunctionBody::new(collective, &tree);
        let leaves = tree
            .iter_preorder()
            .filter_map(|node| if let DecisionNode::Leaf(choice) = node { Some(*choice) } else { None });
        let choices = leaves.sorted_by_key(|choice| (choice.algorithm().name.to_lowercase(), *choice)).dedup();
        let choices = choices.collect_vec();
        Ok(Self {
            collective: Name::new(collective),
            rules: table.rules().iter().map(RuleView::new).collect(),
            algorithms: choices
                .chunk_by(|first, second| first.algorithm() == second.algorithm())
                .map(AlgorithmView::new)
                .collect(),
            parameters: ParameterView::list_set_parameters(&choices),
            choices: choices.into_iter().map(ChoiceView::new).collect(),
            statements,
            helpers,
        })
    }
}

impl RuleView {
    fn new(Rule { when, choices }: &Rule) -> Self {
        let get_bounds = |quantity| Bounds {
            min: when.get_clamped_interval(quantity).min,
            max: when.get_clamped_interval(quantity).max,
        };
        Self {
            when: (!when.is_always()).then(|| when.to_string()),
            bounds: Quantity::ALL.map(|quantity| (quantity.name(), get_bounds(quantity))).into(),
            properties: Property::ALL.map(|property| (property.name(), when.get_property(property))).into(),
            choices: choices.iter().copied().map(ChoiceView::new).collect(),
        }
    }
}

impl ChoiceView {
    pub fn new(choice: Choice) -> Self {
        Self {
            name: Name::new(choice),
            algorithm: Name::new(choice.algorithm().name),
            values: Parameter::ALL.map(|parameter| (parameter.name(), choice.get(parameter).unwrap_or(0))).into(),
            requirements: choice.requirements().iter().map(ToString::to_string).collect(),
        }
    }
}

impl AlgorithmView {
    /// `choices` must be non-empty and belong to one algorithm.
    fn new(choices: &[Choice]) -> Self {
        let algorithm = choices[0].algorithm();
        Self {
            name: Name::new(algorithm.name),
            summary: algorithm.summary,
            parameters: ParameterView::list_set_parameters(choices),
        }
    }
}

impl ParameterView {
    /// Returns the parameters that any of `choices` sets.
    fn list_set_parameters(choices: &[Choice]) -> Vec<Self> {
        let is_set = |&parameter: &Parameter| choices.iter().any(|choice| choice.get(parameter).is_some());
        let build_view = |parameter: Parameter| Self {
            name: parameter.name(),
            summary: parameter.summary(),
            is_stage: !parameter.value_names().is_empty(),
        };
        Parameter::ALL.into_iter().filter(is_set).map(build_view).collect()
    }
}
