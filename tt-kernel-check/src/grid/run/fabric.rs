//! Packets to other chips. A router always has room, and delivers at once.

use tt_kernel_ir::ir::{Channel, FabricAction, FabricOp, Far, Increment, Packet, Region, Route, RouteKind};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{ChipCoord, Code, Diagnostic, Direction, fault};
use tt_kernel_order::{Change, CoreId, Signal, Site, Via, wording};

use super::{Flow, Halt, Run, Task, noc_id};
use crate::grid::launch::Mesh;
use crate::grid::model::MemoryKind;

/// A chip, one of its sides, and a plane.
pub(super) type Router = (usize, Direction, u32);

/// A launch on other chips may well have what this one lacks.
fn needs_other_chips<T>(what: &str) -> Flow<T> {
    Err(Halt::Unfit(Diagnostic::new(Code::NoRoute, format!("the small meshes of the check lack this {what}")).into()))
}

impl<'a> Run<'a> {
    pub(super) fn fabric_effect(&mut self, task: &mut Task<'a>, op: &FabricOp<Reg>) -> Flow {
        task.ports.check_no_link("uses the fabric").map_err(Halt::Fault)?;
        match &op.action {
            FabricAction::Connect => self.router(task, &op.channel).map(drop),
            FabricAction::Slot | FabricAction::Close => Ok(()),
            FabricAction::Send(packet) => {
                let router = self.router(task, &op.channel)?;
                self.send_packet(task, Via::plain(noc_id(op.noc)), router, packet)
            }
        }
    }

    /// The chip that three operands name: its mesh, row and column.
    fn named_chip(&self, task: &Task<'a>, address: &[Reg]) -> Flow<ChipCoord> {
        let chip = ChipCoord::new(task.number(address[1])?, task.number(address[2])?);
        let mesh = self.launch.mesh;
        let exists = task.number(address[0])? == 0 && chip.row < mesh.rows && chip.column < mesh.columns;
        if exists { Ok(chip) } else { needs_other_chips("chip") }
    }

    fn router(&self, task: &Task<'a>, channel: &Channel<Reg>) -> Flow<Router> {
        let chip = self.chip_of(task.thread.core());
        let here = self.launch.mesh.chip(chip);
        let plane = task.number(channel.plane)?;
        let side = match Direction::ALL.get(task.number(channel.side)? as usize) {
            Some(side) => *side,
            None => match self.named_chip(task, &channel.chip)? {
                to if to.column > here.column => Direction::East,
                to if to.column < here.column => Direction::West,
                to if to.row > here.row => Direction::South,
                to if to.row < here.row => Direction::North,
                _ => return needs_other_chips("way"),
            },
        };
        if plane >= Mesh::PLANES {
            return needs_other_chips("plane");
        } else if self.launch.mesh.neighbour(here, side).is_none() {
            let error = Diagnostic::new(Code::NoRoute, format!("chip {here} has no link on its {side} side"))
                .help("connect only where there is a neighbour; test `fabric.has_neighbour(side)` first");
            return Err(Halt::Fault(error.into()));
        }
        Ok((chip, side, plane))
    }

    fn targets(
        &self,
        task: &Task<'a>,
        (chip, side, _): Router,
        Route { kind, operands }: &Route<Reg>,
    ) -> Flow<Vec<usize>> {
        let mesh = self.launch.mesh;
        let here = mesh.chip(chip);
        let kind = RouteKind::ALL[task.number(*kind)? as usize];
        if kind == RouteKind::Rectangle {
            let first = self.named_chip(task, &operands[..3])?;
            let last = self.named_chip(task, &operands[3..])?;
            let is_between = |at: u32, a: u32, b: u32| (a.min(b)..=a.max(b)).contains(&at);
            let is_inside = |it: &ChipCoord| {
                *it != here
                    && is_between(it.row, first.row, last.row)
                    && is_between(it.column, first.column, last.column)
            };
            return Ok(mesh.chips().filter(is_inside).map(|chip| mesh.index(chip)).collect());
        }
        let first = task.number(operands[0])?;
        let end =
            if kind == RouteKind::Hops { task.number(operands[1])? } else { u32::BITS - first.leading_zeros() + 1 };
        if kind == RouteKind::Hops && first >= end {
            return Ok(Vec::new());
        }
        let mut at = here;
        let mut targets = Vec::new();
        for hop in 1..end {
            let Some(next) = mesh.neighbour(at, side).filter(|next| *next != here) else {
                let message = format!(
                    "this goes {} {side} of chip {here}, which has {} that way",
                    fault::count(end - 1, "hop"),
                    fault::count(hop - 1, "other chip")
                );
                let error =
                    Diagnostic::new(Code::NoRoute, message).help("count hops from `fabric.chip()` and the mesh's size");
                return Err(Halt::Fault(error.into()));
            };
            at = next;
            let is_wanted = if kind == RouteKind::Hops { hop >= first } else { first >> (hop - 1) & 1 == 1 };
            targets.extend(is_wanted.then(|| mesh.index(at)));
        }
        Ok(targets)
    }

    fn send_packet(&mut self, task: &mut Task<'a>, via: Via, router: Router, packet: &Packet<Reg>) -> Flow {
        let targets = self.targets(task, router, &packet.route)?;
        if targets.is_empty() {
            return Ok(());
        }
        self.trace.exercised.insert((task.kernel, task.loc));
        self.trace.has_contact = true;
        let site = Site { thread: task.thread, loc: task.loc };
        let clock = task.clocks.release();
        let is_empty = |from: &Region<Reg>| [from.count, from.len].iter().any(|it| task.machine.number(*it) == Some(0));
        let writes = if packet.from.as_ref().is_some_and(is_empty) { &[][..] } else { &packet.to };
        for chip in targets {
            self.charge();
            for far in writes {
                self.write_on_chip(task, router, chip, far)?;
            }
            let Some(Increment { semaphore, x, y, amount, flush }) = packet.increment else { continue };
            let id = self.semaphore(task, semaphore)?;
            let change = Change::Add(task.number(amount)?);
            let Some(core) = self.reach(task, chip, self.core(task, x, y)?, self.grid.semaphores[id]) else { continue };
            let access = self.fabric.add(&mut self.channels, router, chip, Some((core, id)), site);
            let behind = self.fabric.behind(&mut self.channels, (router, chip), &access, task.number(flush)? != 0);
            self.land(core, id, Signal { change, access, clock: clock.clone(), behind });
        }
        packet.from.as_ref().map_or(Ok(()), |from| self.add_source(task, via, from))
    }

    fn write_on_chip(&mut self, task: &Task<'a>, router: Router, chip: usize, far: &Far<Reg>) -> Flow {
        let extent = match *far {
            Far::Core { ref region, x, y } => self.remote(task, region, (chip, self.core(task, x, y)?), false)?,
            Far::Page { tensor, page, offset, len } => self.tensor_page(task, chip, [tensor, page, offset, len]),
            Far::Local(_) | Far::Bank { .. } => None,
        };
        // Only the launch knows whether a tensor is persistent, and so may be written at any time.
        let buffer = extent
            .as_ref()
            .filter(|it| matches!(self.grid.memories[it.memory].kind, MemoryKind::Ring | MemoryKind::Scratch));
        let [first, end] = [chip, chip + 1].map(|chip| CoreId::new(chip * self.launch.cores.len()));
        if let Some(buffer) = buffer.filter(|_| self.is_ordered)
            && !self.fabric.knows_started(router, chip, &(first..end), &task.clocks.main)
        {
            let page = self.page_name(buffer.core, buffer.memory, buffer.pages.start);
            self.report(
                task.thread,
                task.loc,
                wording::early_write(&page, &format!("chip {}", self.launch.mesh.chip(chip))),
            );
        }
        let access =
            self.fabric.add(&mut self.channels, router, chip, None, Site { thread: task.thread, loc: task.loc });
        self.record(task, extent, access);
        Ok(())
    }
}
