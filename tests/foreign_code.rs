//! Puts the attribute on every function of crates from the registry, then builds and tests them.
//! `.ci/run` runs these; they need the network and a minute or two.

use quote::ToTokens;
use std::path::{Path, PathBuf};
use std::process::Command;
use support::scratch::{self, succeed};
use syn::visit_mut::{self, VisitMut};

/// A fresh copy of the crate's source, outside the checkout's tracked files.
fn fetch(name: &str, version: &str) -> PathBuf {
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
fn annotate(path: &Path) -> usize {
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

/// The compiler's messages, each as its lint and text.
fn warnings(folder: &Path, arguments: &[&str]) -> Vec<String> {
    let output = succeed(scratch::cargo(folder).args(["check", "--message-format=json"]).args(arguments));
    let messages =
        output.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["message"].clone());
    let mut warnings: Vec<_> =
        messages.filter(|message| message["code"].is_object()).map(|message| message["message"].to_string()).collect();
    warnings.sort();
    warnings.dedup();
    warnings
}

fn own_tests_still_pass(name: &str, version: &str, arguments: &[&str]) {
    let folder = fetch(name, version);
    let manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap();
    let gpucheck = scratch::repository().join("gpucheck");
    std::fs::write(
        folder.join("Cargo.toml"),
        format!("{manifest}\n[dependencies.gpucheck]\npath = {gpucheck:?}\n[workspace]\n"),
    )
    .unwrap();
    let _ = std::fs::remove_file(folder.join("Cargo.lock"));
    let before = warnings(&folder, arguments);
    let functions = annotate(&folder.join("src")) + annotate(&folder.join("tests"));
    assert_eq!(warnings(&folder, arguments), before);
    let passed = succeed(scratch::cargo(&folder).arg("test").args(arguments)).matches("... ok").count();
    println!("{name} {version}: {functions} functions annotated, {passed} of its tests pass");
    assert!(functions > 100 && passed > 50);
}

#[test]
#[ignore = "needs the registry"]
fn smallvec() {
    own_tests_still_pass("smallvec", "1.15.1", &["--lib"]);
}

#[test]
#[ignore = "needs the registry"]
fn hashbrown() {
    own_tests_still_pass("hashbrown", "0.15.5", &["--lib"]);
}

#[test]
#[ignore = "needs the registry"]
fn bytes() {
    own_tests_still_pass("bytes", "1.10.1", &["--lib", "--tests"]);
}

/// `scripts/bundle` takes the package that this leaves behind to a real GPU.
#[test]
#[ignore = "needs the registry"]
fn cudarcs_examples() {
    let source = fetch("cudarc", "0.19.10");
    let features = r#"["cuda-13000", "nvrtc", "cufile", "cupti"]"#;
    let own_features = "[features]\ndefault = [\"std\", \"cufile\"]\nstd = []\ncufile = []";
    let dependencies = format!(
        "{}\ncudarc = {{ version = \"=0.19.10\", default-features = false, features = {features} }}\n{own_features}",
        scratch::gpucheck_dependency()
    );
    let folder = scratch::package("cudarc-examples", "2021", &dependencies, &[("lib.rs", "")]);
    succeed(Command::new("cp").arg("-r").arg(source.join("examples")).arg(&folder));
    let before = warnings(&folder, &["--examples"]);
    let functions = annotate(&folder.join("examples"));
    assert_eq!(warnings(&folder, &["--examples"]), before);
    println!("cudarc's examples: {functions} functions annotated");
    assert!(functions >= 14);
}
