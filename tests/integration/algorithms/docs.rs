//! The `list` command, and the part of docs/algorithms.md that is generated from the registry.

use std::{fs, path::Path};

use coll_tune::{
    algorithms::{Algorithm, Axis, Collective, Origin, Parameter, grid, list_registered},
    units::Bytes,
};
use itertools::Itertools;

use crate::support::{coll_tune, project_path};

/// Everything after this line of the page is generated.
const GENERATED_MARKER: &str =
    "<!-- Generated from the registry; checked by: cargo test --test integration algorithms::docs -->\n";

fn format_table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows = rows.into_iter().map(|row| format!("| {} |\n", row.join(" | "))).join("");
    format!("| {} |\n|{}\n{rows}", header.join(" | "), "---|".repeat(header.len()))
}

fn format_axis(Axis { parameter, values }: &Axis) -> String {
    let format_value = |&value: &u32| match value {
        0 => "default".to_owned(),
        _ if parameter.is_bytes() => Bytes(value.into()).to_string(),
        _ => parameter.format(value),
    };
    format!("`{parameter}` {}", values.iter().map(format_value).join(", ")).trim_end().to_owned()
}

fn format_row(algorithm: &Algorithm) -> Vec<String> {
    let name = format!("`{}`", algorithm.name);
    vec![
        if algorithm.origin == Origin::SimGrid { name } else { format!("**{name}**") },
        algorithm.family.to_owned(),
        algorithm.describe(),
        algorithm.axes.iter().map(format_axis).join("; "),
        algorithm.requirements.iter().join("; "),
        algorithm.nested.iter().join(", "),
    ]
}

fn generate_reference() -> String {
    let parameters = Parameter::ALL.map(|parameter| vec![format!("`{parameter}`"), parameter.summary().to_owned()]);
    let mut page = format!("\n## Parameters\n\n{}", format_table(&["Parameter", "Meaning"], parameters));
    for collective in Collective::ALL {
        let header = ["Algorithm", "Family", "Description", "Parameters and grid", "Needs", "Calls"];
        let table = format_table(&header, list_registered(collective).into_iter().map(format_row));
        let choice_count = grid(collective).len();
        page += &format!(
            "\n## {collective}\n\n{choice_count} choices in the grid. Bold names are not SimGrid's.\n\n{table}"
        );
    }
    let repairs = Collective::ALL.into_iter().flat_map(list_registered).filter_map(|algorithm| {
        Some(vec![algorithm.collective.to_string(), format!("`{}`", algorithm.name), algorithm.repair?.to_owned()])
    });
    page + "\n## Differences from SimGrid\n\n\
        In these cases SimGrid's implementation gives wrong data, hangs or crashes. In addition, the mesh algorithms work on\n\
        any number of ranks, and SimGrid's `mvapich2` and `impi` selectors, which have further defects, are left out.\n\n"
        + &format_table(&["Collective", "Algorithm", "In coll-tune"], repairs)
}

#[test]
fn algorithms_page_matches_the_registry() {
    let path = project_path("docs/algorithms.md");
    let page = fs::read_to_string(&path).unwrap();
    let (introduction, _) = page.split_once(GENERATED_MARKER).unwrap();
    let expected_page = [introduction, GENERATED_MARKER, &generate_reference()].concat();
    if page != expected_page {
        let expected_path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("algorithms.md");
        fs::write(&expected_path, expected_page).unwrap();
        panic!("the page is out of date; run `cp {} {}`", expected_path.display(), path.display());
    }
}

#[test]
fn list_shows_family_parameters_requirements_and_description() {
    let output = coll_tune().args(["list", "--collective", "reduce", "--format", "csv"]).unwrap().stdout;
    let lines = str::from_utf8(&output).unwrap().lines().collect_vec();
    assert_eq!(lines[0], "collective,algorithm,family,parameters,requirements,description");
    assert_eq!(lines.len(), 1 + list_registered(Collective::Reduce).len());
    assert!(lines.contains(&"reduce,ompi_binary,up,segment,a commutative operation,Pipelined binary tree"));
    assert!(lines.contains(&"reduce,flat_tree,up,,,Another name for `ompi_basic_linear`"));
}

#[test]
fn list_shows_library_models_only_with_the_libraries_flag() {
    let run_list = |flags: &[&str]| String::from_utf8(coll_tune().arg("list").args(flags).unwrap().stdout).unwrap();
    assert!(run_list(&["--libraries", "--format", "csv"]).contains("bcast,openmpi_pipeline,"));
    assert!(!run_list(&["--format", "csv"]).contains("bcast,openmpi_pipeline,"));
}
