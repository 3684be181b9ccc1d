//! An entry of the registry: everything that is known about one algorithm.

use super::{
    Axis, Choice, Collective, Comm, Operands, Parameter, Program, Requirement,
    catalogue::Setup,
    families::Plan,
    libraries::{LibraryBinding, MpichLeaf, OpenMpiBinding, OpenMpiRestriction, SmpiSupport},
};

/// Creates one rank's program for a user-defined algorithm. The communicator has at least two ranks.
pub type Start = for<'a> fn(Comm<'a>, Operands<'a>, Choice) -> Program<'a>;

/// The project that an algorithm and its name come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// Without parameters it behaves as in SimGrid, except where SimGrid's implementation is incorrect.
    SimGrid,
    CollTune,
    /// Open MPI's or MPICH's, as that library runs it.
    Library,
    /// Added through [`register`](super::register).
    User,
}

/// How an entry produces the program of a call.
#[derive(Clone, Copy, Debug)]
pub(super) enum Body {
    /// Selects an algorithm family and its settings for a call.
    Planned(fn(&Setup) -> Plan),
    /// Runs a user-defined function.
    Custom(Start),
}

/// A named algorithm of one collective. A [`Choice`] gives its parameters values.
#[derive(Clone, Copy, Debug)]
pub struct Algorithm {
    pub collective: Collective,
    pub name: &'static str,
    /// The group of algorithms with the same communication pattern, as `coll-tune list` shows it.
    pub family: &'static str,
    /// One line, with no full stop.
    pub summary: &'static str,
    pub origin: Origin,
    /// The name of the entry that this one is an alias of.
    pub alias_of: Option<&'static str>,
    /// Its parameters, each with the values that the search tries.
    pub axes: &'static [Axis],
    /// The conditions that a call must meet for the algorithm to be valid.
    pub requirements: &'static [Requirement],
    /// The collectives that it may call through the selector. It calls its own collective only on a smaller call.
    pub nested: &'static [Collective],
    /// Whether it probes for incoming messages, so that its schedule depends on their arrival times.
    pub polls: bool,
    /// How it differs from SimGrid's implementation, where that is incorrect.
    pub repair: Option<&'static str>,
    /// The library implementation that it models. No target library's file can name an entry that has none.
    pub binding: Option<LibraryBinding>,
    pub(super) body: Body,
}

impl Algorithm {
    /// Creates a user-defined algorithm, to be passed to [`register`](super::register).
    pub const fn new(collective: Collective, name: &'static str, summary: &'static str, start: Start) -> Self {
        Self { collective, ..Self::with_body(name, "custom", summary, Body::Custom(start)) }
    }

    pub(super) const fn with_body(name: &'static str, family: &'static str, summary: &'static str, body: Body) -> Self {
        Self {
            collective: Collective::Barrier,
            name,
            family,
            summary,
            origin: Origin::User,
            alias_of: None,
            axes: &[],
            requirements: &[],
            nested: &[],
            polls: false,
            repair: None,
            binding: None,
            body,
        }
    }

    /// Declares its parameters.
    pub const fn takes(self, axes: &'static [Axis]) -> Self {
        Self { axes, ..self }
    }

    /// Declares its requirements.
    pub const fn needs(self, requirements: &'static [Requirement]) -> Self {
        Self { requirements, ..self }
    }

    /// Declares the collectives that it calls through the selector.
    pub const fn calls(self, nested: &'static [Collective]) -> Self {
        Self { nested, ..self }
    }

    /// Declares that it probes for incoming messages.
    pub const fn polling(self) -> Self {
        Self { polls: true, ..self }
    }

    /// Records how the entry differs from SimGrid's incorrect implementation.
    pub(super) const fn with_repair(self, repair: &'static str) -> Self {
        Self { repair: Some(repair), ..self }
    }

    /// Copies the entry under another name. The binding describes one library function, so it is not copied.
    pub(super) const fn with_name(self, name: &'static str) -> Self {
        Self { name, binding: None, ..self }
    }

    /// As `with_name`, and records that the copy is an alias of this entry.
    pub(super) const fn to_alias(self, name: &'static str) -> Self {
        Self { name, alias_of: Some(self.name), binding: None, ..self }
    }

    /// Binds the entry to the coll/tuned algorithm with this id.
    pub(super) const fn in_openmpi(self, id: usize, restrictions: &'static [OpenMpiRestriction]) -> Self {
        Self { binding: Some(LibraryBinding::OpenMpi(OpenMpiBinding { id, restrictions })), ..self }
    }

    /// Binds the entry to these leaves of MPICH's selection tree.
    pub(super) const fn in_mpich(self, leaves: &'static [MpichLeaf]) -> Self {
        Self { binding: Some(LibraryBinding::Mpich(leaves)), ..self }
    }

    /// Binds the entry to SimGrid's implementation of the same name.
    pub(super) const fn in_smpi(self, support: SmpiSupport) -> Self {
        Self { binding: Some(LibraryBinding::Smpi(support)), ..self }
    }

    /// Iterates over the parameters that the algorithm accepts.
    pub fn parameters(&self) -> impl Iterator<Item = Parameter> + use<> {
        self.axes.iter().map(|axis| axis.parameter)
    }

    /// Returns the summary or, for an alias, a reference to the original entry.
    pub fn describe(&self) -> String {
        self.alias_of.map_or_else(|| self.summary.to_owned(), |name| format!("Another name for `{name}`"))
    }

    fn get_key(&self) -> (Collective, &'static str) {
        (self.collective, self.name)
    }
}

impl PartialEq for Algorithm {
    fn eq(&self, other: &Self) -> bool {
        self.get_key() == other.get_key()
    }
}

impl Eq for Algorithm {}

impl PartialOrd for Algorithm {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Algorithm {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.get_key().cmp(&other.get_key())
    }
}

impl std::hash::Hash for Algorithm {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.get_key().hash(state);
    }
}
