//! Going to DRAM when L1 is short.
//!
//! A result is placed like its operand, and so are the tensors between an operation's launches. Nobody asked for those
//! places, so they must never be why an operation fails.

use tt_runtime::{Code, DataFormat, Placement, Result};

use crate::storage::{Pages, Rows, Tiles};
use crate::{Context, Storage, Tensor};

/// The L1 that such a tensor leaves to the buffers of later launches.
const BUFFER_BYTES: u64 = 128 << 10;

impl Context {
    /// `storage`, or the same interleaved in DRAM if L1 is too short for a tensor of `shape`.
    pub(crate) fn with_room(&self, shape: &[usize], storage: Storage) -> Storage {
        if storage.placement.is_in_dram() {
            return storage;
        }
        let is_short = match Pages::allocate(self.device(), shape, storage) {
            Ok(_trial) => self.free_l1() < BUFFER_BYTES,
            // The caller's own allocation reports any other error.
            Err(error) => error.code() == Code::OutOfMemory,
        };
        if is_short { storage.placed(Placement::Dram) } else { storage }
    }

    /// Tiles at `placement`, if there is room.
    pub(crate) fn allocate_tiles(&self, format: DataFormat, shape: &[usize], placement: Placement) -> Result<Tiles> {
        let storage = self.with_room(shape, Storage::new(format).placed(placement));
        self.device().alloc_as(format, shape, storage.placement)
    }

    /// Rows at `placement`, if there is room.
    pub(crate) fn allocate_rows(&self, format: DataFormat, shape: &[usize], placement: Placement) -> Result<Rows> {
        let storage = self.with_room(shape, Storage::new(format).row_major().placed(placement));
        self.device().alloc_as(format, shape, storage.placement)
    }
}

impl Tensor {
    /// [`to`](Self::to) a storage that an operation has chosen, if there is room.
    pub(crate) fn to_with_room(&self, storage: Storage) -> Result<Self> {
        if self.is_empty() {
            return self.to(storage);
        }
        let storage = self.resolve(storage)?;
        self.to(if storage == self.storage() { storage } else { self.context.with_room(&self.shape, storage) })
    }

    /// The same for another placement.
    pub(crate) fn placed_with_room(&self, placement: Placement) -> Result<Self> {
        self.to_with_room(self.storage().placed(placement))
    }

    /// Tiles that are interleaved in this tensor's memory, if there is room.
    pub(crate) fn allocate_interleaved(&self, shape: &[usize], format: DataFormat) -> Result<Tiles> {
        self.context.allocate_tiles(format, shape, self.storage().interleaved().placement)
    }
}
