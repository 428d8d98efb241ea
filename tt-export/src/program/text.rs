//! A kernel as text, for tests of the passes and for the verifier's errors.

use std::fmt::{self, Display, Formatter};

use tt_kernel_ir::ir::Printer;

use super::{Argument, HandleId, MetalKernel};

impl MetalKernel {
    fn show_argument(&self, argument: &Argument) -> String {
        let var = self.var(argument.var);
        let show = |words: &Vec<_>| {
            let elements = words.iter().map(|word| var.ty.show(*word)).collect::<Vec<_>>().join(", ");
            if var.len.is_some() { format!("[{elements}]") } else { elements }
        };
        let cores = if argument.is_uniform() { &argument.values[..1] } else { &argument.values };
        cores.iter().map(show).collect::<Vec<_>>().join(" | ")
    }
}

impl Display for MetalKernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let handles = self.handles.iter().map(|handle| handle.name.as_str()).collect();
        let arguments: Vec<_> = self.arguments.iter().map(|argument| argument.var).collect();
        let printer = Printer::new(handles, &self.vars, &arguments, &self.body);

        writeln!(f, "{} {} {{", self.role, self.name)?;
        for noc in &self.nocs {
            writeln!(f, "    uses noc{noc}")?;
        }
        for handle in HandleId::all(&self.handles).filter(|handle| self.is_direct(*handle)) {
            writeln!(f, "    direct {}", self.handles[handle].name)?;
        }
        for argument in &self.arguments {
            writeln!(f, "    argument {} = {}", printer.var(argument.var), self.show_argument(argument))?;
        }
        printer.block(f, &self.body, 1, None)?;
        writeln!(f, "}}")
    }
}
