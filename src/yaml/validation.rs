//! Rejects YAML that would silently change a value, or take unbounded time or memory to deserialize.
//!
//! One pass over the parser's events stops at the first violation. Syntax errors are left to `serde_yaml`.

use std::collections::BTreeMap;

use super::{
    MAX_FILE_BYTES,
    events::{Event, EventKind, Events},
};
use crate::units::Bytes;

/// The maximum nesting of lists and maps. Rules files have 5 levels. The parser's time is quadratic in the depth.
const MAX_DEPTH: usize = 32;
/// The maximum number of keys, values, lists and maps, with aliases expanded. A rule takes about 7.
const MAX_NODES: u64 = 1_000_000;

/// A construct that is not accepted.
pub struct Violation {
    /// From 1.
    pub line: usize,
    pub message: String,
}

/// The size of part of a document, with its aliases expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    node_count: u64,
    scalar_bytes: u64,
}

struct Anchor {
    line: usize,
    /// `None` while the collection that defines the anchor is still open.
    size: Option<Size>,
    /// Whether the anchor precedes a scalar and no alias has referred to it.
    is_unused_on_scalar: bool,
}

struct OpenCollection {
    anchor_name: Option<String>,
    /// The size of the document before the collection.
    start_size: Size,
}

#[derive(Default)]
struct Validator {
    size: Size,
    open_collections: Vec<OpenCollection>,
    anchors: BTreeMap<String, Anchor>,
}

/// Returns the first violation in `text`, if it has one.
pub fn validate_text(text: &str) -> Result<(), Violation> {
    // The parser takes quadratic time in the number of these directives before it yields an event for them.
    if let Some(index) = text.lines().position(|line| line.starts_with("%TAG")) {
        return Err(Violation { line: index + 1, message: "YAML tags are not supported; remove `%TAG`".to_owned() });
    }
    let mut validator = Validator::default();
    for event in Events::new(text) {
        let line = event.line;
        validator.process_event(event).map_err(|message| Violation { line, message })?;
    }
    // After a syntax error, the alias may stand in the part that was not parsed.
    let is_complete = validator.open_collections.is_empty();
    let unused_anchors = validator.anchors.iter().filter(|(_, anchor)| is_complete && anchor.is_unused_on_scalar);
    match unused_anchors.min_by_key(|(_, anchor)| anchor.line) {
        None => Ok(()),
        Some((name, anchor)) => Err(Violation {
            line: anchor.line,
            message: format!(
                "YAML reads `&{name}` as an anchor and drops it from the value, and no alias `*{name}` uses it; \
                 remove it, or put the value in quotes"
            ),
        }),
    }
}

impl Validator {
    fn process_event(&mut self, Event { kind, line, anchor, tag }: Event) -> Result<(), String> {
        if let Some(tag) = tag {
            let tag = tag.replace("tag:yaml.org,2002:", "!!");
            return Err(format!(
                "YAML reads `{tag}` as a tag and drops it from the value; write `not` to negate a condition, \
                 or put the value in quotes"
            ));
        }
        match kind {
            EventKind::Scalar { byte_count } => {
                let size = Size { node_count: 1, scalar_bytes: byte_count };
                self.define_anchor(anchor, Anchor { line, size: Some(size), is_unused_on_scalar: true })?;
                self.add_size(size)
            }
            EventKind::Alias => self.expand_alias(&anchor.unwrap_or_default()),
            EventKind::CollectionStart => {
                if self.open_collections.len() == MAX_DEPTH {
                    return Err(format!("lists and maps are nested deeper than the limit of {MAX_DEPTH} levels"));
                }
                self.define_anchor(anchor.clone(), Anchor { line, size: None, is_unused_on_scalar: false })?;
                self.open_collections.push(OpenCollection { anchor_name: anchor, start_size: self.size });
                self.add_size(Size { node_count: 1, scalar_bytes: 0 })
            }
            EventKind::CollectionEnd => {
                self.close_collection();
                Ok(())
            }
            EventKind::Other => Ok(()),
        }
    }

    /// Rejects a second definition of a name, after which `serde_yaml` can resolve an alias to the wrong node.
    fn define_anchor(&mut self, name: Option<String>, anchor: Anchor) -> Result<(), String> {
        let Some(name) = name else { return Ok(()) };
        match self.anchors.insert(name.clone(), anchor) {
            Some(Anchor { line, .. }) => {
                Err(format!("the anchor `&{name}` is already defined on line {line}; rename one"))
            }
            None => Ok(()),
        }
    }

    fn expand_alias(&mut self, name: &str) -> Result<(), String> {
        let undefined = || {
            format!("YAML reads `*{name}` as an alias, but no anchor `&{name}` precedes it; put the value in quotes")
        };
        let anchor = self.anchors.get_mut(name).ok_or_else(undefined)?;
        anchor.is_unused_on_scalar = false;
        let size = anchor.size.ok_or_else(|| format!("the alias `*{name}` is inside its own anchor"))?;
        self.add_size(size)
    }

    fn close_collection(&mut self) {
        if let Some(OpenCollection { anchor_name: Some(name), start_size }) = self.open_collections.pop()
            && let Some(anchor) = self.anchors.get_mut(&name)
        {
            anchor.size = Some(Size {
                node_count: self.size.node_count - start_size.node_count,
                scalar_bytes: self.size.scalar_bytes - start_size.scalar_bytes,
            });
        }
    }

    fn add_size(&mut self, size: Size) -> Result<(), String> {
        self.size.node_count += size.node_count;
        self.size.scalar_bytes += size.scalar_bytes;
        if self.size.node_count > MAX_NODES {
            Err(format!("with its aliases expanded, the file has more than the limit of {MAX_NODES} values"))
        } else if self.size.scalar_bytes > MAX_FILE_BYTES {
            Err(format!("with its aliases expanded, the file is larger than the limit of {}", Bytes(MAX_FILE_BYTES)))
        } else {
            Ok(())
        }
    }
}
