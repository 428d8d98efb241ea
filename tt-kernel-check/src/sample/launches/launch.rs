//! One launch that is tried, as one of its cores sees it.

use tt_kernel_ir::ir::{Fact, ParamKind, View};
use tt_kernel_ir::program::{Draft, FABRIC, LAUNCH};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{ChipCoord, Core, Cores};

use super::tensor::Tensor;
use crate::Witness;
use crate::grid::launch::{Mesh, give, rectangle_words};

#[derive(Clone)]
pub(super) struct Launch {
    /// Its arguments and symbols, and then the built-in values. Its facts are those of `tensors`.
    pub(super) witness: Witness,
    pub(super) tensors: Vec<Tensor>,
    pub(super) grid: Cores,
    /// For a program that takes the fabric, its chips and the one that is run.
    pub(super) chips: Option<(Mesh, ChipCoord)>,
    /// The width and height that the grid may have.
    pub(super) largest_grid: (u32, u32),
    /// The load with a stated range that gets the top of it, counted in the order in which they run.
    pub(super) topped_load: Option<u32>,
}

impl Launch {
    /// Whether the core that is run is the only one.
    pub(super) fn is_alone(&self) -> bool {
        self.grid.len() == 1 && self.chips.is_none()
    }

    pub(super) fn place(&mut self, program: &Draft, grid: Cores, core: Core, chips: Option<(Mesh, ChipCoord)>) {
        self.grid = grid;
        self.chips = chips;
        self.witness.core = core;
        if program.arguments.iter().all(|argument| argument.name != LAUNCH) {
            give(&mut self.witness, LAUNCH, rectangle_words(grid));
        }
        if let Some((mesh, chip)) = chips {
            give(&mut self.witness, FABRIC, mesh.words(chip));
        }
    }

    pub(super) fn words(&mut self, name: &str) -> Option<&mut Vec<Word>> {
        self.witness.values.iter_mut().find(|(known, _)| known == name).map(|(_, words)| words)
    }

    /// `None` for what no launch can have.
    pub(super) fn set_word(&mut self, name: &str, word: usize, value: Word) -> Option<()> {
        let grid = rectangle_words(self.grid);
        if name == LAUNCH && self.words(name).is_some_and(|words| *words == grid) {
            self.resize_grid(word, value.try_into().ok()?)?;
        }
        self.words(name)?[word] = value;
        Some(())
    }

    /// Sets a word of the grid's rectangle. All grids start at the first core.
    fn resize_grid(&mut self, word: usize, end: u32) -> Option<()> {
        let (width, height) = match word {
            1 if (1..=self.largest_grid.0).contains(&end) => (end, self.grid.height()),
            3 if (1..=self.largest_grid.1).contains(&end) => (self.grid.width(), end),
            _ => return None,
        };
        self.grid = Cores::grid(width, height);
        self.witness.core = Core::new(self.witness.core.x % width, self.witness.core.y % height);
        Some(())
    }

    pub(super) fn set_fact(&mut self, name: &str, fact: Fact, value: Word, may_exceed: bool) -> Option<()> {
        let tensor = self.tensors.iter_mut().find(|tensor| tensor.name == name)?;
        tensor.meet(fact, value.try_into().ok()?, may_exceed)?;
        self.update_facts(name);
        Some(())
    }

    /// Comes after a change to the tensor of this name.
    pub(super) fn update_facts(&mut self, name: &str) {
        self.witness.facts.retain(|(known, ..)| known != name);
        for tensor in self.tensors.iter().filter(|tensor| tensor.name == name) {
            self.witness.facts.extend(tensor.facts().into_iter().map(|(fact, value)| (name.into(), fact, value)));
        }
    }

    /// Where it runs, and all that it is given.
    pub(super) fn describe(&self, program: &Draft) -> String {
        let mut given = Vec::new();
        for Tensor { name, is_present, size, .. } in &self.tensors {
            given.push(match is_present {
                true => format!("{name}.shape() = ({}, {}, {})", size.batches, size.height, size.width),
                false => format!("{name} = None"),
            });
        }
        let mut by_banks =
            program.arguments.iter().filter(|it| matches!(it.kind, ParamKind::Tensor(_, View::Banks, _)));
        given.extend(by_banks.next().map(|argument| format!("{}.banks() = {}", argument.name, self.tensors[0].banks)));
        for (name, words) in &self.witness.values {
            let kinds = program.arguments.iter().map(|argument| (&argument.name, &argument.kind));
            let params = program.functions().flat_map(|function| &function.params);
            let symbols = params.filter(|it| matches!(it.kind, ParamKind::Symbol(_))).map(|it| (&it.name, &it.kind));
            match kinds.chain(symbols).find(|(known, _)| *known == name) {
                Some((_, ParamKind::Value(shape))) => {
                    given.push(format!("{name} = {}", shape.show(&mut words.iter().copied())));
                }
                Some((_, ParamKind::Symbol(ty))) => given.push(format!("{name} = {}", ty.show(words[0]))),
                _ => {}
            }
        }
        let mut place = match self.grid.len() {
            1 => "one core".to_owned(),
            _ => format!("core {} of a {}x{} grid", self.witness.core, self.grid.width(), self.grid.height()),
        };
        if let Some((mesh, chip)) = self.chips {
            place += &format!(" on chip {chip} of {mesh}");
        }
        if given.is_empty() { format!("on {place}") } else { format!("on {place}, with `{}`", given.join(", ")) }
    }
}
