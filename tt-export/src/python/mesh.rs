//! The module of a launch on a mesh: a function that describes each chip's program, and one that launches them all.

use std::collections::BTreeSet;

use tt_kernel_ir::ChipCoord;
use tt_runtime::{Result, Topology};

use super::module::{Module, PREAMBLE, Writer};
use super::spelling::{joined, spec};
use crate::GENERATED;
use crate::assumptions::Assumptions;
use crate::mesh::{ChipTranslation, MeshSetup, MeshTranslation};
use crate::names::comment;

/// What every such module has, and what the live device opens a mesh with.
pub(crate) const MESH_HELPERS: &str = include_str!("mesh.py");

pub(super) fn place(chip: ChipCoord) -> String {
    format!("({}, {})", chip.row, chip.column)
}

impl Module {
    /// Its function takes the tensors of the first chip's program.
    pub fn on_mesh(translation: &MeshTranslation, assumptions: &Assumptions, topology: &Topology) -> Result<Self> {
        let MeshTranslation { setup: MeshSetup { rows, columns, fabric, payload }, chips } = translation;
        let program = &chips[0].program;
        let mut out = Writer::new(program);
        out.line(0, format!("# {GENERATED}"));
        out.line(0, format!("\"\"\"Runs the tt-kernel program `{}` on a mesh of chips.\n", comment(&program.name)));
        out.verdict(assumptions, &comment(&topology.to_string()));
        out.text += &format!("\"\"\"\n\n{PREAMBLE}\n\n{MESH_HELPERS}\n\n");
        out.line(0, format!("MESH = _Mesh(rows={rows}, columns={columns}, fabric=\"{fabric}\", payload={payload})"));
        out.specs();
        let files: BTreeSet<_> = chips.iter().flat_map(|chip| &chip.sources).map(|source| &source.name).collect();
        out.line(0, format!("_SOURCES = _read_kernels({})", joined(files.iter().map(|it| format!("\"{it}.cpp\"")))));
        let global = &program.chip().global_semaphores;
        let names = comment(&joined(global.iter().map(|id| &program.semaphores[*id])));
        let remark = if names.is_empty() { names } else { format!("  # {names}") };
        out.line(0, format!("_GLOBAL_SEMAPHORES = {}{remark}", global.len()));
        for chip in chips {
            out.text += &description(chip)?;
        }
        out.line(0, "\n\n_CHIPS = [");
        for ChipTranslation { number, program, .. } in chips {
            out.line(1, format!("_Chip({}, _chip_{number}, [", place(program.chip().coord)));
            for tensor in &program.tensors {
                out.line(2, spec(tensor.pages, tensor.placement, &joined(&tensor.shape)).replace('\n', "\n    ") + ",");
            }
            out.line(1, "]),");
        }
        out.line(0, "]");

        out.function_head(&[]);
        out.check_device();
        out.line(1, "MESH.check(device)");
        out.check_tensors();
        let tensors = joined(&out.tensors);
        out.line(1, format!("_parts = [(_chip, [{tensors}]) for _chip in _CHIPS]"));
        let loads = chips.iter().enumerate().filter_map(|(place, ChipTranslation { number, program, sources })| {
            Some(format!("{number}: (_programs[{place}], {})", Writer::new(program).loads(sources)?))
        });
        let loads = joined(loads);
        out.line(1, "_programs, _launch = _prepare(device, _GLOBAL_SEMAPHORES, _parts)");
        out.line(
            1,
            if loads.is_empty() { "_launch()".into() } else { format!("_reporting(_launch, device, {{{loads}}})") },
        );
        out.return_written();
        Ok(out.finish())
    }
}

/// The function that describes one chip's program.
fn description(ChipTranslation { number, program, sources }: &ChipTranslation) -> Result<String> {
    let mut out = Writer::new(program);
    out.core_tables(sources)?;
    let tables = std::mem::take(&mut out.text);
    let parameters = ["device", "_shared_addresses"].into_iter().chain(out.tensors.iter().map(String::as_str));
    out.line(0, format!("\n\ndef _chip_{number}({}):", joined(parameters)));
    for line in tables.lines().filter(|line| !line.is_empty()) {
        out.line(1, line);
    }
    out.describe_program(sources);
    out.line(1, "return program");
    Ok(out.text)
}
