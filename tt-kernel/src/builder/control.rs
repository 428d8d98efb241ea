//! Loops, branches and messages.

use tt_kernel_ir::Code;
use tt_kernel_ir::scalar::UnOp;
use tt_kernel_ir::syntax::{Expr, ExprKind, LabelId, PathForm, Pattern, Piece, Style, VariantName};

use super::operand::{Term, terms};
use super::program::Purpose;
use super::recorder::{Recorder, Traits};
use super::{Body, Operand, Recorded, Value, mistake};

/// The contents of a block, which may yield a value.
type Contents<'a> = Box<dyn FnOnce() -> Option<Term> + 'a>;

fn without_value<'a>(body: impl FnOnce() + 'a) -> Contents<'a> {
    Box::new(|| {
        body();
        None
    })
}

impl<'p> Body<'p> {
    /// `for item in items`, over a range, a `Span`, an array or a slice.
    #[track_caller]
    pub fn for_each(self, items: impl Operand, body: impl FnOnce(Value<'p>)) {
        self.for_loop(&items.term(), Box::new(body));
    }

    #[track_caller]
    fn for_loop(self, items: &Term, body: Box<dyn FnOnce(Value<'p>) + '_>) {
        let items = self.0.record(&mut |recorder| recorder.plain(items));
        let label = self.open(true);
        let item = self.0.value(&mut |recorder| Ok(recorder.declare("i", Traits::default())));
        let body = self.close(without_value(|| body(item)));
        if let (Some(items), Some(label), Some(item), Some(body)) = (items, label, item.id, body) {
            self.statement(ExprKind::For { label, pattern: Pattern::Bind(item.binding), items: items.into(), body });
        }
    }

    /// `while condition()`. Both closures run once, to record what each round does.
    #[track_caller]
    pub fn while_loop(self, condition: impl FnOnce() -> Value<'p>, body: impl FnOnce()) {
        self.open_loop(Some(Box::new(|| Some(condition().term()))), without_value(body));
    }

    /// `loop`, which [`break_loop`](Self::break_loop) ends.
    #[track_caller]
    pub fn repeat(self, body: impl FnOnce()) {
        self.open_loop(None, without_value(body));
    }

    #[track_caller]
    fn open_loop(self, condition: Option<Contents<'_>>, body: Contents<'_>) {
        let label = self.open(true);
        let condition = match condition {
            Some(condition) => self.block(condition),
            None => None,
        };
        if let (Some(label), Some(body)) = (label, self.close(body)) {
            self.statement(ExprKind::Loop { label, condition, body });
        }
    }

    /// `break`, out of the innermost loop.
    #[track_caller]
    pub fn break_loop(self) {
        self.jump(|label| ExprKind::Break(label, None));
    }

    /// `continue`, in the innermost loop.
    #[track_caller]
    pub fn continue_loop(self) {
        self.jump(ExprKind::Continue);
    }

    /// `return`: ends the kernel.
    #[track_caller]
    pub fn exit(self) {
        self.0.edit(&mut |function| {
            let Purpose::Kernel(_) = function.purpose else {
                return Err(mistake(Code::NotInSubset, "a formula cannot exit", "choose its value with `select`"));
            };
            function.recorder.statement(ExprKind::Return(None));
            Ok(())
        });
    }

    #[track_caller]
    fn jump(self, to: fn(LabelId) -> ExprKind) {
        let outside = || mistake(Code::NotInSubset, "this is not inside a loop", "to end the kernel, call `exit`");
        if let Some(label) = self.0.record(&mut |recorder| recorder.innermost_loop().ok_or_else(outside)) {
            self.statement(to(label));
        }
    }

    /// `if condition { then }`.
    #[track_caller]
    pub fn if_then(self, condition: impl Operand, then: impl FnOnce()) {
        self.branch(&condition.term(), without_value(then), Box::new(|| None));
    }

    /// `if condition { then } else { otherwise }`.
    #[track_caller]
    pub fn if_else(self, condition: impl Operand, then: impl FnOnce(), otherwise: impl FnOnce()) {
        self.branch(&condition.term(), without_value(then), without_value(otherwise));
    }

    /// The value of `if condition { then } else { otherwise }`. The kernel evaluates only one of the two.
    #[track_caller]
    pub fn select<A: Operand, B: Operand>(
        self,
        condition: impl Operand,
        then: impl FnOnce() -> A,
        otherwise: impl FnOnce() -> B,
    ) -> Value<'p> {
        self.branch(&condition.term(), Box::new(|| Some(then().term())), Box::new(|| Some(otherwise().term())))
    }

    #[track_caller]
    fn branch(self, condition: &Term, then: Contents<'_>, otherwise: Contents<'_>) -> Value<'p> {
        let condition = self.0.record(&mut |recorder| recorder.plain(condition));
        let then = self.block(then);
        let otherwise = self.block(otherwise);
        let mut parts =
            condition.zip(then).map(|(condition, then)| ExprKind::If { condition: condition.into(), then, otherwise });
        self.0.value(&mut |recorder| {
            let kind = parts.take().expect("nothing is recorded after a mistake");
            Ok(recorder.bind("chosen", kind, Traits::default()))
        })
    }

    /// `if let Some(item) = option { then }`, as for an optional tensor or buffer.
    #[track_caller]
    pub fn if_some(self, option: Value<'p>, then: impl FnOnce(Value<'p>)) {
        self.if_let_some(option, Box::new(then));
    }

    #[track_caller]
    fn if_let_some(self, option: Value<'p>, then: Box<dyn FnOnce(Value<'p>) + '_>) {
        let mut condition = None;
        let item = self.0.value(&mut |recorder| {
            let (option, traits) = recorder.borrowed(&option.term())?;
            recorder.open_block(false);
            let item = recorder.declare("item", traits);
            let some = VariantName { name: "Some".into(), form: PathForm::Option };
            let pattern = Pattern::Struct(some, vec![("0".into(), Pattern::Bind(item.binding))]);
            condition = Some(recorder.expr(ExprKind::Let(pattern, option.into())));
            Ok(item)
        });
        if let (Some(then), Some(condition)) = (self.close(without_value(|| then(item))), condition) {
            self.statement(ExprKind::If { condition: condition.into(), then, otherwise: None });
        }
    }

    /// `dprint!`, with one of `values` for each `{}` in `format`.
    #[track_caller]
    pub fn print(self, format: &str, values: &[&dyn Operand]) {
        if let Some(message) = self.0.record(&mut |recorder| message(recorder, format, values)) {
            self.statement(ExprKind::Print(message));
        }
    }

    /// `assert!`, with one of `values` for each `{}` in `format`.
    #[track_caller]
    pub fn assert(self, condition: Value<'p>, format: &str, values: &[&dyn Operand]) {
        self.0.record(&mut |recorder| {
            let holds = recorder.plain(&condition.term())?;
            let condition = recorder.expr(ExprKind::Unary(UnOp::Not, holds.into())).into();
            let message = message(recorder, format, values)?;
            let then = recorder.expr(ExprKind::Fail(message)).into();
            recorder.statement(ExprKind::If { condition, then, otherwise: None });
            Ok(())
        });
    }

    #[track_caller]
    fn statement(self, kind: ExprKind) {
        let mut kind = Some(kind);
        self.0.record(&mut |recorder| {
            recorder.statement(kind.take().expect("a step runs once"));
            Ok(())
        });
    }

    #[track_caller]
    fn open(self, is_loop: bool) -> Option<LabelId> {
        self.0.record(&mut |recorder| Ok(recorder.open_block(is_loop)))
    }

    /// Fills the innermost block, and ends it.
    #[track_caller]
    fn close(self, contents: Contents<'_>) -> Option<Box<Expr>> {
        let result = self.0.nested(contents).flatten();
        self.0.record(&mut |recorder| recorder.close_block(result.as_ref())).map(Box::new)
    }

    #[track_caller]
    fn block(self, contents: Contents<'_>) -> Option<Box<Expr>> {
        self.open(false);
        self.close(contents)
    }
}

fn message(recorder: &mut Recorder, format: &str, values: &[&dyn Operand]) -> Recorded<Vec<Piece>> {
    let texts: Vec<_> = format.split("{}").collect();
    if texts.len() != values.len() + 1 {
        let message = format!("this message has {} `{{}}`, and is given {} values", texts.len() - 1, values.len());
        return Err(mistake(Code::NotInSubset, message, "give one value for each `{}`"));
    }
    let mut pieces = vec![Piece::Text(texts[0].into())];
    for (value, text) in terms(values).iter().zip(&texts[1..]) {
        pieces.push(Piece::Value(recorder.borrowed(value)?.0, Style::Debug));
        pieces.push(Piece::Text((*text).into()));
    }
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
    Ok(pieces)
}
