//! Convolutions, pools and upsampling. Images are channels-last, unless a convolution's attributes say otherwise.

use tt_runtime::Result;

use super::movement::crop;
use super::norms::by_channel;
use super::{Instance, along, cast_all, positions, promoted, sides, working_element};
use crate::graph::types::count;
use crate::{Binary, Border, Element, Graph, Id, Reduction, Type, Unary, Window};

const FLATTENED: &str = "flattened_compat_info";

/// Some front ends mark the layout that the operation has anyway.
fn check_channel_last(op: &Instance<'_>) -> Result<()> {
    if op.flag_or("channel_last", true)? { Ok(()) } else { Err(op.unsupported_value("channel_last")) }
}

/// An input of `[1, 1, pixels, channels]` as the images that it stands for, if the operation names their sizes.
fn unflattened(graph: &mut Graph, op: &Instance<'_>, x: Id) -> Result<Id> {
    check_channel_last(op)?;
    let images = op.optional(FLATTENED, |scanner| {
        ["#", "ttir", "<", "flattened_compat"].into_iter().try_for_each(|token| scanner.expect(token))?;
        let mut images = Vec::new();
        for (name, after) in [("batch_size", ","), ("input_height", ","), ("input_width", ">")] {
            scanner.expect(name)?;
            scanner.expect("=")?;
            images.push(op.to_size(FLATTENED, scanner.integer()?)?);
            scanner.expect(after)?;
        }
        Ok(images)
    })?;
    let Some(mut shape) = images else { return Ok(x) };
    shape.push(sides::<4>(graph, op, x)?[3]);
    graph.reshape(x, &shape)
}

/// The reverse of [`unflattened`], for a result.
fn flattened(graph: &mut Graph, op: &Instance<'_>, x: Id) -> Result<Id> {
    if !op.has(FLATTENED) {
        return Ok(x);
    }
    let [batch, height, width, channels] = sides(graph, op, x)?;
    graph.reshape(x, &[1, 1, batch * height * width, channels])
}

/// `padding` has one width for all sides, one for each axis, or those before each axis and then those after.
fn windows(op: &Instance<'_>, taps: &[usize]) -> Result<Vec<Window>> {
    let axes = taps.len();
    let strides = op.size_for_each("stride", axes)?;
    let dilations = if op.name == "conv3d" { vec![1; axes] } else { op.size_for_each("dilation", axes)? };
    let padding = match op.sizes("padding")? {
        padding if padding.len() == 2 * axes => padding,
        _ => op.size_for_each("padding", axes)?.repeat(2),
    };
    if [taps, &strides, &dilations].iter().any(|sizes| sizes.contains(&0)) {
        return Err(op.invalid("a window's size, stride or dilation is 0"));
    }
    let window = |axis: usize| Window {
        size: taps[axis],
        stride: strides[axis],
        dilation: dilations[axis],
        padding: [padding[axis], padding[axes + axis]],
    };
    Ok((0..axes).map(window).collect())
}

/// `conv2d`, `conv3d` and `conv_transpose2d`.
pub(super) fn conv(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let (operands, bias) = op.operands_and_option()?;
    let element = working_element(graph, op, &op.operands)?;
    let [x, weight] = cast_all(graph, operands, element)?;
    let (names, taps) = if op.name == "conv3d" {
        let names = &["batch_dim", "depth_dim", "height_dim", "width_dim", "channel_dim"][..];
        (names, sides::<5>(graph, op, weight)?[2..].to_vec())
    } else {
        (&["batch_dim", "height_dim", "width_dim", "channel_dim"][..], sides::<4>(graph, op, weight)?[2..].to_vec())
    };
    let order = (0..).zip(names).map(|(default, name)| op.axis_or(name, default, names.len()));
    let order = order.collect::<Result<Vec<_>>>()?;
    let x = graph.permute(x, &order)?;
    let x = unflattened(graph, op, x)?;
    let windows = windows(op, &taps)?;
    let groups = op.size("groups")?;

    let margins = |of: &dyn Fn(&Window) -> [usize; 2]| -> Vec<_> {
        [[0; 2]].into_iter().chain(windows.iter().map(of)).chain([[0; 2]]).collect()
    };
    let mut result = match op.text_or("padding_mode", "zeros")? {
        "zeros" if op.name == "conv_transpose2d" => {
            let whole = graph.conv_transposed(x, weight, &windows, groups)?;
            let extra = op.size_for_each("output_padding", 2)?;
            let zero = graph.scalar(element, 0.0)?;
            let longer = graph.pad(whole, &[[0, 0], [0, extra[0]], [0, extra[1]], [0, 0]], zero)?;
            crop(graph, op, longer, &margins(&|window| window.padding))?
        }
        "zeros" => graph.conv(x, weight, &windows, groups)?,
        "replicate" if op.name == "conv3d" => {
            let extended = graph.extend(x, &margins(&|window| window.padding), Border::Edge)?;
            let inside: Vec<_> = windows.iter().map(|&window| Window { padding: [0; 2], ..window }).collect();
            graph.conv(extended, weight, &inside, groups)?
        }
        _ => return Err(op.unsupported_value("padding_mode")),
    };
    if let Some(bias) = bias {
        result = by_channel(graph, Binary::Add, result, names.len() - 1, bias)?;
    }
    let result = flattened(graph, op, result)?;
    let mut back: Vec<_> = (0..order.len()).collect();
    back.sort_by_key(|&axis| order[axis]);
    graph.permute(result, &back)
}

/// The images of a pool, and its windows.
struct Pool {
    x: Id,
    /// With the padding that the operation states.
    stated: Vec<Window>,
    /// With more at the end, where `ceil_mode` adds a window.
    windows: Vec<Window>,
}

impl Pool {
    fn read(graph: &mut Graph, op: &Instance<'_>, x: Id) -> Result<Self> {
        let x = unflattened(graph, op, x)?;
        let [_, height, width, _] = sides(graph, op, x)?;
        let stated = windows(op, &op.size_for_each("kernel", 2)?)?;
        let mut windows = stated.clone();
        if op.integer("ceil_mode")? != 0 {
            for (window, len) in windows.iter_mut().zip([height, width]) {
                let padded = len + window.padding[0] + window.padding[1];
                let last_start = padded.saturating_sub(window.reach()).next_multiple_of(window.stride);
                // As in PyTorch, no window starts after the image.
                if last_start < len + window.padding[0] {
                    window.padding[1] += last_start + window.reach() - padded;
                }
            }
        }
        Ok(Self { x, stated, windows })
    }
}

pub(super) fn max_pool(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let pool = Pool::read(graph, op, x)?;
    let result = graph.max_pool(pool.x, &pool.windows)?;
    flattened(graph, op, result)
}

/// The maxima, and where each first stands in its image, as `row * width + column`. Further operands are destinations.
pub(super) fn max_pool_with_indices(graph: &mut Graph, op: &Instance<'_>) -> Result<Vec<Id>> {
    let Pool { x, windows, .. } = Pool::read(graph, op, op.given(op.operands.first().copied(), "input")?)?;
    let maxima = graph.max_pool(x, &windows)?;
    let shape = graph.shape(maxima).to_vec();
    let least = graph.scalar(graph.element(x), f64::NEG_INFINITY)?;
    let taps = graph.unfold(x, &windows, least)?;
    let taps = graph.reshape(taps, &[count(&shape[..3]), windows[0].size * windows[1].size, shape[3]])?;
    let tap = graph.argmax(taps, 1)?;
    let tap = graph.reshape(tap, &shape)?;

    let coordinate = |graph: &mut Graph, axis: usize, split: Binary| {
        let window = windows[axis - 1];
        let starts = window_starts(graph, window, shape[axis])?;
        let starts = along(graph, starts, axis, 4)?;
        let own_tap = graph.with_number(split, tap, windows[1].size as f64)?;
        let offset = graph.with_number(Binary::Mul, own_tap, window.dilation as f64)?;
        let coordinate = graph.binary(Binary::Add, starts, offset)?;
        // Padding ties with a window that holds only the least number.
        graph.with_number(Binary::Max, coordinate, 0.0)
    };
    let row = coordinate(graph, 1, Binary::Div)?;
    let column = coordinate(graph, 2, Binary::Rem)?;
    let row_start = graph.with_number(Binary::Mul, row, graph.shape(x)[2] as f64)?;
    let indices = graph.binary(Binary::Add, row_start, column)?;
    Ok(vec![flattened(graph, op, maxima)?, flattened(graph, op, indices)?])
}

/// Where each window starts, from the start of the image.
fn window_starts(graph: &mut Graph, window: Window, count: usize) -> Result<Id> {
    let numbers = graph.range(Element::I32, count)?;
    let starts = graph.with_number(Binary::Mul, numbers, window.stride as f64)?;
    graph.with_number(Binary::Sub, starts, window.padding[0] as f64)
}

pub(super) fn average_pool(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = promoted(graph, op, op.operands()?)?;
    let Pool { x, stated, windows } = Pool::read(graph, op, x)?;
    let counts_padding = op.flag_or("count_include_pad", true)?;
    let mut result = graph.average_pool(x, &windows)?;

    // That divides by all taps. The same pool over ones, wherever a tap counts, gives the share of those that do.
    let mut counted = vec![1; 4];
    let mut over_counted = windows.clone();
    for (axis, window) in over_counted.iter_mut().enumerate() {
        let [before, after] = if counts_padding { stated[axis].padding } else { [0; 2] };
        counted[axis + 1] = graph.shape(x)[axis + 1] + before + after;
        window.padding = [window.padding[0] - before, window.padding[1] - after];
    }
    if over_counted.iter().any(|window| window.padding != [0; 2]) {
        let ones = graph.full(&Type::new(Element::F32, counted), 1.0)?;
        let share = graph.average_pool(ones, &over_counted)?;
        let factor = graph.unary(Unary::Recip, share)?;
        let means = graph.cast(result, Element::F32)?;
        result = graph.binary(Binary::Mul, means, factor)?;
    }
    flattened(graph, op, result)
}

pub(super) fn global_average(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = promoted(graph, op, op.operands()?)?;
    let [batch, height, width, channels] = sides(graph, op, x)?;
    let pixels = graph.reshape(x, &[batch, 1, height * width, channels])?;
    graph.reduce(Reduction::Mean, pixels, &[2])
}

pub(super) fn upsample(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [mut x] = op.operands()?;
    check_channel_last(op)?;
    sides::<4>(graph, op, x)?;
    let factors = op.size_for_each("scale_factor", 2)?;
    for axis in [2, 1] {
        x = match op.text_or("mode", "nearest")? {
            "nearest" => graph.repeat_interleave(x, axis, factors[axis - 1])?,
            "bilinear" => interpolate(graph, x, axis, factors[axis - 1])?,
            _ => return Err(op.unsupported_value("mode")),
        };
    }
    Ok(x)
}

/// Linear interpolation between the centres of pixels, in `f32`. Outside them it repeats the edge.
fn interpolate(graph: &mut Graph, x: Id, axis: usize, factor: usize) -> Result<Id> {
    let len = graph.shape(x)[axis];
    // In steps of 1 / (2 * factor) of a pixel, every centre is a whole number.
    let steps = 2.0 * factor as f64;
    let mut place = positions(graph, len.saturating_mul(factor), 0, 1)?;
    for (function, number) in [(Binary::Mul, 2.0), (Binary::Add, 1.0 - factor as f64), (Binary::Max, 0.0)] {
        place = graph.with_number(function, place, number)?;
    }
    let before = graph.with_number(Binary::Div, place, steps)?;
    let after = graph.with_number(Binary::Add, before, 1.0)?;
    let after = graph.with_number(Binary::Min, after, len as f64 - 1.0)?;
    let share = graph.with_number(Binary::Rem, place, steps)?;
    let share = graph.cast(share, Element::F32)?;
    let share = graph.with_number(Binary::Div, share, steps)?;

    let x = graph.cast(x, Element::F32)?;
    let before = graph.take(x, axis, before)?;
    let after = graph.take(x, axis, after)?;
    let rise = graph.binary(Binary::Sub, after, before)?;
    let part = by_channel(graph, Binary::Mul, rise, axis, share)?;
    graph.binary(Binary::Add, before, part)
}
