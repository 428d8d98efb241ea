//! The order in which a set of cores takes shards. It is Metalium's for a `CoreRangeSet`: rectangle after rectangle,
//! and within each along the rows or down the columns.

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex, PoisonError};

use tt_kernel_ir::{Core, Cores};

use super::placement::Orientation;

/// One lasting copy of each list of rectangles, so that a placement can hold any list and still be `Copy`.
pub(super) fn intern(rectangles: &[Cores]) -> &'static [Cores] {
    static LISTS: LazyLock<Mutex<HashSet<&'static [Cores]>>> = LazyLock::new(Mutex::default);
    let mut lists = LISTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = lists.get(rectangles) {
        return known;
    }
    let added = rectangles.to_vec().leak();
    lists.insert(added);
    added
}

/// The smallest rectangle that holds some that are not empty.
pub(super) fn bounds(rectangles: &[Cores]) -> Cores {
    let join = |a: Cores, b: Cores| {
        Cores::new(a.x.start.min(b.x.start)..a.x.end.max(b.x.end), a.y.start.min(b.y.start)..a.y.end.max(b.y.end))
    };
    match rectangles {
        [] => Cores::default(),
        [first, others @ ..] => others.iter().copied().fold(*first, join),
    }
}

/// The number of a core, if it is one of them.
pub(super) fn position(rectangles: &[Cores], orientation: Orientation, core: Core) -> Option<u32> {
    let at = rectangles.iter().position(|cores| cores.contains(core))?;
    let cores = rectangles[at];
    let x = core.x - cores.x.start;
    let y = core.y - cores.y.start;
    let within = match orientation {
        Orientation::RowMajor => y * cores.width() + x,
        Orientation::ColumnMajor => x * cores.height() + y,
    };
    Some(rectangles[..at].iter().map(|cores| cores.len()).sum::<u32>() + within)
}

/// The core with a number, if there are that many.
pub(super) fn nth(rectangles: &[Cores], orientation: Orientation, mut number: u32) -> Option<Core> {
    for cores in rectangles {
        if number < cores.len() {
            let (x, y) = match orientation {
                Orientation::RowMajor => (number % cores.width(), number / cores.width()),
                Orientation::ColumnMajor => (number / cores.height(), number % cores.height()),
            };
            return Some(Core::new(cores.x.start + x, cores.y.start + y));
        }
        number -= cores.len();
    }
    None
}
