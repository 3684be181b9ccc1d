//! Validates the element and attribute names of a platform file against versions 3 to 4.1 of SimGrid's DTD.

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::element::Element;
use crate::{platform::Error, text};

/// What the DTD allows in one element.
struct ElementRule {
    tag: &'static str,
    /// Space-separated attribute names.
    attributes: &'static str,
    /// Space-separated tags.
    children: &'static str,
}

impl ElementRule {
    const fn new(tag: &'static str, attributes: &'static str, children: &'static str) -> Self {
        Self { tag, attributes, children }
    }
}

/// Allowed children that have no rule here, such as disks and actors, are ignored with all their content.
const ELEMENT_RULES: [ElementRule; 19] = [
    ElementRule::new(
        "platform",
        "version",
        "config zone cluster cabinet peer trace trace_connect random process actor",
    ),
    ElementRule::new("config", "id", "prop"),
    ElementRule::new("prop", "id value", ""),
    ElementRule::new(
        "zone",
        "id routing",
        "prop zone cluster cabinet host router peer link backbone host_link route zoneRoute bypassRoute \
         bypassZoneRoute trace trace_connect storage storage_type gpu",
    ),
    ElementRule::new(
        "host",
        "id speed power core pstate coordinates speed_file availability availability_file state state_file",
        "prop disk mount mstorage",
    ),
    ElementRule::new("peer", "id speed power bw_in bw_out lat coordinates speed_file availability_file state_file", ""),
    ElementRule::new("router", "id coordinates", ""),
    ElementRule::new(
        "cluster",
        "id prefix suffix radical speed power core bw lat sharing_policy topology topo_parameters bb_bw bb_lat \
         bb_sharing_policy router_id limiter_link loopback_bw loopback_lat availability_file state_file",
        "prop",
    ),
    ElementRule::new("cabinet", "id prefix suffix radical speed power bw lat", ""),
    ElementRule::new(
        "link",
        "id bandwidth latency sharing_policy bandwidth_file latency_file state state_file",
        "prop",
    ),
    ElementRule::new("backbone", "id bandwidth latency", ""),
    ElementRule::new("host_link", "id up down", ""),
    ElementRule::new("route", "src dst symmetrical", "link_ctn"),
    ElementRule::new("zoneRoute", "src dst gw_src gw_dst symmetrical", "link_ctn"),
    ElementRule::new("bypassRoute", "src dst", "link_ctn"),
    ElementRule::new("bypassZoneRoute", "src dst gw_src gw_dst", "link_ctn"),
    ElementRule::new("link_ctn", "id direction", ""),
    ElementRule::new("trace_connect", "kind trace element connector_id", ""),
    ElementRule::new("trace", "id file periodicity", ""),
];

/// Attributes that differ between an old file and its modern spelling, and that affect no simulated time.
const ATTRIBUTES_OUTSIDE_DIGEST: [&str; 3] = ["version", "speed", "power"];

/// Validates every tag and attribute name under `root`, and returns a SHA-256 digest of all elements outside
/// `<config>`. The digest does not depend on layout, comments, attribute order or the format version's spellings.
pub fn validate_and_digest(root: Element) -> Result<[u8; 32], Error> {
    if root.tag() != "platform" {
        let message = format!("this is not a SimGrid platform: the root element is <{}>, not <platform>", root.tag());
        return Err(root.build_error(message));
    }
    root.parse_required("version", |version| match version.parse() {
        Ok(3.0..=4.1) => Ok(()),
        _ => Err(format!("unsupported format version `{version}`; expected 3, 4 or 4.1")),
    })?;
    let mut hasher = Sha256::new();
    // A depth-first traversal with an explicit stack of (element, depth, whether it is outside `<config>`).
    let mut stack = vec![(root, 0_u32, true)];
    while let Some((element, depth, is_outside_config)) = stack.pop() {
        let Some(rule) = ELEMENT_RULES.iter().find(|rule| rule.tag == element.tag()) else { continue };
        validate_attributes(element, rule)?;
        validate_content(element, rule)?;
        let is_outside_config = is_outside_config && rule.tag != "config";
        if is_outside_config {
            hasher.update(depth.to_le_bytes());
            add_to_digest(element, &mut hasher);
        }
        let first_child_index = stack.len();
        stack.extend(element.children().map(|child| (child, depth + 1, is_outside_config)));
        stack[first_child_index..].reverse();
    }
    Ok(hasher.finalize().into())
}

fn validate_attributes(element: Element, rule: &ElementRule) -> Result<(), Error> {
    for attribute in element.node.attributes() {
        let name = attribute.name();
        if !rule.attributes.split(' ').contains(&name) {
            let hint = text::format_suggestion(name, rule.attributes.split(' '));
            return Err(element.build_attribute_error(name, format!("<{}> has no attribute `{name}`{hint}", rule.tag)));
        }
    }
    Ok(())
}

fn validate_content(element: Element, rule: &ElementRule) -> Result<(), Error> {
    let is_allowed = |tag: &str| !tag.is_empty() && rule.children.split(' ').contains(&tag);
    if let Some(child) = element.children().find(|child| !is_allowed(child.tag())) {
        return Err(child.build_error(match child.tag() {
            "include" => "<include> is not read, as in SimGrid since 3.18; insert the file's content here".to_owned(),
            tag => format!(
                "<{}> cannot contain <{tag}>{}",
                rule.tag,
                text::format_suggestion(tag, rule.children.split(' '))
            ),
        }));
    }
    match element.node.text_offset().filter(|_| rule.tag != "trace") {
        Some(offset) => {
            let message = format!("unexpected text in <{}>; is a `<` missing?", rule.tag);
            Err(element.source.build_error(offset..offset, message))
        }
        None => Ok(()),
    }
}

/// Hashes the tag and the sorted attributes of `element`, each terminated by a zero byte.
fn add_to_digest(element: Element, hasher: &mut Sha256) {
    let attributes = element.node.attributes().map(|attribute| [attribute.name(), attribute.value().trim()]);
    let words = attributes.filter(|[name, _]| !ATTRIBUTES_OUTSIDE_DIGEST.contains(name)).sorted().flatten();
    for word in [element.tag()].into_iter().chain(words) {
        hasher.update(if word == "FULLDUPLEX" { "SPLITDUPLEX" } else { word });
        hasher.update([0]);
    }
}
