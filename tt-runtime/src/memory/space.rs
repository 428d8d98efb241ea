//! The DRAM and L1 of one device, as address space.

use std::collections::HashMap;
use std::ops::Range;
use std::thread::{self, ThreadId};

use tt_kernel_ir::{Code, Diagnostic};

use super::allocator::{Allocator, Fill};
use super::layout::Layout;
use super::placement::Placement;
use crate::chip::Chip;
use crate::error::Result;

/// Owns every address of a chip. Tensors fill L1 from the top, which leaves the bottom to circular buffers.
#[derive(Debug)]
pub(crate) struct AddressSpace {
    dram: Allocator,
    l1: Allocator,
    /// The block that a thread's next allocation gets, from [`Self::reserve_together`].
    reserved: HashMap<ThreadId, u64>,
}

impl AddressSpace {
    pub fn new(chip: &Chip) -> Self {
        let spec = chip.spec();
        // L1 blocks take DRAM's alignment too, so that a DRAM read can land at the start of any of them.
        let alignment = u64::from(spec.dram_read_alignment);
        Self {
            dram: Allocator::new(spec.dram_base..spec.dram_bank_bytes, alignment, Fill::BottomUp),
            l1: Allocator::new(spec.l1_base.into()..spec.l1_bytes.into(), alignment, Fill::TopDown),
            reserved: HashMap::new(),
        }
    }

    /// The address that the tensor has in every bank.
    pub fn allocate(&mut self, layout: &Layout) -> Result<u64> {
        if let Some(address) = self.reserved.remove(&thread::current().id()) {
            return Ok(address);
        }
        let allocator = self.allocator(layout.placement);
        allocator.allocate(layout.bytes_per_bank()).ok_or_else(|| out_of_memory(layout, allocator).into())
    }

    /// Takes one address on several chips of one kind. This thread must next allocate `layout` on each of them.
    pub fn reserve_together(spaces: &mut [&mut Self], layout: &Layout) -> Result<()> {
        let bytes = layout.bytes_per_bank();
        let mut allocators: Vec<_> = spaces.iter_mut().map(|space| space.allocator(layout.placement)).collect();
        let Some(address) = Allocator::allocate_together(&mut allocators, bytes) else {
            let full = allocators.iter().find(|allocator| allocator.largest_gap() < bytes);
            return Err(full.map_or_else(|| no_common_address(layout), |full| out_of_memory(layout, full)).into());
        };
        for space in spaces {
            space.reserved.insert(thread::current().id(), address);
        }
        Ok(())
    }

    /// Takes the memory at `address`. This thread must next allocate `layout`.
    pub fn reserve_at(&mut self, layout: &Layout, address: u64) -> Result<()> {
        if !self.allocator(layout.placement).allocate_at(address, layout.bytes_per_bank()) {
            let message = format!("{} does not fit at address {address:#x}", layout.request());
            let error = Diagnostic::new(Code::OutOfMemory, message).note(format!("it is {}", layout.placement));
            return Err(error.help("drop the other tensors that lie there").into());
        }
        self.reserved.insert(thread::current().id(), address);
        Ok(())
    }

    pub fn free(&mut self, placement: Placement, address: u64) {
        self.allocator(placement).free(address);
    }

    /// The addresses below every L1 tensor, on every core.
    pub fn l1_below_tensors(&self) -> Range<u32> {
        let gap = self.l1.bottom_gap();
        gap.start as u32..gap.end as u32
    }

    pub fn free_dram_bytes_per_bank(&self) -> u64 {
        self.dram.free_bytes()
    }

    fn allocator(&mut self, placement: Placement) -> &mut Allocator {
        if placement.is_in_dram() { &mut self.dram } else { &mut self.l1 }
    }
}

fn out_of_memory(layout: &Layout, allocator: &Allocator) -> Diagnostic {
    let needed = layout.bytes_per_bank();
    let free = allocator.free_bytes();
    let capacity = allocator.capacity();
    let (place, alternative) = match layout.placement {
        Placement::Dram | Placement::DramSharded(_) => ("in each DRAM bank", "work on the data in parts"),
        Placement::L1 => ("of L1 on each core", "put it in DRAM"),
        Placement::Sharded(_) => ("of L1 on each core", "use smaller shards on more cores, or put it in DRAM"),
    };
    let room = if needed > capacity {
        format!("but at most {capacity} are usable")
    } else {
        format!("and {free} of {capacity} are free")
    };
    let message = format!("{} needs {needed} bytes {place}, {room}", layout.request());
    let diagnostic = Diagnostic::new(Code::OutOfMemory, message).note(format!("it is {}", layout.placement));
    if needed > capacity {
        diagnostic.help(alternative)
    } else if needed > free {
        diagnostic.help(format!("drop tensors that are no longer needed, or {alternative}"))
    } else {
        let gap = allocator.largest_gap();
        diagnostic
            .note(format!("the free bytes lie in pieces between other tensors, and the largest has {gap}"))
            .help("allocate long-lived tensors first, or drop some and allocate them again")
    }
}

fn no_common_address(layout: &Layout) -> Diagnostic {
    let message = format!("{} fits each chip, but at no address that is free on all of them", layout.request());
    Diagnostic::new(Code::OutOfMemory, message)
        .note(format!("it is {}", layout.placement))
        .help("allocate it before the tensors that only some chips have, or drop some of those")
}
