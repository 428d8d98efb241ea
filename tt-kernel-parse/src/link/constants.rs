//! The value of a constant, or a symbol for one that has none yet.
//!
//! A constant is parsed as a function, and is lowered and run on its own. If that works, its value is known. If it
//! needs a generic parameter, it is inlined. If it uses Rust outside the subset, it is a symbol.

use std::rc::Rc;

use syn::{BinOp as Operator, Expr};
use tt_kernel_ir::Direction;
use tt_kernel_ir::ir::{self, Op, ParamKind, Shape};
use tt_kernel_ir::machine::{Bytecode, Machine, Stop};
use tt_kernel_ir::scalar::{BinOp, Ty, UNKNOWN, Word, from_float};
use tt_kernel_ir::syntax::{self, ExprKind, Link, LinkId, MethodName};
use tt_kernel_lower::{FunctionSource, lower};

use super::members::Member;
use super::terms::{Bindings, Term};
use super::types::{Meaning, PathView};
use super::{Context, Linker};
use crate::tree::{Body, Declared, Definition, ItemKind, Miss, Namespace, Syntax};

/// The rounds of loops that a `const` function may take.
const MAX_ROUNDS: u64 = 10_000;

/// What running a constant has shown.
#[derive(Clone, Copy)]
enum Outcome {
    Scalar(Ty, Word),
    /// It has several parts, or depends on a symbol.
    Inline,
    Unreadable,
}

#[derive(Default)]
pub(super) struct Constants {
    /// By constant and generic arguments. One that is being run has none yet.
    outcomes: Vec<(Declared, Vec<Term>, Option<Outcome>)>,
    /// What each symbol for an unreadable constant stands for, and its name.
    symbols: Vec<(String, String)>,
}

impl Linker {
    /// `mention` is the function and the link that name the constant.
    pub(super) fn constant_link(
        self: &Rc<Self>,
        path: &syn::ExprPath,
        context: &Context,
        mention: (&syntax::Function, LinkId),
    ) -> Link {
        match self.constant(PathView::of(path), context) {
            Link::Symbol(_, Ty::Unknown) if !is_number(mention) => Link::Unknown,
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
            Meaning::Defined(Err(Miss::Unknown(key))) => return self.symbol(key, path, Ty::Unknown),
            Meaning::Defined(_) => return Link::Unknown,
            Meaning::Member(owner, named) => {
                if self.own_type(&owner).is_some_and(|ty| ty.is_enum && ty.tag_of(name).is_some()) {
                    return self.unit_value(path, name, context);
                }
                match (self.of_prelude(&owner, name), &owner) {
                    (Some(link), _) => return link,
                    (None, Term::Parameter { name: owner, .. }) => return self.of_parameter(owner, name, context),
                    (None, _) => match self.member(&owner, named.as_ref(), name, Namespace::Values, context.scope) {
                        Some(member) => member,
                        None => return Link::Unknown,
                    },
                }
            }
        };
        self.item_link(&member, path)
    }

    /// An associated constant of a number, a page, a mode of DST or `Direction`.
    fn of_prelude(self: &Rc<Self>, owner: &Term, name: &str) -> Option<Link> {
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
            Term::Parameter { .. } if name != "IS_ROW" => None,
            Term::Parameter { name: owner, .. } if known.is_none() => {
                Some(Link::Symbol(format!("{owner}::{name}"), Ty::Bool))
            }
            _ => known.map(|flag| scalar(Ty::Bool, flag.into())),
        }
    }

    /// `T::NAME`, which has the type that its trait gives it.
    fn of_parameter(self: &Rc<Self>, owner: &str, name: &str, context: &Context) -> Link {
        let declared = self.trait_members(&self.tree.modules_with_impls(&[self.own, context.scope]), name);
        let ty = match &declared[..] {
            [] if matches!(name, "WIDE" | "FULL") => Term::Scalar(Ty::Bool),
            [only] => match self.tree.syntax(only) {
                Some(Syntax::Constant(ty, _)) => {
                    self.term(ty, &Context { scope: only.module, generics: Rc::default() })
                }
                _ => Term::Unknown,
            },
            _ => Term::Unknown,
        };
        match ty {
            Term::Scalar(ty) if ty.is_float() => scalar(ty, UNKNOWN),
            Term::Scalar(ty) => Link::Symbol(format!("{owner}::{name}"), ty),
            _ => Link::Unknown,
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

    fn item_link(self: &Rc<Self>, Member { declared, generics }: &Member, path: PathView<'_>) -> Link {
        let Some(Syntax::Constant(ty, body)) = self.tree.syntax(declared) else { return Link::Unknown };
        let context = self.context_of(declared, generics.clone());
        let ty = self.term(ty, &context);
        let arguments = generics.values();
        let outcome =
            body.as_ref().map(|body| (body, self.outcome(declared, &arguments, || self.run(body, &ty, &context))));
        match (outcome, ty) {
            (Some((_, Outcome::Scalar(ty, word))), _) => scalar(ty, word),
            (Some((body, Outcome::Inline)), _) => {
                let (linker, body) = (Rc::clone(self), Rc::clone(body));
                Link::Helper(Rc::new(move || linker.linked(&body, None, &context)))
            }
            (_, Term::Scalar(ty)) if ty.is_float() || !arguments.is_empty() => scalar(ty, UNKNOWN),
            (_, Term::Scalar(ty)) => self.symbol(format!("{:p}", Rc::as_ptr(&declared.item)), path, ty),
            _ => Link::Unknown,
        }
    }

    fn outcome(&self, declared: &Declared, arguments: &[Term], run: impl FnOnce() -> Outcome) -> Outcome {
        let is_this = |(known, values, _): &&mut (Declared, Vec<Term>, _)| known == declared && values == arguments;
        if let Some((.., outcome)) = self.constants.borrow_mut().outcomes.iter_mut().find(is_this) {
            // If it has none yet, it needs itself.
            return *outcome.get_or_insert(Outcome::Unreadable);
        }
        let at = self.constants.borrow().outcomes.len();
        self.constants.borrow_mut().outcomes.push((declared.clone(), arguments.to_vec(), None));
        let outcome = self.step(|| Some(run())).unwrap_or(Outcome::Unreadable);
        *self.constants.borrow_mut().outcomes[at].2.get_or_insert(outcome)
    }

    fn run(self: &Rc<Self>, body: &Body, ty: &Term, context: &Context) -> Outcome {
        let source =
            FunctionSource { linked: self.linked(body, None, context), params: Vec::new(), formats: Vec::new() };
        let mut refusals = Vec::new();
        let function = lower(source, &mut refusals);
        let is_symbolic = function.params.iter().any(|param| matches!(param.kind, ParamKind::Symbol(_)));
        match (result_of(&function), ty) {
            _ if !refusals.is_empty() => Outcome::Unreadable,
            _ if is_symbolic => Outcome::Inline,
            (Some(Some(word)), Term::Scalar(ty)) if word != UNKNOWN => Outcome::Scalar(*ty, word),
            (None, _) | (_, Term::Scalar(_)) => Outcome::Unreadable,
            (Some(_), _) => Outcome::Inline,
        }
    }

    /// The symbol for the constant that `key` stands for. It is named as its first mention is, if that name is free.
    fn symbol(&self, key: String, path: PathView<'_>, ty: Ty) -> Link {
        let symbols = &mut self.constants.borrow_mut().symbols;
        if let Some((_, name)) = symbols.iter().find(|(known, _)| *known == key) {
            return Link::Symbol(name.clone(), ty);
        }
        let mut name = path.names().join("::");
        while self.parameters.get(&name).is_some() || symbols.iter().any(|(_, known)| *known == name) {
            name.push('\'');
        }
        symbols.push((key, name.clone()));
        Link::Symbol(name, ty)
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

fn scalar(ty: Ty, word: Word) -> Link {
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

/// The first result of a function, if it runs to its end.
fn result_of(function: &ir::Function) -> Option<Option<Word>> {
    let code = Bytecode::compile(function);
    let mut machine = Machine::new(&code);
    let mut rounds = MAX_ROUNDS;
    loop {
        match machine.run(&mut rounds) {
            Stop::End => return Some(function.results.first().map(|result| machine.var(*result))),
            Stop::Effect(effect) if !matches!(effect.op, Op::Fail(_) | Op::Opaque { .. }) => {
                if let Some(Err(_)) = machine.check_bounds(&effect.op) {
                    return None;
                }
            }
            _ => return None,
        }
    }
}

/// Whether the way in which a function uses a constant shows that it is a number or a `bool`.
fn is_number((function, link): (&syntax::Function, LinkId)) -> bool {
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
