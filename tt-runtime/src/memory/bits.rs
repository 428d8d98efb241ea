//! A set of the elements of one page.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

const WORD: u32 = u64::BITS;

/// One bit for each element of a page, in the order in which they are stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bits {
    words: SmallVec<[u64; 16]>,
    /// The bits that are set, so that asking for emptiness takes no scan.
    count: u32,
}

/// The words that a range of elements lies in, each with the bits that it covers.
fn words_of(elements: Range<u32>) -> impl Iterator<Item = (usize, u64)> {
    let last = if elements.is_empty() { 0 } else { elements.end.div_ceil(WORD) };
    (elements.start / WORD..last).map(move |word| {
        let first = elements.start.saturating_sub(word * WORD);
        let end = (elements.end - word * WORD).min(WORD);
        (word as usize, u64::MAX >> (WORD - (end - first)) << first)
    })
}

impl Bits {
    /// None of `len` elements.
    pub fn none(len: u32) -> Self {
        Self { words: smallvec![0; len.div_ceil(WORD) as usize], count: 0 }
    }

    /// All of `len` elements.
    pub fn all(len: u32) -> Self {
        let mut bits = Self::none(len);
        bits.insert(0..len);
        bits
    }

    pub fn from_words(words: &[u64]) -> Self {
        Self { words: words.into(), count: words.iter().map(|word| word.count_ones()).sum() }
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn insert(&mut self, elements: Range<u32>) {
        for (word, bits) in words_of(elements) {
            self.count += (bits & !self.words[word]).count_ones();
            self.words[word] |= bits;
        }
    }

    pub fn remove(&mut self, elements: Range<u32>) {
        for (word, bits) in words_of(elements) {
            self.count -= (bits & self.words[word]).count_ones();
            self.words[word] &= !bits;
        }
    }

    /// Removes the elements of another set of the same page.
    pub fn subtract(&mut self, other: &Self) {
        for (word, bits) in self.words.iter_mut().zip(&other.words) {
            self.count -= (*word & bits).count_ones();
            *word &= !bits;
        }
    }

    fn find(&self, elements: Range<u32>, is_set: bool) -> Option<u32> {
        words_of(elements).find_map(|(word, bits)| {
            let found = bits & if is_set { self.words[word] } else { !self.words[word] };
            (found != 0).then(|| word as u32 * WORD + found.trailing_zeros())
        })
    }

    /// The runs of its elements that lie among `elements`.
    pub fn runs(&self, mut elements: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        std::iter::from_fn(move || {
            let start = self.find(elements.clone(), true)?;
            elements.start = self.find(start..elements.end, false).unwrap_or(elements.end);
            Some(start..elements.start)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_those_of_a_list_of_flags() {
        let mut random = fastrand::Rng::with_seed(1);
        let range = |random: &mut fastrand::Rng| {
            let start = random.u32(0..=200);
            start..random.u32(start..=200)
        };
        let mut bits = Bits::none(200);
        let mut flags = [false; 200];
        for _ in 0..500 {
            let changed = range(&mut random);
            let is_set = random.bool();
            flags[changed.start as usize..changed.end as usize].fill(is_set);
            if is_set {
                bits.insert(changed)
            } else {
                bits.remove(changed)
            }
            let asked = range(&mut random);
            let expected: Vec<_> = asked.clone().filter(|element| flags[*element as usize]).collect();
            assert_eq!(bits.runs(asked).flatten().collect::<Vec<_>>(), expected);
            assert_eq!(bits.is_empty(), !flags.contains(&true));
        }
    }
}
