//! Chooses the fewest items that cover a file's calls. Of two that cover the same, it takes the inner one.

use crate::scan::items::Items;

/// What it takes to cover all that is inside an item.
#[derive(Clone, Default)]
struct Need {
    lines: Vec<usize>,
    /// A call is left for this item or one further out.
    is_open: bool,
}

/// The lines that the attribute goes above, in order. `with_calls` are the innermost items around the calls.
pub fn lines(items: &Items, with_calls: impl Iterator<Item = usize>) -> Vec<usize> {
    let (mut needs, mut lines) = (vec![Need::default(); items.0.len()], Vec::new());
    with_calls.for_each(|item| needs[item].is_open = true);
    // Children come after their parent.
    for (index, item) in items.0.iter().enumerate().rev() {
        let mut need = std::mem::take(&mut needs[index]);
        if let Some(line) = item.attribute_line.filter(|_| need.is_open || need.lines.len() > 1) {
            need = Need { lines: vec![line], is_open: false };
        }
        match item.parent {
            Some(parent) => {
                needs[parent].lines.append(&mut need.lines);
                needs[parent].is_open |= need.is_open;
            }
            None => lines.append(&mut need.lines),
        }
    }
    lines.sort_unstable();
    lines
}
