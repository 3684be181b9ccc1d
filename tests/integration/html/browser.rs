//! The report's script in headless Chromium, driven by `probe.js`.

use std::{fs, os::unix::fs::MetadataExt, path::Path, process::Command};

use serde_json::{Value, json};

use super::{MARKUP_NAME, generate_report_with_markup_names};
use crate::support::stdout_of;

/// No window, and no background network traffic.
const CHROMIUM_FLAGS: [&str; 7] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

/// Loads `page` with `probe.js` injected, and returns the state that the probe observed.
fn run_probe(page: &str, directory: &Path) -> Value {
    let page_path = directory.join("probed.html");
    fs::write(
        &page_path,
        page.replacen("<title>", &format!("<script>{}</script><title>", include_str!("probe.js")), 1),
    )
    .unwrap();
    let is_root = fs::metadata(&page_path).unwrap().uid() == 0;
    let mut chromium = Command::new("chromium");
    chromium.args(CHROMIUM_FLAGS).args(is_root.then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", directory.join("profile").display()));
    let dom = stdout_of(chromium.args(["--window-size=1300,900", "--dump-dom"]).arg(page_path));
    let (_, json) = dom.rsplit_once(r#"<script type="application/json">"#).expect("the probe must append its result");
    serde_json::from_str(json.split("</script>").next().unwrap()).unwrap()
}

#[test]
#[ignore = "needs chromium"]
fn html_report_handles_hover_and_keyboard() {
    let directory = tempfile::tempdir().unwrap();
    let observed = run_probe(&generate_report_with_markup_names(directory.path(), &[]), directory.path());
    assert_eq!(observed["errors"], json!([]));
    assert_eq!((&observed["heading"], &observed["images"]), (&json!(format!("{MARKUP_NAME}.xml")), &json!(0)));

    let tooltip = observed["tooltip"].as_str().unwrap();
    assert!(tooltip.starts_with("12 ranks, 4 B"), "{tooltip}");
    assert!(
        ["fastest", "2nd", "3rd", "rule ", "gain over ompi", "exact"].iter().all(|part| tooltip.contains(part)),
        "{tooltip}"
    );
    assert!(observed["tooltipAfterArrowDown"].as_str().unwrap().starts_with("8 ranks, 4 B"), "{observed}");
    assert_eq!(
        (&observed["highlightedRuleCount"], &observed["isTooltipHiddenAfterLeaving"]),
        (&json!(1), &json!(true))
    );
    assert_eq!(observed["tileColour"], observed["winnerColour"]);

    assert_eq!(observed["mapsShown"], json!([["winners"], ["loss"], ["gain-1"], ["gain-2"], ["gain-3"]]));
    assert_eq!(observed["curvesShown"], json!([["12"], ["2"]]));
    assert_ne!(observed["backgrounds"][0], observed["backgrounds"][1]);
}
