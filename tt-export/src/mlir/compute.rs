//! Tile math and its set-up calls.

use tt_kernel_ir::ir::{Expr, MatmulBlock, Op, Region, VectorCall, VectorInput};
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp};

use super::Printer;

use super::builder::SsaValue;
use super::dialect::{Spelling, spell};
use crate::cpp::template_arguments;
use crate::program::{BufferId, CallValue, MetaliumOp, ReduceAxis, Relayout, Setup, SetupBuffer, Sources, TileCall};

/// The C++ for the cursors and sizes of a buffer.
const INTERFACE: &str = "get_local_cb_interface({})";
/// Each compute thread's macro, and its name as the owner of a mailbox.
const THREADS: [(&str, &str); 3] = [("UNPACK", "Unpack"), ("MATH", "Math"), ("PACK", "Pack")];
/// A function that makes the processor wait for a value that it has loaded, with its quotes escaped for MLIR.
const CONSUME: &str = r#"[](uint32_t value) { asm volatile(\"addi x0, %0, 0\" : : \"r\"(value) : \"memory\"); }"#;

impl Printer<'_> {
    pub(super) fn compute(&mut self, effect: &Op<Expr>) {
        match effect {
            Op::Acquire => self.op("tile_regs_acquire", &[]),
            Op::Commit => {
                self.op("tile_regs_commit", &[]);
                self.op("tile_regs_wait", &[]);
            }
            Op::Release => self.op("tile_regs_release", &[]),
            Op::Math { op, slot, inputs } => self.tile_call(&TileCall::operation(self.kernel, *op, slot, inputs)),
            Op::Matmul(block) => self.matmul(block),
            Op::Vector(call) => self.vector_call(call),
            Op::Pack { slot, to, .. } => {
                let buffer = self.buffer(self.resolve(&to.resource));
                let [slot, index] = self.exprs([slot, &to.index]);
                self.op_with("pack_tile", &[&slot, &buffer, &index], &["out_of_order = true".into()]);
            }
            Op::Sort(sort) => self.give_up(format!("`{}`", sort.method())),
            Op::PackRows(_) => self.give_up("`pack_rows`".to_owned()),
            Op::Tilize { from, to } | Op::Untilize { from, to } => {
                let relayout = self.kernel.relayout(effect).expect("this is a tilize or untilize");
                self.move_cursors('+', [from, to]);
                self.relayout(&relayout);
                self.move_cursors('-', [from, to]);
            }
            _ => unreachable!("the pass `checks` leaves no other effect in a compute kernel"),
        }
    }

    /// The dialect has no op for an instruction of the vector unit, so a vector function is a block of C++.
    fn vector_call(&mut self, call: &VectorCall<Expr>) {
        let routine = self.kernel.routine(call);
        let mut operands = Vec::new();
        for (input, ty) in call.inputs.iter().zip(&call.linked_function().params) {
            let value = self.expr(input.operand());
            let is_float = matches!(input, VectorInput::Scalar(_)) && *ty == Ty::F32;
            operands.push(if is_float { self.unary(UnOp::ToBits, &value) } else { value });
        }
        operands.extend(call.outputs.iter().map(|slot| self.expr(slot)));

        self.verbatim("{", &[]);
        for (name, operand) in routine.variables().iter().zip(&operands) {
            self.verbatim(&format!("[[maybe_unused]] const uint32_t {name} = {{}};"), &[operand]);
        }
        let start = ["#ifdef TRISC_MATH", "_llk_math_eltwise_unary_sfpu_start_<DST_SYNC_MODE>(0);"].map(String::from);
        let end = ["_llk_math_eltwise_unary_sfpu_done_();", "#endif", "}"].map(String::from);
        for line in start.into_iter().chain(routine.statements(self.kernel.slot_part(call))).chain(end) {
            self.verbatim(line.trim_start(), &[]);
        }
    }

    fn relayout(&mut self, relayout: &Relayout) {
        let [from, to] = self.buffers([relayout.from, relayout.to]);
        let tiles = self.word(relayout.tiles);
        if relayout.to_tiles {
            return self.op("tilize_block", &[&from, &tiles, &to]);
        }
        let rows = self.word(1);
        let shape = self.untilize_shape(relayout);
        self.op_with("experimental::pack_untilize_block", &[&from, &to, &rows, &tiles], &shape);
    }

    /// The ops tilize and untilize at the cursors, so those move to the regions and back.
    fn move_cursors(&mut self, sign: char, [from, to]: [&Region<Expr>; 2]) {
        for (region, thread, cursor) in [(from, "UNPACK", "fifo_rd_ptr"), (to, "PACK", "fifo_wr_ptr")] {
            if region.first != Expr::u32(0) {
                let buffer = self.buffer_number(self.resolve(&region.resource));
                let pages = self.expr(&region.first);
                let statement = format!("{thread}(({INTERFACE}.{cursor} {sign}= {{}} * {INTERFACE}.fifo_page_size));");
                self.verbatim(&statement, &[&buffer, &pages, &buffer]);
            }
        }
    }

    /// Holds the second thread until the first has come this far and, if it `drains`, has done the work that it queued.
    fn await_thread(&mut self, [(awaited, awaited_id), (waiter, waiter_id)]: [(&str, &str); 2], drains: bool) {
        if drains {
            self.verbatim(&format!("{awaited}((tensix_sync()));"), &[]);
        }
        self.verbatim(&format!("{awaited}((mailbox_write(ThreadId::{waiter_id}ThreadId, 0)));"), &[]);
        self.verbatim(&format!("{waiter}(({CONSUME}(mailbox_read(ThreadId::{awaited_id}ThreadId))));"), &[]);
    }

    fn tile_call(&mut self, call: &TileCall) {
        let Some(spelling) = spell(call.call, call.op.calls().header, &|argument| call.format(argument)) else {
            return self.give_up(format!("`{}`", call.op.method()));
        };
        let op_name = if let Spelling::Op(name, _) = &spelling { Some(name.as_str()) } else { None };
        let mut operands = Vec::new();
        for argument in &call.arguments {
            operands.push(match argument {
                CallValue::Buffer(buffer) if op_name.is_some() => self.buffer(self.resolve(buffer)),
                CallValue::Buffer(buffer) => self.buffer_number(self.resolve(buffer)),
                CallValue::Number(number) => self.expr(number),
                CallValue::Float(float) => {
                    let float = self.expr(float);
                    if op_name == Some("fill_tile") { float } else { self.unary(UnOp::ToBits, &float) }
                }
            });
        }
        // The op has no default for its transposition.
        if op_name == Some("mm_init_short") && operands.len() == 2 {
            operands.push(self.word(0));
        }
        let operands: Vec<_> = operands.iter().collect();
        let unswapped = self.unswapped(call);
        if let Some(buffers) = unswapped {
            self.set_formats(buffers);
        }
        match spelling {
            Spelling::Op(name, properties) => self.op_with(&name, &operands, &properties),
            Spelling::Call { function, header_of } => {
                self.include_header_of(header_of);
                self.call(&(function + &template_arguments(call)), &operands);
            }
        }
        if let Some([a, b]) = unswapped {
            self.set_formats([b, a]);
        }
    }

    /// The buffers of a reduction, if their formats are set the wrong way round for it: Metalium 0.69 swaps the operand
    /// registers for none, and the passes follow 0.81.
    fn unswapped(&self, call: &TileCall) -> Option<[BufferId; 2]> {
        let [CallValue::Buffer(a), CallValue::Buffer(b), ..] = &call.arguments[..] else { return None };
        let [a, b] = [a, b].map(|buffer| self.resolve(buffer));
        let differ = self.program.buffers[a].pages != self.program.buffers[b].pages;
        (differ && call.op.calls().swapped && ReduceAxis::of(call.op).is_some()).then_some([a, b])
    }

    fn set_formats(&mut self, in_registers: [BufferId; 2]) {
        let [a, b] = in_registers.map(|index| self.buffer_number(index));
        self.call("reconfig_data_format", &[&a, &b]);
    }

    /// tt-mlir includes the header of any op whose name starts a verbatim line. A label is such a line, and does nothing.
    fn include_header_of(&mut self, op: &str) {
        let label = format!("{op}_header");
        self.hoist(label.clone(), "", |this| {
            let unused = this.word(0);
            this.verbatim(&format!("{label}: __attribute__((unused));"), &[]);
            unused
        });
    }

    /// The block product takes one step of the inner dimension at a time.
    fn matmul(&mut self, block: &MatmulBlock<Expr>) {
        let MatmulBlock { a, b, rows, inner, columns, b_stride, transposed } = block;
        let [left, right] = [a, b].map(|tile| self.buffer(self.resolve(&tile.resource)));
        let [i, j, b_stride, columns, rows, inner] = self.exprs([&a.index, &b.index, b_stride, columns, rows, inner]);
        let first_slot = self.word(0);
        let transposed = self.word(u32::from(*transposed));
        self.repeat("inner", &inner, |this, step| {
            let skipped = this.binary(BinOp::Mul, step, &b_stride);
            let i = this.binary(BinOp::Add, &i, step);
            let j = this.binary(BinOp::Add, &j, &skipped);
            this.op("matmul_block", &[&left, &right, &i, &j, &first_slot, &transposed, &columns, &rows, &inner]);
        });
    }

    fn untilize_shape(&self, relayout: &Relayout) -> [String; 2] {
        let block = self.kernel.untilize_block(relayout);
        [format!("colsPerDstPass = {block} : i32"), format!("totalColTiles = {} : i32", relayout.tiles)]
    }

    fn buffers<const N: usize>(&mut self, operands: [SetupBuffer; N]) -> [SsaValue; N] {
        operands.map(|operand| self.buffer(self.kernel.buffer_of(operand.handle)))
    }

    pub(super) fn setup(&mut self, setup: &Setup) {
        let in_registers = |&Sources { a, b, swapped }| if swapped { [b, a] } else { [a, b] };
        match setup {
            Setup::Startup { sources, out } => {
                let [a, b] = self.buffers(in_registers(sources));
                let [out] = self.buffers([*out]);
                self.op("compute_kernel_hw_startup", &[&a, &b, &out]);
            }
            Setup::Formats(sources) => {
                self.set_formats(in_registers(sources).map(|operand| self.kernel.buffer_of(operand.handle)))
            }
            Setup::Matrix { op, sources, out } => {
                self.tile_call(&TileCall::matrix_init(self.kernel, *op, sources, out))
            }
            Setup::MatmulBlock { sources, transposed, shape } => {
                let [a, b] = self.buffers([sources.a, sources.b]);
                let transposed = self.word(u32::from(*transposed));
                let [columns, rows, inner] = self.exprs(shape.each_ref());
                self.op("mm_block_init_short", &[&a, &b, &transposed, &columns, &rows, &inner]);
            }
            Setup::Vector { op, formats } => self.tile_call(&TileCall::vector_init(self.kernel, *op, *formats)),
            Setup::Routines => {
                self.include_header_of("init_sfpu");
                self.verbatim("MATH((_llk_math_eltwise_unary_sfpu_init_<SfpuType::unused>()));", &[]);
            }
            // The dialect has no sort, which the sort itself reports.
            Setup::Sort => {}
            Setup::PackFormat(out) => {
                let [out] = self.buffers([*out]);
                self.op("pack_reconfig_data_format", &[&out]);
            }
            Setup::Mask(None) => self.op("reduce_uninit", &[]),
            Setup::Accumulate(on) => {
                let on = self.word(u32::from(*on));
                self.op("pack_reconfig_l1_acc", &[&on]);
            }
            Setup::Relu(on) => {
                let on = self.word(u32::from(*on));
                self.call("pack_relu_config", &[&on]);
            }
            Setup::BeginRelayout(relayout) | Setup::EndRelayout(relayout) => {
                let [from, to] = self.buffers([relayout.from, relayout.to]);
                let tiles = self.word(relayout.tiles);
                match (relayout.to_tiles, matches!(setup, Setup::BeginRelayout(_))) {
                    (true, true) => self.op("tilize_init", &[&from, &tiles, &to]),
                    (true, false) => self.op("tilize_uninit", &[&from, &to]),
                    (false, true) => self.op_with("pack_untilize_init", &[&from, &to], &self.untilize_shape(relayout)),
                    (false, false) => self.op("pack_untilize_uninit", &[&to]),
                }
            }
            Setup::Mask(Some(axis)) => {
                let statement =
                    format!("PACK((llk_pack_reduce_mask_config<false, ReduceDim::{}>()));", axis.metalium());
                self.verbatim(&statement, &[]);
            }
            Setup::Follow { alias, buffer } => {
                let [alias, buffer] = [alias, buffer].map(|handle| self.buffer_number(self.kernel.buffer_of(*handle)));
                let statement = format!("UNPACK(({INTERFACE}.fifo_rd_ptr = {INTERFACE}.fifo_rd_ptr));");
                self.verbatim(&statement, &[&alias, &buffer]);
            }
            Setup::Await { unpacker, drains } => {
                self.await_thread(if *unpacker { [THREADS[0], THREADS[2]] } else { [THREADS[2], THREADS[0]] }, *drains)
            }
            Setup::SettleStores => {
                self.verbatim("for (volatile uint32_t filler = 0; filler < 4;) filler = filler + 1;", &[]);
                self.verbatim("invalidate_l1_cache();", &[]);
                self.verbatim(&format!("{CONSUME}(*(volatile uint32_t*)MEM_ZEROS_BASE);"), &[]);
            }
        }
    }
}
