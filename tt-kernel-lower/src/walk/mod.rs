//! The walk over a function's syntax, with a frame for each call that is being inlined.

mod call;
mod closure;
mod control;
mod expr;
mod generics;
mod method;
mod options;
mod param;
mod pattern;
mod place;

use std::rc::Rc;

pub(super) use self::closure::ClosureCode;
use super::emit::{Emit, Emitter, Merge};
use super::value::Value;
use tt_kernel_ir::ir::{Expr, Label, Loc, Origin};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::{self, BindingId, LabelId, Link, LinkId, Linked, SiteId, Type};

/// One call of a function or a closure.
struct Frame {
    linked: Rc<Linked>,
    /// The type that `return` gives.
    result: Type,
    call: Option<Loc>,
    locs: Vec<Option<Loc>>,
    bindings: Vec<Option<Value>>,
    /// The declared types of the bindings that are still waiting for their first value.
    declared: Vec<(BindingId, Type)>,
    /// The loops and blocks that are open, innermost last. The function itself has no label of the user's.
    exits: Vec<Exit>,
}

struct Exit {
    source: Option<LabelId>,
    label: Label,
    merge: Merge,
}

impl Frame {
    fn new(linked: Rc<Linked>, call: Option<Loc>) -> Self {
        let function = &linked.function;
        Self {
            result: function.result.clone(),
            call,
            locs: vec![None; function.sites.len()],
            bindings: vec![None; function.bindings.len()],
            declared: Vec::new(),
            exits: Vec::new(),
            linked,
        }
    }
}

pub(super) struct Lowering<'a> {
    out: Emitter,
    frame: Frame,
    /// How many calls the frame lies in.
    depth: usize,
    /// How many calls have been inlined.
    inlined: u32,
    /// Other names for the formats that are chosen at launch.
    formats: &'a [(String, String)],
    /// Kept from pass to pass, since what a pass learns can hold a closure.
    closures: &'a mut Vec<ClosureCode>,
    symbols: Vec<generics::Symbol>,
}

impl Emit for Lowering<'_> {
    fn emitter(&mut self) -> &mut Emitter {
        &mut self.out
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn new(
        out: Emitter,
        linked: &Rc<Linked>,
        formats: &'a [(String, String)],
        closures: &'a mut Vec<ClosureCode>,
    ) -> Self {
        Self {
            out,
            frame: Frame::new(Rc::clone(linked), None),
            depth: 0,
            inlined: 0,
            formats,
            closures,
            symbols: Vec::new(),
        }
    }

    /// Attributes what follows to `site`.
    fn at(&mut self, site: SiteId) {
        let Frame { linked, call, locs, .. } = &mut self.frame;
        let origins = &mut self.out.function.origins;
        self.out.loc = *locs[site].get_or_insert_with(|| {
            let location = linked.function.location(site);
            let caller = call.filter(|_| linked.id == Linked::ELSEWHERE).map(|call| &origins[call]);
            let (function, site) = caller.map_or((linked.id, site), |caller| (caller.function, caller.site));
            Loc::push(origins, Origin { location, call: *call, function, site, keeps_window: false })
        });
    }

    fn link(&self, link: LinkId) -> Link {
        self.frame.linked.links[link].clone()
    }

    fn binding(&self, binding: BindingId) -> &syntax::Binding {
        &self.frame.linked.function.bindings[binding]
    }

    /// The user's name for the variable that `place` lies in, or nothing.
    fn name_of(&self, place: &syntax::Expr) -> String {
        place.root().map(|binding| self.binding(binding).name.clone()).unwrap_or_default()
    }

    /// The name under which a launch chooses the format that the user calls `written`.
    fn format_name(&self, written: &str) -> String {
        self.formats.iter().find(|(from, _)| from == written).map_or(written, |(_, to)| to).into()
    }

    /// The scalar that a written type names, which is [`Ty::Unknown`] for an alias that the macro cannot see.
    fn scalar_type(&self, ty: &Type) -> Option<Ty> {
        match ty {
            Type::Scalar(ty) => Some(*ty),
            Type::Named { link: Some(link), .. } => match self.link(*link) {
                Link::Scalar(ty) => Some(ty),
                _ => Some(Ty::Unknown),
            },
            _ => None,
        }
    }

    /// Applies a written type to a value.
    fn annotate(&mut self, value: Value, ty: &Type) -> Value {
        self.out.check_written_type(&value, ty);
        match (value, ty) {
            (Value::Reference(alias, inner), Type::Reference { to, .. }) => {
                Value::Reference(alias, Box::new(self.annotate(*inner, to)))
            }
            (Value::Array(len, first), Type::Array(item)) => Value::Array(len, Box::new(self.annotate(*first, item))),
            (Value::Struct(kind, fields), Type::Tuple(types)) if fields.len() == types.len() => {
                Value::Struct(kind, fields.into_iter().zip(types).map(|(field, ty)| self.annotate(field, ty)).collect())
            }
            (Value::Unknown, Type::Scalar(ty)) => Value::Scalar(Expr::Cast(Ty::Unknown, *ty, Box::new(Expr::UNKNOWN))),
            (Value::Scalar(expr), _) => {
                if let Some(ty) = self.scalar_type(ty) {
                    self.out.same_type(&expr, &Expr::Const(0, ty));
                }
                Value::Scalar(expr)
            }
            (value, _) => value,
        }
    }
}
