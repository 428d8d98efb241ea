//! What comes in from outside: parameters and constants.

use super::Lowering;
use super::pages::fact;
use super::value::{Kind, Value};
use crate::DataFormat;
use crate::ir::{Access, End, Expr, FABRIC_WORDS, Fact, PageType, Param, ParamKind, Shape, Side, VarId, View};
use crate::scalar::{Ty, UNKNOWN, Word};
use crate::syntax::{Function, Pattern, Type};

impl Lowering {
    pub(super) fn top_level(&mut self, function: &Function, kinds: &[ParamKind]) {
        for (index, ((pattern, ty), kind)) in function.params.iter().zip(kinds).enumerate() {
            let name = match pattern {
                Pattern::Bind(binding) => {
                    self.at(self.binding(*binding).site);
                    self.binding(*binding).name.trim_start_matches('_').to_owned()
                }
                _ => format!("argument_{index}"),
            };
            let mut words = Vec::new();
            let resource = Expr::Const(index as Word, Ty::Resource);
            let mut value = match kind {
                ParamKind::Unknown => pages_param(ty, resource),
                _ => self.param(kind, &name, resource, &mut words),
            };
            let param = Param {
                name,
                kind: kind.clone(),
                optional: false,
                format_name: innermost_name(ty),
                words,
                loc: self.loc,
            };
            self.function.params.push(param);
            if let Type::Reference { mutable, .. } = ty {
                value = self.borrow(value, *mutable, false);
            }
            match (pattern, kind) {
                (Pattern::Bind(binding), ParamKind::Value(_) | ParamKind::Fabric) => {
                    self.frame.bindings[*binding as usize] = Some(value)
                }
                _ => self.bind(pattern, &value),
            }
        }
        if let Ok(value) = self.expr(&function.body) {
            let value = self.annotate(value, &function.result);
            self.function.results = value.all_leaves().into_iter().map(|leaf| self.result(leaf)).collect();
        }
    }

    fn result(&mut self, value: Expr) -> VarId {
        let var = self.new_var("result", self.ty(&value), true);
        self.set(var, value);
        var
    }

    fn param(&mut self, kind: &ParamKind, name: &str, resource: Expr, words: &mut Vec<(VarId, u32)>) -> Value {
        let end = |side, page| Value::of(Kind::Endpoint(side, element_type(page)), [resource.clone()]);
        let whole = |side, page| Value::of(Kind::Whole(side, element_type(page)), [resource.clone()]);
        match *kind {
            ParamKind::Noc(noc) => Value::of(Kind::Noc(noc), []),
            ParamKind::Fabric => {
                let value = self.allocate_like(name, &Value::of(Kind::Fabric, FABRIC_WORDS.map(|_| Expr::u32(0))));
                list_words(&value, 0, words);
                value
            }
            ParamKind::Dst(mode) => Value::of(Kind::DstRegs, [Expr::u32(mode.capacity())]),
            ParamKind::Value(ref shape) => {
                let value = self.allocate_like(name, &outline(shape));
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
            ParamKind::Unknown => Value::Unknown,
        }
    }

    pub(super) fn constant(&mut self, shape: &Shape, words: &[Word]) -> Value {
        self.fill(&outline(shape), &mut words.iter().copied())
    }

    fn fill(&mut self, outline: &Value, words: &mut dyn Iterator<Item = Word>) -> Value {
        match outline {
            Value::Scalar(leaf) => {
                Value::Scalar(words.next().map_or(Expr::UNKNOWN, |word| Expr::Const(word, self.ty(leaf))))
            }
            Value::Struct(kind, fields) => {
                Value::Struct(*kind, fields.iter().map(|field| self.fill(field, words)).collect())
            }
            Value::Array(len, item) => {
                let items: Vec<_> = (0..*len).map(|_| self.fill(item, words)).collect();
                self.array(&items)
            }
            _ => Value::Unknown,
        }
    }
}

/// A window or pages that a helper takes, when the macro checks it on its own. They stand for a buffer of their own.
fn pages_param(ty: &Type, resource: Expr) -> Value {
    let (zero, count) = (Expr::u32(0), Expr::Const(UNKNOWN, Ty::U32));
    let (name, arguments) = match ty {
        Type::Reference { to, .. } => return pages_param(to, resource),
        Type::Named { name, arguments, .. } => (name.as_str(), &arguments[..]),
        _ => return Value::Unknown,
    };
    let side = if matches!(name, "Waited" | "Front") { Side::Front } else { Side::Back };
    match (name, arguments) {
        ("Waited" | "Reserved", [_]) => Value::of(Kind::Window(side, Ty::Unknown), [resource, count]),
        ("Front" | "Back", [Type::Array(_)]) => Value::of(Kind::Pages(side, Ty::Unknown), [resource, zero, count]),
        ("Front" | "Back", [Type::Named { .. }]) => {
            let width = fact(Fact::Width, &resource);
            Value::of(Kind::Page(side, Ty::Unknown), [resource, zero.clone(), zero, width])
        }
        _ => Value::Unknown,
    }
}

/// A value of this shape whose leaves are placeholders.
fn outline(shape: &Shape) -> Value {
    let pair = |kind| Value::of(kind, [Expr::u32(0), Expr::u32(0)]);
    match shape {
        Shape::Scalar(ty) => Value::Scalar(Expr::Const(0, *ty)),
        Shape::Core => pair(Kind::Core),
        Shape::ChipCoord => pair(Kind::ChipCoord),
        Shape::MeshId => Value::of(Kind::MeshId, [Expr::u32(0)]),
        Shape::Span => pair(Kind::Span),
        Shape::Cores => Value::Struct(Kind::Cores, vec![pair(Kind::Span), pair(Kind::Span)]),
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

fn element_type(page: PageType) -> Ty {
    match page.format {
        Some(DataFormat::I32) => Ty::I32,
        Some(DataFormat::U32) => Ty::U32,
        Some(DataFormat::U16) => Ty::U16,
        Some(_) => Ty::F32,
        None if page.any => Ty::F32,
        None => Ty::Unknown,
    }
}

/// `F` for `Shard<Input<Row<F>>>`.
pub(super) fn innermost_name(ty: &Type) -> String {
    match ty {
        Type::Named { name, arguments, .. } => arguments.last().map_or_else(|| name.clone(), innermost_name),
        Type::Reference { to, .. } => innermost_name(to),
        _ => String::new(),
    }
}
