//! File system operations for outputs: resolving paths, and staging content for an atomic rename.

use std::{
    fs::{self, Metadata},
    io::{self, Write},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use coll_tune::text;
use tempfile::NamedTempFile;

/// The length of a chain of symbolic links at which Linux reports a loop.
const MAX_SYMLINK_DEPTH: usize = 40;
/// The largest existing file that is read for comparison. The largest outputs, timings as CSV, take under 100 bytes
/// per simulation, so this covers 5 million simulations.
const MAX_COMPARED_BYTES: u64 = 512 << 20;

/// What is at an output's path before it is written.
pub enum ExistingFile {
    /// No file.
    Missing,
    /// A regular file with this content.
    Content(Vec<u8>),
    /// A regular file of more than [`MAX_COMPARED_BYTES`].
    TooLarge,
}

impl ExistingFile {
    /// Reads the file at `path`. Fails for a directory, device or pipe.
    pub fn read(path: &Path) -> Result<Self> {
        match fs::metadata(path) {
            Ok(metadata) if !metadata.is_file() => bail!("it is not a regular file"),
            Ok(metadata) if metadata.len() > MAX_COMPARED_BYTES => Ok(Self::TooLarge),
            Ok(_) => Ok(Self::Content(text::read_bytes_with_limit(path, MAX_COMPARED_BYTES)?)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::Missing),
            Err(error) => Err(error.into()),
        }
    }
}

/// Returns the absolute path of the file that `path` names, with all symbolic links followed. The file need not exist.
pub fn resolve_path(path: &Path) -> PathBuf {
    let mut path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    // `canonicalize` fails on a link whose target does not exist yet, so the last component is followed here.
    for _ in 0..MAX_SYMLINK_DEPTH {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    let resolve_directory = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(resolve_directory).unwrap_or(path)
}

/// Fails if the file at `path` is read-only, or if no file can be created in its directory.
pub fn ensure_writable(path: &Path) -> Result<()> {
    ensure!(!fs::metadata(path).is_ok_and(|metadata| metadata.permissions().readonly()), "it is read-only");
    create_temporary_file(&resolve_path(path)).map(drop)
}

/// Complete new content in a temporary file in the directory of its destination. Dropping it deletes that file.
pub struct StagedFile {
    temporary: NamedTempFile,
    /// Symbolic links are resolved, so that a link stays and its target is replaced.
    destination: PathBuf,
}

impl StagedFile {
    /// Writes `content` to disk, with the owner, group and mode of the file that is now at `path`.
    pub fn create(path: &Path, content: &[u8]) -> Result<Self> {
        let destination = resolve_path(path);
        let mut temporary = create_temporary_file(&destination)?;
        if let Ok(metadata) = fs::metadata(&destination) {
            // Changing the owner clears the set-user-ID and set-group-ID bits, so the mode comes second.
            copy_ownership(&metadata, temporary.as_file());
            temporary.as_file().set_permissions(metadata.permissions())?;
        }
        temporary.write_all(content)?;
        temporary.as_file().sync_all()?;
        Ok(Self { temporary, destination })
    }

    /// Atomically replaces the destination.
    pub fn replace_destination(self) -> Result<()> {
        self.temporary.persist(&self.destination)?;
        Ok(())
    }

    /// Leaves the destination alone, and saves the content under its temporary name, which is returned.
    pub fn keep_beside_destination(self) -> Result<PathBuf> {
        Ok(self.temporary.keep()?.1)
    }
}

/// Creates `coll-tune-new-XXXXXX.EXTENSION` in the directory of `destination`.
fn create_temporary_file(destination: &Path) -> Result<NamedTempFile> {
    let directory = destination.parent().filter(|parent| parent.is_dir()).context("its directory does not exist")?;
    let suffix = destination.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
    // `create_new` applies the umask, whereas tempfile's default mode would let only the owner read the output.
    let create = |path: &Path| fs::File::create_new(path);
    Ok(tempfile::Builder::new().prefix("coll-tune-new-").suffix(&suffix).make_in(directory, create)?)
}

/// Gives `file` the group and the owner in `metadata`, each if the process is permitted to.
#[cfg(unix)]
fn copy_ownership(metadata: &Metadata, file: &fs::File) {
    use std::os::unix::fs::{MetadataExt, fchown};

    // Two calls, because any member of a group may assign the group, but only root may assign the owner.
    let _ = fchown(file, None, Some(metadata.gid()));
    let _ = fchown(file, Some(metadata.uid()), None);
}

#[cfg(not(unix))]
fn copy_ownership(_: &Metadata, _: &fs::File) {}
