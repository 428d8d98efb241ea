//! The products, and variations on them.

use std::fmt;
use std::str::FromStr;

use tt_kernel_ir::{Arch, Code, Cores, Product};

use super::spec::{Line, Spec};
use crate::error::{Error, Result, refuse};

/// A card: an architecture, what is harvested, and the grid that programs may use.
///
/// Which tiles are harvested varies from die to die. The constants pick one possibility each.
///
/// ```
/// use tt_runtime::Board;
///
/// let board = "n300".parse::<Board>()?.with_harvested_rows(&[7, 10])?.with_grid(8, 7)?;
/// assert_eq!(board.grid().len(), 56);
/// assert_eq!(board.to_string(), "n300 (8x7 grid, rows [7, 10] harvested)");
/// # Ok::<(), tt_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Board {
    name: &'static str,
    arch: Arch,
    /// One bit for each harvested row or column, by its NoC 0 coordinate.
    harvested_lines: u32,
    harvested_bank: Option<u32>,
    grid: Cores,
}

impl Board {
    /// One Wormhole with 72 live cores, of which programs use 8x8.
    pub const N150: Self = Self::product(Product::N150, 1 << 11, Cores::grid(8, 8));
    /// One of the two Wormholes of an n300: 8x8 cores.
    pub const N300: Self = Self::product(Product::N300, 0b11 << 10, Cores::grid(8, 8));
    /// One Blackhole with 7 DRAM banks and 120 live cores, of which programs use 11x10.
    pub const P100A: Self = Self { name: Product::P100A.name, harvested_bank: Some(7), ..Self::P150 };
    /// One Blackhole with 8 DRAM banks and 120 live cores, of which programs use 11x10.
    pub const P150: Self = Self::product(Product::P150, 1 << 7 | 1 << 10, Cores::grid(11, 10));
    /// The p150 as launched, with 140 live cores, of which programs use 13x10.
    pub const P150_FULL: Self = Self::product(Product::P150_FULL, 0, Cores::grid(13, 10));
    /// Every board that has a name.
    pub const ALL: &[Self] = &[Self::N150, Self::N300, Self::P100A, Self::P150, Self::P150_FULL];

    /// One of the Wormholes of a Galaxy, with 80 live cores, of which programs use 8x9.
    pub(crate) const GALAXY: Self =
        Self::product(Product { name: "galaxy", largest_grid: (8, 10), ..Product::N150 }, 0, Cores::grid(8, 9));

    const fn product(Product { name, arch, .. }: Product, harvested_lines: u32, grid: Cores) -> Self {
        Self { name, arch, harvested_lines, harvested_bank: None, grid }
    }

    /// The name of the product, such as `n150`.
    pub const fn name(self) -> &'static str {
        self.name
    }

    /// The architecture of the chip.
    pub const fn arch(self) -> Arch {
        self.arch
    }

    /// The cores that programs may use.
    pub const fn grid(self) -> Cores {
        self.grid
    }

    /// The rows that are harvested, as NoC 0 `y`. A Blackhole has none.
    pub fn harvested_rows(self) -> Vec<u32> {
        self.harvested(Line::Row)
    }

    /// The columns that are harvested, as NoC 0 `x`. A Wormhole has none.
    pub fn harvested_columns(self) -> Vec<u32> {
        self.harvested(Line::Column)
    }

    /// The DRAM bank that is harvested, if one is.
    pub const fn harvested_dram_bank(self) -> Option<u32> {
        self.harvested_bank
    }

    fn harvested(self, unit: Line) -> Vec<u32> {
        let lines = if unit == self.spec().harvest_unit { self.harvested_lines } else { 0 };
        (0..u32::BITS).filter(|at| lines >> at & 1 == 1).collect()
    }

    /// The same board with another usable grid, as another placement of the dispatch cores gives.
    ///
    /// Fails if the grid is empty or larger than what harvesting leaves.
    pub fn with_grid(self, width: u32, height: u32) -> Result<Self> {
        let (columns, rows) = self.live_size();
        if !(1..=columns).contains(&width) || !(1..=rows).contains(&height) {
            return refuse(
                Code::Board,
                format!("{self} cannot have a grid of {width}x{height}: it has {columns}x{rows} live cores"),
                format!("choose a width from 1 to {columns} and a height from 1 to {rows}"),
            );
        }
        Ok(Self { grid: Cores::grid(width, height), ..self })
    }

    /// A Wormhole board with exactly these rows harvested, given as NoC 0 `y`. The grid shrinks if it must.
    pub fn with_harvested_rows(self, rows: &[u32]) -> Result<Self> {
        self.with_harvested(Line::Row, rows)
    }

    /// A Blackhole board with exactly these columns harvested, given as NoC 0 `x`. The grid shrinks if it must.
    pub fn with_harvested_columns(self, columns: &[u32]) -> Result<Self> {
        self.with_harvested(Line::Column, columns)
    }

    /// A Blackhole board with this DRAM bank harvested, or none. The banks that are left are numbered from 0.
    pub fn with_harvested_dram_bank(self, bank: Option<u32>) -> Result<Self> {
        let banks = self.spec().dram_banks.len() as u32;
        match bank {
            Some(_) if !self.spec().can_harvest_dram => refuse(
                Code::Board,
                format!("{} always has all {banks} of its DRAM banks", self.arch),
                "harvest a bank on a Blackhole board, such as `Board::P100A`",
            ),
            Some(bank) if bank >= banks => refuse(
                Code::Board,
                format!("{} has no DRAM bank {bank} to harvest", self.arch),
                format!("choose a bank from 0 to {}", banks - 1),
            ),
            _ => Ok(Self { harvested_bank: bank, ..self }),
        }
    }

    fn with_harvested(self, unit: Line, lines: &[u32]) -> Result<Self> {
        let spec = self.spec();
        let arch = self.arch;
        let units = unit.plural();
        if unit != spec.harvest_unit {
            let actual = spec.harvest_unit.plural();
            let message = format!("{arch} is harvested by {actual}, not by {units}");
            return refuse(Code::Board, message, format!("use `with_harvested_{actual}`"));
        }
        let tensix = spec.tensix_lines(unit);
        if let Some(line) = lines.iter().find(|line| !tensix.contains(line)) {
            return refuse(
                Code::Board,
                format!("cannot harvest {units} {lines:?}: {line} is not one of {arch}'s Tensix {units}"),
                format!("choose among the NoC 0 coordinates {tensix:?}"),
            );
        }
        let harvested_lines = lines.iter().fold(0u32, |mask, line| mask | 1 << line);
        let most = spec.max_harvested_lines;
        if harvested_lines.count_ones() as usize > most {
            return refuse(
                Code::Board,
                format!("cannot harvest {units} {lines:?}: {arch} has at most {most} harvested"),
                "to use fewer cores, call `with_grid`",
            );
        }
        let board = Self { harvested_lines, ..self };
        let (columns, rows) = board.live_size();
        board.with_grid(self.grid.width().min(columns), self.grid.height().min(rows))
    }

    /// A p100a has no Ethernet.
    pub(crate) fn has_ethernet(self) -> bool {
        self.name != Self::P100A.name
    }

    pub(super) const fn spec(self) -> &'static Spec {
        Spec::of(self.arch)
    }

    /// The NoC 0 coordinates of the Tensix rows or columns that work, in logical order.
    pub(super) fn live(self, line: Line) -> Vec<u32> {
        let harvested = if line == self.spec().harvest_unit { self.harvested_lines } else { 0 };
        self.spec().tensix_lines(line).iter().copied().filter(|at| harvested >> at & 1 == 0).collect()
    }

    fn live_size(self) -> (u32, u32) {
        (self.live(Line::Column).len() as u32, self.live(Line::Row).len() as u32)
    }
}

impl FromStr for Board {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if let Some(board) = Self::ALL.iter().find(|board| board.name.eq_ignore_ascii_case(name)) {
            return Ok(*board);
        }
        let names: Vec<_> = Self::ALL.iter().map(|board| board.name).collect();
        refuse(Code::Board, format!("there is no board named `{name}`"), format!("use one of {}", names.join(", ")))
    }
}

/// The name, followed by whatever differs from the product of that name.
impl fmt::Display for Board {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let product = Self::ALL.iter().find(|board| board.name == self.name).unwrap_or(self);
        let mut changes = Vec::new();
        if self.grid != product.grid {
            changes.push(format!("{}x{} grid", self.grid.width(), self.grid.height()));
        }
        if self.harvested_lines != product.harvested_lines {
            let lines = self.harvested(self.spec().harvest_unit);
            let units = self.spec().harvest_unit.plural();
            changes.push(if lines.is_empty() {
                format!("no {units} harvested")
            } else {
                format!("{units} {lines:?} harvested")
            });
        }
        if self.harvested_bank != product.harvested_bank {
            let harvested = |bank| format!("DRAM bank {bank} harvested");
            changes.push(self.harvested_bank.map_or("all DRAM banks".into(), harvested));
        }
        if changes.is_empty() { f.pad(self.name) } else { f.pad(&format!("{} ({})", self.name, changes.join(", "))) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn harvesting_leaves_the_grid_and_the_banks_that_the_checks_assume() {
        let banks = |board: &Board| crate::Device::open(*board).unwrap().chip().dram_banks();
        let found = Board::ALL.iter().map(|board| (board.name, board.arch, board.live_size(), banks(board)));
        let expected = Product::ALL.map(|it| (it.name, it.arch, it.largest_grid, it.dram_banks));
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}
