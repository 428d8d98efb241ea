//! A device function as the macro parsed it: the subset of Rust, with names resolved and no types inferred.
//!
//! The macro stores this tree in the user's crate. What only rustc can resolve, such as constants, type aliases and
//! helpers, is a numbered [`Link`] that generated code fills in.
#![allow(missing_docs, reason = "nodes and fields are named after the Rust syntax that they hold")]

mod link;
mod pattern;
mod walk;

use borsh::{BorshDeserialize, BorshSerialize};

pub use self::link::{ChooseLink, Link, Linked, ValueType};
pub use self::pattern::{PathForm, Pattern, VariantName};
use crate::dsl::{Builtin, DslType, Intrinsic};
use crate::scalar::{BinOp, Ty, UnOp, Word};
use crate::{Location, TileOp};

crate::id! {
    /// An index into [`Function::sites`].
    #[derive(BorshSerialize, BorshDeserialize)]
    pub struct SiteId;
    /// An index into [`Function::bindings`].
    #[derive(BorshSerialize, BorshDeserialize)]
    pub struct BindingId;
    /// An index into [`Function::closures`].
    #[derive(BorshSerialize, BorshDeserialize)]
    pub struct ClosureId;
    /// A loop or labelled block, numbered within its function.
    #[derive(BorshSerialize, BorshDeserialize)]
    pub struct LabelId;
    /// An index into [`Linked::links`].
    #[derive(BorshSerialize, BorshDeserialize)]
    pub struct LinkId;
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Function {
    pub name: String,
    pub site: SiteId,
    pub params: Vec<(Pattern, Type)>,
    pub result: Type,
    /// Whether the signature has a `->`.
    pub has_result: bool,
    /// The generic types whose bounds show that they are not meant for windows, such as `Copy` or `Fn`.
    pub droppable_types: Vec<String>,
    pub body: Expr,
    pub bindings: Vec<Binding>,
    pub closures: Vec<Closure>,
    pub sites: Vec<Site>,
    pub file: String,
    /// The source lines that the sites point into, sorted by number.
    pub lines: Vec<(u32, String)>,
    /// For a function that the builder made, the file of each site. rustc has not checked such a function.
    pub site_files: Option<Vec<String>>,
}

/// A closure. Its variables and links are those of the function that it is written in.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Closure {
    pub params: Vec<(Pattern, Type)>,
    pub result: Type,
    pub body: Expr,
    pub is_move: bool,
    /// The variables from outside that it names.
    pub captures: Vec<BindingId>,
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

/// The type that an expression builds.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub enum Built {
    Dsl(DslType),
    Option,
    Own(LinkId),
}

/// What the name of a method means if no `#[device]` method has it.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum MethodName {
    Intrinsic(Intrinsic),
    Tile(TileOp),
    Other(String),
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct MethodCall {
    pub receiver: Expr,
    pub name: MethodName,
    pub name_site: SiteId,
    pub types: Vec<Type>,
    pub arguments: Vec<Expr>,
    /// Which method rustc chose, unless it is plainly the built-in one.
    pub link: Option<LinkId>,
}

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub enum Stmt {
    Let {
        pattern: Pattern,
        ty: Type,
        value: Option<Expr>,
    },
    /// `let .. else`.
    LetElse {
        pattern: Pattern,
        ty: Type,
        value: Expr,
        otherwise: Expr,
    },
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
    /// A literal, with the type that rustc inferred for it.
    Typed(Box<Expr>, LinkId),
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
    /// A struct or a variant. `base` is what follows `..`.
    Struct {
        ty: Built,
        name: VariantName,
        fields: Vec<(String, Expr)>,
        base: Option<Box<Expr>>,
    },
    Closure(ClosureId),
    /// A call of a closure.
    Apply(Box<Expr>, Vec<Expr>),
    /// `let` in the condition of an `if` or a `while`.
    Let(Pattern, Box<Expr>),
    /// `?`.
    Try(Box<Expr>),
    Field(Box<Expr>, String),
    Index(Box<Expr>, Box<Expr>),
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    Method(Box<MethodCall>),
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

/// Part of a format string.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub enum Piece {
    Text(String),
    Value(Expr, Style),
}

/// How a format string shows a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Style {
    /// `{}`.
    Plain,
    /// `{:?}`.
    Debug,
    Hex {
        prefix: bool,
    },
    Decimals(u8),
}

impl Function {
    /// The place of `site` in the source.
    pub fn location(&self, site: SiteId) -> Location {
        let Site { line, column, width } = self.sites[site];
        let text = self.lines.binary_search_by_key(&line, |(number, _)| *number).map_or("", |at| &self.lines[at].1);
        let file = self.site_files.as_ref().map_or(&self.file, |files| &files[site]);
        Location { file: file.as_str().into(), line, column, width, text: text.into() }
    }

    /// Whether the builder made it, so that lowering must check its types.
    pub fn is_built(&self) -> bool {
        self.site_files.is_some()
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

impl Type {
    /// `F` for `Shard<Input<Row<F>>>`: the name of the format of a buffer or tensor.
    pub fn innermost_name(&self) -> &str {
        match self {
            Self::Named { name, arguments, .. } => arguments.last().map_or(name, Self::innermost_name),
            Self::Reference { to: inner, .. } | Self::Array(inner) => inner.innermost_name(),
            Self::Inferred | Self::Scalar(_) | Self::Tuple(_) => "",
        }
    }
}

impl MethodName {
    /// The meaning of `name`.
    pub fn new(name: &str) -> Self {
        let builtin = Intrinsic::from_name(name).map(Self::Intrinsic).or(TileOp::from_method(name).map(Self::Tile));
        builtin.unwrap_or_else(|| Self::Other(name.into()))
    }

    /// The name as it is written.
    pub fn text(&self) -> &str {
        match self {
            Self::Intrinsic(method) => method.name(),
            Self::Tile(op) => op.method(),
            Self::Other(name) => name,
        }
    }

    /// The method, if it is in the table of intrinsics.
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        if let Self::Intrinsic(method) = self { Some(*method) } else { None }
    }
}
