//! Turns the launches of a device, or of the chips of a cluster, into requests to their worker.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
use tt_kernel_ir::ir::Access;
use tt_runtime::__private::{Backend, ComputeSync, Placed, PlacedOnCluster, TensorId as LaunchTensorId};
use tt_runtime::{Result, RoutingTables};

use super::worker::{Connection, Worker};
use crate::assumptions::Assumptions;
use crate::mesh::MeshTranslation;
use crate::program::{MetalProgram, Tensor, TensorId};
use crate::python::Module;
use crate::{ExportOptions, Translation};

/// Metalium itself says whether the code fits, and the model has checked each `load_in` with its data.
fn options() -> ExportOptions {
    ExportOptions::default().allow_large_code(true).allow_clamped_loads(true)
}

/// One device of a worker.
pub(super) struct LiveChip {
    pub worker: Arc<Worker>,
    /// If the worker holds a mesh: its fabric, and which of its chips this is.
    pub on_mesh: Option<(Arc<RoutingTables>, usize)>,
}

/// The tensors of one request.
#[derive(Default)]
pub(super) struct Uploads {
    /// The bytes of those that the device lacks, in turn.
    pub data: Vec<u8>,
    /// The version of each, by its key.
    pub versions: HashMap<u64, u64>,
    /// The keys of those that the launch may write.
    pub written: Vec<u64>,
}

impl Uploads {
    /// Returns the tensor's entry in the request.
    fn add(&mut self, connection: &Connection, placed: &Placed<'_>, tensor: &Tensor) -> Result<Value> {
        let raw = placed.tensors[tensor.source].raw;
        let (key, version) = raw.key_and_version();
        let is_there = connection.has(key, version) || self.versions.contains_key(&key);
        let upload = if is_there || tensor.access == Access::Output { None } else { Some(raw.bytes()?) };
        let entry = json!({ "key": key, "upload": upload.as_ref().map(Vec::len) });
        self.data.extend(upload.into_iter().flatten());
        self.versions.insert(key, version);
        if tensor.access != Access::Input {
            self.written.push(key);
        }
        Ok(entry)
    }
}

fn object(entries: impl Iterator<Item = (String, impl Into<Value>)>) -> Value {
    Value::Object(entries.map(|(name, value)| (name, value.into())).collect())
}

fn written(program: &MetalProgram) -> impl Iterator<Item = LaunchTensorId> {
    program.tensors.iter().filter(|tensor| tensor.access != Access::Input).map(|tensor| tensor.source)
}

impl LiveChip {
    fn launch_alone(&self, placed: &Placed<'_>, sync: ComputeSync, cycles: u64) -> Result<Vec<LaunchTensorId>> {
        let translation = Translation::new(placed, sync, &Assumptions::default(), options())?;
        let Translation { program, module, .. } = &translation;
        self.worker.launch(&placed.name, cycles, |connection, uploads| {
            let mut tensors = Vec::new();
            for (id, tensor) in TensorId::enumerate(&program.tensors) {
                let parameters = program.parameters.iter().zip(&module.parameters);
                let names = parameters.filter(|(parameter, _)| parameter.tensor == id).map(|(_, name)| name.as_str());
                let mut entry = uploads.add(connection, placed, tensor)?;
                entry["names"] = names.collect();
                tensors.push(entry);
            }
            Ok(json!({
                "request": "launch",
                "module": format!("{}.py", module.name),
                "function": module.function,
                "files": object(translation.files()),
                "lists": object(module.lists.iter().cloned()),
                "tensors": tensors,
            }))
        })?;
        Ok(written(program).collect())
    }

    /// `launches` has the number of each chip that takes part, and its launch.
    fn launch_on_mesh(
        &self,
        tables: &RoutingTables,
        launches: &[(usize, &Placed<'_>)],
        sync: ComputeSync,
        cycles: u64,
    ) -> Result<MeshTranslation> {
        let translation = MeshTranslation::new(tables, launches, sync, options())?;
        let module = Module::on_mesh(&translation, &Assumptions::default(), tables.topology())?;
        let placed_on: HashMap<_, _> = launches.iter().copied().collect();
        self.worker.launch(&launches[0].1.name, cycles, |connection, uploads| {
            let mut chips = Vec::new();
            for chip in &translation.chips {
                let placed = placed_on[&chip.number];
                let mut tensors = Vec::new();
                for tensor in &chip.program.tensors {
                    let mut entry = uploads.add(connection, placed, tensor)?;
                    entry["footprint"] = placed.tensors[tensor.source].raw.footprint().into();
                    tensors.push(entry);
                }
                chips.push(json!({ "chip": chip.number, "tensors": tensors }));
            }
            Ok(json!({
                "request": "launch",
                "module": format!("{}.py", module.name),
                "function": module.function,
                "files": object(translation.files(&module)),
                "chips": chips,
            }))
        })?;
        Ok(translation)
    }
}

impl Backend for LiveChip {
    fn launch(&self, placed: &Placed<'_>, sync: ComputeSync, cycles: u64) -> Result<Vec<LaunchTensorId>> {
        let Some((tables, number)) = &self.on_mesh else { return self.launch_alone(placed, sync, cycles) };
        let translation = self.launch_on_mesh(tables, &[(*number, placed)], sync, cycles)?;
        Ok(written(&translation.chips[0].program).collect())
    }

    fn launch_on_cluster(
        &self,
        placed: &PlacedOnCluster<'_>,
        sync: ComputeSync,
        cycles: u64,
    ) -> Result<Vec<LaunchTensorId>> {
        let launches: Vec<_> = placed.each.iter().enumerate().collect();
        let MeshTranslation { chips, .. } = self.launch_on_mesh(&placed.tables, &launches, sync, cycles)?;
        let each = chips.iter().map(|chip| written(&chip.program).map(|id| placed.tensor_in_whole(chip.number, id)));
        Ok(each.flatten().collect())
    }

    fn read(&self, key: u64, len: usize) -> Result<Vec<u8>> {
        self.worker.read(key, len)
    }

    fn free(&self, key: u64) {
        self.worker.free(key);
    }

    fn compares(&self) -> bool {
        self.worker.compares
    }
}
