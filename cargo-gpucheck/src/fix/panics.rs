//! Where a dropped failure cannot be returned, and so goes to the fatal handler.

use super::Change;
use crate::scan::calls::OnFailure;
use crate::survey::GpuCall;
use std::collections::BTreeMap;

/// The crates whose errors convert from gpucheck's.
const TAKING_ANY_ERROR: [&str; 4] = ["anyhow", "color_eyre", "eyre", "gpucheck"];
/// No `From` can be written for these.
const PLAIN_ERRORS: [&str; 8] = ["CUresult", "String", "cudaError_t", "i32", "static", "str", "sys", "u32"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Panics {
    UnlessConverted,
    Surely,
}

/// One line for each function, with the place of its first such call.
pub fn functions(change: &Change<'_>) -> Vec<String> {
    let mut by_item = BTreeMap::new();
    for call in &change.calls {
        if let Some((item, panics)) = call.item.zip(panics(call, change)) {
            let (_, worst) = by_item.entry(item).or_insert((call.call.extent.start.line, panics));
            *worst = panics.max(*worst);
        }
    }
    let row = |(item, (line, panics)): (usize, (usize, Panics))| {
        let doubt =
            if panics == Panics::Surely { "" } else { ", unless its error has `From` for gpucheck's or cudarc's" };
        format!("{}:{}: {}{doubt}", change.file.source.name, change.moved(line), change.file.scan.items.0[item].name)
    };
    by_item.into_iter().map(row).collect()
}

fn panics(call: &GpuCall<'_>, change: &Change<'_>) -> Option<Panics> {
    let (path, error) = match &call.call.on_failure {
        OnFailure::GoesOn => return None,
        OnFailure::Panics => return Some(Panics::Surely),
        OnFailure::Leaves { path, error } => (path, error.as_ref()),
    };
    let (package, imports) = (&change.package.names, &change.file.scan.names.imports);
    let is_plain = |error: &Vec<String>| error.iter().all(|name| PLAIN_ERRORS.contains(&&**name));
    if !package.spelt_out(path).any(|name| name.ends_with("Result")) || error.is_some_and(is_plain) {
        return Some(Panics::Surely);
    }
    let written = error.unwrap_or(path);
    let imported = imports.get(&written[0]).into_iter().flatten();
    let names: Vec<_> = package.spelt_out(written).chain(imported.map(String::as_str)).collect();
    let has = |name: &str| names.contains(&name);
    let is_librarys_error = |library: &&str| has(&format!("{}Error", library.trim_end_matches("Lt")));
    let takes_any = (has("Box") && has("Error")) || (TAKING_ANY_ERROR.into_iter().any(has) && !has("cudarc"));
    (!takes_any && !call.call.info.libraries.iter().any(is_librarys_error)).then_some(Panics::UnlessConverted)
}
