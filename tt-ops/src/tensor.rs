//! The tensor, and what operations ask of their operands.

use std::fmt;
use std::sync::Arc;

use tt_runtime::{Any, Code, DataFormat, Page, Placement, Result, Row, TensorArg};

use crate::error::{bad_format, bad_shape, error, word};
use crate::storage::{Pages, Tiles, check_size, either_layout, is_block};
use crate::view::matrix_size;
use crate::{Context, Layout, Storage};

/// An array of any rank on a device.
///
/// Clones share their memory, which is freed when the last of them is dropped. An axis counts from 0, or from -1 for
/// the last.
///
/// # Errors
///
/// An operation fails, with the cause and its fix, if shapes or formats do not suit it, if its result does not fit the
/// device, or if its operands are on different devices. It then changes nothing.
///
/// # Examples
///
/// ```
/// use tt_ops::{Board, Context, DataFormat::Bf16, Tensor};
///
/// let context = Context::open(Board::N150)?;
/// let x = Tensor::from_slice(&context, &[1.0, 3.0, 2.0, 6.0], [2, 2], Bf16)?;
/// let shares = (&x / x.sum([-1])?)?;
/// assert_eq!(shares.transpose(0, 1)?.to_vec::<f32>()?, [0.25, 0.25, 0.75, 0.75]);
/// # Ok::<(), tt_ops::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor {
    pub(crate) context: Context,
    pub(crate) shape: Vec<usize>,
    pub(crate) pages: Arc<Pages>,
}

impl Tensor {
    pub(crate) fn new(context: &Context, pages: Pages) -> Self {
        Self { context: context.clone(), shape: pages.shape().to_vec(), pages: Arc::new(pages) }
    }

    /// A tensor with no elements. It keeps one page, which says its format and layout, and which no launch takes.
    pub(crate) fn empty(context: &Context, shape: &[usize], storage: Storage) -> Result<Self> {
        assert!(shape.contains(&0), "an empty tensor has a dimension of 0");
        check_size(shape)?;
        let pages = Pages::allocate(context.device(), &[1], storage.interleaved())?;
        Ok(Self { shape: shape.to_vec(), ..Self::new(context, pages) })
    }

    /// Takes over the tiles that a program of your own wrote.
    pub fn from_tiles(context: &Context, tiles: impl Into<tt_runtime::Tensor<Any>>) -> Self {
        Self::new(context, Pages::Tiles(tiles.into()))
    }

    /// Takes over the rows that a program of your own wrote.
    pub fn from_rows(context: &Context, rows: impl Into<tt_runtime::Tensor<Row<Any>>>) -> Self {
        Self::new(context, Pages::Rows(rows.into()))
    }

    /// The tiles, as an input of a program of your own. Fails if the tensor is row-major or empty.
    pub fn tiles(&self) -> Result<&tt_runtime::Tensor<Any>> {
        self.check_has_elements("a kernel")?;
        match &*self.pages {
            Pages::Tiles(tiles) => Ok(tiles),
            Pages::Rows(_) => bad_format("the tensor has rows, not tiles", "call `to_layout(Layout::Tile)` first"),
        }
    }

    /// The rows, as an input of a program of your own. Fails if the tensor is tiled or empty.
    pub fn rows(&self) -> Result<&tt_runtime::Tensor<Row<Any>>> {
        self.check_has_elements("a kernel")?;
        match &*self.pages {
            Pages::Rows(rows) => Ok(rows),
            Pages::Tiles(_) => bad_format("the tensor has tiles, not rows", "call `to_layout(Layout::RowMajor)` first"),
        }
    }

    /// The context that it lives in.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The dimensions, without padding.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether a dimension is 0, so that it has no elements.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The number of its tiles or rows, as a kernel counts them.
    pub fn pages(&self) -> u32 {
        if self.is_empty() { 0 } else { either_layout!(&*self.pages, pages => pages.pages()) }
    }

    /// The format, layout and placement.
    pub fn storage(&self) -> Storage {
        self.pages.storage()
    }

    /// The format of the elements.
    pub fn format(&self) -> DataFormat {
        self.storage().format
    }

    /// Tiles or rows.
    pub fn layout(&self) -> Layout {
        self.storage().layout
    }

    /// Where it is.
    pub fn placement(&self) -> Placement {
        self.storage().placement
    }

    pub(crate) fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The last two dimensions.
    pub(crate) fn matrix(&self) -> Result<(u32, u32)> {
        let [height, width] = matrix_size(&self.shape);
        Ok((word(height)?, word(width)?))
    }

    pub(crate) fn width(&self) -> usize {
        matrix_size(&self.shape)[1]
    }

    pub(crate) fn axis(&self, operation: &str, axis: isize) -> Result<usize> {
        axis_of(operation, &self.shape, axis)
    }

    /// Fails unless the tensor has at least the dimensions that `names` lists.
    pub(crate) fn check_rank(&self, operation: &str, names: &[&str]) -> Result<()> {
        if self.rank() >= names.len() {
            return Ok(());
        }
        let message = format!("`{operation}` takes [.., {}], and is given {:?}", names.join(", "), self.shape);
        bad_shape(message, "add dimensions of 1 with `reshape`")
    }

    /// Fails unless the other operands are on this tensor's device. Each comes with what the error calls it.
    pub(crate) fn check_device<'a>(
        &self,
        operation: &str,
        others: impl IntoIterator<Item = (&'a str, Option<&'a Self>)>,
    ) -> Result<()> {
        for (role, other) in others {
            if let Some(other) = other.filter(|other| other.context.device() != self.context.device()) {
                let board = other.context.device().board();
                let message = format!("the {role} of `{operation}`, {other:?}, belongs to another device ({board})");
                let help = "make all operands in one `Context`; each call of `Context::open` makes a device of its own";
                return Err(error(Code::ForeignTensor, message, help));
            }
        }
        Ok(())
    }

    /// Fails if it is empty. `user` is what needs its elements.
    pub(crate) fn check_has_elements(&self, user: &str) -> Result<()> {
        if self.is_empty() {
            let message = format!("a tensor of shape {:?} has no elements, and {user} needs some", self.shape);
            return bad_shape(message, "ask `is_empty` first");
        }
        Ok(())
    }

    /// The tensor as an operand of arithmetic: tiles of floats.
    pub(crate) fn operand(&self, operation: &str) -> Result<Self> {
        check_arithmetic(operation, self.format())?;
        self.to_layout(Layout::Tile)
    }

    /// The same values in a format whose elements a kernel can load and store, if that is `needed`.
    pub(crate) fn addressable_if(&self, needed: bool) -> Result<Self> {
        if needed && is_block(self.format()) { self.to_format(DataFormat::Bf16) } else { Ok(self.clone()) }
    }

    /// The same values in pages that are whole rows.
    pub(crate) fn whole_rows(&self) -> Result<Self> {
        match self.rows() {
            Ok(rows) if rows.page_shape().elements() as usize == self.width() => Ok(self.clone()),
            _ => self.to_with_room(self.storage_in(Layout::RowMajor).interleaved()),
        }
    }

    /// Where a result of this shape goes.
    pub(crate) fn storage_for(&self, shape: &[usize]) -> Storage {
        if shape == self.shape { self.storage() } else { self.storage().interleaved() }
    }

    /// A result of arithmetic on this tensor, whose tiles `launch` writes.
    pub(crate) fn result(
        &self,
        shape: &[usize],
        format: DataFormat,
        launch: impl FnOnce(&mut Tiles) -> Result<()>,
    ) -> Result<Self> {
        if shape.contains(&0) {
            return Self::empty(&self.context, shape, Storage::new(format).placed(self.placement()));
        }
        let mut tiles = self.allocate_result(shape, format)?;
        launch(&mut tiles)?;
        Self::from_tiles(&self.context, tiles).to_format(format)
    }

    /// The tiles that [`result`](Self::result) hands to its launch.
    pub(crate) fn allocate_result(&self, shape: &[usize], format: DataFormat) -> Result<Tiles> {
        // Padding that shares an exponent with data would round the data away. `to_format` clears it first.
        let padding_shares = is_block(format) && !matrix_size(shape)[1].is_multiple_of(16);
        let written = if padding_shares { DataFormat::Bf16 } else { format };
        self.context.allocate_tiles(written, shape, self.storage_for(shape).placement)
    }
}

/// An axis of `shape`, counted from 0.
pub(crate) fn axis_of(operation: &str, shape: &[usize], axis: isize) -> Result<usize> {
    let rank = shape.len();
    match if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis.unsigned_abs()) } {
        Some(axis) if axis < rank => Ok(axis),
        _ => bad_shape(
            format!("`{operation}` is given axis {axis} of a tensor of shape {shape:?}"),
            format!("the tensor has {rank} axes: count them from 0, or from -1 for the last"),
        ),
    }
}

/// Fails unless the chip can compute in `format`.
pub(crate) fn check_arithmetic(operation: &str, format: DataFormat) -> Result<()> {
    if format.is_integer() || format == DataFormat::F16 {
        let message = format!("`{operation}` computes with bf16, f32, bfp8 and bfp4, and is given {format}");
        return bad_format(message, "convert with `to_format` first");
    }
    Ok(())
}

/// A program of your own takes it wherever it takes a tensor. The launch checks its format and its layout.
///
/// If the program writes it, its clones and the reshapes that share its memory change too.
impl<P: Page> TensorArg<P> for Tensor {
    fn erased(&self) -> &(dyn std::any::Any + Send + Sync) {
        // The launch refuses what is not a tensor.
        if self.is_empty() { &() } else { either_layout!(&*self.pages, pages => pages.raw()) }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Storage { format, layout, placement } = self.storage();
        write!(f, "Tensor({:?}, {format}, {layout:?}, {placement})", self.shape)
    }
}
