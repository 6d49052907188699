//! Holds the lists of names against cudarc's source, so that an upgrade shows what is new.

use crate::names::{Effect, LIBRARIES, Stream, cuda};
use quote::ToTokens;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use syn::{FnArg, ImplItem, Item, ReturnType, Signature, TraitItem, Visibility};

static SOURCE: LazyLock<PathBuf> = LazyLock::new(|| {
    let output = std::process::Command::new(env!("CARGO")).args(["metadata", "--format-version=1"]).output().unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).expect("cargo metadata");
    let cudarc = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "cudarc").unwrap();
    Path::new(cudarc["manifest_path"].as_str().unwrap()).with_file_name("src")
});

fn items_in(path: &Path) -> Vec<Item> {
    if path.is_dir() {
        return std::fs::read_dir(path).unwrap().flat_map(|entry| items_in(&entry.unwrap().path())).collect();
    }
    let source =
        std::fs::read_to_string(path).ok().filter(|_| path.extension().is_some_and(|extension| extension == "rs"));
    source.map_or_else(Vec::new, |source| syn::parse_file(&source).unwrap().items)
}

fn argument_types(signature: &Signature) -> Vec<String> {
    let typed = |argument: &FnArg| {
        if let FnArg::Typed(typed) = argument { Some(typed.ty.to_token_stream().to_string()) } else { None }
    };
    signature.inputs.iter().filter_map(typed).collect()
}

fn stream_argument(signature: &Signature) -> Option<usize> {
    argument_types(signature)
        .iter()
        .position(|ty| (ty.ends_with("CUstream") || ty.ends_with("cudaStream_t")) && !ty.starts_with('*'))
}

fn returned(signature: &Signature) -> String {
    if let ReturnType::Type(_, ty) = &signature.output { ty.to_token_stream().to_string() } else { String::new() }
}

fn list(items: &[Item], library: &str, lines: &mut BTreeSet<String>) {
    let is_public = |visibility: &Visibility| matches!(visibility, Visibility::Public(_));
    let mut signatures = Vec::new();
    for item in items {
        match item {
            Item::Fn(function) if is_public(&function.vis) => signatures.push(&function.sig),
            Item::Impl(block) => signatures.extend(block.items.iter().filter_map(|item| match item {
                ImplItem::Fn(method) if is_public(&method.vis) => Some(&method.sig),
                _ => None,
            })),
            Item::Trait(definition) if is_public(&definition.vis) => {
                signatures.extend(
                    definition
                        .items
                        .iter()
                        .filter_map(|item| if let TraitItem::Fn(method) = item { Some(&method.sig) } else { None }),
                );
            }
            Item::Struct(definition) if is_public(&definition.vis) => {
                lines.insert(format!("type {}", definition.ident));
            }
            Item::Mod(syn::ItemMod { vis, ident, content: Some((_, items)), .. }) if is_public(vis) => {
                lines.insert(format!("module {ident}"));
                list(items, library, lines);
            }
            _ => {}
        }
    }
    for signature in signatures.into_iter().filter(|signature| returned(signature).contains("Result <")) {
        let kind = if signature.receiver().is_some() { "method" } else { "function" };
        let stream = stream_argument(signature).map_or("-".into(), |index| index.to_string());
        lines.insert(format!("{kind} {} {} {library} {stream}", signature.ident, argument_types(signature).len()));
    }
}

#[test]
fn the_result_and_safe_layers_are_listed() {
    let mut lines = BTreeSet::from(["module result".to_owned()]);
    for library in LIBRARIES {
        for layer in ["result.rs", "safe.rs", "safe"] {
            list(&items_in(&SOURCE.join(library).join(layer)), library, &mut lines);
        }
    }
    let listed: String = lines.into_iter().map(|line| line + "\n").collect();
    super::assert_matches_file(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/names/cudarc.txt"), &listed);
}

fn check_function(library: &str, signature: &Signature) {
    let (name, returned) = (signature.ident.to_string(), returned(signature));
    let has_status =
        ["Result", "result", "Status", "cudaError_t", "CUfileError"].iter().any(|word| returned.contains(word));
    let nominee = cuda::lookup(&name, argument_types(signature).len());
    assert_eq!(nominee.is_some(), has_status, "{name} returns `{returned}`");
    let Some(nominee) = nominee.filter(|_| LIBRARIES.contains(&library)) else { return };
    assert_eq!(nominee.libraries, [library], "{name}");
    if let Stream::Argument(index) = nominee.stream {
        assert_eq!(Some(index), stream_argument(signature), "{name}");
    }
    if let Some(index) = nominee.size {
        assert_eq!(argument_types(signature)[index], "usize", "{name}");
    }
    let runs_nothing =
        ["Alloc", "Malloc", "Free", "Attach", "Signal", "MapArray"].iter().any(|word| name.contains(word));
    if stream_argument(signature).is_some() && (name.contains("Launch") || name.contains("Async")) && !runs_nothing {
        assert_ne!(nominee.effect, Effect::None, "{name} enqueues work");
    }
}

#[test]
fn every_raw_function_and_status_is_known() {
    let table = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../gpucheck/src/library/names.rs"))
        .unwrap();
    let rows: BTreeSet<_> = table
        .lines()
        .map(|row| row.split([' ', ',']).filter(|word| !word.is_empty()).take(2).collect::<Vec<_>>().join(" "))
        .collect();
    let statuses = ["cudaError_enum", "cudaError", "nvrtcResult", "curandStatus", "cufftResult_t", "ncclResult_t"];
    let mut seen = (0, 0);
    for library in LIBRARIES.into_iter().chain(["cufile", "cutensor"]) {
        for item in items_in(&SOURCE.join(library).join("sys")) {
            match item {
                Item::Fn(function)
                    if matches!(function.vis, Visibility::Public(_))
                        && !function.sig.ident.to_string().contains("culib") =>
                {
                    check_function(library, &function.sig);
                    seen.0 += 1;
                }
                Item::Enum(status) if LIBRARIES.contains(&library) => {
                    let name = status.ident.to_string();
                    let is_status =
                        statuses.contains(&&*name) || name == format!("{}Status_t", library.trim_end_matches("lt"));
                    // gpucheck's features pin cuDNN 9, which numbers its statuses anew.
                    if !is_status
                        || status
                            .attrs
                            .iter()
                            .any(|attribute| attribute.to_token_stream().to_string().contains("cudnn-08"))
                    {
                        continue;
                    }
                    for variant in status.variants.iter().skip(1).filter(|variant| variant.ident != "ncclNumResults") {
                        let row =
                            format!("{} {}", variant.discriminant.as_ref().unwrap().1.to_token_stream(), variant.ident);
                        assert!(rows.contains(&row), "names.rs lacks `{row}`");
                        seen.1 += 1;
                    }
                }
                _ => {}
            }
        }
    }
    assert!(seen.0 > 2000 && seen.1 > 1000, "cudarc's layout has changed: saw only {seen:?} functions and statuses");
}
