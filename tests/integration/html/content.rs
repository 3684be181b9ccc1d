//! The content of the HTML report, checked without a browser.

use std::sync::Arc;

use coll_tune::{
    algorithms::{self, Call, Choice, Collective, Selector},
    analysis::{ChoiceTime, DecisionMap, DecisionMaps, MapRow, MapTile},
    evaluation::RunTime,
    platform::{Cluster, Model, Placement, Platform},
    report,
    rules::{Baseline, Rules},
    scoring::{Ranges, Space},
    search::{self, Options, Tuning},
    simulator::{Run, Simulator},
    units::Seconds,
};
use itertools::{Itertools, izip};

use super::{PLATFORM, generate_report_with_markup_names};

// The `@typedef`s of `templates/report/script.js`.
type Entry = (usize, f64, u8);
type Tile = (String, String, usize, u8, Vec<Entry>, Entry, Vec<Option<Entry>>);
type TooltipData = (Vec<u32>, Vec<Vec<Tile>>, Vec<(String, usize)>);

fn parse_tooltip_data(page: &str) -> Vec<TooltipData> {
    let attributes = page.split("data-tooltips='").skip(1);
    attributes.map(|rest| serde_json::from_str(rest.split('\'').next().unwrap()).unwrap()).collect()
}

fn tune_scatter() -> (Tuning, Cluster, Options) {
    let platform = Arc::new(Platform::parse(&PLATFORM.replace("{name}", "node"), "large.xml", &[]).unwrap());
    let cluster = Cluster::new(platform.clone(), Placement::filling(&platform).unwrap(), Model::Hardware).unwrap();
    let ranges = Ranges { max_ranks: Some(24), max_bytes: 1000 };
    let options = Options { space: Space::new([Collective::Scatter]), ranges, ..Options::default() };
    (search::tune(&cluster, &options, &()).unwrap(), cluster, options)
}

#[test]
fn user_text_is_escaped_and_output_is_independent_of_thread_count() {
    let directory = tempfile::tempdir().unwrap();
    let page = generate_report_with_markup_names(directory.path(), &["--jobs", "1"]);
    assert!(page.contains("<h1><bdi>&lt;img src=x onerror=alert(1)&gt;&quot;&#39;&amp;lt;{{ 7 }}&lt;!--.xml</bdi>"));
    assert!(["<img", "://", "<link", "@import"].iter().all(|forbidden| !page.contains(forbidden)));
    assert!(page == generate_report_with_markup_names(directory.path(), &["--jobs", "3"]));
}

#[test]
fn times_marked_as_exact_match_the_simulator() {
    let (tuning, cluster, options) = tune_scatter();
    let page = report::render_html(&tuning, &DecisionMaps::compute(&tuning, &cluster, &options).unwrap()).unwrap();
    let (ranks, tiles, names) = parse_tooltip_data(&page).remove(0);
    let mut simulator = Simulator::new(&cluster);
    let mut simulate = |choice, call, rules: &Rules| simulator.time(&Run::new(choice, call, rules)).unwrap();
    let (mut winner_count, mut gain_count) = (0, 0);
    for (ranks, tiles) in ranks.into_iter().zip(tiles) {
        for (size, best, rule, _, top_candidates, _, baselines) in tiles {
            let call = Call::new(ranks, size.trim_end_matches(" B").parse().unwrap());
            assert_eq!(rule, tuning.rules.tables[&Collective::Scatter].find_rule_index(&call));
            assert!(top_candidates.is_sorted_by_key(|&(_, loss, _)| loss));
            if let (winner, _, 1) = top_candidates[0] {
                let winner = Choice::parse(Collective::Scatter, &names[winner].0).unwrap();
                assert_eq!(best, Seconds(simulate(winner, call, &tuning.rules)).to_string());
                winner_count += 1;
            }
            let mut simulate_rules = |rules: &Rules| simulate(rules.select(Collective::Scatter, &call), call, rules);
            for (entry, (_, rules)) in izip!(baselines, &tuning.baselines) {
                let Some((_, excess, 1)) = entry else { continue };
                let gain = simulate_rules(rules) / simulate_rules(&tuning.rules);
                assert!((1.0 + excess / 1000.0 - gain).abs() < 1e-3, "{call:?}");
                gain_count += 1;
            }
        }
    }
    // 8 rank counts, 10 sizes and 3 baselines, all cheap enough to be exact.
    assert_eq!((winner_count, gain_count), (80, 240));
}

/// With random times adjacent tiles rarely share a colour, which is the worst case for the size of a map.
fn generate_random_map(collective: Collective, random: &mut fastrand::Rng) -> DecisionMap {
    let choices = algorithms::grid(collective).into_iter().unique_by(|choice| choice.algorithm().name).collect_vec();
    let mut create_tile = |ranks, octave: u32| {
        let call = Call::new(ranks, 4 << octave);
        let draw_time = |&choice: &Choice| ChoiceTime {
            choice,
            time: RunTime { seconds: (random.f64() * -9.0).exp(), is_exact: random.bool() },
        };
        let times = choices.iter().filter(|choice| choice.check(&call).is_ok()).map(draw_time).collect_vec();
        let ranking = times.iter().copied().sorted_by(|a, b| a.time.seconds.total_cmp(&b.time.seconds)).collect();
        let (octaves, baselines) = (octave + 2..octave + 3, times[..3].iter().copied().map(Some).collect());
        MapTile { call, octaves, rule_index: 0, is_extrapolated: false, ranking, chosen: times[1], baselines }
    };
    let rank_counts = (1..16).flat_map(|exponent| [2 << exponent, 3 << exponent]);
    let rows = rank_counts.map(|ranks| MapRow { tiles: (0..28).map(|octave| create_tile(ranks, octave)).collect() });
    DecisionMap { collective, rows: rows.collect() }
}

#[test]
fn worst_case_report_is_under_two_megabytes() {
    let (scatter_tuning, ..) = tune_scatter();
    let mut random = fastrand::Rng::with_seed(1);
    let maps = Collective::ALL.map(|collective| generate_random_map(collective, &mut random)).into();
    let summaries =
        Collective::ALL.map(|collective| (collective, scatter_tuning.summaries[&Collective::Scatter].clone()));
    let tuning = Tuning { rules: Baseline::Ompi.rules().clone(), summaries: summaries.into(), ..scatter_tuning };
    let page = report::render_html(&tuning, &DecisionMaps { maps, is_corrected: false }).unwrap();
    assert!(page.len() < 2_000_000, "{} bytes", page.len());
    let rank_counts = parse_tooltip_data(&page).into_iter().map(|(ranks, ..)| ranks).collect_vec();
    assert_eq!(rank_counts.len(), Collective::ALL.len());
    assert!(rank_counts.iter().all(|ranks| ranks.len() > 8 && ranks.last() == Some(&98304)), "{rank_counts:?}");
}
