//! Runs the scalar part of a kernel and hands each effect to its caller.
//!
//! The compile-time check of a program and the engine both drive this machine, so they cannot disagree about what a
//! kernel computes. A value may be [unknown]; the machine stops only if it has to branch on one.

mod compile;
mod register;

use std::cell::Cell;

pub use self::register::Reg;
use crate::ir::{Fact, Function, Loc, Op, ParamId, VarId};
use crate::scalar::{BinOp, Ty, UNKNOWN, UnOp, Word};
use crate::unknown::{self, Origin, Unknown, is_unknown};
use crate::{Core, Diagnostic, fault};

/// A function in the compact form that the machine runs.
#[derive(Debug)]
pub struct Bytecode {
    instructions: Vec<Instruction>,
    effects: Vec<Effect>,
    /// The registers at the start: constants, and unknown elsewhere.
    registers: Vec<Word>,
    /// The first register of each variable.
    vars: Vec<Reg>,
    params: u32,
}

/// An effect whose operands are in registers.
#[derive(Debug)]
pub struct Effect {
    /// What it does.
    pub op: Op<Reg>,
    /// Where it came from.
    pub loc: Loc,
}

#[derive(Clone, Copy, Debug)]
#[repr(u8)] // A plain tag is the quickest to dispatch on.
enum Instruction {
    Move {
        to: Reg,
        from: Reg,
    },
    Unary {
        op: UnOp,
        ty: Ty,
        to: Reg,
        a: Reg,
        loc: Loc,
    },
    Binary {
        op: BinOp,
        ty: Ty,
        to: Reg,
        a: Reg,
        b: Reg,
        loc: Loc,
    },
    Cast {
        from: Ty,
        ty: Ty,
        to: Reg,
        a: Reg,
    },
    Get {
        to: Reg,
        array: Reg,
        len: u32,
        index: Reg,
    },
    Put {
        array: Reg,
        len: u32,
        index: Reg,
        from: Reg,
    },
    Jump {
        target: u32,
    },
    /// Goes to `target` if the condition is false.
    Branch {
        condition: Reg,
        target: u32,
        loc: Loc,
    },
    /// Like `Branch`, but for an unknown condition it makes `to` unknown and goes to `end`.
    Choose {
        condition: Reg,
        to: Reg,
        target: u32,
        end: u32,
        /// Arithmetic in either value that can trap.
        trap: Option<Loc>,
    },
    /// Goes to `target` unless `var < end`.
    Enter {
        var: Reg,
        end: Reg,
        target: u32,
        loc: Loc,
    },
    /// Adds `step` to `var`, and goes back to `target` while `var < end`.
    Next {
        var: Reg,
        end: Reg,
        step: Reg,
        target: u32,
        loc: Loc,
    },
    /// Goes back to the top of a `loop`, and counts that in `rounds`.
    Repeat {
        rounds: Reg,
        target: u32,
        loc: Loc,
    },
    /// A check that passes if `index < len`; only otherwise does its effect reach the caller.
    Below {
        index: Reg,
        len: Reg,
        effect: u32,
    },
    /// The first of `streak` effects in a row.
    Effect {
        effect: u32,
        streak: u32,
    },
    End,
}

/// Why the machine stopped.
#[derive(Debug)]
pub enum Stop<'a> {
    /// The caller carries out this effect, and runs the machine again.
    Effect(&'a Effect),
    /// The kernel has ended.
    End,
    /// Arithmetic failed here. The error has no label yet.
    Trap(Box<Diagnostic>, Loc),
    /// Control flow depends on an unknown value here.
    Undecided(Loc),
    /// The loop here used the last step. The machine can go on with more.
    OutOfSteps(Loc),
}

/// One running copy of a function.
#[derive(Clone, Debug)]
pub struct Machine<'a> {
    code: &'a Bytecode,
    registers: Vec<Word>,
    next: u32,
    /// Instructions run so far.
    pub executed: u64,
    /// Arithmetic that may have trapped, had its operands been known, and its result.
    pub unchecked: Option<(Loc, Word)>,
    /// The last unknown value that a branch, a bounds check or [`Self::number`] needed.
    needed: Cell<Word>,
}

impl Bytecode {
    /// Every effect of the function.
    pub fn effects(&self) -> &[Effect] {
        &self.effects
    }
}

impl<'a> Machine<'a> {
    /// A machine at the start of `code`, with all arguments, facts and the core unknown.
    pub fn new(code: &'a Bytecode) -> Self {
        Self {
            code,
            registers: code.registers.clone(),
            next: 0,
            executed: 0,
            unchecked: None,
            needed: Cell::new(UNKNOWN),
        }
    }

    /// Sets the core that the kernel runs on.
    pub fn set_core(&mut self, core: Core) {
        self.registers[..2].copy_from_slice(&[core.x.into(), core.y.into()]);
    }

    /// Sets a fact about the buffer or tensor that `param` names.
    pub fn set_fact(&mut self, param: ParamId, fact: Fact, value: Word) {
        self.registers[Reg::fact(fact, param, self.code.params).index()] = value;
    }

    /// Sets the words of the parameter `param` of `function`, which this code was compiled from.
    pub fn set_argument(&mut self, function: &Function, param: ParamId, words: &[Word]) {
        for (&(var, element), word) in function.params[param].words.iter().zip(words) {
            self.registers[self.code.vars[var].offset(element).index()] = *word;
        }
    }

    /// Sets a variable: the result of a load.
    pub fn set_var(&mut self, var: VarId, word: Word) {
        self.registers[self.code.vars[var].index()] = word;
    }

    /// Says more about the unknown value in a register.
    pub fn refine(&mut self, register: Reg, word: Word) {
        self.registers[register.index()] = word;
    }

    /// The origin of the last unknown value that a branch, a bounds check or [`Self::number`] needed.
    pub fn take_needed(&self) -> Option<Origin> {
        Unknown::of(self.needed.replace(UNKNOWN)).map(|unknown| unknown.origin)
    }

    /// The value of a variable: the result of a formula.
    pub fn var(&self, var: VarId) -> Word {
        self.get(self.code.vars[var])
    }

    /// The value of an operand.
    #[inline]
    pub fn get(&self, register: Reg) -> Word {
        match register.as_immediate() {
            Some(value) => value.into(),
            None => self.registers[register.index()],
        }
    }

    /// The value of an operand that is a `u32`, unless it is unknown.
    #[inline(always)]
    pub fn number(&self, register: Reg) -> Option<u32> {
        if let Some(value) = register.as_immediate() {
            return Some(value);
        }
        let word = self.registers[register.index()];
        if is_unknown(word) {
            self.needed.set(word);
            return None;
        }
        Some(word as u32)
    }

    /// Moves past the effects that come next with nothing to compute between them, and returns them. Each is an
    /// instruction that `executed` leaves out.
    #[inline]
    pub fn take_effects(&mut self) -> &'a [Effect] {
        let Some(&Instruction::Effect { effect, streak }) = self.code.instructions.get(self.next as usize) else {
            return &[];
        };
        self.next += streak;
        &self.code.effects[effect as usize..][..streak as usize]
    }

    /// Runs to the next effect. Each round of a loop takes one of `steps`.
    #[inline]
    pub fn run(&mut self, steps: &mut u64) -> Stop<'a> {
        // Copies, so that they can stay in the host's registers.
        let (mut next, mut executed) = (self.next, self.executed);
        let unknowns = (&mut self.unchecked, &self.needed);
        let stop = Self::interpret(self.code, &mut self.registers, &mut next, &mut executed, unknowns, steps);
        (self.next, self.executed) = (next, executed);
        stop
    }

    #[inline(always)]
    fn interpret(
        code: &'a Bytecode,
        r: &mut [Word],
        next: &mut u32,
        executed: &mut u64,
        (unchecked, needed): (&mut Option<(Loc, Word)>, &Cell<Word>),
        steps: &mut u64,
    ) -> Stop<'a> {
        macro_rules! r {
            ($register:expr) => {
                r[$register.index()]
            };
        }
        macro_rules! go_back {
            ($target:expr, $loc:expr) => {{
                *next = $target;
                if *steps == 0 {
                    return Stop::OutOfSteps($loc);
                }
                *steps -= 1;
            }};
        }
        macro_rules! undecided {
            ($words:expr, $loc:expr) => {{
                needed.set(unknown::depending_on($words));
                return Stop::Undecided($loc);
            }};
        }
        loop {
            let instruction = &code.instructions[*next as usize];
            *next += 1;
            *executed += 1;
            match *instruction {
                Instruction::Move { to, from } => r!(to) = r!(from),
                Instruction::Unary { op, ty, to, a, loc } => match op.apply(ty, r!(a)) {
                    Ok(word) if is_unknown(word) => r!(to) = note_trap(word, loc, unchecked),
                    Ok(word) => r!(to) = word,
                    Err(_) => return Stop::Trap(Box::new(fault::unary_trap(op, ty, r!(a))), loc),
                },
                Instruction::Binary { op, ty, to, a, b, loc } => match op.apply(ty, r!(a), r!(b)) {
                    Ok(word) if is_unknown(word) => r!(to) = note_trap(word, loc, unchecked),
                    Ok(word) => r!(to) = word,
                    Err(trap) => return Stop::Trap(Box::new(fault::binary_trap(trap, op, ty, r!(a), r!(b))), loc),
                },
                Instruction::Cast { from, ty, to, a } => r!(to) = ty.cast(from, r!(a)),
                Instruction::Get { to, array, len, index } => {
                    r!(to) = match within(r!(index), len) {
                        Some(index) => r!(array.offset(index)),
                        None => unknown::one_of(&r[array.index()..][..len as usize], r!(index)),
                    };
                }
                Instruction::Put { array, len, index, from } => match within(r!(index), len) {
                    Some(index) => r!(array.offset(index)) = r!(from),
                    None => {
                        let (value, index) = (r!(from), r!(index));
                        for element in &mut r[array.index()..][..len as usize] {
                            *element = unknown::one_of(&[*element, value], index);
                        }
                    }
                },
                Instruction::Jump { target } => *next = target,
                Instruction::Branch { condition, target, loc } => match r!(condition) {
                    0 => *next = target,
                    word if is_unknown(word) => undecided!([word], loc),
                    _ => {}
                },
                Instruction::Choose { condition, to, target, end, trap } => match r!(condition) {
                    0 => *next = target,
                    UNKNOWN => (r!(to), *next) = (UNKNOWN, end),
                    word if is_unknown(word) => {
                        let inputs =
                            code.instructions[*next as usize..end as usize].iter().flat_map(Instruction::inputs);
                        let either = unknown::depending_on(inputs.map(|input| r!(input)).chain([word]));
                        if let Some((loc, unknown)) = trap.zip(Unknown::of(either)) {
                            note_trap(Unknown { may_trap: true, ..unknown }.word(), loc, unchecked);
                        }
                        r!(to) = either;
                        *next = end;
                    }
                    _ => {}
                },
                Instruction::Enter { var, end, target, loc } => {
                    if is_unknown(r!(var)) || is_unknown(r!(end)) {
                        undecided!([r!(var), r!(end)], loc);
                    } else if r!(var) >= r!(end) {
                        *next = target;
                    }
                }
                Instruction::Next { var, end, step, target, loc } => {
                    if is_unknown(r!(step)) {
                        undecided!([r!(step)], loc);
                    } else if r!(var) + r!(step) < r!(end) {
                        r!(var) += r!(step);
                        go_back!(target, loc);
                    }
                }
                Instruction::Repeat { rounds, target, loc } => {
                    r!(rounds) += 1;
                    go_back!(target, loc);
                }
                Instruction::Below { index, len, effect } => {
                    if !(0..r!(len)).contains(&r!(index)) {
                        return Stop::Effect(&code.effects[effect as usize]);
                    }
                }
                Instruction::Effect { effect, .. } => return Stop::Effect(&code.effects[effect as usize]),
                Instruction::End => {
                    *next -= 1;
                    return Stop::End;
                }
            }
        }
    }

    /// The outermost loop that the machine is in and that looks endless: a `while` or `loop` that has gone round
    /// `patience` times, or a `for` with more than `steps` rounds to go.
    pub fn runaway_loop(&self, patience: u64, steps: u64) -> Option<Loc> {
        self.code.instructions[self.next as usize..].iter().rev().find_map(|instruction| match *instruction {
            Instruction::Repeat { rounds, target, loc } if target <= self.next => {
                (self.get(rounds) >= patience.into()).then_some(loc)
            }
            Instruction::Next { var, end, step, target, loc } if target <= self.next => {
                ((self.get(end) - self.get(var)) / self.get(step).max(1) > steps.into()).then_some(loc)
            }
            _ => None,
        })
    }

    /// After [`Stop::OutOfSteps`] in a `for` loop, moves that loop on to its last two rounds.
    pub fn skip_rounds(&mut self) {
        for instruction in &self.code.instructions[self.next as usize..] {
            if let Instruction::Next { var, end, step, target, .. } = *instruction
                && target == self.next
            {
                let step = self.get(step);
                let left = (self.get(end) - self.get(var) - 1) / step;
                self.registers[var.index()] += (left - 1).max(0) * step;
                return;
            }
        }
    }

    /// Every value that the machine holds.
    pub fn words(&self) -> &[Word] {
        &self.registers
    }

    /// Runs a copy of the machine on, without carrying out its effects. Returns the loop to blame if the kernel is
    /// certain not to end within `steps`, which it is not once loaded data steer it.
    pub fn endless_loop(&self, mut steps: u64, patience: u64) -> Option<Loc> {
        let mut ahead = self.clone();
        let limit = steps;
        loop {
            match ahead.run(&mut steps) {
                Stop::Effect(Effect { op: Op::Load { to, .. } | Op::SemaphoreLoad { to, .. }, .. }) => {
                    ahead.set_var(*to, UNKNOWN)
                }
                Stop::Effect(Effect { op: Op::Fail(_), .. }) => return None,
                Stop::Effect(effect) if matches!(ahead.check_bounds(&effect.op), Some(Err(_))) => return None,
                Stop::Effect(_) => {}
                Stop::OutOfSteps(loc) => return Some(ahead.runaway_loop(patience, limit).unwrap_or(loc)),
                Stop::End | Stop::Trap(..) | Stop::Undecided(_) => return None,
            }
        }
    }

    /// Carries out an [`Op::Index`] or [`Op::Slice`]: whether it passes, or `None` if that is unknown.
    pub fn check_bounds(&self, op: &Op<Reg>) -> Option<Result<(), Diagnostic>> {
        match op {
            Op::Index { what, index, len } => match (self.get(*index), self.get(*len)) {
                (index, len) if is_unknown(index) || is_unknown(len) => self.check_unknown_bounds([0, index, len], 1),
                (index, len) => Some(fault::check_index(what, index, len)),
            },
            Op::Slice { what, start, end, len } => match [self.get(*start), self.get(*end), self.get(*len)] {
                words if words.into_iter().any(is_unknown) => self.check_unknown_bounds(words, 0),
                [start, end, len] => Some(fault::check_slice(what, start, end, len)),
            },
            _ => Some(Ok(())),
        }
    }

    /// Passes a start, an end and a length if they are in order for all their values, with `gap` before the last.
    #[cold]
    fn check_unknown_bounds(&self, words: [Word; 3], gap: Word) -> Option<Result<(), Diagnostic>> {
        let [start, end, len] = words.map(|word| unknown::bounds(word, Ty::U32));
        if !words.contains(&UNKNOWN) && start.1 <= end.0 && end.1 + gap <= len.0 {
            return Some(Ok(()));
        }
        self.needed.set(unknown::depending_on(words));
        None
    }
}

impl Instruction {
    /// The registers that it reads, if it is part of an expression.
    fn inputs(&self) -> impl Iterator<Item = Reg> + use<> {
        let (single, run) = match *self {
            Self::Move { from: a, .. } | Self::Unary { a, .. } | Self::Cast { a, .. } => (Some(a), None),
            Self::Choose { condition, .. } => (Some(condition), None),
            Self::Binary { a, b, .. } => (Some(a), Some((b, 1))),
            Self::Get { array, len, index, .. } => (Some(index), Some((array, len))),
            _ => (None, None),
        };
        single.into_iter().chain(run.into_iter().flat_map(|(first, len)| (0..len).map(move |at| first.offset(at))))
    }
}

/// Records an unknown result that may not exist. Garbage is exempt: the chip does not trap, and nothing may depend on it.
#[cold]
fn note_trap(word: Word, loc: Loc, unchecked: &mut Option<(Loc, Word)>) -> Word {
    if Unknown::of(word).is_some_and(|unknown| unknown.may_trap && !matches!(unknown.origin, Origin::Garbage(_))) {
        *unchecked = Some((loc, word));
    }
    word
}

fn within(index: Word, len: u32) -> Option<u32> {
    u32::try_from(index).ok().filter(|index| *index < len)
}
