//! Compares the matmul planner's choice with the best of all the plans that it lists, each simulated.
//!
//! It fails if a choice is more than 5% slower than the best, or took a second to make. Name shapes, as in
//! `planner 512x512x512`, to try others than the six here.

use std::error::Error;
use std::time::Instant;

use tt_ops::DataFormat::Bf16;
use tt_ops::{Board, Context, Matmul, Tensor};

const SHAPES: [&str; 6] = ["512x512x512", "256x256x256", "2048x128x128", "128x384x768", "64x2048x256", "32x1024x2048"];

fn main() -> Result<(), Box<dyn Error>> {
    let named: Vec<String> = std::env::args().skip(1).collect();
    let shapes = if named.is_empty() { SHAPES.map(String::from).to_vec() } else { named };
    println!("| Board | Shape | Choice | Cycles | Best of all | Excess | Plans | Simulated | Planning |");
    println!("|---|---|---|---|---|---|---|---|---|");
    let mut misses = 0;
    for board in [Board::N150, Board::P150] {
        for shape in &shapes {
            misses += usize::from(!compare(board, shape)?);
        }
    }
    if misses > 0 { Err(format!("{misses} choices were too slow to run or to make").into()) } else { Ok(()) }
}

/// Prints a row of the table, and says whether it meets both targets.
fn compare(board: Board, shape: &str) -> Result<bool, Box<dyn Error>> {
    let sides: Result<Vec<usize>, _> = shape.split('x').map(str::parse).collect();
    let Ok(&[rows, inner, columns]) = sides.as_deref() else {
        return Err(format!("`{shape}` is not a shape; write rows, inner length and columns as 64x128x32").into());
    };
    let context = Context::open(board)?;
    let (a, b) = (Tensor::zeros(&context, [rows, inner], Bf16)?, Tensor::zeros(&context, [inner, columns], Bf16)?);
    let (matmul, started) = (Matmul::new(&a, &b), Instant::now());
    let ranking = matmul.ranking()?;
    let seconds = started.elapsed().as_secs_f64();

    let (choice, cycles) = (ranking[0].plan, matmul.predict(ranking[0].plan)?);
    let mut best = cycles;
    for ranked in &ranking {
        best = best.min(matmul.predict(ranked.plan)?);
    }
    let excess = 100.0 * (cycles as f64 / best as f64 - 1.0);
    let (plans, simulated) = (ranking.len(), ranking.iter().filter(|ranked| ranked.simulated).count());
    println!(
        "| {board} | {shape} | {choice} | {cycles} | {best} | {excess:.1}% | {plans} | {simulated} | {seconds:.2} s |"
    );
    Ok(excess <= 5.0 && seconds < 1.0)
}
