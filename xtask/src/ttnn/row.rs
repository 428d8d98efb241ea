//! One measurement of TT-NN, and the call of tt-ops that does the same.

use std::num::NonZeroU64;

use tt_examples::Result;
use tt_ops::{Activation, Binary, Board, DataFormat, Fidelity, Matmul, Storage, Tensor, Unary};

use crate::timed::{Lap, Stopwatch};

/// The value of the norms' epsilon changes no time.
const EPSILON: f32 = 1e-5;

const UNARY: &[(&str, Unary)] = &[
    ("abs", Unary::Abs),
    ("cos", Unary::Cos),
    ("elu", Unary::Elu(1.0)),
    ("erf", Unary::Erf),
    ("exp", Unary::Exp),
    ("gelu", Unary::Gelu),
    ("gelu_tanh", Unary::GeluTanh),
    ("hardsigmoid", Unary::Hardsigmoid),
    ("hardswish", Unary::Hardswish),
    ("log", Unary::Log),
    ("mish", Unary::Mish),
    ("neg", Unary::Negative),
    ("reciprocal", Unary::Recip),
    ("relu", Unary::Relu),
    ("relu6", Unary::Relu6),
    ("rsqrt", Unary::Rsqrt),
    ("sigmoid", Unary::Sigmoid),
    ("silu", Unary::Silu),
    ("sin", Unary::Sin),
    ("softplus", Unary::Softplus),
    ("sqrt", Unary::Sqrt),
    ("square", Unary::Square),
    ("tanh", Unary::Tanh),
];

const BINARY: &[(&str, Binary)] = &[
    ("add", Binary::Add),
    ("div", Binary::Div),
    ("maximum", Binary::Max),
    ("minimum", Binary::Min),
    ("mul", Binary::Mul),
    ("sub", Binary::Sub),
];

const ACTIVATIONS: &[(&str, Activation)] = &[
    ("gelu", Activation::Gelu),
    ("relu", Activation::Relu),
    ("sigmoid", Activation::Sigmoid),
    ("silu", Activation::Silu),
    ("tanh", Activation::Tanh),
];

const FIDELITIES: &[(&str, Fidelity)] =
    &[("LoFi", Fidelity::LoFi), ("HiFi2", Fidelity::HiFi2), ("HiFi3", Fidelity::HiFi3), ("HiFi4", Fidelity::HiFi4)];

fn named<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
}

#[derive(serde::Deserialize)]
pub struct Row {
    pub board: String,
    pub grid: String,
    pub operation: String,
    pub inputs: String,
    output: String,
    options: String,
    pub ns: NonZeroU64,
}

impl Row {
    /// The launches that give the row's output, in its format and layout, from its inputs.
    pub fn predict(&self) -> Result<Lap> {
        let Some(&[width, height]) = sides(&self.grid).as_deref() else {
            return Err(format!("`{}` is not a grid such as 8x8", self.grid).into());
        };
        let board = self.board.parse::<Board>()?.with_grid(width.try_into()?, height.try_into()?)?;
        let stopwatch = Stopwatch::open(board)?;
        let mut inputs = Vec::new();
        for text in self.inputs.split_whitespace() {
            let (shape, storage) = tensor(text)?;
            inputs.push(Tensor::zeros(&stopwatch.context, shape, storage)?);
        }
        let (shape, storage) = tensor(&self.output)?;
        let mut options = Options(self.options.split_whitespace().collect());
        let result = call(&self.operation, &inputs, &shape, storage, &mut options)?.to(storage)?;
        if let Some(option) = options.0.first() {
            return Err(format!("it does not take the option `{option}`").into());
        }
        if result.shape() != shape {
            return Err(format!("the result has shape {:?}, and the row says {shape:?}", result.shape()).into());
        }
        Ok(stopwatch.lap())
    }
}

/// `shape` and `storage` are those of the row's output.
fn call(name: &str, inputs: &[Tensor], shape: &[usize], storage: Storage, options: &mut Options<'_>) -> Result<Tensor> {
    let result = match (name, inputs) {
        ("convert", [x]) => x.to(storage),
        ("reshape", [x]) => x.reshape(shape),
        ("transpose", [x]) => match options.axes("axes")?[..] {
            [first, second] => x.transpose_as(first, second, storage.format),
            _ => return Err("it swaps two axes, as in `axes=1:2`".into()),
        },
        ("permute", [x]) => x.permute(options.axes("axes")?),
        // The logs do not say where a slice starts.
        ("slice", [x]) => (0..).zip(shape).try_fold(x.clone(), |x, (axis, &len)| x.slice(axis, ..len)),
        ("concat", _) => Tensor::concat(&inputs.iter().collect::<Vec<_>>(), options.axis()?),
        ("join_heads", [x]) => x.join_heads().and_then(|joined| joined.reshape(shape)),
        ("split_heads", [x]) => {
            let heads = shape.iter().nth_back(2).ok_or("its output has no axis of heads")?;
            x.split_heads(*heads).and_then(|split| split.reshape(shape))
        }
        ("sum", [x]) => x.sum(options.axes("axis")?),
        ("mean", [x]) => x.mean(options.axes("axis")?),
        ("min", [x]) => x.min(options.axes("axis")?),
        ("max", [x]) => x.max(options.axes("axis")?),
        ("softmax", [x]) => x.softmax(if options.0.is_empty() { -1 } else { options.axis()? }),
        ("layer_norm", [x, rest @ ..]) if rest.len() <= 2 => x.layer_norm(rest.first(), rest.get(1), EPSILON),
        ("rms_norm", [x, rest @ ..]) if rest.len() <= 1 => x.rms_norm(rest.first(), EPSILON),
        ("matmul", [a, b, bias @ ..]) if bias.len() <= 1 => {
            let mut product = Matmul::new(a, b).format(storage.format);
            if let Some(bias) = bias.first() {
                product = product.bias(bias);
            }
            if let Some(name) = options.value("fidelity") {
                product = product.fidelity(named(FIDELITIES, name).ok_or(format!("there is no fidelity `{name}`"))?);
            }
            if let Some(activation) = options.take(|option| named(ACTIVATIONS, option)) {
                product = product.activation(activation);
            }
            product.run()
        }
        _ => match (inputs, named(UNARY, name), named(BINARY, name)) {
            ([x], Some(function), _) => x.unary_chain(&[function]),
            // The other operand is a number, whose value changes no time.
            ([x], _, Some(Binary::Add | Binary::Sub)) => x + 3.0,
            ([x], _, Some(Binary::Mul)) => x * 3.0,
            ([x], _, Some(Binary::Div)) => x / 3.0,
            ([a, b], _, Some(function)) => a.binary(function, b),
            _ => return Err(format!("there is no operation `{name}` of {} tensors", inputs.len()).into()),
        },
    };
    Ok(result?)
}

/// The options of a row that have not been used yet.
struct Options<'a>(Vec<&'a str>);

impl<'a> Options<'a> {
    /// Removes the first option that `parse` knows.
    fn take<T>(&mut self, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let index = self.0.iter().position(|option| parse(option).is_some())?;
        parse(self.0.remove(index))
    }

    fn value(&mut self, key: &str) -> Option<&'a str> {
        self.take(|option| option.strip_prefix(key)?.strip_prefix('='))
    }

    fn axes(&mut self, key: &str) -> Result<Vec<isize>> {
        let axes = self.value(key).and_then(|list| list.split(':').map(|axis| axis.parse().ok()).collect());
        Ok(axes.ok_or(format!("it needs the option `{key}=`, with numbers"))?)
    }

    fn axis(&mut self) -> Result<isize> {
        match self.axes("axis")?[..] {
            [axis] => Ok(axis),
            _ => Err("it takes one axis".into()),
        }
    }
}

fn sides(text: &str) -> Option<Vec<usize>> {
    text.split('x').map(|side| side.parse().ok()).collect()
}

/// The shape and the storage of a tensor that is written as `1x19x64:bf16:tile`.
fn tensor(text: &str) -> Result<(Vec<usize>, Storage)> {
    let parse = || {
        let [shape, format, layout] = text.split(':').collect::<Vec<_>>()[..] else { return None };
        let tiles = Storage::new(*DataFormat::ALL.iter().find(|known| known.to_string() == format)?);
        Some((sides(shape)?, named(&[("tile", tiles), ("row", tiles.row_major())], layout)?))
    };
    Ok(parse().ok_or(format!("`{text}` is not a tensor such as 1x19x64:bf16:tile"))?)
}
