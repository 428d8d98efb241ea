//! The numbers, cores and rectangles that a launch is given, and the values that each is tried with.

use fastrand::Rng;
use tt_kernel_ir::ir::{Param, ParamKind, Shape, View};
use tt_kernel_ir::program::{CORE, Draft};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Core, Cores};

use super::depends::{AXES, HERE, MAX_INPUTS, Mask};
use super::model::GridModel;
use crate::Witness;
use crate::sample::needs::Need;
use crate::sample::space::{DimensionId, LONGEST_ARRAY, Measure, Space};

/// The first rounds of [`Inputs::counts`]: the value of every count, of every flag, and of every side of a tensor.
const EVEN_ROUNDS: [[Word; 3]; 6] = [[1, 1, 1], [2, 1, 2], [2, 0, 2], [3, 1, 3], [1, 0, 1], [2, 1, 8]];
/// A run costs the product of its counts.
const LARGEST_COUNT: Word = 130;

/// What one input is in one launch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Setting {
    Number(Word),
    /// A rectangle, or the one core in it.
    Place(Cores),
    /// Each core has a value of its own.
    PerCore(Pattern),
}

/// How the host may fill in a per-core argument. A number is given the column of the core that is named.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Pattern {
    Own,
    /// Round a ring of the launch's cores.
    Next,
    Previous,
    /// A flag that has this value on the first core, and the other one on the rest.
    OnFirst(bool),
}

impl Pattern {
    /// What the core at `index` of `cores` gets.
    pub(super) fn on(self, kind: InputKind, cores: &[Core], index: usize) -> Setting {
        let core = match self {
            Self::OnFirst(flag) => return Setting::Number((flag == (index == 0)).into()),
            Self::Own => cores[index],
            Self::Next => cores[(index + 1) % cores.len()],
            Self::Previous => cores[(index + cores.len() - 1) % cores.len()],
        };
        if kind == InputKind::Core { Setting::Place(core.into()) } else { Setting::Number(core.x.into()) }
    }
}

/// A setting for each input.
pub(super) type Choice = Vec<Setting>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InputKind {
    Number(DimensionId, Measure),
    Core,
    Cores,
}

pub(super) struct Input {
    pub(super) kind: InputKind,
    /// The argument, constant or tensor that it belongs to.
    pub(super) owner: String,
    /// The words of the owner that it decides. A tensor has none.
    words: Vec<usize>,
}

pub(super) struct Inputs<'a> {
    program: &'a Draft,
    space: &'a Space,
    pub(super) all: Vec<Input>,
}

/// Adds the first word of each core and rectangle in a value.
fn find_places(shape: &Shape, mut first: usize, found: &mut Vec<(InputKind, Vec<usize>)>) {
    let parts: Vec<&Shape> = match shape {
        Shape::Core => return found.push((InputKind::Core, (first..first + 2).collect())),
        Shape::Cores => return found.push((InputKind::Cores, (first..first + 4).collect())),
        Shape::Tuple(items) => items.iter().collect(),
        Shape::Array(item, len @ ..=LONGEST_ARRAY) => vec![item; *len as usize],
        Shape::Own(ty, variants) => {
            first += usize::from(ty.is_enum);
            variants.iter().flatten().collect()
        }
        _ => return,
    };
    for part in parts {
        find_places(part, first, found);
        first += part.types().len();
    }
}

impl<'a> Inputs<'a> {
    /// `None` if there are too many.
    pub(super) fn new(grid: &'a GridModel<'a>) -> Option<Self> {
        let program = grid.model.program;
        let space = &grid.model.space;
        let mut sample = vec![1; space.dimensions.len()];
        let base = space.witness(&sample);
        let mut all = Vec::new();
        for argument in program.arguments.iter().filter(|it| base.values.iter().any(|(name, _)| *name == it.name)) {
            let ParamKind::Value(shape) = &argument.kind else { continue };
            let mut found = Vec::new();
            find_places(shape, 0, &mut found);
            all.extend(found.into_iter().map(|(kind, words)| Input { kind, owner: argument.name.clone(), words }));
        }
        for (id, dimension) in DimensionId::enumerate(&space.dimensions).filter(|(_, it)| it.need != Need::Here) {
            let kind = InputKind::Number(id, dimension.measure);
            // The words that a dimension decides are those that change with it.
            sample[id] = 2;
            let changed = space.witness(&sample);
            sample[id] = 1;
            let input = match (base.values.iter().zip(&changed.values).find(|(a, b)| a != b), &dimension.need) {
                (Some(((owner, before), (_, after))), _) => {
                    let words = (0..before.len()).filter(|at| before[*at] != after[*at]).collect();
                    Input { kind, owner: owner.clone(), words }
                }
                (None, Need::Present(owner)) => Input { kind, owner: owner.clone(), words: Vec::new() },
                (None, need) => match need.tensor() {
                    Some(owner) => Input { kind, owner: owner.into(), words: Vec::new() },
                    None => continue,
                },
            };
            let is_part_of_place = |place: &Input| {
                !matches!(place.kind, InputKind::Number(..))
                    && place.owner == input.owner
                    && input.words.iter().any(|word| place.words.contains(word))
            };
            if !all.iter().any(is_part_of_place) {
                all.push(input);
            }
        }
        (all.len() <= MAX_INPUTS).then_some(Self { program, space, all })
    }

    pub(super) fn mask(&self, is_wanted: impl Fn(&Input) -> bool) -> Mask {
        self.all.iter().enumerate().filter(|(_, input)| is_wanted(input)).fold(0, |mask, (at, _)| mask | 1 << at)
    }

    /// The inputs of a mask, with their places in a [`Choice`].
    pub(super) fn within(&self, mask: Mask) -> impl Iterator<Item = (usize, &Input)> {
        self.all.iter().enumerate().filter(move |(at, _)| mask >> at & 1 == 1)
    }

    /// The inputs behind one word of an argument or, without a word, behind the facts of a tensor.
    pub(super) fn behind(&self, owner: &str, word: Option<usize>) -> Mask {
        self.mask(|input| input.owner == owner && word.map_or(input.words.is_empty(), |it| input.words.contains(&it)))
    }

    pub(super) fn sources(&self, param: &Param, word: Option<usize>) -> Mask {
        let is_built_in = !self.program.arguments.iter().any(|argument| argument.name == param.name);
        if param.kind == ParamKind::Fabric {
            HERE
        } else if is_built_in && param.name == CORE {
            word.map_or(HERE, |word| AXES[word])
        } else {
            self.behind(&param.name, word)
        }
    }

    /// The inputs that a launch can give each core another value of.
    pub(super) fn per_core(&self) -> Mask {
        self.mask(|input| {
            let is_shape =
                matches!(input.kind, InputKind::Number(id, _) if matches!(self.space.dimensions[id].need, Need::Shape(_)));
            let mut named = self.program.arguments.iter().filter(|argument| argument.name == input.owner);
            named.any(|it| it.per_core || is_shape && matches!(it.kind, ParamKind::Tensor(_, View::Shard, _)))
        })
    }

    /// The settings of round `round`, for a launch on `cores`. Early rounds are small and even. Then each of the
    /// counts in `important` is 0 in turn, if it can be, and the rest are random.
    pub(super) fn counts(&self, round: usize, important: Mask, cores: Cores) -> Choice {
        let may_be_zero = |(_, input): &(usize, &Input)| {
            matches!(input.kind, InputKind::Number(_, Measure::Count)) && !input.words.is_empty()
        };
        let zero =
            round.checked_sub(EVEN_ROUNDS.len()).and_then(|nth| self.within(important).filter(may_be_zero).nth(nth));
        let even = EVEN_ROUNDS.get(round).copied().or(zero.map(|_| [1; 3]));
        let mut random = Rng::with_seed(round as u64);
        let is_wide = random.u8(..3) == 0;
        let setting = |(at, input): (usize, &Input)| {
            let InputKind::Number(id, measure) = input.kind else {
                let places = places(input.kind, cores);
                return Setting::Place(places[if even.is_some() { 0 } else { random.usize(..places.len()) }]);
            };
            let values = &self.space.dimensions[id].values;
            let small = values.partition_point(|value| *value <= LARGEST_COUNT).max(1);
            Setting::Number(match (measure, even) {
                _ if zero.is_some_and(|(zero, _)| zero == at) => 0,
                (Measure::Count, Some([.., side])) if input.words.is_empty() => side,
                (Measure::Count, Some([count, ..])) => count,
                (Measure::Flag, Some([_, flag, _])) => flag,
                (Measure::Tag, Some(_)) => values[values.len() - 1 - round % values.len()],
                (_, Some(_)) => values[0],
                (Measure::Count, None) if is_wide && random.bool() => values[random.usize(..small)].max(1),
                (Measure::Count, None) => random.u8(1..=if important >> at & 1 == 1 { 3 } else { 2 }).into(),
                (_, None) => values[random.usize(..small)],
            })
        };
        self.all.iter().enumerate().map(setting).collect()
    }

    pub(super) fn witness(&self, choice: &Choice) -> Witness {
        let mut sample: Vec<_> = self.space.dimensions.iter().map(|dimension| dimension.values[0]).collect();
        for (input, setting) in self.all.iter().zip(choice) {
            if let (InputKind::Number(id, _), Setting::Number(value)) = (input.kind, setting) {
                sample[id] = *value;
            }
        }
        let mut witness = self.space.witness(&sample);
        for (input, setting) in self.all.iter().zip(choice) {
            let Setting::Place(Cores { x, y }) = *setting else { continue };
            let values =
                if input.kind == InputKind::Core { &[x.start, y.start][..] } else { &[x.start, x.end, y.start, y.end] };
            let (_, words) = witness.values.iter_mut().find(|(name, _)| *name == input.owner).expect("it is sampled");
            for (at, value) in input.words.iter().zip(values) {
                words[*at] = (*value).into();
            }
        }
        witness
    }

    /// Whether an input can be 0 in a launch. A tensor cannot be empty.
    pub(super) fn least(&self, input: &Input) -> Word {
        input.words.is_empty().into()
    }

    /// Whether an input is a side of a tensor in elements, which kernels mostly count in tiles.
    pub(super) fn is_in_elements(&self, input: &Input) -> bool {
        matches!(input.kind, InputKind::Number(id, _) if matches!(self.space.dimensions[id].need, Need::Elements(_)))
    }

    /// The ways in which a per-core input is tried with another value on each core.
    pub(super) fn patterns(&self, input: &Input) -> &'static [Pattern] {
        let mut arguments = self.program.arguments.iter();
        let is_span = arguments.any(|it| it.name == input.owner && it.kind == ParamKind::Value(Shape::Span));
        match input.kind {
            _ if input.words.is_empty() || is_span => &[],
            InputKind::Number(_, Measure::Flag) => &[Pattern::OnFirst(true), Pattern::OnFirst(false)],
            InputKind::Number(_, Measure::Count) => &[Pattern::Own, Pattern::Next, Pattern::Previous],
            InputKind::Core => &[Pattern::Next, Pattern::Previous],
            InputKind::Number(..) | InputKind::Cores => &[],
        }
    }

    /// The greatest value that a number's type holds.
    pub(super) fn greatest(&self, id: DimensionId) -> Word {
        self.space.dimensions[id].greatest
    }

    /// How a `#[requires]` names a number.
    pub(super) fn label(&self, input: &Input) -> Option<&str> {
        if let InputKind::Number(id, _) = input.kind { Some(&self.space.dimensions[id].label) } else { None }
    }

    /// The inputs of `mask` as a core has them, as in `rounds = 2, x.pages() = 4`.
    pub(super) fn show(&self, mask: Mask, choice: &Choice, witness: &Witness) -> String {
        let mut shown = Vec::new();
        for (at, input) in self.within(mask) {
            let argument = self.program.arguments.iter().find(|argument| argument.name == input.owner);
            let words = witness.values.iter().find(|(name, _)| *name == input.owner);
            let per_core = witness.per_core.iter().find(|(name, _)| *name == input.owner);
            let text = match (argument.map(|argument| &argument.kind), words, self.label(input), choice[at]) {
                (Some(ParamKind::Value(shape)), .., Setting::PerCore(_)) if per_core.is_some() => {
                    let each = per_core.iter().flat_map(|(_, each)| each);
                    let each: Vec<_> = each.map(|words| shape.show(&mut words.iter().copied())).collect();
                    format!("{} = [{}]", input.owner, each.join(", "))
                }
                (Some(ParamKind::Value(shape)), Some((name, words)), ..) => {
                    format!("{name} = {}", shape.show(&mut words.iter().copied()))
                }
                (.., Some(label), Setting::Number(value))
                    if matches!(input.kind, InputKind::Number(_, Measure::Flag)) =>
                {
                    format!("{label} = {}", value != 0)
                }
                (.., Some(label), Setting::Number(value)) => format!("{label} = {value}"),
                _ => unreachable!("a core or a rectangle is part of a plain argument"),
            };
            if !shown.contains(&text) {
                shown.push(text);
            }
        }
        shown.join(", ")
    }
}

/// What a core or a rectangle may be in a launch on `cores`, the likeliest first.
pub(super) fn places(kind: InputKind, cores: Cores) -> Vec<Cores> {
    let Cores { x, y } = cores;
    let [left, right, top, bottom] = [x.start, x.end - 1, y.start, y.end - 1];
    let corners = [(left, top), (right, bottom), (right, top), (left, bottom)].map(|(x, y)| Core::new(x, y).into());
    let all: Vec<Cores> = match kind {
        InputKind::Core if cores.len() <= 6 => cores.iter().map(Cores::from).collect(),
        InputKind::Core => corners.into(),
        InputKind::Cores | InputKind::Number(..) => vec![
            cores,
            Cores::new(left + 1..x.end, top..y.end),
            Cores::new(left..x.end, top + 1..y.end),
            Cores::new(left..right, top..y.end),
            Cores::new(left..x.end, top..bottom),
            Cores::row(top, left..x.end),
            Cores::column(left, top..y.end),
            corners[0],
        ],
    };
    let mut distinct = Vec::new();
    for place in all {
        if !place.is_empty() && !distinct.contains(&place) {
            distinct.push(place);
        }
    }
    distinct
}
