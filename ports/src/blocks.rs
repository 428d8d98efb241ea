//! What the two blocked matmuls share: their blocks, and how those come from tensors and go to them.

use tt_kernel::prelude::*;

/// A core's block of the result is `height` by `width` tiles: the sum of `steps` products that are `inner` tiles deep.
/// It goes through DST in parts of `part_height` by `part_width`.
#[device]
#[derive(Clone, Copy)]
pub struct Blocks {
    pub height: u32,
    pub width: u32,
    pub steps: u32,
    pub inner: u32,
    pub part_height: u32,
    pub part_width: u32,
}

#[device]
impl Blocks {
    /// The tiles of a part.
    pub fn part(&self) -> u32 {
        self.part_height * self.part_width
    }

    /// The parts of a block.
    pub fn parts(&self) -> u32 {
        (self.height / self.part_height) * (self.width / self.part_width)
    }

    /// The row and column of the block at which a part starts.
    pub fn corner(&self, part: u32) -> (u32, u32) {
        let across = self.width / self.part_width;
        (part / across * self.part_height, part % across * self.part_width)
    }

    pub fn is_valid(&self) -> bool {
        let has_parts = self.part_height > 0 && self.part_width > 0 && self.part() <= 8;
        let are_whole = has_parts && self.height % self.part_height == 0 && self.width % self.part_width == 0;
        are_whole && self.height > 0 && self.width > 0 && self.inner > 0 && self.steps > 0
    }
}

/// Fills `block`, of `rows` by `columns` tiles, from the tile of `matrix` at `(top, left)`.
#[device]
pub fn load<const N: u8>(
    noc: Noc<N>,
    matrix: Input<Bf16>,
    (top, left): (u32, u32),
    (rows, columns): (u32, u32),
    block: &mut Back<[Bf16]>,
) {
    for row in 0..rows {
        for column in 0..columns {
            let page = (top + row) * matrix.page_columns() + left + column;
            noc.read(matrix.page(page), &mut block[row * columns + column]);
        }
    }
    noc.read_barrier();
}

/// Writes a block, part by part, to the tiles of `z` from `(top, left)`.
#[device]
pub fn store(noc: Noc1, z: Output<Bf16>, (top, left): (u32, u32), output: &mut Consumer<Bf16>, blocks: Blocks) {
    for part in 0..blocks.parts() {
        let (down, across) = blocks.corner(part);
        let tiles = output.wait(blocks.part());
        for row in 0..blocks.part_height {
            for column in 0..blocks.part_width {
                let page = (top + down + row) * z.page_columns() + left + across + column;
                noc.write(&tiles[row * blocks.part_width + column], z.page(page));
            }
        }
        noc.write_barrier();
        tiles.pop();
    }
}

/// The product of `x`, whose rows have `inner` elements, and `y`.
pub fn product(x: &[f32], y: &[f32], inner: usize) -> Vec<f64> {
    let columns = y.len() / inner;
    let element = |row: &[f32], column: usize| -> f64 {
        row.iter().zip(y[column..].iter().step_by(columns)).map(|(x, y)| f64::from(*x) * f64::from(*y)).sum()
    };
    x.chunks(inner).flat_map(|row| (0..columns).map(move |column| element(row, column))).collect()
}

/// Seeded values from -1/4 to 1/4, so that long sums stay near 1.
pub fn small_floats(seed: u64, count: usize) -> Vec<f32> {
    crate::common::floats(seed, count).into_iter().map(|value| value / 8.0).collect()
}
