//! A device function as the macro parsed it: the subset of Rust, with names resolved and no types inferred.
//!
//! The macro stores this tree in the user's crate. What only rustc can resolve, such as constants, type aliases and
//! helpers, is a numbered [`Link`] that generated code fills in.
#![allow(missing_docs, reason = "nodes and fields are named after the Rust syntax that they hold")]

use std::rc::Rc;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::dsl::{Builtin, DslType, Intrinsic};
use crate::ir::PageType;
use crate::scalar::{BinOp, Ty, UnOp, Word};
use crate::shape::Shape;
use crate::{DataFormat, Location, OwnType, TileOp};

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

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub enum Pattern {
    Wild,
    Bind(BindingId),
    /// `name @ pattern`.
    At(BindingId, Box<Pattern>),
    /// The first fields of a tuple.
    Tuple(Vec<Pattern>),
    /// The elements of an array. `rest` is how many of them stand before a `..`.
    Array {
        items: Vec<Pattern>,
        rest: Option<usize>,
    },
    /// A struct or a variant. The fields of a tuple struct are named by number.
    Struct(VariantName, Vec<(String, Pattern)>),
    Reference(Box<Pattern>),
    Equals(Box<Expr>),
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    Or(Vec<Pattern>),
}

/// The last segment of the path of a struct or a variant.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct VariantName {
    pub name: String,
    pub form: PathForm,
}

/// What the spelling of a path says that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum PathForm {
    /// `Some` or `None`.
    Option,
    /// A type comes before the name, as in `Mode::Sum`.
    Variant,
    /// The name stands alone. If it is a variant after all, an import that is out of sight may have renamed it.
    Struct,
    /// The name stands alone, where all the variants of some enum are imported.
    Either,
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
    Type(OwnType),
    /// Only at compile time: a type, with the shape of each plain field of each variant, which gives literals their types.
    TypeWithShapes(OwnType, Rc<[Vec<Option<Shape>>]>),
    /// Lazy, so that recursion is an error of lowering rather than an overflow here.
    Helper(Rc<dyn Fn() -> Linked>),
    /// A call that only rustc could tell from that of a helper.
    Builtin(Builtin),
    /// No `#[device]` method has this name for this receiver.
    BuiltinMethod,
    /// Only at compile time: a call whose callee or generic arguments depend on the types of its arguments.
    ByTypes(ChooseLink),
    /// Only at compile time: a constant whose value is not known, with its name and, unless that is unknown too, its type.
    Symbol(String, Ty),
    /// Something that only shows once the program is linked, with its message and its fix.
    Refused(String, String),
    Unknown,
}

/// Gives the link for a call from the types of its arguments, or of the first few.
pub type ChooseLink = Rc<dyn Fn(&[ValueType]) -> Link>;

/// What a value shows of its type. References are left out, and a handle of `None` is of some type of the DSL.
#[derive(Clone, Debug)]
pub enum ValueType {
    Scalar(Ty),
    Tuple(Vec<ValueType>),
    Array(Box<ValueType>, u32),
    Slice(Box<ValueType>),
    /// With the fields of each variant that it can be.
    Own(OwnType, Vec<Vec<ValueType>>),
    Data(DslType),
    Handle(Option<DslType>),
    OnNoc(DslType, u8),
    /// A tensor, a buffer or a part of one, with the name of its format in the program.
    Paged(Option<DslType>, PageType, String),
    Unknown,
}

impl Linked {
    /// The id of a function whose tokens the macro does not have. What lies in it has the origin of its call.
    pub const ELSEWHERE: u32 = u32::MAX;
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

impl Pattern {
    /// The patterns directly inside this one.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Tuple(items) | Self::Array { items, .. } | Self::Or(items) => items.iter().collect(),
            Self::Struct(_, fields) => fields.iter().map(|(_, field)| field).collect(),
            Self::At(_, inner) | Self::Reference(inner) => vec![inner],
            Self::Wild | Self::Bind(_) | Self::Equals(_) | Self::Range { .. } => Vec::new(),
        }
    }

    fn parts_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Tuple(items) | Self::Array { items, .. } | Self::Or(items) => items.iter_mut().collect(),
            Self::Struct(_, fields) => fields.iter_mut().map(|(_, field)| field).collect(),
            Self::At(_, inner) | Self::Reference(inner) => vec![inner],
            Self::Wild | Self::Bind(_) | Self::Equals(_) | Self::Range { .. } => Vec::new(),
        }
    }

    /// The patterns without `|` that it stands for, in the order in which Rust tries them, if there are at most `limit`.
    pub fn choices(&self, limit: usize) -> Option<Vec<Self>> {
        let mut all = if matches!(self, Self::Or(_)) { Vec::new() } else { vec![self.clone()] };
        for (position, part) in self.parts().into_iter().enumerate() {
            let choices = part.choices(limit)?;
            if matches!(self, Self::Or(_)) {
                all.extend(choices);
            } else {
                for whole in std::mem::take(&mut all) {
                    for choice in &choices {
                        let mut whole = whole.clone();
                        *whole.parts_mut()[position] = choice.clone();
                        all.push(whole);
                    }
                }
            }
            if all.len() > limit {
                return None;
            }
        }
        Some(all)
    }

    /// Whether a variable is bound inside a `|`.
    pub fn binds_in_choice(&self) -> bool {
        match self {
            Self::Or(_) => !self.bindings().is_empty(),
            _ => self.parts().into_iter().any(Self::binds_in_choice),
        }
    }

    /// The variables that it declares.
    pub fn bindings(&self) -> Vec<BindingId> {
        let own = if let Self::Bind(binding) | Self::At(binding, _) = self { Some(*binding) } else { None };
        let mut all: Vec<_> = own.into_iter().chain(self.parts().into_iter().flat_map(Self::bindings)).collect();
        all.sort();
        all.dedup();
        all
    }
}

impl Expr {
    /// Calls `visit` with each direct subexpression, in the order of evaluation. Patterns and the bodies of
    /// closures are left out.
    pub fn for_each_child<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        use ExprKind::*;
        match &self.kind {
            Int(..) | Float(..) | Bool(_) | Local(_) | Constant(_) | Closure(_) | Continue(_) | Refused => {}
            Unary(_, a)
            | Cast(a, _)
            | Reference { to: a, .. }
            | Deref(a)
            | Field(a, _)
            | Typed(a, _)
            | Let(_, a)
            | Try(a) => visit(a),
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
            Struct { fields, base, .. } => fields.iter().map(|(_, value)| value).chain(base.as_deref()).for_each(visit),
            Range { start, end, .. } => start.iter().chain(end).for_each(|e| visit(e)),
            Method(call) => [&call.receiver].into_iter().chain(&call.arguments).for_each(visit),
            Apply(callee, arguments) => [&**callee].into_iter().chain(arguments).for_each(visit),
            Block { stmts, tail, .. } => {
                let values = stmts.iter().flat_map(|stmt| match stmt {
                    Stmt::Let { value, .. } => [value.as_ref(), None],
                    Stmt::LetElse { value, otherwise, .. } => [Some(value), Some(otherwise)],
                    Stmt::Expr(value) => [Some(value), None],
                });
                values.flatten().chain(tail.as_deref()).for_each(visit);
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
