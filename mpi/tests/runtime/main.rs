//! Runs real MPI jobs on this host. `MPICC` selects the library; `.ci/runtime` runs the tests on Open MPI and MPICH.

mod algorithms;
mod configuration;
mod edge_cases;
mod errors;
mod job;
mod libraries;
mod toolchain;
mod tuned_range;
