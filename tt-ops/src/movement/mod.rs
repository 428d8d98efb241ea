//! Operations that move elements without changing them.
//!
//! Where tiles stay whole they are copied as they are. Otherwise [`gather`] builds each page from runs of elements.
//!
//! The packer changes NaN, -0 and denormals, so what passes through compute does so as `u16`.

mod concat;
mod gather;
mod heads;
mod shape;
mod tiles;
mod tilize;

use tt_runtime::Result;

use self::gather::Window;
use crate::storage::Pages;
use crate::view::{View, in_tiles};
use crate::{Layout, Storage, Tensor};

impl Tensor {
    /// A copy in another layout or placement.
    pub(crate) fn copy_to(&self, storage: Storage) -> Result<Self> {
        let name = if storage.layout == self.layout() { "to_placement" } else { "to_layout" };
        let mut pages = Pages::allocate(self.context.device(), &self.shape, storage)?;
        match (&*self.pages, &mut pages) {
            (Pages::Tiles(_), Pages::Tiles(y)) => {
                let all = View::of(&in_tiles(&self.shape));
                self.copy_tiles(name, &all, y, &all)?;
            }
            (Pages::Rows(x), Pages::Tiles(y)) if self.has_16_bits() && x.page_columns() == 1 => self.tilize(y)?,
            (Pages::Tiles(_), Pages::Rows(y)) if self.has_16_bits() && y.page_columns() == 1 => self.untilize(y)?,
            (_, pages) => self.gather(name, &View::of(&self.shape), pages, Window::All)?,
        }
        Ok(Self::new(&self.context, pages))
    }

    /// Whether its elements can pass through compute as `u16`.
    fn has_16_bits(&self) -> bool {
        self.format().element_bytes() == Some(2)
    }

    /// A tensor of `shape`, made of the `elements` of this one in order. `tiles` says the same of whole tiles, if the
    /// operation keeps them whole.
    ///
    /// `regroups` says that elements of a block format would come to share an exponent with others than before. That
    /// would round them, so the result is then `bf16`.
    fn rearrange(
        &self,
        name: &str,
        shape: &[usize],
        elements: &View,
        tiles: Option<View>,
        regroups: bool,
    ) -> Result<Self> {
        let tiles = tiles.filter(|_| self.layout() == Layout::Tile);
        let source = self.addressable_if(tiles.is_none())?;
        let mut pages = Pages::allocate(self.context.device(), shape, source.storage_for(shape))?;
        match (tiles, &mut pages) {
            (Some(tiles), Pages::Tiles(y)) => source.copy_tiles(name, &tiles, y, &View::of(&in_tiles(shape)))?,
            (_, pages) => source.gather(name, elements, pages, Window::All)?,
        }
        Self::new(&self.context, pages).to_format(if regroups { source.format() } else { self.format() })
    }
}
