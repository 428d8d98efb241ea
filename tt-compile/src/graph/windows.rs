//! Convolutions and pools, over any number of axes. Their input is `[batch, axes.., channels]`.

use tt_runtime::Result;

use super::types::count;
use super::{Binary, Graph, Id, Op, Reduction, Stretch, Type, Window};

/// The most taps along one axis of a window that is spelled out.
const MAX_TAPS: usize = 4096;

impl Graph {
    /// A convolution with `[outputs, channels of a group, taps..]` weights, and a window for each axis.
    pub fn conv(&mut self, x: Id, weight: Id, windows: &[Window], groups: usize) -> Result<Id> {
        let element = self.check_same_element("a convolution", &[x, weight])?;
        let mut shape = self.pooled_shape(x, windows)?;
        let filter = self.shape(weight).to_vec();
        let suits = filter.len() == shape.len()
            && filter[2..].iter().eq(windows.iter().map(|window| &window.size))
            && groups > 0
            && filter[0].is_multiple_of(groups)
            && filter[1].saturating_mul(groups) == shape[shape.len() - 1];
        if !suits {
            return self.invalid(format!("{} in {groups} groups is no filter for {}", self.ty(weight), self.ty(x)));
        }
        *shape.last_mut().expect("it has channels") = filter[0];
        let ty = Type { element, shape };
        match *windows {
            _ if self.ty(x).count() == 0 || ty.count() == 0 => self.full(&ty, 0.0),
            [window] => {
                let weight = self.reshape(weight, &[filter[0], filter[1], 1, filter[2]])?;
                let image = self.as_one_row(x)?;
                let result = self.conv(image, weight, &[Window::new(1), window], groups)?;
                self.reshape(result, &ty.shape)
            }
            // The library arranges the weights on the host, so it takes only constants.
            [down, across] if element.is_float() && matches!(self.op(weight), Op::Constant(_)) => {
                self.add(Op::Conv { windows: [down, across], groups }, &[x, weight], ty)
            }
            _ => self.conv_as_product(x, weight, windows, groups, &ty.shape),
        }
    }

    fn conv_as_product(&mut self, x: Id, weight: Id, windows: &[Window], groups: usize, shape: &[usize]) -> Result<Id> {
        let filter = self.shape(weight).to_vec();
        let (outputs, channels, taps) = (filter[0], filter[1], count(&filter[2..]));
        let pixels = count(&shape[..shape.len() - 1]);
        let zero = self.scalar(self.element(x), 0.0)?;
        let unfolded = self.unfold(x, windows, zero)?;

        // A tile for each filter's few taps would be nearly all padding, so the weights are reordered as rows.
        let by_channel = self.reshape(weight, &[outputs, channels * taps])?;
        let by_channel = self.transpose(by_channel, 0, 1)?;
        let order = self.range(super::Element::I32, channels * taps)?;
        let order = self.reshape(order, &[channels, taps])?;
        let order = self.transpose(order, 0, 1)?;
        let order = self.reshape(order, &[taps * channels])?;
        let by_tap = self.take(by_channel, 0, order)?;

        let result = if groups == 1 {
            let rows = self.reshape(unfolded, &[pixels, taps * channels])?;
            self.matmul(rows, by_tap)?
        } else if channels == 1 && outputs == groups {
            let rows = self.reshape(unfolded, &[pixels, taps, groups])?;
            let terms = self.binary(Binary::Mul, rows, by_tap)?;
            self.reduce(Reduction::Sum, terms, &[1])?
        } else {
            let rows = self.reshape(unfolded, &[pixels, taps, groups, channels])?;
            let rows = self.permute(rows, &[2, 0, 1, 3])?;
            let rows = self.reshape(rows, &[groups, pixels, taps * channels])?;
            let filters = self.reshape(by_tap, &[taps * channels, groups, outputs / groups])?;
            let filters = self.transpose(filters, 0, 1)?;
            let by_group = self.matmul(rows, filters)?;
            self.transpose(by_group, 0, 1)?
        };
        self.reshape(result, shape)
    }

    /// A transposed convolution with `[channels, outputs of a group, taps..]` weights.
    ///
    /// Each pixel adds its window to the result, a stride from its neighbour's. The result reaches from the first tap of
    /// the first window to the last of the last: the windows' padding is not used, so slice or pad the result.
    pub fn conv_transposed(&mut self, mut x: Id, weight: Id, windows: &[Window], groups: usize) -> Result<Id> {
        let filter = self.shape(weight).to_vec();
        let rank = windows.len() + 2;
        let moves = windows.iter().all(|window| window.stride > 0);
        if filter.len() != rank
            || self.shape(x).len() != rank
            || groups == 0
            || !filter[0].is_multiple_of(groups)
            || !moves
        {
            return self.invalid(format!("{} in {groups} groups is no filter for {}", self.ty(weight), self.ty(x)));
        }
        for (axis, window) in (1..).zip(windows) {
            x = self.dilate(x, axis, window.stride)?;
        }
        let taps = count(&filter[2..]);
        let weight = self.reshape(weight, &[groups, filter[0] / groups, filter[1], taps])?;
        let weight = self.transpose(weight, 1, 2)?;
        let weight = self.flip(weight, 3)?;
        let weight = self.reshape(weight, &[&[groups * filter[1], filter[0] / groups], &filter[2..]].concat())?;
        let full = |window: &Window| Window { stride: 1, padding: [window.reach() - 1; 2], ..*window };
        self.conv(x, weight, &windows.iter().map(full).collect::<Vec<_>>(), groups)
    }

    /// Puts `step - 1` zeros between neighbours along `axis`.
    pub fn dilate(&mut self, x: Id, axis: usize, step: usize) -> Result<Id> {
        let len = self.check_axis(x, axis)?;
        if step <= 1 || len <= 1 {
            return Ok(x);
        }
        let mut shape = self.shape(x).to_vec();
        let apart = self.reshape(x, &[count(&shape[..=axis]), 1, count(&shape[axis + 1..])])?;
        let zero = self.scalar(self.element(x), 0.0)?;
        let padded = self.pad(apart, &[[0, 0], [0, step - 1], [0, 0]], zero)?;
        shape[axis] = len.saturating_mul(step);
        let merged = self.reshape(padded, &shape)?;
        self.narrow(merged, axis, 0..shape[axis] - (step - 1))
    }

    /// The greatest element of each window. Padding never wins.
    pub fn max_pool(&mut self, x: Id, windows: &[Window]) -> Result<Id> {
        self.pool(x, windows, true)
    }

    /// The mean of each window, in which padding counts as zeros.
    pub fn average_pool(&mut self, x: Id, windows: &[Window]) -> Result<Id> {
        self.check_floats("an average", x)?;
        self.pool(x, windows, false)
    }

    fn pool(&mut self, x: Id, windows: &[Window], is_max: bool) -> Result<Id> {
        let ty = Type { element: self.element(x), shape: self.pooled_shape(x, windows)? };
        let is_plain = |window: &Window| window.padding.iter().all(|&width| width < window.size);
        let suits_library = ty.element.is_float() && self.ty(x).count() > 0 && windows.iter().all(is_plain);
        let result = match *windows {
            [window] if suits_library => {
                let image = self.as_one_row(x)?;
                self.pool(image, &[Window::new(1), window], is_max)?
            }
            [down, across] if suits_library => {
                self.add(Op::Pool { windows: [down, across], is_max }, &[x], ty.clone())?
            }
            // A pool is one along its first axis, of the pools along the others.
            [first, ref others @ ..] if suits_library => {
                let from = self.shape(x).to_vec();
                let layers = self.reshape(x, &[&[from[0] * from[1]], &from[2..]].concat())?;
                let layers = self.pool(layers, others, is_max)?;
                let (channels, pixels) = ty.shape[2..].split_last().expect("it has channels");
                let image = self.reshape(layers, &[from[0], from[1], count(pixels), *channels])?;
                self.pool(image, &[first, Window::new(1)], is_max)?
            }
            _ => {
                let fill = self.scalar(ty.element, if is_max { f64::NEG_INFINITY } else { 0.0 })?;
                let unfolded = self.unfold(x, windows, fill)?;
                let (channels, pixels) = ty.shape.split_last().expect("it has channels");
                let taps = windows.iter().map(|window| window.size).product();
                let taps = self.reshape(unfolded, &[count(pixels), taps, *channels])?;
                self.reduce(if is_max { Reduction::Max } else { Reduction::Mean }, taps, &[1])?
            }
        };
        self.reshape(result, &ty.shape)
    }

    /// The pixels of each window side by side: `[batch, axes.., taps * channels]`. Padding holds the number `fill`.
    pub fn unfold(&mut self, x: Id, windows: &[Window], fill: Id) -> Result<Id> {
        let shape = self.pooled_shape(x, windows)?;
        if let Some(window) = windows.iter().find(|window| window.size > MAX_TAPS) {
            return self.past_limit(format!("a window has {} taps in a row, and the limit is {MAX_TAPS}", window.size));
        }
        let widths: Vec<_> =
            [[0; 2]].into_iter().chain(windows.iter().map(|window| window.padding)).chain([[0; 2]]).collect();
        let mut x = self.pad(x, &widths, fill)?;
        for (index, window) in windows.iter().enumerate().rev() {
            let axis = index + 1;
            let step = isize::try_from(window.stride).unwrap_or(isize::MAX);
            let stretch = |tap| Stretch { start: tap * window.dilation, step, count: shape[axis] };
            let taps =
                (0..window.size).map(|tap| self.slice_axis(x, axis, stretch(tap))).collect::<Result<Vec<_>>>()?;
            x = self.concat(&taps, shape.len() - 1)?;
        }
        Ok(x)
    }

    /// A sequence as an image of one row.
    fn as_one_row(&mut self, x: Id) -> Result<Id> {
        let mut shape = self.shape(x).to_vec();
        shape.insert(1, 1);
        self.reshape(x, &shape)
    }

    fn pooled_shape(&self, x: Id, windows: &[Window]) -> Result<Vec<usize>> {
        let mut shape = self.shape(x).to_vec();
        if shape.len() != windows.len() + 2 {
            return self.invalid(format!("a window of {} axes does not suit {}", windows.len(), self.ty(x)));
        }
        for (len, window) in shape[1..].iter_mut().zip(windows) {
            *len = match window.count(*len) {
                Some(count) => count,
                None => return self.invalid(format!("{window:?} does not fit an axis of {len}")),
            };
        }
        Ok(shape)
    }
}
