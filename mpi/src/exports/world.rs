//! Enough of MPI to try a generated Rust selector without other bindings.

use std::{ffi::c_int, marker::PhantomData, ptr};

use super::init::init;
use crate::ffi::{Comm, library::check_compatibility};

unsafe extern "C" {
    safe fn ct_finalize() -> c_int;
    fn ct_sum_doubles(terms: *const f64, sums: *mut f64, count: c_int) -> c_int;
}

/// `MPI_COMM_WORLD`, from `MPI_Init` until it is dropped, which calls `MPI_Finalize`.
pub struct World {
    /// MPI is initialised for a single thread, so this type is neither `Send` nor `Sync`.
    single_threaded: PhantomData<*mut ()>,
}

impl World {
    /// Calls `MPI_Init`, which ends the process if MPI is already initialised.
    ///
    /// # Panics
    /// If the process has loaded another MPI library than the one that this crate was built for.
    pub fn init() -> Self {
        if let Err(mismatch) = check_compatibility() {
            panic!("{mismatch}");
        }
        // SAFETY: MPI allows both arguments to be null.
        unsafe { init(ptr::null_mut(), ptr::null_mut()) };
        Self { single_threaded: PhantomData }
    }

    /// Returns this process's rank.
    pub fn rank(&self) -> u32 {
        Comm::world().rank()
    }

    /// Calls `MPI_Allreduce` with `MPI_SUM`. All ranks must pass slices of the same length.
    pub fn sum(&self, terms: &[f64]) -> Vec<f64> {
        let count = terms.len().try_into().expect("the number of terms must fit in a C int");
        let mut sums = vec![0.0; terms.len()];
        // SAFETY: both buffers hold `count` doubles.
        unsafe { ct_sum_doubles(terms.as_ptr(), sums.as_mut_ptr(), count) };
        sums
    }
}

impl Drop for World {
    fn drop(&mut self) {
        ct_finalize();
    }
}
