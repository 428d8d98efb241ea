//! A launch on each chip of a mesh, as one `MeshProgramDescriptor`.
//!
//! Each chip's launch is translated by itself, with its place in the mesh among its constants. The chips then agree on
//! two things: the cores whose coordinates they need, and the semaphores that packets increment.
//!
//! # Invariants
//!
//! - A tensor that a packet writes has one address on all chips, as ttnn's tensors on a mesh do.
//! - A semaphore that a packet increments is global. It is made anew for each launch, and zero on every chip before any
//!   chip starts, which is what the model assumes.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};
use tt_kernel_ir::ir::{Access, Expr, RouteKind};
use tt_kernel_ir::{Code, Diagnostic, MeshId};
use tt_runtime::__private::{ComputeSync, Placed, PlacedOnCluster};
use tt_runtime::{MeshAxis, Report, Result, RoutingTables, Topology};

use crate::assumptions::Assumptions;
use crate::program::tree::find_op;
use crate::program::{MeshChip, MetalProgram, packet_of, refuse};
use crate::python::{self, Module, RecordedRun, Script};
use crate::{Export, ExportOptions, cpp};

/// The semaphores that Metalium gives a program on one core.
const MOST_SEMAPHORES: usize = 16;

/// How Metalium must open a mesh. It is `_Mesh` of `mesh.py`.
pub(crate) struct MeshSetup {
    pub rows: u32,
    pub columns: u32,
    /// A member of `ttnn.FabricConfig`.
    pub fabric: &'static str,
    pub payload: u32,
}

impl MeshSetup {
    pub fn of(topology: &Topology) -> Result<Self> {
        if topology.meshes() > 1 {
            let message = format!("ttnn opens one mesh at a time, and this topology has {}", topology.meshes());
            let help = "describe the chips as one mesh, or keep to the model";
            return Err(Diagnostic::new(Code::NotExportable, message).help(help).into());
        }
        let [rows, columns] = topology.size(MeshId::default()).expect("a topology has a first mesh");
        if rows * columns == 1 {
            let message = format!("Metalium starts no fabric on one chip, and {topology} has no other");
            return Err(Diagnostic::new(Code::NotExportable, message).help("use a `Device` for one chip").into());
        }
        let has_ring = [MeshAxis::Y, MeshAxis::X].into_iter().any(|axis| topology.is_ring(MeshId::default(), axis));
        // Metalium's tori choose the way round themselves, and a kernel of ours may send the long way.
        let fabric = match (has_ring, topology.is_one_dimensional()) {
            (true, _) => "FABRIC_1D_RING",
            (false, true) => "FABRIC_1D",
            (false, false) => "FABRIC_2D",
        };
        Ok(Self { rows, columns, fabric, payload: topology.max_payload() })
    }

    pub fn to_json(&self) -> Value {
        json!({ "rows": self.rows, "columns": self.columns, "fabric": self.fabric, "payload": self.payload })
    }
}

/// The part of one chip.
pub(crate) struct ChipTranslation {
    /// Its place among the chips, row by row.
    pub number: usize,
    pub program: MetalProgram,
    pub sources: Vec<cpp::Source>,
}

pub(crate) struct MeshTranslation {
    pub setup: MeshSetup,
    /// Those that have a kernel. There is at least one.
    pub chips: Vec<ChipTranslation>,
}

impl MeshTranslation {
    /// `launches` has the number of each chip that takes part, and its launch.
    pub fn new(
        tables: &RoutingTables,
        launches: &[(usize, &Placed<'_>)],
        sync: ComputeSync,
        options: ExportOptions,
    ) -> Result<Self> {
        let setup = MeshSetup::of(tables.topology())?;
        let coords: Vec<_> = tables.topology().chips().map(|chip| chip.coord).collect();
        let mut programs = Vec::new();
        for &(number, placed) in launches {
            programs.push((number, placed, MetalProgram::import(placed, sync)?));
        }
        // If no chip has a kernel, `rewrite` says so.
        if programs.iter().any(|(.., program)| !program.kernels.is_empty()) {
            programs.retain(|(.., program)| !program.kernels.is_empty());
        }
        let extents = programs.iter().map(|(.., program)| program.extent());
        let extent = extents.fold((1, 1), |(width, height), (x, y)| (width.max(x), height.max(y)));

        let mut global = BTreeSet::new();
        for (number, placed, program) in &mut programs {
            program.mesh = Some(MeshChip::new(tables, coords[*number], extent));
            program.rewrite(placed, options)?;
            check_fabric(program, tables.topology(), &setup)?;
            global.extend(program.kernels.iter().flat_map(|kernel| kernel.semaphores_of_packets()));
        }
        let mut files = KernelFiles::default();
        let mut chips = Vec::new();
        for (number, placed, mut program) in programs {
            program.mesh.as_mut().expect("it was set above").global_semaphores = global.iter().copied().collect();
            program.check_l1(placed)?;
            let mut sources = cpp::print(&program);
            for source in &mut sources {
                files.rename(source);
            }
            chips.push(ChipTranslation { number, program, sources });
        }
        Ok(Self { setup, chips })
    }

    /// The path and the text of each file that it takes to run it. Chips that share a kernel give its file again.
    pub fn files<'a>(&'a self, module: &'a Module) -> impl Iterator<Item = (String, String)> + 'a {
        let sources = self.chips.iter().flat_map(|chip| &chip.sources);
        let kernels = sources.map(|source| (format!("kernels/{}.cpp", source.name), source.text.clone()));
        let support = cpp::support().chain([cpp::fabric_support()]);
        let support = support.map(|(path, text)| (format!("kernels/{path}"), text));
        kernels.chain(support).chain([(format!("{}.py", module.name), module.text.clone())])
    }
}

/// Gives kernels with the same text one file, and others one each.
#[derive(Default)]
struct KernelFiles {
    by_text: HashMap<String, String>,
    taken: BTreeSet<String>,
}

impl KernelFiles {
    fn rename(&mut self, source: &mut cpp::Source) {
        let name = self.by_text.entry(source.text.clone()).or_insert_with(|| {
            let numbered = (2..).map(|number| format!("{}_{number}", source.name));
            let mut names = [source.name.clone()].into_iter().chain(numbered);
            names.find(|name| self.taken.insert(name.clone())).expect("there are names without end")
        });
        source.name.clone_from(name);
    }
}

fn check_fabric(program: &MetalProgram, topology: &Topology, setup: &MeshSetup) -> Result<()> {
    let may_turn_in_vain = !topology.is_one_dimensional() && setup.fabric != "FABRIC_2D";
    for kernel in program.kernels.iter().filter(|kernel| kernel.uses_fabric()) {
        let count = program.semaphore_count();
        if count > MOST_SEMAPHORES {
            let message = format!(
                "with those of its connections, `{}` needs {count} semaphores, and Metalium has {MOST_SEMAPHORES}",
                program.name
            );
            let help = "use fewer: a reader that connects takes two, and so does a writer";
            refuse(message, kernel.location(kernel.loc), help)?;
        }
        let is_by_hops = |kind: &Expr| kernel.always(kind, |kind| kind != RouteKind::Rectangle as i128);
        let addressed = find_op(&kernel.body, &|op| packet_of(op).is_some_and(|it| !is_by_hops(&it.route.kind)));
        if let Some(loc) = addressed.filter(|_| may_turn_in_vain) {
            let message = format!("this packet may turn, and {topology} is exported as rings, whose packets cannot");
            let help = "route it with `hops` or `line`, or call `one_dimensional` on the topology";
            refuse(message, kernel.location(loc), help)?;
        }
    }
    Ok(())
}

/// A verified launch on a cluster, with its Python module.
pub(crate) struct MeshExport<'a> {
    placed: &'a PlacedOnCluster<'a>,
    translation: MeshTranslation,
    module: Module,
    assumptions: Assumptions,
}

impl<'a> MeshExport<'a> {
    pub fn new(
        placed: &'a PlacedOnCluster<'a>,
        (assumptions, sync): (Assumptions, ComputeSync),
        options: ExportOptions,
    ) -> Result<Self> {
        let launches: Vec<_> = placed.each.iter().enumerate().collect();
        let translation = MeshTranslation::new(&placed.tables, &launches, sync, options)?;
        check_tensors_alike(placed, &translation)?;
        let module = Module::on_mesh(&translation, &assumptions, placed.tables.topology())?;
        Ok(Self { placed, translation, module, assumptions })
    }

    pub fn export(&self) -> Export {
        Export::of_files(self.translation.files(&self.module), self.assumptions.clone())
    }

    /// Runs it on the model. Each file of data has the bytes of every chip in turn.
    pub fn export_with_run(&self) -> Result<(Export, Report)> {
        let mut export = self.export();
        let chips = &self.translation.chips;
        let mut script = Script::new(&chips[0].program, &chips[0].sources, &self.module);
        script.mesh = Some(&self.translation);
        let folder = "data";
        self.record(&mut export, &script, Access::Output, |name| python::input_path(folder, name))?;
        let report = self.placed.run_on_model()?;
        self.record(&mut export, &script, Access::Input, |name| python::expected_path(folder, name))?;
        script.runs.push(RecordedRun { folder: folder.into(), choices: Vec::new() });
        export.add_script(&script);
        Ok((export, report))
    }

    fn record(
        &self,
        export: &mut Export,
        script: &Script<'_>,
        skipped: Access,
        path: impl Fn(&str) -> String,
    ) -> Result<()> {
        for placed in &self.placed.each {
            for (tensor, name) in placed.tensors.iter().zip(&script.tensors).filter(|pair| pair.0.access != skipped) {
                export.files.entry(path(name)).or_default().extend(tensor.raw.bytes()?);
            }
        }
        Ok(())
    }
}

/// The function takes one tensor of ttnn for each parameter, and that has one shape for all chips.
fn check_tensors_alike(placed: &PlacedOnCluster<'_>, translation: &MeshTranslation) -> Result<()> {
    let chips: Vec<_> = placed.tables.topology().chips().collect();
    let help = "give it one shape, format and placement on all chips, and one use";
    for (chip, own) in chips.iter().zip(&placed.each) {
        for (first, tensor) in placed.each[0].tensors.iter().zip(&own.tensors) {
            if python::spec_of(first.raw) != python::spec_of(tensor.raw) || first.access != tensor.access {
                let message =
                    format!("`{}` is not the same on {} and on {chip}, and ttnn has it on both", first.name, chips[0]);
                refuse(message, &tensor.location, help)?;
            }
        }
    }
    let first = &translation.chips[0];
    let Some(odd) = translation.chips.iter().find(|chip| chip.program.parameters != first.program.parameters) else {
        return Ok(());
    };
    let message =
        format!("the launches of {} and {} have other tensor parameters", chips[first.number], chips[odd.number]);
    Err(Diagnostic::new(Code::NotExportable, message).help("launch one program on all chips").into())
}
