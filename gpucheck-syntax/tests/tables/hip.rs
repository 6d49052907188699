//! HIP's functions and statuses, from bindings and from the installed header.

use crate::{source, statuses};
use gpucheck_syntax::Parameter;
use gpucheck_syntax::tables::c::{self, Listing};
use std::collections::BTreeSet;
use std::process::Command;
use syn::Item;

/// The text of every version's bindings, without attributes.
fn bindings() -> String {
    let files = std::fs::read_dir(source::folder_of("cubecl-hip-sys").join("bindings")).unwrap();
    let text: String = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    text.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect()
}

/// Each distinct declaration that starts with `start`, without that and its semicolon.
fn declarations<'a>(text: &'a str, start: &str) -> BTreeSet<&'a str> {
    text.split(start).skip(1).filter_map(|rest| Some(rest.split_once(';')?.0)).collect()
}

fn is_listed_name(name: &str) -> bool {
    c::library_of(name).is_some_and(|(library, _)| library.prefix == "hip")
        && c::without_per_thread_suffix(name) == name
}

/// Its functions and type aliases.
pub fn items() -> Vec<Item> {
    let text = bindings();
    let functions = declarations(&text, "pub fn hip").into_iter().map(|rest| format!("fn hip{rest} {{}}"));
    let aliases = declarations(&text, "pub type hip").into_iter().map(|rest| format!("type hip{rest};"));
    let items = functions.chain(aliases).map(|item| syn::parse_str(&item).unwrap());
    items.filter(|item| !matches!(item, Item::Fn(one) if !is_listed_name(&one.sig.ident.to_string()))).collect()
}

/// `number NAME` for each failure among `NAME = number`. `hipErrorTbd` only marks the end.
fn failures<'a>(definitions: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let definitions = definitions.into_iter().filter_map(|one| one.split_once('='));
    let rows =
        definitions.map(|(name, number)| format!("{} {}", number.trim(), name.split(':').next().unwrap().trim()));
    rows.filter(|row| row.contains(" hipError") && !row.ends_with("Tbd")).collect()
}

#[test]
fn every_status_of_the_bindings_is_listed() {
    let listed: BTreeSet<_> = statuses::in_gpucheck("HIP").into_keys().collect();
    assert_eq!(listed, failures(declarations(&bindings(), "pub const hipError_t_")));
}

fn preprocessed_header() -> String {
    let arguments = "-E -P -x c -D__HIP_PLATFORM_AMD__ -include hip/hip_runtime_api.h /dev/null";
    let output = Command::new("cc").args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs HIP's headers"]
fn the_tables_agree_with_the_installed_header() {
    let header = preprocessed_header();
    let (variants, _) = header.split_once("} hipError_t;").unwrap();
    let in_header = failures(variants.rsplit_once('{').unwrap().1.split(','));
    let listed: BTreeSet<_> = statuses::in_gpucheck("HIP").into_keys().collect();
    assert!(in_header.len() > 60 && in_header.is_subset(&listed), "{:?}", in_header.difference(&listed));

    let functions = header.split(';').filter_map(|one| one.rsplit_once("hipError_t hip")?.1.split_once('('));
    let (mut compared, mut unlisted) = (0, Vec::new());
    for (name, parameters) in functions.map(|(name, parameters)| (format!("hip{}", name.trim()), parameters)) {
        let parameters = parameters.trim_end().trim_end_matches(')').split(',').map(str::trim);
        let parameters: Vec<_> = parameters.filter(|one| !["", "void"].contains(one)).collect();
        let listing = c::library_of(&name).and_then(|(hip, _)| hip.listing(c::without_per_thread_suffix(&name)));
        let Some(Listing::Status(signature)) = listing else {
            unlisted.push(name);
            continue;
        };
        assert_eq!(signature.parameters.len(), parameters.len(), "{name}");
        for (declared, listed) in parameters.iter().zip(&signature.parameters) {
            let is_pointer = declared.contains('*');
            assert_eq!(declared.contains("hipStream_t") && !is_pointer, *listed == Parameter::Stream, "{name}");
            assert!(!is_pointer || !matches!(listed, Parameter::Value | Parameter::Bytes), "{name}: {declared}");
            assert!(*listed != Parameter::Bytes || declared.starts_with("size_t"), "{name}: {declared}");
        }
        compared += 1;
    }
    // Those that later headers have renamed or dropped do nothing that gpucheck tracks.
    let is_tracked =
        |name: &String| ["Launch", "Alloc", "Free", "Memcpy", "Memset"].iter().any(|word| name.contains(word));
    assert!(compared > 250 && !unlisted.iter().any(is_tracked), "{compared} compared; unlisted: {unlisted:?}");
}
