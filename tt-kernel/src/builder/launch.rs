//! A program that has passed its checks, and the arguments of a launch of it.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{Access, ParamKind, Shape};
use tt_kernel_ir::program::Program;

use super::{Recorded, label, mistake};
use crate::__private::{Argument, Placer, layout, slice_layout};
use crate::{BufferDef, Checked, CoreSet, Data, Launch, PerCore, SemaphoreDef, TensorArg};

/// A program that has passed its checks. It is cheap to clone, and prints as the device program.
#[derive(Clone, Debug)]
pub struct BuiltProgram {
    pub(super) program: Arc<Program>,
    pub(super) checked: Checked,
}

impl BuiltProgram {
    /// Whether it was proved, sampled or left to the launch, and why.
    pub fn checked(&self) -> &Checked {
        &self.checked
    }

    /// Starts a launch on `cores`.
    pub fn on<'a>(&self, cores: impl Into<CoreSet>) -> Arguments<'a> {
        let placer = Placer::lowered(Arc::clone(&self.program), cores.into());
        Arguments { program: Arc::clone(&self.program), placer, is_given: vec![false; self.program.arguments.len()] }
    }
}

impl fmt::Display for BuiltProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.program.fmt(f)
    }
}

/// The arguments of a launch, by name. One that is missing, unknown or of the wrong type fails the launch when it runs.
#[must_use = "`launch` makes the launch"]
pub struct Arguments<'a> {
    program: Arc<Program>,
    placer: Placer<'a>,
    /// One for each argument of the program.
    is_given: Vec<bool>,
}

/// What the host gives.
enum Given {
    Data { shape: Shape, per_core: bool },
    Tensor { mutable: bool },
    Buffer,
    Semaphore,
}

impl<'a> Arguments<'a> {
    /// Gives a tensor that the program only reads. Those of an array `x` are called `x[0]`, `x[1]` and so on.
    #[track_caller]
    pub fn input<P>(self, name: &str, tensor: &'a dyn TensorArg<P>) -> Self {
        self.give(name, &Given::Tensor { mutable: false }, &|placer, _| placer.tensor(name, tensor))
    }

    /// Gives a tensor that the program may write.
    #[track_caller]
    pub fn output<P>(self, name: &str, tensor: &'a mut dyn TensorArg<P>) -> Self {
        let tensor = &*tensor;
        self.give(name, &Given::Tensor { mutable: true }, &|placer, _| placer.tensor(name, tensor))
    }

    /// Gives all cores the same value.
    #[track_caller]
    pub fn value<T: Data>(self, name: &str, value: T) -> Self {
        self.give(name, &Given::Data { shape: T::shape(), per_core: false }, &|placer, per_core| match per_core {
            true => placer.per_core(name, &layout::<T>(), &PerCore::<&T>::from(&value)),
            false => placer.uniform(name, &layout(), &value),
        })
    }

    /// Gives each core its own value.
    #[track_caller]
    pub fn per_core<T: Data>(self, name: &str, values: PerCore<'_, T>) -> Self {
        let given = Given::Data { shape: T::shape(), per_core: true };
        self.give(name, &given, &|placer, _| placer.per_core(name, &layout::<T>(), &values))
    }

    /// Gives all cores the same slice.
    #[track_caller]
    pub fn slice<T: Data>(self, name: &str, items: &[T]) -> Self {
        let given = Given::Data { shape: Shape::Slice(T::shape().into()), per_core: false };
        self.give(name, &given, &|placer, per_core| match per_core {
            true => placer.per_core(name, &slice_layout::<T>(), &PerCore::<&[T]>::from(items)),
            false => placer.uniform(name, &slice_layout(), items),
        })
    }

    /// Gives each core its own slice.
    #[track_caller]
    pub fn per_core_slice<T: Data>(self, name: &str, items: PerCore<'_, Vec<T>>) -> Self {
        let given = Given::Data { shape: Shape::Slice(T::shape().into()), per_core: true };
        self.give(name, &given, &|placer, _| placer.per_core(name, &slice_layout::<T>(), &items))
    }

    /// Gives a buffer to a kernel that stands alone.
    #[track_caller]
    pub fn buffer<P>(self, name: &str, buffer: &BufferDef<P>) -> Self {
        self.give(name, &Given::Buffer, &|placer, _| placer.buffer(name, buffer))
    }

    /// Gives a semaphore to a kernel that stands alone.
    #[track_caller]
    pub fn semaphore(self, name: &str, semaphore: &SemaphoreDef) -> Self {
        self.give(name, &Given::Semaphore, &|placer, _| placer.semaphore(name, semaphore))
    }

    /// The launch. An optional tensor that has not been given is `None`.
    #[track_caller]
    pub fn launch(self) -> Launch<'a> {
        let mut placer = self.placer;
        for (argument, _) in self.program.arguments.iter().zip(self.is_given).filter(|(_, is_given)| !is_given) {
            placer = if argument.optional {
                placer.add(&argument.name, |_| Ok(Argument::Absent))
            } else {
                let message =
                    format!("`{}` takes `{}: {}`, which is not given", self.program.name, argument.name, argument.kind);
                placer.fail(label(*mistake(Code::Launch, message, "give it before `launch`"), Location::caller()))
            };
        }
        placer.finish()
    }

    /// `add` is told whether the argument can differ from core to core.
    #[track_caller]
    fn give(mut self, name: &str, given: &Given, add: &dyn Fn(Placer<'a>, bool) -> Placer<'a>) -> Self {
        self.placer = match self.accept(name, given) {
            Ok(per_core) => add(self.placer, per_core),
            Err(error) => self.placer.fail(label(*error, Location::caller())),
        };
        self
    }

    fn accept(&mut self, name: &str, given: &Given) -> Recorded<bool> {
        let arguments = &self.program.arguments;
        let Some(position) = arguments.iter().position(|argument| argument.name == name) else {
            let names: Vec<_> = arguments.iter().map(|argument| format!("`{}`", argument.name)).collect();
            let help = if names.is_empty() { "it takes none".into() } else { format!("it takes {}", names.join(", ")) };
            return Err(mistake(Code::Launch, format!("`{}` has no argument `{name}`", self.program.name), help));
        };
        if std::mem::replace(&mut self.is_given[position], true) {
            return Err(mistake(Code::Launch, format!("`{name}` is given twice"), "remove one"));
        }
        let argument = &arguments[position];
        let (found, help) = match (&argument.kind, given) {
            (ParamKind::Value(wanted), Given::Data { shape, per_core }) if wanted == shape => {
                if argument.per_core || !per_core {
                    return Ok(argument.per_core);
                }
                ("a value for each core".into(), "take it with `per_core` in the kernel, or give it with `value`")
            }
            (ParamKind::Tensor(Access::Input, ..), Given::Tensor { .. })
            | (ParamKind::Tensor(..), Given::Tensor { mutable: true })
            | (ParamKind::Buffer(..), Given::Buffer)
            | (ParamKind::Semaphore, Given::Semaphore) => return Ok(false),
            (ParamKind::Tensor(..), Given::Tensor { .. }) => ("a tensor to read".into(), "give it with `output`"),
            (_, Given::Data { shape, .. }) => (
                format!("a `{}`", ParamKind::Value(shape.clone())),
                "give exactly that type; a number may need a suffix, as in `4_u32`",
            ),
            (_, Given::Tensor { .. }) => ("a tensor".into(), "give exactly that type"),
            (_, Given::Buffer) => ("a buffer".into(), "give exactly that type"),
            (_, Given::Semaphore) => ("a semaphore".into(), "give exactly that type"),
        };
        Err(mistake(Code::Launch, format!("`{name}` is a `{}`, and is given {found}", argument.kind), help))
    }
}
