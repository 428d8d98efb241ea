//! The module of a dynamic export.
//!
//! To describe a program to ttnn takes hundreds of microseconds. So the function keeps the description, and gives each
//! kernel all its common arguments anew. All that it defines for itself starts with `_`, as no user's name does.

use tt_kernel_ir::TILE_SIDE;
use tt_kernel_ir::ir::{Access, Expr, VarId};
use tt_kernel_ir::scalar::{BinOp, Ty};
use tt_runtime::Result;

use super::arithmetic::{Arithmetic, literal};
use super::module::{Module, PREAMBLE, Writer};
use super::spelling::{joined, spec_with_shards};
use crate::GENERATED;
use crate::assumptions::Assumptions;
use crate::cpp::Source;
use crate::dynamic::host::{Choice, Host, POSITION, SIZE, apply, choices_in, number};
use crate::names::comment;
use crate::program::{Buffer, Memory, MetalProgram};

const HELPERS: &str = include_str!("dynamic.py");

pub(crate) struct Dynamic<'a> {
    pub host: &'a Host,
    /// How it was checked, in sentences.
    pub evidence: Vec<String>,
}

/// How the function learns one of the caller's choices.
#[derive(Clone)]
pub(crate) struct ChoiceName {
    pub name: String,
    pub is_keyword: bool,
    pub is_in_shape: bool,
}

struct DynamicWriter<'a> {
    out: Writer<'a>,
    host: &'a Host,
    sources: &'a [Source],
    arithmetic: Arithmetic<'a>,
    /// Those of the buffers and shards that are dynamic.
    depths: Vec<Expr>,
}

impl Module {
    pub fn dynamic(
        program: &MetalProgram,
        sources: &[Source],
        assumptions: &Assumptions,
        Dynamic { host, evidence }: &Dynamic<'_>,
    ) -> Result<Self> {
        let mut out = Writer::new(program);
        let chosen = host.choices[1..].iter().map(|choice| out.names.claim(&choice.name));
        let arithmetic = Arithmetic { host, names: ["_position".into()].into_iter().chain(chosen).collect() };
        let depths: Vec<_> = program.buffers.iter().map(|buffer| depth_of(program, host, buffer)).collect();
        out.depths = depths.iter().map(|depth| depth.as_ref().map(|depth| arithmetic.show(depth))).collect();
        let depths = depths.into_iter().flatten().collect();
        let mut writer = DynamicWriter { out, host, sources, arithmetic, depths };
        writer.heading(evidence, assumptions);
        writer.out.kernel_tables(sources)?;
        writer.specs();
        writer.conditions();
        writer.description();
        writer.function();
        let in_shapes = choices_in(host.shapes.values().flatten());
        let choice_name = |var: VarId| ChoiceName {
            name: writer.arithmetic.names[var].clone(),
            is_keyword: writer.side_of(var).is_none(),
            is_in_shape: in_shapes.contains(&var),
        };
        let choices = writer.choices().map(choice_name).collect();
        Ok(Self { choices, ..writer.out.finish() })
    }
}

/// The pages of a buffer or shard, if they are dynamic.
fn depth_of(program: &MetalProgram, host: &Host, buffer: &Buffer) -> Option<Expr> {
    let Memory::Shard(tensor) = buffer.memory else { return host.depths.get(&buffer.name).cloned() };
    Some(host.shard_grids(&program.tensors[tensor].name, buffer.pages.shape)?.slots())
}

/// A string as Python writes it.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl DynamicWriter<'_> {
    fn choices(&self) -> impl Iterator<Item = VarId> + use<> {
        (1..self.host.choices.len()).map(VarId::new)
    }

    /// The caller's choices that some expressions name, as a list of parameters.
    fn named_by<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<String> {
        let named = choices_in(exprs).into_iter().filter(|var| *var != POSITION);
        named.map(|var| self.arithmetic.names[var].clone()).collect()
    }

    /// The first input that has this choice for a side: its name, its rank and the axis.
    fn side_of(&self, var: VarId) -> Option<(String, usize, usize)> {
        let named = self.out.program.parameters.iter().zip(&self.out.parameters);
        named.filter(|(parameter, _)| parameter.access != Access::Output).find_map(|(parameter, name)| {
            let sides = self.host.shapes.get(&parameter.name)?;
            Some((name.clone(), sides.len(), sides.iter().position(|side| *side == Expr::Var(var))?))
        })
    }

    fn heading(&mut self, evidence: &[String], assumptions: &Assumptions) {
        let MetalProgram { name, board, .. } = self.out.program;
        self.out.line(0, format!("# {GENERATED}"));
        let title = format!("Runs the tt-kernel program `{}` on ttnn tensors, on {}", comment(name), board.name());
        self.out.line(0, format!("\"\"\"{title}, for these values:\n"));
        for var in self.choices() {
            let Choice { ty, least, greatest, .. } = self.host.choices[var];
            self.out.line(1, format!("{}: {} to {}", self.arithmetic.names[var], ty.show(least), ty.show(greatest)));
        }
        self.out.line(0, "");
        match &assumptions.undecided {
            None => evidence.iter().for_each(|line| self.out.line(0, line)),
            Some(reason) => self.out.undecided_note(reason),
        }
        self.out.text += &assumptions.note();
        self.out.text += &format!("\"\"\"\n\n{PREAMBLE}\n\n{HELPERS}\n\n");
    }

    fn specs(&mut self) {
        let program = self.out.program;
        let sizes = joined(self.named_by(self.host.shapes.values().flatten()));
        self.out.line(0, format!("\n\ndef TENSORS({sizes}):"));
        self.out.line(1, "\"\"\"What each tensor must be.\"\"\"");
        self.out.line(1, "return {");
        for (parameter, name) in program.parameters.iter().zip(self.out.parameters.clone()) {
            let tensor = &program.tensors[parameter.tensor];
            let shape = match self.host.shapes.get(&parameter.name) {
                Some(sides) => joined(sides.iter().map(|side| self.arithmetic.show(side))),
                None => joined(&tensor.shape),
            };
            let shard = self.host.shard_grids(&parameter.name, tensor.pages.shape).map(|grids| {
                let unit = [tensor.pages.shape.tile_rows().expect("only tiles have dynamic shards"), TILE_SIDE];
                let sides = grids.shard.into_iter().zip(unit);
                joined(sides.map(|(pages, unit)| self.arithmetic.show(&apply(BinOp::Mul, SIZE, pages, number(unit)))))
            });
            let spec = spec_with_shards(tensor.pages, tensor.placement, &shape, shard.as_deref());
            self.out.line(2, format!("\"{name}\": {},", spec.replace('\n', "\n    ")));
        }
        self.out.line(1, "}");
        self.out.line(0, format!("\n\n@_remembered\ndef _specs_for({sizes}):"));
        self.out.line(
            1,
            format!("return {{_name: (_spec, _spec.for_ttnn()) for _name, _spec in TENSORS({sizes}).items()}}"),
        );
    }

    fn conditions(&mut self) {
        for (number, condition) in self.host.conditions.iter().enumerate() {
            let names = joined(self.named_by(&condition.parts));
            self.out.line(0, format!("\n\n@_remembered\ndef _holds_{number}({names}):"));
            let parts: Vec<_> = condition.parts.iter().map(|part| self.arithmetic.show(part)).collect();
            let value = match &parts[..] {
                [only] if choices_in(&condition.parts).contains(&POSITION) => {
                    format!("_all({only} for _position in range({}))", self.out.program.cores.len())
                }
                [only] => only.clone(),
                _ => format!("_all([\n        {},\n    ])", parts.join(",\n        ")),
            };
            self.out.line(1, format!("return {value}"));
        }
    }

    fn description_parameters(&self) -> String {
        let depths = self.named_by(&self.depths);
        joined(["device".into()].into_iter().chain(self.out.all_tensors()).chain(depths))
    }

    fn description(&mut self) {
        self.out.line(0, format!("\n\ndef _describe({}):", self.description_parameters()));
        self.out.describe_to_keep(self.sources);
    }

    fn function(&mut self) {
        let keywords = self.choices().filter(|var| self.side_of(*var).is_none());
        let keywords: Vec<_> = keywords.map(|var| self.arithmetic.names[var].clone()).collect();
        self.out.function_head(&keywords);
        self.read_choices();
        for (number, condition) in self.host.conditions.iter().enumerate() {
            let names = self.named_by(&condition.parts);
            self.out.line(1, format!("if not _holds_{number}({}):", joined(&names)));
            let given = names.iter().map(|name| format!("{name}={name}"));
            self.out.line(2, format!("raise _broken({})", joined([quoted(&condition.text)].into_iter().chain(given))));
        }
        self.out.line(1, "if device is None:");
        self.out.line(2, "_check_device(device, \"\", 0, 0)");
        self.out
            .line(1, format!("_specs = _specs_for({})", joined(self.named_by(self.host.shapes.values().flatten()))));
        for name in self.out.all_tensors() {
            let spec = format!("_specs[\"{name}\"]");
            let mut differs = format!("{name} is None or {name}.device() is not device or {name}.spec != {spec}[1]");
            let mut named = self.out.program.tensors.iter().zip(&self.out.tensors);
            if named.any(|(tensor, known)| *known == name && tensor.pages.shape.is_tile()) {
                differs += &format!(" or _is_transposed({name})");
            }
            self.out.line(1, format!("if {differs}:"));
            self.out.line(2, format!("{name} = _checked(\"{name}\", {name}, {spec}[0], device)"));
        }
        self.out.check_aliases();
        self.fetch_program();
        self.give_arguments();
        self.out.function_tail(self.sources);
    }

    fn read_choices(&mut self) {
        let mut read = None;
        for var in self.choices() {
            let Choice { ty, least, greatest, .. } = self.host.choices[var];
            let name = self.arithmetic.names[var].clone();
            let value = match self.side_of(var) {
                None => name.clone(),
                Some((tensor, rank, axis)) => {
                    if read.as_ref() != Some(&tensor) {
                        self.out.line(1, format!("_shape = _sides(\"{tensor}\", {tensor}, {rank})"));
                    }
                    read = Some(tensor);
                    format!("_shape[{axis}]")
                }
            };
            let check = if ty.is_float() { "_float" } else { "_integer" };
            let range = joined([least, greatest].map(|word| literal(word, ty)));
            self.out.line(1, format!("{name} = {check}(\"{name}\", {value}, {range})"));
        }
    }

    fn fetch_program(&mut self) {
        let describe = format!("_describe({})", self.description_parameters());
        let depths = self.depths.iter().map(|depth| self.arithmetic.show(depth));
        let key = joined(["device.id()".into(), "_thread()".into()].into_iter().chain(depths));
        self.out.line(1, format!("_key = ({key})"));
        self.out
            .line(1, format!("program, kernels, coordinates, _, _ = _PROGRAMS.get(_key) or _kept(_key, {describe})"));
        let shards = joined(self.out.program.buffers.iter().filter_map(|buffer| match buffer.memory {
            Memory::Shard(tensor) => Some(&self.out.tensors[tensor]),
            Memory::Own | Memory::Within(_) | Memory::Alias(_) | Memory::Staging => None,
        }));
        if !shards.is_empty() {
            self.out.line(1, format!("_point_to(program, {shards})"));
        }
    }

    fn give_arguments(&mut self) {
        for (index, Source { signature, .. }) in self.sources.iter().enumerate() {
            let names = || signature.tensors.iter().map(|tensor| (*tensor, self.out.tensors[*tensor].clone()));
            let mut lines: Vec<_> = names().map(|(_, name)| format!("{name}.buffer_address(),")).collect();
            lines.extend(signature.coordinates.then(|| "*coordinates,".into()));
            for (name, ty, value) in &signature.dynamic {
                let value = self.arithmetic.show(value);
                let word = match ty {
                    Ty::F32 => format!("_bits({value})"),
                    _ if ty.is_signed() => format!("({value}) & 0xFFFFFFFF"),
                    _ => value,
                };
                lines.push(format!("{word},  # {name}"));
            }
            let any_width = names().filter(|(tensor, _)| self.out.program.tensors[*tensor].has_any_width);
            lines.extend(any_width.map(|(_, name)| format!("{name}.buffer_aligned_page_size(),")));
            lines.extend(signature.reports_loads.then(|| "0,  # where to report a load".into()));
            if !lines.is_empty() {
                self.out.line(1, format!("kernels[{index}].common_runtime_args = ["));
                lines.iter().for_each(|line| self.out.line(2, line));
                self.out.line(1, "]");
            }
        }
    }
}
