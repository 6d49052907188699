//! The functions and methods of cudarc's `result` and safe layers that can fail.
//!
//! A row is a name, `function` or `method`, the module or type that owns it, its library, its
//! [`Rarity`] and its [`Signature`]. Or it is a name and `type` or `module`.

use super::{Columns, Signature, Table};

static TABLE: Table = Table::new(include_str!("cudarc.txt"));

/// How likely one of cudarc's names is to be something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rarity {
    /// `alloc_zeros`, `CudaContext::new`
    Distinctive,
    /// `launch`, `wait`, `create`
    Common,
    /// `new`, `as_slice`: worth a look only where it is used as a `Result`.
    Everywhere,
}

/// One function or method.
#[derive(Clone, Debug)]
pub struct Row {
    /// Whether it takes `self`.
    pub is_method: bool,
    /// Its module, type or trait.
    pub owner: &'static str,
    /// Its variant of `gpucheck::Library`.
    pub library: &'static str,
    /// How rare the name is by itself.
    pub rarity: Rarity,
    /// What it does and takes.
    pub signature: Signature,
}

impl Row {
    fn parse(mut columns: Columns) -> Option<Self> {
        Some(Self {
            is_method: columns.next()? == "method",
            owner: columns.next()?,
            library: columns.next()?,
            rarity: match columns.next()? {
                "Distinctive" => Rarity::Distinctive,
                "Common" => Rarity::Common,
                _ => Rarity::Everywhere,
            },
            signature: Signature::parse(columns)?,
        })
    }
}

/// The rows with this name, kind and number of arguments.
#[must_use]
pub fn rows(name: &str, is_method: bool, arity: usize) -> Vec<Row> {
    let fits = |row: &Row| row.is_method == is_method && row.signature.parameters.len() == arity;
    TABLE.rows_named(name).filter_map(Row::parse).filter(fits).collect()
}

/// Whether cudarc has a public struct of this name.
#[must_use]
pub fn is_type(name: &str) -> bool {
    TABLE.rows_named(name).any(|mut columns| columns.next() == Some("type"))
}

/// Whether it is `result`, or a module inside that.
#[must_use]
pub fn is_module(name: &str) -> bool {
    TABLE.rows_named(name).any(|mut columns| columns.next() == Some("module"))
}

/// Whether it is the name of one of cudarc's errors.
#[must_use]
pub fn is_error(name: &str) -> bool {
    name == "CompileError" || (name.ends_with("Error") && is_type(name))
}
