//! One kernel, with what is known about its values on each of its cores.

use tt_kernel_ir::ir::{Axis, Expr, Label, Loc, Region, StmtKind, Var, VarId, walk};
use tt_kernel_ir::scalar::{BinOp, Ty, Word};
use tt_kernel_ir::{Core, DataFormat, DstMode, Location, PageShape, ir};

use super::tree::Node;
use super::{Handle, Pages, Resource, binary};

/// A resource under the kernel's name for it.
#[derive(Clone, Debug)]
pub(crate) struct Named {
    pub name: String,
    pub resource: Resource,
    /// What its pages are, unless it is a semaphore.
    pub pages: Option<Pages>,
}

/// A variable whose first value comes from the host.
#[derive(Clone, Debug)]
pub(crate) struct Argument {
    pub var: VarId,
    /// Its elements on each of the kernel's cores.
    pub values: Vec<Vec<Word>>,
}

impl Argument {
    /// Whether it is the same on all cores, which makes it a compile-time argument.
    pub fn is_uniform(&self) -> bool {
        self.values.iter().all(|values| *values == self.values[0])
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    pub name: String,
    pub role: ir::Role,
    pub cores: Vec<Core>,
    pub dst: DstMode,
    /// The formats that were chosen at launch, by the name of their type parameter.
    pub formats: Vec<(String, DataFormat)>,
    pub handles: Vec<Named>,
    pub vars: Vec<Var>,
    /// For each variable that holds a resource, the handles that it may hold.
    pub choices: Vec<Vec<Handle>>,
    pub arguments: Vec<Argument>,
    /// For each variable, its value on each core, if it has only one and the launch decides it.
    pub known: Vec<Option<Vec<Word>>>,
    pub body: Vec<Node>,
    pub loc: Loc,
    pub locations: Vec<Location>,
    pub next_label: usize,
    /// The buffers that a compute kernel unpacks straight to DST.
    pub direct: Vec<usize>,
    /// The NoCs that a reader or writer uses, or the one that it is given if it uses none.
    pub nocs: Vec<u8>,
}

impl Kernel {
    pub fn new_var(&mut self, name: impl Into<String>, ty: Ty, len: Option<u32>) -> VarId {
        self.vars.push(Var { name: name.into(), ty, len, kept: true });
        self.choices.push(Vec::new());
        self.known.push(None);
        VarId::new(self.vars.len() - 1)
    }

    /// A loop over `0..end`, whose body `body` builds from the counter.
    pub fn repeat(&mut self, name: &str, end: Expr, loc: Loc, body: impl FnOnce(Expr) -> Node) -> Node {
        let (var, label) = (self.new_var(name, Ty::U32, None), self.next_label);
        self.next_label += 1;
        let body = vec![body(Expr::Var(var))];
        Node {
            kind: StmtKind::For { label: Label::new(label), var, start: Expr::u32(0), end, step: Expr::u32(1), body },
            loc,
        }
    }

    pub fn var(&self, var: VarId) -> &Var {
        &self.vars[var]
    }

    pub fn location(&self, loc: Loc) -> &Location {
        &self.locations[loc]
    }

    /// The handles that an expression of type [`Ty::Resource`] may yield.
    pub fn candidates(&self, resource: &Expr) -> Vec<Handle> {
        let mut handles = match resource {
            Expr::Const(handle, _) => vec![*handle as Handle],
            Expr::Var(var) | Expr::Element(var, _) => self.choices[*var].clone(),
            Expr::Select(parts) => parts[1..].iter().flat_map(|part| self.candidates(part)).collect(),
            _ => Vec::new(),
        };
        handles.sort_unstable();
        handles.dedup();
        handles
    }

    /// A handle that can stand for `resource` wherever only its pages matter.
    pub fn representative(&self, resource: &Expr) -> Handle {
        self.candidates(resource).first().copied().unwrap_or_default()
    }

    /// What the pages of a buffer or tensor are.
    pub fn pages(&self, resource: &Expr) -> Pages {
        self.handles.get(self.representative(resource)).and_then(|named| named.pages).unwrap_or(Pages::PLACEHOLDER)
    }

    /// Whether `region` is made of whole tiles. A tile of a block format cannot be cut.
    pub fn is_tiles(&self, region: &Region<Expr>) -> bool {
        let Pages { format, shape, .. } = self.pages(&region.resource);
        shape == PageShape::Tile && (region.len == Expr::u32(shape.elements()) || format.element_bytes().is_none())
    }

    /// The elements from the first of `region` to its last: with the gaps that align its rows, but not the one after
    /// them. The other end of a transfer of one row may have its next row there. `region` must have a page.
    pub fn span(&self, region: &Region<Expr>) -> Expr {
        let Pages { format, stride, .. } = self.pages(&region.resource);
        let per_page = stride / format.element_bytes().unwrap_or(1);
        let arithmetic = |op, a, b| binary(op, Ty::U32, a, b);
        let (count, len) = (region.count.clone(), region.len.clone());
        if count == Expr::u32(1) {
            len
        } else if self.always(&len, |len| len == per_page.into()) {
            arithmetic(BinOp::Mul, count, Expr::u32(per_page))
        } else {
            let before_last = arithmetic(BinOp::Sub, count, Expr::u32(1));
            arithmetic(BinOp::Add, arithmetic(BinOp::Mul, before_last, Expr::u32(per_page)), len)
        }
    }

    /// How often each variable is set in the text, counting an argument's first value.
    pub fn writes(&self) -> Vec<u32> {
        let mut writes = vec![0; self.vars.len()];
        self.arguments.iter().for_each(|argument| writes[argument.var] += 1);
        walk(&self.body, &mut |node| node.assigned().into_iter().for_each(|var| writes[var] += 1));
        writes
    }

    /// The value of `expr` on each core, if the launch decides it.
    pub fn values(&self, expr: &Expr) -> Option<Vec<Word>> {
        (0..self.cores.len()).map(|core| self.value_on(core, expr)).collect()
    }

    /// Whether the launch decides `expr`, and `test` holds for it on every core.
    pub fn always(&self, expr: &Expr, test: impl Fn(Word) -> bool) -> bool {
        self.values(expr).is_some_and(|values| values.into_iter().all(test))
    }

    /// The value of `expr` on the kernel's core number `core`, if the launch decides it.
    pub fn value_on(&self, core: usize, expr: &Expr) -> Option<Word> {
        let value = |expr| self.value_on(core, expr);
        match expr {
            Expr::Const(word, _) => Some(*word),
            Expr::Var(var) => self.known[*var].as_ref().map(|values| values[core]),
            Expr::Unary(op, ty, a, _) => op.apply(*ty, value(a)?).ok(),
            Expr::Binary(op, ty, parts, _) => op.apply(*ty, value(&parts[0])?, value(&parts[1])?).ok(),
            Expr::Cast(from, to, a) => Some(to.cast(*from, value(a)?)),
            Expr::Select(parts) => value(&parts[if value(&parts[0])? == 0 { 2 } else { 1 }]),
            Expr::Here(Axis::X) => Some(self.cores[core].x.into()),
            Expr::Here(Axis::Y) => Some(self.cores[core].y.into()),
            Expr::Element(..) | Expr::Fact(..) => None,
        }
    }
}
