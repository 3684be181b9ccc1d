//! Writes fitted values into a platform file by text edits, which preserve its layout and its comments.

use std::{collections::BTreeSet, ops::Range};

use itertools::Itertools;

use crate::{
    emit::MARKER,
    platform::{
        Link, SettingKey, quantity,
        xml::document::{Document, Node},
    },
};

const DOCTYPE: &str = r#"<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">"#;
/// The comment with which version 0.1.0 marked a calibrated file.
const LEGACY_MARKER: &str = "Calibrated by coll-tune";
/// The attributes of `<cluster>`, `<cabinet>` and `<link>` that state the latency of a network link.
const LATENCY_ATTRIBUTES: [&str; 3] = ["lat", "bb_lat", "latency"];
/// The attributes of the same elements that state the bandwidth of a network link.
const BANDWIDTH_ATTRIBUTES: [&str; 4] = ["bw", "bb_bw", "limiter_link", "bandwidth"];

/// The speed of a route for a single flow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RouteSpeed {
    /// In seconds.
    pub latency: f64,
    /// In bytes per second.
    pub bandwidth: f64,
}

/// The values that calibration writes into a platform file.
pub struct PlatformChanges {
    /// The new speed of the route between the two measured nodes, or `None` to leave all network links unchanged.
    pub network: Option<RouteSpeed>,
    /// The new speed of the route from rank 0's host to itself.
    pub loopback: RouteSpeed,
    /// The properties of `<config>`.
    pub settings: Vec<(SettingKey, String)>,
    /// The `coll-tune/*` properties, which SimGrid ignores.
    pub properties: Vec<(SettingKey, String)>,
}

/// A valid platform file, with the speeds that it gives the measured routes.
pub struct PlatformDocument<'a> {
    pub xml: Document<'a>,
    /// The links between the two measured nodes. Every latency or bandwidth that equals one of theirs is scaled.
    pub measured_links: Vec<Link>,
    pub network: RouteSpeed,
    pub loopback: RouteSpeed,
}

/// Replaces a range of bytes of the file. An empty range inserts.
struct TextEdit {
    range: Range<usize>,
    replacement: String,
}

impl PlatformDocument<'_> {
    /// Returns the file with `changes` applied, if there are any.
    pub fn render(&self, changes: Option<&PlatformChanges>) -> String {
        let (text, root) = (self.xml.input_text(), self.xml.root_element());
        // The prolog is replaced, because the old one may declare an encoding other than UTF-8.
        let mut output =
            format!("<?xml version=\"1.0\"?>\n{DOCTYPE}\n<!-- {MARKER}: calibrated to measured times. -->\n");
        for &comment in self.xml.prolog_comments() {
            if !comment.contains(MARKER) && !comment.contains(LEGACY_MARKER) {
                output.extend([comment, "\n"]);
            }
        }
        let mut copied_end = root.range().start;
        let edits = changes.map(|changes| self.collect_edits(changes)).unwrap_or_default();
        for edit in edits.into_iter().sorted_by_key(|edit| (edit.range.start, edit.range.end)) {
            output.extend([&text[copied_end..edit.range.start], &edit.replacement]);
            copied_end = edit.range.end;
        }
        (output + &text[copied_end..]).replace("\r\n", "\n")
    }

    fn collect_edits(&self, changes: &PlatformChanges) -> Vec<TextEdit> {
        let root = self.xml.root_element();
        let loopback_link_ids = find_loopback_link_ids(root);
        let mut edits = vec![insert_settings(root, changes)];
        edits.extend(insert_properties(root, &changes.properties));
        for element in root.descendants() {
            match (element.tag_name(), changes.network) {
                ("prop", _) => edits.extend(remove_superseded_prop(element, changes)),
                ("link", _) if element.attribute("id").is_some_and(|id| loopback_link_ids.contains(id)) => {
                    edits.extend(self.scale_loopback(element, "latency", "bandwidth", changes.loopback));
                }
                (_, Some(network)) => edits.extend(self.scale_network(element, network)),
                (_, None) => {}
            }
            if element.has_tag_name("cluster") {
                edits.extend(self.scale_loopback(element, "loopback_lat", "loopback_bw", changes.loopback));
            }
        }
        edits
    }

    /// Scales the latencies and bandwidths of `element` that equal those of a measured link, in the proportion of
    /// `network` to the current speed of the measured route.
    fn scale_network(&self, element: Node, network: RouteSpeed) -> Vec<TextEdit> {
        let mut edits = Vec::new();
        for attribute in element.attributes() {
            let (name, text) = (attribute.name(), attribute.value().trim());
            let replacement = if LATENCY_ATTRIBUTES.contains(&name)
                && let Ok(latency) = quantity::parse_seconds(text)
                && self.measured_links.iter().any(|link| link.latency == latency && latency > 0.0)
            {
                format_latency(latency * network.latency / self.network.latency)
            } else if BANDWIDTH_ATTRIBUTES.contains(&name)
                && let Ok(bandwidth) = quantity::parse_bandwidth(text)
                && self.measured_links.iter().any(|link| link.bandwidth == bandwidth && bandwidth > 0.0)
            {
                format_bandwidth(bandwidth * network.bandwidth / self.network.bandwidth)
            } else {
                continue;
            };
            edits.push(TextEdit { range: attribute.range_value(), replacement });
        }
        edits
    }

    /// Scales two attributes of `element` in the proportion of `loopback` to rank 0's current loopback. An attribute
    /// that is missing or 0 is set to the value in `loopback`.
    fn scale_loopback(
        &self,
        element: Node,
        latency_name: &str,
        bandwidth_name: &str,
        loopback: RouteSpeed,
    ) -> [TextEdit; 2] {
        let scale = |value: Option<f64>, old: f64, new: f64| {
            value.filter(|&value| value > 0.0 && old > 0.0).map_or(new, |value| value * new / old)
        };
        let latency = element.attribute(latency_name).and_then(|text| quantity::parse_seconds(text.trim()).ok());
        let bandwidth = element.attribute(bandwidth_name).and_then(|text| quantity::parse_bandwidth(text.trim()).ok());
        let latency = scale(latency, self.loopback.latency, loopback.latency);
        let bandwidth = scale(bandwidth, self.loopback.bandwidth, loopback.bandwidth);
        [
            set_attribute(element, bandwidth_name, format_bandwidth(bandwidth)),
            set_attribute(element, latency_name, format_latency(latency)),
        ]
    }
}

/// Returns the ids of the links on the routes from a host to itself.
fn find_loopback_link_ids<'a>(root: Node<'a>) -> BTreeSet<&'a str> {
    let is_loopback_route = |node: &Node| node.has_tag_name("route") && node.attribute("src") == node.attribute("dst");
    let links = root.descendants().filter(is_loopback_route).flat_map(|route| route.children());
    links.filter_map(|link| link.attribute("id")).collect()
}

/// Inserts the settings into the file's first `<config>`, or into a new one.
fn insert_settings(root: Node, changes: &PlatformChanges) -> TextEdit {
    let mut props = changes.settings.iter().map(|(key, value)| format_prop(*key, value)).join("");
    // A `<cluster>` states its loopback in attributes. Other hosts take theirs from the settings.
    if root.descendants().any(|element| element.has_tag_name("host") || element.has_tag_name("cabinet")) {
        props += &format_prop(SettingKey::LoopbackLatency, &format!("{:.3e}", changes.loopback.latency));
        props += &format_prop(SettingKey::LoopbackBandwidth, &format!("{:.3e}", changes.loopback.bandwidth));
    }
    match root.children().find(|child| child.has_tag_name("config")) {
        Some(config) => prepend_children(config, &props),
        None => prepend_children(root, &format!("\n  <config>{props}\n  </config>")),
    }
}

/// Inserts `properties` into the outermost zone or cluster.
fn insert_properties(root: Node, properties: &[(SettingKey, String)]) -> Option<TextEdit> {
    let outermost = root.children().find(|child| ["zone", "AS", "cluster"].contains(&child.tag_name()))?;
    let props = properties.iter().map(|(key, value)| format_prop(*key, value)).join("");
    (!properties.is_empty()).then(|| prepend_children(outermost, &props))
}

/// Removes `prop` and the whitespace before it if `changes` has a new value for its key, or outdates the old one.
fn remove_superseded_prop(prop: Node, changes: &PlatformChanges) -> Option<TextEdit> {
    let key = SettingKey::from_name(prop.attribute("id")?.trim())?;
    let is_superseded =
        matches!(key, SettingKey::LoopbackLatency | SettingKey::LoopbackBandwidth | SettingKey::ModelError)
            || changes.settings.iter().any(|(changed_key, _)| *changed_key == key)
            || changes.properties.iter().any(|(changed_key, _)| *changed_key == key);
    let start = prop.document().input_text()[..prop.range().start].trim_end().len();
    is_superseded.then(|| TextEdit { range: start..prop.range().end, replacement: String::new() })
}

/// Returns the byte offset just after the last attribute of `element`, or after its name if it has none.
fn find_end_of_attributes(element: Node) -> usize {
    let name_end = element.range().start + "<".len() + element.tag_name().len();
    element.attributes().next_back().map_or(name_end, |attribute| attribute.range().end)
}

fn set_attribute(element: Node, name: &str, value: String) -> TextEdit {
    match element.attribute_node(name) {
        Some(attribute) => TextEdit { range: attribute.range_value(), replacement: value },
        None => {
            let offset = find_end_of_attributes(element);
            TextEdit { range: offset..offset, replacement: format!(" {name}=\"{value}\"") }
        }
    }
}

/// Inserts `children` as the first content of `element`. An empty-element tag becomes a start tag and an end tag.
fn prepend_children(element: Node, children: &str) -> TextEdit {
    let start = find_end_of_attributes(element);
    let rest = &element.document().input_text()[start..];
    let tag_end = &rest[..=rest.find('>').expect("a parsed tag ends with `>`")];
    let end_tag = if tag_end.contains('/') { format!("\n  </{}>", element.tag_name()) } else { String::new() };
    TextEdit { range: start..start + tag_end.len(), replacement: format!(">{children}{end_tag}") }
}

/// Formats a `<prop>` on a new line.
fn format_prop(key: SettingKey, value: &str) -> String {
    format!("\n    <prop id=\"{}\" value=\"{value}\"/>", key.portable_name())
}

pub fn format_latency(seconds: f64) -> String {
    format_rounded(seconds * 1e6) + "us"
}

pub fn format_bandwidth(bytes_per_second: f64) -> String {
    format_rounded(bytes_per_second / 1e9) + "GBps"
}

/// Formats `value` in decimal notation with four significant digits, which is more than any benchmark resolves.
pub fn format_rounded(value: f64) -> String {
    format!("{value:.3e}").parse::<f64>().expect("a formatted float parses").to_string()
}
