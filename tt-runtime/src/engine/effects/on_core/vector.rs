//! A call of a `#[vector]` function, or a sort. It is checked and timed at once, and its arithmetic is recorded for later.

use smallvec::SmallVec;
use tt_kernel_ir::ir::{Sort, VectorCall, VectorInput};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::scalar::{Ty, to_float};
use tt_vector::__private::{MAX_VALUES, Routine};

use super::compute::data;
use crate::engine::halt::Flow;
use crate::engine::state::OwnCore;
use crate::engine::turn::Turn;
use crate::math::{RoutineCall, Step};

#[inline(never)]
pub(in crate::engine) fn call<'p>(turn: &mut Turn<'_, 'p>, own: &mut OwnCore<'_, 'p>, call: &VectorCall<Reg>) -> Flow {
    let function = call.linked_function();
    let routine = Routine::of_call(call, turn.task.dst.target()?)?;
    let mut inputs = Vec::with_capacity(call.inputs.len());
    let mut scalar_garbage = SmallVec::<[_; MAX_VALUES]>::new();
    for (param, input) in call.inputs.iter().enumerate() {
        inputs.push(match *input {
            VectorInput::Slot(slot) => VectorInput::Slot(turn.task.number(slot)?),
            VectorInput::Scalar(value) => {
                let word = turn.task.machine.get(value);
                scalar_garbage.extend(turn.host.scalars.garbage_in(word).map(|origin| (param, origin)));
                let is_float = function.params[param] == Ty::F32;
                VectorInput::Scalar(if is_float { (to_float(word) as f32).to_bits() } else { word as u32 })
            }
        });
    }
    let outputs = call.outputs.iter().map(|&slot| turn.task.number(slot)).collect::<Result<Vec<_>, _>>()?;

    turn.task.dst.call_vector(function, routine, &inputs, &outputs)?;
    turn.timer().routine(routine, call.first_column);
    let mut data = data(turn, own);
    data.follow_garbage_in_routine(routine, &inputs, &scalar_garbage, &outputs);
    if call.first_column {
        data.keep_first_column(&outputs);
    }
    data.record(Some(Step::Vector(Box::new(RoutineCall { routine, inputs, outputs }))));
    Ok(())
}

#[inline(never)]
pub(in crate::engine) fn sort<'p>(turn: &mut Turn<'_, 'p>, own: &mut OwnCore<'_, 'p>, sort: Sort<Reg>) -> Flow {
    let sort = match sort {
        Sort::Columns { descending } => Sort::Columns { descending: turn.task.number(descending)? != 0 },
        Sort::Pairs => Sort::Pairs,
    };
    turn.task.dst.check_sort(sort.method())?;
    turn.timer().sort(sort);
    let mut data = data(turn, own);
    data.follow_garbage_in_sort(sort);
    data.record(Some(Step::Sort(sort)));
    Ok(())
}
