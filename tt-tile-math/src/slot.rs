//! The operands of an operation: tiles in buffers and slots of DST.

use tt_kernel_ir::{DataFormat, TileOp};

use crate::word::Words;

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
            TileOp::ReduceSumRow | TileOp::ReduceMaxRow => Some(Self::Row),
            TileOp::ReduceSumCol | TileOp::ReduceMaxCol => Some(Self::Column),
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
}

impl Default for Slot {
    fn default() -> Self {
        Self { words: Words::ZERO, blank: true, mask: None }
    }
}

impl Slot {
    /// Makes the slot as `acquire` yields it, without touching its elements.
    #[inline]
    pub fn clear(&mut self) {
        self.blank = true;
        self.mask = None;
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

    /// The elements, for a caller that writes every one.
    #[inline(always)]
    pub(crate) fn overwrite(&mut self) -> &mut Words {
        self.blank = false;
        self.mask = None;
        &mut self.words
    }
}
