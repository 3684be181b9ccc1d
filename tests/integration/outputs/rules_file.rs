//! `rules.yaml` as users edit it, and the `select` and `emit` commands on it.

use coll_tune::rules::{Interval, Rules, TunedRange};

use super::{Sandbox, assert_contains, format_single_table, load_sample_rules};

/// Returns a rules file with the table of the stock selector `ompi_2013`.
fn format_scatter_rules() -> String {
    format_single_table("scatter", &["when: ranks > 10 and bytes < 300, use: ompi_binomial", "use: ompi_basic_linear"])
}

#[test]
fn errors_name_the_cause_and_the_line() {
    let surround =
        |collective, rule| format_single_table(collective, &["when: ranks < 3, use: default", rule, "use: default"]);
    for (text, expected_error) in [
        (
            surround("bcast", "when: ranks < 9, use: binomal_tree"),
            ":5: bcast: unknown bcast algorithm `binomal_tree`; did",
        ),
        (
            surround("bcast", "when: rnaks < 9, use: default"),
            ":5: bcast: a rule cannot test `rnaks`; did you mean `ranks`",
        ),
        (surround("bcast", "wen: ranks < 9, use: default"), ":5: tables.bcast[1]: unknown field `wen`"),
        (surround("bcast", "when: , use: default"), ":5: bcast: cannot parse ``"),
        (surround("bcast", "when: ranks < 9, use: []"), ":5: bcast: the rule names no algorithm"),
        (surround("bcast", "when: ranks < 9, use: NTSB:radix=0"), ":5: bcast: `NTSB` has no parameter"),
        (surround("bcast", "when: commutative, use: default"), ":5: bcast: only a reduction"),
        (surround("alltoallv", "when: bytes < 9, use: ring"), ":5: alltoallv: this collective has no size"),
        (surround("alltoall", "when: ranks < 9, use: pair"), ":5: alltoall: `pair` needs a power of two"),
        (surround("allreduce", "when: ranks < 9, use: rab_rdb"), ":5: allreduce: `rab_rdb` needs a commutative"),
        (format_single_table("bcast", &["when: ranks < 9, use: default"]), ":4: bcast: a table must end with"),
        (format_single_table("bcast", &["use: default"; 1001]), ":1004: bcast: a table may have at most"),
        (format_single_table("broadcast", &["use: default"]), ":3: tables: unknown variant `broadcast`"),
        (format_scatter_rules() + "  scatter:\n    - use: default\n", "duplicate entry"),
        (format_scatter_rules() + "colour: red\n", ":6: unknown field `colour`"),
        (format_scatter_rules().replace("format: 1", "format: 2\nnovelty: 1"), ":1: format 2 needs a newer coll-tune"),
        (String::new(), ":1: not a rules file"),
    ] {
        let error = Rules::parse(&text, "rules.yaml").unwrap_err().to_string();
        assert!(error.starts_with("rules.yaml:"), "{error}");
        assert_contains(&error, expected_error);
    }
}

#[test]
fn yaml_syntax_that_would_change_a_rule_is_rejected() {
    for (rule, expected_error) in [
        ("when: ! power_of_two\n      use: flattree", "tag"),
        ("when: !power_of_two and ranks > 8\n      use: flattree", "tag"),
        ("{ when: ! even, use: flattree }", "tag"),
        ("use: ! flattree\n      when: even", "tag"),
        ("! { when: even, use: flattree }", "tag"),
        ("when: &even power_of_two\n      use: flattree", "anchor"),
        ("when: '!power_of_two'\n      use: flattree", "`not power_of_two`"),
        ("when: ~\n      use: flattree", "cannot parse"),
        ("{ when: bytes < 1,024, use: flattree }", "unknown field"),
        ("{ when: even, use: flattree, when: power_of_two }", "duplicate"),
    ] {
        let text = format!("format: 1\ntables:\n  bcast:\n    - {rule}\n    - use: NTSB\n");
        let error = Rules::parse(&text, "rules.yaml").unwrap_err().to_string();
        assert!(error.starts_with("rules.yaml:4: "), "{rule}: {error}");
        assert_contains(&error, expected_error);
    }
}

#[test]
fn sample_rules_state_a_complete_tuned_range() {
    let ranges = Vec::from_iter(load_sample_rules().map(|rules| rules.provenance.tuned_range()));
    assert!(!ranges.is_empty());
    for range in ranges {
        assert_eq!(range.bytes, Some(Interval::new(1..=16 << 20)));
        assert!(range.ranks.is_some() && range.placement.is_some(), "{range}");
    }
}

#[test]
fn absent_or_free_text_tuned_for_sets_no_limit() {
    let free_text = "tuned_for:\n  placement: the old partition\n  ranks: 64\n  bytes: whatever our solver sends\n";
    for (tuned_for, expected_keys) in [("", &[][..]), (free_text, &["placement", "ranks", "bytes"])] {
        let provenance = Rules::parse(&(format_scatter_rules() + tuned_for), "rules.yaml").unwrap().provenance;
        assert_eq!(provenance.tuned_range(), TunedRange::default());
        assert_eq!(provenance.list_unparsed_range_keys(), expected_keys);
    }
}

#[test]
fn too_many_disjoint_regions_are_rejected() {
    let rules =
        ["ranks", "bytes"].map(|name| (1..100).map(move |index| format!("when: {name} = {}, use: NTSB", 2 * index)));
    let rules = Vec::from_iter(rules.into_iter().flatten());
    let text = format_single_table("bcast", &Vec::from_iter(rules.iter().map(String::as_str)));
    assert_contains(&Rules::parse(&text, "rules.yaml").unwrap_err().to_string(), "more than 2000 disjoint regions");
}

#[test]
fn implied_requirement_needs_no_fallback() {
    for rules in [
        ["when: power_of_two, use: pair", "use: ring"],
        ["when: ranks = 16, use: pair", "use: ring"],
        ["when: not power_of_two, use: ring", "use: pair"],
    ] {
        Rules::parse(&format_single_table("alltoall", &rules), "rules.yaml").unwrap();
    }
}

#[test]
fn select_accepts_crlf_bom_utf16_and_block_style() {
    let sandbox = Sandbox::new();
    let utf16: Vec<u8> =
        format!("\u{feff}{}", format_scatter_rules()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let block_style = "format: 1\ntables:\n scatter:\n - when: 300B > bytes and ranks>=11 # small\n   use: ompi_binomial\n \
                     - use: ['ompi_basic_linear']";
    for content in [
        format_scatter_rules().into_bytes(),
        format!("\u{feff}{}", format_scatter_rules().replace('\n', "\r\n")).into(),
        utf16,
        block_style.into(),
    ] {
        sandbox.write("rules.yaml", content);
        assert_eq!(
            sandbox.capture_stdout(
                0,
                "select rules.yaml --collective scatter --ranks 10,11 --bytes 299,1KiB --format csv"
            ),
            "collective,algorithm,ranks,bytes\nscatter,ompi_basic_linear,10,299\nscatter,ompi_basic_linear,10,1024\n\
             scatter,ompi_binomial,11,299\nscatter,ompi_basic_linear,11,1024\n"
        );
    }
}

#[test]
fn unreachable_rule_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("rules.yaml", format_scatter_rules() + "    - { use: default }\n");
    let selected = sandbox.run("select rules.yaml --collective scatter --ranks 8 --bytes 8").success();
    assert_contains(&String::from_utf8_lossy(&selected.get_output().stderr), "scatter rule 3 never applies");
}

#[test]
fn emit_uses_open_mpi_names_for_ompi_2013_thresholds() {
    let sandbox = Sandbox::new();
    sandbox.capture_stdout(0, "emit ompi_2013 --out selector.c");
    assert_contains(
        &sandbox.read("selector.c"),
        "    const uint32_t small_comm_size = 10;
    const uint64_t small_block_size = 300;
    if (call.ranks > small_comm_size && call.bytes < small_block_size) {
        return &use_ompi_binomial;
    } else {",
    );
}

#[test]
fn emit_rejects_overwriting_its_input_and_outputs_that_need_timings() {
    let sandbox = Sandbox::new();
    sandbox.write("rules.yaml", format_scatter_rules());
    sandbox.assert_rejected("emit rules.yaml --out ./rules.yaml --force", "both an input and an --out");
    sandbox.assert_rejected("emit rules.yaml --out selector.rs --out timings.csv", "needs timings");
    assert_eq!(
        (sandbox.list_files(), sandbox.read("rules.yaml")),
        (vec!["rules.yaml".into(), "small.xml".into()], format_scatter_rules())
    );
}

#[test]
fn emit_renders_a_custom_template() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "own.tera",
        "{% for table in tables %}{% for rule in table.rules %}\
         {{ table.collective.text }} {{ rule.bounds.ranks.min }} {{ rule.choices[0].name.text }};{% endfor %}{% endfor %}",
    );
    let rendered = "scatter 11 ompi_binomial;scatter 1 ompi_basic_linear;";
    assert_eq!(sandbox.capture_stdout(0, "emit ompi_2013 --template own.tera"), rendered);
    sandbox.capture_stdout(0, "emit ompi_2013 --template own.tera --out own.txt");
    assert_eq!(sandbox.read("own.txt"), rendered);
    sandbox.write("own.tera", "\n{{ tabels }}");
    sandbox.assert_rejected("emit ompi_2013 --template own.tera", "own.tera:2");
}
