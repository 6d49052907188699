//! Crates from the registry, with the attribute on every function.

use crate::scratch::{self, succeed};
use quote::ToTokens;
use std::path::{Path, PathBuf};
use std::process::Command;
use syn::visit_mut::{self, VisitMut};

/// A fresh copy of the crate's source, outside the checkout's tracked files.
pub fn fetch(name: &str, version: &str) -> PathBuf {
    let fetcher =
        scratch::package(&format!("fetch-{name}"), "2024", &format!("{name} = \"={version}\""), &[("lib.rs", "")]);
    let metadata = succeed(scratch::cargo(&fetcher).args(["metadata", "--format-version=1"]));
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == name).unwrap();
    let copy = fetcher.with_file_name(format!("foreign-{name}"));
    let _ = std::fs::remove_dir_all(&copy);
    succeed(
        Command::new("cp")
            .arg("-r")
            .arg(Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap())
            .arg(&copy),
    );
    copy
}

/// Collects where each function that may carry the attribute starts.
#[derive(Default)]
struct Functions(Vec<proc_macro2::LineColumn>);

impl Functions {
    fn add(&mut self, signature: &syn::Signature, item: &impl ToTokens) {
        if signature.constness.is_none() {
            self.0.push(item.to_token_stream().into_iter().next().unwrap().span().start());
        }
    }
}

impl VisitMut for Functions {
    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        self.add(&function.sig, function);
        visit_mut::visit_item_fn_mut(self, function);
    }

    fn visit_impl_item_fn_mut(&mut self, method: &mut syn::ImplItemFn) {
        self.add(&method.sig, method);
        visit_mut::visit_impl_item_fn_mut(self, method);
    }

    fn visit_trait_item_fn_mut(&mut self, method: &mut syn::TraitItemFn) {
        if method.default.is_some() {
            self.add(&method.sig, method);
        }
    }
}

/// Edits the text, so that comments, doc tests and line numbers stay. Gives the number of functions.
pub fn annotate(path: &Path) -> usize {
    if path.is_dir() {
        return std::fs::read_dir(path).unwrap().map(|entry| annotate(&entry.unwrap().path())).sum();
    }
    if !path.is_file() || path.extension().is_none_or(|extension| extension != "rs") {
        return 0;
    }
    let (source, mut functions) = (std::fs::read_to_string(path).unwrap(), Functions::default());
    functions.visit_file_mut(&mut syn::parse_file(&source).unwrap());
    functions.0.sort();
    let mut lines: Vec<_> = source.lines().map(str::to_owned).collect();
    for start in functions.0.iter().rev() {
        let line = &mut lines[start.line - 1];
        line.insert_str(line.char_indices().nth(start.column).unwrap().0, "#[::gpucheck::gpu_checked] ");
    }
    std::fs::write(path, lines.join("\n") + "\n").unwrap();
    functions.0.len()
}

/// A fresh copy of the crate that depends on gpucheck.
pub fn library(name: &str, version: &str) -> PathBuf {
    let folder = fetch(name, version);
    let manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap();
    let gpucheck = scratch::repository().join("gpucheck");
    std::fs::write(
        folder.join("Cargo.toml"),
        format!("{manifest}\n[dependencies.gpucheck]\npath = {gpucheck:?}\n[workspace]\n"),
    )
    .unwrap();
    let _ = std::fs::remove_file(folder.join("Cargo.lock"));
    folder
}

/// A package with a fresh copy of cudarc's examples.
pub fn cudarcs_examples() -> PathBuf {
    let source = fetch("cudarc", "0.19.10");
    let features = r#"["cuda-13000", "nvrtc", "cufile", "cupti"]"#;
    let own_features = "[features]\ndefault = [\"std\", \"cufile\"]\nstd = []\ncufile = []";
    let dependencies = format!(
        "{}\ncudarc = {{ version = \"=0.19.10\", default-features = false, features = {features} }}\n{own_features}",
        scratch::gpucheck_dependency()
    );
    let folder = scratch::package("cudarc-examples", "2021", &dependencies, &[("lib.rs", "")]);
    succeed(Command::new("cp").arg("-r").arg(source.join("examples")).arg(&folder));
    folder
}
