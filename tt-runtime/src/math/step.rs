//! What a compute kernel did, in a form that any thread can carry out.
//!
//! A step reads pages of some type `R` and writes pages of a type `W`. They are the pages themselves in a run of the
//! engine, and only their names on a [tape](crate::replay).

use std::sync::{Arc, OnceLock};

use tt_kernel_ir::ir::{Sort, VectorInput};
use tt_kernel_ir::{DataFormat, PackMode, TileOp};
use tt_tile_math::{Slot, Unit};
use tt_vector::__private::Routine;

use super::check::{Check, Subject};

/// DST between two parts of one `acquire`, which different threads may run.
pub(crate) type SavedDst = Arc<OnceLock<Vec<Slot>>>;

/// A page with its format.
#[derive(Clone)]
pub(crate) struct Formatted<P> {
    pub page: P,
    pub format: DataFormat,
    /// Its rows, if it is a short tile.
    pub short_rows: Option<u8>,
}

impl<P> Formatted<P> {
    pub fn map<Q>(&self, convert: impl FnOnce(&P) -> Q) -> Formatted<Q> {
        Formatted { page: convert(&self.page), format: self.format, short_rows: self.short_rows }
    }
}

/// What an operation takes besides its own slot.
pub(crate) enum Operands<R> {
    None,
    Tile(Formatted<R>),
    Tiles(Formatted<R>, Formatted<R>),
    Scalar(f32),
    Slot(u32),
    Slots(u32, u32),
    Formats(DataFormat, DataFormat),
}

/// A call of a vector function.
#[derive(Clone)]
pub(crate) struct RoutineCall {
    pub routine: &'static Routine,
    pub inputs: Vec<VectorInput<u32>>,
    pub outputs: Vec<u32>,
}

type List<P> = Box<[Formatted<P>]>;

pub(crate) enum Step<R, W> {
    /// Starts a kernel's turn with DST blank.
    Begin(Unit),
    /// Starts it with DST as it was saved.
    Resume(Unit, SavedDst),
    /// Saves this many slots.
    Save(usize, SavedDst),
    Check(Subject<R>, Check),
    Apply(TileOp, u32, Operands<R>),
    Vector(Box<RoutineCall>),
    Sort(Sort<bool>),
    Matmul {
        a: List<R>,
        b: List<R>,
        rows: u32,
        columns: u32,
        transposed: bool,
    },
    /// `onto` is what the page held, for an accumulating pack.
    Pack {
        slot: u32,
        mode: PackMode,
        onto: Option<R>,
        to: Formatted<W>,
    },
    PackRows {
        slots: u32,
        rows: List<W>,
    },
    Tilize {
        rows: List<R>,
        tiles: List<W>,
    },
    Untilize {
        tiles: List<R>,
        rows: List<W>,
    },
}

fn map_all<P, Q>(pages: &[Formatted<P>], mut convert: impl FnMut(&P) -> Q) -> List<Q> {
    pages.iter().map(|page| page.map(&mut convert)).collect()
}

impl<R> Operands<R> {
    #[inline(always)]
    fn map<Q>(&self, mut read: impl FnMut(&R) -> Q) -> Operands<Q> {
        match *self {
            Self::None => Operands::None,
            Self::Tile(ref a) => Operands::Tile(a.map(read)),
            Self::Tiles(ref a, ref b) => Operands::Tiles(a.map(&mut read), b.map(read)),
            Self::Scalar(value) => Operands::Scalar(value),
            Self::Slot(a) => Operands::Slot(a),
            Self::Slots(a, b) => Operands::Slots(a, b),
            Self::Formats(from, to) => Operands::Formats(from, to),
        }
    }
}

impl<R, W> Step<R, W> {
    /// The same step on other pages.
    #[inline]
    pub fn map<Q, V>(&self, mut read: impl FnMut(&R) -> Q, write: impl FnMut(&W) -> V) -> Step<Q, V> {
        match self {
            Self::Begin(unit) => Step::Begin(*unit),
            Self::Resume(unit, saved) => Step::Resume(*unit, saved.clone()),
            Self::Save(slots, saved) => Step::Save(*slots, saved.clone()),
            Self::Check(subject, check) => Step::Check(subject.map(read), check.clone()),
            Self::Apply(op, slot, operands) => Step::Apply(*op, *slot, operands.map(read)),
            Self::Vector(call) => Step::Vector(call.clone()),
            Self::Sort(sort) => Step::Sort(*sort),
            &Self::Matmul { ref a, ref b, rows, columns, transposed } => {
                Step::Matmul { a: map_all(a, &mut read), b: map_all(b, read), rows, columns, transposed }
            }
            &Self::Pack { slot, mode, ref onto, ref to } => {
                Step::Pack { slot, mode, onto: onto.as_ref().map(read), to: to.map(write) }
            }
            Self::PackRows { slots, rows } => Step::PackRows { slots: *slots, rows: map_all(rows, write) },
            Self::Tilize { rows, tiles } => Step::Tilize { rows: map_all(rows, read), tiles: map_all(tiles, write) },
            Self::Untilize { tiles, rows } => {
                Step::Untilize { tiles: map_all(tiles, read), rows: map_all(rows, write) }
            }
        }
    }

    /// The tiles of a step that takes less time than fetching them into the host's cache does.
    #[inline(always)]
    pub fn light_operands(&self) -> [Option<&R>; 2] {
        match self {
            Self::Apply(_, _, Operands::Tile(a)) => [Some(&a.page), None],
            Self::Apply(_, _, Operands::Tiles(a, b)) => [Some(&a.page), Some(&b.page)],
            _ => [None; 2],
        }
    }

    /// About how much memory it points to, apart from its pages.
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Begin(_) | Self::Resume(..) | Self::Save(..) | Self::Apply(..) | Self::Sort(_) => 0,
            Self::Pack { .. } => 0,
            Self::Check(_, check) => check.ignored.heap_bytes(),
            Self::Vector(call) => size_of::<RoutineCall>() + size_of_val(&*call.inputs) + size_of_val(&*call.outputs),
            Self::Matmul { a, b, .. } => size_of_val(&**a) + size_of_val(&**b),
            Self::PackRows { rows, .. } => size_of_val(&**rows),
            Self::Tilize { rows: from, tiles: to } | Self::Untilize { tiles: from, rows: to } => {
                size_of_val(&**from) + size_of_val(&**to)
            }
        }
    }

    /// Roughly the host's time for it, in tenths of a microsecond.
    pub fn cost(&self) -> usize {
        const PRODUCT: usize = 50;
        const SHORT_PRODUCT: usize = 10;
        const LAYOUT_CHANGE: usize = 10;
        let product = |left: &Formatted<R>| if left.short_rows.is_some() { SHORT_PRODUCT } else { PRODUCT };
        match self {
            Self::Begin(_) | Self::Resume(..) | Self::Save(..) | Self::Check(..) => 1,
            Self::Apply(TileOp::Matmul | TileOp::MatmulTransposed, _, Operands::Tiles(a, _)) => product(a),
            Self::Vector(call) => call.routine.cycles() as usize / 32,
            Self::Apply(..) | Self::Pack { .. } => 5,
            Self::Matmul { a, columns, .. } => a.len() * *columns as usize * product(&a[0]),
            Self::Sort(Sort::Columns { .. }) => 6 * PRODUCT,
            Self::Sort(Sort::Pairs) => PRODUCT,
            Self::PackRows { slots, .. } => *slots as usize * LAYOUT_CHANGE,
            Self::Tilize { tiles, .. } => tiles.len() * LAYOUT_CHANGE,
            Self::Untilize { tiles, .. } => tiles.len() * LAYOUT_CHANGE,
        }
    }
}
