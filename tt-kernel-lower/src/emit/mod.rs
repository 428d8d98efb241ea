//! The function that lowering builds: its statements, its variables and their types. Nothing here reads syntax.

mod infer;
mod limits;
mod merge;
mod operators;
mod payloads;
mod storage;
mod unseen;

use std::collections::HashMap;

pub(super) use self::infer::Types;
use self::limits::Budget;
pub(super) use self::limits::join;
pub(super) use self::merge::Merge;
pub(super) use self::payloads::Payloads;
use super::value::Value;
use super::{Lower, Refusal, Stop};
use tt_kernel_ir::ir::{self, Expr, Label, Loc, Op, ParamId, Piece, Stmt, StmtKind, VarId};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::{Code, Diagnostic};

pub(super) struct Emitter {
    pub(super) function: ir::Function,
    pub(super) types: Types,
    /// The block that statements go to.
    pub(super) block: Vec<Stmt>,
    /// The source of what is being lowered.
    pub(super) loc: Loc,
    pub(super) payloads: Payloads,
    pub(super) refusals: Vec<Refusal>,
    /// Whether types need checking, since rustc has not done it.
    pub(super) is_strict: bool,
    labels: usize,
    /// For each variable that holds a resource, one of the parameters that it is given.
    resources: HashMap<VarId, ParamId>,
    budget: Budget,
}

/// The emitter, or something that holds it. These methods hand that back to the code that fills their blocks.
pub(super) trait Emit: Sized {
    fn emitter(&mut self) -> &mut Emitter;

    /// Lowers into a block of its own.
    fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> (Vec<Stmt>, T) {
        let outer = std::mem::take(&mut self.emitter().block);
        let loc = self.emitter().loc;
        let result = lower(self);
        self.emitter().loc = loc;
        (std::mem::replace(&mut self.emitter().block, outer), result)
    }

    /// `if condition { then } else { otherwise }`, with its value.
    fn branch(
        &mut self,
        condition: Expr,
        then: impl FnOnce(&mut Self) -> Lower<Value>,
        otherwise: impl FnOnce(&mut Self) -> Lower<Value>,
    ) -> Lower<Value> {
        let first = self.nested(then);
        let second = self.nested(otherwise);
        self.emitter().join_branches(condition, first, second)
    }

    /// Lowers one level further in, within the limits.
    fn deeper(&mut self, lower: impl FnOnce(&mut Self) -> Lower<Value>) -> Lower<Value> {
        self.emitter().enter()?;
        let value = lower(self);
        self.emitter().budget.depth -= 1;
        self.emitter().bounded(value?)
    }
}

impl Emit for Emitter {
    fn emitter(&mut self) -> &mut Emitter {
        self
    }
}

impl Emitter {
    pub(super) fn new(name: &str, payloads: Payloads, is_strict: bool) -> Self {
        let function = ir::Function {
            name: name.into(),
            loc: Loc::new(0),
            params: Vec::new(),
            vars: Vec::new(),
            body: Vec::new(),
            results: Vec::new(),
            origins: Vec::new(),
        };
        Self {
            loc: function.loc,
            function,
            types: Types::default(),
            block: Vec::new(),
            payloads,
            refusals: Vec::new(),
            is_strict,
            labels: 0,
            resources: HashMap::new(),
            budget: Budget::default(),
        }
    }

    pub(super) fn emit(&mut self, kind: StmtKind) {
        if let StmtKind::Assign { var, value, .. } = &kind
            && self.function.vars[*var].ty == Ty::Resource
            && let Some(param) = self.some_param(value)
        {
            self.resources.insert(*var, param);
        }
        self.block.push(Stmt { kind, loc: self.loc });
    }

    /// One of the parameters that `resource` can name. They all have one type.
    pub(super) fn some_param(&self, resource: &Expr) -> Option<ParamId> {
        match resource {
            Expr::Var(var) | Expr::Element(var, _) => self.resources.get(var).copied(),
            Expr::Select(parts) => self.some_param(&parts[1]).or_else(|| self.some_param(&parts[2])),
            _ => resource.param(),
        }
    }

    /// Emits an effect, whose value is `()`.
    pub(super) fn op(&mut self, op: Op<Expr>) -> Value {
        self.emit(StmtKind::Op(Box::new(op)));
        Value::UNIT
    }

    /// Stops the launch.
    pub(super) fn fail(&mut self, message: &str) -> Stop {
        self.op(Op::Fail(vec![Piece::Text(message.into())]));
        Stop::Diverged
    }

    /// Stops the launch where Rust would panic.
    pub(super) fn fail_if(&mut self, condition: Expr, message: &str) {
        let (then, _) = self.nested(|this| this.fail(message));
        self.emit(StmtKind::If { condition, then, otherwise: Vec::new() });
    }

    pub(super) fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label::new(self.labels - 1)
    }

    /// Refuses valid Rust that a kernel cannot use.
    pub(super) fn refuse(&mut self, message: impl Into<String>, help: impl Into<String>) -> Stop {
        self.record(Diagnostic::new(Code::NotInSubset, message).help(help), false);
        Stop::Opaque
    }

    /// Gives up on `found`, where a value of another type was expected.
    pub(super) fn expected(&mut self, what: &str, found: &Value) -> Stop {
        // An operator, an index or a loop can be a trait of the user's, which rustc has nothing against.
        if let Some(ty) =
            found.kind().and_then(|kind| kind.own_type()).filter(|ty| *ty != tt_kernel_ir::OwnType::option())
        {
            let message = format!("a kernel can only use {what} here, and this is a `{}`", ty.name);
            return self.refuse(message, "use one of its fields, or write a method for it in a `#[device] impl`");
        }
        if !matches!(found.referent(), Value::Unknown) {
            let message = format!("a kernel can only use {what} here");
            self.record(Diagnostic::new(Code::NotInSubset, message), true);
        }
        Stop::Opaque
    }

    pub(super) fn record(&mut self, error: Diagnostic, mistyped: bool) {
        let origin = self.function.origins[self.loc].clone();
        self.refusals.push(Refusal { error: self.function.label(error, self.loc, ""), origin, mistyped, method: None });
    }
}
