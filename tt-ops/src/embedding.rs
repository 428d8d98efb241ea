//! Looking up rows of a table.

use tt_kernel::split;
use tt_runtime::{Code, DataFormat, Result};

use crate::Tensor;
use crate::error::{bad_format, bad_shape, error};

impl Tensor {
    /// The rows of this `[rows, features]` table that the integers `ids` name: shape `[ids.., features]`, row-major.
    ///
    /// Keep the table row-major; a tiled one is converted on each call. An id past the table is an error.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Storage, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let rows = |format| Storage::new(format).row_major();
    /// let table = Tensor::from_slice(&context, &[0.0, 0.5, 1.0, 1.5, 2.0, 2.5], [3, 2], rows(DataFormat::Bf16))?;
    /// let ids = Tensor::from_slice(&context, &[2, 0], [2], rows(DataFormat::U32))?;
    /// assert_eq!(table.embedding(&ids)?.to_vec::<f32>()?, [2.0, 2.5, 0.0, 0.5]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn embedding(&self, ids: &Self) -> Result<Self> {
        self.check_device("embedding", [("tensor of ids", Some(ids))])?;
        if self.rank() != 2 {
            let message = format!("the table of `embedding` has shape {:?}", self.shape);
            return bad_shape(message, "give it shape [rows, features], and call `table.embedding(&ids)`");
        }
        if !ids.format().is_integer() {
            let message = format!("the ids of `embedding` are {}", ids.format());
            return bad_format(message, format!("give integers, such as {}", DataFormat::U32));
        }
        if self.is_empty() || ids.is_empty() {
            refuse_unknown_id(ids, self.shape[0])?;
            let shape = [ids.shape(), &[self.width()]].concat();
            return Self::empty(&self.context, &shape, self.storage_in(crate::Layout::RowMajor));
        }
        let (table, ids) = (self.whole_rows()?, ids.whole_rows()?);
        let shape = [ids.shape(), &[self.width()]].concat();
        let mut y = self.context.allocate_rows(table.format(), &shape, ids.storage().interleaved().placement)?;
        let (work, cores) = (split(y.pages()), self.context.cores_for(y.pages()));
        let args = lookup::Args { table: table.rows()?, ids: ids.rows()?, y: &mut y, work };
        if let Err(error) = self.context.run_operation("embedding", args.on(cores)) {
            refuse_unknown_id(&ids, self.shape[0])?;
            return Err(error);
        }
        Ok(Self::from_rows(&self.context, y))
    }
}

/// Names the first id that is not a row of the table. The kernel's own error knows only the value.
fn refuse_unknown_id(ids: &Tensor, rows: usize) -> Result<()> {
    let ids = ids.to_vec::<i64>()?;
    let Some(item) = ids.iter().position(|id| !(0..rows as i64).contains(id)) else {
        return Ok(());
    };
    let message = format!("id number {item} is {}, and the table has {rows} rows", ids[item]);
    Err(error(Code::Assertion, message, "give ids that count the table's rows from 0"))
}

#[tt_kernel::program(buffers(batch(depth = 1, width = 32), output(depth = 2, width = table.page_width())), tensors(
    y.page_width() == table.page_width(),
    y.pages() == ids.pages() * ids.page_width(),
    work.end <= y.pages()
))]
mod lookup {
    use tt_kernel::prelude::*;

    pub use crate::shared::write_pages;

    #[reader]
    fn read<F: Plain, I: Plain>(
        noc: Noc0,
        table: Input<Row<F>>,
        ids: Input<Row<I>>,
        work: Span,
        mut batch: Scratch<Row<I>>,
        mut output: Producer<Row<F>>,
    ) {
        for item in work {
            // Ids come 32 at a time, which keeps the read aligned on every chip.
            let (line, column) = (item / ids.page_width(), item % ids.page_width());
            if item == work.start || column % 32 == 0 {
                let first = column / 32 * 32;
                let count = (ids.page_width() - first).min(32);
                noc.read(ids.page(line).part(first..first + count), &mut batch[0][..count]);
                noc.read_barrier();
            }
            let id = batch[0].load_in(column % 32, 0..table.pages());
            let mut row = output.reserve(1);
            noc.read(table.page(id), &mut row[0]);
            noc.read_barrier();
            row.push();
        }
    }
}
