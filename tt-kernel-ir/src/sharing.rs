//! Which buffers a program may declare to share memory.

use crate::program::{BufferDecl, Draft};
use crate::{Code, Diagnostic};

impl Draft {
    /// What is wrong with the `shares` of a declaration, if anything is.
    pub fn wrong_sharing(&self, buffer: &BufferDecl) -> Option<Diagnostic> {
        let name = &buffer.name;
        let other = buffer.shares.as_ref()?;
        let wrong = |message: String, help: String| Some(Diagnostic::new(Code::Declaration, message).help(help));
        let Some(owner) = self.buffers.iter().find(|owner| owner.name == *other && other != name) else {
            let message = format!("`{name}` shares the memory of `{other}`, which is no other buffer of this program");
            return wrong(message, "name another of the program's `buffers`".into());
        };
        if let Some(third) = &owner.shares {
            let message = format!("`{name}` shares the memory of `{other}`, which shares that of `{third}`");
            return wrong(message, "let all but one of them name that one".into());
        }
        if let Some(moved) = [buffer, owner].into_iter().find(|buffer| buffer.slack.is_some()) {
            let message = format!("`{}` has slack, so it cannot share its memory", moved.name);
            return wrong(message, "remove the `slack` or the `shares`".into());
        }
        let params = self.kernels.iter().flat_map(|kernel| &kernel.function.params);
        let mut arrays = params.filter_map(|param| Some(param.name.split_once('[')?.0));
        let array = arrays.find(|array| array == name || array == other)?;
        wrong(
            format!("`{array}` is an array of buffers, so it cannot share its memory"),
            "declare each by itself".into(),
        )
    }

    pub(crate) fn check_sharing(&self) -> Result<(), Diagnostic> {
        let wrong = |buffer: &BufferDecl| Some(self.wrong_sharing(buffer)?.label(buffer.depth.location(), ""));
        self.buffers.iter().find_map(wrong).map_or(Ok(()), Err)
    }
}
