//! Types and generic arguments with their names resolved, and how one is matched against another.

use tt_kernel_ir::DataFormat;
use tt_kernel_ir::dsl::{DslType, TypeClass};
use tt_kernel_ir::ir::PageType;
use tt_kernel_ir::scalar::{Ty, Word};
use tt_kernel_ir::syntax::Link;

use crate::tree::{Declared, Generic};

/// A type, or the value of a const parameter. References are left out.
#[derive(Clone, PartialEq)]
pub(super) enum Term {
    /// [`Ty::Unknown`] is some scalar.
    Scalar(Ty),
    Number(Word),
    /// A format, which is `None` if it is `Any` or not known.
    Format(Option<DataFormat>),
    /// A type of the DSL that only kernels have, with its page or the number of its NoC.
    Handle(Option<DslType>, Box<Term>),
    /// Any other type of the prelude, or `Option`.
    Named(String, Vec<Term>),
    Own(Declared, Vec<Term>),
    Tuple(Vec<Term>),
    /// An item and a length.
    Array(Box<[Term; 2]>),
    Slice(Box<Term>),
    /// A generic parameter of what is being checked, which stands for every argument.
    Parameter {
        name: String,
        is_format: bool,
    },
    /// A generic parameter of a callee, which is being inferred.
    Variable(String),
    Unknown,
}

impl Term {
    /// The type of the prelude that has this name, if one does.
    pub(super) fn built_in(name: &str, mut arguments: Vec<Self>) -> Self {
        let handle = |ty, inner| Self::Handle(Some(ty), Box::new(inner));
        match (DslType::from_name(name), name) {
            (Some(DslType::Noc0), _) => handle(DslType::Noc, Self::Number(0)),
            (Some(DslType::Noc1), _) => handle(DslType::Noc, Self::Number(1)),
            (Some(DslType::DstRegs), _) => handle(DslType::DstRegs, Self::Tuple(arguments)),
            (Some(ty), _) if ty.class() != TypeClass::Data => {
                arguments.truncate(1);
                handle(ty, arguments.pop().map_or(Self::Unknown, Self::innermost))
            }
            (Some(_), _) | (_, "Option" | "Acc16" | "Acc32" | "HalfSync" | "FullSync") => {
                Self::Named(name.into(), arguments)
            }
            (_, "PhantomData") => Self::Tuple(Vec::new()),
            (_, "Any") => Self::Format(None),
            _ => match DataFormat::from_name(name).filter(|_| name.starts_with(char::is_uppercase)) {
                Some(format) => Self::Format(Some(format)),
                None => Self::Unknown,
            },
        }
    }

    /// `P` for `Input<P>` or `[P]`.
    fn innermost(self) -> Self {
        match self {
            Self::Handle(_, inner) | Self::Slice(inner) => *inner,
            other => other,
        }
    }

    /// What it says as the page of a buffer or tensor.
    pub(super) fn page(&self) -> PageType {
        let tiles = |format| PageType { format, row: Some(false), ..PageType::UNKNOWN };
        match self {
            Self::Format(format) => tiles(*format),
            Self::Parameter { is_format: true, .. } => tiles(None),
            Self::Named(name, arguments) => {
                let format = arguments.first().and_then(|format| format.page().format);
                PageType::of_wrapper(name, format).unwrap_or(PageType::UNKNOWN)
            }
            _ => PageType::UNKNOWN,
        }
    }

    /// Whether it is the second of two types that stand for a flag, such as `Acc16` and `Acc32`.
    pub(super) fn flag(&self) -> Option<bool> {
        let Self::Named(name, _) = self else { return None };
        match name.as_str() {
            "Acc16" | "HalfSync" => Some(false),
            "Acc32" | "FullSync" => Some(true),
            _ => None,
        }
    }

    pub(super) fn link(&self) -> Link {
        match self {
            Self::Scalar(ty) => Link::Scalar(*ty),
            Self::Format(Some(format)) => Link::Format(*format),
            _ => Link::Unknown,
        }
    }

    /// Whether `actual` may be of this form. It gives the variables in this their values.
    pub(super) fn matches(&self, actual: &Self, bindings: &mut Bindings) -> bool {
        let mut all = |ours: &[Self], theirs: &[Self]| {
            ours.iter().zip(theirs).fold(true, |so_far, (ours, theirs)| ours.matches(theirs, bindings) && so_far)
        };
        match (self, actual) {
            (Self::Variable(name), _) => {
                bindings.infer(name, actual);
                true
            }
            (Self::Unknown | Self::Parameter { .. }, _) | (_, Self::Unknown | Self::Parameter { .. }) => true,
            (Self::Scalar(ours), Self::Scalar(theirs)) => ours == theirs || *theirs == Ty::Unknown,
            (Self::Format(Some(ours)), Self::Format(Some(theirs))) => ours == theirs,
            (Self::Format(_), Self::Format(_)) => true,
            (Self::Handle(our_type, ours), Self::Handle(their_type, theirs)) => {
                ours.matches(theirs, bindings) && (our_type == their_type || their_type.is_none())
            }
            (Self::Named(our_name, ours), Self::Named(their_name, theirs)) => {
                our_name == their_name && all(ours, theirs)
            }
            (Self::Own(our_type, ours), Self::Own(their_type, theirs)) => our_type == their_type && all(ours, theirs),
            (Self::Tuple(ours), Self::Tuple(theirs)) => ours.len() == theirs.len() && all(ours, theirs),
            (Self::Array(ours), Self::Array(theirs)) => all(&**ours, &**theirs),
            (Self::Slice(ours), Self::Array(theirs)) => ours.matches(&theirs[0], bindings),
            (Self::Slice(ours), Self::Slice(theirs)) => ours.matches(theirs, bindings),
            _ => self == actual,
        }
    }

    /// Whether two that are equal to this one are certainly the same type or number.
    pub(super) fn is_exact(&self) -> bool {
        match self {
            Self::Own(_, arguments) => arguments.iter().all(Self::is_exact),
            Self::Number(_) | Self::Parameter { .. } | Self::Scalar(_) | Self::Format(_) => !self.is_vague(),
            _ => false,
        }
    }

    fn is_vague(&self) -> bool {
        matches!(self, Self::Unknown | Self::Scalar(Ty::Unknown) | Self::Format(None))
    }
}

/// Generic parameters with their arguments. `Self` counts as one.
#[derive(Clone, Default)]
pub(super) struct Bindings(Vec<(Generic, Term)>);

impl Bindings {
    /// Each of `generics` as a [`Term::Parameter`].
    pub(super) fn parameters(generics: &[Generic]) -> Self {
        let parameter =
            |Generic { name, is_format, .. }: &Generic| Term::Parameter { name: name.clone(), is_format: *is_format };
        Self(generics.iter().map(|generic| (generic.clone(), parameter(generic))).collect())
    }

    /// Adds `generics`. The first have the values `arguments`.
    pub(super) fn with(mut self, generics: &[Generic], arguments: &[Term]) -> Self {
        let values = arguments.iter().cloned().chain(std::iter::repeat(Term::Unknown));
        self.0.extend(generics.iter().cloned().zip(values));
        self
    }

    pub(super) fn with_all(mut self, others: &Self) -> Self {
        self.0.extend(others.0.iter().cloned());
        self
    }

    pub(super) fn with_self(self, ty: Term) -> Self {
        self.with(&[Generic { name: "Self".into(), ty: None, is_format: false, bounds: [].into() }], &[ty])
    }

    pub(super) fn get(&self, name: &str) -> Option<&(Generic, Term)> {
        self.0.iter().rfind(|(generic, _)| generic.name == name)
    }

    pub(super) fn values(&self) -> Vec<Term> {
        self.0.iter().map(|(_, value)| value.clone()).collect()
    }

    /// The same parameters, with a variable for each whose value is not known.
    pub(super) fn variables(&self) -> Self {
        let variable = |(generic, value): &(Generic, Term)| {
            (generic.clone(), if value.is_vague() { Term::Variable(generic.name.clone()) } else { value.clone() })
        };
        Self(self.0.iter().map(variable).collect())
    }

    pub(super) fn is_complete(&self) -> bool {
        !self.0.iter().any(|(_, value)| value.is_vague())
    }

    fn infer(&mut self, name: &str, actual: &Term) {
        if let Some((_, value)) = self.0.iter_mut().rfind(|(generic, _)| generic.name == name)
            && value.is_vague()
            && *actual != Term::Unknown
        {
            *value = actual.clone();
        }
    }
}
