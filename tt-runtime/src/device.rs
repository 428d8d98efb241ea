//! A modeled chip and its memory.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tt_kernel_ir::Cores;

use crate::backend::Backend;
use crate::chip::{Board, Chip};
use crate::error::Result;
use crate::memory::{AddressSpace, RecycledPages};
use crate::replay::LaunchCache;

/// A handle to a chip. Clones are the same device, and compare equal.
///
/// [`Device::open`] gives a modeled one. `tt_export::Metalium` gives one whose launches run on TT-Metalium.
///
/// ```
/// use tt_runtime::{Bf16, Board, Device};
///
/// let device = Device::open(Board::N150)?;
/// let values: Vec<f32> = (0..200).map(|n| n as f32).collect();
/// let tensor = device.upload::<Bf16>(&values, [5, 40])?;
/// assert_eq!(tensor.pages(), 2);
/// assert_eq!(device.download(&tensor)?, values);
/// # Ok::<(), tt_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<DeviceState>);

struct DeviceState {
    chip: Chip,
    space: Mutex<AddressSpace>,
    poison_padding: AtomicBool,
    /// What the last launch overwrote.
    recycled: Mutex<RecycledPages>,
    launch_cache: Mutex<LaunchCache>,
    /// Held while a launch runs.
    queue: Mutex<()>,
    /// It is `None` unless a recorder watches.
    seen: Mutex<Option<Seen>>,
    /// What runs the launches, unless the model does.
    backend: Option<Box<dyn Backend>>,
}

/// What has been done with tensors, by their keys.
#[derive(Debug, Default)]
pub struct Seen {
    /// Those that have been downloaded or cloned.
    pub downloads: HashSet<u64>,
    /// Those that a launch may have written, each with the count of its changes after the last such launch.
    pub launch_results: HashMap<u64, u64>,
    /// Whether the device has run a launch together with other chips.
    pub has_run_on_cluster: bool,
}

/// A device whose launches `backend` runs.
pub fn open_on_backend(board: Board, backend: Box<dyn Backend>) -> Device {
    Device::new(board, Some(backend))
}

impl Device {
    /// A new device with empty memory. The host's memory is used only for pages that are written.
    pub fn open(board: Board) -> Result<Self> {
        Ok(Self::new(board, None))
    }

    fn new(board: Board, backend: Option<Box<dyn Backend>>) -> Self {
        let chip = Chip::new(board);
        let space = Mutex::new(AddressSpace::new(&chip));
        let poison_padding = AtomicBool::new(false);
        Self(Arc::new(DeviceState {
            chip,
            space,
            poison_padding,
            recycled: Mutex::default(),
            launch_cache: Mutex::default(),
            queue: Mutex::default(),
            seen: Mutex::default(),
            backend,
        }))
    }

    /// The board that was opened.
    pub fn board(&self) -> Board {
        self.chip().board()
    }

    /// The chip's sizes and coordinates.
    pub fn chip(&self) -> &Chip {
        &self.0.chip
    }

    /// The cores that programs may use.
    pub fn grid(&self) -> Cores {
        self.chip().grid()
    }

    /// Bytes of DRAM that no tensor holds, over all banks.
    pub fn free_dram_bytes(&self) -> u64 {
        self.space().free_dram_bytes_per_bank() * u64::from(self.chip().dram_banks())
    }

    /// The L1 addresses that a program's circular buffers can take on each core: those below every L1 tensor.
    pub fn l1_for_buffers(&self) -> Range<u32> {
        self.space().l1_below_tensors()
    }

    /// Makes later uploads fill their padding with large values of both signs rather than zeros.
    ///
    /// On a card, padding holds whatever the last operation left there. No launch that passes can tell the
    /// difference, so this is for the data of an export, which then tests the same on Metalium.
    pub fn set_poison_padding(&self, poison: bool) {
        self.0.poison_padding.store(poison, Ordering::Relaxed);
    }

    /// Whether uploads fill their padding with poison.
    pub fn poison_padding(&self) -> bool {
        self.0.poison_padding.load(Ordering::Relaxed)
    }

    /// Limits the host's memory for the launches that the device remembers, and forgets those that it has.
    ///
    /// A launch that differs from an earlier one only in the values in its tensors is not simulated again. Its math and
    /// its checks of values are repeated on the new data, and [`verify`](Self::verify) answers at once. The results are
    /// the same either way, so 0 is only for measuring. A cluster keeps its launches with its first device.
    ///
    /// ```
    /// use tt_runtime::{Board, Device};
    ///
    /// let device = Device::open(Board::N150)?;
    /// device.set_launch_cache_limit(4 * device.launch_cache_limit());
    /// assert_eq!(device.launch_cache_limit(), 512 << 20);
    /// # Ok::<(), tt_runtime::Error>(())
    /// ```
    pub fn set_launch_cache_limit(&self, bytes: usize) {
        *self.launch_cache() = LaunchCache::new(bytes);
    }

    /// That limit in bytes, which is 128 MiB at first.
    pub fn launch_cache_limit(&self) -> usize {
        self.launch_cache().limit()
    }

    pub(crate) fn launch_cache(&self) -> MutexGuard<'_, LaunchCache> {
        self.0.launch_cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_seen(&self) -> MutexGuard<'_, Option<Seen>> {
        self.0.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts or stops noting what is done with its tensors, for a recorder.
    #[doc(hidden)]
    pub fn watch(&self, watch: bool) {
        *self.lock_seen() = watch.then(Seen::default);
    }

    /// Whether `test` holds for what has been noted.
    #[doc(hidden)]
    pub fn watched(&self, test: impl FnOnce(&Seen) -> bool) -> bool {
        self.lock_seen().as_ref().is_some_and(test)
    }

    pub(crate) fn note(&self, add: impl FnOnce(&mut Seen)) {
        if let Some(seen) = &mut *self.lock_seen() {
            add(seen);
        }
    }

    pub(crate) fn swap_recycled_pages(&self, recycled: RecycledPages) -> RecycledPages {
        std::mem::replace(&mut self.0.recycled.lock().unwrap_or_else(PoisonError::into_inner), recycled)
    }

    pub(crate) fn backend(&self) -> Option<&dyn Backend> {
        self.0.backend.as_deref()
    }

    /// Waits until no other launch is running here, and keeps others out until the guard is dropped.
    pub(crate) fn take_turn(&self) -> MutexGuard<'_, ()> {
        self.0.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn space(&self) -> MutexGuard<'_, AddressSpace> {
        self.0.space.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.board())
    }
}
