//! cudarc's source, as the workspace has locked it.

use quote::ToTokens;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use syn::{FnArg, Item, ReturnType, Signature, Visibility};

/// CUDA's variants of `gpucheck::Library`. In lower case they are cudarc's modules.
pub const LIBRARIES: [&str; 11] =
    ["Driver", "Runtime", "Nvrtc", "Cublas", "CublasLt", "Curand", "Cufft", "Cusolver", "Cusparse", "Cudnn", "Nccl"];

static METADATA: LazyLock<serde_json::Value> = LazyLock::new(|| {
    let output = std::process::Command::new(env!("CARGO")).args(["metadata", "--format-version=1"]).output().unwrap();
    serde_json::from_slice(&output.stdout).expect("cargo metadata")
});

fn package(name: &str) -> &'static serde_json::Value {
    METADATA["packages"].as_array().unwrap().iter().find(|package| package["name"] == name).unwrap()
}

pub fn folder_of(name: &str) -> PathBuf {
    Path::new(package(name)["manifest_path"].as_str().unwrap()).with_file_name("src")
}

/// Each of cudarc's features, and what it turns on.
pub fn features() -> BTreeMap<String, Vec<String>> {
    serde_json::from_value(package("cudarc")["features"].clone()).unwrap()
}

/// The items of a file under `src`, or of all files in a folder there.
pub fn items_in(path: impl AsRef<Path>) -> Vec<Item> {
    let path = folder_of("cudarc").join(path);
    if path.is_dir() {
        return std::fs::read_dir(path).unwrap().flat_map(|entry| items_in(entry.unwrap().path())).collect();
    }
    if !path.is_file() || path.extension().is_none_or(|extension| extension != "rs") {
        return Vec::new();
    }
    syn::parse_file(&std::fs::read_to_string(path).unwrap()).unwrap().items
}

/// The items of a library's `sys` module whose first line starts with one of these.
///
/// Parsing all of the bindings would take most of a minute in a debug build. They are generated, so
/// each item starts a line, and has its attributes on the lines before. Bodies are left out.
pub fn sys_items(module: &str, starts: &[&str]) -> Vec<Item> {
    let source = std::fs::read_to_string(folder_of("cudarc").join(module).join("sys/mod.rs")).unwrap();
    let (mut lines, mut attributes, mut items) = (source.lines(), String::new(), Vec::new());
    while let Some(line) = lines.next() {
        if line.starts_with("#[") {
            attributes += line;
            continue;
        }
        let attributes = std::mem::take(&mut attributes);
        if starts.iter().any(|start| line.starts_with(start)) {
            let mut item = attributes + line;
            let is_enum = line.starts_with("pub enum");
            while !item.ends_with(if is_enum { &['}'][..] } else { &['{', ';'] }) {
                item += lines.next().unwrap();
            }
            item.extend(item.ends_with('{').then_some('}'));
            items.push(syn::parse_str(&item).unwrap_or_else(|error| panic!("{error} in {item}")));
        }
    }
    items
}

pub fn text(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string()
}

pub fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

/// The name and type of each, without a receiver.
pub fn parameters(signature: &Signature) -> Vec<(String, String)> {
    let typed = |argument: &FnArg| match argument {
        FnArg::Typed(typed) => Some((text(&typed.pat), text(&typed.ty))),
        FnArg::Receiver(_) => None,
    };
    signature.inputs.iter().filter_map(typed).collect()
}

pub fn returned(signature: &Signature) -> String {
    match &signature.output {
        ReturnType::Type(_, returned) => text(returned),
        ReturnType::Default => String::new(),
    }
}
