//! `scoring::score` and `coll-tune score`.

use coll_tune::{
    algorithms::{Collective, grid},
    platform::Model,
    rules::Baseline,
    scoring::{Ranges, ScoreOptions, ScoreStatistics, Space, score},
    search::{Options, tune},
    simulator::{Run, Simulator},
};
use itertools::Itertools;

use super::{assert_rejected, run_successfully, sample};
use crate::support::project_path;

#[test]
fn best_time_equals_that_of_an_exhaustive_search_without_bounds() {
    for (platform_name, model) in [("multicore", Model::Hardware), ("twosite", Model::Smpi)] {
        let (cluster, rules) = (sample(platform_name, model), Baseline::Ompi.rules());
        let options = ScoreOptions {
            space: Space::new(Collective::ALL),
            ranges: Ranges { max_ranks: Some(24), max_bytes: 100_000 },
            cell_count: 3,
            stressed_cell_count: 0,
            max_exact_effort: u64::MAX,
            ..ScoreOptions::default()
        };
        let mut simulator = Simulator::new(&cluster);
        let scores = score(&cluster, rules, &options, &()).unwrap();
        assert_eq!(scores.len(), Collective::ALL.len());
        for score in scores {
            assert_eq!(score.points.len(), 3);
            for point in &score.points {
                let choices = grid(score.collective).into_iter().filter(|choice| choice.check(&point.call).is_ok());
                let times = choices.map(|choice| simulator.time(&Run::new(choice, point.call, rules)).unwrap());
                assert_eq!(point.best_seconds, times.fold(point.seconds, f64::min), "{point:?}");
            }
            assert!(ScoreStatistics::compute(&score.points).speedups.contains(&("ompi".into(), 1.0)));
        }
    }
}

#[test]
fn csv_has_a_row_for_each_collective_and_each_stress() {
    let arguments = "score default --platform $P/ethernet.xml --collective bcast --max-ranks 20 --max-bytes 1M";
    let csv = run_successfully(&project_path(""), &format!("{arguments} --cells 6 --format csv"));
    let rows: Vec<Vec<_>> = csv.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(rows[0][4..9], ["mean_loss", "p99_loss", "worst_loss", "over_10%", "vs_default"]);
    assert_eq!((&rows[1][..3], rows[1][8]), (&["bcast", "none", "6"][..], "1"));
    assert!(rows[1][4].parse::<f64>().unwrap() > 0.1, "a binomial tree is not always the best choice: {csv}");
    let stresses: Vec<_> = rows.iter().filter(|row| row[0] == "all").map(|row| row[1]).collect();
    assert_eq!(stresses, ["none", "root", "skew", "scatter", "latency", "bandwidth"]);
}

#[test]
fn estimated_score_is_marked_and_close_to_the_exact_one() {
    let directory = tempfile::tempdir().unwrap();
    let job =
        "score default --platform $P/ethernet.xml --collective allgather --max-ranks 200 --cells 3 --stressed-cells 0";
    let score_cells = |flags: &str| {
        let csv = run_successfully(directory.path(), &format!("{job} --each-cell --format csv {flags}"));
        csv.lines().skip(1).map(|line| line.split(',').map(String::from).collect_vec()).collect_vec()
    };
    let (exact, estimated) = (score_cells("--effort 1e6"), score_cells("--effort 0.01 --results cache"));
    assert_eq!(estimated, score_cells("--effort 0.01 --results cache"), "the cache must keep the marks");
    assert!(exact.iter().all(|row| row[8] == "false") && estimated.iter().any(|row| row[8] == "true"), "{estimated:?}");
    for (exact, estimated) in exact.iter().zip_eq(&estimated) {
        let [exact_ratio, ratio] = [exact, estimated].map(|row| 1.0 + row[7].parse::<f64>().unwrap());
        assert!((ratio / exact_ratio - 1.0).abs() < 0.1, "{estimated:?}, {exact:?}");
    }
}

#[test]
fn held_out_cells_span_all_rank_counts_at_any_effort() {
    let ranges = Ranges { max_ranks: Some(512), max_bytes: 1024 };
    let options = Options { space: Space::new([Collective::Allgather]), ranges, effort: 0.01, ..Options::default() };
    let tuning = tune(&sample("fattree", Model::Hardware), &options, &()).unwrap();
    let statistics = &tuning.summaries[&Collective::Allgather].holdout_statistics;
    assert!(statistics.max_ranks > 400 && statistics.estimated_cell_count > 0, "{statistics:?}");
    assert_eq!((statistics.cell_count, statistics.speedups.len()), (24, 3));
}

#[test]
fn cell_count_above_the_limit_is_rejected() {
    let arguments = "score ompi --platform $P/ethernet.xml --cells 1000000";
    assert_rejected(&project_path(""), arguments, "exceed the limit of 2000000");
}
