//! One kernel, with what is known about its values on each of its cores.

use std::collections::BTreeMap;

use tt_kernel_ir::ir::{
    Axis, Expr, Fact, Far, FormatRef, Label, Loc, Op, Region, Role, Side, StmtEffect, StmtKind, Var, VarId, any, walk,
};
use tt_kernel_ir::scalar::{BinOp, Ty, Word};
use tt_kernel_ir::{Core, DataFormat, DstMode, Location, PageShape};
use tt_runtime::__private::ComputeSync;

use super::tree::{Node, is_stated_range};
use super::{BufferId, Pages, Resource, binary, element_bytes};

tt_kernel_ir::id! {
    /// An index into [`MetalKernel::handles`]: what a constant of type [`Ty::Resource`] holds.
    pub(crate) struct HandleId;
}

impl HandleId {
    /// The handle that a value of type [`Ty::Resource`] names, unless it is [`Expr::NO_RESOURCE`].
    pub fn of(word: Word) -> Option<Self> {
        usize::try_from(word).ok().map(Self::new)
    }

    /// The constant that stands for it.
    pub fn expr(self) -> Expr {
        Expr::Const(self.index() as Word, Ty::Resource)
    }
}

/// A resource under the kernel's name for it.
#[derive(Clone, Debug)]
pub(crate) struct Handle {
    pub name: String,
    pub resource: Resource,
    /// What its pages are, unless it is a semaphore.
    pub pages: Option<Pages>,
}

/// What the launch knows about a handle.
#[derive(Clone, Debug)]
pub(crate) struct FactValues {
    /// The name of the argument that would carry it.
    pub name: String,
    /// Its value on each of the kernel's cores.
    pub values: Vec<Word>,
    /// If those are only an example: how the host works it out at each call.
    pub dynamic: Option<Expr>,
    /// Or how each core works it out from its arguments.
    pub in_kernel: Option<Expr>,
}

/// A variable whose first value comes from the host.
#[derive(Clone, Debug)]
pub(crate) struct Argument {
    pub var: VarId,
    /// Its elements on each of the kernel's cores.
    pub values: Vec<Vec<Word>>,
    /// If those are only an example: how the host works it out at each call. It is then one scalar for all cores.
    pub dynamic: Option<Expr>,
}

impl Argument {
    /// Whether it is the same on all cores and in all calls, which makes it a compile-time argument.
    pub fn is_uniform(&self) -> bool {
        self.dynamic.is_none() && self.values.iter().all(|values| *values == self.values[0])
    }
}

/// A kernel on the cores that run it.
#[derive(Clone, Debug)]
pub(crate) struct MetalKernel {
    pub name: String,
    pub role: Role,
    pub cores: Vec<Core>,
    pub dst: DstMode,
    /// Its vector functions leave out the lower half of each slot.
    pub uses_half_slots: bool,
    /// What its vector functions are compiled for.
    pub target: tt_vector::Target,
    /// How its unpacker and packer must wait for each other, if it is a compute kernel.
    pub sync: ComputeSync,
    /// The formats that were chosen at launch, by the name of their type parameter.
    pub formats: Vec<(String, DataFormat)>,
    pub handles: Vec<Handle>,
    /// The facts that it asks for, about each handle. The pass `resources` turns those in use into arguments.
    pub facts: BTreeMap<(HandleId, Fact), FactValues>,
    pub vars: Vec<Var>,
    /// For each variable that holds a resource, the handles that it may hold.
    pub choices: Vec<Vec<HandleId>>,
    pub arguments: Vec<Argument>,
    /// For each variable, its value on each core, if it has only one and the launch decides it.
    pub known: Vec<Option<Vec<Word>>>,
    pub body: Vec<Node>,
    pub loc: Loc,
    pub locations: Vec<Location>,
    /// Its labels are numbered below this.
    pub labels: usize,
    /// The buffers that a compute kernel unpacks straight to DST.
    pub direct: Vec<BufferId>,
    /// The NoCs that a reader or writer uses, or the one that it is given if it uses none.
    pub nocs: Vec<u8>,
    /// Whether it tells the host of a `load_in` whose value lies outside its range.
    pub reports_loads: bool,
}

impl MetalKernel {
    pub fn new_var(&mut self, name: impl Into<String>, ty: Ty, len: Option<u32>) -> VarId {
        self.vars.push(Var { name: name.into(), ty, len, kept: true, tag_of: None });
        self.choices.push(Vec::new());
        self.known.push(None);
        VarId::new(self.vars.len() - 1)
    }

    /// A loop over `0..end`, whose body `body` builds from the counter.
    pub fn repeat(&mut self, name: &str, end: Expr, loc: Loc, body: impl FnOnce(Expr) -> Node) -> Node {
        let var = self.new_var(name, Ty::U32, None);
        let label = Label::new(self.labels);
        self.labels += 1;
        let body = vec![body(Expr::Var(var))];
        Node { kind: StmtKind::For { label, var, start: Expr::u32(0), end, step: Expr::u32(1), body }, loc }
    }

    /// Whether any such load is left in it.
    pub fn has_reported_loads(&self) -> bool {
        self.reports_loads && any(&self.body, &|node| node.as_op().is_some_and(is_stated_range))
    }

    pub fn var(&self, var: VarId) -> &Var {
        &self.vars[var]
    }

    pub fn location(&self, loc: Loc) -> &Location {
        &self.locations[loc]
    }

    /// The handles that an expression of type [`Ty::Resource`] may yield.
    pub fn candidates(&self, resource: &Expr) -> Vec<HandleId> {
        let mut handles = match resource {
            Expr::Const(handle, _) => HandleId::of(*handle).into_iter().collect(),
            Expr::Var(var) | Expr::Element(var, _) => self.choices[*var].clone(),
            Expr::Select(parts) => parts[1..].iter().flat_map(|part| self.candidates(part)).collect(),
            _ => Vec::new(),
        };
        handles.sort_unstable();
        handles.dedup();
        handles
    }

    /// A handle that can stand for the operand `resource` wherever only its pages matter.
    pub fn representative(&self, resource: &Expr) -> HandleId {
        *self.candidates(resource).first().expect("the pass `resources` drops the effects that name nothing")
    }

    /// What the pages of a buffer or tensor are.
    pub fn pages(&self, resource: &Expr) -> Pages {
        self.handles[self.representative(resource)].pages.expect("no operation takes a semaphore for memory")
    }

    /// The operands of `op` that are buffers, tensors or semaphores.
    pub fn resource_operands(&self, op: &Op<Expr>) -> Vec<Expr> {
        let mut operands = Vec::new();
        op.for_each_expr(&mut |expr| {
            if expr.ty(&self.vars) == Ty::Resource {
                operands.push(expr.clone());
            }
        });
        operands
    }

    pub fn buffer_of(&self, handle: HandleId) -> BufferId {
        let Resource::Buffer(buffer) = self.handles[handle].resource else {
            unreachable!("an operand in L1 is a buffer, since the import makes one of each shard")
        };
        buffer
    }

    /// Whether it takes any tiles of fewer than 32 rows, so that a change of format may be one of shape too.
    pub fn has_short_tiles(&self) -> bool {
        self.handles
            .iter()
            .filter_map(|handle| handle.pages)
            .any(|pages| matches!(pages.shape, PageShape::ShortTile(_)))
    }

    /// Whether `handle` is a buffer that is unpacked straight to DST.
    pub fn is_direct(&self, handle: HandleId) -> bool {
        matches!(self.handles[handle].resource, Resource::Buffer(buffer) if self.direct.contains(&buffer))
    }

    /// The format that a type argument names, unless only absent parameters have it.
    pub fn find_format(&self, format: &FormatRef) -> Option<DataFormat> {
        match format {
            FormatRef::Fixed(format) => Some(*format),
            FormatRef::Named(name) => self.formats.iter().find(|(known, _)| known == name).map(|(_, format)| *format),
        }
    }

    /// The format that a type argument names.
    pub fn format(&self, format: &FormatRef) -> DataFormat {
        self.find_format(format).expect("the pass `resources` drops the effects that name an absent format")
    }

    /// Whether `argument` is an array that the kernel only reads and that differs from core to core. It stays among the
    /// run-time arguments, and takes no room on the stack.
    pub fn is_read_in_place(&self, argument: &Argument) -> bool {
        let is_written = || any(&self.body, &|node| node.assigned() == Some(argument.var));
        self.var(argument.var).len.is_some() && !argument.is_uniform() && !is_written()
    }

    /// Whether `region` is made of whole tiles. A tile of a block format cannot be cut.
    pub fn is_tiles(&self, region: &Region<Expr>) -> bool {
        let Pages { format, shape, .. } = self.pages(&region.resource);
        shape.is_tile() && (region.len == Expr::u32(shape.elements()) || format.element_bytes().is_none())
    }

    /// As many pages and elements as the far end of a transfer has, for its size.
    pub fn extent_of(&self, far: &Far<Expr>) -> Region<Expr> {
        let (tensor, count, len) = match far {
            Far::Local(region) | Far::Core { region, .. } => return region.clone(),
            Far::Page { tensor, len, .. } => (tensor, Expr::u32(1), len.clone()),
            Far::Bank { tensor, count, .. } => (tensor, count.clone(), Expr::u32(self.pages(tensor).shape.elements())),
        };
        Region { resource: tensor.clone(), side: Side::Front, first: Expr::u32(0), count, offset: Expr::u32(0), len }
    }

    /// The elements from the first of `region` to its last: with the gaps that align its rows, but not the one after
    /// them. The other end of a transfer of one row may have its next row there. `region` must have a page.
    pub fn span(&self, region: &Region<Expr>) -> Expr {
        let Pages { format, stride, .. } = self.pages(&region.resource);
        let per_page = stride / element_bytes(format);
        let arithmetic = |op, a, b| binary(op, Ty::U32, a, b);
        let count = region.count.clone();
        let len = region.len.clone();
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
        for argument in &self.arguments {
            writes[argument.var] += 1;
        }
        walk(&self.body, &mut |node| {
            if let Some(var) = node.assigned() {
                writes[var] += 1;
            }
        });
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
        evaluate(expr, &|input| match input {
            Expr::Var(var) => self.known[*var].as_ref().map(|values| values[core]),
            Expr::Here(Axis::X) => Some(self.cores[core].x.into()),
            Expr::Here(Axis::Y) => Some(self.cores[core].y.into()),
            _ => None,
        })
    }
}

/// The value of `expr`, if it does not trap and `input` knows the variables, facts and coordinates that it needs.
pub(crate) fn evaluate(expr: &Expr, input: &dyn Fn(&Expr) -> Option<Word>) -> Option<Word> {
    let value = |expr| evaluate(expr, input);
    match expr {
        Expr::Const(word, _) => Some(*word),
        Expr::Unary(op, ty, a, _) => op.apply(*ty, value(a)?).ok(),
        Expr::Binary(op, ty, parts, _) => op.apply(*ty, value(&parts[0])?, value(&parts[1])?).ok(),
        Expr::Cast(from, to, a) => Some(to.cast(*from, value(a)?)),
        Expr::Select(parts) => value(&parts[if value(&parts[0])? == 0 { 2 } else { 1 }]),
        Expr::Var(_) | Expr::Element(..) | Expr::Fact(..) | Expr::Here(_) => input(expr),
    }
}
