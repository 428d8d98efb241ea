//! Logical coordinates and shares of work: the plain values that hosts and kernels both use.

use std::fmt;
use std::iter::{Rev, StepBy};
use std::ops::Range;

/// A core in logical coordinates: dense from `(0, 0)`, whatever is harvested.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Core {
    /// The column.
    pub x: u32,
    /// The row.
    pub y: u32,
}

impl Core {
    /// The core in column `x` of row `y`.
    pub const fn new(x: u32, y: u32) -> Self {
        Self { x, y }
    }
}

impl fmt::Display for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {})", self.x, self.y)
    }
}

/// A rectangle of logical cores. It may be empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cores {
    /// The columns.
    pub x: Span,
    /// The rows.
    pub y: Span,
}

impl Cores {
    /// Columns `x` of rows `y`.
    pub const fn new(x: Range<u32>, y: Range<u32>) -> Self {
        Self { x: Span::new(x.start, x.end), y: Span::new(y.start, y.end) }
    }

    /// The first `width` columns of the first `height` rows.
    pub const fn grid(width: u32, height: u32) -> Self {
        Self::new(0..width, 0..height)
    }

    /// Columns `x` of row `y`.
    pub const fn row(y: u32, x: Range<u32>) -> Self {
        Self::new(x, y..y.saturating_add(1))
    }

    /// Rows `y` of column `x`.
    pub const fn column(x: u32, y: Range<u32>) -> Self {
        Self::new(x..x.saturating_add(1), y)
    }

    /// The smallest rectangle that holds all of `cores`.
    pub fn around(cores: impl IntoIterator<Item = Core>) -> Self {
        let join = |a: Span, b: Span| Span::new(a.start.min(b.start), a.end.max(b.end));
        let all = cores.into_iter().map(Self::from).reduce(|a, b| Self { x: join(a.x, b.x), y: join(a.y, b.y) });
        all.unwrap_or(Self::grid(0, 0))
    }

    /// The number of columns.
    pub const fn width(self) -> u32 {
        self.x.len()
    }

    /// The number of rows.
    pub const fn height(self) -> u32 {
        self.y.len()
    }

    /// The number of cores.
    pub const fn len(self) -> u32 {
        self.width().saturating_mul(self.height())
    }

    /// Whether there is no core.
    pub const fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether `core` is inside.
    pub const fn contains(self, core: Core) -> bool {
        self.x.contains(core.x) && self.y.contains(core.y)
    }

    /// The cores, row by row. For the host; a kernel loops over `x` and `y`.
    pub fn iter(self) -> impl Iterator<Item = Core> + Clone {
        let rows = if self.is_empty() { Span::default() } else { self.y };
        rows.into_iter().flat_map(move |y| self.x.into_iter().map(move |x| Core { x, y }))
    }
}

impl From<Core> for Cores {
    fn from(core: Core) -> Self {
        Self::row(core.y, core.x..core.x.saturating_add(1))
    }
}

impl fmt::Display for Cores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axis = |span: Span| if span.len() == 1 { span.start.to_string() } else { span.to_string() };
        write!(f, "({}, {})", axis(self.x), axis(self.y))
    }
}

/// A range that is `Copy`, so that a kernel can loop over its work more than once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first item.
    pub start: u32,
    /// One past the last item.
    pub end: u32,
}

impl Span {
    /// The items `start..end`.
    pub const fn new(start: u32, end: u32) -> Self {
        Self { start, end }
    }

    /// The number of items.
    pub const fn len(self) -> u32 {
        self.end.saturating_sub(self.start)
    }

    /// Whether there is no item.
    pub const fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether `item` is inside.
    pub const fn contains(self, item: u32) -> bool {
        self.start <= item && item < self.end
    }

    /// Every `step`-th item, from the first.
    ///
    /// # Panics
    ///
    /// On the host, if `step` is 0. In a kernel that is an error of the launch.
    pub fn step_by(self, step: u32) -> StepBy<Range<u32>> {
        self.into_iter().step_by(step as usize)
    }

    /// The items, last first.
    pub fn rev(self) -> Rev<Range<u32>> {
        self.into_iter().rev()
    }
}

impl IntoIterator for Span {
    type Item = u32;
    type IntoIter = Range<u32>;

    fn into_iter(self) -> Range<u32> {
        self.start..self.end
    }
}

impl From<Range<u32>> for Span {
    fn from(range: Range<u32>) -> Self {
        Self::new(range.start, range.end)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.start, self.end)
    }
}
