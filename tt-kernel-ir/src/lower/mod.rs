//! From a function's syntax to the IR.
//!
//! The macro lowers with the links that it can see, to check a kernel; a launch lowers with the links that rustc
//! resolved, to run it. rustc has checked the types, so lowering only has to tell handles apart and give each
//! integer literal its type. It goes on after an error, with an unknown value in place of the result.

mod call;
mod compute;
mod control;
mod derived;
mod expr;
mod fabric;
mod infer;
mod limits;
mod method;
mod movement;
mod pages;
mod param;
mod pattern;
mod sequence;
mod source;
mod storage;
mod text;
mod value;

use std::rc::Rc;

use self::infer::Types;
use self::limits::Budget;
pub use self::source::{ArgumentSource, BufferSource, FormulaSource, FunctionSource, KernelSource, ProgramSource};
use self::storage::Merge;
use self::value::Value;
use crate::ir::{self, Expr, Label, Loc, Op, Origin, Stmt, StmtKind};
use crate::syntax::{self, LabelId, Link, LinkId, Linked, SiteId};
use crate::{Code, Diagnostic};

/// Something that could not be lowered. A program with a refusal is not fit to run.
#[derive(Debug)]
pub struct Refusal {
    /// The error.
    pub error: Diagnostic,
    /// Where.
    pub origin: Origin,
    /// The code does not type-check, so at compile time rustc reports it.
    pub mistyped: bool,
    /// The name and site of a method that its receiver lacks. rustc reports it too, unless a trait supplies it.
    pub method: Option<(String, SiteId)>,
}

/// Lowers a kernel, a formula, or a helper on its own, and adds what was wrong with it to `refusals`.
pub fn lower(FunctionSource { linked, params }: FunctionSource, refusals: &mut Vec<Refusal>) -> ir::Function {
    let syntax = Rc::clone(&linked.function);
    let function = ir::Function {
        name: syntax.name.clone(),
        loc: Loc::new(0),
        params: Vec::new(),
        vars: Vec::new(),
        body: Vec::new(),
        results: Vec::new(),
        origins: Vec::new(),
    };
    let mut lowering = Lowering {
        function,
        types: Types::default(),
        frame: Frame::new(linked, None),
        callers: Vec::new(),
        block: Vec::new(),
        loc: Loc::new(0),
        labels: 0,
        inlined: 0,
        budget: Budget::default(),
        refusals: Vec::new(),
    };
    lowering.at(syntax.site);
    lowering.top_level(&syntax, &params);
    refusals.append(&mut lowering.refusals);
    let Lowering { mut function, types, block, .. } = lowering;
    function.body = block;
    ir::simplify::simplify(&mut function, &|ty| types.resolve(ty));
    function
}

/// Why an expression has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stop {
    /// Control never gets past it.
    Diverged,
    /// It needs something that is unknown or was refused.
    Opaque,
}

type Lower<T> = Result<T, Stop>;

/// The state of one call.
struct Frame {
    linked: Linked,
    call: Option<Loc>,
    locs: Vec<Option<Loc>>,
    bindings: Vec<Option<Value>>,
    /// The declared types of the bindings that are still waiting for their first value.
    declared: Vec<(syntax::BindingId, syntax::Type)>,
    /// The loops and blocks that are open, innermost last. The function itself has no label of the user's.
    exits: Vec<Exit>,
}

struct Exit {
    source: Option<LabelId>,
    label: Label,
    merge: Merge,
}

impl Frame {
    fn new(linked: Linked, call: Option<Loc>) -> Self {
        let function = &linked.function;
        let (locs, bindings) = (vec![None; function.sites.len()], vec![None; function.bindings.len()]);
        Self { linked, call, locs, bindings, declared: Vec::new(), exits: Vec::new() }
    }
}

struct Lowering {
    function: ir::Function,
    types: Types,
    frame: Frame,
    callers: Vec<Frame>,
    /// The block that statements go to.
    block: Vec<Stmt>,
    /// The source of what is being lowered.
    loc: Loc,
    labels: usize,
    inlined: u32,
    budget: Budget,
    refusals: Vec<Refusal>,
}

impl Lowering {
    /// Attributes what follows to `site`.
    fn at(&mut self, site: SiteId) {
        let Frame { linked, call, locs, .. } = &mut self.frame;
        let origins = &mut self.function.origins;
        self.loc = *locs[site as usize].get_or_insert_with(|| {
            let location = linked.function.location(site);
            origins.push(Origin { location, call: *call, function: linked.id, site });
            Loc::new(origins.len() - 1)
        });
    }

    fn link(&self, link: LinkId) -> Link {
        self.frame.linked.links.get(link as usize).cloned().unwrap_or(Link::Unknown)
    }

    fn binding(&self, binding: syntax::BindingId) -> &syntax::Binding {
        &self.frame.linked.function.bindings[binding as usize]
    }

    /// The user's name for the variable that `place` lies in, or nothing.
    fn name_of(&self, place: &syntax::Expr) -> String {
        place.root().map(|binding| self.binding(binding).name.clone()).unwrap_or_default()
    }

    fn emit(&mut self, kind: StmtKind) {
        self.block.push(Stmt { kind, loc: self.loc });
    }

    /// Emits an effect, whose value is `()`.
    fn op(&mut self, op: Op<Expr>) -> Value {
        self.emit(StmtKind::Op(Box::new(op)));
        Value::UNIT
    }

    /// Lowers into a block of its own.
    fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> (Vec<Stmt>, T) {
        let (outer, loc) = (std::mem::take(&mut self.block), self.loc);
        let result = lower(self);
        self.loc = loc;
        (std::mem::replace(&mut self.block, outer), result)
    }

    fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label::new(self.labels - 1)
    }

    /// Refuses valid Rust that a kernel cannot use.
    fn refuse(&mut self, message: impl Into<String>, help: impl Into<String>) -> Stop {
        self.record(Diagnostic::new(Code::NotInSubset, message).help(help), false);
        Stop::Opaque
    }

    /// Gives up on `found`, where a value of another type was expected.
    fn expected(&mut self, what: &str, found: &Value) -> Stop {
        if !matches!(found.referent(), Value::Unknown) {
            self.record(Diagnostic::new(Code::NotInSubset, format!("a kernel can only use {what} here")), true);
        }
        Stop::Opaque
    }

    fn record(&mut self, error: Diagnostic, mistyped: bool) {
        let origin = self.function.origins[self.loc].clone();
        self.refusals.push(Refusal { error: self.function.label(error, self.loc, ""), origin, mistyped, method: None });
    }
}
