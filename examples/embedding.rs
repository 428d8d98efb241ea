//! An embedding lookup: row `i` of the result is row `ids[i]` of a table.
//!
//! It shows row-major pages, a read of part of a page, and data that steers an address.

use tt_examples::{Expected, Matrix, Options, Result, check, size};
use tt_export::{DynamicExport, Size};
use tt_kernel::split;

// A buffer of rows has a width, which may come from a tensor.
#[tt_kernel::program(buffers(chunk(depth = 1, width = CHUNK), rows(depth = 2, width = table.page_width())), tensors(
    ids.pages() == 1,
    vectors.shape() == (1, ids.page_width(), table.page_width()),
    work.end <= vectors.pages()
))]
mod embedding {
    use tt_kernel::prelude::*;

    /// Ids are fetched 64 bytes at a time: on Blackhole, a read from DRAM must start at a multiple of that.
    const CHUNK: u32 = 16;

    // `Scratch` is L1 that only this kernel uses, with no `reserve` or `push`.
    #[reader]
    fn gather(
        noc: Noc0,
        ids: Input<Row<U32>>,
        table: Input<Row<Bf16>>,
        work: Span,
        mut chunk: Scratch<Row<U32>>,
        mut rows: Producer<Row<Bf16>>,
    ) {
        for token in work {
            if token == work.start || token.is_multiple_of(CHUNK) {
                // All the ids are one page, which may be larger than L1.
                let first = token - token % CHUNK;
                let count = CHUNK.min(ids.page_width() - first);
                noc.read(ids.page(0).part(first..first + count), &mut chunk[0][..count]);
                noc.read_barrier();
            }
            // With the range stated, `verify` knows that every id names a row. One past the end stops a run.
            let id = chunk[0].load_in(token % CHUNK, 0..table.pages());
            let mut row = rows.reserve(1);
            noc.read(table.page(id), &mut row[0]);
            noc.read_barrier();
            row.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, vectors: Output<Row<Bf16>>, work: Span, mut rows: Consumer<Row<Bf16>>) {
        for token in work {
            let row = rows.wait(1);
            noc.write(&row[0], vectors.page(token));
            noc.flush();
            row.pop();
        }
        noc.write_barrier();
    }
}

/// Looks up random rows of a row-major bf16 table
#[derive(clap::Parser)]
struct Cli {
    /// Rows to look up
    #[arg(long, default_value_t = 1000, value_parser = size)]
    tokens: u32,
    /// Rows of the table
    #[arg(long, default_value_t = 2000, value_parser = size)]
    vocabulary: u32,
    /// Elements in a row
    #[arg(long, default_value_t = 384, value_parser = size)]
    width: u32,
    #[command(flatten)]
    options: Options,
}

fn run(Cli { tokens, vocabulary, width, options }: Cli) -> Result {
    let device = options.device()?;
    let (shape, weights) = (Matrix::checked_shape(tokens, width)?, Matrix::normal(vocabulary, width, 1)?);
    let mut random = fastrand::Rng::with_seed(2);
    let chosen: Vec<u32> = (0..tokens).map(|_| random.u32(..vocabulary)).collect();

    // The kernels take `Row` pages, so these tensors are inferred to be row-major, with a page for each row.
    let (ids, table) = (device.upload(&chosen, [chosen.len()])?, device.upload(&weights.values, weights.shape)?);
    let mut vectors = device.alloc(shape)?;
    let args = embedding::Args { ids: &ids, table: &table, vectors: &mut vectors, work: split(tokens) };
    options.run_with_ranges(&device, args.on(device.grid()), |export| ranges(export, width))?;

    let expected = chosen.iter().flat_map(|&id| weights.row(id as usize)).map(|&x| Expected::exactly(x.into()));
    check(&device.download(&vectors)?, shape, expected)
}

/// What `--export DIR --dynamic` is for.
fn ranges(export: DynamicExport<'_>, width: u32) -> DynamicExport<'_> {
    let (tokens, vocabulary) = (Size::new("tokens", 1..=2048), Size::new("vocabulary", 1..=4096));
    // The width stays fixed, since it is that of a buffer.
    let width = Size::from(width);
    let export =
        export.shape("ids", [&tokens]).shape("table", [&vocabulary, &width]).shape("vectors", [&tokens, &width]);
    export.split("work", &tokens).integers_below("ids", &vocabulary)
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn looks_up_any_size() {
    let sizes = ["--tokens 1 --vocabulary 1 --width 1", "--tokens 1301 --vocabulary 77 --width 45"];
    tt_examples::test_on_both_chips(run, &sizes);
}

#[test]
fn rows_that_overflow_l1_are_explained() {
    let error = tt_examples::run_with(run, "--tokens 1 --vocabulary 1 --width 400000").unwrap_err().to_string();
    assert!(error.contains("TT0308") && error.contains("`rows`: 2 pages of 800000 bytes"), "{error}");
}
