//! `dprint!` and `assert!`.

use tt_kernel_ir::ir::{Expr, Piece, Region, Role, Side};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::Style;

use super::compute::format_name;
use super::expr::type_name;
use super::{Printer, Use};

/// `text` inside a C++ string that is also a format string.
fn escaped(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'{' => "{{".into(),
        b'}' => "}}".into(),
        b'\n' => "\\n".into(),
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        // A zero would end the string.
        0 => "\\\\0".into(),
        _ => format!("\\{byte:03o}"),
    };
    text.bytes().map(escape).collect()
}

impl Printer<'_> {
    pub(super) fn assert(&mut self, condition: &str, message: &[Piece<Expr>]) {
        self.need(Use::Header("api/debug/assert.h"));
        let words = message.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Scalar(Expr::Var(var), ..) => format!("{{{}}}", self.vars[*var]),
            _ => "{..}".into(),
        });
        self.remarked(&format!("ASSERT({condition});"), &words.collect::<String>());
    }

    pub(super) fn print(&mut self, pieces: &[Piece<Expr>]) {
        self.need(Use::Header("ttk/print.hpp"));
        let mut format = String::new();
        let mut values = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => format += &escaped(text),
                Piece::Scalar(value, ty, style) => {
                    format += &match style {
                        Style::Hex { prefix } => if *prefix { "{:#x}" } else { "{:x}" }.into(),
                        Style::Decimals(places) if ty.is_float() => format!("{{:.{places}f}}"),
                        _ => "{}".into(),
                    };
                    // Eight-bit integers would print as characters.
                    let shown = if ty.bits() == 8 { Ty::I32 } else { *ty };
                    let mut value = self.expr(value).to_string();
                    values.push(if matches!(style, Style::Hex { .. }) {
                        // Rust shows the bits of a negative number, and DPRINT would show its sign.
                        value = format!("static_cast<uint{}_t>({value})", ty.bits());
                        if ty.bits() == 8 { format!("uint32_t{{{value}}}") } else { value }
                    } else {
                        format!("static_cast<{}>({value})", type_name(shown))
                    });
                }
                Piece::Pages(region, _) => {
                    self.print_text(&std::mem::take(&mut format), &std::mem::take(&mut values));
                    self.print_pages(region);
                }
            }
        }
        self.print_text(&(format + "\\n"), &values);
    }

    fn print_text(&mut self, format: &str, values: &[String]) {
        if !format.is_empty() {
            // All three compute threads run the same code, and one line is enough.
            let function = if self.kernel.role == Role::Compute { "DPRINT_UNPACK" } else { "DPRINT" };
            self.call(function, &[&[format!("\"{format}\"")], values].concat());
        }
    }

    fn print_pages(&mut self, region: &Region<Expr>) {
        let format = format_name(self.kernel.pages(&region.resource).format);
        let side = if region.side == Side::Front { "Front" } else { "Back" };
        let operands = [&region.resource, &region.first, &region.count, &region.offset, &region.len];
        let function = format!("ttk::print_pages<{format}, ttk::Side::{side}, {}>", self.kernel.is_tiles(region));
        self.call(&function, &operands.map(|operand| self.expr(operand)));
    }
}
