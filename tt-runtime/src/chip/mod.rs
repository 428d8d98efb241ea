//! A chip as data: where its tiles are, how they are named, and how packets travel between them.

mod board;
mod coord;
mod rates;
mod spec;
#[cfg(test)]
mod tests;
mod timing;
mod torus;

use tt_kernel_ir::{Arch, Core, Cores};

pub use board::Board;
pub use coord::{Noc0Coord, Noc1Coord, TranslatedCoord};
pub use rates::Rates;
use spec::Line;
pub(crate) use spec::Spec;
pub(crate) use timing::{Blocking, CoreTiming};
pub(crate) use torus::{Link, MAX_HOPS, Route, Torus};
pub use tt_kernel_ir::NocId;

/// The chip of a [`Board`]: its sizes, and conversions among its coordinate systems.
///
/// Logical coordinates number every live Tensix core, also those outside the usable [`grid`](Self::grid). A conversion
/// gives `None` for a tile that the other system has no name for.
///
/// ```
/// use tt_runtime::{Board, Chip, Core, Noc0Coord, Noc1Coord, TranslatedCoord};
///
/// let chip = Chip::new(Board::N300.with_harvested_rows(&[7, 10])?);
/// let core = Core::new(4, 5);
/// assert_eq!(chip.logical_to_noc0(core), Some(Noc0Coord::new(6, 8)));
/// assert_eq!(chip.logical_to_noc1(core), Some(Noc1Coord::new(3, 3)));
/// assert_eq!(chip.logical_to_translated(core), Some(TranslatedCoord::new(22, 23)));
/// assert_eq!(chip.noc0_to_logical(Noc0Coord::new(6, 7)), None); // harvested
/// # Ok::<(), tt_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Chip {
    board: Board,
    /// NoC 0 `x` by logical `x`.
    columns: Vec<u32>,
    /// NoC 0 `y` by logical `y`.
    rows: Vec<u32>,
    dram_banks: Vec<[Noc0Coord; 2]>,
}

impl Chip {
    /// The chip on `board`.
    pub fn new(board: Board) -> Self {
        let mut dram_banks = board.spec().dram_banks.to_vec();
        if let Some(bank) = board.harvested_dram_bank() {
            dram_banks.remove(bank as usize);
        }
        Self { board, columns: board.live(Line::Column), rows: board.live(Line::Row), dram_banks }
    }

    /// The board that this chip is on.
    pub fn board(&self) -> Board {
        self.board
    }

    /// The architecture.
    pub fn arch(&self) -> Arch {
        self.board.arch()
    }

    /// The cores that programs may use.
    pub fn grid(&self) -> Cores {
        self.board.grid()
    }

    /// Columns and rows of the NoC, which has a router at every tile of any kind.
    pub fn noc_size(&self) -> (u32, u32) {
        (self.spec().width, self.spec().height)
    }

    /// The clock of the cores and the NoC.
    pub fn clock_mhz(&self) -> u32 {
        self.spec().clock_mhz
    }

    /// Bytes of L1 on each core that buffers and tensors may use.
    pub fn usable_l1_bytes(&self) -> u32 {
        self.spec().l1_bytes - self.spec().l1_base
    }

    /// The number of live DRAM banks.
    pub fn dram_banks(&self) -> u32 {
        self.dram_banks.len() as u32
    }

    /// The tile through which cores reach a DRAM bank on `noc`.
    pub fn dram_endpoint(&self, bank: u32, noc: NocId) -> Option<Noc0Coord> {
        Some(self.dram_banks.get(bank as usize)?[noc.index()])
    }

    /// The Ethernet tiles on the die in channel order, whether or not the board connects them.
    pub fn ethernet_tiles(&self) -> &[Noc0Coord] {
        self.spec().ethernet_tiles
    }

    /// Where a core is on the die.
    pub fn logical_to_noc0(&self, core: Core) -> Option<Noc0Coord> {
        Some(Noc0Coord::new(*self.columns.get(core.x as usize)?, *self.rows.get(core.y as usize)?))
    }

    /// The core at a place on the die.
    pub fn noc0_to_logical(&self, tile: Noc0Coord) -> Option<Core> {
        Some(Core::new(position(&self.columns, tile.x)?, position(&self.rows, tile.y)?))
    }

    /// NoC 1's name for a core.
    pub fn logical_to_noc1(&self, core: Core) -> Option<Noc1Coord> {
        self.noc0_to_noc1(self.logical_to_noc0(core)?)
    }

    /// The core that NoC 1 knows as `tile`.
    pub fn noc1_to_logical(&self, tile: Noc1Coord) -> Option<Core> {
        self.noc0_to_logical(self.noc1_to_noc0(tile)?)
    }

    /// NoC 1's name for a tile of any kind.
    pub fn noc0_to_noc1(&self, tile: Noc0Coord) -> Option<Noc1Coord> {
        self.mirror(tile.x, tile.y).map(|(x, y)| Noc1Coord::new(x, y))
    }

    /// NoC 0's name for a tile of any kind.
    pub fn noc1_to_noc0(&self, tile: Noc1Coord) -> Option<Noc0Coord> {
        self.mirror(tile.x, tile.y).map(|(x, y)| Noc0Coord::new(x, y))
    }

    /// The address by which kernels reach a core on either NoC.
    pub fn logical_to_translated(&self, core: Core) -> Option<TranslatedCoord> {
        self.logical_to_noc0(core)?;
        let spec = self.spec();
        Some(TranslatedCoord::new(spec.translated_columns[core.x as usize], spec.first_translated_row + core.y))
    }

    /// The core that kernels reach at `tile`.
    pub fn translated_to_logical(&self, tile: TranslatedCoord) -> Option<Core> {
        let spec = self.spec();
        let core =
            Core::new(position(spec.translated_columns, tile.x)?, tile.y.checked_sub(spec.first_translated_row)?);
        self.logical_to_noc0(core).map(|_| core)
    }

    pub(crate) fn spec(&self) -> &'static Spec {
        self.board.spec()
    }

    pub(crate) fn torus(&self, noc: NocId) -> Torus {
        Torus::new(noc, self.spec().width, self.spec().height)
    }

    fn mirror(&self, x: u32, y: u32) -> Option<(u32, u32)> {
        let (width, height) = self.noc_size();
        Some(((width - 1).checked_sub(x)?, (height - 1).checked_sub(y)?))
    }
}

fn position(lines: &[u32], line: u32) -> Option<u32> {
    lines.iter().position(|&other| other == line).map(|index| index as u32)
}
