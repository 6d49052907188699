//! Shortens a call or a name for a report.

use std::borrow::Cow;

/// At most that many characters. The middle goes, since a chain of methods ends in the one that matters.
#[must_use]
pub fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    let len = text.chars().count();
    let end_len = most / 3;
    if len <= most {
        return text.into();
    }
    text.chars().take(most - end_len - 1).chain(['…']).chain(text.chars().skip(len - end_len)).collect()
}
