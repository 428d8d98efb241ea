//! What happened when, in bounded memory.

use super::span::{RingId, Span, Unit};
use crate::noc::Cycle;

/// The spans, pushes and pops that are kept: about 20 MB, and a trace that Perfetto still opens with ease.
const MAX_EVENTS: usize = 500_000;
/// Spans of one line that are no farther apart, such as a loop of reads, are kept as one.
const MERGED_GAP: Cycle = 24;
/// A buffer's occupancy is kept for at most this many equal intervals.
const INTERVALS: usize = 256;

#[derive(Debug)]
pub(crate) struct History {
    pub spans: Vec<Span>,
    /// For each buffer of each core, the time and the change in pages of each push and pop.
    pub handovers: Vec<Vec<(Cycle, i64)>>,
    /// For each buffer of each core. It covers the whole launch, however long.
    pub occupancy: Vec<Occupancy>,
    /// The earliest time of an event that there was no room for.
    pub cut: Option<Cycle>,
    /// By thread, then by unit: its last span.
    last: Vec<[Option<u32>; Unit::COUNT]>,
    events: usize,
}

impl History {
    pub fn new(threads: usize, rings: usize) -> Self {
        Self {
            spans: Vec::new(),
            handovers: vec![Vec::new(); rings],
            occupancy: vec![Occupancy::default(); rings],
            cut: None,
            last: vec![[None; Unit::COUNT]; threads],
            events: 0,
        }
    }

    #[cold]
    pub fn add_span(&mut self, span: Span) {
        let last = self.last[span.thread][span.unit as usize].map(|index| &mut self.spans[index as usize]);
        let goes_on = |last: &&mut Span| {
            (last.line, last.activity) == (span.line, span.activity) && span.start <= last.end + MERGED_GAP
        };
        if let Some(last) = last.filter(goes_on) {
            last.end = span.end;
        } else if self.has_room(span.start) {
            self.last[span.thread][span.unit as usize] = Some(self.spans.len() as u32);
            self.spans.push(span);
        }
    }

    #[cold]
    pub fn add_pages(&mut self, ring: RingId, time: Cycle, change: i64) {
        self.occupancy[ring].add(time, change);
        if self.has_room(time) {
            self.handovers[ring].push((time, change));
        }
    }

    fn has_room(&mut self, time: Cycle) -> bool {
        if self.events == MAX_EVENTS {
            self.cut = Some(self.cut.map_or(time, |cut| cut.min(time)));
            return false;
        }
        self.events += 1;
        true
    }
}

/// The filled pages of a buffer over time. Pushes and pops may be added in any order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Occupancy {
    /// An interval lasts two to this power.
    shift: u32,
    /// For each interval, the sum of its changes, and the sum of each change times its time.
    intervals: Vec<(f64, f64)>,
}

impl Occupancy {
    fn add(&mut self, time: Cycle, change: i64) {
        self.cover(time);
        let (sum, moment) = &mut self.intervals[(time >> self.shift) as usize];
        *sum += change as f64;
        *moment += change as f64 * time as f64;
    }

    /// Widens the intervals until one of them holds `time`.
    fn cover(&mut self, time: Cycle) {
        while time >> self.shift >= INTERVALS as u64 {
            let merge = |pair: &[(f64, f64)]| pair.iter().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
            self.intervals = self.intervals.chunks(2).map(merge).collect();
            self.shift += 1;
        }
        self.intervals.resize(self.intervals.len().max((time >> self.shift) as usize + 1), (0.0, 0.0));
    }

    /// The start of each interval of a launch that ends at `end`, and the mean of the filled pages in it.
    pub fn means(&self, end: Cycle) -> Vec<(Cycle, f64)> {
        let mut whole = self.clone();
        whole.cover(end);
        let width = 1 << whole.shift;
        let mut level = 0.0;
        let means = (0..).zip(whole.intervals).map(|(index, (sum, moment))| {
            let start: Cycle = index * width;
            level += sum;
            (start, level - (moment - sum * start as f64) / width as f64)
        });
        means.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Activity, LineId};
    use super::*;
    use crate::order::Thread;

    #[test]
    fn occupancy_keeps_its_area_as_intervals_widen() {
        let mut occupancy = Occupancy::default();
        for (time, change) in [(10, 3), (70_001, -2), (500, -1)] {
            occupancy.add(time, change);
        }
        let means = occupancy.means(100_000);
        assert!(means.len() <= INTERVALS);
        let area = means.iter().map(|(_, mean)| mean).sum::<f64>() * means[1].0 as f64;
        assert_eq!(area, f64::from(3 * 490 + 2 * 69_501));
    }

    #[test]
    fn a_long_run_is_cut_and_says_where() {
        let mut history = History::new(1, 1);
        for start in (0..MAX_EVENTS as u64 + 10).map(|index| index * 100) {
            let unit = Unit::Math;
            let activity = Activity::Work;
            history.add_span(Span {
                thread: Thread::new(0),
                line: LineId::new(0),
                unit,
                activity,
                start,
                end: start + 1,
            });
        }
        assert_eq!((history.spans.len(), history.cut), (MAX_EVENTS, Some(100 * MAX_EVENTS as u64)));
    }
}
