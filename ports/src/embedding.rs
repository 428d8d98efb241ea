//! Row 11: looks up a row of a table for each token. The reader fetches the ids a block at a time, and loads each.

use tt_export::Export;
use tt_kernel::{Cores, split};
use tt_runtime::{Device, Result};

use crate::common::{assert_close, floats, record};

#[tt_kernel::program(buffers(block(depth = 1, width = BLOCK), rows(depth = 2, width = table.page_width())))]
#[requires(ids.page_width() % BLOCK == 0)]
mod look_up {
    use tt_kernel::prelude::*;

    use crate::steps::{read_page, write_pages};

    /// So many ids are the alignment of a read from Blackhole's DRAM.
    const BLOCK: u32 = 16;

    #[reader]
    fn read(
        noc: Noc0,
        ids: Input<Row<U32>>,
        table: Input<Row<Bf16>>,
        work: Span,
        mut block: Scratch<Row<U32>>,
        mut rows: Producer<Row<Bf16>>,
    ) {
        for token in work {
            let within = token % BLOCK;
            if token == work.start || within == 0 {
                let first = (token - within) % ids.page_width();
                noc.read(ids.page(token / ids.page_width()).part(first..first + BLOCK), &mut block[0]);
                noc.read_barrier();
            }
            read_page(noc, table, block[0].load_in(within, 0..table.pages()), &mut rows);
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Row<Bf16>>, work: Span, mut rows: Consumer<Row<Bf16>>) {
        write_pages(noc, y, work, &mut rows);
    }
}

pub fn run(device: &Device) -> Result<Export> {
    let [batches, length, words, width] = [2, 48, 300, 72];
    let mut random = fastrand::Rng::with_seed(11);
    let tokens: Vec<_> = (0..batches * length).map(|_| random.u32(..words as u32)).collect();
    let weights = floats(12, words * width);
    let ids = &device.upload(&tokens, [batches, length])?;
    let table = &device.upload(&weights, [words, width])?;
    let mut y = device.alloc([batches, length, width])?;
    let work = split(y.pages());
    let export = record(device, look_up::Args { ids, table, y: &mut y, work }.on(Cores::grid(5, 1)))?;

    let rows = tokens.iter().flat_map(|token| &weights[*token as usize * width..][..width]);
    assert_close(&device.download(&y)?, &rows.map(|x| f64::from(*x)).collect::<Vec<_>>(), 0.0);
    Ok(export)
}
