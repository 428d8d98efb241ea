//! What each effect needs of its kernel and of its buffers, tensors and semaphores.
//!
//! A rule about a resource must hold for every parameter that the resource may be.

use super::resources::Candidates;
use super::structure::mistyped;
use super::{Checked, Violation, error};
use crate::ir::{
    Access, End, Expr, FabricAction, Fact, Far, Function, Inputs, Op, PageType, Param, ParamKind, Piece, Region, Side,
    Stmt, Tile, TransferWay, View, walk,
};
use crate::scalar::Ty;
use crate::{Code, Diagnostic, TILE_ELEMENTS, TILE_SIDE};

/// The structure and the parameters of `function` must have been checked.
pub(super) fn check(function: &Function) -> Result<(), Violation> {
    let takes = |test: fn(&ParamKind) -> bool| function.params.iter().any(|param| test(&param.kind));
    let rules = Rules {
        function,
        candidates: Candidates::new(function),
        has_noc: [takes(|kind| *kind == ParamKind::Noc(0)), takes(|kind| *kind == ParamKind::Noc(1))],
        has_fabric: takes(|kind| *kind == ParamKind::Fabric),
        has_dst: takes(|kind| matches!(kind, ParamKind::Dst(_))),
    };
    let mut result = Ok(());
    walk(&function.body, &mut |stmt| {
        if result.is_ok() {
            result = rules.stmt(stmt).map_err(Violation::at(stmt.loc));
        }
    });
    result
}

struct Rules<'a> {
    function: &'a Function,
    candidates: Candidates<'a>,
    has_noc: [bool; 2],
    has_fabric: bool,
    has_dst: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Usage {
    Read,
    Write,
}

/// The pages that an operand may be, each with the name of its parameter.
type Pages<'a> = Vec<(&'a str, PageType)>;

impl<'a> Rules<'a> {
    fn stmt(&self, stmt: &Stmt) -> Checked {
        // The effect comes first: a wrong resource is wrong in its `width()` too, and that error says less.
        if let Some(op) = stmt.as_op() {
            self.processor(op)?;
            self.op(op)?;
        }
        let mut result = Ok(());
        stmt.for_each_expr(&mut |expr| {
            expr.walk(&mut |inner| {
                if let (Expr::Fact(fact, resource), Ok(())) = (inner, &result) {
                    result = self.fact(*fact, resource);
                }
            });
        });
        result
    }

    /// Checks that the kernel takes the NoC, fabric or DST that `op` uses. Only the right role can take them.
    fn processor(&self, op: &Op<Expr>) -> Checked {
        let has_noc = |noc: u8| self.has_noc.get(usize::from(noc)) == Some(&true);
        let (what, help) = match *op {
            Op::Read { noc, .. }
            | Op::Write { noc, .. }
            | Op::SetState { noc, .. }
            | Op::Multicast { noc, .. }
            | Op::Zero { noc, .. }
            | Op::Barrier { noc, .. }
            | Op::SemaphoreSend { noc, .. }
            | Op::SemaphoreMulticast { noc, .. }
                if !has_noc(noc) =>
            {
                (format!("NoC {noc}"), "do this in a reader or writer that takes that NoC")
            }
            Op::Fabric(ref op) if !has_noc(op.noc) => {
                (format!("NoC {}", op.noc), "do this in a reader or writer that takes that NoC")
            }
            Op::Fabric(_) if !self.has_fabric => ("the fabric".into(), "give the kernel a `Fabric` parameter"),
            Op::Locate { .. } | Op::Cover(_) | Op::Store { .. } if self.has_noc == [false; 2] => {
                ("a NoC".into(), "do this in a reader or writer that takes `Noc0` or `Noc1`")
            }
            Op::Acquire
            | Op::Commit
            | Op::Release
            | Op::Math { .. }
            | Op::Matmul(_)
            | Op::Vector(_)
            | Op::Sort(_)
            | Op::Pack { .. }
            | Op::PackRows(_)
            | Op::Tilize { .. }
            | Op::Untilize { .. }
                if !self.has_dst =>
            {
                ("DST".into(), "do this in a compute kernel that takes `DstRegs`")
            }
            _ => return Ok(()),
        };
        Err(error(Code::WrongRole, format!("this needs {what}, which `{}` does not take", self.function.name), help))
    }

    fn op(&self, op: &Op<Expr>) -> Checked {
        match op {
            Op::Open { buffer, side, .. } | Op::Advance { buffer, side, .. } | Op::Move { buffer, side, .. } => {
                self.end(buffer, *side)
            }
            Op::Read { from, to, .. } => {
                let is_slice = is_far_slice(from) || is_slice(to);
                same_pages(&self.far(from, Usage::Read)?, &self.region(to, Usage::Write)?, is_slice)
            }
            Op::Write { from, to, .. } => {
                let is_slice = is_slice(from) || is_far_slice(to);
                same_pages(&self.region(from, Usage::Read)?, &self.far(to, Usage::Write)?, is_slice)
            }
            Op::SetState { way: TransferWay::Read, far, .. } => self.far(far, Usage::Read).map(drop),
            Op::SetState { way: TransferWay::Write, far, .. } => self.far(far, Usage::Write).map(drop),
            Op::Multicast { from, into, .. } => {
                let source = self.region(from, Usage::Read)?;
                let Some(into) = into else { return Ok(()) };
                same_pages(&source, &self.region(into, Usage::Write)?, is_slice(from) || is_slice(into))
            }
            Op::Zero { to, .. } | Op::Keep(to) => self.region(to, Usage::Write).map(drop),
            Op::SemaphoreWait { semaphore, .. }
            | Op::SemaphoreLoad { semaphore, .. }
            | Op::SemaphoreSet { semaphore, .. }
            | Op::SemaphoreSend { semaphore, .. }
            | Op::SemaphoreMulticast { semaphore, .. } => self.semaphore(semaphore),
            Op::Fabric(op) => {
                let FabricAction::Send(packet) = &op.action else { return Ok(()) };
                if let Some(from) = &packet.from {
                    let source = self.region(from, Usage::Read)?;
                    // A scatter may send whole rows to parts of tiles.
                    for to in &packet.to {
                        same_pages(&source, &self.far(to, Usage::Write)?, false)?;
                    }
                }
                packet.increment.as_ref().map_or(Ok(()), |increment| self.semaphore(&increment.semaphore))
            }
            Op::Load { to, from, raw } => elements(&self.region(from, Usage::Read)?, self.function.vars[*to].ty, *raw),
            Op::Store { to, value, raw } => {
                elements(&self.region(to, Usage::Write)?, value.ty(&self.function.vars), *raw)
            }
            Op::Math { inputs: Inputs::Tile(a), .. } => self.tiles([a], Side::Front),
            Op::Math { inputs: Inputs::Tiles(a, b), .. } => self.tiles([a, b], Side::Front),
            Op::Matmul(block) => self.tiles([&block.a, &block.b], Side::Front),
            Op::Pack { to, .. } => self.tiles([to], Side::Back),
            Op::PackRows(to) => hold_rows(&self.region(to, Usage::Write)?, true),
            Op::Tilize { from, to } | Op::Untilize { from, to } => {
                if from.side != Side::Front {
                    let help = "`push` the pages, and `wait` for them through a `Local` buffer";
                    return Err(error(Code::WrongEnd, "math cannot read reserved pages", help));
                }
                let is_tilize = matches!(op, Op::Tilize { .. });
                let from = self.region(from, Usage::Read)?;
                let to = self.region(to, Usage::Write)?;
                hold_rows(&from, is_tilize)?;
                hold_rows(&to, !is_tilize)?;
                hold_full_tiles(if is_tilize { &to } else { &from })
            }
            Op::Fail(pieces) | Op::Print(pieces) => pieces.iter().try_for_each(|piece| match piece {
                Piece::Pages(region, _) => self.region(region, Usage::Read).map(drop),
                Piece::Text(_) | Piece::Scalar(..) => Ok(()),
            }),
            // These name no resource.
            Op::Barrier { .. } | Op::Locate { .. } | Op::Cover(_) | Op::Index { .. } | Op::Slice { .. } => Ok(()),
            Op::Acquire
            | Op::Commit
            | Op::Release
            | Op::Math { .. }
            | Op::Vector(_)
            | Op::Sort(_)
            | Op::Opaque { .. } => Ok(()),
        }
    }

    fn fact(&self, fact: Fact, resource: &Expr) -> Checked {
        for param in self.candidates.of(resource) {
            match (&param.kind, fact) {
                (ParamKind::Tensor(..), _) | (ParamKind::Semaphore, Fact::Present) => {}
                (ParamKind::Buffer(..), Fact::Pages | Fact::Width | Fact::Slots | Fact::Present) => {}
                _ => return Err(wrong_kind(param, &format!("something that has `{}`", fact.method()))),
            }
        }
        Ok(())
    }

    fn semaphore(&self, semaphore: &Expr) -> Checked {
        match self.candidates.of(semaphore).into_iter().find(|param| param.kind != ParamKind::Semaphore) {
            Some(param) => Err(wrong_kind(param, "a semaphore")),
            None => Ok(()),
        }
    }

    /// Checks that `buffer` is a circular buffer, and that the kernel holds its cursor at `side`.
    fn end(&self, buffer: &Expr, side: Side) -> Checked {
        for param in self.candidates.of(buffer) {
            match param.kind {
                ParamKind::Buffer(end, _) if end.holds(side) => {}
                ParamKind::Buffer(End::Producer | End::Consumer, _) => return Err(wrong_side(param, side)),
                _ => return Err(wrong_kind(param, "a circular buffer")),
            }
        }
        Ok(())
    }

    /// Checks that `resource` is in L1, and has pages at `side`.
    fn pages(&self, resource: &Expr, side: Side) -> Checked<Pages<'a>> {
        let pages = |param: &'a Param| {
            let (page, has_side) = match (&param.kind, side) {
                (ParamKind::Buffer(End::Scratch, page), _) => (page, side == Side::Back),
                (ParamKind::Buffer(end, page), _) => (page, end.holds(side)),
                (ParamKind::Tensor(access, View::Shard, page), Side::Front) => (page, *access != Access::Output),
                (ParamKind::Tensor(access, View::Shard, page), Side::Back) => (page, *access != Access::Input),
                _ => return Err(wrong_kind(param, "pages in L1")),
            };
            if has_side { Ok((param.name.as_str(), *page)) } else { Err(wrong_side(param, side)) }
        };
        self.candidates.of(resource).into_iter().map(pages).collect()
    }

    fn tiles<const N: usize>(&self, tiles: [&Tile<Expr>; N], side: Side) -> Checked {
        tiles.into_iter().try_for_each(|tile| hold_rows(&self.pages(&tile.resource, side)?, false))
    }

    fn region(&self, region: &Region<Expr>, usage: Usage) -> Checked<Pages<'a>> {
        let pages = self.pages(&region.resource, region.side)?;
        if let (Usage::Write, Side::Front, Some((name, _))) = (usage, region.side, pages.first()) {
            let help = "only reserved pages, scratch and output shards can be filled";
            return Err(error(Code::WrongEnd, format!("these pages of `{name}` are read-only"), help));
        }
        check_part(&pages, &region.offset, &region.len)?;
        Ok(pages)
    }

    fn far(&self, far: &Far<Expr>, usage: Usage) -> Checked<Pages<'a>> {
        match far {
            Far::Local(region) | Far::Core { region, .. } => self.region(region, usage),
            Far::Page { tensor, offset, len, .. } => {
                let pages = self.tensor(tensor, View::Pages, usage)?;
                check_part(&pages, offset, len)?;
                Ok(pages)
            }
            Far::Bank { tensor, is_shard: true, .. } => self.tensor(tensor, View::Pages, usage),
            Far::Bank { tensor, .. } => self.tensor(tensor, View::Banks, usage),
        }
    }

    fn tensor(&self, tensor: &Expr, view: View, usage: Usage) -> Checked<Pages<'a>> {
        let pages = |param: &'a Param| match param.kind {
            ParamKind::Tensor(access, its_view, page) if its_view == view => match (access, usage) {
                (Access::Input, Usage::Write) | (Access::Output, Usage::Read) => Err(wrong_access(param, usage)),
                _ => Ok((param.name.as_str(), page)),
            },
            _ if view == View::Banks => Err(wrong_kind(param, "the banks of a tensor")),
            _ => Err(wrong_kind(param, "a tensor that is addressed by page")),
        };
        self.candidates.of(tensor).into_iter().map(pages).collect()
    }
}

/// Whether a region is certainly a slice of whole pages. One page may be part of a tile, which counts as a row.
fn is_slice(region: &Region<Expr>) -> bool {
    region.count.constant() != Some(1)
}

fn is_far_slice(far: &Far<Expr>) -> bool {
    match far {
        Far::Local(region) | Far::Core { region, .. } => is_slice(region),
        Far::Page { .. } => false,
        Far::Bank { .. } => true,
    }
}

/// Checks the two ends of a transfer. The launch compares formats that it chooses itself.
fn same_pages(from: &Pages<'_>, to: &Pages<'_>, is_slice: bool) -> Checked {
    for (source, a) in from {
        if let Some((target, b)) =
            to.iter().find(|(_, b)| a.format != b.format || is_slice && (a.row, a.tile_rows) != (b.row, b.tile_rows))
        {
            return Err(error(
                Code::FormatMismatch,
                format!("`{source}` holds `{a}` and `{target}` holds `{b}`, and a transfer converts nothing"),
                "give both one format; compute converts formats as it unpacks and packs",
            ));
        }
    }
    Ok(())
}

/// Checks that `pages` are rows or, unless `rows`, tiles.
fn hold_rows(pages: &Pages<'_>, rows: bool) -> Checked {
    let Some((name, _)) = pages.iter().find(|(_, page)| page.row != Some(rows)) else { return Ok(()) };
    let (needed, held) = if rows { ("rows", "tiles") } else { ("tiles", "rows") };
    let help = "`tilize` turns rows into tiles, and `untilize` turns tiles into rows";
    Err(error(Code::WrongEnd, format!("this needs {needed}, and `{name}` holds {held}"), help))
}

fn hold_full_tiles(pages: &Pages<'_>) -> Checked {
    let Some((name, page)) = pages.iter().find(|(_, page)| page.tile_rows != TILE_SIDE) else { return Ok(()) };
    let message = format!("this needs tiles of 32 rows, and `{name}` holds `{page}`");
    Err(error(Code::FormatMismatch, message, "`copy` and `pack` convert between tiles of different heights"))
}

/// Checks a load or store of a value of type `ty`.
fn elements(pages: &Pages<'_>, ty: Ty, raw: bool) -> Checked {
    for (name, page) in pages {
        check_plain(name, *page)?;
        let expected = if raw { Ty::U32 } else { page.element_type() };
        if ty != expected {
            return Err(mistyped(format!("an element of `{name}` must be `{expected}` here, and is `{ty}`")));
        }
    }
    Ok(())
}

/// Checks `len` elements from `offset`, if they are certainly less than a whole tile.
fn check_part(pages: &Pages<'_>, offset: &Expr, len: &Expr) -> Checked {
    let is_part = offset.constant().is_some_and(|offset| offset != 0)
        || len.constant().is_some_and(|len| len != TILE_ELEMENTS.into());
    pages.iter().filter(|_| is_part).try_for_each(|(name, page)| check_plain(name, *page))
}

pub(super) fn check_plain(name: &str, page: PageType) -> Checked {
    match page.format {
        Some(format) if format.element_bytes().is_none() => Err(error(
            Code::FormatMismatch,
            format!("the elements of `{name}` cannot be addressed one by one, since it holds `{format:?}`"),
            "make it `Bf16` or `F32`; compute converts formats as it unpacks and packs",
        )),
        _ => Ok(()),
    }
}

fn wrong_kind(Param { name, kind, .. }: &Param, needed: &str) -> Box<Diagnostic> {
    let help = "pass a parameter of that kind, or change the type of this one";
    error(Code::WrongEnd, format!("this needs {needed}, and `{name}` is `{kind}`"), help)
}

fn wrong_side(param @ Param { name, kind, .. }: &Param, side: Side) -> Box<Diagnostic> {
    let (action, end) = match (kind, side) {
        (ParamKind::Tensor(..), Side::Front) => return wrong_access(param, Usage::Read),
        (ParamKind::Tensor(..), Side::Back) => return wrong_access(param, Usage::Write),
        (_, Side::Front) => ("waits for pages, computes on them and pops them", "Consumer"),
        (_, Side::Back) => ("reserves pages, fills them and pushes them", "Producer"),
    };
    let message = format!("`{name}` is `{kind}`, and only a {} {action}", end.to_lowercase());
    error(Code::WrongEnd, message, format!("take it as a `{end}` or a `Local`"))
}

fn wrong_access(Param { name, kind, .. }: &Param, usage: Usage) -> Box<Diagnostic> {
    let verb = if usage == Usage::Read { "read from" } else { "write to" };
    let message = format!("a kernel cannot {verb} `{name}`, which is `{kind}`");
    error(Code::TensorAccess, message, "declare the tensor as `InOut` to read and write it")
}
