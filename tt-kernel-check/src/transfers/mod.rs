//! The transfers that a kernel has in flight, and the operations that must not meet them.
//!
//! The analysis of paths and the sampled runs both use this. It answers only where it is certain: a transfer that a
//! barrier may have ended is dropped, and one whose place may have moved no longer has one.

mod report;

use tt_kernel_ir::TransferEnd::{
    self, IncrementTarget, PacketSource, ReadSource, ReadTarget, WriteSource, WriteTarget,
};
use tt_kernel_ir::ir::{Barrier, FabricAction, Fact, Far, Loc, Op, Packet, ParamKind, Piece, Rect, Region, Side};
use tt_kernel_ir::scalar::Word;

use crate::term::Term;

/// Only this many transfers are followed, since each is compared with all the others.
const MAX_FOLLOWED: usize = 24;

/// The values of an operation's operands.
pub(crate) trait Operands<E> {
    fn term(&self, operand: &E) -> Term;
    /// The core that runs the kernel.
    fn here(&self) -> [Term; 2];
    /// A number of pages that the region from page `first` is known to lie within.
    fn bound(&self, first: Term) -> Term;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Transfer {
    /// Counts up in the order of issue.
    pub(crate) serial: usize,
    /// Some paths to here do not issue it.
    pub(crate) conditional: bool,
    /// The paths that issue it may not come here, so it is to blame for nothing.
    pub(crate) may_not_arrive: bool,
    /// Its pages, counted from the cursor as it is now.
    pub(crate) pages: Option<Region<Term>>,
    bound: Term,
    end: TransferEnd,
    /// It is a write that has left this core, and has yet to land on another.
    is_flushed: bool,
    noc: u8,
    id: Option<Term>,
    /// The DSL's method.
    name: &'static str,
    loc: Loc,
    /// The last barrier that left it in flight.
    passed: Option<(Barrier, u8, Loc)>,
}

/// An operation that meets a transfer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clash {
    transfer: Transfer,
    access: Access,
    loc: Loc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Access {
    Advance(Side),
    Read,
    Write,
    Exit,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct InFlight {
    pub(crate) transfers: Vec<Transfer>,
}

/// One operation, as it is applied.
struct Issue<'a, E> {
    in_flight: &'a mut InFlight,
    operands: &'a dyn Operands<E>,
    serial: &'a mut usize,
    loc: Loc,
    clash: Option<Clash>,
}

/// The method, NoC and transaction id of a transfer.
type Call<'a, E> = (&'static str, u8, &'a Option<E>);

impl InFlight {
    /// Carries out `op`. `serial` numbers the transfers.
    pub(crate) fn apply<E>(
        &mut self,
        op: &Op<E>,
        loc: Loc,
        operands: &dyn Operands<E>,
        serial: &mut usize,
    ) -> Option<Clash> {
        let mut issue = Issue { in_flight: self, operands, serial, loc, clash: None };
        issue.op(op);
        issue.clash
    }

    /// What is wrong with ending the kernel at `loc`.
    pub(crate) fn exit(&self, loc: Loc) -> Option<Clash> {
        let late = self.transfers.iter().rfind(|transfer| !transfer.may_not_arrive)?;
        Some(Clash { transfer: *late, access: Access::Exit, loc })
    }

    /// Keeps the oldest transfers, which a push or pop meets first, and the newest.
    pub(crate) fn trim(&mut self) {
        let surplus = self.transfers.len().saturating_sub(MAX_FOLLOWED);
        if surplus > 0 {
            self.transfers.drain(MAX_FOLLOWED / 2..MAX_FOLLOWED / 2 + surplus);
        }
    }

    /// Drops every transfer that this barrier may wait for. A flushed write has yet to land, which only the end of the
    /// kernel can meet, so one of them stands for all.
    pub(crate) fn barrier(&mut self, kind: Barrier, noc: u8, id: Option<Term>, loc: Loc) {
        let mut has_flushed = false;
        self.transfers.retain_mut(|transfer| {
            transfer.passed = Some((kind, noc, loc));
            let on_noc = noc == transfer.noc || noc.max(transfer.noc) == ParamKind::GENERIC_NOC;
            let has_id = id.is_none_or(|id| transfer.id.is_some_and(|own| !own.differs(id)));
            if !(on_noc && has_id) {
                return true;
            }
            if kind == Barrier::Flush && (transfer.end == WriteSource || transfer.is_flushed) {
                transfer.end = WriteTarget;
                transfer.is_flushed = true;
                transfer.pages = None;
                return !std::mem::replace(&mut has_flushed, true);
            }
            !transfer.end.is_freed_by(kind)
        });
    }

    /// Moves a cursor by `count` pages.
    pub(crate) fn advance(&mut self, buffer: Term, side: Side, count: Term) {
        for transfer in &mut self.transfers {
            let Some(pages) =
                transfer.pages.as_mut().filter(|pages| pages.side == side && !pages.resource.differs(buffer))
            else {
                continue;
            };
            transfer.bound = Term::Unknown;
            match (pages.first, count) {
                (Term::Known(first), Term::Known(count)) if first >= count && pages.resource.same(buffer) => {
                    pages.first = Term::Known(first - count);
                }
                _ => transfer.pages = None,
            }
        }
    }
}

impl<E> Issue<'_, E> {
    fn op(&mut self, op: &Op<E>) {
        let operands = self.operands;
        match op {
            Op::Advance { buffer, side, count } => self.advance(operands.term(buffer), *side, operands.term(count)),
            Op::Read { noc, id, from, to, .. } => {
                let call = ("read", *noc, id);
                if let Far::Local(from) = from {
                    self.start(call, ReadSource, Some(from));
                }
                self.start(call, ReadTarget, Some(to));
            }
            Op::Zero { noc, to } => self.start(("zero", *noc, &None), ReadTarget, Some(to)),
            Op::Write { noc, id, from, to, .. } => {
                self.start(("write", *noc, id), WriteSource, Some(from));
                if let Far::Local(to) = to {
                    self.start(("write", *noc, id), WriteTarget, Some(to));
                }
            }
            Op::Multicast { noc, from, into, cores, .. } => {
                let (inside, reaches_others) = self.coverage(cores);
                let call = (if into.is_some() { "multicast_into" } else { "multicast" }, *noc, &None);
                let own_copy = into.as_ref().filter(|_| inside);
                if reaches_others || own_copy.is_some() {
                    self.start(call, WriteSource, Some(from));
                }
                if own_copy.is_some() {
                    self.start(call, WriteTarget, own_copy);
                }
            }
            Op::SemaphoreSend { noc, increment, .. } => {
                let (name, end) = if *increment { ("increment", IncrementTarget) } else { ("set", WriteSource) };
                self.start((name, *noc, &None), end, None);
            }
            Op::SemaphoreMulticast { noc, cores, loops_back: true, .. } => {
                // A wait for this flag can show that this core's copies have landed. The checks of order judge that.
                for own_copy in self.in_flight.transfers.iter_mut().filter(|transfer| transfer.end == WriteTarget) {
                    own_copy.pages = None;
                }
                if self.coverage(cores) != (false, false) {
                    self.start(("multicast_set_all", *noc, &None), WriteSource, None);
                }
            }
            Op::SemaphoreMulticast { noc, cores, .. } if self.coverage(cores).1 => {
                self.start(("multicast_set", *noc, &None), WriteSource, None);
            }
            Op::Fabric(op) => {
                if let FabricAction::Send(Packet { from: Some(from), to, .. }) = &op.action {
                    let name = if to.len() > 1 { "scatter" } else { "write" };
                    self.start((name, op.noc, &None), PacketSource, Some(from));
                }
            }
            Op::Barrier { noc, id, kind } => {
                self.in_flight.barrier(*kind, *noc, id.as_ref().map(|id| operands.term(id)), self.loc);
            }
            Op::Load { from, .. } => self.access(&self.region(from), Access::Read, None),
            Op::Store { to, .. } => self.access(&self.region(to), Access::Write, None),
            Op::Print(pieces) => {
                for piece in pieces {
                    if let Piece::Pages(pages, _) = piece {
                        self.access(&self.region(pages), Access::Read, None);
                    }
                }
            }
            Op::Opaque { .. } => self.in_flight.transfers.clear(),
            _ => {}
        }
    }

    fn region(&self, region: &Region<E>) -> Region<Term> {
        region.map(&mut |operand| self.operands.term(operand))
    }

    /// Whether this core is certainly in the rectangle, and whether another may be.
    fn coverage(&self, cores: &Rect<E>) -> (bool, bool) {
        let (Rect { x0, x1, y0, y1 }, [x, y]) = (cores.map(&mut |side| self.operands.term(side)), self.operands.here());
        let axes = [(x0, x1, x), (y0, y1, y)].map(|(start, end, here)| (start.known().zip(end.known()), here.known()));
        let has_here = |(span, here): &(Option<(Word, Word)>, Option<Word>)| {
            span.zip(*here).is_some_and(|((start, end), here)| (start..end).contains(&here))
        };
        let (inside, lengths) = (axes.iter().all(has_here), axes.map(|(span, _)| span.map(|(start, end)| end - start)));
        let is_empty = lengths.iter().flatten().any(|len| *len <= 0);
        (inside, !(is_empty || inside && lengths == [Some(1); 2]))
    }

    fn start(&mut self, (name, noc, id): Call<'_, E>, end: TransferEnd, pages: Option<&Region<E>>) {
        let pages = pages.map(|pages| self.region(pages));
        if let Some(pages) = &pages {
            if pages.count.same(Term::Known(0)) || pages.len.same(Term::Known(0)) {
                return;
            }
            self.access(pages, if end.is_target() { Access::Write } else { Access::Read }, Some(end));
        }
        self.in_flight.transfers.push(Transfer {
            serial: *self.serial,
            conditional: false,
            may_not_arrive: false,
            pages,
            bound: pages.map_or(Term::Unknown, |pages| self.operands.bound(pages.first)),
            end,
            is_flushed: false,
            noc,
            id: id.as_ref().map(|id| self.operands.term(id)),
            name,
            loc: self.loc,
            passed: None,
        });
        *self.serial += 1;
        self.in_flight.trim();
    }

    /// `end` is that of the transfer that makes the access, if one does.
    fn access(&mut self, pages: &Region<Term>, access: Access, end: Option<TransferEnd>) {
        self.meet(access, &|transfer, theirs| {
            // Writes to one core land in order.
            let ordered = transfer.end == WriteTarget && end == Some(WriteTarget);
            (access == Access::Write || transfer.end.is_target()) && !ordered && overlap(pages, theirs)
        });
    }

    fn advance(&mut self, buffer: Term, side: Side, count: Term) {
        if count.same(Term::Known(0)) {
            return;
        }
        self.meet(Access::Advance(side), &|transfer, pages| {
            let is_among = match (pages.first, count) {
                (Term::Known(first), Term::Known(count)) => first < count,
                (first, _) => transfer.bound.same(count) || first.same(Term::Known(0)) && pages.count.same(count),
            };
            transfer.end.forbids_advance(side) && is_among && pages.side == side && pages.resource.same(buffer)
        });
        self.in_flight.advance(buffer, side, count);
    }

    fn meet(&mut self, access: Access, test: &dyn Fn(&Transfer, &Region<Term>) -> bool) {
        for transfer in &self.in_flight.transfers {
            if let (None, false, Some(pages)) = (&self.clash, transfer.may_not_arrive, &transfer.pages)
                && test(transfer, pages)
            {
                self.clash = Some(Clash { transfer: *transfer, access, loc: self.loc });
            }
        }
    }
}

/// Whether two regions certainly share an element, unless one is empty.
fn overlap(a: &Region<Term>, b: &Region<Term>) -> bool {
    let is_whole = |region: &Region<Term>| region.len.same(Term::fact(Fact::Width, region.resource));
    a.resource.same(b.resource)
        && intersect([a.first, a.count], [b.first, b.count])
        && a.side == b.side
        && (intersect([a.offset, a.len], [b.offset, b.len]) || is_whole(a) || is_whole(b))
}

/// The same for two ranges, each a start and a length.
fn intersect([a, a_len]: [Term; 2], [b, b_len]: [Term; 2]) -> bool {
    match (a, a_len, b, b_len) {
        (_, Term::Known(0), ..) | (.., Term::Known(0)) => false,
        (Term::Known(a), Term::Known(len), Term::Known(b), _) if a <= b => b < a + len,
        (Term::Known(a), _, Term::Known(b), Term::Known(len)) if b <= a => a < b + len,
        _ => a.same(b),
    }
}
