//! The pages of every buffer and tensor during a run.
//!
//! Tensors are changed only in this copy, so a run that fails leaves them as they were.

use std::ops::Range;

use super::area::Area;
use super::contents::Contents;
use super::start::Start;
use crate::launch::Placed;
use crate::math::MathPool;
use crate::memory::PageList;

/// Bytes `bytes` of `count` pages of an area, `step` apart.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub area: u32,
    pub first: u32,
    pub step: u32,
    pub count: u32,
    pub bytes: Range<u32>,
}

impl Run {
    pub fn cells(&self) -> impl Iterator<Item = u32> + use<> {
        let (first, step) = (self.first, self.step);
        (0..self.count).map(move |index| first + index * step)
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0 || self.bytes.is_empty()
    }
}

pub(crate) struct Memory<'p> {
    /// The buffers of each core, and then the tensors.
    pub areas: Vec<Area<'p>>,
    first_tensor: usize,
}

impl<'p> Memory<'p> {
    pub fn new(placed: &'p Placed<'p>, start: Start<'p>) -> Self {
        let buffers = placed.cores.iter().flat_map(|_| &placed.buffers);
        let mut areas: Vec<_> = (0..).zip(buffers).map(|(number, buffer)| Area::of_buffer(number, buffer)).collect();
        let first_tensor = areas.len();
        for (index, tensor) in placed.tensors.iter().enumerate() {
            areas.push(Area::of_tensor(areas.len() as u32, index, tensor, start));
        }
        if !start.checks_memory {
            for area in &mut areas {
                area.is_clean = true;
                area.has_shadow = false;
            }
        }
        Self { areas, first_tensor }
    }

    pub fn tensor_area(&self, tensor: usize) -> u32 {
        (self.first_tensor + tensor) as u32
    }

    /// The tensor that an area is, if it is one.
    pub fn tensor_of(&self, area: u32) -> Option<usize> {
        (area as usize).checked_sub(self.first_tensor)
    }

    /// The pages of a run, as they are now.
    pub fn gather(&self, run: &Run) -> impl Iterator<Item = Contents<'p>> + use<'_, 'p> {
        let area = &self.areas[run.area as usize];
        run.cells().map(|cell| area.get(cell))
    }

    /// Whether a run has all the bytes of its pages.
    #[inline(always)]
    pub fn is_whole(&self, run: &Run) -> bool {
        run.bytes.len() == self.areas[run.area as usize].page_bytes as usize
    }

    /// Writes page number `index` of what was gathered from `from` to its place in `to`.
    #[inline(always)]
    pub fn scatter(&mut self, from: &Run, to: &Run, index: u32, contents: Contents<'p>, math: &mut MathPool<'_>) {
        let whole = self.is_whole(from);
        self.areas[to.area as usize].put(to.first + index * to.step, &to.bytes, (contents, &from.bytes), whole, math);
    }

    #[inline(always)]
    pub fn copy(&mut self, from: &Run, to: &Run, math: &mut MathPool<'_>) {
        for (index, cell) in (0..).zip(from.cells()) {
            let contents = self.areas[from.area as usize].get(cell);
            self.scatter(from, to, index, contents, math);
        }
    }

    /// The new contents of each tensor that kernels can write.
    pub fn into_tensors(self) -> Vec<Option<PageList>> {
        self.areas.into_iter().skip(self.first_tensor).map(Area::into_pages).collect()
    }
}
