//! The stock selectors that tuned rules are compared with. Their tables are the files in `baselines/`.

use std::sync::LazyLock;

use strum::{Display, EnumCount, EnumString, IntoStaticStr, VariantArray};

use super::Rules;
use crate::{
    algorithms::{Call, Choice, Collective, Selector},
    text,
};

static EMPTY: LazyLock<Rules> = LazyLock::new(Rules::default);
static OMPI: LazyLock<Rules> = LazyLock::new(|| parse_embedded_rules(include_str!("baselines/ompi.yaml")));
static OMPI_2013: LazyLock<Rules> = LazyLock::new(|| parse_embedded_rules(include_str!("baselines/ompi_2013.yaml")));
static MPICH: LazyLock<Rules> = LazyLock::new(|| parse_embedded_rules(include_str!("baselines/mpich.yaml")));

fn parse_embedded_rules(text: &str) -> Rules {
    Rules::parse(text, "a stock selector").expect("the embedded rules are valid")
}

/// A stock selector. Its name is accepted wherever a rules file is.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumCount,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownBaseline, parse_err_fn = UnknownBaseline::new)]
pub enum Baseline {
    /// The algorithm named `default`, for every call.
    Default,
    /// SimGrid's copy of Open MPI's fixed decisions.
    Ompi,
    /// SimGrid's copy of MPICH's decisions.
    Mpich,
    /// Open MPI's scatter rule of 2013, and `default` for the other collectives.
    #[strum(serialize = "ompi_2013")]
    Ompi2013,
}

impl Baseline {
    pub const ALL: [Self; Self::COUNT] = *Self::VARIANTS.as_array().expect("COUNT is the number of variants");

    /// The name on the command line, such as `ompi_2013`.
    pub const fn name(self) -> &'static str {
        self.into_str()
    }

    /// Returns whether this selector defines decisions for `collective`, as opposed to falling back on `default`.
    pub fn covers(self, collective: Collective) -> bool {
        self == Self::Default || self.rules().tables.contains_key(&collective)
    }

    /// The selector's tables, which are parsed on first use.
    pub fn rules(self) -> &'static Rules {
        match self {
            Self::Default => &EMPTY,
            Self::Ompi => &OMPI,
            Self::Mpich => &MPICH,
            Self::Ompi2013 => &OMPI_2013,
        }
    }
}

impl Selector for Baseline {
    fn select(&self, collective: Collective, call: &Call) -> Choice {
        self.rules().select(collective, call)
    }
}

/// A name that is not that of a [`Baseline`].
#[derive(Debug, thiserror::Error)]
#[error("{}", text::format_unknown_name("selector", .0, &Baseline::ALL.map(Baseline::name)))]
pub struct UnknownBaseline(String);

impl UnknownBaseline {
    fn new(name: &str) -> Self {
        Self(name.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn library_selectors_cover_every_collective_without_unreachable_rules() {
        for baseline in [Baseline::Ompi, Baseline::Mpich] {
            for collective in Collective::ALL {
                let table = &baseline.rules().tables[&collective];
                assert!(
                    (0..table.rules().len()).all(|index| table.compute_region(index).is_some()),
                    "{baseline} {collective}"
                );
            }
        }
    }

    #[test]
    fn ompi_2013_scatter_thresholds_are_strict() {
        let baseline: Baseline = "ompi_2013".parse().unwrap();
        let select = |ranks, bytes| baseline.select(Collective::Scatter, &Call::new(ranks, bytes)).to_string();
        assert_eq!(select(11, 299), "ompi_binomial");
        assert_eq!(select(10, 299), "ompi_basic_linear");
        assert_eq!(select(11, 300), "ompi_basic_linear");
    }
}
