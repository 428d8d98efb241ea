//! The kernels that pool or interpolate along one axis of images.
//!
//! Along that axis, each pixel of the result is made of a few *taps* of the input, with weights that depend only on its
//! position. All pixels at one position are *peers*. The work goes element by element, so nothing is tilized: the reader
//! lays the channels of several peers side by side in a tile's bytes, and the writer finds them in the same places.

use tt_kernel::prelude::*;

use crate::window::Axis;

/// Which taps make each pixel of the result.
#[device]
#[derive(Clone, Copy)]
pub enum Rule {
    /// Those of a window that lie in the image. A mean also counts those among the first `counted` of the padded axis.
    Window { counted: u32 },
    /// All of them, for a sum.
    All,
    /// An even share of the input, rounded outward.
    Share,
    /// The one at the same fraction of the axis, rounded down.
    Nearest,
    /// The two around position `(at * slope + offset) / denominator`, or the first alone if that is negative.
    Between { slope: u32, offset: i32, denominator: u32 },
}

/// The taps for one position. The second of two has the weight `blend`, and a sum is divided by `divisor`.
#[device]
pub struct Footprint {
    pub first: u32,
    pub count: u32,
    pub blend: f32,
    pub divisor: u32,
}

#[device]
impl Rule {
    pub fn taps(&self, axis: &Axis, at: u32) -> Footprint {
        let (len, outputs) = (u64::from(axis.len), u64::from(axis.outputs));
        match *self {
            Rule::Window { counted } => {
                let start = at * axis.stride;
                let skipped = axis.padding.saturating_sub(start).div_ceil(axis.dilation);
                let within = (axis.padding + axis.len).saturating_sub(start).div_ceil(axis.dilation).min(axis.taps);
                let count = within.saturating_sub(skipped);
                let divisor = count.max(counted.saturating_sub(start).div_ceil(axis.dilation).min(axis.taps));
                Footprint { first: axis.under(at, skipped), count, blend: 0.0, divisor }
            }
            Rule::All => Footprint { first: 0, count: axis.len, blend: 0.0, divisor: 1 },
            Rule::Share => {
                let first = (u64::from(at) * len / outputs) as u32;
                let count = (u64::from(at + 1) * len).div_ceil(outputs) as u32 - first;
                Footprint { first, count, blend: 0.0, divisor: count }
            }
            Rule::Nearest => {
                Footprint { first: (u64::from(at) * len / outputs) as u32, count: 1, blend: 0.0, divisor: 1 }
            }
            Rule::Between { slope, offset, denominator } => {
                let position = (i64::from(at) * i64::from(slope) + i64::from(offset)).max(0) as u64;
                let first = (position / u64::from(denominator)) as u32;
                let rest = (position % u64::from(denominator)) as u32;
                let count = if rest > 0 && first + 1 < axis.len { 2 } else { 1 };
                Footprint { first, count, blend: rest as f32 / denominator as f32, divisor: 1 }
            }
        }
    }
}

/// The greater of two numbers. The unit orders by sign and magnitude, so a NaN is made positive, and then wins.
#[vector]
fn greater(a: f32, b: f32) -> f32 {
    let b = if b.is_nan() { b.abs() } else { b };
    a.max(b)
}

#[vector]
fn blend(a: f32, b: f32, weight_of_a: f32, weight_of_b: f32) -> f32 {
    a * weight_of_a + b * weight_of_b
}

#[tt_kernel::program(buffers(input = 2 * AT_ONCE, output = 2))]
pub(crate) mod resample {
    use tt_kernel::prelude::*;

    use super::{Rule, blend, greater};
    use crate::activation::Activation;
    use crate::helpers::{drain, load};
    use crate::summation::pack_activated;
    use crate::window::Axis;

    /// The taps that are read under one barrier.
    const AT_ONCE: u32 = 4;

    /// Images as `[outer, axis, inner, channels]`, and how they are cut into tiles.
    #[device]
    struct Cut {
        #[per_core]
        work: Span,
        axis: Axis,
        rule: Rule,
        /// `outer * inner`, and `inner`.
        peers: u32,
        inner: u32,
        /// The peers in a tile, and the elements that each has there.
        in_tile: u32,
        pitch: u32,
        channels: u32,
    }

    /// The position along the axis, the peers and the channels of a tile of the result.
    #[device]
    struct Item {
        at: u32,
        peers: Span,
        channels: Span,
    }

    #[device]
    impl Cut {
        /// Items are numbered nearly as the result's pixels are, so that a core works on what lies near it.
        fn item(&self, index: u32) -> Item {
            let pieces = self.channels.div_ceil(self.pitch);
            let channel = index % pieces * self.pitch;
            let channels = Span::new(channel, self.channels.min(channel + self.pitch));
            // A *band* is one value of `outer`, or as many as one tile holds.
            let band = self.inner * (self.in_tile / self.inner).max(1);
            let in_band = band.div_ceil(self.in_tile);
            let (line, tile) = (index / pieces / in_band, index / pieces % in_band);
            let band_start = line / self.axis.outputs * band;
            let first = band_start + tile * self.in_tile;
            let peers = Span::new(first, self.peers.min(band_start + band).min(first + self.in_tile));
            Item { at: line % self.axis.outputs, peers, channels }
        }
    }

    #[reader]
    fn read<X: Plain>(noc: Noc0, x: Input<Row<X>>, cut: Cut, mut input: Producer<X>) {
        let Cut { axis, inner, pitch, .. } = cut;
        let between_outers = (axis.len - 1) * inner;
        for index in cut.work {
            let Item { at, peers, channels } = cut.item(index);
            let (taps, len) = (cut.rule.taps(&axis, at), channels.len());
            for first in Span::new(0, taps.count).step_by(AT_ONCE) {
                let count = (taps.count - first).min(AT_ONCE);
                let mut tiles = input.reserve(count);
                for tap in 0..count {
                    let offset = (taps.first + (first + tap) * axis.dilation) * inner;
                    let mut start = 0;
                    for peer in peers {
                        let page = peer + peer / inner * between_outers + offset;
                        noc.read(x.page(page).part(channels), &mut tiles[tap][start..start + len]);
                        start += pitch;
                    }
                }
                noc.read_barrier();
                // One at a time, since they may lie on both sides of the buffer's end.
                for _ in 0..count {
                    tiles.push_first(1);
                }
                tiles.push();
            }
        }
    }

    #[compute]
    fn combine<X: Plain, Y: Plain, A: Accumulator, const WIDE: bool>(
        mut regs: DstRegs<A>,
        cut: Cut,
        takes_maximum: bool,
        activation: Option<Activation>,
        mut input: Consumer<X>,
        mut output: Producer<Y>,
    ) {
        for index in cut.work {
            let taps = cut.rule.taps(&cut.axis, cut.item(index).at);
            let dst = regs.acquire();
            if takes_maximum {
                dst[0].fill(f32::NEG_INFINITY);
            } else if taps.count == 0 {
                dst[0].fill(0.0);
            }
            for tap in 0..taps.count {
                let tile = input.wait(1);
                let slot = u32::from(takes_maximum || tap > 0);
                load::<X, WIDE>(&dst[slot], &tile[0]);
                tile.pop();
                if takes_maximum {
                    dst[0].apply_vector_with(greater, (&dst[1],));
                } else if tap > 0 && taps.blend > 0.0 {
                    dst[0].apply_vector_with(blend, (&dst[1], 1.0 - taps.blend, taps.blend));
                } else if tap > 0 {
                    dst[0].add_slot(&dst[1]);
                }
            }
            if !takes_maximum && taps.divisor > 1 {
                dst[0].mul_scalar(1.0 / taps.divisor as f32);
            }
            let mut tile = output.reserve(1);
            pack_activated(dst, 1, activation, &mut tile[..]);
            tile.push();
        }
    }

    #[writer]
    fn write<Y: Plain>(noc: Noc1, y: Output<Row<Y>>, cut: Cut, mut output: Consumer<Y>) {
        let Cut { axis, inner, pitch, .. } = cut;
        let between_outers = (axis.outputs - 1) * inner;
        for index in cut.work {
            let Item { at, peers, channels } = cut.item(index);
            let (offset, len) = (at * inner, channels.len());
            drain(noc, output.wait(1), |tile| {
                let mut start = 0;
                for peer in peers {
                    let page = peer + peer / inner * between_outers + offset;
                    noc.write(&tile[0][start..start + len], y.page(page).part(channels));
                    start += pitch;
                }
            });
        }
        noc.write_barrier();
    }
}
