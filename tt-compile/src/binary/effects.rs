//! The stored form of statements, expressions and effects.

use tt_kernel_ir::ir::{
    Axis, Barrier, Bounded, Expr, Fact, Far, FormatRef, Inputs, Label, Loc, MatmulBlock, Op, ParamId, Piece, Rect,
    Region, Side, Sort, Stmt, StmtKind, Tile, TransferMode, TransferWay, VarId, VectorCall, VectorInput,
};
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp};
use tt_kernel_ir::syntax::Style;
use tt_kernel_ir::{PackMode, TileOp};

use super::words::{Parsed, Reader, Stored, Writer, parse, stored_enum, stored_struct, stored_word};

/// A stored function has one place in the source: its name. Lines would differ from one build of `ttc` to the next.
impl Stored for Loc {
    fn write(&self, _: &mut Writer) {}

    fn read(_: &mut Reader<'_>) -> Parsed<Self> {
        Ok(Self::new(0))
    }
}

// The names of operators and of tile operations are those of the language, which no release changes.
stored_word! {
    VarId as "a variable": VarId::index, |word| parse(word).map(|index: u32| VarId::new(index as usize));
    Label as "a label": Label::index, |word| parse(word).map(|index: u32| Label::new(index as usize));
    UnOp as "an operator": UnOp::text, UnOp::from_text;
    BinOp as "an operator": BinOp::text, BinOp::from_text;
    TileOp as "a tile operation": TileOp::method, TileOp::from_method;
}

/// `7` is a `u32`, `v7` a variable, and `p7` the buffer, tensor or semaphore of a parameter.
fn shorten(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Const(word, Ty::U32) => Some(word.to_string()),
        Expr::Var(var) => Some(format!("v{var}")),
        _ => expr.param().map(|param| format!("p{param}")),
    }
}

fn expand(word: &str) -> Option<Expr> {
    let number: u32 = parse(word.strip_prefix(['v', 'p']).unwrap_or(word))?;
    Some(match word.as_bytes()[0] {
        b'v' => Expr::Var(VarId::new(number as usize)),
        b'p' => Expr::resource(ParamId::new(number as usize)),
        _ => Expr::u32(number),
    })
}

stored_struct! {
    Stmt { kind, loc };
    Region<Expr> { resource, side, first, count, offset, len };
    Tile<Expr> { resource, index };
    Rect<Expr> { x0, x1, y0, y1 };
    TransferMode<Expr> { channel, uses_state };
    MatmulBlock<Expr> { a, b, rows, inner, columns, b_stride, transposed };
    VectorCall<Expr> { function, inputs, outputs, first_column };
}

stored_enum! {
    Ty as "a type" {
        "bool" => Bool, "u8" => U8, "u16" => U16, "u32" => U32, "u64" => U64, "usize" => Usize,
        "i8" => I8, "i16" => I16, "i32" => I32, "i64" => I64, "isize" => Isize,
        "f32" => F32, "f64" => F64, "handle" => Resource,
        _ => Self::Unknown | Self::Inferring(_),
    }
    Expr as "an expression" short(shorten, expand) {
        "const" => Const(word, ty),
        "var" => Var(var),
        "element" => Element(var, index),
        "unary" => Unary(op, ty, operand, loc),
        "binary" => Binary(op, ty, operands, loc),
        "cast" => Cast(old, new, operand),
        "select" => Select(parts),
        "fact" => Fact(fact, resource),
        "here" => Here(axis),
    }
    Axis as "an axis" { "x" => X, "y" => Y, }
    Fact as "a fact" {
        "pages" => Pages, "width" => Width, "rows" => Rows, "columns" => Columns, "stride" => Stride,
        "first_row" => FirstRow, "first_column" => FirstColumn, "banks" => Banks, "batches" => Batches,
        "height" => Height, "full_width" => FullWidth, "slots" => Slots, "present" => Present,
    }
    StmtKind as "a statement" {
        "set" => Assign { var, index, value },
        "if" => If { condition, then, otherwise },
        "for" => For { label, var, start, end, step, body },
        "loop" => Loop { label, body },
        "block" => Block { label, helper, body },
        "break" => Break(label),
        "continue" => Continue(label),
        "return" => Return,
        "do" => Op(effect),
    }
    Op<Expr> as "an effect" {
        "open" => Open { buffer, side, count },
        "advance" => Advance { buffer, side, count },
        "move" => Move { buffer, side, offset },
        "read" => Read { noc, id, mode, from, to },
        "write" => Write { noc, id, mode, from, to },
        "set_state" => SetState { noc, way, channel, far },
        "multicast" => Multicast { noc, from, into, cores, linked },
        "zero" => Zero { noc, to },
        "barrier" => Barrier { noc, id, kind },
        "locate" => Locate { x, y },
        "cover" => Cover(cores),
        "semaphore_wait" => SemaphoreWait { semaphore, value, exact, field },
        "semaphore_load" => SemaphoreLoad { to, semaphore },
        "semaphore_set" => SemaphoreSet { semaphore, value },
        "semaphore_send" => SemaphoreSend { noc, channel, semaphore, x, y, value, increment },
        "semaphore_multicast" => SemaphoreMulticast { noc, semaphore, cores, value, loops_back },
        "load" => Load { to, from, raw },
        "store" => Store { to, value, raw },
        "keep" => Keep(pages),
        "acquire" => Acquire,
        "commit" => Commit,
        "release" => Release,
        "math" => Math { op, slot, inputs },
        "matmul" => Matmul(block),
        "vector" => Vector(call),
        "sort" => Sort(sort),
        "pack" => Pack { slot, to, mode },
        "pack_rows" => PackRows(to),
        "tilize" => Tilize { from, to },
        "untilize" => Untilize { from, to },
        "check_index" => Index { what, index, len },
        "check_slice" => Slice { what, start, end, len },
        "fail" => Fail(pieces),
        "print" => Print(pieces),
        _ => Self::Fabric(_) | Self::Opaque { .. },
    }
    Side as "a side of a buffer" { "front" => Front, "back" => Back, }
    Far<Expr> as "the far end of a transfer" {
        "local" => Local(region),
        "core" => Core { region, x, y },
        "page" => Page { tensor, page, offset, len },
        "bank" => Bank { tensor, bank, first, count, is_shard },
    }
    TransferWay as "a kind of transfer" { "read" => Read, "write" => Write, }
    Barrier as "a barrier" { "read" => Read, "flush" => Flush, "write" => Write, "atomic" => Atomic, }
    Inputs<Expr> as "the operands of tile math" {
        "none" => None,
        "tile" => Tile(a),
        "tiles" => Tiles(a, b),
        "scalar" => Scalar(value),
        "slot" => Slot(a),
        "slots" => Slots(a, b),
        "formats" => Formats(old, new),
    }
    FormatRef as "a format" { "fixed" => Fixed(format), "named" => Named(name), }
    VectorInput<Expr> as "the input of a vector function" { "slot" => Slot(slot), "scalar" => Scalar(value), }
    Sort<Expr> as "a sort" { "columns" => Columns { descending }, "pairs" => Pairs, }
    PackMode as "a way to pack" { "plain" => Plain, "add" => Add, "relu" => Relu, }
    Bounded as "what a check guards" {
        "pages" => Pages(name),
        "elements" => Elements(name),
        "array" => Array(name),
        "stated" => Stated(name),
        "dst" => Dst,
        "transaction_id" => TransactionId,
        "virtual_channel" => VirtualChannel,
        "semaphore_bits" => SemaphoreBits,
    }
    Piece<Expr> as "a part of a message" {
        "text" => Text(text),
        "scalar" => Scalar(value, ty, style),
        "pages" => Pages(region, style),
    }
    Style as "a style" { "plain" => Plain, "debug" => Debug, "hex" => Hex { prefix }, "decimals" => Decimals(count), }
}
