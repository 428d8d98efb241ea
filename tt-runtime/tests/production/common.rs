//! Kernels that feed and drain the one under test, and tensors whose tiles each hold one number.

use tt_kernel::prelude::*;
use tt_kernel::{BufferDef, Launch};
use tt_runtime::{Board, Device, Tensor};

pub const CORE: Core = Core::new(0, 0);

#[reader]
pub fn load<A: Page>(noc: Noc0, x: Input<A>, mut a: Producer<A>) {
    for page in 0..x.pages() {
        let mut window = a.reserve(1);
        noc.read(x.page(page), &mut window[0]);
        noc.read_barrier();
        window.push();
    }
}

#[writer]
pub fn store<C: Page>(noc: Noc1, z: Output<C>, mut c: Consumer<C>) {
    for page in 0..z.pages() {
        let window = c.wait(1);
        noc.write(&window[0], z.page(page));
        noc.write_barrier();
        window.pop();
    }
}

/// Commits DST, and packs its first slots as the next pages of `buffer`.
#[device]
pub fn emit<F: Format>(dst: Dst<'_>, slots: u32, buffer: &mut Producer<F>) {
    let dst = dst.commit();
    let mut pages = buffer.reserve(slots);
    for slot in 0..slots {
        dst[slot].pack(&mut pages[slot]);
    }
    dst.release();
    pages.push();
}

pub fn n150() -> Device {
    Device::open(Board::N150).unwrap()
}

/// 1, 2, 3 and so on.
pub fn counting(count: usize) -> Vec<f32> {
    (1..=count).map(|n| n as f32).collect()
}

/// A column of tiles, each filled with one of `values`.
pub fn tiles(device: &Device, values: &[f32]) -> Tensor<Bf16> {
    let elements: Vec<_> = values.iter().flat_map(|&value| [value; 1024]).collect();
    device.upload(&elements, [32 * values.len(), 32]).unwrap()
}

/// A column of `count` tiles that nothing has written.
pub fn blank(device: &Device, count: usize) -> Tensor<Bf16> {
    device.alloc([32 * count, 32]).unwrap()
}

/// The number that fills each tile of a column.
pub fn values(tensor: &Tensor<Bf16>) -> Vec<f32> {
    let value = |tile: &[f32]| {
        assert!(tile.iter().all(|element| *element == tile[0]), "a tile holds several numbers: {tile:?}");
        tile[0]
    };
    tensor.device().download(tensor).unwrap().chunks(1024).map(value).collect()
}

type Buffer = BufferDef<Bf16>;

/// Streams `inputs` through a compute kernel between buffers of `depth` tiles, and returns `outputs` tiles.
pub fn through(
    inputs: &[f32],
    depth: u32,
    outputs: usize,
    compute: impl for<'a> Fn(&'a Buffer, &'a Buffer) -> Launch<'a>,
) -> Vec<f32> {
    let device = n150();
    let (x, z) = (&tiles(&device, inputs), &blank(&device, outputs));
    let (a, c) = (&BufferDef::tiles("a", depth), &BufferDef::tiles("c", depth));
    device.run(load { x, a }.on(CORE).with(compute(a, c)).with(store { z, c }.on(CORE))).unwrap();
    values(z)
}
