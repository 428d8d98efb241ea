//! What a run knows of the bytes of a page.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use crate::launch::TensorId;
use crate::math::{LivePage, Named};
use crate::memory::{Bits, Page, bits_of};
use crate::replay::PageName;

#[derive(Clone, Debug, Default)]
pub(crate) enum Contents<'p> {
    #[default]
    Unwritten,
    /// Data that this run lacks. If it is a copy of a page that a tensor began with, this names its first element.
    Unknown(Option<DatumId>),
    /// In a run without data, a page that was written in parts.
    Mixed(Rc<Vec<Element>>),
    Known(LivePage<'p>, StoredBytes),
}

/// The bytes of a tile that kernels have stored or zeroed, and that therefore do not depend on the tensors.
#[derive(Clone, Debug, Default)]
pub(crate) struct StoredBytes(Option<Rc<Bits>>);

impl StoredBytes {
    pub fn bits(&self) -> Option<&Bits> {
        self.0.as_deref()
    }

    /// Adds some bytes of a page of `len`.
    pub fn insert(&mut self, bytes: Range<u32>, len: u32) {
        Rc::make_mut(self.0.get_or_insert_with(|| Rc::new(Bits::none(len)))).insert(bytes);
    }

    /// Makes the bytes from `first` of a page of `len` as `bytes` of `source` are.
    #[inline]
    pub fn copy_part(&mut self, first: u32, len: u32, source: &Self, bytes: Range<u32>) {
        if let Some(bits) = &mut self.0 {
            Rc::make_mut(bits).remove(first..first + bytes.len() as u32);
        }
        let Some(source) = source.bits() else { return };
        for run in source.runs(bytes.clone()) {
            self.insert(run.start - bytes.start + first..run.end - bytes.start + first, len);
        }
    }
}

/// One element of what the tensors of a launch held when it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct DatumId(u64);

impl DatumId {
    const ELEMENT_BITS: u32 = 40;

    /// Element number `element` of a tensor, counting through its cells.
    pub fn new(tensor: TensorId, element: u64) -> Self {
        Self((tensor.index() as u64) << Self::ELEMENT_BITS | element)
    }

    /// The tensor and the element.
    pub fn parts(self) -> (TensorId, u64) {
        (TensorId::new((self.0 >> Self::ELEMENT_BITS) as usize), self.0 & ((1 << Self::ELEMENT_BITS) - 1))
    }
}

/// What a run knows of one element: its bits, which datum it is, or nothing. It is one word, since pages have many.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Element(u64);

impl Element {
    const IS_KNOWN: u64 = 1 << 63;
    const IS_DATUM: u64 = 1 << 62;
    pub const UNKNOWN: Self = Self(0);

    pub fn known(bits: u32) -> Self {
        Self(Self::IS_KNOWN | u64::from(bits))
    }

    pub fn bits(self) -> Option<u32> {
        (self.0 & Self::IS_KNOWN != 0).then_some(self.0 as u32)
    }

    pub fn datum(self) -> Option<DatumId> {
        (self.0 & Self::IS_DATUM != 0).then_some(DatumId(self.0 ^ Self::IS_DATUM))
    }
}

impl<'p> Contents<'p> {
    #[inline(always)]
    pub fn known(page: Cow<'p, Page>, name: PageName) -> Self {
        Self::Known(Named { page, name }, StoredBytes::default())
    }

    pub fn zeros(bytes: u32) -> Self {
        Self::known(Cow::Owned(Page::zeroed(bytes)), PageName::Zeros(bytes))
    }

    /// One of its elements, which have `size` bytes. A page that is pending is waited for.
    #[inline]
    pub fn element(&self, index: u32, size: u32) -> Element {
        match self {
            Self::Unwritten => Element::known(0),
            Self::Unknown(None) => Element::UNKNOWN,
            Self::Unknown(Some(first)) => Element(Element::IS_DATUM | (first.0 + u64::from(index))),
            Self::Mixed(elements) => elements[index as usize],
            Self::Known(Named { page, .. }, _) => {
                let bytes = &page.bytes()[(index * size) as usize..][..size as usize];
                Element::known(bits_of(bytes))
            }
        }
    }

    /// Its `len` elements of `size` bytes, to change some of them.
    pub fn elements_mut(&mut self, len: u32, size: u32) -> &mut [Element] {
        if !matches!(self, Self::Mixed(_)) {
            *self = Self::Mixed(Rc::new((0..len).map(|index| self.element(index, size)).collect()));
        }
        let Self::Mixed(elements) = self else { unreachable!("it was made so just above") };
        Rc::make_mut(elements).as_mut_slice()
    }
}
