//! Compiles the generated Rust and C selectors, and compares their choices with those of the rules.

use std::{fs, process::Command};

use coll_tune::{
    algorithms::Call,
    emit::{Language, render},
    rules::{Baseline, Provenance, Rules},
};
use fastrand::Rng;
use itertools::Itertools;

use super::{Sandbox, load_sample_rules, random};
use crate::support::{project_path, stdout_of};

const C_WARNINGS: &str = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror";

/// Text with a comment terminator, a line break, a bidirectional override, a trigraph and a line continuation.
const COMMENT_INJECTION: &str = "a */ \n#error \u{202e} \"quoted\" ??/ \\";

impl Sandbox {
    /// Returns a sandbox with the selectors for `rules`, and the sources of programs that call them.
    fn with_selectors(rules: &Rules) -> Self {
        let sandbox = Self::new();
        let provenance = Provenance { platform: Some(COMMENT_INJECTION.into()), ..rules.provenance.clone() };
        sandbox.write("rules.yaml", render(&Rules { provenance, ..rules.clone() }, Language::Yaml).unwrap());
        sandbox.capture_stdout(0, "emit rules.yaml --out selector.rs --out selector.c");
        for name in ["driver.rs", "driver.c"] {
            let source = fs::read_to_string(project_path(&format!("tests/data/drivers/{name}.tera"))).unwrap();
            sandbox.write(name, render(rules, Language::Template { name, source: &source }).unwrap());
        }
        sandbox
    }

    fn compile(&self, command: &str) {
        let mut words = command.split(' ');
        stdout_of(Command::new(words.next().unwrap()).args(words).current_dir(self.path("")));
    }

    /// Asserts that the compiled `driver` selects the same choice as `rules` for random and boundary calls.
    fn assert_agrees_with(&self, rules: &Rules) {
        let rng = &mut Rng::with_seed(1);
        let probes = rules.tables.iter().flat_map(|(collective, table)| {
            random::generate_probe_calls(rng, table).into_iter().map(move |call| {
                let Call { ranks, bytes, ranks_per_node, element_size, .. } = call;
                let [is_uniform, is_commutative] = [call.uniform_nodes, call.commutative].map(u8::from);
                let line = format!(
                    "{collective} {ranks} {bytes} {ranks_per_node} {is_uniform} {element_size} {is_commutative}"
                );
                (line, table.select(&call).to_string())
            })
        });
        let (queries, expected): (Vec<_>, Vec<_>) = probes.unzip();
        assert!(!queries.is_empty());
        self.write("queries", queries.join("\n"));
        let output = stdout_of(Command::new(self.path("driver")).stdin(fs::File::open(self.path("queries")).unwrap()));
        for ((query, expected), actual) in queries.iter().zip(expected).zip_eq(output.lines()) {
            assert_eq!(actual, expected, "{query}");
        }
    }
}

#[test]
fn rust_and_c_compile_without_warnings_and_choose_as_the_rules_do() {
    let random_rules = (0..2).map(|seed| random::generate_rules(&mut Rng::with_seed(seed)));
    let stock_rules = [Baseline::Ompi, Baseline::Mpich].map(|baseline| baseline.rules().clone());
    for rules in random_rules.chain(stock_rules).chain(load_sample_rules().skip(3).take(1)) {
        let sandbox = Sandbox::with_selectors(&rules);
        sandbox.compile("rustc --edition 2021 -D warnings driver.rs -o driver");
        sandbox.assert_agrees_with(&rules);
        sandbox.compile(&format!("cc -std=c99 {C_WARNINGS} driver.c selector.c -o driver"));
        sandbox.assert_agrees_with(&rules);
    }
}

#[test]
fn rust_selector_is_no_std_and_const() {
    let sandbox = Sandbox::with_selectors(&random::generate_rules(&mut Rng::with_seed(2)));
    let consumer = "#![no_std]\nmod selector { include!(\"selector.rs\"); }\n\
                 const _: selector::Bcast = selector::bcast(selector::Call::new(8, 8));";
    sandbox.write("consumer.rs", consumer);
    sandbox.compile("rustc --edition 2024 --crate-type lib --emit metadata -D warnings consumer.rs");
    sandbox.compile("rustc --edition 2018 --crate-type lib --emit metadata -D warnings selector.rs");
}

#[test]
#[ignore = "needs a C++ compiler and clippy"]
fn cpp_links_to_the_c_and_clippy_accepts_the_rust() {
    for rules in load_sample_rules() {
        let sandbox = Sandbox::with_selectors(&rules);
        sandbox.compile(&format!("cc -std=c99 {C_WARNINGS} -c selector.c"));
        sandbox.compile(&format!("c++ -std=c++11 {C_WARNINGS} selector.o -x c++ driver.c -o driver"));
        sandbox.assert_agrees_with(&rules);
        sandbox.compile("clippy-driver --edition 2024 --crate-type lib --emit metadata -D warnings selector.rs");
    }
}
