//! The wording of the mistakes between kernels, which the launch and the compile-time checks share.

use tt_kernel_ir::ir::{Barrier, Function, Side};
use tt_kernel_ir::{Code, Diagnostic, TransferEnd};

use crate::{Access, AccessKind, Change, CoreId, Race, Thread, WrongCursor};

/// The user's names for the kernels and cores of a launch.
pub trait Names {
    fn function(&self, thread: Thread) -> &Function;

    /// `(1, 2)`, or `(1, 2) of chip [0, 1]`.
    fn core_name(&self, core: CoreId) -> String;

    /// `` `reader` on core (1, 2) ``.
    fn task_name(&self, thread: Thread) -> String {
        format!("`{}` on core {}", self.function(thread).name, self.core_name(thread.core()))
    }

    /// Adds the line of another thread's access, or of an earlier one of this thread.
    fn label_access(&self, error: Diagnostic, access: &Access, action: &str) -> Diagnostic {
        let text = format!("{} {action}", self.task_name(access.thread));
        self.function(access.thread).label(error, access.loc, text)
    }
}

pub fn verb(kind: AccessKind) -> &'static str {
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
pub fn in_flight(names: &dyn Names, page: &str, verb: &str, transfer: &Access) -> Diagnostic {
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
    let name = &names.function(transfer.thread).name;
    let error = Diagnostic::new(end.code(), format!("`{name}` {verb} {page} while a transfer is still {doing} it"))
        .help(format!("call {} between the two", calls.join(" or ")));
    names.label_access(error, transfer, "starts the transfer here")
}

#[cold]
pub fn data_race(names: &dyn Names, page: &str, later: &Access, earlier: &Access) -> Diagnostic {
    let first = names.task_name(earlier.thread);
    let second = names.task_name(later.thread);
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
    names.label_access(error, earlier, &format!("{does} it here")).help(help)
}

/// A race on a semaphore, found at the operation `found`.
pub fn semaphore_race(names: &dyn Names, (name, core): (&str, CoreId), race: Race, found: &Access) -> Diagnostic {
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
        Race::Load { load, other, change } => (
            "what a `load` gives depends on when a signal lands".into(),
            "load it after a wait that needs every signal so far, and let the next sender wait for an answer;\n\
             to poll, use `wait_min` or `wait_field`",
            [(load, "loads it".into()), (other, action(change))],
        ),
        Race::Carries { wait, field, other, change } => (
            format!("an increment can carry into or out of {field} before a wait has seen it"),
            "give each counter enough bits for all of its increments",
            [(wait, "waits for it".into()), (other, action(change))],
        ),
    };
    let outcome = if matches!(race, Race::Load { .. }) { "either can come first" } else { "this can hang" };
    let core = names.core_name(core);
    let error = Diagnostic::new(Code::SemaphoreRace, format!("on the semaphore `{name}` of core {core}, {problem}"))
        .note(format!("nothing orders the two, so on a card {outcome}"));
    let (other, action): &(Access, String) = &sides[usize::from(sides[0].0 == *found)];
    names.label_access(error, other, &format!("{action} here")).help(help)
}

pub fn wrong_cursor(names: &dyn Names, (name, core): (&str, CoreId), depth: u32, wrong: WrongCursor) -> Diagnostic {
    let WrongCursor { side, ours, theirs, .. } = wrong;
    let core = names.core_name(core);
    let [assumed, real] = [ours, theirs].map(|total| total % u64::from(depth));
    let (verb, past) = if side == Side::Back { ("push", "pushed") } else { ("pop", "popped") };
    let message = format!("this takes `{name}` to be at slot {assumed} on core {core}, where it is at slot {real}");
    Diagnostic::new(Code::RemoteCursor, message)
        .note(format!(
            "a remote page counts from this core's cursor; this core has {past} {ours}, and that one {theirs}"
        ))
        .help(format!(
            "{verb} as many pages on both cores before the handshake, or exchange the data through a `Scratch`"
        ))
}

/// A transfer or signal to the buffer or semaphore `name` of a core that the launch lacks.
pub fn not_in_launch(core: &str, name: &str) -> Diagnostic {
    Diagnostic::new(
        Code::MissingOnCore,
        format!("this reaches core {core}, which is not in the launch and so has no `{name}`"),
    )
    .help("address only cores of the launch, or launch on that core too; `when` can leave it idle")
}

/// A write to `page` on another chip, which nothing has heard from.
pub fn early_write(page: &str, chip: &str) -> Diagnostic {
    Diagnostic::new(Code::EarlyWrite, format!("this writes {page} before {chip} is known to have started"))
        .note("chips start at different times, and that one may still be using the memory for its last launch")
        .help("wait for a semaphore that it increments first, or write to a tensor that has `set_persistent`")
}

/// The `last` packet of a stream to `chip`, for which no kernel there waits.
pub fn not_received(chip: &str, last: &Access) -> Diagnostic {
    let (what, help) = if last.kind == AccessKind::Signal {
        ("increment", "make a kernel there wait for every increment that is sent to it")
    } else {
        ("write", "follow the last write with an `increment` on the same connection, and wait for that there")
    };
    Diagnostic::new(Code::ExitInFlight, format!("{chip} can end its launch before this {what} lands"))
        .note("the fabric acknowledges nothing, so it could land in the middle of that chip's next launch")
        .help(help)
}
