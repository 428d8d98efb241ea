//! Circular buffers, addresses in L1, loads and stores.

use tt_kernel_ir::DataFormat;
use tt_kernel_ir::ir::{Expr, Op, Region, Role, Side};
use tt_kernel_ir::scalar::{BinOp, Ty};

use super::Printer;
use crate::program::{binary, element_bytes, element_type};

/// The C++ type of one element in memory.
fn stored_type(format: DataFormat) -> &'static str {
    match element_bytes(format) {
        1 => "uint8_t",
        2 => "uint16_t",
        _ => "uint32_t",
    }
}

/// The bytes that `elements` take.
pub(super) fn in_bytes(elements: &Expr, format: DataFormat) -> Expr {
    let size = element_bytes(format);
    match elements.constant() {
        Some(count) => Expr::Const(count * i128::from(size), Ty::U32),
        None => binary(BinOp::Mul, Ty::U32, elements.clone(), Expr::u32(size)),
    }
}

impl Printer<'_> {
    pub(super) fn memory(&mut self, op: &Op<Expr>) {
        match op {
            Op::Open { buffer, side, count } => {
                let function = if *side == Side::Front { "cb_wait_front" } else { "cb_reserve_back" };
                self.call(function, &[self.expr(buffer), self.expr(count)]);
            }
            Op::Advance { buffer, side, count } => {
                let function = if *side == Side::Front { "cb_pop_front" } else { "cb_push_back" };
                self.call(function, &[self.expr(buffer), self.expr(count)]);
            }
            Op::Move { buffer, side, offset } => {
                let function = if *side == Side::Front { "ttk::move_front_to" } else { "ttk::move_back_to" };
                let bytes = in_bytes(offset, self.kernel.pages(buffer).format);
                self.call(function, &[self.expr(buffer), self.expr(&bytes)]);
            }
            Op::Load { to, from, raw } => {
                self.line(format!("{} = {};", self.expr(&Expr::Var(*to)), self.load(from, *raw)))
            }
            Op::Store { to, value, raw } => self.store(to, value, *raw),
            _ => unreachable!("only effects on buffers and elements are printed here"),
        }
    }

    /// The address of the first page of `region`.
    pub(super) fn page_address(&self, region: &Region<Expr>) -> String {
        let buffer = self.expr(&region.resource);
        let front = region.side == Side::Front;
        match region.first.constant() {
            Some(0) if self.kernel.role != Role::Compute => {
                format!("get_{}_ptr({buffer})", if front { "read" } else { "write" })
            }
            _ => format!("ttk::{}_page({buffer}, {})", if front { "front" } else { "back" }, self.expr(&region.first)),
        }
    }

    /// The address of the first element of `region`.
    pub(super) fn address(&self, region: &Region<Expr>) -> String {
        let offset = in_bytes(&region.offset, self.kernel.pages(&region.resource).format);
        let page = self.page_address(region);
        if offset == Expr::u32(0) { page } else { format!("{page} + {}", self.expr(&offset)) }
    }

    /// The bytes that a transfer of `region` moves.
    pub(super) fn bytes(&self, region: &Region<Expr>) -> String {
        if self.kernel.is_tiles(region) {
            let buffer = self.number(self.kernel.representative(&region.resource));
            return self.times(&region.count, &format!("get_tile_size({buffer})"));
        }
        self.expr(&in_bytes(&self.kernel.span(region), self.kernel.pages(&region.resource).format))
    }

    pub(super) fn load(&self, from: &Region<Expr>, raw: bool) -> String {
        let format = self.kernel.pages(&from.resource).format;
        let ty = stored_type(format);
        let index = self.expr(&from.offset);
        let bits = if self.kernel.role == Role::Compute {
            let side = if from.side == Side::Front { "front" } else { "back" };
            format!("ttk::load_{side}<{ty}>({}, {}, {index})", self.expr(&from.resource), self.expr(&from.first))
        } else {
            format!("ttk::load<{ty}>({}, {index})", self.page_address(from))
        };
        match format {
            DataFormat::Bf16 if !raw => format!("ttk::from_bf16({bits})"),
            DataFormat::F32 if !raw => format!("ttk::from_bits({bits})"),
            DataFormat::I32 if !raw => format!("static_cast<int32_t>({bits})"),
            _ => bits,
        }
    }

    fn store(&mut self, to: &Region<Expr>, value: &Expr, raw: bool) {
        let format = self.kernel.pages(&to.resource).format;
        let bits = match format {
            _ if raw => self.expr(value),
            DataFormat::Bf16 => format!("ttk::to_bf16({})", self.expr(value)),
            DataFormat::F32 => format!("ttk::to_bits({})", self.expr(value)),
            _ => self.expr(&Expr::Cast(value.ty(&self.kernel.vars), element_type(format), Box::new(value.clone()))),
        };
        let ty = stored_type(format);
        let page = self.page_address(to);
        let first = self.expr(&to.offset);
        let elements = self.kernel.span(to);
        if elements == Expr::u32(1) {
            self.call(&format!("ttk::store<{ty}>"), &[page, first, bits]);
        } else {
            self.call(&format!("ttk::fill<{ty}>"), &[page, first, self.expr(&elements), bits]);
        }
    }
}
