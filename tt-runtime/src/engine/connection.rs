//! A kernel's side of the fabric: connecting to a router, waiting for a slot, and sending a packet.

use smallvec::SmallVec;
use tt_kernel_ir::ir::{self, Channel, FabricAction, FabricOp, Far, Increment, Packet, Route, RouteKind};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{ChipCoord, Code, Core, Diagnostic, Direction, MeshId, fault};

use super::address::Place;
use super::state::{Arrival, Cargo, Event, Fabric, Lane, Parcel, Run, State, Traffic};
use super::turn::{Flow, Halt, Turn, fail};
use crate::chip::NocId;
use crate::fabric::{ChipId, Command, Destination, RouterId};
use crate::launch::{Binding, Chips};
use crate::memory::Bank;
use crate::order::{Access, AccessKind, CORE_THREADS, Change, Clock, Signal};
use crate::profile::{Cause, Unit};

/// A router, and the side of the chip that it is on.
type Outlet = (RouterId, Direction);

impl<'p> Turn<'_, 'p> {
    pub fn use_fabric(&mut self, FabricOp { noc, channel, action }: &FabricOp<Reg>) -> Flow {
        self.catch_up()?;
        self.check_not_holding_path("uses the fabric")?;
        let outlet @ (router, _) = self.outlet(channel)?;
        match action {
            FabricAction::Connect => self.connect(outlet, self.number(channel.plane)?)?,
            FabricAction::Slot => match self.fabric().routers.free_slot(router) {
                Some(free) => {
                    self.stall(Unit::Processor, Cause::Slot, free);
                    self.time_handshake();
                }
                None => {
                    self.fabric().clients[router as usize].waiter = Some(self.task.thread);
                    return self.block(State::NoSlot);
                }
            },
            FabricAction::Send(packet) => self.send_packet(*noc, outlet, packet)?,
            FabricAction::Close => {
                let closing = self.access(AccessKind::Signal);
                self.fabric().clients[router as usize].last = Some((closing, false));
            }
        }
        Ok(())
    }

    fn chips(&self) -> &'p Chips {
        self.world.placed.chips.as_ref().expect("only a cluster launches kernels that take the fabric")
    }

    fn fabric(&mut self) -> &mut Fabric<'p> {
        self.world.fabric.as_mut().expect("only a cluster launches kernels that take the fabric")
    }

    fn this_chip(&self) -> ChipId {
        self.chips().each[self.task.kernel.chip as usize].0
    }

    fn chip_id(&self, address: &[Reg]) -> Flow<ChipId> {
        let coord = ChipCoord::new(self.number(address[1])?, self.number(address[2])?);
        Ok(ChipId::new(MeshId::new(self.number(address[0])?), coord))
    }

    fn outlet(&mut self, channel: &Channel<Reg>) -> Flow<Outlet> {
        let (tables, here, plane) = (&self.chips().tables, self.this_chip(), self.number(channel.plane)?);
        let side = match Direction::ALL.get(self.number(channel.side)? as usize) {
            Some(side) => *side,
            None => tables.first_hop(here, self.chip_id(&channel.chip)?)?,
        };
        tables.check_plane(plane)?;
        if tables.neighbour(here, side).is_none() {
            let message = format!("{here} has no link on its {side} side in {}", tables.topology());
            return fail(
                Code::NoRoute,
                message,
                "connect only where there is a neighbour; test `fabric.has_neighbour(side)` first",
            );
        }
        Ok((self.fabric().routers.id(here, side, plane), side))
    }

    fn connect(&mut self, (router, side): Outlet, plane: u32) -> Flow {
        let opening = self.access(AccessKind::Signal);
        let earlier = self.fabric().clients[router as usize].last;
        let Some((earlier, is_open)) =
            earlier.filter(|(earlier, is_open)| *is_open || !self.world.channels.is_before(earlier, &self.task.clock))
        else {
            self.fabric().clients[router as usize].last = Some((opening, true));
            return Ok(());
        };
        let message = format!("two connections share the {side} router of plane {plane} on {}", self.this_chip());
        let error = Diagnostic::new(Code::SharedChannel, message)
            .note("a router keeps one client's place in its slots; with two, packets are lost and the fabric hangs")
            .help("give each its own plane, or connect only after a semaphore says that the other has closed");
        let action = if is_open { "connects here" } else { "closes here, but nothing makes that come first" };
        Err(self.world.label_access(error, &earlier, action).into())
    }

    fn destination_of(&self, Route { kind, operands }: &Route<Reg>) -> Flow<Destination> {
        Ok(match RouteKind::ALL[self.number(*kind)? as usize] {
            RouteKind::Rectangle => {
                Destination::Rectangle(self.chip_id(&operands[..3])?, self.chip_id(&operands[3..])?)
            }
            RouteKind::Hops => Destination::Hops(self.number(operands[0])?..self.number(operands[1])?),
            RouteKind::Sparse => Destination::Sparse(self.number(operands[0])?),
        })
    }

    fn send_packet(&mut self, noc: u8, (router, side): Outlet, packet: &Packet<Reg>) -> Flow {
        let tables = &self.chips().tables;
        let targets = tables.targets(self.this_chip(), side, &self.destination_of(&packet.route)?)?;
        if targets.is_empty() {
            return Ok(());
        }
        let source = packet.from.as_ref().map(|from| self.local(from)).transpose()?;
        let chunks = source.as_ref().map(|source| self.chunks(source, &packet.to)).transpose()?.unwrap_or_default();
        let increment = packet.increment.as_ref().map(|increment| self.increment(increment)).transpose()?;
        let clock = self.task.clock.release(self.task.thread);
        let mut arrivals: SmallVec<[Arrival; 2]> = SmallVec::new();
        for chip in targets.iter().map(|chip| tables.number(*chip)) {
            let runs = chunks.iter().map(|(from, to)| self.deliver(router, chip, from, to)).collect::<Flow<_>>()?;
            let signal = increment.map(|increment| self.signal(router, chip, increment, clock.clone())).transpose()?;
            arrivals.push(Arrival { chip, runs, signal });
        }
        let parcels = self.ship(&chunks, &arrivals);
        let command = Command {
            writes: chunks.iter().map(|(from, to)| (to.bank, from.size())).collect(),
            increment: increment.map(|(_, core, _, flush)| (core, flush)),
            cargo: Cargo { arrivals, parcels: parcels.clone() },
        };
        self.time_store_fence();
        let (now, world) = (self.task.timeline.now(), &mut *self.world);
        let sender =
            (&mut world.networks[self.task.kernel.chip as usize], NocId::ALL[usize::from(noc)], self.task.core);
        let Some(fabric) = &mut world.fabric else { return Ok(()) };
        let times = fabric.routers.inject(now, sender, router, targets, command);
        world.follow_routers();
        parcels.for_each(|parcel| world.events.push(times.sent, Event::Send(parcel)));
        self.time_issue(times);
        let (access, _) = self.enqueue(Lane::plain(noc), Traffic::Sources, None, AccessKind::Send, times);
        source.map_or(Ok(()), |source| self.record(&source.run, access))
    }

    /// Both ends of each write of a packet, the far one as it would be on this chip.
    fn chunks(&self, source: &Place, to: &[Far<Reg>]) -> Flow<SmallVec<[(Place, Place); 2]>> {
        let limit = self.chips().tables.topology().max_payload();
        if to.len() > 1 && source.run.count != to.len() as u32 {
            let message = format!("this scatters {} to {} places", fault::count(source.run.count, "page"), to.len());
            return fail(Code::SizeMismatch, message, "give each page one place; cut the payload with `[a..b]`");
        }
        let mut chunks = SmallVec::<[(Place, Place); 2]>::new();
        for (index, far) in (0..).zip(to) {
            let mut from = source.clone();
            if to.len() > 1 {
                from.run = Run { first: source.run.first + index, count: 1, ..from.run };
                from.address += u64::from(index * source.stride);
            }
            let to = match far {
                Far::Core { region, x, y } if matches!(self.binding(region.resource)?, Binding::Buffer(_)) => {
                    Place { bank: Bank::L1(self.core(*x, *y)?), ..self.local(region)? }
                }
                _ => self.far(far)?,
            };
            chunks.extend(self.check_ends(&from, &to, false)?.then_some((from, to)));
        }
        match chunks.iter().map(|(from, _)| from.size()).sum::<u32>() {
            bytes if bytes > limit => fail(
                Code::SizeMismatch,
                format!("this packet has {bytes} bytes of payload, and a slot holds {limit}"),
                "send it in several packets, or raise `Topology::with_max_payload`",
            ),
            _ => Ok(chunks),
        }
    }

    /// The semaphore, core, amount and flush of an increment.
    fn increment(&self, increment: &Increment<Reg>) -> Flow<(usize, Core, u32, bool)> {
        let Binding::Semaphore(semaphore) = self.binding(increment.semaphore)? else { return Err(Halt::Undecided) };
        let core = self.core(increment.x, increment.y)?;
        Ok((semaphore, core, self.number(increment.amount)?, self.number(increment.flush)? != 0))
    }

    /// Records a write to the place on chip number `chip` that `to` is on this one.
    fn deliver(&mut self, router: RouterId, chip: u32, from: &Place, to: &Place) -> Flow<Run> {
        let (placed, chips) = (self.world.placed, self.chips());
        let (area, is_set_aside) = match (self.world.memory.tensor_of(to.run.area), to.bank) {
            (None, Bank::L1(core)) => {
                let buffer = to.run.area as usize % placed.buffers.len();
                (self.buffer_on(chip, core, buffer)?, false)
            }
            (here, _) => {
                let index = here.unwrap_or_default() % chips.unlike.len();
                if let Some(odd) = chips.unlike[index] {
                    let name = &placed.tensors[index].name;
                    let message =
                        format!("this writes `{name}` on another chip, but on {odd} it is laid out differently");
                    return fail(Code::Shape, message, "give it one shape, format and placement on all chips");
                }
                let tensor = chip as usize * chips.unlike.len() + index;
                if placed.tensors[tensor].access == ir::Access::Input {
                    let message =
                        format!("this writes {}, which that chip takes as an `Input`", placed.tensor_name(tensor));
                    return fail(Code::TensorAccess, message, "make it an `Output` or `InOut` of a kernel there");
                }
                self.check_address(here.unwrap_or_default(), tensor)?;
                (self.world.memory.tensor_area(tensor), placed.tensors[tensor].raw.is_persistent)
            }
        };
        let run = Run { area, ..to.run.clone() };
        if !is_set_aside {
            self.check_started(router, chip, &run)?;
        }
        let access = self.join_stream(router, chip, None);
        self.check_remote_write(&run);
        self.record(&run, access)?;
        self.carry_marks(&from.run, &run, true);
        Ok(run)
    }

    /// A packet carries the address that a tensor has on the sender's chip.
    fn check_address(&self, ours: usize, theirs: usize) -> Flow {
        let placed = self.world.placed;
        let [here, there] = [ours, theirs].map(|tensor| placed.tensors[tensor].raw.address());
        if here == there {
            return Ok(());
        }
        let name = placed.tensor_name(theirs);
        fail(
            Code::RemoteAddress,
            format!("this writes {name} at {here:#x}, its address on this chip, but there it is at {there:#x}"),
            "allocate it with `Cluster::alloc_as`, or allocate and drop the same tensors in the same order on all chips",
        )
    }

    fn check_started(&mut self, router: RouterId, chip: u32, run: &Run) -> Flow {
        let (id, cores) = &self.chips().each[chip as usize];
        if self.fabric().greeted.contains(&(router, chip)) {
            return Ok(());
        } else if (cores.start * CORE_THREADS..cores.end * CORE_THREADS).any(|thread| self.task.clock.get(thread) > 0) {
            self.fabric().greeted.insert((router, chip));
            return Ok(());
        }
        let message =
            format!("this writes {} before {id} is known to have started", self.world.cell_name(run.area, run.first));
        let error = Diagnostic::new(Code::EarlyWrite, message)
            .note("chips start at different times, and that one may still be using the memory for its last launch")
            .help("wait for a semaphore that it increments first, or write to a tensor that has `set_persistent`");
        Err(error.into())
    }

    /// Adds a write, or an increment of the semaphore with this index, to those that go from a router to a chip.
    fn join_stream(&mut self, router: RouterId, chip: u32, semaphore: Option<u32>) -> Access {
        let kind = if semaphore.is_some() { AccessKind::Signal } else { AccessKind::Arrive };
        let world = &mut *self.world;
        let streams = &mut world.fabric.as_mut().expect("a packet has a fabric").streams;
        let channel =
            streams.get(&(router, chip, semaphore)).and_then(Access::channel).unwrap_or_else(|| world.channels.add());
        let access = Access { thread: self.task.thread, stamp: world.channels.stamp(channel), loc: self.loc, kind };
        streams.insert((router, chip, semaphore), access);
        access
    }

    /// Records an increment on chip number `chip`. Returns the semaphore's index there, and the amount.
    fn signal(
        &mut self,
        router: RouterId,
        chip: u32,
        (semaphore, core, amount, flush): (usize, Core, u32, bool),
        clock: Clock,
    ) -> Flow<(u32, u32)> {
        let position = self.position_on(chip, core, &self.world.placed.semaphores[semaphore])?;
        let index = self.world.semaphore_index(position, semaphore);
        let access = self.join_stream(router, chip, Some(index));
        let writes = self.fabric().streams.get(&(router, chip, None)).copied().filter(|_| flush);
        let channels = writes.iter().chain([&access]).filter_map(Access::channel);
        let behind = channels.map(|channel| self.world.channels.mark(channel)).collect();
        self.record_signal(index, Signal { change: Change::Add(amount), access, clock, behind })?;
        Ok((index, amount))
    }

    /// Moves a packet's bytes now or, under a shuffled schedule, makes a parcel of each chunk.
    fn ship(&mut self, chunks: &[(Place, Place)], arrivals: &[Arrival]) -> std::ops::Range<u32> {
        let (first, world) = (self.world.parcels.len() as u32, &mut *self.world);
        for (index, (from, _)) in chunks.iter().enumerate() {
            let targets = arrivals.iter().map(|arrival| &arrival.runs[index]);
            if world.events.is_shuffled() {
                world.parcels.push(Parcel::new(from.run.clone(), targets.cloned().collect()));
            } else {
                targets.for_each(|to| world.memory.copy(&from.run, to, &mut world.math));
            }
        }
        first..world.parcels.len() as u32
    }
}
