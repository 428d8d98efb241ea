//! A program while it is being built.

use std::cell::RefCell;
use std::panic::Location;

use tt_kernel_ir::ir::Role;
use tt_kernel_ir::program::Limits;
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::Type;
use tt_kernel_ir::{Code, Diagnostic};

use super::operand::Term;
use super::parts::{BufferPart, KernelPart, Parts};
use super::recorder::{Record, Recorder, ValueId};
use super::{Body, BuiltProgram, Caller, Operand, Recorded, Value, check_name, label, mistake, running};
use crate::__private::{SharedKernel, with_deep_stack};

/// The deepest that loops, branches and formulas nest. Every pass recurses over them.
const MAX_NESTING: usize = 48;

/// Collects the buffers and kernels of a program. [`build`](Self::build) checks them.
pub struct ProgramBuilder(RefCell<Progress>);

struct Progress {
    parts: Parts,
    /// The functions whose closures are running, innermost last.
    open: Vec<OpenFunction>,
    nesting: usize,
    /// The first mistake. Nothing is recorded after it.
    error: Option<Diagnostic>,
}

/// What a function is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Kernel(Role),
    /// A `when`.
    Condition,
    Requirement,
    /// The depth or width of a buffer.
    Size,
}

pub(super) struct OpenFunction {
    pub(super) recorder: Recorder,
    pub(super) purpose: Purpose,
    pub(super) attributes: Attributes,
    /// The arguments that it takes, each with whether it differs from core to core.
    pub(super) arguments: Vec<(String, bool)>,
}

#[derive(Default)]
pub(super) struct Attributes {
    pub(super) when: Option<Record>,
    pub(super) requires: Vec<Record>,
    pub(super) allowed: Vec<Code>,
}

impl ProgramBuilder {
    /// Starts a program, whose kernels meet in the buffers and semaphores that they name alike.
    #[track_caller]
    pub fn new(name: &str) -> Self {
        Self::start(name, true)
    }

    /// Starts one kernel that stands alone. Each launch gives it a [`BufferDef`](crate::BufferDef) or a
    /// [`SemaphoreDef`](crate::SemaphoreDef) for each buffer and semaphore.
    #[track_caller]
    pub fn standalone(name: &str) -> Self {
        Self::start(name, false)
    }

    #[track_caller]
    fn start(name: &str, wired_by_name: bool) -> Self {
        let caller = Location::caller();
        let parts = Parts {
            name: name.into(),
            caller,
            wired_by_name,
            kernels: Vec::new(),
            buffers: Vec::new(),
            attributes: Attributes::default(),
            arguments: Vec::new(),
            limits: Limits::default(),
        };
        let error = check_name(name).err().map(|error| label(*error, caller));
        Self(RefCell::new(Progress { parts, open: Vec::new(), nesting: 0, error }))
    }

    /// Declares a buffer of `depth` tiles. A kernel that takes it as an `Option` gets `None` if that is 0.
    #[track_caller]
    pub fn buffer(&self, name: &str, depth: u32) {
        self.buffer_with(name, |f| f.constant(depth));
    }

    /// Declares a buffer of tiles whose depth follows from the arguments of each launch.
    #[track_caller]
    pub fn buffer_with<'p>(&'p self, name: &str, depth: impl FnOnce(Body<'p>) -> Value<'p>) {
        if let Some(depth) = self.formula(Purpose::Size, Box::new(depth)) {
            self.0.borrow_mut().parts.buffers.push(BufferPart::new(name, depth, None));
        }
    }

    /// Declares a buffer of `depth` rows of `width` elements.
    #[track_caller]
    pub fn row_buffer(&self, name: &str, depth: u32, width: u32) {
        self.row_buffer_with(name, |f| f.constant(depth), |f| f.constant(width));
    }

    /// Declares a buffer of rows whose depth and width follow from the arguments of each launch.
    #[track_caller]
    pub fn row_buffer_with<'p>(
        &'p self,
        name: &str,
        depth: impl FnOnce(Body<'p>) -> Value<'p>,
        width: impl FnOnce(Body<'p>) -> Value<'p>,
    ) {
        let depth = self.formula(Purpose::Size, Box::new(depth));
        let width = self.formula(Purpose::Size, Box::new(width));
        if let (Some(depth), Some(width)) = (depth, width) {
            self.0.borrow_mut().parts.buffers.push(BufferPart::new(name, depth, Some(width)));
        }
    }

    /// Makes the buffer `name` share the memory of `other`, as `shares` does.
    #[track_caller]
    pub fn share_memory(&self, name: &str, other: &str) {
        self.edit_buffer(name, |buffer| buffer.shares = Some(other.into()));
    }

    /// Lets the ends of the buffer `name` move by some elements, as `slack` does.
    #[track_caller]
    pub fn slack<'p>(&'p self, name: &str, elements: impl FnOnce(Body<'p>) -> Value<'p>) {
        let slack = self.formula(Purpose::Size, Box::new(elements));
        self.edit_buffer(name, |buffer| buffer.slack = slack);
    }

    #[track_caller]
    fn edit_buffer(&self, name: &str, edit: impl FnOnce(&mut BufferPart)) {
        let progress = &mut *self.0.borrow_mut();
        if let Some(buffer) = progress.parts.buffers.iter_mut().find(|buffer| buffer.name == name) {
            return edit(buffer);
        }
        let message = format!("the buffer `{name}` is not declared");
        let error = mistake(Code::Declaration, message, "declare it first, with `buffer` or `row_buffer`");
        progress.error.get_or_insert(label(*error, Location::caller()));
    }

    /// States what must hold on every core, as `#[requires]` does.
    #[track_caller]
    pub fn requires<'p>(&'p self, condition: impl FnOnce(Body<'p>) -> Value<'p>) {
        let condition = self.formula(Purpose::Requirement, Box::new(condition));
        self.0.borrow_mut().parts.attributes.requires.extend(condition);
    }

    /// Leaves the errors with this code to the launch.
    pub fn allow(&self, code: Code) {
        self.0.borrow_mut().parts.attributes.allowed.push(code);
    }

    /// Names the board that the checks assume, such as `"n150"`, in place of the largest.
    #[track_caller]
    pub fn board(&self, name: &str) {
        self.change_limits(|limits| limits.on_board(name));
    }

    /// Gives the largest grid of cores that the checks assume.
    #[track_caller]
    pub fn grid(&self, width: u32, height: u32) {
        self.change_limits(|limits| limits.on_grid(width, height));
    }

    #[track_caller]
    fn change_limits(&self, change: impl FnOnce(Limits) -> Result<Limits, String>) {
        let mut progress = self.0.borrow_mut();
        let changed =
            change(progress.parts.limits).map_err(|problem| Diagnostic::new(Code::Declaration, problem).into());
        if let Some(limits) = progress.attempt(Location::caller(), |_| changed) {
            progress.parts.limits = limits;
        }
    }

    /// Adds a reader.
    #[track_caller]
    pub fn reader<'p>(&'p self, name: &str, body: impl FnOnce(Body<'p>)) {
        self.kernel(Role::Reader, name, Box::new(body));
    }

    /// Adds a compute kernel.
    #[track_caller]
    pub fn compute<'p>(&'p self, name: &str, body: impl FnOnce(Body<'p>)) {
        self.kernel(Role::Compute, name, Box::new(body));
    }

    /// Adds a writer.
    #[track_caller]
    pub fn writer<'p>(&'p self, name: &str, body: impl FnOnce(Body<'p>)) {
        self.kernel(Role::Writer, name, Box::new(body));
    }

    /// Adds a kernel that stands alone and is not private, as in `share::<read<'_, Any>, _>(&[("F", "X")])`.
    ///
    /// `formats` gives its type parameters the names that this program has for the formats that a launch chooses.
    pub fn share<Kernel: SharedKernel<Generics>, Generics>(&self, formats: &[(&str, &str)]) {
        let formats = formats.iter().map(|(from, to)| ((*from).into(), (*to).into())).collect();
        self.0.borrow_mut().parts.kernels.push(KernelPart::Shared(Kernel::program, formats));
    }

    /// Lowers the program and runs every check that `cargo check` runs on a `#[program]`.
    ///
    /// # Errors
    ///
    /// The first mistake, with the line of the call that made it.
    #[allow(clippy::result_large_err, reason = "a build takes far longer than a copy of its error")]
    pub fn build(self) -> Result<BuiltProgram, Diagnostic> {
        self.finish(true).map_err(|error| *error)
    }

    /// The same without the checks, for a planner that only times the program.
    #[doc(hidden)]
    #[allow(clippy::result_large_err, reason = "as for `build`")]
    pub fn build_for_timing(self) -> Result<BuiltProgram, Diagnostic> {
        self.finish(false).map_err(|error| *error)
    }

    fn finish(self, checked: bool) -> Recorded<BuiltProgram> {
        let Progress { parts, error, .. } = self.0.into_inner();
        match error {
            Some(error) => Err(error.into()),
            None => with_deep_stack(|| parts.build(checked)),
        }
    }

    #[track_caller]
    fn kernel<'p>(&'p self, role: Role, name: &str, body: Box<dyn FnOnce(Body<'p>) + '_>) {
        let body = |k| {
            body(k);
            None
        };
        if let Some((record, attributes)) = self.function(Purpose::Kernel(role), name, Box::new(body)) {
            self.0.borrow_mut().parts.kernels.push(KernelPart::Built(role, record.into(), attributes.into()));
        }
    }

    #[track_caller]
    pub(super) fn formula<'p>(
        &'p self,
        purpose: Purpose,
        body: Box<dyn FnOnce(Body<'p>) -> Value<'p> + '_>,
    ) -> Option<Record> {
        self.function(purpose, "formula", Box::new(|f| Some(body(f).term()))).map(|(record, _)| record)
    }

    #[track_caller]
    fn function<'p>(
        &'p self,
        purpose: Purpose,
        name: &str,
        body: Box<dyn FnOnce(Body<'p>) -> Option<Term> + '_>,
    ) -> Option<(Record, Attributes)> {
        let caller = Location::caller();
        let result = match purpose {
            Purpose::Kernel(_) => Type::Inferred,
            Purpose::Condition | Purpose::Requirement => Type::Scalar(Ty::Bool),
            Purpose::Size => Type::Scalar(Ty::U32),
        };
        let recorder = Recorder::new(name, result, caller);
        let function = OpenFunction { recorder, purpose, attributes: Attributes::default(), arguments: Vec::new() };
        self.0.borrow_mut().open.push(function);
        self.0.borrow_mut().attempt(caller, |_| check_name(name));
        let (result, stray_call) = running::run(self, || self.nested(|| body(Body(self))).flatten());

        let mut progress = self.0.borrow_mut();
        if let Some(call) = stray_call {
            progress.attempt::<()>(call, |_| Err(of_another_program()));
        }
        let OpenFunction { mut recorder, attributes, arguments, .. } =
            progress.open.pop().expect("it was pushed above");
        progress.parts.arguments.extend(arguments);
        recorder.caller = caller;
        progress.attempt(caller, |_| recorder.finish(result.as_ref())).map(|record| (record, attributes))
    }

    /// Runs a closure of the user's, unless it lies too deep.
    #[track_caller]
    pub(super) fn nested<T>(&self, body: impl FnOnce() -> T) -> Option<T> {
        if self.0.borrow().nesting == MAX_NESTING {
            let message = format!("loops and branches nest more than {MAX_NESTING} deep");
            let help = "put branches one after another, and join their conditions with `&`";
            return self.record(&mut |_| Err(mistake(Code::NotInSubset, &message, help)));
        }
        self.0.borrow_mut().nesting += 1;
        let result = body();
        self.0.borrow_mut().nesting -= 1;
        Some(result)
    }

    /// Adds to the innermost function, unless there has been a mistake.
    #[track_caller]
    pub(super) fn edit<T>(&self, step: &mut dyn FnMut(&mut OpenFunction) -> Recorded<T>) -> Option<T> {
        let caller = Location::caller();
        let is_stray = running::is_stray(self, caller);
        self.0.borrow_mut().attempt(caller, |open| {
            if is_stray {
                return Err(of_another_program());
            }
            let Some(function) = open.last_mut() else {
                let help = "do this inside the closure of the kernel";
                return Err(mistake(Code::NotInSubset, "this is used after its kernel has ended", help));
            };
            function.recorder.caller = caller;
            step(function)
        })
    }

    #[track_caller]
    pub(super) fn record<T>(&self, step: &mut dyn FnMut(&mut Recorder) -> Recorded<T>) -> Option<T> {
        self.edit(&mut |function| step(&mut function.recorder))
    }

    #[track_caller]
    pub(super) fn value(&self, step: &mut dyn FnMut(&mut Recorder) -> Recorded<ValueId>) -> Value<'_> {
        Value { program: self, id: self.record(step) }
    }
}

impl Progress {
    fn attempt<T>(&mut self, caller: Caller, step: impl FnOnce(&mut Vec<OpenFunction>) -> Recorded<T>) -> Option<T> {
        if self.error.is_some() {
            return None;
        }
        step(&mut self.open).map_err(|error| self.fail(*error, caller)).ok()
    }

    fn fail(&mut self, error: Diagnostic, caller: Caller) {
        let mut error = label(error, caller);
        // The culprit comes first.
        error.labels.rotate_right(1);
        self.error = Some(error);
    }
}

fn of_another_program() -> Box<Diagnostic> {
    let help = "use the `Body` that this closure was given, and the values and variables that come from it";
    mistake(Code::NotInSubset, "this belongs to another program than the kernel or formula that uses it", help)
}
