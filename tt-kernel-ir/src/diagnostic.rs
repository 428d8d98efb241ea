//! One form for the errors of every level, printed the way rustc prints its own.

use std::fmt;
use std::sync::Arc;

use crate::Code;

/// A place in a kernel's source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Location {
    /// The file, as the compiler named it.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: u32,
    /// The column in characters, from 1.
    pub column: u32,
    /// How many characters of the line are meant.
    pub width: u32,
    /// The whole line, or nothing if the source could not be read.
    pub text: Arc<str>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// A source line that takes part in an error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Label {
    /// Where.
    pub location: Location,
    /// What happens there. May be empty.
    pub message: String,
}

/// An error: what went wrong, where, and what to do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The kind of mistake.
    pub code: Code,
    /// One line that names the cause.
    pub message: String,
    /// The lines involved, the culprit first.
    pub labels: Vec<Label>,
    /// Further facts.
    pub notes: Vec<String>,
    /// The fix.
    pub help: Option<String>,
}

impl Diagnostic {
    /// An error with nothing but its message.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), labels: Vec::new(), notes: Vec::new(), help: None }
    }

    /// Adds a source line.
    #[must_use]
    pub fn label(mut self, location: &Location, message: impl Into<String>) -> Self {
        self.labels.push(Label { location: location.clone(), message: message.into() });
        self
    }

    /// Adds a fact.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Sets the fix.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

impl std::error::Error for Diagnostic {}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error[{}]: {}", self.code, self.message)?;
        let gutter = self.labels.iter().map(|label| label.location.line.to_string().len()).max().unwrap_or(1);
        let blank = " ".repeat(gutter);
        for (index, label @ Label { location, message }) in self.labels.iter().enumerate() {
            if self.labels[..index].contains(label) {
                continue;
            }
            let (arrow, mark) = if index == 0 { ("-->", "^") } else { (":::", "-") };
            write!(f, "\n{blank}{arrow} {location}")?;
            if location.text.is_empty() {
                write!(f, "{}{message}", if message.is_empty() { "" } else { ": " })?;
                continue;
            }
            write!(f, "\n{blank} |")?;
            let shown = |text: &str| text.replace('\t', "    ");
            let before: String = location.text.chars().take(location.column.saturating_sub(1) as usize).collect();
            let indent = " ".repeat(shown(&before).chars().count());
            let underline = format!("{indent}{} {message}", mark.repeat(location.width.max(1) as usize));
            write!(f, "\n{:gutter$} | {}\n{blank} | {}", location.line, shown(&location.text), underline.trim_end())?;
        }
        let notes = self.notes.iter().map(|note| ("note", note));
        for (kind, text) in notes.chain(self.help.iter().map(|help| ("help", help))) {
            write!(f, "\n{blank} = {kind}: {}", text.replace('\n', &format!("\n{blank}         ")))?;
        }
        Ok(())
    }
}
