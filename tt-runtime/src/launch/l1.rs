//! Where the buffers of a launch lie in L1, and which cores have them.
//!
//! A buffer has one address on all cores that have it, since a kernel names another core's page by its own. Kernels
//! also reach buffers on cores that run nothing, for example with a multicast. So while all buffers fit side by side,
//! every core of the launch has every buffer.
//!
//! When they do not fit, the largest buffer is confined to the cores whose kernels take it, then the next largest too,
//! and so on until they do. Buffers that have no core in common may then share addresses.
//!
//! Buffers that are declared to share memory count as one: the largest, on the cores of all of them.
//!
//! Tensors in L1 count against every core, wherever their shards are. TT-Metalium allocates them at one address on all
//! cores, and refuses a program whose buffers reach the lowest of them on any core.

use std::cmp::Reverse;
use std::ops::Range;

use tt_kernel_ir::layout::{self, Footprint};
use tt_kernel_ir::{Core, Diagnostic};

use super::{Binding, BufferId, CoreId, Placed, PlacedBuffer};
use crate::error::Result;

/// The L1 that a buffer needs.
#[derive(Clone)]
struct Need {
    bytes: u64,
    /// For each core of the launch, whether it must have the buffer.
    on: Vec<bool>,
}

impl Need {
    fn is_anywhere(&self) -> bool {
        self.on.contains(&true)
    }

    fn meets(&self, other: &Self) -> bool {
        self.on.iter().zip(&other.on).any(|(ours, theirs)| *ours && *theirs)
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Gives each buffer in turn the lowest offsets that are free on all of its cores. One on no core gets none.
fn first_fit(needs: &[Need], order: &[BufferId]) -> Vec<Range<u64>> {
    let mut spans = vec![0..0; needs.len()];
    for (count, &buffer) in order.iter().enumerate().filter(|(_, buffer)| needs[**buffer].is_anywhere()) {
        let neighbours = order[..count].iter().filter(|other| needs[**other].meets(&needs[buffer]));
        let mut taken: Vec<_> = neighbours.map(|other| spans[*other].clone()).collect();
        taken.sort_by_key(|span| span.start);
        let mut span = 0..needs[buffer].bytes;
        for other in taken {
            if overlap(&span, &other) {
                span = other.end..other.end.saturating_add(needs[buffer].bytes);
            }
        }
        spans[buffer] = span;
    }
    spans
}

impl Placed<'_> {
    /// Lays the buffers out from the bottom of L1, below the device's L1 tensors.
    pub(super) fn allocate_buffers(&mut self) -> Result<()> {
        let room = self.device.l1_for_buffers();
        let free = room.len() as u64;
        let everywhere = vec![true; self.cores.len()];
        let need = |(id, buffer): (BufferId, &PlacedBuffer)| Need {
            bytes: buffer.bytes(),
            on: vec![buffer.memory == id; self.cores.len()],
        };
        let mut needs: Vec<_> = BufferId::enumerate(&self.buffers).map(need).collect();
        let mut order: Vec<_> = BufferId::all(&needs).collect();
        let mut spans = first_fit(&needs, &order);

        order.sort_by_key(|buffer| Reverse(needs[*buffer].bytes));
        let mut unconfined = order.iter();
        while spans.iter().any(|span| span.end > free) {
            let Some(&largest) = unconfined.next() else { return Err(self.overflow(&needs, &spans, free).into()) };
            needs[largest].on = self.cores_that_take(largest);
            spans = first_fit(&needs, &order);
        }

        for (index, (buffer, need)) in self.buffers.iter_mut().zip(needs).enumerate() {
            let span = &spans[index];
            let is_shared = spans.iter().enumerate().any(|(other, theirs)| other != index && overlap(span, theirs));
            buffer.address = room.start + span.start as u32;
            buffer.is_on = if is_shared || !need.is_anywhere() { need.on } else { everywhere.clone() };
        }
        for index in 0..self.buffers.len() {
            let largest = &self.buffers[self.buffers[index].memory];
            let place = (largest.address, largest.is_on.clone());
            (self.buffers[index].address, self.buffers[index].is_on) = place;
        }
        Ok(())
    }

    /// For each core of the launch, whether one of its kernels takes a buffer in the memory of `buffer`.
    fn cores_that_take(&self, buffer: BufferId) -> Vec<bool> {
        let is_in_it = |binding: &Binding| matches!(binding, Binding::Buffer(id) if self.buffers[*id].memory == buffer);
        let takers = self.kernels.iter().filter(|kernel| kernel.bindings.iter().any(is_in_it));
        let cores: Vec<Core> = takers.flat_map(|kernel| &kernel.instances).map(|instance| instance.core).collect();
        self.cores.iter().map(|core| cores.contains(core)).collect()
    }

    /// The error for buffers that do not fit, although each is only on the cores that take it.
    fn overflow(&self, needs: &[Need], spans: &[Range<u64>], free: u64) -> Diagnostic {
        let buffers_on = |core: CoreId| BufferId::all(needs).filter(move |buffer| needs[*buffer].on[core]);
        let sum_on = |core| buffers_on(core).map(|buffer| needs[buffer].bytes).fold(0, u64::saturating_add);
        let top_on = |core| buffers_on(core).map(|buffer| spans[buffer].end).fold(0, u64::max);
        let cores = CoreId::all(&self.cores);
        let is_too_much = cores.clone().any(|core| sum_on(core) > free);
        let needed_on = |core| if is_too_much { sum_on(core) } else { top_on(core) };
        let core = cores.clone().min_by_key(|core| Reverse(needed_on(*core))).expect("a launch has a core");
        let needed = needed_on(core);

        let are_alike = cores.clone().all(|other| buffers_on(other).eq(buffers_on(core)));
        let place = if are_alike { "each core".into() } else { format!("core {}", self.cores[core]) };
        let message =
            format!("the buffers of `{}` need {needed} bytes of L1 on {place}, and {free} are free", self.name);
        let buffers = || buffers_on(core).map(|buffer| &self.buffers[buffer]);
        let largest = buffers().max_by_key(|buffer| buffer.bytes()).expect("a core that overflows has a buffer");
        let footprints = buffers().map(|buffer| Footprint {
            name: &buffer.name,
            depth: buffer.depth.into(),
            stride: buffer.stride.into(),
        });
        let mut error = layout::over_budget(message, footprints, needed - free).label(&largest.location, "the largest");
        if !is_too_much {
            let gaps = needed - sum_on(core);
            error =
                error.note(format!("{gaps} bytes lie between them, since each has one address on all of its cores"));
        }
        let taken = u64::from(self.device.chip().usable_l1_bytes()) - free;
        if taken > 0 {
            error = error.note(format!("tensors in L1 take the other {taken} bytes"));
        }
        error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The export lists buffers by address, and Metalium puts each above all earlier ones on its cores.
    #[test]
    fn stacking_the_buffers_in_order_of_address_gives_the_same_layout() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let need = |_| Need { bytes: random.u64(1..9), on: (0..6).map(|_| random.u8(..3) == 0).collect() };
            let needs: Vec<_> = (0..8).map(need).filter(Need::is_anywhere).collect();
            let mut order: Vec<_> = BufferId::all(&needs).collect();
            let spans = first_fit(&needs, &order);
            order.sort_by_key(|buffer| spans[*buffer].start);
            let mut tops = [0; 6];
            for buffer in order {
                let cores = || (0..6).filter(|core| needs[buffer].on[*core]);
                let start = cores().map(|core| tops[core]).max().unwrap();
                assert_eq!(spans[buffer], start..start + needs[buffer].bytes, "seed {seed}");
                for core in cores() {
                    tops[core] = spans[buffer].end;
                }
            }
        }
    }
}
