//! The kernels of a 2D multicast matmul with the structure of TT-NN's.
//!
//! A core computes its part of `z` in `passes`, so many down and across. A pass is a block of `height` by `width`
//! tiles, the sum of `steps` products that are `inner` tiles deep. DST holds one subblock of it at a time.

use tt_kernel::prelude::*;

/// The tile of `z` at which a pass of this core starts.
#[device]
fn corner(core: Core, pass: u32, (down, across): (u32, u32), (height, _, width): (u32, u32, u32)) -> (u32, u32) {
    ((core.y * down + pass / across) * height, (core.x * across + pass % across) * width)
}

/// Fills `block`, which is `width` tiles wide, from the tile of `matrix` at `(top, left)`.
#[device]
fn load<F: Format, const N: u8>(
    noc: Noc<N>,
    matrix: Input<F>,
    (top, left): (u32, u32),
    block: &mut Back<[F]>,
    width: u32,
) {
    for row in 0..block.len() / width {
        for column in 0..width {
            noc.read(
                matrix.page((top + row) * matrix.page_columns() + left + column),
                &mut block[row * width + column],
            );
        }
    }
    noc.read_barrier();
}

/// Writes a block, subblock by subblock. TT-NN lays `c` over a sharded `z`, so then the tiles are already in place.
#[device]
fn store<F: Format, const N: u8>(
    noc: Noc<N>,
    (z, in_place): (InOut<F>, bool),
    (top, left): (u32, u32),
    c: &mut Consumer<F>,
    (height, _, width): (u32, u32, u32),
    (rows, columns): (u32, u32),
) {
    for row in (top..top + height).step_by(rows as usize) {
        for column in (left..left + width).step_by(columns as usize) {
            let tiles = c.wait(rows * columns);
            if !in_place {
                for i in 0..rows * columns {
                    noc.write(&tiles[i], z.page((row + i / columns) * z.page_columns() + column + i % columns));
                }
                noc.write_barrier();
            }
            tiles.pop();
        }
    }
}

#[reader]
pub fn send_x<F: Format>(
    noc: Noc1,
    x: Input<F>,
    grid: Cores,
    passes: (u32, u32),
    steps: u32,
    block: (u32, u32, u32),
    mut a: Producer<F>,
    ready: Semaphore,
    sent: Semaphore,
) {
    let ((height, inner, _), row) = (block, noc.cover(Cores::row(noc.here().y, 0..grid.width())));
    for pass in 0..passes.0 * passes.1 {
        let (top, _) = corner(noc.here(), pass, passes, block);
        for step in 0..steps {
            let mut tiles = a.reserve(height * inner);
            load(noc, x, (top, step * inner), &mut tiles, inner);
            send_block(noc, &tiles, row, ready, sent);
            tiles.push();
        }
    }
    noc.write_barrier();
}

#[reader]
pub fn receive_x<F: Format, const N: u8>(
    noc: Noc<N>,
    blocks: u32,
    tiles: u32,
    mut a: Producer<F>,
    ready: Semaphore,
    sent: Semaphore,
) {
    let sender = noc.locate(Core::new(0, noc.here().y));
    for _ in 0..blocks {
        let room = a.reserve(tiles);
        receive_block(noc, &room, sender, ready, sent);
        room.push();
    }
    noc.atomic_barrier();
}

/// With `x` sharded, the cores of a row take turns to send, each the columns that it holds.
#[reader]
pub fn share_x<F: Format>(
    noc: Noc1,
    x: Shard<Input<F>>,
    grid: Cores,
    passes: (u32, u32),
    steps: u32,
    block: (u32, u32, u32),
    mut a: Producer<F>,
    ready: Semaphore,
    sent: Semaphore,
) {
    let ((height, inner, _), here) = (block, noc.here());
    let row = noc.cover(Cores::row(here.y, 0..grid.width()));
    for pass in 0..passes.0 * passes.1 {
        for step in 0..steps {
            let (owner, left) = (step * inner / x.stride(), step * inner % x.stride());
            let (first, mut tiles) = (pass / passes.1 * height * x.stride() + left, a.reserve(height * inner));
            if owner != here.x {
                receive_block(noc, &tiles, noc.locate(Core::new(owner, here.y)), ready, sent);
            } else if inner == x.stride() {
                ready.wait_eq(row.others());
                ready.set(0);
                noc.multicast_into(&x[first..first + height * inner], &mut tiles, row);
                noc.multicast_set(sent, row, 1);
                noc.write_barrier();
            } else {
                for line in 0..height {
                    let start = first + line * x.stride();
                    noc.read(&x[start..start + inner], &mut tiles[line * inner..(line + 1) * inner]);
                }
                noc.read_barrier();
                send_block(noc, &tiles, row, ready, sent);
            }
            tiles.push();
        }
    }
    noc.write_barrier();
    noc.atomic_barrier();
}

/// The first row of cores sends `y`, and the others receive it. All write their blocks of `z`.
#[writer]
pub fn move_y_and_z<F: Format, const N: u8>(
    noc: Noc<N>,
    y: Input<F>,
    z: InOut<F>,
    in_place: bool,
    grid: Cores,
    passes: (u32, u32),
    steps: u32,
    block: (u32, u32, u32),
    subblock: (u32, u32),
    mut b: Producer<F>,
    mut c: Consumer<F>,
    ready: Semaphore,
    sent: Semaphore,
) {
    let ((_, inner, width), here) = (block, noc.here());
    let (sender, column) = (noc.locate(Core::new(here.x, 0)), noc.cover(Cores::column(here.x, 0..grid.height())));
    for pass in 0..passes.0 * passes.1 {
        let (top, left) = corner(here, pass, passes, block);
        for step in 0..steps {
            let mut tiles = b.reserve(inner * width);
            if here.y == 0 {
                load(noc, y, (step * inner, left), &mut tiles, width);
                send_block(noc, &tiles, column, ready, sent);
            } else {
                receive_block(noc, &tiles, sender, ready, sent);
            }
            tiles.push();
        }
        store(noc, (z, in_place), (top, left), &mut c, block, subblock);
    }
    noc.write_barrier();
    noc.atomic_barrier();
}

/// Adds the product for subblock number `index` to DST.
#[device]
fn product<F: Format>(
    dst: &Dst<'_>,
    (left, right): (&Front<[F]>, &Front<[F]>),
    index: u32,
    (_, inner, width): (u32, u32, u32),
    (rows, columns): (u32, u32),
) {
    let (row, column) = (index * columns / width * rows, index * columns % width);
    dst.matmul_block(&left[row * inner..], &right[column..], MatmulBlock { rows, inner, columns, b_stride: width });
}

/// Packs the first `count` slots to `tiles`, or adds them.
#[device]
fn pack<F: Format>(dst: Dst<'_>, tiles: &mut Back<[F]>, count: u32, add: bool) {
    let dst = dst.commit();
    for slot in 0..count {
        if add { dst[slot].pack_add(&mut tiles[slot]) } else { dst[slot].pack(&mut tiles[slot]) }
    }
    dst.release();
}

/// Sums `steps` products in `sums`, subblock after subblock, with the packer.
#[device]
fn accumulate<F: Format, G: Format>(
    regs: &mut DstRegs,
    (a, b): (&mut Consumer<F>, &mut Consumer<F>),
    sums: &mut Back<[G]>,
    steps: u32,
    block: (u32, u32, u32),
    subblock: (u32, u32),
) {
    let ((height, inner, width), tiles) = (block, subblock.0 * subblock.1);
    for step in 0..steps {
        let (left, right) = (a.wait(height * inner), b.wait(inner * width));
        for index in 0..height * width / tiles {
            let dst = regs.acquire();
            product(&dst, (&left, &right), index, block, subblock);
            pack(dst, &mut sums[index * tiles..], tiles, step > 0);
        }
        left.pop();
        right.pop();
    }
}

/// For `bf16`, whose running sums stay in the output's own buffer.
#[compute]
#[requires(block.0 % subblock.0 == 0, block.2 % subblock.1 == 0)]
pub fn multiply<F: Format>(
    mut regs: DstRegs,
    passes: u32,
    steps: u32,
    block: (u32, u32, u32),
    subblock: (u32, u32),
    mut a: Consumer<F>,
    mut b: Consumer<F>,
    mut c: Producer<F>,
) {
    let ((height, inner, width), tiles) = (block, subblock.0 * subblock.1);
    for _ in 0..passes {
        let mut sums = c.reserve(height * width);
        accumulate(&mut regs, (&mut a, &mut b), &mut sums, steps - 1, block, subblock);
        let (left, right) = (a.wait(height * inner), b.wait(inner * width));
        for index in 0..height * width / tiles {
            let dst = regs.acquire();
            product(&dst, (&left, &right), index, block, subblock);
            pack(dst, &mut sums, tiles, steps > 1);
            sums.push_first(tiles);
        }
        left.pop();
        right.pop();
        sums.push();
    }
}

/// For block floats, which the packer cannot add to: the sums are `bf16`, and the last step loads them back into DST.
#[compute]
#[requires(block.0 % subblock.0 == 0, block.2 % subblock.1 == 0)]
pub fn multiply_and_convert<F: Format>(
    mut regs: DstRegs,
    passes: u32,
    steps: u32,
    block: (u32, u32, u32),
    subblock: (u32, u32),
    mut a: Consumer<F>,
    mut b: Consumer<F>,
    mut partial: Local<Bf16>,
    mut c: Producer<F>,
) {
    let ((height, inner, width), tiles) = (block, subblock.0 * subblock.1);
    let kept = if steps > 1 { tiles } else { 0 };
    for _ in 0..passes {
        let mut sums = partial.reserve(height * width / tiles * kept);
        accumulate(&mut regs, (&mut a, &mut b), &mut sums, steps - 1, block, subblock);
        sums.push();
        let (left, right) = (a.wait(height * inner), b.wait(inner * width));
        for index in 0..height * width / tiles {
            let (dst, sums) = (regs.acquire(), partial.wait(kept));
            for slot in 0..kept {
                dst[slot].copy(&sums[slot]);
            }
            sums.pop();
            product(&dst, (&left, &right), index, block, subblock);
            let mut out = c.reserve(tiles);
            pack(dst, &mut out, tiles, false);
            out.push();
        }
        left.pop();
        right.pop();
    }
}
