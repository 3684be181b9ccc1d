//! The report of `coll-tune explain`.

use itertools::Itertools;

use super::{
    Page,
    markup::{ESTIMATE_NOTE, format_call, format_choices, format_code, format_time, mark_estimate, quote_user_text},
};
use crate::{
    analysis::{CandidateTime, Explanation, LinkLoad, MatchedRule, RankedCandidate, Traffic, TrafficProfile},
    evaluation::RunTime,
    statistics::compute_time_ratio,
    units::{Bytes, Factor},
};

/// Renders the matching rule, the traffic, the `max_candidates` fastest candidates and the invalid algorithms.
///
/// The rules' choice is listed even if it ranks below `max_candidates`.
pub fn render_explanation(explanation: &Explanation, max_candidates: usize) -> Page {
    let Explanation { call, chosen, faster, candidates, invalid_algorithms, .. } = explanation;
    let collective = chosen.choice.collective();
    let mut page = Page::with_title(format_args!("{collective} on {}", format_call(collective, call)));
    page.add_paragraph(describe_decision(explanation));
    let fastest = faster.iter().map(|profile| ("fastest", profile));
    add_traffic_table(&mut page, [("chosen", chosen)].into_iter().chain(fastest));

    page.add_heading("Candidates");
    let best_time = candidates[0].time.get_run_time().unwrap_or(chosen.time);
    let mut has_estimate = [chosen].into_iter().chain(faster).any(|profile| !profile.time.is_exact);
    let mut rows = Vec::new();
    for (index, &RankedCandidate { choice, time }) in candidates.iter().enumerate() {
        let is_chosen = choice == chosen.choice;
        if index < max_candidates || is_chosen {
            has_estimate |= time.get_run_time().is_some_and(|time| !time.is_exact);
            let [time, ratio] = format_candidate_time(time, best_time);
            let remark = if is_chosen { "chosen" } else { "" };
            rows.push(vec![(index + 1).to_string(), format_code(choice), time, ratio, remark.into()]);
        }
    }
    page.add_table(&["position", "algorithm, at its best parameters", "time", "vs fastest", ""], rows);
    if has_estimate {
        page.add_paragraph(ESTIMATE_NOTE);
    }
    if candidates.len() > max_candidates {
        page.add_paragraph(format_args!("`--top {}` lists them all.", candidates.len()));
    }

    if !invalid_algorithms.is_empty() {
        page.add_heading("Not valid for this call");
        let rows = invalid_algorithms
            .iter()
            .map(|(requirement, names)| vec![requirement.to_string(), names.iter().map(format_code).join(", ")]);
        page.add_table(&["requirement", "algorithms"], rows);
    }
    page
}

/// Returns the cells for the time and for its ratio to `best_time`.
fn format_candidate_time(time: CandidateTime, best_time: RunTime) -> [String; 2] {
    let format_cells = |prefix, time: RunTime| {
        let ratio = Factor(compute_time_ratio(time.seconds, best_time.seconds));
        [format_time(time), mark_estimate(ratio, time.is_exact && best_time.is_exact)]
            .map(|cell| format!("{prefix}{cell}"))
    };
    match time {
        CandidateTime::Finished(time) => format_cells("", time),
        CandidateTime::LowerBound(time) => format_cells("over ", time),
        CandidateTime::TooLarge => ["beyond the simulator's limits".into(), String::new()],
    }
}

/// Names the matching rule, and the unmet requirement of each choice in it that is skipped.
fn describe_decision(Explanation { call, matched_rule, chosen, .. }: &Explanation) -> String {
    let Some(MatchedRule { index, rule }) = matched_rule else {
        return format!("The rules have no table for this collective, so it runs {}.", format_code(chosen.choice));
    };
    let condition = if rule.when.is_always() { "no condition".into() } else { format_code(rule.when) };
    let mut text = format!("Rule {} matches ({condition}) and names {}.", index + 1, format_choices(&rule.choices));
    for choice in &rule.choices {
        let Err(requirement) = choice.check(call) else { break };
        text += &format!(" {} needs {requirement}.", format_code(choice));
    }
    text
}

/// Adds a table with one row for each labelled profile.
pub fn add_traffic_table<'a>(page: &mut Page, profiles: impl IntoIterator<Item = (&'a str, &'a TrafficProfile)>) {
    let mut rows = Vec::new();
    for (label, profile) in profiles {
        let mut row = vec![label.to_owned(), format_code(profile.choice), format_time(profile.time)];
        row.extend(profile.traffic.as_ref().map(format_traffic).unwrap_or_default());
        rows.push(row);
    }
    page.add_table(&["", "algorithm", "time", "rounds", "messages", "bytes", "busiest link"], rows);
}

/// Returns the cells for the rounds, the messages, the bytes and the busiest link.
fn format_traffic(traffic: &Traffic) -> [String; 4] {
    let busiest_link = match &traffic.busiest_link {
        Some(LinkLoad { name, bytes }) => format!("{}, {}", quote_user_text(name), Bytes(*bytes).format_rounded()),
        None => "none".into(),
    };
    [
        traffic.round_count.to_string(),
        traffic.message_count.to_string(),
        Bytes(traffic.bytes).format_rounded(),
        busiest_link,
    ]
}
