//! Programs from text, as the macro would see them, with no compiler in between.

use std::path::Path;
use std::rc::Rc;

use quote::ToTokens;
use tt_kernel_ir::program::{Draft, Program};
use tt_kernel_ir::{Code, Diagnostic};
use tt_kernel_lower::ProgramSource;

use crate::link::Linker;
use crate::parse::plain;
use crate::tree::{Declared, Definition, Namespace, Position, Tree, device_unit, parse};
use crate::unit::{ROLES, take_attributes};
use crate::{CarriedKernel, Checked, Error, Import, Package, Surroundings, Unit, check, check_nesting, shared_imports};

/// A checked program.
#[derive(Debug)]
pub struct Compiled {
    /// The program. The verifier refuses it unless it type-checks and names nothing outside its module.
    pub program: Result<Program, Diagnostic>,
    /// What the macro would report. What rustc would is missing.
    pub errors: Vec<Error>,
    /// How far the checks got, if they found no mistake.
    pub checked: Option<Checked>,
    /// What they had to leave to the launch.
    pub warning: Option<Error>,
}

/// Parses and checks one `#[program(..)] mod .. { .. }`, as if it were the whole of the file `file`.
pub fn compile(file: &str, text: &str) -> Result<Compiled, Box<Error>> {
    let (options, mut module) = parse_module(text)?;
    let surroundings = Surroundings { text: Some((file, text)), ..Surroundings::default() };
    let mut unit = Unit::program(options, &mut module, surroundings);
    let program = Program::new(check(&mut unit));
    Ok(Compiled { program, errors: unit.errors, checked: unit.checked, warning: unit.warning })
}

fn parse_module(text: &str) -> Result<(proc_macro2::TokenStream, syn::ItemMod), Box<Error>> {
    let malformed = |error: syn::Error| {
        Box::new(Error::new(Code::Declaration, error.span(), error.to_string(), "give one `#[program]` module"))
    };
    let tokens = text.parse().map_err(syn::Error::from).map_err(malformed)?;
    check_nesting(&tokens)?;
    let mut module: syn::ItemMod = syn::parse2(tokens).map_err(malformed)?;
    let options = take_attributes(&mut module.attrs, "program").into_iter().next().to_token_stream();
    Ok((options, module))
}

/// A `#[program]` in a source file.
pub struct ProgramInFile {
    tree: Rc<Tree>,
    declared: Declared,
}

/// The programs in `file`, which is a module of `package`, in their order. There are none if it is no such module.
pub fn programs_in(package: &Package, file: &Path) -> Vec<ProgramInFile> {
    let tree = Rc::new(Tree::empty(Rc::new(package.clone())));
    let program = |declared| ProgramInFile { tree: Rc::clone(&tree), declared };
    tree.marked_in(file, "program").into_iter().map(program).collect()
}

/// What the macro reports for the `#[device]` item at the byte `offset` of `file`, if one stands there outside a program.
pub fn errors_of_item(package: &Package, file: &Path, offset: usize) -> Vec<Error> {
    let tree = Tree::empty(Rc::new(package.clone()));
    let marked = |mark| tree.marked_in(file, mark).into_iter().find(|declared| declared.item.range.contains(&offset));
    let (None, Some(declared)) = (marked("program"), marked("device")) else { return Vec::new() };
    let file = &tree.module(declared.module).file;
    let errors = |mut unit: Unit| {
        unit.package = Rc::clone(tree.package());
        unit.position = Some(Position { file: file.path.clone(), start: unit.name.span().start() });
        check(&mut unit);
        unit.errors
    };
    device_unit(file, &declared.item, errors).into_iter().flatten().collect()
}

impl ProgramInFile {
    /// The name of its module.
    pub fn name(&self) -> &str {
        &self.declared.item.name
    }

    /// Parses and checks it as the macro does, with all that it uses from its package and the dependencies.
    ///
    /// The unit has the errors. A mistake in a helper from outside the module is not among them, as for the macro.
    pub fn check(&self) -> Result<(Unit, Draft), Box<Error>> {
        let mut unit = self.unit()?;
        let draft = check(&mut unit);
        Ok((unit, draft))
    }

    /// The program with these arguments for [`Unit::generics`], unchecked.
    pub fn instance(&self, arguments: &[syn::GenericArgument]) -> Result<ProgramSource, Box<Error>> {
        let unit = self.unit()?;
        match unit.errors.first() {
            Some(error) => Err(Box::new(error.clone())),
            None => Ok(Linker::with_arguments(&unit, arguments).program(&unit)),
        }
    }

    fn unit(&self) -> Result<Unit, Box<Error>> {
        let file = &self.tree.module(self.declared.module).file;
        let (options, mut module) = parse_module(&file.in_place(self.declared.item.range.clone()))?;
        let kernels =
            shared_imports(&options, &module).iter().filter_map(|import| self.shared_kernel(import)).collect();
        let position = Position { file: file.path.clone(), start: module.ident.span().start() };
        let surroundings = Surroundings {
            text: Some((&file.path.to_string_lossy(), &file.text)),
            kernels,
            package: Some((Rc::clone(self.tree.package()), position)),
            private: quote::quote!(::tt_kernel::__private),
        };
        Ok(Unit::program(options, &mut module, surroundings))
    }

    fn shared_kernel(&self, Import { name, .. }: &Import) -> Option<CarriedKernel> {
        let path = [self.name().into(), plain(name)];
        let Ok(Definition::Item(kernel)) = self.tree.resolve(self.declared.module, &path, Namespace::Values) else {
            return None;
        };
        let (mark, role) = ROLES.into_iter().find(|(mark, _)| kernel.item.attributes.mark.as_deref() == Some(mark))?;
        let file = &self.tree.module(kernel.module).file;
        let mut item: syn::ItemFn = parse(&file.in_place(kernel.item.range.clone()))?;
        let options = take_attributes(&mut item.attrs, mark).pop()?;
        let text = Some((file.path.to_string_lossy().into_owned(), file.text.clone()));
        Some(CarriedKernel { name: name.clone(), role, options, item, text })
    }
}
