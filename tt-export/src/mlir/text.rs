//! Strings, and `dprint!`.

use tt_kernel_ir::ir::{Expr, Piece};
use tt_kernel_ir::scalar::Ty;

use super::Printer;
use super::builder::{SsaValue, Type, operand_lists};

/// `text` as an MLIR string, on one line of printable ASCII.
pub(super) fn quoted(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// `text` as part of a format. The lowering splits that at each `{}`, and puts the parts between C++ quotes as they are.
fn literal(text: &str) -> String {
    let escape = |byte: u8| match byte {
        // A zero would end the string.
        0 => "\\\\0".into(),
        b' '..=b'~' if !b"\"\\?{}".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    text.bytes().map(escape).collect()
}

impl Printer<'_> {
    pub(super) fn print(&mut self, pieces: &[Piece<Expr>]) {
        let mut format = String::new();
        let mut values = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => format += &literal(text),
                Piece::Scalar(value, ..) => {
                    format += "{}";
                    let value = self.expr(value);
                    values.push(self.printable(&value));
                }
                // No op prints pages, which is no reason to lose the kernel.
                Piece::Pages(region, _) => {
                    let buffer = &self.program.buffers[self.resolve(&region.resource)];
                    format += &literal(&format!("<pages of {}>", buffer.name));
                }
            }
        }
        let (operands, types) = operand_lists(&values.iter().collect::<Vec<_>>());
        let format = quoted(&(format + "\\n"));
        let comma = if values.is_empty() { "" } else { ", " };
        self.line(format!("ttkernel.dprint({format}{comma}{operands}) : ({types}) -> ()"));
    }

    /// C++ takes MLIR's integers to be signed, and prints those of eight bits as characters, and no double.
    fn printable(&mut self, value: &SsaValue) -> SsaValue {
        match value.ty {
            Ty::F32 | Ty::F64 => self.cast(value, Ty::F32),
            ty if ty.bits() < 32 => self.cast(value, Ty::I32),
            ty if ty.is_signed() => value.clone(),
            _ => {
                let unsigned = format!("u{}", value.spelled);
                self.define(format!("emitc.cast {value} : {} to {unsigned}", value.spelled), Type::Other(&unsigned))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_ends_neither_the_mlir_string_nor_the_cpp_one() {
        assert_eq!(quoted("a\"\\\né"), r#""a\"\\\0A\C3\A9""#);
        assert_eq!(quoted(&literal("\"{}\n")), r#""\\042\\173\\175\\012""#);
    }
}
