//! The kernels and helpers of `tt-ops` and of the examples stay readable: none takes more than eight parameters.

use std::fs;
use std::path::Path;

use syn::visit_mut::{self, VisitMut};

const MOST: usize = 8;

/// The name of each function, with the number of its parameters.
#[derive(Default)]
struct Functions(Vec<(String, usize)>);

impl VisitMut for Functions {
    fn visit_signature_mut(&mut self, signature: &mut syn::Signature) {
        self.0.push((signature.ident.to_string(), signature.inputs.len()));
        visit_mut::visit_signature_mut(self, signature);
    }
}

fn functions_under(path: &Path) -> Vec<(String, usize)> {
    if path.is_dir() && !path.ends_with("target") {
        return fs::read_dir(path).unwrap().flat_map(|entry| functions_under(&entry.unwrap().path())).collect();
    }
    let mut functions = Functions::default();
    if path.extension().is_some_and(|extension| extension == "rs") {
        functions.visit_file_mut(&mut syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap());
    }
    functions.0.into_iter().map(|(name, count)| (format!("{}: {name}", path.display()), count)).collect()
}

#[test]
fn no_kernel_takes_more_than_eight_parameters() {
    for (folder, known_kernel) in [("../tt-ops/src", "kernels.rs: attend"), ("../examples", "matmul.rs: send_x")] {
        let mut functions = functions_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
        assert!(functions.iter().any(|(name, _)| name.ends_with(known_kernel)), "{known_kernel} was not found");
        functions.retain(|(_, count)| *count > MOST);
        assert!(functions.is_empty(), "group the parameters of these in structs: {functions:#?}");
    }
}
