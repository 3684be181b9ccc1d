//! Calls the functions that the runtime's exports replace.

use std::{
    ffi::{CStr, c_void},
    process,
    ptr::NonNull,
};

use crate::log::log_message;

/// Evaluates to the function pointer that `$find` returns for `$name`, looked up once. The expansion must be inside an
/// `unsafe` block: `$signature` must be the function's type.
macro_rules! get_function {
    ($find:path, $name:expr, $signature:ty) => {{
        static FUNCTION: std::sync::OnceLock<$signature> = std::sync::OnceLock::new();
        *FUNCTION.get_or_init(|| {
            let symbol = crate::exports::forward::require_symbol($find, concat!($name, "\0"));
            std::mem::transmute::<std::ptr::NonNull<std::ffi::c_void>, $signature>(symbol)
        })
    }};
}
pub(super) use get_function;

/// Looks up a NUL-terminated name. A missing symbol ends the process, as the dynamic linker would without the runtime.
pub(super) fn require_symbol(find: fn(&CStr) -> Option<NonNull<c_void>>, name: &str) -> NonNull<c_void> {
    let name = CStr::from_bytes_with_nul(name.as_bytes()).expect("`get_function` appends the only NUL");
    find(name).unwrap_or_else(|| {
        log_message(format_args!("the program needs {}, but no loaded MPI library defines it", name.to_string_lossy()));
        process::exit(127)
    })
}
