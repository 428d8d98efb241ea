//! What an expression is during lowering: a tree whose leaves are scalar expressions.

use tt_kernel_ir::OwnType;
use tt_kernel_ir::dsl::DslType;
use tt_kernel_ir::ir::{Expr, FABRIC_WORDS, Side, View};
use tt_kernel_ir::scalar::Ty;

tt_kernel_ir::id! {
    /// A closure that lowering has made.
    pub(crate) struct ClosureInstance;
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Scalar(Expr),
    Struct(Kind, Vec<Value>),
    /// A length and element 0, whose leaves are elements of array variables.
    Array(u32, Box<Value>),
    Reference(Alias, Box<Value>),
    /// At compile time, a value from where the macro cannot see; or the result of something refused.
    Unknown,
    /// The fields of a variant that no path gives this value, such as those of `Some` in a plain `None`.
    Absent,
}

/// How a reference relates to its referent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alias {
    /// The leaves are the referent's own variables, and may be assigned.
    Mutable,
    /// The leaves are the referent's own variables.
    Shared,
    /// The reference is itself a variable or an element, so it holds a copy of the referent.
    Copied,
}

impl Alias {
    pub(crate) fn of(mutable: bool) -> Self {
        if mutable { Self::Mutable } else { Self::Shared }
    }
}

/// What a [`Value::Struct`] is. [`Kind::layout`] names its fields. A kind holds only what the Rust type fixes, and a
/// `Ty` in it is the type of a page's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Tuple,
    /// A struct of the user's, or the fields of the variant with this tag.
    Fields(OwnType, usize),
    /// A tag, and then the fields of every variant.
    Enum(OwnType),
    /// What it has captured.
    Closure(ClosureInstance),
    /// A run of an array.
    Slice,
    Core,
    Span,
    Cores,
    ChipCoord,
    MeshId,
    MatmulBlock,
    /// The bounds that it has.
    Range {
        start: bool,
        end: bool,
        inclusive: bool,
    },
    StepBy,
    Rev,
    Enumerate,

    Noc(u8),
    Transaction(u8),
    VirtualChannel(u8),
    NocCoord(u8),
    NocRect(u8),
    Semaphore,
    Tensor(View),
    TensorPage,
    Bank,
    BankPages {
        is_shard: bool,
    },

    Fabric,
    ChipAddress,
    /// The kind and operands of an [`ir::Route`](tt_kernel_ir::ir::Route).
    Route,
    Connection(u8),
    FreeSlot(u8),

    /// One end of a buffer.
    Endpoint(Side, Ty),
    Local,
    Window(Side, Ty),
    /// Memory with no protocol: scratch or a shard.
    Whole(Side, Ty),
    Pages(Side, Ty),
    Page(Side, Ty),
    Remote,

    DstRegs,
    Math,
    Packing,
    Slot,
    PackSlot,
}

impl Kind {
    pub(crate) const HALF_OPEN: Self = Self::Range { start: true, end: true, inclusive: false };

    const WITH_PUBLIC_FIELDS: [(Self, DslType); 8] = [
        (Self::Core, DslType::Core),
        (Self::Cores, DslType::Cores),
        (Self::Span, DslType::Span),
        (Self::HALF_OPEN, DslType::Span),
        (Self::ChipCoord, DslType::ChipCoord),
        (Self::MeshId, DslType::MeshId),
        (Self::MatmulBlock, DslType::MatmulBlock),
        (Self::Local, DslType::Local),
    ];

    /// The kind of a type of the DSL that has public fields.
    pub(crate) fn of(ty: DslType) -> Option<Self> {
        Self::WITH_PUBLIC_FIELDS.iter().find(|(_, known)| *known == ty).map(|(kind, _)| *kind)
    }

    fn public_fields(self) -> &'static [&'static str] {
        Self::WITH_PUBLIC_FIELDS.iter().find(|(kind, _)| *kind == self).map_or(&[], |(_, ty)| ty.fields())
    }

    /// The position of a field that a kernel can name.
    pub(crate) fn position(self, name: &str) -> Option<usize> {
        match self {
            Self::Tuple => name.parse().ok(),
            Self::Fields(ty, tag) => ty.variant(tag).position(name),
            _ => self.public_fields().iter().position(|field| *field == name),
        }
    }

    /// The names of the fields of a built-in kind, in order. An empty name is the value itself: a resource or a number.
    fn layout(self) -> &'static [&'static str] {
        match self {
            Self::NocCoord(_) | Self::NocRect(_) => &["x", "y"],
            Self::Fabric => &FABRIC_WORDS,
            Self::ChipAddress => &FABRIC_WORDS[..3],
            Self::Connection(_) | Self::FreeSlot(_) => &["side", "mesh", "row", "column", "plane", "flush"],
            Self::Window(..) => &["buffer", "pages"],
            Self::Pages(..) => &["buffer", "first", "pages"],
            Self::Page(..) | Self::TensorPage => &["of", "page", "offset", "len"],
            Self::Bank | Self::BankPages { .. } => &["of", "bank", "first", "pages"],
            Self::Remote => &["pages", "core"],
            Self::Slice => &["", "first", "len"],
            Self::StepBy => &["", "step"],
            Self::Rev | Self::Enumerate => &[""],
            Self::DstRegs | Self::Math | Self::Packing => &["slots"],
            Self::Endpoint(..) | Self::Whole(..) | Self::Semaphore | Self::Tensor(_) => &[""],
            Self::Transaction(_) => &["", "channel"],
            Self::VirtualChannel(_) | Self::Slot | Self::PackSlot => &[""],
            _ => self.public_fields(),
        }
    }

    /// What the variable for field `index` is called, after the name of the whole.
    pub(crate) fn suffix(self, index: usize) -> String {
        let name = match self {
            Self::Enum(ty) if ty == OwnType::option() => if index == 0 { "is_some" } else { "" }.into(),
            Self::Enum(_) if index == 0 => String::new(),
            Self::Enum(ty) => ty.variant(index - 1).name.to_lowercase(),
            Self::Fields(ty, tag) if ty.variant(tag).fields == ["0"] => String::new(),
            Self::Fields(ty, tag) => ty.variant(tag).fields[index].clone(),
            _ => self.layout().get(index).map_or_else(|| index.to_string(), |name| (*name).into()),
        };
        if name.is_empty() { name } else { format!("_{name}") }
    }

    /// The user's type, or `Option`.
    pub(crate) fn own_type(self) -> Option<OwnType> {
        if let Self::Fields(ty, _) | Self::Enum(ty) = self { Some(ty) } else { None }
    }

    /// Whether this is a type of the DSL that exists only in a kernel.
    pub(crate) fn is_handle(self) -> bool {
        use Kind::*;
        let is_own = matches!(self, Fields(..) | Enum(_) | Closure(_));
        let is_sequence = matches!(self, Slice | Span | Range { .. } | StepBy | Rev | Enumerate);
        !(is_own || is_sequence || matches!(self, Tuple | Core | Cores | ChipCoord | MeshId | MatmulBlock))
    }
}

impl Value {
    pub(crate) const UNIT: Self = Self::Struct(Kind::Tuple, Vec::new());

    /// A struct of scalars.
    pub(crate) fn of(kind: Kind, fields: impl IntoIterator<Item = Expr>) -> Self {
        Self::Struct(kind, fields.into_iter().map(Self::Scalar).collect())
    }

    /// A struct of the user's, or the variant with this tag.
    pub(crate) fn variant(ty: OwnType, tag: usize, fields: Vec<Self>) -> Self {
        let fields = Self::Struct(Kind::Fields(ty, tag), fields);
        if !ty.is_enum {
            return fields;
        }
        let mut parts = vec![Self::Scalar(Expr::u32(tag as u32))];
        for (other, variant) in ty.variants.iter().enumerate() {
            let empty = Self::Struct(Kind::Fields(ty, other), Vec::new());
            parts.push(if variant.fields.is_empty() { empty } else { Self::Absent });
        }
        parts[tag + 1] = fields;
        Self::Struct(Kind::Enum(ty), parts)
    }

    pub(crate) fn none() -> Self {
        Self::variant(OwnType::option(), OwnType::NONE, Vec::new())
    }

    /// `Some(item)` if `tag`, a `u32`, is 1, and `None` if it is 0.
    pub(crate) fn some_if(tag: Expr, item: Self) -> Self {
        let fields = |tag, fields| Self::Struct(Kind::Fields(OwnType::option(), tag), fields);
        let parts = vec![Self::Scalar(tag), fields(OwnType::NONE, Vec::new()), fields(OwnType::SOME, vec![item])];
        Self::Struct(Kind::Enum(OwnType::option()), parts)
    }

    pub(crate) fn some(item: Self) -> Self {
        Self::some_if(Expr::u32(1), item)
    }

    /// The tag of an enum.
    pub(crate) fn tag(&self) -> Expr {
        if let Some(Self::Scalar(tag)) = self.referent().parts().first() { tag.clone() } else { Expr::UNKNOWN }
    }

    /// The fields of the variant of an enum that has this tag.
    pub(crate) fn payload(&self, tag: usize) -> &Self {
        self.referent().parts().get(tag + 1).unwrap_or(&Self::Unknown)
    }

    /// `part` of this value as a pattern or an iterator yields it: behind a reference, if the whole is.
    pub(crate) fn lend(&self, part: Self) -> Self {
        let Self::Reference(alias, inner) = self else { return part };
        match (alias, &**inner) {
            (Alias::Mutable, Self::Reference(..)) => inner.lend(part),
            _ => Self::Reference(*alias, Box::new(part)),
        }
    }

    /// `*self`. A page, a slot or a slice stands for a reference to itself.
    pub(crate) fn dereferenced(self) -> Self {
        if let Self::Reference(_, referent) = self { *referent } else { self }
    }

    /// The value behind any number of references.
    pub(crate) fn referent(&self) -> &Self {
        match self {
            Self::Reference(_, inner) => inner.referent(),
            _ => self,
        }
    }

    pub(crate) fn kind(&self) -> Option<Kind> {
        match self.referent() {
            Self::Struct(kind, _) => Some(*kind),
            _ => None,
        }
    }

    pub(crate) fn parts(&self) -> &[Self] {
        match self {
            Self::Struct(_, fields) => fields,
            Self::Array(_, inner) | Self::Reference(_, inner) => std::slice::from_ref(inner),
            Self::Scalar(_) | Self::Unknown | Self::Absent => &[],
        }
    }

    /// Whether this value, or any inside it, passes `test`.
    pub(crate) fn any(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.any(test))
    }

    /// The first `N` leaves of a struct. An unknown part counts as one.
    pub(crate) fn leaves<const N: usize>(&self) -> [Expr; N] {
        let mut leaves = self.all_leaves().into_iter();
        std::array::from_fn(|_| leaves.next().unwrap_or(Expr::UNKNOWN))
    }

    pub(crate) fn all_leaves(&self) -> Vec<Expr> {
        match self {
            Self::Scalar(expr) => vec![expr.clone()],
            Self::Unknown => vec![Expr::UNKNOWN],
            _ => self.parts().iter().flat_map(Self::all_leaves).collect(),
        }
    }

    /// The same tree with other leaves. `change` also gets the number of array elements that a leaf stands for.
    pub(crate) fn map_leaves(&self, scale: u32, change: &mut dyn FnMut(&Expr, u32) -> Expr) -> Self {
        match self {
            Self::Scalar(expr) => Self::Scalar(change(expr, scale)),
            Self::Struct(kind, fields) => {
                Self::Struct(*kind, fields.iter().map(|field| field.map_leaves(scale, change)).collect())
            }
            Self::Array(len, first) => {
                Self::Array(*len, Box::new(first.map_leaves(scale.saturating_mul(*len), change)))
            }
            Self::Reference(alias, inner) => Self::Reference(*alias, Box::new(inner.map_leaves(scale, change))),
            Self::Unknown | Self::Absent => self.clone(),
        }
    }
}
