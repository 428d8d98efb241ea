//! Transfers and semaphores.

use tt_kernel_ir::PageShape;
use tt_kernel_ir::ir::{Barrier, Expr, Far, Op, Region};
use tt_kernel_ir::scalar::{BinOp, Ty};

use super::memory::in_bytes;
use super::{Printer, Use};
use crate::program::binary;

impl Printer<'_> {
    pub(super) fn movement(&mut self, op: &Op<Expr>) {
        match op {
            Op::Read { noc, id, from, to } => self.tagged("read", *noc, id.as_ref(), |this| this.read(*noc, from, to)),
            Op::Write { noc, id, from, to } => {
                self.tagged("write", *noc, id.as_ref(), |this| this.write(*noc, from, to))
            }
            Op::Multicast { noc, from, into, cores, linked } => {
                let (method, target) = match into {
                    Some(into) => ("multicast_into", Some(self.address(into))),
                    None => (if *linked { "multicast_linked" } else { "multicast" }, None),
                };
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
            _ => self.semaphore(op),
        }
    }

    fn semaphore(&mut self, op: &Op<Expr>) {
        let local = |semaphore| format!("ttk::semaphore({})", self.expr(semaphore));
        let address = |semaphore| format!("get_semaphore({})", self.expr(semaphore));
        let staged = |value, noc| {
            self.need(Use::Staging);
            self.with_noc("ttk::stage", vec![self.prologue_names.staging.clone(), self.expr(value)], noc)
        };
        match op {
            Op::SemaphoreWait { semaphore, value, exact } => {
                let function = if *exact { "noc_semaphore_wait" } else { "noc_semaphore_wait_min" };
                self.call(function, &[local(semaphore), self.expr(value)]);
            }
            Op::SemaphoreSet { semaphore, value } => {
                self.call("noc_semaphore_set", &[local(semaphore), self.expr(value)])
            }
            Op::SemaphoreSend { noc, semaphore, x, y, value, increment } => {
                let target = self.on_core(x, y, address(semaphore), *noc);
                if *increment {
                    self.on_noc("noc_semaphore_inc", vec![target, self.expr(value)], *noc);
                } else {
                    // Metalium's own remote set has another command buffer, and could pass the data before it.
                    self.on_noc("noc_async_write", vec![staged(value, *noc), target, "sizeof(uint32_t)".into()], *noc);
                }
            }
            Op::SemaphoreMulticast { noc, semaphore, cores, value } => {
                let arguments = vec![staged(value, *noc), address(semaphore), self.rect(cores)];
                self.on_noc(&self.grid("multicast_set"), arguments, *noc);
            }
            _ => unreachable!("the pass `checks` leaves no other effect in a reader or writer"),
        }
    }

    /// A call whose last argument is the NoC. A kernel that has only one leaves that to Metalium's default.
    fn with_noc(&self, function: &str, arguments: Vec<String>, noc: u8) -> String {
        format!("{function}({})", self.then_noc(arguments, noc).join(", "))
    }

    fn then_noc(&self, mut arguments: Vec<String>, noc: u8) -> Vec<String> {
        arguments.extend((self.kernel.nocs.len() > 1).then(|| format!("/*noc=*/{noc}")));
        arguments
    }

    fn on_noc(&mut self, function: &str, arguments: Vec<String>, noc: u8) {
        self.call(function, &self.then_noc(arguments, noc));
    }

    fn grid(&self, method: &str) -> String {
        self.need(Use::Grid);
        format!("{}.{method}", self.prologue_names.grid)
    }

    fn on_core(&self, x: &Expr, y: &Expr, address: String, noc: u8) -> String {
        self.with_noc(&self.grid("address"), vec![self.expr(x), self.expr(y), address], noc)
    }

    /// Starts a transfer, under a transaction id if it has one. The id stays with the command buffer until it is reset.
    fn tagged(&mut self, direction: &str, noc: u8, id: Option<&Expr>, transfer: impl FnOnce(&mut Self)) {
        let Some(id) = id else { return transfer(self) };
        self.on_noc(&format!("ttk::tag_{direction}s"), vec![self.expr(id)], noc);
        transfer(self);
        self.on_noc(&format!("noc_async_{direction}_set_trid"), vec!["0".into()], noc);
    }

    fn read(&mut self, noc: u8, from: &Far<Expr>, to: &Region<Expr>) {
        match self.whole_tile(from, to) {
            Some(page) => self.call("noc_async_read_page", &page),
            None => self.on_noc("noc_async_read", vec![self.far(from, noc), self.address(to), self.bytes(to)], noc),
        }
    }

    fn write(&mut self, noc: u8, from: &Region<Expr>, to: &Far<Expr>) {
        match self.whole_tile(to, from) {
            Some(page) => self.call("noc_async_write_page", &page),
            None => self.on_noc("noc_async_write", vec![self.address(from), self.far(to, noc), self.bytes(from)], noc),
        }
    }

    /// The arguments of Metalium's page calls, if they apply. For a row they would also move the gap behind it.
    fn whole_tile(&self, far: &Far<Expr>, near: &Region<Expr>) -> Option<[String; 3]> {
        let Far::Page { tensor, page, .. } = far else { return None };
        let applies = self.kernel.pages(tensor).shape == PageShape::Tile
            && self.kernel.is_tiles(near)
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
        let in_tensor = |tensor, page: &Expr, offset: Expr| {
            let offset = (offset != Expr::u32(0) || self.kernel.nocs.len() > 1).then(|| self.expr(&offset));
            let arguments = [self.expr(page)].into_iter().chain(offset).collect();
            self.with_noc(&format!("{}.get_noc_addr", self.accessor(tensor)), arguments, noc)
        };
        match far {
            Far::Local(region) => self.with_noc("ttk::local", vec![self.address(region)], noc),
            Far::Core { region, x, y } => self.on_core(x, y, self.address(region), noc),
            Far::Page { tensor, page, offset, .. } => {
                in_tensor(tensor, page, in_bytes(offset, self.kernel.pages(tensor).format))
            }
            Far::Bank { tensor, bank, first, .. } => {
                let skipped = binary(BinOp::Mul, Ty::U32, first.clone(), Expr::u32(self.program.bank_count()));
                let page = if *first == Expr::u32(0) {
                    bank.clone()
                } else {
                    binary(BinOp::Add, Ty::U32, skipped, bank.clone())
                };
                in_tensor(tensor, &page, Expr::u32(0))
            }
        }
    }
}
