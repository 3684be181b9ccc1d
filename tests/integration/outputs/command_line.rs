//! Behaviour that all subcommands share: help, manual pages, pipes, tables and CSV.

use std::process::Command;

use itertools::Itertools;

use super::{QUICK, Sandbox, assert_contains, list_subcommands};

#[test]
fn every_subcommand_has_an_example_a_manual_page_and_completions() {
    let sandbox = Sandbox::new();
    let (help, completions) = (sandbox.capture_stdout(0, "--help"), sandbox.capture_stdout(0, "completions bash"));
    assert_contains(&help, "Example:");
    assert_contains(&sandbox.capture_stdout(0, "man"), ".TH coll-tune 1");
    sandbox.capture_stdout(0, "man --dir pages");

    let names = list_subcommands(&help);
    assert!(names.contains(&"select"), "{help}");
    for name in names {
        let help = sandbox.capture_stdout(0, &format!("{name} --help"));
        assert_contains(help.split_once("Example").expect(name).1, &format!("coll-tune {name} "));
        assert_contains(&completions, name);
        assert!(sandbox.path(&format!("pages/coll-tune-{name}.1")).is_file());
    }
}

#[test]
fn closed_pipe_changes_neither_exit_code_nor_files() {
    let sandbox = Sandbox::new();
    for (arguments, code) in
        [("list", 0), ("emit ompi --out a.rs --check", 1), ("emit ompi --out a.rs", 0), ("emit no", 2)]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(env!("CARGO_BIN_EXE_coll-tune"));
        command.args(arguments.split(' ')).current_dir(sandbox.path(""));
        assert_eq!(command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code(), Some(code));
    }
    assert_eq!(sandbox.list_files(), ["a.rs", "small.xml"]);
}

#[test]
fn table_header_in_a_pipe_is_not_split_inside_a_word() {
    let sandbox = Sandbox::new();
    let score =
        "score ompi --platform small.xml --collective barrier,reduce_scatter --max-ranks 2 --max-bytes 8 --cells 1";
    let (table, csv) = (sandbox.capture_stdout(0, score), sandbox.capture_stdout(0, &format!("{score} --format csv")));
    let table_header = table.lines().next().unwrap().split_whitespace().collect_vec();
    assert_eq!(table_header, csv.lines().next().unwrap().split(',').collect_vec());
    assert_contains(&table, "reduce_scatter");
}

#[test]
fn csv_output_escapes_formulas() {
    let sandbox = Sandbox::new();
    for name in ["=SUM(1+1)", "+SUM(1+1)", "-SUM(1+1)", "@SUM(1+1)"] {
        let rows = [(name, 1e-5), ("binomial_tree", 2e-5), ("flattree", 3e-5)]
            .map(|(algorithm, seconds)| format!("{name},bcast,{algorithm},4,8,{seconds}\n"));
        sandbox.write("times.csv", format!("run,collective,algorithm,ranks,bytes,seconds\n{}", rows.concat()));
        let csv = sandbox.capture_stdout(0, "validate --platform small.xml --measured times.csv --format csv");
        let cells = csv.split([',', '\n']).filter(|cell| cell.to_uppercase().contains("SUM")).collect_vec();
        assert_eq!(cells.len(), 2, "{csv}");
        assert!(cells.iter().all(|cell| cell.eq_ignore_ascii_case(&format!("'{name}"))), "{csv}");
    }
}

#[test]
fn check_output_cannot_inject_markdown() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.md", "````\n<img src=x>\n");
    let output =
        sandbox.capture_stdout(1, &format!("{QUICK} --check --format markdown --out notes.md --out '<b>*x*.rs'"));
    assert_contains(&output, "`````diff\n");
    assert!(!output.contains("<b>") && !output.contains("*x*"), "{output}");
}
