//! Calls of vector functions, which the export spells as the vector unit's own instructions.

use tt_kernel_ir::Work;
use tt_kernel_ir::ir::{Expr, Inputs, Op, VectorCall, VectorInput};
use tt_vector::__private::{Routine, SlotPart, routine_of};
use tt_vector::Target;

use super::MetalKernel;

/// `op`, as a call of a vector function if it is a function of the library.
pub(super) fn with_library_called(op: &Op<Expr>, target: Target) -> Op<Expr> {
    match op {
        Op::Math { op, slot, inputs } if op.work() == Work::Library => {
            let other = if let Inputs::Slot(other) = inputs { Some(other) } else { None };
            Op::Vector(Box::new(VectorCall {
                function: Some(routine_of(*op, target).source().in_ir()),
                inputs: [slot].into_iter().chain(other).cloned().map(VectorInput::Slot).collect(),
                outputs: vec![slot.clone()],
                first_column: false,
            }))
        }
        _ => op.clone(),
    }
}

impl MetalKernel {
    /// The routine that `call` runs.
    pub fn routine(&self, call: &VectorCall<Expr>) -> &'static Routine {
        Routine::of_call(call, self.target).expect("a function that has passed `cargo check` compiles")
    }

    /// The part of its slots that `call` runs on.
    pub fn slot_part(&self, call: &VectorCall<Expr>) -> SlotPart {
        SlotPart { upper_half: self.uses_half_slots, first_column: call.first_column }
    }
}
