//! The sizes that planners try. They step by halves.

use std::collections::BTreeSet;

/// `most`, half of that, and so on down to 1.
fn halvings(most: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(most), |&count| (count > 1).then(|| count.div_ceil(2)))
}

/// Falling numbers of cores to share `tiles` among, each the fewest that leaves no core more to do.
pub(crate) fn core_counts(tiles: u32, most: u32) -> impl Iterator<Item = u32> {
    let counts: BTreeSet<u32> = halvings(most.min(tiles)).map(|cores| tiles.div_ceil(tiles.div_ceil(cores))).collect();
    counts.into_iter().rev()
}

/// Falling sizes for the steps of a sum of `len` tiles, each the least that needs no more steps.
pub(crate) fn step_sizes(len: u32) -> impl Iterator<Item = u32> {
    halvings(len.min(32)).map(move |size| len.div_ceil(len.div_ceil(size)))
}

/// A core's whole share of the result, and then ever smaller blocks of it, by halving the longer side.
pub(crate) fn blocks(share: [u32; 2]) -> impl Iterator<Item = [u32; 2]> {
    std::iter::successors(Some(share), |&[rows, columns]| match rows.max(columns) {
        1 => None,
        _ if rows >= columns => Some([rows.div_ceil(2), columns]),
        _ => Some([rows, columns.div_ceil(2)]),
    })
}
