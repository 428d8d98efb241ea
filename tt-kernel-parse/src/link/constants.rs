//! The link for a constant: its value, its body if that must be inlined, or a symbol if it has no value yet.

use std::rc::Rc;

use syn::{BinOp as Operator, Expr};
use tt_kernel_ir::Direction;
use tt_kernel_ir::ir::Shape;
use tt_kernel_ir::scalar::{BinOp, Ty, UNKNOWN, Word, from_float};
use tt_kernel_ir::syntax::{self, ExprKind, Link, LinkId, MethodName};

use super::evaluate::{Outcome, fits_a_core};
use super::members::Member;
use super::terms::{Bindings, Term};
use super::types::{Meaning, PathView};
use super::{Context, Linker};
use crate::FunctionKind;
use crate::tree::{Body, Definition, ItemKind, Miss, Namespace, Syntax};

impl Linker {
    /// `body` and `link` are the function and the link that name the constant.
    pub(super) fn constant_link(
        self: &Rc<Self>,
        path: &syn::ExprPath,
        context: &Context,
        (body, link): (&Body, LinkId),
    ) -> Link {
        match self.constant(PathView::of(path), context) {
            Link::Symbol(_, Ty::Unknown) if !is_number(&body.syntax, link) => Link::Unknown,
            Link::Constant(Shape::Scalar(ty), words)
                if body.kind != FunctionKind::Constant && !fits_a_core(ty, words[0]) =>
            {
                scalar(ty, UNKNOWN)
            }
            link => link,
        }
    }

    fn constant(self: &Rc<Self>, path: PathView<'_>, context: &Context) -> Link {
        let name = &path.name();
        let member = match self.meaning(path, Namespace::Values, context) {
            Meaning::Generic(generic, value) => {
                let Some(Term::Scalar(ty)) = generic.ty.map(|ty| self.term(&ty, context)) else { return Link::Unknown };
                return match value {
                    Term::Parameter { name, .. } => Link::Symbol(name, ty),
                    Term::Number(word) => scalar(ty, word),
                    _ => scalar(ty, UNKNOWN),
                };
            }
            Meaning::Defined(Ok(Definition::Item(declared))) if declared.item.kind == ItemKind::Constant => {
                Member { declared, generics: Bindings::default() }
            }
            Meaning::Defined(Ok(Definition::Item(_))) => return self.unit_value(path, name, context),
            Meaning::Defined(Ok(Definition::Variant(_, name))) => return self.unit_value(path, &name, context),
            Meaning::Defined(Ok(Definition::Standard(path))) => {
                let float = path.first().and_then(|module| Ty::from_name(module));
                return float.map_or(Link::Unknown, |ty| of_primitive(ty, name));
            }
            Meaning::Defined(Err(Miss::Unknown(key))) => return self.unresolved_symbol(key, path, context),
            Meaning::Defined(_) => return Link::Unknown,
            Meaning::Member(owner, named) => {
                if self.own_type(&owner).is_some_and(|ty| ty.is_enum && ty.tag_of(name).is_some()) {
                    return self.unit_value(path, name, context);
                }
                if let Term::Parameter { name: parameter, .. } = &owner {
                    return self.of_parameter(&owner, parameter, path, context);
                }
                let is_of_prelude = named.as_ref().is_none_or(|named| self.tree.is_in_tt_kernel(named.module));
                if let Some(link) = self.of_prelude(&owner, name).filter(|_| is_of_prelude) {
                    return link;
                }
                match self.member(&owner, named.as_ref(), name, Namespace::Values, context.scope) {
                    Some(member) => member,
                    None => return Link::Unknown,
                }
            }
        };
        self.item_link(&member, path, context)
    }

    /// An associated constant of a number, a page, a mode of DST or `Direction`.
    pub(super) fn of_prelude(self: &Rc<Self>, owner: &Term, name: &str) -> Option<Link> {
        let known = match (owner, name) {
            (Term::Scalar(ty), _) => {
                return Some(of_primitive(*ty, name)).filter(|link| !matches!(link, Link::Unknown));
            }
            (Term::Named(ty, _), "ALL") if ty == "Direction" => {
                let shape = Shape::Array(Box::new(self.shape(owner)?), Direction::ALL.len() as u32);
                return Some(Link::Constant(shape, Direction::ALL.map(|side| side as Word).into()));
            }
            (Term::Own(..), _) => return None,
            (_, "IS_ROW") => owner.page().row,
            (_, "WIDE" | "FULL") => owner.flag(),
            _ => return None,
        };
        match owner {
            Term::Parameter { name: owner, .. } if known.is_none() => {
                Some(Link::Symbol(format!("{owner}::{name}"), Ty::Bool))
            }
            _ => known.map(|flag| scalar(Ty::Bool, flag.into())),
        }
    }

    /// A unit struct, or the variant `name` if it has no fields.
    fn unit_value(self: &Rc<Self>, path: PathView<'_>, name: &str, context: &Context) -> Link {
        let Some(shape @ Shape::Own(ty, _)) = self.shape(&self.type_of_value(path, context)) else {
            return Link::Unknown;
        };
        let Some(tag) = ty.tag_of(name).filter(|tag| ty.variant(*tag).fields.is_empty()) else { return Link::Unknown };
        let words = (0..shape.types().len()).map(|at| if at == 0 { tag as Word } else { 0 }).collect();
        Link::Constant(shape, words)
    }

    fn item_link(self: &Rc<Self>, Member { declared, generics }: &Member, path: PathView<'_>, user: &Context) -> Link {
        let Some(Syntax::Constant(ty, body)) = self.tree.syntax(declared) else { return Link::Unknown };
        let context = self.context_of(declared, generics.clone());
        let ty = self.term(ty, &context);
        let arguments = generics.values();
        let outcome =
            body.as_ref().map(|body| (body, self.outcome(declared, &arguments, || self.evaluate(body, &ty, &context))));
        match (outcome, ty) {
            (Some((_, Outcome::Scalar(ty, word))), _) => scalar(ty, word),
            (Some((body, Outcome::Inline)), _) => {
                let (linker, body) = (Rc::clone(self), Rc::clone(body));
                Link::Helper(Rc::new(move || linker.linked(&body, None, &context)))
            }
            (_, Term::Scalar(ty)) if ty.is_float() || !arguments.is_empty() => scalar(ty, UNKNOWN),
            (_, Term::Scalar(ty)) => Link::Symbol(self.item_symbol(declared, path, user), ty),
            _ => Link::Unknown,
        }
    }

    /// The length of an array, or the value of a const parameter.
    pub(super) fn number(self: &Rc<Self>, expr: &Expr, context: &Context) -> Term {
        let word = |expr| if let Term::Number(word) = self.number(expr, context) { Some(word) } else { None };
        let evaluate = || match expr {
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(int), .. }) => {
                Some(Term::Number(int.base10_digits().parse().ok()?))
            }
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(flag), .. }) => Some(Term::Number(flag.value.into())),
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                Some(self.number(expr, context))
            }
            Expr::Block(block) => match &block.block.stmts[..] {
                [syn::Stmt::Expr(expr, None)] => Some(self.number(expr, context)),
                _ => None,
            },
            Expr::Path(path) => Some(self.named_number(PathView::of(path), context)),
            Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) => {
                Some(Term::Number(word(expr)?.checked_neg()?))
            }
            Expr::Cast(cast) => match self.term(&cast.ty, context) {
                Term::Scalar(ty) if !ty.is_float() && ty != Ty::Unknown => {
                    word(&cast.expr).filter(|word| (ty.limits().0..=ty.limits().1).contains(word)).map(Term::Number)
                }
                _ => None,
            },
            // rustc refuses an overflow, so these give the same in every type.
            Expr::Binary(binary) => {
                let op = match binary.op {
                    Operator::Add(_) => BinOp::Add,
                    Operator::Sub(_) => BinOp::Sub,
                    Operator::Mul(_) => BinOp::Mul,
                    Operator::Div(_) => BinOp::Div,
                    Operator::Rem(_) => BinOp::Rem,
                    _ => return None,
                };
                let small = |expr| word(expr).filter(|word| i64::try_from(*word).is_ok());
                op.apply(Ty::I64, small(&binary.left)?, small(&binary.right)?).ok().map(Term::Number)
            }
            _ => None,
        };
        self.step(evaluate).unwrap_or(Term::Unknown)
    }

    pub(super) fn named_number(self: &Rc<Self>, path: PathView<'_>, context: &Context) -> Term {
        if let Meaning::Generic(_, value) = self.meaning(path, Namespace::Values, context) {
            return value;
        }
        match self.constant(path, context) {
            Link::Constant(Shape::Scalar(ty), words) if !ty.is_float() && words[0] != UNKNOWN => Term::Number(words[0]),
            Link::Symbol(name, ty) if ty != Ty::Unknown => Term::Parameter { name, is_format: false },
            _ => Term::Unknown,
        }
    }
}

pub(super) fn scalar(ty: Ty, word: Word) -> Link {
    Link::Constant(Shape::Scalar(ty), vec![word])
}

fn of_float(ty: Ty, name: &str) -> Option<f64> {
    macro_rules! values {
        ($($own:ident)*; $($mathematical:ident)*) => {
            match name {
                $(stringify!($own) => (f32::$own, f64::$own),)*
                $(stringify!($mathematical) => (std::f32::consts::$mathematical, std::f64::consts::$mathematical),)*
                _ => return None,
            }
        };
    }
    let (narrow, wide) = values! {
        INFINITY NEG_INFINITY NAN EPSILON MIN_POSITIVE MIN MAX;
        PI TAU E SQRT_2 LN_2 LN_10 LOG2_E LOG10_E FRAC_1_SQRT_2 FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_4
    };
    Some(if ty == Ty::F32 { narrow.into() } else { wide })
}

/// `u32::MAX` and its like.
fn of_primitive(ty: Ty, name: &str) -> Link {
    match name {
        _ if ty.is_float() => of_float(ty, name).map_or(Link::Unknown, |value| scalar(ty, from_float(value))),
        // The launch takes these from the host, whose `usize` is wider than a core's.
        _ if matches!(ty, Ty::Usize | Ty::Isize | Ty::Unknown) => Link::Unknown,
        "MIN" => scalar(ty, ty.limits().0),
        "MAX" => scalar(ty, ty.limits().1),
        "BITS" => scalar(Ty::U32, ty.bits().into()),
        _ => Link::Unknown,
    }
}

/// Whether the way in which a function uses a constant shows that it is a number or a `bool`.
fn is_number(function: &syntax::Function, link: LinkId) -> bool {
    use tt_kernel_ir::dsl::Intrinsic::{DivCeil, Reserve, Wait};
    let is_it = |expr: &syntax::Expr| matches!(expr.kind, ExprKind::Constant(found) if found == link);
    let is_literal = |expr: &syntax::Expr| matches!(expr.kind, ExprKind::Int(..) | ExprKind::Typed(..));
    let uses_it = |kind: &ExprKind| match kind {
        ExprKind::Binary(BinOp::Eq | BinOp::Ne | BinOp::Lt | BinOp::Le | BinOp::Gt | BinOp::Ge, a, b) => {
            is_it(a) && is_literal(b) || is_it(b) && is_literal(a)
        }
        ExprKind::Binary(_, a, b) | ExprKind::And(a, b) | ExprKind::Or(a, b) => is_it(a) || is_it(b),
        ExprKind::Unary(_, a) | ExprKind::If { condition: a, .. } => is_it(a),
        ExprKind::Range { start, end, .. } => start.iter().chain(end).any(|bound| is_it(bound)),
        ExprKind::Method(call) => {
            matches!(call.name, MethodName::Intrinsic(Wait | Reserve | DivCeil))
                && call.link.is_none()
                && call.arguments.iter().any(is_it)
        }
        _ => false,
    };
    let is_result = matches!(&function.body.kind, ExprKind::Block { tail: Some(tail), .. } if is_it(tail));
    let mut bodies = function.closures.iter().map(|closure| &closure.body).chain([&function.body]);
    is_result && matches!(function.result, syntax::Type::Scalar(_)) || bodies.any(|body| body.contains(&uses_it))
}
