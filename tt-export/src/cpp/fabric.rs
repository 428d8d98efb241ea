//! Connections and packets, as calls of `ttk::Fabric`.

use tt_kernel_ir::Direction;
use tt_kernel_ir::ir::{Channel, Expr, FabricAction, FabricOp, Increment, Packet, Region, Route, RouteKind};

use super::{Printer, Use};

/// The NoC on which a router writes, and so the one whose addresses a packet has.
const ROUTER_NOC: Option<u8> = Some(1);

impl Printer<'_> {
    pub(super) fn fabric(&mut self, FabricOp { noc, channel, action }: &FabricOp<Expr>) {
        self.need(Use::Fabric);
        self.need(Use::Header("ttk/fabric.hpp"));
        let fabric = self.prologue_names.fabric.clone();
        let channel = self.channel(channel);
        let on_noc = self.named_noc(*noc).map(|noc| format!("</*noc=*/{noc}>")).unwrap_or_default();
        match action {
            FabricAction::Connect => self.call(&format!("{fabric}.connect{on_noc}"), &[channel]),
            FabricAction::Close => self.call(&format!("{fabric}.close{on_noc}"), &[channel]),
            FabricAction::Slot => unreachable!("the pass `checks` drops it, since each send waits for its slot"),
            FabricAction::Send(packet) => {
                let (method, message) = self.message(packet);
                let arguments = [channel, self.route(&packet.route)].into_iter().chain(message);
                self.on_noc(&format!("{fabric}.{method}"), arguments.collect(), *noc);
            }
        }
    }

    fn channel(&self, Channel { side, chip: [_, row, column], plane }: &Channel<Expr>) -> String {
        let known = side.constant().and_then(|side| Direction::ALL.get(usize::try_from(side).ok()?));
        let side = known.map_or_else(|| self.expr(side), |direction| format!("ttk::{direction:?}"));
        let arguments = [side, self.expr(plane)].into_iter().chain(self.up_to_last_used([row, column]));
        format!("{}.channel({})", self.prologue_names.fabric, arguments.collect::<Vec<_>>().join(", "))
    }

    fn route(&self, Route { kind, operands }: &Route<Expr>) -> String {
        let known = kind.constant().and_then(|kind| RouteKind::ALL.get(usize::try_from(kind).ok()?));
        let kind = known.map_or_else(|| self.expr(kind), |kind| format!("ttk::Route::{kind:?}"));
        let arguments = [kind].into_iter().chain(self.up_to_last_used(operands.each_ref()));
        format!("ttk::Route({})", arguments.collect::<Vec<_>>().join(", "))
    }

    /// Arguments whose default is 0, without those at the end that are.
    fn up_to_last_used<const N: usize>(&self, operands: [&Expr; N]) -> Vec<String> {
        let used = operands.iter().rposition(|operand| operand.constant() != Some(0)).map_or(0, |last| last + 1);
        operands[..used].iter().map(|operand| self.expr(operand)).collect()
    }

    /// The method that sends a packet, and its arguments after the route.
    fn message(&self, Packet { from, to, increment, .. }: &Packet<Expr>) -> (&'static str, Vec<String>) {
        let increment = increment.as_ref().map(|increment| self.increment(increment));
        let Some(from) = from else {
            return ("increment", increment.expect("a packet without a payload increments").into());
        };
        let targets: Vec<_> = to.iter().map(|to| self.far_on(to, ROUTER_NOC)).collect();
        if let [target] = &targets[..] {
            let method = if increment.is_some() { "write_then_increment" } else { "write" };
            let write = [self.address(from), target.clone(), self.payload_bytes(from)];
            return (method, write.into_iter().chain(increment.into_iter().flatten()).collect());
        }
        let bytes = self.bytes(&Region { count: Expr::u32(1), ..from.clone() });
        let stride = format!("/*stride=*/{}", self.kernel.pages(&from.resource).stride);
        ("scatter", vec![self.address(from), format!("{{{}}}", targets.join(", ")), bytes, stride])
    }

    /// The span of no rows is not defined, and a packet may increment all the same.
    fn payload_bytes(&self, from: &Region<Expr>) -> String {
        let may_be_empty = [&from.count, &from.len].into_iter().filter(|size| !self.kernel.always(size, |it| it > 0));
        let tests: Vec<_> = may_be_empty.map(|size| format!("({}) > 0", self.expr(size))).collect();
        if tests.is_empty() { self.bytes(from) } else { format!("{} ? {} : 0", tests.join(" && "), self.bytes(from)) }
    }

    fn increment(&self, Increment { semaphore, x, y, amount, flush }: &Increment<Expr>) -> [String; 3] {
        let address = format!("get_semaphore({})", self.expr(semaphore));
        [self.on_core(x, y, address, ROUTER_NOC), self.expr(amount), format!("/*flush=*/{}", self.expr(flush))]
    }
}
