//! The names that a user gives to parts of a model.

use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use crate::context::lock;

/// One use of a label. Two uses of the same text are different allocations, which is how a trace tells them apart.
pub(super) type LabelText = Arc<str>;

/// The labels that are in force on a context, in the order in which they were made.
#[derive(Clone, Default)]
pub(crate) struct OpenLabels(Arc<Mutex<Vec<(ThreadId, LabelText)>>>);

impl OpenLabels {
    /// Those that this thread has made, the outermost first.
    pub(super) fn current(&self) -> Vec<LabelText> {
        let here = thread::current().id();
        lock(&self.0).iter().filter(|(thread, _)| *thread == here).map(|(_, text)| Arc::clone(text)).collect()
    }
}

/// Keeps a label of [`Context::label`](crate::Context::label) in force until it is dropped.
#[must_use = "a label ends when this is dropped; bind it with `let _label = ...`"]
pub struct LabelGuard {
    text: LabelText,
    contexts: Vec<OpenLabels>,
}

impl LabelGuard {
    pub(crate) fn new<'a>(text: &str, contexts: impl IntoIterator<Item = &'a OpenLabels>) -> Self {
        let guard = Self { text: text.into(), contexts: contexts.into_iter().cloned().collect() };
        for labels in &guard.contexts {
            lock(&labels.0).push((thread::current().id(), Arc::clone(&guard.text)));
        }
        guard
    }
}

impl Drop for LabelGuard {
    fn drop(&mut self) {
        for labels in &self.contexts {
            lock(&labels.0).retain(|(_, text)| !Arc::ptr_eq(text, &self.text));
        }
    }
}

impl std::fmt::Debug for LabelGuard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("LabelGuard").field(&self.text).finish()
    }
}
