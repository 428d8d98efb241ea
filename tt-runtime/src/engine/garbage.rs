//! Moves garbage with transfers, and reports what reaches an output.

use tt_kernel_ir::ir::Region;
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::unknown;
use tt_kernel_ir::{Code, Diagnostic};

use super::state::{Run, World};
use super::turn::{Flow, Turn};
use crate::error::Result;
use crate::garbage::{Origin, PageMarks, Site, Source};
use crate::memory::padding;

impl Turn<'_, '_> {
    #[inline(always)]
    pub fn site(&self) -> Site {
        Site { thread: self.task.thread, loc: self.loc }
    }

    /// The garbage in a page that is being read.
    #[inline(always)]
    pub fn read_marks(&mut self, area: u32, cell: u32) -> PageMarks {
        let marks = self.world.memory.areas[area as usize].marks(cell);
        if !marks.is_empty() && self.world.memory.areas[area as usize].is_missing(cell) {
            // The kernel goes on: a write that races with the read may yet come, and is the better explanation.
            let message = format!("this reads {}, which nothing has written", self.world.cell_name(area, cell));
            self.report(Diagnostic::new(Code::Unwritten, message).help(UNWRITTEN_TENSOR));
        }
        marks
    }

    /// Gives the pages of `to` the garbage of those of `from`. `is_popped` is false if the pop of a page there, on
    /// another core, may be yet to come.
    #[inline(always)]
    pub fn carry_marks(&mut self, from: &Run, to: &Run, is_popped: bool) {
        let is_whole = self.world.memory.is_whole(from) && self.world.memory.is_whole(to);
        for (source, target) in from.cells().zip(to.cells()) {
            let marks = self.read_marks(from.area, source);
            if marks.is_empty() && is_whole {
                self.world.memory.areas[to.area as usize].set_marks(target, marks);
            } else {
                self.carry_some_marks(marks, from, (to, target), is_popped);
            }
        }
    }

    #[inline(never)]
    fn carry_some_marks(&mut self, mut marks: PageMarks, from: &Run, (to, cell): (&Run, u32), is_popped: bool) {
        let (site, memory) = (self.site(), &mut self.world.memory);
        if !is_popped {
            marks.keep_leftovers(memory.areas[from.area as usize].elements_in(&from.bytes));
        }
        if memory.is_whole(from) && memory.is_whole(to) {
            marks.read_at(site);
            return memory.areas[to.area as usize].set_marks(cell, marks);
        }
        let area = &mut memory.areas[to.area as usize];
        let (len, first, elements) = (area.elements, area.elements_in(&to.bytes).start, area.elements_in(&from.bytes));
        area.marks_mut(cell).copy_part(first, len, (&marks, elements), site);
    }

    /// Makes what popped pages left in some slots count as data.
    pub fn keep(&mut self, pages: &Region<Reg>) -> Flow {
        for index in 0..self.number(pages.count)? {
            let run = self.page_of_region(pages, index)?;
            self.world.memory.areas[run.area as usize].keep(run.first, &run.bytes);
        }
        Ok(())
    }
}

const UNWRITTEN_TENSOR: &str =
    "`alloc` does not clear memory, and an `Output` starts empty; upload the tensor, or write all of the page first";

impl World<'_> {
    /// The origin of a scalar that is loaded from garbage.
    pub fn number_garbage(&mut self, origin: Origin) -> unknown::Origin {
        let next = self.loaded_garbage.len() as u32;
        let number = *self.garbage_numbers.entry(origin).or_insert(next);
        if number == next {
            self.loaded_garbage.push(origin);
        }
        if origin.is_certain { unknown::Origin::Garbage(number) } else { unknown::Origin::Suspect(number) }
    }

    /// The garbage that a scalar comes from, if any.
    pub fn garbage_of(&self, origin: unknown::Origin) -> Option<Origin> {
        match origin {
            unknown::Origin::Garbage(number) | unknown::Origin::Suspect(number) => {
                Some(self.loaded_garbage[number as usize])
            }
            unknown::Origin::Data | unknown::Origin::Stated(_) => None,
        }
    }

    /// Whether some garbage is an error, and not merely a reason to look closer.
    pub fn is_certain(&self, origin: &Origin) -> bool {
        origin.is_certain || self.start.computes_factors
    }

    /// Fails if garbage has reached an element of a tensor. Garbage that only may have leaves the run undecided.
    pub fn check_garbage(&mut self) -> Result<()> {
        let found = (0..self.placed.tensors.len()).flat_map(|tensor| self.garbage_in(tensor));
        let Some(found) = found.min_by_key(|found| (!found.origin.is_certain, found.tensor, found.element.clone()))
        else {
            return Ok(());
        };
        let subject = format!("element {:?} of {}", found.element, self.placed.tensor_name(found.tensor));
        let area = &self.memory.areas[self.memory.tensor_area(found.tensor) as usize];
        let byte = area.format.element_bytes().map_or(0, |size| found.place * size);
        let write = area.shadow(found.cell).and_then(|shadow| shadow.write_at(byte));
        let read = found
            .origin
            .read
            .filter(|read| write.is_none_or(|write| (write.thread, write.loc) != (read.thread, read.loc)));
        let mut error = self.explain_garbage(&subject, &Origin { read, ..found.origin });
        if let Some(write) = write {
            error = self.label_access(error, &write, "writes the element here");
        }
        if self.is_certain(&found.origin) {
            return Err(error.into());
        }
        error.code = Code::Undecided;
        error.message = format!("{}, unless a factor on the way is zero, which depends on data", error.message);
        self.faults.undecided.get_or_insert(error.into());
        Ok(())
    }

    /// The first element that each layer of garbage in each page of a tensor reaches.
    fn garbage_in(&self, tensor: usize) -> impl Iterator<Item = Found> {
        let area = &self.memory.areas[self.memory.tensor_area(tensor) as usize];
        let layout = self.placed.tensors[tensor].raw.layout();
        area.marked().flat_map(move |(cell, marks)| {
            let moved = marks.layers().iter().filter(|(origin, _)| !origin.is_gap());
            moved.filter_map(move |(origin, bits)| {
                let (element, place) = padding::first_element(layout, area.tensor_page(cell)?, bits)?;
                Some(Found { tensor, cell, element, place, origin: *origin })
            })
        })
    }

    /// The error for a `subject` that depends on garbage, with the lines at which that spread and was read.
    pub fn explain_garbage(&self, subject: &str, origin: &Origin) -> Diagnostic {
        let (code, what, note, help) = match origin.source {
            Source::Padding { area } => (
                Code::PaddingDependence,
                format!("the padding of `{}`", self.area_name(area)),
                "on a card, padding holds whatever the last operation left there, even infinities and NaN",
                "overwrite it with `fill_padding` before a reduction or a matmul, or take it out with `mask` and a tile from\n\
                 `fill_mask`; adding minus infinity does not remove it, nor does `mul_scalar` or a 32-bit `mul_slot` by zero",
            ),
            Source::Unwritten { area, cell } => (
                Code::Unwritten,
                format!("a part of {} that nothing has written", self.cell_name(area, cell)),
                "on a card, it holds whatever the last program left there",
                match self.memory.tensor_of(area) {
                    Some(_) => UNWRITTEN_TENSOR,
                    None => "fill all of the page first, with `noc.zero` for the part that has no data",
                },
            ),
            Source::Stale { area, cell } => (
                Code::Unwritten,
                format!("what a popped page left in {}", self.cell_name(area, cell)),
                "a reserved page starts as garbage, however it was filled the last time",
                "fill all of the page, and `pack` before the first `pack_add`;\n\
                 to use the old contents on purpose, call `keep()` on the reserved window",
            ),
            Source::Dst => (
                Code::Unwritten,
                "what an earlier section left in DST".into(),
                "on Blackhole, the vector unit finds it in row 16 after a column reduction into a fresh slot",
                "use only row 0 of the result, or `fill` the slot before the reduction",
            ),
        };
        let mut error = Diagnostic::new(code, format!("{subject} depends on {what}")).note(note).help(help);
        let read = origin.read.filter(|read| Some(*read) != origin.spread);
        for (site, action) in [(origin.spread, "spreads it to other elements here"), (read, "reads it here")] {
            if let Some(Site { thread, loc }) = site {
                error = self.label_threads(error, &[thread], loc, action);
            }
        }
        error
    }
}

/// An element of a tensor that depends on garbage.
struct Found {
    tensor: usize,
    cell: u32,
    element: Vec<usize>,
    /// Its index in its page.
    place: u32,
    origin: Origin,
}
