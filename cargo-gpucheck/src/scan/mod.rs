//! Turns one file into plain data. Whether a call is a GPU's is decided later, from all of a package's files.

pub mod calls;
pub mod items;
pub mod links;
pub mod names;
mod tokens;

use crate::source::{Extent, Source, extent_of};
use calls::Candidate;
use items::Items;
use links::Link;
use names::Names;
use proc_macro2::TokenStream;

#[derive(Default)]
pub struct Scan {
    /// In the order of the text.
    pub candidates: Vec<Candidate>,
    pub items: Items,
    pub links: Vec<Link>,
    pub names: Names,
}

/// What a file holds, by the way that it is reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Items,
    /// What `include!` puts into a function, where no attribute sees it.
    Expression,
}

pub struct SyntaxError {
    pub message: String,
    pub extent: Extent,
}

pub fn scan(source: &Source, content: Content) -> Result<Scan, SyntaxError> {
    let scan = match content {
        Content::Items => syn::parse_file(source.code()).map(|file| of_items(file, source)),
        Content::Expression => syn::parse_str(source.code()).map(of_expression),
    };
    let scan = scan.map_err(|error| SyntaxError { message: error.to_string(), extent: extent_of(error.span()) });
    // proc-macro2 would otherwise keep every file's text. No span is left by now.
    proc_macro2::extra::invalidate_current_thread_spans();
    scan
}

fn of_items(file: syn::File, source: &Source) -> Scan {
    let names = Names::of(&file);
    let (items, links) = (Items::of(&file, source, &names), links::of(&file));
    let mut candidates = calls::of(file, &names);
    candidates.sort_by_key(|candidate| candidate.extent.start);
    Scan { candidates, items, links, names }
}

fn of_expression(tokens: TokenStream) -> Scan {
    let invocation: syn::Macro = syn::parse_quote!(include!(#tokens));
    let names = Names::of(&syn::parse_quote!(#invocation;));
    Scan { candidates: tokens::calls_in(&invocation, None, &names), names, ..Scan::default() }
}
