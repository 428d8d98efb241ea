//! The chips that the decoder runs on.

use tt_examples::{Backend, Target};
use tt_export::{Metalium, Recorder};
use tt_ops::{Board, Collective, Context, Mesh, MeshTensor, Profile, Tensor, Topology};
use tt_ops_examples::models::Result;

pub enum Chips {
    One(Context),
    Several(Mesh),
}

impl Chips {
    /// Both chips of an n300, and otherwise one, whose launches pass through `recorder`.
    pub fn open(target: &Target, recorder: &Recorder) -> Result<Self> {
        if target.board == Some(Board::N300) {
            return Ok(Self::Several(match target.device {
                Backend::Model => Mesh::open(Topology::n300())?,
                Backend::Metalium => {
                    Mesh::new(Metalium::new().compare(target.compare).open_cluster(Topology::n300())?)?
                }
            }));
        }
        Ok(Self::One(Context::with_runner(target.open()?, recorder.runner())))
    }

    pub fn contexts(&self) -> &[Context] {
        match self {
            Self::One(context) => std::slice::from_ref(context),
            Self::Several(mesh) => mesh.contexts(),
        }
    }

    /// Gives each chip the sum of all their tensors.
    pub fn sum(&self, parts: Vec<Tensor>) -> Result<Vec<Tensor>> {
        match self {
            Self::One(_) => Ok(parts),
            Self::Several(mesh) => Ok(MeshTensor::from_parts(mesh, parts)?.all_reduce(Collective::all())?.into_parts()),
        }
    }

    pub fn take_profile(&self) -> Profile {
        match self {
            Self::One(context) => context.take_profile(),
            Self::Several(mesh) => mesh.take_profile(),
        }
    }
}
