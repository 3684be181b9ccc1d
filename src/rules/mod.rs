//! Decision tables as data, and the `rules.yaml` format. Independent of how the tables were found.
//!
//! [`Rules`] holds a [`Table`] per collective. A table is an ordered list of [`Rule`]s, each of which pairs a
//! [`Condition`] on the call with the algorithms to use. Every table is validated when it is built, so that any call
//! gets an algorithm whose requirements it meets.
//!
//! ```
//! use coll_tune::{
//!     algorithms::{Call, Collective, Selector},
//!     rules::Rules,
//! };
//!
//! let text = "
//! format: 1
//! tables:
//!   scatter:
//!     - { when: ranks > 10 and bytes < 300, use: ompi_binomial }
//!     - { use: ompi_basic_linear }
//! ";
//! let rules = Rules::parse(text, "rules.yaml")?;
//! assert_eq!(rules.select(Collective::Scatter, &Call::new(64, 8)).to_string(), "ompi_binomial");
//! # Ok::<(), coll_tune::rules::Error>(())
//! ```

mod baseline;
mod condition;
mod file;
mod interval;
mod predicate;
mod provenance;
mod syntax;
mod table;
mod tuned_placement;
mod tuned_range;

use std::collections::BTreeMap;

pub use baseline::{Baseline, UnknownBaseline};
pub use condition::Condition;
pub use file::FORMAT;
pub use interval::Interval;
pub use predicate::{Predicate, Property, Quantity};
pub use provenance::Provenance;
pub use syntax::{InvalidCondition, is_printed_inclusive};
pub use table::{Rule, Table, TableError};
pub use tuned_placement::TunedPlacement;
pub use tuned_range::{InvalidTunedRange, MAX_TUNED_TOTAL_BYTES, OutOfRange, TunedRange};

use crate::algorithms::{Call, Choice, Collective, Selector};
pub use crate::yaml::Error;

/// The content of a rules file. As a [`Selector`], it selects `default` for a collective that has no table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    pub provenance: Provenance,
    pub tables: BTreeMap<Collective, Table>,
}

impl Selector for Rules {
    fn select(&self, collective: Collective, call: &Call) -> Choice {
        self.tables.get(&collective).map_or_else(|| Choice::default_for(collective), |table| table.select(call))
    }
}
