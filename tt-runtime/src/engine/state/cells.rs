//! The cells of an area, which take room only once they are touched.

/// A sparse area's index comes in chunks of this many cells, so that one page of a huge tensor costs little.
const CHUNK: usize = 256;
const UNTOUCHED: u32 = u32::MAX;

pub(super) struct Cells<T> {
    items: Vec<T>,
    /// Where each cell is among `items`. Without an index, each is at its own number.
    index: Option<Vec<Option<Box<[u32; CHUNK]>>>>,
}

impl<T: Default> Cells<T> {
    /// Cells that are used from the first on, as those of a buffer are.
    pub fn dense() -> Self {
        Self { items: Vec::new(), index: None }
    }

    /// Cells that are used in any order. Each is made when it is first touched, and so is in the host's cache then.
    pub fn sparse() -> Self {
        Self { items: Vec::new(), index: Some(Vec::new()) }
    }

    #[inline(always)]
    fn place(&self, cell: u32) -> usize {
        let Some(index) = &self.index else { return cell as usize };
        match index.get(cell as usize / CHUNK) {
            Some(Some(chunk)) => chunk[cell as usize % CHUNK] as usize,
            _ => UNTOUCHED as usize,
        }
    }

    #[inline(always)]
    pub fn get(&self, cell: u32) -> Option<&T> {
        self.items.get(self.place(cell))
    }

    #[inline(always)]
    pub fn touch(&mut self, cell: u32) -> &mut T {
        let place = self.place(cell);
        if place < self.items.len() { &mut self.items[place] } else { self.add(cell as usize) }
    }

    #[inline(never)]
    fn add(&mut self, cell: usize) -> &mut T {
        let mut place = cell;
        if let Some(index) = &mut self.index {
            if cell / CHUNK >= index.len() {
                index.resize(cell / CHUNK + 1, None);
            }
            place = self.items.len();
            index[cell / CHUNK].get_or_insert_with(|| Box::new([UNTOUCHED; CHUNK]))[cell % CHUNK] = place as u32;
        }
        self.items.resize_with(place + 1, T::default);
        &mut self.items[place]
    }

    /// The cells that exist, with their numbers, in no fixed order.
    pub fn into_touched(self) -> impl Iterator<Item = (u32, T)> {
        let mut numbers: Vec<_> = (0..self.items.len() as u32).collect();
        for (number, chunk) in self.index.into_iter().flatten().enumerate() {
            for (offset, &place) in chunk.iter().flat_map(|chunk| chunk.iter().enumerate()) {
                if place != UNTOUCHED {
                    numbers[place as usize] = (number * CHUNK + offset) as u32;
                }
            }
        }
        numbers.into_iter().zip(self.items)
    }
}
