//! Program text with places to go wrong.
//!
//! `«Flush|noc.flush();|»` is such a place: the kind of mistake, the right text, and one or more wrong ones.

use fastrand::Rng;

/// The kinds of mistake that a template may name.
pub const MUTATIONS: [&str; 8] = ["Address", "Barrier", "Condition", "Count", "Depth", "Flush", "Order", "Reset"];

pub struct Template(pub String);

impl Template {
    /// The program without a mistake.
    pub fn correct(&self) -> String {
        self.render(|_, _| 0)
    }

    /// The program with one mistake or two, and the kind of the first. A mistake may happen to be harmless.
    pub fn mutated(&self, random: &mut Rng) -> (String, &'static str) {
        let kinds: Vec<_> = self.0.split('«').skip(1).map(|place| place.split('|').next().unwrap()).collect();
        // Drawing the kind first gives the rare ones, which are those of semaphores, their share.
        let kind =
            random.choice(MUTATIONS.into_iter().filter(|kind| kinds.contains(kind)).collect::<Vec<_>>()).unwrap();
        let first = random.choice((0..kinds.len()).filter(|place| kinds[*place] == kind).collect::<Vec<_>>()).unwrap();
        let second = if random.u8(..4) == 0 { random.usize(..kinds.len()) } else { first };
        let text =
            self.render(|place, texts| if [first, second].contains(&place) { random.usize(1..texts) } else { 0 });
        (text, kind)
    }

    /// `choose` gets the number of a place and how many texts it has.
    fn render(&self, mut choose: impl FnMut(usize, usize) -> usize) -> String {
        let mut pieces = self.0.split('«');
        let mut text = pieces.next().unwrap().to_owned();
        for (number, piece) in pieces.enumerate() {
            let (place, rest) = piece.split_once('»').unwrap();
            let texts: Vec<_> = place.split('|').skip(1).collect();
            text.extend([texts[choose(number, texts.len())], rest]);
        }
        text
    }
}
