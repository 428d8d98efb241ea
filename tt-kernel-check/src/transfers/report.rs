//! The wording of a clash with a transfer in flight.

use tt_kernel_ir::ir::{Barrier, Function, Loc, ParamKind, Side};
use tt_kernel_ir::{Code, Diagnostic, TransferEnd};

use super::{Access, Clash, Transfer};
use crate::finding::Finding;

impl Clash {
    /// Where the transfer starts.
    pub(crate) fn start(&self) -> Loc {
        self.transfer.loc
    }

    pub(crate) fn finding(&self, function: &Function) -> Finding {
        let Self { transfer: Transfer { name, end, noc, pages, passed, id, .. }, access, loc } = *self;
        let handle = function.params.iter().find(|param| param.kind == ParamKind::Noc(noc));
        let handle = handle.map_or("noc", |param| &param.name);
        let sender = if end == TransferEnd::PacketSource { "slot()" } else { handle };
        let (name, barrier) = (format!("{sender}.{name}"), format!("`{handle}.{}()`", end.barrier().method()));
        let buffer = pages.and_then(|pages| function.params.get(usize::try_from(pages.resource.known()?).ok()?));
        let page = buffer.map_or("a page".into(), |param| format!("a page of `{}`", param.name));
        let verb = match access {
            Access::Advance(Side::Back) => "pushes",
            Access::Advance(Side::Front) => "pops",
            Access::Read => "uses",
            Access::Write | Access::Exit => "overwrites",
        };
        let mut finding = if access == Access::Exit {
            let message = format!("`{}` can end while this `{name}` is in flight", function.name);
            let barrier = barrier.replace(Barrier::Flush.method(), Barrier::Write.method());
            let error =
                Diagnostic::new(Code::ExitInFlight, message).help(format!("call {barrier} before the kernel ends"));
            let finding = Finding::new(function, self.transfer.loc, error);
            if loc == function.loc { finding } else { finding.also(function, loc, "it ends here") }
        } else {
            let doing = if end.is_target() { "filling" } else { "sending" };
            let error = Diagnostic::new(end.code(), format!("this {verb} {page} that `{name}` may still be {doing}"));
            let finding = Finding::new(function, loc, error.help(format!("call {barrier} first")));
            let earlier = if self.transfer.loc == loc { " in an earlier round" } else { "" };
            finding.also(function, self.transfer.loc, format!("the transfer starts here{earlier}"))
        };
        if let Some((kind, on, at)) = passed {
            let covers = match kind {
                _ if on != noc => "is on the other NoC",
                Barrier::Flush if end == TransferEnd::WriteTarget => {
                    "waits until writes have left, not until they have landed"
                }
                _ if end.is_freed_by(kind) => {
                    if id.is_some() {
                        "is for another transaction id"
                    } else {
                        "is for one transaction id only"
                    }
                }
                Barrier::Read => "waits for reads only",
                Barrier::Flush | Barrier::Write => "waits for writes only",
                Barrier::Atomic => "waits for increments only",
            };
            finding = finding.also(function, at, format!("this barrier {covers}"));
        }
        finding
    }
}
