//! Locates a wrong count in a rules file.
//!
//! Open MPI ignores line breaks, so a wrong count shows only much later in the stream of numbers. People write one
//! rule on a line, though, and the counts can be checked against that layout.

use super::{Finding, parser::Number};

/// A line with this many numbers is taken to be a rule: size, algorithm, fan-out and segment size.
const MIN_RULE_LENGTH: usize = 4;

/// A count in the file, and the number of items that the layout shows for it.
struct Count {
    number: Number,
    item_name: &'static str,
    actual: u64,
}

/// Returns the first count that disagrees with the layout of the file. Returns `None` if all agree, or if the file
/// does not have one rule on each line. `numbers` start with the number of collectives.
pub fn find_wrong_count(numbers: &[Number]) -> Option<Finding> {
    let new_count = |number: &Number, item_name| Count { number: *number, item_name, actual: 0 };
    let (collective_count, rest) = numbers.split_first()?;
    let mut counts = vec![new_count(collective_count, "collectives")];
    let mut block_count_index = None;
    // The numbers since the last rule.
    let mut header: Vec<Number> = Vec::new();
    for line in rest.chunk_by(|first, second| first.line == second.line) {
        if line.len() < MIN_RULE_LENGTH {
            header.extend(line);
            continue;
        }
        if let [_id, block_count, _min_ranks, _rule_count] = &header[..] {
            counts[0].actual += 1;
            block_count_index = Some(counts.len());
            counts.push(new_count(block_count, "blocks"));
        }
        let block_count = &mut counts[block_count_index?];
        match &header[..] {
            [] => {}
            [_, rule_count] | [_, _, _, rule_count] => {
                block_count.actual += 1;
                counts.push(new_count(rule_count, "rules"));
            }
            _ => return None,
        }
        counts.last_mut()?.actual += 1;
        header.clear();
    }
    if !header.is_empty() || block_count_index.is_none() {
        return None;
    }
    counts.into_iter().find_map(|Count { number, item_name, actual }| {
        let stated = number.value.filter(|&stated| stated != actual)?;
        Some(Finding {
            line: number.line,
            message: format!("the number of {item_name} is {stated}, but the file lists {actual}"),
        })
    })
}
