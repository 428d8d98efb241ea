//! Compares the matmul planner's choice with the best plan that a far longer search of its own finds.
//!
//! The search knows nothing of the planner's list or estimates. It simulates every sharing on every grid, and then takes
//! the fastest plans in turn and simulates all that differ from one in a single size.
//!
//! It fails if a choice is more than 5% slower than the best, or took a second to make.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use tt_examples::Result;
use tt_ops::DataFormat::Bf16;
use tt_ops::{Board, Code, Context, Cores, Matmul, Plan, Sharing, Tensor};

/// How many of the fastest plans are varied.
const VARIED: usize = 32;
/// No core multiplies two tiles at HiFi4 in fewer cycles.
const PRODUCT_CYCLES: u64 = 64;

pub fn run(shapes: &[String]) -> Result {
    println!("| Board | Shape | Choice | Cycles | Planning | Best found | Cycles | Plans tried | Excess |");
    println!("|---|---|---|---|---|---|---|---|---|");
    let mut slow = 0;
    let mut late = 0;
    for board in [Board::N150, Board::P150] {
        for shape in shapes {
            let (excess, seconds) = compare(board, shape, VARIED)?;
            slow += usize::from(excess > 5.0);
            late += usize::from(seconds >= 1.0);
        }
    }
    if slow + late > 0 {
        return Err(format!("{slow} choices were over 5% off, and {late} took a second, as a busy host may").into());
    }
    Ok(())
}

/// Prints a row of the table. Gives the choice's excess in percent, and the seconds that it took to make.
fn compare(board: Board, shape: &str, varied: usize) -> Result<(f64, f64)> {
    let sides: std::result::Result<Vec<u32>, _> = shape.split('x').map(str::parse).collect();
    let Ok(&[rows, inner, columns]) = sides.as_deref() else {
        return Err(format!("`{shape}` is not a shape; write rows, inner length and columns as 64x128x32").into());
    };
    let context = Context::open(board)?;
    let zeros = |shape: [u32; 2]| Tensor::zeros(&context, shape.map(|side| side as usize), Bf16);
    let a = zeros([rows, inner])?;
    let b = zeros([inner, columns])?;
    let matmul = Matmul::new(&a, &b);
    let started = Instant::now();
    let choice = matmul.ranking()?[0].plan;
    let seconds = started.elapsed().as_secs_f64();
    let cycles = matmul.predict(choice)?;

    let tiles = [rows, inner, columns].map(|side| side.div_ceil(32));
    let mut search = Search { matmul, tiles, cores: context.device().grid(), times: BTreeMap::new() };
    let (least, best) = search.run(varied)?;
    let tried = search.times.values().flatten().count();
    let excess = 100.0 * (cycles as f64 / least as f64 - 1.0);
    println!(
        "| {board} | {shape} | {choice} | {cycles} | {seconds:.2} s | {best} | {least} | {tried} | {excess:.1}% |"
    );
    Ok((excess, seconds))
}

struct Search<'a> {
    matmul: Matmul<'a>,
    /// The rows, inner length and columns.
    tiles: [u32; 3],
    cores: Cores,
    /// The cycles of each plan that was met, unless it cannot run or cannot win.
    times: BTreeMap<Plan, Option<u64>>,
}

impl Search<'_> {
    fn run(&mut self, varied: usize) -> Result<(u64, Plan)> {
        // With many cores first, the bound soon rules out those with few.
        let mut starts = self.mappings();
        starts.sort_by_key(|plan| self.least_cycles(plan));
        for start in starts {
            for depth in [2, 8] {
                let block = [start.block[0], self.tiles[1].min(depth), start.block[2]];
                self.simulate(start.with_block(block))?;
            }
        }
        let mut done = BTreeSet::new();
        while let Some((_, plan)) = self.timed().filter(|(_, plan)| !done.contains(&mapping(plan))).min() {
            // Vary each mapping until none of its variants is faster.
            let mut from = plan;
            loop {
                for variant in self.variants(from) {
                    self.simulate(variant)?;
                }
                match self.timed().filter(|(_, other)| mapping(other) == mapping(&plan)).min() {
                    Some((_, faster)) if faster != from => from = faster,
                    _ => break,
                }
            }
            done.insert(mapping(&plan));
            if done.len() == varied {
                break;
            }
        }
        Ok(self.timed().min().ok_or("no plan runs")?)
    }

    fn timed(&self) -> impl Iterator<Item = (u64, Plan)> {
        self.times.iter().filter_map(|(plan, cycles)| Some(((*cycles)?, *plan)))
    }

    fn simulate(&mut self, plan: Plan) -> Result<()> {
        if self.times.contains_key(&plan) {
            return Ok(());
        }
        let cannot_win = self.timed().any(|(cycles, _)| cycles <= self.least_cycles(&plan));
        let cycles = match (!cannot_win).then(|| self.matmul.predict(plan)).transpose() {
            Err(error) if error.code() == Code::L1Budget => None,
            cycles => cycles?,
        };
        self.times.insert(plan, cycles);
        Ok(())
    }

    /// The rows and columns of the result that the busiest core has.
    fn share(&self, [down, across]: [u32; 2]) -> [u32; 2] {
        [self.tiles[0].div_ceil(down), self.tiles[2].div_ceil(across)]
    }

    fn least_cycles(&self, plan: &Plan) -> u64 {
        self.share(plan.grid).into_iter().chain([self.tiles[1]]).map(u64::from).product::<u64>() * PRODUCT_CYCLES
    }

    /// Each sharing on each grid, with a core's share as its block.
    fn mappings(&self) -> Vec<Plan> {
        let grids = (1..=self.tiles[0]).flat_map(|down| (1..=self.tiles[2]).map(move |across| [down, across]));
        let mut plans = Vec::new();
        for grid @ [down, across] in grids.filter(|[down, across]| down * across <= self.cores.len()) {
            let [rows, columns] = self.share(grid).map(|side| side.min(8));
            let sub_block =
                if rows == 1 { [1, columns.min(4)] } else { [rows.min(4 / columns.min(2)), columns.min(2)] };
            let rectangle = down <= self.cores.height() && across <= self.cores.width();
            let sharings = [
                (Sharing::None, true),
                (Sharing::Left, down == 1),
                (Sharing::Right, across == 1),
                (Sharing::Both, rectangle),
            ];
            plans.extend(
                sharings.into_iter().filter(|(_, suits)| *suits).map(|(sharing, _)| {
                    Plan::new(sharing, grid).with_block([rows, 1, columns]).with_sub_block(sub_block)
                }),
            );
        }
        plans
    }

    /// The plans that differ in one side of the block, or in the sub-block.
    fn variants(&self, plan: Plan) -> Vec<Plan> {
        let [rows, columns] = self.share(plan.grid);
        let mut plans = Vec::new();
        for (axis, most) in [rows, self.tiles[1], columns].into_iter().enumerate() {
            // Every size up to 16, and beyond that those that cut the length most evenly.
            for size in (1..=most).map(|pieces| most.div_ceil(pieces)).chain(1..=most.min(16)) {
                let mut variant = plan;
                variant.block[axis] = size;
                variant.sub_block = [plan.sub_block[0].min(variant.block[0]), plan.sub_block[1].min(variant.block[2])];
                plans.push(variant);
            }
        }
        for height in 1..=plan.block[0].min(4) {
            plans.extend((1..=plan.block[2].min(4 / height)).map(|width| plan.with_sub_block([height, width])));
        }
        plans
    }
}

fn mapping(plan: &Plan) -> (Sharing, [u32; 2]) {
    (plan.sharing, plan.grid)
}

#[test]
fn small_choices_are_near_the_best() {
    for board in [Board::N150, Board::P150] {
        for shape in ["128x128x128", "32x256x384"] {
            assert!(compare(board, shape, 3).unwrap().0 <= 5.0, "{shape} on {board}");
        }
    }
}
