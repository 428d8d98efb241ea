//! Edits the text of a right program, and checks which level refuses the result.

use tt_kernel_parse::compile;
use tt_runtime::Code;

use crate::rustc;

/// The text of a program.
#[derive(Clone)]
pub struct Source(String);

/// The text of a program in the calling file.
macro_rules! source {
    ($program:ident) => {
        $crate::mistake::Source::find(file!(), stringify!($program))
    };
}
pub(crate) use source;

impl Source {
    pub fn find(file: &str, program: &str) -> Self {
        let text = std::fs::read_to_string(format!("{}/../{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let module = text.find(&format!("mod {program} {{")).unwrap();
        let start = text[..module].rfind("#[tt_kernel::program").unwrap();
        Self(text[start..module + text[module..].find("\n}\n").unwrap() + 2].into())
    }

    /// Replaces text that occurs once.
    #[track_caller]
    pub fn edit(&self, right: &str, wrong: &str) -> Self {
        assert_eq!(self.0.matches(right).count(), 1, "`{right}` must occur once");
        Self(self.0.replace(right, wrong))
    }

    /// Adds code of the host.
    pub fn with_host(&self, function: &str) -> Self {
        Self(format!("{}\n{function}", self.0))
    }

    /// Level 1: rustc refuses it with `code`, one of its own or one of ours.
    #[track_caller]
    pub fn fails_types(&self, code: impl ToString) {
        let (errors, code) = (rustc::errors(&self.0), code.to_string());
        assert!(errors.iter().any(|error| error.contains(&code)), "no {code} in {errors:#?}");
    }

    /// Level 2: the macro refuses one kernel, whatever its arguments.
    #[track_caller]
    pub fn fails_flow(&self, code: Code) {
        self.fails_in_macro(code, false);
    }

    /// Level 3: the macro refuses the kernels together, with a witness.
    #[track_caller]
    pub fn fails_program(&self, code: Code) {
        self.fails_in_macro(code, true);
    }

    #[track_caller]
    fn fails_in_macro(&self, code: Code, has_witness: bool) {
        let errors = compile("mistake.rs", &self.0).unwrap().errors;
        let error = errors.first().expect("the macro accepts it");
        assert_eq!((error.diagnostic.code, error.witness.is_some()), (code, has_witness), "{}", error.diagnostic);
    }
}
