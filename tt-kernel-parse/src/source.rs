//! A program from text, as the macro would see it, for tests that generate programs.

use quote::ToTokens;
use tt_kernel_ir::program::Program;
use tt_kernel_ir::{Code, Diagnostic};

use crate::{Error, Surroundings, Unit, check, check_nesting};

/// A checked program.
#[derive(Debug)]
pub struct Compiled {
    /// The program. The verifier refuses it unless it type-checks and names nothing outside its module.
    pub program: Result<Program, Diagnostic>,
    /// What the macro would report. What rustc would is missing.
    pub errors: Vec<Error>,
}

/// Parses and checks one `#[program(..)] mod .. { .. }`, as if it were the whole of the file `file`.
pub fn compile(file: &str, text: &str) -> Result<Compiled, Box<Error>> {
    let malformed = |error: syn::Error| {
        Box::new(Error::new(Code::Declaration, error.span(), error.to_string(), "give one `#[program]` module"))
    };
    let tokens = text.parse().map_err(syn::Error::from).map_err(malformed)?;
    check_nesting(&tokens)?;
    let mut module: syn::ItemMod = syn::parse2(tokens).map_err(malformed)?;
    let attribute = crate::unit::take_attributes(&mut module.attrs, "program").into_iter().next();
    let mut unit = Unit::program(
        attribute.to_token_stream(),
        &mut module,
        Surroundings { text: Some((file, text)), ..Surroundings::default() },
    );
    let program = Program::new(check(&mut unit));
    Ok(Compiled { program, errors: unit.errors })
}
