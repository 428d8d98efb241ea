//! Source files, which are scanned once in a process.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::items::{Item, items};

/// Stands for items that cannot be read. It calls an unknown macro, so it may define any name.
pub(super) const UNREAD: &str = "unread!();";

thread_local! {
    /// The text is read again for each macro, since an editor's process outlives many changes.
    static SCANNED: RefCell<HashMap<PathBuf, Rc<File>>> = RefCell::default();
}

/// The text of a file or of some items, and those items.
pub(crate) struct File {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    pub(crate) items: Vec<Rc<Item>>,
}

impl File {
    pub(crate) fn new(path: PathBuf, text: String) -> Rc<Self> {
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        Rc::new(Self { path, items: items(&text, start..text.len()), text })
    }

    /// Stands for a file that cannot be read.
    pub(super) fn unread() -> Rc<Self> {
        Self::new(PathBuf::new(), UNREAD.into())
    }

    /// The file at `path`, or its replacement in `overlay`.
    pub(crate) fn read(path: &Path, overlay: &[(PathBuf, String)]) -> Option<Rc<Self>> {
        let text = match overlay.iter().find(|(replaced, _)| is_same_file(replaced, path)) {
            Some((_, text)) => text.clone(),
            None => std::fs::read_to_string(path).ok()?,
        };
        SCANNED.with_borrow_mut(|scanned| {
            if scanned.get(path).is_none_or(|file| file.text != text) {
                scanned.insert(path.into(), Self::new(path.into(), text));
            }
            scanned.get(path).cloned()
        })
    }

    /// The items between the braces of `item`.
    pub(crate) fn members<'a>(&self, item: &'a Item) -> &'a [Rc<Item>] {
        item.members.get_or_init(|| item.body.clone().map_or_else(Vec::new, |body| items(&self.text, body)))
    }

    /// The offset of a line, counted from 1, and a character in it, counted from 0.
    pub(super) fn offset(&self, line: usize, column: usize) -> Option<usize> {
        let start: usize = self.text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
        Some(start + self.text[start..].char_indices().nth(column)?.0)
    }

    /// The text of `range`, after as much space as puts it on its own line and column.
    pub(crate) fn in_place(&self, range: Range<usize>) -> String {
        let before = &self.text[..range.start];
        let line = before.rsplit_once('\n').map_or(before, |(_, line)| line);
        "\n".repeat(before.matches('\n').count()) + &" ".repeat(line.chars().count()) + &self.text[range]
    }
}

pub(super) fn is_same_file(a: &Path, b: &Path) -> bool {
    a == b || a.file_name() == b.file_name() && a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
