//! The HTML report.

mod browser;
mod content;

use std::{fs, path::Path};

use crate::support::coll_tune;

/// A valid file name that contains HTML markup, an entity and template syntax.
const MARKUP_NAME: &str = "<img src=x onerror=alert(1)>\"'&lt;{{ 7 }}<!--";

/// A platform of 65,536 hosts. `{name}` is a placeholder for its id and its host name prefix.
const PLATFORM: &str = r#"<platform version="4.1">
  <cluster id="{name}" prefix="{name}" suffix="" radical="0-65535" speed="1Gf" bw="1GBps" lat="5us"/>
</platform>"#;

/// Tunes a few collectives for a platform whose file name, id and host names contain [`MARKUP_NAME`].
fn generate_report_with_markup_names(directory: &Path, arguments: &[&str]) -> String {
    let (platform, report) = (directory.join(format!("{MARKUP_NAME}.xml")), directory.join("report.html"));
    let escaped = MARKUP_NAME.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    fs::write(&platform, PLATFORM.replace("{name}", &escaped).replace("65535", "11")).unwrap();
    let tuning_args = ["--collective", "barrier,scatter,allreduce", "--max-bytes", "64KiB", "--effort", "0.1"];
    let mut command = coll_tune();
    command
        .arg("--platform")
        .arg(platform)
        .arg("--out")
        .arg(&report)
        .args(tuning_args)
        .args(arguments)
        .assert()
        .success();
    fs::read_to_string(report).unwrap()
}
