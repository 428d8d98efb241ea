//! Convolutions and pools. ONNX has channels first, and the graph has them last.

use tt_runtime::Result;

use super::movement::crop_or_pad;
use crate::graph::MAX_ELEMENTS;
use crate::graph::types::{count, strides};
use crate::onnx::call::Call;
use crate::{Binary, Element, Graph, Id, Reduction, Type, Window};

/// The largest size, stride, dilation or padding. Its products with the length of an axis fit an `i64`.
const MAX_STEP: usize = 1 << 24;

#[derive(Clone, Copy, PartialEq, Eq)]
enum AutoPad {
    Stated,
    Valid,
    /// An odd element of padding comes last.
    SameUpper,
    SameLower,
}

fn auto_pad(call: &Call<'_, '_>) -> Result<AutoPad> {
    use AutoPad::*;
    let choices =
        [("NOTSET", Stated), ("", Stated), ("VALID", Valid), ("SAME_UPPER", SameUpper), ("SAME_LOWER", SameLower)];
    call.choice("auto_pad", &choices)
}

fn share(total: usize, auto_pad: AutoPad) -> [usize; 2] {
    if auto_pad == AutoPad::SameUpper { [total / 2, total.div_ceil(2)] } else { [total.div_ceil(2), total / 2] }
}

/// An attribute of `len` numbers, none below `least`, which is also their default.
fn steps(call: &Call<'_, '_>, name: &str, len: usize, least: usize) -> Result<Vec<usize>> {
    let Some(values) = call.ints(name)? else { return Ok(vec![least; len]) };
    let values = call.sizes(values, name)?;
    if values.len() != len || values.iter().any(|&value| value < least) {
        return call.invalid(format!("`{name}` must be {len} numbers of {least} or more"));
    }
    if values.iter().any(|&value| value > MAX_STEP) {
        return call.graph.past_limit(format!("`{name}` is {values:?}, and the limit is {MAX_STEP}"));
    }
    Ok(values)
}

/// The windows as the attributes state them, for a filter with these `taps` or else for a pool.
fn stated_windows(call: &Call<'_, '_>, axes: usize, taps: Option<&[usize]>) -> Result<Vec<Window>> {
    let sizes = match (call.ints("kernel_shape")?, taps) {
        (None, Some(taps)) => taps.to_vec(),
        (stated, _) => call.required(stated, "kernel_shape").and_then(|_| steps(call, "kernel_shape", axes, 1))?,
    };
    if sizes.len() != axes || taps.is_some_and(|taps| taps != sizes) || sizes.iter().any(|&size| size > MAX_STEP) {
        return call.invalid(format!("a window of {sizes:?} does not suit its operands"));
    }
    let strides = steps(call, "strides", axes, 1)?;
    let dilations = steps(call, "dilations", axes, 1)?;
    let pads = steps(call, "pads", 2 * axes, 0)?;
    if auto_pad(call)? != AutoPad::Stated && pads.iter().any(|&width| width > 0) {
        return call.invalid("it has both `pads` and `auto_pad`");
    }
    let window = |axis: usize| Window {
        size: sizes[axis],
        stride: strides[axis],
        dilation: dilations[axis],
        padding: [pads[axis], pads[axes + axis]],
    };
    Ok((0..axes).map(window).collect())
}

/// The windows over axes of these lengths, with the padding that `auto_pad` asks for.
fn windows(call: &Call<'_, '_>, lens: &[usize], taps: Option<&[usize]>) -> Result<Vec<Window>> {
    let mut windows = stated_windows(call, lens.len(), taps)?;
    if let same @ (AutoPad::SameUpper | AutoPad::SameLower) = auto_pad(call)? {
        for (window, &len) in windows.iter_mut().zip(lens) {
            let covered = len.div_ceil(window.stride).saturating_sub(1) * window.stride + window.reach();
            window.padding = share(covered.saturating_sub(len), same);
        }
    }
    Ok(windows)
}

/// With `ceil_mode`, more padding completes a last window, unless that would start past the input.
fn with_last_windows(call: &Call<'_, '_>, lens: &[usize], mut windows: Vec<Window>) -> Result<Vec<Window>> {
    if call.flag("ceil_mode", false)? {
        for (window, &len) in windows.iter_mut().zip(lens) {
            let [before, after] = window.padding;
            let mut last = (before + len + after).saturating_sub(window.reach()).next_multiple_of(window.stride);
            if last >= before + len {
                last = last.saturating_sub(window.stride);
            }
            window.padding[1] = (last + window.reach()).saturating_sub(before + len);
        }
    }
    Ok(windows)
}

pub(super) fn channels_last(graph: &mut Graph, x: Id) -> Result<Id> {
    let order: Vec<_> = [0].into_iter().chain(2..graph.shape(x).len()).chain([1]).collect();
    graph.permute(x, &order)
}

pub(super) fn channels_first(graph: &mut Graph, x: Id) -> Result<Id> {
    let last = graph.shape(x).len() - 1;
    graph.permute(x, &[0, last].into_iter().chain(1..last).collect::<Vec<_>>())
}

fn groups(call: &Call<'_, '_>) -> Result<usize> {
    if call.int("group")?.is_some() { call.positive("group") } else { Ok(1) }
}

/// Adds the bias to a result with channels last, and puts them first.
fn with_bias(call: &mut Call<'_, '_>, mut y: Id) -> Result<Id> {
    if let Some(bias) = call.optional(2)? {
        let bias = call.graph.reshape(bias, &call.shape(y)[call.rank(y) - 1..])?;
        y = call.graph.binary(Binary::Add, y, bias)?;
    }
    channels_first(call.graph, y)
}

pub(super) fn conv(call: &mut Call<'_, '_>) -> Result<Id> {
    let (x, weight) = (call.input(0)?, call.input(1)?);
    let shape = call.shape_of_at_least(x, 3)?;
    let windows = windows(call, &shape[2..], Some(&call.shape_of_at_least(weight, 3)?[2..]))?;
    let image = channels_last(call.graph, x)?;
    let y = call.graph.conv(image, weight, &windows, groups(call)?)?;
    with_bias(call, y)
}

pub(super) fn conv_transposed(call: &mut Call<'_, '_>) -> Result<Id> {
    let (x, weight) = (call.input(0)?, call.input(1)?);
    let shape = call.shape_of_at_least(x, 3)?;
    let lens = &shape[2..];
    let windows = stated_windows(call, lens.len(), Some(&call.shape_of_at_least(weight, 3)?[2..]))?;
    let extra = steps(call, "output_padding", lens.len(), 0)?;
    let auto_pad = auto_pad(call)?;
    let asked = match call.ints("output_shape")? {
        Some(sizes) if sizes.iter().any(|&size| size > MAX_ELEMENTS as i64) => {
            return call.graph.past_limit("`output_shape` holds a size of more than 2^36, which no chip holds");
        }
        Some(sizes) if [lens.len(), shape.len()].contains(&sizes.len()) => {
            Some(call.sizes(&sizes[sizes.len() - lens.len()..], "output_shape")?)
        }
        Some(sizes) => {
            return call.invalid(format!("`output_shape` has {} sizes for {} axes", sizes.len(), lens.len()));
        }
        None if matches!(auto_pad, AutoPad::Stated | AutoPad::Valid) => None,
        None => Some(lens.iter().zip(&windows).map(|(len, window)| len * window.stride).collect()),
    };
    let groups = groups(call)?;
    if !shape[1].is_multiple_of(groups) || shape[1] == 0 {
        return call.invalid(format!("{} channels make no {groups} groups", shape[1]));
    }
    let image = channels_last(call.graph, x)?;
    let full = call.graph.conv_transposed(image, weight, &windows, groups)?;

    let mut widths = vec![[0; 2]; shape.len()];
    for (axis, window) in windows.iter().enumerate() {
        let own = call.shape(full)[axis + 1];
        let (start, len) = match &asked {
            // ONNX's text, its evaluator and ONNX Runtime each give another result.
            Some(sizes) if sizes[axis] > own + extra[axis] && call.ints("output_shape")?.is_none() => {
                return call.unsupported("`auto_pad` with a stride that is longer than the filter");
            }
            Some(sizes) => (share((own + extra[axis]).saturating_sub(sizes[axis]), auto_pad)[0], sizes[axis]),
            None => (window.padding[0], (own + extra[axis]).saturating_sub(window.padding[0] + window.padding[1])),
        };
        widths[axis + 1] = [-(start as i64), len as i64 - own as i64 + start as i64];
    }
    let y = crop_or_pad(call, full, &widths)?;
    with_bias(call, y)
}

pub(super) fn global_pool(call: &mut Call<'_, '_>, reduction: Reduction) -> Result<Id> {
    let x = call.input(0)?;
    let axes: Vec<_> = (2..call.shape_of_at_least(x, 2)?.len()).collect();
    call.graph.reduce(reduction, x, &axes)
}

pub(super) fn average_pool(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let shape = call.shape_of_at_least(x, 3)?;
    let stated = windows(call, &shape[2..], None)?;
    let windows = with_last_windows(call, &shape[2..], stated.clone())?;
    let counts_padding = call.flag("count_include_pad", false)?;
    let graph = &mut *call.graph;
    let image = channels_last(graph, x)?;
    let means = graph.average_pool(image, &windows)?;

    // The graph divides by all taps. Only those count that lie in the input, or in the padding that was stated.
    let element = graph.element(x);
    let mut correction = graph.scalar(element, 1.0)?;
    for (axis, window) in (1..).zip(&stated) {
        let [before, after] = window.padding;
        let counted =
            if counts_padding { [0, before + shape[axis + 1] + after] } else { [before, before + shape[axis + 1]] };
        let factor = |index: usize| {
            let taps_before = |edge: usize| edge.saturating_sub(index * window.stride).div_ceil(window.dilation);
            let [first, end] = counted.map(|edge| taps_before(edge).min(window.size));
            window.size as f64 / (end - first).max(1) as f64
        };
        let factors = graph.table(&Type::new(element, [graph.shape(means)[axis]]), factor)?;
        let factors = graph.along(factors, axis, shape.len())?;
        correction = graph.binary(Binary::Mul, correction, factors)?;
    }
    let y = graph.binary(Binary::Mul, means, correction)?;
    channels_first(graph, y)
}

pub(super) fn max_pool(call: &mut Call<'_, '_>) -> Result<Vec<Id>> {
    let x = call.input(0)?;
    let shape = call.shape_of_at_least(x, 3)?;
    let windows = with_last_windows(call, &shape[2..], windows(call, &shape[2..], None)?)?;
    let is_column_major = call.flag("storage_order", false)?;
    let wants_indices = call.wants(1);
    let graph = &mut *call.graph;
    let image = channels_last(graph, x)?;
    let greatest = graph.max_pool(image, &windows)?;
    let mut results = vec![channels_first(graph, greatest)?];
    if wants_indices {
        let places = places(graph, &shape, is_column_major)?;
        let places = channels_last(graph, places)?;
        let indices = places_of_greatest(graph, image, places, greatest, &windows)?;
        results.push(channels_first(graph, indices)?);
    }
    Ok(results)
}

/// The index that `MaxPool` gives each element.
fn places(graph: &mut Graph, shape: &[usize], is_column_major: bool) -> Result<Id> {
    let mut steps = strides(shape);
    if is_column_major {
        for axis in 2..shape.len() {
            steps[axis] = count(&shape[2..axis]);
        }
    }
    let mut places = graph.scalar(Element::I64, 0.0)?;
    for (axis, step) in steps.into_iter().enumerate() {
        let offsets = graph.table(&Type::new(Element::I64, [shape[axis]]), |index| (index * step) as f64)?;
        let offsets = graph.along(offsets, axis, shape.len())?;
        places = graph.binary(Binary::Add, places, offsets)?;
    }
    Ok(places)
}

fn places_of_greatest(graph: &mut Graph, image: Id, places: Id, greatest: Id, windows: &[Window]) -> Result<Id> {
    let shape = graph.shape(greatest).to_vec();
    let (&channels, pixels) = shape.split_last().expect("it has channels");
    let taps = count(&windows.iter().map(|window| window.size).collect::<Vec<_>>());
    let [values, places] = [(image, 0.0), (places, -1.0)].map(|(x, fill)| {
        let fill = graph.scalar(graph.element(x), fill)?;
        let unfolded = graph.unfold(x, windows, fill)?;
        graph.reshape(unfolded, &[count(pixels), taps, channels])
    });
    let (values, places) = (values?, places?);
    let greatest = graph.reshape(greatest, &[count(pixels), 1, channels])?;
    let is_greatest = graph.binary(Binary::Eq, values, greatest)?;
    let is_inside = graph.with_number(Binary::Ge, places, 0.0)?;
    let wins = graph.binary(Binary::And, is_greatest, is_inside)?;
    let wins = graph.cast(wins, Element::F32)?;
    let tap = graph.argmax(wins, 1)?;
    let chosen = graph.gather(places, 1, tap)?;
    graph.reshape(chosen, &shape)
}

/// `Col2Im`, PyTorch's `fold`: each tap of each window is added to the pixel that it covers.
pub(super) fn fold(call: &mut Call<'_, '_>) -> Result<Id> {
    const MAX_TAPS: usize = 4096;
    let x = call.input(0)?;
    let [batch, depth, _] = call.sides(x)?;
    let lens = call.known_sizes(1, "image_shape")?;
    let sizes = call.known_sizes(2, "block_shape")?;
    call.check_rank(lens.len() + 3)?;
    let windows = stated_windows(call, lens.len(), Some(&sizes))?;
    let counts: Option<Vec<_>> = windows.iter().zip(&lens).map(|(window, &len)| window.count(len)).collect();
    let Some(counts) = counts else { return call.invalid(format!("blocks of {sizes:?} do not fit {lens:?}")) };
    let taps = count(&sizes);
    if taps > MAX_TAPS {
        return call.graph.past_limit(format!("a block has {taps} elements, and the limit is {MAX_TAPS}"));
    }
    let columns = call.graph.reshape(x, &[&[batch, depth / taps, taps], &counts[..]].concat())?;
    let mut sum = call.graph.scalar(call.graph.element(x), 0.0)?;
    for tap in 0..taps {
        let mut spread = call.graph.index_axis(columns, 2, tap)?;
        let mut widths = vec![[0; 2]; 2];
        for (axis, (window, stride)) in windows.iter().zip(strides(&sizes)).enumerate() {
            spread = call.graph.dilate(spread, axis + 2, window.stride)?;
            let before = (tap / stride % window.size * window.dilation) as i64 - window.padding[0] as i64;
            widths.push([before, lens[axis] as i64 - before - call.shape(spread)[axis + 2] as i64]);
        }
        let placed = crop_or_pad(call, spread, &widths)?;
        sum = call.graph.binary(Binary::Add, sum, placed)?;
    }
    Ok(sum)
}
