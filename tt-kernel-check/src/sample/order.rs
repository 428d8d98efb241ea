//! The order in which samples are tried. It is the same on every run.
//!
//! A large program has a budget for few samples, so the kinds take turns: the smallest, random ones, those with a count of
//! 0, and those that take one number through all its values.

use super::space::{Dimension, Sample};

const SMALLEST: usize = 48;
const RANDOM: usize = 2000;

/// Samples, some of them more than once.
pub(super) fn samples(dimensions: &[Dimension]) -> impl Iterator<Item = Sample> {
    let sizes: Vec<_> = dimensions.iter().map(|dimension| dimension.values.len()).collect();
    let count = sizes.len();
    let longest = sizes.iter().copied().max().unwrap_or(1);
    let sample = move |ranks: Vec<usize>| -> Sample {
        let value = |(dimension, rank): (&Dimension, usize)| dimension.values[rank.min(dimension.values.len() - 1)];
        dimensions.iter().zip(ranks).map(value).collect()
    };

    let mut smallest = Vec::new();
    for total in 0..SMALLEST {
        with_total(&sizes, total, &mut Vec::new(), &mut smallest);
    }
    let mut smallest = smallest.into_iter().map(sample);
    let first = smallest.next();
    let diagonal = (1..4).map(move |rank| sample(vec![rank; count]));
    let has_blocks = dimensions.iter().any(|dimension| dimension.block.is_some());
    let in_blocks = [0, 1].into_iter().filter(move |_| has_blocks).map(move |rank| {
        let values = dimensions.iter().zip(sample(vec![rank; count]));
        values.map(|(dimension, value)| dimension.block.map_or(value, |block| 2 * block + 1)).collect()
    });

    // The other numbers are at their first value or their second.
    let mut sweeps = (1..longest).flat_map(move |rank| {
        (0..2 * count).map(move |nth| sample((0..count).map(|at| if at == nth / 2 { rank } else { nth % 2 }).collect()))
    });
    let mut zeros = [(1, 0), (0, 0), (1, -1), (0, -2)].into_iter().flat_map(move |(rank, value)| {
        let holds = move |at: &usize| dimensions[*at].can_be_zero && (value == 0 || dimensions[*at].ty.is_signed());
        (0..count).filter(holds).map(move |at| {
            let mut sample = sample(vec![rank; count]);
            sample[at] = value;
            sample
        })
    });
    let mut random = fastrand::Rng::with_seed(0);
    let scattered = std::iter::repeat_with(move || {
        // Mostly small, since the cost of a run is the product of its loops.
        let reach = [2, 3, 4, 6, u32::MAX][random.u8(..5) as usize];
        let mut sample = sample(sizes.iter().map(|size| random.u32(..(*size as u32).min(reach)) as usize).collect());
        for (value, block) in sample.iter_mut().zip(dimensions).filter_map(|(value, it)| Some((value, it.block?))) {
            if random.u8(..3) > 0 {
                *value = block * random.i128(1..=3) + random.i128(0..2);
            }
        }
        if random.u8(..6) == 0 {
            for (value, dimension) in sample.iter_mut().zip(dimensions) {
                *value = if dimension.can_be_zero && random.u8(..3) == 0 { 0 } else { *value };
            }
        }
        sample
    });
    let turns =
        scattered.take(RANDOM).flat_map(move |random| [zeros.next(), Some(random), smallest.next(), sweeps.next()]);
    first.into_iter().chain(in_blocks).chain(diagonal).chain(turns.flatten())
}

/// Adds each way to go on from `ranks` with ranks that add up to `total`, until there are enough.
fn with_total(sizes: &[usize], total: usize, ranks: &mut Vec<usize>, found: &mut Vec<Vec<usize>>) {
    if found.len() == SMALLEST || total > sizes.iter().map(|size| size - 1).sum() {
        return;
    }
    let Some((size, rest)) = sizes.split_first() else { return found.push(ranks.clone()) };
    for rank in (0..=total.min(size - 1)).rev() {
        ranks.push(rank);
        with_total(rest, total - rank, ranks, found);
        ranks.pop();
    }
}
