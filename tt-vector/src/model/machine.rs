//! The registers and flags, and what each instruction does to them.
//!
//! Everything here is inlined into its caller, so that its loops are compiled for the caller's instruction set.

use tt_kernel_ir::Arch;

use super::fast_mad::{Form, multiply_add};
use super::sizes::{Sizes, multiply_add_moderate};
use super::{ELEMENTS, Input};
use crate::instruction::{Half, Instruction, Placement, Register};
use crate::operation::{ONE, Operation, SIGN, Test, flush};
use crate::routine::Routine;

/// How multiply-adds are computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arithmetic {
    Definition,
    Integers,
    /// The host has a fused multiply-add, which mostly gives the same result.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    FusedFloats,
}

/// A routine, and the tile to run it on.
pub(super) struct Job<'a> {
    pub routine: &'a Routine,
    pub inputs: &'a [Input<'a>],
    pub outputs: &'a mut [[u32; ELEMENTS]],
    /// At least this many of the first elements are computed.
    pub elements: usize,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes<const N: usize>([u32; N]);

struct Machine<'a, const N: usize> {
    arch: Arch,
    arithmetic: Arithmetic,
    registers: [&'a mut [u32; N]; 15],
    /// Those of each register, if they are known.
    sizes: [Option<Sizes>; 15],
    /// An instruction computes into this, which then changes places with its destination.
    result: &'a mut [u32; N],
    /// All ones in each enabled lane, while `is_predicated`.
    enabled: &'a mut [u32; N],
    is_predicated: bool,
    /// Without any, as after most tests for special values, instructions do nothing until all are enabled again.
    has_enabled_lanes: bool,
}

impl Job<'_> {
    /// Runs it on registers of `N` lanes.
    #[inline(always)]
    pub fn run<const N: usize>(mut self, arithmetic: Arithmetic) {
        let routine = self.routine;
        let mut storage = [Lanes([0; N]); 17];
        let [result, enabled, registers @ ..] = storage.each_mut().map(|lanes| &mut lanes.0);
        let arch = routine.target.arch;
        let mut machine = Machine {
            arch,
            arithmetic,
            registers,
            sizes: [None; 15],
            result,
            enabled,
            is_predicated: false,
            has_enabled_lanes: true,
        };
        for (register, bits) in [(Register::ZERO, 0), (Register::ONE, ONE), (Register::MINUS_ONE, ONE | SIGN)] {
            machine.write_constant(register, bits);
        }

        let rounds = (0..self.elements).step_by(N * routine.ways).map(|first| (first, &routine.body));
        for (first, instructions) in [(0, &routine.setup)].into_iter().chain(rounds) {
            let mut rest = &instructions[..];
            while let [instruction, later @ ..] = rest {
                rest = later;
                if machine.is_predicated && !machine.has_enabled_lanes && *instruction != Instruction::EnableAll {
                    continue;
                }
                let next = later.first();
                if let Some((to, bits)) = next.and_then(|next| whole_constant(instruction, next)) {
                    machine.write_constant(to, bits);
                    rest = &later[1..];
                    continue;
                }
                let merged = next.and_then(|next| without_move(instruction, next));
                rest = &later[usize::from(merged.is_some())..];
                machine.step(merged.as_ref().unwrap_or(instruction), &mut self, first);
            }
        }
    }

    fn scalar(&self, param: usize) -> u32 {
        let Input::Scalar(bits) = self.inputs[param] else { unreachable!("it was compiled for a scalar here") };
        bits
    }
}

/// The register and the constant, if two instructions load its halves. One pass over the lanes then does for both.
#[inline(always)]
fn whole_constant(first: &Instruction, second: &Instruction) -> Option<(Register, u32)> {
    let Instruction::LoadImmediate { to, placement: Placement::High, half: Half::Fixed(high) } = *first else {
        return None;
    };
    match *second {
        Instruction::LoadImmediate { to: same, placement: Placement::Low, half: Half::Fixed(low) } if same == to => {
            Some((to, u32::from(high) << 16 | u32::from(low)))
        }
        _ => None,
    }
}

/// One instruction for a move and the one that overwrites the copy, since the model's need not work in place.
#[inline(always)]
fn without_move(first: &Instruction, second: &Instruction) -> Option<Instruction> {
    let Instruction::Apply { operation: Operation::Move, to: copy, from: [original, ..] } = *first else {
        return None;
    };
    match *second {
        Instruction::Apply { operation, to, from } if to == copy && !operation.swaps() => {
            let from = from.map(|register| if register == copy { original } else { register });
            Some(Instruction::Apply { operation, to, from })
        }
        _ => None,
    }
}

/// The lane, and the vector, in which the chip has the element that a page stores at `index`.
///
/// A vector is the even or the odd columns of four rows of a face.
#[inline(always)]
fn position(index: usize) -> (u32, u32) {
    let index = index as u32;
    (index % 64 / 2, index / 64 * 2 + index % 2)
}

impl<const N: usize> Machine<'_, N> {
    /// Way 0 holds the elements from `first` on.
    #[inline(always)]
    fn step(&mut self, instruction: &Instruction, job: &mut Job<'_>, first: usize) {
        let routine = job.routine;
        let to = match *instruction {
            Instruction::Load { to, param, way } => {
                let Input::Slot(slot) = job.inputs[param] else { unreachable!("it was compiled for a slot here") };
                let elements = &slot[first + way * N..][..N];
                let kept = if routine.is_bf16(routine.source.params[param]) { 0xFFFF_0000 } else { u32::MAX };
                fill(
                    self.result,
                    #[inline(always)]
                    |lane| elements[lane] & kept,
                );
                to
            }
            Instruction::Store { from, result, way } => {
                let elements = &mut job.outputs[result][first + way * N..][..N];
                elements.copy_from_slice(self.registers[from.index()]);
                if routine.is_bf16(routine.source.results[result]) {
                    for element in elements {
                        *element = flush(*element) & 0xFFFF_0000;
                    }
                }
                return;
            }
            Instruction::LoadImmediate { to, placement: Placement::High, half: Half::Fixed(high) } => {
                return self.write_constant(to, u32::from(high) << 16);
            }
            Instruction::LoadImmediate { to, placement, half } => {
                self.load_immediate(to, placement, half, job, first);
                to
            }
            Instruction::Lane { to, way } => {
                fill(
                    self.result,
                    #[inline(always)]
                    |lane| 2 * position(first + way * N + lane).0,
                );
                to
            }
            Instruction::Configure { to } => {
                *self.result = *self.registers[0];
                return self.write(to, self.sizes[0]);
            }
            Instruction::Apply { operation: Operation::MultiplyAdd { negates_product, negates_addend }, to, from } => {
                let sizes = self.multiply_add(from, [negates_product, negates_addend]);
                return self.write(to, sizes);
            }
            Instruction::Apply { operation, to, from } => {
                self.apply(operation, from);
                if operation.swaps() && from[1].is_general() {
                    self.leave_other(from);
                }
                to
            }
            Instruction::AddImmediate { to, bf16 } => {
                let constant = [u32::from(bf16) << 16; N];
                let [one, addend] = [&*self.registers[Register::ONE.index()], &*self.registers[to.index()]];
                multiply_add(self.arch, self.arithmetic, Form::Sum, [&constant, one, addend], [0, 0], self.result);
                to
            }
            Instruction::MultiplyImmediate { to, bf16 } => {
                let constant = [u32::from(bf16) << 16; N];
                let [factor, zero] = [&*self.registers[to.index()], &*self.registers[Register::ZERO.index()]];
                multiply_add(self.arch, self.arithmetic, Form::Product, [&constant, factor, zero], [0, 0], self.result);
                to
            }
            Instruction::Test { from, test } => return self.test(from, test),
            Instruction::EnableAll => return self.is_predicated = false,
            Instruction::Nop => return,
        };
        self.write(to, None);
    }

    #[inline(always)]
    fn load_immediate(&mut self, to: Register, placement: Placement, half: Half, job: &Job<'_>, first: usize) {
        let bits = match half {
            Half::Fixed(bits) => u32::from(bits),
            Half::HighOf(param) => job.scalar(param) >> 16,
            Half::LowOf(param) => job.scalar(param) & 0xFFFF,
            Half::Vector { way } => {
                return fill(
                    self.result,
                    #[inline(always)]
                    |lane| position(first + way * N + lane).1,
                );
            }
        };
        let old = &*self.registers[to.index()];
        match placement {
            Placement::High => self.result.fill(bits << 16),
            Placement::Low => fill(
                self.result,
                #[inline(always)]
                |lane| old[lane] & 0xFFFF_0000 | bits,
            ),
            Placement::Unsigned => self.result.fill(bits),
            Placement::Signed => self.result.fill(bits as i16 as u32),
        }
    }

    #[inline(always)]
    fn write_constant(&mut self, to: Register, bits: u32) {
        self.result.fill(bits);
        self.write(to, Some(Sizes::of_all(bits)));
    }

    /// Gives the sizes of the result, if it finds them on the way.
    #[inline(always)]
    fn multiply_add(&mut self, from: [Register; 3], negates: [bool; 2]) -> Option<Sizes> {
        let signs = negates.map(|negates| u32::from(negates) << 31);
        let form = match (from, negates) {
            ([_, Register::ONE | Register::MINUS_ONE, _], _) => Form::Sum,
            ([_, _, Register::ZERO], [_, false]) => Form::Product,
            _ => Form::Any,
        };
        let [x, y, z] = from.map(Register::index);
        let operands = [&*self.registers[x], &*self.registers[y], &*self.registers[z]];
        if self.arithmetic == Arithmetic::FusedFloats {
            let mut sizes = [Sizes::of_all(0); 3];
            for (sizes, register) in sizes.iter_mut().zip([x, y, z]) {
                *sizes = match self.sizes[register] {
                    Some(known) => known,
                    None => *self.sizes[register].insert(Sizes::measure(self.registers[register])),
                };
            }
            if let Some(sizes) = multiply_add_moderate(form, operands, sizes, signs, self.result) {
                return Some(sizes);
            }
        }
        multiply_add(self.arch, self.arithmetic, form, operands, signs, self.result);
        None
    }

    #[inline(always)]
    fn apply(&mut self, operation: Operation, from: [Register; 3]) {
        let arch = self.arch;
        let a = &*self.registers[from[0].index()];
        let b = &*self.registers[from[1].index()];
        // A loop for each operation, so that the choice lies outside it.
        macro_rules! lanewise {
            ($($name:ident $(($immediate:ident))?)*) => {
                match operation {
                    Operation::MultiplyAdd { .. } => unreachable!("`step` runs it"),
                    $(Operation::$name $(($immediate))? => fill(
                        self.result,
                        #[inline(always)]
                        |lane| Operation::$name $(($immediate))?.evaluate(arch, a[lane], b[lane], 0),
                    ),)*
                }
            };
        }
        lanewise! {
            Move Negate Abs IntegerAbs Not Exponent Fraction LeadingZeros ToFloat RoundToBf16 RoundToU8 RoundToU16
            EstimateReciprocal ReplaceExponent(exponent) AddImmediate(number) ShiftBy(places) Shift WithExponent
            WithSign Add Subtract And Or Xor Min Max
        }
    }

    /// Leaves in `from[1]` the operand that a swap has not chosen. `result` holds the one that it has.
    #[inline(always)]
    fn leave_other(&mut self, from: [Register; 3]) {
        let Ok([first, second]) = self.registers.get_disjoint_mut([from[0].index(), from[1].index()]) else { return };
        self.sizes[from[1].index()] = None;
        let all = if self.is_predicated { 0 } else { u32::MAX };
        let [first, chosen, enabled] = [&**first, &*self.result, &*self.enabled];
        for (((second, first), chosen), enabled) in second.iter_mut().zip(first).zip(chosen).zip(enabled) {
            *second ^= (first ^ chosen) & (enabled | all);
        }
    }

    #[inline(always)]
    fn test(&mut self, from: Register, test: Test) {
        let all = if std::mem::replace(&mut self.is_predicated, true) { 0 } else { u32::MAX };
        let (mask, flip) = match test {
            Test::Negative => (SIGN, u32::MAX),
            Test::NotNegative => (SIGN, 0),
            Test::NotZero => (u32::MAX, u32::MAX),
            Test::Zero => (u32::MAX, 0),
        };
        let mut any = 0;
        for (enabled, word) in self.enabled.iter_mut().zip(&*self.registers[from.index()]) {
            *enabled = (*enabled | all) & (u32::from(word & mask == 0).wrapping_neg() ^ flip);
            any |= *enabled;
        }
        self.has_enabled_lanes = any != 0;
    }

    /// Moves the result, which has these `sizes`, to the enabled lanes of `to`.
    #[inline(always)]
    fn write(&mut self, to: Register, sizes: Option<Sizes>) {
        let register = &mut self.registers[to.index()];
        self.sizes[to.index()] = sizes.filter(|_| !self.is_predicated);
        if self.is_predicated {
            for ((old, new), enabled) in register.iter_mut().zip(&*self.result).zip(&*self.enabled) {
                *old = new & enabled | *old & !enabled;
            }
        } else {
            std::mem::swap(register, &mut self.result);
        }
    }
}

#[inline(always)]
fn fill<const N: usize>(lanes: &mut [u32; N], value: impl Fn(usize) -> u32) {
    for (lane, word) in lanes.iter_mut().enumerate() {
        *word = value(lane);
    }
}
