//! The methods of the DST registers and their slots.

use super::Invocation;
use super::buffers::{region, tile, writable};
use super::noc::{fields, here};
use crate::emit::Emitter;
use crate::value::{Kind, Value};
use crate::{Lower, Stop};
use tt_kernel_ir::dsl::Intrinsic as M;
use tt_kernel_ir::ir::{Bounded, Expr, FormatRef, Inputs, MatmulBlock, Op, Side, Sort};
use tt_kernel_ir::scalar::{BinOp, Ty};
use tt_kernel_ir::{Operands, PackMode, TILE_SIDE, TileOp};

pub(crate) fn compute_method(out: &mut Emitter, kind: Kind, call: &Invocation<'_>) -> Lower<Option<Value>> {
    // The capacity of DST, or the index of a slot.
    let [number] = call.receiver.leaves();
    let op = match (kind, call.method, call.arguments) {
        (Kind::DstRegs, M::Here, []) => return Ok(Some(here())),
        (Kind::DstRegs, M::Acquire, []) => {
            out.op(Op::Acquire);
            return Ok(Some(Value::of(Kind::Math, [number])));
        }
        (Kind::Math, M::Commit, []) => {
            out.op(Op::Commit);
            return Ok(Some(Value::of(Kind::Packing, [number])));
        }
        (Kind::DstRegs | Kind::Math | Kind::Packing, M::Len, []) => return Ok(Some(Value::Scalar(number))),
        (Kind::Packing, M::Release, []) => Op::Release,
        (Kind::DstRegs, M::Tilize, [from, to]) => Op::Tilize { from: region(out, from)?, to: writable(out, to)? },
        (Kind::DstRegs, M::Untilize, [from, to]) => Op::Untilize { from: region(out, from)?, to: writable(out, to)? },
        (Kind::Math, M::MatmulBlock | M::MatmulBlockTransposed, [a, b, shape]) => {
            Op::Matmul(matmul_block(out, call, number, [a, b, shape])?)
        }
        (Kind::Math, M::SortColumns, [descending]) => {
            Op::Sort(Sort::Columns { descending: out.typed(descending, Ty::Bool)? })
        }
        (Kind::Math, M::CompareAndSwap, []) => Op::Sort(Sort::Pairs),
        (Kind::Packing, M::PackRows, [rows]) => {
            let rows = writable(out, rows)?;
            let slots = out.binary(BinOp::Div, rows.len.clone(), Expr::u32(TILE_SIDE));
            out.op(Op::Slice { what: Bounded::Dst, start: Expr::u32(0), end: slots, len: number });
            Op::PackRows(rows)
        }
        (Kind::PackSlot, name, [to]) => {
            let mode = match name {
                M::Pack => PackMode::Plain,
                M::PackAdd => PackMode::Add,
                M::PackRelu => PackMode::Relu,
                _ => return Ok(None),
            };
            Op::Pack { slot: number, to: tile(out, to, Side::Back)?, mode }
        }
        _ => return Ok(None),
    };
    Ok(Some(out.op(op)))
}

/// A tile operation on `slot`. `formats` are its type arguments, as far as they are known.
pub(crate) fn tile_operation(
    out: &mut Emitter,
    op: TileOp,
    slot: &Value,
    arguments: &[Value],
    formats: &[Option<FormatRef>],
) -> Lower<Value> {
    let index = |out: &mut Emitter, slot| fields(out, slot, Kind::Slot).map(|[index]| index);
    let operand = |out: &mut Emitter, page| tile(out, page, Side::Front);
    let inputs = match (op.operands(), arguments, formats) {
        (Operands::None, [], _) => Inputs::None,
        (Operands::Tile, [a], _) => Inputs::Tile(operand(out, a)?),
        (Operands::Tiles, [a, b], _) => Inputs::Tiles(operand(out, a)?, operand(out, b)?),
        (Operands::Scalar, [value], _) => Inputs::Scalar(out.typed(value, Ty::F32)?),
        (Operands::Slot, [a], _) => Inputs::Slot(index(out, a)?),
        (Operands::Slots, [a, b], _) => Inputs::Slots(index(out, a)?, index(out, b)?),
        (Operands::Formats, [], [Some(from), Some(to)]) => Inputs::Formats(from.clone(), to.clone()),
        (Operands::Formats, [], [_, _]) => return Err(Stop::Opaque),
        _ => return Err(out.expected("the operation's own operands", slot)),
    };
    let slot = index(out, slot)?;
    Ok(out.op(Op::Math { op, slot, inputs }))
}

fn matmul_block(
    out: &mut Emitter,
    call: &Invocation<'_>,
    capacity: Expr,
    operands: [&Value; 3],
) -> Lower<MatmulBlock<Expr>> {
    let [a, b, shape] = operands;
    let [rows, inner, columns, b_stride] = fields(out, shape, Kind::MatmulBlock)?.map(|part| out.share(part));
    let slots = out.binary(BinOp::Mul, rows.clone(), columns.clone());
    let a_tiles = out.binary(BinOp::Mul, rows.clone(), inner.clone());
    let last_row = out.binary(BinOp::SaturatingSub, inner.clone(), Expr::u32(1));
    let before_last = out.binary(BinOp::Mul, last_row, b_stride.clone());
    let b_tiles = out.binary(BinOp::Add, before_last, columns.clone());
    let b_tiles = Expr::select(out.binary(BinOp::Eq, inner.clone(), Expr::u32(0)), Expr::u32(0), b_tiles);
    let limits = [
        (Bounded::Dst, slots, capacity),
        (Bounded::Pages(call.names[1].clone()), a_tiles, region(out, a)?.count),
        (Bounded::Pages(call.names[2].clone()), b_tiles, region(out, b)?.count),
    ];
    for (what, end, len) in limits {
        out.op(Op::Slice { what, start: Expr::u32(0), end, len });
    }
    let transposed = call.method == M::MatmulBlockTransposed;
    Ok(MatmulBlock {
        a: tile(out, a, Side::Front)?,
        b: tile(out, b, Side::Front)?,
        rows,
        inner,
        columns,
        b_stride,
        transposed,
    })
}
