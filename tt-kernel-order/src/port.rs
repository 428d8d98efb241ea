//! The transfers that one kernel has in flight, and the path that a linked multicast holds.
//!
//! Transfers that complete in order form a *stream*. A barrier ends all that is outstanding in some of the streams.

use smallvec::SmallVec;
use tt_kernel_ir::ir::{Barrier, Function, Loc, USUAL_CHANNEL};
use tt_kernel_ir::{Code, Cores, Diagnostic, NocId, TransferEnd};

use crate::Checked;

tt_kernel_ir::id! {
    /// A stream of one port.
    struct StreamId;
    /// A core of the grid that a stream goes to, or none.
    pub struct Destination;
}

impl Destination {
    /// For DRAM, and for the ends of transfers that are not ordered by where they go.
    pub const NO_CORE: Self = Self::new(0);

    #[inline]
    pub fn core(grid_index: usize) -> Self {
        Self::new(grid_index + 1)
    }
}

/// A kind of transfers that complete in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    /// Both ends of reads.
    Reads,
    /// The sources of writes and multicasts.
    Sources,
    /// Writes and sets to one core, or to DRAM, on one virtual channel.
    Writes,
    /// Multicasts over one rectangle, as one core receives them. Another rectangle has other routes.
    Multicasts,
    /// Increments to one core, on one virtual channel.
    Atomics,
}

impl Traffic {
    const COUNT: usize = Self::Atomics as usize + 1;

    /// The end of its transfers that a barrier frees. One barrier frees both ends of a read.
    #[inline]
    fn end(self) -> TransferEnd {
        match self {
            Self::Reads => TransferEnd::ReadTarget,
            Self::Sources => TransferEnd::WriteSource,
            Self::Writes | Self::Multicasts => TransferEnd::WriteTarget,
            Self::Atomics => TransferEnd::IncrementTarget,
        }
    }
}

/// The way that a kernel sends a transfer.
#[derive(Clone, Copy)]
pub struct Via {
    pub noc: NocId,
    /// The transaction id.
    pub id: Option<u32>,
    /// The rectangle of a multicast.
    pub cores: Option<Cores>,
    pub virtual_channel: u8,
}

impl Via {
    #[inline]
    pub fn plain(noc: NocId) -> Self {
        Self { noc, id: None, cores: None, virtual_channel: USUAL_CHANNEL }
    }

    #[inline]
    pub fn multicast(noc: NocId, cores: Cores) -> Self {
        Self { cores: Some(cores), ..Self::plain(noc) }
    }

    #[inline(always)]
    fn is_usual(self) -> bool {
        self.id.is_none() && self.virtual_channel == USUAL_CHANNEL
    }
}

struct Entry<S> {
    traffic: Traffic,
    id: Option<u32>,
    cores: Option<Cores>,
    virtual_channel: u8,
    /// Its first transfer that no barrier has waited for.
    outstanding: Option<Loc>,
    stream: S,
}

/// A kernel's use of one NoC.
struct Port<S> {
    entries: Vec<Entry<S>>,
    by_destination: Vec<SmallVec<[StreamId; 4]>>,
    /// A short cut to the streams to no core that have no transaction id and the usual channel, by their traffic.
    usual: [Option<StreamId>; Traffic::COUNT],
    /// The streams that have something outstanding.
    busy: Vec<StreamId>,
    /// The cores, and the source, of a linked multicast that is still holding its path.
    link: Option<(Cores, Loc)>,
    /// Whether the last multicast also went to this core.
    has_looped_back: bool,
}

impl<S> Port<S> {
    fn new() -> Self {
        Self {
            entries: Vec::new(),
            by_destination: Vec::new(),
            usual: [None; Traffic::COUNT],
            busy: Vec::new(),
            link: None,
            has_looped_back: false,
        }
    }

    #[inline(never)]
    fn find_or_add(&mut self, via: Via, traffic: Traffic, to: Destination, new: impl FnOnce() -> S) -> StreamId {
        if to.index() >= self.by_destination.len() {
            self.by_destination.resize_with(to.index() + 1, SmallVec::new);
        }
        let id = via.id;
        let cores = via.cores.filter(|_| traffic == Traffic::Multicasts);
        let virtual_channel = via.virtual_channel;
        let is_it = |entry: &Entry<S>| {
            entry.traffic == traffic
                && entry.id == id
                && entry.cores == cores
                && entry.virtual_channel == virtual_channel
        };
        if let Some(found) = self.by_destination[to].iter().find(|stream| is_it(&self.entries[**stream])) {
            return *found;
        }
        let added = StreamId::push(
            &mut self.entries,
            Entry { traffic, id, cores, virtual_channel, outstanding: None, stream: new() },
        );
        self.by_destination[to].push(added);
        if to == Destination::NO_CORE && via.is_usual() {
            self.usual[traffic as usize] = Some(added);
        }
        added
    }
}

/// A kernel's use of both NoCs. `S` is what the other jobs keep for each stream.
pub struct Ports<'p, S> {
    function: &'p Function,
    ports: [Port<S>; 2],
}

impl<'p, S> Ports<'p, S> {
    pub fn new(function: &'p Function) -> Self {
        Self { function, ports: [Port::new(), Port::new()] }
    }

    #[inline(always)]
    pub fn are_idle(&self) -> bool {
        self.ports.iter().all(|port| port.busy.is_empty())
    }

    /// Adds a transfer to its stream, and returns that. `new` makes the stream if this is its first.
    #[inline(always)]
    pub fn add(&mut self, via: Via, traffic: Traffic, to: Destination, loc: Loc, new: impl FnOnce() -> S) -> &mut S {
        let port = &mut self.ports[via.noc.index()];
        let id = match port.usual[traffic as usize] {
            Some(usual) if to == Destination::NO_CORE && via.is_usual() => usual,
            _ => port.find_or_add(via, traffic, to, new),
        };
        let entry = &mut port.entries[id];
        if entry.outstanding.is_none() {
            entry.outstanding = Some(loc);
            port.busy.push(id);
        }
        &mut entry.stream
    }

    /// The streams that take the same route and virtual channel as a new transfer, whatever their transaction id.
    pub fn on_route(&self, via: Via, traffic: Traffic, to: Destination) -> impl Iterator<Item = &S> {
        let port = &self.ports[via.noc.index()];
        let entries = port.by_destination.get(to.index()).into_iter().flatten().map(|id| &port.entries[*id]);
        let is_on_route = move |entry: &&Entry<S>| {
            entry.traffic == traffic && entry.cores == via.cores && entry.virtual_channel == via.virtual_channel
        };
        entries.filter(is_on_route).map(|entry| &entry.stream)
    }

    /// Ends what a barrier waits for, and shows `ended` each such stream.
    #[inline(always)]
    pub fn barrier(&mut self, via: Via, kind: Barrier, mut ended: impl FnMut(&S)) {
        let Port { entries, busy, .. } = &mut self.ports[via.noc.index()];
        let mut left = 0;
        // `retain` would be shorter, but is not inlined.
        for position in 0..busy.len() {
            let id = busy[position];
            let entry = &mut entries[id];
            if (via.id.is_none() || via.id == entry.id) && entry.traffic.end().is_freed_by(kind) {
                entry.outstanding = None;
                ended(&entry.stream);
            } else {
                busy[left] = id;
                left += 1;
            }
        }
        busy.truncate(left);
    }

    #[inline(always)]
    pub fn hold_path(&self) -> bool {
        self.ports.iter().any(|port| port.link.is_some())
    }

    /// Checks that a transfer may start, which is a multicast if it has `cores`. A `linked` one then holds its path.
    #[inline(always)]
    pub fn start(&mut self, noc: NocId, cores: Option<Cores>, linked: bool, loc: Loc) -> Checked {
        if let Some((_, link)) = self.ports[noc.index()].link.filter(|(held, _)| Some(*held) != cores) {
            return Err(self.link_in_the_way(noc, link));
        }
        if cores.is_some() && self.ports[noc.index() ^ 1].link.is_some() {
            self.check_no_link("waits for a multicast's path on the other NoC")?;
        }
        self.ports[noc.index()].link = cores.filter(|_| linked).map(|cores| (cores, loc));
        Ok(())
    }

    /// Checks that a multicast that is about to start goes to this core, if the link that it follows did. Otherwise
    /// nothing would free that branch of the path.
    pub fn check_loopback(&mut self, noc: NocId, loops_back: bool) -> Checked {
        let port = &mut self.ports[noc.index()];
        let has_looped_back = std::mem::replace(&mut port.has_looped_back, loops_back);
        let Some((_, link)) = port.link.filter(|_| has_looped_back && !loops_back) else { return Ok(()) };
        let error = Diagnostic::new(Code::OpenLink, "this leaves out its own core, which the linked multicast reached")
            .help("follow `multicast_into_linked` with `multicast_into` or `multicast_set_all`");
        Err(self.function.label(error, link, "the link is made here").into())
    }

    #[cold]
    fn link_in_the_way(&self, noc: NocId, link: Loc) -> Box<Diagnostic> {
        let error = open_link(format!("this uses {noc} while a linked multicast holds it, which deadlocks the chip"));
        self.function.label(error, link, "the link is made here").into()
    }

    /// Checks that no linked multicast holds a path while the kernel does something that may block it.
    #[inline(always)]
    pub fn check_no_link(&self, action: &str) -> Checked {
        let Some((_, link)) = self.ports[0].link.or(self.ports[1].link) else { return Ok(()) };
        let error = open_link(format!("this {action} while a linked multicast holds its path"))
            .note("no other core can multicast along that path meanwhile, and the wait may depend on one that must");
        Err(self.function.label(error, link, "the link is made here").into())
    }

    /// What is wrong with ending the kernel now, and the transfer that is to blame.
    pub fn left_in_flight(&self) -> Option<(Loc, Diagnostic)> {
        let name = &self.function.name;
        if let Some((_, link)) = self.ports.iter().find_map(|port| port.link) {
            return Some((link, open_link(format!("`{name}` ends while this linked multicast holds its path"))));
        }
        let mut busy = self.ports.iter().flat_map(|port| port.busy.iter().map(|id| &port.entries[*id]));
        let entry = busy.find(|entry| entry.traffic != Traffic::Sources)?;
        let error = Diagnostic::new(Code::ExitInFlight, format!("`{name}` ends while this transfer is in flight"))
            .note("it could land in the middle of the next launch; reads, writes and increments each have their own barrier")
            .help(format!("call `noc.{}()` before the kernel ends", entry.traffic.end().barrier().method()));
        Some((entry.outstanding.expect("a busy stream has a transfer"), error))
    }
}

fn open_link(message: String) -> Diagnostic {
    Diagnostic::new(Code::OpenLink, message)
        .help("follow `multicast_linked` at once with `multicast` or `multicast_set` to the same cores")
}
