//! Messages that are about the run, and cargo's settings for them.

use annotate_snippets::{Group, Level, Renderer};
use gpucheck_syntax::printable;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_QUIET: AtomicBool = AtomicBool::new(false);

pub fn set_quiet(is_quiet: bool) {
    IS_QUIET.store(is_quiet, Relaxed);
}

/// Findings, advice and errors are printed all the same.
pub fn is_quiet() -> bool {
    IS_QUIET.load(Relaxed)
}

pub fn print_error(error: &anyhow::Error) {
    print(Level::ERROR, &format!("{error:#}"));
}

pub fn print_aside(level: Level<'_>, message: &str) {
    if !is_quiet() {
        print(level, message);
    }
}

fn print(level: Level<'_>, message: &str) {
    let message = printable_lines(message);
    let text = Renderer::styled().render(&[Group::with_title(level.primary_title(&message))]);
    _ = writeln!(anstream::stderr(), "{text}");
}

pub fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}
