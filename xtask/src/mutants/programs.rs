//! The programs of `examples` and `tt-ops`, read from their source as the macro reads them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use quote::ToTokens;
use tt_examples::Result;
use tt_kernel::__private::{ParamType, ProgramSource};
use tt_kernel_ir::Diagnostic;
use tt_kernel_ir::ir::{Op, ParamKind, StmtKind, walk, walk_mut};
use tt_kernel_ir::machine::Bytecode;
use tt_kernel_ir::program::{Kernel, Program};
use tt_kernel_parse::{Checked, Package, ProgramInFile, errors_of_item, programs_in};

use super::Mutant;
use crate::command::{in_repository, subfolders};

/// Files, each with the text to take in place of its own.
pub type Overlay = Vec<(PathBuf, String)>;

/// A program to mutate.
#[derive(Clone)]
pub struct Subject {
    /// Its file, from the root of the repository.
    pub path: String,
    /// The name of its module.
    pub name: String,
    /// The lines that its kernels and formulas come from, by file.
    pub lines: BTreeMap<String, BTreeSet<usize>>,
    /// Each list of generic arguments that a launch might give it.
    pub instances: Vec<Vec<&'static str>>,
    pub checked: Checked,
}

/// The programs whose titles start with one of `wanted`, or all of them.
pub fn select(wanted: &[String]) -> Result<Vec<Subject>> {
    let mut titles = Vec::new();
    let mut subjects = Vec::new();
    for path in [files_in("examples")?, files_in("tt-ops/src")?].concat() {
        for program in programs_in(&package(&path, Vec::new()), &in_repository(&path)) {
            let title = title(&path, program.name());
            if wanted.is_empty() || wanted.iter().any(|start| title.starts_with(start)) {
                subjects.push(Subject::new(&path, &program)?);
            }
            titles.push(title);
        }
    }
    match wanted.iter().find(|start| !titles.iter().any(|title| title.starts_with(*start))) {
        Some(start) => Err(format!("no program starts with `{start}`; they are:\n  {}", titles.join("\n  ")).into()),
        None => Ok(subjects),
    }
}

fn title(path: &str, name: &str) -> String {
    format!("{}::{name}", path.trim_end_matches(".rs").replace("/src/", "/"))
}

fn files_in(folder: &str) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(in_repository(folder))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(from_root(&path));
        }
    }
    for inner in subfolders(&in_repository(folder))? {
        files.extend(files_in(&from_root(&inner))?);
    }
    files.sort();
    Ok(files)
}

fn from_root(path: &Path) -> String {
    let relative = path.strip_prefix(in_repository("")).expect("all device code lies in the repository");
    relative.to_string_lossy().replace('\\', "/")
}

pub fn read(path: &str) -> Result<String> {
    Ok(fs::read_to_string(in_repository(path)).map_err(|error| format!("cannot read {path}: {error}"))?)
}

/// The crate that the file at `path` belongs to. Each lesson is one.
fn package(path: &str, overlay: Overlay) -> Package {
    let root = path.split_once("/src/").map_or(path.into(), |(folder, _)| format!("{folder}/src/lib.rs"));
    let dependencies = vec![("tt_kernel".into(), in_repository("tt-kernel/src/lib.rs"))];
    Package { root: Some(in_repository(&root)), dependencies, overlay }
}

impl Subject {
    fn new(path: &str, program: &ProgramInFile) -> Result<Self> {
        let name = program.name();
        let (unit, draft) = program.check().map_err(|error| error.text())?;
        if let Some(error) = unit.errors.first() {
            return Err(format!("`{name}` in {path} is refused as it is: {}", error.text()).into());
        }
        let mut lines = BTreeMap::<_, BTreeSet<_>>::new();
        for origin in draft.functions().flat_map(|function| &function.origins) {
            let file = from_root(Path::new(&*origin.location.file));
            lines.entry(file).or_default().insert(origin.location.line as usize);
        }
        let checked = unit.checked.ok_or_else(|| format!("`{name}` in {path} has no verdict"))?;
        Ok(Self { path: path.into(), name: name.into(), lines, instances: instances(&unit.generics), checked })
    }

    pub fn title(&self) -> String {
        title(&self.path, &self.name)
    }

    /// Whether any of its code comes from these lines of a file.
    pub fn holds(&self, path: &str, lines: &RangeInclusive<usize>) -> bool {
        self.lines.get(path).is_some_and(|own| own.range(lines.clone()).next().is_some())
    }

    fn in_source(&self, overlay: Overlay) -> ProgramInFile {
        let programs = programs_in(&package(&self.path, overlay), &in_repository(&self.path));
        programs.into_iter().find(|program| program.name() == self.name).expect("no edit renames a module")
    }

    /// The program as a launch with these generic arguments would get it. It is an error if it does not type-check.
    /// `linked` is the original, as rustc linked it.
    pub fn lower(
        &self,
        arguments: &[&str],
        overlay: Overlay,
        linked: &Program,
    ) -> std::result::Result<Program, Box<Diagnostic>> {
        let parse = |argument: &&str| syn::parse_str(argument).expect("`instances` writes generic arguments");
        let arguments: Vec<_> = arguments.iter().map(parse).collect();
        let mut source = self.in_source(overlay).instance(&arguments).map_err(|error| error.diagnostic)?;
        leave_formats_to_launch(&mut source);
        let mut refusals = Vec::new();
        let mut draft = source.lower(&mut refusals);
        if let Some(refusal) = refusals.into_iter().next() {
            return Err(refusal.error.into());
        }
        for (kernel, original) in draft.kernels.iter_mut().zip(&linked.kernels) {
            copy_vector_functions(original, kernel);
        }
        Ok(Program::new(draft)?)
    }
}

/// Only rustc can link a vector function. No edit touches a call of one, so the calls are in the original's order.
fn copy_vector_functions(original: &Kernel, kernel: &mut Kernel) {
    let mut functions = VecDeque::new();
    walk(&original.function.body, &mut |stmt| {
        if let Some(Op::Vector(call)) = stmt.as_op() {
            functions.extend(call.function.clone());
        }
    });
    if functions.is_empty() {
        return;
    }
    walk_mut(&mut kernel.function.body, &mut |stmt| {
        if let StmtKind::Op(op) = &mut stmt.kind
            && let Op::Vector(call) = &mut **op
        {
            call.function = functions.pop_front();
        }
    });
    kernel.code = Bytecode::compile(&kernel.function);
}

/// Every combination of the arguments that the parameters' bounds suggest. Generic formats are `Any` in `tt-ops`.
fn instances(generics: &syn::Generics) -> Vec<Vec<&'static str>> {
    let bounds = generics.where_clause.to_token_stream().to_string();
    let mut instances = vec![Vec::new()];
    for param in &generics.params {
        let choices: &[&str] = match param {
            syn::GenericParam::Const(param) if param.ty == syn::parse_quote!(bool) => &["false", "true"],
            syn::GenericParam::Const(_) => &["0", "1"],
            syn::GenericParam::Type(param) if bounds.contains(&format!("{} : Accumulator", param.ident)) => {
                &["Acc16", "Acc32"]
            }
            syn::GenericParam::Type(param) if bounds.contains(&format!("{} : Page", param.ident)) => {
                &["Any", "Row<Any>"]
            }
            syn::GenericParam::Type(_) => &["Any"],
            syn::GenericParam::Lifetime(_) => continue,
        };
        let longer =
            |start: &Vec<_>| choices.iter().map(|choice| [&start[..], &[*choice]].concat()).collect::<Vec<_>>();
        instances = instances.iter().flat_map(longer).collect();
    }
    instances
}

/// The macro does not tell `Any` from a format that it cannot see. Here it sees them all.
fn leave_formats_to_launch(source: &mut ProgramSource) {
    fn visit(ty: &mut ParamType) {
        match ty {
            ParamType::One(kind) | ParamType::Optional(kind) | ParamType::Array(kind, _) => {
                if let ParamKind::Tensor(_, _, page) | ParamKind::Buffer(_, page) = kind {
                    page.any = page.format.is_none();
                }
            }
            ParamType::Struct(_, fields) => fields.iter_mut().for_each(|(_, field)| visit(field)),
            ParamType::GenericDst { .. } | ParamType::GenericArray(_) => {}
        }
    }
    let mut formulas: Vec<_> = source.requires.iter_mut().collect();
    for kernel in &mut source.kernels {
        kernel.function.params.iter_mut().for_each(visit);
        formulas.extend(kernel.when.iter_mut().chain(&mut kernel.requires));
    }
    for buffer in &mut source.buffers {
        formulas.push(&mut buffer.depth);
        formulas.extend(&mut buffer.width);
        formulas.extend(&mut buffer.slack);
    }
    formulas.into_iter().flat_map(|formula| &mut formula.1.params).for_each(visit);
}

/// Whether the macro of the edited item gives an error, or that of any program that holds it. A warning is none.
pub fn is_refused(mutant: &Mutant, subjects: &[Subject]) -> bool {
    let path = &mutant.file.path;
    let refuses = |index: &usize| {
        let (unit, _) = subjects[*index].in_source(mutant.overlay()).check().expect("it has been lowered");
        !unit.errors.is_empty()
    };
    !errors_of_item(&package(path, mutant.overlay()), &in_repository(path), mutant.range.start).is_empty()
        || mutant.subjects.iter().any(refuses)
}
