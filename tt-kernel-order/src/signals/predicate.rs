//! What a wait on a semaphore waits for.

/// The values that a semaphore's word has.
const WRAP: i64 = 1 << 32;

/// Bits `first..first + len` of a semaphore's word, as a number of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitField {
    pub first: u32,
    pub len: u32,
}

impl BitField {
    pub const WHOLE: Self = Self { first: 0, len: u32::BITS };

    /// The field's value in `word`.
    #[inline]
    pub fn of(self, word: u32) -> u32 {
        (u64::from(word) >> self.first & ((1 << self.len) - 1)) as u32
    }

    /// The bits below it.
    pub(super) fn below(self) -> Self {
        Self { first: 0, len: self.first }
    }

    /// What a message calls it, in the semaphore `name`.
    pub fn describe(self, name: &str) -> String {
        if self == Self::WHOLE { format!("`{name}`") } else { format!("{self} of `{name}`") }
    }
}

impl std::fmt::Display for BitField {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the field {}..{}", self.first, self.first + self.len)
    }
}

/// That `field` is `value` or, unless `exact`, more. Only a wait for the whole word is exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predicate {
    pub value: u32,
    pub exact: bool,
    pub field: BitField,
}

impl Predicate {
    #[inline]
    pub fn holds(self, word: u32) -> bool {
        let value = self.field.of(word);
        if self.exact { value == self.value } else { value >= self.value }
    }

    /// The first and the last total from `least` to `greatest` that satisfies it once it has wrapped round. It must be
    /// about the whole word.
    pub(super) fn within(self, least: i64, greatest: i64) -> Option<[i64; 2]> {
        let lowest = i64::from(self.value);
        let highest = if self.exact { lowest } else { WRAP - 1 };
        let first = if self.holds(least as u32) { least } else { least + (lowest - least).rem_euclid(WRAP) };
        let last =
            if self.holds(greatest as u32) { greatest } else { greatest - (greatest - highest).rem_euclid(WRAP) };
        (first <= last).then_some([first, last])
    }
}
