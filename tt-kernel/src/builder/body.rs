//! The parameters and the values of a kernel or a formula.

use tt_kernel_ir::dsl::{Builtin, DslType};
use tt_kernel_ir::ir::{End, PageType, ParamKind, Shape, View};
use tt_kernel_ir::program::LAUNCH;
use tt_kernel_ir::syntax::{Built, Expr, ExprKind, PathForm, Type, VariantName};
use tt_kernel_ir::{Code, DataFormat};
use tt_kernel_lower::ParamType;

use super::operand::{Term, TermKind, constant, terms};
use super::program::{Attributes, OpenFunction, Purpose};
use super::recorder::{Hold, Pages, Recorder, Traits, ValueId};
use super::{Operand, ProgramBuilder, Recorded, Value, Variable, check_name, mistake};
use crate::__private::{ComputeParam, MovementParam};
use crate::Data;
use crate::prelude::{Accumulator, DstRegs, DstSync};

/// The kernel or formula that is being built. It gives parameters, constants, variables, loops and branches.
#[derive(Clone, Copy)]
pub struct Body<'p>(pub(super) &'p ProgramBuilder);

/// A type of parameter that is no plain data: a NoC, the fabric, the DST registers, a buffer, a tensor or a semaphore.
/// Tensors and buffers can be in an `Option`, and those and semaphores in an array.
pub trait Handle {
    #[doc(hidden)]
    fn param_type() -> ParamType;
}

impl<T: MovementParam> Handle for T {
    fn param_type() -> ParamType {
        T::kind()
    }
}

impl<A: Accumulator, S: DstSync> Handle for DstRegs<A, S> {
    fn param_type() -> ParamType {
        <Self as ComputeParam>::kind()
    }
}

/// A format that is no Rust type: a [`DataFormat`], or the name of one that each launch chooses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FormatChoice {
    /// This format.
    Fixed(DataFormat),
    /// The format of the tensors that have this name for theirs, as with a type parameter that is given `Any`.
    Named(String),
}

impl From<DataFormat> for FormatChoice {
    fn from(format: DataFormat) -> Self {
        Self::Fixed(format)
    }
}

impl From<&str> for FormatChoice {
    fn from(name: &str) -> Self {
        Self::Named(name.into())
    }
}

impl<'p> Body<'p> {
    /// Takes a parameter, as in `param::<Producer<Bf16>>("pages")`.
    #[track_caller]
    pub fn param<T: Handle>(self, name: &str) -> Value<'p> {
        self.take(name, T::param_type(), None, false)
    }

    /// Takes a tensor or a buffer of `Any`, and says what its format is: `param_in::<Input<Any>>("x", format)`.
    #[track_caller]
    pub fn param_in<T: Handle>(self, name: &str, format: impl Into<FormatChoice>) -> Value<'p> {
        self.take(name, T::param_type(), Some(format.into()), false)
    }

    /// Takes plain data from the host. A `Span` can differ from core to core, and anything else is the same on all.
    #[track_caller]
    pub fn argument<T: Data>(self, name: &str) -> Value<'p> {
        self.take_data(name, T::shape(), T::shape() == Shape::Span)
    }

    /// Takes plain data that can differ from core to core.
    #[track_caller]
    pub fn per_core<T: Data>(self, name: &str) -> Value<'p> {
        self.take_data(name, T::shape(), true)
    }

    /// Takes a `&[T]`.
    #[track_caller]
    pub fn slice<T: Data>(self, name: &str) -> Value<'p> {
        self.take_data(name, Shape::Slice(T::shape().into()), false)
    }

    /// Takes a `&[T]` that can differ from core to core.
    #[track_caller]
    pub fn per_core_slice<T: Data>(self, name: &str) -> Value<'p> {
        self.take_data(name, Shape::Slice(T::shape().into()), true)
    }

    /// In a `when` or a `requires`, the core that is asked about.
    #[track_caller]
    pub fn core(self) -> Value<'p> {
        let id = self.0.edit(&mut |OpenFunction { recorder, purpose, .. }| {
            if !matches!(purpose, Purpose::Condition | Purpose::Requirement) {
                let help = "a kernel calls `here` on its NoC or its DST registers";
                return Err(mistake(Code::Declaration, "only a `when` or a `requires` has `core`", help));
            }
            add_param(recorder, "core", ParamType::One(ParamKind::Value(Shape::Core)), None)
        });
        Value { program: self.0, id }
    }

    /// In a `requires`, the smallest rectangle that holds the cores of the launch.
    #[track_caller]
    pub fn launch(self) -> Value<'p> {
        let id = self.0.edit(&mut |OpenFunction { recorder, purpose, .. }| {
            if *purpose != Purpose::Requirement {
                let help = "give a kernel the grid as an argument, and require that to equal `launch`";
                return Err(mistake(Code::Declaration, "only a `requires` has `launch`", help));
            }
            add_param(recorder, LAUNCH, ParamType::One(ParamKind::Value(Shape::Cores)), None)
        });
        Value { program: self.0, id }
    }

    #[track_caller]
    fn take_data(self, name: &str, shape: Shape, per_core: bool) -> Value<'p> {
        self.take(name, ParamType::One(ParamKind::Value(shape)), None, per_core)
    }

    #[track_caller]
    fn take(self, name: &str, ty: ParamType, format: Option<FormatChoice>, per_core: bool) -> Value<'p> {
        let id = self.0.edit(&mut |function| {
            if !matches!(function.purpose, Purpose::Kernel(_)) && *kind_of(&mut ty.clone()) == ParamKind::Semaphore {
                let help = "a formula can take the tensors and the plain data that the host gives";
                return Err(mistake(Code::WrongRole, format!("a formula cannot take the semaphore `{name}`"), help));
            }
            function.arguments.push((name.into(), per_core));
            add_param(&mut function.recorder, name, ty.clone(), format.as_ref())
        });
        Value { program: self.0, id }
    }

    /// Says which of the launch's cores run this kernel.
    #[track_caller]
    pub fn when(self, condition: impl FnOnce(Body<'p>) -> Value<'p>) {
        let mut condition = self.0.formula(Purpose::Condition, Box::new(condition));
        self.attribute(&mut |attributes| match std::mem::replace(&mut attributes.when, condition.take()) {
            Some(_) => Err(mistake(Code::Declaration, "this kernel has a `when` already", "join the two with `&`")),
            None => Ok(()),
        });
    }

    /// States what must hold on each core that runs this kernel.
    #[track_caller]
    pub fn requires(self, condition: impl FnOnce(Body<'p>) -> Value<'p>) {
        let mut condition = self.0.formula(Purpose::Requirement, Box::new(condition));
        self.attribute(&mut |attributes| {
            attributes.requires.extend(condition.take());
            Ok(())
        });
    }

    /// Leaves this kernel's errors with this code to the launch.
    #[track_caller]
    pub fn allow(self, code: Code) {
        self.attribute(&mut |attributes| {
            attributes.allowed.push(code);
            Ok(())
        });
    }

    #[track_caller]
    fn attribute(self, change: &mut dyn FnMut(&mut Attributes) -> Recorded<()>) {
        self.0.edit(&mut |function| match function.purpose {
            Purpose::Kernel(_) => change(&mut function.attributes),
            Purpose::Condition | Purpose::Requirement | Purpose::Size => {
                Err(mistake(Code::Declaration, "a formula has no attributes", "move this to the kernel"))
            }
        });
    }

    /// A constant of exactly this type. Numbers need none: they can be operands as they are.
    #[track_caller]
    pub fn constant<T: Data>(self, value: T) -> Value<'p> {
        self.make("constant", &[constant(&value)], &|mut parts| parts.remove(0).kind)
    }

    /// A variable, which starts as `initial` and keeps its type.
    #[track_caller]
    pub fn variable(self, name: &str, initial: impl Operand) -> Variable<'p> {
        Variable::new(self.0, name, &initial.term())
    }

    /// `start..end`.
    #[track_caller]
    pub fn range(self, start: impl Operand, end: impl Operand) -> Value<'p> {
        let range = Term(TermKind::Range(Box::new([start.term(), end.term()])));
        self.make("range", &[range], &|mut parts| parts.remove(0).kind)
    }

    /// A tuple.
    #[track_caller]
    pub fn tuple(self, items: &[&dyn Operand]) -> Value<'p> {
        self.make("tuple", &terms(items), &ExprKind::Tuple)
    }

    /// An array.
    #[track_caller]
    pub fn array(self, items: &[&dyn Operand]) -> Value<'p> {
        self.make("array", &terms(items), &ExprKind::Array)
    }

    /// A [`MatmulBlock`](crate::prelude::MatmulBlock) of sizes that the kernel computes.
    #[track_caller]
    pub fn matmul_block(
        self,
        rows: impl Operand,
        inner: impl Operand,
        columns: impl Operand,
        b_stride: impl Operand,
    ) -> Value<'p> {
        self.make("block", &[rows.term(), inner.term(), columns.term(), b_stride.term()], &matmul_block)
    }

    #[track_caller]
    fn make(self, name: &str, parts: &[Term], whole: &dyn Fn(Vec<Expr>) -> ExprKind) -> Value<'p> {
        self.0.value(&mut |recorder| {
            let parts = parts.iter().map(|part| recorder.plain(part)).collect::<Recorded<_>>()?;
            Ok(recorder.bind(name, whole(parts), Traits::default()))
        })
    }

    #[track_caller]
    fn builtin(self, function: Builtin, arguments: &[Term]) -> Value<'p> {
        self.make("value", arguments, &|arguments| ExprKind::Builtin(function, arguments))
    }

    /// Exchanges two buffers of one type, for ping-pong.
    #[track_caller]
    pub fn swap(self, a: Value<'p>, b: Value<'p>) {
        self.0.record(&mut |recorder| {
            let mut references = Vec::new();
            let mut types = Vec::new();
            for buffer in [a, b] {
                let (to, traits) = recorder.operand(&buffer.term())?;
                let param =
                    recorder.params().find(|(param, ..)| matches!(to.kind, ExprKind::Local(it) if it == *param));
                let param = param.filter(|_| traits.hold == Hold::Owner);
                types.extend(param.map(|(_, written, ty)| (written.innermost_name().to_owned(), ty.clone())));
                references.push(recorder.expr(ExprKind::Reference { mutable: true, to: to.into() }));
            }
            if !matches!(&types[..], [a, b] if a == b) {
                let help = "to exchange two variables, `get` both and then `set` both";
                return Err(mistake(Code::NotInSubset, "`swap` takes two buffers of one type", help));
            }
            recorder.statement(ExprKind::Builtin(Builtin::Swap, references));
            Ok(())
        });
    }
}

macro_rules! constructors {
    ($($name:ident($($argument:ident),*) = $function:ident, $doc:literal;)*) => {
        impl<'p> Body<'p> {$(
            #[doc = concat!("`", $doc, "`, of values that the kernel computes.")]
            #[track_caller]
            pub fn $name(self, $($argument: impl Operand),*) -> Value<'p> {
                self.builtin(Builtin::$function, &[$($argument.term()),*])
            }
        )*}
    };
}

constructors! {
    core_at(x, y) = CoreNew, "Core::new(x, y)";
    cores(x, y) = CoresNew, "Cores::new(x, y)";
    span(start, end) = SpanNew, "Span::new(start, end)";
    chip_at(row, column) = ChipCoordNew, "ChipCoord::new(row, column)";
    mesh_id(index) = MeshIdNew, "MeshId::new(index)";
    float_from_bits(bits) = FromBits, "f32::from_bits(bits)";
}

fn matmul_block(sizes: Vec<Expr>) -> ExprKind {
    let ty = DslType::MatmulBlock;
    let name = VariantName { name: ty.name().into(), form: PathForm::Struct };
    let fields = ty.fields().iter().map(|field| (*field).to_owned()).zip(sizes).collect();
    ExprKind::Struct { ty: Built::Dsl(ty), name, fields, base: None }
}

fn kind_of(ty: &mut ParamType) -> &mut ParamKind {
    match ty {
        ParamType::One(kind) | ParamType::Optional(kind) | ParamType::Array(kind, _) => kind,
        ParamType::Struct(..) | ParamType::GenericDst { .. } | ParamType::GenericArray(_) => {
            unreachable!("no `Handle` is of these types")
        }
    }
}

fn add_param(
    recorder: &mut Recorder,
    name: &str,
    mut ty: ParamType,
    format: Option<&FormatChoice>,
) -> Recorded<ValueId> {
    check_name(name)?;
    // Plain data can be taken wherever it is needed.
    let earlier = recorder.params().find(|(param, _, its_type)| recorder.name(*param) == name && **its_type == ty);
    if let Some((param, _, ParamType::One(ParamKind::Value(_)))) = earlier {
        return Ok(recorder.id_of(param));
    }
    let is_array = matches!(ty, ParamType::Array(..));
    let kind = kind_of(&mut ty);
    let is_rival = |other: &ParamType| match (&*kind, other) {
        (ParamKind::Dst(_), ParamType::One(ParamKind::Dst(_))) => true,
        (_, ParamType::One(other)) => other == kind && kind.is_processor(),
        _ => false,
    };
    if let Some((first, ..)) = recorder.params().find(|(param, _, ty)| recorder.name(*param) == name || is_rival(ty)) {
        let message = format!("`{}` is taken twice", recorder.name(first));
        return Err(mistake(
            Code::Declaration,
            message,
            "take it once, and keep the value; both ends of a buffer are a `Local`",
        ));
    }
    let is_owner = matches!(kind, ParamKind::Dst(_) | ParamKind::Buffer(End::Producer | End::Consumer | End::Local, _));
    let is_slice = matches!(kind, ParamKind::Buffer(..) | ParamKind::Tensor(_, View::Shard | View::Banks, _));
    let mut page = if let ParamKind::Tensor(.., page) | ParamKind::Buffer(_, page) = kind { Some(page) } else { None };
    let format_name = choose_format(name, page.as_deref_mut(), format)?;
    let pages = page.map(|page| Pages { is_row: page.row == Some(true), is_slice });
    let traits = Traits { hold: if is_owner { Hold::Owner } else { Hold::Free }, pages, is_array };
    let written = Type::Named { name: format_name, arguments: Vec::new(), link: None };
    Ok(recorder.add_param(name, written, ty, traits))
}

/// Puts `format` in the place of `Any`, and returns the name of the format.
fn choose_format(name: &str, page: Option<&mut PageType>, format: Option<&FormatChoice>) -> Recorded<String> {
    match (page, format) {
        (None, None) => Ok(String::new()),
        (Some(page), None) => Ok(PageType { format: page.format, any: page.any, ..PageType::UNKNOWN }.to_string()),
        (Some(page), Some(FormatChoice::Named(format))) if page.any => check_name(format).map(|()| format.clone()),
        (Some(page), Some(FormatChoice::Fixed(format))) if page.any => {
            *page = PageType { format: Some(*format), any: false, ..*page };
            Ok(format!("{format:?}"))
        }
        (_, Some(_)) => {
            let message = format!("the type of `{name}` leaves no format to choose");
            Err(mistake(Code::Declaration, message, "write `Any` for the format, or take it with `param`"))
        }
    }
}
