//! What a NoC's command buffers keep from one transfer for the next.
//!
//! Each NoC has a state for reads and one for writes. A transfer that uses the state gives only its two addresses, so on
//! a card a wrong state silently moves other bytes. Any other transfer through the same command buffer overwrites it.

use tt_kernel_ir::ir::{Function, Loc, TransferWay};
use tt_kernel_ir::{Code, Diagnostic, NocId};

use crate::memory::Bank;

/// What a stateful transfer leaves out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) struct Command {
    pub far: Bank,
    pub bytes: u32,
    pub virtual_channel: u8,
}

#[derive(Clone, Copy, Default)]
struct CommandBuffer {
    /// The last state that was set, and where.
    state: Option<(Command, Loc)>,
    /// The last transfer since then that did not use it.
    overwritten_at: Option<Loc>,
}

/// By NoC, for reads and for writes.
#[derive(Default)]
pub(in crate::engine) struct CommandBuffers([[CommandBuffer; 2]; 2]);

impl CommandBuffers {
    pub fn set(&mut self, noc: NocId, way: TransferWay, command: Command, loc: Loc) {
        self.0[noc.index()][way as usize] = CommandBuffer { state: Some((command, loc)), overwritten_at: None };
    }

    #[inline(always)]
    pub fn overwrite(&mut self, noc: NocId, way: TransferWay, loc: Loc) {
        self.0[noc.index()][way as usize].overwritten_at = Some(loc);
    }

    /// Checks that the state is what a transfer of `function` takes it to be.
    pub fn check(&self, noc: NocId, way: TransferWay, wanted: Command, function: &Function) -> Result<(), Diagnostic> {
        let CommandBuffer { state, overwritten_at } = self.0[noc.index()][way as usize];
        let verb = way.verb();
        let error = |problem: String| Diagnostic::new(Code::WrongState, format!("this {verb} {problem}"));
        let Some((set, set_at)) = state else {
            let error = error(format!("uses the state of {noc}, which the kernel has not set"));
            return Err(error.help(format!("call `set_{verb}_state` first")));
        };
        if let Some(loc) = overwritten_at {
            let error = error(format!("uses the state of {noc}, which another transfer has overwritten"))
                .help(format!("call `set_{verb}_state` again after that transfer"));
            return Err(function.label(error, loc, "the state is overwritten here"));
        }
        let problem = if wanted.far != set.far {
            format!("is meant for {}, but the state is for {}", describe(wanted.far), describe(set.far))
        } else if wanted.bytes != set.bytes {
            format!("is of {} bytes, but the state is for {}", wanted.bytes, set.bytes)
        } else if wanted.virtual_channel != set.virtual_channel {
            format!("is on virtual channel {}, but the state is for {}", wanted.virtual_channel, set.virtual_channel)
        } else {
            return Ok(());
        };
        let error = error(problem).help(format!("call `set_{verb}_state` again, or use a plain `{verb}`"));
        Err(function.label(error, set_at, "the state is set here"))
    }
}

fn describe(bank: Bank) -> String {
    match bank {
        Bank::Dram(bank) => format!("DRAM bank {bank}"),
        Bank::L1(core) => format!("core {core}"),
    }
}
