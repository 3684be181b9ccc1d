//! Typed indices. Each is a `u32` at run time.

/// The index of a record in a [`Slab`](super::slab::Slab) or a vector.
pub(super) trait Id: Copy {
    /// Refers to no record. A sentinel keeps links at 4 bytes, where an `Option` would take 8.
    const NONE: Self;

    fn from_index(index: usize) -> Self;

    fn index(self) -> usize;
}

/// Defines a type that implements [`Id`].
macro_rules! define_id {
    ($(#[$attribute:meta])* $visibility:vis $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(u32);

        impl $crate::simulator::ids::Id for $name {
            const NONE: Self = Self(u32::MAX);

            #[inline(always)]
            fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline(always)]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(super) use define_id;

define_id! {
    /// Identifies a message, and its flow, until both sides have waited for it. The index is then reused.
    pub(super) MessageId
}

define_id! {
    /// Identifies a cached path. The index is reused after the path is evicted.
    pub(super) PathId
}

define_id! {
    /// Identifies a constraint of the solver: a link or a rate bound.
    pub(super) ConstraintId
}
