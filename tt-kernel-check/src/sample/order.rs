//! The order in which samples are tried: the likeliest to show a mistake first, and the same on every run.

use super::space::{Dimension, Sample};

/// How many of the smallest samples are tried before any that is far out.
const SMALLEST: usize = 48;
const RANDOM: usize = 2000;

/// Samples, some of them more than once.
pub(super) fn samples(dimensions: &[Dimension]) -> impl Iterator<Item = Sample> {
    let sizes: Vec<_> = dimensions.iter().map(|dimension| dimension.values.len()).collect();
    let count = sizes.len();
    let longest = sizes.iter().copied().max().unwrap_or(1);
    let mut smallest = Vec::new();
    for total in 0..SMALLEST {
        with_total(&sizes, total, &mut Vec::new(), &mut smallest);
    }
    let diagonal = (1..4).map(move |rank| vec![rank; count]);

    // One number at a time goes through all its values, with the others at their first or their second.
    let sweeps = (1..longest).flat_map(move |rank| {
        (0..2 * count).map(move |nth| (0..count).map(|at| if at == nth / 2 { rank } else { nth % 2 }).collect())
    });
    let mut random = fastrand::Rng::with_seed(0);
    let scattered = std::iter::repeat_with(move || {
        // Mostly small, since the cost of a run is the product of its loops.
        let reach = [3, 4, 6, u32::MAX][random.u8(..4) as usize];
        sizes.iter().map(|size| random.u32(..(*size as u32).min(reach)) as usize).collect()
    });
    let later = sweeps.map(Some).chain(std::iter::repeat(None)).zip(scattered.take(RANDOM));
    let later = later.flat_map(|(sweep, scattered): (Option<Vec<_>>, _)| sweep.into_iter().chain([scattered]));
    smallest.into_iter().chain(diagonal).chain(later).map(move |ranks: Vec<usize>| {
        dimensions
            .iter()
            .zip(ranks)
            .map(|(dimension, rank)| dimension.values[rank.min(dimension.values.len() - 1)])
            .collect()
    })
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
