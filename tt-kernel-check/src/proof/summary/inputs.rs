//! The arguments of a launch and the shapes of its tensors, as polynomials.

use tt_kernel_ir::TILE_SIDE;
use tt_kernel_ir::ir::{Axis, Fact, Param, ParamKind, Shape, View};
use tt_kernel_ir::program::{CORE, Draft, LAUNCH};
use tt_kernel_ir::scalar::{Ty, Word};

use crate::proof::algebra::{Atom, Atoms, FLAG, Input, Kind, Poly, Range, Scope, range_of};

pub(crate) struct Inputs<'a> {
    program: &'a Draft,
    /// Inputs that equal something else. With `#[requires(n == a * b)]`, a kernel that reads `n` gets `a * b`.
    equals: Vec<(Atom, Poly)>,
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(program: &'a Draft) -> Self {
        Self { program, equals: Vec::new() }
    }

    /// Whether a formula's parameter is the built-in `core`.
    pub(super) fn is_core(&self, param: &Param) -> bool {
        param.name == CORE && !self.program.arguments.iter().any(|argument| argument.name == CORE)
    }

    fn read(&self, atoms: &mut Atoms, kind: Kind, range: Range) -> Poly {
        let value = atoms.define(kind, Vec::new(), range);
        match self.equals.iter().find(|(atom, _)| value.contains(*atom)) {
            Some((atom, equal)) => value.replace(*atom, equal),
            None => value,
        }
    }

    pub(super) fn core(&self, atoms: &mut Atoms, axis: Axis) -> Poly {
        self.read(atoms, Kind::Input(Input::Core(axis)), Ty::U32.limits())
    }

    /// That the core lies in the rectangle that requirements call `launch`.
    pub(crate) fn core_in_launch(&self, atoms: &mut Atoms) -> Vec<Poly> {
        if self.program.arguments.iter().any(|argument| argument.name == LAUNCH) {
            return Vec::new();
        }
        let within = |(at, axis)| {
            let core = self.core(atoms, axis);
            let [start, end] = [at, at + 1].map(|word| self.word(atoms, LAUNCH, word, Ty::U32.limits()));
            [&core - start, end - core - 1]
        };
        [(0, Axis::X), (2, Axis::Y)].into_iter().flat_map(within).collect()
    }

    pub(super) fn word(&self, atoms: &mut Atoms, name: &str, at: usize, range: Range) -> Poly {
        self.read(atoms, Kind::Input(Input::Word(name.into(), at)), range)
    }

    /// A fact that only the launch knows. Those of a tensor's pages follow from its shape, where the types say how.
    pub(super) fn fact(&self, scope: &mut Scope<'_>, param: &Param, fact: Fact) -> Poly {
        let input = Input::Fact(param.name.clone(), fact);
        let ParamKind::Tensor(_, view, page) = param.kind else {
            return self.read(scope.atoms, Kind::Input(input), Ty::U32.limits());
        };
        let mut other = |fact| self.fact(scope, param, fact);
        let is_of_shard = view == View::Shard && !matches!(fact, Fact::Batches | Fact::Height | Fact::FullWidth);
        let side = Poly::from(Word::from(TILE_SIDE));
        match (fact, page.row) {
            (Fact::Present, _) if param.optional => self.read(scope.atoms, Kind::Input(input), FLAG),
            (Fact::Present, _) => 1.into(),
            (Fact::Width, Some(false)) => other(Fact::Present) * Word::from(page.tile_elements()),
            _ if is_of_shard => self.read(scope.atoms, Kind::Input(input), Ty::U32.limits()),
            (Fact::FirstRow | Fact::FirstColumn | Fact::Slots, _) => 0.into(),
            // All tensors lie on one chip.
            (Fact::Banks, _) => {
                other(Fact::Present) * self.read(scope.atoms, Kind::Size(Input::Banks), Ty::U32.limits())
            }
            (Fact::Pages, _) => other(Fact::Rows) * other(Fact::Columns),
            (Fact::Stride, _) => other(Fact::Columns),
            (Fact::Rows, Some(true)) => other(Fact::Batches) * other(Fact::Height),
            (Fact::Rows, Some(false)) => {
                let batches = other(Fact::Batches);
                let height = other(Fact::Height);
                batches * scope.ceiling(&height, &Word::from(page.tile_rows).into())
            }
            (Fact::Columns, Some(false)) => {
                let width = other(Fact::FullWidth);
                scope.ceiling(&width, &side)
            }
            // An absent tensor has no size, and no other is empty.
            _ if param.optional => self.read(scope.atoms, Kind::Input(input), Ty::U32.limits()),
            _ => self.read(scope.atoms, Kind::Size(input), Ty::U32.limits()),
        }
    }

    /// From now on, a kernel that reads the input `atom` gets `value`. The two must be equal in every launch.
    pub(crate) fn equate(&mut self, atoms: &mut Atoms, atom: Atom, value: Poly) {
        for (_, earlier) in &mut self.equals {
            *earlier = earlier.replace(atom, &value);
        }
        atoms.spend(self.equals.len());
        self.equals.push((atom, value));
    }

    /// Solves one of the equations that `condition` implies for an input. Returns the facts that the input itself gave,
    /// or `None` if there is nothing to solve.
    pub(crate) fn solve(&mut self, atoms: &mut Atoms, condition: &Poly) -> Option<Vec<Poly>> {
        let mut solutions = Vec::new();
        for flag in Poly::common_term(condition.terms()).monomial {
            let definition = atoms.definition(flag);
            let (Kind::IsZero, [equation]) = (&definition.kind, &definition.operands[..]) else { continue };
            for atom in equation.atoms().filter(|atom| self.equals.iter().all(|(known, _)| known != atom)) {
                let (factor, rest) = equation.split(atom);
                if let (Kind::Input(_) | Kind::Size(_), Some(sign @ (1 | -1))) =
                    (&atoms.definition(atom).kind, factor.constant())
                {
                    solutions.push((atom, rest * -sign));
                }
            }
        }
        let best = solutions.iter().find(|(_, value)| value.is_plainly_natural()).or(solutions.first());
        let (atom, value) = best?.clone();
        let least = Word::from(matches!(atoms.definition(atom).kind, Kind::Size(_)));
        let mut facts = vec![&value - least];
        facts.extend(atom.is_flag().then(|| value.not()));
        self.equate(atoms, atom, value);
        Some(facts)
    }
}

/// The values that each word of an argument can have.
pub(super) fn ranges(shape: &Shape) -> Vec<Range> {
    match shape {
        Shape::Tuple(items) => items.iter().flat_map(ranges).collect(),
        Shape::Array(item, len) => ranges(item).repeat(*len as usize),
        Shape::Own(ty, variants) => {
            let tag = ty.is_enum.then_some((0, variants.len().max(1) as Word - 1));
            tag.into_iter().chain(variants.iter().flatten().flat_map(ranges)).collect()
        }
        _ => shape.types().into_iter().map(range_of).collect(),
    }
}
