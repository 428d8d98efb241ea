//! What the user can choose.

use tt_ops::Fidelity;

/// The widest floats that the device computes with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Floats {
    /// Tensors keep the model's types. A model that computes with `f64` is refused.
    #[default]
    AsInModel,
    /// `f64` becomes `f32`.
    F32,
    /// All floats become `bf16`, but for what is computed element by element from integers, such as rotary angles.
    Bf16,
}

/// How a graph is compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Options {
    pub(crate) floats: Floats,
    pub(crate) fuses: bool,
    pub(crate) splits_signs: bool,
    pub(crate) fidelity: Fidelity,
}

impl Default for Options {
    fn default() -> Self {
        Self { floats: Floats::default(), fuses: true, splits_signs: false, fidelity: Fidelity::default() }
    }
}

impl Options {
    /// Narrows the model's floats.
    pub fn floats(self, floats: Floats) -> Self {
        Self { floats, ..self }
    }

    /// With `false`, each node is a call of `tt-ops`, and every tensor lies in DRAM. That is the baseline.
    pub fn fuse(self, fuses: bool) -> Self {
        Self { fuses, ..self }
    }

    /// With `true`, each matrix product is four whose sums cannot cancel, so Wormhole's fault never strikes it.
    pub fn split_signs(self, splits_signs: bool) -> Self {
        Self { splits_signs, ..self }
    }

    /// Sets the fidelity of matrix products and convolutions. The default is `HiFi4`.
    pub fn fidelity(self, fidelity: Fidelity) -> Self {
        Self { fidelity, ..self }
    }
}
