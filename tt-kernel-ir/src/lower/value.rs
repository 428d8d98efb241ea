//! What an expression is during lowering: a tree whose leaves are scalar expressions.

use crate::ir::{Expr, FABRIC_WORDS, Side, View};
use crate::scalar::Ty;
use crate::syntax::Type;

#[derive(Clone, Debug)]
pub(super) enum Value {
    Scalar(Expr),
    Struct(Kind, Vec<Value>),
    /// A length and element 0, whose leaves are elements of array variables.
    Array(u32, Box<Value>),
    Reference(Alias, Box<Value>),
    /// At compile time, a value from where the macro cannot see; or the result of something refused.
    Unknown,
}

/// How a reference relates to its referent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Alias {
    /// The leaves are the referent's own variables, and may be assigned.
    Mutable,
    /// The leaves are the referent's own variables.
    Shared,
    /// The reference is itself a variable or an element, so it holds a copy of the referent.
    Copied,
}

/// What a [`Value::Struct`] is, with its fields. A kind holds only what the Rust type fixes. A `Ty` in it is the type
/// of a page's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Tuple,
    /// `x`, `y`.
    Core,
    /// `start`, `end`.
    Span,
    /// The spans `x` and `y`.
    Cores,
    /// `row`, `column`.
    ChipCoord,
    /// `index`.
    MeshId,
    /// `rows`, `inner`, `columns`, `b_stride`.
    MatmulBlock,
    /// The bounds that it has.
    Range {
        start: bool,
        end: bool,
        inclusive: bool,
    },
    /// A sequence and a step.
    StepBy,
    /// A sequence.
    Rev,
    /// A sequence.
    Enumerate,

    Noc(u8),
    /// An id.
    Transaction(u8),
    /// `x`, `y`.
    NocCoord,
    /// The spans `x` and `y`.
    NocRect,
    /// A resource.
    Semaphore,
    /// A resource.
    Tensor(View),
    /// A resource, `page`, `offset`, `len`.
    TensorPage,
    /// A resource and a bank.
    Bank,
    /// A resource, `bank`, `first`, `count`.
    BankPages,

    /// The [`FABRIC_WORDS`].
    Fabric,
    /// `mesh`, `row`, `column`.
    ChipAddress,
    /// The kind and operands of an [`ir::Route`](crate::ir::Route).
    Route,
    /// The fields of a [`Channel`](crate::ir::Channel).
    Connection(u8),
    /// Those of its connection, and whether an increment flushes.
    FreeSlot(u8),

    /// A resource.
    Endpoint(Side, Ty),
    /// The endpoints `producer` and `consumer`.
    Local,
    /// A resource and a count.
    Window(Side, Ty),
    /// A resource with no protocol: scratch or a shard.
    Whole(Side, Ty),
    /// A resource, `first`, `count`.
    Pages(Side, Ty),
    /// A resource, `index`, `offset`, `len`.
    Page(Side, Ty),
    /// Pages or a page, and a `NocCoord`.
    Remote,

    /// A capacity.
    DstRegs,
    /// A capacity.
    Math,
    /// A capacity.
    Packing,
    /// An index.
    Slot,
    /// An index.
    PackSlot,
}

impl Kind {
    pub(super) const HALF_OPEN: Self = Self::Range { start: true, end: true, inclusive: false };

    /// The struct that a literal with this name builds.
    pub(super) fn of_struct(name: &str) -> Option<Self> {
        Some(match name {
            "Core" => Self::Core,
            "ChipCoord" => Self::ChipCoord,
            "MeshId" => Self::MeshId,
            "Span" => Self::Span,
            "Cores" => Self::Cores,
            "MatmulBlock" => Self::MatmulBlock,
            _ => return None,
        })
    }

    /// The fields that a kernel can name.
    pub(super) fn public_fields(self) -> &'static [&'static str] {
        match self {
            Self::Core | Self::Cores => &["x", "y"],
            Self::Span | Self::HALF_OPEN => &["start", "end"],
            Self::MatmulBlock => &["rows", "inner", "columns", "b_stride"],
            Self::ChipCoord => &["row", "column"],
            Self::MeshId => &["index"],
            Self::Local => &["producer", "consumer"],
            _ => &[],
        }
    }

    /// What the variable for field `index` is called, after the name of the whole.
    pub(super) fn suffix(self, index: usize) -> String {
        let names: &[&str] = match self {
            Self::NocCoord | Self::NocRect => &["x", "y"],
            Self::Fabric => &FABRIC_WORDS,
            Self::ChipAddress => &FABRIC_WORDS[..3],
            Self::Connection(_) | Self::FreeSlot(_) => &["side", "mesh", "row", "column", "plane", "flush"],
            Self::Window(..) => &["buffer", "pages"],
            Self::Pages(..) => &["buffer", "first", "pages"],
            Self::Page(..) | Self::TensorPage => &["of", "page", "offset", "len"],
            Self::Endpoint(..) | Self::Whole(..) | Self::Semaphore | Self::Tensor(_) => return String::new(),
            Self::Transaction(_) | Self::Slot | Self::PackSlot => return String::new(),
            _ => self.public_fields(),
        };
        names.get(index).map_or_else(|| format!("_{index}"), |name| format!("_{name}"))
    }

    /// Whether this is a type of the DSL, all of whose methods lowering knows.
    pub(super) fn is_handle(self) -> bool {
        use Kind::*;
        !matches!(
            self,
            Tuple | Core | Span | Cores | ChipCoord | MeshId | MatmulBlock | Range { .. } | StepBy | Rev | Enumerate
        )
    }
}

impl Value {
    pub(super) const UNIT: Self = Self::Struct(Kind::Tuple, Vec::new());

    /// A struct of scalars.
    pub(super) fn of(kind: Kind, fields: impl IntoIterator<Item = Expr>) -> Self {
        Self::Struct(kind, fields.into_iter().map(Self::Scalar).collect())
    }

    /// The value behind any number of references.
    pub(super) fn referent(&self) -> &Self {
        match self {
            Self::Reference(_, inner) => inner.referent(),
            _ => self,
        }
    }

    pub(super) fn kind(&self) -> Option<Kind> {
        match self.referent() {
            Self::Struct(kind, _) => Some(*kind),
            _ => None,
        }
    }

    pub(super) fn parts(&self) -> &[Self] {
        match self {
            Self::Struct(_, fields) => fields,
            Self::Array(_, inner) | Self::Reference(_, inner) => std::slice::from_ref(inner),
            Self::Scalar(_) | Self::Unknown => &[],
        }
    }

    /// Whether this value, or any inside it, passes `test`.
    pub(super) fn any(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.any(test))
    }

    /// The first `N` leaves of a struct. An unknown part counts as one.
    pub(super) fn leaves<const N: usize>(&self) -> [Expr; N] {
        let mut leaves = self.all_leaves().into_iter();
        std::array::from_fn(|_| leaves.next().unwrap_or(Expr::UNKNOWN))
    }

    pub(super) fn all_leaves(&self) -> Vec<Expr> {
        match self {
            Self::Scalar(expr) => vec![expr.clone()],
            Self::Unknown => vec![Expr::UNKNOWN],
            _ => self.parts().iter().flat_map(Self::all_leaves).collect(),
        }
    }

    /// The same tree with other leaves. `change` also gets the number of array elements that a leaf stands for.
    pub(super) fn map_leaves(&self, scale: u32, change: &mut dyn FnMut(&Expr, u32) -> Expr) -> Self {
        match self {
            Self::Scalar(expr) => Self::Scalar(change(expr, scale)),
            Self::Struct(kind, fields) => {
                Self::Struct(*kind, fields.iter().map(|field| field.map_leaves(scale, change)).collect())
            }
            Self::Array(len, first) => {
                Self::Array(*len, Box::new(first.map_leaves(scale.saturating_mul(*len), change)))
            }
            Self::Reference(alias, inner) => Self::Reference(*alias, Box::new(inner.map_leaves(scale, change))),
            Self::Unknown => Self::Unknown,
        }
    }
}

/// A method call whose operands are lowered.
pub(super) struct MethodCall<'a> {
    /// The receiver, behind no reference.
    pub(super) receiver: &'a Value,
    pub(super) name: &'a str,
    pub(super) types: &'a [Type],
    pub(super) arguments: &'a [Value],
    /// The user's names for the receiver and then the arguments.
    pub(super) names: &'a [String],
}
