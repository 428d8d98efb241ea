//! The scalar type of each operand of each effect.

use super::structure::mistyped;
use super::{Checked, Scope, malformed, unlinked};
use crate::Operands;
use crate::ir::{
    Channel, Expr, FabricAction, FabricOp, Far, Increment, Inputs, MatmulBlock, Op, Packet, Piece, Rect, Region, Sort,
    Tile, VectorCall, VectorInput,
};
use crate::scalar::Ty;

impl Scope<'_> {
    pub(super) fn operands(&self, op: &Op<Expr>) -> Checked {
        match op {
            Op::Open { buffer, count, .. }
            | Op::Advance { buffer, count, .. }
            | Op::Move { buffer, offset: count, .. } => {
                self.resource(buffer)?;
                self.numbers([count], "the number of pages")
            }
            Op::SetState { channel, far, .. } => {
                self.numbers(channel, "the virtual channel")?;
                self.far(far)
            }
            Op::Read { id, mode, from: far, to: near, .. } | Op::Write { id, mode, from: near, to: far, .. } => {
                self.numbers(&mode.channel, "the virtual channel")?;
                self.numbers(id, "the transaction id")?;
                self.far(far)?;
                self.region(near)
            }
            Op::Multicast { from, into, cores, .. } => {
                self.rect(cores)?;
                into.iter().chain([from]).try_for_each(|region| self.region(region))
            }
            Op::Zero { to: region, .. } | Op::Keep(region) => self.region(region),
            Op::Barrier { id, .. } => self.numbers(id, "the transaction id"),
            Op::Locate { x, y } => self.numbers([x, y], "a coordinate"),
            Op::Cover(cores) => self.rect(cores),
            Op::SemaphoreWait { semaphore, value, field, .. } => {
                self.numbers(field.iter().flatten(), "a bit of a semaphore")?;
                self.semaphore(semaphore, value)
            }
            Op::SemaphoreLoad { to, semaphore } => {
                self.place(*to, None)?;
                self.semaphore(semaphore, &Expr::Var(*to))
            }
            Op::SemaphoreSet { semaphore, value } => self.semaphore(semaphore, value),
            Op::SemaphoreSend { channel, semaphore, x, y, value, .. } => {
                self.numbers(channel, "the virtual channel")?;
                self.numbers([x, y], "a coordinate")?;
                self.semaphore(semaphore, value)
            }
            Op::SemaphoreMulticast { semaphore, cores, value, .. } => {
                self.rect(cores)?;
                self.semaphore(semaphore, value)
            }
            Op::Fabric(op) => self.fabric(op),
            // The type of an element depends on the buffer, which `effects` knows.
            Op::Load { to, from, .. } => {
                self.place(*to, None)?;
                self.region(from)
            }
            Op::Store { to, value, .. } => {
                self.ty(value)?;
                self.region(to)
            }
            Op::Acquire | Op::Commit | Op::Release => Ok(()),
            Op::Math { op, slot, inputs } => {
                self.numbers([slot], "a slot of DST")?;
                match (op.operands(), inputs) {
                    (Operands::None, Inputs::None) | (Operands::Formats, Inputs::Formats(..)) => Ok(()),
                    (Operands::Tile, Inputs::Tile(a)) => self.tiles([a]),
                    (Operands::Tiles, Inputs::Tiles(a, b)) => self.tiles([a, b]),
                    (Operands::Scalar, Inputs::Scalar(value)) => self.expect(value, Ty::F32, &"the scalar"),
                    (Operands::Slot, Inputs::Slot(a)) => self.numbers([a], "a slot of DST"),
                    (Operands::Slots, Inputs::Slots(a, b)) => self.numbers([a, b], "a slot of DST"),
                    _ => Err(malformed(format!("these are not the operands of `{}`", op.method()))),
                }
            }
            Op::Vector(call) => self.vector_call(call),
            Op::Matmul(MatmulBlock { a, b, rows, inner, columns, b_stride, .. }) => {
                self.numbers([rows, inner, columns, b_stride], "a size of the block")?;
                self.tiles([a, b])
            }
            Op::Pack { slot, to, .. } => {
                self.numbers([slot], "a slot of DST")?;
                self.tiles([to])
            }
            Op::Sort(Sort::Columns { descending }) => self.expect(descending, Ty::Bool, &"the direction"),
            Op::Sort(Sort::Pairs) => Ok(()),
            Op::PackRows(to) => self.region(to),
            Op::Tilize { from, to } | Op::Untilize { from, to } => {
                self.region(from)?;
                self.region(to)
            }
            Op::Index { index, len, .. } => self.bounds([index, len]),
            Op::Slice { start, end, len, .. } => self.bounds([start, end, len]),
            Op::Fail(pieces) | Op::Print(pieces) => pieces.iter().try_for_each(|piece| self.piece(piece)),
            Op::Opaque { .. } => Err(unlinked("what this does")),
        }
    }

    fn vector_call(&self, call: &VectorCall<Expr>) -> Checked {
        let function = call.function.as_ref().ok_or_else(|| unlinked("this vector function"))?;
        if (call.inputs.len(), call.outputs.len()) != (function.params.len(), function.results.len()) {
            return Err(malformed(format!("these are not the operands of `{}`", function.name)));
        }
        for (input, ty) in call.inputs.iter().zip(&function.params) {
            match input {
                VectorInput::Slot(slot) => self.numbers([slot], "a slot of DST")?,
                VectorInput::Scalar(value) => self.expect(value, *ty, &"the scalar")?,
            }
        }
        self.numbers(&call.outputs, "a slot of DST")
    }

    fn numbers<'e>(&self, operands: impl IntoIterator<Item = &'e Expr>, what: &str) -> Checked {
        operands.into_iter().try_for_each(|operand| self.expect(operand, Ty::U32, &what))
    }

    /// Pages are indexed by `u32` and arrays by `usize`, and a check compares any two integers.
    fn bounds<const N: usize>(&self, operands: [&Expr; N]) -> Checked {
        operands.into_iter().try_for_each(|operand| self.integer(operand, "an index").map(drop))
    }

    fn resource(&self, resource: &Expr) -> Checked {
        match self.ty(resource)? {
            Ty::Resource => Ok(()),
            ty => Err(mistyped(format!("this needs a buffer, a tensor or a semaphore, and is given `{ty}`"))),
        }
    }

    fn semaphore(&self, semaphore: &Expr, value: &Expr) -> Checked {
        self.resource(semaphore)?;
        self.numbers([value], "the value of a semaphore")
    }

    fn region(&self, Region { resource, first, count, offset, len, .. }: &Region<Expr>) -> Checked {
        self.resource(resource)?;
        self.numbers([first, count, offset, len], "an index of pages or elements")
    }

    fn tiles<const N: usize>(&self, tiles: [&Tile<Expr>; N]) -> Checked {
        for Tile { resource, index } in tiles {
            self.resource(resource)?;
            self.numbers([index], "the index of a tile")?;
        }
        Ok(())
    }

    fn rect(&self, Rect { x0, x1, y0, y1 }: &Rect<Expr>) -> Checked {
        self.numbers([x0, x1, y0, y1], "a coordinate")
    }

    fn far(&self, far: &Far<Expr>) -> Checked {
        match far {
            Far::Local(region) => self.region(region),
            Far::Core { region, x, y } => {
                self.numbers([x, y], "a coordinate")?;
                self.region(region)
            }
            Far::Page { tensor, page, offset, len } => {
                self.resource(tensor)?;
                self.numbers([page, offset, len], "an index of pages or elements")
            }
            Far::Bank { tensor, bank, first, count, .. } => {
                self.resource(tensor)?;
                self.numbers([bank, first, count], "an index of banks or pages")
            }
        }
    }

    fn fabric(&self, FabricOp { channel, action, .. }: &FabricOp<Expr>) -> Checked {
        let Channel { side, chip, plane } = channel;
        self.numbers(chip.iter().chain([side, plane]), "a side, chip or plane")?;
        let FabricAction::Send(Packet { route, from, to, increment }) = action else { return Ok(()) };
        self.numbers(route.operands.iter().chain([&route.kind]), "a part of the route")?;
        if from.is_some() == to.is_empty() {
            return Err(malformed("a packet has a payload if it has a destination for one, and only then"));
        }
        if let Some(from) = from {
            self.region(from)?;
        }
        for far in to {
            self.far(far)?;
        }
        if let Some(Increment { semaphore, x, y, amount, flush }) = increment {
            self.numbers([x, y], "a coordinate")?;
            self.expect(flush, Ty::Bool, &"`flush`")?;
            self.semaphore(semaphore, amount)?;
        }
        Ok(())
    }

    fn piece(&self, piece: &Piece<Expr>) -> Checked {
        match piece {
            Piece::Text(_) => Ok(()),
            Piece::Scalar(value, ty, _) => self.expect(value, *ty, &"the value that is shown"),
            Piece::Pages(region, _) => self.region(region),
        }
    }
}
