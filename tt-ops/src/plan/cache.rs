//! The rankings that a context keeps.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use super::mapping::Problem;
use super::search::RankedPlan;

/// The most rankings that are kept. Each takes up to about 100 kB.
const CAPACITY: usize = 256;

pub(crate) type Rankings = Cache<Problem, Arc<[RankedPlan]>>;

/// What was found for the latest problems.
pub(crate) struct Cache<P, R> {
    by_problem: HashMap<P, R>,
    oldest_first: VecDeque<P>,
}

impl<P, R> Default for Cache<P, R> {
    fn default() -> Self {
        Self { by_problem: HashMap::new(), oldest_first: VecDeque::new() }
    }
}

impl<P: Clone + Eq + Hash, R: Clone> Cache<P, R> {
    pub(crate) fn get(&self, problem: &P) -> Option<R> {
        self.by_problem.get(problem).cloned()
    }

    pub(crate) fn insert(&mut self, problem: P, ranking: R) {
        if self.by_problem.insert(problem.clone(), ranking).is_none() {
            self.oldest_first.push_back(problem);
        }
        for oldest in self.oldest_first.drain(..self.oldest_first.len().saturating_sub(CAPACITY)) {
            self.by_problem.remove(&oldest);
        }
    }
}

/// The L1 that plans may use: what is `free`, rounded down by under a fifth, so that a ranking outlasts the coming and
/// going of small tensors. Where the smallest plan may only just fit, it is all.
pub(crate) fn l1_budget(free: u64) -> u64 {
    if free < 1 << 16 { free } else { free - free % (1 << (free.ilog2() - 2)) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Board, Context, DataFormat::Bf16, Placement, Storage, Tensor};

    #[test]
    fn rankings_outlast_small_tensors_and_are_bounded() {
        let context = Context::open(Board::N150).unwrap();
        let zeros = |shape: [usize; 2]| Tensor::zeros(&context, shape, Bf16).unwrap();
        let multiply = |inner| zeros([32, inner]).matmul(&zeros([inner, 1])).unwrap();
        let mut small = Vec::new();
        for _ in 0..5 {
            small.push(Tensor::zeros(&context, [32, 32], Storage::new(Bf16).placed(Placement::L1)).unwrap());
            multiply(32);
        }
        assert_eq!(context.rankings().by_problem.len(), 1);
        // Clearing the padding takes time.
        multiply(31);
        let mut rankings = context.rankings();
        assert_eq!(rankings.by_problem.len(), 2);

        let first = rankings.oldest_first[0].clone();
        (2..).take(CAPACITY).for_each(|batches| rankings.insert(Problem { batches, ..first.clone() }, Arc::new([])));
        assert_eq!((rankings.by_problem.len(), rankings.get(&first)), (CAPACITY, None));
    }
}
