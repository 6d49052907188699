//! What the commands have to say about a place, and how that is printed.

use crate::cli::Format;
use crate::source::{Extent, Source};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use proc_macro2::LineColumn;
use serde_json::json;
use std::io::Write;
use std::ops::Range;

/// In the order that they are printed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    DroppedStatus,
    UncheckedCall,
    InMacro,
    OptionMissing,
    FeatureOff,
    OtherCudarc,
    UnreadFile,
}

pub struct Finding {
    pub kind: Kind,
    pub message: String,
    pub help: Option<String>,
    /// The name of the function that is called.
    pub call: Option<String>,
    /// That of the function that it stands in.
    pub function: Option<String>,
    place: Option<Excerpt>,
}

struct Excerpt {
    file: String,
    start: LineColumn,
    line: String,
    /// The bytes of the line that are meant.
    marked: Range<usize>,
}

impl Finding {
    pub fn new(kind: Kind, message: String) -> Self {
        Self { kind, message, help: None, call: None, function: None, place: None }
    }

    pub fn at(self, source: &Source, &Range { start, end }: &Extent) -> Self {
        let line = source.line(start.line).trim_end();
        let offset = |place: LineColumn| source.before(place).len().min(line.len());
        let marked = offset(start)..if end.line == start.line { offset(end) } else { line.len() };
        Self { place: Some(Excerpt { file: source.name.clone(), start, line: line.into(), marked }), ..self }
    }

    /// With colours, which `anstream` takes out where they do not belong.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Human => self.as_rustc(&Renderer::styled()) + "\n",
            Format::Short => self.as_rustc(&Renderer::styled().short_message(true)),
            Format::Json => self.as_json().to_string(),
        }
    }

    fn as_rustc(&self, renderer: &Renderer) -> String {
        let level = if self.kind == Kind::UnreadFile { Level::ERROR } else { Level::WARNING };
        let snippet = self.place.as_ref().map(|place| {
            let mark = AnnotationKind::Primary.span(place.marked.clone());
            Snippet::source(&place.line).path(&place.file).line_start(place.start.line).annotation(mark)
        });
        let help = self.help.as_ref().map(|help| Level::HELP.message(help));
        renderer.render(&[level.primary_title(&self.message).elements(snippet).elements(help)])
    }

    fn as_json(&self) -> serde_json::Value {
        let place = self.place.as_ref();
        json!({
            "reason": "finding",
            "kind": match self.kind {
                Kind::DroppedStatus => "dropped-status",
                Kind::UncheckedCall => "unchecked-call",
                Kind::InMacro => "in-macro",
                Kind::OptionMissing => "option-missing",
                Kind::FeatureOff => "feature-off",
                Kind::OtherCudarc => "other-cudarc",
                Kind::UnreadFile => "unread-file",
            },
            "message": self.message,
            "help": self.help,
            "file": place.map(|place| &place.file),
            "line": place.map(|place| place.start.line),
            "column": place.map(|place| place.start.column + 1),
            "call": self.call,
            "function": self.function,
            "rendered": self.as_rustc(&Renderer::plain()),
        })
    }
}

pub fn print_error(error: &anyhow::Error) {
    print_aside(Level::ERROR, &format!("{error:#}"));
}

/// For what is about the run, and no finding.
pub fn print_aside(level: Level<'_>, message: &str) {
    let text = Renderer::styled().render(&[Group::with_title(level.primary_title(message))]);
    _ = writeln!(anstream::stderr(), "{text}");
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
