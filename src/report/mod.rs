//! Renders rules, tuning statistics and the results of [`crate::analysis`] for the terminal, Markdown and browsers.
//!
//! This module never simulates. The text reports return a [`Page`], which the caller lays out; [`render_html`]
//! returns a complete document.

mod diff;
mod explain;
mod html;
mod markup;
mod page;
mod statistics_table;
mod summary;
mod tables;

pub use diff::render_diff;
pub use explain::render_explanation;
pub use html::{HtmlError, render_html};
pub use markup::{NO_BREAK_SPACE, escape_markdown};
pub use page::{Block, Page};
pub use summary::render_summary;
pub use tables::render_tables;
