//! Keeping the programs that operations build at run time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{LazyLock, Mutex};

use tt_kernel::builder::BuiltProgram;
use tt_runtime::Result;

use crate::context::lock;

/// The most programs of one kind that are kept. A model has a few dozen.
const MAX_KEPT: usize = 1024;

/// The programs of one kind, by all that they depend on.
pub(crate) struct Programs<K>(LazyLock<Mutex<HashMap<K, BuiltProgram>>>);

impl<K: Clone + Eq + Hash> Programs<K> {
    pub const fn new() -> Self {
        Self(LazyLock::new(Mutex::default))
    }

    /// The program for `key`, which is built the first time that it is asked for.
    pub fn get(&self, key: &K, build: impl FnOnce(&K) -> Result<BuiltProgram>) -> Result<BuiltProgram> {
        if let Some(program) = lock(&self.0).get(key) {
            return Ok(program.clone());
        }
        let program = build(key)?;
        let mut programs = lock(&self.0);
        if programs.len() == MAX_KEPT {
            programs.clear();
        }
        programs.insert(key.clone(), program.clone());
        Ok(program)
    }
}
