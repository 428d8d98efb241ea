//! Checks a routine against the rules of its chip, whatever made it. The compiler hands out none that breaks one.

use tt_kernel_ir::Arch;

use crate::instruction::{Instruction, Register, Registers, set_of};
use crate::waits::needs_gap;

/// The first rule that a routine breaks. `body` runs several times after `setup`.
pub(crate) fn verify(arch: Arch, setup: &[Instruction], body: &[Instruction]) -> Result<(), String> {
    let all: Vec<_> = setup.iter().chain(body).chain(body.first()).collect();
    for pair in all.windows(2) {
        if needs_gap(arch, pair[0], pair[1]) {
            return Err(format!("{:?} reads the result of {:?} too soon", pair[1], pair[0]));
        }
    }
    for instruction in all {
        check_form(arch, instruction).map_err(|rule| format!("{instruction:?} {rule}"))?;
    }

    let built_in = set_of(&[Register::ZERO, Register::ONE, Register::MINUS_ONE]);
    let prepared = check_flow(setup, built_in)?;
    // What the body writes is stale when its next round starts.
    let written = body.iter().fold(0, |written, instruction| written | instruction.writes());
    check_flow(body, prepared & !written)?;
    if body.iter().any(Instruction::changes_flags) && !setup.contains(&Instruction::EnableAll) {
        return Err("the body tests lanes, and the setup has not made tests count".into());
    }
    Ok(())
}

fn check_form(arch: Arch, instruction: &Instruction) -> Result<(), &'static str> {
    match *instruction {
        Instruction::Configure { to } if Register::CONFIGURABLE.contains(&to) => Ok(()),
        Instruction::Configure { .. } => Err("cannot set that register"),
        _ if instruction.writes() >> Register::GENERAL != 0 => Err("writes a register above L7"),
        Instruction::Store { from, .. } if !from.is_general() => Err("stores a register above L7"),
        Instruction::Apply { operation, .. } if operation.needs_blackhole() && arch != Arch::Blackhole => {
            Err("exists only on Blackhole")
        }
        Instruction::Apply { operation, to, from } if operation.tied_operand().is_some_and(|tied| from[tied] != to) => {
            Err("has no field for that destination")
        }
        _ => Ok(()),
    }
}

/// Checks that every lane that is read has a value, and that all lanes end enabled. Returns what has a value then.
fn check_flow(instructions: &[Instruction], mut defined: Registers) -> Result<Registers, String> {
    let mut is_predicated = false;
    for instruction in instructions {
        // The disabled lanes keep what the destination held.
        let kept = if is_predicated { instruction.writes() } else { 0 };
        if (instruction.reads() | kept) & !defined != 0 {
            return Err(format!("{instruction:?} uses a register that has no value"));
        }
        defined |= instruction.writes();
        match instruction {
            Instruction::Test { .. } => is_predicated = true,
            Instruction::EnableAll => is_predicated = false,
            Instruction::Store { .. } | Instruction::Configure { .. } if is_predicated => {
                return Err(format!("{instruction:?} runs with lanes disabled"));
            }
            _ => {}
        }
    }
    if is_predicated { Err("lanes are left disabled".into()) } else { Ok(defined) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::operation::{Operation, Test};

    const L0: Register = Register(0);
    const L1: Register = Register(1);
    const PRODUCT: Operation = Operation::MultiplyAdd { negates_product: false, negates_addend: false };

    fn apply(operation: Operation, to: Register, a: Register, b: Register) -> Instruction {
        Instruction::Apply { operation, to, from: [a, b, Register::ZERO] }
    }

    /// Loads L0 and L1, squares L0, and goes on with `rest`.
    fn after_product(arch: Arch, rest: &[Instruction]) -> Result<(), String> {
        let load = |to| Instruction::Load { to, param: 0, way: 0 };
        let start = [load(L0), load(L1), apply(PRODUCT, L0, L0, L0)];
        verify(arch, &[Instruction::EnableAll], &[&start, rest].concat())
    }

    #[test]
    fn each_chip_needs_its_own_waits() {
        let rows = [
            (Instruction::Store { from: L0, result: 0, way: 0 }, [true, false]),
            (apply(Operation::Abs, L1, L0, L0), [true, false]),
            (apply(Operation::Add, L1, L0, L1), [true, false]),
            (apply(Operation::Add, L0, L1, L0), [true, true]),
            (apply(Operation::ShiftBy(3), L0, L0, L0), [true, true]),
            (apply(Operation::Min, L1, L1, L0), [true, true]),
            (Instruction::Configure { to: Register(12) }, [true, true]),
            (apply(Operation::Abs, L1, L1, L1), [false, false]),
        ];
        for (next, needs_wait) in rows {
            for (arch, needs_wait) in [Arch::Wormhole, Arch::Blackhole].into_iter().zip(needs_wait) {
                let verdict = after_product(arch, &[next]);
                assert_eq!(verdict.is_err_and(|rule| rule.ends_with("too soon")), needs_wait, "{arch}: {next:?}");
                assert_eq!(after_product(arch, &[Instruction::Nop, next]), Ok(()));
            }
        }
    }

    #[test]
    fn other_mistakes_are_named() {
        let test = Instruction::Test { from: L1, test: Test::Zero };
        let rows: [(&[Instruction], &str); 6] = [
            (&[apply(Operation::Abs, L1, Register(5), L1)], "has no value"),
            (&[test, Instruction::copy(L1, Register(5)), Instruction::EnableAll], "has no value"),
            (&[test], "left disabled"),
            (&[apply(Operation::Xor, Register(2), L1, L1)], "no field"),
            (&[apply(Operation::Abs, Register(12), L1, L1)], "above L7"),
            (&[apply(Operation::EstimateReciprocal, L1, L1, L1)], "only on Blackhole"),
        ];
        for (rest, expected) in rows {
            let rule = after_product(Arch::Wormhole, rest).unwrap_err();
            assert!(rule.contains(expected), "{rule}");
        }
    }

    #[test]
    fn the_body_may_not_overwrite_a_constant_that_it_reads() {
        let setup = [Instruction::copy(Register::ONE, L0)];
        assert_eq!(verify(Arch::Wormhole, &setup, &[apply(Operation::Negate, L1, L0, L0)]), Ok(()));
        assert!(verify(Arch::Wormhole, &setup, &[apply(Operation::Negate, L0, L0, L0)]).is_err());
    }
}
