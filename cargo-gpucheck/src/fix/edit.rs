//! Adds lines to a file, and changes no other byte.

use crate::source::Source;
use anyhow::{Context, ensure};
use std::fs;
use std::io::Write;
use std::path::Path;

/// `lines` are in order.
pub fn add_above(source: &Source, lines: &[usize], addition: &str) -> anyhow::Result<()> {
    let (mut text, mut copied) = (String::new(), 0);
    for &number in lines {
        let (line, start) = (source.line(number), source.start_of(number));
        let indentation = &line[..line.len() - line.trim_start().len()];
        // The last line may have no ending.
        let model = if line.ends_with('\n') { line } else { source.line(number.max(2) - 1) };
        let ending = if model.ends_with("\r\n") { "\r\n" } else { "\n" };
        text.extend([&source.text[copied..start], indentation, addition, ending]);
        copied = start;
    }
    text += &source.text[copied..];
    replace(source, &text).with_context(|| format!("{} is left as it was", source.name))
}

/// By a rename, so that the file is never half-written.
fn replace(source: &Source, text: &str) -> anyhow::Result<()> {
    let permissions = fs::metadata(&source.path)?.permissions();
    ensure!(!permissions.readonly(), "it is read-only");
    let mut new = tempfile::NamedTempFile::new_in(source.path.parent().unwrap_or(Path::new(".")))?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(permissions)?;
    new.as_file().sync_all()?;
    ensure!(fs::read(&source.path)? == source.text.as_bytes(), "it has changed since it was read");
    new.persist(&source.path)?;
    Ok(())
}
