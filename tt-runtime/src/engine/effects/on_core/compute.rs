//! A compute kernel's effects. Each is checked and timed at once, and its arithmetic is recorded for later.

use std::slice;

use tt_kernel_ir::ir::{self, FormatRef, MatmulBlock, Region, Side, Tile};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::scalar::to_float;
use tt_kernel_ir::{Code, DataFormat, PackMode, TILE_SIDE, TileOp, Work, fault};
use tt_vector::__private::routine_of;

use crate::engine::address::{AreaId, Extent};
use crate::engine::data::{Compute, Input};
use crate::engine::effects::access::{check_written, record};
use crate::engine::halt::{Flow, fail};
use crate::engine::protocol::{check_block_heights, check_heights};
use crate::engine::state::OwnCore;
use crate::engine::turn::Turn;
use crate::garbage::Rule;
use crate::math::{Operands, Step};
use crate::order::AccessKind;

#[inline(always)]
pub(super) fn data<'a, 'c, 'p>(
    turn: &'a mut Turn<'_, 'p>,
    own: &'a mut OwnCore<'c, 'p>,
) -> Compute<'a, 'p, OwnCore<'c, 'p>> {
    Compute { site: turn.site(), section: &mut turn.task.section, areas: own, math: &mut turn.host.math }
}

#[inline(always)]
pub(in crate::engine) fn acquire(turn: &mut Turn<'_, '_>) -> Flow {
    turn.timer().acquire();
    Ok(())
}

#[inline(always)]
pub(in crate::engine) fn commit(turn: &mut Turn<'_, '_>) -> Flow {
    turn.timer().commit();
    Ok(())
}

#[inline(always)]
pub(in crate::engine) fn release(turn: &mut Turn<'_, '_>) -> Flow {
    turn.task.dst.release();
    turn.timer().release();
    turn.task.section.release(&mut turn.host.math.pool);
    Ok(())
}

#[inline(never)]
pub(in crate::engine) fn math<'p>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    op: TileOp,
    slot: Reg,
    inputs: &ir::Inputs<Reg>,
) -> Flow {
    let slot = turn.task.number(slot)?;
    let operands = match inputs {
        ir::Inputs::Tile(a) => {
            let a = unpack_tile(turn, own, a, op == TileOp::CopyDirect)?;
            use_matrix_unit(turn, own, op, slot, [&a])?;
            data(turn, own).operand(a.area, a.first).map(Operands::Tile)
        }
        ir::Inputs::Tiles(a, b) => {
            let a = unpack_tile(turn, own, a, false)?;
            let b = unpack_tile(turn, own, b, false)?;
            use_matrix_unit(turn, own, op, slot, [&a, &b])?;
            if matches!(Rule::of(op), Rule::ReduceMax(_)) {
                check_scaler(turn, own, op, b.clone())?;
            }
            let mut data = data(turn, own);
            data.operand(a.area, a.first).zip(data.operand(b.area, b.first)).map(|(a, b)| Operands::Tiles(a, b))
        }
        ir::Inputs::None => {
            use_vector_unit(turn, own, op, slot, &[], [])?;
            Some(Operands::None)
        }
        ir::Inputs::Scalar(value) => {
            let word = turn.task.machine.get(*value);
            let garbage = turn.host.scalars.garbage_in(word);
            use_vector_unit(turn, own, op, slot, &[], [])?;
            data(turn, own).follow_scalar(op, slot, word, garbage);
            Some(Operands::Scalar(to_float(word) as f32))
        }
        ir::Inputs::Slot(a) => {
            let a = turn.task.number(*a)?;
            use_vector_unit(turn, own, op, slot, &[], [a])?;
            Some(Operands::Slot(a))
        }
        ir::Inputs::Slots(a, b) => {
            let a = turn.task.number(*a)?;
            let b = turn.task.number(*b)?;
            use_vector_unit(turn, own, op, slot, &[], [a, b])?;
            Some(Operands::Slots(a, b))
        }
        ir::Inputs::Formats(from, to) => {
            let from = chosen_format(turn, from)?;
            let to = chosen_format(turn, to)?;
            use_vector_unit(turn, own, op, slot, &[from, to], [])?;
            Some(Operands::Formats(from, to))
        }
    };
    data(turn, own).record(operands.map(|operands| Step::Apply(op, slot, operands)));
    if Rule::of(op).multiplies() {
        let settings = &turn.setup.placed.settings;
        data(turn, own).check_sum(slot, settings);
    }
    Ok(())
}

/// An operation on `N` tiles that have been unpacked.
#[inline(always)]
fn use_matrix_unit<'p, const N: usize>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    op: TileOp,
    slot: u32,
    tiles: [&Extent; N],
) -> Flow {
    let formats = tiles.map(|tile| tile.format);
    let sizes = tiles.map(Extent::tile);
    check_heights(op, &sizes)?;
    turn.task.dst.apply(op, slot, &formats, [])?;
    turn.timer().matrix(op, &sizes, [1, 1, 1]);
    for tile in tiles {
        check_written(turn, own, tile);
    }
    if turn.setup.placed.settings.refuse_non_finite {
        data(turn, own).check_finite(op, slot, tiles.map(Input::first_of));
    }
    data(turn, own).follow_garbage(op, slot, tiles.map(Input::first_of));
    let (_, rows) = sizes[0];
    if rows != TILE_SIDE {
        data(turn, own).end_rows_at(slot, rows);
    }
    Ok(())
}

/// An operation that unpacks nothing, and reads `N` other slots.
fn use_vector_unit<'p, const N: usize>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    op: TileOp,
    slot: u32,
    formats: &[DataFormat],
    others: [u32; N],
) -> Flow {
    turn.task.dst.apply(op, slot, formats, others)?;
    match op.work() {
        Work::Library => {
            let routine = routine_of(op, turn.task.dst.target()?);
            turn.timer().routine(routine, false);
        }
        _ => turn.timer().vector(op),
    }
    data(turn, own).follow_garbage(op, slot, others.map(Input::Slot));
    Ok(())
}

/// Checks that a maximum's weights are 1, as far as they are known.
#[inline(never)]
fn check_scaler<'p>(turn: &mut Turn<'_, 'p>, own: &mut OwnCore<'_, 'p>, op: TileOp, scaler: Extent) -> Flow {
    let Some(weight) = data(turn, own).wrong_weight(op, scaler) else { return Ok(()) };
    let name = op.method();
    fail(
        Code::MaximumScaler,
        format!("the scaler of `{name}` has the weight {weight:?}, and a maximum is defined only for weights of 1"),
        "use `fill_scaler(.., 1.0)`; scale the result with `mul_scalar`, and keep padding out with `fill_padding`",
    )
}

fn chosen_format(turn: &Turn<'_, '_>, format: &FormatRef) -> Flow<DataFormat> {
    let name = match format {
        FormatRef::Fixed(format) => return Ok(*format),
        FormatRef::Named(name) => name,
    };
    match turn.task.kernel.formats.iter().find(|(variable, _)| variable == name) {
        Some((_, format)) => Ok(*format),
        None => fail(
            Code::FormatMismatch,
            format!("no tensor decides the format `{name}`"),
            "name a format in place of `Any`",
        ),
    }
}

#[inline(never)]
pub(in crate::engine) fn matmul_block<'p>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    block: &MatmulBlock<Reg>,
) -> Flow {
    let rows = turn.task.number(block.rows)?;
    let inner = turn.task.number(block.inner)?;
    let columns = turn.task.number(block.columns)?;
    let stride = turn.task.number(block.b_stride)?;
    if rows == 0 || inner == 0 || columns == 0 {
        return Ok(());
    }
    let left = turn.resolver(own.core).tiles(&block.a, Side::Front, 0, rows.saturating_mul(inner))?;
    unpack(turn, own, &left, false)?;
    let mut right = Vec::with_capacity(inner as usize);
    for k in 0..inner {
        let row = turn.resolver(own.core).tiles(&block.b, Side::Front, k.saturating_mul(stride), columns)?;
        unpack(turn, own, &row, false)?;
        right.push(row);
    }

    let transposed = block.transposed;
    let op = if transposed { TileOp::MatmulTransposed } else { TileOp::Matmul };
    let formats = [left.format, right[0].format];
    let sizes = [left.tile(), right[0].tile()];
    check_block_heights(op, &sizes, [rows, columns])?;
    for slot in 0..rows * columns {
        turn.task.dst.apply(op, slot, &formats, [])?;
    }
    turn.timer().matrix(op, &sizes, [rows, inner, columns]);
    for tiles in [&left].into_iter().chain(&right) {
        check_written(turn, own, tiles);
    }

    let settings = &turn.setup.placed.settings;
    let mut data = data(turn, own);
    if settings.refuse_non_finite {
        for tiles in right.iter().chain([&left]) {
            data.check_finite_tiles(tiles);
        }
    }
    data.follow_garbage_in_block(&left, &right, transposed);
    let operands = data.operands(slice::from_ref(&left)).zip(data.operands(&right));
    data.record(operands.map(|(a, b)| Step::Matmul { a, b, rows, columns, transposed }));
    let (_, height) = sizes[0];
    for slot in 0..rows * columns {
        if height != TILE_SIDE {
            data.end_rows_at(slot, height);
        }
        data.check_sum(slot, settings);
    }
    Ok(())
}

#[inline(never)]
pub(in crate::engine) fn pack<'p>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    slot: Reg,
    to: &Tile<Reg>,
    mode: PackMode,
) -> Flow {
    let slot = turn.task.number(slot)?;
    let page = turn.resolver(own.core).tile(to, Side::Back)?;
    let adds = mode == PackMode::Add;
    turn.task.dst.check_pack(slot, page.tile(), mode)?;
    record_pack(turn, own, &page, adds)?;
    turn.timer().pack(page.tile(), mode);
    if adds {
        check_written(turn, own, &page);
    }

    let mut data = data(turn, own);
    let onto = if adds { data.operand(page.area, page.first).map(|old| old.page) } else { None };
    data.pack_garbage(slot, &page, mode);
    let target = data.target(page.area, page.first);
    data.record(target.map(|to| Step::Pack { slot, mode, onto, to }));
    Ok(())
}

#[inline(never)]
pub(in crate::engine) fn pack_rows<'p>(turn: &mut Turn<'_, 'p>, own: &mut OwnCore<'_, 'p>, to: &Region<Reg>) -> Flow {
    let target = turn.resolver(own.core).local(to)?.extent;
    let width = turn.task.number(to.len)?;
    if target.count != TILE_SIDE || width == 0 || !width.is_multiple_of(TILE_SIDE) {
        let message = format!("`pack_rows` is given {} of {width} elements", fault::count(target.count, "row"));
        return fail(Code::SizeMismatch, message, "give it 32 rows, whose width is 32 for each slot");
    }
    let slots = width / TILE_SIDE;
    turn.task.dst.check_pack_rows(slots, target.format)?;
    record_pack(turn, own, &target, false)?;
    turn.timer().pack_rows(target.format, slots);

    let mut data = data(turn, own);
    data.pack_rows_garbage(slots, &target);
    let rows = target.cells().filter_map(|cell| data.target(target.area, cell)).collect();
    data.record(Some(Step::PackRows { slots, rows }));
    Ok(())
}

/// `tilize` and `untilize`.
#[inline(never)]
pub(in crate::engine) fn change_layout<'p>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    from: &Region<Reg>,
    to: &Region<Reg>,
    tilize: bool,
) -> Flow {
    let source = turn.resolver(own.core).local(from)?.extent;
    let target = turn.resolver(own.core).local(to)?.extent;
    let (rows, tiles) = if tilize { (source.count, target.count) } else { (target.count, source.count) };
    let width = turn.task.number(if tilize { from.len } else { to.len })?;
    if rows != TILE_SIDE || u64::from(width) != u64::from(tiles) * u64::from(TILE_SIDE) {
        let name = if tilize { "tilize" } else { "untilize" };
        let rows = fault::count(rows, "row");
        let message = format!("`{name}` is given {rows} of {width} elements and {}", fault::count(tiles, "tile"));
        return fail(Code::SizeMismatch, message, "give it 32 rows, whose width is 32 for each tile");
    }
    check_apart(turn, &source, &target)?;
    turn.task.dst.check_layout_change(source.format, target.format, tilize)?;
    unpack(turn, own, &source, false)?;
    record_pack(turn, own, &target, false)?;
    let arch = turn.task.dst.target()?.arch;
    turn.timer().layout_change(arch, source.format, target.format, tiles, tilize);
    check_written(turn, own, &source);

    let mut data = data(turn, own);
    let inputs = data.operands(slice::from_ref(&source));
    if tilize {
        data.tilize_garbage(&source, &target);
    } else {
        data.untilize_garbage(&source, &target);
    }
    let outputs = target.cells().filter_map(|cell| data.target(target.area, cell)).collect();
    data.record(inputs.map(|inputs| match tilize {
        true => Step::Tilize { rows: inputs, tiles: outputs },
        false => Step::Untilize { tiles: inputs, rows: outputs },
    }));
    data.section.hand_over(&mut data.math.pool);
    Ok(())
}

/// The packer writes the first tile of a change of layout before the unpacker has read the last.
fn check_apart(turn: &Turn<'_, '_>, source: &Extent, target: &Extent) -> Flow {
    let (AreaId::Buffer(_, from), AreaId::Buffer(_, to)) = (source.area, target.area) else { return Ok(()) };
    let [from, to] = [from, to].map(|buffer| &turn.setup.placed.buffers[buffer]);
    let read = from.span(source.first..source.first + source.count, &source.bytes);
    let written = to.span(target.first..target.first + target.count, &target.bytes);
    if from.memory != to.memory || read.end <= written.start || written.end <= read.start {
        return Ok(());
    }
    let message = format!("this writes `{}` over the pages of `{}` that it is still reading", to.name, from.name);
    fail(
        Code::LiveOverlap,
        message,
        "a change of layout cannot work in place; give the two buffers memory of their own",
    )
}

#[inline(always)]
fn unpack_tile<'p>(turn: &mut Turn<'_, 'p>, own: &mut OwnCore<'_, 'p>, tile: &Tile<Reg>, direct: bool) -> Flow<Extent> {
    let page = turn.resolver(own.core).tile(tile, Side::Front)?;
    unpack(turn, own, &page, direct)?;
    Ok(page)
}

/// Checks and records the unpacker's read of some pages, `direct`ly to DST or not.
#[inline(always)]
fn unpack<'p>(turn: &mut Turn<'_, 'p>, own: &mut OwnCore<'_, 'p>, pages: &Extent, direct: bool) -> Flow {
    if pages.format == DataFormat::F32 && !turn.task.dst.unpack_f32(pages.area, direct) {
        return unpacked_both_ways(turn, pages.area);
    }
    turn.task.clocks.note_unpack();
    let access = turn.task.clocks.access(AccessKind::Unpack, turn.loc);
    record(turn, own, pages, access)
}

#[cold]
fn unpacked_both_ways(turn: &Turn<'_, '_>, area: AreaId) -> Flow {
    fail(
        Code::UnsupportedMath,
        format!("`{}` is read both by `copy_direct` and by another operation", turn.setup.area_name(area)),
        "unpack-to-DST is a setting of the whole buffer; use one buffer for each",
    )
}

/// Records the packer's write of some pages, which it reads first if it `adds`.
#[inline(always)]
fn record_pack<'p>(turn: &mut Turn<'_, 'p>, own: &mut OwnCore<'_, 'p>, pages: &Extent, adds: bool) -> Flow {
    turn.task.clocks.note_pack();
    if adds {
        let read = turn.task.clocks.access_at(Side::Back, AccessKind::Accumulate, turn.loc);
        record(turn, own, pages, read)?;
    }
    let write = turn.task.clocks.access_at(Side::Back, AccessKind::Pack, turn.loc);
    record(turn, own, pages, write)
}
