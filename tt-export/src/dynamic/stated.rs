//! Resolves what the user has stated against the launch: names, types, and what ttnn fixes when it compiles a kernel.

use std::ops::RangeInclusive;

use tt_kernel::__private::{Argument, Group};
use tt_kernel_ir::ir::{Expr, Fact, ParamKind, Shape, VarId, View};
use tt_kernel_ir::scalar::{Ty, Word, from_float};
use tt_kernel_ir::{Code, Diagnostic};
use tt_runtime::__private::RawTensor;
use tt_runtime::{Device, Placement, Result, Sharding};

use super::host::{Choice, Host, SIZE, apply, number};
use super::size::{Size, Term};

/// No real size has more operators. Python refuses much deeper nesting.
const MAX_TERMS: usize = 60;

#[derive(Clone, Debug)]
pub(super) enum Stated {
    Shape(Vec<Size>),
    Value(Size),
    Range(RangeInclusive<f64>),
    Split(Size),
}

pub(super) fn refuse<T>(message: String, help: impl Into<String>) -> Result<T> {
    Err(Diagnostic::new(Code::NotExportable, message).help(help).into())
}

pub(super) fn tensor_of<'a>(group: &Group<'a>, name: &str) -> Option<&'a RawTensor> {
    group.arguments.iter().find_map(|(known, argument)| match argument {
        Argument::Tensor(tensor) if known == name => tensor.downcast_ref(),
        _ => None,
    })
}

pub(super) fn resolve(group: &Group<'_>, stated: &[(String, Stated)]) -> Result<Host> {
    let position = Choice { name: String::new(), ty: Ty::U32, least: 0, greatest: group.cores.len() as Word - 1 };
    let mut host = Host { choices: vec![position], ..Host::default() };
    for (index, (path, what)) in stated.iter().enumerate() {
        if stated[..index]
            .iter()
            .any(|(earlier, _)| path == earlier || is_field(path, earlier) || is_field(earlier, path))
        {
            return refuse(format!("`{path}` is stated twice"), "keep one of the two");
        }
        match what {
            Stated::Shape(sides) => state_shape(&mut host, group, path, sides)?,
            Stated::Value(size) => {
                let (word, ty) = find_word(group, path)?;
                if ty.is_float() {
                    return refuse(format!("`{path}` is a float, and a `Size` is whole"), "give it a `range`");
                }
                let value = expr_of(&mut host, size)?;
                host.require_within(path, &value, ty.limits());
                host.words.insert(word, value);
            }
            Stated::Range(range) => {
                let (word, ty) = find_word(group, path)?;
                let choice = choice_in(path, ty, range)?;
                let value = choose(&mut host, choice)?;
                host.words.insert(word, value);
            }
            Stated::Split(items) => {
                if find_argument(group, path)? != &ParamKind::Value(Shape::Span) {
                    return refuse(format!("`{path}` is no `Span`, so it cannot be split"), "give it a `value`");
                }
                let items = expr_of(&mut host, items)?;
                host.require_within(&format!("the items of {path}"), &items, Ty::U32.limits());
                host.splits.insert(path.clone(), items);
            }
        }
    }
    if host.choices.len() == 1 {
        return refuse(
            "nothing in this export is dynamic".into(),
            "state a `Size::new` or a `range`, or use `Export::new`",
        );
    }
    check_aliases(&host, group)?;
    Ok(host)
}

fn is_field(path: &str, of: &str) -> bool {
    path.strip_prefix(of).is_some_and(|rest| rest.starts_with('.'))
}

fn choose(host: &mut Host, choice: Choice) -> Result<Expr> {
    let Choice { name, .. } = &choice;
    let known = VarId::all(&host.choices).skip(1).find(|var| host.choices[*var].name == *name);
    if known.is_some_and(|var| host.choices[var] != choice) {
        return refuse(format!("two different ranges are called `{name}`"), "rename one, or use one `Size` for both");
    }
    Ok(Expr::Var(known.unwrap_or_else(|| VarId::push(&mut host.choices, choice))))
}

pub(super) fn expr_of(host: &mut Host, size: &Size) -> Result<Expr> {
    fn convert(host: &mut Host, size: &Size, terms_left: &mut usize) -> Result<Expr> {
        match &*size.0 {
            Term::Constant(value) => Ok(number(*value)),
            Term::Chosen(name, range) if range.is_empty() => {
                refuse(format!("the range of `{name}`, {range:?}, is empty"), "put the least value first")
            }
            Term::Chosen(name, range) => {
                let (least, greatest) = (Word::from(*range.start()), Word::from(*range.end()));
                choose(host, Choice { name: name.clone(), ty: SIZE, least, greatest })
            }
            Term::Binary(..) if *terms_left == 0 => {
                refuse(format!("a `Size` has more than {MAX_TERMS} operators"), "work it out in the kernel")
            }
            Term::Binary(op, a, b) => {
                *terms_left -= 1;
                Ok(apply(*op, SIZE, convert(host, a, terms_left)?, convert(host, b, terms_left)?))
            }
        }
    }
    convert(host, size, &mut { MAX_TERMS })
}

fn choice_in(path: &str, ty: Ty, range: &RangeInclusive<f64>) -> Result<Choice> {
    let word = |bound: f64| match ty.limits() {
        _ if ty.is_float() => (bound as f32).is_finite().then(|| from_float((bound as f32).into())),
        (least, greatest) => {
            Some(bound as Word).filter(|word| *word as f64 == bound && (least..=greatest).contains(word))
        }
    };
    match (word(*range.start()), word(*range.end())) {
        (Some(least), Some(greatest)) if !range.is_empty() => Ok(Choice { name: path.into(), ty, least, greatest }),
        _ => refuse(
            format!("{range:?} is no range of `{path}`, a `{ty}`"),
            "give two finite values of that type, the least first",
        ),
    }
}

fn find_argument<'a>(group: &'a Group<'_>, name: &str) -> Result<&'a ParamKind> {
    let arguments = &group.program.arguments;
    if let Some(argument) = arguments.iter().find(|argument| argument.name == name) {
        return Ok(&argument.kind);
    }
    let names: Vec<_> = arguments.iter().map(|argument| format!("`{}`", argument.name)).collect();
    refuse(format!("`{}` has no argument `{name}`", group.program.name), format!("it has {}", names.join(", ")))
}

/// The word that a path such as `plan.steps` names, and its type.
fn find_word(group: &Group<'_>, path: &str) -> Result<((String, usize), Ty)> {
    let mut fields = path.split('.');
    let name = fields.next().expect("a split has a first part");
    let ParamKind::Value(whole) = find_argument(group, name)? else {
        return refuse(format!("`{name}` is no plain value"), "give a tensor a `shape`");
    };
    let bounds = [Shape::Scalar(Ty::U32), Shape::Scalar(Ty::U32)];
    let mut shape = whole;
    let mut word = 0;
    for field in fields {
        let (parts, position) = match shape {
            Shape::Own(ty, variants) if !ty.is_enum => (&variants[0][..], ty.variant(0).position(field)),
            Shape::Tuple(items) => (&items[..], field.parse().ok().filter(|position| *position < items.len())),
            Shape::Span => (&bounds[..], ["start", "end"].iter().position(|bound| *bound == field)),
            _ => (&[][..], None),
        };
        let Some(position) = position else {
            return refuse(
                format!("`{path}` names no field `{field}`"),
                "name a field of a struct, a tuple or a `Span`",
            );
        };
        word += parts[..position].iter().map(|part| part.types().len()).sum::<usize>();
        shape = &parts[position];
    }
    match shape {
        Shape::Scalar(ty) if ty.bits() <= 32 => Ok(((name.into(), word), *ty)),
        _ => refuse(
            format!("`{path}` is not one number of at most 32 bits"),
            format!("state each of its fields, as `{path}.FIELD`; a `Span` for each core takes `split`"),
        ),
    }
}

fn state_shape(host: &mut Host, group: &Group<'_>, name: &str, sides: &[Size]) -> Result<()> {
    let kind = find_argument(group, name)?;
    let Some(tensor) = tensor_of(group, name) else {
        return refuse(format!("the launch gives `{name}` no tensor"), "give a number a `value` or a `range`");
    };
    if let Some(sharding) = even_sharding(group, name, tensor)? {
        host.shardings.insert(name.into(), sharding);
    }
    let sides = sides.iter().map(|side| expr_of(host, side)).collect::<Result<Vec<_>>>()?;
    for (axis, side) in sides.iter().enumerate() {
        host.require_within(&format!("{name}.shape[{axis}]"), side, (1, u32::MAX.into()));
    }
    host.shapes.insert(name.into(), sides);
    let (_, page, _) = tensor.page_layout();
    let has_any_width = host.fact(name, page, Fact::Width).is_some_and(|width| width.constant().is_none());
    let mut params = group.program.kernels.iter().flat_map(|kernel| &kernel.function.params);
    let is_by_bank = |kind: &ParamKind| matches!(kind, ParamKind::Tensor(_, View::Banks, _));
    if has_any_width && (is_by_bank(kind) || params.any(|param| param.name == name && is_by_bank(&param.kind))) {
        return refuse(format!("`{name}` is read by bank, so its rows need a fixed width"), "read it by page");
    }
    Ok(())
}

/// How a tensor is sharded, if it is. Fails unless that can follow a dynamic shape.
fn even_sharding(group: &Group<'_>, name: &str, tensor: &RawTensor) -> Result<Option<Sharding>> {
    let cannot = |why: &str, help: &str| {
        refuse(
            format!("`{name}` is sharded {why}, so its shape cannot be dynamic"),
            format!("{help}, or leave its shape fixed"),
        )
    };
    let mut sharding = match tensor.placement() {
        Placement::Dram | Placement::L1 => return Ok(None),
        Placement::DramSharded(_) => return cannot("in DRAM", "interleave it"),
        Placement::Sharded(sharding) => sharding,
    };
    let (_, page, _) = tensor.page_layout();
    let mut params = group.program.kernels.iter().flat_map(|kernel| &kernel.function.params);
    let is_whole = |kind: &ParamKind| matches!(kind, ParamKind::Tensor(_, view, _) if *view != View::Shard);
    if !page.is_tile() {
        return cannot("as rows", "use tiles");
    } else if params.any(|param| param.name == name && is_whole(&param.kind)) {
        return cannot("and a kernel takes all of it", "take it as a `Shard`");
    }
    sharding.shape = None;
    let device = Device::open(tensor.board())?;
    if tensor.allocate_like(&device, tensor.shape(), sharding.into())?.placement() != tensor.placement() {
        return cannot("with a shape of its own", "leave out `with_shape`");
    }
    Ok(Some(sharding))
}

/// Two parameters that are given one tensor need one shape.
fn check_aliases(host: &Host, group: &Group<'_>) -> Result<()> {
    for (name, sides) in &host.shapes {
        let is_same =
            |other: &str| tensor_of(group, other).zip(tensor_of(group, name)).is_some_and(|(a, b)| std::ptr::eq(a, b));
        if let Some((other, _)) =
            group.arguments.iter().find(|(other, _)| is_same(other) && host.shapes.get(other) != Some(sides))
        {
            let message = format!("the launch gives one tensor for `{name}` and `{other}`, and their shapes differ");
            return refuse(message, "state the same shape for both, or give the launch two tensors");
        }
    }
    Ok(())
}
