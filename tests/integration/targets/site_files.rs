//! Reading and auditing the rules files that a site already has.

use coll_tune::{
    algorithms::{Call, Collective, Selector},
    platform::Model,
    rules::Rules,
    targets::{Library, SiteRules, identify_site_file},
};
use itertools::Itertools;

use super::{assert_contains, build_cluster, parse_target};

fn read_site_file(target: &str, text: &str) -> Result<SiteRules, String> {
    let cluster = build_cluster("multicore", 4, 4, Model::Hardware);
    parse_target(target).read_site_file(text, "site", &cluster).map_err(|error| error.to_string())
}

#[test]
fn openmpi_file_is_parsed_as_a_stream_of_c_integers() {
    // The first block also applies below its rank count, 020 is octal, and words are skipped.
    let text = "1 collective\n7 # bcast 99\n2\n8 2\n0 6 0 0\n0x100 2 4 0\n020 1\n0 5 0 0\n";
    let rules = read_site_file("openmpi 4.1", text).unwrap().rules;
    let select = |ranks, bytes| rules.select(Collective::Bcast, &Call::new(ranks, bytes)).to_string();
    assert_eq!(
        [select(2, 255), select(15, 256), select(16, 256)],
        ["openmpi_binomial", "openmpi_chain:fanout=4", "openmpi_binary_tree"]
    );
}

#[test]
fn openmpi_file_that_the_library_ignores_is_an_error() {
    for (text, expected_error) in [
        ("1\n7\n1\n2 1\n0 6 0", "site:5: the file ends where a segment size should be"),
        ("1\n7\n1\n2 1\n8 6 0 0", "site:5: the size of a block's first rule is 8"),
        ("1\n7\n1\n2 1\n0 -6 0 0", "site:5: an algorithm is negative"),
        ("1\n7\n99999999999999999999\n", "the file ends"),
        ("1\n40\n", "site:2: a collective's id is 40"),
        ("{ \"collectives\": {} }", "JSON"),
        ("2\n7\n1\n2\n1\n0 6 0 0\n", "site:1: the number of collectives is 2, but the file lists 1"),
        ("2\n7\n2\n2\n1\n0 6 0 0\n11\n1\n2\n1\n0 1 0 0\n", "site:3: the number of blocks is 2, but the file lists 1"),
        (
            "2\n7\n1\n2\n1\n0 6 0 0\n64 5 0 0\n11\n1\n2\n1\n0 1 0 0\n",
            "site:5: the number of rules is 1, but the file lists 2",
        ),
    ] {
        assert_contains(&read_site_file("openmpi 5", text).unwrap_err(), expected_error);
    }
}

#[test]
fn skipped_parts_of_an_openmpi_file_are_reported() {
    for (target, text, expected_warning) in [
        ("openmpi 4.1", "1\n7\n1\n2\n1\n0 6 0 0\n64 5 0 0\n", "site:5: the number of rules is 1, but the file lists 2"),
        ("openmpi 4.1", "1 7 1 2 1 0 6 0 0\n11 1\n", "site:2: the counts are used up"),
        ("openmpi 4.1", "1\n14\n1\n2 1\n0 2 0 0\n", "site:2: collective 14 is skipped"),
        (
            "openmpi 4.1",
            "2\n7\n1\n2 1\n0 6 0 0\n7\n1\n2 1\n0 5 0 0\n",
            "site:6: these bcast rules replace those in line 2",
        ),
        ("openmpi 5", "1\n7\n1\n2 1\n0 6 0 0\n", "coll/han, not this file, decides bcast"),
    ] {
        let warnings = read_site_file(target, text).unwrap().warnings;
        assert_contains(warnings.iter().exactly_one().unwrap(), expected_warning);
    }
}

#[test]
fn unsafe_rules_of_an_openmpi_file_are_reported_with_their_lines() {
    let text = "4\n2 1 2 1\n0 4 0 0\n6 1 2 1\n0 5 0 0\n7 1 2 1\n0 10 0 0\n15 1 2 1\n0 0 0 0\n";
    let expected_hazards = [
        "site:3: allreduce `openmpi_ring` gives wrong",
        "site:5: barrier `openmpi_two_proc` aborts",
        "site:7: bcast algorithm 10 aborts",
        "site:8: any scatter rule can crash",
    ];
    for (hazard, expected) in read_site_file("openmpi 4.1", text).unwrap().hazards.iter().zip_eq(expected_hazards) {
        assert_contains(hazard, expected);
    }
    assert_eq!(read_site_file("openmpi 4.1 assuming commutative,send-arguments", text).unwrap().hazards.len(), 2);
}

/// Reads MPICH 4.1's default tree with `branch` for `collective`, which is capitalised as in function names. In
/// `branch`, `'` stands for `"` and `@` for the prefix of the collective's leaves.
fn read_mpich_branch(collective: &str, branch: &str) -> Result<SiteRules, String> {
    let default_tree = parse_target("mpich 4.1").render(&Rules::default()).unwrap();
    let branch = branch.replace('@', &format!("algorithm=MPIR_{collective}_intra_")).replace('\'', "\"");
    // The later of two equal keys wins.
    let other_branches = default_tree.trim_end().strip_suffix('}').unwrap();
    read_site_file("mpich 4.1", &format!("{other_branches}, \"collective={}\": {branch} }}", collective.to_lowercase()))
}

#[test]
fn unsafe_branches_of_an_mpich_tree_are_reported() {
    for (collective, branch, expected_hazard) in [
        ("Allreduce", "{'@ring': {}}", "unless `is_commutative=yes` holds"),
        ("Alltoall", "{'@pairwise': {}}", "if `is_sendbuf_inplace=yes` holds"),
        ("Barrier", "{'@dissemination': {}}", "MPICH 4.1.0 has no"),
        ("Barrier", "{'@k_dissemination': {}}", "`k` is missing"),
        ("Bcast", "{'comm_size < 8': {'@binomial': {}}}", "comm_size=any"),
        ("Gather", "{'total_msg_size<8': {'@binomial': {}}, 'count=any': {'@binomial': {}}}", "need not agree"),
    ] {
        let hazards = read_mpich_branch(collective, branch).unwrap().hazards;
        assert_contains(hazards.iter().exactly_one().unwrap(), expected_hazard);
    }
    assert_contains(&read_site_file("mpich 5", "{}").unwrap().hazards[0], "has no branch for it: allgather, ");
    assert_contains(&read_site_file("mpich 5", "{\n\"collective=bcast\": {},\n}").unwrap_err(), "line 3");
}

#[test]
fn related_formats_are_identified() {
    for (text, expected_error) in [
        ("1\n7\n1\n2\n1\n1\n1\n0 6\n", "coll/han"),
        ("{\"collective=bcast\": {\"algorithm=MPIDI_POSIX_mpi_bcast_release_gather\": {}}}", "ch4 device"),
        ("# site\ncoll_tuned_use_dynamic_rules = 1\n", "settings of an MPI library"),
    ] {
        assert_contains(&identify_site_file(text, "site").unwrap_err().to_string(), expected_error);
    }
    assert_eq!(identify_site_file("1\n7 # not intra_node\n1\n2 1\n0 6 0 0\n", "site").unwrap(), Some(Library::OpenMpi));
    assert_eq!(identify_site_file("format: 1\ntables: {}\n", "site").unwrap(), None);
}

#[test]
fn oversized_site_files_are_rejected_or_truncated() {
    assert_contains(&read_site_file("openmpi 5", &"1 ".repeat(3 << 20)).unwrap_err(), "limit of 4 MiB");
    let rows = (0..20_000).map(|size| format!("{size} {} 0 0\n", 5 + size % 2)).join("");
    assert_contains(&read_site_file("openmpi 5", &format!("1 7 1 2 20000\n{rows}")).unwrap_err(), "1000");

    assert_contains(&read_mpich_branch("Bcast", &"{'comm_size=any':".repeat(100_000)).unwrap_err(), "recursion limit");
    let siblings = (1..20_000).map(|ranks| format!("'comm_size<={ranks}': {{'@unknown': {{}}}}")).join(",");
    let site = read_mpich_branch("Bcast", &format!("{{{siblings}}}")).unwrap();
    assert_eq!(site.hazards.len(), 201);
    assert_contains(&site.hazards[200], "limit of 200");
}
