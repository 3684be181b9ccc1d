//! The fit, on synthetic times whose optimal rules are known.

use coll_tune::{
    algorithms::{Call, Choice, Collective},
    fit::{Fit, FitGoal, RuleCapabilities, SampleCell, Samples, compute_pareto_front},
    rules::{Condition, Quantity},
};
use itertools::Itertools;

const COLLECTIVE: Collective = Collective::Allgather;
/// `pair` needs a power of two of ranks.
const NAMES: [&str; 3] = ["ring", "NTSLR", "pair"];

/// Builds samples for 2 to 20 ranks and 16 B to 32 KiB from `compute_times(ranks, bytes)`, with a breakpoint at 300 B.
fn build_samples(compute_times: impl Fn(f32, f32) -> [f32; 3]) -> Samples {
    let choices = NAMES.map(|name| Choice::parse(COLLECTIVE, name).unwrap());
    let build_cell = |(ranks, bytes): (u32, u64)| {
        let call = Call::new(ranks, bytes);
        let times = choices.iter().zip(compute_times(ranks as f32, bytes as f32));
        let seconds = times.map(|(choice, time)| if choice.check(&call).is_ok() { time } else { f32::INFINITY });
        SampleCell { call, weight: 1.0, seconds: seconds.collect() }
    };
    let cells = (2..=20).cartesian_product((4..16).map(|power| 1 << power)).map(build_cell).collect();
    Samples { choices: choices.into(), cells, size_breakpoints: vec![300] }
}

fn compute_fits(samples: &Samples, grammar: &RuleCapabilities) -> Vec<Fit> {
    compute_pareto_front(COLLECTIVE, samples, grammar, Condition::default(), 32).unwrap()
}

/// Formats the table with the lowest loss.
fn fit_best_rules(samples: &Samples, grammar: &RuleCapabilities) -> Vec<String> {
    let fit = FitGoal { max_loss: 0.0, max_rules: 32 }
        .select_fit(&compute_fits(samples, grammar))
        .clone()
        .refine_thresholds(samples);
    fit.rules.iter().map(|rule| format!("{} -> {}", rule.when, rule.choices.iter().join(", "))).collect()
}

/// Returns times in which `ring` is fastest if `is_ring_fastest`, and `NTSLR` otherwise.
fn build_times(is_ring_fastest: bool) -> [f32; 3] {
    if is_ring_fastest { [1.0, 2.0, 3.0] } else { [2.0, 1.0, 3.0] }
}

#[test]
fn rank_and_size_thresholds_are_recovered() {
    let samples = build_samples(|ranks, bytes| build_times(ranks > 10.0 && bytes < 300.0));
    let rules = fit_best_rules(&samples, &RuleCapabilities::full(COLLECTIVE));
    assert_eq!(rules, ["ranks <= 10 -> NTSLR", "bytes < 300 B -> ring", "always -> NTSLR"]);
}

#[test]
fn size_threshold_moves_to_a_round_size_near_the_crossover() {
    // The lines cross at 5000 bytes, between the samples of 4096 and 8192.
    let samples = build_samples(|_, bytes| [40_000.0 + 2.0 * bytes, 45_000.0 + bytes, 1e9]);
    assert_eq!(
        fit_best_rules(&samples, &RuleCapabilities::full(COLLECTIVE)),
        ["bytes < 5 KiB -> ring", "always -> NTSLR"]
    );
}

#[test]
fn single_rule_minimises_loss_rather_than_misclassified_cells() {
    let samples = build_samples(|_, bytes| if bytes < 20_000.0 { [1.0, 1.01, 9.0] } else { [3.0, 1.0, 9.0] });
    assert_eq!(compute_fits(&samples, &RuleCapabilities::full(COLLECTIVE))[0].rules[0].choices, [samples.choices[1]]);
}

#[test]
fn guarded_choice_and_fallback_form_one_rule_if_the_format_supports_guards() {
    let samples = build_samples(|_, _| [2.0, 1.5, 1.0]);
    assert_eq!(fit_best_rules(&samples, &RuleCapabilities::full(COLLECTIVE)), ["always -> pair, NTSLR"]);
    assert_eq!(
        fit_best_rules(&samples, &RuleCapabilities { guards: false, ..RuleCapabilities::full(COLLECTIVE) }),
        ["always -> NTSLR"]
    );
}

#[test]
fn powers_of_two_get_one_rule_if_the_format_can_test_them() {
    let samples = build_samples(|ranks, _| build_times((ranks as u32).is_power_of_two()));
    assert_eq!(
        fit_best_rules(&samples, &RuleCapabilities::full(COLLECTIVE)),
        ["power_of_two -> ring", "always -> NTSLR"]
    );
    let by_ranks =
        fit_best_rules(&samples, &RuleCapabilities { power_of_two: false, ..RuleCapabilities::full(COLLECTIVE) });
    assert_eq!(by_ranks.len(), 8, "{by_ranks:?}");
}

#[test]
fn boundary_in_ranks_times_bytes_becomes_a_total_bytes_threshold() {
    let samples = build_samples(|ranks, bytes| build_times(ranks * bytes < 8192.0));
    let rules = fit_best_rules(&samples, &RuleCapabilities::full(COLLECTIVE));
    assert_eq!(rules, ["total_bytes < 8 KiB -> ring", "always -> NTSLR"]);
}

#[test]
fn larger_max_loss_selects_fewer_rules() {
    let samples =
        build_samples(|ranks, bytes| if ranks * bytes < 8192.0 { [1.0, 1.08, 9.0] } else { [1.08, 1.0, 9.0] });
    let fits = compute_fits(
        &samples,
        &RuleCapabilities { sizes: vec![Quantity::Bytes], ..RuleCapabilities::full(COLLECTIVE) },
    );
    assert!(fits.iter().tuple_windows().all(|(shorter, longer)| longer.loss.mean < shorter.loss.mean));
    let count_rules = |max_loss, max_rules| FitGoal { max_loss, max_rules }.select_fit(&fits).rules.len();
    assert_eq!([count_rules(0.5, 32), count_rules(0.0, 4)], [1, 4]);
    assert!(count_rules(0.02, 32) < count_rules(0.0, 32));
    assert_eq!(fits.last().unwrap().loss.mean, 0.0);
}
