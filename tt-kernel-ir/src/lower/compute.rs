//! The methods of the DST registers and their slots.

use super::param::innermost_name;
use super::value::{Kind, MethodCall, Value};
use super::{Lower, Lowering, Stop};
use crate::ir::{Bounded, Expr, FormatRef, Inputs, MatmulBlock, Op};
use crate::scalar::{BinOp, Ty};
use crate::syntax::{Link, Type};
use crate::{Operands, PackMode, TileOp};

impl Lowering {
    pub(super) fn compute_method(&mut self, kind: Kind, call: &MethodCall<'_>) -> Lower<Option<Value>> {
        // The capacity of DST, or the index of a slot.
        let [number] = call.receiver.leaves();
        let op = match (kind, call.name, call.arguments) {
            (Kind::DstRegs, "here", []) => return Ok(Some(self.here())),
            (Kind::DstRegs, "acquire", []) => {
                self.op(Op::Acquire);
                return Ok(Some(Value::of(Kind::Math, [number])));
            }
            (Kind::Math, "commit", []) => {
                self.op(Op::Commit);
                return Ok(Some(Value::of(Kind::Packing, [number])));
            }
            (Kind::DstRegs | Kind::Math | Kind::Packing, "len", []) => return Ok(Some(Value::Scalar(number))),
            (Kind::Packing, "release", []) => Op::Release,
            (Kind::DstRegs, "tilize", [from, to]) => Op::Tilize { from: self.region(from)?, to: self.region(to)? },
            (Kind::DstRegs, "untilize", [from, to]) => Op::Untilize { from: self.region(from)?, to: self.region(to)? },
            (Kind::Math, "matmul_block" | "matmul_block_transposed", [a, b, shape]) => {
                Op::Matmul(self.matmul_block(call, number, [a, b, shape])?)
            }
            (Kind::PackSlot, name, [to]) => {
                let mode = match name {
                    "pack" => PackMode::Plain,
                    "pack_add" => PackMode::Add,
                    "pack_relu" => PackMode::Relu,
                    _ => return Ok(None),
                };
                Op::Pack { slot: number, to: self.tile(to)?, mode }
            }
            (Kind::Slot, name, _) => match TileOp::from_method(name) {
                Some(op) => Op::Math { op, slot: number, inputs: self.inputs(op, call)? },
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(self.op(op)))
    }

    fn inputs(&mut self, op: TileOp, call: &MethodCall<'_>) -> Lower<Inputs<Expr>> {
        let slot = |this: &mut Self, value| this.fields(value, Kind::Slot).map(|[index]| index);
        Ok(match (op.operands(), call.arguments, call.types) {
            (Operands::None, [], _) => Inputs::None,
            (Operands::Tile, [a], _) => Inputs::Tile(self.tile(a)?),
            (Operands::Tiles, [a, b], _) => Inputs::Tiles(self.tile(a)?, self.tile(b)?),
            (Operands::Scalar, [value], _) => Inputs::Scalar(self.typed(value, Ty::F32)?),
            (Operands::Slot, [a], _) => Inputs::Slot(slot(self, a)?),
            (Operands::Slots, [a, b], _) => Inputs::Slots(slot(self, a)?, slot(self, b)?),
            (Operands::Formats, [], [from, to]) => Inputs::Formats(self.format(from)?, self.format(to)?),
            _ => return Err(self.expected("the operation's own operands", call.receiver)),
        })
    }

    fn format(&self, ty: &Type) -> Lower<FormatRef> {
        let Type::Named { link: Some(link), .. } = ty else { return Err(Stop::Opaque) };
        Ok(match self.link(*link) {
            Link::Format(format) => FormatRef::Fixed(format),
            _ => FormatRef::Named(innermost_name(ty)),
        })
    }

    fn matmul_block(
        &mut self,
        call: &MethodCall<'_>,
        capacity: Expr,
        operands: [&Value; 3],
    ) -> Lower<MatmulBlock<Expr>> {
        let [a, b, shape] = operands;
        let [rows, inner, columns, b_stride] = self.fields(shape, Kind::MatmulBlock)?.map(|part| self.share(part));
        let slots = self.binary(BinOp::Mul, rows.clone(), columns.clone());
        let a_tiles = self.binary(BinOp::Mul, rows.clone(), inner.clone());
        let last_row = self.binary(BinOp::SaturatingSub, inner.clone(), Expr::u32(1));
        let before_last = self.binary(BinOp::Mul, last_row, b_stride.clone());
        let b_tiles = self.binary(BinOp::Add, before_last, columns.clone());
        let b_tiles = Expr::select(self.binary(BinOp::Eq, inner.clone(), Expr::u32(0)), Expr::u32(0), b_tiles);
        let limits = [
            (Bounded::Dst, slots, capacity),
            (Bounded::Pages(call.names[1].clone()), a_tiles, self.region(a)?.count),
            (Bounded::Pages(call.names[2].clone()), b_tiles, self.region(b)?.count),
        ];
        for (what, end, len) in limits {
            self.op(Op::Slice { what, start: Expr::u32(0), end, len });
        }
        let transposed = call.name == "matmul_block_transposed";
        Ok(MatmulBlock { a: self.tile(a)?, b: self.tile(b)?, rows, inner, columns, b_stride, transposed })
    }
}
