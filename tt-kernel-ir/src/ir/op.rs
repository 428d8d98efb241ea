//! The effects of a kernel. `E` is an operand: an expression in the IR, a register once compiled.
#![allow(missing_docs, reason = "each type and variant explains its fields")]

use super::operand::{Far, Mapper, Rect, Region, Side, Tile, TransferMode, TransferWay};
use super::{FabricOp, VarId, VectorCall};
use crate::scalar::Ty;
use crate::syntax::Style;
use crate::{DataFormat, PackMode, TileOp};

/// What a kernel waits for on its NoC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    /// Reads and zero fills have landed.
    Read,
    /// Writes and remote sets have left this core.
    Flush,
    /// Writes and remote sets have landed.
    Write,
    /// Increments have landed.
    Atomic,
}

impl Barrier {
    /// The DSL's method.
    pub fn method(self) -> &'static str {
        match self {
            Self::Read => "read_barrier",
            Self::Flush => "flush",
            Self::Write => "write_barrier",
            Self::Atomic => "atomic_barrier",
        }
    }
}

/// A format that is a type argument.
#[derive(Clone, Debug, PartialEq)]
pub enum FormatRef {
    Fixed(DataFormat),
    /// Chosen at launch, under this [`super::Param::format_name`].
    Named(String),
}

/// The operands of a [`TileOp`], as its [`crate::Operands`] lists them.
#[derive(Clone, Debug, PartialEq)]
pub enum Inputs<E> {
    None,
    Tile(Tile<E>),
    Tiles(Tile<E>, Tile<E>),
    Scalar(E),
    Slot(E),
    Slots(E, E),
    Formats(FormatRef, FormatRef),
}

/// Adds a block product to the first `rows * columns` slots, row by row.
///
/// Tile `(r, k)` of the left block is `r * inner + k` pages after `a`; tile `(k, c)` of the right one is
/// `k * b_stride + c` pages after `b`, and is itself transposed if `transposed`.
#[derive(Clone, Debug, PartialEq)]
pub struct MatmulBlock<E> {
    pub a: Tile<E>,
    pub b: Tile<E>,
    pub rows: E,
    pub inner: E,
    pub columns: E,
    pub b_stride: E,
    pub transposed: bool,
}

/// Reorders the values in slots 0 and 1, and their indices in slots 2 and 3 with them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort<E> {
    /// Sorts the 64 values of each column.
    Columns { descending: E },
    /// Leaves the greater of each two values in slot 0, and the lesser in slot 1.
    Pairs,
}

impl<E> Sort<E> {
    /// The DSL's method.
    pub fn method(&self) -> &'static str {
        match self {
            Self::Columns { .. } => "sort_columns",
            Self::Pairs => "compare_and_swap",
        }
    }
}

/// What a bounds check guards, with the user's name for it.
#[derive(Clone, Debug, PartialEq)]
pub enum Bounded {
    /// The pages of a window, slice, shard or scratch.
    Pages(String),
    /// The elements of a page.
    Elements(String),
    Array(String),
    /// The value that was just loaded from this page, as the `end` of a slice that lies within its stated range.
    Stated(String),
    Dst,
    TransactionId,
    VirtualChannel,
    /// The bits of a semaphore's word.
    SemaphoreBits,
}

/// Part of a message.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece<E> {
    Text(String),
    Scalar(E, Ty, Style),
    Pages(Region<E>, Style),
}

/// An effect. `noc` is 0 or 1, and `id` is a transaction id.
#[derive(Clone, Debug, PartialEq)]
pub enum Op<E> {
    /// Blocks until `count` pages from the cursor are filled (front) or free (back).
    Open {
        buffer: E,
        side: Side,
        count: E,
    },
    /// Pops (front) or pushes (back) `count` pages.
    Advance {
        buffer: E,
        side: Side,
        count: E,
    },
    /// Makes the buffer's first slot start `offset` elements into its memory, for the end at `side`.
    Move {
        buffer: E,
        side: Side,
        offset: E,
    },

    Read {
        noc: u8,
        id: Option<E>,
        mode: TransferMode<E>,
        from: Far<E>,
        to: Region<E>,
    },
    Write {
        noc: u8,
        id: Option<E>,
        mode: TransferMode<E>,
        from: Region<E>,
        to: Far<E>,
    },
    /// Makes the NoC keep the core or bank of `far`, its size and the channel, for transfers that use the state.
    SetState {
        noc: u8,
        way: TransferWay,
        channel: Option<E>,
        far: Far<E>,
    },
    /// Writes `from` to its own address on the other cores of `cores`, or to `into` on all of them. A `linked`
    /// multicast keeps its path for the next one.
    Multicast {
        noc: u8,
        from: Region<E>,
        into: Option<Region<E>>,
        cores: Rect<E>,
        linked: bool,
    },
    /// Fills with zeros. It counts as a read.
    Zero {
        noc: u8,
        to: Region<E>,
    },
    Barrier {
        noc: u8,
        id: Option<E>,
        kind: Barrier,
    },
    /// Checks that a core is on the grid.
    Locate {
        x: E,
        y: E,
    },
    /// Checks that a rectangle is empty or on the grid.
    Cover(Rect<E>),

    /// Blocks until the semaphore is `value` or, unless `exact`, more. A wait that is not exact may look only at a
    /// `field`: its first bit, and its number of bits.
    SemaphoreWait {
        semaphore: E,
        value: E,
        exact: bool,
        field: Option<[E; 2]>,
    },
    SemaphoreLoad {
        to: VarId,
        semaphore: E,
    },
    SemaphoreSet {
        semaphore: E,
        value: E,
    },
    /// Increments or sets the semaphore on logical core `(x, y)`.
    SemaphoreSend {
        noc: u8,
        channel: Option<E>,
        semaphore: E,
        x: E,
        y: E,
        value: E,
        increment: bool,
    },
    /// Sets the semaphore on the other cores of `cores`, or if it `loops_back` on all of them.
    SemaphoreMulticast {
        noc: u8,
        semaphore: E,
        cores: Rect<E>,
        value: E,
        loops_back: bool,
    },

    /// Connects to a router, waits for a slot, sends a packet or closes.
    Fabric(Box<FabricOp<E>>),

    /// Loads the one element of `from`: its value, or with `raw` its bits.
    Load {
        to: VarId,
        from: Region<E>,
        raw: bool,
    },
    /// Stores a value, or with `raw` its bits, in every element of `to`.
    Store {
        to: Region<E>,
        value: E,
        raw: bool,
    },

    /// Makes what popped pages left in these slots count as data. It does nothing on a card.
    Keep(Region<E>),

    Acquire,
    Commit,
    Release,
    Math {
        op: TileOp,
        slot: E,
        inputs: Inputs<E>,
    },
    Matmul(MatmulBlock<E>),
    Vector(Box<VectorCall<E>>),
    Sort(Sort<E>),
    Pack {
        slot: E,
        to: Tile<E>,
        mode: PackMode,
    },
    /// Packs the first slots, side by side, into 32 rows.
    PackRows(Region<E>),
    /// Turns 32 rows into a row of tiles.
    Tilize {
        from: Region<E>,
        to: Region<E>,
    },
    /// Turns a row of tiles into 32 rows.
    Untilize {
        from: Region<E>,
        to: Region<E>,
    },

    /// Checks that `index < len`.
    Index {
        what: Bounded,
        index: E,
        len: E,
    },
    /// Checks that `start <= end <= len`.
    Slice {
        what: Bounded,
        start: E,
        end: E,
        len: E,
    },
    /// Ends the launch with an error.
    Fail(Vec<Piece<E>>),
    Print(Vec<Piece<E>>),
    /// Only at compile time: code that the macro cannot see. It may do anything with the NoC, semaphores and DST,
    /// and with `protocol` also wait, reserve, push and pop.
    Opaque {
        protocol: bool,
    },
}

impl<E> Inputs<E> {
    fn map<T>(&self, f: Mapper<'_, E, T>) -> Inputs<T> {
        match self {
            Self::None => Inputs::None,
            Self::Tile(a) => Inputs::Tile(a.map(f)),
            Self::Tiles(a, b) => Inputs::Tiles(a.map(f), b.map(f)),
            Self::Scalar(value) => Inputs::Scalar(f(value)),
            Self::Slot(a) => Inputs::Slot(f(a)),
            Self::Slots(a, b) => Inputs::Slots(f(a), f(b)),
            Self::Formats(from, to) => Inputs::Formats(from.clone(), to.clone()),
        }
    }
}

impl<E> MatmulBlock<E> {
    /// The same product with other operands.
    pub fn map<T>(&self, f: Mapper<'_, E, T>) -> MatmulBlock<T> {
        MatmulBlock {
            a: self.a.map(f),
            b: self.b.map(f),
            rows: f(&self.rows),
            inner: f(&self.inner),
            columns: f(&self.columns),
            b_stride: f(&self.b_stride),
            transposed: self.transposed,
        }
    }
}

fn map_pieces<E, T>(pieces: &[Piece<E>], f: Mapper<'_, E, T>) -> Vec<Piece<T>> {
    let map = |piece: &Piece<E>| match piece {
        Piece::Text(text) => Piece::Text(text.clone()),
        Piece::Scalar(value, ty, style) => Piece::Scalar(f(value), *ty, *style),
        Piece::Pages(region, style) => Piece::Pages(region.map(f), *style),
    };
    pieces.iter().map(map).collect()
}

impl<E> Op<E> {
    /// Whether it uses a semaphore, or reaches the L1 of a core that it names, or uses the fabric.
    pub fn involves_others(&self) -> bool {
        use Op::*;
        match self {
            Read { from: far, .. } | Write { to: far, .. } => matches!(far, Far::Core { .. }),
            _ => matches!(
                self,
                Multicast { .. }
                    | SemaphoreWait { .. }
                    | SemaphoreLoad { .. }
                    | SemaphoreSet { .. }
                    | SemaphoreSend { .. }
                    | SemaphoreMulticast { .. }
                    | Fabric(_)
            ),
        }
    }

    /// The same effect with other operands.
    pub fn map<T>(&self, f: Mapper<'_, E, T>) -> Op<T> {
        use Op::*;
        match self {
            Open { buffer, side, count } => Open { buffer: f(buffer), side: *side, count: f(count) },
            Advance { buffer, side, count } => Advance { buffer: f(buffer), side: *side, count: f(count) },
            Move { buffer, side, offset } => Move { buffer: f(buffer), side: *side, offset: f(offset) },
            Read { noc, id, mode, from, to } => {
                Read { noc: *noc, id: id.as_ref().map(&mut *f), mode: mode.map(f), from: from.map(f), to: to.map(f) }
            }
            Write { noc, id, mode, from, to } => {
                Write { noc: *noc, id: id.as_ref().map(&mut *f), mode: mode.map(f), from: from.map(f), to: to.map(f) }
            }
            Multicast { noc, from, into, cores, linked } => Multicast {
                noc: *noc,
                from: from.map(f),
                into: into.as_ref().map(|into| into.map(f)),
                cores: cores.map(f),
                linked: *linked,
            },
            SetState { noc, way, channel, far } => {
                SetState { noc: *noc, way: *way, channel: channel.as_ref().map(&mut *f), far: far.map(f) }
            }
            Zero { noc, to } => Zero { noc: *noc, to: to.map(f) },
            Barrier { noc, id, kind } => Barrier { noc: *noc, id: id.as_ref().map(f), kind: *kind },
            Locate { x, y } => Locate { x: f(x), y: f(y) },
            Cover(cores) => Cover(cores.map(f)),
            SemaphoreWait { semaphore, value, exact, field } => SemaphoreWait {
                semaphore: f(semaphore),
                value: f(value),
                exact: *exact,
                field: field.as_ref().map(|bits| bits.each_ref().map(&mut *f)),
            },
            SemaphoreLoad { to, semaphore } => SemaphoreLoad { to: *to, semaphore: f(semaphore) },
            SemaphoreSet { semaphore, value } => SemaphoreSet { semaphore: f(semaphore), value: f(value) },
            SemaphoreSend { noc, channel, semaphore, x, y, value, increment } => SemaphoreSend {
                noc: *noc,
                channel: channel.as_ref().map(&mut *f),
                semaphore: f(semaphore),
                x: f(x),
                y: f(y),
                value: f(value),
                increment: *increment,
            },
            SemaphoreMulticast { noc, semaphore, cores, value, loops_back } => SemaphoreMulticast {
                noc: *noc,
                semaphore: f(semaphore),
                cores: cores.map(f),
                value: f(value),
                loops_back: *loops_back,
            },
            Load { to, from, raw } => Load { to: *to, from: from.map(f), raw: *raw },
            Store { to, value, raw } => Store { to: to.map(f), value: f(value), raw: *raw },
            Fabric(op) => Fabric(Box::new(op.map(f))),
            Keep(pages) => Keep(pages.map(f)),
            Acquire => Acquire,
            Commit => Commit,
            Release => Release,
            Math { op, slot, inputs } => Math { op: *op, slot: f(slot), inputs: inputs.map(f) },
            Matmul(block) => Matmul(block.map(f)),
            Vector(call) => Vector(Box::new(call.map(f))),
            Sort(self::Sort::Columns { descending }) => Sort(self::Sort::Columns { descending: f(descending) }),
            Sort(self::Sort::Pairs) => Sort(self::Sort::Pairs),
            PackRows(to) => PackRows(to.map(f)),
            Pack { slot, to, mode } => Pack { slot: f(slot), to: to.map(f), mode: *mode },
            Tilize { from, to } => Tilize { from: from.map(f), to: to.map(f) },
            Untilize { from, to } => Untilize { from: from.map(f), to: to.map(f) },
            Index { what, index, len } => Index { what: what.clone(), index: f(index), len: f(len) },
            Slice { what, start, end, len } => Slice { what: what.clone(), start: f(start), end: f(end), len: f(len) },
            Fail(pieces) => Fail(map_pieces(pieces, f)),
            Print(pieces) => Print(map_pieces(pieces, f)),
            Opaque { protocol } => Opaque { protocol: *protocol },
        }
    }
}
