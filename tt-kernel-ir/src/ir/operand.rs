//! The places that effects act on.
#![allow(missing_docs, reason = "each type and variant explains its fields")]

/// Which cursor of a circular buffer pages are counted from. Scratch and shards count from their start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The read cursor.
    Front,
    /// The write cursor.
    Back,
}

/// Memory in L1: elements `offset..offset + len` of each of the `count` pages from `first`.
///
/// Only a single page is ever cut into elements; otherwise `offset` is 0 and `len` is the page's width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region<E> {
    pub resource: E,
    pub side: Side,
    pub first: E,
    pub count: E,
    pub offset: E,
    pub len: E,
}

/// One whole page of a buffer or shard, as an operand of math or pack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tile<E> {
    pub resource: E,
    pub index: E,
}

/// The end of a transfer that the NoC has to reach.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Far<E> {
    /// This core's own L1.
    Local(Region<E>),
    /// The address that `region` has here, on logical core `(x, y)`.
    Core { region: Region<E>, x: E, y: E },
    /// Elements `offset..offset + len` of a page of a tensor.
    Page { tensor: E, page: E, offset: E, len: E },
    /// `count` consecutive pages of those that one DRAM bank holds of an interleaved tensor. If it `is_shard`, they are
    /// slots of shard number `bank` of a sharded tensor, in whichever memory.
    Bank { tensor: E, bank: E, first: E, count: E, is_shard: bool },
}

/// The virtual channels that a read, a write or a signal to one core can take.
pub const VIRTUAL_CHANNELS: u32 = 4;
/// The one that it takes unless the kernel chooses: Metalium's `NOC_UNICAST_WRITE_VC`.
pub const USUAL_CHANNEL: u8 = 1;

/// How a read or a write is issued.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TransferMode<E> {
    /// Its virtual channel, unless that is [`USUAL_CHANNEL`].
    pub channel: Option<E>,
    /// Whether it relies on the last [`super::Op::SetState`].
    pub uses_state: bool,
}

/// Reads, or writes. A NoC keeps a state for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransferWay {
    Read,
    Write,
}

impl TransferWay {
    /// The DSL's method.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
        }
    }
}

impl<E> TransferMode<E> {
    pub const PLAIN: Self = Self { channel: None, uses_state: false };

    /// The same mode with other operands.
    pub fn map<T>(&self, f: Mapper<'_, E, T>) -> TransferMode<T> {
        TransferMode { channel: self.channel.as_ref().map(f), uses_state: self.uses_state }
    }
}

/// The logical cores `x0..x1` by `y0..y1`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect<E> {
    pub x0: E,
    pub x1: E,
    pub y0: E,
    pub y1: E,
}

pub(super) type Mapper<'a, E, T> = &'a mut dyn FnMut(&E) -> T;

impl<E> Region<E> {
    /// The same region with other operands.
    pub fn map<T>(&self, f: Mapper<'_, E, T>) -> Region<T> {
        let Self { resource, side, first, count, offset, len } = self;
        Region { resource: f(resource), side: *side, first: f(first), count: f(count), offset: f(offset), len: f(len) }
    }
}

impl<E> Tile<E> {
    /// The same tile with other operands.
    pub fn map<T>(&self, f: Mapper<'_, E, T>) -> Tile<T> {
        Tile { resource: f(&self.resource), index: f(&self.index) }
    }
}

impl<E> Rect<E> {
    /// The same rectangle with other operands.
    pub fn map<T>(&self, f: Mapper<'_, E, T>) -> Rect<T> {
        Rect { x0: f(&self.x0), x1: f(&self.x1), y0: f(&self.y0), y1: f(&self.y1) }
    }
}

impl<E> Far<E> {
    /// The same place with other operands.
    pub fn map<T>(&self, f: Mapper<'_, E, T>) -> Far<T> {
        match self {
            Self::Local(region) => Far::Local(region.map(f)),
            Self::Core { region, x, y } => Far::Core { region: region.map(f), x: f(x), y: f(y) },
            Self::Page { tensor, page, offset, len } => {
                Far::Page { tensor: f(tensor), page: f(page), offset: f(offset), len: f(len) }
            }
            Self::Bank { tensor, bank, first, count, is_shard } => {
                Far::Bank { tensor: f(tensor), bank: f(bank), first: f(first), count: f(count), is_shard: *is_shard }
            }
        }
    }
}
