//! What `statuses(..)` adds to an expansion.

use crate::tokens::{generated_at, Support};
use gpucheck_syntax::Bindings;
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::Path;

/// ```text
/// statuses: &[ForeignStatus::new(Library::Hip, |status: hipError_t| status as i32)],
/// ```
pub fn field(bindings: &Bindings, support: &Support) -> Option<TokenStream> {
    let entry = |status: &Path| {
        let span = generated_at(status.span());
        let library = Ident::new(bindings.library_of_status(status).unwrap_or("Other"), span);
        quote_spanned!(span=> #support::ForeignStatus::new(#support::Library::#library, |status: #status| status as i32))
    };
    let entries = bindings.statuses.iter().map(entry);
    (!bindings.statuses.is_empty()).then(|| quote!(statuses: &[#(#entries),*],))
}

/// ```text
/// value   Compared::<hipError_t, _>::new(value).__mark()
/// ```
pub fn marked(value: TokenStream, statuses: &[Path], support: &Support, span: proc_macro2::Span) -> TokenStream {
    statuses
        .iter()
        .fold(value, |value, status| quote_spanned!(span=> #support::Compared::<#status, _>::new(#value).__mark()))
}
