//! `RNN`, `GRU` and `LSTM`, with every step spelled out. One product for all steps applies the input's weights.

use tt_runtime::Result;

use super::{clamp, stack};
use crate::error::printable;
use crate::onnx::call::Call;
use crate::{Binary, Element, Graph, Id, Type, Unary};

/// The most steps of a layer.
const MAX_STEPS: usize = 1 << 13;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cell {
    Plain,
    Gru,
    Lstm,
}

impl Cell {
    fn gates(self) -> usize {
        match self {
            Self::Plain => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }

    fn default_activations(self) -> &'static [Unary] {
        match self {
            Self::Plain => &[Unary::Tanh],
            Self::Gru => &[Unary::Sigmoid, Unary::Tanh],
            Self::Lstm => &[Unary::Sigmoid, Unary::Tanh, Unary::Tanh],
        }
    }

    /// The hidden state, and an LSTM's cell state.
    fn states(self) -> usize {
        if self == Self::Lstm { 2 } else { 1 }
    }
}

/// One direction of a layer. Each list but the activations has an entry for each gate, in ONNX's order.
struct Direction {
    cell: Cell,
    /// What the input adds, with its bias: `[steps, batch, hidden]`.
    from_input: Vec<Id>,
    /// `[hidden, hidden]`, transposed.
    weights: Vec<Id>,
    biases: Vec<Id>,
    /// An LSTM may have them for its first three gates.
    peepholes: Vec<Id>,
    activations: Vec<Unary>,
    clip: Option<f64>,
    resets_after_product: bool,
}

pub(super) fn layer(call: &mut Call<'_, '_>, cell: Cell) -> Result<Vec<Id>> {
    let is_batch_first = call.flag("layout", false)?;
    let by_step = |graph: &mut Graph, x: Id| if is_batch_first { graph.transpose(x, 0, 1) } else { Ok(x) };
    let x = call.float_input(0)?;
    let x = by_step(call.graph, x)?;
    let [steps, batch, _] = call.sides(x)?;
    if steps > MAX_STEPS {
        return call.graph.past_limit(format!("it has {steps} steps, and the limit is {MAX_STEPS}"));
    }
    let choices: [(_, &[bool]); 3] = [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let reversals = call.choice("direction", &choices)?;
    let [.., hidden] = call.sides::<3>(call.input(2)?)?;
    if call.int("hidden_size")?.is_some_and(|stated| stated != hidden as i64) {
        return call.invalid(format!("`hidden_size` is not {hidden}, as the weights have it"));
    }
    let lengths = call.optional(4)?.map(|lengths| call.graph.reshape(lengths, &[batch, 1])).transpose()?;
    let state_type = Type::new(call.graph.element(x), [reversals.len(), batch, hidden]);
    let mut initial = Vec::new();
    for index in 5..5 + cell.states() {
        let given = call.optional(index)?.map(|state| by_step(call.graph, state));
        let state = given.unwrap_or_else(|| call.graph.full(&state_type, 0.0))?;
        initial.push(call.graph.broadcast(state, &state_type.shape)?);
    }

    // For each result, its part from each direction.
    let mut parts = vec![Vec::new(); 1 + cell.states()];
    for (index, &is_reversed) in reversals.iter().enumerate() {
        let direction = Direction::of(call, cell, x, [index, reversals.len()], hidden)?;
        let graph = &mut *call.graph;
        let states = initial.iter().map(|&state| graph.index_axis(state, 0, index)).collect::<Result<_>>()?;
        for (parts, result) in parts.iter_mut().zip(direction.run(graph, states, lengths, is_reversed)?) {
            parts.push(result);
        }
    }
    let graph = &mut *call.graph;
    let all = stack(graph, &parts[0], 1)?;
    let mut results = vec![if is_batch_first { graph.permute(all, &[2, 0, 1, 3])? } else { all }];
    for parts in &parts[1..] {
        results.push(stack(graph, parts, usize::from(is_batch_first))?);
    }
    Ok(results)
}

/// The parts of an operand for one direction of `directions`. Its next axis holds `parts` of `hidden` each.
fn gates(
    call: &mut Call<'_, '_>,
    operand: Id,
    [direction, directions]: [usize; 2],
    parts: usize,
    hidden: usize,
) -> Result<Vec<Id>> {
    if !call.graph.shape(operand).starts_with(&[directions, parts * hidden]) {
        return call.invalid(format!(
            "{} does not start with {directions} by {}",
            call.graph.ty(operand),
            parts * hidden
        ));
    }
    let own = call.graph.index_axis(operand, 0, direction)?;
    (0..parts).map(|part| call.graph.narrow(own, 0, part * hidden..(part + 1) * hidden)).collect()
}

fn activations(call: &Call<'_, '_>, cell: Cell, direction: usize) -> Result<Vec<Unary>> {
    let defaults = cell.default_activations();
    let Some(names) = call.strings("activations")? else { return Ok(defaults.to_vec()) };
    let own = call.required(names.chunks_exact(defaults.len()).nth(direction), "activations")?;
    let function = |name: &String| match name.to_lowercase().as_str() {
        "relu" => Ok(Unary::Relu),
        "sigmoid" => Ok(Unary::Sigmoid),
        "softplus" => Ok(Unary::Softplus),
        "tanh" => Ok(Unary::Tanh),
        _ => call.unsupported(format!("the activation `{}`", printable(name))),
    };
    own.iter().map(function).collect()
}

impl Direction {
    fn of(call: &mut Call<'_, '_>, cell: Cell, x: Id, which: [usize; 2], hidden: usize) -> Result<Self> {
        let count = cell.gates();
        let (input_weights, weights) = (call.input(1)?, call.input(2)?);
        call.sides::<3>(input_weights)?;
        let input_weights = gates(call, input_weights, which, count, hidden)?;
        let weights = gates(call, weights, which, count, hidden)?;
        let mut biases = vec![call.graph.scalar(call.graph.element(x), 0.0)?; 2 * count];
        if let Some(given) = call.optional(3)? {
            call.sides::<2>(given)?;
            biases = gates(call, given, which, 2 * count, hidden)?;
        }
        let mut peepholes = Vec::new();
        if cell == Cell::Lstm {
            if call.flag("input_forget", false)? {
                return call.unsupported("`input_forget` = 1");
            }
            if let Some(given) = call.optional(7)? {
                call.sides::<2>(given)?;
                peepholes = gates(call, given, which, 3, hidden)?;
            }
        }
        let activations = activations(call, cell, which[0])?;
        let clip = call.float("clip")?;
        let resets_after_product = cell == Cell::Gru && call.flag("linear_before_reset", false)?;

        let graph = &mut *call.graph;
        let mut from_input = Vec::new();
        for (weight, &bias) in input_weights.into_iter().zip(&biases) {
            let weight = graph.transpose(weight, 0, 1)?;
            let product = graph.matmul(x, weight)?;
            from_input.push(graph.binary(Binary::Add, product, bias)?);
        }
        let weights = weights.into_iter().map(|weight| graph.transpose(weight, 0, 1)).collect::<Result<_>>()?;
        let biases = biases.split_off(count);
        Ok(Self { cell, from_input, weights, biases, peepholes, activations, clip, resets_after_product })
    }

    /// The hidden states of all steps, and then the last states. Past a batch's length, its states stay as they are.
    fn run(&self, graph: &mut Graph, mut states: Vec<Id>, lengths: Option<Id>, is_reversed: bool) -> Result<Vec<Id>> {
        let steps = graph.shape(self.from_input[0])[0];
        let mut outputs = Vec::new();
        for count in 0..steps {
            let step = if is_reversed { steps - 1 - count } else { count };
            let is_active = match lengths {
                Some(lengths) => graph.with_number(Binary::Gt, lengths, step as f64)?,
                None => graph.scalar(Element::Bool, 1.0)?,
            };
            let next = self.step(graph, step, &states)?;
            outputs.push(graph.select_or(is_active, next[0], 0.0)?);
            for (state, next) in states.iter_mut().zip(next) {
                *state = graph.select(is_active, next, *state)?;
            }
        }
        if is_reversed {
            outputs.reverse();
        }
        states.insert(0, stack(graph, &outputs, 0)?);
        Ok(states)
    }

    fn step(&self, graph: &mut Graph, step: usize, states: &[Id]) -> Result<Vec<Id>> {
        let hidden = states[0];
        let gate = |graph: &mut Graph, gate: usize, activation: usize, cell: Option<Id>| {
            let mut sum = self.product(graph, gate, hidden)?;
            if let Some((cell, &weight)) = cell.zip(self.peepholes.get(gate)) {
                let seen = graph.binary(Binary::Mul, cell, weight)?;
                sum = graph.binary(Binary::Add, sum, seen)?;
            }
            self.activate(graph, gate, step, sum, activation)
        };
        match self.cell {
            Cell::Plain => Ok(vec![gate(graph, 0, 0, None)?]),
            Cell::Gru => {
                let update = gate(graph, 0, 0, None)?;
                let reset = gate(graph, 1, 0, None)?;
                let recalled = if self.resets_after_product {
                    let product = self.product(graph, 2, hidden)?;
                    graph.binary(Binary::Mul, reset, product)?
                } else {
                    let kept = graph.binary(Binary::Mul, reset, hidden)?;
                    self.product(graph, 2, kept)?
                };
                let candidate = self.activate(graph, 2, step, recalled, 1)?;
                let change = graph.binary(Binary::Sub, hidden, candidate)?;
                let held = graph.binary(Binary::Mul, update, change)?;
                Ok(vec![graph.binary(Binary::Add, candidate, held)?])
            }
            Cell::Lstm => {
                let input = gate(graph, 0, 0, Some(states[1]))?;
                let forget = gate(graph, 2, 0, Some(states[1]))?;
                let candidate = gate(graph, 3, 1, None)?;
                let kept = graph.binary(Binary::Mul, forget, states[1])?;
                let added = graph.binary(Binary::Mul, input, candidate)?;
                let cell = graph.binary(Binary::Add, kept, added)?;
                let output = gate(graph, 1, 0, Some(cell))?;
                let squashed = graph.unary(self.activations[2], cell)?;
                Ok(vec![graph.binary(Binary::Mul, output, squashed)?, cell])
            }
        }
    }

    fn product(&self, graph: &mut Graph, gate: usize, state: Id) -> Result<Id> {
        let product = graph.matmul(state, self.weights[gate])?;
        graph.binary(Binary::Add, product, self.biases[gate])
    }

    /// The activation of what a gate has from the state, and from the input at this step.
    fn activate(&self, graph: &mut Graph, gate: usize, step: usize, from_state: Id, activation: usize) -> Result<Id> {
        let from_input = graph.index_axis(self.from_input[gate], 0, step)?;
        let sum = graph.binary(Binary::Add, from_input, from_state)?;
        let sum = self.clip.map_or(Ok(sum), |clip| clamp(graph, sum, -clip, clip))?;
        graph.unary(self.activations[activation], sum)
    }
}
