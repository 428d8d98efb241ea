//! TT0102: a role is on something other than a function.

use tt_kernel::prelude::*;

#[reader]
pub struct Read;

fn main() {}
