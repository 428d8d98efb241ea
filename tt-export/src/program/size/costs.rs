//! The bytes of code that each call of Metalium adds. For a compute kernel they are the sum of its three binaries.
//!
//! They were measured in functions that make one call several times, on both chips and with both widths of DST.
//! GCC stops inlining into a long function once it has doubled, so there most calls cost less.

use tt_kernel_ir::ir::{Expr, FabricAction, Far, Op, Region, Side};
use tt_kernel_ir::{Arch, TileOp, Work};
use tt_vector::__private::Routine;

use crate::program::{MetaliumOp, Setup};

/// What one call takes.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    /// At each place that makes it.
    pub each: u64,
    /// The same in a long kernel, on average.
    pub each_in_long: u64,
    /// In functions that all those places share.
    pub once: u64,
}

const fn cost(each: u64, once: u64) -> Cost {
    Cost { each, each_in_long: each, once }
}

impl Cost {
    const fn in_long(self, each_in_long: u64) -> Self {
        Self { each_in_long, ..self }
    }
}

pub(super) fn tile_op(op: TileOp, arch: Arch, wide: bool) -> Cost {
    use TileOp::*;
    let is_wormhole = arch == Arch::Wormhole;
    let usual = match op.work() {
        Work::Vector(_) if matches!(op, Mask | Select) => cost(140, 0).in_long(85),
        Work::Vector(_) => cost(140, 0).in_long(38),
        Work::Matmul => cost(165, 0).in_long(85),
        Work::Pass | Work::Product | Work::Sum | Work::Maximum => cost(165, 0).in_long(52),
        Work::Transposition => cost(if wide { 400 } else { 140 }, 0),
        Work::Library => unreachable!("the import has made it a call of a vector function"),
    };
    // These were measured to differ from the others of their unit.
    let cost = match op {
        Eq | Ne | Lt | Le | Gt | Ge => cost(540, 0),
        Typecast => cost(if wide { 580 } else { 200 }, 0),
        Relu if is_wormhole => cost(250, 0),
        ReduceMaxRow => cost(310, 120),
        AddTile | SubTile | SubFromTile | MulTile | ReduceSumScalar | ReduceMaxScalar => cost(210, 0),
        ReduceMinRow | ReduceMinCol => cost(700, 0),
        MulSlot => cost(185, 0),
        _ => usual,
    };
    cost.in_long(usual.each_in_long)
}

/// A vector function is compiled once. Each of its loads and stores is put together at run time.
pub(super) fn routine(routine: &Routine) -> Cost {
    let operands = routine.variables().len() as u64;
    cost(4 + 4 * operands, 80 + 4 * routine.instructions() as u64 + 48 * operands)
}

pub(super) fn setup(setup: &Setup, arch: Arch) -> Cost {
    match setup {
        Setup::Startup { .. } => cost(1200, 0),
        Setup::Formats(_) => cost(170, 80),
        Setup::Matrix { op: TileOp::Add | TileOp::Sub | TileOp::Mul, .. } => cost(210, 180).in_long(32),
        Setup::Matrix { op, .. } if op.calls().uninit.is_some() => cost(280, 180).in_long(150),
        Setup::Matrix { op, .. } if op.work() != Work::Matmul => cost(210, 180).in_long(70),
        Setup::Matrix { .. } | Setup::MatmulBlock { .. } if arch == Arch::Wormhole => cost(340, 200).in_long(85),
        Setup::Matrix { .. } | Setup::MatmulBlock { .. } => cost(170, 700),
        Setup::Vector { .. } | Setup::Routines | Setup::Sort => cost(30, 0).in_long(15),
        Setup::PackFormat(_) => cost(40, 1060),
        Setup::BeginRelayout(_) => cost(500, 600),
        Setup::EndRelayout(_) => cost(280, 500),
        Setup::Accumulate(_) | Setup::Relu(_) | Setup::Follow { .. } => cost(35, 0),
        Setup::Mask(_) | Setup::Await { .. } | Setup::SettleStores => cost(70, 0),
    }
}

/// A call of a compute kernel, other than a [`TileOp`].
pub(super) fn compute(op: &Op<Expr>, arch: Arch) -> Cost {
    match op {
        Op::Print(_) | Op::Fail(_) | Op::Acquire => cost(4, 0),
        Op::Open { .. } => cost(30, 0),
        Op::Commit | Op::Release => cost(45, 0),
        Op::Advance { side: Side::Front, .. } => cost(85, 0).in_long(35),
        Op::Advance { .. } => cost(85, 0),
        Op::Move { .. } => cost(32, 0),
        Op::Matmul(_) if arch == Arch::Wormhole => cost(400, 0).in_long(220),
        Op::Matmul(_) => cost(750, 700),
        Op::Sort(_) => cost(12, 3000),
        Op::PackRows(_) => cost(900, 1100),
        Op::Tilize { .. } => cost(650, 120),
        Op::Untilize { .. } => cost(1200, 60),
        Op::Pack { .. } | Op::Load { .. } | Op::Store { .. } => cost(125, 120),
        Op::Math { .. } | Op::Vector(_) => unreachable!("`tile_op` and `routine` have the cost of math"),
        Op::Read { .. }
        | Op::Write { .. }
        | Op::Multicast { .. }
        | Op::Zero { .. }
        | Op::Barrier { .. }
        | Op::SetState { .. }
        | Op::SemaphoreLoad { .. }
        | Op::SemaphoreWait { .. }
        | Op::SemaphoreSet { .. }
        | Op::SemaphoreSend { .. }
        | Op::SemaphoreMulticast { .. }
        | Op::Index { .. }
        | Op::Slice { .. }
        | Op::Locate { .. }
        | Op::Cover(_)
        | Op::Keep(_)
        | Op::Fabric(_)
        | Op::Opaque { .. } => unreachable!("the pass `checks` leaves a compute kernel only what it has a call for"),
    }
}

/// Its code is repeated for each part of the row that goes through DST, until GCC keeps the loop.
pub(super) fn wormhole_fast_tilize(tiles: u32) -> Cost {
    cost(650 * u64::from(tiles.div_ceil(4).min(4)), 120)
}

/// A call of a reader or writer.
pub(super) fn movement(op: &Op<Expr>) -> Cost {
    // A page after the first may lie past the end of its buffer.
    let address = |region: &Region<Expr>| if region.first == Expr::u32(0) { 8 } else { 30 };
    let far = |far: &Far<Expr>| match far {
        Far::Page { .. } | Far::Bank { .. } => 170,
        Far::Local(region) | Far::Core { region, .. } => address(region),
    };
    let tag = |id: &Option<Expr>| if id.is_some() { 55 } else { 0 };
    match op {
        Op::Print(_) | Op::Fail(_) => cost(4, 0),
        Op::Read { id, mode, from, to, .. } => {
            cost(80 + far(from) + address(to) + tag(id) + if mode.channel.is_some() { 60 } else { 0 }, 0)
        }
        Op::SetState { far: end, .. } => cost(60 + far(end), 0),
        Op::Write { id, from, to, .. } => cost(120 + far(to) + address(from) + tag(id), 0),
        Op::Multicast { from, into, .. } => cost(80 + address(from), if into.is_some() { 840 } else { 350 }),
        Op::Zero { to, .. } => cost(110 + address(to), 0),
        Op::Open { side: Side::Front, .. } => cost(37, 0),
        Op::Open { .. } | Op::Advance { .. } => cost(53, 0),
        Op::Move { .. } => cost(32, 0),
        Op::SemaphoreWait { field: Some(_), .. } => cost(60, 0),
        Op::Barrier { .. } | Op::SemaphoreWait { .. } | Op::SemaphoreLoad { .. } | Op::SemaphoreSet { .. } => {
            cost(20, 0)
        }
        Op::SemaphoreSend { increment: true, .. } => cost(120, 0),
        Op::SemaphoreSend { increment: false, .. } => cost(180, 0),
        Op::SemaphoreMulticast { loops_back, .. } => cost(135, if *loops_back { 840 } else { 350 }),
        // All places share the functions of `ttk::Fabric`, which are largest with two-dimensional routing.
        Op::Fabric(fabric) => match &fabric.action {
            FabricAction::Send(packet) => cost(120 + packet.to.iter().map(far).sum::<u64>(), 8000),
            FabricAction::Connect | FabricAction::Slot | FabricAction::Close => cost(20, 2000),
        },
        Op::Load { from, .. } => cost(10 + address(from), 0),
        Op::Store { to, .. } if to.count == Expr::u32(1) && to.len == Expr::u32(1) => cost(12 + address(to), 0),
        Op::Store { to, .. } => cost(36 + address(to), 0),
        Op::Acquire
        | Op::Commit
        | Op::Release
        | Op::Math { .. }
        | Op::Matmul(_)
        | Op::Vector(_)
        | Op::Sort(_)
        | Op::Pack { .. }
        | Op::PackRows(_)
        | Op::Tilize { .. }
        | Op::Untilize { .. }
        | Op::Index { .. }
        | Op::Slice { .. }
        | Op::Locate { .. }
        | Op::Cover(_)
        | Op::Keep(_)
        | Op::Opaque { .. } => unreachable!("the pass `checks` leaves a reader or writer only what it has a call for"),
    }
}
