//! A set of the elements of a page. Most hold all or none, which costs nothing to follow.

use std::ops::Range;
use std::rc::Rc;

use tt_kernel_ir::elements::Mask;

const WORD: usize = u64::BITS as usize;

#[derive(Clone)]
pub(super) enum Set {
    None,
    All,
    /// A bit for each element, in the order in which they are stored.
    Some(Rc<Vec<u64>>),
}

impl From<Mask> for Set {
    fn from(mask: Mask) -> Self {
        match mask {
            Mask::NONE => Self::None,
            Mask::ALL => Self::All,
            _ => Self::Some(Rc::new(mask.to_words().into())),
        }
    }
}

impl Set {
    pub(super) fn all_if(condition: bool) -> Self {
        if condition { Self::All } else { Self::None }
    }

    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::None => true,
            Self::All => false,
            Self::Some(words) => words.iter().all(|word| *word == 0),
        }
    }

    /// Whether work on it takes more than a look.
    pub(super) fn is_mixed(&self) -> bool {
        matches!(self, Self::Some(_))
    }

    fn word(&self, index: usize) -> u64 {
        match self {
            Self::None => 0,
            Self::All => u64::MAX,
            Self::Some(words) => words[index],
        }
    }

    pub(super) fn contains(&self, element: usize) -> bool {
        self.word(element / WORD) >> (element % WORD) & 1 == 1
    }

    /// The 32 elements from `first`, which is a multiple of 32.
    pub(super) fn row(&self, first: usize) -> u32 {
        (self.word(first / WORD) >> (first % WORD)) as u32
    }

    /// From 32 elements at a time.
    pub(super) fn of_rows(rows: &[u32]) -> Self {
        if rows.iter().all(|row| *row == u32::MAX) {
            return Self::All;
        }
        let word = |pair: &[u32]| pair.iter().rev().fold(0, |word, row| word << u32::BITS | u64::from(*row));
        Self::Some(Rc::new(rows.chunks(2).map(word).collect())).settled()
    }

    pub(super) fn first(&self) -> Option<usize> {
        let Self::Some(words) = self else { return (!self.is_empty()).then_some(0) };
        let index = words.iter().position(|word| *word != 0)?;
        Some(index * WORD + words[index].trailing_zeros() as usize)
    }

    /// The same elements of a tile, by row and column.
    pub(super) fn mask(&self) -> Mask {
        match self {
            Self::None => Mask::NONE,
            Self::All => Mask::ALL,
            Self::Some(words) => Mask::from_words(words),
        }
    }

    /// Where the elements of a tile go, if `to` takes none to none and all to all.
    pub(super) fn moved(&self, to: impl FnOnce(Mask) -> Mask) -> Self {
        if self.is_mixed() { to(self.mask()).into() } else { self.clone() }
    }

    /// The same for a `to` that may take all to some.
    pub(super) fn mapped(&self, to: impl FnOnce(Mask) -> Mask) -> Self {
        if matches!(self, Self::None) { Self::None } else { to(self.mask()).into() }
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::None, _) | (_, Self::None) => Self::None,
            (Self::All, only) | (only, Self::All) => only.clone(),
            (Self::Some(a), Self::Some(b)) => {
                let both = Self::Some(Rc::new(a.iter().zip(&**b).map(|(a, b)| a & b).collect()));
                if both.is_empty() { Self::None } else { both }
            }
        }
    }

    pub(super) fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::All, _) | (_, Self::All) => Self::All,
            (Self::None, only) | (only, Self::None) => only.clone(),
            (Self::Some(a), Self::Some(b)) if Rc::ptr_eq(a, b) => self.clone(),
            (Self::Some(a), Self::Some(b)) => Self::Some(Rc::new(a.iter().zip(&**b).map(|(a, b)| a | b).collect())),
        }
    }

    /// The elements of a matrix product that have a term with a factor from each of the two.
    pub(super) fn times(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::None, _) | (_, Self::None) => Self::None,
            (Self::All, Self::All) => Self::All,
            _ => self.mask().times(&other.mask()).into(),
        }
    }

    /// Makes `elements` of a page of `width` as those of `source` are from `first` on.
    pub(super) fn copy(&mut self, elements: Range<usize>, width: usize, source: &Self, mut first: usize) {
        match (&*self, source) {
            (Self::None, Self::None) | (Self::All, Self::All) => return,
            (_, Self::None | Self::All) if elements.len() == width => return *self = source.clone(),
            (Self::None | Self::All, _) => {
                let mut words = vec![self.word(0); width.div_ceil(WORD)];
                words[(width - 1) / WORD] >>= (WORD - width % WORD) % WORD;
                *self = Self::Some(Rc::new(words));
            }
            (Self::Some(_), _) => {}
        }
        let Self::Some(words) = self else { unreachable!("it has just been spelled out") };
        let words = Rc::make_mut(words);
        let mut at = elements.start;
        while at < elements.end {
            let len = (elements.end - at).min(WORD - at % WORD).min(WORD - first % WORD);
            let ones = u64::MAX >> (WORD - len);
            let bits = source.word(first / WORD) >> (first % WORD) & ones;
            let word = &mut words[at / WORD];
            *word = *word & !(ones << (at % WORD)) | bits << (at % WORD);
            at += len;
            first += len;
        }
    }

    /// The same set, as `None` if it has become empty.
    pub(super) fn settled(&self) -> Self {
        if self.is_empty() { Self::None } else { self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_agree_with_a_list_of_flags() {
        let mut random = fastrand::Rng::with_seed(3);
        for width in [1, 63, 64, 65, 200, 1024] {
            let mut sets = [Set::None, Set::All];
            let mut flags = [vec![false; width], vec![true; width]];
            for _ in 0..200 {
                let (to, from) = (random.usize(..2), random.usize(..2));
                let len = random.usize(..=width);
                let (start, first) = (random.usize(..=width - len), random.usize(..=width - len));
                let (source, source_flags) = match random.u8(..4) {
                    0 => (Set::All, vec![true; width]),
                    1 => (Set::None, vec![false; width]),
                    _ => (sets[from].clone(), flags[from].clone()),
                };
                sets[to].copy(start..start + len, width, &source, first);
                flags[to][start..start + len].copy_from_slice(&source_flags[first..first + len]);
                assert!((0..width).all(|at| sets[to].contains(at) == flags[to][at]));
                assert_eq!(sets[to].first(), flags[to].iter().position(|flag| *flag));
            }
        }
    }
}
