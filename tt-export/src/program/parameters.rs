//! The tensors that the exported function takes.
//!
//! A launch may give one tensor for several parameters. If it is only read, the verdict holds for any tensors in their
//! place, so each parameter becomes a tensor of its own. If it is written, the verdict holds only while they are one.

use tt_kernel_ir::ir::{Access, ParamKind};
use tt_runtime::__private::{Binding, Placed, TensorId as LaunchTensorId};

use super::{Pages, ParameterId, Tensor, TensorId};

/// A tensor parameter of the launch's kernels. Those with one name that were given one tensor count once.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Parameter {
    pub name: String,
    pub tensor: TensorId,
    /// What the kernels may do through it.
    pub access: Access,
}

pub(super) fn collect(placed: &Placed<'_>) -> (Vec<Tensor>, Vec<Parameter>) {
    let mut tensors: Vec<Tensor> = Vec::new();
    let mut parameters: Vec<Parameter> = Vec::new();
    for (param, binding) in
        placed.kernels.iter().flat_map(|kernel| kernel.function().params.iter().zip(&kernel.bindings))
    {
        let (Binding::Tensor(source), &ParamKind::Tensor(access, ..)) = (*binding, &param.kind) else { continue };
        if let Some(known) = find(&tensors, &parameters, &param.name, source) {
            if parameters[known].access != access {
                parameters[known].access = Access::InOut;
            }
            continue;
        }
        let written = tensors.iter().position(|tensor| tensor.source == source && tensor.access != Access::Input);
        let tensor = written.map(TensorId::new).unwrap_or_else(|| {
            let given = &placed.tensors[source];
            TensorId::push(
                &mut tensors,
                Tensor {
                    name: param.name.clone(),
                    source,
                    shape: given.raw.shape().to_vec(),
                    pages: Pages::of(given.raw),
                    placement: given.raw.placement(),
                    access: given.access,
                    has_any_width: false,
                },
            )
        });
        parameters.push(Parameter { name: param.name.clone(), tensor, access });
    }
    (tensors, parameters)
}

/// The parameter `name` that was given the launch's tensor `source`.
pub(super) fn find(
    tensors: &[Tensor],
    parameters: &[Parameter],
    name: &str,
    source: LaunchTensorId,
) -> Option<ParameterId> {
    let is_it = |parameter: &Parameter| parameter.name == name && tensors[parameter.tensor].source == source;
    parameters.iter().position(is_it).map(ParameterId::new)
}
