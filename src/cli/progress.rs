//! The progress bar, which is drawn on standard error if that is a terminal.

use std::time::Duration;

use coll_tune::{algorithms::Collective, evaluation::Progress};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::cli::terminal;

/// How often the remaining time is redrawn while no progress is reported.
const REDRAW_INTERVAL: Duration = Duration::from_millis(250);

/// Shows the library's progress and warnings. The bar is cleared when this is dropped.
pub struct TerminalProgress(ProgressBar);

impl TerminalProgress {
    /// Creates a bar labelled with `activity`, such as "Tuning".
    pub fn new(activity: &'static str) -> Self {
        let template = "{prefix:.bold} {msg:14} [{wide_bar}] {percent:>3}%, {eta} left";
        let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ");
        Self(ProgressBar::no_length().with_style(style).with_prefix(activity).with_finish(ProgressFinish::AndClear))
    }
}

impl Progress for TerminalProgress {
    fn set_total(&self, total: u64) {
        self.0.set_length(total);
        self.0.enable_steady_tick(REDRAW_INTERVAL);
    }

    fn advance(&self, collective: Collective, amount: u64) {
        self.0.set_message(collective.name());
        self.0.inc(amount);
    }

    fn warn(&self, message: &str) {
        self.0.suspend(|| terminal::print_warning(message));
    }
}
