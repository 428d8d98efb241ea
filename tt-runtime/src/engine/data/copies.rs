//! Which of the buffers in one memory have an up-to-date copy of each of its bytes.

use std::ops::Range;

use crate::launch::BufferId;

/// Bytes that were last written through one buffer.
#[derive(Clone)]
struct Written {
    bytes: Range<u32>,
    writer: BufferId,
    /// A bit for each buffer that has them, which the writer always does. A core has at most 64 buffers.
    holders: u64,
}

/// The written parts of a memory, in order. They do not overlap, and no two neighbours are alike.
#[derive(Default)]
pub(in crate::engine) struct Copies(Vec<Written>);

fn bit(buffer: BufferId) -> u64 {
    1 << buffer.index()
}

impl Copies {
    /// Leaves `writer` as the only buffer that has these bytes.
    pub fn write(&mut self, bytes: Range<u32>, writer: BufferId) {
        let parts = self.cut(&bytes);
        self.0.splice(parts, [Written { bytes, writer, holders: bit(writer) }]);
        self.join();
    }

    /// Notes that `buffer` has fetched these bytes.
    pub fn add(&mut self, bytes: Range<u32>, buffer: BufferId) {
        let parts = self.cut(&bytes);
        for part in &mut self.0[parts] {
            part.holders |= bit(buffer);
        }
        self.join();
    }

    /// Those of `bytes` that `buffer` lacks, in order, each with the buffer that wrote them.
    pub fn outdated(&self, bytes: Range<u32>, buffer: BufferId) -> Vec<(Range<u32>, BufferId)> {
        let lacked = self.0.iter().filter(|part| part.holders & bit(buffer) == 0);
        let within = lacked.map(|part| (part.bytes.start.max(bytes.start)..part.bytes.end.min(bytes.end), part.writer));
        within.filter(|(bytes, _)| !bytes.is_empty()).collect()
    }

    /// Splits the parts that cross an end of `bytes`, and returns the indices of those between.
    fn cut(&mut self, bytes: &Range<u32>) -> Range<usize> {
        let [start, end] = [bytes.start, bytes.end].map(|byte| {
            let index = self.0.partition_point(|part| part.bytes.end <= byte);
            let Some(part) = self.0.get_mut(index).filter(|part| part.bytes.start < byte) else { return index };
            let rest = Written { bytes: byte..part.bytes.end, ..*part };
            part.bytes.end = byte;
            self.0.insert(index + 1, rest);
            index + 1
        });
        start..end
    }

    fn join(&mut self) {
        self.0.dedup_by(|next, part| {
            let are_alike =
                (part.bytes.end, part.writer, part.holders) == (next.bytes.start, next.writer, next.holders);
            if are_alike {
                part.bytes.end = next.bytes.end;
            }
            are_alike
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_record_of_each_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut copies = Copies::default();
        let mut record: [Option<(BufferId, u64)>; 40] = [None; 40];
        for _ in 0..2000 {
            let start = random.u32(..40);
            let bytes = start..random.u32(start + 1..=40);
            let buffer = BufferId::new(random.usize(..3));
            let lacks = |byte: u32| record[byte as usize].filter(|(_, holders)| holders & bit(buffer) == 0);
            let expected: Vec<_> = bytes.clone().filter_map(|byte| Some((byte, lacks(byte)?.0))).collect();
            let outdated = copies.outdated(bytes.clone(), buffer).into_iter();
            let found: Vec<_> = outdated.flat_map(|(bytes, writer)| bytes.map(move |byte| (byte, writer))).collect();
            assert_eq!(found, expected);

            let entries = &mut record[bytes.start as usize..bytes.end as usize];
            if random.bool() {
                entries.fill(Some((buffer, bit(buffer))));
                copies.write(bytes, buffer);
            } else {
                entries.iter_mut().flatten().for_each(|(_, holders)| *holders |= bit(buffer));
                copies.add(bytes, buffer);
            }
        }
    }
}
