//! A set of the elements of a tile, and the ways in which operations move elements.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, Not};

use crate::{TILE_SIDE, tile_index};

const SIDE: usize = TILE_SIDE as usize;
/// The side of a face.
const HALF: usize = SIDE / 2;
const LEFT: u32 = 0xFFFF;
const WORDS: usize = SIDE * SIDE / u64::BITS as usize;

/// A word for each row, with bit `c` for column `c`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mask(pub [u32; SIDE]);

/// The direction of a broadcast or a reduction, as the DSL's methods name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Row,
    Column,
    Scalar,
}

fn all_if(condition: bool) -> u32 {
    if condition { u32::MAX } else { 0 }
}

/// The word of a page's bits that holds one half of a row, and where in that word it starts.
fn place(row: usize, half: usize) -> (usize, u32) {
    let element = tile_index(row as u32, (half * HALF) as u32);
    ((element / u64::BITS) as usize, element % u64::BITS)
}

impl Mask {
    pub const NONE: Self = Self([0; SIDE]);
    pub const ALL: Self = Self([u32::MAX; SIDE]);

    /// The elements of a page for which `test` holds.
    pub fn of<T>(elements: &[T], test: impl Fn(&T) -> bool) -> Self {
        let half = |row, half| {
            let first = tile_index(row as u32, half) as usize;
            (0..)
                .zip(&elements[first..first + HALF])
                .fold(0, |bits, (column, element)| bits | u32::from(test(element)) << column)
        };
        Self(from_fn(|row| half(row, 0) | half(row, HALF as u32) << HALF))
    }

    /// From a bit for each element, in the order in which a page stores them.
    pub fn from_words(words: &[u64]) -> Self {
        let half = |row, half| {
            let (word, shift) = place(row, half);
            (words[word] >> shift) as u32 & LEFT
        };
        Self(from_fn(|row| half(row, 0) | half(row, 1) << HALF))
    }

    pub fn to_words(self) -> [u64; WORDS] {
        let mut words = [0; WORDS];
        for (row, columns) in self.0.into_iter().enumerate() {
            for (half, columns) in [columns & LEFT, columns >> HALF].into_iter().enumerate() {
                let (word, shift) = place(row, half);
                words[word] |= u64::from(columns) << shift;
            }
        }
        words
    }

    pub fn is_empty(&self) -> bool {
        self.columns() == 0
    }

    /// The row and column of its first element.
    pub fn first(&self) -> Option<(u32, u32)> {
        (0..).zip(self.0).find(|(_, columns)| *columns != 0).map(|(row, columns)| (row, columns.trailing_zeros()))
    }

    fn columns(&self) -> u32 {
        self.0.iter().fold(0, |all, columns| all | columns)
    }

    pub fn transposed(mut self) -> Self {
        if self.is_empty() {
            return self;
        }
        // Swaps the off-diagonal blocks of ever smaller squares.
        for (size, low) in [(16, LEFT), (8, 0x00FF_00FF), (4, 0x0F0F_0F0F), (2, 0x3333_3333), (1, 0x5555_5555)] {
            for row in (0..SIDE).filter(|row| row & size == 0) {
                let swapped = (self.0[row] >> size ^ self.0[row + size]) & low;
                self.0[row] ^= swapped << size;
                self.0[row + size] ^= swapped;
            }
        }
        self
    }

    /// With its first row, column or element repeated over the tile.
    pub fn repeated(self, axis: Option<Axis>) -> Self {
        match axis {
            None => self,
            Some(Axis::Row) => Self([self.0[0]; SIDE]),
            Some(Axis::Column) => Self(self.0.map(|columns| all_if(columns & 1 != 0))),
            Some(Axis::Scalar) => Self([all_if(self.0[0] & 1 != 0); SIDE]),
        }
    }

    /// The elements that [`Self::repeated`] reads.
    pub fn broadcast(axis: Option<Axis>) -> Self {
        match axis {
            None => Self::ALL,
            Some(Axis::Row) => Self::ALL.reduced(Axis::Column),
            Some(Axis::Column) => Self::ALL.reduced(Axis::Row),
            Some(Axis::Scalar) => Self::ALL.reduced(Axis::Scalar),
        }
    }

    /// The results of a reduction that its elements reach.
    pub fn reduced(self, axis: Axis) -> Self {
        let first_row = |columns| Self(from_fn(|row| if row == 0 { columns } else { 0 }));
        match axis {
            Axis::Row => Self(self.0.map(|columns| u32::from(columns != 0))),
            Axis::Column => first_row(self.columns()),
            Axis::Scalar => first_row(u32::from(!self.is_empty())),
        }
    }

    /// The elements of a reduction's data whose weight in the scaler is one of these.
    pub fn weighed(self, axis: Axis) -> Self {
        if axis == Axis::Row {
            return Self([self.0[0]; SIDE]);
        }
        // Row 0 of each face of the scaler has a weight for each row of that face of the data.
        Self(from_fn(|row| {
            let weights = self.0[row / HALF * HALF] >> (row % HALF);
            all_if(weights & 1 != 0) & LEFT | all_if(weights >> HALF & 1 != 0) & !LEFT
        }))
    }

    /// The same for the second pass of a scalar sum, which weighs the columns by the last face.
    pub fn weighed_again(self) -> Self {
        let weights = self.0[HALF] >> HALF;
        Self([weights << HALF | weights; SIDE])
    }

    /// The elements of a matrix product that have a term with a factor from each of the two.
    pub fn times(&self, other: &Self) -> Self {
        if other.is_empty() {
            return Self::NONE;
        }
        // Most rows are like the one before.
        let mut last = (0, 0);
        Self(self.0.map(|terms| {
            if terms != last.0 {
                let rows = other.0.iter().enumerate();
                last = (terms, rows.fold(0, |all, (k, columns)| all | columns & all_if(terms >> k & 1 != 0)));
            }
            last.1
        }))
    }

    /// The elements that share an exponent with one of these in a block format.
    pub fn in_blocks(self) -> Self {
        Self(self.0.map(|columns| all_if(columns & LEFT != 0) & LEFT | all_if(columns & !LEFT != 0) & !LEFT))
    }

    /// What the packer lets through of a reduction, on either chip. Its mask works face by face.
    pub fn packed(axis: Axis, is_every_face: bool) -> Self {
        let is_first = |row| row == 0 || is_every_face && row == HALF;
        Self(from_fn(|row| match axis {
            Axis::Row => 1 << HALF | 1,
            Axis::Column => all_if(is_first(row)),
            Axis::Scalar => all_if(is_first(row)) & (u32::from(is_every_face) << HALF | 1),
        }))
    }
}

impl BitAnd for Mask {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(from_fn(|row| self.0[row] & other.0[row]))
    }
}

impl BitOr for Mask {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(from_fn(|row| self.0[row] | other.0[row]))
    }
}

impl Not for Mask {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0.map(|columns| !columns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has(mask: &Mask, row: usize, column: usize) -> bool {
        mask.0[row] >> column & 1 != 0
    }

    #[test]
    fn masks_transpose_multiply_and_convert_element_by_element() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut sparse = || Mask(from_fn(|_| random.u32(..) & random.u32(..) & random.u32(..)));
        let (a, b) = (sparse(), sparse());
        for (row, column) in (0..SIDE).flat_map(|row| (0..SIDE).map(move |column| (row, column))) {
            assert_eq!(has(&a.transposed(), row, column), has(&a, column, row));
            assert_eq!(has(&a.times(&b), row, column), (0..SIDE).any(|k| has(&a, row, k) && has(&b, k, column)));
            let element = tile_index(row as u32, column as u32);
            assert_eq!(a.to_words()[element as usize / 64] >> (element % 64) & 1 == 1, has(&a, row, column));
        }
        assert_eq!(Mask::from_words(&a.to_words()), a);
    }
}
