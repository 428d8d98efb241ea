//! Tile math and its set-up calls, spelled from the operation table.

use tt_kernel_ir::ir::{Expr, MatmulBlock, Op, Sort};
use tt_kernel_ir::metalium::TemplateArgument;
use tt_kernel_ir::{DataFormat, TILE_SIDE, TileOp};

use super::{Printer, Use};
use crate::program::tree::ops;
use crate::program::{CallValue, MetaliumOp, Relayout, Setup, Sources, TileCall};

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
        DataFormat::U8 => "UInt8",
    };
    format!("DataFormat::{name}")
}

/// The template arguments of `call` in their angle brackets, if it has any.
pub(crate) fn template_arguments(call: &TileCall) -> String {
    let spell = |argument: &TemplateArgument| match argument {
        TemplateArgument::DstToSrcA => "EltwiseBinaryReuseDestType::DEST_TO_SRCA".into(),
        TemplateArgument::DstToSrcB => "EltwiseBinaryReuseDestType::DEST_TO_SRCB".into(),
        TemplateArgument::PoolSum => "PoolType::SUM".into(),
        TemplateArgument::PoolMax => "PoolType::MAX".into(),
        TemplateArgument::PoolMin => "PoolType::MIN".into(),
        TemplateArgument::BroadcastRow => "BroadcastType::ROW".into(),
        TemplateArgument::BroadcastCol => "BroadcastType::COL".into(),
        TemplateArgument::BroadcastScalar => "BroadcastType::SCALAR".into(),
        TemplateArgument::DstIsWide => "DST_ACCUM_MODE".into(),
        TemplateArgument::ReduceRow => "ReduceDim::REDUCE_ROW".into(),
        TemplateArgument::ReduceCol => "ReduceDim::REDUCE_COL".into(),
        TemplateArgument::ReduceScalar => "ReduceDim::REDUCE_SCALAR".into(),
        TemplateArgument::DstFormat | TemplateArgument::DstBits => format_name(call.format(*argument)),
        TemplateArgument::FromFormat | TemplateArgument::ToFormat => {
            format!("uint32_t({})", format_name(call.format(*argument)))
        }
    };
    let arguments: Vec<String> = call.call.template.iter().map(spell).collect();
    if arguments.is_empty() { String::new() } else { format!("<{}>", arguments.join(", ")) }
}

fn order(sources: &Sources) -> &'static str {
    if sources.swapped { "<SrcOrder::Reverse>" } else { "" }
}

impl Printer<'_> {
    pub(super) fn compute(&mut self, effect: &Op<Expr>) {
        match effect {
            Op::Acquire => self.line("tile_regs_acquire();"),
            Op::Commit => {
                self.line("tile_regs_commit();");
                self.line("tile_regs_wait();");
            }
            Op::Release => self.line("tile_regs_release();"),
            Op::Math { op: op @ TileOp::TransposeSlot, slot, inputs } if !self.kernel.dst.wide => {
                self.line("ttk::move_as_bf16<true>();");
                self.tile_call(&TileCall::operation(self.kernel, *op, slot, inputs));
                self.line("ttk::move_as_bf16<false>();");
            }
            Op::Math { op: TileOp::CopySlot, slot, inputs } => {
                self.need(Use::Header("ttk/copy_slot.hpp"));
                let mut call = TileCall::operation(self.kernel, TileOp::CopySlot, slot, inputs);
                call.call.function = "ttk::copy_slot";
                self.tile_call(&call);
            }
            Op::Math { op, slot, inputs } => self.tile_call(&TileCall::operation(self.kernel, *op, slot, inputs)),
            Op::Matmul(block) => self.matmul(block),
            Op::Vector(call) => self.vector_call(call),
            Op::Pack { slot, to, .. } => {
                self.call("pack_tile<true>", &[slot, &to.resource, &to.index].map(|operand| self.expr(operand)));
            }
            Op::Sort(Sort::Columns { descending }) => {
                self.line(format!("ttk::sort_columns({});", self.expr(descending)));
            }
            Op::Sort(Sort::Pairs) => self.line("ttk::compare_and_swap();"),
            Op::PackRows(to) => {
                let slots = self.kernel.pages(&to.resource).shape.elements() / TILE_SIDE;
                let operands = [&to.resource, &to.first].map(|operand| self.expr(operand));
                self.call(&format!("ttk::pack_rows<{slots}>"), &operands);
            }
            Op::Tilize { from, to } | Op::Untilize { from, to } => {
                let relayout = self.kernel.relayout(effect).expect("this is a tilize or untilize");
                let function = match (relayout.to_tiles, relayout.is_fast) {
                    (true, true) => format!("ttk::fast_tilize<{}>", relayout.tiles),
                    (true, false) => format!("ttk::tilize<{}>", relayout.tiles),
                    (false, true) => format!("ttk::fast_untilize<{}>", relayout.tiles),
                    (false, false) => format!("ttk::untilize{}", self.untilize_shape(&relayout)),
                };
                let operands = [&from.resource, &from.first, &to.resource, &to.first];
                self.call(&function, &operands.map(|operand| self.expr(operand)));
            }
            _ => unreachable!("the pass `checks` leaves no other effect in a compute kernel"),
        }
    }

    fn tile_call(&mut self, call: &TileCall) {
        self.need(Use::Header(call.op.calls().header));
        let spell = |value: &CallValue| match value {
            CallValue::Buffer(expr) | CallValue::Number(expr) => self.expr(expr),
            CallValue::Float(expr) => format!("ttk::to_bits({})", self.expr(expr)),
        };
        let arguments: Vec<_> = call.arguments.iter().map(spell).collect();
        self.line(format!("{}{}({});", call.call.function, template_arguments(call), arguments.join(", ")));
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

    fn begin_relayout(&mut self, relayout: &Relayout) {
        let [from, to] = [relayout.from, relayout.to].map(|operand| self.number(operand.handle));
        let tiles = relayout.tiles.to_string();
        match (relayout.to_tiles, relayout.is_fast) {
            (true, true) => self.line(format!("ttk::begin_fast_tilize<{from}, {tiles}, {to}>();")),
            (true, false) => self.line(format!("ttk::begin_tilize<{from}, {tiles}, {to}>();")),
            (false, true) => {
                self.need(Use::Header("ttk/fast_untilize.hpp"));
                self.call(&format!("ckernel::fast_untilize_init<{tiles}>"), &[from, to]);
            }
            (false, false) => self.call(&format!("pack_untilize_init{}", self.untilize_shape(relayout)), &[from, to]),
        }
    }

    fn end_relayout(&mut self, relayout: &Relayout) {
        let [from, to] = [relayout.from, relayout.to].map(|operand| self.number(operand.handle));
        let tiles = relayout.tiles.to_string();
        match (relayout.to_tiles, relayout.is_fast) {
            (true, true) => self.call("fast_tilize_uninit", &[from, to, tiles]),
            (true, false) => self.call("tilize_uninit", &[from, to]),
            (false, true) => self.call(&format!("ckernel::fast_untilize_uninit<{tiles}>"), &[to]),
            (false, false) => self.call("pack_untilize_uninit", &[to]),
        }
    }

    pub(super) fn setup(&mut self, setup: &Setup) {
        let pair = |sources: &Sources| [self.number(sources.a.handle), self.number(sources.b.handle)];
        match setup {
            Setup::Startup { sources, out } => {
                self.need(Use::Header("api/compute/compute_kernel_hw_startup.h"));
                let [a, b] = pair(sources);
                self.call(&format!("compute_kernel_hw_startup{}", order(sources)), &[a, b, self.number(out.handle)]);
                if ops(&self.kernel.body).iter().any(|op| matches!(op, Op::PackRows(_))) {
                    self.line("ttk::prepare_pack_rows();");
                }
            }
            Setup::Formats(sources) => {
                let function =
                    if self.kernel.has_short_tiles() { "reconfig_full_operand" } else { "reconfig_data_format" };
                self.call(&format!("{function}{}", order(sources)), &pair(sources));
            }
            Setup::Matrix { op, sources, out } => {
                self.tile_call(&TileCall::matrix_init(self.kernel, *op, sources, out));
                use TileOp::{CopyBcastCol, CopyBcastRow, CopyBcastScalar, Transpose};
                if matches!(op, Transpose | CopyBcastRow | CopyBcastCol | CopyBcastScalar) {
                    self.line("ttk::flush_operands();");
                }
            }
            Setup::MatmulBlock { sources, transposed, shape } => {
                self.need(Use::Header(TileOp::Matmul.calls().header));
                let shape = shape.iter().map(|size| self.expr(size));
                let arguments: Vec<_> =
                    pair(sources).into_iter().chain([transposed.to_string()]).chain(shape).collect();
                self.call("matmul_block_init", &arguments);
            }
            Setup::Vector { op, formats } => self.tile_call(&TileCall::vector_init(self.kernel, *op, *formats)),
            Setup::Routines => {
                self.need(Use::Header("ttk/vector.hpp"));
                self.line("ttk::vector_init();");
            }
            Setup::Sort => {
                self.need(Use::Header("ttk/sort.hpp"));
                self.line("ckernel::topk_tile_init();");
            }
            Setup::PackFormat(out) => {
                let with_shape = if self.kernel.has_short_tiles() { "</*is_tile_dim_reconfig_en=*/true>" } else { "" };
                self.call(&format!("pack_reconfig_data_format{with_shape}"), &[self.number(out.handle)]);
            }
            Setup::Mask(None) => self.line("reduce_uninit();"),
            Setup::Mask(Some(axis)) => self.line(format!("ttk::mask_packer<ReduceDim::{}>();", axis.metalium())),
            Setup::Accumulate(on) => self.call("pack_reconfig_l1_acc", &[u8::from(*on).to_string()]),
            Setup::Relu(on) => {
                self.line(format!("pack_relu_config(ReluConfig::{}());", if *on { "zero" } else { "none" }))
            }
            Setup::BeginRelayout(relayout) => self.begin_relayout(relayout),
            Setup::EndRelayout(relayout) => self.end_relayout(relayout),
            Setup::Follow { alias, buffer } => self.call("ttk::follow", &[self.number(*alias), self.number(*buffer)]),
            Setup::Await { unpacker, drains } => {
                self.line(format!("ttk::await_{}<{drains}>();", if *unpacker { "unpacker" } else { "packer" }))
            }
            Setup::SettleStores => self.line("ttk::settle_stores();"),
        }
    }
}
