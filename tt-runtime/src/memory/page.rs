//! The contents of tensors and buffers.

use std::sync::{Arc, OnceLock};

/// The bytes of one page, in device layout. Clones share them, so a transfer of whole pages copies nothing.
///
/// A page that the packer writes exists before its bytes do: a host thread fills it while the engine goes on.
#[derive(Clone, Debug)]
pub(crate) struct Page(Arc<OnceLock<Box<[u8]>>>);

impl Page {
    pub fn from_bytes(bytes: Box<[u8]>) -> Self {
        Self(Arc::new(bytes.into()))
    }

    pub fn zeroed(bytes: u32) -> Self {
        Self::from_bytes(vec![0; bytes as usize].into())
    }

    /// A page whose bytes come later, through [`Self::fill`].
    pub fn pending() -> Self {
        Self(Arc::default())
    }

    pub fn fill(&self, bytes: Box<[u8]>) {
        self.0.get_or_init(|| bytes);
    }

    pub fn is_ready(&self) -> bool {
        self.0.get().is_some()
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
        Arc::get_mut(&mut self.0).and_then(OnceLock::get_mut).map(|bytes| &mut bytes[..]).unwrap_or_default()
    }
}
