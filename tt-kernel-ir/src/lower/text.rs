//! The arguments of `dprint!`, `assert!` and `panic!`.

use super::value::{Kind, Value};
use super::{Lower, Lowering};
use crate::ir::{Expr, Piece};
use crate::scalar::{Ty, Word};
use crate::syntax::{self, Style};

impl Lowering {
    pub(super) fn pieces(&mut self, pieces: &[syntax::Piece]) -> Lower<Vec<Piece<Expr>>> {
        let operands = pieces.iter().filter_map(|piece| match piece {
            syntax::Piece::Value(value, _) => Some(value),
            syntax::Piece::Text(_) => None,
        });
        let mut values = self.operands(operands)?.into_iter();
        let mut out = Vec::new();
        for piece in pieces {
            match piece {
                syntax::Piece::Text(text) => out.push(Piece::Text(text.clone())),
                syntax::Piece::Value(_, style) => self.show(&values.next().unwrap_or(Value::Unknown), *style, &mut out),
            }
        }
        Ok(out)
    }

    fn show(&mut self, value: &Value, style: Style, out: &mut Vec<Piece<Expr>>) {
        let value = value.referent();
        let ([open, separator, close], parts) = match value {
            Value::Scalar(scalar) => return out.push(Piece::Scalar(scalar.clone(), self.ty(scalar), style)),
            Value::Struct(Kind::Tuple, parts) if parts.len() == 1 => (["(", "", ",)"], parts.clone()),
            Value::Struct(Kind::Tuple | Kind::Core | Kind::Cores, parts) => (["(", ", ", ")"], parts.clone()),
            Value::Struct(Kind::ChipCoord, parts) => (["[", ", ", "]"], parts.clone()),
            Value::Struct(Kind::MeshId, parts) => (["mesh ", "", ""], parts.clone()),
            Value::Struct(Kind::Span | Kind::HALF_OPEN, parts) => (["", "..", ""], parts.clone()),
            Value::Array(len, _) => {
                let items = (0..*len).map(|index| self.element(value, &Expr::Const(Word::from(index), Ty::Usize)));
                (["[", ", ", "]"], items.collect())
            }
            Value::Struct(Kind::Page(..) | Kind::Pages(..) | Kind::Window(..) | Kind::Whole(..), _) => {
                return out.extend(self.region(value).map(|region| Piece::Pages(region, style)));
            }
            Value::Unknown => return,
            _ => {
                self.refuse(
                    "a kernel cannot print this",
                    "it can print numbers, tuples, arrays, cores, spans and pages",
                );
                return;
            }
        };
        out.push(Piece::Text(open.into()));
        for (index, part) in parts.iter().enumerate() {
            out.extend((index > 0).then(|| Piece::Text(separator.into())));
            self.show(part, style, out);
        }
        out.push(Piece::Text(close.into()));
    }
}
