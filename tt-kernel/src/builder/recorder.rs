//! One function while it is being built.
//!
//! # The algorithm
//!
//! Each call of the user's adds `let v = ..;` to the innermost open block, so effects and reads happen in the order of
//! the calls. When a block ends, [`fold`] turns the values that are used once back into subexpressions.
//!
//! A part of a window, of DST or of a variable is the exception. It is a *place*, which gets no `let`, and is spelled out
//! at each use. So the ownership check sees the window wherever one of its pages is used.
//!
//! # Invariants
//!
//! - A value is used only in the block that made it, or in one inside that.
//! - Nothing can store a buffer, a window or DST. So each has one name, except for a buffer in an option or an array,
//!   whose windows the check of the IR follows.
//! - Every tree has a bounded depth.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use tt_kernel_ir::ir::Shape;
use tt_kernel_ir::scalar::{Ty, Word};
use tt_kernel_ir::syntax::{
    Binding, BindingId, Expr, ExprKind, Function, LabelId, Link, LinkId, Linked, Pattern, Site, SiteId, Stmt, Type,
};
use tt_kernel_ir::{Code, DataFormat};
use tt_kernel_lower::{FunctionSource, ParamType};
use tt_vector::__private::Source;

use super::operand::{Term, TermKind};
use super::tree::{fold, operands_mut, size};
use super::{Caller, Recorded, mistake};

/// The most nodes in a place. Each use repeats them.
const MAX_PLACE_SIZE: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(super) struct ValueId {
    function: u64,
    pub(super) binding: BindingId,
}

/// What the rules of the builder need to know about a value. Its type is left to lowering.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    pub(super) hold: Hold,
    /// The pages that it is or leads to.
    pub(super) pages: Option<Pages>,
    /// Whether it is an array of what `pages` describes.
    pub(super) is_array: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Hold {
    /// It can be copied and stored.
    #[default]
    Free,
    Variable,
    /// An end of a buffer, or the DST registers.
    Owner,
    /// A window, DST or a connection.
    Guard,
    /// Part of a guard, as that was after `changes` changes.
    Part {
        of: BindingId,
        changes: u32,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pages {
    pub(super) is_row: bool,
    pub(super) is_slice: bool,
}

pub(super) struct Node {
    traits: Traits,
    /// The position in `open` of the block that made it, and that block's serial.
    block: (usize, usize),
    place: Option<Expr>,
    pub(super) uses: u32,
    /// Whether it keeps its `let`, however often it is used.
    pub(super) is_kept: bool,
    changes: u32,
}

struct Block {
    serial: usize,
    label: Option<LabelId>,
    stmts: Vec<Stmt>,
    /// For a loop, the guards of which it uses a part from outside.
    lent: Vec<BindingId>,
}

/// A [`Link`] that can go to another thread.
#[derive(Clone)]
pub(super) enum Linkable {
    Constant(Shape, Vec<Word>),
    Scalar(Ty),
    Format(Option<DataFormat>),
    Helper(fn() -> Link),
    Vector(&'static Source),
}

/// A function, with what lowering needs beside it.
#[derive(Clone)]
pub(super) struct Record {
    pub(super) function: Function,
    pub(super) params: Vec<ParamType>,
    pub(super) links: Vec<Linkable>,
}

impl Record {
    pub(super) fn source(&self) -> FunctionSource {
        let link = |link: &Linkable| match link {
            Linkable::Constant(shape, words) => Link::Constant(shape.clone(), words.clone()),
            Linkable::Scalar(ty) => Link::Scalar(*ty),
            Linkable::Format(format) => format.map_or(Link::Unknown, Link::Format),
            Linkable::Helper(link) => link(),
            Linkable::Vector(source) => Link::Vector(source.in_ir()),
        };
        let links = self.links.iter().map(link).collect();
        let linked = Linked { function: Rc::new(self.function.clone()), links, id: 0 };
        FunctionSource { linked, params: self.params.clone(), formats: Vec::new() }
    }
}

pub(super) struct Recorder {
    id: u64,
    pub(super) record: Record,
    /// One for each binding.
    nodes: Vec<Node>,
    open: Vec<Block>,
    blocks: usize,
    /// The call that is being recorded.
    pub(super) caller: Caller,
}

impl Recorder {
    pub(super) fn new(name: &str, result: Type, caller: Caller) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let site = SiteId::new(0);
        let function = Function {
            name: name.into(),
            site,
            params: Vec::new(),
            has_result: matches!(result, Type::Scalar(_)),
            result,
            droppable_types: Vec::new(),
            body: Expr { kind: ExprKind::Tuple(Vec::new()), site },
            bindings: Vec::new(),
            closures: Vec::new(),
            sites: Vec::new(),
            file: caller.file().into(),
            lines: Vec::new(),
            site_files: Some(Vec::new()),
        };
        let record = Record { function, params: Vec::new(), links: Vec::new() };
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        let mut recorder = Self { id, record, nodes: Vec::new(), open: Vec::new(), blocks: 0, caller };
        recorder.site();
        recorder.open_block(false);
        recorder
    }

    pub(super) fn finish(mut self, result: Option<&Term>) -> Recorded<Record> {
        self.record.function.body = self.close_block(result)?;
        Ok(self.record)
    }

    /// The checks tell expressions apart by their sites, so each gets its own.
    pub(super) fn site(&mut self) -> SiteId {
        let function = &mut self.record.function;
        function.site_files.get_or_insert_default().push(self.caller.file().into());
        SiteId::push(&mut function.sites, Site { line: self.caller.line(), column: self.caller.column(), width: 1 })
    }

    pub(super) fn expr(&mut self, kind: ExprKind) -> Expr {
        Expr { kind, site: self.site() }
    }

    pub(super) fn link(&mut self, link: Linkable) -> LinkId {
        LinkId::push(&mut self.record.links, link)
    }

    /// A variable of the innermost block, which a pattern is to bind.
    pub(super) fn declare(&mut self, name: &str, traits: Traits) -> ValueId {
        let site = self.site();
        let binding = Binding { name: name.into(), mutable: traits.hold != Hold::Free, site };
        let binding = BindingId::push(&mut self.record.function.bindings, binding);
        let block = (self.open.len() - 1, self.innermost().serial);
        self.nodes.push(Node { traits, block, place: None, uses: 0, is_kept: traits.hold != Hold::Free, changes: 0 });
        self.id_of(binding)
    }

    pub(super) fn id_of(&self, binding: BindingId) -> ValueId {
        ValueId { function: self.id, binding }
    }

    pub(super) fn add_param(&mut self, name: &str, written: Type, ty: ParamType, traits: Traits) -> ValueId {
        let id = self.declare(name, traits);
        self.nodes[id.binding].block = (0, self.open[0].serial);
        self.record.function.params.push((Pattern::Bind(id.binding), written));
        self.record.params.push(ty);
        id
    }

    /// The variable, the written type and the type of each parameter.
    pub(super) fn params(&self) -> impl Iterator<Item = (BindingId, &Type, &ParamType)> {
        self.record.function.params.iter().zip(&self.record.params).map(|((pattern, written), ty)| {
            let Pattern::Bind(binding) = pattern else { unreachable!("each parameter has a name") };
            (*binding, written, ty)
        })
    }

    pub(super) fn name(&self, binding: BindingId) -> &str {
        &self.record.function.bindings[binding].name
    }

    /// Evaluates `kind` now.
    pub(super) fn bind(&mut self, name: &str, kind: ExprKind, traits: Traits) -> ValueId {
        let value = Some(self.expr(kind));
        let id = self.declare(name, traits);
        self.innermost().stmts.push(Stmt::Let { pattern: Pattern::Bind(id.binding), ty: Type::Inferred, value });
        id
    }

    pub(super) fn statement(&mut self, kind: ExprKind) {
        let expr = self.expr(kind);
        self.innermost().stmts.push(Stmt::Expr(expr));
    }

    /// A field, an element or a slice of a value with `traits`, as a place unless it can be copied.
    pub(super) fn part(&mut self, name: &str, kind: ExprKind, mut traits: Traits) -> Recorded<ValueId> {
        if traits.hold == Hold::Free {
            return Ok(self.bind(name, kind, traits));
        }
        let mut place = self.expr(kind);
        if size(&place) > MAX_PLACE_SIZE {
            let message = "this is a part of a part too many times over";
            return Err(mistake(Code::NotInSubset, message, "add up the offsets, and take the part in one step"));
        }
        if traits.hold == Hold::Guard {
            traits.hold = self.part_of(place.root().expect("a guard is a variable"));
        }
        // Its operands count as used where it is.
        self.for_each_local(&mut place, &mut |node| node.uses -= 1);
        let id = self.declare(name, traits);
        self.nodes[id.binding].place = Some(place);
        Ok(id)
    }

    pub(super) fn part_of(&self, guard: BindingId) -> Hold {
        Hold::Part { of: guard, changes: self.nodes[guard].changes }
    }

    /// Gives a value a name of the user's, and so a `let` of its own.
    pub(super) fn rename(&mut self, value: &Term, name: &str) -> Recorded<()> {
        self.operand(value)?;
        let TermKind::Made(Some(id)) = value.0 else { unreachable!("only a value has `named`") };
        if self.params().any(|(param, ..)| param == id.binding) {
            let message = format!("`{}` is a parameter, which is wired by its name", self.name(id.binding));
            return Err(mistake(Code::Declaration, message, "give it its name where it is declared"));
        }
        self.record.function.bindings[id.binding].name = name.into();
        self.nodes[id.binding].is_kept = true;
        Ok(())
    }

    /// Calls `visit` for each variable in `expr`, and moves `expr` to the line that is being recorded.
    fn for_each_local(&mut self, expr: &mut Expr, visit: &mut dyn FnMut(&mut Node)) {
        expr.site = self.site();
        if let ExprKind::Local(binding) = expr.kind {
            visit(&mut self.nodes[binding]);
        }
        for operand in operands_mut(expr) {
            self.for_each_local(operand, visit);
        }
    }

    /// Uses an operand.
    pub(super) fn operand(&mut self, term: &Term) -> Recorded<(Expr, Traits)> {
        let kind = match &term.0 {
            TermKind::Made(id) => return self.use_value(*id),
            TermKind::Int(value, ty) => ExprKind::Int(*value, *ty),
            TermKind::Float(value, ty) => ExprKind::Float(*value, *ty),
            TermKind::Bool(value) => ExprKind::Bool(*value),
            TermKind::Constant(shape, words) => {
                let types = shape.types();
                let is_too_large =
                    |(ty, word): &(&Ty, &Word)| !ty.is_float() && !(ty.limits().0..=ty.limits().1).contains(word);
                if let Some((ty, word)) = types.iter().zip(words).find(is_too_large) {
                    let message = format!("{word} does not fit a core's {}-bit `{ty}`", ty.bits());
                    return Err(mistake(Code::Arithmetic, message, "use a `u64` or an `i64`"));
                }
                ExprKind::Constant(self.link(Linkable::Constant(shape.clone(), words.clone())))
            }
            TermKind::Vector(source) => ExprKind::Constant(self.link(Linkable::Vector(source))),
            TermKind::Tuple(parts) => {
                ExprKind::Tuple(parts.iter().map(|part| Ok(self.borrowed(part)?.0)).collect::<Recorded<_>>()?)
            }
            TermKind::Range(ends) => {
                let start = Some(self.plain(&ends[0])?.into());
                let end = Some(self.plain(&ends[1])?.into());
                ExprKind::Range { start, end, inclusive: false }
            }
        };
        Ok((self.expr(kind), Traits::default()))
    }

    /// Uses an operand that may be copied.
    pub(super) fn plain(&mut self, term: &Term) -> Recorded<Expr> {
        let (expr, traits) = self.operand(term)?;
        if traits.hold == Hold::Free {
            return Ok(expr);
        }
        let name = expr.root().map_or("this", |root| self.name(root));
        let message = format!("`{name}` cannot be stored, compared or used as a number");
        let help = "a buffer, a window and DST have one handle, which only their own methods and transfers take";
        Err(mistake(Code::NotInSubset, message, help))
    }

    /// Uses an operand that the callee only borrows.
    pub(super) fn borrowed(&mut self, term: &Term) -> Recorded<(Expr, Traits)> {
        let (expr, traits) = self.operand(term)?;
        if traits.hold == Hold::Free {
            return Ok((expr, traits));
        }
        Ok((self.expr(ExprKind::Reference { mutable: false, to: expr.into() }), traits))
    }

    fn use_value(&mut self, id: Option<ValueId>) -> Recorded<(Expr, Traits)> {
        let Some(ValueId { binding, .. }) = id.filter(|id| id.function == self.id) else {
            let help = "kernels share only their arguments and buffers, each by its name; take it as a parameter here";
            return Err(mistake(Code::NotInSubset, "this value belongs to another kernel or formula", help));
        };
        let Node { traits, block: (depth, serial), .. } = self.nodes[binding];
        if self.open.get(depth).is_none_or(|block| block.serial != serial) {
            let function = &self.record.function;
            let help = "make a `variable` before the loop or branch, and `set` it inside";
            let error = mistake(Code::NotInSubset, "this value is used outside the loop or branch that made it", help);
            return Err(error.label(&function.location(function.bindings[binding].site), "it was made here").into());
        }
        if let Hold::Part { of, changes } = traits.hold {
            if self.nodes[of].changes != changes {
                return Err(self.stale(of));
            }
            if let Some(outermost) = self.open[depth + 1..].iter_mut().find(|block| block.label.is_some()) {
                outermost.lent.push(of);
            }
        }
        let mut expr =
            self.nodes[binding].place.clone().unwrap_or(Expr { kind: ExprKind::Local(binding), site: SiteId::new(0) });
        self.for_each_local(&mut expr, &mut |node| node.uses += 1);
        Ok((expr, traits))
    }

    /// Ends the parts that have been taken of `guard`, as a `&mut` to it does in Rust.
    pub(super) fn change(&mut self, guard: BindingId) -> Recorded<()> {
        self.nodes[guard].changes += 1;
        if self.open.iter().any(|block| block.lent.contains(&guard)) { Err(self.stale(guard)) } else { Ok(()) }
    }

    fn stale(&self, guard: BindingId) -> Box<tt_kernel_ir::Diagnostic> {
        let message = format!("a page or slot of `{}` is used after that has moved on", self.name(guard));
        mistake(Code::UseAfterClose, message, "take the page or slot anew, just before each use")
    }

    fn innermost(&mut self) -> &mut Block {
        self.open.last_mut().expect("the body stays open until the function is finished")
    }

    pub(super) fn open_block(&mut self, is_loop: bool) -> LabelId {
        let label = LabelId::new(self.blocks);
        self.open.push(Block {
            serial: self.blocks,
            label: is_loop.then_some(label),
            stmts: Vec::new(),
            lent: Vec::new(),
        });
        self.blocks += 1;
        label
    }

    pub(super) fn close_block(&mut self, result: Option<&Term>) -> Recorded<Expr> {
        let mut tail = result.map(|result| self.plain(result)).transpose()?;
        let block = self.open.pop().expect("each block is closed once");
        let stmts = fold(block.stmts, tail.as_mut(), &self.nodes);
        Ok(self.expr(ExprKind::Block { label: None, stmts, tail: tail.map(Box::new) }))
    }

    pub(super) fn innermost_loop(&self) -> Option<LabelId> {
        self.open.iter().rev().find_map(|block| block.label)
    }
}
