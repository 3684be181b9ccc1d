//! The `tuned_for` section of a rules file.

use serde::{Deserialize, Serialize};

use super::{
    TunedPlacement, TunedRange,
    tuned_range::{format_byte_range, format_rank_range, parse_byte_range, parse_rank_range},
};

/// The inputs that rules were tuned for. Every field is text, so that a user's edits survive `emit`.
///
/// No field affects which algorithm a table selects. `ranks`, `bytes` and `placement` state the [`TunedRange`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    /// The names of the platform file and of any measurement files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// The number of ranks and nodes, and how ranks were mapped to nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<String>,
    /// The name of the network model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The `--cfg` settings that overrode those of the platform file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<String>,
    /// The MPI library whose algorithms were the candidates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The tuned communicator sizes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<String>,
    /// The tuned message sizes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<String>,
    /// How many rules rest on extrapolated times, because their choices were too expensive to simulate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extrapolated: Option<String>,
}

impl Provenance {
    /// Returns the key and the text of each field that is set, in file order.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Self { platform, placement, model, settings, target, ranks, bytes, extrapolated } = self;
        let keys = ["platform", "placement", "model", "settings", "target", "ranks", "bytes", "extrapolated"];
        let values = [platform, placement, model, settings, target, ranks, bytes, extrapolated];
        keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value.as_deref()?)))
    }

    /// Parses `ranks`, `bytes` and `placement`. A field that is absent or holds free text sets no limit.
    pub fn tuned_range(&self) -> TunedRange {
        TunedRange {
            ranks: self.ranks.as_deref().and_then(parse_rank_range),
            bytes: self.bytes.as_deref().and_then(parse_byte_range),
            placement: self.placement.as_deref().and_then(TunedPlacement::parse),
        }
    }

    /// Sets `ranks`, `bytes` and `placement`. `placement_notes` are clauses for the reader, such as `from hosts.txt`.
    pub fn set_tuned_range(&mut self, range: &TunedRange, placement_notes: &[String]) {
        self.ranks = range.ranks.map(format_rank_range);
        self.bytes = range.bytes.map(format_byte_range);
        self.placement = range.placement.map(|placement| placement.format_with_notes(placement_notes));
    }

    /// Returns the keys among `ranks`, `bytes` and `placement` that hold free text and therefore set no limit.
    pub fn list_unparsed_range_keys(&self) -> Vec<&'static str> {
        let range = self.tuned_range();
        let fields = [
            ("placement", self.placement.is_some() && range.placement.is_none()),
            ("ranks", self.ranks.is_some() && range.ranks.is_none()),
            ("bytes", self.bytes.is_some() && range.bytes.is_none()),
        ];
        fields.into_iter().filter_map(|(key, is_unparsed)| is_unparsed.then_some(key)).collect()
    }
}
