//! The `k` greatest elements of each row, and their columns. It shows sorting, and moving elements within DST.
//!
//! A core takes 32 rows at a time, and streams their tiles past the best 32 elements so far, which stay in DST.

use tt_examples::{Expected, Matrix, Options, Result, check, size};
use tt_export::{DynamicExport, Size};
use tt_kernel::split;

#[tt_kernel::program(buffers(input = 2, positions = 2, best = 2, places = 2), tensors(
    width == x.shape().2,
    y.shape().0 == x.shape().0 && y.shape().1 == x.shape().1 && y.shape().2 <= 32,
    at.shape() == y.shape(),
    work.end <= x.page_rows()
))]
mod top_k {
    use tt_kernel::prelude::*;

    #[reader]
    #[requires(width > 0 && width <= 65_536)]
    fn read(
        noc: Noc0,
        x: Input<Bf16>,
        work: Span,
        width: u32,
        mut input: Producer<Bf16>,
        mut positions: Producer<U16>,
    ) {
        for row in work {
            for column in 0..width.div_ceil(32) {
                let mut tile = input.reserve(1);
                noc.read(x.page(row * x.page_columns() + column), &mut tile[0]);

                // Compute transposes the values, so line `i` of this tile belongs to their column `i`.
                let mut indices = positions.reserve(1);
                for line in 0..32 {
                    for face in 0..2 {
                        let first = tile_index(line, 16 * face);
                        noc.fill(&mut indices[0][first..first + 16], (32 * column + line) as u16);
                    }
                }
                indices.push();

                noc.read_barrier();
                // Padding may hold anything, and would be sorted in among the elements.
                fill_padding(noc, &mut tile[0], (32, width - 32 * column), f32::NEG_INFINITY);
                tile.push();
            }
        }
    }

    #[compute]
    fn select(
        mut regs: DstRegs,
        work: Span,
        width: u32,
        mut input: Consumer<Bf16>,
        mut positions: Consumer<U16>,
        mut best: Producer<Bf16>,
        mut places: Producer<U16>,
    ) {
        for _ in work {
            // A sort always takes its values from slots 0 and 1, and their indices from slots 2 and 3.
            let dst = regs.acquire();
            for column in 0..width.div_ceil(32) {
                let (tile, indices) = (input.wait(1), positions.wait(1));
                // It sorts columns, so each row must become one.
                dst[1].transpose(&tile[0]);
                dst[3].copy(&indices[0]);
                if column == 0 {
                    dst[0].fill(f32::NEG_INFINITY);
                    dst[2].copy_slot(&dst[3]);
                }
                // The greater half of the 64 ends up in slot 0, and the next tile replaces the other.
                dst.sort_columns(true);
                tile.pop();
                indices.pop();
            }
            dst[0].transpose_slot();
            dst[2].transpose_slot();

            let dst = dst.commit();
            let (mut values, mut indices) = (best.reserve(1), places.reserve(1));
            dst[0].pack(&mut values[0]);
            dst[2].pack(&mut indices[0]);
            dst.release();
            values.push();
            indices.push();
        }
    }

    /// The outputs are `k` wide, so the rest of each tile is their padding.
    #[writer]
    fn write(
        noc: Noc1,
        y: Output<Bf16>,
        at: Output<U16>,
        work: Span,
        mut best: Consumer<Bf16>,
        mut places: Consumer<U16>,
    ) {
        for row in work {
            let (values, indices) = (best.wait(1), places.wait(1));
            noc.write(&values[0], y.page(row));
            noc.write(&indices[0], at.page(row));
            noc.flush();
            values.pop();
            indices.pop();
        }
        noc.write_barrier();
    }
}

/// Finds the greatest elements of each row of a bf16 matrix, and their columns
#[derive(clap::Parser)]
struct Cli {
    /// How many elements to find in each row
    #[arg(short, default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=32))]
    k: u32,
    /// Rows of the matrix
    #[arg(long, default_value_t = 512, value_parser = size)]
    rows: u32,
    /// Columns of the matrix
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=65_536))]
    columns: u32,
    #[command(flatten)]
    options: Options,
}

fn run(Cli { k, rows, columns, options }: Cli) -> Result {
    if k > columns {
        return Err(format!("-k is {k}, and a row has only {columns} elements").into());
    }
    let device = options.device()?;
    let input = Matrix::normal(rows, columns, 1)?;
    let shape = Matrix::checked_shape(rows, k)?;

    let x = device.upload(&input.values, input.shape)?;
    let mut y = device.alloc(shape)?;
    let mut at = device.alloc(shape)?;
    let args = top_k::Args { x: &x, y: &mut y, at: &mut at, width: columns, work: split(x.page_rows()) };
    options.run_with_ranges(&device, args.on(device.grid()), ranges)?;

    // Equal elements come in any order. So each column must differ from those before it, and hold its value.
    let values = device.download(&y)?;
    let places = device.download(&at)?;
    for (row, (values, places)) in values.chunks(shape[1]).zip(places.chunks(shape[1])).enumerate() {
        for (rank, place) in places.iter().enumerate() {
            if places[..rank].contains(place) || input.row(row).get(usize::from(*place)) != Some(&values[rank]) {
                return Err(format!("result {rank} of row {row} has the wrong column, {place}").into());
            }
        }
    }
    let greatest = |row: &[f32]| {
        let mut row = row.to_vec();
        row.sort_by(|a, b| b.total_cmp(a));
        row.into_iter().take(shape[1]).map(|value| Expected::exactly(value.into()))
    };
    check(&values, shape, input.values.chunks(input.shape[1]).flat_map(greatest))
}

/// What `--export DIR --dynamic` is for.
fn ranges(export: DynamicExport<'_>) -> DynamicExport<'_> {
    let shape @ [rows, columns] = &[Size::new("rows", 1..=1024), Size::new("columns", 1..=1024)];
    let best = [rows.clone(), Size::new("k", 1..=32).min(columns)];
    let export = export.shape("x", shape).shape("y", &best).shape("at", &best);
    export.value("width", columns).split("work", rows.div_ceil(32))
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn finds_the_greatest_in_any_size() {
    let sizes = ["-k 1 --rows 1 --columns 1", "-k 32 --rows 33 --columns 81", "--rows 3600 --columns 9"];
    tt_examples::test_on_both_chips(run, &sizes);
}

#[test]
fn a_row_must_have_k_elements() {
    let error = tt_examples::run_with(run, "-k 5 --columns 4").unwrap_err();
    assert_eq!(error.to_string(), "-k is 5, and a row has only 4 elements");
}
