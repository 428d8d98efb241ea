//! Where a sequence's keys and values lie in a cache.

use tt_kernel::prelude::*;

use crate::helpers::zero_rows_from;

/// A cache is `[pages, heads, rows, features]`. Without a table, each sequence has the page of its own number.
#[device]
#[derive(Clone, Copy)]
pub struct Paging {
    pub heads: u32,
    /// The number of a launch's first sequence.
    pub first_sequence: u32,
}

/// A reader's way to the rows of one head of one sequence.
#[device]
pub struct Lookup {
    pub paging: Paging,
    /// The pages of each sequence, in order.
    pub table: Option<Input<Row<U32>>>,
    pub entries: Scratch<Row<U32>>,
}

#[device]
impl Lookup {
    /// Must come before the rows of a `head` are read. Heads are counted through all sequences.
    pub fn open(&mut self, noc: Noc0, head: u32) {
        if let Some(table) = self.table {
            noc.read(table.page(self.paging.first_sequence + head / self.paging.heads), &mut self.entries[0]);
            noc.read_barrier();
        }
    }

    /// Reads some `rows` of tiles of a head. What lies past `end`, which counts keys, may be anything, and becomes zeros.
    pub fn read<F: Plain>(&self, noc: Noc0, x: Input<F>, (head, rows): (u32, Span), end: u32, to: &mut Back<[F]>) {
        let Paging { heads, first_sequence } = self.paging;
        let (matrices, height, _) = x.shape();
        let (page_rows, width) = (height.div_ceil(32), x.page_columns());
        for i in 0..rows.len() {
            let row = rows.start + i;
            let page = match self.table {
                Some(_) => self.entries[0].load_in(row / page_rows, 0..matrices / heads),
                None => first_sequence + head / heads,
            };
            let first = ((page * heads + head % heads) * page_rows + row % page_rows) * width;
            for column in 0..width {
                noc.read(x.page(first + column), &mut to[i * width + column]);
            }
        }
        noc.read_barrier();
        if end < 32 * rows.end {
            for i in (rows.len() - 1) * width..rows.len() * width {
                zero_rows_from(noc, &mut to[i], end % 32);
            }
            noc.read_barrier();
        }
    }
}
