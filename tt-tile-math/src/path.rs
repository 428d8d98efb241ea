//! The choice between the definition and the vector code for this CPU.

use crate::arithmetic::Arithmetic;
use crate::definition::Definition;
use crate::settings::Settings;

/// Work that can be compiled for any path.
pub trait Job {
    fn run(self, math: impl Arithmetic, settings: Settings);
}

#[derive(Clone, Copy, Debug)]
pub enum Path {
    Scalar,
}

impl Path {
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Scalar].into_iter()
    }

    pub fn fastest() -> Self {
        Self::available().last().unwrap_or(Self::Scalar)
    }

    pub fn name(self) -> &'static str {
        "scalar"
    }

    pub fn run(self, settings: Settings, job: impl Job) {
        job.run(Definition, settings);
    }
}
