//! Operations that need a statistic of each whole row: softmax and the norms.

mod norm;
mod norm_kernels;
mod softmax;
mod team;
