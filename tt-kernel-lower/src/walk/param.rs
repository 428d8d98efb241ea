//! What comes in from outside: parameters and constants.

use std::rc::Rc;

use super::Lowering;
use crate::emit::Emitter;
use crate::intrinsics::buffers::fact;
use crate::value::{Kind, Value};
use crate::{Flag, ParamType};
use tt_kernel_ir::DstMode;
use tt_kernel_ir::dsl::DslType;
use tt_kernel_ir::ir::{
    Access, End, Expr, FABRIC_WORDS, Fact, PageType, Param, ParamId, ParamKind, Shape, Side, VarId, View,
};
use tt_kernel_ir::scalar::{Ty, UNKNOWN, Word};
use tt_kernel_ir::syntax::{Pattern, Type};

/// No core has more buffers, and Metalium's arguments have room for little more than the addresses of as many tensors.
const MAX_HANDLES: u32 = 64;

impl Lowering<'_> {
    /// Lowers the function of the first frame.
    pub(crate) fn top_level(mut self, types: &[ParamType]) -> Emitter {
        let function = Rc::clone(&self.frame.linked.function);
        self.at(function.site);
        for (index, ((pattern, written), ty)) in function.params.iter().zip(types).enumerate() {
            let name = match pattern {
                Pattern::Bind(binding) => {
                    self.at(self.binding(*binding).site);
                    self.binding(*binding).name.clone()
                }
                _ => format!("argument_{index}"),
            };
            let mut value = self.parameter(&name, written.innermost_name(), ty);
            if *ty == ParamType::One(ParamKind::Unknown) {
                value = pages_param(written, Expr::resource(ParamId::new(self.out.function.params.len() - 1)));
            }
            if let Type::Reference { mutable, .. } = written {
                value = self.out.borrow(value, *mutable, false);
            }
            match (pattern, ty) {
                (Pattern::Bind(binding), ParamType::One(ParamKind::Value(Shape::Slice(_))))
                    if self.binding(*binding).mutable =>
                {
                    self.bind(pattern, &value);
                }
                (Pattern::Bind(binding), ParamType::One(ParamKind::Value(_) | ParamKind::Fabric)) => {
                    self.frame.bindings[*binding] = Some(value);
                }
                (Pattern::Bind(binding), ParamType::Array(..)) => self.adopt_array(*binding, value),
                (Pattern::Bind(binding), ParamType::Struct(..)) => {
                    let mutable = self.binding(*binding).mutable;
                    self.frame.bindings[*binding] = Some(self.declare_fields(&name, value, mutable));
                }
                _ => self.bind(pattern, &value),
            }
        }
        if let Ok(value) = self.expr(&function.body) {
            let value = self.annotate(value, &function.result);
            self.out.function.results = value.all_leaves().into_iter().map(|leaf| self.result(leaf)).collect();
        }
        self.declare_symbols();
        self.out
    }

    /// Gives a struct of parameters variables. Its arrays have theirs already, and copying them would take time.
    fn declare_fields(&mut self, name: &str, value: Value, mutable: bool) -> Value {
        match value {
            Value::Struct(kind @ Kind::Fields(..), fields) => {
                let declare =
                    |(index, field)| self.declare_fields(&format!("{name}{}", kind.suffix(index)), field, mutable);
                Value::Struct(kind, fields.into_iter().enumerate().map(declare).collect())
            }
            Value::Array(..) => value,
            Value::Scalar(_) if !mutable => self.out.copy(name, &value),
            _ => self.out.declare(name, &value, mutable),
        }
    }

    /// Adds the parameters of the IR that one of the user's stands for, and returns its value.
    fn parameter(&mut self, name: &str, format: &str, ty: &ParamType) -> Value {
        let name = name.trim_start_matches('_');
        match ty {
            ParamType::One(kind) => self.add_param(name.into(), format, kind, false),
            ParamType::GenericDst { wide, full_sync } => {
                let mode = DstMode { wide: *wide == Flag::Known(true), full_sync: *full_sync != Flag::Known(false) };
                self.add_param(name.into(), format, &ParamKind::Dst(mode), false);
                Value::of(Kind::DstRegs, [self.dst_capacity(wide, full_sync)])
            }
            ParamType::GenericArray(len) => {
                let items = self.add_param(name.into(), format, &ParamKind::Unknown, false);
                let len = Value::Scalar(self.symbol(len, Ty::Usize));
                Value::Struct(Kind::Slice, vec![items, Value::Scalar(Expr::Const(0, Ty::Usize)), len])
            }
            ParamType::Optional(kind) => {
                let present = fact(Fact::Present, &Expr::resource(ParamId::new(self.out.function.params.len())));
                Value::some_if(present, self.add_param(name.into(), format, kind, true))
            }
            ParamType::Array(kind, 0) => {
                let item = self.param(kind, name, Expr::NO_RESOURCE, &mut Vec::new());
                self.out.allocate_like("array", &Value::Array(0, Box::new(item)))
            }
            ParamType::Array(_, len) if *len > MAX_HANDLES => {
                let message = format!("`{name}` has {len} elements, and an array of handles has at most {MAX_HANDLES}");
                self.out.refuse(message, "split the work into several launches");
                Value::Unknown
            }
            ParamType::Array(kind, len) => {
                let item = |index| self.add_param(format!("{name}[{index}]"), format, kind, false);
                let items: Vec<_> = (0..*len).map(item).collect();
                self.out.array(&items)
            }
            ParamType::Struct(ty, fields) => {
                let named = ty.variant(0).fields.iter().zip(fields);
                Value::variant(*ty, 0, named.map(|(name, (format, ty))| self.parameter(name, format, ty)).collect())
            }
        }
    }

    fn add_param(&mut self, name: String, format: &str, kind: &ParamKind, optional: bool) -> Value {
        let resource = Expr::resource(ParamId::new(self.out.function.params.len()));
        let mut words = Vec::new();
        let value = self.param(kind, &name, resource, &mut words);
        let format_name = self.format_name(format);
        let param = Param { name, kind: kind.clone(), optional, format_name, words, loc: self.out.loc };
        self.out.function.params.push(param);
        value
    }

    fn result(&mut self, value: Expr) -> VarId {
        let var = self.out.new_var("result", self.out.ty(&value), true);
        self.out.set(var, value);
        var
    }

    fn param(&mut self, kind: &ParamKind, name: &str, resource: Expr, words: &mut Vec<(VarId, u32)>) -> Value {
        let end = |side, page: PageType| Value::of(Kind::Endpoint(side, page.element_type()), [resource.clone()]);
        let whole = |side, page: PageType| Value::of(Kind::Whole(side, page.element_type()), [resource.clone()]);
        match *kind {
            ParamKind::Noc(noc) => Value::of(Kind::Noc(noc), []),
            ParamKind::Fabric => {
                let value = self.out.allocate_like(name, &Value::of(Kind::Fabric, FABRIC_WORDS.map(|_| Expr::u32(0))));
                list_words(&value, 0, words);
                value
            }
            ParamKind::Dst(mode) => Value::of(Kind::DstRegs, [Expr::u32(mode.capacity())]),
            ParamKind::Value(Shape::Slice(ref item)) => {
                let len = Value::Scalar(Expr::Var(self.out.new_var(&format!("{name}_len"), Ty::Usize, true)));
                let items = self.out.allocate_like(name, &Value::Array(item.slice_capacity(), Box::new(outline(item))));
                list_words(&len, 0, words);
                list_words(&items, 0, words);
                let items = self.out.borrow(items, false, true);
                Value::Struct(Kind::Slice, vec![items, Value::Scalar(Expr::Const(0, Ty::Usize)), len])
            }
            ParamKind::Value(ref shape) => {
                let value = self.out.allocate_like(name, &outline(shape));
                list_words(&value, 0, words);
                value
            }
            ParamKind::Tensor(Access::Input, View::Shard, page) => whole(Side::Front, page),
            ParamKind::Tensor(_, View::Shard, page) | ParamKind::Buffer(End::Scratch, page) => whole(Side::Back, page),
            ParamKind::Tensor(_, view, _) => Value::of(Kind::Tensor(view), [resource]),
            ParamKind::Buffer(End::Producer, page) => end(Side::Back, page),
            ParamKind::Buffer(End::Consumer, page) => end(Side::Front, page),
            ParamKind::Buffer(End::Local, page) => {
                Value::Struct(Kind::Local, vec![end(Side::Back, page), end(Side::Front, page)])
            }
            ParamKind::Semaphore => Value::of(Kind::Semaphore, [resource]),
            ParamKind::Symbol(_) | ParamKind::Unknown => Value::Unknown,
        }
    }

    pub(super) fn constant(&mut self, shape: &Shape, words: &[Word]) -> Value {
        self.fill(&outline(shape), &mut words.iter().copied())
    }

    fn fill(&mut self, outline: &Value, words: &mut dyn Iterator<Item = Word>) -> Value {
        match outline {
            Value::Scalar(leaf) => {
                Value::Scalar(words.next().map_or(Expr::UNKNOWN, |word| Expr::Const(word, self.out.ty(leaf))))
            }
            Value::Struct(kind, fields) => {
                Value::Struct(*kind, fields.iter().map(|field| self.fill(field, words)).collect())
            }
            Value::Array(len, item) => {
                let items: Vec<_> = (0..*len).map(|_| self.fill(item, words)).collect();
                self.out.array(&items)
            }
            _ => Value::Unknown,
        }
    }
}

/// A window or pages that a helper takes, when the macro checks it on its own. They stand for a buffer of their own.
fn pages_param(ty: &Type, resource: Expr) -> Value {
    let zero = Expr::u32(0);
    let count = Expr::Const(UNKNOWN, Ty::U32);
    let (name, arguments) = match ty {
        Type::Reference { to, .. } => return pages_param(to, resource),
        Type::Named { name, arguments, .. } => (DslType::from_name(name), &arguments[..]),
        _ => return Value::Unknown,
    };
    let side = if matches!(name, Some(DslType::Waited | DslType::Front)) { Side::Front } else { Side::Back };
    match (name, arguments) {
        (Some(DslType::Waited | DslType::Reserved), [_]) => {
            Value::of(Kind::Window(side, Ty::Unknown), [resource, count])
        }
        (Some(DslType::Front | DslType::Back), [Type::Array(_)]) => {
            Value::of(Kind::Pages(side, Ty::Unknown), [resource, zero, count])
        }
        (Some(DslType::Front | DslType::Back), [Type::Named { .. }]) => {
            let width = fact(Fact::Width, &resource);
            Value::of(Kind::Page(side, Ty::Unknown), [resource, zero.clone(), zero, width])
        }
        _ => Value::Unknown,
    }
}

/// A value of this shape whose leaves are placeholders.
pub(super) fn outline(shape: &Shape) -> Value {
    let pair = |kind| Value::of(kind, [Expr::u32(0), Expr::u32(0)]);
    match shape {
        Shape::Scalar(ty) => Value::Scalar(Expr::Const(0, *ty)),
        Shape::Core => pair(Kind::Core),
        Shape::ChipCoord => pair(Kind::ChipCoord),
        Shape::MeshId => Value::of(Kind::MeshId, [Expr::u32(0)]),
        Shape::Span => pair(Kind::Span),
        Shape::Cores => Value::Struct(Kind::Cores, vec![pair(Kind::Span), pair(Kind::Span)]),
        Shape::MatmulBlock => Value::of(Kind::MatmulBlock, [0; 4].map(Expr::u32)),
        Shape::Own(ty, variants) => {
            let fields = |(tag, fields): (_, &Vec<_>)| {
                Value::Struct(Kind::Fields(*ty, tag), fields.iter().map(outline).collect())
            };
            let mut parts: Vec<_> = variants.iter().enumerate().map(fields).collect();
            if !ty.is_enum {
                return parts.remove(0);
            }
            parts.insert(0, Value::Scalar(Expr::u32(0)));
            Value::Struct(Kind::Enum(*ty), parts)
        }
        Shape::Slice(_) => unreachable!("only a whole parameter is a slice"),
        Shape::Tuple(items) => Value::Struct(Kind::Tuple, items.iter().map(outline).collect()),
        Shape::Array(item, len) => Value::Array(*len, Box::new(outline(item))),
    }
}

/// Lists the variable and element of each word. `index` counts the elements of the arrays around `value`.
fn list_words(value: &Value, index: u32, words: &mut Vec<(VarId, u32)>) {
    match value {
        Value::Scalar(Expr::Var(var) | Expr::Element(var, _)) => words.push((*var, index)),
        Value::Array(len, item) => (0..*len).for_each(|inner| list_words(item, index * len + inner, words)),
        _ => value.parts().iter().for_each(|part| list_words(part, index, words)),
    }
}
