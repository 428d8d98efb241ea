//! Which part of a convolution each core makes in each round. [`super::kernels`] explains the terms.

use tt_kernel::prelude::*;

use super::windows::Taps;

/// The cores of `core`'s team, and the one that reads its weights. A multicast runs east, so that is the first of a
/// part of a row. In whole rows it differs from team to team, so that their reads use different links.
#[device]
pub fn group_of(core: Core, grid: Cores, team: (u32, u32)) -> (Cores, Core) {
    let (column, row) = (core.x / team.0, core.y / team.1);
    let (x, y) = (column * team.0, row * team.1);
    let cores = Cores::new(x..grid.width().min(x + team.0), y..grid.height().min(y + team.1));
    (cores, Core::new(if team.0 == grid.width() { row % team.0 } else { x }, y))
}

/// The number of `core`'s team, how many teams there are, and its number within the team.
#[device]
pub fn seat_of(core: Core, grid: Cores, team: (u32, u32)) -> (u32, u32, u32) {
    let (across, down) = (grid.width().div_ceil(team.0), grid.height().div_ceil(team.1));
    (core.y / team.1 * across + core.x / team.0, across * down, core.y % team.1 * team.0 + core.x % team.0)
}

#[device]
pub struct Layer {
    pub pixels: u32,
    pub bundles: u32,
    /// The columns of tiles in a bundle.
    pub columns: u32,
    /// Strips, inner tiles and columns of tiles.
    pub block: (u32, u32, u32),
    /// In one part: the chunks of channels, and the steps in each.
    pub steps: (u32, u32),
    /// How many parts the chunks are split into, and how many the steps of a chunk.
    pub parts: (u32, u32),
    pub team: (u32, u32),
    #[per_core]
    pub seat: (u32, u32, u32),
}

/// What a core makes in one round.
#[device]
pub struct Round {
    pub pixels: Span,
    pub part: u32,
    pub bundle: u32,
    /// Counted within the bundle.
    pub columns: Span,
}

#[device]
impl Round {
    pub fn strip(&self, first: u32) -> Span {
        Span::new(first, self.pixels.end.min(first + 32))
    }
}

#[device]
impl Layer {
    /// The pixels that each core of a team takes.
    pub fn share(&self) -> u32 {
        self.pixels.div_ceil(self.team.0 * self.team.1)
    }

    pub fn rounds(&self) -> u32 {
        let blocks = self.parts.0 * self.parts.1 * self.bundles * self.columns.div_ceil(self.block.2);
        blocks.saturating_sub(self.seat.0).div_ceil(self.seat.1) * self.share().div_ceil(32 * self.block.0)
    }

    pub fn round(&self, index: u32) -> Round {
        let (team, teams, member) = self.seat;
        let share = self.share();
        let for_a_block = share.div_ceil(32 * self.block.0);
        let first = member * share + index % for_a_block * 32 * self.block.0;
        let end = (first + 32 * self.block.0).min((member + 1) * share).min(self.pixels);
        let block = index / for_a_block * teams + team;
        let in_a_bundle = self.columns.div_ceil(self.block.2);
        let column = block % in_a_bundle * self.block.2;
        let columns = Span::new(column, self.columns.min(column + self.block.2));
        let (part, bundle) = (block / in_a_bundle / self.bundles, block / in_a_bundle % self.bundles);
        Round { pixels: Span::new(first, end.max(first)), part, bundle, columns }
    }

    /// The output channels of a round, of `outputs` in all.
    pub fn outputs(&self, round: &Round, outputs: u32) -> Span {
        let first = 32 * (round.bundle * self.columns + round.columns.start);
        Span::new(first.min(outputs), outputs.min(first + 32 * round.columns.len()))
    }

    /// The taps of a round's step number `step` in a chunk.
    pub fn taps(&self, round: &Round, step: u32, chunk: u32) -> Taps {
        let count = 32 * self.block.1 / chunk;
        Taps { first: (round.part % self.parts.1 * self.steps.1 + step) * count, count, chunk }
    }
}
