//! From the IR to the machine's instructions.

use std::collections::HashMap;

use super::{Bytecode, Effect, Instruction, Reg};
use crate::ir::{Expr, Function, Label, Op, Stmt, StmtKind, VarId};
use crate::scalar::{Ty, UNKNOWN, Word};

impl Bytecode {
    /// Compiles a function.
    pub fn compile(function: &Function) -> Self {
        let params = function.params.len() as u32;
        let registers = vec![UNKNOWN; Reg::fixed_count(params)];
        let code = Self { instructions: Vec::new(), effects: Vec::new(), registers, vars: Vec::new(), params };
        let mut compiler = Compiler { function, code, constants: HashMap::new(), jumps: Vec::new() };
        for var in &function.vars {
            let first = compiler.allocate(var.len.unwrap_or(1));
            compiler.code.vars.push(first);
        }
        compiler.block(&function.body);
        compiler.push(Instruction::End);
        count_streaks(&mut compiler.code.instructions);
        compiler.code
    }
}

fn count_streaks(instructions: &mut [Instruction]) {
    let mut following = 0;
    for instruction in instructions.iter_mut().rev() {
        if let Instruction::Effect { streak, .. } = instruction {
            following += 1;
            *streak = following;
        } else {
            following = 0;
        }
    }
}

/// A `break` or `continue` whose target is not placed yet.
struct Jump {
    at: u32,
    label: Label,
    leaves: bool,
}

struct Compiler<'a> {
    function: &'a Function,
    code: Bytecode,
    constants: HashMap<Word, Reg>,
    jumps: Vec<Jump>,
}

impl Compiler<'_> {
    fn allocate(&mut self, count: u32) -> Reg {
        let first = self.code.registers.len();
        self.code.registers.resize(first + count as usize, UNKNOWN);
        Reg::new(first)
    }

    fn here(&self) -> u32 {
        self.code.instructions.len() as u32
    }

    fn push(&mut self, instruction: Instruction) -> u32 {
        self.code.instructions.push(instruction);
        self.here() - 1
    }

    /// Makes the forward jump at `at` go to the next instruction.
    fn land(&mut self, at: u32) {
        let here = self.here();
        if let Instruction::Jump { target }
        | Instruction::Branch { target, .. }
        | Instruction::Choose { target, .. }
        | Instruction::Enter { target, .. } = &mut self.code.instructions[at as usize]
        {
            *target = here;
        }
    }

    fn land_jumps(&mut self, label: Label, leaves: bool) {
        let due: Vec<_> = self.jumps.extract_if(.., |jump| jump.label == label && jump.leaves == leaves).collect();
        due.into_iter().for_each(|jump| self.land(jump.at));
    }

    fn block(&mut self, block: &[Stmt]) {
        block.iter().for_each(|stmt| self.stmt(stmt));
    }

    fn stmt(&mut self, &Stmt { ref kind, loc }: &Stmt) {
        match kind {
            StmtKind::Assign { var, index: None, value } => self.assign(self.code.vars[*var], value),
            StmtKind::Assign { var, index: Some(index), value } => {
                let (from, index) = (self.operand(value), self.operand(index));
                let (array, len) = self.array(*var);
                self.push(Instruction::Put { array, len, index, from });
            }
            StmtKind::If { condition, then, otherwise } => {
                let condition = self.operand(condition);
                let mut skip = self.push(Instruction::Branch { condition, target: 0, loc });
                self.block(then);
                if !otherwise.is_empty() {
                    let over = self.push(Instruction::Jump { target: 0 });
                    self.land(std::mem::replace(&mut skip, over));
                    self.block(otherwise);
                }
                self.land(skip);
            }
            StmtKind::For { label, var, start, end, step, body } => {
                let var = self.code.vars[*var];
                self.assign(var, start);
                let (end, step) = (self.snapshot(end), self.snapshot(step));
                let enter = self.push(Instruction::Enter { var, end, target: 0, loc });
                self.block(body);
                self.land_jumps(*label, false);
                self.push(Instruction::Next { var, end, step, target: enter + 1, loc });
                self.land(enter);
                self.land_jumps(*label, true);
            }
            StmtKind::Loop { label, body } => {
                let rounds = self.temporary(&Expr::Const(0, Ty::U64));
                let target = self.here();
                self.block(body);
                self.land_jumps(*label, false);
                self.push(Instruction::Repeat { rounds, target, loc });
                self.land_jumps(*label, true);
            }
            StmtKind::Block { label, body, .. } => {
                self.block(body);
                self.land_jumps(*label, true);
            }
            StmtKind::Break(label) | StmtKind::Continue(label) => {
                let at = self.push(Instruction::Jump { target: 0 });
                self.jumps.push(Jump { at, label: *label, leaves: matches!(kind, StmtKind::Break(_)) });
            }
            StmtKind::Return => _ = self.push(Instruction::End),
            StmtKind::Op(op) => {
                // `Below` reads the operands of its effect from registers.
                let in_registers = matches!(**op, Op::Index { .. });
                let op = op.map(&mut |expr| match *expr {
                    Expr::Const(word, _) if !in_registers => Reg::immediate(word).unwrap_or_else(|| self.operand(expr)),
                    _ => self.operand(expr),
                });
                let effect = self.code.effects.len() as u32;
                self.push(match op {
                    Op::Index { index, len, .. } => Instruction::Below { index, len, effect },
                    _ => Instruction::Effect { effect, streak: 1 },
                });
                self.code.effects.push(Effect { op, loc });
            }
        }
    }

    fn array(&self, var: VarId) -> (Reg, u32) {
        (self.code.vars[var], self.function.vars[var].len.unwrap_or(1))
    }

    /// A register that holds the value now and keeps it, whatever the loop's body assigns.
    fn snapshot(&mut self, expr: &Expr) -> Reg {
        if matches!(expr, Expr::Var(_)) { self.temporary(expr) } else { self.operand(expr) }
    }

    fn temporary(&mut self, expr: &Expr) -> Reg {
        let register = self.allocate(1);
        self.assign(register, expr);
        register
    }

    fn operand(&mut self, expr: &Expr) -> Reg {
        match expr {
            Expr::Var(var) => self.code.vars[*var],
            Expr::Here(axis) => Reg::here(*axis),
            Expr::Const(word, _) => *self.constants.entry(*word).or_insert_with(|| {
                self.code.registers.push(*word);
                Reg::new(self.code.registers.len() - 1)
            }),
            Expr::Fact(fact, resource) => match resource.param() {
                Some(param) => Reg::fact(*fact, param, self.code.params),
                None => self.temporary(expr),
            },
            _ => self.temporary(expr),
        }
    }

    fn assign(&mut self, to: Reg, expr: &Expr) {
        let instruction = match *expr {
            Expr::Const(..) | Expr::Var(_) | Expr::Here(_) => Instruction::Move { to, from: self.operand(expr) },
            Expr::Element(var, ref index) => {
                let (array, len) = self.array(var);
                Instruction::Get { to, array, len, index: self.operand(index) }
            }
            Expr::Fact(fact, ref resource) => {
                let len = self.code.params;
                Instruction::Get { to, array: Reg::facts(fact, len), len, index: self.operand(resource) }
            }
            Expr::Unary(op, ty, ref a, loc) => Instruction::Unary { op, ty, to, a: self.operand(a), loc },
            Expr::Binary(op, ty, ref operands, loc) => {
                Instruction::Binary { op, ty, to, a: self.operand(&operands[0]), b: self.operand(&operands[1]), loc }
            }
            Expr::Cast(from, ty, ref a) => Instruction::Cast { from, ty, to, a: self.operand(a) },
            Expr::Select(ref parts) => {
                let condition = self.operand(&parts[0]);
                let choose = self.push(Instruction::End);
                self.assign(to, &parts[1]);
                let over = self.push(Instruction::Jump { target: 0 });
                self.assign(to, &parts[2]);
                self.land(over);
                let end = self.here();
                self.code.instructions[choose as usize] = Instruction::Choose {
                    condition,
                    to,
                    target: over + 1,
                    end,
                    trap: parts[1..].iter().find_map(Expr::trap),
                };
                return;
            }
        };
        self.push(instruction);
    }
}
