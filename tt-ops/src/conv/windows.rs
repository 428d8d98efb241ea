//! How a convolution's kernels gather windows into rows.
//!
//! A *place* counts the pixels of all the padded images, line after line. The windows of consecutive pixels of the result
//! then lie within one range of places, which is what is staged.

use tt_kernel::prelude::*;

use crate::window::Axis;

/// Consecutive taps of a window, counted line by line. In a row, each takes a `chunk` of elements.
#[device]
#[derive(Clone, Copy)]
pub struct Taps {
    pub first: u32,
    pub count: u32,
    pub chunk: u32,
}

#[device]
pub struct Images {
    pub down: Axis,
    pub across: Axis,
}

#[device]
impl Images {
    /// The place of the first tap of the window for a pixel of the result.
    fn place(&self, pixel: u32) -> u32 {
        let line = pixel / self.across.outputs;
        let padded_line = line / self.down.outputs * self.down.extent() + line % self.down.outputs * self.down.stride;
        padded_line * self.across.extent() + pixel % self.across.outputs * self.across.stride
    }

    /// The line and column of a tap. One past the window has weights of zero, so any pixel will do for it.
    fn tap(&self, tap: u32) -> (u32, u32) {
        let tap = tap.min(self.down.taps * self.across.taps - 1);
        (tap / self.across.taps, tap % self.across.taps)
    }

    /// The pixels of `strip`, from `first` on, that lie in one line.
    fn line_from(&self, first: u32, strip: Span) -> Span {
        Span::new(first, strip.end.min((first / self.across.outputs + 1) * self.across.outputs))
    }

    /// Whether some elements under a tap are not read, and must be zero.
    fn has_gaps(&self, channels: Span, chunk: u32) -> bool {
        channels.len() < chunk || self.down.is_padded() || self.across.is_padded()
    }

    /// Fills `stage` with the `channels` of all places that the windows of `pixels` cover, a `chunk` for each.
    pub fn stage<F: Plain>(
        &self,
        noc: Noc0,
        x: Input<Row<F>>,
        pixels: Span,
        channels: Span,
        chunk: u32,
        stage: &mut Back<Row<F>>,
    ) {
        if pixels.is_empty() {
            return;
        }
        let (height, width) = (self.down.extent(), self.across.extent());
        let first = self.place(pixels.start);
        let end = self.place(pixels.end - 1) + (self.down.reach() - 1) * width + self.across.reach();
        if self.has_gaps(channels, chunk) {
            noc.zero(&mut stage[..(end - first) * chunk]);
            noc.read_barrier();
        }
        let len = channels.len();
        let columns = self.across.len.min(width.saturating_sub(self.across.padding));
        for line in first / width..end.div_ceil(width) {
            let row = (line % height).wrapping_sub(self.down.padding);
            if row < self.down.len && len > 0 {
                let start = line * width + self.across.padding;
                let (from, to) = (first.saturating_sub(start), columns.min(end.saturating_sub(start)));
                let page = (line / height * self.down.len + row) * self.across.len;
                let mut at = (start + from - first) * chunk;
                for page in page + from..page + to {
                    noc.read(x.page(page).part(channels), &mut stage[at..at + len]);
                    at += chunk;
                }
            }
        }
        noc.read_barrier();
    }

    /// Fills a row for each pixel of `strip` from a stage that starts with the window of pixel `origin`.
    pub fn copy<F: Plain>(
        &self,
        noc: Noc1,
        stage: &Front<Row<F>>,
        origin: u32,
        strip: Span,
        taps: Taps,
        rows: &mut Back<[Row<F>]>,
    ) {
        let first_place = self.place(origin);
        let advance = self.across.stride * taps.chunk;
        let mut done = 0;
        while done < taps.count {
            let (down, across) = self.tap(taps.first + done);
            let adjacent =
                if self.across.dilation == 1 { (self.across.taps - across).min(taps.count - done) } else { 1 };
            let offset = down * self.down.dilation * self.across.extent() + across * self.across.dilation;
            let (len, start) = (adjacent * taps.chunk, done * taps.chunk);
            let end = start + len;
            noc.set_read_state(&stage[..len]);
            let mut pixel = strip.start;
            while pixel < strip.end {
                let line = self.line_from(pixel, strip);
                let mut from = (self.place(pixel) - first_place + offset) * taps.chunk;
                for row in line.start - strip.start..line.end - strip.start {
                    noc.read_with_state(&stage[from..from + len], &mut rows[row][start..end]);
                    from = from.wrapping_add(advance);
                }
                pixel = line.end;
            }
            done += adjacent;
        }
        noc.read_barrier();
    }

    /// Fills a row for each pixel of `strip` from the image.
    pub fn gather<F: Plain>(
        &self,
        noc: Noc0,
        x: Input<Row<F>>,
        strip: Span,
        channels: Span,
        taps: Taps,
        rows: &mut Back<[Row<F>]>,
    ) {
        if self.has_gaps(channels, taps.chunk) {
            noc.zero(&mut rows[..strip.len()]);
            noc.read_barrier();
        }
        let (width, stride) = (self.across.len, self.across.stride);
        for index in 0..taps.count {
            let (down, across) = self.tap(taps.first + index);
            let start = index * taps.chunk;
            let end = start + channels.len();
            let mut pixel = strip.start;
            while pixel < strip.end {
                let line = self.line_from(pixel, strip);
                let number = pixel / self.across.outputs;
                let image_row = self.down.under(number % self.down.outputs, down);
                if image_row < self.down.len && end > start {
                    let page = (number / self.down.outputs * self.down.len + image_row) * width;
                    let mut column = self.across.under(pixel % self.across.outputs, across);
                    for row in line.start - strip.start..line.end - strip.start {
                        if column < width {
                            noc.read(x.page(page + column).part(channels), &mut rows[row][start..end]);
                        }
                        column = column.wrapping_add(stride);
                    }
                }
                pixel = line.end;
            }
        }
        noc.read_barrier();
    }
}
