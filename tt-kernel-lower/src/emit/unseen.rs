//! Code that the macro cannot see. A linked program has none.

use super::Emitter;
use crate::value::{Alias, Kind, Value};
use tt_kernel_ir::ir::Op;

impl Emitter {
    /// Hands values to such code, and returns its result.
    pub(crate) fn opaque(&mut self, arguments: &[Value]) -> Value {
        self.hand_over(arguments, arguments.iter().any(Value::can_move_cursors))
    }

    /// The same, where the caller knows whether that code can wait, reserve, push or pop.
    pub(crate) fn hand_over(&mut self, arguments: &[Value], protocol: bool) -> Value {
        let may_be_handle =
            |value: &Value| matches!(value, Value::Unknown) || value.kind().is_some_and(Kind::is_handle);
        if arguments.iter().any(|argument| argument.any(&may_be_handle)) {
            self.op(Op::Opaque { protocol });
        }
        for argument in arguments {
            self.leave_types_open(argument);
            self.forget_lent(argument);
        }
        Value::Unknown
    }

    fn forget_lent(&mut self, value: &Value) {
        if let Value::Reference(Alias::Mutable, place) = value
            && place.kind() != Some(Kind::DstRegs)
        {
            return self.forget(place);
        }
        for part in value.parts() {
            self.forget_lent(part);
        }
    }
}

impl Value {
    /// Whether it is unknown, or is an array of a generic length. That is held as a slice of unknown items.
    pub(crate) fn is_unseen(&self) -> bool {
        match self {
            Self::Struct(Kind::Slice, parts) => matches!(parts[0], Self::Unknown),
            _ => matches!(self, Self::Unknown),
        }
    }

    /// Whether code that gets this can wait, reserve, push or pop. An unknown value holds a buffer only if earlier
    /// code that the macro cannot see was given it, which has been marked already.
    pub(crate) fn can_move_cursors(&self) -> bool {
        match self {
            Self::Struct(Kind::Endpoint(..) | Kind::Window(..), _) => true,
            Self::Reference(Alias::Shared, _) | Self::Struct(Kind::Remote, _) => false,
            _ => self.parts().iter().any(Self::can_move_cursors),
        }
    }
}
