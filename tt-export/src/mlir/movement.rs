//! Transfers and semaphores, on the kernel's one NoC.

use tt_kernel_ir::PageShape;
use tt_kernel_ir::ir::{Axis, Barrier, Expr, Far, Op, Rect, Region, Role};
use tt_kernel_ir::scalar::BinOp::{Add, And, Eq, Gt, Le, Lt, Min, Mul, Ne, SaturatingSub, Shl, Shr, Sub};
use tt_kernel_ir::scalar::Ty;

use super::Printer;
use super::builder::{INDEX, SsaValue, Type, WORD};

const NOC_ADDRESS: Type<'static> = Type::Other("!ttkernel.noc_addr");
/// The two ends of a transfer within L1 must agree in their address modulo this.
const L1_ALIGNMENT: u32 = 16;

/// A multicast, with its operands evaluated.
struct Multicast<'a> {
    from: &'a SsaValue,
    to: &'a SsaValue,
    bytes: &'a SsaValue,
    linked: bool,
    /// Whether it also writes to this core, if that is in the rectangle.
    loops_back: bool,
}

/// What the dialect lacks for `op`, if anything. An `emitc` call cannot stand in, since it takes no NoC address.
fn missing(op: &Op<Expr>) -> Option<&'static str> {
    match op {
        Op::Read { mode, .. } | Op::Write { mode, .. } if mode.channel.is_some() => Some("virtual channels"),
        Op::SemaphoreSend { channel: Some(_), .. } => Some("virtual channels"),
        Op::SetState { .. } => Some("full set of stateful transfers"),
        Op::Read { from: Far::Bank { is_shard: true, .. }, .. }
        | Op::Write { to: Far::Bank { is_shard: true, .. }, .. } => Some("64-bit address of a shard"),
        _ => None,
    }
}

impl Printer<'_> {
    pub(super) fn movement(&mut self, op: &Op<Expr>) {
        if let Some(what) = missing(op) {
            return self.give_up(what);
        }
        match op {
            Op::SemaphoreWait { semaphore, value, field: Some([first, len]), .. } => {
                self.wait_field(semaphore, [first, len, value])
            }
            Op::Read { id, from, to, .. } => self.tagged("read", id.as_ref(), |this| this.transfer("read", from, to)),
            Op::Write { id, from, to, .. } => {
                self.tagged("write", id.as_ref(), |this| this.transfer("write", to, from))
            }
            Op::Multicast { from, into, cores, linked, .. } => {
                let bytes = &self.bytes(from);
                let from = &self.address(from);
                let to = &into.as_ref().map_or(from.clone(), |into| self.address(into));
                let loops_back = into.is_some();
                self.multicast(&Multicast { from, to, bytes, linked: *linked, loops_back }, cores);
            }
            Op::Zero { to, .. } => self.zero(to),
            Op::Barrier { id, kind, .. } => {
                let id = id.as_ref().map(|id| self.expr(id));
                match (kind, &id) {
                    (Barrier::Atomic, _) => self.op("noc_async_atomic_barrier", &[]),
                    (Barrier::Read, None) => self.op("noc_async_read_barrier", &[]),
                    (Barrier::Write, None) => self.op("noc_async_write_barrier", &[]),
                    (Barrier::Flush, None) => self.call("noc_async_writes_flushed", &[]),
                    (Barrier::Read, Some(id)) => self.op("noc_async_read_barrier_with_trid", &[id]),
                    (Barrier::Write, Some(id)) => self.op("noc_async_write_barrier_with_trid", &[id]),
                    (Barrier::Flush, Some(id)) => self.call("noc_async_write_flushed_with_trid", &[id]),
                }
            }
            Op::SemaphoreLoad { to, semaphore } => {
                let address = self.semaphore_address(semaphore);
                let pointer = self.pointer(&address);
                let first = self.word(0);
                let value = self.load_word(&pointer, &first);
                self.assign(*to, None, value);
            }
            _ => self.semaphore(op),
        }
    }

    fn semaphore(&mut self, op: &Op<Expr>) {
        let (Op::SemaphoreWait { semaphore, value, .. }
        | Op::SemaphoreSet { semaphore, value }
        | Op::SemaphoreSend { semaphore, value, .. }
        | Op::SemaphoreMulticast { semaphore, value, .. }) = op
        else {
            unreachable!("the pass `checks` leaves no other effect in a reader or writer")
        };
        let address = self.semaphore_address(semaphore);
        let value = self.expr(value);
        match op {
            Op::SemaphoreSend { x, y, increment: true, .. } => {
                let target = self.on_core(x, y, &address);
                self.op("noc_semaphore_inc", &[&target, &value]);
            }
            // A remote set is a write, so that it cannot pass the data before it.
            Op::SemaphoreSend { x, y, .. } => {
                let from = self.stage(&value);
                let target = self.on_core(x, y, &address);
                let bytes = self.word(4);
                self.op("noc_async_write", &[&from, &target, &bytes]);
            }
            Op::SemaphoreMulticast { cores, loops_back, .. } => {
                let from = &self.stage(&value);
                let bytes = &self.word(4);
                self.multicast(&Multicast { from, to: &address, bytes, linked: false, loops_back: *loops_back }, cores);
            }
            _ => {
                let name = match op {
                    Op::SemaphoreWait { exact: true, .. } => "experimental::semaphore_wait",
                    Op::SemaphoreWait { .. } => "experimental::semaphore_wait_min",
                    _ => "noc_semaphore_set",
                };
                let pointer = self.pointer(&address);
                self.op(name, &[&pointer, &value]);
            }
        }
    }

    fn wait_field(&mut self, semaphore: &Expr, operands: [&Expr; 3]) {
        let address = self.semaphore_address(semaphore);
        let pointer = self.pointer(&address);
        // In 64 bits, since a field may be the whole word.
        let [first, len, value] = self.exprs(operands).map(|operand| self.cast(&operand, Ty::U64));
        let one = self.constant(1, Ty::U64);
        let limit = self.binary(Shl, &one, &len);
        let mask = self.binary(Sub, &limit, &one);
        let index = self.word(0);
        let is_short = |this: &mut Self| {
            let word = this.load_word(&pointer, &index);
            let word = this.cast(&word, Ty::U64);
            let shifted = this.binary(Shr, &word, &first);
            let field = this.binary(And, &shifted, &mask);
            this.binary(Lt, &field, &value)
        };
        self.repeat_while(is_short, |_| {});
    }

    fn noc(&self) -> u32 {
        self.kernel.nocs[0].into()
    }

    /// The address of a word that holds `value`. It is changed only after the earlier sets have left.
    fn stage(&mut self, value: &SsaValue) -> SsaValue {
        let staging = self.program.staging();
        let slot = 2 * u32::from(self.kernel.role == Role::Reader) + self.noc();
        let address = self.hoist("staged".into(), "staged", |this| {
            let buffer = this.buffer(staging);
            let start = this.query("get_write_ptr", &[&buffer], WORD);
            this.with(Add, &start, slot * L1_ALIGNMENT)
        });
        let pointer = self.pointer(&address);
        let first = self.word(0);
        let differs = |this: &mut Self| {
            let held = this.load_word(&pointer, &first);
            this.binary(Ne, &held, value)
        };
        self.repeat_while(differs, |this| {
            this.call("noc_async_writes_flushed", &[]);
            this.op("store_to_l1", &[value, &pointer, &first]);
        });
        address
    }

    /// Starts a transfer, under a transaction id if it has one. The id stays with the command buffer until it is reset.
    fn tagged(&mut self, direction: &str, id: Option<&Expr>, transfer: impl FnOnce(&mut Self)) {
        let Some(id) = id else { return transfer(self) };
        let set = format!("noc_async_{direction}_set_trid");
        let id = self.expr(id);
        let none = self.word(0);
        // An id counts its packets in eight bits, so leave room for those of this transfer.
        self.verbatim("while (NOC_STATUS_READ_REG(noc_index, NIU_MST_REQS_OUTSTANDING_ID({})) > 64);", &[&id]);
        self.op(&set, &[&id]);
        transfer(self);
        self.op(&set, &[&none]);
    }

    fn transfer(&mut self, direction: &str, far: &Far<Expr>, near: &Region<Expr>) {
        let local = self.address(near);
        if let Far::Page { tensor, page, .. } = far
            && self.kernel.pages(tensor).shape == PageShape::Tile
            && self.kernel.is_tiles(near)
        {
            let page = self.expr(page);
            let accessor = self.accessor(tensor);
            return self.op(&format!("noc_async_{direction}_tile"), &[&page, &accessor, &local]);
        }
        let remote = self.far(far);
        let bytes = self.bytes(near);
        let [from, to] = if direction == "read" { [&remote, &local] } else { [&local, &remote] };
        self.op(&format!("noc_async_{direction}"), &[from, to, &bytes]);
    }

    /// The NoC address of the far end of a transfer.
    fn far(&mut self, far: &Far<Expr>) -> SsaValue {
        let (tensor, page, offset) = match far {
            Far::Local(region) => {
                let address = self.address(region);
                return self.on_this_core(&address);
            }
            Far::Core { region, x, y } => {
                let address = self.address(region);
                return self.on_core(x, y, &address);
            }
            Far::Page { tensor, page, offset, .. } => (tensor, self.expr(page), self.in_bytes(offset, tensor)),
            Far::Bank { is_shard: true, .. } => unreachable!("the kernel is left out before this"),
            Far::Bank { tensor, bank, first, .. } => {
                let [bank, first] = self.exprs([bank, first]);
                let skipped = self.with(Mul, &first, self.program.bank_count());
                (tensor, self.binary(Add, &skipped, &bank), self.word(0))
            }
        };
        let accessor = self.accessor(tensor);
        self.query("tensor_accessor.get_noc_addr", &[&accessor, &page, &offset], NOC_ADDRESS)
    }

    /// The firmware's table gives the NoC coordinates, so harvesting does not matter.
    fn translate(&mut self, x: &SsaValue, y: &SsaValue) -> [SsaValue; 2] {
        [('x', x), ('y', y)].map(|(axis, logical)| {
            self.query(&format!("experimental::convert_logical_{axis}_to_translated"), &[logical], WORD)
        })
    }

    fn on_core(&mut self, x: &Expr, y: &Expr, address: &SsaValue) -> SsaValue {
        let [x, y] = self.exprs([x, y]);
        let [x, y] = self.translate(&x, &y);
        self.query("get_noc_addr", &[&x, &y, address], NOC_ADDRESS)
    }

    fn on_this_core(&mut self, address: &SsaValue) -> SsaValue {
        let [x, y] = ["my_x", "my_y"].map(|name| self.query(name, &[], INDEX));
        self.query("get_noc_addr", &[&x, &y, address], NOC_ADDRESS)
    }

    /// The length of `start..end`, and whether this core lies in it.
    fn side(&mut self, axis: Axis, start: &SsaValue, end: &SsaValue) -> (SsaValue, SsaValue) {
        let here = self.here(axis);
        let is_after = self.binary(Le, start, &here);
        let is_before = self.binary(Lt, &here, end);
        (self.binary(SaturatingSub, end, start), self.binary(And, &is_after, &is_before))
    }

    fn multicast(&mut self, multicast: &Multicast<'_>, Rect { x0, x1, y0, y1 }: &Rect<Expr>) {
        let &Multicast { from, to, bytes, linked, loops_back } = multicast;
        let [x0, x1, y0, y1] = self.exprs([x0, x1, y0, y1]);
        let (width, in_columns) = self.side(Axis::X, &x0, &x1);
        let (height, in_rows) = self.side(Axis::Y, &y0, &y1);
        let all = self.binary(Mul, &width, &height);
        let is_inside = self.binary(And, &in_columns, &in_rows);
        let own = self.cast(&is_inside, Ty::U32);
        let others = self.binary(Sub, &all, &own);
        let others = self.rename(others, "others");
        let has_others = self.with(Gt, &others, 0);
        self.when(&has_others, |this| {
            let [right, bottom] = [&x1, &y1].map(|end| this.with(Sub, end, 1));
            let mut corners = [this.translate(&x0, &y0), this.translate(&right, &bottom)];
            // NoC 1 runs the other way, so it starts at the far corner.
            corners.rotate_left(this.noc() as usize);
            let operands: Vec<_> = corners.iter().flatten().chain([to]).collect();
            let target = this.query("get_noc_multicast_addr", &operands, NOC_ADDRESS);
            let properties = Vec::from_iter(linked.then(|| "linked = true".to_owned()));
            let to_others = |this: &mut Self| {
                this.op_with("noc_async_write_multicast", &[from, &target, bytes, &others], &properties);
            };
            let to_all = |this: &mut Self| {
                this.op_with("noc_async_write_multicast_loopback_src", &[from, &target, bytes, &all], &properties)
            };
            if loops_back { this.either(&is_inside, to_all, to_others) } else { to_others(this) }
        });
        if loops_back {
            // A loopback to this core alone may hang.
            let has_no_others = self.with(Eq, &others, 0);
            let is_alone = self.binary(And, &is_inside, &has_no_others);
            self.when(&is_alone, |this| {
                let target = this.on_this_core(to);
                this.op("noc_async_write", &[from, &target, bytes]);
            });
        }
    }

    /// Starts filling with zeros, by reading those that the firmware keeps.
    fn zero(&mut self, region: &Region<Expr>) {
        let start = self.address(region);
        let bytes = self.bytes(region);
        let end = self.binary(Add, &start, &bytes);
        let next = self.variable("unfilled", &start);
        let has_more = |this: &mut Self| {
            let address = this.get(&next, None);
            this.binary(Lt, &address, &end)
        };
        self.repeat_while(has_more, |this| {
            let [zeros, size] = ["mem_zeros_base", "mem_zeros_size"].map(|name| this.query(name, &[], WORD));
            let address = this.get(&next, None);
            let skew = this.with(And, &address, L1_ALIGNMENT - 1);
            let left = this.binary(Sub, &end, &address);
            let from = this.binary(Add, &zeros, &skew);
            let room = this.binary(Sub, &size, &skew);
            let from = this.on_this_core(&from);
            let chunk = this.binary(Min, &left, &room);
            this.op("noc_async_read", &[&from, &address, &chunk]);
            let after = this.binary(Add, &address, &chunk);
            this.set(&next, None, &after);
        });
    }
}
