//! The helpers with which a catalogue entry turns a choice and a call into a [`Plan`].
//!
//! They normalize parameters that make no difference in the call, such as a segment longer than the vector. Equivalent
//! choices therefore get equal plans and are simulated only once.

use std::ops::Deref;

use crate::algorithms::{
    Algorithm, Call, Choice, Collective, Parameter, Stage,
    blocks::{
        pipeline::{ReceivePolicy, SegmentFlow, SendPolicy},
        tree::TreeShape,
    },
    families::{NestedAlgorithm, NoOperation, Plan, two_level::TwoLevel},
};

/// The segment size in bytes of STAR-MPI's pipelines in SimGrid.
pub const STAR_MPI_SEGMENT_BYTES: u32 = 8192;

/// The default segment size in bytes and window of coll-tune's own pipelines. Both are middle values of their axes.
const DEFAULT_SEGMENT_BYTES: u32 = 32_768;
const DEFAULT_WINDOW: u32 = 8;

/// The input of an entry's planning function. It dereferences to the call, which has at least two ranks.
pub struct Setup<'a> {
    choice: &'a Choice,
    pub collective: Collective,
    call: &'a Call,
}

impl Deref for Setup<'_> {
    type Target = Call;

    fn deref(&self) -> &Call {
        self.call
    }
}

/// One collective's algorithm for each [`Stage`], in the order of [`Stage::ALL`]. The direct stage gets an unlimited
/// radix.
pub type StageAlgorithms = [&'static Algorithm; Stage::ALL.len()];

impl<'a> Setup<'a> {
    pub const fn new(choice: &'a Choice, collective: Collective, call: &'a Call) -> Self {
        Self { choice, collective, call }
    }

    /// The choice's value of `parameter`, or `default` if it sets none.
    pub fn get_parameter_or(&self, parameter: Parameter, default: u32) -> u32 {
        self.choice.get(parameter).unwrap_or(default)
    }

    /// The size in bytes of the smallest indivisible unit: an element in a reduction, and otherwise a byte.
    pub fn get_unit_bytes(&self) -> u64 {
        if self.collective.reduces() { self.element_size.into() } else { 1 }
    }

    pub fn count_elements(&self) -> u64 {
        self.bytes / self.get_unit_bytes()
    }

    /// Whether recursive halving leaves at least one element on each active rank.
    pub fn can_halve_vector(&self) -> bool {
        self.count_elements() >> self.ranks.ilog2() > 0
    }

    /// The segment size rounded down to whole elements, or 0 if the vector is a single segment.
    pub fn get_segment_bytes(&self, default_bytes: u32) -> u64 {
        let unit_bytes = self.get_unit_bytes();
        match u64::from(self.get_parameter_or(Parameter::Segment, default_bytes)) {
            bytes if bytes == 0 || bytes.max(unit_bytes) >= self.bytes => 0,
            bytes => (bytes - bytes % unit_bytes).max(unit_bytes),
        }
    }

    /// The number of phases of Open MPI's segmented ring allreduce. Each phase reduces about one segment of every
    /// rank's block, so there are none if the blocks are shorter than a segment.
    pub fn count_ring_phases(&self, default_segment_bytes: u32) -> u32 {
        let ranks = u64::from(self.ranks);
        let segment_bytes = u64::from(self.get_parameter_or(Parameter::Segment, default_segment_bytes));
        let elements_per_phase = ranks * (segment_bytes / self.get_unit_bytes()).max(1);
        let (phase_count, remainder) =
            (self.count_elements() / elements_per_phase, self.count_elements() % elements_per_phase);
        let rounds_up = phase_count > 0 && remainder >= ranks && remainder > elements_per_phase / 2;
        (phase_count + u64::from(rounds_up)).try_into().unwrap_or(u32::MAX)
    }

    /// The radix, limited to the number of ranks.
    pub fn get_radix(&self, default: u32) -> u32 {
        self.get_parameter_or(Parameter::Radix, default).min(self.ranks)
    }

    /// The k-nomial tree `shape` with the choice's radix, or a flat tree if it has only one level.
    pub fn build_knomial_tree(&self, shape: fn(u32) -> TreeShape, default_radix: u32) -> TreeShape {
        let radix = self.get_radix(default_radix);
        if radix < self.ranks { shape(radix) } else { TreeShape::Flat }
    }

    /// The k-ary tree with the choice's fan-out, or a flat tree if it has only one level.
    pub fn build_kary_tree(&self, default_fanout: u32) -> TreeShape {
        let fanout = self.get_parameter_or(Parameter::Fanout, default_fanout);
        if fanout + 1 < self.ranks { TreeShape::Heap(fanout) } else { TreeShape::Flat }
    }

    /// The number of consecutive ranks in a group. The default is the ranks of a node, or 1 if nodes differ in size.
    pub fn get_group_size(&self) -> u32 {
        self.get_parameter_or(Parameter::Group, if self.uniform_nodes { self.ranks_per_node } else { 1 })
            .min(self.ranks)
    }

    pub fn is_single_node(&self) -> bool {
        self.ranks_per_node == self.ranks
    }

    /// A flow with a window of segments in flight on each edge. A window that covers the whole vector is unlimited.
    pub fn build_windowed_flow(&self, default_segment_bytes: u32, default_window: u32) -> SegmentFlow {
        let segment_bytes = self.get_segment_bytes(default_segment_bytes);
        let window = self.get_parameter_or(Parameter::Window, default_window);
        SegmentFlow::with_window(
            segment_bytes,
            if u64::from(window) * segment_bytes < self.bytes { window } else { u32::MAX },
        )
    }

    /// [`Self::build_windowed_flow`] with the defaults of coll-tune's own pipelines.
    pub fn build_pipeline_flow(&self) -> SegmentFlow {
        self.build_windowed_flow(DEFAULT_SEGMENT_BYTES, DEFAULT_WINDOW)
    }

    /// The flow of Open MPI's pipelines, which post the next receive before they wait for the current one.
    pub fn build_double_buffered_flow(&self, default_segment_bytes: u32, sending: SendPolicy) -> SegmentFlow {
        SegmentFlow {
            segment: self.get_segment_bytes(default_segment_bytes),
            receiving: ReceivePolicy::Ahead(2),
            sending,
        }
    }

    /// The flow of STAR-MPI's pipelines, which post all receives at the start and send only whole segments. Also
    /// returns `tail` if there are remaining bytes for it to handle.
    pub fn build_star_mpi_flow(
        &self,
        sending: SendPolicy,
        tail: NestedAlgorithm,
    ) -> (SegmentFlow, Option<NestedAlgorithm>) {
        match self.get_segment_bytes(STAR_MPI_SEGMENT_BYTES) {
            0 => (SegmentFlow::BLOCKING, None),
            segment => {
                let tail = (!self.bytes.is_multiple_of(segment)).then_some(tail);
                (SegmentFlow { segment, receiving: ReceivePolicy::ALL, sending }, tail)
            }
        }
    }

    /// `plan`, or no messages at all for a call of 0 bytes.
    pub fn skip_if_empty(&self, plan: impl Into<Plan>) -> Plan {
        if self.bytes == 0 { NoOperation.into() } else { plan.into() }
    }

    /// The plan of another entry with its default parameter values.
    pub fn delegate_to(&self, algorithm: &'static Algorithm) -> Plan {
        Choice::new(algorithm).build_plan(self.collective, self.call)
    }

    /// The algorithm of `level`, which is [`Parameter::Intra`] or [`Parameter::Inter`]. It inherits the choice's radix
    /// or segment size.
    pub fn select_stage(&self, level: Parameter, algorithms: &StageAlgorithms) -> NestedAlgorithm {
        let default_stage = if level == Parameter::Intra { Stage::Direct } else { Stage::Tree };
        let choice_radix = self.get_parameter_or(Parameter::Radix, 0);
        let stage = match Stage::ALL[self.get_parameter_or(level, default_stage as u32) as usize - 1] {
            Stage::Tree if choice_radix >= self.get_max_level_size(level) => Stage::Direct,
            stage => stage,
        };
        let (radix, segment) = match stage {
            Stage::Direct => (u32::MAX, 0),
            Stage::Ring => (0, self.get_parameter_or(Parameter::Segment, 0)),
            Stage::Tree | Stage::Shares => (choice_radix, 0),
        };
        NestedAlgorithm::Fixed { algorithm: algorithms[stage as usize - 1], radix, segment }
    }

    /// An upper bound on the number of ranks that take part in one stage on `level`.
    fn get_max_level_size(&self, level: Parameter) -> u32 {
        match level {
            Parameter::Intra => self.ranks_per_node,
            _ if self.uniform_nodes => self.ranks / self.ranks_per_node,
            _ => self.ranks,
        }
    }

    /// The two-level `plan`, or the plan of just one level if the other level has a single rank.
    pub fn collapse_trivial_level(&self, algorithms: &StageAlgorithms, plan: impl Into<Plan>) -> Plan {
        let level = match self.ranks_per_node {
            1 => Parameter::Inter,
            _ if self.is_single_node() => Parameter::Intra,
            _ => return plan.into(),
        };
        self.select_stage(level, algorithms).resolve_plan(self.collective, self.call).unwrap_or_else(|| plan.into())
    }

    /// The two-level plan of a rooted collective, which runs the same collective on both levels.
    pub fn plan_rooted_two_level(&self, algorithms: &StageAlgorithms) -> Plan {
        let [intra_node, inter_node] =
            [Parameter::Intra, Parameter::Inter].map(|level| self.select_stage(level, algorithms));
        self.collapse_trivial_level(algorithms, TwoLevel::new(intra_node, inter_node))
    }

    /// The two-level plan of a collective without a root: one of `inward` to each leader, one of `algorithms` among the
    /// leaders, and a broadcast within each node.
    pub fn plan_unrooted_two_level(&self, inward: &StageAlgorithms, algorithms: &StageAlgorithms) -> Plan {
        let stages =
            TwoLevel::new(self.select_stage(Parameter::Intra, inward), self.select_stage(Parameter::Inter, algorithms));
        let outward = self.select_stage(Parameter::Intra, &super::bcast::STAGES);
        self.collapse_trivial_level(algorithms, TwoLevel { outward, ..stages })
    }
}
