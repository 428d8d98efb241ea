//! Calls of built-in methods and of `#[device]` helpers.

use tt_kernel_ir::dsl::{Family, Intrinsic as M, Protocol};
use tt_kernel_ir::syntax::{ExprKind, Link, MethodCall, MethodName, Type};
use tt_kernel_ir::{Code, Diagnostic};

use super::operand::{Term, terms};
use super::recorder::{Hold, Linkable, Pages, Recorder, Traits, ValueId};
use super::{Body, Operand, Recorded, Value, mistake};
use crate::__private::{Call, Device};

pub(super) fn method(
    recorder: &mut Recorder,
    receiver: &Term,
    name: &MethodName,
    types: Vec<Type>,
    operands: &[Term],
) -> Recorded<ValueId> {
    let method = name.intrinsic();
    let (receiver, of_receiver) = recorder.operand(receiver)?;
    let borrows = method.is_none_or(|method| method.is_of(Family::Handle));
    let mut arguments = Vec::new();
    let mut pages = Vec::new();
    for operand in operands {
        let (argument, traits) =
            if borrows { recorder.borrowed(operand)? } else { (recorder.plain(operand)?, Traits::default()) };
        arguments.push(argument);
        pages.extend(traits.pages);
    }
    check_pages(name, &pages)?;

    let mut traits =
        Traits { pages: method.and_then(|method| pages_of(method, of_receiver.pages?)), ..Traits::default() };
    let protocol = method.map_or(Protocol::Keeps, M::protocol);
    let sends = matches!(method, Some(M::Write | M::Scatter | M::Increment | M::WriteThenIncrement));
    match (of_receiver.hold, receiver.root()) {
        _ if matches!(protocol, Protocol::Opens(_)) || method == Some(M::Commit) => traits.hold = Hold::Guard,
        // What comes out of an optional buffer is still that buffer.
        (Hold::Owner, _) if method.is_some_and(is_conversion_of_option) => traits.hold = Hold::Owner,
        (Hold::Guard, Some(guard)) if method == Some(M::Slot) => {
            recorder.change(guard)?;
            traits.hold = recorder.part_of(guard);
        }
        (Hold::Guard, Some(guard)) if protocol == Protocol::Resizes || method == Some(M::Close) => {
            recorder.change(guard)?
        }
        // A free slot of a connection takes one packet.
        (Hold::Part { of, .. }, _) if sends => recorder.change(of)?,
        (part @ Hold::Part { .. }, _) if method == Some(M::Unflushed) => traits.hold = part,
        _ => {}
    }
    let result = match method {
        Some(M::Wait | M::Reserve) => "window",
        Some(M::Acquire | M::Commit) => "dst",
        Some(M::Connect) => "connection",
        _ => name.text(),
    };
    let call = MethodCall { receiver, name: name.clone(), name_site: recorder.site(), types, arguments, link: None };
    Ok(recorder.bind(result, ExprKind::Method(call.into()), traits))
}

fn is_conversion_of_option(method: M) -> bool {
    method.is_of(Family::Option) && !matches!(method, M::IsSome | M::IsNone)
}

/// The pages that the result of `method` is or leads to.
fn pages_of(method: M, receiver: Pages) -> Option<Pages> {
    match method {
        M::Part => Some(Pages { is_row: true, ..receiver }),
        M::Wait | M::Reserve | M::On | M::Front | M::Page | M::Bank | M::Run | M::ShardRun | M::Unwrap => {
            Some(receiver)
        }
        _ => None,
    }
}

/// The IR does not show whether a page is a whole tile, or whether one page is a slice.
fn check_pages(name: &MethodName, pages: &[Pages]) -> Recorded<()> {
    let describe = |pages: &Pages| match (pages.is_slice, pages.is_row) {
        (false, false) => "a tile",
        (false, true) => "a row",
        (true, false) => "a slice of tiles",
        (true, true) => "a slice of rows",
    };
    match (name.intrinsic(), pages) {
        (Some(M::Read | M::Write | M::MulticastInto | M::WriteThenIncrement), [from, to]) if from != to => {
            let message =
                format!("this moves {} into {}, and a transfer converts nothing", describe(from), describe(to));
            let help = "`at` gives one page and `slice` several; part of a tile counts as a row";
            Err(mistake(Code::FormatMismatch, message, help))
        }
        (None | Some(M::Pack | M::PackAdd | M::PackRelu), _) if pages.iter().any(|page| page.is_row) => {
            let help = "`tilize` turns rows into tiles, and `untilize` turns tiles into rows";
            Err(mistake(Code::WrongEnd, format!("`{}` takes whole tiles, and is given a row", name.text()), help))
        }
        _ => Ok(()),
    }
}

/// A `#[device]` function that takes a handle, with all its generic arguments.
#[diagnostic::on_unimplemented(
    message = "a built kernel cannot call this",
    note = "it can call a `#[device]` function that takes a handle; write other functions on `Value`s"
)]
pub trait Helper<Params> {
    #[doc(hidden)]
    fn link() -> Link;
}

macro_rules! helpers {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<Function, R, T: Device, $first, $($rest),*> Helper<($first, $($rest),*)> for Function
        where
            Function: FnOnce($first, $($rest),*) -> Call<R, T>,
        {
            fn link() -> Link {
                T::link()
            }
        }
        helpers!($($rest)*);
    };
}
helpers!(A B C D E F G H I J);

impl<'p> Body<'p> {
    /// Inlines a `#[device]` function, as in `call(fill_scaler::<Bf16, 0>, &[&noc, &page, &1.0])`.
    ///
    /// It may borrow buffers, windows and DST, and return a number.
    #[track_caller]
    pub fn call<Params, H: Helper<Params>>(self, _helper: H, arguments: &[&dyn Operand]) -> Value<'p> {
        self.call_linked(H::link, &terms(arguments))
    }

    #[track_caller]
    fn call_linked(self, link: fn() -> Link, arguments: &[Term]) -> Value<'p> {
        self.0.value(&mut |recorder| helper(recorder, link, arguments))
    }
}

fn helper(recorder: &mut Recorder, link: fn() -> Link, operands: &[Term]) -> Recorded<ValueId> {
    let Link::Helper(linked) = link() else { unreachable!("a function that has compiled has its syntax") };
    let function = linked().function;
    let name = &function.name;
    let refuse = |message: String| Err(Diagnostic::new(Code::NotInSubset, message).into());
    if function.params.len() != operands.len() {
        return refuse(format!("`{name}` takes {} arguments, and is given {}", function.params.len(), operands.len()));
    }
    if function.has_result && !matches!(function.result, Type::Scalar(_)) {
        return refuse(format!("a built kernel cannot call `{name}`, whose result is not a number"));
    }
    let mut arguments = Vec::new();
    let mut changed = Vec::new();
    for ((_, ty), operand) in function.params.iter().zip(operands) {
        let Type::Reference { mutable, .. } = *ty else {
            arguments.push(recorder.plain(operand)?);
            continue;
        };
        let (to, traits) = recorder.operand(operand)?;
        match (mutable, traits.hold) {
            (true, Hold::Free) if traits.pages.is_none() => {
                return refuse(format!("a built kernel cannot lend plain data to `{name}` as `&mut`"));
            }
            (true, Hold::Guard) => changed.extend(to.root()),
            _ => {}
        }
        arguments.push(recorder.expr(ExprKind::Reference { mutable, to: to.into() }));
    }
    changed.into_iter().try_for_each(|guard| recorder.change(guard))?;
    let helper = recorder.link(Linkable::Helper(link));
    Ok(recorder.bind("result", ExprKind::Call { helper, arguments }, Traits::default()))
}
