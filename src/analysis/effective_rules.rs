//! The rules that a job follows when its MPI library loads tables for only some collectives.

use crate::{platform::Cluster, rules::Rules, targets::Target};

/// Returns `rules` with the target library's built-in table for each collective that has no table.
///
/// Rules that name no target, or one of which there is no model, are returned unchanged. A collective without a table
/// then runs its `default` algorithm.
pub fn add_builtin_tables(rules: &Rules, cluster: &Cluster) -> Rules {
    let target = rules.provenance.target.as_deref().and_then(|text| text.parse::<Target>().ok());
    let builtin = target.and_then(|target| target.build_builtin_rules(cluster)).unwrap_or_default();
    let mut effective = rules.clone();
    for (collective, table) in builtin.tables {
        effective.tables.entry(collective).or_insert(table);
    }
    effective
}
