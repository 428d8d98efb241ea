//! Accesses that nothing orders.

use tt_kernel_ir::ir::Barrier;
use tt_kernel_ir::{Code, Diagnostic, TransferEnd};

use crate::engine::address::AreaId;
use crate::engine::setup::Setup;
use crate::engine::state::SemaphoreAt;
use crate::order::{Access, AccessKind, Change, Race};

pub(in crate::engine) fn verb(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Load => "loads from",
        AccessKind::Store => "stores to",
        AccessKind::Unpack => "unpacks",
        AccessKind::Pack => "packs to",
        AccessKind::Accumulate => "adds to",
        AccessKind::Fetch => "reads",
        AccessKind::Fill => "fills",
        AccessKind::Send => "sends",
        AccessKind::Deliver | AccessKind::Arrive => "writes",
        AccessKind::Signal => "signals",
    }
}

/// A kernel `verb`s a page that one of its own transfers is still using.
#[cold]
pub(in crate::engine) fn in_flight(
    setup: &Setup<'_>,
    area: AreaId,
    cell: u32,
    verb: &str,
    transfer: &Access,
) -> Diagnostic {
    let end = transfer.kind.transfer_end().expect("only a transfer outlasts the call that makes it");
    let doing = match end {
        TransferEnd::WriteSource | TransferEnd::PacketSource => "sending",
        TransferEnd::ReadSource => "reading",
        TransferEnd::WriteTarget | TransferEnd::IncrementTarget => "writing",
        TransferEnd::ReadTarget => "filling",
    };
    let barriers = [Barrier::Read, Barrier::Flush, Barrier::Write, Barrier::Atomic];
    let enough = barriers.into_iter().filter(|barrier| end.is_freed_by(*barrier));
    let calls: Vec<_> = enough.map(|barrier| format!("`noc.{}()`", barrier.method())).collect();
    let name = &setup.function_of(transfer.thread).name;
    let page = setup.cell_name(area, cell);
    let error = Diagnostic::new(end.code(), format!("`{name}` {verb} {page} while a transfer is still {doing} it"))
        .help(format!("call {} between the two", calls.join(" or ")));
    setup.label_access(error, transfer, "starts the transfer here")
}

#[cold]
pub(in crate::engine) fn data_race(
    setup: &Setup<'_>,
    area: AreaId,
    cell: u32,
    later: &Access,
    earlier: &Access,
) -> Diagnostic {
    let page = setup.cell_name(area, cell);
    let first = setup.task_name(earlier.thread);
    let second = setup.task_name(later.thread);
    let does = verb(earlier.kind);
    let message = match verb(later.kind) {
        same if same == does => format!("{second} {does} {page}, and so does {first}, in no fixed order"),
        other => format!("{second} {other} {page}, and {first} {does} it, in no fixed order"),
    };
    let help = match (earlier.kind, later.kind) {
        (AccessKind::Deliver, AccessKind::Deliver) if earlier.thread == later.thread => {
            "the two take different routes; call `noc.write_barrier()` between them"
        }
        (AccessKind::Pack, _) if earlier.thread.kernel() == later.thread => {
            "the unpacker runs ahead of the packer; pass intermediate results through a `Local` buffer"
        }
        (AccessKind::Arrive, _) | (_, AccessKind::Arrive) => {
            "send only once the other chip has said that the page is free, and follow the data with an `increment`\n\
             on the same connection: one that is `unflushed`, or on another plane or side, can overtake it"
        }
        (AccessKind::Deliver, AccessKind::Deliver) => {
            "give each core its own pages; if both must write, order them with a barrier and a semaphore"
        }
        (AccessKind::Deliver, _) | (_, AccessKind::Deliver) => {
            "the writer must wait until the other is done with the page, and signal only once its data cannot be overtaken:\n\
             an `increment` needs a `write_barrier` first, not a `flush`, and a `multicast_set` the rectangle of its data"
        }
        _ => {
            "let one kernel finish, barrier included, and then tell the other through a semaphore or a circular buffer;\n\
             to wait for another kernel, use one of those and not a loop over `load`"
        }
    };
    let error = Diagnostic::new(Code::DataRace, message)
        .note("this schedule may have been lucky; on a card either can come first");
    setup.label_access(error, earlier, &format!("{does} it here")).help(help)
}

/// A race on a semaphore, found at the operation `found`.
pub(in crate::engine) fn semaphore_race(setup: &Setup<'_>, at: SemaphoreAt, race: Race, found: &Access) -> Diagnostic {
    let action = |change| match change {
        Change::Set(value) => format!("sets it to {value}"),
        Change::Add(amount) if (amount as i32) < 0 => format!("subtracts {}", amount.wrapping_neg()),
        Change::Add(amount) => format!("adds {amount}"),
    };
    let (problem, help, sides) = match race {
        Race::Erases { set, other, change: change @ Change::Add(_) } => (
            "a `set` can erase an increment".into(),
            "count up and wait with `wait_min`, or make the sender wait until the reset is done",
            [(set, "sets it".into()), (other, action(change))],
        ),
        Race::Erases { set, other, change } => (
            "two sets can land in either order".into(),
            "reset a flag before telling the sender to go on, and let one kernel at a time set it",
            [(set, "sets it".into()), (other, action(change))],
        ),
        Race::Misses { wait, predicate, other, change } => (
            format!("the value {} can be gone before a wait has seen it", predicate.value),
            "check that the wait counts every core that signals; if so, wait with `wait_min` on a value that only\n\
             grows, or make the sender wait for an answer",
            [(wait, "waits for it".into()), (other, action(change))],
        ),
    };
    let name = &setup.placed.semaphores[at.semaphore];
    let core = setup.placed.core_name(at.core);
    let error = Diagnostic::new(Code::SemaphoreRace, format!("on the semaphore `{name}` of core {core}, {problem}"))
        .note("nothing orders the two, so on a card this can hang");
    let (other, action): &(Access, String) = &sides[usize::from(sides[0].0 == *found)];
    setup.label_access(error, other, &format!("{action} here")).help(help)
}
