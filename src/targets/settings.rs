//! The shell script that makes a library load its file.
//!
//! A file can corrupt data or abort jobs under another release than its own, and neither format lets the library check
//! that. So the script asks the library on `PATH` for its release, and sets nothing unless it matches.

use std::path::Path;

use serde::Serialize;

use super::{Error, Library, Version, installation::VersionTool, template::render_template};
use crate::rules::Rules;

/// The content of a settings script.
pub struct Settings {
    pub library: Library,
    pub version_tool: VersionTool,
    /// The script accepts this release and the later patch releases of its series. The patch number is below 10.
    pub min_version: Version,
    /// The environment variable that holds the path of the library's file.
    pub file_variable: &'static str,
    /// The other variables to export, as `NAME=VALUE`.
    pub assignments: Vec<String>,
}

/// The variables of `settings.sh.tera`.
#[derive(Serialize)]
struct ScriptContext<'a> {
    /// Quoted for the shell.
    file: &'a str,
    file_variable: &'a str,
    assignments: &'a [String],
    version_tool: &'a str,
    /// A `case` pattern for the output of `version_tool`, followed by a space.
    version_pattern: String,
    /// The accepted releases, in prose.
    releases: String,
    is_mpich: bool,
}

impl Settings {
    /// Renders the script for the library's file at the absolute path `file`.
    pub fn render(&self, file: &Path) -> Result<String, Error> {
        let quoted_file = file.to_str().and_then(|path| shlex::try_quote(path).ok());
        let context = ScriptContext {
            file: &quoted_file.ok_or_else(|| Error::UnquotablePath(file.into()))?,
            file_variable: self.file_variable,
            assignments: &self.assignments,
            version_tool: self.version_tool.program,
            version_pattern: self.format_version_pattern(),
            releases: self.describe_releases(),
            is_mpich: self.library == Library::Mpich,
        };
        let context = tera::Context::from_serialize(&context).map_err(crate::emit::Error::from)?;
        render_template(include_str!("../../templates/settings.sh.tera"), &Rules::default(), context)
    }

    fn format_version_pattern(&self) -> String {
        let Version(major, minor, patch) = self.min_version;
        // `mpichversion` pads its prefix with spaces or a tab, depending on the release.
        let padding = if self.library == Library::Mpich { "*[[:space:]]" } else { "" };
        let series = format!("\"{}\"{padding}{major}.{minor}", self.version_tool.prefix);
        if patch == 0 { format!("{series}[!0-9]*") } else { format!("{series}.[{patch}-9]* | {series}.[1-9][0-9]*") }
    }

    fn describe_releases(&self) -> String {
        let Version(major, minor, patch) = self.min_version;
        let series = format!("{} {major}.{minor}", self.library.title());
        if patch == 0 { series } else { format!("{series}.{patch} or a later {major}.{minor}.x") }
    }
}
