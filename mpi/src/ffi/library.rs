//! Finds the application's MPI library, and checks that it has the ABI that the runtime was compiled for.

use std::{
    ffi::{CStr, CString, OsStr, c_char, c_void},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    ptr::NonNull,
    sync::LazyLock,
};

/// The shared library of the `MPICC` that built the runtime.
const BUILD_LIBRARY_PATH: &str = env!("MPI_LIBRARY_PATH");

/// The soname version that the MPICH ABI Compatibility Initiative assigns to MPICH and its derivatives.
const MPICH_ABI_VERSION: &str = "12";

unsafe extern "C" {
    fn ct_open_library(default_path: *const c_char) -> *const c_char;
    fn ct_find_library_symbol(name: *const c_char) -> Option<NonNull<c_void>>;
    fn ct_find_next_symbol(name: *const c_char) -> Option<NonNull<c_void>>;
    safe fn ct_bind_symbols() -> *const c_char;
    safe fn ct_may_use_gpu_buffers() -> bool;
}

/// The result of [`open_library`], which runs once, before any symbol of the library is used.
static COMPATIBILITY: LazyLock<Result<(), String>> = LazyLock::new(open_library);

/// Fails with an explanation if the runtime may do nothing but forward calls to the library.
pub fn check_compatibility() -> Result<(), &'static str> {
    COMPATIBILITY.as_ref().copied().map_err(String::as_str)
}

/// Looks up a symbol of the MPI library, whether or not it is compatible.
pub fn find_library_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    LazyLock::force(&COMPATIBILITY);
    // SAFETY: `name` is a C string.
    unsafe { ct_find_library_symbol(name.as_ptr()) }
}

/// Looks up the definition that the process would use if the runtime were not loaded.
pub fn find_next_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: `name` is a C string.
    unsafe { ct_find_next_symbol(name.as_ptr()) }
}

/// Returns whether the MPI library supports GPU buffers, or a GPU runtime is loaded.
pub fn may_use_gpu_buffers() -> bool {
    ct_may_use_gpu_buffers()
}

/// Returns whether Open MPI's Fortran bindings are loaded. They call `PMPI_*` directly, bypassing the runtime.
pub fn has_open_mpi_fortran_bindings() -> bool {
    find_next_symbol(c"ompi_bcast_f").is_some()
}

/// Opens the application's MPI library and, if its ABI is the expected one, fills the shim's symbol table.
fn open_library() -> Result<(), String> {
    let default_path = CString::new(BUILD_LIBRARY_PATH).expect("a path contains no NUL");
    // SAFETY: the argument is a C string, and the result is null or the name of a library that stays loaded.
    let path = unsafe { read_optional_string(ct_open_library(default_path.as_ptr())) };
    let path = path.ok_or_else(|| format!("no MPI library is loaded, and {BUILD_LIBRARY_PATH} cannot be opened"))?;
    let path = PathBuf::from(OsStr::from_bytes(path.to_bytes()));
    let path = path.canonicalize().unwrap_or(path);
    let mismatch = format!("the runtime was built for {BUILD_LIBRARY_PATH}, but the program uses {}", path.display());
    if !have_same_abi(Path::new(BUILD_LIBRARY_PATH), &path) {
        return Err(mismatch);
    }
    // SAFETY: the result is null or a string literal.
    match unsafe { read_optional_string(ct_bind_symbols()) } {
        Some(symbol) => Err(format!("{mismatch}, which lacks {}", symbol.to_string_lossy())),
        None => Ok(()),
    }
}

/// Compares two libraries by soname, which is what promises an ABI. Version strings do not: `libmpi_abi` reports the
/// same one as `libmpi`, and a vendor's library need not name the implementation that it derives from.
fn have_same_abi(build_library: &Path, loaded_library: &Path) -> bool {
    match [build_library, loaded_library].map(parse_soname) {
        [Some((_, MPICH_ABI_VERSION)), Some((name, MPICH_ABI_VERSION))] => !name.contains("abi"),
        [Some(expected), Some(actual)] => expected == actual,
        _ => build_library == loaded_library,
    }
}

/// Splits a path such as `/usr/lib/libmpi.so.40.30.4` into the library's name and major version.
fn parse_soname(path: &Path) -> Option<(&str, &str)> {
    let (name, version) = path.file_name()?.to_str()?.split_once(".so.")?;
    Some((name, version.split('.').next()?))
}

/// # Safety
/// `string` must be null, or a C string that is never freed.
unsafe fn read_optional_string(string: *const c_char) -> Option<&'static CStr> {
    // SAFETY: the caller guarantees it.
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) })
}
