//! Something for each page of a buffer or tensor, which takes room only once it is touched.

/// Up to this many cells need no index.
const FEW: u32 = 64;
/// The index comes in chunks of this many cells, so that one page of a huge tensor costs little.
const CHUNK: usize = 256;
/// With an index, items are made this many at a time, so that the host's cache misses overlap.
const BATCH: usize = 32;
const UNTOUCHED: u32 = u32::MAX;

pub struct Cells<T> {
    items: Vec<T>,
    /// Without one, each cell is at its own number.
    index: Option<Box<Index>>,
}

#[derive(Default)]
struct Index {
    /// Where each cell is among the items.
    places: Vec<Option<Box<[u32; CHUNK]>>>,
    /// The cell of each item that is in use.
    cells: Vec<u32>,
}

impl<T: Default> Cells<T> {
    /// Room for about `count` cells.
    pub fn new(count: u32) -> Self {
        Self { items: Vec::new(), index: (count > FEW).then(Box::default) }
    }

    #[inline(always)]
    fn place(&self, cell: u32) -> usize {
        let Some(index) = &self.index else { return cell as usize };
        match index.places.get(cell as usize / CHUNK) {
            Some(Some(chunk)) => chunk[cell as usize % CHUNK] as usize,
            _ => UNTOUCHED as usize,
        }
    }

    #[inline(always)]
    pub fn get(&self, cell: u32) -> Option<&T> {
        self.items.get(self.place(cell))
    }

    #[inline(always)]
    pub fn get_mut(&mut self, cell: u32) -> Option<&mut T> {
        let place = self.place(cell);
        self.items.get_mut(place)
    }

    #[inline(always)]
    pub fn touch(&mut self, cell: u32) -> &mut T {
        let place = self.place(cell);
        if place < self.items.len() { &mut self.items[place] } else { self.add(cell as usize) }
    }

    #[inline(never)]
    fn add(&mut self, cell: usize) -> &mut T {
        let (place, len) = match self.index.as_deref_mut() {
            None => (cell, cell + 1),
            Some(Index { places, cells }) => {
                if cell / CHUNK >= places.len() {
                    places.resize(cell / CHUNK + 1, None);
                }
                let chunk = places[cell / CHUNK].get_or_insert_with(|| Box::new([UNTOUCHED; CHUNK]));
                chunk[cell % CHUNK] = cells.len() as u32;
                cells.push(cell as u32);
                (cells.len() - 1, cells.len().next_multiple_of(BATCH))
            }
        };
        self.items.resize_with(len, T::default);
        &mut self.items[place]
    }

    /// Every cell that has been touched, and perhaps some that have not, each with its number and in no fixed order.
    pub fn numbered(&self) -> impl Iterator<Item = (u32, &T)> {
        let number =
            |place: usize| self.index.as_ref().map_or(Some(place as u32), |index| index.cells.get(place).copied());
        self.items.iter().enumerate().map_while(move |(place, item)| Some((number(place)?, item)))
    }

    /// The same, by value.
    pub fn into_numbered(self) -> impl Iterator<Item = (u32, T)> {
        let cells = self.index.map_or_else(|| (0..self.items.len() as u32).collect(), |index| index.cells);
        cells.into_iter().zip(self.items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_keep_their_numbers_and_take_room_only_near_those_touched() {
        for count in [FEW, FEW + 1, 100_000] {
            let mut cells = Cells::<u32>::new(count);
            let touched = [count - 1, 0, count / 2];
            for cell in touched {
                *cells.touch(cell) += cell + 1;
            }
            assert_eq!(touched.map(|cell| cells.get(cell).copied()), touched.map(|cell| Some(cell + 1)));
            assert!(cells.items.len() <= FEW as usize);
            let mut kept: Vec<_> = cells.into_numbered().filter(|(_, value)| *value > 0).collect();
            kept.sort_unstable();
            assert_eq!(kept, [0, count / 2, count - 1].map(|cell| (cell, cell + 1)));
        }
    }
}
