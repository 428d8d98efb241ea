//! A routine as C++ for the math thread, in the instruction macros of TT-Metalium.

use tt_kernel_ir::Arch;

use crate::instruction::{Half, Instruction, Placement, Register};
use crate::operation::{Operation, Test};
use crate::routine::{FACE_VECTORS, LONGEST_STEP, Routine, SlotPart, VECTORS, steps_over};
use crate::source::Type;

/// The addresses of DST from one slot to the next, and from one vector to the next.
const SLOT_STRIDE: usize = 64;
const VECTOR_STRIDE: usize = 2;

impl Routine {
    /// The variables that [`Self::statements`] read, all `uint32_t`: for each parameter its slot or its bits, and then
    /// the slot of each result.
    pub fn variables(&self) -> Vec<String> {
        let params = (0..self.source.params.len()).map(|param| self.variable(param));
        params.chain((0..self.source.results.len()).map(|result| format!("out{result}"))).collect()
    }

    fn variable(&self, param: usize) -> String {
        format!("{}{param}", if self.scalars.contains(param) { "bits" } else { "in" })
    }

    /// The lines of C++ that run it on one tile, between Metalium's calls that start and end the vector unit's work
    /// on slot 0.
    pub fn statements(&self, part: SlotPart) -> Vec<String> {
        let stride = part.stride();
        let round = stride * self.ways;
        let rows_end = if part.upper_half { VECTORS / 2 } else { VECTORS };
        let end = if part.first_column { rows_end - FACE_VECTORS } else { rows_end };
        let mut lines = Vec::new();
        lines.extend(self.setup.iter().map(|instruction| match instruction {
            // Unlike the form in the loop, this one also turns the flags on.
            Instruction::EnableAll => "TTI_SFPENCC(3, 0, 0, 10);".into(),
            _ => format!("{};", self.spell(instruction, stride)),
        }));
        lines.push("#pragma GCC unroll 0".into());
        lines.push(format!("for (uint32_t vector = 0; vector < {end}; vector += {round}) {{"));
        if part.skips_a_face() {
            let skip = step_over(FACE_VECTORS);
            lines.push(format!("    if (vector == {FACE_VECTORS}) {{ vector += {FACE_VECTORS}; {skip} }}"));
        }
        lines.extend(self.body.iter().map(|instruction| format!("    {};", self.spell(instruction, stride))));
        lines.push(format!("    {}", step_over(round)));
        lines.push("}".into());
        lines
    }

    /// `TTI_` takes constants, and `TT_` puts the instruction together at run time. The ways lie `stride` vectors apart.
    fn spell(&self, instruction: &Instruction, stride: usize) -> String {
        match *instruction {
            Instruction::Load { to, param, way } => {
                self.transfer("LOAD", to, self.source.params[param], &self.variable(param), stride * way)
            }
            Instruction::Store { from, result, way } => {
                self.transfer("STORE", from, self.source.results[result], &format!("out{result}"), stride * way)
            }
            Instruction::LoadImmediate { to: Register(to), placement, half } => {
                let mode = match placement {
                    Placement::High => 0,
                    Placement::Unsigned => 2,
                    Placement::Signed => 4,
                    Placement::Low => 10,
                };
                match half {
                    Half::Fixed(bits) => format!("TTI_SFPLOADI({to}, {mode}, {bits:#06x})"),
                    Half::HighOf(param) => format!("TT_SFPLOADI({to}, {mode}, {} >> 16)", self.variable(param)),
                    Half::LowOf(param) => format!("TT_SFPLOADI({to}, {mode}, {} & 0xffff)", self.variable(param)),
                    Half::Vector { way } => format!("TT_SFPLOADI({to}, {mode}, vector + {})", stride * way),
                }
            }
            Instruction::Lane { to: Register(to), .. } => format!("TTI_SFPMOV(0, 15, {to}, 0)"),
            Instruction::Configure { to: Register(to) } => format!("TTI_SFPCONFIG(0, {to}, 0)"),
            Instruction::Apply { operation, to, from } => spell_operation(operation, to, from),
            Instruction::AddImmediate { to: Register(to), bf16 } => format!("TTI_SFPADDI({bf16:#06x}, {to}, 0)"),
            Instruction::MultiplyImmediate { to: Register(to), bf16 } => format!("TTI_SFPMULI({bf16:#06x}, {to}, 0)"),
            Instruction::Test { from: Register(from), test } => {
                let mode = match test {
                    Test::Negative => 0,
                    Test::NotZero => 2,
                    Test::NotNegative => 4,
                    Test::Zero => 6,
                };
                format!("TTI_SFPSETCC(0, {from}, 0, {mode})")
            }
            Instruction::EnableAll => "TTI_SFPENCC(0, 0, 0, 0)".into(),
            Instruction::Nop => "TTI_SFPNOP".into(),
        }
    }

    /// A load or a store. 32 bits move as an integer, since the chips differ in whether a float's store flushes.
    fn transfer(&self, name: &str, Register(register): Register, ty: Type, slot: &str, vector: usize) -> String {
        let format = if self.is_bf16(ty) { 2 } else { 4 };
        // The address mode that Metalium's init sets to stand still.
        let mode = match self.target.arch {
            Arch::Wormhole => 3,
            Arch::Blackhole => 7,
        };
        format!("TT_SFP{name}({register}, {format}, {mode}, {SLOT_STRIDE} * {slot} + {})", VECTOR_STRIDE * vector)
    }
}

/// Moves on in DST by a power of two of vectors.
fn step_over(vectors: usize) -> String {
    let step = format!("TTI_INCRWC(0, {}, 0, 0);", VECTOR_STRIDE * vectors.min(LONGEST_STEP));
    vec![step; steps_over(vectors)].join(" ")
}

fn spell_operation(operation: Operation, Register(to): Register, from: [Register; 3]) -> String {
    let [a, b, c] = from.map(|register| register.0);
    let usual = |name: &str, immediate: i32, source: u8, mode: u8| {
        format!("TTI_SFP{name}({}, {source}, {to}, {mode})", immediate & 0xFFF)
    };
    let round = |mode: u8| format!("TTI_SFP_STOCH_RND(0, 0, {a}, {a}, {to}, {mode})");
    match operation {
        Operation::MultiplyAdd { negates_product, negates_addend } => {
            format!("TTI_SFPMAD({a}, {b}, {c}, {to}, {})", u8::from(negates_product) + 2 * u8::from(negates_addend))
        }
        Operation::Move => usual("MOV", 0, a, 0),
        Operation::Negate => usual("MOV", 0, a, 1),
        Operation::Abs => usual("SETSGN", 0, a, 1),
        Operation::IntegerAbs => usual("ABS", 0, a, 0),
        Operation::Not => usual("NOT", 0, a, 0),
        Operation::Exponent => usual("EXEXP", 0, a, 0),
        Operation::Fraction => usual("EXMAN", 0, a, 1),
        Operation::LeadingZeros => usual("LZ", 0, a, 0),
        Operation::ToFloat => format!("TTI_SFPCAST({a}, {to}, 0)"),
        Operation::RoundToBf16 => round(1),
        Operation::RoundToU8 => round(2),
        Operation::RoundToU16 => round(6),
        Operation::EstimateReciprocal => usual("ARECIP", 0, a, 0),
        Operation::ReplaceExponent(exponent) => usual("SETEXP", exponent.into(), a, 1),
        Operation::WithExponent => usual("SETEXP", 0, a, 0),
        Operation::WithSign => usual("SETSGN", 0, a, 0),
        // A mode with 4 leaves the flags alone.
        Operation::Add => usual("IADD", 0, a, 4),
        Operation::AddImmediate(number) => usual("IADD", number.into(), a, 5),
        Operation::Subtract => usual("IADD", 0, a, 6),
        Operation::ShiftBy(places) => usual("SHFT", places.into(), 0, 1),
        Operation::Shift => usual("SHFT", 0, b, 0),
        Operation::And => usual("AND", 0, a, 0),
        Operation::Or => usual("OR", 0, a, 0),
        Operation::Xor => usual("XOR", 0, a, 0),
        Operation::Min => usual("SWAP", 0, b, 1),
        Operation::Max => usual("SWAP", 0, b, 9),
    }
}
