//! Measures the CPU time of simulating one cell, in the same way for SMPI and for coll-tune.

use std::{
    collections::HashMap,
    iter,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use coll_tune::{
    algorithms::{self, Algorithm, Choice, Collective, Origin},
    platform::Model,
};
use itertools::Itertools;

use crate::{
    Options,
    process::{self, Usage},
};

/// A short cell is repeated at most this often within one process.
const MAX_REPEATS: usize = 10_000;

/// A measurement shorter than this is taken twice and the minimum is used, since interference from other processes
/// could dominate it.
const NOISY_SECONDS: f64 = 0.3;

/// A platform, a hostfile and a rank count.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Setting {
    pub platform: PathBuf,
    pub hostfile: PathBuf,
    pub ranks: u32,
}

impl Setting {
    /// Uses the sample platform `name` and its hostfile.
    pub fn from_sample(name: &str, ranks: u32) -> Self {
        let platform = Path::new("platforms").join(name).with_extension("xml");
        Self { hostfile: platform.with_extension("hosts"), platform, ranks }
    }
}

/// One algorithm at one size in one setting.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub setting: &'a Setting,
    pub algorithm: &'static Algorithm,
    pub bytes: u64,
}

impl Cell<'_> {
    /// Whether the buffers of all ranks, which SMPI really allocates, stay under 4 GiB.
    pub fn fits_smpi(&self) -> bool {
        let Algorithm { collective, name, .. } = *self.algorithm;
        let dimensions = match collective {
            Collective::Alltoall if ["rdb", "2dmesh", "3dmesh"].contains(&name) => 3,
            _ if collective.moves_blocks() => 2,
            _ => 1,
        };
        u64::from(self.setting.ranks).pow(dimensions) * self.bytes < 4 << 30
    }
}

/// Lists the algorithms that both SMPI and coll-tune implement.
pub fn list_simgrid_algorithms() -> Vec<&'static Algorithm> {
    let all = Collective::ALL.into_iter().flat_map(algorithms::list_registered);
    all.filter(|algorithm| algorithm.origin == Origin::SimGrid && algorithm.name != "arrival_nb").collect()
}

/// The simulator to measure.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Engine {
    Smpi,
    CollTune(Model),
}

/// Times cells, and subtracts the start-up time of each engine and setting.
pub struct CellTimer<'a> {
    options: &'a Options,
    startup_seconds: HashMap<(Engine, Setting), f64>,
}

impl<'a> CellTimer<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, startup_seconds: HashMap::new() }
    }

    /// Returns the CPU seconds of one run without start-up, or `None` if the engine rejects the cell or crashes.
    pub fn time_once(&mut self, engine: Engine, cell: Cell) -> Result<Option<f64>> {
        self.time_repeats(engine, cell, 1)
    }

    /// Like [`Self::time_once`], but repeats a short cell within one process until that takes as long as start-up.
    pub fn time_cell(&mut self, engine: Engine, cell: Cell) -> Result<Option<f64>> {
        let min_seconds = self.measure_startup(engine, cell.setting)?.max(0.01);
        let mut repeats = 1;
        while let Some(seconds) = self.time_repeats(engine, cell, repeats)? {
            if seconds >= min_seconds || repeats == MAX_REPEATS {
                let second_run = if seconds < NOISY_SECONDS { self.time_repeats(engine, cell, repeats)? } else { None };
                let seconds = second_run.map_or(seconds, |second_run| second_run.min(seconds));
                if seconds >= min_seconds / 2.0 || repeats == MAX_REPEATS {
                    return Ok(Some(seconds / repeats as f64));
                }
            }
            // Target 1.5 times the minimum duration, and grow by a factor of at most 36 per step.
            repeats =
                MAX_REPEATS.min((repeats as f64 * 1.5 * min_seconds / seconds.max(min_seconds / 24.0)).ceil() as usize);
        }
        Ok(None)
    }

    /// Returns the CPU seconds of `repeats` runs without start-up. A run that is stopped counts at the time limit.
    fn time_repeats(&mut self, engine: Engine, cell: Cell, repeats: usize) -> Result<Option<f64>> {
        let (startup, limit) = (self.measure_startup(engine, cell.setting)?, f64::from(self.options.time_limit));
        let usage = self.run_process(engine, cell, repeats)?;
        let is_done = usage.stdout.trim_end().ends_with(",ok");
        Ok(if is_done {
            Some(usage.cpu_seconds - startup)
        } else {
            (usage.cpu_seconds >= limit * 0.95).then_some(limit)
        })
    }

    /// Returns the median CPU seconds of five processes that broadcast 0 bytes.
    fn measure_startup(&mut self, engine: Engine, setting: &Setting) -> Result<f64> {
        let key = (engine, setting.clone());
        if !self.startup_seconds.contains_key(&key) {
            let cell = Cell { setting, algorithm: Choice::default_for(Collective::Bcast).algorithm(), bytes: 0 };
            let mut seconds: Vec<f64> =
                (0..5).map(|_| self.run_process(engine, cell, 1)).map_ok(|run| run.cpu_seconds).try_collect()?;
            seconds.sort_by(f64::total_cmp);
            self.startup_seconds.insert(key.clone(), seconds[2]);
        }
        Ok(self.startup_seconds[&key])
    }

    /// Starts one process that simulates `cell` `repeats` times.
    fn run_process(&self, engine: Engine, cell: Cell, repeats: usize) -> Result<Usage> {
        let mut command =
            if engine == Engine::Smpi { Command::new("prlimit") } else { process::create_coll_tune_command() };
        match engine {
            // The limit is on CPU time, so that a busy machine does not stop SMPI early. The timeout only ends a hang.
            Engine::Smpi => {
                let limit = self.options.time_limit;
                command.arg(format!("--cpu={limit}")).arg(&self.options.oracle);
                command.args(["--fast", "--timeout", &(10 * limit).to_string()])
            }
            Engine::CollTune(model) => {
                command.args(["simulate", "--jobs", "1", "--format", "csv", "--model", &model.to_string()])
            }
        };
        command.arg("--platform").arg(&cell.setting.platform).arg("--hostfile").arg(&cell.setting.hostfile);
        command.args(["--collective", cell.algorithm.collective.name(), "--algorithm", cell.algorithm.name]);
        command.args([
            "--ranks",
            &cell.setting.ranks.to_string(),
            "--bytes",
            &iter::repeat_n(cell.bytes, repeats).join(","),
        ]);
        process::measure_command(&mut command)
    }
}
