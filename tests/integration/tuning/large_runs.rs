//! The results directory, restarts, shards and Slurm.

use std::{
    assert_matches,
    fs::{self, File},
    num::NonZeroU32,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Instant,
};

use coll_tune::{
    algorithms::Collective,
    fit::FitGoal,
    platform::{Cluster, Model},
    rules::Rules,
    search::{Error, Options, ShardMode, tune},
};
use polars::prelude::{ParquetReader, SerReader};

use super::{WarningLog, run_successfully, sample, small_options};
use crate::support::{project_path, stdout_of};

const PROGRAM: &str = env!("CARGO_BIN_EXE_coll-tune");

/// Returns options for collectives on two dependency levels, with `directory` as the results directory.
fn build_cached_options(directory: &Path) -> Options {
    let collectives = [Collective::Barrier, Collective::Scatter, Collective::Alltoallv];
    Options { results_directory: Some(directory.into()), effort: 0.05, ..small_options(&collectives, 12) }
}

/// Returns the Parquet files in all subdirectories of `results_directory`, sorted.
fn list_cache_files(results_directory: &Path) -> Vec<PathBuf> {
    let list_paths = |directory: &Path| fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut paths = Vec::from_iter(list_paths(results_directory).flat_map(|subdirectory| list_paths(&subdirectory)));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
    paths.sort();
    paths
}

/// The result of a tuning run, and the number of trials that it simulated and so added to the results directory.
struct CountedRun {
    rules: Result<Rules, Error>,
    trial_count: usize,
}

fn tune_and_count(cluster: &Cluster, options: &Options) -> CountedRun {
    let count_rows = |path: PathBuf| ParquetReader::new(File::open(path).unwrap()).num_rows().unwrap();
    let count_trials =
        || list_cache_files(options.results_directory.as_ref().unwrap()).into_iter().map(count_rows).sum::<usize>();
    let initial_count = count_trials();
    let rules = tune(cluster, options, &()).map(|tuning| tuning.rules);
    CountedRun { rules, trial_count: count_trials() - initial_count }
}

#[test]
fn cached_trials_are_reused_only_for_the_same_cluster() {
    let (directory, cluster) = (tempfile::tempdir().unwrap(), sample("ethernet", Model::Hardware));
    let options = build_cached_options(directory.path());
    let first = tune_and_count(&cluster, &options);
    // A merge fails if any trial is missing from the cache.
    let replay = tune(&cluster, &Options { shard_mode: ShardMode::Merge(NonZeroU32::MIN), ..options.clone() }, &());
    assert_eq!(replay.unwrap().rules, first.rules.unwrap());
    assert_eq!(tune_and_count(&cluster, &options).trial_count, 0);

    let refit = tune_and_count(&cluster, &Options { goal: FitGoal { max_rules: 2, max_loss: 0.0 }, ..options.clone() });
    assert!(refit.trial_count < first.trial_count / 10, "{} of {}", refit.trial_count, first.trial_count);

    let (changed_cluster, empty_directory) = (cluster.with_scaled_links(1.0, 1.001), tempfile::tempdir().unwrap());
    assert_eq!(
        tune_and_count(&changed_cluster, &options).trial_count,
        tune_and_count(&changed_cluster, &build_cached_options(empty_directory.path())).trial_count
    );
}

#[test]
fn damaged_cache_file_is_reported_once_and_simulated_again() {
    let (directory, cluster) = (tempfile::tempdir().unwrap(), sample("ethernet", Model::Hardware));
    let options = build_cached_options(directory.path());
    let expected_rules = tune(&cluster, &options, &()).unwrap().rules;
    let corruptions: [fn(&mut Vec<u8>); 4] = [
        |content| content[100] ^= 1,
        |content| *content.last_mut().unwrap() ^= 0x80,
        |content| content.truncate(content.len() / 2),
        Vec::clear,
    ];
    for corrupt in corruptions {
        let path = list_cache_files(directory.path()).remove(0);
        let mut content = fs::read(&path).unwrap();
        corrupt(&mut content);
        fs::write(&path, content).unwrap();
        let warnings = WarningLog::default();
        assert_eq!(tune(&cluster, &options, &warnings).unwrap().rules, expected_rules);
        let messages = warnings.into_messages();
        assert_matches!(&messages[..], [message] if message.contains(path.to_str().unwrap()) && message.contains("damaged"));
    }
    let warnings = WarningLog::default();
    tune(&cluster, &Options { shard_mode: ShardMode::Merge(NonZeroU32::MIN), ..options }, &warnings).unwrap();
    assert_eq!(warnings.into_messages(), [""; 0]);
}

#[test]
fn command_warns_of_a_damaged_cache_file_and_leaves_other_builds_untouched() {
    let directory = tempfile::tempdir().unwrap();
    let job = "--platform $P/ethernet.xml --collective barrier --max-ranks 4 --results cache --out rules.yaml";
    run_successfully(directory.path(), job);
    fs::write(list_cache_files(&directory.path().join("cache")).remove(0), "truncated").unwrap();
    let other_build_file = directory.path().join(format!("cache/{}/{}.parquet", "0".repeat(24), "0".repeat(32)));
    fs::create_dir(other_build_file.parent().unwrap()).unwrap();
    fs::write(&other_build_file, "another format").unwrap();

    assert_eq!(run_successfully(directory.path(), job).matches("is damaged").count(), 1);
    assert_eq!(fs::read_to_string(other_build_file).unwrap(), "another format");
}

#[test]
fn shards_partition_the_trials_and_merge_names_a_missing_shard() {
    let (directory, cluster) = (tempfile::tempdir().unwrap(), sample("ethernet", Model::Hardware));
    let run = |shard_mode| tune_and_count(&cluster, &Options { shard_mode, ..build_cached_options(directory.path()) });
    let run_shard = |shard: &str| run(ShardMode::Shard(shard.parse().unwrap()));
    let run_merge = || run(ShardMode::Merge(NonZeroU32::new(2).unwrap()));
    let unsharded_directory = tempfile::tempdir().unwrap();
    let unsharded = tune_and_count(&cluster, &build_cached_options(unsharded_directory.path()));

    let first = run_shard("1/2");
    assert_matches!(first.rules, Err(Error::Unfinished(_)));
    assert_eq!(run_merge().rules.unwrap_err().to_string(), "level 1 of 3 lacks the results of shard 2/2");

    let later_trial_count: usize = ["2/2", "1/2", "2/2"].into_iter().map(|shard| run_shard(shard).trial_count).sum();
    assert!(0 < first.trial_count && first.trial_count + later_trial_count <= unsharded.trial_count);
    let merged = run_merge();
    assert_eq!((merged.rules.unwrap(), merged.trial_count), (unsharded.rules.unwrap(), 0));
}

fn build_arguments(directory: &Path, output_name: &str) -> Vec<String> {
    let format_path = |path: &Path| path.to_str().unwrap().to_owned();
    let ranges = "--max-ranks 12 --max-bytes 64K --effort 0.05".split(' ').map(String::from);
    let files = [
        "--platform".into(),
        format_path(&project_path("platforms/torus.xml")),
        "--out".into(),
        format_path(&directory.join(output_name)),
    ];
    ranges.chain(files).collect()
}

fn build_command(directory: &Path, output_name: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(build_arguments(directory, output_name)).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

fn assert_same_content(directory: &Path, first_name: &str, second_name: &str) {
    let [first, second] = [first_name, second_name].map(|name| fs::read_to_string(directory.join(name)).unwrap());
    assert_eq!(first, second);
}

#[test]
fn concurrent_runs_that_are_killed_and_resumed_write_the_same_bytes() {
    let directory = tempfile::tempdir().unwrap();
    let (directory, start_time) = (directory.path(), Instant::now());
    assert!(build_command(directory, "uninterrupted.yaml").status().unwrap().success());
    let (run_duration, mut random) = (start_time.elapsed(), fastrand::Rng::with_seed(1));
    let resume =
        || build_command(directory, "resumed.yaml").arg("--results").arg(directory.join("results")).spawn().unwrap();
    for _ in 0..2 {
        let processes = [resume(), resume()];
        thread::sleep(run_duration.mul_f64(0.5 + random.f64()));
        for mut process in processes {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }
    assert!(resume().wait().unwrap().success());
    assert_same_content(directory, "uninterrupted.yaml", "resumed.yaml");
}

#[test]
#[ignore = "needs Slurm"]
fn slurm_run_writes_the_same_bytes_as_an_unsharded_run() {
    let directory = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    let directory = directory.path();
    assert!(build_command(directory, "unsharded.yaml").status().unwrap().success());
    let submit_and_wait = r#""$@" && while [ -n "$(squeue --noheader)" ]; do sleep 0.5; done"#;
    let mut command = Command::new(project_path(".ci/slurm"));
    command.args(["timeout", "300", "sh", "-c", submit_and_wait, "sh"]).arg(project_path("scripts/coll-tune-slurm"));
    stdout_of(
        command
            .arg("2")
            .arg(directory.join("results"))
            .args(build_arguments(directory, "slurm.yaml"))
            .env("COLL_TUNE", PROGRAM),
    );
    assert_same_content(directory, "unsharded.yaml", "slurm.yaml");
}
