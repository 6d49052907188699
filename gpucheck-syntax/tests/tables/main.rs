//! Generates the tables from cudarc's and HIP's bindings, and holds the committed ones against the result.
//!
//! The rules here go by patterns, which is safe because their output is a file that can be read:
//! after upgrading cudarc, rewrite the tables with `GPUCHECK_BLESS=1` and check each new row.

mod c_functions;
mod cudarc_layers;
mod hip;
mod source;
mod statuses;

use gpucheck_syntax::{ImpliedTarget, Parameter, Role};
use std::collections::BTreeSet;
use std::path::Path;

/// The last columns of a row.
fn signature_columns(role: Role, implied_target: ImpliedTarget, parameters: &[Parameter]) -> String {
    let target = (implied_target != ImpliedTarget::Unknown).then(|| format!("@{implied_target:?}"));
    let parameters = parameters.iter().map(|parameter| match parameter {
        Parameter::Value => "_".into(),
        Parameter::Pointer => "*".into(),
        other => format!("{other:?}"),
    });
    [format!("{role:?}")].into_iter().chain(target).chain(parameters).collect::<Vec<_>>().join(" ")
}

fn assert_table_is(file: &str, rows: &BTreeSet<String>) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tables").join(file);
    if std::env::var_os("GPUCHECK_BLESS").is_some() {
        std::fs::write(&path, rows.iter().flat_map(|row| [row, "\n"]).collect::<String>()).unwrap();
    }
    let committed = std::fs::read_to_string(&path).unwrap();
    let committed_rows = committed.lines().map(str::to_owned).collect();
    let differing: Vec<_> = rows.symmetric_difference(&committed_rows).collect();
    assert!(committed.lines().eq(rows), "{file} is out of date (GPUCHECK_BLESS=1 rewrites it): {differing:#?}");
}
