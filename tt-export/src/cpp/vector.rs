//! Vector functions. Each becomes a C++ function of the vector unit's instructions, ahead of the kernel.

use tt_kernel_ir::ir::{Expr, VectorCall, VectorInput};
use tt_kernel_ir::scalar::Ty;

use super::{Printer, Use};
use crate::names::{Namespace, comment};

impl Printer<'_> {
    pub(super) fn vector_call(&mut self, call: &VectorCall<Expr>) {
        self.need(Use::Header("ttk/vector.hpp"));
        let routine = self.kernel.routine(call);
        let function = (routine, self.kernel.slot_part(call));
        let position = self.routines.iter().position(|(known, _)| *known == function).unwrap_or_else(|| {
            let mut names = Namespace::new(|_| false);
            for (_, taken) in &self.routines {
                names.claim(taken);
            }
            self.routines.push((function, names.claim(&format!("apply_{}", routine.source().name))));
            self.routines.len() - 1
        });
        let input = |(input, ty): (&VectorInput<Expr>, &Ty)| match (input, ty) {
            (VectorInput::Scalar(value), Ty::F32) => format!("ttk::to_bits({})", self.expr(value)),
            _ => self.expr(input.operand()),
        };
        let inputs = call.inputs.iter().zip(&call.linked_function().params).map(input);
        let arguments: Vec<_> = inputs.chain(call.outputs.iter().map(|slot| self.expr(slot))).collect();
        self.call(&format!("ttk::{}", self.routines[position].1), &arguments);
    }

    /// The definitions of those that the body has called.
    pub(super) fn vector_functions(&self) -> String {
        if self.routines.is_empty() {
            return String::new();
        }
        let mut lines = vec!["namespace ttk {".to_owned(), String::new()];
        for ((routine, part), name) in &self.routines {
            let parameters: Vec<_> =
                routine.variables().iter().map(|name| format!("[[maybe_unused]] uint32_t {name}")).collect();
            let cycles = routine.cycles_for(*part);
            let columns = if part.first_column { "column 0 of " } else { "" };
            let rows = if part.upper_half { "the upper half of a tile" } else { "a tile" };
            let title =
                format!("The vector function `{}`: {cycles} cycles for {columns}{rows}.", routine.source().name);
            lines.push(format!("// {}", comment(&title)));
            lines.push(format!("TTK_VECTOR_FUNCTION {name}({}) {{", parameters.join(", ")));
            lines.extend(["#ifdef TRISC_MATH", "    _llk_math_eltwise_sfpu_start_(0);"].map(String::from));
            let indented = |line: String| if line.starts_with('#') { line } else { format!("    {line}") };
            lines.extend(routine.statements(*part).into_iter().map(indented));
            lines.extend(["    _llk_math_eltwise_sfpu_done_();", "#endif", "}", ""].map(String::from));
        }
        lines.join("\n") + "\n}  // namespace ttk\n\n"
    }
}
