//! Something that carries one flit at a time: a link, a tile's port or a DRAM bank.

use tt_kernel_ir::ir::VIRTUAL_CHANNELS;

use super::transfer::Cycle;

/// `time.max(now)`, which in a loop the compiler would turn into a branch that the host cannot predict.
#[inline(always)]
fn not_before(time: Cycle, now: Cycle) -> Cycle {
    let lead = time.wrapping_sub(now).cast_signed();
    time.wrapping_sub((lead & lead >> 63).cast_unsigned())
}

/// The virtual channel of some writes, or those of all responses or all multicasts. Packets of one lane queue; packets of different lanes interleave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Lane(u8);

impl Lane {
    pub const RESPONSE: Self = Self(0);
    pub const MULTICAST: Self = Self(1);
    const COUNT: usize = 2 + VIRTUAL_CHANNELS as usize;

    #[inline(always)]
    pub fn write(virtual_channel: u8) -> Self {
        Self(2 + virtual_channel)
    }
}

/// What a link or a bank has carried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    /// Cycles spent moving data and its headers; not those spent blocked.
    pub busy: Cycle,
    /// Bytes of payload.
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Channel {
    /// When each lane is clear of the packets booked so far.
    clear: [Cycle; Lane::COUNT],
    /// When the flits of all lanes would be through, if none were ever blocked.
    drained: Cycle,
    pub usage: Usage,
}

impl Channel {
    /// The first time from `now` at which a packet that needs `cycles` can start as if it had the channel to itself.
    ///
    /// Each lane that it interleaves with adds at most its own time, which counts here as a later start.
    #[inline]
    pub fn opening(&self, lane: Lane, now: Cycle, cycles: Cycle) -> Cycle {
        let clear = not_before(self.clear[usize::from(lane.0)], now);
        if self.drained <= clear + cycles {
            return self.drained.max(clear);
        }
        self.drained.min(clear + cycles * self.rivals(lane, now))
    }

    /// The other lanes that are in use, and at least one. Responses and multicasts count as one, and not against each
    /// other.
    fn rivals(&self, lane: Lane, now: Cycle) -> Cycle {
        let own = usize::from(lane.0);
        let writes = (2..Lane::COUNT).filter(|&other| other != own && self.clear[other] > now).count() as Cycle;
        let has_other_kind = own >= 2 && self.clear[0].max(self.clear[1]) > now;
        (writes + Cycle::from(has_other_kind)).max(1)
    }

    /// How long it needs for what is booked.
    #[inline]
    pub fn backlog(&self, now: Cycle) -> Cycle {
        self.drained.saturating_sub(now)
    }

    /// Books a packet, which keeps its lane until `clear`.
    #[inline]
    pub fn book(&mut self, lane: Lane, now: Cycle, load: Usage, clear: Cycle) {
        self.carry(now, load);
        self.hold(lane, clear);
    }

    /// The part of booking that does not depend on how long the packet is blocked.
    #[inline]
    pub fn carry(&mut self, now: Cycle, load: Usage) {
        self.drained = not_before(self.drained, now) + load.busy;
        self.usage.busy += load.busy;
        self.usage.bytes += load.bytes;
    }

    /// The other part.
    #[inline]
    pub fn hold(&mut self, lane: Lane, clear: Cycle) {
        self.clear[usize::from(lane.0)] = clear;
    }
}

#[test]
fn any_number_of_lanes_share_one_rate() {
    for writes in 1..=VIRTUAL_CHANNELS as u8 {
        let lanes: Vec<Lane> = (0..writes).map(Lane::write).chain([Lane::RESPONSE]).collect();
        let mut channel = Channel::default();
        let mut end = 0;
        for &lane in lanes.iter().cycle().take(100 * lanes.len()) {
            let clear = channel.opening(lane, 0, 10) + 10;
            channel.book(lane, 0, Usage { busy: 10, bytes: 320 }, clear);
            end = end.max(clear);
        }
        assert!(end >= channel.usage.busy * 99 / 100, "{writes} lanes of writes end at {end}");
    }
}
