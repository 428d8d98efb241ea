//! What the links of a function resolve to.

use std::rc::Rc;

use super::Function;
use crate::dsl::{Builtin, DslType};
use crate::ir::PageType;
use crate::scalar::{Ty, Word};
use crate::shape::Shape;
use crate::{DataFormat, OwnType};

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
    Vector(crate::ir::VectorFunction),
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
