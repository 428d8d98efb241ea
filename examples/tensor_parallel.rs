//! A transformer's MLP with its weights cut among the chips, checked against the same MLP on one chip.
//!
//! Each chip holds some columns of the first weight and the same rows of the second. It can then compute its share of
//! the hidden units, and their contribution to the output, by itself. One `all_reduce` adds the contributions.

use tt_examples::{BF16_ROUNDING, Expected, Matrix, Result, check, size};
use tt_ops::DataFormat::Bf16;
use tt_ops::{Activation, Collective, Context, Distribution, Matmul, MeshTensor, Tensor};
use tt_ops_examples::MeshOptions;

/// Runs an MLP with its hidden units sharded over all chips
#[derive(clap::Parser)]
struct Cli {
    /// Rows of the input
    #[arg(long, default_value_t = 128, value_parser = size)]
    tokens: u32,
    /// Columns of the input and of the output
    #[arg(long, default_value_t = 1024, value_parser = size)]
    width: u32,
    /// Hidden units, a multiple of the number of chips
    #[arg(long, default_value_t = 6144, value_parser = size)]
    hidden: u32,
    #[command(flatten)]
    options: MeshOptions,
}

fn mlp([x, up, down]: [&Tensor; 3]) -> tt_ops::Result<Tensor> {
    Matmul::new(x, up).activation(Activation::Relu).run()?.matmul(down)
}

fn run(Cli { tokens, width, hidden, options }: Cli) -> Result {
    let [x, up, down] =
        [Matrix::normal(tokens, width, 1)?, Matrix::normal(width, hidden, 2)?, Matrix::normal(hidden, width, 3)?];

    let (mesh, write_outputs) = options.open()?;
    let spread = |matrix: &Matrix, how| MeshTensor::from_slice(&mesh, &matrix.values, matrix.shape, Bf16, how);
    let inputs = [
        &spread(&x, Distribution::Replicate)?,
        &spread(&up, Distribution::Shard(1))?,
        &spread(&down, Distribution::Shard(0))?,
    ];
    let contributions = MeshTensor::zip(inputs, mlp)?;
    let y = contributions.all_reduce(Collective::all())?;
    write_outputs()?;
    let together = mesh.take_profile();
    println!("on the {} chips of {}:\n{together}\n", mesh.contexts().len(), mesh.cluster().topology());

    let chip = Context::open(mesh.cluster().topology().board())?;
    let whole = |matrix: &Matrix| Tensor::from_slice(&chip, &matrix.values, matrix.shape, Bf16);
    let reference = mlp([&whole(&x)?, &whole(&up)?, &whole(&down)?])?.to_vec::<f32>()?;
    let alone = chip.take_profile().time();
    println!("on one chip: {alone:.1?}, {:.1} times as long", alone.div_duration_f64(together.time()));

    // Each contribution is rounded to bf16 where it is made and on each chip that it passes, and the reference once.
    let mut magnitudes = vec![0.0; reference.len()];
    for part in contributions.parts() {
        magnitudes.iter_mut().zip(part.to_vec::<f32>()?).for_each(|(sum, value)| *sum += f64::from(value.abs()));
    }
    let roundings = f64::from(mesh.size().iter().sum::<u32>() + 2);
    // Smaller products take other plans, and so round their terms in other places. Those errors add up like the terms.
    let typical =
        (reference.iter().map(|value| f64::from(*value).powi(2)).sum::<f64>() / reference.len() as f64).sqrt();
    let bound = |(value, magnitude): (&f32, f64)| {
        Expected::exactly(f64::from(*value)).plus(BF16_ROUNDING * (roundings * magnitude + typical))
    };
    println!("with one chip's result as the reference:");
    check(&y.to_vec(Distribution::Replicate)?, x.shape, reference.iter().zip(magnitudes).map(bound))
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn agrees_with_one_chip() {
    for board in ["t3000", "p300", "ring:3"] {
        tt_examples::run_with(run, &format!("--tokens 5 --width 70 --hidden 120 --board {board}")).unwrap();
    }
}
