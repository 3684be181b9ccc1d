//! The settings scripts, sourced by a shell whose `PATH` holds mock version tools.

use std::{fs, path::Path, process::Command};

use coll_tune::algorithms::Collective::{self, Alltoall, Bcast, Gather, Scatter};
use itertools::Itertools;

use super::{UNRESTRICTED_OPENMPI, assert_contains, create_mock_tools, parse_target};

/// What a job script sees after sourcing the settings.
struct Sourced {
    /// The exported variables of the MPI libraries as sorted `NAME=VALUE`, with `FILE` for the path of the rules.
    variables: Vec<String>,
    message: String,
}

/// Sources the settings of `target` under `set -eu`, with only `tools` on `PATH` and after running `prologue`.
fn source_settings(target: &str, collectives: &[Collective], tools: &[(&str, &str)], prologue: &str) -> Sourced {
    let directory = tempfile::Builder::new().prefix("it's $HOME ").tempdir().unwrap();
    let (file, script) = (directory.path().join("rules"), directory.path().join("settings.sh"));
    fs::write(&file, "").unwrap();
    fs::write(&script, parse_target(target).render_settings(&file, collectives).unwrap().unwrap()).unwrap();
    let tools = create_mock_tools(tools);
    let mut shell = Command::new(Path::new("/bin/sh"));
    shell.args(["-euc", &format!("{prologue}\n. \"$0\"; /usr/bin/env")]).arg(script).arg(&file);
    let output = shell.env_clear().env("PATH", tools.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let environment = String::from_utf8(output.stdout).unwrap().replace(file.to_str().unwrap(), "FILE");
    let variables = environment.lines().filter(|line| line.contains("MPI")).map(String::from).sorted().collect();
    Sourced { variables, message: String::from_utf8(output.stderr).unwrap() }
}

#[test]
fn openmpi_settings_touch_only_tuned_collectives_and_no_priority() {
    let sourced = source_settings("openmpi 4.1", &[Bcast, Scatter], &[("ompi_info", "Open MPI v4.1.4\n\nhttp://")], "");
    let expected = ["bcast_algorithm=0", "dynamic_rules_filename=FILE", "use_dynamic_rules=1"];
    assert_eq!(sourced.variables, expected.map(|setting| format!("OMPI_MCA_coll_tuned_{setting}")));
    assert_eq!(sourced.message, "");
}

#[test]
fn mpich_settings_leave_device_collectives_enabled() {
    let sourced = source_settings("mpich 4.0", &[Gather], &[("mpichversion", "MPICH Version:    \t4.0.2")], "");
    assert_eq!(
        sourced.variables,
        ["MPIR_CVAR_COLL_SELECTION_TUNING_JSON_FILE=FILE", "MPIR_CVAR_GATHER_INTRA_ALGORITHM=auto"]
    );
}

#[test]
fn settings_apply_only_to_a_compatible_release() {
    let intel_launcher = ("mpiexec", "Intel(R) MPI Library for Linux* OS");
    for (target, tools, is_applied) in [
        ("openmpi 5.0", &[("ompi_info", "Open MPI v5.0.11")][..], true),
        ("openmpi 5.0", &[("ompi_info", "Open MPI v4.1.4")], false),
        ("openmpi 4.1", &[("ompi_info", "Open MPI v4.10.0")], false),
        ("openmpi 4.1", &[], false),
        (UNRESTRICTED_OPENMPI, &[("ompi_info", "Open MPI v5.0.6")], false),
        (UNRESTRICTED_OPENMPI, &[("ompi_info", "Open MPI v5.0.7")], true),
        (UNRESTRICTED_OPENMPI, &[("ompi_info", "Open MPI v5.0.10")], true),
        ("mpich 4.1", &[("mpichversion", "MPICH Version:      4.1")], true),
        ("mpich 4.1", &[("mpichversion", "MPICH Version:    \t4.0.2")], false),
        ("mpich 4.1", &[("mpichversion", "MVAPICH Version:      4.1")], false),
        ("mpich 4.1", &[("mpichversion", "MPICH Version:      4.1"), intel_launcher], false),
        ("mpich 5", &[("mpichversion", "MPICH Version:      5.1.0rc1")], false),
    ] {
        let sourced = source_settings(target, &[Alltoall], tools, "");
        assert_eq!(!sourced.variables.is_empty(), is_applied, "{target} with {tools:?}");
        assert_eq!(!sourced.message.contains("is not applied: it is for"), is_applied, "{}", sourced.message);
    }
}

#[test]
fn settings_for_another_release_withdraw_their_file() {
    let prologue = r#"export OMPI_MCA_coll_tuned_dynamic_rules_filename="$1""#;
    let sourced = source_settings("openmpi 5.0", &[Bcast], &[("ompi_info", "Open MPI v4.1.4\n\nhttp://")], prologue);
    assert_eq!(sourced.variables, [""; 0]);
    assert!(sourced.message.ends_with("it is for Open MPI 5.0, but PATH has Open MPI v4.1.4\n"), "{}", sourced.message);
}

#[test]
fn settings_are_not_applied_if_the_file_is_missing() {
    let sourced =
        source_settings("mpich 4.0", &[Bcast], &[("mpichversion", "MPICH Version: 4.0.2")], r#"/bin/rm "$1""#);
    assert_eq!(sourced.variables, [""; 0]);
    assert_contains(&sourced.message, "the file is not readable");
}
