//! How far long work has got.

use std::cell::RefCell;
use std::rc::Rc;

/// How far some long work has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is going on: `compiling`, `checking` or `running`.
    pub work: &'static str,
    /// How many of the model's steps are done.
    pub done: usize,
    /// How many there are.
    pub total: usize,
}

type Listener = Rc<dyn Fn(Progress)>;

thread_local! {
    static LISTENER: RefCell<Option<Listener>> = const { RefCell::new(None) };
}

/// Does `work`, and tells `listener` of each step that it compiles, checks or runs on this thread.
pub fn with_progress<T>(listener: impl Fn(Progress) + 'static, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Listener>);

    impl Drop for Restore {
        fn drop(&mut self) {
            LISTENER.set(self.0.take());
        }
    }

    let _earlier = Restore(LISTENER.replace(Some(Rc::new(listener))));
    work()
}

pub(crate) fn report(work: &'static str, done: usize, total: usize) {
    if let Some(listener) = LISTENER.with_borrow(Clone::clone) {
        listener(Progress { work, done, total });
    }
}
