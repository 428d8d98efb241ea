//! The cores that a launch runs on.

use std::collections::HashSet;

use tt_kernel_ir::{Code, Diagnostic};

use crate::{Core, Cores};

/// More cores than any chip has. Beyond this, a set is refused before its cores are listed.
const MAX_CORES: u32 = 1 << 12;

/// Cores in an order: rectangles one after another, each row by row. A core counts once.
///
/// It converts from a [`Core`], from [`Cores`], and from an array, slice or vector of either.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CoreSet(Vec<Cores>);

impl CoreSet {
    /// The rectangles as they were given, without the empty ones.
    pub fn rectangles(&self) -> impl Iterator<Item = Cores> {
        self.0.iter().copied().filter(|cores| !cores.is_empty())
    }

    pub(crate) fn list(&self) -> Result<Vec<Core>, Diagnostic> {
        if let Some(huge) = self.0.iter().find(|cores| cores.len() > MAX_CORES) {
            let message =
                format!("the launch is on {} by {} cores, more than any chip has", huge.width(), huge.height());
            return Err(Diagnostic::new(Code::OffGrid, message).help("launch on `device.grid()` or a part of it"));
        }
        let mut seen = HashSet::new();
        let cores: Vec<_> =
            self.rectangles().flat_map(|cores| cores.iter()).filter(|core| seen.insert(*core)).collect();
        if cores.is_empty() {
            return Err(Diagnostic::new(Code::Launch, "the launch is on no core")
                .help("ranges exclude their end: `Cores::new(0..1, 0..1)` is one core"));
        }
        Ok(cores)
    }
}

impl<T: Into<Cores>> FromIterator<T> for CoreSet {
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Self {
        Self(parts.into_iter().map(Into::into).collect())
    }
}

impl From<Core> for CoreSet {
    fn from(core: Core) -> Self {
        [core].into()
    }
}

impl From<Cores> for CoreSet {
    fn from(cores: Cores) -> Self {
        [cores].into()
    }
}

impl<T: Into<Cores>, const N: usize> From<[T; N]> for CoreSet {
    fn from(parts: [T; N]) -> Self {
        parts.into_iter().collect()
    }
}

impl<T: Into<Cores>> From<Vec<T>> for CoreSet {
    fn from(parts: Vec<T>) -> Self {
        parts.into_iter().collect()
    }
}

impl<T: Into<Cores> + Copy> From<&[T]> for CoreSet {
    fn from(parts: &[T]) -> Self {
        parts.iter().copied().collect()
    }
}
