//! The operands of an operation: tiles in buffers and slots of DST.

use tt_kernel_ir::{DataFormat, TileOp};

use crate::marks::{Mishaps, find};
use crate::word::{Words, is_non_finite};

/// A tile in a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Tile<'a> {
    /// How it is encoded.
    pub format: DataFormat,
    /// The page, in device byte order and at any alignment.
    pub bytes: &'a [u8],
}

/// What an operation takes besides its own slot, as [`TileOp::operands`] lists it.
#[derive(Clone, Copy, Debug)]
pub enum Inputs<'a> {
    /// Nothing.
    None,
    /// One tile.
    Tile(Tile<'a>),
    /// Two tiles.
    Tiles(Tile<'a>, Tile<'a>),
    /// A number.
    Scalar(f32),
    /// The index of another slot, or of the same one.
    Slot(usize),
    /// The indices of two slots.
    Slots(usize, usize),
    /// The formats to convert from and to.
    Formats(DataFormat, DataFormat),
}

/// What a reduction collapses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    Row,
    Column,
    Scalar,
}

impl Axis {
    /// The axis of `op`, if it is a reduction.
    pub fn of(op: TileOp) -> Option<Self> {
        match op {
            TileOp::ReduceSumRow | TileOp::ReduceMaxRow | TileOp::ReduceMinRow => Some(Self::Row),
            TileOp::ReduceSumCol | TileOp::ReduceMaxCol | TileOp::ReduceMinCol => Some(Self::Column),
            TileOp::ReduceSumScalar | TileOp::ReduceMaxScalar => Some(Self::Scalar),
            _ => None,
        }
    }
}

/// One tile of DST. The default is what `acquire` yields.
#[derive(Clone, Debug)]
pub struct Slot {
    /// Stale while the slot is blank.
    words: Words,
    blank: bool,
    /// The reduction whose results are all that the packer lets through.
    pub(crate) mask: Option<Axis>,
    mishaps: Mishaps,
}

impl Default for Slot {
    fn default() -> Self {
        Self { words: Words::ZERO, blank: true, mask: None, mishaps: Mishaps::default() }
    }
}

impl Slot {
    /// Makes the slot as `acquire` yields it, without touching its elements.
    #[inline]
    pub fn clear(&mut self) {
        self.blank = true;
        self.mask = None;
        self.take_faults();
        self.take_overflows();
    }

    /// The elements that Wormhole's fault has struck since the last call or [`clear`](Self::clear): a word for each
    /// row, with bit `c` for column `c`.
    ///
    /// When the matrix unit adds into a 32-bit DST and the sum is minus one unit of its grid, the chip writes a value
    /// 2^27 times too large. Products and sums of rows, columns and tiles can meet that.
    #[inline]
    pub fn take_faults(&mut self) -> Option<[u32; 32]> {
        self.mishaps.faults?;
        self.mishaps.faults.take()
    }

    /// The elements at which the matrix unit has added to an infinity since the last call, in the same form.
    ///
    /// It takes that for the number 2^128, so the sum may come out finite. One operation adds several times: even the
    /// product of 2^100 with itself, into a fresh slot, overflows in its first phase and ends as 0.
    #[inline]
    pub fn take_overflows(&mut self) -> Option<[u32; 32]> {
        self.mishaps.overflows?;
        self.mishaps.overflows.take()
    }

    /// The elements that are infinite or NaN, in the same form. The slot must hold floats.
    pub fn non_finite(&self) -> Option<[u32; 32]> {
        if self.blank { None } else { find(&self.words.0, is_non_finite) }
    }

    /// The bits of its elements as `f32`, in the order of a page.
    pub fn bits(&self) -> &[u32; 1024] {
        &self.read().0
    }

    /// Whether nothing has been written since `acquire`.
    #[inline(always)]
    pub(crate) fn is_blank(&self) -> bool {
        self.blank
    }

    #[inline(always)]
    pub(crate) fn read(&self) -> &Words {
        if self.blank { &Words::ZERO } else { &self.words }
    }

    #[inline(always)]
    pub(crate) fn update(&mut self) -> &mut Words {
        if std::mem::take(&mut self.blank) {
            self.words.fill(0);
        }
        &mut self.words
    }

    /// The elements and the record of mishaps, for a caller that adds to them.
    #[inline(always)]
    pub(crate) fn accumulator(&mut self) -> (&mut Words, &mut Mishaps) {
        self.update();
        (&mut self.words, &mut self.mishaps)
    }

    /// Gives it other elements. If it held a reduction, the packer still keeps only the results.
    pub(crate) fn replace(&mut self, elements: &[u32; 1024]) {
        self.blank = false;
        self.words.0 = *elements;
    }

    /// The elements, for a caller that writes every one.
    #[inline(always)]
    pub(crate) fn overwrite(&mut self) -> &mut Words {
        self.blank = false;
        self.mask = None;
        &mut self.words
    }
}
