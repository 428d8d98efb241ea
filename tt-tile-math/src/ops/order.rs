//! Operations of the vector unit that compare the elements of a slot with each other: sorting, and the minimum.
//!
//! A sort is a bitonic network over the 64 rows of two slots. For blocks of 2, 4, .. 64 rows, it compares the rows that
//! are half a block apart, then a quarter, and so on down to neighbours. Every second block runs the other way. Where
//! the indices of equal values end up depends on which comparisons swap a tie, so that follows Metalium's routine and
//! the page `SFPSWAP` of Tenstorrent's ISA documentation.

use std::array::from_fn;

use tt_kernel_ir::ir::Sort;
use tt_kernel_ir::{TILE_SIDE, tile_index};

use crate::slot::{Axis, Slot};
use crate::word::{Words, flush, rank};

const SIDE: usize = TILE_SIDE as usize;
/// The rows that the vector unit holds at once.
const HELD_ROWS: usize = 16;

/// The rows of one slot above those of the next.
type Rows = [[u32; SIDE]; 2 * SIDE];

/// When a comparison swaps the rows `first` and `second`.
#[derive(Clone, Copy)]
enum SwapIf {
    Less,
    Greater,
    NotLess,
}

struct Network {
    values: Rows,
    indices: Rows,
}

fn position(row: usize, column: usize) -> usize {
    tile_index(row as u32, column as u32) as usize
}

fn read_rows(slots: [&Slot; 2]) -> Rows {
    from_fn(|row| from_fn(|column| slots[row / SIDE].read()[position(row % SIDE, column)]))
}

fn write_rows(rows: &Rows, slots: [&mut Slot; 2]) {
    for (slot, rows) in slots.into_iter().zip(rows.chunks(SIDE)) {
        let words = slot.overwrite();
        for (row, elements) in rows.iter().enumerate() {
            for (column, &element) in elements.iter().enumerate() {
                words[position(row, column)] = element;
            }
        }
    }
}

impl Network {
    /// Compares each two rows that are `distance` apart, by the rule for the first of them.
    fn step(&mut self, distance: usize, rule: impl Fn(usize) -> SwapIf) {
        for first in (0..2 * SIDE).filter(|row| row & distance == 0) {
            let second = first + distance;
            let rule = rule(first);
            for column in 0..SIDE {
                let values = [first, second].map(|row| self.values[row][column]);
                let indices = [first, second].map(|row| self.indices[row][column]);
                let swaps = match rule {
                    SwapIf::Less => rank(values[0]) < rank(values[1]),
                    SwapIf::Greater => rank(values[0]) > rank(values[1]),
                    SwapIf::NotLess => rank(values[0]) >= rank(values[1]),
                };
                for (row, from) in [(first, usize::from(swaps)), (second, usize::from(!swaps))] {
                    // A value is stored after its first comparison, and a store flushes denormals.
                    self.values[row][column] = flush(values[from]);
                    self.indices[row][column] = indices[from];
                }
            }
        }
    }

    fn sort_columns(&mut self, descending: bool) {
        for block in [2, 4, 8, 16, 32, 64] {
            // The small blocks take no notice of the direction: either way they leave a bitonic sequence.
            let starts_ascending = !descending && block >= HELD_ROWS;
            for distance in [32, 16, 8, 4, 2, 1].into_iter().filter(|&distance| distance < block) {
                // To ascend, the routine exchanges the instruction's operands here, and elsewhere negates its test.
                let ascending = if block == 2 || distance >= HELD_ROWS { SwapIf::Greater } else { SwapIf::NotLess };
                self.step(
                    distance,
                    |row| if starts_ascending == (row & block == 0) { ascending } else { SwapIf::Less },
                );
            }
        }
    }
}

/// Reorders the first four slots. It leaves a shorter DST as it is.
pub fn sort(sort: Sort<bool>, dst: &mut [Slot]) {
    let [upper, lower, upper_indices, lower_indices, ..] = dst else { return };
    let mut network = Network { values: read_rows([upper, lower]), indices: read_rows([upper_indices, lower_indices]) };
    match sort {
        Sort::Columns { descending } => network.sort_columns(descending),
        Sort::Pairs => network.step(SIDE, |_| SwapIf::Less),
    }
    write_rows(&network.values, [upper, lower]);
    write_rows(&network.indices, [upper_indices, lower_indices]);
}

/// The other elements stay as they are. On the chip, some become partial results.
#[inline(always)]
pub fn minimum(axis: Axis, slot: &mut Slot) {
    let words: &mut Words = slot.update();
    for line in 0..SIDE {
        let at = |step| if axis == Axis::Row { position(line, step) } else { position(step, line) };
        let least = (0..SIDE).map(|step| words[at(step)]).min_by_key(|&word| rank(word));
        words[at(0)] = flush(least.expect("a line has elements"));
    }
    slot.mask = Some(axis);
}
