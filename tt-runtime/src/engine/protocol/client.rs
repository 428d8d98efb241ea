//! A router of the fabric has one client at a time.

use crate::order::{Access, Thread};

/// The worker's end of a router.
#[derive(Clone, Copy, Default)]
pub(in crate::engine) struct Client {
    /// The last `connect` or `close`.
    pub last: Option<Access>,
    /// Whether that was a `connect`.
    pub is_open: bool,
    /// The thread that is waiting for a slot.
    pub waiter: Option<Thread>,
}

impl Client {
    pub fn connect(&mut self, access: Access) {
        self.last = Some(access);
        self.is_open = true;
    }

    pub fn close(&mut self, access: Access) {
        self.last = Some(access);
        self.is_open = false;
    }
}
