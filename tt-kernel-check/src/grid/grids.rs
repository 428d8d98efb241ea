//! The grids that a program is tried on, and the values for the inputs that describe them.

use tt_kernel_ir::Cores;
use tt_kernel_ir::scalar::Word;

use super::depends::Mask;
use super::inputs::{Choice, Input, InputKind, Setting, places};
use super::launch::Mesh;
use super::roles::Corners;
use super::search::Search;
use crate::sample::space::Measure;

/// The widths and heights that every program is tried on.
const SMALL: [(u32, u32); 10] = [(2, 1), (1, 2), (2, 2), (3, 1), (1, 3), (3, 2), (2, 3), (1, 1), (4, 1), (1, 4)];
/// The most cores that one of them has.
pub(super) const SMALL_CORES: u32 = 6;
/// The grids that a program which states its own is tried on next, before all the rest.
const MEDIUM: [(u32, u32); 7] = [(3, 3), (8, 1), (1, 8), (5, 1), (1, 5), (4, 4), (4, 2)];
/// The small grids on each of several chips.
const SMALL_ON_MESH: [(u32, u32); 4] = [(1, 1), (1, 2), (2, 1), (2, 2)];
const MAX_CHIPS: u32 = 8;
/// With more ways to describe one grid, the search is not complete.
const MAX_PLACEMENTS: usize = 400;

/// The rectangles of `cores` cores, a row and a column among them.
pub(super) fn with_area(cores: u32) -> impl Iterator<Item = (u32, u32)> {
    (1..=cores).filter(move |height| cores.is_multiple_of(*height)).map(move |height| (cores / height, height))
}

impl Search<'_> {
    pub(super) fn fits_chip(&self, cores: Cores) -> bool {
        let (width, height) = self.grid.model.program.limits.grid();
        cores.x.end <= width && cores.y.end <= height
    }

    /// The small grids, and then those that the program's literals or `counts` may call for, the smallest first.
    pub(super) fn grids(&self, counts: &[u32]) -> Vec<(Mesh, Cores)> {
        if let Some(only) = self.only_grid {
            return vec![only];
        }
        let sides: Vec<_> = [1, 2].into_iter().chain(self.roles.sides.iter().flat_map(|n| [*n, n + 1])).collect();
        let mut large: Vec<_> = sides.iter().flat_map(|width| sides.iter().map(|height| (*width, *height))).collect();
        // `x > 4` holds from the sixth column on.
        large.extend(self.roles.sides.iter().flat_map(|n| [(n + 2, 1), (1, n + 2), (n + 2, 2), (2, n + 2)]));
        large.extend(self.roles.totals.iter().chain(counts).flat_map(|n| [*n, n + 1]).flat_map(with_area));
        large.sort_by_key(|(width, height)| (width * height, *height));

        let (meshes, small) = if self.grid.uses_fabric {
            (&Mesh::ALL[..], &SMALL_ON_MESH[..])
        } else {
            (&[Mesh::ONE_CHIP][..], &SMALL[..])
        };
        let mut sizes = Vec::new();
        for cores in small.iter().chain(&large).map(|(width, height)| Cores::grid(*width, *height)) {
            if self.fits_chip(cores) && !sizes.contains(&cores) {
                sizes.push(cores);
            }
        }
        let mut meshes = meshes.to_vec();
        // A packet may go as many hops as a literal says.
        let rings = self.roles.sides.iter().filter(|hops| (4..MAX_CHIPS).contains(*hops) && self.grid.uses_fabric);
        meshes.extend(rings.map(|hops| Mesh::new(1, hops + 1, true)));
        sizes.into_iter().flat_map(|cores| meshes.iter().map(move |mesh| (*mesh, cores))).collect()
    }

    /// Every grid of the chip: the rows and columns, then those whose sides are powers of two, and then the rest.
    pub(super) fn all_grids(&self) -> Vec<Cores> {
        let (width, height) = self.grid.model.program.limits.grid();
        let mut all: Vec<_> =
            Cores::grid(width, height).iter().map(|last| Cores::grid(last.x + 1, last.y + 1)).collect();
        all.sort_by_key(|cores| (cores.width().min(cores.height()) > 1, !cores.len().is_power_of_two(), cores.len()));
        all
    }

    /// Every grid of the chip, with a few of each kind first.
    pub(super) fn larger_grids(&self) -> Vec<(Mesh, Cores)> {
        let mut all = self.all_grids();
        all.sort_by_key(|it| MEDIUM.iter().position(|size| *size == (it.width(), it.height())).unwrap_or(MEDIUM.len()));
        all.into_iter().map(|cores| (self.first_mesh(), cores)).collect()
    }

    fn first_mesh(&self) -> Mesh {
        if self.grid.uses_fabric { Mesh::ALL[0] } else { Mesh::ONE_CHIP }
    }

    /// The rectangles that leave out core (0, 0), and whose edges are literals of the program.
    pub(super) fn shifted_grids(&self) -> Vec<(Mesh, Cores)> {
        let mut edges: Vec<_> =
            [0, 1, 2].into_iter().chain(self.roles.sides.iter().flat_map(|n| [*n, n + 1])).collect();
        edges.sort_unstable();
        edges.dedup();
        let spans: Vec<_> = edges.iter().flat_map(|start| edges.iter().map(|end| *start..*end)).collect();
        let all = spans.iter().flat_map(|x| spans.iter().map(|y| Cores::new(x.clone(), y.clone())));
        let shifted =
            all.filter(|cores| !cores.is_empty() && cores.x.start + cores.y.start > 0 && self.fits_chip(*cores));
        shifted.map(|cores| (self.first_mesh(), cores)).collect()
    }

    /// The plain counts of a choice that steer the semaphores.
    pub(super) fn plain_counts(&self, choice: &Choice) -> Vec<u32> {
        let plain = self.inputs.within(self.roles.important & !self.roles.placement);
        let counts = plain.filter_map(|(at, input)| match (input.kind, choice[at]) {
            (InputKind::Number(_, Measure::Count), Setting::Number(count @ 2..)) => u32::try_from(count).ok(),
            _ => None,
        });
        counts.collect()
    }

    /// `counts` with each way for the inputs of `varied` to describe a grid, the likeliest first, and whether those are all.
    pub(super) fn placements(&self, counts: &Choice, varied: Mask, mesh: Mesh, cores: Cores) -> (Vec<Choice>, bool) {
        let [width, height, all] = [cores.x.end, cores.y.end, cores.len()].map(Word::from);
        let chips = Word::from(mesh.rows * mesh.columns);
        let sizes = [width, all - 1, all, width - 1, height, height - 1, chips, chips - 1, 0, 1];
        let factors: Vec<Word> = self.plain_counts(counts).into_iter().map(Word::from).collect();
        let settings = |(at, input): (usize, &Input)| {
            let patterns = if self.roles.untied >> at & 1 == 1 { self.inputs.patterns(input) } else { &[] };
            let mut distinct: Vec<_> = patterns.iter().copied().map(Setting::PerCore).collect();
            let id = match input.kind {
                InputKind::Number(_, Measure::Flag) => {
                    distinct.extend([1, 0].map(Setting::Number));
                    return (at, distinct);
                }
                InputKind::Number(id, _) => id,
                kind => {
                    distinct.extend(places(kind, cores).into_iter().map(Setting::Place));
                    return (at, distinct);
                }
            };
            let Corners { starts, ends } = self.roles.corners;
            let mut numbers = match [ends[0], ends[1], starts].map(|mask| mask >> at & 1 == 1) {
                [true, false, _] => vec![width, width - 1],
                [false, true, _] => vec![height, height - 1],
                [false, false, true] => vec![0],
                [true, true, _] | [false, false, false] => Vec::new(),
            };
            numbers.extend(sizes);
            numbers.extend([width / 2, height / 2, 2, all.ilog2().into()]);
            numbers.extend(&factors);
            if self.roles.one_sided >> at & 1 == 1 {
                numbers.extend(factors.iter().flat_map(|factor| sizes.map(|size| size * factor)));
                numbers.extend(self.roles.totals.iter().map(|literal| Word::from(*literal)));
            }
            let possible = self.inputs.least(input)..=self.inputs.greatest(id);
            let values = self.roles.inverses[at].values(&numbers);
            for number in values.into_iter().filter(|number| possible.contains(number)).map(Setting::Number) {
                if !distinct.contains(&number) {
                    distinct.push(number);
                }
            }
            (at, distinct)
        };
        // Each choice has the sum of the ranks of its settings.
        let mut choices = vec![(0, counts.clone())];
        let mut is_complete = true;
        for (at, settings) in self.inputs.within(varied).map(settings) {
            let settings: Vec<Setting> = settings;
            let with = |(rank, choice): &(usize, Choice), (own, setting): (usize, &Setting)| {
                let mut choice = choice.clone();
                choice[at] = *setting;
                (rank + own, choice)
            };
            choices = choices.iter().flat_map(|it| settings.iter().enumerate().map(move |own| with(it, own))).collect();
            choices.sort_by_key(|(rank, _)| *rank);
            is_complete &= choices.len() <= MAX_PLACEMENTS;
            choices.truncate(MAX_PLACEMENTS);
        }
        (choices.into_iter().map(|(_, choice)| choice).collect(), is_complete)
    }
}
