//! What is wrong with the tensors once every kernel has ended, and the messages about garbage.

use tt_kernel_ir::ir::{Access, Loc};
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::{Code, Diagnostic, fault};

use super::Contents;
use super::memory::TensorPages;
use super::page::{Origin, Source};
use crate::Finding;
use crate::sample::model::{Fault, Model};

impl Contents {
    /// The error at `site`, where `what` depends on garbage.
    pub(super) fn spoiled(&self, model: &Model<'_>, site: (KernelId, Loc), what: &str, origin: Origin) -> Finding {
        let error = match origin.source {
            Source::Padding(tensor) => {
                let name = &self.memory.tensors[tensor].tensor.name;
                Diagnostic::new(Code::PaddingDependence, format!("{what} depends on the padding of `{name}`"))
                    .help("clear the padding with `fill_padding` before a reduction or a matmul")
            }
            Source::PartialMinimum => {
                Diagnostic::new(Code::Unwritten, format!("{what} depends on what a minimum left beside its results"))
                    .help("use only column 0 after `reduce_min_row`, and only row 0 after `reduce_min_col`")
            }
            Source::Unfilled(buffer) => {
                let name = model.buffers[buffer].name;
                Diagnostic::new(
                    Code::Unwritten,
                    format!("{what} depends on a part of `{name}` that nothing has filled"),
                )
                .help("make the loop that fills the window cover all that is used")
            }
        };
        let finding = Finding::new(model.kernels[site.0].function, site.1, error);
        match origin.read.filter(|read| *read != site) {
            Some((kernel, loc)) => finding.also(model.kernels[kernel].function, loc, "it is read here"),
            None => finding,
        }
    }

    /// `is_whole` says that the run was all of its launch, and was given all the work.
    pub(in crate::sample::launches) fn check_end(&self, model: &Model<'_>, is_whole: bool) -> Option<Fault> {
        let mut followed = self.memory.tensors.iter().filter(|pages| !self.is_blind && !pages.is_lost);
        let (kernel, finding) = followed.find_map(|pages| {
            self.garbage_in(model, pages).or_else(|| is_whole.then(|| unwritten(model, pages)).flatten())
        })?;
        Some(Fault { finding, kernels: vec![kernel], buffers: Vec::new() })
    }

    fn garbage_in(&self, model: &Model<'_>, pages: &TensorPages) -> Option<(KernelId, Finding)> {
        pages.written.iter().filter(|_| pages.is_ordered).find_map(|(number, written)| {
            pages.first_real(*number, &written.page.garbage)?;
            let what = format!("page {number} of `{}`", pages.tensor.name);
            let origin = written.page.origin.expect("all garbage has an origin");
            Some((written.last.0, self.spoiled(model, written.last, &what, origin)))
        })
    }
}

fn unwritten(model: &Model<'_>, pages: &TensorPages) -> Option<(KernelId, Finding)> {
    let tensor = &pages.tensor;
    if tensor.access != Access::Output || !tensor.is_present {
        return None;
    }
    let has_gaps = |page: &usize| pages.written.get(page).is_none_or(|it| pages.first_real(*page, &it.gaps).is_some());
    let first = (0..tensor.size.pages() as usize).find(has_gaps)?;
    let all = fault::count(tensor.size.pages(), "page");
    let message = format!("no kernel writes page {first} of the output `{}` in full, which has {all}", tensor.name);
    let error = Diagnostic::new(Code::OutputUnwritten, message)
        .help("make the loops cover every page; a tensor that is only partly written is an `InOut`");
    let (kernel, loc) = pages.written.values().next().map_or(tensor.declared, |written| written.last);
    Some((kernel, Finding::new(model.kernels[kernel].function, loc, error)))
}
