//! The wording of the mistakes that more than one level can find.

use crate::ir::{Bounded, Side};
use crate::scalar::{BinOp, Trap, Ty, UnOp, Word};
use crate::unknown::is_unknown;
use crate::{Code, Diagnostic};

/// `1 page`, `2 pages`.
pub fn count(number: impl Into<Word>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// What to write in place of a method of the standard library that kernels lack.
pub fn foreign_method_help(name: &str) -> Option<&'static str> {
    Some(match name {
        "into" | "try_into" => "convert with `as`",
        "for_each" | "map" | "filter" | "fold" | "sum" | "zip" | "skip" | "take" | "chain" | "next" => {
            "write a `for` loop; it can run over a range, a `Span` or an array, with `step_by`, `rev` and `enumerate`"
        }
        _ if name.starts_with("checked_") || name.starts_with("overflowing_") => {
            "plain arithmetic is checked already; there are `checked_add`, `checked_sub`, and the `wrapping_` and `saturating_` methods"
        }
        _ => return None,
    })
}

/// An operation on one value that has no result.
pub fn unary_trap(op: UnOp, ty: Ty, a: Word) -> Diagnostic {
    let shown = if op.is_method() { format!("({a}).{}()", op.text()) } else { format!("{}({a})", op.text()) };
    Diagnostic::new(Code::Arithmetic, format!("`{shown}` has no result in `{ty}`"))
        .help("test for this value first, or use a wider type")
}

/// An operation on two values that has no result.
pub fn binary_trap(trap: Trap, op: BinOp, ty: Ty, a: Word, b: Word) -> Diagnostic {
    let (a, b, text) = (if is_unknown(a) { "_".into() } else { ty.show(a) }, ty.show(b), op.text());
    let shown = if op.is_method() { format!("{a}.{text}({b})") } else { format!("{a} {text} {b}") };
    let (problem, help) = match (trap, op) {
        (Trap::DivideByZero, _) => {
            ("divides by zero".into(), "test the divisor first, or rule 0 out with `#[requires(..)]`")
        }
        (_, BinOp::Sub) => {
            (format!("overflows `{ty}`"), "compare the two first, or use `saturating_sub` or `wrapping_sub`")
        }
        (_, BinOp::Shl | BinOp::Shr) => {
            (format!("shifts past the width of `{ty}`"), "shift by less, or use a wider type")
        }
        _ => (format!("overflows `{}`", op.result(ty)), "use a wider type, or a `wrapping_` or `saturating_` method"),
    };
    Diagnostic::new(Code::Arithmetic, format!("`{shown}` {problem}")).help(help)
}

/// Checks that `index < len`.
pub fn check_index(what: &Bounded, index: Word, len: Word) -> Result<(), Diagnostic> {
    if (0..len).contains(&index) { Ok(()) } else { Err(out_of_bounds(what, &index.to_string(), len)) }
}

/// Checks that `start <= end <= len`.
pub fn check_slice(what: &Bounded, start: Word, end: Word, len: Word) -> Result<(), Diagnostic> {
    if matches!(what, Bounded::Stated(_)) && !(start..=len).contains(&end) {
        Err(out_of_bounds(what, &format!("{end}, outside its stated range {start}..={len}"), len))
    } else if start > end && start <= len {
        let message = format!("the range {start}..{end} starts after it ends");
        Err(Diagnostic::new(Code::OutOfBounds, message).help("give the lower bound first"))
    } else if start > end || end > len {
        Err(out_of_bounds(what, &format!("{start}..{}", end.max(start)), len))
    } else {
        Ok(())
    }
}

fn out_of_bounds(what: &Bounded, index: &str, len: Word) -> Diagnostic {
    let plural = if index.contains("..") { "s" } else { "" };
    let past = |noun: &str, name: &str| {
        let name = if name.is_empty() { "this".into() } else { format!("`{name}`") };
        let verb = if plural.is_empty() { "is" } else { "reach" };
        let message = format!("{noun}{plural} {index} {verb} past the end of {name}, which has {}", count(len, noun));
        Diagnostic::new(Code::OutOfBounds, message)
    };
    match what {
        Bounded::Pages(name) => past("page", name)
            .help("indices count from 0 within the window; wait for or reserve more pages to reach further"),
        Bounded::Elements(name) => past("element", name).help("indices count elements from 0, not bytes"),
        Bounded::Array(name) => past("element", name).help("indices count from 0; make the array longer to hold more"),
        Bounded::Stated(name) => {
            Diagnostic::new(Code::OutOfBounds, format!("the value loaded from `{name}` is {index}"))
                .note("on a card the kernel would take the nearest value of the range instead")
                .help("mend the data, or state a range that holds them")
        }
        Bounded::Dst => {
            let message = format!("DST has {} here, so there is no room for slot{plural} {index}", count(len, "slot"));
            Diagnostic::new(Code::DstOverflow, message)
                .note("DST holds 8 tiles, 4 with `Acc32`, and twice as many with `FullSync`")
                .help(format!("work in batches of at most {len}, each with its own `acquire`"))
        }
        Bounded::TransactionId => Diagnostic::new(Code::OutOfBounds, format!("there is no transaction id {index}"))
            .help("ids run from 0 to 15"),
        Bounded::VirtualChannel => Diagnostic::new(Code::OutOfBounds, format!("there is no virtual channel {index}"))
            .help("a transfer to one core or bank can take channels 0 to 3"),
        Bounded::SemaphoreBits => Diagnostic::new(Code::OutOfBounds, format!("a semaphore has no bit{plural} {index}"))
            .help("its bits run from 0 to 31"),
    }
}

/// A wait or reserve for more pages than its buffer has.
pub fn window_too_large(buffer: &str, side: Side, pages: Word, depth: Word) -> Diagnostic {
    let verb = if side == Side::Front { "waits for" } else { "reserves" };
    let message = format!("this {verb} {} of `{buffer}`, which holds only {depth}", count(pages, "page"));
    Diagnostic::new(Code::WindowTooLarge, message)
        .help(format!("give `{buffer}` a depth of at least {pages}, or take fewer pages at a time"))
}

/// A push, pop, transfer or operand, called `action`, of `pages` pages from slot `slot` of a buffer.
pub fn crosses_end(buffer: &str, action: &str, slot: u64, pages: u64, depth: u64) -> Diagnostic {
    if slot >= depth {
        return Diagnostic::new(Code::CrossesEnd, format!("this {action} lies past the end of `{buffer}`"))
            .note(format!(
                "its window wraps round the buffer's {}, and compute cannot index across that",
                count(depth, "page")
            ))
            .help(format!(
                "make the depth of `{buffer}` a multiple of the window's size, and hand over whole windows"
            ));
    }
    Diagnostic::new(Code::CrossesEnd, format!("this {action} crosses the end of `{buffer}`"))
        .note(format!(
            "it spans slots {slot}..{} of {depth}, and the hardware does not wrap in the middle",
            slot + pages
        ))
        .help(format!("make the depth of `{buffer}` a multiple of the block size, or split the {action} at the end"))
}

/// A core or rectangle, shown as `cores`, that is not on a grid, shown as `grid`.
pub fn off_grid(cores: &str, grid: &str, width: u32, height: u32) -> Diagnostic {
    Diagnostic::new(Code::OffGrid, format!("{cores} is not on {grid}")).help(format!(
        "logical coordinates run from (0, 0) to ({}, {}), and ranges exclude their end",
        width - 1,
        height - 1
    ))
}
