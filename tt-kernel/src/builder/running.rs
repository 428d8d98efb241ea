//! Which program's closure is running on this thread.
//!
//! Rust lets the closure of one program's kernel use the body or a variable of another. The call would be recorded in
//! that other program, and be missing from this one.

use std::cell::Cell;

use super::{Caller, ProgramBuilder};

#[derive(Clone, Copy)]
struct Closure {
    /// Only compared. The closure borrows the program, so that stays where it is.
    program: *const ProgramBuilder,
    /// The first call in it that went to another program.
    stray_call: Option<Caller>,
}

thread_local! {
    static INNERMOST: Cell<Option<Closure>> = const { Cell::new(None) };
}

/// Puts the outer closure back, even if the user's code panics.
struct Outer(Option<Closure>);

impl Drop for Outer {
    fn drop(&mut self) {
        INNERMOST.set(self.0);
    }
}

/// Runs a closure of `program`. Returns its result, and the first call in it that went to another program.
pub(super) fn run<T>(program: &ProgramBuilder, closure: impl FnOnce() -> T) -> (T, Option<Caller>) {
    let _outer = Outer(INNERMOST.replace(Some(Closure { program, stray_call: None })));
    let result = closure();
    (result, INNERMOST.get().expect("it was set above").stray_call)
}

/// Whether a call that goes to `program` is made in the closure of another, which then remembers it.
pub(super) fn is_stray(program: &ProgramBuilder, caller: Caller) -> bool {
    let Some(mut other) = INNERMOST.get().filter(|closure| !std::ptr::eq(closure.program, program)) else {
        return false;
    };
    other.stray_call.get_or_insert(caller);
    INNERMOST.set(Some(other));
    true
}
