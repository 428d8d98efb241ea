//! Transfers and semaphores.

use tt_kernel_ir::ir::{Barrier, Expr, Far, Op, Region, TransferMode, TransferWay};
use tt_kernel_ir::scalar::{BinOp, Ty};

use super::memory::in_bytes;
use super::{Printer, Use};
use crate::program::binary;

fn then_noc(mut arguments: Vec<String>, noc: Option<u8>) -> Vec<String> {
    arguments.extend(noc.map(|noc| format!("/*noc=*/{noc}")));
    arguments
}

impl Printer<'_> {
    pub(super) fn movement(&mut self, op: &Op<Expr>) {
        match op {
            Op::Read { noc, id, mode, from, to } => {
                self.tagged("read", *noc, id.as_ref(), |this| this.read(*noc, mode, from, to))
            }
            Op::Write { noc, id, mode, from, to } => {
                self.tagged("write", *noc, id.as_ref(), |this| this.write(*noc, mode, from, to))
            }
            Op::SetState { noc, way, channel, far } => self.set_state(*noc, *way, channel.as_ref(), far),
            Op::Multicast { noc, from, into, cores, linked } => {
                let method = if into.is_some() { "multicast_into" } else { "multicast" };
                let method = &format!("{method}{}", if *linked { "_linked" } else { "" });
                let target = into.as_ref().map(|into| self.address(into));
                let arguments =
                    [self.address(from)].into_iter().chain(target).chain([self.rect(cores), self.bytes(from)]);
                self.on_noc(&self.grid(method), arguments.collect(), *noc);
            }
            Op::Zero { noc, to } => self.on_noc("ttk::zero", vec![self.address(to), self.bytes(to)], *noc),
            Op::Barrier { noc, id, kind } => {
                let function = match (kind, id) {
                    (Barrier::Atomic, _) => return self.on_noc("noc_async_atomic_barrier", Vec::new(), *noc),
                    (Barrier::Read, None) => "noc_async_read_barrier",
                    (Barrier::Flush, None) => "noc_async_writes_flushed",
                    (Barrier::Write, None) => "noc_async_write_barrier",
                    (Barrier::Read, Some(_)) => "noc_async_read_barrier_with_trid",
                    (Barrier::Flush, Some(_)) => "noc_async_write_flushed_with_trid",
                    (Barrier::Write, Some(_)) => "noc_async_write_barrier_with_trid",
                };
                self.on_noc(function, id.iter().map(|id| self.expr(id)).collect(), *noc);
            }
            Op::Fabric(op) => self.fabric(op),
            _ => self.semaphore(op),
        }
    }

    fn semaphore(&mut self, op: &Op<Expr>) {
        let local = |semaphore| format!("ttk::semaphore({})", self.expr(semaphore));
        let address = |semaphore| format!("get_semaphore({})", self.expr(semaphore));
        let staged = |value, noc| {
            self.need(Use::Staging);
            self.with_noc(
                "ttk::stage",
                vec![self.prologue_names.staging.clone(), self.expr(value)],
                self.named_noc(noc),
            )
        };
        match op {
            Op::SemaphoreWait { semaphore, value, field: Some([first, len]), .. } => {
                self.call("ttk::wait_field", &[semaphore, first, len, value].map(|operand| self.expr(operand)))
            }
            Op::SemaphoreLoad { to, semaphore } => {
                self.line(format!("{} = {};", self.expr(&Expr::Var(*to)), self.semaphore_value(semaphore)))
            }
            Op::SemaphoreWait { semaphore, value, exact, field: None } => {
                let function = if *exact { "noc_semaphore_wait" } else { "noc_semaphore_wait_min" };
                self.call(function, &[local(semaphore), self.expr(value)]);
            }
            Op::SemaphoreSet { semaphore, value } => {
                self.call("noc_semaphore_set", &[local(semaphore), self.expr(value)])
            }
            Op::SemaphoreSend { noc, channel, semaphore, x, y, value, increment } => {
                let target = self.on_core(x, y, address(semaphore), self.named_noc(*noc));
                if *increment {
                    self.on_channel("noc_semaphore_inc", vec![target, self.expr(value)], *noc, channel.as_ref());
                } else {
                    // Metalium's own remote set has another command buffer, and could pass the data before it.
                    let arguments = vec![staged(value, *noc), target, "sizeof(uint32_t)".into()];
                    self.on_channel("noc_async_write", arguments, *noc, channel.as_ref());
                }
            }
            Op::SemaphoreMulticast { noc, semaphore, cores, value, loops_back } => {
                let arguments = vec![staged(value, *noc), address(semaphore), self.rect(cores)];
                let method = if *loops_back { "multicast_set_all" } else { "multicast_set" };
                self.on_noc(&self.grid(method), arguments, *noc);
            }
            _ => unreachable!("the pass `checks` leaves no other effect in a reader or writer"),
        }
    }

    pub(super) fn semaphore_value(&self, semaphore: &Expr) -> String {
        format!("ttk::load_semaphore({})", self.expr(semaphore))
    }

    /// A call whose last arguments are the NoC and the virtual channel, if the kernel chooses one.
    fn on_channel(&mut self, function: &str, mut arguments: Vec<String>, noc: u8, channel: Option<&Expr>) {
        let Some(channel) = channel else { return self.on_noc(function, arguments, noc) };
        arguments.extend([format!("/*noc=*/{noc}"), format!("/*vc=*/{}", self.expr(channel))]);
        self.call(function, &arguments);
    }

    /// The NoC, if a call has to name it. A kernel that has only one leaves that to Metalium's default.
    pub(super) fn named_noc(&self, noc: u8) -> Option<u8> {
        (self.kernel.nocs.len() > 1).then_some(noc)
    }

    /// A call whose last argument is the NoC, if it names one.
    fn with_noc(&self, function: &str, arguments: Vec<String>, noc: Option<u8>) -> String {
        format!("{function}({})", then_noc(arguments, noc).join(", "))
    }

    pub(super) fn on_noc(&mut self, function: &str, arguments: Vec<String>, noc: u8) {
        self.call(function, &then_noc(arguments, self.named_noc(noc)));
    }

    fn grid(&self, method: &str) -> String {
        self.need(Use::Grid);
        format!("{}.{method}", self.prologue_names.grid)
    }

    pub(super) fn on_core(&self, x: &Expr, y: &Expr, address: String, noc: Option<u8>) -> String {
        self.with_noc(&self.grid("address"), vec![self.expr(x), self.expr(y), address], noc)
    }

    /// Starts a transfer, under a transaction id if it has one. The id stays with the command buffer until it is reset.
    fn tagged(&mut self, direction: &str, noc: u8, id: Option<&Expr>, transfer: impl FnOnce(&mut Self)) {
        let Some(id) = id else { return transfer(self) };
        self.on_noc(&format!("ttk::tag_{direction}s"), vec![self.expr(id)], noc);
        transfer(self);
        self.on_noc(&format!("noc_async_{direction}_set_trid"), vec!["0".into()], noc);
    }

    fn read(&mut self, noc: u8, mode: &TransferMode<Expr>, from: &Far<Expr>, to: &Region<Expr>) {
        if mode.uses_state {
            let arguments = vec![self.within_far(from, noc), self.address(to)];
            return self.on_noc("ttk::read_with_state", arguments, noc);
        }
        if let Some(page) = self.whole_tile(mode, from, to) {
            return self.call("noc_async_read_page", &page);
        }
        let arguments = vec![self.far(from, noc), self.address(to), self.bytes(to)];
        let function = if mode.channel.is_some() { "ttk::read_on_channel" } else { "noc_async_read" };
        self.note_read_channel(mode.channel.as_ref());
        self.on_channel(function, arguments, noc, mode.channel.as_ref());
    }

    fn write(&mut self, noc: u8, mode: &TransferMode<Expr>, from: &Region<Expr>, to: &Far<Expr>) {
        if mode.uses_state {
            let arguments = vec![self.address(from), self.within_far(to, noc)];
            return self.on_noc("noc_async_write_one_packet_with_state", arguments, noc);
        }
        if let Some(page) = self.whole_tile(mode, to, from) {
            return self.call("noc_async_write_page", &page);
        }
        let arguments = vec![self.address(from), self.far(to, noc), self.bytes(from)];
        self.on_channel("noc_async_write", arguments, noc, mode.channel.as_ref());
    }

    fn set_state(&mut self, noc: u8, way: TransferWay, channel: Option<&Expr>, far: &Far<Expr>) {
        let function = match way {
            TransferWay::Read => {
                self.note_read_channel(channel);
                "ttk::set_read_state"
            }
            TransferWay::Write => "noc_async_write_one_packet_set_state",
        };
        self.on_channel(function, vec![self.far(far, noc), self.far_bytes(far)], noc, channel);
    }

    fn note_read_channel(&self, channel: Option<&Expr>) {
        if channel.is_some() {
            self.need(Use::ReadChannel);
        }
    }

    /// The bytes that a transfer to or from `far` moves.
    fn far_bytes(&self, far: &Far<Expr>) -> String {
        let region = self.kernel.extent_of(far);
        let pages = self.kernel.pages(&region.resource);
        if self.kernel.is_tiles(&region) {
            return self.times(&region.count, &pages.stride.to_string());
        }
        self.expr(&in_bytes(&self.kernel.span(&region), pages.format))
    }

    /// The address of the far end of a transfer, within its core or bank.
    fn within_far(&self, far: &Far<Expr>, noc: u8) -> String {
        match far {
            Far::Local(region) | Far::Core { region, .. } => self.address(region),
            Far::Page { .. } | Far::Bank { .. } => format!("static_cast<uint32_t>({})", self.far(far, noc)),
        }
    }

    /// The arguments of Metalium's page calls, if they apply. For a row they would also move the gap behind it.
    fn whole_tile(&self, mode: &TransferMode<Expr>, far: &Far<Expr>, near: &Region<Expr>) -> Option<[String; 3]> {
        let Far::Page { tensor, page, .. } = far else { return None };
        let applies = self.kernel.pages(tensor).shape.is_tile()
            && self.kernel.is_tiles(near)
            && mode.channel.is_none()
            && self.kernel.nocs.len() == 1;
        applies.then(|| [self.expr(page), self.accessor(tensor), self.address(near)])
    }

    fn accessor(&self, tensor: &Expr) -> String {
        let handle = self.kernel.representative(tensor);
        self.need(Use::Accessor(handle));
        self.accessors[handle].clone()
    }

    /// The NoC address of the far end of a transfer.
    fn far(&self, far: &Far<Expr>, noc: u8) -> String {
        self.far_on(far, self.named_noc(noc))
    }

    pub(super) fn far_on(&self, far: &Far<Expr>, noc: Option<u8>) -> String {
        let in_tensor = |tensor, method: &str, page: &Expr, offset: Expr| {
            let offset = (offset != Expr::u32(0) || noc.is_some()).then(|| self.expr(&offset));
            let arguments = [self.expr(page)].into_iter().chain(offset).collect();
            self.with_noc(&format!("{}.{method}", self.accessor(tensor)), arguments, noc)
        };
        match far {
            Far::Local(region) => self.with_noc("ttk::local", vec![self.address(region)], noc),
            Far::Core { region, x, y } => self.on_core(x, y, self.address(region), noc),
            Far::Page { tensor, page, offset, .. } => {
                in_tensor(tensor, "get_noc_addr", page, in_bytes(offset, self.kernel.pages(tensor).format))
            }
            Far::Bank { tensor, bank: shard, first, is_shard: true, .. } => {
                let stride = Expr::u32(self.kernel.pages(tensor).stride);
                in_tensor(tensor, "get_shard_noc_addr", shard, binary(BinOp::Mul, Ty::U32, first.clone(), stride))
            }
            Far::Bank { tensor, bank, first, .. } => {
                let skipped = binary(BinOp::Mul, Ty::U32, first.clone(), Expr::u32(self.program.bank_count()));
                let page = if *first == Expr::u32(0) {
                    bank.clone()
                } else {
                    binary(BinOp::Add, Ty::U32, skipped, bank.clone())
                };
                in_tensor(tensor, "get_noc_addr", &page, Expr::u32(0))
            }
        }
    }
}
