//! The HTML report: one page that loads nothing from the network.
//!
//! The modules here compute the geometry of each chart with plotters. The files in `templates/report` lay the charts
//! out, colour them and handle input events.

mod canvas;
mod curves;
mod legend;
mod map;
mod plot;
mod section;
mod tooltip;

use itertools::Itertools;
use rayon::prelude::*;
use section::Section;

use crate::{analysis::DecisionMaps, emit::MARKER, search::Tuning};

/// The size limit of the page: small enough for an email attachment or a CI artifact.
const MAX_PAGE_BYTES: usize = 2_000_000;
/// The limits on the rows of each map, tried in order until the page fits. A chart can label as many rows as
/// the first, and any run fits with the last.
const ROW_LIMITS: [usize; 3] = [40, 16, 8];

const TEMPLATES: [(&str, &str); 5] = [
    ("page.html", include_str!("../../../templates/report/page.html.tera")),
    ("collective.html", include_str!("../../../templates/report/collective.html.tera")),
    ("drawing.html", include_str!("../../../templates/report/drawing.html.tera")),
    ("style.css", include_str!("../../../templates/report/style.css")),
    ("script.js", include_str!("../../../templates/report/script.js")),
];

/// A failure to render the HTML report.
#[derive(Debug, thiserror::Error)]
pub enum HtmlError {
    #[error(transparent)]
    Aggregation(#[from] polars::error::PolarsError),
    #[error(transparent)]
    Template(#[from] tera::Error),
}

/// Renders the maps and charts of a tuning run as a page of under 2 MB.
pub fn render_html(tuning: &Tuning, maps: &DecisionMaps) -> Result<String, HtmlError> {
    let mut tera = tera::Tera::new();
    tera.add_raw_templates(TEMPLATES)?;
    let mut context = tera::Context::new();
    context.insert("marker", MARKER);
    context.insert("is_corrected", &maps.is_corrected);
    context.insert("platform", &tuning.rules.provenance.platform);
    context.insert("provenance", &tuning.rules.provenance.fields().collect_vec());
    let mut page = String::new();
    for max_rows in ROW_LIMITS {
        let sections: Vec<_> =
            maps.maps.par_iter().map(|map| Section::new(tuning, map, max_rows)).collect::<Result<_, _>>()?;
        context.insert("sections", &sections);
        page = tera.render("page.html", &context)?;
        if page.len() < MAX_PAGE_BYTES {
            break;
        }
    }
    Ok(page)
}
