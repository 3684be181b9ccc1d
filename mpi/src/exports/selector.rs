//! The functions that `include/coll_tune_mpi.h` declares.

use std::ffi::{CStr, CString, c_char};

use coll_tune::algorithms::Call;

use crate::policy;

/// The `coll_tune_call` of generated headers.
#[repr(C)]
struct CCall {
    ranks: u32,
    bytes: u64,
    ranks_per_node: u32,
    uniform_nodes: bool,
    element_size: u32,
    commutative: bool,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn coll_tune_mpi_select_with(selector: unsafe extern "C" fn(*const c_char, CCall) -> *const c_char) {
    policy::select_with(move |collective, call| {
        let Call { ranks, bytes, ranks_per_node, uniform_nodes, element_size, commutative } = *call;
        let call = CCall { ranks, bytes, ranks_per_node, uniform_nodes, element_size, commutative };
        let collective_name = CString::new(collective.name()).ok()?;
        // SAFETY: the header requires a function of this type that returns a C string or NULL.
        unsafe {
            let name = selector(collective_name.as_ptr(), call);
            (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn coll_tune_mpi_set_tuned_range(range: *const c_char) {
    // SAFETY: the header requires a C string.
    policy::set_tuned_range(&unsafe { CStr::from_ptr(range) }.to_string_lossy());
}
