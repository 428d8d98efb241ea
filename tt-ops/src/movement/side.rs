//! How a route lies in the rows and columns of its source or its target.

use super::route::Route;
use crate::view::{View, matrix_size};
use crate::{Layout, Storage};

/// The source or the target of a copy.
#[derive(Clone, Copy, Debug)]
pub(super) struct Side {
    pub storage: Storage,
    /// The rows of a matrix. Matrices with no padding between them count as one.
    pub height: usize,
    pub width: usize,
}

/// What one step of an axis moves by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Columns(isize),
    Rows(isize),
    Matrices(isize),
}

impl Side {
    pub fn new(shape: &[usize], storage: Storage) -> Self {
        let [height, width] = matrix_size(shape);
        let is_padded = storage.layout == Layout::Tile && !height.is_multiple_of(32);
        Self { storage, height: if is_padded { height } else { shape.iter().product::<usize>() / width }, width }
    }

    pub fn is_tiled(&self) -> bool {
        self.storage.layout == Layout::Tile
    }

    /// The elements in a row, and in a matrix.
    pub fn boundaries(&self) -> [usize; 2] {
        [self.width, self.height * self.width]
    }

    pub fn step(&self, stride: isize) -> Step {
        let [row, matrix] = self.boundaries().map(|elements| elements as isize);
        match (stride % matrix, stride % row) {
            (0, _) => Step::Matrices(stride / matrix),
            (_, 0) => Step::Rows(stride / row),
            _ => Step::Columns(stride),
        }
    }

    /// The rows, with those of padding, that a step moves by. There are none if it moves along a row.
    pub fn padded_rows(&self, step: Step) -> Option<isize> {
        let height = if self.is_tiled() { self.height.next_multiple_of(32) } else { self.height };
        match step {
            Step::Columns(_) => None,
            Step::Rows(rows) => Some(rows),
            Step::Matrices(matrices) => Some(matrices * height as isize),
        }
    }
}

/// The rows or the columns of a matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Down,
    Across,
}

impl Step {
    /// How far it moves in one direction within a matrix.
    pub fn along(self, direction: Direction) -> isize {
        match (self, direction) {
            (Self::Rows(by), Direction::Down) | (Self::Columns(by), Direction::Across) => by,
            _ => 0,
        }
    }
}

/// The elements that a route visits on one side. Axes are numbered as in the route.
pub(super) struct Path {
    pub side: Side,
    first: usize,
    /// The length and the step of each axis.
    pub axes: Vec<(usize, Step)>,
}

impl Path {
    pub fn in_source(route: &Route, side: Side) -> Self {
        Self { side, first: route.from, axes: route.axes.iter().map(|axis| (axis.len, side.step(axis.from))).collect() }
    }

    pub fn in_target(route: &Route, side: Side) -> Self {
        Self { side, first: route.to, axes: route.axes.iter().map(|axis| (axis.len, side.step(axis.to))).collect() }
    }

    /// The row or the column of its first element.
    pub fn start(&self, direction: Direction) -> usize {
        match direction {
            Direction::Down => self.first / self.side.width % self.side.height,
            Direction::Across => self.first % self.side.width,
        }
    }

    fn size(&self, direction: Direction) -> usize {
        if direction == Direction::Down { self.side.height } else { self.side.width }
    }

    /// Whether no axis runs over the end of a row or of a matrix. That holds in every source.
    pub fn is_regular(&self) -> bool {
        [Direction::Down, Direction::Across].into_iter().all(|direction| {
            let spans = self.axes.iter().map(|(len, step)| (len - 1) * step.along(direction).max(0) as usize);
            self.start(direction) + spans.sum::<usize>() < self.size(direction)
        })
    }

    /// The axis that moves by one row, or by one column.
    pub fn unit_axis(&self, direction: Direction) -> Option<usize> {
        self.axes.iter().position(|(_, step)| step.along(direction) == 1)
    }

    /// The steps in one direction of all axes but `inner`.
    pub fn other_steps(&self, direction: Direction, inner: Option<usize>) -> impl Iterator<Item = isize> {
        let others = self.axes.iter().enumerate().filter(move |(index, _)| Some(*index) != inner);
        others.map(move |(_, (_, step))| step.along(direction))
    }

    /// The furthest from a multiple of `unit` that a run of the axis `inner` may start.
    pub fn greatest_offset(&self, direction: Direction, inner: Option<usize>, unit: usize) -> usize {
        let is_steady = self.other_steps(direction, inner).all(|step| step % unit as isize == 0);
        if is_steady { self.start(direction) % unit } else { unit - 1 }
    }

    /// Whether each run of the axis `inner` starts where a tile does, and goes one by one.
    pub fn starts_on_tiles(&self, direction: Direction, inner: Option<usize>) -> bool {
        inner.is_none_or(|inner| self.axes[inner].1.along(direction) == 1)
            && self.greatest_offset(direction, inner, 32) == 0
    }

    /// Whether each such run, if it starts on a tile, ends at a multiple of `unit` or at the padding.
    pub fn ends_on(&self, direction: Direction, inner: Option<usize>, unit: usize) -> bool {
        let len = inner.map_or(1, |inner| self.axes[inner].0);
        len.is_multiple_of(unit) || self.start(direction) + len == self.size(direction)
    }

    /// Whether rectangles of the axes `rows` and `columns` fill whole tiles, but for their padding.
    pub fn fills_tiles(&self, rows: Option<usize>, columns: Option<usize>) -> bool {
        let fills = |direction, inner| self.starts_on_tiles(direction, inner) && self.ends_on(direction, inner, 32);
        self.side.is_tiled() && self.is_regular() && fills(Direction::Down, rows) && fills(Direction::Across, columns)
    }

    /// The tiles that it visits, if its rectangles of `rows` and `columns` start on tiles and it never goes back.
    pub fn tiles(&self, rows: Option<usize>, columns: Option<usize>) -> Option<View> {
        let is_aligned =
            self.starts_on_tiles(Direction::Down, rows) && self.starts_on_tiles(Direction::Across, columns);
        if !self.side.is_tiled() || !is_aligned {
            return None;
        }
        let across = self.side.width.div_ceil(32);
        let per_matrix = self.side.height.div_ceil(32) * across;
        let mut axes = Vec::new();
        for (index, &(len, step)) in self.axes.iter().enumerate() {
            let is_inner = [rows, columns].contains(&Some(index));
            let in_tiles = |by: isize| usize::try_from(by).ok().map(|by| by.div_ceil(32));
            let stride = match step {
                Step::Columns(by) => in_tiles(by)?,
                Step::Rows(by) => in_tiles(by)? * across,
                Step::Matrices(by) => usize::try_from(by).ok()? * per_matrix,
            };
            axes.push((if is_inner { len.div_ceil(32) } else { len }, stride));
        }
        let matrix = self.first / self.side.boundaries()[1];
        let within = self.start(Direction::Down) / 32 * across + self.start(Direction::Across) / 32;
        Some(View::strided(matrix * per_matrix + within, axes))
    }
}
