//! The code that computes one tile of an element-wise expression in the four slots of DST.
//!
//! It evaluates the deepest operand first. A stored block is loaded anew for each use, and a computed one keeps its slot
//! until its last. If the slots run out, the caller stores one more block in L1, and tries again.

use std::collections::HashMap;

use super::axis::Axis;
use super::definition::{Node, Op};
use crate::elementwise::Function;

pub(super) const SLOTS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Input {
    Slot(u32),
    Float(f32),
    Integer(i32),
}

#[derive(Clone)]
pub(super) enum Instruction {
    /// With a `spare` slot it keeps the NaN of a narrow format.
    Load {
        buffer: usize,
        slot: u32,
        spare: Option<u32>,
    },
    Fill {
        slot: u32,
        number: Input,
    },
    Position {
        axis: Axis,
        slot: u32,
    },
    Call {
        function: Function,
        inputs: Vec<Input>,
        slot: u32,
    },
    Cast {
        slot: u32,
        to_integers: bool,
    },
    Transpose {
        slot: u32,
    },
    Copy {
        from: u32,
        slot: u32,
    },
    /// Puts `fill` in the padding of the rows or the columns.
    Mask {
        slot: u32,
        axis: Axis,
        is_of_columns: bool,
        fill: f32,
        spares: [u32; 2],
    },
}

#[derive(Clone, Default)]
pub(super) struct Code {
    pub instructions: Vec<Instruction>,
    /// The slot that it leaves its tile in.
    pub result: u32,
}

/// A block that must be stored in L1 before the code can be made.
pub(super) struct Spill(pub usize);

/// Where a stored block is, and whether loading it takes a probe.
pub(super) type Stored<'a> = &'a dyn Fn(usize) -> Option<(usize, bool)>;

pub(super) struct Allocator<'a> {
    nodes: &'a [Node],
    stored: Stored<'a>,
    root: usize,
    is_taken: [bool; SLOTS],
    /// The computed blocks that are in slots, the oldest first.
    held: Vec<(usize, u32)>,
    /// For each computed block, the uses that are still to come, and the depth of its expression.
    uses: HashMap<usize, usize>,
    depths: HashMap<usize, usize>,
    instructions: Vec<Instruction>,
}

impl<'a> Allocator<'a> {
    /// Computes `root`, and leaves the first `reserved` slots alone.
    pub fn run(nodes: &'a [Node], stored: Stored<'a>, root: usize, reserved: usize) -> Result<(Self, u32), Spill> {
        let mut allocator = Self {
            nodes,
            stored,
            root,
            is_taken: std::array::from_fn(|slot| slot < reserved),
            held: Vec::new(),
            uses: HashMap::new(),
            depths: HashMap::new(),
            instructions: Vec::new(),
        };
        allocator.count(root);
        let result = allocator.own_slot(root)?;
        Ok((allocator, result))
    }

    pub fn mask(&mut self, slot: u32, axis: Axis, is_of_columns: bool, fill: f32) -> Result<(), Spill> {
        let spares = [self.take()?, self.take()?];
        self.instructions.push(Instruction::Mask { slot, axis, is_of_columns, fill, spares });
        Ok(())
    }

    pub fn call(&mut self, function: Function, slot: u32) {
        self.instructions.push(Instruction::Call { function, inputs: vec![Input::Slot(slot)], slot });
    }

    pub fn finish(self, result: u32) -> Code {
        Code { instructions: self.instructions, result }
    }

    fn is_computed(&self, id: usize) -> bool {
        (self.stored)(id).is_none() && !self.nodes[id].operands.is_empty()
    }

    /// The distinct operands of a block, the deepest first.
    fn operands(&self, id: usize) -> Vec<usize> {
        let mut operands = self.nodes[id].operands.clone();
        operands.sort_by_key(|operand| (std::cmp::Reverse(self.depths.get(operand).copied()), *operand));
        operands.dedup();
        operands
    }

    fn count(&mut self, id: usize) {
        if !self.is_computed(id) {
            return;
        }
        *self.uses.entry(id).or_default() += 1;
        if !self.depths.contains_key(&id) {
            for operand in self.operands(id) {
                self.count(operand);
            }
            let deepest = self.nodes[id].operands.iter().filter_map(|operand| self.depths.get(operand)).max();
            self.depths.insert(id, deepest.map_or(1, |depth| depth + 1));
        }
    }

    fn take(&mut self) -> Result<u32, Spill> {
        let Some(slot) = self.is_taken.iter().position(|is_taken| !is_taken) else {
            return Err(Spill(self.held.first().map_or(self.root, |(id, _)| *id)));
        };
        self.is_taken[slot] = true;
        Ok(slot as u32)
    }

    /// Ends one use of a block.
    fn release(&mut self, id: usize, input: Input) {
        if let Some(uses) = self.uses.get_mut(&id) {
            *uses -= 1;
            if *uses > 0 {
                return;
            }
            self.held.retain(|(held, _)| *held != id);
        }
        if let Input::Slot(slot) = input {
            self.is_taken[slot as usize] = false;
        }
    }

    /// A slot that holds a block and may be overwritten.
    fn own_slot(&mut self, id: usize) -> Result<u32, Spill> {
        let input = self.evaluate(id)?;
        self.release(id, input);
        if let Input::Slot(slot) = input
            && !std::mem::replace(&mut self.is_taken[slot as usize], true)
        {
            return Ok(slot);
        }
        let slot = self.take()?;
        self.instructions.push(match input {
            Input::Slot(from) => Instruction::Copy { from, slot },
            number => Instruction::Fill { slot, number },
        });
        Ok(slot)
    }

    fn evaluate(&mut self, id: usize) -> Result<Input, Spill> {
        if let Some((_, slot)) = self.held.iter().find(|(held, _)| *held == id) {
            return Ok(Input::Slot(*slot));
        }
        let node = &self.nodes[id];
        let instruction = match ((self.stored)(id), node.op) {
            (Some((buffer, is_probed)), _) => {
                let slot = self.take()?;
                let spare = is_probed.then(|| self.take()).transpose()?;
                if let Some(spare) = spare {
                    self.is_taken[spare as usize] = false;
                }
                (Instruction::Load { buffer, slot, spare }, slot)
            }
            (None, Op::Number(bits)) if node.is_integer => return Ok(Input::Integer(bits.cast_signed())),
            (None, Op::Number(bits)) => return Ok(Input::Float(f32::from_bits(bits))),
            (None, Op::Position) => {
                let slot = self.take()?;
                (Instruction::Position { axis: node.axes[1], slot }, slot)
            }
            (None, Op::Cast) => {
                let slot = self.own_slot(node.operands[0])?;
                (Instruction::Cast { slot, to_integers: node.is_integer }, slot)
            }
            (None, Op::Transpose) => {
                let slot = self.own_slot(node.operands[0])?;
                (Instruction::Transpose { slot }, slot)
            }
            (None, Op::Apply(function)) => {
                let mut evaluated = Vec::new();
                for operand in self.operands(id) {
                    evaluated.push((operand, self.evaluate(operand)?));
                }
                let input_of =
                    |operand: &usize| evaluated.iter().find(|(id, _)| id == operand).map(|(_, input)| *input);
                let inputs = node.operands.iter().filter_map(input_of).collect();
                for (operand, input) in evaluated {
                    self.release(operand, input);
                }
                let slot = self.take()?;
                (Instruction::Call { function, inputs, slot }, slot)
            }
            (None, _) => unreachable!("every other block is stored"),
        };
        let (instruction, slot) = instruction;
        self.instructions.push(instruction);
        if self.is_computed(id) {
            self.held.push((id, slot));
        }
        Ok(Input::Slot(slot))
    }
}

impl Code {
    /// The buffers that it loads from.
    pub fn buffers(&self) -> impl Iterator<Item = usize> {
        self.instructions.iter().filter_map(|instruction| match instruction {
            Instruction::Load { buffer, .. } => Some(*buffer),
            _ => None,
        })
    }
}
