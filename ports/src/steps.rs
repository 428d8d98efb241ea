//! Steps that many kernels take, on tensors that are interleaved.

use tt_kernel::prelude::*;

/// Reads `count` pages from `first` on into a window of `size`, under one barrier.
#[device]
pub fn read_block<P: Page, const N: u8>(
    noc: Noc<N>,
    x: Input<P>,
    first: u32,
    count: u32,
    size: u32,
    buffer: &mut Producer<P>,
) {
    let mut block = buffer.reserve(size);
    for i in 0..count {
        noc.read(x.page(first + i), &mut block[i]);
    }
    noc.read_barrier();
    block.push();
}

#[device]
pub fn read_page<P: Page>(noc: Noc0, x: Input<P>, page: u32, buffer: &mut Producer<P>) {
    read_block(noc, x, page, 1, 1, buffer);
}

/// Writes the first `count` pages of a window of `size`. The kernel needs a `write_barrier` before it ends.
#[device]
pub fn write_block<P: Page>(noc: Noc1, y: Output<P>, first: u32, count: u32, size: u32, buffer: &mut Consumer<P>) {
    let block = buffer.wait(size);
    for i in 0..count {
        noc.write(&block[i], y.page(first + i));
    }
    noc.flush();
    block.pop();
}

/// All that a writer does for the pages of `work`.
#[device]
pub fn write_pages<P: Page>(noc: Noc1, y: Output<P>, work: Span, buffer: &mut Consumer<P>) {
    for page in work {
        write_block(noc, y, page, 1, 1, buffer);
    }
    noc.write_barrier();
}

#[device]
pub fn push_scaler<const N: u8>(noc: Noc<N>, value: f32, buffer: &mut Producer<Bf16>) {
    let mut tile = buffer.reserve(1);
    fill_scaler(noc, &mut tile[0], value);
    tile.push();
}

/// Packs the first `count` slots into a window of `size`, and frees DST.
#[device]
pub fn emit_block<F: Format>(dst: Dst<'_>, count: u32, size: u32, buffer: &mut Producer<F>) {
    let dst = dst.commit();
    let mut block = buffer.reserve(size);
    for i in 0..count {
        dst[i].pack(&mut block[i]);
    }
    dst.release();
    block.push();
}

#[device]
pub fn emit<F: Format>(dst: Dst<'_>, buffer: &mut Producer<F>) {
    emit_block(dst, 1, 1, buffer);
}

/// Lets `math` fill each of `count` slots, given its number, and packs them into a window of `size`.
#[device]
pub fn map_block<A: Accumulator, F: Format>(
    regs: &mut DstRegs<A>,
    count: u32,
    size: u32,
    buffer: &mut Producer<F>,
    math: impl Fn(&Slot, u32),
) {
    let dst = regs.acquire();
    for i in 0..count {
        math(&dst[i], i);
    }
    emit_block(dst, count, size, buffer);
}

/// All that compute does to transpose `count` tiles, one at a time.
#[device]
pub fn transpose_tiles(regs: &mut DstRegs, count: u32, input: &mut Consumer<Bf16>, output: &mut Producer<Bf16>) {
    for _ in 0..count {
        let tile = input.wait(1);
        let dst = regs.acquire();
        dst[0].transpose(&tile[0]);
        emit(dst, output);
        tile.pop();
    }
}
