//! A device function as the macro parsed it: the subset of Rust, with names resolved and no types inferred.
//!
//! The macro stores this tree in the user's crate. What only rustc can resolve, such as constants, type aliases and
//! helpers, is a numbered [`Link`] that generated code fills in.
#![allow(missing_docs, reason = "nodes and fields are named after the Rust syntax that they hold")]

use std::rc::Rc;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::scalar::{BinOp, Ty, UnOp, Word};
use crate::shape::Shape;
use crate::{DataFormat, Location};

/// An index into [`Function::sites`].
pub type SiteId = u32;
/// An index into [`Function::bindings`].
pub type BindingId = u32;
/// A loop or labelled block, numbered within its function.
pub type LabelId = u32;
/// An index into [`Linked::links`].
pub type LinkId = u32;

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Function {
    pub name: String,
    pub site: SiteId,
    pub params: Vec<(Pattern, Type)>,
    pub result: Type,
    /// Whether the signature has a `->`.
    pub has_result: bool,
    /// The type parameters that are bounded by `Copy` or `Clone`.
    pub cloneable_types: Vec<String>,
    pub body: Expr,
    pub bindings: Vec<Binding>,
    pub sites: Vec<Site>,
    pub file: String,
    /// The source lines that the sites point into, sorted by number.
    pub lines: Vec<(u32, String)>,
}

#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub struct Site {
    pub line: u32,
    pub column: u32,
    pub width: u32,
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Binding {
    pub name: String,
    pub mutable: bool,
    pub site: SiteId,
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub enum Type {
    Inferred,
    Scalar(Ty),
    /// The last segment of a path. Only a type that could be an alias of a scalar or a format has a link.
    Named {
        name: String,
        arguments: Vec<Type>,
        link: Option<LinkId>,
    },
    Reference {
        mutable: bool,
        to: Box<Type>,
    },
    Tuple(Vec<Type>),
    /// An array or a slice.
    Array(Box<Type>),
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub enum Pattern {
    Wild,
    Bind(BindingId),
    Tuple(Vec<Pattern>),
    Array(Vec<Pattern>),
    Struct(Vec<(String, Pattern)>),
    Reference(Box<Pattern>),
    Equals(Box<Expr>),
    Range { start: Option<Box<Expr>>, end: Option<Box<Expr>>, inclusive: bool },
    Or(Vec<Pattern>),
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub enum Stmt {
    Let { pattern: Pattern, ty: Type, value: Option<Expr> },
    Expr(Expr),
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Expr {
    pub kind: ExprKind,
    pub site: SiteId,
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub enum ExprKind {
    Int(Word, Option<Ty>),
    Float(f64, Option<Ty>),
    Bool(bool),
    Local(BindingId),
    Constant(LinkId),
    Unary(UnOp, Box<Expr>),
    Binary(BinOp, Box<Expr>, Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Cast(Box<Expr>, Type),
    Assign {
        place: Box<Expr>,
        op: Option<BinOp>,
        value: Box<Expr>,
    },
    Reference {
        mutable: bool,
        to: Box<Expr>,
    },
    Deref(Box<Expr>),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Repeat {
        element: Box<Expr>,
        len: Box<Expr>,
    },
    Struct {
        name: String,
        fields: Vec<(String, Expr)>,
    },
    Field(Box<Expr>, String),
    Index(Box<Expr>, Box<Expr>),
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    Method {
        receiver: Box<Expr>,
        name: String,
        name_site: SiteId,
        types: Vec<Type>,
        arguments: Vec<Expr>,
    },
    Builtin(Builtin, Vec<Expr>),
    Call {
        helper: LinkId,
        arguments: Vec<Expr>,
    },
    Block {
        label: Option<LabelId>,
        stmts: Vec<Stmt>,
        tail: Option<Box<Expr>>,
    },
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    Match {
        value: Box<Expr>,
        arms: Vec<Arm>,
    },
    For {
        label: LabelId,
        pattern: Pattern,
        items: Box<Expr>,
        body: Box<Expr>,
    },
    /// `loop`, or with a condition `while`.
    Loop {
        label: LabelId,
        condition: Option<Box<Expr>>,
        body: Box<Expr>,
    },
    Break(LabelId, Option<Box<Expr>>),
    Continue(LabelId),
    Return(Option<Box<Expr>>),
    /// `panic!`, `unreachable!` and the failing arm of an `assert!`.
    Fail(Vec<Piece>),
    Print(Vec<Piece>),
    /// Something that the macro has reported already, or that rustc will.
    Refused,
}

/// A function of the standard library or of the prelude that kernels may call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Builtin {
    Swap,
    Replace,
    Min,
    Max,
    CoreNew,
    ChipCoordNew,
    MeshIdNew,
    SpanNew,
    CoresNew,
    CoresGrid,
    CoresRow,
    CoresColumn,
    CoresFrom,
    SpanFrom,
    FromBits,
}

impl Builtin {
    /// The free functions of the standard library, which a kernel can import and call by their bare names.
    pub const IMPORTED: [(&str, Self); 4] =
        [("swap", Self::Swap), ("replace", Self::Replace), ("min", Self::Min), ("max", Self::Max)];
}

/// Part of a format string.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub enum Piece {
    Text(String),
    Value(Expr, Style),
}

/// How a format string shows a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Style {
    Plain,
    Hex { prefix: bool },
    Decimals(u8),
}

/// A function whose links have been resolved, by rustc or as far as the macro can see.
pub struct Linked {
    pub function: Rc<Function>,
    pub links: Vec<Link>,
    /// Chosen by whoever links, and handed back in every [`crate::ir::Origin`].
    pub id: u32,
}

#[derive(Clone)]
pub enum Link {
    Constant(Shape, Vec<Word>),
    Scalar(Ty),
    Format(DataFormat),
    /// Lazy, so that recursion is an error of lowering rather than an overflow here.
    Helper(Rc<dyn Fn() -> Linked>),
    /// A call that only rustc could tell from that of a helper.
    Builtin(Builtin),
    Unknown,
}

impl Function {
    /// The place of `site` in the source.
    pub fn location(&self, site: SiteId) -> Location {
        let Site { line, column, width } = self.sites[site as usize];
        let text = self.lines.binary_search_by_key(&line, |(number, _)| *number).map_or("", |at| &self.lines[at].1);
        Location { file: self.file.as_str().into(), line, column, width, text: text.into() }
    }

    /// The form that generated code stores.
    pub fn to_bytes(&self) -> Vec<u8> {
        borsh::to_vec(self).expect("a literal is never NaN, and a vector accepts all writes")
    }

    /// Reads what [`Self::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        borsh::from_slice(bytes).expect("the macro and this crate are pinned to one version")
    }
}

impl Expr {
    /// Calls `visit` with each direct subexpression, in the order of evaluation. Patterns are left out.
    pub fn for_each_child<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        use ExprKind::*;
        match &self.kind {
            Int(..) | Float(..) | Bool(_) | Local(_) | Constant(_) | Continue(_) | Refused => {}
            Unary(_, a) | Cast(a, _) | Reference { to: a, .. } | Deref(a) | Field(a, _) => visit(a),
            Binary(_, a, b)
            | And(a, b)
            | Or(a, b)
            | Index(a, b)
            | Assign { value: a, place: b, .. }
            | Repeat { element: a, len: b }
            | For { items: a, body: b, .. } => [a, b].into_iter().for_each(|e| visit(e)),
            Tuple(items) | Array(items) | Builtin(_, items) | Call { arguments: items, .. } => {
                items.iter().for_each(visit)
            }
            Struct { fields, .. } => fields.iter().for_each(|(_, value)| visit(value)),
            Range { start, end, .. } => start.iter().chain(end).for_each(|e| visit(e)),
            Method { receiver, arguments, .. } => [&**receiver].into_iter().chain(arguments).for_each(visit),
            Block { stmts, tail, .. } => {
                let values = stmts.iter().filter_map(|stmt| match stmt {
                    Stmt::Let { value, .. } => value.as_ref(),
                    Stmt::Expr(value) => Some(value),
                });
                values.chain(tail.as_deref()).for_each(visit);
            }
            If { condition, then, otherwise } => [condition, then].into_iter().chain(otherwise).for_each(|e| visit(e)),
            Match { value, arms } => {
                visit(value);
                arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body])).for_each(visit);
            }
            Loop { condition, body, .. } => condition.iter().chain([body]).for_each(|e| visit(e)),
            Break(_, value) | Return(value) => value.iter().for_each(|e| visit(e)),
            Fail(pieces) | Print(pieces) => {
                for piece in pieces {
                    if let Piece::Value(value, _) = piece {
                        visit(value);
                    }
                }
            }
        }
    }

    /// Whether this expression, or any inside it, passes `test`.
    pub fn contains(&self, test: &dyn Fn(&ExprKind) -> bool) -> bool {
        let mut found = test(&self.kind);
        self.for_each_child(&mut |child| found = found || child.contains(test));
        found
    }

    /// The variable that a place such as `w[i]` or `t.producer` lies in.
    pub fn root(&self) -> Option<BindingId> {
        match &self.kind {
            ExprKind::Local(binding) => Some(*binding),
            ExprKind::Field(base, _) | ExprKind::Index(base, _) | ExprKind::Deref(base) => base.root(),
            _ => None,
        }
    }
}
