//! What a run knows of the bytes of a page.

use std::borrow::Cow;
use std::rc::Rc;

use crate::launch::TensorId;
use crate::memory::Page;

#[derive(Clone, Debug, Default)]
pub(crate) enum Contents<'p> {
    #[default]
    Unwritten,
    /// Data that this run lacks. If it is a copy of a page that a tensor began with, this names its first element.
    Unknown(Option<DatumId>),
    /// In a run without data, a page that was written in parts.
    Mixed(Rc<Vec<Element>>),
    /// A tensor's page is borrowed, which spares the host's threads from sharing its reference count.
    Known(Cow<'p, Page>),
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

/// The bits of an element, from its bytes.
#[inline]
pub(super) fn bits_of(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u32::from(*byte))
}

impl From<Page> for Contents<'_> {
    fn from(page: Page) -> Self {
        Self::Known(Cow::Owned(page))
    }
}

impl Contents<'_> {
    /// One of its elements, which have `size` bytes. A page that is pending is waited for.
    #[inline]
    pub fn element(&self, index: u32, size: u32) -> Element {
        match self {
            Self::Unwritten => Element::known(0),
            Self::Unknown(None) => Element::UNKNOWN,
            Self::Unknown(Some(first)) => Element(Element::IS_DATUM | (first.0 + u64::from(index))),
            Self::Mixed(elements) => elements[index as usize],
            Self::Known(page) => {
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
