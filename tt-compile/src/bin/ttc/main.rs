//! The command `ttc`.

fn main() {}
