//! Loads the rules that a command-line argument names.

use std::path::Path;

use anyhow::Result;
use coll_tune::rules::{Baseline, Rules};

use crate::cli::terminal;

/// Loads a rules file, or the stock selector of that name if there is no such file.
///
/// Prints a warning for each rule that can never match.
pub fn load(path: &Path) -> Result<Rules> {
    if let Some(baseline) = path.to_str().and_then(|name| name.parse::<Baseline>().ok()).filter(|_| !path.is_file()) {
        return Ok(baseline.rules().clone());
    }
    let rules = Rules::load(path)?;
    for (collective, table) in &rules.tables {
        for index in (0..table.rules().len()).filter(|&index| table.compute_region(index).is_none()) {
            let (file, rule_number) = (path.display(), index + 1);
            terminal::print_warning(format_args!(
                "{file}: {collective} rule {rule_number} never applies: earlier rules match all its calls"
            ));
        }
    }
    Ok(rules)
}
