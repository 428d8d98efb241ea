//! `Resize` and `Upsample`, one axis after another.
//!
//! Each index of the result has a coordinate in the input. The result is a weighted sum of a few lookups around that
//! coordinate, whose indices and weights are constants. Coordinates are `f32`, so that ties fall as in ONNX Runtime.

use tt_runtime::Result;

use crate::onnx::call::Call;
use crate::{Binary, Element, Graph, Id, Type};

/// The most elements along one axis that make one of the result.
const MAX_TAPS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Filter {
    Nearest,
    Linear,
    Cubic,
}

#[derive(Clone, Copy, PartialEq)]
enum Transform {
    HalfPixel,
    Symmetric,
    PyTorch,
    AlignCorners,
    Asymmetric,
    TensorFlowNearest,
    Crop,
}

#[derive(Clone, Copy)]
enum Rounding {
    HalfDown,
    HalfUp,
    Floor,
    Ceil,
    /// Before opset 11: down when it enlarges, and up when it shrinks.
    ByScale,
}

struct Method {
    filter: Filter,
    transform: Transform,
    rounding: Rounding,
    cubic_coefficient: f64,
    antialiases: bool,
    excludes_outside: bool,
    /// What a crop gives outside the input.
    outside: f64,
}

struct Axis {
    index: usize,
    from: usize,
    to: usize,
    scale: f32,
    /// The part that a crop takes, where the whole is 0 to 1.
    region: [f32; 2],
}

pub(super) fn resize(call: &mut Call<'_, '_>) -> Result<Id> {
    let method = Method::of(call)?;
    let mut x = if method.filter == Filter::Nearest { call.input(0)? } else { call.float_input(0)? };
    let shape = call.shape(x);
    let axes = axes(call, &shape, method.transform == Transform::Crop)?;
    for axis in &axes {
        if axis.from != axis.to || axis.scale != 1.0 || axis.region != [0.0, 1.0] {
            x = method.apply(call.graph, x, axis)?;
        }
    }
    // A later axis would have mixed what an earlier one put outside.
    for axis in axes.iter().filter(|axis| axis.region != [0.0, 1.0]) {
        let is_inside = |index| f64::from((0.0..=axis.from as f32 - 1.0).contains(&method.coordinate(axis, index)));
        let is_inside = call.graph.table(&Type::new(Element::Bool, [axis.to]), is_inside)?;
        let is_inside = call.graph.along(is_inside, axis.index, shape.len())?;
        x = call.graph.select_or(is_inside, x, method.outside)?;
    }
    Ok(x)
}

fn known_floats(call: &mut Call<'_, '_>, index: usize, what: &str) -> Result<Option<Vec<f32>>> {
    Ok(call.known(index, what)?.map(|array| array.floats().into_owned()).filter(|values| !values.is_empty()))
}

fn axes(call: &mut Call<'_, '_>, shape: &[usize], crops: bool) -> Result<Vec<Axis>> {
    let indices = call.axes_or_all(call.ints("axes")?, shape.len())?;
    let scales = match call.opset {
        ..9 => call.floats("scales")?.map(<[f32]>::to_vec),
        9 | 10 => known_floats(call, 1, "scales")?,
        _ => known_floats(call, 2, "scales")?,
    };
    let sizes = call.known_integers(3, "sizes")?.filter(|sizes| !sizes.is_empty());
    let whole = [vec![0.0; indices.len()], vec![1.0; indices.len()]].concat();
    // Only a crop looks at the region.
    let region = if crops { known_floats(call, 1, "roi")? } else { call.optional(1).map(|_| None)? }.unwrap_or(whole);
    type Pick = Option<fn(f32, f32) -> f32>;
    let policies: [(_, Pick); 3] = [("stretch", None), ("not_larger", Some(f32::min)), ("not_smaller", Some(f32::max))];
    let common_scale = call.choice("keep_aspect_ratio_policy", &policies)?;

    let lens = indices.iter().map(|&index| shape[index] as f32);
    let targets: Vec<(f32, usize)> = match (scales, sizes) {
        (Some(scales), None) if scales.len() == indices.len() && scales.iter().all(|&scale| scale > 0.0) => {
            scales.into_iter().zip(lens).map(|(scale, len)| (scale, (len * scale) as usize)).collect()
        }
        (None, Some(sizes)) if sizes.len() == indices.len() => {
            let sizes = call.sizes(&sizes, "sizes")?;
            let scales = sizes.iter().zip(lens.clone()).map(|(&size, len)| size as f32 / len);
            match common_scale.and_then(|pick| scales.clone().reduce(pick)) {
                Some(scale) => lens.map(|len| (scale, (len * scale).round() as usize)).collect(),
                None => scales.zip(sizes.iter().copied()).collect(),
            }
        }
        _ => return call.invalid(format!("it needs {} positive `scales`, or else as many `sizes`", indices.len())),
    };
    if region.len() != 2 * indices.len() || !region.iter().all(|edge| edge.is_finite()) {
        return call.invalid(format!("`roi` must be {} finite numbers", 2 * indices.len()));
    }
    let axis = |(at, (&index, (scale, to))): (usize, (&usize, (f32, usize)))| Axis {
        index,
        from: shape[index],
        to,
        scale,
        region: [region[at], region[at + indices.len()]],
    };
    Ok(indices.iter().zip(targets).enumerate().map(axis).collect())
}

impl Method {
    fn of(call: &Call<'_, '_>) -> Result<Self> {
        let filters = [("nearest", Filter::Nearest), ("linear", Filter::Linear), ("cubic", Filter::Cubic)];
        let transforms = [
            ("half_pixel", Transform::HalfPixel),
            ("half_pixel_symmetric", Transform::Symmetric),
            ("pytorch_half_pixel", Transform::PyTorch),
            ("align_corners", Transform::AlignCorners),
            ("asymmetric", Transform::Asymmetric),
            ("tf_half_pixel_for_nn", Transform::TensorFlowNearest),
            ("tf_crop_and_resize", Transform::Crop),
        ];
        let roundings = [
            ("round_prefer_floor", Rounding::HalfDown),
            ("round_prefer_ceil", Rounding::HalfUp),
            ("floor", Rounding::Floor),
            ("ceil", Rounding::Ceil),
        ];
        let is_old = call.opset < 11;
        Ok(Self {
            filter: call.choice("mode", &filters)?,
            transform: if is_old {
                Transform::Asymmetric
            } else {
                call.choice("coordinate_transformation_mode", &transforms)?
            },
            rounding: if is_old { Rounding::ByScale } else { call.choice("nearest_mode", &roundings)? },
            cubic_coefficient: call.float("cubic_coeff_a")?.unwrap_or(-0.75),
            antialiases: call.flag("antialias", false)?,
            excludes_outside: call.flag("exclude_outside", false)?,
            outside: call.float("extrapolation_value")?.unwrap_or(0.0),
        })
    }

    /// Where an index of the result lies in the input.
    fn coordinate(&self, axis: &Axis, index: usize) -> f32 {
        let (index, from, to) = (index as f32, axis.from as f32, axis.to as f32);
        let centered = (index + 0.5) / axis.scale - 0.5;
        let [start, end] = axis.region;
        match self.transform {
            Transform::PyTorch | Transform::AlignCorners if axis.to == 1 => 0.0,
            Transform::HalfPixel | Transform::PyTorch => centered,
            Transform::Symmetric => from / 2.0 * (1.0 - to / (axis.scale * from)) + centered,
            Transform::AlignCorners => index * (from - 1.0) / (to - 1.0),
            Transform::Asymmetric => index / axis.scale,
            Transform::TensorFlowNearest => (index + 0.5) / axis.scale,
            Transform::Crop if axis.to == 1 => 0.5 * (start + end) * (from - 1.0),
            Transform::Crop => start * (from - 1.0) + index * (end - start) * (from - 1.0) / (to - 1.0),
        }
    }

    fn nearest(&self, axis: &Axis, index: usize) -> f64 {
        let coordinate = f64::from(self.coordinate(axis, index));
        match self.rounding {
            Rounding::HalfDown => (coordinate - 0.5).ceil(),
            Rounding::HalfUp => (coordinate + 0.5).floor(),
            Rounding::Ceil => coordinate.ceil(),
            Rounding::ByScale if axis.scale < 1.0 => coordinate.ceil(),
            Rounding::Floor | Rounding::ByScale => coordinate.floor(),
        }
    }

    /// The weight of an element at this distance.
    fn weight(&self, distance: f64) -> f64 {
        let a = self.cubic_coefficient;
        match distance.abs() {
            x if self.filter == Filter::Linear => (1.0 - x).max(0.0),
            x @ ..=1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
            x @ ..2.0 => a * (((x - 5.0) * x + 8.0) * x - 4.0),
            _ => 0.0,
        }
    }

    fn apply(&self, graph: &mut Graph, x: Id, axis: &Axis) -> Result<Id> {
        if axis.to == 0 {
            return graph.narrow(x, axis.index, 0..0);
        }
        if axis.from == 0 {
            return graph.invalid(format!("{} has no elements to resize", graph.ty(x)));
        }
        let last = axis.from as f64 - 1.0;
        let look_up = |graph: &mut Graph, source: &dyn Fn(usize) -> f64| {
            let indices = graph.table(&Type::new(Element::I32, [axis.to]), |index| source(index).clamp(0.0, last))?;
            graph.take(x, axis.index, indices)
        };
        if self.filter == Filter::Nearest {
            return look_up(graph, &|index| self.nearest(axis, index));
        }

        let squeeze = if self.antialiases { f64::from(axis.scale).min(1.0) } else { 1.0 };
        let reach = (if self.filter == Filter::Linear { 1.0 } else { 2.0 } / squeeze).ceil();
        let taps = (2.0 * reach) as usize;
        if taps > MAX_TAPS {
            return graph.past_limit(format!("each element is made of {taps}, and the limit is {MAX_TAPS}"));
        }
        let source = |index, tap: usize| f64::from(self.coordinate(axis, index)).floor() + 1.0 - reach + tap as f64;
        let weight = |index, tap| match source(index, tap) {
            place if self.excludes_outside && !(0.0..=last).contains(&place) => 0.0,
            place => self.weight((place - f64::from(self.coordinate(axis, index))) * squeeze),
        };
        let mut total = 0.0;
        let normalized = |position: usize| {
            let (index, tap) = (position / taps, position % taps);
            if tap == 0 {
                total = (0..taps).map(|tap| weight(index, tap)).sum();
            }
            if total == 0.0 { 0.0 } else { weight(index, tap) / total }
        };
        let weights = graph.table(&Type::new(graph.element(x), [axis.to, taps]), normalized)?;
        let mut sum = graph.scalar(graph.element(x), 0.0)?;
        for tap in 0..taps {
            let values = look_up(graph, &|index| source(index, tap))?;
            let factors = graph.index_axis(weights, 1, tap)?;
            let factors = graph.along(factors, axis.index, graph.shape(x).len())?;
            let term = graph.binary(Binary::Mul, values, factors)?;
            sum = graph.binary(Binary::Add, sum, term)?;
        }
        Ok(sum)
    }
}
