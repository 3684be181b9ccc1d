//! Enforces the import rules of `docs/internals/architecture.md`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use itertools::Itertools;
use syn::{ItemMod, ItemUse, UseTree, visit::Visit};

use crate::support::project_path;

/// The top-level modules of `src`. Each may import only those that precede it.
const LAYERS: [&str; 19] = [
    "text",
    "units",
    "yaml",
    "statistics",
    "algorithms",
    "rules",
    "platform",
    "simulator",
    "verifier",
    "fit",
    "emit",
    "targets",
    "measurements",
    "evaluation",
    "calibration",
    "scoring",
    "search",
    "analysis",
    "report",
];

/// (importer, imported) pairs that the layer order would allow, but the architecture does not.
const FORBIDDEN_IMPORTS: [(&str, &str); 3] = [("fit", "simulator"), ("report", "simulator"), ("verifier", "simulator")];

/// The segments of a path, from the crate root.
type ModulePath = Vec<String>;

/// For each source file's module, the other files' modules that it names.
type ImportGraph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

/// Collects the paths that one file names, in `use` items and in code.
struct PathCollector {
    current_module: ModulePath,
    paths: Vec<ModulePath>,
}

impl PathCollector {
    fn add_path(&mut self, segments: &[String]) {
        let mut path = self.current_module.clone();
        for segment in segments {
            match segment.as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                name => path.push(name.to_owned()),
            }
        }
        self.paths.push(path);
    }

    fn add_use_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let append = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_use_tree(&append(&path.ident), &path.tree),
            UseTree::Name(name) => self.add_path(&append(&name.ident)),
            UseTree::Rename(rename) => self.add_path(&append(&rename.ident)),
            UseTree::Glob(_) => self.add_path(prefix),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add_use_tree(prefix, item)),
        }
    }
}

impl Visit<'_> for PathCollector {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.add_path(&path.segments.iter().map(|segment| segment.ident.to_string()).collect_vec());
        }
        syn::visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        self.current_module.push(item.ident.to_string());
        syn::visit::visit_item_mod(self, item);
        self.current_module.pop();
    }
}

fn read_sources(directory: &Path, module: &[String], sources: &mut BTreeMap<ModulePath, String>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let child = [module, &[stem.to_owned()]].concat();
        if path.is_dir() {
            read_sources(&path, &child, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let key = if matches!(stem, "mod" | "lib") { module.to_vec() } else { child };
            sources.insert(key, fs::read_to_string(&path).unwrap());
        }
    }
}

fn build_import_graph(sources: &BTreeMap<ModulePath, String>) -> ImportGraph {
    let mut graph = ImportGraph::new();
    for (module, source) in sources {
        let mut collector = PathCollector { current_module: module.clone(), paths: Vec::new() };
        collector.visit_file(&syn::parse_file(source).unwrap());
        let imports = graph.entry(module.clone()).or_default();
        for mut path in collector.paths {
            while !sources.contains_key(&path) && path.pop().is_some() {}
            imports.insert(path);
        }
        imports.remove(module);
    }
    graph
}

fn load_import_graph(directory: &str) -> ImportGraph {
    let mut sources = BTreeMap::new();
    read_sources(&project_path(directory), &[], &mut sources);
    build_import_graph(&sources)
}

/// Lists the imports that break the layer order. `cli` and `main` belong to the binary, and may import anything.
fn find_layer_violations(graph: &ImportGraph) -> Vec<String> {
    let get_index =
        |name: &str| LAYERS.iter().position(|&layer| layer == name).unwrap_or_else(|| panic!("add `{name}` to LAYERS"));
    let mut violations = Vec::new();
    for (module, imports) in graph {
        let Some(importer) = module.first().filter(|&name| name != "cli" && name != "main") else { continue };
        let importer_index = get_index(importer);
        for imported in imports.iter().filter_map(|path| path.first()).dedup() {
            if get_index(imported) > importer_index || FORBIDDEN_IMPORTS.contains(&(importer, imported)) {
                violations.push(format!("{} imports {imported}", module.join("::")));
            }
        }
    }
    violations
}

/// Lists the modules under `prefix` that import themselves, directly or through others.
fn find_cyclic_modules(graph: &ImportGraph, prefix: &[String]) -> Vec<String> {
    let modules = graph.keys().filter(|module| module.starts_with(prefix)).collect_vec();
    assert!(modules.len() > 1, "no modules under {prefix:?}");
    let is_cyclic = |start: &ModulePath| {
        let mut visited = BTreeSet::new();
        let mut pending = vec![start];
        while let Some(module) = pending.pop() {
            pending.extend(graph[module].iter().filter(|&next| next.starts_with(prefix) && visited.insert(next)));
        }
        visited.contains(start)
    };
    modules.into_iter().filter(|module| is_cyclic(module)).map(|module| module.join("::")).collect()
}

#[test]
fn modules_import_only_lower_layers() {
    let graph = load_import_graph("src");
    assert!(LAYERS.iter().all(|&layer| graph.contains_key(&vec![layer.to_owned()])));
    assert_eq!(find_layer_violations(&graph), [""; 0]);
}

#[test]
fn search_has_no_import_cycle() {
    assert_eq!(find_cyclic_modules(&load_import_graph("src"), &["search".to_owned()]), [""; 0]);
}

#[test]
fn runtime_has_no_import_cycle() {
    assert_eq!(find_cyclic_modules(&load_import_graph("mpi/src"), &[]), [""; 0]);
}

#[test]
fn planted_violations_and_cycles_are_detected() {
    let sources = [
        ("algorithms", "use crate::{rules::Baseline, text};"),
        ("rules", "fn select() { super::algorithms::grid(); }"),
        ("report", "mod inner { use super::super::simulator::*; }"),
        ("simulator", "use crate::text as strings;"),
        ("text", "use std::fmt;"),
    ];
    let graph = build_import_graph(&sources.map(|(name, source)| (vec![name.to_owned()], source.to_owned())).into());
    assert_eq!(find_layer_violations(&graph), ["algorithms imports rules", "report imports simulator"]);
    assert_eq!(find_cyclic_modules(&graph, &[]), ["algorithms", "rules"]);
}
