//! MPI handles, in the representation of the library that the runtime was built for.

/// An integer in MPICH, and a pointer in Open MPI and in the standard ABI.
#[cfg(int_handles)]
type Handle = std::ffi::c_int;
#[cfg(not(int_handles))]
type Handle = usize;

/// A handle argument in any library's representation. Integer and pointer arguments both occupy a whole register or
/// stack slot, so this type forwards either unchanged, even to a library with another ABI.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct RawHandle(usize);

/// An `MPI_Comm`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Comm(Handle);

/// An `MPI_Datatype`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Datatype(Handle);

/// An `MPI_Op`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Op(Handle);

/// An `MPI_Request`. The default value is only a placeholder for an output parameter.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct MpiRequest(Handle);

impl From<RawHandle> for Comm {
    fn from(raw: RawHandle) -> Self {
        Self(raw.0 as Handle)
    }
}

impl From<RawHandle> for Datatype {
    fn from(raw: RawHandle) -> Self {
        Self(raw.0 as Handle)
    }
}

impl From<RawHandle> for Op {
    fn from(raw: RawHandle) -> Self {
        Self(raw.0 as Handle)
    }
}
