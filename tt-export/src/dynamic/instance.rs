//! The launch that the exported function makes for one value of each choice.

use tt_kernel::__private::{Argument, Group, plan_mut};
use tt_kernel::Launch;
use tt_kernel_ir::ir::Expr;
use tt_kernel_ir::scalar::Word;
use tt_runtime::__private::RawTensor;
use tt_runtime::{Device, Result};

use super::host::{Host, share, value_at};
use super::stated::tensor_of;

/// The tensors of one launch, on a device of their own.
pub(super) struct Instance {
    pub device: Device,
    /// Each with the names of its parameters.
    pub tensors: Vec<(Vec<String>, RawTensor)>,
}

fn admitted(expr: &Expr, point: &[Word]) -> Word {
    value_at(expr, point).expect("the sweep has only points whose arithmetic succeeds")
}

impl Instance {
    pub fn new(like: &Device, group: &Group<'_>, host: &Host, point: &[Word]) -> Result<Self> {
        let device = Device::open(like.board())?;
        let mut tensors: Vec<(Vec<String>, RawTensor)> = Vec::new();
        for (name, _) in &group.arguments {
            let Some(given) = tensor_of(group, name) else { continue };
            let is_it = |other: &str| tensor_of(group, other).is_some_and(|other| std::ptr::eq(other, given));
            if let Some((names, _)) = tensors.iter_mut().find(|(names, _)| is_it(&names[0])) {
                names.push(name.clone());
                continue;
            }
            let shape = match host.shapes.get(name) {
                Some(sides) => sides.iter().map(|side| admitted(side, point) as usize).collect(),
                None => given.shape().to_vec(),
            };
            let placement = host.shardings.get(name).map_or(given.placement(), |even| (*even).into());
            tensors.push((vec![name.clone()], given.allocate_like(&device, &shape, placement)?));
        }
        Ok(Self { device, tensors })
    }

    pub fn launch<'a>(&'a self, given: &Launch<'a>, host: &Host, point: &[Word]) -> Launch<'a> {
        let mut launch = given.clone().trace(false);
        let Ok(group) = &mut plan_mut(&mut launch).groups[0] else { unreachable!("it has been placed once") };
        let cores = group.cores.len();
        for (name, argument) in &mut group.arguments {
            if let Some((_, tensor)) = self.tensors.iter().find(|(names, _)| names.contains(name)) {
                *argument = Argument::Tensor(tensor);
            } else if let Some(items) = host.splits.get(name) {
                let span = |position| share(items, cores, Expr::u32(position)).map(|it| admitted(&it, point)).into();
                *argument = Argument::PerCore((0..cores as u32).map(span).collect());
            }
            let on_cores = match argument {
                Argument::Uniform(words) => std::slice::from_mut(words),
                Argument::PerCore(words) => words,
                Argument::Tensor(_) | Argument::Wire(_) | Argument::Absent => continue,
            };
            for ((_, index), value) in host.words.iter().filter(|((known, _), _)| known == name) {
                on_cores.iter_mut().for_each(|words| words[*index] = admitted(value, point));
            }
        }
        launch
    }
}
