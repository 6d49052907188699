//! The runtime crate's layers import one way, and only the upper ones know cudarc.

use proc_macro2::{TokenStream, TokenTree};
use std::path::PathBuf;
use support::scratch::files_in;

/// Each may import those before it, and its own.
const LAYERS: [&[&str]; 7] = [
    &["bounded", "cast", "location", "lock", "settings", "site", "status", "thread"],
    &["backend"],
    &["track"],
    &["report"],
    &["policy"],
    &["adapter", "launch", "mem", "probe"],
    &["support"],
];
/// Only a call through cudarc is sure to reach the program's own runtime.
const NAMES_CUDARC: [&str; 4] = ["adapter", "launch", "mem", "backend/runtime"];

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// The names that start the paths in `name` or `{name, name::more}`.
fn first_names(token: &TokenTree) -> Vec<String> {
    let TokenTree::Group(list) = token else { return vec![token.to_string()] };
    let tokens: Vec<_> = list.stream().into_iter().collect();
    tokens.split(|token| token.to_string() == ",").filter_map(<[_]>::first).flat_map(first_names).collect()
}

/// Each way in which the code of a module, this many levels below the crate's root, breaks the rules.
fn violations(path: &str, depth: usize, code: TokenStream) -> Vec<String> {
    let module = path.split('/').next().unwrap();
    let tokens: Vec<_> = code.into_iter().filter(|token| token.to_string() != ":").collect();
    let is = |index: usize, word: &str| matches!(tokens.get(index), Some(TokenTree::Ident(name)) if name == word);
    let mut found = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let is_in_macro = index > 0 && tokens[index - 1].to_string() == "$";
        let is_root = (is(index, "crate") && !is_in_macro)
            || (index + 1 >= depth && (0..depth).all(|back| is(index - back, "super")));
        if let TokenTree::Group(group) = token {
            let is_inline_module = index > 1 && is(index - 2, "mod");
            found.extend(violations(path, depth + usize::from(is_inline_module), group.stream()));
        } else if is(index, "cudarc") && !NAMES_CUDARC.contains(&module) && !NAMES_CUDARC.contains(&path) {
            found.push(format!("{module} names cudarc"));
        } else if is_root {
            // What the root re-exports counts as a layer of its own, above all others.
            let is_allowed = |name: &String| layer_of(name).is_some_and(|layer| Some(layer) <= layer_of(module));
            let imported = tokens.get(index + 1).map_or(Vec::new(), first_names);
            found.extend(
                imported.iter().filter(|name| !is_allowed(name)).map(|name| format!("{module} imports {name}")),
            );
        }
    }
    found
}

fn modules() -> Vec<(PathBuf, String)> {
    let source = support::scratch::repository().join("gpucheck/src");
    let read = |file: PathBuf| {
        (file.strip_prefix(&source).unwrap().with_extension(""), std::fs::read_to_string(file).unwrap())
    };
    let is_in_a_layer =
        |file: &PathBuf| !["lib.rs", "guide.rs", "guide_links.md"].iter().any(|name| file.ends_with(name));
    files_in(&source).into_iter().filter(is_in_a_layer).map(read).collect()
}

#[test]
fn no_layer_imports_a_later_one() {
    let mut found = Vec::new();
    for (path, code) in modules() {
        let module = path.iter().next().unwrap().to_str().unwrap();
        assert!(layer_of(module).is_some(), "{module} is in no layer");
        let depth = path.iter().filter(|part| *part != "mod").count();
        let broken = violations(path.to_str().unwrap(), depth, code.parse().unwrap());
        found.extend(broken.iter().map(|violation| format!("{}: {violation}", path.display())));
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn advice_and_rendering_ask_nobody() {
    let is_pure = |(path, _): &(PathBuf, String)| {
        (path.starts_with("report/render") || path.starts_with("report/help")) && !path.ends_with("tests")
    };
    let pure: Vec<_> = modules().into_iter().filter(is_pure).collect();
    assert!(pure.len() > 2);
    for (path, code) in pure {
        assert!(["backend", "std::env", "SETTINGS"].iter().all(|name| !code.contains(name)), "{}", path.display());
    }
}

#[test]
fn each_way_around_the_order_is_found() {
    for (code, expected) in [
        ("use crate::report::Error;", "track imports report"),
        ("use crate::{site::Site, policy};", "track imports policy"),
        ("fn f() -> crate::Error {}", "track imports Error"),
        ("use super::super::mem;", "track imports mem"),
        ("mod tests { use super::super::super::mem; use super::super::pending; }", "track imports mem"),
        ("fn f(s: &cudarc::driver::CudaStream) {}", "track names cudarc"),
        ("pub(crate) use crate::{backend::log, site}; use super::report;", ""),
    ] {
        assert_eq!(violations("track", 2, code.parse().unwrap()).concat(), expected, "{code}");
    }
}
