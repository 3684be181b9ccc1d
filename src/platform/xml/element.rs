//! Typed access to the attributes of an XML element, with errors that point at the element or the attribute.

use std::fmt::Display;

use super::document::Node;
use crate::{
    platform::{
        Error, UnsupportedFeature,
        error::{Source, Span},
        limits,
    },
    text,
};

/// An element of a platform file.
#[derive(Clone, Copy)]
pub struct Element<'a> {
    pub node: Node<'a>,
    pub source: &'a Source,
}

impl<'a> Element<'a> {
    /// The tag in the spelling of format version 4.1.
    pub fn tag(self) -> &'a str {
        match self.node.tag_name() {
            "AS" => "zone",
            "ASroute" => "zoneRoute",
            "bypassASroute" => "bypassZoneRoute",
            tag => tag,
        }
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.node.children().map(move |node| Self { node, ..self })
    }

    /// The span of `<` and the tag.
    pub fn span(self) -> Span {
        let start = self.node.range().start;
        start..start + "<".len() + self.node.tag_name().len()
    }

    /// Returns the span of `attribute`, or that of the element if the attribute is absent.
    pub fn get_attribute_span(self, attribute: &str) -> Span {
        self.node.attribute_node(attribute).map_or_else(|| self.span(), |attribute| attribute.range())
    }

    /// Returns an error that points at the element.
    pub fn build_error(self, message: impl Display) -> Error {
        self.source.build_error(self.span(), message)
    }

    /// Returns an error that points at `attribute`.
    pub fn build_attribute_error(self, attribute: &str, message: impl Display) -> Error {
        self.source.build_error(self.get_attribute_span(attribute), message)
    }

    /// Returns the trimmed value of `attribute`. As in SimGrid, an empty attribute counts as absent.
    pub fn get_attribute(self, attribute: &str) -> Option<&'a str> {
        self.node.attribute(attribute).map(str::trim).filter(|value| !value.is_empty())
    }

    /// Applies `parse` to the value of `attribute`, if it is present.
    pub fn parse_optional<T>(
        self,
        attribute: &str,
        parse: impl FnOnce(&'a str) -> Result<T, String>,
    ) -> Result<Option<T>, Error> {
        let result = self.get_attribute(attribute).map(parse).transpose();
        result.map_err(|cause| self.build_attribute_error(attribute, cause))
    }

    /// Applies `parse` to the value of `attribute`, and fails if it is absent.
    pub fn parse_required<T>(
        self,
        attribute: &str,
        parse: impl FnOnce(&'a str) -> Result<T, String>,
    ) -> Result<T, Error> {
        self.parse_optional(attribute, parse)?.ok_or_else(|| {
            self.build_attribute_error(attribute, format!("<{}> needs a value for `{attribute}`", self.tag()))
        })
    }

    /// Returns the value of a required attribute that declares or refers to an id.
    pub fn parse_name(self, attribute: &str) -> Result<&'a str, Error> {
        self.parse_required(attribute, limits::check_name_length)
    }

    /// Returns the item of `keywords` that equals the value of `attribute` in any case. The first is the default.
    pub fn parse_keyword(self, attribute: &str, keywords: &[&'static str]) -> Result<&'static str, Error> {
        let find_keyword = |value: &str| {
            let keyword = keywords.iter().copied().find(|keyword| keyword.eq_ignore_ascii_case(value));
            keyword.ok_or_else(|| text::format_unknown_name(attribute, value, keywords))
        };
        Ok(self.parse_optional(attribute, find_keyword)?.unwrap_or(keywords[0]))
    }

    /// Returns the first attribute that makes this host or link fail or change over time.
    pub fn find_dynamic_attribute(self) -> Option<UnsupportedFeature> {
        let descriptions = [
            ("bandwidth_file", "a bandwidth trace"),
            ("latency_file", "a latency trace"),
            ("state_file", "a trace of failures"),
            ("state", "a resource that is switched off"),
        ];
        let is_set =
            |attribute| self.get_attribute(attribute).is_some_and(|value| (attribute, value) != ("state", "ON"));
        let (attribute, description) = descriptions.into_iter().find(|&(attribute, _)| is_set(attribute))?;
        Some(UnsupportedFeature { description, span: self.get_attribute_span(attribute) })
    }
}
