//! Renders the templates of the libraries' files.

use super::Error;
use crate::{emit, rules::Rules};

/// Renders `template` with `context` and two more variables: `marker`, which identifies a generated file, and
/// `tuned_for`, the lines that describe the provenance of `rules`.
pub fn render_template(template: &str, rules: &Rules, mut context: tera::Context) -> Result<String, Error> {
    context.insert("marker", emit::MARKER);
    context.insert("tuned_for", &emit::format_provenance_lines(rules));
    Ok(tera::Tera::one_off(template, &context, false).map_err(emit::Error::from)?)
}
