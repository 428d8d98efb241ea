//! Seeded programs, written as DSL text and compiled without rustc.

mod races;
mod scalars;
mod section;
mod tiles;
mod vectors;

use std::error::Error;
use std::sync::Arc;

use tt_export::Export;
use tt_kernel::__private::Placer;
use tt_kernel::Core;
use tt_runtime::Sharding;

pub use self::races::Tally;
pub use self::scalars::scalars;
pub use self::tiles::tiles;
pub use self::vectors::{FUNCTIONS_PER_PROGRAM, library_programs, vectors};

/// The file that a generated program's source lines refer to.
pub const FILE: &str = "program.rs";
/// The one core that a generated program runs on, and that holds all its tensors.
const CORE: Core = Core::new(0, 0);

/// A program's text, and its export.
pub type Generated = Result<(String, Export), Box<dyn Error>>;

fn on_core() -> Sharding {
    Sharding::height(CORE.into())
}

fn compile<'a>(text: &str) -> Result<Placer<'a>, Box<dyn Error>> {
    let compiled = tt_kernel_parse::compile(FILE, text).map_err(|error| format!("{error:?}\n{text}"))?;
    match compiled.errors.first() {
        Some(error) => Err(format!("{error:?}\n{text}").into()),
        None => {
            Ok(Placer::lowered(Arc::new(compiled.program.map_err(|error| format!("{error}\n{text}"))?), CORE.into()))
        }
    }
}

fn pick<T: Clone>(random: &mut fastrand::Rng, items: &[T]) -> T {
    items[random.usize(..items.len())].clone()
}
