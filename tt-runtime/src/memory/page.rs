//! The contents of tensors and buffers.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

/// The bytes of one page, in device layout. Clones share them, so a transfer of whole pages copies nothing.
///
/// A page that the packer writes exists before its bytes do: a host thread fills it while the engine goes on.
#[derive(Clone, Debug)]
pub(crate) struct Page(Arc<OnceLock<Box<[u8]>>>);

/// The right to fill a pending page.
pub(crate) struct Blank {
    page: Page,
    /// The bytes of an old page. New ones are allocated by the thread that fills them.
    room: Cell<Option<Box<[u8]>>>,
}

impl Blank {
    /// Room for the page's `bytes` bytes. It may hold anything.
    pub fn take_room(&self, bytes: u32) -> Box<[u8]> {
        self.room.take().filter(|room| room.len() == bytes as usize).unwrap_or_else(|| vec![0; bytes as usize].into())
    }

    /// Shows `visit` the old bytes that [`Self::take_room`] may return.
    pub fn show_room(&self, visit: impl FnOnce(&[u8])) {
        if let Some(room) = self.room.take() {
            visit(&room);
            self.room.set(Some(room));
        }
    }

    pub fn fill(&self, bytes: Box<[u8]>) {
        self.page.0.get_or_init(|| bytes);
    }
}

impl Page {
    pub fn from_bytes(bytes: Box<[u8]>) -> Self {
        Self(Arc::new(bytes.into()))
    }

    pub fn zeroed(bytes: u32) -> Self {
        Self::from_bytes(vec![0; bytes as usize].into())
    }

    /// A page that is pending until its blank is filled.
    pub(super) fn pending() -> (Self, Blank) {
        let page = Self(Arc::default());
        (page.clone(), Blank { page, room: Cell::new(None) })
    }

    /// The same, made of this page and the room of its bytes, unless it is shared.
    #[inline]
    pub(super) fn recycle(mut self) -> Option<(Self, Blank)> {
        let room = Cell::new(Arc::get_mut(&mut self.0)?.take());
        Some((self.clone(), Blank { page: self, room }))
    }

    pub fn is_ready(&self) -> bool {
        self.0.get().is_some()
    }

    /// Its bytes, or none while it is pending.
    pub fn bytes_so_far(&self) -> &[u8] {
        self.0.get().map_or(&[], |bytes| bytes)
    }

    /// Blocks while the page is pending.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.0.get().unwrap_or_else(|| self.0.wait())
    }

    /// The bytes, to change them. They are copied first if the page is shared.
    pub fn make_mut(&mut self) -> &mut [u8] {
        if Arc::get_mut(&mut self.0).is_none() {
            *self = Self::from_bytes(self.bytes().into());
        }
        Arc::get_mut(&mut self.0).and_then(OnceLock::get_mut).expect("a page is changed only once its math is done")
    }
}

/// The bits of an element, from its bytes.
#[inline]
pub(crate) fn bits_of(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u32::from(*byte))
}
