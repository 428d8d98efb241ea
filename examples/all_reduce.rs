//! Sums a matrix over all the chips of a system, through TT-Fabric.
//!
//! `all_reduce` is two programs in the DSL, in `tt-ops/src/mesh`. In the first, partial sums flow from chip to chip
//! until each holds one slice of the total. In the second, each multicasts its slice to the others.

use tt_examples::{BF16_ROUNDING, Expected, Matrix, Result, check, size};
use tt_ops::{Collective, DataFormat, MeshTensor, Tensor};
use tt_ops_examples::MeshOptions;

/// Sums a bf16 matrix over all chips, and leaves the sum on each
#[derive(clap::Parser)]
struct Cli {
    /// Rows of each chip's matrix
    #[arg(long, default_value_t = 1024, value_parser = size)]
    rows: u32,
    /// Columns of each chip's matrix
    #[arg(long, default_value_t = 1024, value_parser = size)]
    columns: u32,
    /// Links to use between neighbours [default: all]
    #[arg(long, value_parser = size)]
    links: Option<u32>,
    /// Do not use the links that close a ring
    #[arg(long)]
    line: bool,
    #[command(flatten)]
    options: MeshOptions,
}

fn run(Cli { rows, columns, links, line, options }: Cli) -> Result {
    let (mesh, write_outputs) = options.open()?;
    let group = links.into_iter().fold(Collective::all(), Collective::links);
    let group = if line { group.line() } else { group };

    // Each chip gets the same values, shifted round by its own amount.
    let Matrix { mut values, shape, .. } = Matrix::normal(rows, columns, 1)?;
    let (mut parts, mut sums) = (Vec::new(), vec![(0.0, 0.0); values.len()]);
    for context in mesh.contexts() {
        parts.push(Tensor::from_slice(context, &values, shape, DataFormat::Bf16)?);
        for ((sum, magnitude), value) in sums.iter_mut().zip(&values) {
            (*sum, *magnitude) = (*sum + f64::from(*value), *magnitude + f64::from(value.abs()));
        }
        let shift = 1031 % values.len();
        values.rotate_left(shift);
    }

    let total = MeshTensor::from_parts(&mesh, parts)?.all_reduce(group)?;

    let (time, bytes, chips) = (mesh.take_profile().time(), 2.0 * values.len() as f64, mesh.contexts().len());
    println!("all-reduce of {:.2} MB on the {chips} chips of {}: {time:.1?}", bytes / 1e6, mesh.cluster().topology());
    write_outputs()?;
    let first = total.parts()[0].to_vec::<f32>()?;
    for (chip, part) in total.parts().iter().enumerate().skip(1) {
        if part.to_vec::<f32>()? != first {
            return Err(format!("chip {chip} has another sum than chip 0").into());
        }
    }
    // A term is rounded to bf16 once on each chip that it passes.
    let roundings = f64::from(mesh.size().iter().sum::<u32>());
    let expected = |(sum, magnitude): (f64, f64)| Expected::exactly(sum).plus(roundings * BF16_ROUNDING * magnitude);
    check(&first, shape, sums.into_iter().map(expected))
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn sums_on_every_kind_of_system() {
    for board in ["n300", "t3000 --links 1", "t3000-ring", "ring:3 --line", "galaxy-torus", "p300", "p150x4"] {
        tt_examples::run_with(run, &format!("--rows 70 --columns 100 --board {board}")).unwrap();
    }
    assert!(tt_examples::run_with(run, "--board n300 --links 3").unwrap_err().to_string().contains("at most 2 links"));
}

#[test]
fn exports_each_launch_of_the_collective() {
    let folder = tempfile::tempdir().unwrap();
    let words = ["all_reduce", "--rows", "64", "--columns", "64", "--board", "p300", "--export"].map(AsRef::as_ref);
    run(<Cli as clap::Parser>::parse_from(words.into_iter().chain([folder.path().as_os_str()]))).unwrap();
    for module in ["0-all_reduce/sum_along_op.py", "1-all_reduce/spread_op.py"] {
        assert!(std::fs::read_to_string(folder.path().join(module)).unwrap().contains("MeshProgramDescriptor"));
    }
}

#[test]
fn writes_the_page_of_its_longest_launch() {
    let page = std::env::temp_dir().join(format!("tt-all-reduce-{}.html", std::process::id()));
    let cli = |board| {
        let words = ["all_reduce", "--rows", "64", "--columns", "64", "--board", board, "--report"].map(AsRef::as_ref);
        <Cli as clap::Parser>::parse_from(words.into_iter().chain([page.as_os_str()]))
    };
    assert!(run(cli("line:1")).unwrap_err().to_string().contains("no launch to show"));
    run(cli("n300")).unwrap();
    assert!(std::fs::read_to_string(&page).unwrap().contains("Bottleneck"));
    std::fs::remove_file(page).unwrap();
}
