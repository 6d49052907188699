//! Finds the nominated calls in an item, and what becomes of their values.
//!
//! The walk decides what counts, and hands that to a [`Visitor`], which may list it or rewrite it in place. The walk
//! itself only makes room for what the visitor gives: it inserts statements, and puts a block around a value.

mod body;
mod builders;
mod discard;
mod expression;
mod function;
mod items;
mod known_macros;
mod nominate;
mod position;
mod state;
mod visitor;

use crate::Options;
pub use crate::macro_names::{EXPLICIT_CHECKS, is_known_macro};
pub use body::Body;
pub use items::options_among;
use syn::{Expr, Item};
pub use visitor::{FoundCall, Surroundings, Visitor};

/// Walks every function in the item, as `#[gpu_checked]` with these options would.
pub fn item(item: &mut Item, options: &Options, visitor: &mut dyn Visitor) {
    items::walk(item, options, visitor);
}

/// The nominated calls in an item.
#[must_use]
pub fn calls_in(item: &Item, options: &Options) -> Vec<FoundCall> {
    struct Collector(Vec<FoundCall>);
    impl Visitor for Collector {
        fn call(&mut self, _: &mut Expr, found: FoundCall) {
            self.0.push(found);
        }
    }
    let mut collector = Collector(Vec::new());
    items::walk(&mut item.clone(), options, &mut collector);
    collector.0
}
