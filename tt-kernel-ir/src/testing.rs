//! Hand-made IR for unit tests.

use crate::ir::{
    Expr, Fact, Function, Loc, Op, Origin, PageType, Param, ParamId, ParamKind, Region, Side, Stmt, Var, VarId,
};
use crate::scalar::{BinOp, Ty};
use crate::{DataFormat, Location};

/// Line 1, where a function and its parameters are declared.
pub(crate) const HEAD: Loc = Loc::new(0);
/// Line 2, where all its statements are.
pub(crate) const BODY: Loc = Loc::new(1);

impl Function {
    pub(crate) fn empty(name: &str) -> Self {
        let origin = |line| {
            let location = Location { file: "test.rs".into(), line, ..Location::default() };
            Origin { location, call: None, function: 0, site: crate::syntax::SiteId::new(0), keeps_window: false }
        };
        Self {
            name: name.into(),
            loc: HEAD,
            params: Vec::new(),
            vars: Vec::new(),
            body: Vec::new(),
            results: Vec::new(),
            origins: vec![origin(1), origin(2)],
        }
    }

    /// Adds a parameter, and returns the resource that names it.
    pub(crate) fn add_param(&mut self, name: &str, kind: ParamKind) -> Expr {
        let param = Param {
            name: name.into(),
            kind,
            optional: false,
            format_name: String::new(),
            words: Vec::new(),
            loc: HEAD,
        };
        Expr::resource(ParamId::push(&mut self.params, param))
    }

    /// Adds a variable that is a temporary of lowering.
    pub(crate) fn add_var(&mut self, name: &str, ty: Ty) -> VarId {
        VarId::push(&mut self.vars, Var { name: name.into(), ty, len: None, kept: false, tag_of: None })
    }
}

pub(crate) fn tiles(format: DataFormat) -> PageType {
    PageType { format: Some(format), row: Some(false), ..PageType::UNKNOWN }
}

pub(crate) fn assign(var: VarId, value: Expr) -> Stmt {
    Stmt::assign(var, None, value, BODY)
}

pub(crate) fn effect(op: Op<Expr>) -> Stmt {
    Stmt::effect(op, BODY)
}

pub(crate) fn binary(op: BinOp, ty: Ty, a: Expr, b: Expr) -> Expr {
    Expr::Binary(op, ty, Box::new([a, b]), BODY)
}

pub(crate) fn width(resource: &Expr) -> Expr {
    Expr::Fact(Fact::Width, Box::new(resource.clone()))
}

/// The whole first page at `side`.
pub(crate) fn page(resource: &Expr, side: Side) -> Region<Expr> {
    Region {
        resource: resource.clone(),
        side,
        first: Expr::u32(0),
        count: Expr::u32(1),
        offset: Expr::u32(0),
        len: width(resource),
    }
}
