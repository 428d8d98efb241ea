//! What each built-in method and function does, for operands that are lowered already.
//!
//! These are functions of the [`Emitter`] alone: they see no syntax, no variables of the user's and no links.

pub(super) mod buffers;
pub(super) mod compute;
mod fabric;
pub(super) mod functions;
mod noc;
mod numbers;
pub(super) mod printing;
pub(super) mod sequences;
pub(super) mod vector;

use super::Lower;
use super::emit::Emitter;
use super::value::{Kind, Value};
use tt_kernel_ir::dsl::{Family, Intrinsic};

/// A call of a built-in method.
pub(super) struct Invocation<'a> {
    /// The receiver, behind no reference.
    pub(super) receiver: &'a Value,
    /// Whether the receiver has variables of its own.
    pub(super) is_place: bool,
    pub(super) method: Intrinsic,
    pub(super) arguments: &'a [Value],
    /// The user's names for the receiver and then the arguments.
    pub(super) names: &'a [String],
}

/// What became of a call.
pub(super) enum Dispatch {
    Lowered(Value),
    /// Rust has no such method for this receiver, unless a trait supplies it.
    NotInRust,
    /// Rust may have it, and kernels do not.
    NotInKernels,
}

/// Calls a method of a number, a sequence or a handle. `held` is the receiver with its references.
pub(super) fn invoke(out: &mut Emitter, held: &Value, call: &Invocation<'_>) -> Lower<Dispatch> {
    let method = call.method;
    let (value, otherwise) = match call.receiver {
        Value::Scalar(number) if method.is_of_scalars() => {
            if out.types.known(out.ty(number)).is_some_and(|ty| !numbers::has_method(ty, method)) {
                return Ok(Dispatch::NotInRust);
            }
            (numbers::number_method(out, number.clone(), call)?, Dispatch::NotInKernels)
        }
        Value::Struct(kind, _) if kind.is_handle() => (handle_method(out, *kind, call)?, Dispatch::NotInRust),
        Value::Struct(Kind::Fields(..) | Kind::Enum(_) | Kind::Closure(_), _) => (None, Dispatch::NotInKernels),
        Value::Struct(..) | Value::Array(..) if method.is_of(Family::Sequence) => {
            (sequences::sequence_method(out, held, call)?, Dispatch::NotInKernels)
        }
        _ => (None, Dispatch::NotInKernels),
    };
    Ok(value.map_or(otherwise, Dispatch::Lowered))
}

fn handle_method(out: &mut Emitter, kind: Kind, call: &Invocation<'_>) -> Lower<Option<Value>> {
    use Kind::*;
    match kind {
        Noc(noc) | Transaction(noc) | VirtualChannel(noc) => noc::noc_method(out, noc, call),
        Semaphore | NocRect(_) | Tensor(_) | TensorPage | Bank => noc::address_method(out, kind, call),
        Fabric => fabric::fabric_method(out, call),
        Connection(noc) => Ok(fabric::connection_method(out, noc, call)),
        FreeSlot(noc) => fabric::slot_method(out, noc, call),
        DstRegs | Math | Packing | Slot | PackSlot => compute::compute_method(out, kind, call),
        _ => buffers::buffer_method(out, kind, call),
    }
}
