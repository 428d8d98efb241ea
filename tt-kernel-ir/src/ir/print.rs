//! The IR as text, with the source line of each statement.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use super::*;
use crate::PackMode;

/// The column at which source locations start.
const MARGIN: usize = 80;

/// Prints statements and expressions, with a name of its own for each variable.
pub struct Printer<'a> {
    /// The name of each constant of type [`Ty::Resource`].
    resources: Vec<&'a str>,
    names: Vec<String>,
}

impl<'a> Printer<'a> {
    /// A printer for `body`. Variables that share a name are numbered: `arguments` first, then by first assignment.
    pub fn new<E: StmtEffect>(resources: Vec<&'a str>, vars: &[Var], arguments: &[VarId], body: &[Stmt<E>]) -> Self {
        let mut order = arguments.to_vec();
        walk(body, &mut |stmt| order.extend(stmt.assigned()));
        order.extend(VarId::all(vars));

        let mut names = vec![String::new(); vars.len()];
        let mut uses = HashMap::<&str, u32>::new();
        for var in order {
            if names[var].is_empty() {
                let name = &vars[var].name;
                let count = uses.entry(name).and_modify(|count| *count += 1).or_insert(1);
                names[var] = if *count == 1 { name.clone() } else { format!("{name}'{count}") };
            }
        }
        Self { resources, names }
    }

    /// The name of a variable.
    pub fn var(&self, var: VarId) -> &str {
        &self.names[var]
    }

    /// An expression, much as Rust writes it.
    pub fn expr(&self, expr: &Expr) -> String {
        let tight = |expr: &Expr| match expr {
            Expr::Binary(op, ..) if !op.is_method() => format!("({})", self.expr(expr)),
            Expr::Cast(..) | Expr::Select(_) => format!("({})", self.expr(expr)),
            _ => self.expr(expr),
        };
        match expr {
            Expr::Const(word, Ty::Resource) if *word != crate::scalar::UNKNOWN => {
                expr.param().map_or("none", |param| self.resources[param]).into()
            }
            Expr::Const(word, ty) => ty.show(*word),
            Expr::Var(var) => self.names[*var].clone(),
            Expr::Element(var, index) => format!("{}[{}]", self.names[*var], self.expr(index)),
            Expr::Unary(op, _, a, _) if op.is_method() => format!("{}.{}()", tight(a), op.text()),
            Expr::Unary(op, _, a, _) => format!("{}{}", op.text(), tight(a)),
            Expr::Binary(op, _, ab, _) => match op {
                crate::scalar::BinOp::Distance => format!("({}..{}).len()", tight(&ab[0]), tight(&ab[1])),
                _ if op.is_method() => format!("{}.{}({})", tight(&ab[0]), op.text(), self.expr(&ab[1])),
                _ => format!("{} {} {}", tight(&ab[0]), op.text(), tight(&ab[1])),
            },
            Expr::Cast(_, to, a) => format!("{} as {to}", tight(a)),
            Expr::Select(parts) => match &**parts {
                [a, b, Expr::Const(0, Ty::Bool)] => format!("{} && {}", tight(a), tight(b)),
                [a, Expr::Const(1, Ty::Bool), b] => format!("{} || {}", tight(a), tight(b)),
                [a, b, c] => format!("if {} {{ {} }} else {{ {} }}", self.expr(a), self.expr(b), self.expr(c)),
            },
            Expr::Fact(fact, resource) => format!("{}.{}()", tight(resource), fact.method()),
            Expr::Here(axis) => if *axis == Axis::X { "here.x" } else { "here.y" }.into(),
        }
    }

    fn line(f: &mut Formatter<'_>, depth: usize, text: &str, location: Option<&Location>) -> fmt::Result {
        let code = format!("{}{text}", "    ".repeat(depth));
        match location {
            Some(Location { file, line, .. }) => writeln!(f, "{code:MARGIN$} // {file}:{line}"),
            None => writeln!(f, "{code}"),
        }
    }

    /// Writes `block`, indented `depth` times. With the `function` that it lies in, each line names its source.
    pub fn block<E: StmtEffect>(
        &self,
        f: &mut Formatter<'_>,
        block: &[Stmt<E>],
        depth: usize,
        function: Option<&Function>,
    ) -> fmt::Result {
        for stmt in block {
            Self::line(f, depth, &self.head(stmt), function.map(|function| function.location(stmt.loc)))?;
            for (index, inner) in stmt.blocks().enumerate().filter(|(index, inner)| *index == 0 || !inner.is_empty()) {
                if index > 0 {
                    Self::line(f, depth, "} else {", None)?;
                }
                self.block(f, inner, depth + 1, function)?;
            }
            if stmt.blocks().next().is_some() {
                Self::line(f, depth, "}", None)?;
            }
        }
        Ok(())
    }

    fn head<E: StmtEffect>(&self, stmt: &Stmt<E>) -> String {
        let name = |var: &VarId| &self.names[*var];
        match &stmt.kind {
            StmtKind::Assign { var, index, value } => {
                let index = index.as_ref().map(|index| format!("[{}]", self.expr(index))).unwrap_or_default();
                format!("{}{index} = {}", name(var), self.expr(value))
            }
            StmtKind::If { condition, .. } => format!("if {} {{", self.expr(condition)),
            StmtKind::For { label, var, start, end, step, .. } => {
                let step =
                    if step.constant() == Some(1) { String::new() } else { format!(" step {}", self.expr(step)) };
                format!("'{label}: for {} in {}..{}{step} {{", name(var), self.expr(start), self.expr(end))
            }
            StmtKind::Loop { label, .. } => format!("'{label}: loop {{"),
            StmtKind::Block { label, helper: Some(helper), .. } => format!("'{label}: {helper} {{"),
            StmtKind::Block { label, .. } => format!("'{label}: {{"),
            StmtKind::Break(label) => format!("break '{label}"),
            StmtKind::Continue(label) => format!("continue '{label}"),
            StmtKind::Return => "return".into(),
            StmtKind::Op(effect) => effect.show(self),
        }
    }

    pub(super) fn op(&self, op: &Op<String>) -> String {
        let on = |noc: &u8, id: &Option<String>| match id {
            Some(id) => format!("noc{noc}#{id}"),
            None => format!("noc{noc}"),
        };
        let over = |channel: &Option<String>| match channel {
            Some(channel) => format!(" over channel {channel}"),
            None => String::new(),
        };
        let how = |mode: &super::TransferMode<String>| {
            format!("{}{}", over(&mode.channel), if mode.uses_state { " with state" } else { "" })
        };
        let bits = |raw: &bool| if *raw { "_bits" } else { "" };
        match op {
            Op::Open { buffer, side: Side::Front, count } => format!("wait {buffer}, {count}"),
            Op::Open { buffer, count, .. } => format!("reserve {buffer}, {count}"),
            Op::Advance { buffer, side: Side::Front, count } => format!("pop {buffer}, {count}"),
            Op::Advance { buffer, count, .. } => format!("push {buffer}, {count}"),
            Op::Move { buffer, side: Side::Front, offset } => format!("move_front {buffer}, {offset}"),
            Op::Move { buffer, offset, .. } => format!("move_back {buffer}, {offset}"),
            Op::Read { noc, id, mode, from, to } => format!("{}.read {from} -> {to}{}", on(noc, id), how(mode)),
            Op::Write { noc, id, mode, from, to } => format!("{}.write {from} -> {to}{}", on(noc, id), how(mode)),
            Op::SetState { noc, way, channel, far } => {
                format!("noc{noc}.set_{}_state {far}{}", way.verb(), over(channel))
            }
            Op::Multicast { noc, from, into, cores, linked } => {
                let into = into.as_ref().map(|into| format!("{into} on ")).unwrap_or_default();
                format!("noc{noc}.multicast{} {from} -> {into}{cores}", if *linked { "_linked" } else { "" })
            }
            Op::Zero { noc, to } => format!("noc{noc}.zero {to}"),
            Op::Barrier { noc, id, kind } => format!("{}.{}", on(noc, id), kind.method()),
            Op::Locate { x, y } => format!("check core ({x}, {y})"),
            Op::Cover(cores) => format!("check cores {cores}"),
            Op::SemaphoreWait { semaphore, value, field: Some([first, len]), .. } => {
                format!("wait {len} bits from {first} of {semaphore} >= {value}")
            }
            Op::SemaphoreLoad { to, semaphore } => format!("{} = load {semaphore}", self.names[*to]),
            Op::SemaphoreWait { semaphore, value, exact, field: None } => {
                format!("wait {semaphore} {} {value}", if *exact { "==" } else { ">=" })
            }
            Op::SemaphoreSet { semaphore, value } => format!("set {semaphore}, {value}"),
            Op::SemaphoreSend { noc, channel, semaphore, x, y, value, increment } => {
                let method = if *increment { "increment" } else { "set" };
                format!("noc{noc}.{method} {semaphore} on ({x}, {y}), {value}{}", over(channel))
            }
            Op::SemaphoreMulticast { noc, semaphore, cores, value, loops_back } => {
                format!(
                    "noc{noc}.multicast_set{} {semaphore} on {cores}, {value}",
                    if *loops_back { "_all" } else { "" }
                )
            }
            Op::Fabric(op) => op.to_string(),
            Op::Load { to, from, raw } => format!("{} = load{} {from}", self.names[*to], bits(raw)),
            Op::Store { to, value, raw } => format!("store{} {value} -> {to}", bits(raw)),
            Op::Keep(pages) => format!("keep {pages}"),
            Op::Acquire => "acquire".into(),
            Op::Commit => "commit".into(),
            Op::Release => "release".into(),
            Op::Math { op, slot, inputs } => format!("dst[{slot}].{}{inputs}", op.method()),
            Op::Vector(call) => call.to_string(),
            Op::Matmul(MatmulBlock { a, b, rows, inner, columns, b_stride, transposed }) => {
                let name = if *transposed { "matmul_block_transposed" } else { "matmul_block" };
                format!("dst.{name} {a}, {b}, {rows} x {inner} x {columns}, stride {b_stride}")
            }
            Op::Pack { slot, to, mode } => {
                let suffix = match mode {
                    PackMode::Plain => "",
                    PackMode::Add => "_add",
                    PackMode::Relu => "_relu",
                };
                format!("dst[{slot}].pack{suffix} -> {to}")
            }
            Op::Sort(super::Sort::Columns { descending }) => format!("dst.sort_columns {descending}"),
            Op::Sort(super::Sort::Pairs) => "dst.compare_and_swap".into(),
            Op::PackRows(to) => format!("dst.pack_rows -> {to}"),
            Op::Tilize { from, to } => format!("tilize {from} -> {to}"),
            Op::Untilize { from, to } => format!("untilize {from} -> {to}"),
            Op::Index { index, len, .. } => format!("check {index} < {len}"),
            Op::Slice { start, end, len, .. } => format!("check {start} <= {end} <= {len}"),
            Op::Fail(pieces) => format!("fail {}", message(pieces)),
            Op::Print(pieces) => format!("print {}", message(pieces)),
            Op::Opaque { .. } => "opaque".into(),
        }
    }
}

fn message(pieces: &[Piece<String>]) -> String {
    let show = |piece: &Piece<String>| match piece {
        Piece::Text(text) => format!("{text:?}"),
        Piece::Scalar(value, ..) => value.clone(),
        Piece::Pages(region, _) => region.to_string(),
    };
    pieces.iter().map(show).collect::<Vec<_>>().join(", ")
}

fn run(first: &str, count: &str) -> String {
    if count == "1" { format!("[{first}]") } else { format!("[{first}; {count}]") }
}

fn part(resource: &str, offset: &str, len: &str) -> String {
    if offset == "0" && len == format!("{resource}.width()") { String::new() } else { run(offset, len) }
}

impl Display for Region<String> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.resource, run(&self.first, &self.count), part(&self.resource, &self.offset, &self.len))
    }
}

impl Display for Tile<String> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.resource, self.index)
    }
}

impl Display for Rect<String> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "({}..{}, {}..{})", self.x0, self.x1, self.y0, self.y1)
    }
}

impl Display for Far<String> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(region) => region.fmt(f),
            Self::Core { region, x, y } => write!(f, "{region} on ({x}, {y})"),
            Self::Page { tensor, page, offset, len } => write!(f, "{tensor}.page({page}){}", part(tensor, offset, len)),
            Self::Bank { tensor, bank, first, count, is_shard } => {
                write!(f, "{tensor}.{}({bank}){}", if *is_shard { "shard" } else { "bank" }, run(first, count))
            }
        }
    }
}

impl Display for Inputs<String> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = |format: &FormatRef| match format {
            FormatRef::Fixed(format) => format.to_string(),
            FormatRef::Named(name) => name.clone(),
        };
        match self {
            Self::None => Ok(()),
            Self::Tile(a) => write!(f, " {a}"),
            Self::Tiles(a, b) => write!(f, " {a}, {b}"),
            Self::Scalar(value) => write!(f, " {value}"),
            Self::Slot(a) => write!(f, " dst[{a}]"),
            Self::Slots(a, b) => write!(f, " dst[{a}], dst[{b}]"),
            Self::Formats(from, to) => write!(f, " {} -> {}", name(from), name(to)),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let params: Vec<_> = self.params.iter().map(|param| param.name.as_str()).collect();
        Printer::line(f, 0, &format!("{}(", self.name), Some(self.location(self.loc)))?;
        for param in &self.params {
            writeln!(f, "    {}: {},", param.name, param.kind.type_name(param.optional))?;
        }
        writeln!(f, ") {{")?;
        let arguments: Vec<_> = self.params.iter().flat_map(|param| &param.words).map(|(var, _)| *var).collect();
        Printer::new(params, &self.vars, &arguments, &self.body).block(f, &self.body, 1, Some(self))?;
        writeln!(f, "}}")
    }
}
