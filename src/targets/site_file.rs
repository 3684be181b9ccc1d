//! Recognises the tuning files that a site may already have.

use super::{Error, Library, openmpi};
use crate::{algorithms::Collective, rules::Rules, units::Bytes};

/// The size limit of a site file. MPICH's own tree has 15 KB, and an Open MPI file with the 1,000 rules that a table
/// may hold for every collective has under 1 MB.
const MAX_SITE_FILE_BYTES: usize = 4 << 20;

/// What a library does under a site file.
#[derive(Clone, Debug, Default)]
pub struct SiteRules {
    /// A table for each collective that the file has rules for, unless it is in `unmodelled`.
    pub rules: Rules,
    /// Each message names a rule and the legal calls that it breaks.
    pub hazards: Vec<String>,
    /// The collectives that cannot be simulated, each with the name of the algorithm that has no model.
    pub unmodelled: Vec<(Collective, String)>,
    /// Each message names a part of the file that `rules` does not reflect, and the reason.
    pub warnings: Vec<String>,
}

/// The JSON formats that resemble MPICH's selection tree: the key prefixes that identify each, and its description.
const RELATED_JSON_FORMATS: [(&[&str], &str); 3] = [
    (
        &["\"rule_file_version\"", "\"collectives\""],
        "a JSON rules file of Open MPI 6, which is not supported; Open MPI 4.1 and 5 ignore such a file",
    ),
    (
        &["\"name=", "\"algorithm=MPIR_Coll_"],
        "a selection tree of MPICH 5.1 or later, which is not supported; only the format of 4.0 to 5.0 can be read",
    ),
    (
        &["\"composition=", "\"algorithm=MPIDI_"],
        "a selection tree of MPICH's ch4 device, which is not supported; only the tree that \
         MPIR_CVAR_COLL_SELECTION_TUNING_JSON_FILE names can be read",
    ),
];

/// Returns the library whose rules file `text` is, or `None` if it is no library's.
///
/// Fails, with a message that names the format, if `text` is a related file that cannot be read as rules.
pub fn identify_site_file(text: &str, file_name: &str) -> Result<Option<Library>, Error> {
    let reject = |problem: String| Err(Error::InvalidSiteFile { location: file_name.into(), problem });
    let mut content_lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let Some(first_line) = content_lines.clone().next() else { return Ok(None) };
    if first_line.starts_with('{') {
        let is_match = |keys: &[&str]| keys.iter().any(|key| text.contains(key));
        return match RELATED_JSON_FORMATS.iter().find(|(keys, _)| is_match(keys)) {
            Some((_, description)) => reject(format!("this is {description}")),
            None => Ok(text.contains("\"collective").then_some(Library::Mpich)),
        };
    }
    if first_line.starts_with(|first: char| first.is_ascii_digit()) || first_line.starts_with(openmpi::VERSION_HEADER) {
        validate_size(text, file_name)?;
        if openmpi::is_han_rules_file(text) {
            return reject(
                "this is a rules file of Open MPI's coll/han component, which is not supported; only the rules of \
                 coll/tuned can be read"
                    .into(),
            );
        }
        return Ok(Some(Library::OpenMpi));
    }
    let is_setting = |line: &str| {
        let name = line.trim_start_matches("export ");
        ["coll_tuned_", "coll_han_", "OMPI_MCA_", "MPIR_CVAR_"].iter().any(|prefix| name.starts_with(prefix))
    };
    if content_lines.any(is_setting) {
        return reject(
            "this file holds settings of an MPI library, not rules; pass the rules file that it names".into(),
        );
    }
    Ok(None)
}

/// Fails if `text` is larger than [`MAX_SITE_FILE_BYTES`].
pub(super) fn validate_size(text: &str, file_name: &str) -> Result<(), Error> {
    if text.len() <= MAX_SITE_FILE_BYTES {
        return Ok(());
    }
    let problem = format!("the file exceeds the limit of {} for a library's rules", Bytes(MAX_SITE_FILE_BYTES as u64));
    Err(Error::InvalidSiteFile { location: file_name.into(), problem })
}
