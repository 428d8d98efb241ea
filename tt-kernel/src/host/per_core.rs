//! Arguments that differ from core to core.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use crate::{Core, Span};

/// From the launch's cores and the position of one among them, to its value.
type Choose<'a, T> = dyn Fn(&[Core], usize) -> Option<T> + 'a;

/// A value for each core: the argument for a `Span`, or for a parameter marked `#[per_core]`.
///
/// ```
/// use tt_kernel::{Core, PerCore, Span, split};
///
/// let evenly: PerCore<Span> = split(1000);
/// let by_row = PerCore::from_fn(|core| Span::new(core.y * 4, core.y * 4 + 4));
/// let alike = PerCore::from(Span::new(0, 8));
/// let listed: PerCore<u32> = [(Core::new(0, 0), 3), (Core::new(1, 0), 5)].into_iter().collect();
/// ```
pub struct PerCore<'a, T>(Rc<Choose<'a, T>>);

impl<'a, T> PerCore<'a, T> {
    /// Asks `value` for each core of the launch.
    pub fn from_fn(value: impl Fn(Core) -> T + 'a) -> Self {
        Self(Rc::new(move |cores, position| Some(value(cores[position]))))
    }

    pub(crate) fn get(&self, cores: &[Core], position: usize) -> Option<T> {
        (self.0)(cores, position)
    }
}

/// Shares the items `0..items` among the launch's cores, in their order and as evenly as possible.
///
/// The first cores get one more where the items do not divide, and the last get none where there are too few.
pub fn split(items: u32) -> PerCore<'static, Span> {
    PerCore(Rc::new(move |cores, position| {
        let (each, extra) = (items / cores.len() as u32, items % cores.len() as u32);
        let start = |position: u32| position * each + position.min(extra);
        Some(Span::new(start(position as u32), start(position as u32 + 1)))
    }))
}

impl<'a, T: Clone + 'a> From<T> for PerCore<'a, T> {
    fn from(value: T) -> Self {
        Self::from_fn(move |_| value.clone())
    }
}

/// A core of the launch that is not listed is an error.
impl<'a, T: Clone + 'a> FromIterator<(Core, T)> for PerCore<'a, T> {
    fn from_iter<I: IntoIterator<Item = (Core, T)>>(values: I) -> Self {
        let values: HashMap<_, _> = values.into_iter().collect();
        Self(Rc::new(move |cores, position| values.get(&cores[position]).cloned()))
    }
}

impl<T> Clone for PerCore<'_, T> {
    fn clone(&self) -> Self {
        Self(Rc::clone(&self.0))
    }
}

impl<T> fmt::Debug for PerCore<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PerCore")
    }
}
