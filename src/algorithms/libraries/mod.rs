//! Models of the algorithms of Open MPI and MPICH, and the bindings between registry entries and real libraries.
//!
//! SimGrid's algorithms of the same names often send other messages, so each library has entries of its own. Every
//! command accepts them by name, but they are candidates only when tuning for their library.

mod binding;
mod mpich;
mod openmpi;
mod openmpi_builtin;
mod version;
mod work;

pub use binding::{
    LibraryBinding, MinElements, MpichLeaf, MpichPrecondition, MpichTreeType, OpenMpiBinding, OpenMpiRestriction,
    SmpiGuard, SmpiSupport,
};
pub use mpich::list_mpich_algorithms;
pub use openmpi::list_openmpi_algorithms;
pub use version::{InvalidVersion, Version};
pub(super) use work::describe_openmpi_work;

use super::{Algorithm, Collective, Origin, catalogue::build_table};

/// Builds a library's table of entries for one collective.
///
/// Fails to compile if an entry has no binding, or if an Open MPI id differs from the entry's index.
const fn build_library_table<const N: usize>(collective: Collective, entries: [Algorithm; N]) -> [Algorithm; N] {
    let mut index = 0;
    while index < N {
        match entries[index].binding {
            Some(LibraryBinding::OpenMpi(binding)) => assert!(binding.id == index, "entries must be in id order"),
            Some(LibraryBinding::Mpich(_)) => {}
            Some(LibraryBinding::Smpi(_)) | None => panic!("a library entry needs `in_openmpi` or `in_mpich`"),
        }
        index += 1;
    }
    build_table(collective, Origin::Library, entries)
}
