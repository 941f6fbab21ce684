//! The rules for imports in docs/architecture.md, checked against the source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree};

/// A module may import only from itself and from those after it.
const LAYERS: [&str; 12] = [
    "cli",
    "output",
    "app",
    "daemon",
    "reconcile",
    "cluster",
    "cloud",
    "admission",
    "input",
    "analysis",
    "plan",
    "model",
];

/// The segments of a path. A module's path starts below `crate`.
type Segments = Vec<String>;

/// What one source file refers to, apart from its inline test module.
#[derive(Default)]
struct Module {
    /// The paths in `use` items, by the name that each brings into scope.
    imports: BTreeMap<String, Segments>,
    /// The paths in the code, macro names included.
    paths: Vec<Segments>,
}

impl Module {
    fn add_use(&mut self, tree: &UseTree, mut path: Segments) {
        match tree {
            UseTree::Path(next) => {
                path.push(next.ident.to_string());
                self.add_use(&next.tree, path);
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use(item, path.clone());
                }
            }
            UseTree::Name(name) => {
                if name.ident != "self" {
                    path.push(name.ident.to_string());
                }
                self.imports.insert(path.last().unwrap().clone(), path);
            }
            UseTree::Rename(rename) => {
                path.push(rename.ident.to_string());
                self.imports.insert(rename.rename.to_string(), path);
            }
            UseTree::Glob(_) => self.paths.push(path),
        }
    }

    fn all_paths(&self) -> impl Iterator<Item = &Segments> {
        self.imports.values().chain(&self.paths)
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(&item.tree, Vec::new());
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(
            path.segments
                .iter()
                .map(|segment| segment.ident.to_string())
                .collect(),
        );
        visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    fn read() -> Self {
        let mut modules = Self(BTreeMap::new());
        for layer in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
            let path = layer.unwrap().path();
            if !path.ends_with("main.rs") && !path.ends_with("lib.rs") {
                modules.add(&path, Vec::new());
            }
        }
        modules
    }

    fn add(&mut self, path: &Path, mut name: Segments) {
        if !path.ends_with("mod.rs") {
            name.push(path.file_stem().unwrap().to_str().unwrap().to_owned());
        }
        if path.is_dir() {
            for entry in fs::read_dir(path).unwrap() {
                self.add(&entry.unwrap().path(), name.clone());
            }
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap());
            self.0.insert(name, module);
        }
    }

    /// The module that defines the item at `path`, as `from` writes it. Re-exports are followed.
    /// `None` if the path names a module, which counts through the items that are used from it.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let (first, rest) = path.split_first()?;
        let child = [from, std::slice::from_ref(first)].concat();
        let import = self
            .0
            .get(from)
            .and_then(|module| module.imports.get(first));
        match (first.as_str(), import) {
            ("crate", _) => self.resolve(&[], rest),
            ("super", _) => self.resolve(&from[..from.len() - 1], rest),
            ("self", _) => self.resolve(from, rest),
            _ if self.0.contains_key(&child) => self.resolve(&child, rest),
            (_, Some(import)) if import[0] != *first => {
                self.resolve(from, &[import, rest].concat())
            }
            _ => Some(from.to_vec()),
        }
    }

    fn dependencies(&self, name: &Segments) -> BTreeSet<Segments> {
        let paths = self.0[name].all_paths();
        paths
            .filter_map(|path| self.resolve(name, path))
            .filter(|target| target != name)
            .collect()
    }

    /// Each use of one of these names in the given layers.
    fn uses_of(&self, names: &[&str], layers: &[&str]) -> Vec<String> {
        let mut uses = Vec::new();
        for (name, module) in self
            .0
            .iter()
            .filter(|(name, _)| layers.contains(&name[0].as_str()))
        {
            for path in module.all_paths().map(|path| path.join("::")) {
                if names
                    .iter()
                    .any(|banned| format!("::{path}::").contains(&format!("::{banned}::")))
                {
                    uses.push(format!("{} uses {path}", name.join("::")));
                }
            }
        }
        uses
    }
}

/// Each module's direct dependencies.
type Graph = BTreeMap<Segments, BTreeSet<Segments>>;

fn reachable<'a>(graph: &'a Graph, start: &'a Segments) -> BTreeSet<&'a Segments> {
    let mut seen = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(module) = pending.pop() {
        if seen.insert(module) {
            pending.extend(&graph[module]);
        }
    }
    seen
}

fn layer(module: &Segments) -> usize {
    let position = LAYERS.iter().position(|layer| *layer == module[0]);
    position.unwrap_or_else(|| panic!("{} is in no layer", module.join("::")))
}

#[test]
fn imports_only_point_down_the_layers() {
    let modules = Crate::read();
    let mut upward = Vec::new();
    for name in modules.0.keys() {
        for dependency in modules.dependencies(name) {
            if layer(&dependency) < layer(name) {
                upward.push(format!(
                    "{} imports {}",
                    name.join("::"),
                    dependency.join("::")
                ));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_files_import_each_other_in_a_cycle() {
    let modules = Crate::read();
    let graph: Graph = modules
        .0
        .keys()
        .map(|name| (name.clone(), modules.dependencies(name)))
        .collect();
    let mut edges = Vec::new();
    for (name, dependencies) in &graph {
        for dependency in dependencies {
            if reachable(&graph, dependency).contains(name) {
                edges.push(format!(
                    "{} imports {}",
                    name.join("::"),
                    dependency.join("::")
                ));
            }
        }
    }
    assert!(edges.is_empty(), "{edges:#?}");
}

#[test]
fn the_pure_layers_do_no_io_and_read_no_clock() {
    let impure = [
        "std::fs",
        "std::io",
        "std::net",
        "std::env",
        "std::process",
        "tokio",
        "kube",
        "tracing",
        "fastrand",
        "Instant",
        "SystemTime",
        "Timestamp::now",
    ];
    let uses = Crate::read().uses_of(&impure, &["analysis", "plan", "model"]);
    assert!(uses.is_empty(), "{uses:#?}");
}

#[test]
fn only_the_top_two_layers_print() {
    let printing = [
        "print",
        "println",
        "eprint",
        "eprintln",
        "io::stdout",
        "io::stderr",
        "anstream",
        "indicatif",
    ];
    let uses = Crate::read().uses_of(&printing, &LAYERS[2..]);
    assert!(uses.is_empty(), "{uses:#?}");
}
