//! Structs and options that hold buffers and windows, and activations as parameters.

use tt_kernel::prelude::*;
use tt_runtime::Tensor;

use crate::common::{CORE, blank, counting, n150, tiles, values};

#[device]
pub trait Activation {
    fn apply(&self, slot: &Slot);
}

#[device]
#[derive(Clone, Copy)]
pub struct Scale(pub f32);

#[device]
#[derive(Clone, Copy)]
pub enum Step {
    Keep,
    Add(f32),
}

#[device]
impl Activation for Scale {
    fn apply(&self, slot: &Slot) {
        slot.mul_scalar(self.0);
    }
}

#[device]
impl Activation for Step {
    fn apply(&self, slot: &Slot) {
        if let Self::Add(value) = *self {
            slot.add_scalar(value);
        }
    }
}

/// Reads a tensor into a buffer, a page at a time.
#[device]
pub struct Stream<'a, P> {
    pub from: Input<P>,
    pub to: &'a mut Producer<P>,
    pub next: u32,
}

#[device]
impl<P: Page> Stream<'_, P> {
    pub fn read<const N: u8>(&mut self, noc: Noc<N>) {
        let mut page = self.to.reserve(1);
        noc.read(self.from.page(self.next), &mut page[0]);
        noc.read_barrier();
        page.push();
        self.next += 1;
    }
}

#[tt_kernel::program(buffers(a = 2, c = 2))]
mod fused {
    use tt_kernel::prelude::*;

    use super::{Activation, Stream};

    #[device]
    struct Tiles<F> {
        a: Consumer<F>,
        c: Producer<F>,
        /// How many tiles there are.
        count: u32,
    }

    #[device]
    struct Pending<'a> {
        window: Waited<'a, Bf16>,
        index: u32,
    }

    #[device]
    impl Pending<'_> {
        fn finish(self, noc: Noc1, y: Output<Bf16>) {
            noc.write(&self.window[0], y.page(self.index));
            noc.write_barrier();
            self.window.pop();
        }
    }

    #[device]
    fn map_tile<F: Format>(regs: &mut DstRegs, tiles: &mut Tiles<F>, math: impl Fn(&Slot)) {
        let tile = tiles.a.wait(1);
        let dst = regs.acquire();
        dst[0].copy(&tile[0]);
        math(&dst[0]);
        let dst = dst.commit();
        let mut result = tiles.c.reserve(1);
        dst[0].pack(&mut result[0]);
        dst.release();
        result.push();
        tile.pop();
    }

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, count: u32, mut a: Producer<Bf16>) {
        let mut stream = Stream { from: x, to: &mut a, next: 0 };
        while stream.next < count {
            stream.read(noc);
        }
    }

    #[compute]
    fn math<A: Activation + Data>(mut regs: DstRegs, mut tiles: Tiles<Bf16>, activation: A) {
        for _ in 0..tiles.count {
            map_tile(&mut regs, &mut tiles, |slot| {
                activation.apply(slot);
                slot.add_scalar(1.0);
            });
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, count: u32, mut c: Consumer<Bf16>) {
        for index in 0..count + 1 {
            let pending = if index < count { Some(Pending { window: c.wait(1), index }) } else { None };
            let Some(pending) = pending else { break };
            pending.finish(noc, y);
        }
    }
}

#[tt_kernel::program(buffers(a = 2))]
mod delayed {
    use tt_kernel::prelude::*;

    #[device]
    fn flush(pending: &mut Option<Reserved<'_, Bf16>>) {
        if let Some(window) = pending.take() {
            window.push();
        }
    }

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
        let mut window = a.reserve(1);
        noc.read(x.page(1), &mut window[0]);
        noc.read_barrier();
        let mut pending = Some(window);
        flush(&mut pending);
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, mut a: Consumer<Bf16>) {
        let tile = a.wait(1);
        noc.write(&tile[0], y.page(0));
        noc.write_barrier();
        tile.pop();
    }
}

#[test]
fn a_helper_may_take_a_window_out_of_an_option() {
    let device = n150();
    let mut y = blank(&device, 1);
    device.run(delayed::Args { x: &tiles(&device, &counting(2)), y: &mut y }.on(CORE)).unwrap();
    assert_eq!(values(&y), [2.0]);
}

fn activated<A: Activation + Data + 'static>(activation: A) -> Vec<f32> {
    let device = n150();
    let x = tiles(&device, &counting(3));
    let mut y: Tensor<Bf16> = blank(&device, 3);
    device.run(fused::Args { x: &x, y: &mut y, count: 3, activation }.on(CORE)).unwrap();
    values(&y)
}

#[test]
fn an_activation_is_a_parameter() {
    assert_eq!(activated(Scale(2.0)), [3.0, 5.0, 7.0]);
    assert_eq!(activated(Step::Add(10.0)), [12.0, 13.0, 14.0]);
    assert_eq!(activated(Step::Keep), [2.0, 3.0, 4.0]);
}

#[device]
struct Held<'a> {
    window: Reserved<'a, Bf16>,
    tag: u32,
}

// What a macro writes is out of sight of `#[reader]`.
macro_rules! out_of_sight {
    ($item:item) => {
        $item
    };
}

out_of_sight! {
    #[device]
    fn tag_of(held: Held<'_>, keeps_window: bool) -> u32 {
        if keeps_window {
            held.window.push();
        }
        held.tag
    }
}

#[reader]
fn forgetful(mut a: Producer<Bf16>) {
    tag_of(Held { window: a.reserve(1), tag: 1 }, false);
}

#[test]
fn a_launch_refuses_a_window_that_a_helper_out_of_sight_drops() {
    let a = &tt_kernel::BufferDef::tiles("a", 1);
    let error = n150().run(forgetful { a }.on(CORE)).unwrap_err().to_string();
    assert!(error.contains("TT0201") && error.contains("this window of `a` is never pushed"), "{error}");
}

#[tt_kernel::program]
mod listed {
    use tt_kernel::prelude::*;

    #[device]
    struct Table<'a, T> {
        items: &'a [T],
        at: usize,
    }

    #[reader]
    fn read<T: Copy + std::fmt::Debug>(table: Table<'_, T>) {
        dprint!("{:?}", table.items[table.at]);
    }
}

#[test]
fn a_struct_may_hold_a_slice_of_a_type_that_is_not_bound_to_be_data() {
    let report = n150().run(listed::Args { items: &[4u32, 5, 6], at: 1 }.on(CORE)).unwrap();
    assert_eq!(report.printed()[0].text, "5");
}
