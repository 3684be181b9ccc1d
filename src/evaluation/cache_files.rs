//! The files of a results directory. Resuming, sharding and merging all replay the search over these files.
//!
//! Each file is written atomically and never changed, so any number of processes may share a directory and be killed
//! at any moment. A file is named after the digest of its bytes, which detects truncation and corruption.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, Cursor, Write},
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, Instant},
};

use itertools::Itertools;
use polars::prelude::{Column, ParquetReader, ParquetWriter, PolarsResult, SerReader};
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::{
    Error, Progress, Trial, lock_ignoring_poison,
    timings::{self, Timings, TrialRecord},
};
use crate::{simulator::Estimate, text};

/// The value of the `format` column, for outside readers. This program reads only files that its own build wrote.
const FORMAT_VERSION: u32 = 1;
/// The columns that hold the upper and the lower 64 bits of each [`TrialKey`].
const KEY_COLUMNS: [&str; 2] = ["key_high", "key_low"];
/// The column that says whether a row is exact, and not an estimate.
const EXACT_COLUMN: &str = "exact";
/// The number of digest bytes in the name of a subdirectory.
const DIRECTORY_DIGEST_BYTES: usize = 12;
/// The number of digest bytes in the name of a file.
const FILE_DIGEST_BYTES: usize = 16;
/// The limit on the size of a cache file. A file holds at most a minute of trials, which is far less.
const MAX_FILE_BYTES: u64 = 1 << 30;
/// The time between two saves is a quarter of the time since the cache was opened, within these limits. A killed
/// process then loses at most a fifth of its work, or a minute's, and a long one leaves few files.
const MIN_SAVE_INTERVAL: Duration = Duration::from_millis(200);
const MAX_SAVE_INTERVAL: Duration = Duration::from_secs(60);

/// The digest that identifies a trial in the cache.
pub type TrialKey = u128;

/// The cached outcomes of one evaluator under one build of the program.
pub struct ResultCache {
    directory: PathBuf,
    /// The outcomes that were on disk when the cache was opened.
    loaded_outcomes: FxHashMap<TrialKey, Estimate>,
    open_time: Instant,
    pending: Mutex<PendingBatch>,
}

/// New outcomes that the next file will hold.
#[derive(Default)]
struct PendingBatch {
    /// One key for each row of `timings`.
    keys: Vec<TrialKey>,
    /// Whether each row of `timings` is exact.
    exact_flags: Vec<bool>,
    timings: Timings,
    /// The time from opening the cache to the start of this batch.
    start_offset: Duration,
}

impl ResultCache {
    /// Opens the subdirectory of `results_directory` that belongs to `evaluator_fingerprint` and to this program, and
    /// touches no other. The program is identified by its bytes, which change with any algorithm or the simulator.
    pub fn open(
        results_directory: &Path,
        evaluator_fingerprint: [u8; 32],
        progress: &dyn Progress,
    ) -> Result<Self, Error> {
        let program = std::env::current_exe().and_then(fs::read).map_err(|cause| {
            build_error("read the running program to identify its results in", results_directory, cause)
        })?;
        let digest = Sha256::new_with_prefix(evaluator_fingerprint).chain_update(program).finalize();
        let directory = results_directory.join(format_hex(&digest[..DIRECTORY_DIGEST_BYTES]));
        let paths = fs::create_dir_all(&directory)
            .and_then(|()| list_cache_files(&directory))
            .map_err(|cause| build_error("open the results directory", results_directory, cause))?;
        let mut loaded_outcomes = FxHashMap::default();
        for path in paths {
            match read_cache_file(&path) {
                Ok(outcomes) => loaded_outcomes.extend(outcomes),
                Err(cause) => progress.warn(&format!(
                    "ignoring the results file {}: {cause}; its trials must be simulated again",
                    path.display()
                )),
            }
        }
        Ok(Self { directory, loaded_outcomes, open_time: Instant::now(), pending: Mutex::default() })
    }

    /// Returns the outcome for `key` if it was on disk when the cache was opened.
    pub fn get(&self, key: TrialKey) -> Option<Estimate> {
        self.loaded_outcomes.get(&key).copied()
    }

    /// Adds an outcome to the pending batch, and saves the batch if the save interval has passed.
    pub fn insert(&self, key: TrialKey, &trial: &Trial, outcome: Estimate) -> Result<(), Error> {
        let mut pending = lock_ignoring_poison(&self.pending);
        pending.keys.push(key);
        pending.exact_flags.push(outcome.is_exact);
        pending.timings.push(TrialRecord { trial, outcome: outcome.into() });
        let interval = (pending.start_offset / 4).clamp(MIN_SAVE_INTERVAL, MAX_SAVE_INTERVAL);
        let is_save_due = self.open_time.elapsed() > pending.start_offset + interval;
        drop(pending);
        if is_save_due { self.save() } else { Ok(()) }
    }

    /// Writes the pending batch to a new file, unless it is empty.
    pub fn save(&self) -> Result<(), Error> {
        let next_batch = PendingBatch { start_offset: self.open_time.elapsed(), ..PendingBatch::default() };
        let batch = std::mem::replace(&mut *lock_ignoring_poison(&self.pending), next_batch);
        if batch.keys.is_empty() {
            return Ok(());
        }
        write_cache_file(&self.directory, &batch)
            .map_err(|cause| build_error("write to the results directory", &self.directory, cause))
    }
}

fn build_error(action: &'static str, path: &Path, cause: impl Display) -> Error {
    Error::Cache { action, path: path.to_owned(), cause: cause.to_string() }
}

fn format_hex(bytes: &[u8]) -> String {
    format!("{:02x}", bytes.iter().format(""))
}

/// Returns the name under which a cache file with `content` is stored.
fn derive_file_name(content: &[u8]) -> String {
    format!("{}.parquet", format_hex(&Sha256::digest(content)[..FILE_DIGEST_BYTES]))
}

/// Returns the paths in `directory` that are named like cache files, sorted.
fn list_cache_files(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let is_digest =
            |stem: &str| stem.len() == 2 * FILE_DIGEST_BYTES && stem.bytes().all(|byte| byte.is_ascii_hexdigit());
        if entry.file_name().to_str().and_then(|name| name.strip_suffix(".parquet")).is_some_and(is_digest) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn write_cache_file(directory: &Path, batch: &PendingBatch) -> PolarsResult<()> {
    let mut frame = batch.timings.to_frame()?;
    for (name, shift) in KEY_COLUMNS.into_iter().zip([64, 0]) {
        let halves = batch.keys.iter().map(|key| (key >> shift) as u64).collect_vec();
        frame.with_column(Column::new(name.into(), halves))?;
    }
    frame.with_column(Column::new(EXACT_COLUMN.into(), &batch.exact_flags))?;
    frame.with_column(Column::new("format".into(), vec![FORMAT_VERSION; batch.keys.len()]))?;
    let mut content = Vec::new();
    ParquetWriter::new(&mut content).set_parallel(false).finish(&mut frame)?;
    // `File::create_new` applies the umask, where tempfile would use mode 0600. Other users may share the directory.
    let mut file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    file.write_all(&content)?;
    file.as_file().sync_all()?;
    file.persist(directory.join(derive_file_name(&content))).map_err(io::Error::from)?;
    Ok(())
}

/// Reads the outcomes in a cache file. A file that fails its checksum is never parsed. It gets the extension
/// `damaged`, so that it is reported only once and no reader of `*.parquet` meets it.
fn read_cache_file(path: &Path) -> PolarsResult<Vec<(TrialKey, Estimate)>> {
    let content = text::read_bytes_with_limit(path, MAX_FILE_BYTES)?;
    if !path.ends_with(derive_file_name(&content)) {
        // In a read-only directory the rename fails, and the file is reported again by the next run.
        fs::rename(path, path.with_extension("damaged")).ok();
        return Err(io::Error::other("it is damaged (its content does not match the checksum in its name)").into());
    }
    let frame = ParquetReader::new(Cursor::new(content)).finish()?;
    let [high_halves, low_halves] = KEY_COLUMNS.map(|name| frame.column(name).and_then(Column::u64));
    let halves = high_halves?.into_no_null_iter().zip(low_halves?.into_no_null_iter());
    let keys = halves.map(|(high, low)| u128::from(high) << 64 | u128::from(low));
    let rows = timings::read_outcomes(&frame)?.into_iter().zip(frame.column(EXACT_COLUMN)?.bool()?.iter());
    Ok(keys
        .zip(rows.map(|(outcome, is_exact)| Estimate { is_exact: is_exact == Some(true), ..outcome.into() }))
        .collect())
}
