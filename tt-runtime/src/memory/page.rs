//! The contents of tensors.

use std::sync::Arc;

/// The bytes of one page, in device layout. They never change, so a clone shares them.
#[derive(Clone, Debug)]
pub(crate) struct Page(Arc<Box<[u8]>>);

impl Page {
    pub fn from_bytes(bytes: Box<[u8]>) -> Self {
        Self(Arc::new(bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}
