//! How each operation on a slot of DST spreads garbage.

use tt_kernel_ir::Arch;
use tt_kernel_ir::elements::{Axis, Mask, Rule};

use super::Site;
use super::origin::{GarbageOrigin, Source};
use super::tile::{Known, TileMarks};

/// An operand, with what is known of its values if another operand's garbage makes that matter.
#[derive(Clone, Debug, Default)]
pub(crate) struct Factor {
    pub marks: TileMarks,
    pub known: Known,
}

impl Factor {
    fn moved(&self, to: impl Fn(Mask) -> Mask) -> Self {
        Self { marks: self.marks.moved(&to), known: Known { zero: to(self.known.zero), other: to(self.known.other) } }
    }

    pub fn transposed(&self) -> Self {
        self.moved(Mask::transposed)
    }

    /// The same as a condition that is turned round.
    fn negated(&self) -> Self {
        Self { marks: self.marks.clone(), known: Known { zero: self.known.other, other: self.known.zero } }
    }

    /// The elements that are certain to let garbage through, and those that may.
    fn passes(&self) -> [Mask; 2] {
        let garbage = self.marks.all();
        [self.known.other & !garbage | self.marks.certain(), !self.known.zero | garbage]
    }
}

/// Adds to `result` the garbage of `marks` that `factor` lets through. `combine` takes some garbage and some elements
/// of the factor, and gives the results in which the two meet.
fn pass(result: &mut TileMarks, marks: &TileMarks, factor: &Factor, combine: impl Fn(Mask, Mask) -> Mask, site: Site) {
    if marks.is_empty() {
        return;
    }
    let [certain, possible] = factor.passes();
    for &(origin, mask) in marks.layers() {
        result.add_spread(&(origin, mask), combine(mask, certain), site);
        result.add_spread(&(GarbageOrigin { is_certain: false, ..origin }, mask), combine(mask, possible), site);
    }
}

/// Adds the garbage of a product, element by element.
fn multiply(result: &mut TileMarks, a: &Factor, b: &Factor, site: Site) {
    pass(result, &a.marks, b, |garbage, factor| garbage & factor, site);
    pass(result, &b.marks, a, |garbage, factor| garbage & factor, site);
}

/// Adds garbage that each goes to some other elements.
fn spread(result: &mut TileMarks, marks: &TileMarks, to: impl Fn(Mask) -> Mask, site: Site) {
    for layer in marks.layers() {
        result.add_spread(layer, to(layer.1), site);
    }
}

/// The garbage of the values and of the indices that a sort leaves, given that of its four slots.
///
/// An element may go wherever `reach` says, in either slot. A garbage value also decides where the others go.
pub(crate) fn sorted(slots: [&TileMarks; 4], reach: impl Fn(Mask) -> Mask, site: Site) -> [TileMarks; 2] {
    let mut values = TileMarks::default();
    for marks in &slots[..2] {
        spread(&mut values, marks, &reach, site);
    }
    let mut indices = values.clone();
    for marks in &slots[2..] {
        for &(origin, mask) in marks.layers() {
            // The values decide which of these places it goes to.
            indices.add_spread(&(GarbageOrigin { is_certain: false, ..origin }, mask), reach(mask), site);
        }
    }
    [values, indices]
}

/// The garbage in a slot of DST. The default is what `acquire` yields.
#[derive(Clone, Debug, Default)]
pub(crate) struct SlotMarks {
    pub marks: TileMarks,
    is_written: bool,
    /// The reduction whose mask the packer applies.
    reduced: Option<Axis>,
    /// A column reduction into a fresh slot leaves part of it as it was before `acquire`.
    has_stale_row: bool,
}

impl SlotMarks {
    /// Notes what an operation does to the slot, garbage apart. It comes before [`Self::apply`].
    #[inline(always)]
    pub fn begin(&mut self, rule: Rule, arch: Arch, site: Site) {
        match rule {
            Rule::Copy | Rule::Transpose | Rule::Broadcast(_) | Rule::Sum(_) | Rule::Fill => *self = Self::default(),
            // The marks stay for now, since a slot may be copied to itself.
            Rule::CopySlot => *self = Self { marks: std::mem::take(&mut self.marks), ..Self::default() },
            Rule::ReduceMin(axis) => self.reduce_in_place(axis, site),
            Rule::ReduceSum(axis) | Rule::ReduceMax(axis) => {
                self.reduced = Some(axis);
                self.has_stale_row |= arch == Arch::Blackhole && axis == Axis::Column && !self.is_written;
            }
            Rule::Function | Rule::Combine | Rule::VectorProduct | Rule::Mask | Rule::Select => {
                self.read_by_vector_unit(site);
            }
            Rule::TransposeSlot | Rule::Product(_) | Rule::SlotSum | Rule::SlotProduct | Rule::Matmul { .. } => {}
        }
        self.is_written = true;
    }

    /// The vector unit leaves partial results beside the final ones, and which depends on how Metalium was built.
    fn reduce_in_place(&mut self, axis: Axis, site: Site) {
        self.reduced = Some(axis);
        let before = std::mem::take(&mut self.marks);
        spread(&mut self.marks, &before, |mask| mask.reduced(axis), site);
        self.marks.add(GarbageOrigin::new(Source::PartialMinimum).read_at(site), !self.results());
    }

    #[inline(always)]
    pub fn read_by_vector_unit(&mut self, site: Site) {
        const ODD_COLUMNS: u32 = 0xAAAA_AAAA;
        if std::mem::take(&mut self.has_stale_row) {
            let mut row = Mask::NONE;
            row.0[16] = ODD_COLUMNS;
            self.marks.add(GarbageOrigin::new(Source::Dst).read_at(site), row);
        }
    }

    /// Spreads the garbage of an operation's operands, which start with the slot itself if [`Rule::replaces_marks`].
    pub fn apply(&mut self, rule: Rule, operands: &[Factor], site: Site) {
        if rule.replaces_marks() {
            self.marks = TileMarks::default();
        }
        let result = &mut self.marks;
        let both = |garbage: Mask, factor: Mask| garbage & factor;
        match (rule, operands) {
            (Rule::Transpose | Rule::TransposeSlot, [a]) => *result = a.marks.moved(Mask::transposed),
            (Rule::Broadcast(axis), [a]) => spread(result, &a.marks, |mask| mask.repeated(Some(axis)), site),
            (Rule::CopySlot, [a]) => result.clone_from(&a.marks),
            // `begin` has done it, since it makes garbage even of a slot that had none.
            (Rule::ReduceMin(_), []) => {}
            (Rule::Sum(axis), [a, b]) => {
                result.merge(&a.marks);
                spread(result, &b.marks, |mask| mask.repeated(axis), site);
            }
            (Rule::Product(axis), [a, b]) => {
                pass(result, &a.marks, &b.moved(|mask| mask.repeated(axis)), both, site);
                pass(result, &b.marks, a, |garbage, factor| garbage.repeated(axis) & factor, site);
            }
            (Rule::SlotProduct | Rule::VectorProduct, [a, b]) => multiply(result, a, b, site),
            (Rule::Matmul { transposed: true }, [a, b]) => self.add_product(a, &b.transposed(), site),
            (Rule::Matmul { .. }, [a, b]) => self.add_product(a, b, site),
            (Rule::ReduceSum(axis), [data, scaler]) => {
                let mut terms = TileMarks::default();
                multiply(&mut terms, data, &scaler.moved(|mask| mask.weighed(axis)), site);
                if axis == Axis::Scalar {
                    let columns = Factor { marks: std::mem::take(&mut terms), known: Known::default() };
                    multiply(&mut terms, &columns, &scaler.moved(Mask::weighed_again), site);
                }
                spread(result, &terms, |mask| mask.reduced(axis), site);
            }
            (Rule::ReduceMax(axis), [data, scaler]) => {
                spread(result, &data.marks, |mask| mask.reduced(axis), site);
                spread(result, &scaler.marks, |mask| mask.weighed(axis).reduced(axis), site);
            }
            (Rule::Mask, [values, condition]) => {
                result.merge(&condition.marks);
                pass(result, &values.marks, condition, both, site);
            }
            (Rule::Select, [condition, then, otherwise]) => {
                result.merge(&condition.marks);
                pass(result, &then.marks, condition, both, site);
                pass(result, &otherwise.marks, &condition.negated(), both, site);
            }
            (Rule::Copy | Rule::SlotSum | Rule::Fill | Rule::Function | Rule::Combine, _) => {
                for operand in operands {
                    result.merge(&operand.marks);
                }
            }
            (
                Rule::Transpose
                | Rule::Broadcast(_)
                | Rule::CopySlot
                | Rule::TransposeSlot
                | Rule::ReduceMin(_)
                | Rule::Sum(_)
                | Rule::Product(_)
                | Rule::SlotProduct
                | Rule::VectorProduct
                | Rule::Matmul { .. }
                | Rule::ReduceSum(_)
                | Rule::ReduceMax(_)
                | Rule::Mask
                | Rule::Select,
                _,
            ) => unreachable!("an operation has the operands that its row of the table lists"),
        }
    }

    /// Adds the garbage of a matrix product.
    pub fn add_product(&mut self, a: &Factor, b: &Factor, site: Site) {
        pass(&mut self.marks, &a.marks, b, |garbage, factor| garbage.times(&factor), site);
        pass(&mut self.marks, &b.marks, a, |garbage, factor| factor.times(&garbage), site);
    }

    /// The elements that hold results.
    pub fn results(&self) -> Mask {
        self.reduced.map_or(Mask::ALL, |axis| Mask::ALL.reduced(axis))
    }

    /// The garbage that a pack takes out. `shares_exponents` says that it rounds each element by its neighbours.
    pub fn pack(&self, arch: Arch, shares_exponents: bool, site: Site) -> TileMarks {
        let kept = self.reduced.map_or(Mask::ALL, |axis| Mask::packed(axis, arch == Arch::Blackhole));
        let mut packed = TileMarks::default();
        spread(
            &mut packed,
            &self.marks,
            |mask| if shares_exponents { (mask & kept).in_blocks() } else { mask & kept },
            site,
        );
        packed
    }
}
