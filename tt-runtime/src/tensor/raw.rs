//! A tensor without its type.

mod bits;
pub(super) mod planned;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tt_kernel_ir::{Code, DataFormat, Diagnostic, PageShape};

use crate::chip::Board;
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::memory::{Bank, Layout, Page, PageList, Placement, RecycledPages, Request, host, padding};

/// An allocation and its contents, which is all that a launch needs of a tensor.
pub struct RawTensor {
    layout: Layout,
    allocation: Arc<Allocation>,
    pub(crate) is_persistent: bool,
}

/// Memory that tensors of several shapes may share.
struct Allocation {
    device: Device,
    placement: Placement,
    address: u64,
    /// Tells it from every other allocation, earlier ones included.
    key: u64,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    pages: PageList,
    /// Counts how often the host has replaced them.
    version: u64,
    /// Counts that, and the launches on a backend that have written them.
    changes: u64,
    /// If a backend has newer bytes than `pages`, a number for the launch that wrote them.
    stale_since: Option<u64>,
}

/// A number that no earlier call has given.
fn serial_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl RawTensor {
    /// A tensor with no page written.
    pub(crate) fn allocate(device: &Device, layout: Layout) -> Result<Self> {
        let address = device.space().allocate(&layout)?;
        let device = device.clone();
        let placement = layout.placement;
        let allocation =
            Arc::new(Allocation { device, placement, address, key: serial_number(), contents: Mutex::default() });
        Ok(Self { layout, allocation, is_persistent: false })
    }

    /// An empty tensor with this one's format and pages.
    pub fn allocate_like(&self, device: &Device, shape: &[usize], placement: Placement) -> Result<Self> {
        Self::allocate(device, Layout::new(device.chip(), Request { shape, placement, ..self.layout.request() })?)
    }

    /// Whether nothing has written any of it.
    pub fn is_unwritten(&self) -> bool {
        self.pages().written().next().is_none()
    }

    /// Gives it new contents. `fill` writes each page.
    pub fn fill_pages(&self, mut fill: impl FnMut(&mut [u8])) {
        let page = |_| {
            let mut bytes = vec![0; self.layout.page_bytes as usize];
            fill(&mut bytes);
            Page::from_bytes(bytes.as_slice().into())
        };
        self.replace_pages((0..self.layout.page_count()).map(page).collect());
    }

    /// Another tensor in the same memory.
    pub(super) fn share(&self) -> Self {
        Self { layout: self.layout.clone(), allocation: Arc::clone(&self.allocation), ..*self }
    }

    /// Whether another tensor is in the same memory.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.allocation) > 1
    }

    /// Whether two tensors are in the same memory.
    pub(crate) fn shares_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
    }

    pub(crate) fn device(&self) -> &Device {
        &self.allocation.device
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The dimensions, without padding.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The format of the elements, what a page holds, and the bytes from one page of a bank to the next.
    pub fn page_layout(&self) -> (DataFormat, PageShape, u32) {
        (self.layout.format, self.layout.page_shape, self.layout.page_stride)
    }

    /// The board of its device.
    pub fn board(&self) -> Board {
        self.device().board()
    }

    /// Where it is.
    pub fn placement(&self) -> Placement {
        self.layout.placement
    }

    /// The pages that each core keeps room for, if it is sharded.
    pub fn shard_slots(&self) -> Option<u32> {
        self.layout.shard_map().map(|map| map.slots())
    }

    /// The pages one after another, with zeros for any that were never written.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let size = self.layout.page_bytes as usize;
        let len = self.layout.page_count() as usize * size;
        let mut bytes = host::zeros(len, || format!("for the bytes of {}", self.layout.request()))?;
        for (index, page) in self.fetched_pages()?.written() {
            bytes[index as usize * size..][..size].copy_from_slice(page.bytes());
        }
        Ok(bytes)
    }

    /// What two tensors of different chips have in common if their pages lie at the same addresses.
    pub fn footprint(&self) -> String {
        let Layout { placement, page_bytes, .. } = &self.layout;
        format!("{} pages of {page_bytes} bytes at {:#x}, {placement:?}", self.layout.page_count(), self.address())
    }

    /// Where the tensor starts in each of its banks.
    pub(crate) fn address(&self) -> u64 {
        self.allocation.address
    }

    /// The bank and byte address of a page.
    #[inline(always)]
    pub(crate) fn locate(&self, page: u32) -> Option<(Bank, u64)> {
        self.layout.locate(page).map(|(bank, offset)| (bank, self.address() + offset))
    }

    /// The name that a backend knows its memory by, and a number that changes when the host changes its bytes.
    pub fn key_and_version(&self) -> (u64, u64) {
        (self.allocation.key, self.lock().version)
    }

    /// The same name, and a number that grows whenever its bytes change, on the host or on a backend.
    pub fn key_and_changes(&self) -> (u64, u64) {
        (self.allocation.key, self.lock().changes)
    }

    /// A snapshot of which pages are written. Their bytes may be stale.
    pub(crate) fn pages(&self) -> PageList {
        self.lock().pages.clone()
    }

    /// A snapshot of the contents, for which it may have to ask the backend.
    pub(crate) fn fetched_pages(&self) -> Result<PageList> {
        let contents = self.lock();
        let stale = contents.pages.clone();
        let Some((since, backend)) = contents.stale_since.zip(self.device().backend()) else { return Ok(stale) };
        // A launch on another thread may hold the backend, and ask for this tensor's version.
        drop(contents);
        let size = self.layout.page_bytes as usize;
        let bytes = backend.read(self.allocation.key, self.layout.page_count() as usize * size)?;
        let mut pages = stale.clone();
        for (index, _) in stale.written() {
            pages.set(index, Page::from_bytes(bytes[index as usize * size..][..size].into()));
        }
        let mut contents = self.lock();
        if contents.stale_since == Some(since) {
            contents.pages = pages.clone();
            contents.stale_since = None;
        }
        Ok(pages)
    }

    /// Returns what it held before.
    pub(crate) fn replace_pages(&self, pages: PageList) -> PageList {
        let mut contents = self.lock();
        contents.version += 1;
        contents.changes += 1;
        contents.stale_since = None;
        std::mem::replace(&mut contents.pages, pages)
    }

    /// Notes that a launch on the backend has left these pages written.
    pub(crate) fn replace_with_stale(&self, pages: PageList) {
        let mut contents = self.lock();
        contents.pages = pages;
        contents.changes += 1;
        contents.stale_since = Some(serial_number());
    }

    /// Tells a recorder that the host takes its bytes.
    pub(super) fn note_download(&self) {
        self.device().note(|seen| _ = seen.downloads.insert(self.allocation.key));
    }

    /// A snapshot of the contents to download, provided that every element was written.
    pub(super) fn complete_pages(&self) -> Result<PageList> {
        self.note_download();
        let pages = self.pages();
        let count = self.layout.page_count();
        let help = "`alloc` does not clear memory; run a program that writes the tensor, or create it with `upload`";
        if let Some((page, gaps)) = pages.first_gaps() {
            let (element, _) = padding::first_element(&self.layout, page, gaps).expect("padding is never a gap");
            let message = format!("cannot download {}: it has elements that nothing wrote", self.layout.request());
            let note = format!("page {page} was written only in part, and lacks element {element:?}");
            return Err(Diagnostic::new(Code::Unwritten, message).note(note).help(help).into());
        }
        let Some(first) = (0..count).find(|&index| pages.get(index).is_none()) else { return self.fetched_pages() };
        let missing = count as usize - pages.written().count();
        let message = format!("cannot download {}: it has pages that nothing wrote", self.layout.request());
        Err(Diagnostic::new(Code::Unwritten, message)
            .note(format!("unwritten: {missing} of {count} pages, starting with page {first}"))
            .help(help)
            .into())
    }

    /// Fails unless the tensor is on `device`. `name` is what the error calls it.
    pub(crate) fn check_device(&self, device: &Device, name: &str) -> Result<()> {
        if self.device() == device {
            return Ok(());
        }
        let message = format!("{name} belongs to another device ({})", self.device().board());
        Err(Diagnostic::new(Code::ForeignTensor, message)
            .note("each call of `Device::open` makes a separate device, with its own memory")
            .help("use the device that created the tensor, or download it there and upload it here")
            .into())
    }

    pub(super) fn reshape(&mut self, shape: &[usize]) -> Result<()> {
        let old = self.layout.request();
        let cannot = format!("cannot reshape {old} to {shape:?}");
        let count = self.layout.element_count();
        if shape.iter().try_fold(1usize, |product, &side| product.checked_mul(side)) != Some(count) {
            let help = format!("choose dimensions whose product is {count}");
            return refuse(Code::Shape, format!("{cannot}: the number of elements differs"), help);
        }
        match Layout::new(self.device().chip(), Request { shape, ..old }) {
            Ok(layout) if layout.stores_like(&self.layout) => {
                self.layout = layout;
                Ok(())
            }
            _ => refuse(
                Code::Shape,
                format!("{cannot}: elements would have to move between pages"),
                if old.tile_rows.is_none() {
                    "keep the last dimension, or copy the data to a new tensor"
                } else {
                    "keep the last dimension, and also the one before unless it is a multiple of 32 in both shapes"
                },
            ),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.allocation.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.device.space().free(self.placement, self.address);
        if let Some(backend) = self.device.backend() {
            backend.free(self.key);
        }
        // Its earlier pages may be waiting there.
        self.device.swap_recycled_pages(RecycledPages::default());
    }
}

impl fmt::Debug for RawTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({}, {})", self.layout.request(), self.layout.placement)
    }
}
