//! Values that a run does not know, with what it can still say about them.
//!
//! `verify` has no data, and no run may trust garbage. Either kind of value lives in a register as a word that no
//! scalar uses, and carries its [`Origin`] and the bounds of an integer. Arithmetic keeps both, so `id % 16` is known
//! to be a valid index. The plain [`UNKNOWN`] of the compile-time checks carries nothing, and stays plain.

use crate::scalar::{BinOp, Ty, UNKNOWN, UnOp, Word};

/// Why a value is unknown. A result takes the greater origin of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// It comes from a tensor's data.
    Data,
    /// It comes from the value with this number among those whose range the kernel states.
    Stated(u32),
    /// It may come from the garbage with this number.
    Suspect(u32),
    /// It comes from the garbage with this number.
    Garbage(u32),
}

/// What is known of an unknown value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unknown {
    /// Why it is unknown.
    pub origin: Origin,
    /// Its least and greatest value, if those say more than its type does.
    pub bounds: Option<Bounds>,
    /// Whether the operation that gave it has no result for some operands.
    pub may_trap: bool,
}

/// The least and the greatest value of an integer.
pub type Bounds = (Word, Word);

// The fields of the word, below its top byte.
const BOUND_BITS: u32 = 40;
const NUMBER: u32 = 2 * BOUND_BITS;
const KIND: u32 = NUMBER + 32;
const HAS_BOUNDS: Word = 1 << (KIND + 2);
const MAY_TRAP: Word = 1 << (KIND + 3);
const IS_TRACKED: Word = 1 << (KIND + 4);

/// Whether a word is [`UNKNOWN`] or an [`Unknown`].
#[inline(always)]
pub fn is_unknown(word: Word) -> bool {
    (word >> 120) as i8 == i8::MIN
}

impl Unknown {
    /// Any value of its type.
    pub fn new(origin: Origin) -> Self {
        Self { origin, bounds: None, may_trap: false }
    }

    /// What a word says, unless it is known or plain [`UNKNOWN`].
    pub fn of(word: Word) -> Option<Self> {
        if !is_unknown(word) || word & IS_TRACKED == 0 {
            return None;
        }
        let number = (word >> NUMBER) as u32;
        let origin = match word >> KIND & 3 {
            0 => Origin::Data,
            1 => Origin::Stated(number),
            2 => Origin::Suspect(number),
            _ => Origin::Garbage(number),
        };
        let bound = |shift: u32| word << (Word::BITS - BOUND_BITS - shift) >> (Word::BITS - BOUND_BITS);
        let bounds = (word & HAS_BOUNDS != 0).then(|| (bound(0), bound(BOUND_BITS)));
        Some(Self { origin, bounds, may_trap: word & MAY_TRAP != 0 })
    }

    /// The word for a register. Bounds that leave one value give that value.
    pub fn word(self) -> Word {
        let (kind, number): (Word, u32) = match self.origin {
            Origin::Data => (0, 0),
            Origin::Stated(number) => (1, number),
            Origin::Suspect(number) => (2, number),
            Origin::Garbage(number) => (3, number),
        };
        let mut word = UNKNOWN | IS_TRACKED | kind << KIND | Word::from(number) << NUMBER;
        if self.may_trap {
            return word | MAY_TRAP;
        }
        let limit = 1 << (BOUND_BITS - 1);
        match self.bounds {
            Some((least, greatest)) if least == greatest => return least,
            Some((least, greatest)) if -limit <= least && greatest < limit => {
                let field = (1 << BOUND_BITS) - 1;
                word |= HAS_BOUNDS | least & field | (greatest & field) << BOUND_BITS;
            }
            _ => {}
        }
        word
    }
}

/// The bounds of an integer of type `ty`, known or not.
pub fn bounds(word: Word, ty: Ty) -> Bounds {
    if is_unknown(word) {
        Unknown::of(word).and_then(|unknown| unknown.bounds).unwrap_or(ty.limits())
    } else {
        (word, word)
    }
}

/// The origin of whatever is computed from these words.
fn origin(words: impl IntoIterator<Item = Word>) -> Option<Origin> {
    words.into_iter().filter_map(Unknown::of).map(|unknown| unknown.origin).max()
}

/// An unknown value that depends on these words in some way.
#[cold]
pub(crate) fn depending_on(words: impl IntoIterator<Item = Word>) -> Word {
    origin(words).map_or(UNKNOWN, |origin| Unknown::new(origin).word())
}

/// One of some words, as an unknown `choice` decides.
#[cold]
pub(crate) fn one_of(words: &[Word], choice: Word) -> Word {
    let Some(choice) = Unknown::of(choice) else { return UNKNOWN };
    let origin = origin(words.iter().copied()).map_or(choice.origin, |origin| origin.max(choice.origin));
    let bounds_of = |word: &Word| if is_unknown(*word) { Unknown::of(*word)?.bounds } else { Some((*word, *word)) };
    let bounds = words.iter().map(bounds_of).reduce(|a, b| Some((a?.0.min(b?.0), a?.1.max(b?.1)))).flatten();
    Unknown { origin, bounds, may_trap: false }.word()
}

/// `word as to`.
pub(crate) fn cast(word: Word, from: Ty, to: Ty) -> Word {
    let Some(Unknown { origin, .. }) = Unknown::of(word) else { return UNKNOWN };
    let fits = |&(least, greatest): &Bounds| to.limits().0 <= least && greatest <= to.limits().1;
    let bounds = Some(bounds(word, from)).filter(|bounds| !from.is_float() && !to.is_float() && fits(bounds));
    Unknown { origin, bounds, may_trap: false }.word()
}

pub(crate) fn unary(op: UnOp, ty: Ty, a: Word) -> Word {
    let Some(Unknown { origin, .. }) = Unknown::of(a) else { return UNKNOWN };
    let (least, greatest) = bounds(a, ty);
    let ends = || span([least, greatest].map(|a| op.apply(ty, a).ok()));
    let bounds = match op {
        _ if ty.is_float() => None,
        UnOp::Neg | UnOp::Not | UnOp::NextPowerOfTwo | UnOp::Ilog2 => ends(),
        UnOp::Abs => ends().map(|(_, greatest)| (0, greatest)),
        UnOp::CountOnes | UnOp::LeadingZeros | UnOp::TrailingZeros => Some((0, ty.bits().into())),
        _ => None,
    };
    Unknown { origin, bounds, may_trap: bounds.is_none() && op.can_trap(ty) }.word()
}

pub(crate) fn binary(op: BinOp, ty: Ty, a: Word, b: Word) -> Word {
    let Some(origin) = origin([a, b]) else { return UNKNOWN };
    // The right operand of a shift or a power has a type of its own.
    let right_type = if matches!(op, BinOp::Shl | BinOp::Shr) { Ty::I64 } else { ty };
    let right_type = if op == BinOp::Pow { Ty::U32 } else { right_type };
    let bounds = if ty.is_float() { None } else { binary_bounds(op, ty, bounds(a, ty), bounds(b, right_type)) };
    Unknown { origin, bounds, may_trap: bounds.is_none() && op.can_trap(ty) }.word()
}

/// The bounds of a result. With none, an operation that can trap may do so.
fn binary_bounds(op: BinOp, ty: Ty, a: Bounds, b: Bounds) -> Option<Bounds> {
    use BinOp::*;
    // These operations only rise or only fall with each operand, so their extremes lie at the corners.
    let corners =
        |op: BinOp| span([(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(a, b)| op.apply(ty, a, b).ok()));
    match op {
        Add | Sub | Mul | Shr | Min | Max | Distance | Lt | Le | Gt | Ge => corners(op),
        SaturatingAdd | SaturatingSub | SaturatingMul => corners(op),
        WrappingAdd => corners(Add),
        WrappingSub => corners(Sub),
        WrappingMul => corners(Mul),
        Div | DivCeil | DivEuclid if b.0 > 0 => corners(op),
        NextMultipleOf if b.0 > 0 && b.0 == b.1 => corners(op),
        Pow if a.0 > 0 => corners(op),
        Rem if b.0 > 0 && a.0 < 0 => Some((1 - b.1, b.1 - 1)),
        Rem | RemEuclid if b.0 > 0 => Some((0, if a.0 < 0 { b.1 - 1 } else { a.1.min(b.1 - 1) })),
        Shl if b.0 >= 0 && b.1 < ty.bits().into() => {
            let fits = a.0 >= 0 && a.1 << b.1 <= ty.limits().1;
            Some(if fits { (a.0 << b.0, a.1 << b.1) } else { ty.limits() })
        }
        And => [a, b].into_iter().filter(|side| side.0 >= 0).map(|side| (0, side.1)).min(),
        Or | Xor if a.0 >= 0 && b.0 >= 0 => Some((0, (1 << (Word::BITS - (a.1 | b.1).leading_zeros())) - 1)),
        Eq | Ne if a.1 < b.0 || b.1 < a.0 => Some(((op == Ne).into(), (op == Ne).into())),
        _ => None,
    }
}

/// The bounds of some values, if each is there.
fn span<const N: usize>(values: [Option<Word>; N]) -> Option<Bounds> {
    values
        .into_iter()
        .try_fold((Word::MAX, Word::MIN), |(least, greatest), value| Some((least.min(value?), greatest.max(value?))))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BINARY: &str = "+ - * / % & | ^ << >> == != < <= > >= min max pow div_euclid rem_euclid wrapping_add \
                          wrapping_sub wrapping_mul saturating_add saturating_sub saturating_mul ..";

    fn ranges(ty: Ty) -> Vec<Bounds> {
        let (least, greatest) = ty.limits();
        let all =
            [(0, 0), (0, 3), (1, 7), (5, 5), (6, 9), (-3, 2), (-9, -4), (least, least + 2), (greatest - 2, greatest)];
        all.into_iter().filter(|range| range.0 >= least).collect()
    }

    fn word(range: Bounds) -> Word {
        Unknown { bounds: Some(range), ..Unknown::new(Origin::Stated(7)) }.word()
    }

    fn assert_covers(result: Word, ty: Ty, value: Option<Word>, what: &str) {
        if Unknown::of(result).is_some_and(|unknown| unknown.may_trap) {
            return;
        }
        let (least, greatest) = bounds(result, ty);
        assert!(value.is_some_and(|value| (least..=greatest).contains(&value)), "{what}: {value:?}");
    }

    #[test]
    fn bounds_hold_every_result_and_say_when_there_may_be_none() {
        for (ty, extra) in [(Ty::I8, ""), (Ty::U8, "div_ceil next_multiple_of"), (Ty::U64, ""), (Ty::I64, "")] {
            for op in BINARY.split_whitespace().chain(extra.split_whitespace()).filter_map(BinOp::from_text) {
                let rights = if matches!(op, BinOp::Pow | BinOp::Shl | BinOp::Shr) { Ty::U8 } else { ty };
                for (a, b) in ranges(ty).into_iter().flat_map(|a| ranges(rights).into_iter().map(move |b| (a, b))) {
                    let Ok(result) = op.apply(ty, word(a), word(b)) else { continue };
                    for (x, y) in (a.0..=a.1).flat_map(|x| (b.0..=b.1).map(move |y| (x, y))) {
                        assert_covers(
                            result,
                            op.result(ty),
                            op.apply(ty, x, y).ok(),
                            &format!("{x} {op:?} {y} in {ty}"),
                        );
                    }
                }
            }
        }
        for op in [UnOp::Neg, UnOp::Not, UnOp::Abs, UnOp::Ilog2, UnOp::CountOnes] {
            for a in ranges(Ty::I8) {
                let Ok(result) = op.apply(Ty::I8, word(a)) else { continue };
                for x in a.0..=a.1 {
                    assert_covers(result, op.result(Ty::I8), op.apply(Ty::I8, x).ok(), &format!("{op:?} {x}"));
                }
            }
        }
    }

    #[test]
    fn a_remainder_of_any_data_is_bounded_and_garbage_outranks_data() {
        let data = Unknown::new(Origin::Data).word();
        assert_eq!(bounds(BinOp::Rem.apply(Ty::U32, data, 16).unwrap(), Ty::U32), (0, 15));
        let sum = BinOp::Add.apply(Ty::U32, data, Unknown::new(Origin::Garbage(3)).word()).unwrap();
        assert_eq!(Unknown::of(sum), Some(Unknown { origin: Origin::Garbage(3), bounds: None, may_trap: true }));
        assert_eq!(BinOp::Rem.apply(Ty::U32, UNKNOWN, 16), Ok(UNKNOWN));
    }
}
