//! The host's own memory. Running out of it is an error, where Rust would abort.

use bytemuck::Zeroable;
use tt_kernel_ir::{Code, Diagnostic};

use crate::error::{Error, Result};

/// Room that is kept for the many small allocations between two checks.
const HEADROOM: usize = 64 << 20;
/// Each page has a shared header and an entry in its list.
const PAGE_OVERHEAD: usize = 96;

/// `len` zeros. `what` says what they are for.
pub(crate) fn zeros<T: Zeroable>(len: usize, what: impl FnOnce() -> String) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| lacking(len.saturating_mul(size_of::<T>()), &what()))
}

fn check_free(bytes: usize, what: impl FnOnce() -> String) -> Result<()> {
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(bytes).map_err(|_| lacking(bytes, &what()))?;
    std::hint::black_box(room);
    Ok(())
}

fn lacking(bytes: usize, what: &str) -> Error {
    Diagnostic::new(Code::OutOfMemory, format!("the host cannot spare {} MiB {what}", bytes.div_ceil(1 << 20)))
        .help("drop the tensors that are no longer needed, or work on the data in parts")
        .into()
}

/// Checks that the host could allocate `pages` pages of `page_bytes` one by one.
pub(crate) fn check_room(pages: u32, page_bytes: u32, what: impl FnOnce() -> String) -> Result<()> {
    let bytes = (pages as usize).saturating_mul(page_bytes as usize + PAGE_OVERHEAD);
    check_free(bytes, what)
}

/// Checks that a launch can go on for a while.
pub(crate) fn check_headroom() -> Result<()> {
    check_room_for_launch(0, 0)
}

/// The same for one that will also make `pages` pages, with `bytes` in all.
pub(crate) fn check_room_for_launch(pages: u32, bytes: u64) -> Result<()> {
    let bytes = bytes + u64::from(pages) * PAGE_OVERHEAD as u64 + HEADROOM as u64;
    check_free(usize::try_from(bytes).unwrap_or(usize::MAX), || "to go on with this launch".into())
}
