//! Tile math and its set-up calls, spelled from the operation table.

use tt_kernel_ir::ir::{Expr, Inputs, MatmulBlock, Op};
use tt_kernel_ir::{DataFormat, TileOp};

use super::{Printer, Use};
use crate::program::{Relayout, Setup, Sources};

pub(super) fn format_name(format: DataFormat) -> String {
    let name = match format {
        DataFormat::Bf16 => "Float16_b",
        DataFormat::F32 => "Float32",
        DataFormat::F16 => "Float16",
        DataFormat::Bfp8 => "Bfp8_b",
        DataFormat::Bfp4 => "Bfp4_b",
        DataFormat::I32 => "Int32",
        DataFormat::U32 => "UInt32",
        DataFormat::U16 => "UInt16",
    };
    format!("DataFormat::{name}")
}

fn order(sources: &Sources) -> &'static str {
    if sources.swapped { "<SrcOrder::Reverse>" } else { "" }
}

impl Printer<'_> {
    pub(super) fn compute(&mut self, effect: &Op<Expr>) {
        match effect {
            Op::Acquire => self.line("tile_regs_acquire();"),
            Op::Commit => ["tile_regs_commit();", "tile_regs_wait();"].into_iter().for_each(|call| self.line(call)),
            Op::Release => self.line("tile_regs_release();"),
            Op::Math { op, slot, inputs } => self.math(*op, slot, inputs),
            Op::Matmul(block) => self.matmul(block),
            Op::Pack { slot, to, .. } => {
                self.call("pack_tile<true>", &[slot, &to.resource, &to.index].map(|operand| self.expr(operand)));
            }
            Op::Tilize { from, to } | Op::Untilize { from, to } => {
                let Some(relayout) = self.kernel.relayout(effect) else { return };
                let function = if relayout.to_tiles {
                    format!("ttk::tilize<{}>", relayout.tiles)
                } else {
                    format!("ttk::untilize{}", self.untilize_shape(&relayout))
                };
                let operands = [&from.resource, &from.first, &to.resource, &to.first];
                self.call(&function, &operands.map(|operand| self.expr(operand)));
            }
            _ => {}
        }
    }

    /// Adds a call of the operation table, with `fields` in the place of its names in braces.
    fn tabled(&mut self, op: TileOp, template: &str, fields: &[(&str, String)]) {
        self.need(Use::Header(op.metalium().header));
        let (mut call, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once('{')
            && let Some((name, after)) = after.split_once('}')
        {
            call += before;
            call += fields.iter().find(|field| field.0 == name).map_or(name, |field| &field.1);
            rest = after;
        }
        self.line(format!("{call}{rest};"));
    }

    fn math(&mut self, op: TileOp, slot: &Expr, inputs: &Inputs<Expr>) {
        let operands: Vec<(&str, &Expr)> = match inputs {
            Inputs::Tile(a) => vec![("a", &a.resource), ("i", &a.index)],
            Inputs::Tiles(a, b) => vec![("a", &a.resource), ("i", &a.index), ("b", &b.resource), ("j", &b.index)],
            Inputs::Slot(x) => vec![("x", x)],
            Inputs::Slots(x, y) => vec![("x", x), ("y", y)],
            _ => Vec::new(),
        };
        let mut fields: Vec<_> = operands.into_iter().map(|(name, operand)| (name, self.expr(operand))).collect();
        let dst_format = if self.kernel.dst.wide { DataFormat::F32 } else { DataFormat::Bf16 };
        fields.extend([("dst", self.expr(slot)), ("dst_format", format_name(dst_format))]);
        match inputs {
            Inputs::Scalar(value) => fields.push(("bits", format!("ttk::to_bits({})", self.expr(value)))),
            Inputs::Formats(from, to) => {
                fields.extend(
                    [("from", from), ("to", to)].map(|(name, format)| (name, format_name(self.kernel.format(format)))),
                );
            }
            _ => {}
        }
        self.tabled(op, op.metalium().call, &fields);
    }

    /// Metalium's block product takes one step of the inner dimension at a time.
    fn matmul(&mut self, block: &MatmulBlock<Expr>) {
        let MatmulBlock { a, b, rows, inner, columns, b_stride, transposed } = block;
        self.names.open();
        let step = self.names.claim("k");
        let offset = |first: &Expr, distance: &Expr| match first.constant() {
            Some(0) => self.times(distance, &step),
            _ => format!("{} + {}", self.summand(first), self.times(distance, &step)),
        };
        let mut arguments = vec![self.expr(&a.resource), self.expr(&b.resource)];
        arguments.extend([
            offset(&a.index, &Expr::u32(1)),
            offset(&b.index, b_stride),
            "0".into(),
            transposed.to_string(),
        ]);
        arguments.extend([columns, rows, inner].map(|size| self.expr(size)));
        self.line(format!("for (uint32_t {step} = 0; {step} < {}; ++{step}) {{", self.summand(inner)));
        self.depth += 1;
        self.call("matmul_block", &arguments);
        self.depth -= 1;
        self.line("}");
        self.names.close();
    }

    /// The tiles that go through DST at a time, and the tiles of the row.
    fn untilize_shape(&self, relayout: &Relayout) -> String {
        format!("<{}, {}>", self.kernel.untilize_block(relayout), relayout.tiles)
    }

    pub(super) fn setup(&mut self, setup: &Setup) {
        let pair = |sources: &Sources| [self.number(sources.a.handle), self.number(sources.b.handle)];
        match setup {
            Setup::Startup { sources, out } => {
                self.need(Use::Header("api/compute/compute_kernel_hw_startup.h"));
                let [a, b] = pair(sources);
                self.call(&format!("compute_kernel_hw_startup{}", order(sources)), &[a, b, self.number(out.handle)]);
            }
            Setup::Formats(sources) => self.call(&format!("reconfig_data_format{}", order(sources)), &pair(sources)),
            Setup::Matrix { op, sources, out } => {
                let [a, b] = pair(sources);
                self.tabled(*op, op.metalium().init, &[("a", a), ("b", b), ("out", self.number(out.handle))]);
            }
            Setup::MatmulBlock { sources, transposed, shape } => {
                self.need(Use::Header(TileOp::Matmul.metalium().header));
                let shape = shape.iter().map(|size| self.expr(size));
                let arguments: Vec<_> =
                    pair(sources).into_iter().chain([transposed.to_string()]).chain(shape).collect();
                self.call("matmul_block_init", &arguments);
            }
            Setup::Vector { op, formats } => {
                let fields = formats.map(|(from, to)| vec![("from", format_name(from)), ("to", format_name(to))]);
                self.tabled(*op, op.metalium().init, &fields.unwrap_or_default());
            }
            Setup::PackFormat(out) => self.call("pack_reconfig_data_format", &[self.number(out.handle)]),
            Setup::Mask(None) => self.line("reduce_uninit();"),
            Setup::Mask(Some(axis)) => self.line(format!("ttk::mask_packer<ReduceDim::{}>();", axis.metalium())),
            Setup::Accumulate(on) => self.call("pack_reconfig_l1_acc", &[u8::from(*on).to_string()]),
            Setup::Relu(on) => {
                self.line(format!("pack_relu_config(ReluConfig::{}());", if *on { "zero" } else { "none" }))
            }
            Setup::BeginRelayout(relayout) | Setup::EndRelayout(relayout) => {
                let [from, to] = [relayout.from, relayout.to].map(|operand| self.number(operand.handle));
                match (relayout.to_tiles, matches!(setup, Setup::BeginRelayout(_))) {
                    (true, true) => self.call("tilize_init", &[from, relayout.tiles.to_string(), to]),
                    (true, false) => self.call("tilize_uninit", &[from, to]),
                    (false, true) => {
                        self.call(&format!("pack_untilize_init{}", self.untilize_shape(relayout)), &[from, to])
                    }
                    (false, false) => self.call("pack_untilize_uninit", &[to]),
                }
            }
            Setup::Follow { alias, buffer } => self.call("ttk::follow", &[self.number(*alias), self.number(*buffer)]),
            Setup::Await { unpacker, drains } => {
                self.line(format!("ttk::await_{}<{drains}>();", if *unpacker { "unpacker" } else { "packer" }))
            }
            Setup::SettleStores => self.line("ttk::settle_stores();"),
        }
    }
}
