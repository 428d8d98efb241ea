//! Circular buffers, addresses in L1, loads and stores.

use tt_kernel_ir::DataFormat;
use tt_kernel_ir::ir::{Expr, Op, Region, Role, Side};
use tt_kernel_ir::scalar::BinOp::{Add, And, Gt, Lt, Mul, Shl, Shr, Sub};
use tt_kernel_ir::scalar::{Ty, UnOp};

use super::Printer;
use super::builder::{SsaValue, Type, WORD};
use crate::program::{Buffer, element_bytes, element_type};

impl Printer<'_> {
    pub(super) fn memory(&mut self, op: &Op<Expr>) {
        if let Op::Load { from: pages, .. } | Op::Store { to: pages, .. } = op
            && self.kernel.pages(&pages.resource).format == DataFormat::U8
        {
            self.give_up("load or store of a byte");
        }
        match op {
            Op::Open { buffer, side, count } | Op::Advance { buffer, side, count } => {
                let name = match (matches!(op, Op::Open { .. }), side) {
                    (true, Side::Front) => "cb_wait_front",
                    (true, Side::Back) => "cb_reserve_back",
                    (false, Side::Front) => "cb_pop_front",
                    (false, Side::Back) => "cb_push_back",
                };
                let buffer = self.buffer(self.resolve(buffer));
                let count = self.expr(count);
                self.op(name, &[&buffer, &count]);
            }
            Op::Load { to, from, raw } => {
                if self.kernel.role == Role::Compute {
                    self.give_up("load from L1 in a compute kernel");
                }
                let value = self.load(from, *raw);
                let value = self.cast(&value, self.kernel.var(*to).ty);
                self.assign(*to, None, value);
            }
            Op::Store { to, value, raw } => self.store(to, value, *raw),
            _ => unreachable!("only effects on buffers and elements are printed here"),
        }
    }

    /// The address of the first page of `region`. A window may run past the end of its buffer, and goes on at the start.
    fn page_address(&mut self, region: &Region<Expr>) -> SsaValue {
        let index = self.resolve(&region.resource);
        let first = self.expr(&region.first);
        let Buffer { name, pages, depth, .. } = &self.program.buffers[index];
        let buffer = self.buffer(index);
        let cursor =
            self.query(if region.side == Side::Front { "get_read_ptr" } else { "get_write_ptr" }, &[&buffer], WORD);
        if first.constant == Some(0) {
            return cursor;
        }
        let size = depth * pages.stride;
        // No op tells where a buffer lies, but a kernel starts with its cursors at the first page.
        let end = self.hoist(format!("end {index}"), &format!("cb_{name}_end"), |this| {
            let start = this.query("get_write_ptr", &[&buffer], WORD);
            this.with(Add, &start, size)
        });
        let skipped = self.with(Mul, &first, pages.stride);
        let page = self.binary(Add, &cursor, &skipped);
        let is_inside = self.binary(Lt, &page, &end);
        let wrapped = self.with(Sub, &page, size);
        self.select(&is_inside, &page, &wrapped)
    }

    /// The bytes that `elements` of `resource` take.
    pub(super) fn in_bytes(&mut self, elements: &Expr, resource: &Expr) -> SsaValue {
        let elements = self.expr(elements);
        self.with(Mul, &elements, element_bytes(self.kernel.pages(resource).format))
    }

    /// The address of the first element of `region`.
    pub(super) fn address(&mut self, region: &Region<Expr>) -> SsaValue {
        let page = self.page_address(region);
        let offset = self.in_bytes(&region.offset, &region.resource);
        self.binary(Add, &page, &offset)
    }

    /// The bytes that a transfer of `region` moves.
    pub(super) fn bytes(&mut self, region: &Region<Expr>) -> SsaValue {
        if !self.kernel.is_tiles(region) {
            return self.in_bytes(&self.kernel.span(region), &region.resource);
        }
        let count = self.expr(&region.count);
        self.with(Mul, &count, self.kernel.pages(&region.resource).stride)
    }

    pub(super) fn pointer(&mut self, address: &SsaValue) -> SsaValue {
        self.query("reinterpret_cast<volatile tt_l1_ptr uint32_t*>", &[address], Type::Other("!ttkernel.l1_addr_ptr"))
    }

    pub(super) fn load_word(&mut self, pointer: &SsaValue, index: &SsaValue) -> SsaValue {
        self.call("invalidate_l1_cache", &[]);
        self.query("load_from_l1", &[pointer, index], WORD)
    }

    fn load(&mut self, from: &Region<Expr>, raw: bool) -> SsaValue {
        let format = self.kernel.pages(&from.resource).format;
        let page = self.page_address(from);
        let index = self.expr(&from.offset);
        let pointer = self.pointer(&page);
        let bits = if format.element_bytes() == Some(2) {
            let pair = self.with(Shr, &index, 1);
            let half = self.with(And, &index, 1);
            let word = self.load_word(&pointer, &pair);
            let shift = self.with(Mul, &half, 16);
            let shifted = self.binary(Shr, &word, &shift);
            self.with(And, &shifted, 0xFFFF)
        } else {
            self.load_word(&pointer, &index)
        };
        match format {
            DataFormat::Bf16 if !raw => {
                let widened = self.with(Shl, &bits, 16);
                self.unary(UnOp::FromBits, &widened)
            }
            DataFormat::F32 if !raw => self.unary(UnOp::FromBits, &bits),
            DataFormat::I32 if !raw => bits.retyped(Ty::I32),
            _ => bits,
        }
    }

    /// To nearest, ties to even, as ttnn rounds on the host.
    fn round_to_bf16(&mut self, bits: &SsaValue) -> SsaValue {
        let magnitude = self.with(And, bits, 0x7FFF_FFFF);
        let upper = self.with(Shr, bits, 16);
        let is_nan = self.with(Gt, &magnitude, 0x7F80_0000);
        let odd = self.with(And, &upper, 1);
        let bias = self.with(Add, &odd, 0x7FFF);
        let biased = self.binary(Add, bits, &bias);
        let nan = self.word(0x7FC0);
        let rounded = self.with(Shr, &biased, 16);
        self.select(&is_nan, &nan, &rounded)
    }

    fn encode(&mut self, value: &SsaValue, format: DataFormat) -> SsaValue {
        let element = element_type(format);
        let value = self.cast(value, element);
        let bits = if element.is_float() { self.unary(UnOp::ToBits, &value) } else { value };
        if format == DataFormat::Bf16 { self.round_to_bf16(&bits) } else { bits }
    }

    fn store(&mut self, to: &Region<Expr>, value: &Expr, raw: bool) {
        let format = self.kernel.pages(&to.resource).format;
        let value = self.expr(value);
        let size = element_bytes(format);
        let bits = if raw { value } else { self.encode(&value, format) };
        let bits = self.cast(&bits, Ty::U32);
        let page = self.page_address(to);
        let first = self.expr(&to.offset);
        let count = self.expr(&self.kernel.span(to));
        let pointer = (size != 2).then(|| self.pointer(&page));
        self.repeat("element", &count, |this, element| {
            let index = this.binary(Add, &first, element);
            match pointer {
                Some(pointer) => this.op("store_to_l1", &[&bits, &pointer, &index]),
                // The dialect stores only words, and a transfer may be writing the other half.
                None => this
                    .verbatim("reinterpret_cast<volatile tt_l1_ptr uint16_t*>({})[{}] = {};", &[&page, &index, &bits]),
            }
        });
    }
}
