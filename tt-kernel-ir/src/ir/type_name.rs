//! The types of parameters, as a kernel writes them.

use std::fmt::{self, Display, Formatter};

use super::{PageType, ParamKind, Shape, View};
use crate::DstMode;

impl ParamKind {
    /// The type, inside an `Option` if it is `optional`.
    pub fn type_name(&self, optional: bool) -> String {
        if optional { format!("Option<{self}>") } else { self.to_string() }
    }
}

impl Display for ParamKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Noc(Self::GENERIC_NOC) => f.write_str("Noc<_>"),
            Self::Noc(noc) => write!(f, "Noc{noc}"),
            Self::Fabric => f.write_str("Fabric"),
            Self::Dst(DstMode { wide, full_sync: false }) => {
                f.write_str(if *wide { "DstRegs<Acc32>" } else { "DstRegs" })
            }
            Self::Dst(DstMode { wide, full_sync: true }) => {
                write!(f, "DstRegs<{}, FullSync>", if *wide { "Acc32" } else { "Acc16" })
            }
            Self::Value(shape) => f.write_str(&shape_name(shape)),
            Self::Tensor(access, View::Pages, page) => write!(f, "{access:?}<{page}>"),
            Self::Tensor(access, view, page) => write!(f, "{view:?}<{access:?}<{page}>>"),
            Self::Buffer(end, page) => write!(f, "{end:?}<{page}>"),
            Self::Semaphore => f.write_str("Semaphore"),
            Self::Symbol(ty) => write!(f, "const {ty}"),
            Self::Unknown => f.write_str("_"),
        }
    }
}

impl Display for PageType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let format = match self.format {
            Some(format) => format!("{format:?}"),
            None if self.any => "Any".into(),
            None => "_".into(),
        };
        match self.wrapper() {
            Some(wrapper) => write!(f, "{wrapper}<{format}>"),
            None => f.write_str(&format),
        }
    }
}

fn shape_name(shape: &Shape) -> String {
    match shape {
        Shape::Scalar(ty) => ty.to_string(),
        Shape::Core | Shape::Span | Shape::Cores | Shape::ChipCoord | Shape::MeshId => format!("{shape:?}"),
        Shape::MatmulBlock => "MatmulBlock".into(),
        Shape::Slice(item) => format!("&[{}]", shape_name(item)),
        Shape::Own(ty, variants) if *ty == crate::OwnType::option() => {
            format!("Option<{}>", shape_name(&variants[1][0]))
        }
        Shape::Own(ty, _) => ty.name.clone(),
        Shape::Tuple(items) => {
            let names: Vec<_> = items.iter().map(shape_name).collect();
            format!("({}{})", names.join(", "), if names.len() == 1 { "," } else { "" })
        }
        Shape::Array(item, len) => format!("[{}; {len}]", shape_name(item)),
    }
}
