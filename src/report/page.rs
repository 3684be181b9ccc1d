//! The content of a text report, independent of its layout.

use std::fmt::Display;

use serde::Serialize;

use super::markup::quote_user_text;

/// A sequence of titles, paragraphs and tables.
///
/// All text is Markdown whose only markup is code spans. Text from users is always escaped and inside a code span.
#[derive(Clone, Debug, Default)]
pub struct Page {
    blocks: Vec<Block>,
}

/// One element of a [`Page`].
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Block {
    Title { text: String },
    Heading { text: String },
    Paragraph { text: String },
    Table { header: Vec<String>, rows: Vec<Vec<String>> },
}

impl Page {
    /// Creates a page that holds only a title with a user's text, such as the name of a cluster.
    pub fn with_user_title(text: &str) -> Self {
        Self::with_title(quote_user_text(text))
    }

    pub(super) fn with_title(text: impl Display) -> Self {
        Self { blocks: vec![Block::Title { text: text.to_string() }] }
    }

    pub(super) fn add_heading(&mut self, text: impl Display) {
        self.blocks.push(Block::Heading { text: text.to_string() });
    }

    pub(super) fn add_paragraph(&mut self, text: impl Display) {
        self.blocks.push(Block::Paragraph { text: text.to_string() });
    }

    /// Adds a table, unless `rows` is empty.
    pub(super) fn add_table(&mut self, header: &[impl Display], rows: impl IntoIterator<Item = Vec<String>>) {
        let rows = Vec::from_iter(rows);
        if !rows.is_empty() {
            self.blocks.push(Block::Table { header: header.iter().map(ToString::to_string).collect(), rows });
        }
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Renders Markdown for GitHub and GitLab. Cells are not padded, so a change to one row changes one line.
    pub fn to_markdown(&self) -> String {
        let mut context = tera::Context::new();
        context.insert("blocks", &self.blocks);
        let markdown = tera::Tera::one_off(include_str!("../../templates/page.md.tera"), &context, false);
        markdown.expect("the built-in template handles every kind of block")
    }
}
