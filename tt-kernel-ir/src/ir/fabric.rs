//! The effects of a kernel on TT-Fabric. `E` is an operand, as in [`Op`](super::Op).
#![allow(missing_docs, reason = "each type and variant explains its fields")]

use std::fmt;

use super::operand::{Far, Mapper, Region};
use crate::Direction;

/// What a `Fabric` parameter tells its kernel, in the order of its words.
pub const FABRIC_WORDS: [&str; 7] = ["mesh", "row", "column", "rows", "columns", "planes", "cabled_sides"];

/// The worker's channel of one router: the one on `plane` of `side`, a [`Direction`] as a number. A `side` of
/// [`Self::TOWARD`] stands for the first hop to `chip`, which is a mesh, a row and a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Channel<E> {
    pub side: E,
    pub chip: [E; 3],
    pub plane: E,
}

impl Channel<()> {
    pub const TOWARD: u32 = Direction::ALL.len() as u32;
}

/// How a [`Route`] names its chips. A kernel can choose among routes as it runs, so this travels as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RouteKind {
    /// Two corners, each a mesh, a row and a column.
    Rectangle,
    /// The start and end of a range of hops.
    Hops,
    /// A mask of hops.
    Sparse,
}

impl RouteKind {
    /// All, each at its own number.
    pub const ALL: [Self; 3] = [Self::Rectangle, Self::Hops, Self::Sparse];
}

/// The chips that a packet is for: a [`RouteKind`], and as many operands as that has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Route<E> {
    pub kind: E,
    pub operands: [E; 6],
}

/// Adds `amount` to a semaphore of logical core `(x, y)`. With `flush`, the router's earlier writes land first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Increment<E> {
    pub semaphore: E,
    pub x: E,
    pub y: E,
    pub amount: E,
    pub flush: E,
}

/// What a packet does on each chip of its route: it writes `from` to the one place of `to`, or a page of it to each
/// of several, and then increments.
#[derive(Clone, Debug, PartialEq)]
pub struct Packet<E> {
    pub route: Route<E>,
    pub from: Option<Region<E>>,
    pub to: Vec<Far<E>>,
    pub increment: Option<Increment<E>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FabricAction<E> {
    Connect,
    /// Blocks until the channel has a free slot.
    Slot,
    Send(Packet<E>),
    Close,
}

/// Something that a kernel does with a channel, which it reaches over NoC `noc`.
#[derive(Clone, Debug, PartialEq)]
pub struct FabricOp<E> {
    pub noc: u8,
    pub channel: Channel<E>,
    pub action: FabricAction<E>,
}

impl<E> FabricOp<E> {
    /// The same effect with other operands.
    pub fn map<T>(&self, f: Mapper<'_, E, T>) -> FabricOp<T> {
        let Channel { side, chip, plane } = &self.channel;
        let channel = Channel { side: f(side), chip: chip.each_ref().map(&mut *f), plane: f(plane) };
        let action = match &self.action {
            FabricAction::Connect => FabricAction::Connect,
            FabricAction::Slot => FabricAction::Slot,
            FabricAction::Close => FabricAction::Close,
            FabricAction::Send(Packet { route, from, to, increment }) => FabricAction::Send(Packet {
                route: Route { kind: f(&route.kind), operands: route.operands.each_ref().map(&mut *f) },
                from: from.as_ref().map(|from| from.map(f)),
                to: to.iter().map(|to| to.map(f)).collect(),
                increment: increment.as_ref().map(|Increment { semaphore, x, y, amount, flush }| Increment {
                    semaphore: f(semaphore),
                    x: f(x),
                    y: f(y),
                    amount: f(amount),
                    flush: f(flush),
                }),
            }),
        };
        FabricOp { noc: self.noc, channel, action }
    }
}

impl fmt::Display for Channel<String> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { side, chip: [mesh, row, column], plane } = self;
        match side.parse().map(|side: usize| Direction::ALL.get(side)) {
            Ok(Some(direction)) => write!(f, "{direction}, plane {plane}"),
            Ok(None) => write!(f, "toward [{row}, {column}] of mesh {mesh}, plane {plane}"),
            Err(_) => write!(f, "side {side}, plane {plane}"),
        }
    }
}

impl fmt::Display for Route<String> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, last) = self.operands.split_at(3);
        let chip = |at: &[String]| format!("[{}, {}] of mesh {}", at[1], at[2], at[0]);
        match self.kind.parse().ok().and_then(|kind: usize| RouteKind::ALL.get(kind)) {
            Some(RouteKind::Rectangle) if first == last => f.write_str(&chip(first)),
            Some(RouteKind::Rectangle) => write!(f, "{} to {}", chip(first), chip(last)),
            Some(RouteKind::Hops) => write!(f, "hops {}..{}", first[0], first[1]),
            Some(RouteKind::Sparse) => write!(f, "hops in mask {}", first[0]),
            None => write!(f, "route {}({})", self.kind, self.operands.join(", ")),
        }
    }
}

impl fmt::Display for FabricOp<String> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "noc{}.fabric({}).", self.noc, self.channel)?;
        let Packet { route, from, to, increment } = match &self.action {
            FabricAction::Connect => return f.write_str("connect"),
            FabricAction::Slot => return f.write_str("slot"),
            FabricAction::Close => return f.write_str("close"),
            FabricAction::Send(packet) => packet,
        };
        write!(f, "send to {route}")?;
        if let Some(from) = from {
            write!(f, ": {from} -> {}", to.iter().map(Far::to_string).collect::<Vec<_>>().join(", "))?;
        }
        increment.iter().try_for_each(|Increment { semaphore, x, y, amount, flush }| {
            write!(f, ": increment {semaphore} on ({x}, {y}), {amount}, flush = {flush}")
        })
    }
}
