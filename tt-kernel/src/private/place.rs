//! What a generated `on` does: find the program, and collect its arguments for a set of cores.

use std::any::TypeId;
use std::borrow::Borrow;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread;

use tt_kernel_check::ownership::check_inlined;
use tt_kernel_ir::program::Program;
use tt_kernel_ir::{Code, Diagnostic};
use tt_kernel_lower::ProgramSource;

use super::data::Layout;
use crate::host::plan::{Argument, Group, Plan, Settings};
use crate::{BufferDef, CoreSet, Launch, PerCore, SemaphoreDef, TensorArg};

/// The inside of a launch.
pub fn plan<'l, 'a>(launch: &'l Launch<'a>) -> &'l Plan<'a> {
    &launch.0
}

/// The inside of a launch, for a tool that puts another program in it.
pub fn plan_mut<'l, 'a>(launch: &'l mut Launch<'a>) -> &'l mut Plan<'a> {
    &mut launch.0
}

/// Lowers each program once. The type of its `source` function tells generic programs apart.
fn cached<S: Fn() -> ProgramSource + Sync + 'static>(source: S) -> Result<Arc<Program>, Diagnostic> {
    static PROGRAMS: LazyLock<Mutex<HashMap<TypeId, Arc<Program>>>> = LazyLock::new(Mutex::default);
    let programs = || PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(program) = programs().get(&TypeId::of::<S>()) {
        return Ok(Arc::clone(program));
    }
    let program = Arc::new(with_deep_stack(|| source().build().and_then(with_windows_closed))?);
    Ok(Arc::clone(programs().entry(TypeId::of::<S>()).or_insert(program)))
}

/// The macro has not seen every helper, so one of them may yet drop a window.
fn with_windows_closed(program: Program) -> Result<Program, Diagnostic> {
    let finding = program.kernels.iter().flat_map(|kernel| check_inlined(&kernel.function)).next();
    finding.map_or(Ok(program), |finding| Err(finding.diagnostic))
}

/// The deepest kernel that the macros accept needs more stack than a test's thread has.
pub(crate) fn with_deep_stack<T: Send>(work: impl Fn() -> T + Sync) -> T {
    const STACK_BYTES: usize = 16 << 20;
    thread::scope(|scope| match thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &work) {
        Ok(worker) => worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => work(),
    })
}

/// Collects a program's arguments. The first error is kept for whoever runs the launch.
pub struct Placer<'a>(Result<Group<'a>, Diagnostic>);

impl<'a> Placer<'a> {
    /// Starts placing the program that `source` describes.
    pub fn new(source: impl Fn() -> ProgramSource + Sync + 'static, cores: CoreSet) -> Self {
        cached(source).map_or_else(|error| Self(Err(error)), |program| Self::lowered(program, cores))
    }

    /// Starts placing a program that was lowered without the macros.
    pub fn lowered(program: Arc<Program>, cores: CoreSet) -> Self {
        Self(cores.list().map(|cores| Group { program, cores, arguments: Vec::new() }))
    }

    /// Records `error`, unless there is an earlier one.
    pub(crate) fn fail(self, error: Diagnostic) -> Self {
        Self(self.0.and(Err(error)))
    }

    pub(crate) fn add(self, name: &str, argument: impl FnOnce(&Group<'a>) -> Result<Argument<'a>, Diagnostic>) -> Self {
        Self(self.0.and_then(|mut group| {
            group.arguments.push((name.into(), argument(&group)?));
            Ok(group)
        }))
    }

    /// Adds a value that is the same on every core.
    pub fn uniform<T: ?Sized>(self, name: &str, layout: &Layout<T>, value: &T) -> Self {
        self.add(name, |_| Ok(Argument::Uniform(layout.words(value))))
    }

    /// Adds a value for each core.
    pub fn per_core<T: ?Sized>(self, name: &str, layout: &Layout<T>, values: &PerCore<'_, impl Borrow<T>>) -> Self {
        self.add(name, |Group { cores, .. }| {
            let words = (0..cores.len()).map(|position| match values.get(cores, position) {
                Some(value) => Ok(layout.words(value.borrow())),
                None => {
                    Err(Diagnostic::new(Code::Launch, format!("`{name}` has no value for core {}", cores[position]))
                        .help("list every core of the launch, or launch on only the cores that are listed"))
                }
            });
            words.collect::<Result<_, _>>().map(Argument::PerCore)
        })
    }

    /// Adds a tensor.
    pub fn tensor<P>(self, name: &str, tensor: &'a dyn TensorArg<P>) -> Self {
        self.add(name, |_| Ok(Argument::Tensor(tensor.erased())))
    }

    /// Adds a buffer that the host defined.
    pub fn buffer<P>(self, name: &str, buffer: &BufferDef<P>) -> Self {
        self.add(name, |_| Ok(Argument::Wire(buffer.0.clone())))
    }

    /// Adds a semaphore that the host defined.
    pub fn semaphore(self, name: &str, semaphore: &SemaphoreDef) -> Self {
        self.add(name, |_| Ok(Argument::Wire(semaphore.0.clone())))
    }

    /// Adds the tensors, buffers or semaphores of one parameter.
    pub fn handles(self, name: &str, handles: impl Handles<'a>) -> Self {
        handles.add_to(self, name)
    }

    /// The launch.
    pub fn finish(self) -> Launch<'a> {
        Launch(Plan { groups: vec![self.0], settings: Settings::default() })
    }
}

/// What the host gives for a parameter that is a handle, an option of one, or an array of them.
pub trait Handles<'a> {
    /// Adds it under `name`.
    fn add_to(self, placer: Placer<'a>, name: &str) -> Placer<'a>;
}

macro_rules! handles {
    ($([$($generics:tt)*] $ty:ty: |$this:ident, $placer:ident, $name:ident| $add:expr;)*) => {$(
        impl<'a, $($generics)*> Handles<'a> for $ty {
            fn add_to(self, $placer: Placer<'a>, $name: &str) -> Placer<'a> {
                let $this = self;
                $add
            }
        }
    )*};
}

handles! {
    [P] &'a (dyn TensorArg<P> + 'a): |tensor, placer, name| placer.tensor(name, tensor);
    [P] &'a mut (dyn TensorArg<P> + 'a): |tensor, placer, name| placer.tensor(name, tensor);
    [P] &BufferDef<P>: |buffer, placer, name| placer.buffer(name, buffer);
    [] &SemaphoreDef: |semaphore, placer, name| placer.semaphore(name, semaphore);
    [T: Handles<'a>] Option<T>: |option, placer, name| match option {
        Some(handle) => handle.add_to(placer, name),
        None => placer.add(name, |_| Ok(Argument::Absent)),
    };
    [T: Handles<'a>, const N: usize] [T; N]: |items, placer, name| {
        items.into_iter().enumerate().fold(placer, |placer, (index, item)| item.add_to(placer, &format!("{name}[{index}]")))
    };
}
