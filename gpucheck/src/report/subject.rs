//! What a call was given, kept only to explain its failure.

use crate::backend::module::Container;
use std::ffi::CString;
use std::path::PathBuf;

#[derive(Default)]
pub(crate) enum Subject {
    #[default]
    Nothing,
    Free(Pointer),
    Copy(CopyEnds),
    Lookup(Option<Container>, Option<String>),
    /// It gives what was to be loaded.
    Image(Box<dyn FnOnce() -> Option<Image> + Send + Sync>),
    Matrices(Matrices),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Image {
    Bytes(Vec<u8>),
    File(PathBuf),
}

impl Image {
    /// Up to its first NUL, as the driver reads it. A binary image has one in its header, and the driver
    /// would read past so short a copy.
    pub(super) fn into_ptx(self) -> Option<CString> {
        let bytes = match self {
            Self::Bytes(bytes) => bytes,
            Self::File(path) => std::fs::read(path).ok()?,
        };
        let text = CString::new(bytes.split(|&byte| byte == 0).next()?).ok()?;
        text.to_string_lossy().contains(".version").then_some(text)
    }
}

/// The kind of memory that a call takes an address for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expected {
    Device,
    Host,
    Pinned,
    Either,
}

#[derive(Clone, Copy)]
pub(crate) struct Pointer {
    pub address: u64,
    pub expected: Expected,
}

/// A fill has no source.
#[derive(Clone, Copy, Default)]
pub(crate) struct CopyEnds {
    pub to: Option<Pointer>,
    pub from: Option<Pointer>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
    /// Other bindings have a `dim3` of their own.
    pub is_known: bool,
}

impl Shape {
    #[inline]
    pub(crate) fn new(grid: [u32; 3], block: [u32; 3], shared_bytes: usize) -> Self {
        Self { grid, block, shared_bytes, is_known: true }
    }

    pub(super) fn threads(&self) -> u128 {
        self.block.iter().map(|&axis| u128::from(axis)).product()
    }
}

/// A product of an m × k and a k × n matrix, each stored by columns.
#[derive(Clone, Copy)]
pub struct Matrices {
    pub(crate) m_n_k: [i32; 3],
    pub(crate) are_transposed: [bool; 2],
    /// Those of A, B and C.
    pub(crate) leading: [i32; 3],
}
