//! The elements of an XML file as a tree, with the byte range of each element and attribute.
//!
//! `quick-xml` does the parsing. Like SimGrid's parser, and unlike strictly conforming ones, it accepts attributes
//! that no space separates. The DOCTYPE is never fetched, and external entities are never read.

use std::{borrow::Cow, error::Error, fmt::Display, iter, ops::Range};

use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_predefined_entity,
    events::{
        BytesStart, Event,
        attributes::{AttrError, Attributes},
    },
};
use rustc_hash::FxHashMap;

use crate::{platform::limits, units::Bytes};

/// The maximum depth of entities within entities. It ends the expansion of an entity that refers to itself.
const MAX_ENTITY_DEPTH: usize = 10;

/// Text that is not well-formed XML, or that exceeds a limit.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// The byte offset of the error in the text.
    pub offset: usize,
    message: String,
}

impl SyntaxError {
    fn new(offset: usize, cause: impl Display) -> Self {
        Self { offset, message: format!("malformed XML: {cause}") }
    }

    /// Converts an error of the parser, whose own message names only its category.
    fn from_parser_error(offset: usize, error: &quick_xml::Error) -> Self {
        Self::new(offset, error.source().unwrap_or(error))
    }
}

/// A parsed XML file.
pub struct Document<'a> {
    text: &'a str,
    /// In document order, so that the descendants of an element directly follow it. The first is the root.
    elements: Vec<ElementRecord<'a>>,
    attributes: Vec<Attribute<'a>>,
    prolog_comments: Vec<&'a str>,
}

struct ElementRecord<'a> {
    tag: &'a str,
    start_offset: usize,
    /// The offset after the end tag.
    end_offset: usize,
    /// Indices in [`Document::attributes`].
    attribute_indices: Range<usize>,
    /// The index in [`Document::elements`] after the last descendant.
    subtree_end_index: usize,
    /// The offset of the first character data that is not whitespace.
    text_offset: Option<usize>,
}

/// One `name="value"`.
pub struct Attribute<'a> {
    name: &'a str,
    value: Cow<'a, str>,
    start_offset: usize,
    value_range: Range<usize>,
}

impl Attribute<'_> {
    pub fn name(&self) -> &str {
        self.name
    }

    /// The value, with entities and character references expanded.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// The bytes from the name to the closing quote.
    pub fn range(&self) -> Range<usize> {
        self.start_offset..self.value_range.end + 1
    }

    /// The bytes between the quotes.
    pub fn range_value(&self) -> Range<usize> {
        self.value_range.clone()
    }
}

/// An element of a [`Document`].
#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    index: usize,
}

impl<'a> Node<'a> {
    pub fn document(self) -> &'a Document<'a> {
        self.document
    }

    pub fn tag_name(self) -> &'a str {
        self.record().tag
    }

    pub fn has_tag_name(self, tag: &str) -> bool {
        self.tag_name() == tag
    }

    /// The bytes from the `<` of the start tag to the `>` of the end tag.
    pub fn range(self) -> Range<usize> {
        self.record().start_offset..self.record().end_offset
    }

    /// The offset of the first character data directly in this element, unless all of it is whitespace.
    pub fn text_offset(self) -> Option<usize> {
        self.record().text_offset
    }

    /// The attributes in file order, without namespace declarations.
    pub fn attributes(self) -> std::slice::Iter<'a, Attribute<'a>> {
        self.document.attributes[self.record().attribute_indices.clone()].iter()
    }

    pub fn attribute_node(self, name: &str) -> Option<&'a Attribute<'a>> {
        self.attributes().find(|attribute| attribute.name == name)
    }

    /// The value of the attribute `name`.
    pub fn attribute(self, name: &str) -> Option<&'a str> {
        self.attribute_node(name).map(Attribute::value)
    }

    /// The child elements in file order.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let find_child = move |index| (index < self.record().subtree_end_index).then_some(Self { index, ..self });
        iter::successors(find_child(self.index + 1), move |child| find_child(child.record().subtree_end_index))
    }

    /// This element and all elements in it, in file order.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.index..self.record().subtree_end_index).map(move |index| Self { index, ..self })
    }

    fn record(self) -> &'a ElementRecord<'a> {
        &self.document.elements[self.index]
    }
}

impl<'a> Document<'a> {
    /// Parses `text`, which must not start with a byte-order mark.
    pub fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        let document = Self { text, elements: Vec::new(), attributes: Vec::new(), prolog_comments: Vec::new() };
        let mut builder =
            Builder { document, open_indices: Vec::new(), entities: FxHashMap::default(), expanded_bytes: 0 };
        let mut reader = Reader::from_str(text);
        loop {
            let start_offset = reader.buffer_position() as usize;
            let event = reader.read_event().map_err(|cause| {
                SyntaxError::from_parser_error(text.floor_char_boundary(reader.error_position() as usize), &cause)
            })?;
            if event == Event::Eof {
                return builder.finish();
            }
            builder.add_event(event, start_offset..reader.buffer_position() as usize)?;
        }
    }

    pub fn input_text(&self) -> &'a str {
        self.text
    }

    pub fn root_element(&self) -> Node<'_> {
        Node { document: self, index: 0 }
    }

    /// The comments before the root element, with their `<!--` and `-->`, in file order.
    pub fn prolog_comments(&self) -> &[&'a str] {
        &self.prolog_comments
    }
}

/// Collects the parser's events into a [`Document`].
struct Builder<'a> {
    document: Document<'a>,
    /// The indices of the elements whose end tag is still to come, outermost first.
    open_indices: Vec<usize>,
    /// The replacement text of each internal entity of the DOCTYPE.
    entities: FxHashMap<&'a str, &'a str>,
    /// The total length of the entities expanded so far.
    expanded_bytes: u64,
}

impl<'a> Builder<'a> {
    /// Adds `event`, which was parsed from the bytes `range`.
    fn add_event(&mut self, event: Event, range: Range<usize>) -> Result<(), SyntaxError> {
        let source = &self.document.text[range.clone()];
        match event {
            Event::Start(tag) => self.open_element(&tag, range.start)?,
            Event::Empty(tag) => {
                self.open_element(&tag, range.start)?;
                self.close_element(range.end);
            }
            Event::End(_) => self.close_element(range.end),
            Event::Text(_) if source.trim().is_empty() => {}
            Event::GeneralRef(name) if !name.is_char_ref() && resolve_predefined_entity(&name).is_none() => {
                let cause = format!("`{source}` is not expanded outside an attribute value; write its text here");
                return Err(SyntaxError::new(range.start, cause));
            }
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) => {
                let offset = range.end - source.trim_start().len();
                let outside_root = || SyntaxError::new(offset, "text outside the root element");
                let &index = self.open_indices.last().ok_or_else(outside_root)?;
                self.document.elements[index].text_offset.get_or_insert(offset);
            }
            Event::Comment(_) if self.document.elements.is_empty() => self.document.prolog_comments.push(source),
            Event::DocType(_) => {
                // The first declaration of a name is binding, so it is inserted last.
                self.entities = source.rsplit("<!ENTITY").filter_map(split_entity_declaration).collect();
            }
            Event::Comment(_) | Event::Decl(_) | Event::PI(_) | Event::Eof => {}
        }
        Ok(())
    }

    fn open_element(&mut self, tag: &BytesStart, start_offset: usize) -> Result<(), SyntaxError> {
        if self.open_indices.is_empty() && !self.document.elements.is_empty() {
            return Err(SyntaxError::new(start_offset, "a second root element; a file has one <platform>"));
        }
        self.check_item_count(start_offset)?;
        let content_offset = start_offset + "<".len();
        let content = &self.document.text[content_offset..content_offset + tag.len()];
        let name_length = tag.name().as_ref().len();
        let first_attribute_index = self.document.attributes.len();
        for attribute in Attributes::new(content, name_length) {
            self.add_attribute(attribute.map_err(|error| convert_attribute_error(&error, content_offset))?)?;
        }
        self.open_indices.push(self.document.elements.len());
        self.document.elements.push(ElementRecord {
            tag: &content[..name_length],
            start_offset,
            end_offset: 0,
            attribute_indices: first_attribute_index..self.document.attributes.len(),
            subtree_end_index: 0,
            text_offset: None,
        });
        Ok(())
    }

    fn close_element(&mut self, end_offset: usize) {
        let index = self.open_indices.pop().expect("the parser rejects an end tag without a start tag");
        let subtree_end_index = self.document.elements.len();
        let element = &mut self.document.elements[index];
        (element.end_offset, element.subtree_end_index) = (end_offset, subtree_end_index);
    }

    fn add_attribute(&mut self, attribute: quick_xml::events::attributes::Attribute<'a>) -> Result<(), SyntaxError> {
        // The name and the raw value are slices of the text.
        let get_offset = |slice: &str| slice.as_ptr().addr() - self.document.text.as_ptr().addr();
        let name = attribute.key.into_inner();
        let (start_offset, value_offset) = (get_offset(name), get_offset(&attribute.value));
        self.check_item_count(start_offset)?;
        if attribute.value.contains('<') {
            let cause = format!("the value of `{name}` contains `<`; is its closing quote missing?");
            return Err(SyntaxError::new(start_offset, cause));
        }
        let resolve_entity = |entity_name: &str| {
            let replacement = resolve_predefined_entity(entity_name).or(self.entities.get(entity_name).copied())?;
            self.expanded_bytes += replacement.len() as u64;
            (self.expanded_bytes <= limits::MAX_ENTITY_EXPANSION_BYTES).then_some(replacement)
        };
        let value = match attribute.normalized_value_with(XmlVersion::Implicit1_0, MAX_ENTITY_DEPTH, resolve_entity) {
            Ok(value) => value,
            Err(_) if self.expanded_bytes > limits::MAX_ENTITY_EXPANSION_BYTES => {
                let message =
                    format!("entities expand to more than the limit of {}", Bytes(limits::MAX_ENTITY_EXPANSION_BYTES));
                return Err(SyntaxError { offset: start_offset, message });
            }
            Err(cause) => return Err(SyntaxError::from_parser_error(start_offset, &cause)),
        };
        if attribute.key.as_namespace_binding().is_none() {
            let value_range = value_offset..value_offset + attribute.value.len();
            self.document.attributes.push(Attribute { name, value, start_offset, value_range });
        }
        Ok(())
    }

    fn check_item_count(&self, offset: usize) -> Result<(), SyntaxError> {
        if self.document.elements.len() + self.document.attributes.len() >= limits::MAX_XML_ITEMS {
            let limit = limits::MAX_XML_ITEMS;
            let message = format!("the file has more than the limit of {limit} elements and attributes");
            return Err(SyntaxError { offset, message });
        }
        Ok(())
    }

    fn finish(self) -> Result<Document<'a>, SyntaxError> {
        if let Some(&index) = self.open_indices.last() {
            let ElementRecord { tag, start_offset, .. } = self.document.elements[index];
            return Err(SyntaxError::new(start_offset, format!("the file ends before the end tag </{tag}>")));
        }
        if self.document.elements.is_empty() {
            return Err(SyntaxError::new(0, "the file has no root element"));
        }
        Ok(self.document)
    }
}

/// Splits the ` name "text"` after `<!ENTITY`. Returns `None` for an external or a parameter entity.
fn split_entity_declaration(declaration: &str) -> Option<(&str, &str)> {
    let (name, rest) = declaration.trim_start().split_once(char::is_whitespace)?;
    let rest = rest.trim_start();
    let quote = rest.chars().next().filter(|character| ['"', '\''].contains(character))?;
    Some((name, rest[1..].split(quote).next()?))
}

/// Converts `error`, whose position is relative to the content of a tag at `content_offset`.
fn convert_attribute_error(error: &AttrError, content_offset: usize) -> SyntaxError {
    let (position, cause) = match *error {
        AttrError::ExpectedName(position) => (position, "expected an attribute name before `=`"),
        AttrError::ExpectedEq(position) => {
            (position, "expected `=` after the attribute name; is a quote or `>` missing?")
        }
        AttrError::ExpectedValue(position) => (position, "expected a value after `=`"),
        AttrError::UnquotedValue(position) => (position, "an attribute value must be in straight quotes"),
        AttrError::ExpectedQuote(position, _) => (position, "the attribute value has no closing quote"),
        AttrError::Duplicated(position, _) => (position, "this attribute appears twice in the element"),
    };
    SyntaxError::new(content_offset + position, cause)
}
